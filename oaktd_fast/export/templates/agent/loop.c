enum { TICKS = 1000, FALLBACK = 0 };

/* The stand-in: its readings wander over the range that the agent has seen, and it likes the last action. */
static oaktd_real sense(oaktd_real *obs, int tick, int action) {
    static const oaktd_real low[OAKTD_SENSORS] = @low@;
    static const oaktd_real high[OAKTD_SENSORS] = @high@;
    for (int k = 0; k < OAKTD_SENSORS; k++)
        obs[k] = low[k] + (high[k] - low[k]) * ((oaktd_real)(tick * (k + 1L) % 101) / 100);
    return action == OAKTD_ACTIONS - 1 ? 0 : -1;
}
#if LEARNS

static void control(void) {
    int action = FALLBACK, faults = 0;
    bool driving = false;
    for (int tick = 0; tick < TICKS; tick++) {
        oaktd_real obs[OAKTD_SENSORS];
        const oaktd_real reward = sense(obs, tick, action);
        action = driving ? oaktd_step(&agent, obs, reward, NULL, OAKTD_AS_CHOSEN) : oaktd_start(&agent, obs, NULL);
        driving = action >= 0; /* after a fault, start afresh: never learn across a gap */
        if (!driving) action = FALLBACK, faults++;
        /* Send oaktd_action_values[action] to the plant here, and wait for the next tick. */
    }
    printf("%ld steps learnt, %d centres, %d faults\n", (long)agent.steps, (int)agent.n, faults);
}
#else

static void control(void) {
    int action = FALLBACK, faults = 0;
    for (int tick = 0; tick < TICKS; tick++) {
        oaktd_real obs[OAKTD_SENSORS];
        sense(obs, tick, action);
        action = oaktd_act(&agent, obs);
        if (action < 0) action = FALLBACK, faults++;
        /* Send oaktd_action_values[action] to the plant here, and wait for the next tick. */
    }
    printf("last action %d, %d faults\n", action, faults);
}
#endif
