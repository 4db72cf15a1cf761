enum { TICKS = 1000 };

static const oaktd_real safe[OAKTD_ACTUATORS] = @safe@;

/* The stand-in: each reading follows an actuator with a lag, over the range that the planner has seen.
 * It returns the reward, which is best when the first reading is in the middle. */
static oaktd_real sense(oaktd_real *obs, const oaktd_real *action) {
    static const oaktd_real low[OAKTD_SENSORS] = @lowest_reading@;
    static const oaktd_real high[OAKTD_SENSORS] = @highest_reading@;
    static oaktd_real level[OAKTD_SENSORS];
    for (int k = 0; k < OAKTD_SENSORS; k++) {
        const int j = k % OAKTD_ACTUATORS;
        const oaktd_real width = oaktd_high[j] - oaktd_low[j];
        level[k] += ((width > 0 ? (action[j] - oaktd_low[j]) / width : 0) - level[k]) / 10;
        obs[k] = low[k] + (high[k] > low[k] ? high[k] - low[k] : 1) * level[k];
    }
    return -(2 * level[0] - 1) * (2 * level[0] - 1);
}

static void control(void) {
    oaktd_real obs[OAKTD_SENSORS], action[OAKTD_ACTUATORS], reward = 0;
    int faults = 0;
    bool driving = false;
    for (int j = 0; j < OAKTD_ACTUATORS; j++) action[j] = safe[j];
    for (int tick = 0; tick < TICKS; tick++) {
        reward = sense(obs, action);
        const int status = driving ? oaktd_step(&planner, obs, reward, NULL, action) : oaktd_start(&planner, obs, action);
        driving = status == OAKTD_OK; /* after a fault, start afresh: never learn across a gap */
        for (int j = 0; j < OAKTD_ACTUATORS && !driving; j++) action[j] = safe[j];
        faults += !driving;
        /* Send `action` to the plant here, and wait for the next tick. */
    }
    printf("last reward %g, %d faults\n", (double)reward, faults);
}
