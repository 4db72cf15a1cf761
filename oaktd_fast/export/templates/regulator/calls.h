/* The values of the members `mode` and `alarm`. */
enum oaktd_mode {
    OAKTD_MODE_LEARNING, OAKTD_MODE_STANDBY, OAKTD_MODE_CONTROL, OAKTD_MODE_CHECKING, OAKTD_MODE_FALLBACK, OAKTD_MODE_MANUAL
};
enum oaktd_alarm {
    OAKTD_ALARM_NONE, OAKTD_ALARM_SENSOR, OAKTD_ALARM_NO_RESPONSE, OAKTD_ALARM_OSCILLATION, OAKTD_ALARM_LIMIT,
    OAKTD_ALARM_CANNOT_LEARN
};

/* Between calls you may read `mode`, `alarm`, `in_charge`, `fallback`, `pace`, `steps` and `glitches`. You may set
 * `authority`, from 0 to 1, and `manual`: while that is true, the output is `manual_output`. */
#if LEARNS
/* You may also set `learning` and `rng`, and read `n`, the number of centres. The other members are private. */
#else
/* The other members are private. What was learnt is constant, and stays in flash. */
#endif
typedef struct oaktd_regulator {
@members@
} oaktd_regulator;

/* The limits of each actuator. */
extern const oaktd_real oaktd_low[OAKTD_ACTUATORS], oaktd_high[OAKTD_ACTUATORS];

/* Load the state that was exported. Call it first. */
void oaktd_init(oaktd_regulator *regulator);

/* One tick: write OAKTD_ACTUATORS values to `output`, and return a status. Four arguments may be NULL:
 *     measured    if there is no new reading
 *     sensors     the further readings, which are needed unless OAKTD_SENSORS is 0
 *     baseline    what your existing controller would output now
 *     applied     what the actuators really had during the last tick, if not the last output */
int oaktd_step(oaktd_regulator *regulator, const oaktd_real *measured, const oaktd_real *setpoint,
               const oaktd_real *sensors, const oaktd_real *baseline, const oaktd_real *applied, oaktd_real *output);

/* The same, with the setpoints to come: `rows` rows of OAKTD_MEASUREMENTS, from the next tick on. */
int oaktd_step_ahead(oaktd_regulator *regulator, const oaktd_real *measured, const oaktd_real *setpoint,
                     const oaktd_real *sensors, const oaktd_real *baseline, const oaktd_real *applied,
                     const oaktd_real *ahead, int32_t rows, oaktd_real *output);

/* Call this after a gap or a restart. It keeps what was learnt, and the last output. Return a status. */
int oaktd_reset(oaktd_regulator *regulator);
