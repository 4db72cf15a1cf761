/* Given: the observation, the reward and what was applied. Answers: the state that the model predicted, and what the
 * rollout with the middle action earns. Return whether the step succeeded, with an action within the box. */
static bool replay_tick(state *s, int tick, const real *given, real *answers) {
    real action[OAKTD_ACTUATORS];
    const real *rest = given + OAKTD_SENSORS;
    if ((tick ? oaktd_step(s, given, rest[0], rest + 1, action) : oaktd_start(s, given, action)) < 0) return false;
    memcpy(answers, s->predicted, OAKTD_SENSORS * sizeof *answers);
    answers[OAKTD_SENSORS] = s->earned[IDLE];
    for (int j = 0; j < OAKTD_ACTUATORS; j++)
        if (!(oaktd_low[j] <= action[j] && action[j] <= oaktd_high[j])) return false;
    return true;
}
