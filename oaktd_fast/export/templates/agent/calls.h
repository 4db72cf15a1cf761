#if LEARNS
/* Between calls you may set `learning`, `exploring`, `imitating` and `rng`, and read `steps`,
 * `glitches` and `n`, the number of centres. The other members are private. */
#else
/* Working space. The weights are constants, which stay in flash. All members are private. */
#endif
typedef struct oaktd_agent {
@members@
} oaktd_agent;

/* What to send to the plant for each action. */
extern const @action_type@ oaktd_action_values[OAKTD_ACTIONS][OAKTD_ACTION_SIZE];

/* Load the state that was exported. Call it first. */
void oaktd_init(oaktd_agent *agent);

/* Queries. They use the agent as working space, and change nothing that it has learnt. */

/* The greedy action, or a negative status. */
int oaktd_act(oaktd_agent *agent, const oaktd_real *obs);
int oaktd_act_masked(oaktd_agent *agent, const oaktd_real *obs, const uint8_t *mask);
/* Write the value of each action to `values`, which has room for OAKTD_ACTIONS. Return a status. */
int oaktd_q_values(oaktd_agent *agent, const oaktd_real *obs, oaktd_real *values);
/* Write how far `obs` is from the nearest centre: about 1 or under if it is familiar. Return a status. */
int oaktd_novelty(oaktd_agent *agent, const oaktd_real *obs, oaktd_real *novelty);
#if LEARNS

/* The control loop. `applied` is the action that the plant really took, or OAKTD_AS_CHOSEN. */

/* Begin an episode. Return its first action, or a negative status. */
int oaktd_start(oaktd_agent *agent, const oaktd_real *obs, const uint8_t *mask);
/* Learn from the outcome of the last action. Return the next one, or a negative status. */
int oaktd_step(oaktd_agent *agent, const oaktd_real *obs, oaktd_real reward, const uint8_t *mask, int applied);
/* Learn from an episode's last step. `terminated` is false at a time limit. Return a status. */
int oaktd_end(oaktd_agent *agent, const oaktd_real *obs, oaktd_real reward, bool terminated, const uint8_t *mask,
              int applied);
#endif
#if REHEARSES

/* Learn again from the last OAKTD_MEMORY transitions, between ticks. An update takes about as long as a step, and
 * at worst twice that. Return the number made, which is 0 if there is nothing to learn from, or a negative status. */
int oaktd_rehearse(oaktd_agent *agent, int updates);
#endif
