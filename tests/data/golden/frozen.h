/* frozen.h: written by `oaktd export`, which will overwrite it. */
/* A controller in C99: Online Attentive Kernel-based TD learning.
 *
 * You own the frozen_agent. Nothing here allocates or keeps state elsewhere, so agents are
 * independent; calls on one agent must not overlap. A call that returns a negative status has
 * learnt nothing and chosen nothing.
 *
 * An observation is FROZEN_SENSORS numbers, in the units that the agent was trained in:
 *     0 to 3        obs
 *
 * An action is an index from 0 to FROZEN_ACTIONS - 1. frozen_action_values says what each one means.
 * A mask is NULL, or FROZEN_ACTIONS bytes with 1 for each action allowed and 0 for the rest.
 */
#ifndef FROZEN_H_INCLUDED
#define FROZEN_H_INCLUDED

#include <float.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if FLT_MANT_DIG != 24
#error "This compiler's float is not IEEE 754's float32. On AVR, where double has 4 bytes, export in float32."
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define FROZEN_SENSORS 4
#define FROZEN_ACTIONS 3
#define FROZEN_ACTION_SIZE 1
#define FROZEN_CAPACITY 1

typedef float frozen_real;

enum frozen_status {
    FROZEN_OK = 0, /* done */
    FROZEN_BAD_READING = -2, /* the observation is NULL, or has a NaN or an infinity */
    FROZEN_BAD_REWARD = -4, /* the reward is NaN or infinite */
    FROZEN_BAD_MASK = -5, /* the mask holds something other than 0 and 1 */
    FROZEN_EMPTY_MASK = -6, /* the mask allows no action */
    FROZEN_BAD_ACTION = -7, /* the applied action is out of range */
    FROZEN_NOT_STARTED = -8, /* no action is pending: call start first, and again after each end */
    FROZEN_NOT_INITIALISED = -20, /* call init first */
    FROZEN_IO_FAILED = -21, /* a callback failed, or the bytes are too few */
    FROZEN_NOT_A_DUMP = -22, /* the signature is missing, as in erased flash */
    FROZEN_DAMAGED_DUMP = -23, /* the checksum does not match, or a number is impossible */
    FROZEN_OTHER_VERSION = -24, /* the dump is in another version of the format */
    FROZEN_OTHER_CONTROLLER = -25, /* the dump is from another prefix, or other settings, constants or spaces */
    FROZEN_INTERRUPTED = -26, /* a sound dump failed while it was being stored: all is now as after init */
    FROZEN_SELF_TEST_FAILED = -27 /* this processor or compiler does not give the answers that Python gave */
};

/* Working space. The weights are constants, which stay in flash. All members are private. */
typedef struct frozen_agent {
    frozen_real phi[1][80];
    frozen_real scores[16];
    const frozen_real *low;
    const frozen_real *high;
    const frozen_real *middle;
    const frozen_real *inverse_span;
    const frozen_real (*centers)[16];
    const frozen_real *vacant;
    const frozen_real (*theta_mean)[80];
    const frozen_real *relevance;
    frozen_real mask[3];
    frozen_real position[1][4];
    frozen_real reward_unit;
    frozen_real baseline;
    int32_t n;
    frozen_real radius;
    frozen_real nearest;
    frozen_real attention_reach;
    frozen_real attention_total[1];
    frozen_real point[4];
    frozen_real metric[4];
    frozen_real slope[4];
    int32_t live_count[1];
    int32_t first_center[1];
    frozen_real q[3];
    uint32_t magic;
    bool masked;
    uint8_t live[1][65];
} frozen_agent;

/* What to send to the plant for each action. */
extern const int32_t frozen_action_values[FROZEN_ACTIONS][FROZEN_ACTION_SIZE];

/* Load the state that was exported. Call it first. */
void frozen_init(frozen_agent *agent);

/* Queries. They use the agent as working space, and change nothing that it has learnt. */

/* The greedy action, or a negative status. */
int frozen_act(frozen_agent *agent, const frozen_real *obs);
int frozen_act_masked(frozen_agent *agent, const frozen_real *obs, const uint8_t *mask);
/* Write the value of each action to `values`, which has room for FROZEN_ACTIONS. Return a status. */
int frozen_q_values(frozen_agent *agent, const frozen_real *obs, frozen_real *values);
/* Write how far `obs` is from the nearest centre: about 1 or under if it is familiar. Return a status. */
int frozen_novelty(frozen_agent *agent, const frozen_real *obs, frozen_real *novelty);

#ifdef __cplusplus
}
#endif

#endif
