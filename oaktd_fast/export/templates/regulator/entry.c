const real oaktd_low[OAKTD_ACTUATORS] = @low@;
const real oaktd_high[OAKTD_ACTUATORS] = @high@;

enum given { WITH_BASELINE = @with_baseline@, WITH_APPLIED = @with_applied@, NO_READING = @skipped@, WITH_AHEAD = @announced@ };

/* Whether a float's steps are fine enough, at these readings, to control by. */
static bool resolves(const real *setpoint) {
    static const real largest[OAKTD_MEASUREMENTS] = @largest@;
    for (int i = 0; i < OAKTD_MEASUREMENTS; i++) {
        if (setpoint[i] > largest[i] || setpoint[i] < -largest[i]) return false;
    }
    return true;
}

/* 0 if a step's arguments are sound, and otherwise which is not. */
static int check(const state *s, const real *measured, const real *setpoint, const real *sensors, const real *baseline,
                 const real *applied, const real *output) {
    if (measured && !in_bounds(measured, OAKTD_MEASUREMENTS)) return OAKTD_BAD_MEASURED;
    if (!setpoint || !in_bounds(setpoint, OAKTD_MEASUREMENTS)) return OAKTD_BAD_SETPOINT;
    if (!resolves(setpoint)) return OAKTD_TOO_COARSE;
    if (sensors ? !in_bounds(sensors, OAKTD_SENSORS) : OAKTD_SENSORS > 0) return OAKTD_BAD_SENSORS;
    if (baseline && !in_bounds(baseline, OAKTD_ACTUATORS)) return OAKTD_BAD_BASELINE;
    if (applied && !in_bounds(applied, OAKTD_ACTUATORS)) return OAKTD_BAD_APPLIED;
    if (!(s->authority >= 0 && s->authority <= 1) || !in_bounds(s->manual_output, OAKTD_ACTUATORS)) return OAKTD_BAD_MEMBER;
    return output ? OAKTD_OK : OAKTD_NO_OUTPUT;
}

/* Copy the rows of `ahead` that the plan looks at. Return whether they are sound. */
static bool read_ahead(state *s, const real *ahead, int32_t rows) {
    for (int32_t step = 0; step < @foresight@; step++) {
        const real *row = ahead + row_ahead(s, step, rows) * OAKTD_MEASUREMENTS;
        if (!in_bounds(row, OAKTD_MEASUREMENTS)) return false;
        for (int i = 0; i < OAKTD_MEASUREMENTS; i++) s->coming[i][step] = row[i];
    }
    return true;
}

int oaktd_step_ahead(state *s, const real *measured, const real *setpoint, const real *sensors, const real *baseline,
                     const real *applied, const real *ahead, int32_t rows, real *output) {
    const int status = ready(s) ? check(s, measured, setpoint, sensors, baseline, applied, output) : OAKTD_NOT_INITIALISED;
    if (status < 0) return status;
    if (rows < 0 || (rows > 0 && !(ahead && read_ahead(s, ahead, rows)))) return OAKTD_BAD_AHEAD;
    if (measured) memcpy(s->measured, measured, sizeof s->measured);
    memcpy(s->setpoint, setpoint, sizeof s->setpoint);
    if (OAKTD_SENSORS > 0) memcpy(s->readings, sensors, sizeof s->readings);
    if (baseline) memcpy(s->baseline, baseline, sizeof s->baseline);
    if (applied) memcpy(s->applied, applied, sizeof s->applied);
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    regulate(s, (baseline ? WITH_BASELINE : 0) | (applied ? WITH_APPLIED : 0) | (measured ? 0 : NO_READING) |
                    (rows ? WITH_AHEAD : 0));
    set_float_mode(mode);
    memcpy(output, s->output, sizeof s->output);
    return OAKTD_OK;
}

int oaktd_step(state *s, const real *measured, const real *setpoint, const real *sensors, const real *baseline,
               const real *applied, real *output) {
    return oaktd_step_ahead(s, measured, setpoint, sensors, baseline, applied, NULL, 0, output);
}

int oaktd_reset(state *s) {
    if (!ready(s)) return OAKTD_NOT_INITIALISED;
    restart(s);
    return OAKTD_OK;
}
