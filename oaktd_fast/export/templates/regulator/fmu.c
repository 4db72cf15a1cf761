static void report(const oaktd_regulator *regulator, variables *v) {
    v->of.mode[0] = regulator->mode;
    v->of.alarm[0] = regulator->alarm;
    v->of.in_charge[0] = regulator->in_charge;
}

static oaktd_real within(double value, oaktd_real low, oaktd_real high, oaktd_real for_nan) {
    return value > high ? high : value >= low ? (oaktd_real)value : value < low ? low : for_nan;
}

static void begin(oaktd_regulator *regulator, variables *v) { report(regulator, v); }

static int tick(oaktd_regulator *regulator, variables *v, int32_t *driving) {
    oaktd_real measured[OAKTD_MEASUREMENTS], setpoint[OAKTD_MEASUREMENTS], sensors[COUNT(v->of.sensors)];
    oaktd_real baseline[OAKTD_ACTUATORS], applied[OAKTD_ACTUATORS], output[OAKTD_ACTUATORS];
#if LEARNS
    regulator->learning = v->of.learning[0] != 0;
#endif
    regulator->authority = within(v->of.authority[0], 0, 1, 0);
    regulator->manual = v->of.use_manual[0] != 0;
    for (int j = 0; j < OAKTD_ACTUATORS; j++)
        regulator->manual_output[j] = within(v->of.manual[j], oaktd_low[j], oaktd_high[j], regulator->fallback[j]);
    if (!*driving) oaktd_reset(regulator); /* at the start and after a refusal: never learn across a gap */
    const int status = oaktd_step(
        regulator, v->of.fresh[0] ? narrowed(measured, v->of.measured, COUNT(measured)) : NULL,
        narrowed(setpoint, v->of.setpoint, COUNT(setpoint)), narrowed(sensors, v->of.sensors, COUNT(sensors)),
        v->of.use_baseline[0] ? narrowed(baseline, v->of.baseline, COUNT(baseline)) : NULL,
        v->of.use_applied[0] ? narrowed(applied, v->of.applied, COUNT(applied)) : NULL, output);
    *driving = status == OAKTD_OK;
    for (int j = 0; j < OAKTD_ACTUATORS; j++) v->of.output[j] = *driving ? output[j] : regulator->fallback[j];
    report(regulator, v);
    if (!*driving) v->of.mode[0] = OAKTD_MODE_FALLBACK, v->of.in_charge[0] = false;
    if (status == OAKTD_BAD_MEASURED || status == OAKTD_BAD_SENSORS) v->of.alarm[0] = OAKTD_ALARM_SENSOR;
    return status;
}
