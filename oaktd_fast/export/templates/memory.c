/* ---- memory: the state that was exported ---- */

@tables@
#if LEARNS

/* Set what follows from the saved state, in an agent that was all zeros before it was filled. */
static void complete(state *s) {
    for (int i = s->n; i < (int)(sizeof s->vacant / sizeof s->vacant[0]); i++) s->vacant[i] = FAR;
    s->magic = READY;
}

/* Tables leave out the zeros at the end of their rows. */
#define LOAD(name) memcpy(s->name, trained_##name, sizeof trained_##name)
#define LOAD_ROWS(name, rows) \
    for (int row = 0; row < rows; row++) memcpy(s->name[row], trained_##name[row], sizeof trained_##name[row])
#endif

void oaktd_init(oaktd_agent *s) {
    memset(s, 0, sizeof *s);
@assignments@
#if LEARNS
    complete(s);
#else
    s->magic = READY;
#endif
}
