#if LEARNS
/* Between calls you may set `learning`, `exploring` and `rng`, and read `steps`, `glitches` and `n`, the
 * number of centres. The other members are private. */
#else
/* The plan, and working space. What was learnt is constant, and stays in flash.
 * Between calls you may read `glitches`. The other members are private. */
#endif
typedef struct oaktd_planner {
@members@
} oaktd_planner;

/* The limits of each actuator. */
extern const oaktd_real oaktd_low[OAKTD_ACTUATORS], oaktd_high[OAKTD_ACTUATORS];

/* Load the state that was exported. Call it first. */
void oaktd_init(oaktd_planner *planner);

/* The control loop. Each call returns a status. `action` takes OAKTD_ACTUATORS values.
 * `applied` is the action that the plant really took, or NULL if that was the last one given. */

/* Begin an episode, or go on after a gap. */
int oaktd_start(oaktd_planner *planner, const oaktd_real *obs, oaktd_real *action);
/* Take in the outcome of the last action, and give the next. */
int oaktd_step(oaktd_planner *planner, const oaktd_real *obs, oaktd_real reward, const oaktd_real *applied,
               oaktd_real *action);
/* Take in an episode's last step. `terminated` is false at a time limit. */
int oaktd_end(oaktd_planner *planner, const oaktd_real *obs, oaktd_real reward, bool terminated,
              const oaktd_real *applied);
