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

void oaktd_init(state *s) {
    memset(s, 0, sizeof *s);
@assignments@
    complete(s);
}

static bool ready(const state *s) { return s && s->magic == READY; }
