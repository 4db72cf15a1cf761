const real oaktd_low[OAKTD_ACTUATORS] = @low@;
const real oaktd_high[OAKTD_ACTUATORS] = @high@;

enum given { WITH_BASELINE = @with_baseline@, WITH_APPLIED = @with_applied@ };

/* 0 if a step's arguments are sound, and otherwise which is not. */
static int check(const real *measured, const real *setpoint, const real *sensors, const real *baseline,
                 const real *applied, const real *output) {
    if (!measured || !in_bounds(measured, OAKTD_MEASUREMENTS)) return OAKTD_BAD_MEASURED;
    if (!setpoint || !in_bounds(setpoint, OAKTD_MEASUREMENTS)) return OAKTD_BAD_SETPOINT;
    if (sensors ? !in_bounds(sensors, OAKTD_SENSORS) : OAKTD_SENSORS > 0) return OAKTD_BAD_SENSORS;
    if (baseline && !in_bounds(baseline, OAKTD_ACTUATORS)) return OAKTD_BAD_BASELINE;
    if (applied && !in_bounds(applied, OAKTD_ACTUATORS)) return OAKTD_BAD_APPLIED;
    return output ? OAKTD_OK : OAKTD_NO_OUTPUT;
}

int oaktd_step(state *s, const real *measured, const real *setpoint, const real *sensors, const real *baseline,
               const real *applied, real *output) {
    const int status = ready(s) ? check(measured, setpoint, sensors, baseline, applied, output) : OAKTD_NOT_INITIALISED;
    if (status < 0) return status;
    memcpy(s->measured, measured, sizeof s->measured);
    memcpy(s->setpoint, setpoint, sizeof s->setpoint);
    if (OAKTD_SENSORS > 0) memcpy(s->readings, sensors, sizeof s->readings);
    if (baseline) memcpy(s->baseline, baseline, sizeof s->baseline);
    if (applied) memcpy(s->applied, applied, sizeof s->applied);
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    regulate(s, (baseline ? WITH_BASELINE : 0) | (applied ? WITH_APPLIED : 0));
    set_float_mode(mode);
    memcpy(output, s->output, sizeof s->output);
    return OAKTD_OK;
}

int oaktd_reset(state *s) {
    if (!ready(s)) return OAKTD_NOT_INITIALISED;
    restart(s);
    return OAKTD_OK;
}
