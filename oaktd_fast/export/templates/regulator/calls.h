#if LEARNS
/* Between calls you may set `learning` and `rng`, and read `in_charge`, `steps`, `glitches` and `n`, the
 * number of centres. The other members are private. */
#else
/* The last ticks, and working space. What was learnt is constant, and stays in flash.
 * Between calls you may read `in_charge` and `glitches`. The other members are private. */
#endif
typedef struct oaktd_regulator {
@members@
} oaktd_regulator;

/* The limits of each actuator. */
extern const oaktd_real oaktd_low[OAKTD_ACTUATORS], oaktd_high[OAKTD_ACTUATORS];

/* Load the state that was exported. Call it first. */
void oaktd_init(oaktd_regulator *regulator);

/* One tick: write OAKTD_ACTUATORS values to `output`, and return a status. Three arguments may be NULL:
 *     sensors     the further readings, which are needed unless OAKTD_SENSORS is 0
 *     baseline    what your existing controller would output now
 *     applied     what the actuators really had during the last tick, if not the last output */
int oaktd_step(oaktd_regulator *regulator, const oaktd_real *measured, const oaktd_real *setpoint,
               const oaktd_real *sensors, const oaktd_real *baseline, const oaktd_real *applied, oaktd_real *output);

/* Call this after a gap or a restart. It keeps what was learnt, and the last output. Return a status. */
int oaktd_reset(oaktd_regulator *regulator);
