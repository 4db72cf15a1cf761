/* Given: the measurements, the setpoints, what was applied, and the further sensors. Answers: each output, as a
 * share of its range. Return whether the step succeeded. */
static bool replay_tick(state *s, int tick, const real *given, real *answers) {
    const real *applied = given + 2 * OAKTD_MEASUREMENTS, *sensors = applied + OAKTD_ACTUATORS;
    if (tick == 0) oaktd_reset(s);
    if (oaktd_step(s, given, given + OAKTD_MEASUREMENTS, sensors, NULL, applied, answers) != OAKTD_OK) return false;
    for (int j = 0; j < OAKTD_ACTUATORS; j++) answers[j] = (answers[j] - oaktd_low[j]) / (oaktd_high[j] - oaktd_low[j]);
    return true;
}
