/* A controller in C99: Online Attentive Kernel-based TD learning.
 *
 * You own the oaktd_agent. Nothing here allocates or keeps state elsewhere, so agents are
 * independent; calls on one agent must not overlap. A call that returns a negative status has
 * learnt nothing and chosen nothing.
 *
 * An observation is OAKTD_SENSORS numbers, in the units that the agent was trained in:
@sensor_order@
 *
 * An action is an index from 0 to OAKTD_ACTIONS - 1. oaktd_action_values says what each one means.
 * A mask is NULL, or OAKTD_ACTIONS bytes with 1 for each action allowed and 0 for the rest.
 */
#ifndef OAKTD_H_INCLUDED
#define OAKTD_H_INCLUDED

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OAKTD_SENSORS @sensors@
#define OAKTD_ACTIONS @actions@
#define OAKTD_ACTION_SIZE @action_size@
#define OAKTD_CAPACITY @capacity@
#if LEARNS
#define OAKTD_DUMP_BYTES @dump_bytes@
#define OAKTD_AS_CHOSEN (-1) /* for `applied`: the plant took the action last returned */
#endif

typedef @real@ oaktd_real;

enum oaktd_status {
@statuses@
};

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

/* Dumps: the whole state as OAKTD_DUMP_BYTES checksummed bytes, the same on every processor.
 * `oaktd import` turns them into a checkpoint. Each function returns a status. */

int oaktd_dump(const oaktd_agent *agent, void *bytes, size_t size);
/* A dump that is refused leaves the agent as it was. Bytes after its end are ignored. */
int oaktd_restore(oaktd_agent *agent, const void *bytes, size_t size);

/* The same without a buffer. A callback moves `size` bytes at `offset`, and returns whether it could.
 * Pieces come in order, 64 bytes each but for the last, and never pass OAKTD_DUMP_BYTES.
 * Restoring reads the dump twice: to check it, and then to store it. */
typedef bool (*oaktd_writer)(void *context, uint32_t offset, const void *bytes, size_t size);
typedef bool (*oaktd_reader)(void *context, uint32_t offset, void *bytes, size_t size);
int oaktd_dump_to(const oaktd_agent *agent, oaktd_writer writer, void *context);
int oaktd_restore_from(oaktd_agent *agent, oaktd_reader reader, void *context);
#endif

#ifdef __cplusplus
}
#endif

#endif
