/* regulator.h: written by `oaktd export`, which will overwrite it. */
/* A regulator in C99. It holds measurements at their setpoints, through a model of the plant.
 *
 * You own the regulator_regulator. Nothing here allocates or keeps state elsewhere, so regulators are
 * independent; calls on one regulator must not overlap. A call that returns a negative status has
 * learnt nothing and written no output.
 *
 * Each signal is in the units that it had in Python:
 *     measured[0]   with a span of 60
 *     output[0]     from 0 to 100
 */
#ifndef REGULATOR_H_INCLUDED
#define REGULATOR_H_INCLUDED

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

#define REGULATOR_MEASUREMENTS 1
#define REGULATOR_ACTUATORS 1
#define REGULATOR_SENSORS 0
#define REGULATOR_DUMP_BYTES 23842

typedef float regulator_real;

enum regulator_status {
    REGULATOR_OK = 0, /* done */
    REGULATOR_BAD_MEASURED = -2, /* measured has a NaN or an infinity */
    REGULATOR_BAD_SETPOINT = -3, /* setpoint is NULL, or has a NaN or an infinity */
    REGULATOR_BAD_SENSORS = -4, /* likewise, sensors, if there are any */
    REGULATOR_BAD_BASELINE = -5, /* baseline has a NaN or an infinity */
    REGULATOR_BAD_APPLIED = -6, /* likewise, applied */
    REGULATOR_BAD_AHEAD = -7, /* likewise, ahead; or it is NULL, or rows is negative */
    REGULATOR_BAD_MEMBER = -8, /* authority is not from 0 to 1, or manual_output is not finite */
    REGULATOR_TOO_COARSE = -9, /* a setpoint is so far from 0, for its span, that a float cannot resolve it: subtract an offset */
    REGULATOR_NO_OUTPUT = -10, /* output is NULL */
    REGULATOR_NOT_INITIALISED = -20, /* call init first */
    REGULATOR_IO_FAILED = -21, /* a callback failed, or the bytes are too few */
    REGULATOR_NOT_A_DUMP = -22, /* the signature is missing, as in erased flash */
    REGULATOR_DAMAGED_DUMP = -23, /* the checksum does not match, or a number is impossible */
    REGULATOR_OTHER_VERSION = -24, /* the dump is in another version of the format */
    REGULATOR_OTHER_CONTROLLER = -25, /* the dump is from another prefix, or other settings, constants or spaces */
    REGULATOR_INTERRUPTED = -26, /* a sound dump failed while it was being stored: all is now as after init */
    REGULATOR_SELF_TEST_FAILED = -27 /* this processor or compiler does not give the answers that Python gave */
};

/* The values of the members `mode` and `alarm`. */
enum regulator_mode {
    REGULATOR_MODE_LEARNING, REGULATOR_MODE_STANDBY, REGULATOR_MODE_CONTROL, REGULATOR_MODE_CHECKING, REGULATOR_MODE_FALLBACK, REGULATOR_MODE_MANUAL
};
enum regulator_alarm {
    REGULATOR_ALARM_NONE, REGULATOR_ALARM_SENSOR, REGULATOR_ALARM_NO_RESPONSE, REGULATOR_ALARM_OSCILLATION, REGULATOR_ALARM_LIMIT,
    REGULATOR_ALARM_CANNOT_LEARN
};

/* Between calls you may read `mode`, `alarm`, `in_charge`, `fallback`, `pace`, `steps` and `glitches`. You may set
 * `authority`, from 0 to 1, and `manual`: while that is true, the output is `manual_output`. */
/* You may also set `learning` and `rng`, and read `n`, the number of centres. The other members are private. */
typedef struct regulator_regulator {
    uint64_t rng;
    int64_t glitches;
    int64_t steps;
    regulator_real output[1];
    regulator_real measured[1];
    regulator_real setpoint[1];
    regulator_real readings[1];
    regulator_real baseline[1];
    regulator_real applied[1];
    regulator_real coming[1][64];
    regulator_real raw[1];
    regulator_real accepted[1];
    int32_t doubted[1];
    regulator_real credence[1];
    int32_t held[1];
    int32_t longest_hold[1];
    int32_t silence;
    regulator_real jitter[1];
    regulator_real grain;
    int32_t gap;
    int32_t like_gaps;
    int32_t cadence;
    int32_t pace;
    int32_t phase;
    regulator_real origin[1];
    regulator_real believed[1];
    regulator_real expected[1];
    regulator_real change_sum[1];
    regulator_real level_sum[1];
    int32_t spoilt[1];
    regulator_real drift[1];
    regulator_real motion;
    int32_t pause;
    regulator_real change[1];
    regulator_real had[1];
    regulator_real mean_level[1];
    regulator_real sensed[1];
    regulator_real sensor_raw[1];
    regulator_real sensor_origin[1];
    regulator_real sensor_scale[1];
    regulator_real sensor_extent[1];
    int32_t sensor_age[1];
    regulator_real sensor_doubt[1];
    regulator_real history[32];
    regulator_real shadow[32];
    regulator_real point[2];
    regulator_real level[1];
    regulator_real habit[1];
    regulator_real input_gain[1];
    regulator_real moved;
    regulator_real theta[4][32];
    regulator_real factor[4][768];
    regulator_real diagonal[4][32];
    regulator_real noise;
    regulator_real recent_noise;
    regulator_real usual_noise;
    regulator_real made_up[1];
    regulator_real evidence[1];
    regulator_real wald;
    regulator_real late_evidence;
    regulator_real regressor[32];
    regulator_real local[32];
    regulator_real image[32];
    regulator_real gain_vector[32];
    regulator_real target[1];
    regulator_real residual[1];
    regulator_real effect[1][1];
    regulator_real power;
    regulator_real miss;
    regulator_real leverage;
    regulator_real weighing;
    regulator_real omega[1][16];
    regulator_real sure_omega[1][16];
    regulator_real term_factor[1][80];
    regulator_real term_diagonal[1][16];
    regulator_real bend[1];
    regulator_real gain[1];
    regulator_real conviction[1];
    regulator_real uncertainty;
    regulator_real term[16];
    regulator_real term_image[16];
    regulator_real term_direction[16];
    regulator_real slope[3][32];
    regulator_real benefit[3];
    regulator_real usual_power;
    regulator_real mean[2];
    regulator_real spread[2];
    regulator_real relevance[2];
    regulator_real metric[2];
    regulator_real presumption[2];
    regulator_real standard[3];
    regulator_real shift[3];
    int32_t n;
    regulator_real centers[3][2];
    regulator_real visits[3];
    regulator_real advantage[3];
    regulator_real center_gain[3][1];
    regulator_real attention[3];
    int32_t nearest;
    int32_t second;
    regulator_real local_gain[1];
    regulator_real distance[3];
    regulator_real excitation[32];
    regulator_real score[1];
    regulator_real score_square[1];
    regulator_real probe_power;
    regulator_real probe_kept;
    regulator_real echo[1][32];
    regulator_real echo_square[1];
    regulator_real last_change[1];
    regulator_real change_square[1];
    regulator_real change_product[1];
    regulator_real change_size[1];
    regulator_real change_before[1];
    regulator_real bumpiness;
    regulator_real busyness;
    regulator_real trial[33];
    regulator_real trace[1][64];
    regulator_real onset[1][1];
    regulator_real dead_time[1][1];
    regulator_real reach[1][1];
    regulator_real visible[1][1];
    regulator_real climb[1][1];
    regulator_real carried[1];
    regulator_real draft_theta[1][32];
    regulator_real move_cost[1];
    regulator_real draft_lag;
    regulator_real increment[1][33];
    regulator_real feedback[1][33];
    regulator_real root[1][1];
    regulator_real on_moves[1];
    regulator_real whitened[1];
    regulator_real system[4][8];
    regulator_real wave[2][22];
    regulator_real draft_filter[16];
    regulator_real targets[9][40];
    regulator_real plain_cost;
    regulator_real draft_bound;
    regulator_real draft_peak;
    regulator_real draft_noise_gain;
    regulator_real filter_factor[160];
    regulator_real filter_diagonal[16];
    regulator_real filter_pull[16];
    regulator_real filter_image[16];
    regulator_real filter_direction[16];
    regulator_real worst[2][1];
    regulator_real policy_feedback[4][33];
    regulator_real policy_theta[4][32];
    regulator_real policy_filter[4][16];
    regulator_real leeway[40][1];
    regulator_real answer[4][32];
    regulator_real lag[4];
    regulator_real forecast_share[3];
    int32_t calm_center;
    regulator_real overdue[4];
    int32_t drafting;
    int32_t draft_center;
    regulator_real draft_evidence;
    int32_t stage;
    int32_t piece;
    regulator_real policy_miss;
    regulator_real noise_weight;
    regulator_real detuning;
    regulator_real goal[1];
    regulator_real goal_change[1];
    regulator_real ramp[1];
    regulator_real error[1];
    regulator_real early;
    regulator_real calm;
    regulator_real back_off[1];
    regulator_real preview[1][32];
    regulator_real multiplier[10];
    regulator_real limit_multiplier[1][32];
    regulator_real path[10];
    regulator_real forecast[1][32];
    regulator_real sway[1][26];
    regulator_real outcome[1][48];
    regulator_real departure[48];
    regulator_real least[10];
    regulator_real most[10];
    regulator_real down[1];
    regulator_real up[1];
    regulator_real innovations[32];
    regulator_real innovation[1];
    regulator_real blend_share[4];
    regulator_real situation[33];
    regulator_real course[33];
    regulator_real law_feedback[1][33];
    regulator_real law_theta[1][32];
    regulator_real law_filter[16];
    regulator_real move_scale[1];
    regulator_real wary_gain[1];
    regulator_real anticipation[1];
    regulator_real proposal[1];
    regulator_real home[1];
    regulator_real boldness[1];
    regulator_real error_side[1];
    regulator_real peak_push[1];
    regulator_real starter_age;
    regulator_real smooth_error;
    regulator_real excursion;
    regulator_real excursions;
    regulator_real signs[1];
    int32_t agreements;
    regulator_real influence[1][1];
    regulator_real reaction[1][1];
    int32_t partner[1];
    regulator_real mobility[1];
    regulator_real safe_side[1];
    regulator_real fallback[1];
    int32_t probed;
    regulator_real amplitude;
    regulator_real ceiling;
    regulator_real starter_stray;
    regulator_real side[1];
    int32_t until_flip[1];
    regulator_real probe[1];
    regulator_real probe_move[1];
    regulator_real idle[1];
    regulator_real still_at[1];
    int32_t still;
    regulator_real deviation[32];
    regulator_real promised[1];
    regulator_real promised_at_change[1];
    regulator_real hidden_history[32];
    regulator_real hidden[1];
    regulator_real anchor[1];
    regulator_real setback[1];
    regulator_real heading[1];
    int32_t stalled[1];
    int32_t suspected[1];
    int32_t passes[1];
    regulator_real grace[1];
    regulator_real swing_side[1];
    regulator_real swings[1];
    regulator_real swing_peak[1][3];
    regulator_real swing_length[1][3];
    regulator_real stroke[1][2];
    regulator_real tolerated[1];
    int32_t broken[1];
    regulator_real foothold[1];
    regulator_real foothold_way[1];
    regulator_real foothold_level[1];
    regulator_real stall_ticks[1];
    regulator_real stall_effort[1];
    regulator_real stall_fall[1];
    regulator_real steeper_fall[1];
    regulator_real usual_effort[1];
    int32_t checked;
    int32_t tested;
    int32_t sign;
    regulator_real check_levels[2];
    int32_t window;
    int32_t check_age;
    regulator_real hint;
    regulator_real check_setback;
    regulator_real check_way;
    regulator_real check_means[4];
    regulator_real check_sums[4];
    regulator_real trend[1][2];
    regulator_real stir[1];
    regulator_real baseline_cost;
    regulator_real baseline_worst;
    int32_t baseline_ticks;
    regulator_real own_cost;
    regulator_real baseline_mean;
    regulator_real error_mean;
    regulator_real baseline_sign;
    regulator_real credit;
    regulator_real cusum;
    regulator_real first_error;
    regulator_real gross_steps;
    regulator_real recovering;
    regulator_real usual_gap[1];
    int32_t mode;
    int32_t alarm;
    regulator_real authority;
    regulator_real manual_output[1];
    int32_t driver;
    int32_t waiting;
    int32_t apprenticeship;
    int32_t tenure;
    int32_t failures;
    regulator_real freedom;
    regulator_real wariness;
    regulator_real policy_evidence;
    int32_t misfits;
    int32_t repacings;
    int32_t held_steps;
    int32_t contradictions;
    regulator_real suspended;
    regulator_real until_retry[1];
    int32_t retries;
    int32_t last_verdict;
    regulator_real override[1];
    regulator_real smoothed[1][2];
    regulator_real command[1];
    regulator_real shortfall[1];
    regulator_real injected[1];
    regulator_real stride;
    regulator_real ramp_from[1];
    regulator_real first_level[1];
    regulator_real offset[1];
    regulator_real lasting_offset[1];
    regulator_real fade;
    regulator_real last_baseline[1];
    regulator_real baseline_travel;
    regulator_real eased[1];
    regulator_real arrears[1];
    int32_t dwell[1];
    regulator_real floor[1];
    regulator_real roof[1];
    regulator_real base[1];
    regulator_real wanted[1];
    regulator_real excited[1];
    int32_t stirred;
    uint32_t magic;
    bool learning;
    bool failed[1];
    bool shifted[1];
    bool primed;
    bool anchored;
    bool muted[1];
    bool scaled;
    bool settles[1][1];
    bool gathering[1][1];
    bool inverse[1][1];
    bool designed;
    bool previewing;
    bool pressed;
    bool sticky;
    bool known;
    bool confirmed;
    bool searching;
    bool dormant;
    bool checking;
    bool nudging;
    bool was_frozen;
    bool in_charge;
    bool manual;
    bool proven;
    bool topped;
    bool unmetered;
    bool unanswered[1];
    bool frozen[1];
    bool turned[1];
    bool past_limit[1];
    bool oscillated;
    bool cannot_learn;
    bool unsure;
    bool blind[1];
    bool ignored[1];
    bool overridden[1];
    bool started;
    bool pushing[1];
    bool taught;
    bool inherited;
} regulator_regulator;

/* The limits of each actuator. */
extern const regulator_real regulator_low[REGULATOR_ACTUATORS], regulator_high[REGULATOR_ACTUATORS];

/* Load the state that was exported. Call it first. */
void regulator_init(regulator_regulator *regulator);

/* One tick: write REGULATOR_ACTUATORS values to `output`, and return a status. Four arguments may be NULL:
 *     measured    if there is no new reading
 *     sensors     the further readings, which are needed unless REGULATOR_SENSORS is 0
 *     baseline    what your existing controller would output now
 *     applied     what the actuators really had during the last tick, if not the last output */
int regulator_step(regulator_regulator *regulator, const regulator_real *measured, const regulator_real *setpoint,
               const regulator_real *sensors, const regulator_real *baseline, const regulator_real *applied, regulator_real *output);

/* The same, with the setpoints to come: `rows` rows of REGULATOR_MEASUREMENTS, from the next tick on. */
int regulator_step_ahead(regulator_regulator *regulator, const regulator_real *measured, const regulator_real *setpoint,
                     const regulator_real *sensors, const regulator_real *baseline, const regulator_real *applied,
                     const regulator_real *ahead, int32_t rows, regulator_real *output);

/* Call this after a gap or a restart. It keeps what was learnt, and the last output. Return a status. */
int regulator_reset(regulator_regulator *regulator);

/* Dumps: the whole state as REGULATOR_DUMP_BYTES checksummed bytes, the same on every processor.
 * `oaktd import` turns them into a checkpoint. Each function returns a status. */

int regulator_dump(const regulator_regulator *regulator, void *bytes, size_t size);
/* A dump that is refused leaves the regulator as it was. Bytes after its end are ignored. */
int regulator_restore(regulator_regulator *regulator, const void *bytes, size_t size);

/* The same without a buffer. A callback moves `size` bytes at `offset`, and returns whether it could.
 * Pieces come in order, 64 bytes each but for the last, and never pass REGULATOR_DUMP_BYTES.
 * Restoring reads the dump twice: to check it, and then to store it. */
typedef bool (*regulator_writer)(void *context, uint32_t offset, const void *bytes, size_t size);
typedef bool (*regulator_reader)(void *context, uint32_t offset, void *bytes, size_t size);
int regulator_dump_to(const regulator_regulator *regulator, regulator_writer writer, void *context);
int regulator_restore_from(regulator_regulator *regulator, regulator_reader reader, void *context);

#ifdef __cplusplus
}
#endif

#endif
