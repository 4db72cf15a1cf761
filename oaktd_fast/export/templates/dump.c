/* ---- dump: the state as little-endian bytes, which oaktd_fast/storage/dumps.py also reads ---- */

#define DUMP_VERSION @dump_version@
#define SIGNATURE_BYTES 8
#define IDENTITY_BYTES 8
#define SEAL_BYTES 4

/* The signature, the format's version, the two lengths, and the controller's description, compressed. */
static const uint8_t preamble[] = @dump_preamble@;

enum kind { BOOL_FIELD, INT32_FIELD, INT64_FIELD, REAL_FIELD, RETIRED_FIELD };

/* The saved members, and then those that only earlier releases had. An integer takes 8 bytes in a dump. */
static const struct field {
    @dump_extent@ offset, stride, columns, rows;
    uint8_t kind, limits;
} fields[] = {
@dump_fields@
};

/* The lowest and highest `rank` that a member may have. */
static const int64_t limits[][2] = {
@dump_limits@
};

/* Rows of `fields`, counted from 1, in the order that a dump has them. Each list ends with 0. */
static const @dump_place@ orders[] = @dump_orders@;

/* The dumps that are this controller's: the one that it writes, and then those of earlier releases. */
static const struct form {
    uint32_t mark, state_bytes, order;
} forms[] = {
@dump_forms@
};

#define PIECE 64

typedef struct stream {
    oaktd_writer writer;
    oaktd_reader reader;
    void *context;
    uint32_t offset, end, crc;
    bool failed;
    uint8_t piece[PIECE];
} stream;

/* CRC-32 as in zlib, four bits at a time. */
static uint32_t add_to_crc(uint32_t crc, uint8_t byte) {
    static const uint32_t table[16] = {
        0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC, 0x76DC4190, 0x6B6B51F4, 0x4DB26158, 0x5005713C,
        0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C, 0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C,
    };
    crc = ~crc ^ byte;
    crc = crc >> 4 ^ table[crc & 15];
    return ~(crc >> 4 ^ table[crc & 15]);
}

static void put(stream *out, uint64_t value, size_t size) {
    for (; size > 0 && !out->failed; size--, value >>= 8) {
        const uint32_t at = out->offset++ % PIECE;
        out->piece[at] = (uint8_t)value;
        out->crc = add_to_crc(out->crc, out->piece[at]);
        if (at == PIECE - 1 || out->offset == OAKTD_DUMP_BYTES)
            out->failed = !out->writer(out->context, out->offset - at - 1, out->piece, at + 1);
    }
}

static uint64_t get(stream *in, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size && !in->failed; i++) {
        const uint32_t at = in->offset % PIECE, left = in->end - in->offset;
        if (at == 0) in->failed = !in->reader(in->context, in->offset, in->piece, left < PIECE ? left : PIECE);
        in->offset++;
        in->crc = add_to_crc(in->crc, in->piece[at]);
        value |= (uint64_t)in->piece[at] << 8 * i;
    }
    return value;
}

static size_t element_offset(const struct field *field, uint32_t row, uint32_t column) {
    static const uint8_t bytes[] = {sizeof(bool), sizeof(int32_t), sizeof(int64_t), sizeof(real), 0};
    return field->offset + (row * field->stride + column) * bytes[field->kind];
}

static size_t stored_bytes(const struct field *field) { return field->kind >= REAL_FIELD ? sizeof(real) : 8; }

static uint64_t fetch(const void *member, int kind) {
    real_bits bits;
    switch (kind) {
    case BOOL_FIELD: return *(const bool *)member;
    case INT32_FIELD: return (uint64_t)*(const int32_t *)member;
    case INT64_FIELD: return *(const uint64_t *)member;
    default: memcpy(&bits, member, sizeof bits); return bits;
    }
}

static void deposit(void *member, int kind, uint64_t value) {
    const real_bits bits = (real_bits)value;
    switch (kind) {
    case BOOL_FIELD: *(bool *)member = value != 0; break;
    case INT32_FIELD: *(uint32_t *)member = (uint32_t)value; break;
    case INT64_FIELD: *(uint64_t *)member = value; break;
    case REAL_FIELD: memcpy(member, &bits, sizeof bits);
    }
}

/* An integer that sorts as the value does. Infinities and NaNs fall outside all limits, under any compiler flags. */
static uint64_t rank(const struct field *field, uint64_t value) {
    const uint64_t sign = (uint64_t)1 << (8 * sizeof(real) - 1);
    return field->kind == REAL_FIELD && value & sign ? sign - value : value;
}

static bool possible(const struct field *field, uint64_t value) {
    const uint64_t low = (uint64_t)limits[field->limits][0], high = (uint64_t)limits[field->limits][1];
    return rank(field, value) - low <= high - low;
}

int oaktd_dump_to(const state *s, oaktd_writer writer, void *context) {
    if (!ready(s)) return OAKTD_NOT_INITIALISED;
    stream out = {.writer = writer, .context = context};
    for (uint32_t i = 0; i < OAKTD_DUMP_BYTES - SEAL_BYTES - forms[0].state_bytes; i++)
        put(&out, i < sizeof preamble ? preamble[i] : 0, 1);
    for (const @dump_place@ *next = orders; *next; next++) {
        const struct field *field = &fields[*next - 1];
        for (uint32_t row = 0; row < field->rows; row++)
            for (uint32_t column = 0; column < field->columns; column++)
                put(&out, fetch((const char *)s + element_offset(field, row, column), field->kind), stored_bytes(field));
    }
    put(&out, out.crc, SEAL_BYTES);
    return out.failed ? OAKTD_IO_FAILED : OAKTD_OK;
}

/* Read a description, and find the form that it and the length belong to. NULL is another controller's. */
static const struct form *identify(stream *in, uint32_t version, uint32_t described) {
    uint32_t mark = 0;
    for (uint32_t i = 0; i < described && in->offset < in->end - SEAL_BYTES && !in->failed; i++) {
        const uint8_t byte = (uint8_t)get(in, 1);
        if (version == 1 || i < IDENTITY_BYTES) mark = add_to_crc(mark, byte);
    }
    for (const struct form *form = forms; form < forms + sizeof forms / sizeof forms[0]; form++)
        if (form->mark == mark && form->state_bytes == in->end - SEAL_BYTES - in->offset) return form;
    return NULL;
}

/* Check a dump, and store it too unless `s` is NULL. It never reads past OAKTD_DUMP_BYTES. */
static int read_state(state *s, oaktd_reader reader, void *context) {
    stream in = {.reader = reader, .context = context, .end = OAKTD_DUMP_BYTES};
    for (int i = 0; i < SIGNATURE_BYTES; i++)
        if (get(&in, 1) != preamble[i]) return in.failed ? OAKTD_IO_FAILED : OAKTD_NOT_A_DUMP;
    const uint32_t version = (uint32_t)get(&in, 4);
    if (version < 1 || version > DUMP_VERSION) return OAKTD_OTHER_VERSION;
    in.end = (uint32_t)get(&in, 4);
    if (in.end < PIECE || in.end > OAKTD_DUMP_BYTES) return OAKTD_OTHER_CONTROLLER;
    const struct form *form = identify(&in, version, (uint32_t)get(&in, 4));
    if (!form && !in.failed && in.end != OAKTD_DUMP_BYTES) return OAKTD_OTHER_CONTROLLER;
    bool sound = true;
    for (const @dump_place@ *next = form ? &orders[form->order] : NULL; next && *next; next++) {
        const struct field *field = &fields[*next - 1];
        for (uint32_t row = 0; row < field->rows; row++)
            for (uint32_t column = 0; column < field->columns; column++) {
                const uint64_t value = get(&in, stored_bytes(field));
                sound &= possible(field, value);
                if (s) deposit((char *)s + element_offset(field, row, column), field->kind, value);
            }
    }
    while (in.offset < in.end - SEAL_BYTES && !in.failed) get(&in, 1); /* to tell another's dump from a damaged one */
    const uint32_t crc = in.crc;
    if (get(&in, SEAL_BYTES) != crc || in.failed) return in.failed ? OAKTD_IO_FAILED : OAKTD_DAMAGED_DUMP;
    return !form ? OAKTD_OTHER_CONTROLLER : sound ? OAKTD_OK : OAKTD_DAMAGED_DUMP;
}

/* All zeros, but for what an earlier release's dump would leave unset. */
static void blank(state *s) {
    memset(s, 0, sizeof *s);
@dump_additions@
}

int oaktd_restore_from(state *s, oaktd_reader reader, void *context) {
    const int status = s ? read_state(NULL, reader, context) : OAKTD_NOT_INITIALISED;
    if (status != OAKTD_OK) return status;
    blank(s);
    if (read_state(s, reader, context) != OAKTD_OK) {
        oaktd_init(s);
        return OAKTD_INTERRUPTED;
    }
    complete(s);
    return OAKTD_OK;
}

typedef struct source {
    const uint8_t *bytes;
    size_t size;
} source;

static bool write_memory(void *context, uint32_t offset, const void *bytes, size_t size) {
    memcpy((uint8_t *)context + offset, bytes, size);
    return true;
}

static bool read_memory(void *context, uint32_t offset, void *bytes, size_t size) {
    const source *from = context;
    if (offset > from->size || size > from->size - offset) return false;
    memcpy(bytes, from->bytes + offset, size);
    return true;
}

int oaktd_dump(const state *s, void *bytes, size_t size) {
    return bytes && size >= OAKTD_DUMP_BYTES ? oaktd_dump_to(s, write_memory, bytes) : OAKTD_IO_FAILED;
}

int oaktd_restore(state *s, const void *bytes, size_t size) {
    source from = {bytes, bytes ? size : 0};
    return oaktd_restore_from(s, read_memory, &from);
}
