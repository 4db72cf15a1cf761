/* agent.h: written by `oaktd export`, which will overwrite it. */
/* A controller in C99: Online Attentive Kernel-based TD learning.
 *
 * You own the agent_agent. Nothing here allocates or keeps state elsewhere, so agents are
 * independent; calls on one agent must not overlap. A call that returns a negative status has
 * learnt nothing and chosen nothing.
 *
 * An observation is AGENT_SENSORS numbers, in the units that the agent was trained in:
 *     0 to 3        obs
 *
 * An action is an index from 0 to AGENT_ACTIONS - 1. agent_action_values says what each one means.
 * A mask is NULL, or AGENT_ACTIONS bytes with 1 for each action allowed and 0 for the rest.
 */
#ifndef AGENT_H_INCLUDED
#define AGENT_H_INCLUDED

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

#define AGENT_SENSORS 4
#define AGENT_ACTIONS 3
#define AGENT_ACTION_SIZE 1
#define AGENT_CAPACITY 256
#define AGENT_AS_CHOSEN (-1) /* for `applied`: the plant took the action last returned */
#define AGENT_DUMP_BYTES 35395

typedef float agent_real;

enum agent_status {
    AGENT_OK = 0, /* done */
    AGENT_BAD_READING = -2, /* the observation is NULL, or has a NaN or an infinity */
    AGENT_BAD_REWARD = -4, /* the reward is NaN or infinite */
    AGENT_BAD_MASK = -5, /* the mask holds something other than 0 and 1 */
    AGENT_EMPTY_MASK = -6, /* the mask allows no action */
    AGENT_BAD_ACTION = -7, /* the applied action is out of range */
    AGENT_NOT_STARTED = -8, /* no action is pending: call start first, and again after each end */
    AGENT_NOT_INITIALISED = -20, /* call init first */
    AGENT_IO_FAILED = -21, /* a callback failed, or the bytes are too few */
    AGENT_NOT_A_DUMP = -22, /* the signature is missing, as in erased flash */
    AGENT_DAMAGED_DUMP = -23, /* the checksum does not match, or a number is impossible */
    AGENT_OTHER_VERSION = -24, /* the dump is in another version of the format */
    AGENT_OTHER_CONTROLLER = -25, /* the dump is from another prefix, or other settings, constants or spaces */
    AGENT_INTERRUPTED = -26, /* a sound dump failed while it was being stored: all is now as after init */
    AGENT_SELF_TEST_FAILED = -27 /* this processor or compiler does not give the answers that Python gave */
};

/* Between calls you may set `learning`, `exploring`, `imitating` and `rng`, and read `steps`,
 * `glitches` and `n`, the number of centres. The other members are private. */
typedef struct agent_agent {
    agent_real centers[4][256];
    agent_real spacing[256];
    agent_real vacant[256];
    agent_real phi[3][320];
    agent_real attention[3][256];
    agent_real scores[256];
    agent_real theta[3][320];
    agent_real trace[3][320];
    agent_real theta_mean[3][320];
    agent_real theta_bar[3][256];
    agent_real kept_centers[4][256];
    agent_real kept_theta_mean[3][320];
    uint64_t rng;
    int64_t steps;
    int64_t scheduled_at;
    int64_t glitches;
    int64_t rebased_at;
    int64_t ranged;
    int64_t imitated_at;
    int64_t hold;
    int64_t kept_at;
    int64_t recoveries;
    agent_real mask[3];
    agent_real result;
    int32_t slot;
    agent_real last_reading[4];
    int32_t action;
    agent_real action_reading[4];
    agent_real fast_fade;
    agent_real slow_fade;
    agent_real exploration_rate;
    agent_real strikes[5];
    agent_real suspect[5];
    int32_t watched;
    agent_real lowest[4];
    agent_real highest[4];
    agent_real travel[4];
    agent_real jump[4];
    agent_real most_jitter[4];
    int32_t resting[4];
    int32_t rests[4];
    int32_t readings_seen;
    agent_real low[4];
    agent_real high[4];
    agent_real middle[4];
    agent_real inverse_span[4];
    agent_real position[3][4];
    int32_t rewards_seen;
    agent_real reward_unit;
    agent_real reward_peak;
    agent_real terminal_strikes;
    agent_real mean_reward;
    agent_real mean_stop;
    agent_real baseline;
    agent_real best_reward;
    agent_real reward_low;
    agent_real reward_high;
    int32_t strays;
    agent_real last_reward;
    agent_real swing;
    agent_real least_swing;
    agent_real error_per_swing;
    int32_t n;
    agent_real radius;
    agent_real nearest;
    agent_real attention_reach;
    agent_real attention_total[3];
    agent_real point[4];
    agent_real metric[4];
    agent_real slope[4];
    int32_t live_count[3];
    int32_t first_center[3];
    agent_real extent[4];
    agent_real trace_scale;
    agent_real q[3];
    agent_real relevance[4];
    agent_real gradient_power;
    agent_real slow_norm;
    agent_real gradient[4];
    agent_real daring;
    agent_real mean_error;
    agent_real policy[3][3];
    agent_real exponent[1];
    agent_real frame_low[4];
    agent_real frame_scale[4];
    agent_real response[4][7];
    agent_real usual_change[4];
    agent_real usual_residual[4];
    agent_real operating_point[4];
    agent_real scatter[4];
    agent_real kept_response[4][7];
    agent_real kept_usual_change[4];
    agent_real kept_usual_residual[4];
    agent_real kept_operating_point[4];
    agent_real kept_scatter[4];
    agent_real misfit[4];
    agent_real lead;
    agent_real regressors[4];
    agent_real kept_low[4];
    agent_real kept_high[4];
    agent_real kept_most_jitter[4];
    int32_t kept_rests[4];
    int32_t kept_n;
    agent_real kept_radius;
    agent_real kept_relevance[4];
    agent_real kept_reward_unit;
    agent_real kept_reward_peak;
    agent_real kept_baseline;
    agent_real kept_mean_reward;
    agent_real kept_mean_stop;
    agent_real kept_best_reward;
    agent_real kept_reward_low;
    agent_real kept_reward_high;
    agent_real kept_swing;
    int32_t stayed[4];
    agent_real stay_low[4];
    agent_real stay_high[4];
    agent_real stay_roughness[4];
    agent_real entry[4];
    int32_t departure;
    int32_t noisy;
    int32_t reviews;
    int32_t verdict;
    int32_t disputed;
    int32_t settled;
    int32_t lingered;
    agent_real spells[2];
    agent_real usual_error;
    agent_real kept_error;
    uint32_t magic;
    uint16_t live[3][320];
    bool masked;
    bool learning;
    bool wild;
    bool chained;
    bool straying[5];
    bool leapt;
    bool episodic;
    bool imitating;
    bool copied;
    bool exploring;
    bool carrying;
    bool suspected;
    bool failed;
    bool guarded;
} agent_agent;

/* What to send to the plant for each action. */
extern const int32_t agent_action_values[AGENT_ACTIONS][AGENT_ACTION_SIZE];

/* Load the state that was exported. Call it first. */
void agent_init(agent_agent *agent);

/* Queries. They use the agent as working space, and change nothing that it has learnt. */

/* The greedy action, or a negative status. */
int agent_act(agent_agent *agent, const agent_real *obs);
int agent_act_masked(agent_agent *agent, const agent_real *obs, const uint8_t *mask);
/* Write the value of each action to `values`, which has room for AGENT_ACTIONS. Return a status. */
int agent_q_values(agent_agent *agent, const agent_real *obs, agent_real *values);
/* Write how far `obs` is from the nearest centre: about 1 or under if it is familiar. Return a status. */
int agent_novelty(agent_agent *agent, const agent_real *obs, agent_real *novelty);

/* The control loop. `applied` is the action that the plant really took, or AGENT_AS_CHOSEN. */

/* Begin an episode. Return its first action, or a negative status. */
int agent_start(agent_agent *agent, const agent_real *obs, const uint8_t *mask);
/* Learn from the outcome of the last action. Return the next one, or a negative status. */
int agent_step(agent_agent *agent, const agent_real *obs, agent_real reward, const uint8_t *mask, int applied);
/* Learn from an episode's last step. `terminated` is false at a time limit. Return a status. */
int agent_end(agent_agent *agent, const agent_real *obs, agent_real reward, bool terminated, const uint8_t *mask,
              int applied);

/* Dumps: the whole state as AGENT_DUMP_BYTES checksummed bytes, the same on every processor.
 * `oaktd import` turns them into a checkpoint. Each function returns a status. */

int agent_dump(const agent_agent *agent, void *bytes, size_t size);
/* A dump that is refused leaves the agent as it was. Bytes after its end are ignored. */
int agent_restore(agent_agent *agent, const void *bytes, size_t size);

/* The same without a buffer. A callback moves `size` bytes at `offset`, and returns whether it could.
 * Pieces come in order, 64 bytes each but for the last, and never pass AGENT_DUMP_BYTES.
 * Restoring reads the dump twice: to check it, and then to store it. */
typedef bool (*agent_writer)(void *context, uint32_t offset, const void *bytes, size_t size);
typedef bool (*agent_reader)(void *context, uint32_t offset, void *bytes, size_t size);
int agent_dump_to(const agent_agent *agent, agent_writer writer, void *context);
int agent_restore_from(agent_agent *agent, agent_reader reader, void *context);

#ifdef __cplusplus
}
#endif

#endif
