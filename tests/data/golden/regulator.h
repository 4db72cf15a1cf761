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
#define REGULATOR_DUMP_BYTES 35918

typedef float regulator_real;

enum regulator_status {
    REGULATOR_OK = 0, /* done */
    REGULATOR_BAD_MEASURED = -2, /* measured is NULL, or has a NaN or an infinity */
    REGULATOR_BAD_SETPOINT = -3, /* likewise, setpoint */
    REGULATOR_BAD_SENSORS = -4, /* likewise, sensors, if there are any */
    REGULATOR_BAD_BASELINE = -5, /* baseline has a NaN or an infinity */
    REGULATOR_BAD_APPLIED = -6, /* likewise, applied */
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

/* Between calls you may set `learning` and `rng`, and read `in_charge`, `steps`, `glitches` and `n`, the
 * number of centres. The other members are private. */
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
    regulator_real history[32];
    regulator_real shadow[32];
    regulator_real believed[1];
    regulator_real raw[1];
    regulator_real origin[1];
    regulator_real grain;
    regulator_real drift[1];
    regulator_real motion;
    regulator_real doubt;
    int32_t blind;
    int32_t pause;
    regulator_real sensed[1];
    regulator_real sensor_raw[1];
    regulator_real sensor_origin[1];
    regulator_real sensor_scale[1];
    regulator_real sensor_extent[1];
    int32_t sensor_age[1];
    regulator_real sensor_doubt[1];
    regulator_real point[2];
    regulator_real change[1];
    regulator_real expected[1];
    regulator_real level[1];
    regulator_real had[1];
    regulator_real habit[1];
    regulator_real bend[1];
    regulator_real moved;
    regulator_real theta[7][32];
    regulator_real factor[7][768];
    regulator_real diagonal[7][32];
    regulator_real noise;
    regulator_real recent_noise;
    regulator_real usual_noise;
    regulator_real made_up[1];
    regulator_real evidence[1];
    regulator_real proof;
    regulator_real regressor[32];
    regulator_real local[32];
    regulator_real image[32];
    regulator_real direction[32];
    regulator_real target[1];
    regulator_real residual[1];
    regulator_real effect[1][1];
    regulator_real power;
    regulator_real agreement;
    regulator_real miss;
    regulator_real leverage;
    regulator_real weighing;
    regulator_real deadness;
    int32_t stuck_ticks;
    regulator_real stuck_power;
    regulator_real stuck_agreement;
    int32_t respite;
    regulator_real omega[1][16];
    regulator_real sure_omega[1][16];
    regulator_real term_factor[1][80];
    regulator_real term_diagonal[1][16];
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
    regulator_real centers[6][2];
    regulator_real visits[6];
    regulator_real advantage[6];
    regulator_real center_gain[6][1];
    regulator_real attention[6];
    int32_t nearest;
    int32_t second;
    regulator_real local_gain[1];
    regulator_real distance[6];
    regulator_real course[70][33];
    regulator_real leeway[70][1];
    regulator_real lag[7];
    regulator_real overdue[7];
    int32_t calm_centre;
    int32_t drafting;
    int32_t draft_centre;
    int32_t backups;
    regulator_real draft_lag;
    regulator_real draft_theta[1][32];
    regulator_real increment[1][33];
    regulator_real feedback[1][33];
    regulator_real root[1][1];
    regulator_real reach[1];
    regulator_real whitened[1];
    regulator_real carried[1];
    regulator_real calm;
    regulator_real pressure[10];
    regulator_real goal[1];
    regulator_real error;
    regulator_real situation[33];
    regulator_real wary_gain[1];
    regulator_real path[10];
    regulator_real sway[1][26];
    regulator_real departure[26];
    regulator_real give[10];
    regulator_real least[10];
    regulator_real most[10];
    regulator_real proposal[1];
    int32_t probed;
    regulator_real amplitude;
    regulator_real ceiling;
    regulator_real side[1];
    int32_t until_flip[1];
    regulator_real probe[1];
    regulator_real probe_move[1];
    int32_t waiting;
    int32_t tenure;
    regulator_real freedom;
    regulator_real home[1];
    int32_t failures;
    regulator_real stride;
    regulator_real last_goal[1];
    regulator_real baseline_cost;
    int32_t baseline_ticks;
    regulator_real credit;
    regulator_real debt;
    regulator_real offset[1];
    uint32_t magic;
    bool learning;
    bool primed;
    bool anchored;
    bool finished;
    bool pressed;
    bool in_charge;
    bool proven;
    bool started;
} regulator_regulator;

/* The limits of each actuator. */
extern const regulator_real regulator_low[REGULATOR_ACTUATORS], regulator_high[REGULATOR_ACTUATORS];

/* Load the state that was exported. Call it first. */
void regulator_init(regulator_regulator *regulator);

/* One tick: write REGULATOR_ACTUATORS values to `output`, and return a status. Three arguments may be NULL:
 *     sensors     the further readings, which are needed unless REGULATOR_SENSORS is 0
 *     baseline    what your existing controller would output now
 *     applied     what the actuators really had during the last tick, if not the last output */
int regulator_step(regulator_regulator *regulator, const regulator_real *measured, const regulator_real *setpoint,
               const regulator_real *sensors, const regulator_real *baseline, const regulator_real *applied, regulator_real *output);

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
