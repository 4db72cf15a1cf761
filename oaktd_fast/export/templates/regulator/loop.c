enum { TICKS = 1000 };

static const oaktd_real middle[OAKTD_MEASUREMENTS] = @middle@;
static const oaktd_real span[OAKTD_MEASUREMENTS] = @span@;
static const oaktd_real safe[OAKTD_ACTUATORS] = @start@;

/* The stand-in: each measurement follows an actuator with a lag, and the setpoints step now and then. */
static void sense(oaktd_real *measured, oaktd_real *setpoint, const oaktd_real *output, int tick) {
    for (int i = 0; i < OAKTD_MEASUREMENTS; i++) {
        const int j = i % OAKTD_ACTUATORS;
        const oaktd_real level = (output[j] - oaktd_low[j]) / (oaktd_high[j] - oaktd_low[j]);
        const oaktd_real steady = middle[i] + span[i] * (2 * level - 1) / 2;
        measured[i] = tick ? measured[i] + (steady - measured[i]) / 20 : steady;
        setpoint[i] = middle[i] + span[i] * (tick / 200 % 2 ? 1 : -1) / 5;
    }
}

static void control(void) {
    oaktd_real measured[OAKTD_MEASUREMENTS] = {0}, setpoint[OAKTD_MEASUREMENTS], output[OAKTD_ACTUATORS];
    oaktd_real sensors[OAKTD_SENSORS + 1] = {0}; /* C has no empty arrays */
    int faults = 0;
    bool driving = false;
    for (int j = 0; j < OAKTD_ACTUATORS; j++) output[j] = safe[j];
    for (int tick = 0; tick < TICKS; tick++) {
        sense(measured, setpoint, output, tick);
        if (!driving) oaktd_reset(&regulator); /* at the start and after a fault: never learn across a gap */
        /* `output` still holds what the actuators have, so it also serves as `applied`. */
        driving = oaktd_step(&regulator, measured, setpoint, sensors, NULL, output, output) == OAKTD_OK;
        for (int j = 0; j < OAKTD_ACTUATORS && !driving; j++) output[j] = safe[j];
        faults += !driving;
        /* Send `output` to the plant here, and wait for the next tick. */
    }
    printf("measured %g for a setpoint of %g, %d faults\n", (double)measured[0], (double)setpoint[0], faults);
}
