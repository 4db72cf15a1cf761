/* ---- memory: the state that was exported ---- */

#define READY @ready@

@tables@

/* Set what follows from the saved state, in a struct that was all zeros before it was filled. */
static void complete(state *s) {
@completion@    s->magic = READY;
}

/* Tables leave out the zeros at the end of their rows. */
#define LOAD(name) memcpy(s->name, trained_##name, sizeof trained_##name)
#define LOAD_ROWS(name, rows) \
    for (int row = 0; row < rows; row++) memcpy(s->name[row], trained_##name[row], sizeof trained_##name[row])

/* A table that is mostly zeros has only the other numbers, and a bit for each element that says which those are. */
PRIMITIVE void unpack(void *member, const real *numbers, const uint8_t *present, size_t size) {
    for (size_t i = 0; i < 8 * size; i++)
        if (present[i / 8] >> i % 8 & 1) ((real *)member)[i] = *numbers++;
}
#define UNPACK(name) unpack(s->name, trained_##name, present_##name, sizeof present_##name)

void oaktd_init(state *s) {
    memset(s, 0, sizeof *s);
@assignments@
    complete(s);
}

static bool ready(const state *s) { return s && s->magic == READY; }
