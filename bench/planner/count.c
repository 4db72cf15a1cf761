/* The loop of count-instructions.c, for a planner. Each of `ticks` has the observation, the reward and the action. */
static oaktd_planner planner;

int main(void) {
    enum { STEPS = sizeof ticks / sizeof ticks[0] - 1, INSTRUCTIONS_A_COUNT = 40 };
    unsigned long sum = 0, worst = 0;
    float action[OAKTD_ACTUATORS];
    TICK[1] = 0xFFFFFF; TICK[2] = 0; TICK[0] = 5;
    oaktd_init(&planner);
    if (oaktd_start(&planner, ticks[0], action) < 0) return 1;
    for (int t = 1; t <= STEPS; t++) {
        const float *reward = ticks[t] + OAKTD_SENSORS;
        const uint32_t before = TICK[2];
        if (oaktd_step(&planner, ticks[t], *reward, reward + 1, action) < 0) return 1;
        const unsigned long spent = ((before - TICK[2]) & 0xFFFFFF) * INSTRUCTIONS_A_COUNT;
        sum += spent, worst = spent > worst ? spent : worst;
    }
    printf("%lu %lu %lu\n", sum / STEPS, worst, (unsigned long)sizeof planner);
    return 0;
}
