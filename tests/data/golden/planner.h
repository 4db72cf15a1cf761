/* planner.h: written by `oaktd export`, which will overwrite it. */
/* A planner in C99. It chooses continuous actions, by looking ahead through a model of the plant and its reward.
 *
 * You own the planner_planner. Nothing here allocates or keeps state elsewhere, so planners are
 * independent; calls on one planner must not overlap. A call that returns a negative status has
 * learnt nothing and written no action.
 *
 * Each signal is in the units that it had in Python:
 *     obs[0]        seen from 0 to 0
 *     obs[1]        seen from 0 to 0
 *     obs[2]        seen from 0 to 0
 *     action[0]     from -2 to 2
 */
#ifndef PLANNER_H_INCLUDED
#define PLANNER_H_INCLUDED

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

#define PLANNER_SENSORS 3
#define PLANNER_ACTUATORS 1
#define PLANNER_DUMP_BYTES 21966

typedef float planner_real;

enum planner_status {
    PLANNER_OK = 0, /* done */
    PLANNER_BAD_READING = -2, /* the observation is NULL, or has a NaN or an infinity */
    PLANNER_BAD_REWARD = -4, /* the reward is NaN or infinite */
    PLANNER_BAD_ACTION = -7, /* the applied action is outside the box, or is not finite */
    PLANNER_NOT_STARTED = -8, /* no action is pending: call start first, and again after each end */
    PLANNER_NO_OUTPUT = -10, /* action is NULL */
    PLANNER_NOT_INITIALISED = -20, /* call init first */
    PLANNER_IO_FAILED = -21, /* a callback failed, or the bytes are too few */
    PLANNER_NOT_A_DUMP = -22, /* the signature is missing, as in erased flash */
    PLANNER_DAMAGED_DUMP = -23, /* the checksum does not match, or a number is impossible */
    PLANNER_OTHER_VERSION = -24, /* the dump is in another version of the format */
    PLANNER_OTHER_CONTROLLER = -25, /* the dump is from another prefix, or other settings, constants or spaces */
    PLANNER_INTERRUPTED = -26, /* a sound dump failed while it was being stored: all is now as after init */
    PLANNER_SELF_TEST_FAILED = -27 /* this processor or compiler does not give the answers that Python gave */
};

/* Between calls you may set `learning`, `exploring` and `rng`, and read `steps`, `glitches` and `n`, the
 * number of centres. The other members are private. */
typedef struct planner_planner {
    planner_real centers[3][128];
    planner_real spacing[128];
    planner_real vacant[128];
    planner_real phi[3][128];
    planner_real attention[3][128];
    planner_real scores[128];
    planner_real theta[1][128];
    planner_real trace[1][128];
    planner_real theta_bar[1][128];
    planner_real freshness[128];
    planner_real worth[128];
    uint64_t rng;
    int64_t steps;
    int64_t scheduled_at;
    int64_t glitches;
    planner_real reward;
    planner_real reading[3];
    planner_real applied[1];
    planner_real output[1];
    planner_real fast_fade;
    planner_real slow_fade;
    planner_real exploration_rate;
    planner_real strikes[4];
    planner_real suspect[4];
    int32_t rewards_seen;
    planner_real reward_unit;
    planner_real reward_peak;
    planner_real terminal_strikes;
    int32_t readings_seen;
    planner_real low[3];
    planner_real high[3];
    planner_real origin[3];
    planner_real inverse_range[3];
    planner_real lowest[3];
    planner_real highest[3];
    planner_real zero_state[3];
    planner_real last_reading[3];
    planner_real motion[3];
    planner_real evidence[3];
    planner_real change_power[3];
    planner_real predicted[16];
    planner_real measured[16];
    planner_real here[16];
    planner_real filter_gain[3];
    planner_real innovation[3];
    planner_real noise[3];
    planner_real predicted_reward;
    planner_real reward_at_mean;
    planner_real weights[41][16];
    planner_real probe[16][16];
    planner_real monomials[35][16];
    planner_real outcome[16][16];
    planner_real factor[2080];
    planner_real sample[64];
    planner_real row_weight;
    planner_real term_power[41];
    planner_real shrinkage[16];
    planner_real recent_error;
    planner_real usual_error;
    planner_real first_reward;
    planner_real best_reward;
    planner_real worst_reward;
    planner_real reward_mean;
    planner_real reward_spread;
    planner_real dependence;
    planner_real mean_state[16];
    planner_real curvature[4];
    planner_real bend[4];
    planner_real wariness;
    int32_t bad_endings;
    int32_t good_endings;
    planner_real ending_loss;
    planner_real ending_gain;
    planner_real goal[3];
    planner_real goal_power[3];
    planner_real bending;
    int32_t pace;
    int32_t phase;
    int32_t n;
    planner_real radius;
    planner_real nearest;
    planner_real attention_reach;
    planner_real attention_total[3];
    planner_real point[3];
    planner_real metric[3];
    planner_real slope[3];
    int32_t live_count[3];
    int32_t first_center[3];
    planner_real trace_scale;
    planner_real relevance[3];
    planner_real gradient_power;
    planner_real slow_norm;
    planner_real gradient[3];
    int32_t slot;
    planner_real position[3][3];
    int32_t next_backup;
    planner_real earned[16];
    planner_real alive[16];
    planner_real departure[16];
    planner_real jacobian[3][16];
    planner_real cost_slope[16];
    planner_real propagated[3][16];
    planner_real quadratic[4][16];
    planner_real closed[16];
    int32_t clock;
    planner_real plan[32][4];
    planner_real plan_gains[32][16];
    planner_real home_gains[1][16];
    planner_real home_cost[3][16];
    planner_real draft_gains[1][16];
    planner_real cost_to_go[3][16];
    planner_real hold_from[16];
    planner_real hold_until[16];
    planner_real held[1][16];
    planner_real paths[128][16];
    planner_real merit[16];
    uint32_t magic;
    bool learning;
    bool exploring;
    bool pending;
    bool straying[4];
    bool stuck[3];
    bool sound;
    bool believed;
    bool shrunk;
    uint8_t live[3][128];
} planner_planner;

/* The limits of each actuator. */
extern const planner_real planner_low[PLANNER_ACTUATORS], planner_high[PLANNER_ACTUATORS];

/* Load the state that was exported. Call it first. */
void planner_init(planner_planner *planner);

/* The control loop. Each call returns a status. `action` takes PLANNER_ACTUATORS values.
 * `applied` is the action that the plant really took, or NULL if that was the last one given. */

/* Begin an episode, or go on after a gap. */
int planner_start(planner_planner *planner, const planner_real *obs, planner_real *action);
/* Take in the outcome of the last action, and give the next. */
int planner_step(planner_planner *planner, const planner_real *obs, planner_real reward, const planner_real *applied,
               planner_real *action);
/* Take in an episode's last step. `terminated` is false at a time limit. */
int planner_end(planner_planner *planner, const planner_real *obs, planner_real reward, bool terminated,
              const planner_real *applied);

/* Dumps: the whole state as PLANNER_DUMP_BYTES checksummed bytes, the same on every processor.
 * `oaktd import` turns them into a checkpoint. Each function returns a status. */

int planner_dump(const planner_planner *planner, void *bytes, size_t size);
/* A dump that is refused leaves the planner as it was. Bytes after its end are ignored. */
int planner_restore(planner_planner *planner, const void *bytes, size_t size);

/* The same without a buffer. A callback moves `size` bytes at `offset`, and returns whether it could.
 * Pieces come in order, 64 bytes each but for the last, and never pass PLANNER_DUMP_BYTES.
 * Restoring reads the dump twice: to check it, and then to store it. */
typedef bool (*planner_writer)(void *context, uint32_t offset, const void *bytes, size_t size);
typedef bool (*planner_reader)(void *context, uint32_t offset, void *bytes, size_t size);
int planner_dump_to(const planner_planner *planner, planner_writer writer, void *context);
int planner_restore_from(planner_planner *planner, planner_reader reader, void *context);

#ifdef __cplusplus
}
#endif

#endif
