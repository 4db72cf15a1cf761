/* The loop of count-instructions.c, for a regulator with one measurement and one actuator. It replays `ticks`. */
static oaktd_regulator regulator;

int main(void) {
    enum { COUNT = sizeof ticks / sizeof ticks[0] };
    uint64_t sum = 0;
    uint32_t worst = 0;
    float output;
    TICK[1] = 0xFFFFFF; TICK[2] = 0; TICK[0] = 5;
    oaktd_init(&regulator);
    oaktd_reset(&regulator);
    for (int t = 0; t < COUNT; t++) {
        const float *row = ticks[t]; /* measured, setpoint, baseline, output, further sensors */
        const uint32_t before = TICK[2];
        const int status = oaktd_step(&regulator, row, row + 1, row + 4, row + 2, t ? &ticks[t - 1][3] : NULL, &output);
        const uint32_t spent = (before - TICK[2]) & 0xFFFFFF;
        if (status < 0) return 1;
        sum += spent, worst = spent > worst ? spent : worst;
    }
    printf("%lu %lu %lu\n", (unsigned long)(sum * 40 / COUNT), (unsigned long)(worst * 40), (unsigned long)sizeof regulator);
    return 0;
}
