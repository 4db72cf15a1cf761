/* ---- dump: the state as little-endian bytes, which oaktd_fast/export/dump.py also reads ---- */

/* The signature, the format's version, the two lengths, and the controller's description in JSON. */
static const uint8_t preamble[] = @preamble@;

enum kind { REAL_FIELD, BOOL_FIELD, INT32_FIELD, INT64_FIELD };

/* The saved members, in the dump's order. An integer takes 8 bytes there, and must be within its limits. */
static const struct field {
    uint32_t offset, stride, columns;
    uint16_t rows;
    uint8_t kind;
    int8_t low;
    int64_t high;
} fields[] = {
@fields@
};
#define FIELD_COUNT (sizeof fields / sizeof fields[0])

#define PIECE 64

typedef struct stream {
    oaktd_writer writer;
    oaktd_reader reader;
    void *context;
    uint32_t offset, crc;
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
        const uint32_t at = in->offset % PIECE, left = OAKTD_DUMP_BYTES - in->offset;
        if (at == 0) in->failed = !in->reader(in->context, in->offset, in->piece, left < PIECE ? left : PIECE);
        in->offset++;
        in->crc = add_to_crc(in->crc, in->piece[at]);
        value |= (uint64_t)in->piece[at] << 8 * i;
    }
    return value;
}

static size_t element_offset(const struct field *field, uint32_t row, uint32_t column) {
    return field->offset + (row * field->stride + column) * sizeof(real); /* an integer is never in an array */
}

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
    default: memcpy(member, &bits, sizeof bits);
    }
}

/* A real with a `low` of 1 must be positive. An integer with a `high` of -1 may be anything. */
static bool plausible(const struct field *field, uint64_t value) {
    if (field->kind != REAL_FIELD) return value - (uint64_t)field->low <= (uint64_t)(field->high - field->low);
    const bool positive = value != 0 && value >> (8 * sizeof(real) - 1) == 0;
    return finite_bits((real_bits)value) && (positive || !field->low);
}

int oaktd_dump_to(const oaktd_agent *s, oaktd_writer writer, void *context) {
    if (!ready(s)) return OAKTD_NOT_INITIALISED;
    stream out = {.writer = writer, .context = context};
    for (size_t i = 0; i < sizeof preamble; i++) put(&out, preamble[i], 1);
    for (const struct field *field = fields; field < fields + FIELD_COUNT; field++)
        for (uint32_t row = 0; row < field->rows; row++)
            for (uint32_t column = 0; column < field->columns; column++) {
                const uint64_t value = fetch((const char *)s + element_offset(field, row, column), field->kind);
                put(&out, value, field->kind == REAL_FIELD ? sizeof(real) : 8);
            }
    put(&out, out.crc, 4);
    return out.failed ? OAKTD_IO_FAILED : OAKTD_OK;
}

/* Whether the next bytes are those of the preamble, up to `end`. */
static bool matches(stream *in, uint32_t end) {
    bool same = true;
    for (uint32_t i = in->offset; i < end; i++) same &= get(in, 1) == preamble[i];
    return same;
}

/* Check a dump, and store it too unless `s` is NULL. It never reads past OAKTD_DUMP_BYTES. */
static int read_state(state *s, oaktd_reader reader, void *context) {
    stream in = {.reader = reader, .context = context};
    if (!matches(&in, SIGNATURE_BYTES)) return in.failed ? OAKTD_IO_FAILED : OAKTD_NOT_A_DUMP;
    if (get(&in, 4) != DUMP_VERSION) return OAKTD_OTHER_VERSION;
    if (get(&in, 4) != OAKTD_DUMP_BYTES) return OAKTD_OTHER_CONTROLLER;
    const bool ours = matches(&in, sizeof preamble);
    bool sound = true;
    for (const struct field *field = fields; field < fields + FIELD_COUNT; field++)
        for (uint32_t row = 0; row < field->rows; row++)
            for (uint32_t column = 0; column < field->columns; column++) {
                const uint64_t value = get(&in, field->kind == REAL_FIELD ? sizeof(real) : 8);
                sound &= plausible(field, value);
                if (s) deposit((char *)s + element_offset(field, row, column), field->kind, value);
            }
    const uint32_t crc = in.crc;
    if (get(&in, 4) != crc || in.failed) return in.failed ? OAKTD_IO_FAILED : OAKTD_DAMAGED_DUMP;
    return !ours ? OAKTD_OTHER_CONTROLLER : sound ? OAKTD_OK : OAKTD_DAMAGED_DUMP;
}

int oaktd_restore_from(oaktd_agent *s, oaktd_reader reader, void *context) {
    const int status = s ? read_state(NULL, reader, context) : OAKTD_NOT_INITIALISED;
    if (status != OAKTD_OK) return status;
    memset(s, 0, sizeof *s);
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

int oaktd_dump(const oaktd_agent *s, void *bytes, size_t size) {
    return bytes && size >= OAKTD_DUMP_BYTES ? oaktd_dump_to(s, write_memory, bytes) : OAKTD_IO_FAILED;
}

int oaktd_restore(oaktd_agent *s, const void *bytes, size_t size) {
    source from = {bytes, bytes ? size : 0};
    return oaktd_restore_from(s, read_memory, &from);
}
