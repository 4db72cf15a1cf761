/* Given: an observation, a reward and the action applied. Answers: the greedy action and its value without the
 * baseline, which would hide an error; and where it learns, the action chosen and the TD error.
 * Return whether every call succeeded. */
static bool replay_tick(state *s, int tick, const real *given, real *answers) {
#if LEARNS
    const int chosen = tick ? oaktd_step(s, given, given[OAKTD_SENSORS], NULL, (int)given[OAKTD_SENSORS + 1])
                            : oaktd_start(s, given, NULL);
    if (chosen < 0) return false;
    answers[2] = (real)chosen;
    answers[3] = tick ? s->result : 0;
#else
    (void)tick;
#endif
#if REHEARSES
    if (oaktd_rehearse(s, @rehearsals@) < 0) return false;
#endif
    const int best = oaktd_act(s, given);
    if (best < 0) return false;
    answers[0] = (real)best;
    answers[1] = s->q[best];
    return true;
}
