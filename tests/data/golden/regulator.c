/* regulator.c: written by `oaktd export`, which will overwrite it. */
/* The learning rule here is translated from the Python of oaktd_fast's kernels, with their names and comments. */
#include "regulator.h"

#include <math.h>
#include <string.h>

typedef regulator_regulator state;
typedef regulator_real real;

/* ---- lanes: the kernels' primitives, in a form that compilers turn into vector code ---- */

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

typedef uint32_t real_bits;
#define MANTISSA_BITS 23
#define EXPONENT_BIAS 127

/* A sum is kept as LANES partial sums. That fixes the order of its additions, so that it vectorises
 * without -ffast-math. Rows are padded to whole groups of lanes. */
#if defined(__SSE2__) || defined(__aarch64__)
#define LANES 16
#else
#define LANES 1
#endif

/* A loop over the lanes must still be a loop when the vectoriser meets it. No lane depends on another. */
#if defined(__clang__) && LANES > 1
#pragma clang diagnostic ignored "-Wpass-failed"
#define EACH_OF(l, n) _Pragma("clang loop unroll(disable) vectorize(assume_safety)") for (int l = 0; l < n; l++)
#elif defined(__GNUC__) && __GNUC__ >= 8 && LANES > 1
static inline int first_lane(void) {
    __asm__ volatile(""); /* or GCC would merge the loops of two blocks into one that gathers */
    return 0;
}
#define EACH_OF(l, n) _Pragma("GCC ivdep") _Pragma("GCC unroll 8") for (int l = first_lane(); l < n; l++)
#else
#define EACH_OF(l, n) for (int l = 0; l < n; l++)
#endif
#define EACH_LANE(l) EACH_OF(l, LANES)

/* For an inner loop of few turns, or of one statement. Written out, it spends less on counting. */
#if defined(__GNUC__) && (defined(__clang__) || __GNUC__ >= 8) && !defined(__OPTIMIZE_SIZE__)
#define UNROLLED _Pragma("GCC unroll 8")
#else
#define UNROLLED
#endif

#if defined(__GNUC__)
#define PRIMITIVE __attribute__((unused)) static inline /* not every rule needs each of them */
#else
#define PRIMITIVE static inline
#endif

PRIMITIVE real maximum(real a, real b) { return a > b ? a : b; }
PRIMITIVE real minimum(real a, real b) { return a < b ? a : b; }
PRIMITIVE real clip(real x, real limit) { return minimum(maximum(x, -limit), limit); }
PRIMITIVE real magnitude(real x) { return fabsf(x); }
PRIMITIVE real exceeds(real a, real b) { return a > b ? 1 : 0; }

/* Python's max, min, // and % on integers. It rounds a quotient down, where C rounds it towards 0. */
#define INTEGER_PRIMITIVES(type, suffix)                                                                  \
    PRIMITIVE type greater##suffix(type a, type b) { return a > b ? a : b; }                              \
    PRIMITIVE type lesser##suffix(type a, type b) { return a < b ? a : b; }                               \
    PRIMITIVE type floored##suffix(type a, type b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); } \
    PRIMITIVE type modulo##suffix(type a, type b) { return a - floored##suffix(a, b) * b; }
INTEGER_PRIMITIVES(int32_t, )
INTEGER_PRIMITIVES(int64_t, _long)

/* Reductions fold the lanes in half until one is left. */
#define REDUCTION(name, combine)                                                                 \
    PRIMITIVE void name##_fold(real *lanes, int half) {                                          \
        for (int l = 0; l < half; l++) lanes[l] = combine(lanes[l], lanes[l + half]);            \
    }                                                                                            \
    PRIMITIVE real name(const real *lanes) {                                                     \
        real folded[(LANES + 1) / 2];                                                            \
        if (LANES == 1) return lanes[0];                                                         \
        for (int l = 0; l < LANES / 2; l++) folded[l] = combine(lanes[l], lanes[l + LANES / 2]); \
        name##_fold(folded, LANES / 4);                                                          \
        name##_fold(folded, LANES / 8);                                                          \
        name##_fold(folded, LANES / 16);                                                         \
        return folded[0];                                                                        \
    }
PRIMITIVE real plus(real a, real b) { return a + b; }
REDUCTION(total, plus)
REDUCTION(least, minimum)
REDUCTION(greatest, maximum)
PRIMITIVE bool any_above(const real *lanes, real limit) {
    int found = 0;
#if defined(__SSE2__) && MANTISSA_BITS == 23
    for (int l = 0; l < LANES; l += 4)
        found |= _mm_movemask_ps(_mm_cmpgt_ps(_mm_loadu_ps(lanes + l), _mm_set1_ps(limit)));
#else
    EACH_LANE(l) found |= lanes[l] > limit;
#endif
    return found != 0;
}

/* 2^x for x <= 0, as 2^k 2^r. It is exactly 0 from -EXPONENT_BIAS down. */
PRIMITIVE real power_of_two(real x) {
    /* The limit is taken on the bits, since GCC would make a branch of one on the numbers. */
    const real lowest = -EXPONENT_BIAS;
    real_bits given, most;
    memcpy(&given, &x, sizeof x);
    memcpy(&most, &lowest, sizeof x);
    given = given < most ? given : most;
    memcpy(&x, &given, sizeof x);
    const int32_t biased = (int32_t)(x + (EXPONENT_BIAS + 0.5f));
    const real r = x - (real)(biased - EXPONENT_BIAS);
    const real_bits bits = (real_bits)biased << MANTISSA_BITS;
    real power, value;
    memcpy(&power, &bits, sizeof power);
    value = 0.00958285f;
    value = value * r + 0.05590642f;
    value = value * r + 0.24024099f;
    value = value * r + 0.6931242f;
    value = value * r + 1.0f;
    return value * power;
}

/* Decayed traces and distant features pass through the denormal range, which is slow on x86.
 * Each call flushes them to zero there, and puts the caller's mode back. */
#define FLUSH_DENORMALS 0x8040
#if defined(__SSE2__)
static inline unsigned float_mode(void) { return _mm_getcsr(); }
static inline void set_float_mode(unsigned mode) { _mm_setcsr(mode); }
#else
static inline unsigned float_mode(void) { return 0; }
static inline void set_float_mode(unsigned mode) { (void)mode; }
#endif

/* ---- the settings, and the constants of the rule ---- */

#undef HUGE /* an old name in some math.h */
#define ACTUATORS 1
#define ACTUATOR_TAPS 22
#define ADMM 6
#define ADMM_SLACK 1.005f
#define ADVANTAGE_MEMORY_ 0.998f
#define ADVANTAGE_STEP 4.0f
#define AGE_SHARE 0.7f
#define AGREEMENTS 8
#define AHEAD 10 /* steps over which the plan keeps the actuators in range */
#define ALLOWANCE 1.3f
#define AMPLE 200.0f
#define ANSWERS_ 32
#define ANSWERS__ 2 /* from which a sensor is taken to answer an actuator */
#define APPLIED 16
#define AT_END 0.001f /* of the range */
#define AUDIBLE 6.0f /* standard deviations of the noise: a larger answer is not needed */
#define BACK 0.3f
#define BACKUP_WORK 10
#define BANDWIDTH 0.04692949f /* times a frequency, its share of a mean over all */
#define BASELINE 8
#define BATCH 15
#define BEST_LAG 10.0f
#define BOLDER 0.3f
#define BREAKAWAY_REACTIONS 3.0f /* for which a plant that friction may hold is left to the driver, if there is no safe side */
#define BREAK_EFFORTS 3.0f
#define BREAK_WAIT 3.0f /* times as long as it had stalled, for which a check waits on the answer */
#define BUFFER_LAG 60.0f
#define BUSY_WORK 30
#define CALMING 0.02f /* the share that the calm policy gains in a step at rest */
#define CALM_EFFORT 30.0f /* times the usual, for the policy that serves at rest, and for a sticky valve */
#define CANCELLED 0.35f
#define CANNOT_LEARN 5
#define CAP 4.0f
#define CAPACITY 3
#define CAUSES 2
#define CAUTION 20.0f
#define CAUTION_STRENGTH 10.0f
#define CHANCE_SHARE 0.2f /* of the cost at a steady setpoint, since the baseline may have met milder loads */
#define CHANGED 3
#define CHANGED_PLANT 100.0f /* the factor on the covariances, when a check finds the plant weaker or reversed */
#define CHECKING 3
#define CHECK_BANDS 6.0f
#define CLEAR 4.0f
#define CLIMB 4
#define CLOSE_FIT 0.6f /* the squared correlation that ends a check at its first move, or shows a reversal */
#define COARSEST 0.1f
#define COAST 3 /* readings for which the prediction stands in for a doubted one */
#define COLUMNS 8 /* the unknowns, and then Z0's and Z1's */
#define CONFIRMING 6
#define CONTRADICTIONS 3 /* models in a row that oppose what is known */
#define CONTROL 2
#define CONVINCING 30.0f /* Wald's statistic of the sensors' terms, at half conviction */
#define COORDINATES 2
#define COST 0
#define COUNT_SHIFT 7 /* a step's count is that of the rows of `ahead` */
#define CREDIT_FADING 1.2f
#define CREDIT_STEPS 30.0f
#define CROWDED 0.3f /* a centre is moved if its squared distance from another is under this share of the novelty */
#define CUTOFF 1.75f /* in squared spacings beyond the nearest: a centre further off gets no attention */
#define DANGER 3
#define DEAD_BAND 1.1f
#define DETUNING 2.0f
#define DIFFERS 4
#define DITHERED 1.2f /* a sensor's mean change, in its steps */
#define DIVERGED 1e+08f
#define DRIFT_MEMORY_ 0.98f
#define DRIVEN 10
#define DUAL 7
#define DUAL_WORK 4
#define EFFORT 0.0f /* 0 leaves it to the plant and the noise */
#define ENOUGH 50.0f
#define ENOUGH_ALONE 30.0f
#define ENOUGH_LATE 20.0f
#define EQUATIONS 4
#define ERROR_RATE 0.25f
#define EXCUSED_LAGS 4.0f
#define EXCUSED_STEPS 10.0f
#define EXPECTED_SLACK 3.0f /* times the predicted change, likewise */
#define FACTORS 5
#define FACTOR_WORK 20
#define FADE 0.02f
#define FADED 0.01f /* of the range: what may be left of the offset from the baseline by then */
#define FAINT 2.0f
#define FALLBACK 4
#define FAR 1e+30f /* stands for no limit */
#define FAR_CREDENCE 0.01f
#define FAR_ERROR 0.3f /* spans */
#define FILTER_PACKED 160
#define FIRST_ADVANTAGE 3.0f
#define FIRST_AGREEMENTS 3
#define FIRST_CENTER 250 /* steps of learning, before which the whole plant's model is too raw to seed others */
#define FIRST_ERROR 0.05f /* spans: the largest error that it acts on when it first steers, times the freedom */
#define FIRST_HOLD 6.0f
#define FIRST_INTEGRAL_TIME 100.0f
#define FIRST_JUMP 0.5f
#define FIRST_LOOK 12 /* steps, likewise */
#define FIRST_LOOP 0
#define FIRST_NOISE 1e-06f /* at least this is assumed at first, since a coarse sensor looks perfect until it moves */
#define FIRST_SLOPE 100
#define FIRST_STAGE 150
#define FIRST_STEPS 10
#define FIRST_STRIDE 0.02f
#define FLOOR 6
#define FOLDING 0.008f /* of the constant, at a time */
#define FORESIGHT 64 /* steps of the model for which `ahead` is read */
#define FORGETTING 0.0005f
#define FREE 1000.0f
#define FREEDOM_GROWTH 1.02f
#define FREQUENCIES 40
#define FROZEN 4
#define FROZEN_HOLDS 4
#define FROZEN_TICKS 20
#define FULL_ADVANTAGE 30.0f
#define FURTHEST 1e+06f /* spans: a longer way counts as this */
#define FURTHEST_WAY 0.15f /* spans */
#define GAIN_EVIDENCE 30.0f /* the evidence from which the gains are learnt */
#define GAIN_INFLATION 1.001f /* of the covariance, in a step */
#define GAIN_VARIANCE 0.003f
#define GAP_RATE 0.1f
#define GAP_SLACK 0.25f /* the share by which such gaps may differ */
#define GATHERING 2.5f /* times as far in twice the time */
#define GRAIN_VARIANCE 0.04f /* of a coarse sensor's errors, at least, in squared steps */
#define GREAT_SURPRISE 20.0f
#define GROSS 2.0f /* times the baseline's worst cost */
#define GROUND 0.02f /* spans beyond the noise, that count as a gain */
#define GROUP 16
#define GROWTH_ALONE 1.15f
#define GROWTH_GUIDED 1.05f
#define GUIDED_STAGE 250
#define HABIT_RATE 0.02f
#define HALF 32
#define HELD 25
#define HIGHEST_GAIN 2.5f
#define HINTED 1.0f
#define HINTS 9.0f
#define HINT_MEMORY_ 0.8f
#define HOLD_GROWTH 0.1f
#define HOLD_REACTIONS 5.0f
#define HORIZON 32 /* steps over which it keeps the measurements within their limits, and previews the setpoints */
#define HUGE 1e+09f
#define HUGE_ 1e+10f
#define HUNTING 10.0f
#define HUNT_MEMORY_ 0.999f
#define IDLE 0
#define INTEGRAL_REACTIONS 4.0f
#define IRREGULAR 0.3f
#define IRREGULAR_SWING 0.5f
#define ITERATIONS 120
#define JITTERS 6.0f /* times the usual change between readings, which a jump must also exceed */
#define JITTER_RATE 0.02f
#define JUMP 0.1f
#define LARGEST_CHANGE 1000.0f /* spans */
#define LARGEST_ERROR 30.0f /* spans */
#define LARGEST_FAR 0.5f
#define LARGEST_GUIDED 0.08f
#define LARGEST_JITTER 0.02f
#define LARGEST_NEAR 0.25f
#define LARGEST_PREDICTION 10.0f /* spans in a step */
#define LARGEST_STEP 3.0f /* spans */
#define LARGE_STROKE 0.4f
#define LARGE_SWING 0.05f
#define LASTING 1000 /* steps in charge, from which its own mean counts */
#define LATE_SHARE 0.5f /* of the evidence, that may lie in the slowest taps */
#define LATE_SHARE_ 0.25f /* of the way that it goes later still, which counts where the dead time is longer than HALF */
#define LEAD 0.35f /* the operating point lies so far towards the setpoint, since the plant is about to cross that stretch */
#define LEADERS_SHARE 0.2f
#define LEARNING 0
#define LEAST_ADVANTAGE (-20.0f)
#define LEAST_AGE 10.0f
#define LEAST_ANSWER 0.01f
#define LEAST_BOLDNESS 0.001f
#define LEAST_CADENCE 3 /* ticks */
#define LEAST_COST 1e-12f
#define LEAST_DOUBT 0.08f /* the share of Ms - 1 that is kept in hand, however ample the evidence */
#define LEAST_EVIDENCE 5.0f /* for which a policy is worth making */
#define LEAST_JITTER 1e-05f /* spans */
#define LEAST_MOVES 0.01f /* the sum of squared moves from which the ratio counts */
#define LEAST_NOISE 1e-12f /* as a variance */
#define LEAST_OFF 0
#define LEAST_ON 0 /* ticks; 0 with no relay */
#define LEAST_ONSET 7.0f /* steps, at a slower pace than 1: what happens within a step is then not modelled */
#define LEAST_POWER 0.1f
#define LEAST_ROOM 2.0f
#define LEAST_SPREAD 0.02f
#define LEAST_STAGE 80
#define LEAST_STROKE 0.05f
#define LEVEL_RATE 0.2f
#define LIMIT 4
#define LIMIT_MARGIN 0.005f /* spans beyond the noise, by which a reading must pass a limit */
#define LIMIT_SWEEPS 5
#define LISTEN 4 /* steps at the start, to hear the noise */
#define LIVELY 0.25f /* of the power that the model foresaw */
#define LOADS 0.001f
#define LOAD_SWINGS 10
#define LONGEST_FLIP 200
#define LONGEST_HOLD 1000000000 /* ticks */
#define LONGEST_STAGE 5000
#define LONGEST_STALL 1e+07f /* ticks */
#define LONGEST_WINDOW 10000.0f
#define LONG_DELAY 9.0f
#define LONG_LAG 22.0f
#define LONG_TENURE 10000 /* steps in charge, after which earlier hand-backs are forgiven */
#define LONG_WAIT 10.0f
#define LOOPS 1
#define LOOP_BREAK 7
#define LOST 0.15f
#define LOUDER 9.0f /* times the power of its motion before the check, for a plant that answers otherwise than the model */
#define LUCK 0.02f /* a few steps can fit by luck, so the evidence is at most this times their number squared */
#define MADE_UP_NOISE 0.0002f /* added to the measurements while learning, so that a noiseless plant still gives one best model */
#define MADE_UP_SHARE 0.3f /* of the sensor's own noise, which that is at most */
#define MAJORITY 0.4f
#define MANUAL 5
#define MAX_BEND 1.5f
#define MAX_LOG_GAIN 2.5f
#define MEASURED_TAPS 10
#define MEASUREMENTS 1
#define MEMORY 5000 /* steps behind the baseline that its mean covers */
#define METRIC_SPREAD 0.001f
#define MIDDLE 4
#define MISFITS 3
#define MISS_SHARE 0.1f
#define MODELS 4
#define MORE_WARY 2.0f
#define MOST_ADVANTAGE 200.0f
#define MOST_ANSWER 0.15f
#define MOST_BACKUPS 200
#define MOST_BOLDNESS 3.0f
#define MOST_COST 1e+12f
#define MOST_DETUNING 1000.0f
#define MOST_EVIDENCE 1e+09f
#define MOST_FAILURES 6
#define MOST_FOR_NOISE 0.1f
#define MOST_GAIN 1e+06f
#define MOST_MULTIPLIER 1e+06f
#define MOST_PASSES 4
#define MOST_REPACINGS 4
#define MOST_RETRIES 6
#define MOST_ROOM 8.0f
#define MOST_STRETCH 4.0f
#define MOST_STROKE 0.5f
#define MOST_SURPRISES 10.0f
#define MOST_VARIANCE 99.0f
#define MOST_VISITS 10000.0f
#define MOST_WARY 64.0f
#define MOTION_RATE 0.05f
#define MOVES 10 /* step by step, and within that by actuator */
#define MUCH_SMALLER 4.0f /* a ratio so far under the gain is worth starting again for */
#define NEAR 0.01f
#define NEAR_CREDENCE 0.25f
#define NEEDED_GAIN 2.0f /* over the reach: a gain that no noise takes away */
#define NEGLECTED 0.01f
#define NEW_STEPS 300.0f
#define NOISE_COST 10.0f /* times their cost, for moves that answer noise */
#define NOISE_EFFORT 2000.0f
#define NOISE_MARGIN 10.0f
#define NOISE_RATE 0.01f
#define NOISE_SHARE 0.1f /* of the squared band of noise: a smaller cost is noise */
#define NOISY 4.0f /* a sensor whose usual change is so many of its steps never repeats for long */
#define NO_ALARM 0
#define NO_RESPONSE 2
#define NUDGE 0.1f
#define NUDGE_STEPS 10.0f
#define OLD 2000.0f
#define OLD_STEPS 2000.0f
#define ONSET_LAGS 1.5f
#define ONSET_SHARE 0.1f
#define OSCILLATION 3
#define OUT 0.6f
#define OUTDATED 4.0f
#define OUTLIER 9.0f /* times the variance: a larger squared error counts as this, and smaller motion is rest */
#define OUTLIER_SHARE 0.3f
#define OUTLIER_SIZES 3.0f
#define OUTLIER_VARIANCES 4.0f
#define OVERDUE 10000.0f
#define OVERSHOOT 0.05f
#define OWN_SWINGS 9
#define PACKED 768
#define PATIENCE 6
#define PATIENT_REACTIONS 4.0f /* within which a push must show */
#define PAUSE 40 /* steps without learning after a fault, while the history still holds it */
#define PENALTY 0.2f
#define PENDING 0
#define POINTS_IN_A_SPAN 3.0f
#define POLICIES 4
#define PRESUMED_COST 0.001f
#define PRESUMED_REACH 0.06f /* spans, where only the direction is known */
#define PRESUMED_WORST 0.01f
#define PROBATION 190
#define PROGRESS 2.0f /* bands of noise by which an error must fall */
#define PROMISE 0.25f
#define PROMISED 2
#define PROMISE_REACHES 0.5f
#define PROMISING 50.0f /* Wald's statistic */
#define PROMPT 4.0f /* steps: where the answer shows sooner, no slower pace is needed */
#define QUICKNESS 0.003f /* with no `effort`, a move costs this times (reach x onset)\xb2, plus the next times the noise */
#define RAISE_FAR 4.0f
#define RAISE_NEAR 1.25f
#define RAMP_SPEED 3.0f /* a move is spread over a step divided by this */
#define REACH 2.5f /* of each coordinate of the operating point */
#define RECENT_RATE 0.2f
#define RECENT_SHARE 0.2f
#define RECOVERY_LAGS 3.0f /* after a hand-back, before the baseline answers for the cost */
#define REFUTED 6
#define REGULAR 4 /* like gaps in a row between changes, which show that a sensor reports at its own rate */
#define RESERVE 0.85f /* of what the actuator can do, that an early start counts on */
#define RESPONSE 1
#define RESTLESS 60.0f
#define REST_STEPS 5000 /* with no probe, after it could not learn */
#define RETREAT 0.9f
#define RETRY_PAUSE 12.0f /* times a retry's length */
#define RETRY_REACTIONS 5.0f
#define RETRY_STEPS 50.0f
#define REVERSED 5
#define RICCATI 2
#define RIDGE_SHARE 0.1f
#define RIPE 300.0f
#define RIPPLE 0.05f /* of the range: the most that a reading's noise may move an actuator, at the worst frequency */
#define RIPPLE_SLACK 1.15f
#define ROOT_DISCOUNT 0.99f
#define ROUGH_FIT 0.3f /* likewise, that passes one with no model */
#define ROUND 3
#define ROUNDS 3
#define ROUNDS_ 6
#define RUNAWAY 0.1f /* spans in a step: a simulation of an unstable model stops growing here */
#define RUNAWAY_ 1000.0f /* spans in a step: a simulation of an unstable model stops growing here */
#define RUNAWAY_PUSH 0.2f
#define RUNAWAY_REACTIONS 3.0f
#define SAME 0.02f /* of the range: the baseline would do the same */
#define SAMPLE_SLACK 4.0f /* over the root of the baseline's steps: the share by which that mean may be higher */
#define SCORE_MEMORY_ 0.995f
#define SECOND_OPINIONS 2 /* models that are left unused before one may overturn bearings that are not confirmed */
#define SEED_STEPS 15.0f
#define SEEN 3.0f /* standard deviations of the noise, to either side, that the answer to a probe must reach */
#define SENSITIVITY 2.0f
#define SENSOR 1
#define SENSOR_TERMS 5 /* the first of them */
#define SETBACKS 3.0f /* times the way lost, which a promise may add where there is no safe side */
#define SETTLED 0.001f
#define SETTLED_SHARE 0.7f
#define SETTLED_STEP 12
#define SETTLING_STEPS 30
#define SHAPE_VARIANCE 0.1f
#define SHARP 0.4f
#define SHORTEST_SHARE 0.15f
#define SHORTEST_WINDOW 3.0f
#define SHORT_LAG 5.5f
#define SHORT_WAIT 3.0f
#define SIGMAS 3.0f /* standard deviations in the band of noise */
#define SIGN_EVIDENCE 400.0f /* Wald's statistic, that does instead */
#define SIGN_STEPS 500.0f
#define SIGN_STRAY 0.25f
#define SILENCE_HOLDS 4.0f
#define SILENCE_STEPS 20.0f
#define SILENT 7
#define SIMULATION_WORK 7
#define SINGULAR 1e-20f /* the least size of a pivot */
#define SKIPPED 64
#define SLIPPING 0.03f
#define SLOPES 3
#define SLOPE_MEMORY_ 0.999f
#define SLOPE_ROWS 3
#define SLOWEST_PACE 16384 /* ticks */
#define SLOWEST_STAGE 4096
#define SLOWEST_SWING 8.0f /* reaction times in a half cycle */
#define SLOW_FADE 0.03f
#define SLOW_RATE 0.001f
#define SLOW_TAPS 5
#define SMALL 3.0f /* bands of noise: a larger excursion is a load's or a setpoint's */
#define SMALLEST 0.002f
#define SMOOTHING 0.1f /* windows: the filter's lag against a model's quickest weights, which smooth control leaves unsure */
#define SOFTNESS 0.001f /* a squared breach of a limit costs as much as a departure that gives it, over this */
#define SOUND_GAIN 0.4f
#define SOUND_LOOP 0
#define SPACING 0.4f
#define SPARE_WORK 90
#define SPENT 1
#define STAGE 100
#define STALEST 100.0f
#define STALE_SHARE 0.05f
#define STALLED 5
#define STALL_REACTIONS 6.0f
#define STALL_STEPS 20.0f
#define STANDBY 1
#define STARTER_GAIN 0.3f
#define STATES 33 /* the history, and then the errors */
#define STEEPER 2.0f /* times its fall before the check, which an answer must exceed */
#define STEEPNESS 3
#define STILL_BAND 0.005f
#define STILL_TICKS 3000
#define STIR_RATE 0.05f
#define STRAY_RATE 0.05f
#define STRAY_SHARE 0.5f
#define STRETCH 4.0f /* a plan is taken to go at most so many times as far as its first move and its error */
#define STRIDE 1.1f /* the most by which one model changes a size or a time */
#define STRIDE_GROWTH 1.3f
#define STUCK 2
#define SURE 5.0f /* standard errors */
#define SURE_SIGN 2.0f /* standard errors of the lasting gain, before a first take-over with no baseline */
#define SURGE 0.3f /* of the range: a load that a plant with limits and no setpoint should just absorb */
#define SURGE_PEAK 0.45f /* an integrator's peak after a load, in its slope over the loop's natural frequency */
#define SURPRISE 4.0f /* when the errors' variance grows by more than this, the plant has changed */
#define SURPRISED_WANDER 0.001f
#define SUSTAINED 0.85f
#define SWEEP 4
#define SWEEPS 3
#define SWEEP_WORK 40
#define SWINGING 6
#define SWINGS 8 /* half cycles */
#define SWING_BANDS 2.0f
#define TAILS 0.5f /* radians in a lag: slower errors count for more, as they do in the integral of |error| */
#define TAPS 32
#define TARGET_ROWS 9
#define TERMS 5
#define TESTED_ONSETS 2.0f /* for which the probe must have stayed on one side, to show an inverse response */
#define THIN_STRIDE 0.005f /* times the evidence, while it still probes */
#define TIGHT_FIT 0.93f /* likewise in danger, since a probe that slips off falls much as the first move would have it */
#define TIGHT_RATE 0.04f /* of the range in a step: a `rate` this tight adds 1 to the effort */
#define TINY 1e-12f
#define TINY_ 1e-20f
#define TOTAL_WEIGHT 1.0f
#define TRAIL 0.15f /* integral times */
#define TRIAL 300 /* steps in charge with no baseline, after which probing stops anyway */
#define TRIAL_ROOM 0.15f /* of the range, on either side of where it first took over, times the freedom */
#define TRIED 7.0f
#define UNCERTAIN_SHARE 1.5f
#define UNCERTAIN_WARINESS 0.3f /* standard deviations of the log gain, by which the gain is taken to be higher */
#define UNCLEAR 8
#define UNROLL 3
#define UNSURE 1
#define USUAL 0.04f
#define USUAL_RATE 0.003f /* at which a costlier gain raises the usual effort: slowly, since drift wins ground too */
#define USUAL_RATE_ 0.2f /* at which a costlier gain raises the usual effort: slowly, since drift wins ground too */
#define USUAL_UNCERTAINTY 0.03f /* a variance of the log gain that calls for no care */
#define VERY_COARSE 3.5f /* steps in a lag */
#define VOID 1
#define VOTE_RATE 0.01f
#define WANDER 1e-05f
#define WANTED 1
#define WEAK_GAIN 0.1f
#define WHOLE 0 /* the whole plant's model; that of centre c is c + 1 */
#define WIDTH 32
#define WILD_SWING 0.2f
#define WINDOW 1.5f
#define WORSE 100.0f
#define WORST_MEMORY_ 0.9998f
#define YOUNG_BACKUPS 20
#define YOUNG_FORGETTING 0.2f
#define YOUNG_STEPS 20.0f
#define YOUTH 200 /* steps of learning during which the model changes quickly */
static const real prior_table[32] = {
    0.2f, 0.15f, 0.1125f, 0.084375f, 0.0430708f, 0.0143569335f, 0.0043604737f, 0.0013515244f, 0.00045050812f,
    0.00015016938f, 0.1f, 0.093f, 0.08649f, 0.0804357f, 0.0748052f, 0.069568835f, 0.06469902f, 0.060170088f,
    0.05595818f, 0.05204111f, 0.04839823f, 0.045010354f, 0.04185963f, 0.038929455f, 0.036204394f, 0.033670086f,
    0.03131318f, 0.007997425f, 0.0020790258f, 0.000598535f, 0.00015440551f, 4.2547297e-05f
};
static const real term_prior_table[16] = {
    0.3f, 0.2f, 0.2f, 0.3f, 0.03f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
};
static const int32_t paired_table[1] = {0};
static const real direction_table[1] = {0.0f};
static const real safe_table[1] = {0.0f};
static const real high_table[1] = {100.0f};
static const real low_table[1] = {0.0f};
static const real start_table[1] = {0.0f};
static const real span_table[1] = {60.0f};
static const real rate_table[1] = {1e+30f};
static const real lowest_table[1] = {-1e+30f};
static const real highest_table[1] = {1e+30f};
static const real inlet_table[1][32] = {
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f, -0.0f, 0.0f, -0.0f, 0.0f, -0.0f, 0.0f, -0.0f,
        0.0f, -0.0f, 0.0f, -0.0f, 0.0f, -0.0f, 0.0f, -0.0f, 0.0f, -0.0f, 0.0f, -0.0f, 0.0f, -0.0f
    },
};
static const real pole_table[32] = {
    0.0f, 0.0f, 0.375f, 0.5f, 0.67f, 0.78f, 0.86f, 0.91f, 0.94f, 0.96f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.325f, 0.35f,
    0.375f, 0.4f, 0.425f, 0.45f, 0.475f, 0.5f, 0.525f, 0.55f, 0.575f, 0.6f, 0.74f, 0.83f, 0.885f, 0.925f, 0.95f
};
static const real coupling_table[32] = {
    1.0f, 1.0f, 0.9270248f, 0.8660254f, 0.74236107f, 0.6257795f, 0.510294f, 0.41460824f, 0.34117445f, 0.28f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 0.945714f, 0.9367497f, 0.9270248f, 0.9165151f, 0.9051933f, 0.89302856f, 0.8799858f, 0.8660254f,
    0.85110223f, 0.83516467f, 0.8181534f, 0.8f, 0.6726069f, 0.5577634f, 0.465591f, 0.3799671f, 0.3122499f
};
static const int32_t tracked_table[1] = {1};
static const real weight_table[1] = {1.0f};
static const real frequency_table[40] = {
    0.01f, 0.01158856f, 0.013429473f, 0.015562826f, 0.018035075f, 0.020900054f, 0.024220154f, 0.02806767f, 0.03252639f,
    0.037693404f, 0.043681227f, 0.050620254f, 0.058661588f, 0.067980334f, 0.07877942f, 0.091294006f, 0.105796605f,
    0.12260304f, 0.14207926f, 0.16464941f, 0.19080497f, 0.22111548f, 0.25624102f, 0.29694644f, 0.34411818f, 0.39878342f,
    0.46213257f, 0.5355451f, 0.6206197f, 0.7192089f, 0.83345956f, 0.9658596f, 1.1192923f, 1.2970985f, 1.5031505f,
    1.741935f, 2.0186517f, 2.3393269f, 2.710943f, 3.1415927f
};
static const real basis_table[80][16] = {
    {
        1.0f, 0.99995f, 1.4826672f, 1.7295368f, 2.2393157f, 2.8067493f, 3.5102286f, 4.1509037f, 4.283113f, 3.0634642f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.009999833f, -0.038557515f, -0.09001411f, -0.20726682f, -0.44726816f, -0.9518246f, -1.9381562f,
        -3.6284306f, -6.0697303f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9999328f, 1.482471f, 1.7286751f, 2.2358012f, 2.7938747f, 3.4645708f, 3.9994776f, 3.8393314f, 1.9604961f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.011588301f, -0.04467994f, -0.10429253f, -0.24004309f, -0.51739734f, -1.0975591f, -2.2160718f,
        -4.061711f, -6.4422545f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9999098f, 1.4822074f, 1.7275182f, 2.231086f, 2.7766292f, 3.40369f, 3.7999604f, 3.2715294f, 0.6494452f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.013429069f, -0.051773462f, -0.12082755f, -0.27794316f, -0.5981568f, -1.2634478f, -2.5221167f,
        -4.4918036f, -6.617682f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9998789f, 1.4818535f, 1.7259651f, 2.2247612f, 2.7535493f, 3.322709f, 3.5388012f, 2.5573049f,
        -0.8385635f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.015562197f, -0.059991527f, -0.13997121f, -0.32173508f, -0.69095457f, -1.4510741f, -2.8525345f,
        -4.885732f, -6.486886f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9998374f, 1.4813782f, 1.7238805f, 2.2162817f, 2.7226975f, 3.215345f, 3.199972f, 1.6795647f, -2.4168792f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.018034097f, -0.06951148f, -0.1621279f, -0.37228346f, -0.7972693f, -1.6614252f, -3.1991029f, -5.194358f,
        -5.9293866f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9997816f, 1.4807402f, 1.7210832f, 2.204919f, 2.6815226f, 3.0736299f, 2.7656045f, 0.63501114f,
        -3.9226458f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.020898532f, -0.08053815f, -0.18776067f, -0.4305511f, -0.9185802f, -1.8943794f, -3.5469632f, -5.34976f,
        -4.8412514f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9997067f, 1.4798836f, 1.7173302f, 2.1897054f, 2.6266878f, 2.887683f, 2.21772f, -0.5530756f, -5.10914f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.024217786f, -0.09330778f, -0.2173975f, -0.49759308f, -1.0562439f, -2.147937f, -3.8719313f, -5.266203f,
        -3.1844265f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.99960613f, 1.4787338f, 1.7122966f, 2.1693556f, 2.553871f, 2.645644f, 1.5417488f, -1.8184621f, -5.6714f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.028063986f, -0.108092405f, -0.25163686f, -0.5745385f, -1.2112911f, -2.4171088f, -4.1376057f,
        -4.848765f, -1.0529358f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.99947107f, 1.4771905f, 1.7055489f, 2.1421733f, 2.4575477f, 2.333975f, 0.7326632f, -3.0360456f,
        -5.3260455f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.032520656f, -0.12520461f, -0.29115164f, -0.6625524f, -1.3841043f, -2.692387f, -4.29315f, -4.014675f,
        1.2679609f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9992897f, 1.4751197f, 1.6965084f, 2.1059315f, 2.3307896f, 1.9384584f, -0.195661f, -4.015876f,
        -3.9474428f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.037684478f, -0.1450025f, -0.33668944f, -0.7627653f, -1.5739245f, -2.957793f, -4.2735267f, -2.7308457f,
        3.2970028f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.99904615f, 1.4723415f, 1.684406f, 2.05773f, 2.1651418f, 1.4463718f, -1.1982311f, -4.5222144f,
        -1.7176081f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.04366734f, -0.16789454f, -0.38906708f, -0.8761536f, -1.7781276f, -3.188654f, -4.005093f, -1.0639467f,
        4.46065f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9987191f, 1.468616f, 1.6682227f, 1.9938346f, 1.9506984f, 0.8504553f, -2.1865497f, -4.332818f,
        0.8058769f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.05059864f, -0.19434416f, -0.449155f, -1.0033462f, -1.9912022f, -3.3496158f, -3.4202716f, 0.77483326f,
        4.3201637f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9982799f, 1.4636223f, 1.6466137f, 1.909513f, 1.6765841f, 0.15522358f, -3.0225503f, -3.3396094f,
        2.8104086f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.05862795f, -0.22487287f, -0.51784474f, -1.1443232f, -2.2033992f, -3.3939934f, -2.4840722f, 2.4248781f,
        2.844848f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9976902f, 1.4569334f, 1.6178168f, 1.7989f, 1.3321514f, -0.6143403f, -3.5294454f, -1.659843f, 3.5604293f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.06792799f, -0.26006106f, -0.59599084f, -1.2979637f, -2.3990982f, -3.2663758f, -1.2305787f, 3.4497087f,
        0.5610141f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.99689853f, 1.4479814f, 1.5795424f, 1.6549617f, 0.9093233f, -1.4030505f, -3.5306897f, 0.3099034f,
        2.8021007f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.07869796f, -0.30054444f, -0.6843129f, -1.4613956f, -2.5551386f, -2.9111478f, 0.20211671f, 3.499498f,
        -1.5892284f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9958356f, 1.4360147f, 1.5288509f, 1.4696743f, 0.4065439f, -2.1185954f, -2.919661f, 1.9714456f,
        0.97868836f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.09116724f, -0.34700295f, -0.7832375f, -1.6291058f, -2.6397252f, -2.2894292f, 1.5617741f, 2.5095716f,
        -2.685616f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9944088f, 1.4200433f, 1.4620324f, 1.2346102f, -0.16540678f, -2.634399f, -1.741791f, 2.752852f,
        -0.94716376f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.10559936f, -0.40013784f, -0.8926556f, -1.7918115f, -2.6130638f, -1.4044861f, 2.5242643f, 0.81876475f,
        -2.3363824f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9924936f, 1.3987722f, 1.3745162f, 0.94220275f, -0.77619547f, -2.810853f, -0.24537094f, 2.397514f,
        -2.0151203f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.12229612f, -0.46062976f, -1.0115606f, -1.9351904f, -2.4315128f, -0.3297341f, 2.7998302f, -0.907618f,
        -0.9140918f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9899237f, 1.3705226f, 1.260867f, 0.58802897f, -1.3692772f, -2.5397415f, 1.1516855f, 1.1413782f,
        -1.813854f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.14160174f, -0.5290684f, -1.137534f, -2.0387719f, -2.0572975f, 0.77502084f, 2.274954f, -1.9648468f,
        0.67290884f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9864759f, 1.3331457f, 1.114965f, 0.17439194f, -1.8599722f, -1.804358f, 2.001791f, -0.36710846f,
        -0.6826271f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.1639065f, -0.60584015f, -1.2660539f, -2.0756192f, -1.4748654f, 1.6791891f, 1.1169064f, -1.9686339f,
        1.5420997f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9818519f, 1.2839404f, 0.9305189f, -0.28483012f, -2.1443596f, -0.72955304f, 2.030014f, -1.3968325f,
        0.5664583f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.18964931f, -0.6909562f, -1.3896389f, -2.0138733f, -0.7117534f, 2.1429534f, -0.24190785f, -1.0653087f,
        1.352904f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9756534f, 1.219594f, 0.7021227f, -0.7588878f, -2.1243207f, 0.4160833f, 1.2911588f, -1.5271643f,
        1.1964405f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.21931809f, -0.78380036f, -1.4969275f, -1.8215698f, 0.14381568f, 2.0156052f, -1.2699479f, 0.15937434f,
        0.4361107f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9673495f, 1.1361879f, 0.4270894f, -1.196573f, -1.7478398f, 1.2928087f, 0.1716264f, -0.85608834f,
        0.97745234f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.2534461f, -0.88277817f, -1.5719569f, -1.4759381f, 0.9419559f, 1.3288597f, -1.5862881f, 1.0287627f,
        -0.51388836f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9562344f, 1.0293304f, 0.1082214f, -1.5280069f, -1.0517977f, 1.6244714f, -0.79241914f, 0.10784537f,
        0.23370312f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.29260167f, -0.98485696f, -1.5941594f, -0.9769561f, 1.5000244f, 0.32512257f, -1.1536773f, 1.1592067f,
        -0.9278743f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.9413733f, 0.8945112f, -0.24262638f, -1.6759813f, -0.1828974f, 1.3338977f, -1.1888298f, 0.78625923f,
        -0.46629614f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.33736667f, -1.0850186f, -1.5398873f, -0.36182573f, 1.6632916f, -0.6187303f, -0.28993627f, 0.63598764f,
        -0.6850576f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.92153406f, 0.72779155f, -0.6009745f, -1.5787197f, 0.62771297f, 0.5970977f, -0.9329581f, 0.8706727f,
        -0.7118644f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.38829753f, -1.1757017f, -1.386424f, 0.2869563f, 1.3779058f, -1.1524937f, 0.5183568f, -0.11044667f,
        -0.09042145f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.8951037f, 0.52693844f, -0.9278714f, -1.2197444f, 1.1411414f, -0.23046373f, -0.27813306f, 0.4499623f,
        -0.46669462f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.445858f, -1.2464074f, -1.1190836f, 0.8493445f, 0.73799264f, -1.1174729f, 0.88679886f, -0.6141667f,
        0.41036734f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.8599906f, 0.29303595f, -1.1723336f, -0.65242666f, 1.2111216f, -0.7858642f, 0.36352336f, -0.120815486f,
        -0.001371801f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.51030993f, -1.2837551f, -0.7407187f, 1.1970568f, -0.029491838f, -0.61834884f, 0.7222665f, -0.6493508f,
        0.5384418f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.8135182f, 0.032424007f, -1.2804158f, -0.0025742734f, 0.8561542f, -0.8735996f, 0.6662208f, -0.48314404f,
        0.34851962f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.5815394f, -1.2723696f, -0.28074932f, 1.2393581f, -0.6489234f, 0.043836314f, 0.22545652f, -0.30856603f,
        0.31068766f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.75232714f, -0.24146342f, -1.2109884f, 0.5616015f, 0.2580287f, -0.5433339f, 0.5489964f, -0.4824354f,
        0.40268666f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.6587897f, -1.1969475f, 0.2012987f, 0.9668934f, -0.9133061f, 0.53774756f, -0.27059802f, 0.12379313f,
        -0.046460982f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.6723188f, -0.5070698f, -0.9541799f, 0.8862189f, -0.31928545f, -0.032797713f, 0.16956073f, -0.20755823f,
        0.20347264f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.74026173f, -1.0456f, 0.62276375f, 0.46934658f, -0.7732167f, 0.66739607f, -0.5055947f, 0.38048708f,
        -0.28791627f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.56871f, -0.7352978f, -0.54475516f, 0.8914427f, -0.6488792f, 0.3780982f, -0.21120061f, 0.11974706f,
        -0.06842735f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.8225381f, -0.8141178f, 0.89671326f, -0.08782657f, -0.34918535f, 0.4461333f, -0.41491324f, 0.35858548f,
        -0.29968706f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.4363194f, -0.8922466f, -0.0627743f, 0.6051604f, -0.63535506f, 0.51032346f, -0.38969868f, 0.30170512f,
        -0.23539716f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.89979184f, -0.5103302f, 0.95801723f, -0.5210152f, 0.13573568f, 0.053211488f, -0.119928025f,
        0.13580324f, -0.1300838f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.2702934f, -0.9441617f, 0.38125512f, 0.15437688f, -0.34084052f, 0.35287595f, -0.31235546f, 0.26668078f,
        -0.22262552f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.962778f, -0.157574f, 0.787515f, -0.69519514f, 0.4623924f, -0.28242287f, 0.17631151f, -0.116225265f,
        0.079577684f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, 0.06759429f, -0.86432374f, 0.67305017f, -0.28034016f, 0.059011802f, 0.03838572f, -0.07137654f,
        0.078577176f, -0.07468667f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.9977129f, 0.20350191f, 0.42579746f, -0.5719529f, 0.507022f, -0.39866874f, 0.3093895f, -0.24513857f,
        0.19538762f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, -0.17030446f, -0.64181405f, 0.72616553f, -0.52774775f, 0.35840207f, -0.23980689f, 0.16733329f,
        -0.12315565f, 0.09315638f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.9853915f, 0.5153896f, -0.027191564f, -0.2237939f, 0.28373292f, -0.265724f, 0.22890998f, -0.19403918f,
        0.16182789f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, -0.43303353f, -0.2926298f, 0.51333445f, -0.4871425f, 0.40865588f, -0.3235263f, 0.25612715f, -0.20689946f,
        0.16751505f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.9013778f, 0.7076805f, -0.42674544f, 0.18515328f, -0.06677601f, 0.012001297f, 0.010214775f,
        -0.018450676f, 0.02040774f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, -0.6950795f, 0.12657897f, 0.095217474f, -0.17758511f, 0.18749505f, -0.16775902f, 0.14270101f,
        -0.120591775f, 0.10056041f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.71893287f, 0.7078636f, -0.61361384f, 0.44720054f, -0.3320761f, 0.24612008f, -0.18764576f, 0.14813054f,
        -0.11817402f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, -0.90869474f, 0.50479263f, -0.35852793f, 0.23291096f, -0.16217625f, 0.11557221f, -0.0859982f, 0.06683093f,
        -0.052760884f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -0.41746122f, 0.46563113f, -0.4678567f, 0.3904151f, -0.32111084f, 0.2559123f, -0.2048745f, 0.167151f,
        -0.13638285f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        1.0f, -1.0f, 0.6741999f, -0.57735026f, 0.4445276f, -0.35156152f, 0.27435163f, -0.21707238f, 0.17586312f,
        -0.14285715f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, -1.2246469e-16f, 1.4261343e-16f, -1.4998034e-16f, 1.2992837e-16f, -1.0967032e-16f, 8.89253e-17f,
        -7.1986213e-17f, 5.916073e-17f, -4.8506513e-17f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
};

/* ---- vectors: arithmetic on rows that end in zeros up to a multiple of 16, which keeps them small enough for a microcontroller ---- */

/* Set exactly `length` numbers. */
static inline void fill(real *row, real value, int32_t length) {
    for (int32_t k = 0; k < length; k++) row[k] = value;
}

/* y = keep * y + gain * x. */
static inline void blend(real *y, real keep, real gain, const real *x, int32_t length) {
    if (LANES > GROUP) {
        for (int32_t k = 0; k < length; k++) y[k] = keep * y[k] + gain * x[k];
    } else {
        UNROLLED for (int32_t i = 0; i < length; i += LANES) EACH_LANE(l) y[i + l] = keep * y[i + l] + gain * x[i + l];
    }
}

/* x, held between two ends. NaN becomes `low`. */
static inline real bounded(real x, real low, real high) {
    return minimum(maximum(x, low), high);
}

/* The dot product over exactly this stretch. */
static inline real partial_dot(const real *x, const real *y, int32_t first, int32_t stop) {
    real result = 0.0f;
    for (int32_t k = first; k < stop; k++) result += x[k] * y[k];
    return result;
}

/* One of the rows must be 0 from `length` to the end of its group. */
static inline real dot(const real *x, const real *y, int32_t length) {
    if (LANES > GROUP) return partial_dot(x, y, 0, length);
    real sums[LANES];
    EACH_LANE(l) sums[l] = 0.0f;
    for (int32_t i = 0; i < length; i += LANES) EACH_LANE(l) sums[l] += x[i + l] * y[i + l];
    return total(sums);
}

static inline void assign(real *target, const real *source_, int32_t length) {
    if (LANES > GROUP) {
        for (int32_t k = 0; k < length; k++) target[k] = source_[k];
    } else {
        UNROLLED for (int32_t i = 0; i < length; i += LANES) EACH_LANE(l) target[i + l] = source_[i + l];
    }
}

/* Add a multiple of each row, as it was, to the other. */
static inline void exchange(real *x, real from_y, real *y, real from_x, int32_t length) {
    if (LANES > GROUP) {
        for (int32_t k = 0; k < length; k++) {
            const real old = x[k];
            x[k] = old + from_y * y[k];
            y[k] += from_x * old;
        }
    } else {
        for (int32_t i = 0; i < length; i += LANES) {
            EACH_LANE(l) {
                const real xs = x[i + l];
                const real ys = y[i + l];
                x[i + l] = xs + from_y * ys;
                y[i + l] = ys + from_x * xs;
            }
        }
    }
}

/* ---- squares: recursive least squares on a factored covariance, P = U D U', which stays positive in float32 ---- */

static inline void reset_covariance(real *factor, real *diagonal, const real *prior, int32_t size) {
    for (int32_t j = 0; j < size; j++) {
        fill(factor + GROUP * ((j >> 4) + 1) * (j - 8 * (j >> 4)), 0.0f, j);
        diagonal[j] = prior[j];
    }
}

/* Leave U'x in `image`. Return x'Px, the variance of the prediction at x. */
static inline real project(const real *factor, const real *diagonal, const real *x, real *image, int32_t size) {
    real variance = 0.0f;
    for (int32_t j = 0; j < size; j++) {
        const real part = dot(factor + GROUP * ((j >> 4) + 1) * (j - 8 * (j >> 4)), x, j + 1);
        image[j] = part;
        variance += part * part * diagonal[j];
    }
    return variance;
}

/* Multiply the covariance, but never past the prior, so that forgetting cannot wind up. */
static inline void inflate(real *diagonal, real by, const real *prior, int32_t size) {
    for (int32_t j = 0; j < size; j++) diagonal[j] = minimum(diagonal[j] * by, prior[j]);
}

/* Update U and D for an observation at the x last projected. Leave Px, by the old P, in `direction`. */
static inline void bierman_update(real *factor, real *diagonal, const real *image, real *direction, int32_t size, real noise) {
    fill(direction, 0.0f, size);
    real before = noise;
    real inverse = 1.0f / noise;
    for (int32_t j = 0; j < size; j++) {
        const real weighted = diagonal[j] * image[j];
        exchange(factor + GROUP * ((j >> 4) + 1) * (j - 8 * (j >> 4)), -image[j] * inverse, direction, weighted, j + 1);
        const real after = before + weighted * image[j];
        inverse = 1.0f / after;
        diagonal[j] *= before * inverse;
        before = after;
    }
}

/* P[k, k]. */
static inline real variance_of(const real *factor, const real *diagonal, int32_t size, int32_t k) {
    real variance = 0.0f;
    for (int32_t j = k; j < size; j++) {
        const real entry = (factor + GROUP * ((j >> 4) + 1) * (j - 8 * (j >> 4)))[k];
        variance += entry * entry * diagonal[j];
    }
    return variance;
}

/* w' inv(P) w for the weights in this stretch, which must be the last ones still in `rest`. */
static inline real wald_statistic(const real *factor, const real *diagonal, real *rest, int32_t first, int32_t stop) {
    real statistic = 0.0f;
    for (int32_t j = stop - 1; j > first - 1; j--) {
        const real part = rest[j];
        statistic += part * part / diagonal[j];
        blend(rest, 1.0f, -part, factor + GROUP * ((j >> 4) + 1) * (j - 8 * (j >> 4)), j + 1);
    }
    return statistic;
}

/* How far the weights from `first` on are from 0, as a squared number of standard errors. */
static inline real significance(const real *factor, const real *diagonal, const real *weights, real *rest, int32_t first, int32_t size) {
    assign(rest, weights, size);
    return wald_statistic(factor, diagonal, rest, first, size);
}

/* ---- relevance: the slow timescale ---- */

static void forget_slopes(state *s) {
    for (int32_t row = 0; row < SLOPE_ROWS; row++) fill(s->slope[row], 0.0f, TAPS);
    fill(s->benefit, 0.0f, SLOPES);
    s->usual_power = 0.0f;
    for (int32_t k = 0; k < COORDINATES; k++) {
        s->mean[k] = 0.0f;
        s->spread[k] = 0.0f;
        s->relevance[k] = 0.0f;
        s->metric[k] = 0.0f;
        s->presumption[k] = 0.0f;
    }
}

static bool is_load_stepping(const state *s) {
    (void)s;
    const bool stepping = false;
    return stepping;
}

static void track_spread(state *s) {
    const real rate = maximum(1.0f / (real)s->steps, SLOW_RATE);
    for (int32_t k = 0; k < COORDINATES; k++) {
        const real offset = s->point[k] - s->mean[k];
        s->mean[k] += rate * offset;
        s->spread[k] += rate * (offset * offset - s->spread[k]);
    }
}

/* A Newton step for all the slopes at once, along the `gain_vector` of the whole plant's own update. */
static void learn_slopes(state *s) {
    const real rate = maximum(2.0f / (real)s->steps, SLOW_RATE);
    real norm = s->weighing + s->leverage;
    for (int32_t k = 0; k < SLOPES; k++) {
        s->standard[k] = 1.0f;
        if (k < COORDINATES) s->standard[k] = (s->point[k] - s->mean[k]) / sqrtf(s->spread[k] + LEAST_SPREAD);
        norm += 2.0f * s->leverage * s->standard[k] * s->standard[k];
        s->benefit[k] *= 1.0f - rate;
    }
    s->usual_power += rate * (s->power / s->weighing - s->usual_power);
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        real error = s->residual[i];
        for (int32_t k = 0; k < SLOPES; k++) {
            s->shift[k] = s->standard[k] * dot(s->slope[k * MEASUREMENTS + i], s->regressor, TAPS);
            error -= s->shift[k];
        }
        for (int32_t k = 0; k < SLOPES; k++) {
            s->benefit[k] += rate * s->shift[k] * (2.0f * error + s->shift[k]) / s->weighing;
            const real step = 2.0f * s->standard[k] * error / norm;
            blend(s->slope[k * MEASUREMENTS + i], SLOPE_MEMORY_, step, s->gain_vector, TAPS);
        }
    }
}

/* The variance of the log gain that coordinate k causes, for the actuator where it is most. */
static real gain_variance(const state *s, int32_t k) {
    real most = 0.0f;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real curvature = s->sure_omega[j][2 + 2 * k];
        const real slope = s->sure_omega[j][1 + 2 * k] + 2.0f * curvature * s->mean[k];
        most = maximum(most, (slope * slope + 4.0f * curvature * curvature * s->spread[k]) * s->spread[k]);
    }
    return most;
}

/* The leading coordinate takes a fifth of its own variance from each, since centres are few. */
static void rank_(state *s) {
    const real luck = 0.5f * maximum(s->benefit[COORDINATES], 0.0f) + 1.0f / sqrtf(minimum((real)s->steps, OLD));
    const real ripeness = bounded((real)s->steps / RIPE - 1.0f, 0.0f, 1.0f);
    real most = 0.0f;
    real presumed = 0.0f;
    for (int32_t k = 0; k < COORDINATES; k++) {
        const real by_slope = 2.0f * (s->benefit[k] - luck) / (s->usual_power + LEAST_POWER);
        s->shift[k] = ripeness * minimum(maximum(by_slope, gain_variance(s, k)), MOST_VARIANCE);
        most = maximum(most, s->shift[k]);
        presumed = maximum(presumed, s->presumption[k]);
    }
    for (int32_t k = 0; k < COORDINATES; k++) {
        s->relevance[k] = sqrtf(maximum(s->shift[k] - LEADERS_SHARE * most, 0.0f));
        const real variance = maximum(maximum(s->shift[k], s->presumption[k]) - LEADERS_SHARE * maximum(most, presumed), 0.0f);
        s->metric[k] = variance / (s->spread[k] + METRIC_SPREAD);
    }
}

static void learn_relevance(state *s) {
    track_spread(s);
    if (s->steps > FIRST_SLOPE) learn_slopes(s);
    if ((s->steps & 3) == 2) rank_(s);
}

/* ---- signals: a regulator's settings and signals, what Python can ask of it, and the checks that come before any change ---- */

/* Where a value lies in actuator j's range, from 0 to 1. */
static real share(const state *s, int32_t j, real value) {
    (void)s;
    return minimum(maximum((value - low_table[j]) / (high_table[j] - low_table[j]), 0.0f), 1.0f);
}

/* How far one value of measurement i lies above another, in spans. An angle goes the short way round. */
static real apart(const state *s, int32_t i, real value, real other) {
    (void)s;
    const real difference = clip(value - other, FAR);
    return clip(difference / span_table[i], FURTHEST);
}

/* The inverse of `share`. */
static real value_at(const state *s, int32_t j, real level) {
    (void)s;
    return low_table[j] + level * (high_table[j] - low_table[j]);
}

/* The row of `ahead` in the middle of this step to come. The last row lasts. */
static int32_t row_ahead(const state *s, int32_t step, int32_t rows) {
    return lesser(step * s->pace + (s->pace >> 1), rows - 1);
}

/* ---- pacing: from ticks to the model's steps ---- */

static void note_values(state *s, const real *values) {
    for (int32_t j = 0; j < ACTUATORS; j++) s->had[j] = bounded(values[j], low_table[j], high_table[j]);
}

/* Whether each step is to end with a report of a slow sensor, and see that report alone. */
static bool keeps_sensors_time(const state *s) {
    return s->cadence > 1 && s->pace == s->cadence;
}

/* Add a tick to the step. Return whether that completes it.
 *
 * `shortfall` is what the output stage held back on purpose, and the model counts as put out. */
static bool gather(state *s, const real *shortfall) {
    s->phase += 1;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        s->change_sum[i] += apart(s, i, s->accepted[i], s->believed[i]);
        if (s->doubted[i] || s->shifted[i])
            s->spoilt[i] = lesser(s->spoilt[i] + (s->shifted[i] ? s->pace : 1), (int32_t)8 * SLOWEST_PACE);
    }
    for (int32_t j = 0; j < ACTUATORS; j++) s->level_sum[j] += share(s, j, s->had[j]) + shortfall[j];
    if (keeps_sensors_time(s))
        return (s->held[0] == 0 && 2 * s->phase >= s->pace) || (real)s->phase > (1.0f + GAP_SLACK) * (real)s->pace;
    return s->phase >= s->pace;
}

static void begin_step_(state *s) {
    s->phase = 0;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        s->change_sum[i] = 0.0f;
        s->spoilt[i] = 0;
    }
    for (int32_t j = 0; j < ACTUATORS; j++) s->level_sum[j] = 0.0f;
}

/* Take the present readings as those of a plant at rest. */
static void prime(state *s) {
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        s->believed[i] = s->accepted[i];
        s->change[i] = 0.0f;
        s->expected[i] = 0.0f;
        s->drift[i] = 0.0f;
        if (!s->anchored) s->origin[i] = s->setpoint[i];
    }
    for (int32_t j = 0; j < ACTUATORS; j++) s->mean_level[j] = share(s, j, s->had[j]);
    s->motion = 0.0f;
    s->pause = 0;
    s->anchored = true;
    s->primed = true;
    begin_step_(s);
}

static void close_levels(state *s) {
    for (int32_t j = 0; j < ACTUATORS; j++) s->mean_level[j] = bounded(s->level_sum[j] / (real)s->phase, 0.0f, 1.0f);
}

/* After the prediction, which stands in where half of the step's readings were not believed. */
static void close_changes(state *s) {
    s->pause = greater(s->pause - 1, 0);
    real square = 0.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        if (2 * s->spoilt[i] >= s->phase) {
            s->pause = PAUSE;
            s->change[i] = s->expected[i];
        } else if (keeps_sensors_time(s)) {
            s->change[i] = clip(apart(s, i, s->accepted[i], s->believed[i]), LARGEST_CHANGE);
        } else {
            s->change[i] = clip(s->change_sum[i] / (real)s->phase, LARGEST_CHANGE);
        }
        s->believed[i] = clip(s->believed[i] + s->change[i] * span_table[i], FAR);
        if (!s->doubted[i] && (s->pace == 1 || s->pause == PAUSE)) s->believed[i] = clip(s->accepted[i], FAR);
        s->drift[i] = DRIFT_MEMORY_ * (s->drift[i] + s->change[i]);
        square += s->drift[i] * s->drift[i];
    }
    s->motion += MOTION_RATE * (square / (real)MEASUREMENTS - s->motion);
    begin_step_(s);
}

/* About the standard deviation of a step's measurement, by the readings alone. Motion adds to it.
 *
 * A mean smooths a coarse sensor's steps only where noise dithers them. */
static real sensor_noise(const state *s, int32_t i) {
    return s->jitter[i] / sqrtf((real)s->pace) + (s->jitter[i] > DITHERED * s->grain ? 0.0f : 0.5f * s->grain);
}

/* How far a step's measurement strays by noise and coarseness alone, in spans. */
static real noise_band(const state *s) {
    return SIGMAS * sqrtf(s->noise) + s->grain;
}

/* Whether reading i has stayed the same through more than two reports, and two steps. */
static bool is_held(const state *s, int32_t i) {
    return s->held[i] > 2 * greater(s->cadence, s->pace);
}

/* ---- stiction: a sticky valve ignores small moves and then jumps, so a law with integral action hunts and wears it out ---- */

static void forget_stiction(state *s) {
    s->excursions = 0.0f;
    s->sticky = false;
}

/* After each step in charge of one loop. Only a plant that comes to rest can be left alone. */
static bool is_in_dead_band(state *s) {
    const real band = noise_band(s);
    const real size = magnitude(s->error[0]);
    s->smooth_error += ERROR_RATE * (s->error[0] - s->smooth_error);
    s->excursions *= HUNT_MEMORY_;
    if (magnitude(s->smooth_error) > OUT * band) {
        s->excursion = maximum(s->excursion, size);
    } else if (s->excursion > 0.0f && magnitude(s->smooth_error) < BACK * band) {
        s->excursions += s->excursion < SMALL * band && s->proven && s->learning ? 1.0f : 0.0f;
        s->excursion = 0.0f;
    }
    s->sticky = (s->sticky || s->excursions > HUNTING) && s->excursions < RESTLESS && s->settles[0][0];
    return s->sticky && size < SMALL * band && magnitude(s->smooth_error) < DEAD_BAND * band && !s->previewing;
}

/* ---- screening: the one screen for bad readings ---- */

/* A coarse sensor on a ramp also changes at like gaps, but by one step at a time. */
static void note_gap(state *s, int32_t gap, real jump) {
    if (gap < LEAST_CADENCE || magnitude((real)(gap - s->gap)) > GAP_SLACK * (real)gap) {
        s->like_gaps = 0;
    } else {
        if (jump > 1.5f * s->grain) s->like_gaps = lesser(s->like_gaps + 1, REGULAR);
    }
    s->gap = gap;
    if ((real)gap < (1.0f - GAP_SLACK) * (real)s->cadence) {
        s->cadence = 1;
    } else {
        if (s->like_gaps == REGULAR && s->cadence == 1) s->cadence = gap;
    }
}

/* Believe a fresh reading. If it follows a believed one, it tells of the sensor's noise, step and rate. */
static void accept(state *s, int32_t i, real jump) {
    if (!s->doubted[i] && s->primed) {
        s->longest_hold[i] = greater(s->longest_hold[i], s->held[i]);
        if (i == 0) note_gap(s, s->held[i] + 1, jump);
        s->jitter[i] += (s->jitter[i] > 0.0f ? JITTER_RATE : 1.0f) * (jump - s->jitter[i]);
        if (s->learning && jump > 0.0f && (jump < s->grain || s->grain == 0.0f))
            s->grain = minimum(jump, s->held[i] > 1 ? COARSEST : LARGEST_JITTER);
    }
    s->accepted[i] = s->measured[i];
    s->doubted[i] = 0;
    s->credence[i] = 0.0f;
}

/* Believe or doubt a reading that has changed. `reach` is what the actuators can do quickly, or 0 if unknown. */
static void weigh_reading(state *s, int32_t i, real reach) {
    const real reading = s->measured[i];
    const real scale = maximum(reach, 1.0f);
    const real jump = magnitude(apart(s, i, reading, s->accepted[i]));
    const real surprise = minimum(jump, magnitude(apart(s, i, reading, s->believed[i]) - s->expected[i]));
    const real usual = JITTERS * s->jitter[i] + s->grain + EXPECTED_SLACK * magnitude(s->expected[i]);
    if (surprise <= usual + (reach > 0.0f ? JUMP : FIRST_JUMP) * scale) {
        accept(s, i, jump);
        return;
    }
    const real aim = bounded(s->setpoint[i], lowest_table[i], highest_table[i]);
    const bool near = minimum(jump, magnitude(apart(s, i, reading, aim))) <= scale;
    if (!s->primed) { /* after a gap the plant may be anywhere near */
        s->credence[i] = near ? 1.0f : 0.0f;
    } else {
        s->credence[i] += near || s->jitter[i] == 0.0f ? NEAR_CREDENCE : FAR_CREDENCE;
    }
    s->doubted[i] = greater(s->doubted[i], 1);
    if (s->credence[i] >= 1.0f) {
        s->shifted[i] = true;
        accept(s, i, jump);
    }
}

static bool is_past_limit(const state *s, int32_t i, real reading, real margin) {
    (void)s;
    (void)i;
    (void)reading;
    (void)margin;
    return false;
}

/* Judge measurement i. In a tick with no reading, `measured` repeats the last. */
static void screen(state *s, int32_t i, real reach) {
    s->shifted[i] = false;
    if (s->doubted[i]) s->doubted[i] = lesser(s->doubted[i] + 1, LONGEST_HOLD);
    if (s->measured[i] != s->raw[i] || !s->anchored) {
        weigh_reading(s, i, reach);
        s->raw[i] = s->measured[i];
        s->held[i] = 0;
    } else {
        s->held[i] = lesser(s->held[i] + 1, LONGEST_HOLD);
    }
    s->failed[i] = s->doubted[i] > COAST * s->cadence || (s->doubted[i] > 0 && is_past_limit(s, i, s->raw[i], 0.0f));
}

static void screen_all(state *s, bool skipped, const real *reach) {
    s->silence = skipped ? lesser(s->silence + 1, LONGEST_HOLD) : 0;
    int32_t glitch = 0;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        if (!s->anchored) {
            s->accepted[i] = bounded(s->setpoint[i], lowest_table[i], highest_table[i]);
            s->believed[i] = s->accepted[i];
        }
        if (skipped) s->measured[i] = s->raw[i];
        screen(s, i, reach[i]);
        if (s->doubted[i] || (s->shifted[i] && s->primed)) glitch = 1;
    }
    s->glitches += glitch;
}

/* How far a single reading strays by noise and coarseness, in spans. */
static real reading_band(const state *s, int32_t i) {
    return 0.5f * JITTERS * s->jitter[i] + s->grain;
}

/* Whether a doubted reading lies past a limit, or over a span from anything that this sensor has shown. */
static bool is_absurd(const state *s, int32_t i) {
    const bool far = s->jitter[i] > 0.0f && magnitude(apart(s, i, s->raw[i], s->accepted[i])) > maximum(s->mobility[i], 1.0f);
    return far || is_past_limit(s, i, s->raw[i], 0.0f);
}

/* ---- starter: a cautious PI, for when there is neither a baseline nor a policy, but each actuator's direction is known ---- */

/* Loops that interact may be unstable under PIs, unless the user has paired them. */
static bool can_start_(const state *s, int32_t j) {
    return s->influence[j][s->partner[j]] != 0.0f && (direction_table[j] != 0.0f || s->confirmed);
}

static real starter_error(const state *s, int32_t j) {
    const int32_t i = s->partner[j];
    return s->doubted[i] ? 0.0f : apart(s, i, s->goal[i], s->accepted[i]);
}

static real proportional(const state *s, int32_t j) {
    return can_start_(s, j) ? STARTER_GAIN * s->boldness[j] * starter_error(s, j) / s->influence[j][s->partner[j]] : 0.0f;
}

/* So that it takes over with no bump. */
static void start_from(state *s, int32_t j, real level) {
    s->home[j] = bounded(level - proportional(s, j), -1.0f, 2.0f);
    s->error_side[j] = 0.0f;
}

/* As at the first tick, since its time so far says nothing of the plant. */
static void start_afresh(state *s, int32_t j) {
    s->home[j] = share(s, j, s->fallback[j]);
    s->boldness[j] = 1.0f;
    s->starter_age = 0.0f;
}

/* By the model last designed for. The less of its onset is dead time, the more gain a plant bears. */
static void embolden(state *s) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real ratio = (s->onset[j][s->partner[j]] + 1.0f) / (s->dead_time[j][s->partner[j]] + 1.0f);
        s->boldness[j] = bounded(ratio * ratio, 1.0f, MOST_BOLDNESS);
    }
}

/* A swing is not its own doing if it pushed less than the probe, or if the goal stepped. */
static void adapt_boldness(state *s, int32_t j, real push, real time) {
    const int32_t i = s->partner[j];
    const real error = starter_error(s, j);
    if (s->goal_change[i] != s->ramp[i]) s->error_side[j] = 0.0f;
    s->peak_push[j] = bounded(magnitude(push), s->peak_push[j], 1.0f);
    if (magnitude(error) <= OVERSHOOT + reading_band(s, i)) return;
    if (error * s->error_side[j] <= 0.0f) {
        const bool overshot = s->error_side[j] != 0.0f && s->peak_push[j] > s->amplitude;
        s->boldness[j] = maximum((overshot ? 0.5f : 1.0f) * s->boldness[j], LEAST_BOLDNESS);
        s->error_side[j] = copysignf(1.0f, error);
        s->peak_push[j] = 0.0f;
    } else {
        if (s->boldness[j] < 1.0f && magnitude(push) < s->amplitude) s->boldness[j] *= 1.0f + 1.0f / time;
    }
}

/* Once a tick. */
static real starter_level(state *s, int32_t j) {
    const int32_t i = s->partner[j];
    const real error = starter_error(s, j);
    const real push = proportional(s, j);
    s->starter_age = minimum(s->starter_age + 1.0f / (real)ACTUATORS, 1e+07f);
    real time = INTEGRAL_REACTIONS * s->reaction[j][i];
    if (time == 0.0f) time = FIRST_INTEGRAL_TIME + AGE_SHARE * s->starter_age;
    adapt_boldness(s, j, push, time);
    const real level = s->home[j] + push;
    if ((push > 0.0f && level < 1.0f) || (push < 0.0f && level > 0.0f)) {
        const real trail = bounded(TRAIL * time * s->ramp[i] / ((real)s->pace * error), 0.0f, 1.0f); /* the share of the error that is meant */
        s->home[j] = bounded(s->home[j] + (1.0f - trail) * push / time, -1.0f, 2.0f);
    }
    return bounded(level, 0.0f, 1.0f);
}

/* ---- further: the further sensors, in units that are found as they go ---- */

static void prime_sensors(const state *s) {
    (void)s;
}

static void sample_sensors(const state *s) {
    (void)s;
}

/* ---- rng: random numbers from SplitMix64, whose whole state is one word of the learner ---- */

/* Scramble an unsigned 64-bit number. */
static inline uint64_t mix(uint64_t z) {
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

/* A number in (0, 1), with 23 random bits so that float32 holds it exactly. */
static real uniform(state *s) {
    s->rng = s->rng + UINT64_C(0x9e3779b97f4a7c15);
    return ((real)(int32_t)(mix(s->rng) >> 41) + 0.5f) / 8.388608e+06f;
}

/* ---- reference: what to aim for ---- */

static real within_limits(const state *s, int32_t i, real value) {
    (void)s;
    (void)i;
    return clip(value, FAR);
}

/* With no setpoint at all, it keeps to the middle of its limits, where there is the most room either way. */
static real goal_of(const state *s, int32_t i) {
    if (tracked_table[i]) return within_limits(s, i, s->setpoint[i]);
    return within_limits(s, i, s->believed[i]);
}

static void set_goals(state *s, bool afresh) {
    const real band = noise_band(s);
    bool resting = true;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const real goal = goal_of(s, i);
        const bool moved = tracked_table[i] != 0 && goal == s->setpoint[i] && !afresh;
        const real change = moved ? apart(s, i, goal, s->goal[i]) : 0.0f;
        const real before = s->goal_change[i];
        s->ramp[i] = change * before > 0.0f ? clip(change, magnitude(before)) : 0.0f; /* the minmod limiter */
        s->goal_change[i] = change;
        if (change != 0.0f || afresh) s->early = 0.0f;
        s->goal[i] = goal;
        s->error[i] = clip(apart(s, i, s->believed[i], goal), LARGEST_ERROR);
        resting &= magnitude(s->error[i]) <= band && change == 0.0f;
    }
    resting &= !is_load_stepping(s);
    s->calm = resting ? minimum(s->calm + CALMING, 1.0f) : 0.0f;
}

/* After each step in charge. A measurement with no setpoint keeps as much room as the plan has been overrun by. */
static void learn_back_off(const state *s) {
    (void)s;
}

/* For one loop. A change that needs more output is met on time; one that needs less is not begun early. */
static void meet_in_time(state *s) {
    const real rest = share(s, 0, start_table[0]);
    const real sign = copysignf(1.0f, s->reach[0][0] * s->input_gain[0]);
    real early = 0.0f;
    const real gain = magnitude(s->input_gain[0]) * s->local_gain[0] * copysignf(1.0f, s->reach[0][0]);
    for (int32_t step = 0; step < FORESIGHT; step++) {
        const real change = apart(s, 0, within_limits(s, 0, s->coming[0][step]), s->goal[0]);
        const real end = change * sign > 0.0f ? 1.0f : 0.0f;
        const real possible_ = maximum(gain * s->trace[0][step], 0.0f) * magnitude(end - s->habit[0]);
        const real way = magnitude(change) - copysignf(1.0f, change) * s->error[0];
        if (end == rest) {
            if (step < HORIZON) s->preview[0][step] = clip(change, possible_);
        } else if (magnitude(change) > magnitude(early)) {
            const bool late = (real)step > 2.0f * s->onset[0][0] && way > RESERVE * possible_;
            if (late || (change * s->early > 0.0f && magnitude(change) <= magnitude(s->early) + noise_band(s)))
                early = change;
        }
    }
    s->early = s->ramp[0] == 0.0f && s->proven ? early : 0.0f;
    if (s->early != 0.0f) for (int32_t step = 0; step < HORIZON; step++) s->preview[0][step] = early;
}

/* Fill `preview`. A step's measurement is a mean, so it belongs to the middle of the step. */
static void look_at_goals(state *s, bool announced) {
    s->previewing = false;
    for (int32_t i = 0; i < MEASUREMENTS; i++)
        s->previewing |= tracked_table[i] != 0 && (announced || s->ramp[i] != 0.0f);
    for (int32_t i = 0; i < (s->previewing ? MEASUREMENTS : 0); i++) {
        for (int32_t step = 0; step < HORIZON; step++) {
            real wanted = s->goal[i] + s->ramp[i] * span_table[i] * ((real)step + 0.5f + 0.5f / (real)s->pace);
            wanted = within_limits(s, i, announced ? s->coming[i][step] : wanted);
            s->preview[i][step] = tracked_table[i] ? clip(apart(s, i, wanted, s->goal[i]), LARGEST_ERROR) : 0.0f;
        }
    }
    if (announced && s->previewing) meet_in_time(s);
    for (int32_t i = 0; i < (s->previewing ? MEASUREMENTS : 0); i++) {
        if (magnitude(s->preview[i][HORIZON >> 1]) > noise_band(s)) s->calm = 0.0f;
    }
}

/* ---- states: the state machine's states and thresholds ---- */

/* Whether the output is another's, whatever happens. */
static bool is_watching(const state *s, bool guided) {
    return s->manual || (guided && s->authority == 0.0f);
}

static bool may_probe(const state *s, bool guided) {
    return s->learning && !s->proven && s->suspended == 0.0f && !s->unsure && !is_watching(s, guided);
}

/* ---- override: override control ---- */

/* In every tick. A baseline is left alone until the limit has been passed, unless it has just been handed back. */
static void find_excess(const state *s, bool guided) {
    const bool ours = !guided || s->driver == CONTROL || s->checking || s->recovering > 0.0f;
    (void)ours;
}

/* The sign of a move that would take a reading past a limit, or further past it, or 0. */
static real barred_way(const state *s, int32_t j) {
    (void)s;
    (void)j;
    const real way = 0.0f;
    return way;
}

/* ---- models: aRX models of each measurement's next change, by recursive least squares (RLS) ---- */

static void forget_models(state *s) {
    for (int32_t model = 0; model < MODELS; model++) {
        reset_covariance(s->factor[model], s->diagonal[model], prior_table, TAPS);
        for (int32_t i = 0; i < MEASUREMENTS; i++) fill(s->theta[model * MEASUREMENTS + i], 0.0f, TAPS);
    }
    fill(s->evidence, 0.0f, ACTUATORS);
    s->wald = 0.0f;
    s->late_evidence = 0.0f;
    s->steps = 0;
    s->noise = FIRST_NOISE;
    s->usual_noise = FIRST_NOISE;
    s->recent_noise = 0.0f;
}

/* Until there is a second centre, the whole plant's model serves. */
static int32_t model_at(const state *s, int32_t center) {
    return s->n > 1 ? center + 1 : WHOLE;
}

/* The change of measurement i, by the centres in attention, for the regressor in `local`. */
static real predict(const state *s, int32_t i) {
    real change = 0.0f;
    for (int32_t c = 0; c < s->n; c++) {
        if (s->attention[c] > 0.0f)
            change += s->attention[c] * dot(s->theta[model_at(s, c) * MEASUREMENTS + i], s->local, TAPS);
    }
    return change;
}

/* At rest the readings hold no news, so there is nothing to learn and no reason to forget. */
static bool is_moving(const state *s) {
    return s->motion > OUTLIER * s->noise + s->grain * s->grain;
}

/* Follow the errors' variance, and choose this step's: large errors count for less, as a load may cause them. */
static void track_noise(state *s) {
    const real miss = s->steps > 3 ? s->miss * s->noise / (s->noise + s->leverage) : s->miss;
    s->recent_noise += RECENT_RATE * (miss - s->recent_noise);
    const real usual = s->steps >= FIRST_STEPS ? minimum(miss, OUTLIER * s->noise) : miss;
    s->noise += maximum(NOISE_RATE, 2.0f / (real)(s->steps + 1)) * (usual - s->noise);
    const real age = (real)s->steps / (real)SETTLING_STEPS;
    const real first = s->grain > 0.0f ? minimum(FIRST_NOISE, OUTLIER * sensor_noise(s, 0) * sensor_noise(s, 0)) : FIRST_NOISE;
    const real least = maximum(LEAST_NOISE + first / (1.0f + age * age), GRAIN_VARIANCE * s->grain * s->grain);
    s->noise = maximum(s->noise, least);
    s->weighing = s->noise + RECENT_SHARE * s->recent_noise + MISS_SHARE * miss;
    s->weighing += (GAIN_VARIANCE + UNCERTAIN_SHARE * s->uncertainty) * s->power;
}

static real forgetting(const state *s) {
    return is_moving(s) ? FORGETTING + YOUNG_FORGETTING / ((real)s->steps + YOUNG_STEPS) : 0.0f;
}

/* Leaves the gain vector, before scaling, in `gain_vector`. */
static void learn_whole(state *s) {
    s->steps += 1;
    s->leverage = project(s->factor[WHOLE], s->diagonal[WHOLE], s->regressor, s->image, TAPS);
    track_noise(s);
    bierman_update(s->factor[WHOLE], s->diagonal[WHOLE], s->image, s->gain_vector, TAPS, s->weighing);
    for (int32_t i = 0; i < MEASUREMENTS; i++)
        blend(s->theta[WHOLE * MEASUREMENTS + i], 1.0f, s->residual[i] / (s->weighing + s->leverage), s->gain_vector, TAPS);
    inflate(s->diagonal[WHOLE], 1.0f + forgetting(s), prior_table, TAPS);
}

/* With no further sensors the operating point moves slowly, and every fourth step is enough for them. */
static bool centers_learn(const state *s) {
    return s->n > 1 && (s->steps & 3) == 0;
}

static void learn_center(state *s, int32_t c) {
    const int32_t model = c + 1;
    const real noise = s->weighing / s->attention[c];
    s->visits[c] = minimum(s->visits[c] + s->attention[c], MOST_VISITS);
    const real leverage = project(s->factor[model], s->diagonal[model], s->local, s->image, TAPS);
    bierman_update(s->factor[model], s->diagonal[model], s->image, s->gain_vector, TAPS, noise);
    s->advantage[c] *= ADVANTAGE_MEMORY_;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        real *theta = s->theta[model * MEASUREMENTS + i];
        const real error = s->target[i] - dot(theta, s->local, TAPS);
        const real better = clip((s->residual[i] * s->residual[i] - error * error) / s->weighing, ADVANTAGE_STEP);
        s->advantage[c] = bounded(s->advantage[c] + s->attention[c] * better, LEAST_ADVANTAGE, MOST_ADVANTAGE);
        blend(theta, 1.0f, error / (noise + leverage), s->gain_vector, TAPS);
    }
    inflate(s->diagonal[model], 1.0f + 2.0f * s->attention[c] * forgetting(s), prior_table, TAPS);
}

/* Only the two nearest learn, and in a busy step only one, which bounds the work. */
static void learn_centers(state *s, bool busy) {
    (void)busy;
    if (centers_learn(s)) learn_center(s, s->nearest);
}

static void inflate_models(state *s, real by) {
    for (int32_t model = 0; model < s->n + 1; model++) inflate(s->diagonal[model], by, prior_table, TAPS);
}

/* Of the lasting effect g.theta of a bank, in the whole plant's model. It leaves g in `gain_vector`. */
static real lasting_variance(state *s, int32_t first, int32_t stop) {
    fill(s->gain_vector, 0.0f, TAPS);
    for (int32_t tap = first; tap < stop; tap++)
        s->gain_vector[tap] = coupling_table[tap] / (1.0f - pole_table[tap]); /* the tap's gain at rest */
    return project(s->factor[WHOLE], s->diagonal[WHOLE], s->gain_vector, s->image, TAPS);
}

/* ---- gains: how each actuator's gain varies with the operating point ---- */

static void forget_gains(state *s) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        reset_covariance(s->term_factor[j], s->term_diagonal[j], term_prior_table, TERMS);
        s->term_diagonal[j][0] *= WANDER;
        fill(s->omega[j], 0.0f, TERMS);
        fill(s->sure_omega[j], 0.0f, TERMS);
        s->gain[j] = 1.0f;
        s->conviction[j] = 0.0f;
        s->bend[j] = 0.0f;
    }
    s->uncertainty = 0.0f;
}

static void fill_terms(state *s, const real *point, real size) {
    s->term[0] = size;
    for (int32_t k = 0; k < COORDINATES; k++) {
        s->term[1 + 2 * k] = size * point[k];
        s->term[2 + 2 * k] = size * point[k] * point[k];
    }
}

static real log_gain(const state *s, int32_t j, const real *point) {
    (void)point;
    const real result = s->omega[j][0] + 0.0f;
    return clip(result, MAX_LOG_GAIN);
}

static void find_gains(state *s) {
    fill_terms(s, s->point, 1.0f);
    for (int32_t k = 1; k < SENSOR_TERMS; k++) s->term[k] = 0.0f;
    s->uncertainty = 0.0f;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        s->gain[j] = expf(log_gain(s, j, s->point));
        const real variance = project(s->term_factor[j], s->term_diagonal[j], s->term, s->term_image, TERMS);
        s->uncertainty = maximum(s->uncertainty, minimum(variance - USUAL_UNCERTAINTY, 1.0f));
    }
}

/* Keep of each weight only what stands out from its standard error. */
static void judge_gain(state *s, int32_t j) {
    const real *omega = s->omega[j];
    const real *factor = s->term_factor[j];
    const real *diagonal = s->term_diagonal[j];
    for (int32_t k = 1; k < TERMS; k++) {
        const real doubt = 2.0f * variance_of(factor, diagonal, TERMS, k) / (omega[k] * omega[k] + TINY);
        s->sure_omega[j][k] = omega[k] * maximum(1.0f - doubt, 0.0f);
    }
    s->bend[j] = clip(s->sure_omega[j][1 + 2 * (MEASUREMENTS + j)], MAX_BEND);
    const real found = significance(factor, diagonal, omega, s->term_image, SENSOR_TERMS, TERMS) / CONVINCING;
    s->conviction[j] = maximum(1.0f - 1.0f / (1.0f + found * found), 0.0f);
}

static void inflate_gains(state *s, real by) {
    for (int32_t j = 0; j < ACTUATORS; j++) inflate(s->term_diagonal[j], by, term_prior_table, TERMS);
}

/* ---- centers: the dictionary of operating points, and the softmax attention over it ---- */

static void forget_centers(state *s) {
    for (int32_t c = 0; c < CAPACITY; c++) {
        fill(s->centers[c], 0.0f, COORDINATES);
        fill(s->center_gain[c], 0.0f, ACTUATORS);
        s->visits[c] = 0.0f;
        s->advantage[c] = 0.0f;
        s->attention[c] = c ? 0.0f : 1.0f;
    }
    fill(s->local_gain, 1.0f, ACTUATORS);
    s->n = 1;
    s->nearest = 0;
    s->second = 0;
}

static real separation(const state *s, const real *a, const real *b) {
    real square = 0.0f;
    for (int32_t k = 0; k < COORDINATES; k++) square += s->metric[k] * (a[k] - b[k]) * (a[k] - b[k]);
    return square / (SPACING * SPACING);
}

static void measure_distances(state *s) {
    int32_t nearest = 0;
    int32_t second = 0;
    for (int32_t c = 0; c < s->n; c++) {
        s->distance[c] = separation(s, s->point, s->centers[c]);
        if (s->distance[c] < s->distance[nearest]) {
            second = nearest;
            nearest = c;
        } else {
            if (second == nearest || s->distance[c] < s->distance[second]) second = c;
        }
    }
    s->nearest = nearest;
    s->second = second;
}

/* The less used of the closest pair, if attention has brought them much closer than the novelty is; or -1. */
static int32_t spare_center(const state *s) {
    real closest = FAR;
    int32_t spare = -1;
    for (int32_t a = 0; a < s->n; a++) {
        for (int32_t b = 0; b < a; b++) {
            const real apart = separation(s, s->centers[a], s->centers[b]);
            if (apart < closest) {
                closest = apart;
                spare = s->visits[a] < s->visits[b] ? a : b;
            }
        }
    }
    return closest <= CROWDED * s->distance[s->nearest] ? spare : -1;
}

/* Start from the whole plant's model, with little confidence. */
static void seed_center(state *s, int32_t c) {
    for (int32_t i = 0; i < MEASUREMENTS; i++)
        assign(s->theta[(c + 1) * MEASUREMENTS + i], s->theta[WHOLE * MEASUREMENTS + i], TAPS);
    assign(s->factor[c + 1], s->factor[WHOLE], PACKED);
    assign(s->diagonal[c + 1], s->diagonal[WHOLE], TAPS);
    inflate(s->diagonal[c + 1], maximum(minimum((real)s->steps, OLD_STEPS) / SEED_STEPS, 1.0f), prior_table, TAPS);
    for (int32_t j = 0; j < ACTUATORS; j++) s->center_gain[c][j] = log_gain(s, j, s->centers[c]);
    s->visits[c] = 0.0f;
    s->advantage[c] = 0.0f;
}

static void attend(state *s) {
    real whole = 0.0f;
    for (int32_t c = 0; c < s->n; c++) {
        const real beyond = s->distance[c] - s->distance[s->nearest];
        s->attention[c] = beyond < CUTOFF ? expf(-2.0f * beyond) : 0.0f;
        whole += s->attention[c];
    }
    for (int32_t c = 0; c < s->n; c++) s->attention[c] /= whole;
}

/* The centres' own gains, corrected for the way from them to the operating point. */
static void find_local_gains(state *s) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        real level = 0.0f;
        real rest = log_gain(s, j, s->point);
        for (int32_t c = 0; c < (s->n > 1 ? s->n : 0); c++) {
            if (s->attention[c] > 0.0f) {
                const real there = log_gain(s, j, s->centers[c]);
                const real age = s->visits[c] * s->visits[c] / (SEED_STEPS * SEED_STEPS);
                if (s->learning) s->center_gain[c][j] += (there - s->center_gain[c][j]) / (1.0f + age * age);
                level += s->attention[c] * s->center_gain[c][j];
                rest -= s->attention[c] * there;
            }
        }
        s->local_gain[j] = s->n > 1 ? expf(level + s->conviction[j] * rest) : s->gain[j];
    }
}

/* ---- instruments: tests that take the random probe as an instrumental variable ---- */

static void forget_answers(state *s) {
    fill(s->excitation, 0.0f, TAPS);
    s->probe_power = 0.0f;
    s->probe_kept = 0.0f;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        s->score[j] = 0.0f;
        s->score_square[j] = 0.0f;
    }
}

/* Return whether a further sensor has just been muted. */
static bool find_echoes(const state *s) {
    (void)s;
    const bool found = false;
    return found;
}

/* z, for actuator j. */
static real answer_score(const state *s, int32_t j) {
    return s->score[j] / sqrtf(s->score_square[j] + TINY_);
}

/* ---- scaling: the prior in the plant's own scale, so that `span` and the pace hardly bear on what is learnt, or how soon ---- */

static void forget_scale(state *s) {
    fill(s->input_gain, 1.0f, ACTUATORS);
    fill(s->change_before, 0.0f, MEASUREMENTS);
    s->bumpiness = 0.0f;
    s->busyness = 0.0f;
    s->scaled = false;
}

/* ---- policies: the finished policies ---- */

/* Make a policy `share` times another. */
static void copy_policy(state *s, int32_t policy, int32_t other, real share) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        for (int32_t k = 0; k < STATES; k++)
            s->policy_feedback[policy * ACTUATORS + j][k] = share * s->policy_feedback[other * ACTUATORS + j][k];
        for (int32_t step = 0; step < AHEAD; step++) {
            for (int32_t k = 0; k < ACTUATORS; k++)
                s->leeway[(policy * AHEAD + step) * ACTUATORS + j][k] = share * s->leeway[(other * AHEAD + step) * ACTUATORS + j][k];
        }
    }
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        blend(s->policy_theta[policy * MEASUREMENTS + i], 0.0f, share, s->policy_theta[other * MEASUREMENTS + i], TAPS);
        for (int32_t k = 0; k < ANSWERS_; k++)
            s->answer[policy * MEASUREMENTS + i][k] = share * s->answer[other * MEASUREMENTS + i][k];
    }
    blend(s->policy_filter[policy], 0.0f, share, s->policy_filter[other], MEASURED_TAPS);
    s->lag[policy] = share * s->lag[other];
}

static void forget_policies(state *s) {
    for (int32_t policy = 0; policy < POLICIES; policy++) copy_policy(s, policy, policy, 0.0f);
    s->designed = false;
    s->calm_center = -1;
}

static void borrow_policy(state *s, int32_t center, int32_t neighbour) {
    copy_policy(s, center, neighbour, 1.0f);
    if (s->calm_center == center) s->calm_center = -1;
}

/* The part of the last step's change that the policies' models put down to this stretch of the history. */
static real foreseen_effect(const state *s, int32_t i, int32_t first, int32_t stop) {
    real effect = 0.0f;
    for (int32_t c = 0; c < s->n; c++) {
        if (s->forecast_share[c] > 0.0f)
            effect += s->forecast_share[c] * partial_dot(s->policy_theta[c * MEASUREMENTS + i], s->local, first, stop);
    }
    return effect;
}

/* ---- design: remaking a policy once its model has changed, in pieces of work that are small enough for any tick ---- */

static void enter_stage(state *s, int32_t stage) {
    s->stage = stage;
    s->piece = 0;
}

static void hurry_nearest(state *s, real by) {
    (void)by;
    s->overdue[s->nearest] = OVERDUE;
}

/* Whether measurement i is only to stay between two limits, as a surge tank's level is. */
static bool is_buffer(const state *s, int32_t i) {
    (void)s;
    (void)i;
    return false;
}

/* The slowest loop that the room between the limits allows: 1 / its natural frequency, in steps. */
static real buffer_lag(const state *s, int32_t j, int32_t i) {
    const real room = minimum((0.5f * highest_table[i] - 0.5f * lowest_table[i]) / span_table[i], FURTHEST);
    return room / (SURGE_PEAK * SURGE * magnitude(s->input_gain[j]) * s->climb[j][i] + LEAST_COST);
}

/* Whether the draft's model is partly its centre's own. */
static bool is_local(const state *s) {
    return s->n > 1 && s->advantage[s->draft_center] > FIRST_ADVANTAGE;
}

/* Whether the integral action would add to the error, as it does if a spurious slow mode turns the gain round. */
static bool feeds_error(const state *s) {
    real push = 0.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) push += s->feedback[0][WIDTH + i] * s->reach[0][i];
    return push > 0.0f;
}

/* What steps at the actuators are taken to add in a step. At rest there are none. */
static real load_variance(const state *s) {
    if (s->drafting == CAPACITY) return 0.0f;
    return LOADS * s->input_gain[0] * s->input_gain[0] / (s->draft_lag + 1.0f);
}

static void end_draft(state *s) {
    if (s->drafting == CAPACITY) s->calm_center = s->draft_center;
    s->drafting = -1;
    enter_stage(s, IDLE);
}

/* ---- riccati: the linear-quadratic regulator (LQR) for one model, by backups of the Riccati equation ---- */

static void clear_riccati(state *s) {
    s->draft_lag = 0.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) fill(s->increment[i], 0.0f, STATES);
    for (int32_t j = 0; j < ACTUATORS; j++) {
        fill(s->feedback[j], 0.0f, STATES);
        fill(s->root[j], 0.0f, ACTUATORS);
    }
}

static void state_blend(const state *s, real *y, real keep, real gain, const real *x) {
    (void)s;
    blend(y, keep, gain, x, TAPS);
    for (int32_t k = WIDTH; k < STATES; k++) y[k] = keep * y[k] + gain * x[k];
}

static void state_assign(const state *s, real *target, const real *source_) {
    (void)s;
    assign(target, source_, TAPS);
    for (int32_t k = WIDTH; k < STATES; k++) target[k] = source_[k];
}

static real state_dot(const state *s, const real *x, const real *y) {
    (void)s;
    return dot(x, y, TAPS) + partial_dot(x, y, WIDTH, STATES);
}

static void begin_riccati(state *s) {
    clear_riccati(s);
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const real scale = sqrtf(weight_table[i]);
        blend(s->increment[i], 0.0f, scale, s->draft_theta[i], TAPS);
        s->increment[i][WIDTH + i] = scale;
    }
    for (int32_t j = 0; j < ACTUATORS; j++) s->root[j][j] = 1.0f / sqrtf(s->move_cost[j]);
}

/* Weights on the state after its move become weights before it. Those on a departure are left in `whitened`. */
static void through_policy(state *s, real *row) {
    for (int32_t j = 0; j < ACTUATORS; j++) s->on_moves[j] = dot(row, inlet_table[j], TAPS);
    for (int32_t j = 0; j < ACTUATORS; j++) {
        state_blend(s, row, 1.0f, s->on_moves[j], s->feedback[j]);
        s->whitened[j] = 0.0f;
        for (int32_t other = 0; other < ACTUATORS; other++) s->whitened[j] += s->root[other][j] * s->on_moves[other];
    }
}

/* ---- shaping: margins by design ---- */

/* The padding too, since an overflow may have reached it. */
static void clear_shaping(state *s) {
    fill(s->draft_filter, 0.0f, GROUP);
    fill(s->filter_pull, 0.0f, GROUP);
    fill(s->filter_diagonal, 0.0f, GROUP);
    fill(s->filter_image, 0.0f, GROUP);
    fill(s->filter_direction, 0.0f, GROUP);
    fill(s->filter_factor, 0.0f, FILTER_PACKED);
    for (int32_t n = 0; n < MEASURED_TAPS; n++)
        (s->filter_factor + GROUP * ((n >> 4) + 1) * (n - 8 * (n >> 4)))[n] = 1.0f;
    for (int32_t row = 0; row < TARGET_ROWS; row++) fill(s->targets[row], 0.0f, FREQUENCIES);
    s->plain_cost = 0.0f;
    s->draft_peak = 0.0f;
    s->draft_noise_gain = 0.0f;
    s->draft_bound = 1.0f;
}

/* square |q|\xb2 + 2 Re(conj(q) cross), as its steepness and the place of its least. */
static void put_quadratic(state *s, int32_t row, int32_t f, real square, real cross_re, real cross_im) {
    s->targets[row][f] = bounded(square, TINY_, HUGE_);
    s->targets[row + 1][f] = bounded(-cross_re / s->targets[row][f], -HUGE_, HUGE_);
    s->targets[row + 2][f] = bounded(-cross_im / s->targets[row][f], -HUGE_, HUGE_);
}

static void filter_at(const state *s, int32_t f, real *q_re_out, real *q_im_out) {
    *q_re_out = dot(s->draft_filter, basis_table[2 * f], MEASURED_TAPS);
    *q_im_out = dot(s->draft_filter, basis_table[2 * f + 1], MEASURED_TAPS);
}

/* Power iteration on S'S. */
static void find_worst(state *s, real q_re, real q_im) {
    (void)q_re;
    (void)q_im;
    for (int32_t loop = 0; loop < LOOPS; loop++) {
        s->worst[0][loop] = 1.0f / (1.0f + (real)loop);
        s->worst[1][loop] = 0.5f * (real)loop;
    }
}

static real peak_at(const state *s, int32_t f) {
    real re;
    real im;
    filter_at(s, f, &re, &im);
    re -= s->targets[MIDDLE][f];
    im -= s->targets[MIDDLE + 1][f];
    return bounded(sqrtf(s->targets[STEEPNESS][f] * (re * re + im * im) + s->targets[FLOOR][f]), 0.0f, HUGE_);
}

/* What |q|\xb2 costs with white innovations, for which q = 0 is best. */
static real ridge(const state *s) {
    return (s->draft_lag + 1.0f) * TOTAL_WEIGHT;
}

/* ADMM's penalty on the squared distance of q from its disc. */
static real stiffness(const state *s, int32_t f) {
    return PENALTY * (s->plain_cost + RIDGE_SHARE * ridge(s)) * s->targets[STEEPNESS][f];
}

/* Add a frequency to the inverse of the normal equations' matrix. */
static void factorise(state *s, int32_t f) {
    if (f == 0) {
        fill(s->filter_image, 1.0f / ridge(s), MEASURED_TAPS);
        reset_covariance(s->filter_factor, s->filter_diagonal, s->filter_image, MEASURED_TAPS);
    }
    const real variance = 1.0f / bounded(s->targets[COST][f] + stiffness(s, f), 1.0f / HUGE_, HUGE_);
    for (int32_t part = 2 * f; part < 2 * f + 2; part++) {
        project(s->filter_factor, s->filter_diagonal, basis_table[part], s->filter_image, MEASURED_TAPS);
        bierman_update(s->filter_factor, s->filter_diagonal, s->filter_image, s->filter_direction, MEASURED_TAPS, variance);
    }
}

/* Whether q and the factors are still of a sane size, and so not NaN. */
static bool is_sound(const state *s) {
    const real size = dot(s->filter_factor, s->filter_factor, FILTER_PACKED) + dot(s->draft_filter, s->draft_filter, MEASURED_TAPS);
    return size + dot(s->filter_diagonal, s->filter_diagonal, MEASURED_TAPS) < HUGE_ * HUGE_;
}

/* Project q + dual onto its disc, and add this frequency to the right-hand side. */
static void update_dual(state *s, int32_t f) {
    if (f == 0) fill(s->filter_pull, 0.0f, MEASURED_TAPS);
    real q_re;
    real q_im;
    filter_at(s, f, &q_re, &q_im);
    const real re = q_re + s->targets[DUAL][f] - s->targets[MIDDLE][f];
    const real im = q_im + s->targets[DUAL + 1][f] - s->targets[MIDDLE + 1][f];
    const real radius = maximum(s->draft_bound * s->draft_bound - s->targets[FLOOR][f], 0.0f) / s->targets[STEEPNESS][f];
    const real outside = maximum(1.0f - sqrtf(radius / (re * re + im * im + TINY_)), 0.0f);
    for (int32_t part = 0; part < 2; part++) {
        const real dual = bounded(outside * (part ? im : re), -HUGE_, HUGE_);
        const real aim = (part ? q_im : q_re) + s->targets[DUAL + part][f] - 2.0f * dual;
        s->targets[DUAL + part][f] = dual;
        const real pull = s->targets[COST][f] * s->targets[WANTED + part][f] + stiffness(s, f) * aim;
        blend(s->filter_pull, 1.0f, bounded(pull, -0.1f * HUGE_, 0.1f * HUGE_), basis_table[2 * f + part], MEASURED_TAPS);
    }
}

/* q = U D U' times the right-hand side. */
static void update_primal(state *s) {
    project(s->filter_factor, s->filter_diagonal, s->filter_pull, s->filter_image, MEASURED_TAPS);
    fill(s->draft_filter, 0.0f, MEASURED_TAPS);
    for (int32_t n = 0; n < MEASURED_TAPS; n++)
        blend(s->draft_filter, 1.0f, s->filter_diagonal[n] * s->filter_image[n], s->filter_factor + GROUP * ((n >> 4) + 1) * (n - 8 * (n >> 4)), n + 1);
}

/* ---- design: remaking a policy once its model has changed, in pieces of work that are small enough for any tick ---- */

/* Its numbers may have overflowed. */
static void drop_draft(state *s) {
    s->drafting = -1;
    enter_stage(s, IDLE);
    clear_riccati(s);
    clear_shaping(s);
    fill(s->trial, 0.0f, STATES);
}

static void forget_drafts(state *s) {
    drop_draft(s);
    fill(s->overdue, 0.0f, POLICIES);
    fill(s->move_cost, 1.0f, ACTUATORS);
    s->draft_center = 0;
    s->draft_evidence = 0.0f;
    s->detuning = 1.0f;
    s->policy_miss = 0.0f;
    s->noise_weight = 1.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        fill(s->draft_theta[i], 0.0f, TAPS);
        fill(s->trace[i], 0.0f, FORESIGHT);
        for (int32_t j = 0; j < ACTUATORS; j++) {
            s->onset[j][i] = 0.0f;
            s->dead_time[j][i] = 0.0f;
            s->reach[j][i] = 0.0f;
            s->visible[j][i] = 0.0f;
            s->climb[j][i] = 0.0f;
            s->gathering[j][i] = false;
            s->settles[j][i] = false;
            s->inverse[j][i] = false;
        }
    }
}

static void hurry_center(state *s, int32_t center, int32_t neighbour) {
    (void)neighbour;
    s->overdue[center] = OVERDUE;
    if (s->drafting >= 0 && s->draft_center == center) drop_draft(s);
}

/* The units of the model have changed under the draft. */
static void redraft(state *s) {
    s->overdue[s->drafting >= 0 ? s->drafting : s->nearest] = OVERDUE;
    drop_draft(s);
}

/* After a step that the models learnt from. A policy whose model now predicts far worse than they do is urgent. */
static void age_policies(state *s) {
    const real miss = partial_dot(s->innovation, s->innovation, 0, MEASUREMENTS) / (real)MEASUREMENTS;
    s->policy_miss += RECENT_RATE * (miss - s->policy_miss);
    const bool outdated = s->policy_miss > OUTDATED * (s->recent_noise + s->noise) && s->overdue[s->nearest] > LEAST_AGE;
    if (outdated && s->stage > UNROLL) redraft(s);
    for (int32_t c = 0; c < s->n; c++) s->overdue[c] = minimum(s->overdue[c] + s->attention[c] + NEGLECTED, OVERDUE);
}

/* Drop a draft whose model makes no sense. The whole plant's then serves its centre. */
static void discredit(state *s) {
    if (is_local(s)) {
        s->advantage[s->draft_center] = 0.0f;
        s->overdue[s->drafting] = OVERDUE;
    }
    drop_draft(s);
}

static void after_backup(state *s, real left) {
    if (!(left < DIVERGED)) {
        drop_draft(s);
    } else if (left < SETTLED || s->piece > lesser_long(YOUNG_BACKUPS + s->steps, MOST_BACKUPS)) {
        if (s->known && feeds_error(s)) {
            discredit(s);
        } else {
            enter_stage(s, UNROLL);
        }
    }
}

static void after_admm(state *s) {
    s->draft_peak = 0.0f;
    for (int32_t f = 0; f < FREQUENCIES; f++) s->draft_peak = maximum(s->draft_peak, peak_at(s, f));
    if (!(dot(s->draft_filter, s->draft_filter, MEASURED_TAPS) < DIVERGED)) {
        drop_draft(s);
    } else if (s->draft_peak <= ADMM_SLACK * s->draft_bound || s->piece >= ITERATIONS * FREQUENCIES) {
        assign(s->policy_filter[s->drafting], s->draft_filter, MEASURED_TAPS);
        end_draft(s);
    }
}

/* ---- centers: the dictionary of operating points, and the softmax attention over it ---- */

/* A centre is new, or has moved. `neighbour` was the nearest to its place. */
static void placed(state *s, int32_t center, int32_t neighbour) {
    borrow_policy(s, center, neighbour);
    hurry_center(s, center, neighbour);
}

/* Place a centre at the operating point, if that is novel. Return whether one was placed. */
static bool admit(state *s) {
    if (s->n == 1) for (int32_t k = 0; k < COORDINATES; k++) s->centers[0][k] = s->mean[k];
    if (s->distance[s->nearest] <= 1.0f || s->steps <= FIRST_CENTER) return false;
    const int32_t c = s->n < CAPACITY ? s->n : spare_center(s);
    if (c < 0) return false;
    if (s->n == 1) seed_center(s, 0);
    s->n = greater(s->n, c + 1);
    for (int32_t k = 0; k < COORDINATES; k++) s->centers[c][k] = s->point[k];
    seed_center(s, c);
    placed(s, c, s->nearest);
    return true;
}

/* ---- monitors: signs that a loop may be broken ---- */

static void forget_hidden(state *s, int32_t i) {
    fill(s->hidden_history + i * MEASURED_TAPS, 0.0f, MEASURED_TAPS);
    s->hidden[i] = 0.0f;
}

static void forget_runs(state *s) {
    for (int32_t i = 0; i < MEASUREMENTS; i++) forget_hidden(s, i);
}

/* Start the open-loop run afresh. */
static void anchor_at_plant(state *s, int32_t i) {
    if (s->stalled[i]) fill(s->deviation + i * MEASURED_TAPS, 0.0f, MEASURED_TAPS);
    s->promised[i] = 0.0f;
    s->promised_at_change[i] = 0.0f;
    s->anchor[i] = s->believed[i];
    s->setback[i] = 0.0f;
    s->heading[i] = copysignf(1.0f, -s->error[i]);
    s->stalled[i] = 0;
    s->suspected[i] = 0;
}

static real overlong_hold(const state *s, int32_t i) {
    return (real)FROZEN_HOLDS * (real)s->longest_hold[i] + (real)FROZEN_TICKS;
}

static void clear_swings(state *s, int32_t i) {
    s->swings[i] = 0.0f;
}

/* ---- history: the past, as the states of orthonormal filters that take in each signal's changes ---- */

/* All that was learnt is void. Each part puts its own fields back as they were at first. */
static void forgotten(state *s) {
    forget_models(s);
    forget_gains(s);
    forget_slopes(s);
    forget_centers(s);
    forget_answers(s);
    forget_scale(s);
    forget_policies(s);
    forget_drafts(s);
    forget_stiction(s);
    forget_runs(s);
}

static int32_t actuator_bank(const state *s, int32_t j) {
    (void)s;
    return DRIVEN + j * ACTUATOR_TAPS;
}

/* Advance one bank by a step. */
static void push(const state *s, real *row, int32_t first, int32_t count, real change) {
    (void)s;
    real signal = change;
    for (int32_t k = first; k < first + count; k++) {
        const real held = row[k];
        row[k] = pole_table[k] * held + coupling_table[k] * signal;
        signal = coupling_table[k] * held - pole_table[k] * signal;
    }
}

/* Multiply each actuator's bank by its gain. */
static void amplify(const state *s, real *row, const real *gains) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const int32_t first = actuator_bank(s, j);
        const real gain = gains[j];
        for (int32_t k = first; k < first + ACTUATOR_TAPS; k++) row[k] *= gain;
    }
}

/* The transpose of `push`: weights on a bank become weights on it a step earlier. Return that on the change. */
static real pull(const state *s, real *row, int32_t first, int32_t count) {
    (void)s;
    real signal = 0.0f;
    for (int32_t k = first + count - 1; k > first - 1; k--) {
        const real held = row[k];
        row[k] = pole_table[k] * held + coupling_table[k] * signal;
        signal = coupling_table[k] * held - pole_table[k] * signal;
    }
    return signal;
}

/* ---- regressors: what the models see of each step ---- */

/* Empty the history. Unless the actuators are `known` to have long been where they are, they have just moved. */
static void rest(state *s, bool known) {
    fill(s->history, 0.0f, TAPS);
    fill(s->shadow, 0.0f, TAPS);
    fill(s->made_up, 0.0f, MEASUREMENTS);
    for (int32_t j = 0; j < ACTUATORS; j++) {
        if (known) s->habit[j] = s->mean_level[j];
        s->level[j] = s->habit[j];
        s->point[MEASUREMENTS + j] = 2.0f * s->mean_level[j] - 1.0f;
    }
}

/* What the plant feels of a level. The slope is 1 in the middle, and `bend` tilts it. */
static real curve(const state *s, int32_t j, real level) {
    return (level - 0.5f) / (1.0f - s->bend[j] * (level - 0.5f));
}

/* Complete the history with the levels that the actuators had during the last step. */
static void remember_moves(state *s) {
    s->moved = 0.0f;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real level = s->mean_level[j];
        const real now = curve(s, j, level);
        const real before = curve(s, j, s->level[j]);
        blend(s->history, 1.0f, s->input_gain[j] * (now - before), inlet_table[j], TAPS);
        if (s->learning)
            push(s, s->shadow, actuator_bank(s, j), ACTUATOR_TAPS, s->input_gain[j] * (now * now - before * before));
        s->moved += (level - s->level[j]) * (level - s->level[j]);
        s->level[j] = level;
        s->habit[j] += HABIT_RATE * (level - s->habit[j]);
        s->point[MEASUREMENTS + j] += LEVEL_RATE * (2.0f * level - 1.0f - s->point[MEASUREMENTS + j]);
    }
}

/* Advance the history by a step. An angle's plant is the same all the way round. */
static void remember_readings(state *s) {
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        push(s, s->history, i * MEASURED_TAPS, MEASURED_TAPS, s->change[i]);
        const real aim = tracked_table[i] ? bounded(s->setpoint[i], lowest_table[i], highest_table[i]) : s->believed[i];
        const real ahead = apart(s, i, s->believed[i], s->origin[i]) + LEAD * apart(s, i, aim, s->believed[i]);
        s->point[i] = clip(POINTS_IN_A_SPAN * ahead, REACH);
    }
    for (int32_t j = 0; j < ACTUATORS; j++) push(s, s->history, actuator_bank(s, j), ACTUATOR_TAPS, 0.0f);
}

/* Multiply actuator j's moves, for as long as the history reaches. */
static void scale_input(state *s, int32_t j, real by) {
    s->input_gain[j] *= by;
    for (int32_t tap = actuator_bank(s, j); tap < actuator_bank(s, j + 1); tap++) {
        s->history[tap] *= by;
        s->shadow[tap] *= by;
    }
}

static real uncurve(const state *s, int32_t j, real felt) {
    return 0.5f + felt / (1.0f + s->bend[j] * felt);
}

/* ---- constraints: the plan's constraints, by Hildreth's method for a quadratic program ---- */

static void release_constraints(state *s) {
    if (s->pressed) {
        fill(s->multiplier, 0.0f, MOVES);
        for (int32_t i = 0; i < MEASUREMENTS; i++) fill(s->limit_multiplier[i], 0.0f, HORIZON);
    }
    s->pressed = false;
}

/* The plan may use only part of the room to a limit, in case the model is wrong. */
static void find_bounds(state *s) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real level = s->level[j];
        const real rate = (real)s->pace * (rate_table[j] / (high_table[j] - low_table[j]));
        const real now = curve(s, j, level);
        const real down = curve(s, j, maximum(level - rate, 0.0f)) - now;
        const real up = curve(s, j, minimum(level + rate, 1.0f)) - now;
        const real bottom = curve(s, j, s->floor[j]) - now;
        const real top = curve(s, j, s->roof[j]) - now;
        for (int32_t step = 0; step < AHEAD; step++) {
            s->least[step * ACTUATORS + j] = bounded(bottom, down * (real)(step + 1), up * (real)(step + 1));
            s->most[step * ACTUATORS + j] = bounded(top, down * (real)(step + 1), up * (real)(step + 1));
        }
    }
}

/* After the first move: the steps for which the plan must be checked, or 0 if no constraint is near. */
static int32_t may_press(const state *s) {
    bool near_end_ = s->pressed || s->previewing;
    const bool near_limit = false;
    for (int32_t j = 0; j < ACTUATORS; j++)
        near_end_ |= STRETCH * magnitude(s->path[j]) >= minimum(-s->least[j], s->most[j]);
    return near_limit ? HORIZON : near_end_ ? AHEAD : 0;
}

static bool passes_any(const state *s, int32_t steps) {
    (void)steps;
    bool passes = false;
    for (int32_t move = 0; move < MOVES; move++)
        passes |= s->path[move] < s->least[move] || s->path[move] > s->most[move];
    return passes;
}

static void depart(state *s, const real *answer, int32_t step, real by) {
    if (by != 0.0f) blend(s->departure, 1.0f, by, answer, (step + 1) * ACTUATORS);
}

/* From the last plan's multipliers, a step on. */
static void warm_start_(state *s, int32_t limits_) {
    fill(s->departure, 0.0f, ANSWERS_);
    for (int32_t step = 0; step < AHEAD; step++) {
        for (int32_t j = 0; j < ACTUATORS; j++) {
            const int32_t move = step * ACTUATORS + j;
            s->multiplier[move] = step < AHEAD - 1 ? s->multiplier[move + ACTUATORS] : 0.0f;
            depart(s, s->sway[j] + (AHEAD - 1 - step) * ACTUATORS, step, s->multiplier[move]);
        }
    }
    for (int32_t i = 0; i < limits_; i++) {
        for (int32_t step = 0; step < HORIZON; step++) {
            s->limit_multiplier[i][step] = step < HORIZON - 1 ? s->limit_multiplier[i][step + 1] : 0.0f;
            depart(s, s->outcome[i] + (HORIZON - 1 - step) * ACTUATORS, step, s->limit_multiplier[i][step]);
        }
    }
}

/* For the constraint room_down <= answer . departure <= room_up. Return the new multiplier. */
static real update_multiplier(state *s, const real *answer, int32_t step, real old, real room_down, real room_up, real soft) {
    const int32_t length = (step + 1) * ACTUATORS;
    const real now = dot(s->departure, answer, length);
    if (old == 0.0f && room_down <= now && now <= room_up) return 0.0f;
    const real give = dot(answer, answer, length);
    const real free_ = now - old * give;
    const real multiplier = bounded((bounded(free_, room_down, room_up) - free_) / (give + soft), -MOST_MULTIPLIER, MOST_MULTIPLIER);
    depart(s, answer, step, multiplier - old);
    return multiplier;
}

/* Put the first moves of the constrained plan in `path`. */
static void constrain(state *s, int32_t steps) {
    if (!passes_any(s, steps)) {
        release_constraints(s);
        return;
    }
    s->pressed = true;
    const int32_t limits_ = 0;
    warm_start_(s, limits_);
    for (int32_t _ = 0; _ < (limits_ ? LIMIT_SWEEPS : SWEEPS); _++) {
        for (int32_t i = 0; i < limits_; i++) {
            const real soft = SOFTNESS * partial_dot(s->outcome[i], s->outcome[i], 0, ANSWERS_) + TINY;
            for (int32_t step = 0; step < HORIZON; step++) {
                const real old = s->limit_multiplier[i][step];
                const real free_ = s->forecast[i][step];
                const real *answer = s->outcome[i] + (HORIZON - 1 - step) * ACTUATORS;
                s->limit_multiplier[i][step] = update_multiplier(s, answer, step, old, s->down[i] - free_, s->up[i] - free_, soft);
            }
        }
        for (int32_t j = 0; j < ACTUATORS; j++) {
            for (int32_t step = 0; step < AHEAD; step++) {
                const int32_t move = step * ACTUATORS + j;
                const real down = s->least[move] - s->path[move];
                const real up = s->most[move] - s->path[move];
                s->multiplier[move] = update_multiplier(s, s->sway[j] + (AHEAD - 1 - step) * ACTUATORS, step, s->multiplier[move], down, up, TINY);
            }
        }
    }
    for (int32_t j = 0; j < ACTUATORS; j++) {
        s->path[j] += dot(s->departure, s->sway[j] + (AHEAD - 1 - 0) * ACTUATORS, ACTUATORS);
        if (s->multiplier[j] != 0.0f) s->path[j] = s->multiplier[j] > 0.0f ? s->least[j] : s->most[j];
    }
}

/* ---- instruments: tests that take the random probe as an instrumental variable ---- */

/* Take in the moves of the last step that owed nothing to the plant, before the history takes in all of them. */
static void excite(state *s, const real *moves) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        push(s, s->excitation, actuator_bank(s, j), ACTUATOR_TAPS, s->input_gain[j] * moves[j]);
        s->probe_power += moves[j] * moves[j];
        s->probe_kept += moves[j] * (s->mean_level[j] - s->level[j]);
    }
}

/* Before the model learns from this step. */
static void score_answers(state *s) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        real product = 0.0f;
        real squares = s->noise;
        for (int32_t i = 0; i < MEASUREMENTS; i++) {
            const real *theta = s->theta[WHOLE * MEASUREMENTS + i];
            const real foreseen = s->gain[j] * partial_dot(theta, s->excitation, actuator_bank(s, j), actuator_bank(s, j + 1));
            const real found = foreseen + s->residual[i];
            product += foreseen * found;
            squares += foreseen * foreseen + found * found;
        }
        const real term = product / squares;
        s->score[j] = SCORE_MEMORY_ * s->score[j] + term;
        s->score_square[j] = SCORE_MEMORY_ * SCORE_MEMORY_ * s->score_square[j] + term * term;
    }
}

/* ---- models: aRX models of each measurement's next change, by recursive least squares (RLS) ---- */

static void expect(state *s) {
    assign(s->local, s->history, TAPS);
    amplify(s, s->local, s->local_gain);
    for (int32_t i = 0; i < MEASUREMENTS; i++)
        s->expected[i] = bounded(predict(s, i), -LARGEST_PREDICTION, LARGEST_PREDICTION);
}

/* After `expect`: set up this step's regression, with the made-up noise in it. */
static void pose(state *s) {
    assign(s->regressor, s->history, TAPS);
    amplify(s, s->regressor, s->gain);
    for (int32_t k = 0; k < MEASUREMENTS * MEASURED_TAPS; k++) {
        s->regressor[k] += s->shadow[k];
        s->local[k] += s->shadow[k];
    }
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const real size = s->jitter[i] > 0.0f ? minimum(MADE_UP_NOISE, MADE_UP_SHARE * sensor_noise(s, i)) : MADE_UP_NOISE;
        const real noise = (2.0f * uniform(s) - 1.0f) * (sqrtf(3.0f) * size);
        s->target[i] = s->change[i] + noise - s->made_up[i];
        push(s, s->shadow, i * MEASURED_TAPS, MEASURED_TAPS, noise - s->made_up[i]);
        s->made_up[i] = noise;
    }
}

/* Find the models' errors, and how much of the prediction is the actuators' doing. */
static void appraise(state *s) {
    s->power = 0.0f;
    s->miss = 0.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const real *theta = s->theta[WHOLE * MEASUREMENTS + i];
        real caused = 0.0f;
        for (int32_t j = 0; j < ACTUATORS; j++) {
            s->effect[j][i] = partial_dot(theta, s->regressor, actuator_bank(s, j), actuator_bank(s, j + 1));
            caused += s->effect[j][i];
        }
        s->residual[i] = s->target[i] - dot(theta, s->regressor, TAPS);
        const real error = s->target[i] - predict(s, i);
        s->power += caused * caused;
        s->miss += error * error / (real)MEASUREMENTS;
    }
}

/* The plant has changed, so every covariance is to grow by this factor. */
static void shaken(state *s, real by) {
    inflate_models(s, by);
    inflate_gains(s, by);
    hurry_nearest(s, by);
}

static void watch_for_change(state *s) {
    s->usual_noise += (s->steps >= SETTLING_STEPS ? USUAL_RATE : 1.0f) * (s->noise - s->usual_noise);
    const real excess = s->noise / (SURPRISE * s->usual_noise);
    if (excess > 1.0f) {
        s->usual_noise *= excess;
        shaken(s, excess * excess);
    }
}

/* Wald's statistic for each actuator's weights, less what chance would give.
 *
 * It stays low if an actuator only ever moved in answer to the measurements, or in step with another. */
static void weigh_evidence(state *s) {
    s->late_evidence = 0.0f;
    for (int32_t j = 0; j < ACTUATORS; j++) s->evidence[j] = -0.5f * (real)ACTUATOR_TAPS * (real)MEASUREMENTS;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        assign(s->image, s->theta[WHOLE * MEASUREMENTS + i], TAPS);
        for (int32_t j = ACTUATORS - 1; j > -1; j--) {
            const int32_t first = actuator_bank(s, j);
            const int32_t slow = first + ACTUATOR_TAPS - SLOW_TAPS;
            const int32_t stop = first + ACTUATOR_TAPS;
            const real late = wald_statistic(s->factor[WHOLE], s->diagonal[WHOLE], s->image, slow, stop);
            s->evidence[j] += late + wald_statistic(s->factor[WHOLE], s->diagonal[WHOLE], s->image, first, slow);
            s->late_evidence += late / (real)ACTUATORS;
        }
    }
    s->late_evidence = bounded(s->late_evidence, 0.0f, MOST_EVIDENCE);
    s->wald = FAR;
    const real most = minimum(LUCK * (real)s->steps * (real)s->steps, MOST_EVIDENCE);
    for (int32_t j = 0; j < ACTUATORS; j++) {
        s->evidence[j] = bounded(s->evidence[j], 0.0f, most);
        s->wald = minimum(s->wald, s->evidence[j]);
    }
}

/* The squared size of one measurement's response to a unit move of actuator j. */
static real strength(const state *s, const real *theta, int32_t j) {
    return partial_dot(theta, theta, actuator_bank(s, j), actuator_bank(s, j + 1));
}

/* ---- gains: how each actuator's gain varies with the operating point ---- */

/* Fill `term` with the derivatives of the prediction along actuator j's effect. Return its size and error. */
static void pose_gain(state *s, int32_t j, real *size_out, real *error_out) {
    real square = 0.0f;
    real along = 0.0f;
    real bending = 0.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        square += s->effect[j][i] * s->effect[j][i];
        along += s->effect[j][i] * s->residual[i];
        const real slope = partial_dot(s->theta[WHOLE * MEASUREMENTS + i], s->shadow, actuator_bank(s, j), actuator_bank(s, j + 1));
        bending += s->effect[j][i] * s->gain[j] * slope;
    }
    const real size = sqrtf(square) + TINY;
    const int32_t own = 1 + 2 * (MEASUREMENTS + j);
    fill_terms(s, s->point, size);
    s->term[own] = bending / size;
    const real unapplied = partial_dot(s->term, s->omega[j], 1, SENSOR_TERMS) - s->term[own] * s->bend[j];
    *size_out = size;
    *error_out = along / size - unapplied;
}

static void learn_gain(state *s, int32_t j) {
    real *omega = s->omega[j];
    real *factor = s->term_factor[j];
    real *diagonal = s->term_diagonal[j];
    /* The constant wanders, and faster after a great surprise. */
    const real surprises = minimum(maximum(s->recent_noise / s->noise - GREAT_SURPRISE, 0.0f), MOST_SURPRISES);
    const real wander = diagonal[0] + WANDER + SURPRISED_WANDER * surprises;
    inflate(diagonal, GAIN_INFLATION, term_prior_table, TERMS);
    diagonal[0] = minimum(wander, term_prior_table[0]);
    real size;
    real error;
    pose_gain(s, j, &size, &error);
    const real variance = project(factor, diagonal, s->term, s->term_image, TERMS);
    real noise = NOISE_MARGIN * (s->noise + s->leverage + RECENT_SHARE * s->recent_noise) + SHAPE_VARIANCE * size * size;
    noise *= 1.0f + OUTLIER_SHARE * error * error / (noise + OUTLIER_VARIANCES * variance);
    bierman_update(factor, diagonal, s->term_image, s->term_direction, TERMS, noise);
    error = clip(error, OUTLIER_SIZES * (size + sqrtf(noise)));
    blend(omega, 1.0f, error / (noise + variance), s->term_direction, TERMS);
    const int32_t own = 1 + 2 * (MEASUREMENTS + j);
    omega[own] = clip(omega[own], MAX_BEND);
}

/* A change of gain that lasts passes into the whole plant's model, which leaves predictions as they are. */
static void fold_constant(state *s, int32_t j) {
    const real part = FOLDING * clip(s->omega[j][0], MAX_LOG_GAIN);
    s->omega[j][0] -= part;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        real *theta = s->theta[WHOLE * MEASUREMENTS + i];
        for (int32_t tap = actuator_bank(s, j); tap < actuator_bank(s, j + 1); tap++) theta[tap] *= 1.0f + part;
    }
}

static void learn_gains(state *s) {
    if (s->wald > GAIN_EVIDENCE) {
        for (int32_t j = 0; j < ACTUATORS; j++) {
            learn_gain(s, j);
            if ((s->steps & 3) == j) {
                fold_constant(s, j);
                judge_gain(s, j);
            }
        }
    }
}

/* ---- scaling: the prior in the plant's own scale, so that `span` and the pace hardly bear on what is learnt, or how soon ---- */

/* Predictions stay as they are, and the covariance too, so the prior widens by this factor. */
static void rescale_input(state *s, int32_t j, real by) {
    scale_input(s, j, by);
    for (int32_t tap = actuator_bank(s, j); tap < actuator_bank(s, j + 1); tap++) {
        s->excitation[tap] *= by;
        for (int32_t i = 0; i < MEASUREMENTS; i++) s->theta[WHOLE * MEASUREMENTS + i][tap] /= by;
    }
}

/* After each step of a young model. Return whether its units have changed. */
static bool fit_prior(state *s) {
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        s->bumpiness += (s->change[i] - s->change_before[i]) * (s->change[i] - s->change_before[i]);
        s->change_before[i] = s->change[i];
    }
    s->busyness += s->moved;
    if (s->steps < FIRST_LOOK || s->busyness < LEAST_MOVES || s->bumpiness == 0.0f || s->n > 1) return false;
    const real ratio = sqrtf(s->bumpiness / s->busyness);
    const real wanted = bounded(bounded(1.0f, LEAST_ROOM * ratio, MOST_ROOM * ratio), 1.0f / MOST_GAIN, 0.5f * MOST_GAIN);
    const real by = wanted / magnitude(s->input_gain[0]);
    const bool first = !s->scaled;
    s->scaled = true;
    if (by < 2.0f && !(first && by < 1.0f / MUCH_SMALLER)) return false;
    for (int32_t j = 0; j < ACTUATORS; j++) rescale_input(s, j, by);
    if (by < 1.0f) { /* what the few steps so far taught under so wide a prior is mostly noise */
        reset_covariance(s->factor[WHOLE], s->diagonal[WHOLE], prior_table, TAPS);
        for (int32_t i = 0; i < MEASUREMENTS; i++) fill(s->theta[WHOLE * MEASUREMENTS + i], 0.0f, TAPS);
        fill(s->score, 0.0f, ACTUATORS);
        fill(s->score_square, 0.0f, ACTUATORS);
    }
    return true;
}

/* ---- response: the step response of the model being designed for, and the few numbers that sum it up ---- */

/* The one, among those whose errors count, on which actuator j has the most effect. */
static int32_t main_measurement(const state *s, int32_t j) {
    int32_t main = 0;
    real most = -1.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const real size = weight_table[i] * s->reach[j][i] * s->reach[j][i];
        if (weight_table[i] > 0.0f && size > most) {
            main = i;
            most = size;
        }
    }
    return main;
}

/* Simulate a step, from a state that holds its move. */
static void advance(state *s, real *row, real (*theta)[32]) {
    for (int32_t i = 0; i < MEASUREMENTS; i++) s->carried[i] = bounded(dot(theta[i], row, TAPS), -RUNAWAY_, RUNAWAY_);
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        push(s, row, i * MEASURED_TAPS, MEASURED_TAPS, s->carried[i]);
        row[WIDTH + i] += s->carried[i];
    }
    for (int32_t j = 0; j < ACTUATORS; j++) push(s, row, actuator_bank(s, j), ACTUATOR_TAPS, 0.0f);
}

/* Steps until sign * trace first reaches a height. Entry k is k + 1 steps after the move. */
static inline real crossing(const real *trace, real sign, real height) {
    real before = 0.0f;
    for (int32_t k = 0; k < FORESIGHT; k++) {
        const real now = sign * trace[k];
        if (now > height) return (real)k + (height - before) / (now - before);
        before = now;
    }
    return (real)FORESIGHT;
}

static void sum_up(state *s, int32_t j, int32_t i) {
    const real *trace = s->trace[i];
    real total = 0.0f;
    real way = 0.0f;
    for (int32_t k = 0; k < FORESIGHT; k++) total += trace[k];
    const real sign = copysignf(1.0f, total);
    for (int32_t k = 0; k < FORESIGHT; k++) way = maximum(way, sign * trace[k] * (k < HALF ? 1.0f : LATE_SHARE_));
    const real onset = crossing(trace, sign, ONSET_SHARE * way);
    s->onset[j][i] = onset;
    s->dead_time[j][i] = bounded(2.0f * onset - crossing(trace, sign, 2.0f * ONSET_SHARE * way), 0.0f, onset);
    s->reach[j][i] = sign * maximum(sign * trace[(int32_t)minimum(2.0f * onset, (real)FORESIGHT - 1.0f)], ONSET_SHARE * way);
    s->climb[j][i] = way / bounded(onset / ONSET_SHARE, 1.0f / ONSET_SHARE, (real)HALF);
    const real seen = SEEN / s->ceiling * minimum(sqrtf(s->noise), sensor_noise(s, i)) / magnitude(s->input_gain[j]);
    s->inverse[j][i] = crossing(trace, -sign, minimum(ONSET_SHARE * way, seen)) < onset;
    s->settles[j][i] = sign * trace[SETTLED_STEP] > SETTLED_SHARE * way;
    s->visible[j][i] = minimum(crossing(trace, 1.0f, seen), crossing(trace, -1.0f, seen));
    bool gathering = true;
    for (int32_t k = 0; k < 3; k++)
        gathering &= sign * trace[(FORESIGHT >> k) - 1] > GATHERING * magnitude(trace[(HALF >> k) - 1]);
    s->gathering[j][i] = gathering;
}

/* Step index % FORESIGHT of the response to actuator index // FORESIGHT. */
static void trace_step_(state *s, int32_t index_) {
    const int32_t j = floored(index_, FORESIGHT);
    const int32_t step = modulo(index_, FORESIGHT);
    if (step == 0) {
        fill(s->trial, 0.0f, STATES);
        blend(s->trial, 1.0f, 1.0f, inlet_table[j], TAPS);
    }
    advance(s, s->trial, s->draft_theta);
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        s->trace[i][step] = s->trial[WIDTH + i];
        if (step == FORESIGHT - 1) sum_up(s, j, i);
    }
}

/* ---- bearings: the little that the supervisor holds true of the plant ---- */

/* A sign that rests on a first model alone may be wrong. It may lead a check, but never the fallback. */
static bool is_sure_of(const state *s, int32_t j) {
    return s->confirmed || direction_table[j] != 0.0f || s->baseline_sign != 0.0f;
}

static void find_fallback(state *s) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const bool up = false;
        const bool down = false;
        s->safe_side[j] = up == down ? 0.0f : up ? 1.0f : -1.0f;
        s->fallback[j] = safe_table[j];
        if (s->safe_side[j] != 0.0f && is_sure_of(s, j)) s->fallback[j] = up ? high_table[j] : low_table[j];
    }
}

static void lose_bearings(state *s) {
    s->confirmed = false;
    s->known = false;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        s->partner[j] = paired_table[j];
        for (int32_t i = 0; i < MEASUREMENTS; i++) {
            s->influence[j][i] = i == paired_table[j] ? PRESUMED_REACH * direction_table[j] : 0.0f;
            s->reaction[j][i] = 0.0f;
            s->mobility[i] = 0.0f;
        }
    }
    find_fallback(s);
}

/* The one with the most influence on measurement i, favouring those in use. */
static int32_t main_actuator(const state *s, int32_t i) {
    int32_t main = 0;
    real most = -1.0f;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real in_use = 1.0f;
        if (in_use * magnitude(s->influence[j][i]) > most) {
            main = j;
            most = in_use * magnitude(s->influence[j][i]);
        }
    }
    return main;
}

static real reaction_steps(const state *s, int32_t i) {
    return maximum(s->reaction[main_actuator(s, i)][i] / (real)s->pace, 1.0f);
}

static bool knows_safe_side(const state *s, int32_t j) {
    return s->safe_side[j] != 0.0f;
}

static void reverse_bearings(state *s, int32_t j) {
    for (int32_t i = 0; i < MEASUREMENTS; i++) s->influence[j][i] = -s->influence[j][i];
    s->signs[j] = -s->signs[j];
    find_fallback(s);
}

/* 1 if measurement i has only a lower limit, -1 if only an upper one, and otherwise 0. */
static real away_from_limit(const state *s, int32_t i) {
    (void)s;
    return (lowest_table[i] > -FAR ? 1.0f : 0.0f) - (highest_table[i] < FAR ? 1.0f : 0.0f);
}

/* By the model last designed for, in ticks. A response that gathers speed has a late onset, and a quick loop. */
static real reaction_of(const state *s, int32_t j, int32_t i) {
    return maximum(minimum(s->onset[j][i], ONSET_LAGS * s->lag[s->nearest]), 1.0f) * (real)s->pace;
}

static real strongest_on(const state *s, int32_t i) {
    real most = 0.0f;
    for (int32_t j = 0; j < ACTUATORS; j++) most = maximum(most, magnitude(s->influence[j][i]));
    return most;
}

static void settle_bearings(state *s) {
    for (int32_t i = 0; i < MEASUREMENTS; i++) s->mobility[i] = strongest_on(s, i);
    find_fallback(s);
}

/* From the model last designed for. */
static void take_bearings(state *s) {
    s->known = true;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        if (direction_table[j] == 0.0f) s->partner[j] = main_measurement(s, j);
        for (int32_t i = 0; i < MEASUREMENTS; i++) {
            s->influence[j][i] = bounded(s->input_gain[j] * s->local_gain[j] * s->reach[j][i], -1e+06f, 1e+06f);
            s->reaction[j][i] = reaction_of(s, j, i);
        }
        if (direction_table[j] * s->influence[j][s->partner[j]] < 0.0f) s->influence[j][s->partner[j]] *= -1.0f;
    }
    settle_bearings(s);
}

/* Whether actuator j is unsafe without measurement i: one is the other's main. Where nothing is known, it is. */
static bool concerns(const state *s, int32_t j, int32_t i) {
    const real size = magnitude(s->influence[j][i]);
    real most = 0.0f;
    for (int32_t other = 0; other < MEASUREMENTS; other++) most = maximum(most, magnitude(s->influence[j][other]));
    return size >= most || size >= strongest_on(s, i);
}

/* A young model's slow modes come and go, and the sign of its long run with them. */
static void count_agreement(state *s) {
    bool agrees = true;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real sign = copysignf(1.0f, s->input_gain[j] * s->reach[j][main_measurement(s, j)]);
        agrees &= sign == s->signs[j];
        s->signs[j] = sign;
    }
    s->agreements = agrees ? lesser(s->agreements + 1, AGREEMENTS) : 0;
}

static void follow_model(state *s) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        for (int32_t i = 0; i < MEASUREMENTS; i++) {
            real size = magnitude(s->influence[j][i]);
            const real time = s->reaction[j][i];
            size = bounded(s->local_gain[j] * magnitude(s->input_gain[j] * s->reach[j][i]), size / STRIDE, size * STRIDE);
            s->influence[j][i] = copysignf(bounded(size, 0.0f, 1e+06f), s->influence[j][i]);
            s->reaction[j][i] = bounded(reaction_of(s, j, i), time / STRIDE, time * STRIDE);
        }
    }
    settle_bearings(s);
}

/* ---- comparison: whether the predictive controller does as well as the baseline did, by what the plant did under each ---- */

static void forget_baseline(state *s) {
    s->baseline_cost = 0.0f;
    s->baseline_worst = 0.0f;
    s->baseline_ticks = 0;
    s->credit = 0.0f;
    s->recovering = 0.0f;
}

/* What removing a unit error may cost. */
static real excuse(const state *s) {
    return EXCUSED_LAGS * minimum(s->lag[s->nearest], 1000.0f) + EXCUSED_STEPS;
}

/* A step's measurement is a mean, so on a ramp it is set against the goal in the middle of the step. */
static real squared_error(const state *s) {
    real square = 0.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const real error = s->error[i] + s->ramp[i] * (0.5f - 0.5f / (real)s->pace);
        square += tracked_table[i] ? weight_table[i] * error * error : 0.0f;
    }
    return square;
}

/* After each step, whoever drives. With no setpoints, what counts is how smooth the output is. */
static real unexcused_cost(state *s) {
    s->credit *= 1.0f - CREDIT_FADING / (excuse(s) + CREDIT_STEPS);
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const bool smooth = magnitude(s->goal_change[i]) <= 2.0f * magnitude(s->ramp[i]); /* a profile that bends has no step in it */
        const real step = smooth ? 0.0f : clip(s->goal_change[i], LARGEST_STEP);
        s->credit += weight_table[i] * step * step * excuse(s);
    }
    const real cost = squared_error(s) + EFFORT * s->moved / (real)s->pace;
    const real excused = minimum(s->credit, cost);
    s->credit -= excused;
    return cost - excused;
}

static void end_tenure(state *s) {
    s->recovering = RECOVERY_LAGS * s->lag[s->nearest];
}

/* The error that a baseline, an operator or a fault leaves is not the controller's doing. */
static void inherit_error(state *s) {
    s->credit = maximum(s->credit, squared_error(s) * excuse(s));
}

/* After each step behind one loop's baseline. Where the gain is positive, a PID's output falls as y rises. */
static void note_reaction(state *s) {
    const real level = share(s, 0, s->baseline[0]);
    s->baseline_mean += GAP_RATE * (level - s->baseline_mean);
    s->error_mean += GAP_RATE * (s->error[0] - s->error_mean);
    if (level > 0.0f && level < 1.0f) {
        const real vote = copysignf(1.0f, (level - s->baseline_mean) * (s->error_mean - s->error[0]));
        s->baseline_sign += VOTE_RATE * (vote - s->baseline_sign);
    }
}

static void note_worst(state *s, real cost) {
    s->baseline_worst = maximum(WORST_MEMORY_ * s->baseline_worst, cost);
}

/* Whether the last model has the sign that the baseline, which works, is not made for. */
static bool opposes_baseline(const state *s) {
    return s->signs[0] * s->baseline_sign < -MAJORITY;
}

static void begin_tenure(state *s, bool guided) {
    s->cusum = 0.0f;
    s->gross_steps = 0.0f;
    s->own_cost = 0.0f;
    s->first_error = sqrtf(squared_error(s));
    inherit_error(s);
    for (int32_t j = 0; j < ACTUATORS; j++) s->usual_gap[j] = guided ? s->level[j] - share(s, j, s->baseline[j]) : 0.0f;
}

static void note_baseline(state *s, real cost) {
    bool faded = true;
    for (int32_t j = 0; j < ACTUATORS; j++) faded &= magnitude(s->offset[j]) < FADED;
    s->recovering = maximum(s->recovering - 1.0f, faded ? 0.0f : 1.0f);
    if (s->recovering == 0.0f) {
        s->baseline_ticks = lesser(s->baseline_ticks + 1, MEMORY);
        s->baseline_cost += (cost - s->baseline_cost) / (real)s->baseline_ticks;
        note_worst(s, cost);
    }
}

/* Whether it has moved against the errors at least as far as the baseline has, since they were last small. */
static bool outdoes_baseline(state *s) {
    real push = 0.0f;
    const real size = noise_band(s);
    real apart = 0.0f;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real gap = s->level[j] - share(s, j, s->baseline[j]);
        if (squared_error(s) <= TOTAL_WEIGHT * size * size) s->usual_gap[j] += GAP_RATE * (gap - s->usual_gap[j]);
        apart = maximum(apart, magnitude(gap));
        for (int32_t i = 0; i < MEASUREMENTS; i++)
            push -= weight_table[i] * s->error[i] * s->influence[j][i] * (gap - s->usual_gap[j]);
    }
    bool timely = true;
    for (int32_t i = 0; i < MEASUREMENTS; i++)
        timely &= (real)s->stalled[i] <= PATIENT_REACTIONS * reaction_steps(s, i);
    return apart < SAME || (push >= 0.0f && timely);
}

/* After each step in charge. */
static bool does_worse(state *s, real cost) {
    const real band = sqrtf(TOTAL_WEIGHT) * noise_band(s);
    const real counted = outdoes_baseline(s) && !s->previewing ? 0.0f : cost;
    const real mean = s->baseline_ticks ? s->baseline_cost : PRESUMED_COST;
    const real worst = s->baseline_ticks ? s->baseline_worst : PRESUMED_WORST;
    const real ratio = minimum(counted / (mean + NOISE_SHARE * band * band + TINY_), CAP);
    s->cusum = bounded(s->cusum + ratio - ALLOWANCE, 0.0f, 2.0f * WORSE);
    const bool gross = sqrtf(counted) > sqrtf(GROSS * worst) + band;
    s->gross_steps = bounded(s->gross_steps + (gross ? 1.0f : -0.5f), 0.0f, FAR);
    const real stray = SIGMAS * minimum(sensor_noise(s, 0), sqrtf(s->noise));
    const bool astray = s->previewing && sqrtf(counted) > sqrtf(worst) + stray;
    const real share_due = s->previewing ? 1.0f : CHANCE_SHARE;
    s->own_cost += (share_due * counted - s->own_cost) / (real)lesser(s->tenure + 1, MEMORY);
    const real fair = mean * (1.0f + SAMPLE_SLACK / sqrtf((real)s->baseline_ticks + 1.0f)) + 0.1f * NOISE_SHARE * band * band;
    const bool lasting = s->tenure > LASTING && s->own_cost > fair;
    return s->cusum > WORSE || s->gross_steps > reaction_steps(s, s->partner[0]) + 2.0f || lasting || astray;
}

/* ---- probing: the experiment ---- */

static void stop_probe(state *s) {
    fill(s->probe_move, 0.0f, ACTUATORS);
    fill(s->probe, 0.0f, ACTUATORS);
}

static void begin_stage(state *s) {
    s->probed = 0;
    stop_probe(s);
    for (int32_t j = 0; j < ACTUATORS; j++) s->until_flip[j] = 0;
}

/* A step is no shorter than a slow sensor's reports, or than a relay's quickest cycle. */
static int32_t least_pace(const state *s) {
    return lesser(greater(s->cadence, LEAST_ON + LEAST_OFF), SLOWEST_PACE);
}

/* Whether the baseline undoes much of the probe within a step. Then the step is slow for this loop already. */
static bool is_cancelled(const state *s) {
    return s->probe_power > 0.0f && s->probe_kept < (1.0f - CANCELLED) * s->probe_power;
}

static void begin_experiment(state *s) {
    s->amplitude = SMALLEST;
    s->searching = false;
    s->ceiling = USUAL * 1.0f;
    s->still = 0;
}

/* Those of the actuators whose answers are the least clear and the most. */
static void scores(const state *s, real *least_out, real *most_out) {
    const real least = answer_score(s, 0);
    const real most = answer_score(s, 0);
    *least_out = least;
    *most_out = most;
}

/* Whether the plant has just moved for the first time. It may be quick, and have been off or in a dead band. */
static bool has_woken(state *s) {
    bool woken = false;
    for (int32_t i = 0; i < (s->dormant ? MEASUREMENTS : 0); i++)
        woken |= magnitude(apart(s, i, s->believed[i], s->idle[i])) > 2.0f * reading_band(s, i) + STILL_BAND;
    s->dormant &= !woken;
    return woken;
}

/* By the model last designed for, and its slowest loop. It is the present pace, if that will do. */
static int32_t fitting_pace(const state *s, bool may_quicken) {
    real lag = s->lag[s->nearest];
    real wait = 0.0f;
    real shows = 0.0f;
    bool hurried = false;
    bool faint = s->late_evidence > LATE_SHARE * s->wald && !s->confirmed; /* the answer comes after the sharp taps end */
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const int32_t i = main_measurement(s, j);
        shows = maximum(shows, s->visible[j][i]);
        wait = maximum(wait, s->visible[j][i] - s->dead_time[j][i]);
        const bool late = s->visible[j][i] > maximum(LONG_WAIT, 2.0f * s->onset[j][i]) && !s->settles[j][i];
        faint |= late && !s->confirmed;
        const bool sharp = s->onset[j][i] - s->dead_time[j][i] < SHARP;
        faint |= sharp && s->dead_time[j][i] > LONG_DELAY; /* the slower taps would blur it */
        hurried |= s->gathering[j][i] && s->visible[j][i] < 2.0f * SHORT_WAIT;
    }
    real longest = LONG_LAG;
    if (is_buffer(s, main_measurement(s, 0))) { /* no pace is too slow for it, and learning again would spoil its job */
        lag = maximum(buffer_lag(s, 0, main_measurement(s, 0)), BEST_LAG);
        longest = BUFFER_LAG;
        hurried |= s->proven;
    }
    hurried |= shows < PROMPT; /* a slow mode in such a model is most likely spurious */
    real factor = 1.0f;
    if ((lag > longest || faint) && !hurried) {
        factor = bounded(maximum(lag, 0.5f * wait) / BEST_LAG, 2.0f, (real)CLIMB);
    } else {
        if (lag < SHORT_LAG && wait < SHORT_WAIT && may_quicken)
            factor = bounded(lag / BEST_LAG, 1.0f / (real)CLIMB, 0.5f);
    }
    return greater(lesser((int32_t)(factor * (real)s->pace + 0.5f), SLOWEST_PACE), least_pace(s));
}

/* Whether each actuator's lasting gain stands clear of its doubt, with the sign that the policy and the draft have.
 *
 * A quick probe is well predicted by a model that has only the start of an inverse response, or half a wave for a
 * dead time. Neither knows the lasting gain. With several measurements the probe is sized for the loudest, and may
 * never show the others' so clearly. */
static bool is_sign_sure(state *s) {
    const real stray = apart(s, 0, s->believed[0], s->idle[0]) / SIGN_STRAY;
    const real ample = s->wald / SIGN_EVIDENCE;
    bool sure = true;
    const real needed = SURE_SIGN * (1.0f - (real)s->probed / SIGN_STEPS - stray * stray - ample * ample);
    for (int32_t j = 0; j < (!s->confirmed ? ACTUATORS : 0); j++) {
        const real sign = s->signs[j] * s->input_gain[j];
        const real error = sqrtf(lasting_variance(s, actuator_bank(s, j), actuator_bank(s, j + 1)));
        const real lasting = copysignf(1.0f, sign) * dot(s->theta[WHOLE * MEASUREMENTS + 0], s->gain_vector, TAPS);
        sure &= direction_table[j] != 0.0f || (lasting > needed * error && sign * s->reach[j][0] > 0.0f);
    }
    return sure;
}

static bool is_far(const state *s) {
    bool far = false;
    for (int32_t i = 0; i < MEASUREMENTS; i++) far |= magnitude(s->error[i]) > FAR_ERROR;
    return far;
}

/* Whether nothing has moved for a long time, though the goal is far and an actuator can do no more. */
static bool is_dead(state *s) {
    bool pushing = s->amplitude >= LARGEST_FAR;
    bool moved = false;
    for (int32_t j = 0; j < ACTUATORS; j++) pushing |= s->pushing[j];
    for (int32_t i = 0; i < MEASUREMENTS; i++)
        moved |= magnitude(apart(s, i, s->believed[i], s->still_at[i])) > 2.0f * reading_band(s, i) + STILL_BAND;
    if (moved || !pushing || !is_far(s)) {
        s->still = 0;
        for (int32_t i = 0; i < MEASUREMENTS; i++) s->still_at[i] = s->believed[i];
    } else {
        s->still = lesser(s->still, STILL_TICKS) + s->pace;
    }
    return s->still > STILL_TICKS;
}

/* Whether it is time to give up on this pace. */
static bool stage_is_over(const state *s, bool guided) {
    real _;
    real most;
    scores(s, &_, &most);
    const int32_t stage = guided ? GUIDED_STAGE : s->pace > 1 ? STAGE : FIRST_STAGE;
    if ((direction_table[0] != 0.0f || s->confirmed) && s->wald > PROMISING) { /* the approach to the setpoint has shown much already */
        most = maximum(most, FAINT);
    }
    (void)_;
    return s->probed > (most < FAINT && s->repacings == 0 ? stage : most < CLEAR ? PATIENCE * stage : LONGEST_STAGE);
}

/* A probe does little harm beside an error that is already large, and the plant may need much to move at all. */
static void raise_ceiling(state *s, bool guided) {
    if (is_far(s) && !guided && direction_table[0] == 0.0f) {
        for (int32_t i = 0; i < (s->searching ? 0 : MEASUREMENTS); i++) {
            s->idle[i] = s->believed[i];
            s->dormant = true;
        }
        s->searching = true;
        s->ceiling = minimum(RAISE_FAR * s->ceiling, LARGEST_FAR);
    } else {
        s->ceiling = maximum(s->ceiling, minimum(RAISE_NEAR * s->ceiling, guided ? LARGEST_GUIDED : LARGEST_NEAR));
    }
}

/* Whether a measurement would reach a limit by drifting as far again, twice over. */
static bool nears_limit(const state *s) {
    (void)s;
    const bool near = false;
    return near;
}

/* The amplitude that is heard beside the starter's own moves, and does little harm beside them. */
static real beside_starter(state *s) {
    real stray = 0.0f;
    for (int32_t j = 0; j < ACTUATORS; j++) stray = maximum(stray, magnitude(s->level[j] - s->probe[j] - s->habit[j]));
    s->starter_stray += STRAY_RATE * (stray - s->starter_stray);
    return minimum(STRAY_SHARE * s->starter_stray, LARGEST_NEAR);
}

static void size_probe(state *s, bool guided, bool starting) {
    const real growth = nears_limit(s) ? RETREAT : guided ? GROWTH_GUIDED : GROWTH_ALONE;
    const real grown = maximum(s->amplitude, SMALLEST) * growth;
    s->amplitude = minimum(grown, s->ceiling);
    real least;
    real _;
    scores(s, &least, &_);
    if (least > FAINT && !(s->searching && is_far(s))) {
        real answer = 1e-12f;
        for (int32_t j = 0; j < ACTUATORS; j++) {
            for (int32_t i = 0; i < MEASUREMENTS; i++)
                answer += strength(s, s->theta[WHOLE * MEASUREMENTS + i], j) * s->input_gain[j] * s->input_gain[j] / (real)ACTUATORS;
        }
        s->amplitude = minimum(s->amplitude, AUDIBLE * sqrtf(s->noise / answer));
    }
    if (starting) s->amplitude = maximum(s->amplitude, minimum(beside_starter(s), grown));
    (void)_;
}

/* Steps between two flips. */
static real longest_wave(const state *s) {
    return minimum(FIRST_HOLD + HOLD_GROWTH * (real)s->probed, (real)LONGEST_FLIP);
}

/* The waves lengthen through a stage, so they meet those of the next. `starting` is whether the starter drives. */
static void next_probe(state *s, bool guided, bool starting) {
    for (int32_t i = 0; i < (s->probed || s->searching ? 0 : MEASUREMENTS); i++) s->idle[i] = s->believed[i];
    s->probed = lesser(s->probed + 1, 10000);
    size_probe(s, guided, starting);
    for (int32_t j = 0; j < ACTUATORS; j++) {
        if (s->until_flip[j] <= 1) {
            s->side[j] = -s->side[j];
            s->until_flip[j] = (int32_t)(longest_wave(s) * powf(SHORTEST_SHARE, uniform(s)) + 0.5f);
        } else {
            s->until_flip[j] -= 1;
        }
        const real probe = s->probed > LISTEN ? s->amplitude * s->side[j] : 0.0f;
        s->probe_move[j] = probe - s->probe[j];
        s->probe[j] = probe;
    }
}

/* Whether a probe that grew large, since the goal was far, has now taken a measurement past it. */
static bool has_crossed(const state *s) {
    bool crossed = false;
    for (int32_t i = 0; i < (s->searching ? MEASUREMENTS : 0); i++) {
        const real way = apart(s, i, s->goal[i], s->idle[i]);
        crossed |= magnitude(way) > FAR_ERROR && way * apart(s, i, s->accepted[i], s->goal[i]) > 0.0f;
    }
    return crossed;
}

/* Whether the model turns round later than the probe has shown, as one with a spurious slow mode does. */
static bool is_sign_untested(const state *s) {
    bool untested = false;
    for (int32_t j = 0; j < (!s->confirmed ? ACTUATORS : 0); j++) {
        const int32_t i = main_measurement(s, j);
        untested |= s->inverse[j][i] && direction_table[j] == 0.0f && longest_wave(s) < TESTED_ONSETS * s->onset[j][i];
    }
    return untested;
}

/* ---- lookahead: the next move, by model predictive control (MPC) in the closed-loop paradigm ---- */

/* After the prediction, which leaves the regressor in `local`. */
static void find_innovations(state *s) {
    for (int32_t c = 0; c < CAPACITY; c++) s->forecast_share[c] = c < s->n ? s->attention[c] : 0.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        real predicted = 0.0f;
        for (int32_t c = 0; c < s->n; c++) {
            if (s->attention[c] > 0.0f)
                predicted += s->attention[c] * dot(s->policy_theta[c * MEASUREMENTS + i], s->local, TAPS);
        }
        s->innovation[i] = s->designed ? bounded(s->change[i] - predicted, -HUGE, HUGE) : 0.0f;
        push(s, s->innovations, i * MEASURED_TAPS, MEASURED_TAPS, s->ignored[i] ? 0.0f : s->innovation[i]);
    }
}

static void blend_policies(state *s) {
    const real calm = s->calm_center == s->nearest ? s->calm : 0.0f;
    real keep = 0.0f;
    for (int32_t policy = 0; policy < POLICIES; policy++) {
        const real share = policy == CAPACITY ? calm : policy < s->n ? s->attention[policy] * (1.0f - calm) : 0.0f;
        s->blend_share[policy] = share;
        if (share > 0.0f) {
            for (int32_t j = 0; j < ACTUATORS; j++)
                state_blend(s, s->law_feedback[j], keep, share, s->policy_feedback[policy * ACTUATORS + j]);
            blend(s->law_filter, keep, share, s->policy_filter[policy], MEASURED_TAPS);
            keep = 1.0f;
        }
    }
}

/* The state that the policies act on. Where the gain is uncertain, it is taken to be high.
 *
 * Near a limit it aims short, so that an overshoot would still be inside. */
static void find_situation(state *s, real largest_error) {
    real wariness = s->wariness;
    if (s->uncertainty > 0.0f) {
        const real age = (real)s->tenure / NEW_STEPS * ((real)s->tenure / NEW_STEPS);
        const real new = 0.0f;
        wariness *= expf(UNCERTAIN_WARINESS * sqrtf(s->uncertainty) + new);
        (void)age;
    }
    for (int32_t j = 0; j < ACTUATORS; j++) {
        s->wary_gain[j] = s->local_gain[j] * wariness;
        s->move_scale[j] = 1.0f / (s->input_gain[j] * s->wary_gain[j]);
    }
    assign(s->situation, s->history, TAPS);
    amplify(s, s->situation, s->wary_gain);
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        real error = clip(s->error[i], largest_error);
        error += partial_dot(s->law_filter, s->innovations + i * MEASURED_TAPS, 0, MEASURED_TAPS);
        if (s->previewing) { /* the policy heads for the last goal in sight, and departures make up the rest */
            error -= s->preview[i][HORIZON - 1];
        }
        s->situation[WIDTH + i] = s->ignored[i] ? 0.0f : error;
    }
}

/* What a plan needs besides: the models, and the closed loop's answers to departures. */
static void blend_answers(state *s) {
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        fill(s->law_theta[i], 0.0f, TAPS);
        fill(s->outcome[i], 0.0f, ANSWERS_);
    }
    for (int32_t j = 0; j < ACTUATORS; j++) fill(s->sway[j], 0.0f, MOVES);
    for (int32_t policy = 0; policy < POLICIES; policy++) {
        const real share = s->blend_share[policy];
        if (share > 0.0f) {
            for (int32_t i = 0; i < MEASUREMENTS; i++) {
                blend(s->law_theta[i], 1.0f, share, s->policy_theta[policy * MEASUREMENTS + i], TAPS);
                for (int32_t k = 0; k < ANSWERS_; k++)
                    s->outcome[i][k] += share * s->answer[policy * MEASUREMENTS + i][k];
            }
            for (int32_t j = 0; j < ACTUATORS; j++) {
                for (int32_t step = 0; step < AHEAD; step++) {
                    for (int32_t other = 0; other < ACTUATORS; other++) {
                        const real sway = share * s->move_scale[j] * s->leeway[(policy * AHEAD + step) * ACTUATORS + j][other];
                        s->sway[j][(AHEAD - 1 - step) * ACTUATORS + other] += sway;
                    }
                }
            }
        }
    }
}

/* The departure that the preview asks for in this step. */
static void anticipate(state *s, int32_t step) {
    for (int32_t other = 0; other < ACTUATORS; other++) {
        real departure = 0.0f;
        for (int32_t i = 0; i < MEASUREMENTS; i++) {
            real weight = s->ignored[i] ? 0.0f : weight_table[i];
            for (int32_t k = 0; k < HORIZON - 1 - step; k++) {
                const real change = s->preview[i][step + k] - s->preview[i][HORIZON - 1];
                departure += weight * change * s->outcome[i][(HORIZON - 1 - k) * ACTUATORS + other];
                weight *= ROOT_DISCOUNT * ROOT_DISCOUNT;
            }
        }
        s->anticipation[other] = departure;
    }
}

/* Leave the moves from the state in `course` in `on_moves`, and add them to the path. */
static void plan_move(state *s, int32_t step) {
    if (s->previewing) anticipate(s, step);
    for (int32_t j = 0; j < ACTUATORS; j++) {
        real move = state_dot(s, s->law_feedback[j], s->course);
        if (s->previewing) {
            const real *first = s->sway[j] + (AHEAD - 1) * ACTUATORS;
            move += partial_dot(first, s->anticipation, 0, ACTUATORS) / s->move_scale[j];
        }
        s->on_moves[j] = move == move ? bounded(move, -HUGE, HUGE) : 0.0f;
        if (step < AHEAD) {
            const real before = step ? s->path[(step - 1) * ACTUATORS + j] : 0.0f;
            s->path[step * ACTUATORS + j] = before + s->move_scale[j] * s->on_moves[j];
        }
    }
}

/* Simulate the closed loop from its first move on. */
static void foresee(state *s, int32_t steps) {
    for (int32_t step = 0; step < steps; step++) {
        if (step) plan_move(s, step);
        for (int32_t j = 0; j < ACTUATORS; j++) blend(s->course, 1.0f, s->on_moves[j], inlet_table[j], TAPS);
        advance(s, s->course, s->law_theta);
        for (int32_t i = 0; i < MEASUREMENTS; i++)
            s->forecast[i][step] = s->course[WIDTH + i] - s->situation[WIDTH + i];
    }
}

/* Leave the best level of each actuator, between `floor` and `roof`, in `proposal`. */
static void look_ahead(state *s, real largest_error) {
    blend_policies(s);
    find_situation(s, largest_error);
    if (s->previewing) blend_answers(s);
    state_assign(s, s->course, s->situation);
    plan_move(s, 0);
    find_bounds(s);
    const int32_t steps = may_press(s);
    if (steps) {
        if (!s->previewing) blend_answers(s);
        foresee(s, steps);
        constrain(s, steps);
    } else {
        release_constraints(s);
    }
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real move = bounded(s->path[j], s->least[j], s->most[j]);
        s->proposal[j] = bounded(uncurve(s, j, curve(s, j, s->level[j]) + move), 0.0f, 1.0f);
    }
}

/* ---- monitors: signs that a loop may be broken ---- */

/* The loop has passed a check.
 *
 * A probe that is still slipping can pass one by chance. So after the first, the open-loop run goes on, and if the
 * error does not fall it leads to another. */
static void acquit(state *s, int32_t i) {
    if (s->passes[i] || s->safe_side[main_actuator(s, i)] == 0.0f) {
        anchor_at_plant(s, i);
        forget_hidden(s, i);
    }
    s->grace[i] = reaction_steps(s, i);
    s->stalled[i] = lesser(s->stalled[i], 1);
    s->passes[i] = lesser(s->passes[i] + 1, MOST_PASSES);
}

static void run_open_loop(state *s, int32_t i) {
    const real own = partial_dot(s->policy_theta[s->nearest * MEASUREMENTS + i], s->deviation, i * MEASURED_TAPS, (i + 1) * MEASURED_TAPS);
    const real departure = s->known ? bounded(own - s->innovation[i], -FURTHEST, FURTHEST) : 0.0f;
    push(s, s->deviation, i * MEASURED_TAPS, MEASURED_TAPS, departure);
    s->promised[i] = clip(s->promised[i] + s->change[i] + departure, FURTHEST);
    s->stalled[i] = lesser(s->stalled[i] + 1, LONGEST_HOLD);
}

/* `before` is the promise of a step ago. */
static int32_t promise_sign(const state *s, int32_t i, real band, real before) {
    (void)before;
    const real heading = copysignf(1.0f, -s->error[i]);
    const real promise = heading * s->promised[i];
    real allowed = maximum(PROMISE, PROMISE_REACHES * s->mobility[i]) + PROGRESS * band;
    if (!knows_safe_side(s, main_actuator(s, i))) { /* there is no hurry, and a slow loop promises much under a load */
        allowed = allowed - SETBACKS * s->setback[i];
    }
    return promise > allowed ? PROMISED : SOUND_LOOP;
}

/* After each step of a check: whether the plant may be reaching its limit unseen. */
static bool is_endangered(state *s, int32_t i) {
    const real before = s->promised[i];
    const bool hidden = false;
    run_open_loop(s, i);
    return hidden || promise_sign(s, i, noise_band(s), before) == DANGER;
}

/* Or absent, which tells as much. A simulation with no noise at all may come to rest. */
static bool is_noisy(const state *s, int32_t i) {
    return s->silence > 0 || (s->jitter[i] > (s->known && !knows_safe_side(s, main_actuator(s, i)) ? NOISY : DITHERED) * s->grain && s->jitter[i] > LEAST_JITTER);
}

/* Friction and a coarse sensor also hold a reading for a while, so a small promise only stops learning. */
static int32_t frozen_sign(const state *s, int32_t i, real band) {
    if (!is_held(s, i)) return SOUND_LOOP;
    const real overlong = overlong_hold(s, i);
    if ((real)s->held[i] > overlong && (real)s->stalled[i] * (real)s->pace > overlong && is_noisy(s, i)) return FROZEN;
    return magnitude(s->promised[i] - s->promised_at_change[i]) > PROGRESS * band ? UNSURE : SOUND_LOOP;
}

/* After each step. Return the gravest sign on measurement i. */
static int32_t watch_response(state *s, int32_t i) {
    const real band = noise_band(s);
    const bool changed = s->held[i] < s->pace;
    const real before = s->promised[i];
    const bool hidden = false;
    const real delivered = s->heading[i] * apart(s, i, s->believed[i], s->anchor[i]);
    s->setback[i] = minimum(s->setback[i], delivered);
    const bool met = s->heading[i] * s->error[i] >= -band;
    if (changed && (met || delivered - s->setback[i] > PROGRESS * band)) {
        if (magnitude(s->error[i]) <= band) s->passes[i] = 0;
        s->grace[i] = 0.0f;
        anchor_at_plant(s, i);
        return hidden ? DANGER : SOUND_LOOP;
    }
    run_open_loop(s, i);
    if (changed) s->promised_at_change[i] = s->promised[i];
    const int32_t frozen = frozen_sign(s, i, band);
    int32_t promise = promise_sign(s, i, band, before);
    s->grace[i] = maximum(s->grace[i] - 1.0f, 0.0f);
    if (s->grace[i] > 0.0f) return UNSURE;
    if (hidden) return DANGER;
    s->suspected[i] = promise > UNSURE ? lesser(s->suspected[i] + 1, LONGEST_HOLD) : 0;
    if (promise > UNSURE && is_held(s, i) && !knows_safe_side(s, main_actuator(s, i)))
        promise = (real)s->suspected[i] > BREAKAWAY_REACTIONS * reaction_steps(s, i) ? promise : UNSURE;
    if (promise > UNSURE || frozen > UNSURE) return promise > UNSURE ? promise : frozen;
    const real wait = (STALL_REACTIONS * maximum(reaction_steps(s, i), s->lag[s->nearest]) + STALL_STEPS) * (real)((int32_t)1 << s->passes[i]);
    const int32_t j = main_actuator(s, i);
    const bool hard = s->safe_side[j] * (s->level[j] - s->habit[j]) < (s->known ? -RUNAWAY_PUSH : 0.0f) || (s->pushing[j] && s->safe_side[j] * (s->level[j] - 0.5f) < 0.0f);
    const bool runaway = hard && s->setback[i] < -RUNAWAY;
    if (runaway && (real)s->stalled[i] > RUNAWAY_REACTIONS * reaction_steps(s, i) * (real)((int32_t)1 << s->passes[i]))
        return PROMISED;
    if ((real)s->stalled[i] > wait && s->pushing[j] && magnitude(s->error[i]) > PROGRESS * band) return STALLED;
    return greater(frozen, promise);
}

static void end_half_cycle(state *s, int32_t i, real band) {
    real *peak = s->swing_peak[i];
    real *length = s->swing_length[i];
    bool large = peak[0] > LARGE_SWING * maximum(s->mobility[i], 1.0f) || s->stroke[i][1] - s->stroke[i][0] > LARGE_STROKE;
    large &= peak[0] > maximum(SWING_BANDS * band, s->tolerated[i]);
    bool regular = magnitude(length[0] - length[2]) <= IRREGULAR * length[0] + 1.0f;
    regular &= length[0] <= SLOWEST_SWING * maximum(reaction_steps(s, i), s->lag[s->nearest]);
    if (large && regular && peak[0] > SUSTAINED * peak[2]) {
        s->swings[i] += 1.0f;
    } else if (peak[0] > maximum(WILD_SWING * maximum(s->mobility[i], 1.0f), s->tolerated[i])) {
        s->swings[i] += IRREGULAR_SWING;
    } else {
        s->swings[i] *= 0.5f;
    }
    s->swings[i] = minimum(s->swings[i], (real)SWINGS);
    for (int32_t k = 2; k > 0; k--) {
        peak[k] = peak[k - 1];
        length[k] = length[k - 1];
    }
    peak[0] = 0.0f;
    length[0] = 0.0f;
    s->stroke[i][0] = 1.0f;
    s->stroke[i][1] = 0.0f;
}

/* After each step. H\xe4gglund, Control Engineering Practice 3(11), 1995, has the like for a PID. */
static bool watch_swings(state *s, int32_t i) {
    const real band = noise_band(s);
    const real error = s->error[i];
    const real level = s->level[main_actuator(s, i)];
    if (magnitude(error) > band && error * s->swing_side[i] <= 0.0f) {
        s->swing_side[i] = copysignf(1.0f, error);
        end_half_cycle(s, i, band);
    }
    if (s->goal_change[i] != 0.0f) s->swings[i] = 0.0f;
    s->swing_peak[i][0] = maximum(s->swing_peak[i][0], magnitude(error));
    s->swing_length[i][0] = minimum(s->swing_length[i][0] + 1.0f, FURTHEST);
    s->stroke[i][0] = minimum(s->stroke[i][0], level);
    s->stroke[i][1] = maximum(s->stroke[i][1], level);
    return s->swings[i] == (real)SWINGS;
}

/* ---- loop_break: a loop break alarm, as on a panel controller, for the time before there are bearings ---- */

/* After each step. */
static real ground_gained(state *s, int32_t i) {
    const real ground = s->foothold_way[i] * apart(s, i, s->believed[i], s->foothold[i]);
    if (ground < 0.0f) s->foothold[i] = s->believed[i];
    return ground;
}

/* Quick motion widens the one band, and a young model's misses the other. */
static real early_band(const state *s, int32_t i) {
    return minimum(reading_band(s, i), noise_band(s));
}

/* After each step of a check or of the alarm. Once it has been retried, only a gain will do. */
static bool has_answered(state *s, int32_t i) {
    const real allowed = STEEPER * maximum(s->stall_fall[i], 0.0f) * (real)s->pace / (s->stall_ticks[i] + 1.0f);
    const real fall = s->steeper_fall[i] - s->foothold_way[i] * s->change[i] - allowed;
    s->steeper_fall[i] = s->retries <= 1 ? bounded(fall, 0.0f, FURTHEST) : 0.0f;
    const bool thawed = s->broken[i] == STUCK && s->held[i] < s->pace;
    return maximum(ground_gained(s, i), s->steeper_fall[i]) > GROUND + PROGRESS * early_band(s, i) || thawed;
}

/* The fallback, for a check; and for a retry, the end that is furthest from it. */
static real break_level(const state *s, int32_t i) {
    const int32_t j = main_actuator(s, i);
    const real safe = share(s, j, s->fallback[j]);
    return !s->unanswered[i] ? safe : safe > 0.5f ? 0.0f : 1.0f;
}

static real push_of(const state *s, int32_t j, real level) {
    return magnitude(level - share(s, j, s->fallback[j]));
}

/* How long either lasts. */
static real break_ticks(const state *s, int32_t i) {
    const int32_t j = main_actuator(s, i);
    const real travel = (high_table[j] - low_table[j]) / rate_table[j];
    if (s->unanswered[i])
        return maximum(s->usual_effort[i] / push_of(s, j, break_level(s, i)), maximum(travel, (real)s->pace));
    return BREAK_WAIT * maximum(s->stall_ticks[i], minimum((real)s->held[i], overlong_hold(s, i))) + travel;
}

static void take_foothold(state *s, int32_t i) {
    s->foothold[i] = s->believed[i];
    s->foothold_way[i] = copysignf(1.0f, -s->error[i]);
    s->foothold_level[i] = s->level[main_actuator(s, i)];
    s->stall_ticks[i] = 0.0f;
    s->stall_effort[i] = 0.0f;
    s->stall_fall[i] = 0.0f;
    s->steeper_fall[i] = 0.0f;
}

/* A loop that was sound after all is given twice as long. */
static void pass_break(state *s, int32_t i) {
    if (s->broken[i] == SPENT && !s->unanswered[i])
        s->usual_effort[i] = minimum(2.0f * s->usual_effort[i], LONGEST_STALL);
    take_foothold(s, i);
}

/* With no safe side, the fallback is still the safer if the driver has left it to bring a reading near a limit. */
static bool may_cut(const state *s, int32_t i, int32_t j) {
    const bool leaving = push_of(s, j, s->level[j]) >= push_of(s, j, s->foothold_level[i]);
    return knows_safe_side(s, j) || (leaving && s->foothold_way[i] * away_from_limit(s, i) < 0.0f);
}

/* After each step. */
static bool seems_broken(state *s, int32_t i) {
    const int32_t j = main_actuator(s, i);
    const real band = early_band(s, i);
    const real ground = ground_gained(s, i);
    const real to_go = -s->foothold_way[i] * s->error[i];
    const bool frozen = (real)s->held[i] > overlong_hold(s, i);
    if (ground > GROUND + PROGRESS * band || to_go <= (s->held[i] < s->pace ? band : 0.0f)) {
        if (ground > GROUND && s->stall_effort[i] > s->usual_effort[i]) {
            const real rate = s->usual_effort[i] > 0.0f ? USUAL_RATE_ : 1.0f;
            s->usual_effort[i] += rate * (s->stall_effort[i] - s->usual_effort[i]);
        }
        take_foothold(s, i);
    }
    const real push = push_of(s, j, s->level[j]);
    const bool hard = s->pushing[j] || push > push_of(s, j, s->foothold_level[i]) + s->amplitude + RUNAWAY_PUSH;
    if ((hard && to_go > RUNAWAY) || (frozen && to_go > band) || s->usual_effort[i] == 0.0f) {
        s->stall_ticks[i] = minimum(s->stall_ticks[i] + (real)s->pace, LONGEST_STALL);
        s->stall_effort[i] = minimum(s->stall_effort[i] + push * (real)s->pace, LONGEST_STALL);
        s->stall_fall[i] = clip(s->stall_fall[i] - s->foothold_way[i] * s->change[i], FURTHEST);
    }
    const bool spent = s->usual_effort[i] > 0.0f && s->stall_effort[i] > BREAK_EFFORTS * s->usual_effort[i];
    const bool stuck = frozen && !s->silence && is_noisy(s, i);
    s->broken[i] = !may_cut(s, i, j) ? 0 : spent ? SPENT : stuck ? STUCK : 0;
    return s->broken[i] != 0;
}

/* ---- checks: brief experiments that tell a broken loop from a sound one under a load ---- */

/* After a cycle's wait, it measures how far the next cycle goes and comes back. */
static int32_t judge_hold(state *s) {
    const int32_t i = s->checked;
    real *sums = s->check_sums;
    if (s->check_age > s->window) {
        sums[0] = clip(sums[0] + s->change[i], FURTHEST);
        sums[1] = minimum(sums[1], sums[0]);
        sums[2] = maximum(sums[2], sums[0]);
    }
    if (s->check_age < 2 * s->window) return PENDING;
    return sums[2] - sums[1] - magnitude(sums[0]) < 0.5f * s->swing_peak[i][1] ? OWN_SWINGS : LOAD_SWINGS;
}

/* Whether the reading has stayed the same since the check began. */
static bool is_unchanged(const state *s) {
    return s->held[s->checked] >= s->check_age * s->pace;
}

static int32_t judge_break(state *s) {
    if (has_answered(s, s->checked)) return ANSWERS__;
    return s->check_age < s->window ? PENDING : is_unchanged(s) ? SILENT : UNCLEAR;
}

/* Whether a push away from the user's own level of rest, on an unconfirmed sign, has sent the plant the other way.
 *
 * A load that coincides with the first probes can teach the wrong sign, and so the wrong safe side. */
static bool refutes_bearings(const state *s) {
    const int32_t j = s->tested;
    const real push = s->level[j] - s->habit[j];
    const real rest = share(s, j, safe_table[j]);
    const bool outwards = magnitude(push) > RUNAWAY_PUSH && magnitude(s->level[j] - rest) > magnitude(s->habit[j] - rest);
    const real way = copysignf(1.0f, push * s->influence[j][s->checked]) * s->check_way;
    return outwards && way < -FURTHEST_WAY && s->known && !s->confirmed && direction_table[j] == 0.0f;
}

static real trend_rate(const state *s, int32_t i) {
    return 1.0f / (1.0f + 0.5f * reaction_steps(s, i));
}

/* A band-pass filter about the frequency of a check. Return the square of what it passes. */
static real follow_trend(state *s, int32_t i) {
    const real rate = trend_rate(s, i);
    s->trend[i][0] += rate * (s->change[i] - s->trend[i][0]);
    s->trend[i][1] += 0.5f * rate * (s->trend[i][0] - s->trend[i][1]);
    return (s->trend[i][0] - s->trend[i][1]) * (s->trend[i][0] - s->trend[i][1]);
}

/* With no model, the bearings foresee a steady slope that begins half a reaction time after each move. */
static void gather_rough_answer(state *s) {
    const int32_t i = s->checked;
    real *sums = s->check_sums;
    const real reactions = reaction_steps(s, s->checked);
    const real rate = trend_rate(s, s->checked);
    const int32_t window = floored(s->check_age - 1 - lesser((int32_t)(0.5f * reactions), s->window) + 2 * s->window, s->window);
    const real slope = s->influence[s->tested][i] * (s->check_levels[window & 1] - s->check_levels[1]) / reactions;
    s->check_means[0] += rate * (clip(slope, FURTHEST) - s->check_means[0]);
    s->check_means[1] += 0.5f * rate * (s->check_means[0] - s->check_means[1]);
    sums[3] += follow_trend(s, i);
    const real foreseen = s->check_means[0] - s->check_means[1];
    const real found = s->trend[i][0] - s->trend[i][1];
    sums[0] += foreseen * foreseen;
    sums[1] += foreseen * found;
    sums[2] += found * found;
}

static bool is_louder(const state *s, int32_t steps) {
    const real flicker = trend_rate(s, s->checked) * noise_band(s) / SIGMAS;
    return s->check_sums[3] > LOUDER * (real)steps * (s->stir[s->checked] + flicker * flicker);
}

static int32_t judge_rough_answer(const state *s) {
    const real *sums = s->check_sums;
    if (s->check_age < (is_unchanged(s) ? 1 : ROUND) * s->window) return PENDING;
    if (sums[1] > WEAK_GAIN * sums[0] && sums[1] * sums[1] > ROUGH_FIT * sums[0] * sums[2]) return ANSWERS__;
    return is_louder(s, s->check_age) ? DIFFERS : UNCLEAR;
}

static void gather_answer(state *s) {
    const int32_t i = s->checked;
    const int32_t j = s->tested;
    real *sums = s->check_sums;
    real foreseen = clip(foreseen_effect(s, i, actuator_bank(s, j), actuator_bank(s, j + 1)), FURTHEST);
    real found = foreseen + s->innovation[i];
    real rate = s->check_age == 1 ? 1.0f : maximum(2.0f / ((real)s->window + 2.0f), 1.0f / (real)s->check_age);
    s->check_means[0] += rate * (foreseen - s->check_means[0]);
    s->check_means[1] += rate * (found - s->check_means[1]);
    rate = 1.0f / (1.0f + SMOOTHING * (real)s->window);
    s->check_means[2] += rate * (foreseen - s->check_means[0] - s->check_means[2]);
    s->check_means[3] += rate * (found - s->check_means[1] - s->check_means[3]);
    foreseen = s->check_means[2];
    found = s->check_means[3];
    sums[0] += foreseen * foreseen;
    sums[1] += foreseen * found;
    sums[2] += found * found;
    sums[3] += follow_trend(s, i);
}

static void clear_sums(state *s) {
    fill(s->check_sums, 0.0f, 4);
}

/* Faint answers add up over the checks of a loop that seems broken. */
static void note_hint(state *s, real sureness) {
    s->hint = s->blind[s->checked] ? bounded(HINT_MEMORY_ * (s->hint + SURE * sureness), -HINTS, HINTS) : 0.0f;
}

/* A round that decides nothing is dropped, with whatever upset it. Only a later one may find a weak answer. */
static int32_t judge_answer(state *s) {
    const real *sums = s->check_sums;
    const int32_t age = modulo(s->check_age - 1, ROUND * s->window) + 1;
    const int32_t windows = age / s->window;
    const int32_t rounds = floored(s->check_age - 1, ROUND * s->window);
    const real gain = sums[1] / (sums[0] + TINY_);
    const real error = SURE * sqrtf(maximum(s->noise, (sums[2] - gain * sums[1]) / (real)age) / (sums[0] + TINY_));
    const real clear = maximum(SOUND_GAIN, error);
    const bool close = gain * sums[1] > CLOSE_FIT * sums[2] && magnitude(gain) < HIGHEST_GAIN;
    const int32_t fewest = s->sign == DANGER && gain * sums[1] < TIGHT_FIT * sums[2] ? 2 : 1;
    if (gain > clear && windows >= (close ? fewest : ROUND)) return ANSWERS__;
    if (windows < (is_unchanged(s) ? 1 : ROUND) || age % s->window != 0) return PENDING;
    if (gain < -clear && close) return REVERSED;
    const bool hinted = gain > error || s->hint + SURE * gain / error > HINTS;
    if (gain > WEAK_GAIN && hinted && (rounds > 0 || s->blind[s->checked])) return CHANGED;
    const bool lively = sums[2] > LIVELY * sums[0] + LOUDER * (real)age * s->noise;
    if (lively && !knows_safe_side(s, s->tested)) { /* an alarm would only stop it learning what has changed */
        return CHANGED;
    }
    const bool silent = 1.0f - gain > maximum(1.0f - SOUND_GAIN, error) && gain < maximum(WEAK_GAIN, 0.4f * error);
    if (!silent && (windows < ROUND || (rounds + 1 < ROUNDS && !s->blind[s->checked]))) {
        if (windows == ROUND) clear_sums(s);
        return PENDING;
    }
    note_hint(s, gain / error);
    if (is_louder(s, age)) return DIFFERS;
    return silent ? SILENT : UNCLEAR;
}

/* After each step of a check. Return its verdict. */
static int32_t continue_check(state *s) {
    s->check_age += 1;
    if (s->sign == SWINGING) return judge_hold(s);
    if (s->nudging || s->doubted[s->checked])
        return s->check_age >= s->window || !s->nudging || !s->doubted[s->checked] ? VOID : PENDING;
    if (s->sign == LOOP_BREAK) return judge_break(s);
    s->check_way = clip(s->check_way + s->change[s->checked], FURTHEST);
    if (s->learning && !s->was_frozen && !s->blind[s->checked] && refutes_bearings(s)) return REFUTED;
    if (s->was_frozen && magnitude(s->check_way) > PROGRESS * noise_band(s)) { /* it was only held, by friction perhaps */
        return ANSWERS__;
    }
    if (!s->known) {
        gather_rough_answer(s);
        return judge_rough_answer(s);
    }
    gather_answer(s);
    if (magnitude(s->check_way) > FURTHEST_WAY && s->check_sums[1] > 0.0f && !knows_safe_side(s, s->tested))
        return ANSWERS__; /* an integrating plant must not be left open loop any longer */
    return judge_answer(s);
}

/* Set `check_levels`. Return the steps in a window. */
static real plan_moves(state *s, int32_t i, int32_t j, int32_t sign) {
    const real level = s->level[j];
    const real influence = magnitude(s->influence[j][i]);
    real stroke = NUDGE;
    real window = NUDGE_STEPS * (real)((int32_t)1 << s->retries);
    if (s->reaction[j][i] > 0.0f) {
        const real answer = (CHECK_BANDS * noise_band(s) + LEAST_ANSWER) * (s->blind[i] ? 1.0f + BOLDER * (real)s->retries : 1.0f);
        const real needed = minimum(answer, maximum(MOST_ANSWER, PROGRESS * noise_band(s))) / (influence + 1e-09f);
        stroke = bounded(needed, LEAST_STROKE, MOST_STROKE);
        window = maximum(WINDOW * reaction_steps(s, i), SHORTEST_WINDOW) * bounded(needed / stroke, 1.0f, MOST_STRETCH);
    }
    real safe = knows_safe_side(s, j) ? share(s, j, s->fallback[j]) : 0.5f;
    real way = copysignf(1.0f, (magnitude(safe - level) >= stroke ? safe : 0.5f) - level);
    const bool lopsided = knows_safe_side(s, j) || level < stroke || level > 1.0f - stroke;
    real first = lopsided ? stroke : 0.5f * stroke;
    if ((sign == PROMISED || sign == DANGER) && knows_safe_side(s, j)) { /* undo the push that got no answer */
        safe = maximum(s->safe_side[j], 0.0f);
        const real back = (s->safe_side[j] != 0.0f ? safe : s->habit[j]) - level;
        if (magnitude(back) > stroke) {
            way = copysignf(1.0f, back);
        } else {
            if (s->safe_side[j] != 0.0f) way = s->safe_side[j];
        }
        first = maximum(first, way * back + 0.5f * stroke);
    }
    s->check_levels[0] = bounded(level + way * first, 0.0f, 1.0f);
    s->check_levels[1] = bounded(s->check_levels[0] - way * stroke, 0.0f, 1.0f);
    return maximum(window, stroke * ((high_table[j] - low_table[j]) / rate_table[j]) / (real)s->pace);
}

static void begin_check(state *s, int32_t i, int32_t sign) {
    const int32_t j = main_actuator(s, i);
    s->checking = true;
    s->checked = i;
    s->tested = j;
    s->check_age = 0;
    s->check_way = 0.0f;
    s->check_setback = -s->setback[i];
    s->sign = sign;
    s->nudging = s->doubted[i] > 0;
    s->was_frozen = is_held(s, i) && !s->blind[i];
    real window = maximum(s->swing_length[i][1] + s->swing_length[i][2], HOLD_REACTIONS * reaction_steps(s, i));
    if (s->sign == SWINGING) {
        s->check_levels[0] = s->habit[j];
        s->check_levels[1] = s->habit[j];
    } else if (s->sign == LOOP_BREAK) {
        s->check_levels[0] = break_level(s, i);
        s->check_levels[1] = s->check_levels[0];
        window = break_ticks(s, i) / (real)s->pace;
    } else {
        window = plan_moves(s, i, j, sign);
    }
    s->window = (int32_t)bounded(window + 0.5f, 1.0f, LONGEST_WINDOW);
    clear_sums(s);
    fill(s->check_means, 0.0f, 4);
}

/* After each step between the checks of a broken loop. */
static void listen(state *s, int32_t i) {
    const real rate = maximum(STIR_RATE, 0.5f / reaction_steps(s, i));
    s->stir[i] += rate * (follow_trend(s, i) - s->stir[i]);
}

static real check_level(const state *s) {
    return s->check_levels[(s->check_age / s->window) & 1];
}

/* ---- output: the last stage ---- */

static real last_value(const state *s, int32_t j) {
    return s->had[j];
}

/* Bumpless transfer: whichever driver comes next starts at this level. */
static void go_on_from(state *s, int32_t j, real level, bool guided) {
    s->stride = FIRST_STRIDE;
    s->fade = FADE / (real)s->pace;
    s->proposal[j] = level;
    s->ramp_from[j] = level;
    s->offset[j] = guided ? level - share(s, j, s->baseline[j]) : 0.0f;
    s->lasting_offset[j] = 0.0f;
    s->eased[j] = 0.0f;
    start_from(s, j, level);
}

/* A baseline's integral has run open loop, so it is given time to make up its usual gap. */
static void hand_over(state *s, bool guided) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        real level = share(s, j, last_value(s, j));
        if (s->driver == CONTROL) s->first_level[j] = bounded(level - s->probe[j], 0.0f, 1.0f);
        if (s->driver == LEARNING && !guided && !can_start_(s, j) && (s->tenure == 0 || s->confirmed)) {
            level = s->confirmed ? s->habit[j] : s->base[j];
        } else if (s->driver == LEARNING && !guided && !can_start_(s, j)) { /* it has no bearings, and may be anywhere */
            level = s->freedom >= TRIED && s->tenure > TRIAL ? share(s, j, start_table[j]) : s->first_level[j];
        }
        go_on_from(s, j, level, guided);
        const real gap = guided && s->tenure > 0 ? s->usual_gap[j] : 0.0f;
        s->lasting_offset[j] = bounded(gap, minimum(s->offset[j], 0.0f), maximum(s->offset[j], 0.0f));
        s->fade = maximum(s->fade, 1.0f / (1.0f + s->reaction[j][s->partner[j]]));
    }
}

/* Set an output, within its rate and its range. A NaN leaves the actuator where it is. */
static void emit(state *s, int32_t j, real value) {
    real last = last_value(s, j);
    if (value == value) last = bounded(value, last - rate_table[j], last + rate_table[j]);
    s->command[j] = bounded(last, low_table[j], high_table[j]);
    s->output[j] = s->command[j];
}

/* Before the law plans. */
static void find_room(state *s, bool guided) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real room = s->freedom >= TRIED ? 1.0f : maximum(TRIAL_ROOM, 2.0f * s->ceiling) * s->freedom;
        real floor_ = s->first_level[j] - room;
        real roof = s->first_level[j] + room;
        if (guided) {
            floor_ = share(s, j, s->baseline[j]) - s->authority;
            roof = share(s, j, s->baseline[j]) + s->authority;
        }
        if (s->overridden[j] || (s->checking && j == s->tested)) {
            roof = s->checking && j == s->tested ? check_level(s) : share(s, j, s->override[j]);
            floor_ = roof;
        }
        s->roof[j] = bounded(roof, 0.0f, 1.0f);
        s->floor[j] = bounded(floor_, 0.0f, s->roof[j]);
    }
}

/* After the law has planned. Moves are small at first, and while the evidence is thin.
 *
 * They may always go as far as the baseline would, since an unstable plant cannot wait. */
static void temper_proposal(state *s, bool guided) {
    s->stride = minimum(STRIDE_GROWTH * s->stride, 1.0f);
    const real stride = s->proven ? s->stride : minimum(s->stride, THIN_STRIDE * (s->wald + 1.0f));
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real theirs = guided && s->tenure > 0 ? share(s, j, s->baseline[j]) + s->offset[j] - s->level[j] : 0.0f;
        const real move = bounded(s->proposal[j] - s->level[j], minimum(-stride, theirs), maximum(stride, theirs));
        s->pushing[j] = s->proposal[j] < s->floor[j] + AT_END || s->proposal[j] > s->roof[j] - AT_END;
        s->proposal[j] = bounded(s->level[j] + move + s->probe_move[j], 0.0f, 1.0f);
        s->ramp_from[j] = share(s, j, last_value(s, j));
    }
}

/* Set `base` and `wanted`, by the driver. The law's move is spread over the first third of its step. */
static void choose_level(state *s, int32_t j, bool guided) {
    real probe = s->probe[j];
    if (s->driver == CONTROL) {
        const real done = minimum(RAMP_SPEED * ((real)s->phase + 1.0f) / (real)s->pace, 1.0f);
        s->wanted[j] = s->ramp_from[j] + (s->proposal[j] - s->ramp_from[j]) * done;
        s->base[j] = s->wanted[j] - probe;
        return;
    }
    if (guided) {
        s->base[j] = bounded(share(s, j, s->baseline[j]) + s->offset[j], 0.0f, 1.0f);
        start_from(s, j, s->base[j]);
        const real fade = s->fade;
        s->offset[j] -= clip(s->offset[j] - s->lasting_offset[j], fade);
        const bool feeds = s->lasting_offset[j] * s->influence[j][s->partner[j]] * s->error[s->partner[j]] > 0.0f;
        s->lasting_offset[j] *= 1.0f - (feeds ? s->fade : SLOW_FADE / (real)s->pace);
    } else if (can_start_(s, j)) {
        s->base[j] = starter_level(s, j);
    } else {
        s->base[j] = bounded(s->home[j], 0.0f, 1.0f);
        if (has_crossed(s)) {
            probe = 0.0f;
        } else {
            if (probe != 0.0f) probe += bounded(s->base[j], s->amplitude, 1.0f - s->amplitude) - s->base[j];
        }
    }
    s->wanted[j] = bounded(s->base[j] + probe, 0.0f, 1.0f);
    s->pushing[j] = (guided || can_start_(s, j)) && (s->base[j] < AT_END || s->base[j] > 1.0f - AT_END);
}

/* The output, after the operator, the supervisor and the authority have had their say. */
static real guarded_value(const state *s, int32_t j, bool guided) {
    if (is_watching(s, guided)) return s->manual ? s->manual_output[j] : s->baseline[j];
    const bool checked = s->checking && j == s->tested;
    if (s->overridden[j] && !checked) return s->override[j];
    real level = checked ? check_level(s) : s->wanted[j];
    const real last = share(s, j, last_value(s, j));
    const bool over_baseline = checked && guided && s->driver != CONTROL;
    if (over_baseline && !(s->overridden[j] || s->broken[s->checked] || knows_safe_side(s, j)))
        level += s->wanted[j] - 0.5f * (s->check_levels[0] + s->check_levels[1]); /* the baseline keeps the loop closed */
    if (guided && !s->overridden[j]) {
        const real theirs = share(s, j, s->baseline[j]);
        if (level == theirs && barred_way(s, j) == 0.0f) return s->baseline[j];
        level = bounded(level, theirs - s->authority, theirs + s->authority);
    }
    (void)last;
    return value_at(s, j, level);
}

static void put_out(state *s, bool guided) {
    for (int32_t j = 0; j < ACTUATORS; j++) choose_level(s, j, guided);
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real value = guarded_value(s, j, guided);
        emit(s, j, value);
        const real level = share(s, j, s->command[j]);
        const bool driven = magnitude(share(s, j, value) - s->wanted[j]) < AT_END && !is_watching(s, guided);
        const real meant = driven && s->driver == CONTROL && s->wanted[j] > 0.0f ? s->proposal[j] : level;
        s->shortfall[j] = meant - share(s, j, s->output[j]);
        s->injected[j] = s->manual ? level : driven && s->probe[j] != 0.0f ? clip(level - s->base[j], 1.0f) : 0.0f;
        if (s->overridden[j]) s->pushing[j] = true;
        if (s->manual) go_on_from(s, j, level, guided);
    }
    s->started = true;
}

/* ---- drivers: which driver gives the output while all is well ---- */

static void settle_reversals(state *s) {
    for (int32_t j = 0; j < ACTUATORS; j++) s->turned[j] = false;
}

/* Start again from nothing but the bearings, if any are left. */
static void relearn(state *s, int32_t pace, bool guided) {
    if (s->learning) { /* it always is, but a frozen export can then leave out all that learns */
        forgotten(s);
    }
    if (!s->confirmed) {
        lose_bearings(s);
        settle_reversals(s);
    }
    s->known = false;
    forget_baseline(s);
    begin_stage(s);
    s->pace = lesser(greater(pace, least_pace(s)), SLOWEST_PACE);
    s->primed = false;
    s->agreements = 0;
    s->proven = false;
    s->policy_evidence = 0.0f;
    s->misfits = 0;
    s->contradictions = 0;
    s->wariness = 1.0f;
    if (s->driver != LEARNING) {
        s->driver = LEARNING;
        hand_over(s, guided);
    }
}

static void suspend(state *s, real ticks) {
    s->suspended = ticks * (real)((int32_t)1 << s->failures);
    s->failures = lesser(s->failures + 1, MOST_FAILURES);
}

static void stand_by(state *s, bool guided, bool failed) {
    s->driver = STANDBY;
    s->proven = true;
    s->waiting = (int32_t)PROBATION << s->failures;
    if (failed)
        s->failures = lesser(s->failures + (s->previewing ? 2 : 1), MOST_FAILURES); /* a profile will come round again */
    end_tenure(s);
    hand_over(s, guided);
}

/* Nothing sound was learnt at this pace. */
static void climb(state *s, bool guided) {
    if ((guided || can_start_(s, 0)) && is_cancelled(s) && !s->topped && s->pace > least_pace(s)) {
        s->topped = true;
        s->repacings = lesser(s->repacings + 1, MOST_REPACINGS);
        relearn(s, s->pace / CLIMB, guided);
    } else if (s->pace >= SLOWEST_STAGE || s->topped) {
        s->cannot_learn = true;
        suspend(s, (real)(REST_STEPS * s->pace));
    } else {
        relearn(s, CLIMB * s->pace, guided);
    }
}

/* The model had the wrong sign, as one may that is too quick to see past the start of an inverse response. */
static void distrust(state *s, bool guided) {
    lose_bearings(s);
    climb(s, guided);
}

static void start_again(state *s, bool guided) {
    if (!s->learning) {
        s->wariness = minimum(MORE_WARY * s->wariness, MOST_WARY);
        s->waiting = 0;
    } else {
        begin_experiment(s);
        s->topped = false;
        s->repacings = 0;
        relearn(s, s->oscillated ? (s->confirmed ? s->pace : 2 * s->pace) : 1, guided);
    }
}

/* Whether the policy comes from a model that is sure of every actuator, and has foreseen their probes' answers. */
static bool is_evident(const state *s, bool guided) {
    real least;
    real _;
    scores(s, &least, &_);
    const bool sign_is_known = !guided && can_start_(s, 0);
    const real needed = s->probed > 2 * GUIDED_STAGE ? ENOUGH_LATE : guided ? ENOUGH : ENOUGH_ALONE;
    (void)_;
    return least > (sign_is_known && s->wald > AMPLE ? HINTED : CLEAR) && minimum(s->policy_evidence, s->wald) > needed && s->probed >= LEAST_STAGE + (LEAST_STAGE >> 1) * (LOOPS - 1) && s->contradictions == 0;
}

/* Whether the last model asks for another pace, and may have it.
 *
 * A model that is merely coarse is given up only if a baseline or the starter can stand in. With the starter, that is
 * once the plant has been held or, given a direction, at once if the model is very coarse or must feed forward. */
static bool is_misfit(const state *s, bool guided) {
    const bool hasty = direction_table[0] != 0.0f && s->lag[s->nearest] < VERY_COARSE;
    const bool may_quicken = guided || ((s->confirmed || hasty) && can_start_(s, 0));
    return s->repacings < MOST_REPACINGS && s->learning && fitting_pace(s, may_quicken) != s->pace;
}

static void repace(state *s, bool guided) {
    const int32_t pace = fitting_pace(s, true);
    s->repacings += 1;
    if (s->confirmed) embolden(s);
    relearn(s, pace, guided);
    hand_over(s, guided);
}

static void take_over(state *s, bool guided) {
    s->driver = CONTROL;
    s->tenure = 0;
    s->searching = false;
    s->oscillated = false;
    s->cannot_learn = false;
    s->freedom = 1.0f;
    if (guided || s->confirmed || direction_table[0] != 0.0f) s->freedom = FREE;
    begin_tenure(s, guided);
    hand_over(s, guided);
}

static void while_learning(state *s, bool guided) {
    real least;
    real most;
    scores(s, &least, &most);
    if (s->pace < least_pace(s)) {
        relearn(s, s->pace, guided);
    } else if (has_woken(s) && s->pace > CLIMB * least_pace(s)) {
        relearn(s, s->pace / (CLIMB * CLIMB), guided);
    } else if (is_evident(s, guided)) {
        if (is_misfit(s, guided)) {
            if (s->misfits >= MISFITS + s->repacings && (s->agreements > 0 || s->misfits > 3 * MISFITS))
                repace(s, guided);
        } else if (s->agreements < FIRST_AGREEMENTS || (guided ? opposes_baseline(s) : !is_sign_sure(s))) {
            if (s->probed > PATIENCE * STAGE || (guided && s->probed > GUIDED_STAGE && s->agreements == AGREEMENTS))
                climb(s, guided);
        } else if (!guided) {
            take_bearings(s);
            take_over(s, guided);
        } else if (s->wald > AMPLE || s->probed > GUIDED_STAGE) {
            take_bearings(s);
            stand_by(s, guided, false);
        }
    } else if (least > CLEAR && s->contradictions == CONTRADICTIONS && direction_table[0] == 0.0f) {
        s->confirmed = false; /* its own experiment outweighs what it held */
        relearn(s, s->pace, guided);
        hand_over(s, guided);
    } else if (is_dead(s)) {
        s->cannot_learn = true;
        suspend(s, (real)STILL_TICKS);
    } else if (least > CLEAR && s->contradictions == CONTRADICTIONS && s->probed > GUIDED_STAGE) {
        climb(s, guided);
    } else if (stage_is_over(s, guided)) {
        if (most < CLEAR) raise_ceiling(s, guided);
        climb(s, guided);
    } else {
        if (s->probed > FIRST_STAGE && s->probed % FIRST_STAGE == 0 && is_far(s) && !guided)
            raise_ceiling(s, guided);
    }
}

/* Whether every reading has lately changed. A model is not given up on the word of a sensor that may be frozen. */
static bool is_alive(const state *s) {
    bool alive = !s->unsure;
    for (int32_t i = 0; i < MEASUREMENTS; i++) alive &= !is_held(s, i);
    return alive;
}

/* Whether a setpoint lies past a limit, of which the baseline knows nothing. */
static bool is_limited(const state *s) {
    (void)s;
    const bool limited = false;
    return limited;
}

static void while_standing_by(state *s, bool guided, real cost) {
    if (guided) note_baseline(s, cost);
    if (s->recovering == 0.0f || !guided) s->waiting = greater(s->waiting - 1, 0);
    for (int32_t i = 0; i < (guided && s->baseline_ticks < 2 * PROBATION ? MEASUREMENTS : 0); i++) {
        if (s->ramp[i] != 0.0f) { /* a first try is better begun before a profile than in the middle of one */
            s->waiting = greater(s->waiting, HELD);
        }
    }
    const bool due = s->waiting == 0 || is_limited(s) || (!guided && s->failures == 0);
    if (due && s->designed && (s->apprenticeship == 0 || !guided) && !is_watching(s, guided)) take_over(s, guided);
}

/* In a first take-over it grows while the errors fall.
 *
 * Loops that interact may have their weak direction wrong, which rest does not show, and a growing error does. */
static void earn_freedom(state *s) {
    bool progress = true;
    bool slipping = false;
    const bool telling = true;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        progress &= (real)s->stalled[i] <= 2.0f * reaction_steps(s, i) || magnitude(s->error[i]) <= noise_band(s);
        slipping |= s->setback[i] < -SLIPPING - noise_band(s) && magnitude(s->error[i]) > SLIPPING;
    }
    const bool closer = sqrtf(squared_error(s)) < s->first_error - noise_band(s);
    if (telling && (closer || (progress && !slipping))) s->freedom = minimum(FREEDOM_GROWTH * s->freedom, FREE);
}

static void while_in_control(state *s, bool guided, real cost) {
    s->tenure = lesser(s->tenure + 1, LONG_TENURE);
    if (s->tenure == LONG_TENURE) s->failures = 0;
    if (s->learning && (s->wald > AMPLE || s->tenure > TRIAL)) s->proven = true;
    const bool near = squared_error(s) <= TOTAL_WEIGHT * (2.0f * noise_band(s) + NEAR) * (2.0f * noise_band(s) + NEAR);
    s->held_steps = near ? lesser(s->held_steps + 1, HELD) : 0;
    if (s->tenure > STAGE && s->agreements >= CONFIRMING && s->held_steps == HELD && !s->confirmed) {
        s->confirmed = true;
        find_fallback(s);
    }
    if (s->held_steps == HELD) settle_reversals(s);
    earn_freedom(s);
    if (guided && (s->authority == 0.0f || s->unmetered)) {
        stand_by(s, guided, false);
    } else if (guided && does_worse(s, s->pause || is_limited(s) ? 0.0f : cost)) {
        stand_by(s, guided, true);
        if (s->previewing) { /* its worst so far may be the probe's doing */
            s->baseline_worst = 0.0f;
        }
        if (s->input_gain[0] < 0.0f) { /* an actuator that was found reversed may have been put right */
            begin_check(s, s->partner[0], STALLED);
        }
    }
}

/* After each step with no fault. */
static void judge_driver(state *s, bool guided, real cost) {
    if (s->suspended > 0.0f) {
        s->suspended = maximum(s->suspended - (real)s->pace, 0.0f);
        if (s->suspended == 0.0f) start_again(s, guided);
    } else if (s->driver == LEARNING) {
        if (guided) note_reaction(s);
        if (guided && s->steps > LEAST_STAGE) note_worst(s, cost);
        if (s->learning && may_probe(s, guided)) { /* spelt out, so that a frozen export leaves the models out */
            while_learning(s, guided);
        }
    } else if (s->contradictions == CONTRADICTIONS && s->driver == STANDBY && direction_table[0] == 0.0f && s->learning) {
        distrust(s, guided);
    } else if (s->misfits >= (int32_t)MISFITS << s->repacings && is_misfit(s, guided) && is_alive(s)) {
        repace(s, guided);
    } else if (s->driver == STANDBY) {
        while_standing_by(s, guided, cost);
    } else {
        while_in_control(s, guided, cost);
    }
    s->unmetered = false;
}

static void note_contradiction(state *s) {
    s->contradictions = lesser(s->contradictions + 1, CONTRADICTIONS);
}

static void note_policy(state *s) {
    s->policy_evidence = s->draft_evidence;
    s->contradictions = 0;
    s->misfits = fitting_pace(s, true) != s->pace ? lesser(s->misfits + 1, MISFITS << MOST_REPACINGS) : 0;
    count_agreement(s);
    if (!s->known && is_sign_untested(s)) s->agreements = 0;
    if (s->known && s->confirmed) {
        follow_model(s);
    } else {
        if (s->known && s->agreements >= FIRST_AGREEMENTS) take_bearings(s);
    }
}

/* A log, or an earlier release, has shown the plant. */
static void trust_model(state *s) {
    s->confirmed = true;
    take_bearings(s);
    s->proven = true;
    s->freedom = FREE;
    s->repacings = MOST_REPACINGS;
    s->apprenticeship = 0;
    s->mode = s->driver;
    s->in_charge = s->driver == CONTROL;
}

/* ---- faults: from a sign of a fault to a check, and from its verdict to an alarm, a retry or a repair ---- */

/* Whether the retries are a loop break's. A doubted sensor has its own. */
static bool has_break_alarm(const state *s, int32_t i) {
    return s->broken[i] != 0 && s->unanswered[i] && !s->doubted[i];
}

/* Steps between the checks of a broken loop. Where the driver goes on meanwhile, it gets more of the time. */
static real retry_wait(const state *s, int32_t i) {
    if (has_break_alarm(s, i)) return RETRY_PAUSE * break_ticks(s, i) / (real)s->pace;
    if (s->mobility[i] == 0.0f) return RETRY_STEPS * (real)((int32_t)1 << s->retries);
    return RETRY_REACTIONS * reaction_steps(s, i) * (knows_safe_side(s, main_actuator(s, i)) ? 1.0f : 2.0f);
}

static void after_oscillation(state *s, int32_t i, bool guided) {
    s->oscillated = true;
    suspend(s, RETRY_REACTIONS * reaction_steps(s, i) * (real)s->pace);
    for (int32_t j = 0; j < ACTUATORS; j++) { /* so that the starter is gentler */
        s->influence[j][s->partner[j]] = clip(MORE_WARY * s->influence[j][s->partner[j]], FURTHEST);
    }
    stand_by(s, guided, false);
}

static void clear_fault(state *s, int32_t i) {
    if (s->unanswered[i]) {
        s->passes[i] = 0;
        anchor_at_plant(s, i);
        forget_hidden(s, i);
    }
    s->unanswered[i] = false;
    s->frozen[i] = false;
    s->retries = 0;
    s->broken[i] = 0;
    acquit(s, i);
}

static void mend_break(state *s, int32_t i, bool guided) {
    if (s->unanswered[i]) {
        hand_over(s, guided);
        start_afresh(s, main_actuator(s, i));
    }
    pass_break(s, i);
    clear_fault(s, i);
}

/* A probe that is slipping off can look like a reversal, so one that then gets no answer is taken back. */
static void turn_round(state *s, int32_t j) {
    scale_input(s, j, -1.0f);
    reverse_bearings(s, j);
    s->turned[j] = !s->turned[j];
    s->held_steps = 0;
}

/* What it learnt as the loop broke is worthless, and so is the pace that it climbed to. */
static void blame_break(state *s, int32_t i, bool guided) {
    if (s->learning) start_again(s, guided);
    s->until_retry[i] = retry_wait(s, i);
}

/* A model that has never held the plant may be what is at fault, so it judges only the first retry. */
static void fail_check(state *s, int32_t verdict, bool guided) {
    const int32_t i = s->checked;
    const int32_t j = s->tested;
    const bool retried = s->unanswered[s->checked];
    s->unanswered[i] = true;
    s->frozen[i] = is_unchanged(s);
    if (s->turned[j] && verdict != REVERSED) turn_round(s, j);
    const bool untried = s->known && !s->confirmed && s->learning;
    if (s->sign == LOOP_BREAK && !retried) {
        blame_break(s, i, guided);
    } else if (retried && untried && verdict != REVERSED && s->usual_effort[i] > 0.0f && knows_safe_side(s, j)) {
        take_foothold(s, i);
        s->broken[i] = SPENT;
        blame_break(s, i, guided);
    }
}

/* A reversal, or a plant that answers otherwise than its model, must show in two checks in a row. */
static void act_on_verdict(state *s, int32_t verdict, bool guided) {
    const int32_t i = s->checked;
    const int32_t j = s->tested;
    const bool again = verdict == s->last_verdict && s->unanswered[s->checked];
    const bool unproved = verdict == UNCLEAR && !s->unanswered[i];
    s->checking = false;
    s->last_verdict = verdict;
    s->until_retry[i] = retry_wait(s, i);
    s->retries = lesser(s->retries + 1, MOST_RETRIES);
    if (verdict == OWN_SWINGS) {
        clear_swings(s, i);
        after_oscillation(s, i, guided);
    } else if (verdict == LOAD_SWINGS) {
        s->tolerated[i] = 2.0f * s->swing_peak[i][1];
        clear_swings(s, i);
        acquit(s, i);
    } else if (s->sign == LOOP_BREAK && (verdict == ANSWERS__ || (unproved && s->authority < 1.0f))) {
        mend_break(s, i, guided);
    } else if (verdict == ANSWERS__ || verdict == CHANGED) {
        if (verdict == CHANGED && s->learning) shaken(s, CHANGED_PLANT);
        const bool astray = s->driver == CONTROL && !s->unanswered[i] && s->check_setback > LOST;
        const bool doubtful = !s->confirmed || s->contradictions == CONTRADICTIONS;
        clear_fault(s, i);
        if (astray && doubtful && s->learning && direction_table[j] == 0.0f)
            distrust(s, guided); /* it answers, and yet the error has grown */
    } else if (verdict == REFUTED && s->learning) {
        clear_fault(s, i);
        begin_experiment(s);
        distrust(s, guided);
        s->home[j] = share(s, j, safe_table[j]);
    } else if (verdict == REVERSED && again && direction_table[j] == 0.0f) {
        turn_round(s, j);
        clear_fault(s, i);
    } else if (verdict == DIFFERS && (again || !s->known) && s->learning) {
        clear_fault(s, i);
        if (s->known) {
            lose_bearings(s);
            begin_experiment(s);
            relearn(s, s->pace, guided);
        }
    } else if (unproved && !s->broken[i] && (s->authority < 1.0f || !knows_safe_side(s, j))) {
        acquit(s, i);
    } else if (verdict != VOID) {
        fail_check(s, verdict, guided);
        if (verdict == REVERSED && !again) s->until_retry[i] = 0.0f;
    }
}

/* Begin a check of measurement i, if there is a sign of a fault or it is time to try again. */
static void watch(state *s, int32_t i, bool guided) {
    if (s->blind[i]) {
        anchor_at_plant(s, i);
        forget_hidden(s, i);
        listen(s, i);
        s->until_retry[i] = maximum(s->until_retry[i] - 1.0f, 0.0f);
        const bool worthwhile = s->doubted[i] ? !is_absurd(s, i) : s->unanswered[i] || s->silence > 0;
        const bool broken = has_break_alarm(s, i);
        if (broken && has_answered(s, i)) {
            mend_break(s, i, guided);
        } else {
            if (s->until_retry[i] == 0.0f && !s->checking && worthwhile)
                begin_check(s, i, broken ? LOOP_BREAK : STALLED);
        }
        return;
    }
    s->until_retry[i] = retry_wait(s, i);
    if (s->mobility[i] == 0.0f && !s->doubted[i] && !s->checking && seems_broken(s, i)) begin_check(s, i, LOOP_BREAK);
    const bool pointless = !s->known && !knows_safe_side(s, main_actuator(s, i)); /* an alarm could only stop its learning */
    if (s->mobility[i] == 0.0f || s->doubted[i] || s->suspended > 0.0f || pointless) {
        anchor_at_plant(s, i);
        return;
    }
    int32_t sign = watch_response(s, i);
    if (s->driver == CONTROL && tracked_table[i] && watch_swings(s, i) && sign <= UNSURE) sign = SWINGING;
    s->unsure |= sign != SOUND_LOOP;
    if (sign == SWINGING && guided) { /* the baseline is there to be tried instead */
        clear_swings(s, i);
        stand_by(s, guided, true);
        s->oscillated = s->baseline_worst < 0.25f * weight_table[i] * s->swing_peak[i][1] * s->swing_peak[i][1];
    } else if (sign > UNSURE && !s->checking) {
        s->stir[i] = s->known ? FAR : s->noise;
        begin_check(s, i, sign);
    }
}

/* Go on with a check, or look for a reason for one. Return whether there is a check or a fault. */
static bool look_for_faults(state *s, bool guided) {
    s->unsure = false;
    if (is_watching(s, guided)) {
        s->checking = false;
        for (int32_t i = 0; i < MEASUREMENTS; i++) anchor_at_plant(s, i);
    } else if (s->checking) {
        const int32_t verdict = continue_check(s);
        if (verdict != PENDING) {
            act_on_verdict(s, verdict, guided);
        } else {
            if (!s->blind[s->checked] && is_endangered(s, s->checked) && s->sign != DANGER)
                begin_check(s, s->checked, DANGER);
        }
    } else {
        for (int32_t i = 0; i < MEASUREMENTS; i++) watch(s, i, guided);
    }
    bool faulty = s->checking;
    for (int32_t i = 0; i < MEASUREMENTS; i++) faulty |= s->failed[i] || s->unanswered[i];
    s->unsure |= faulty;
    return faulty;
}

/* ---- supervisor: the state machine ---- */

/* After each step. */
static void supervise(state *s, bool guided) {
    const real cost = unexcused_cost(s);
    if (look_for_faults(s, guided) || s->manual || !s->primed) {
        inherit_error(s);
    } else {
        judge_driver(s, guided, cost);
    }
}

/* With a model, a check decides, since a sensor that reports only on a change may have nothing to say. */
static bool has_gone_silent(const state *s, int32_t i) {
    if (s->known) return s->unanswered[i] && s->silence > s->longest_hold[i];
    return (real)s->silence > SILENCE_HOLDS * (real)s->longest_hold[i] + SILENCE_STEPS * (real)s->pace;
}

/* Also find which measurements are blind, and which past a limit. */
static void find_alarm(state *s) {
    s->alarm = s->cannot_learn ? CANNOT_LEARN : NO_ALARM;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const real margin = s->past_limit[i] ? 0.0f : (2.0f * reading_band(s, i) + LIMIT_MARGIN) * span_table[i];
        s->past_limit[i] = !s->doubted[i] && is_past_limit(s, i, s->accepted[i], margin);
        if (s->past_limit[i]) s->alarm = LIMIT;
    }
    if (s->oscillated) s->alarm = OSCILLATION;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const bool lost = s->failed[i] || has_gone_silent(s, i);
        s->blind[i] = lost || s->unanswered[i];
        s->ignored[i] = lost || (s->unanswered[i] && knows_safe_side(s, main_actuator(s, i)));
        if (lost || s->frozen[i]) {
            s->alarm = SENSOR;
        } else {
            if (s->unanswered[i] && s->alarm != SENSOR) s->alarm = NO_RESPONSE;
        }
    }
}

/* Return whether actuator j must have a safe output, and leave that in `override`. */
static bool find_override(state *s, int32_t j, bool guided) {
    s->override[j] = s->fallback[j];
    bool overridden = s->suspended > 0.0f && (s->oscillated ? knows_safe_side(s, j) : s->still > STILL_TICKS);
    overridden &= !guided;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        if (s->blind[i] && concerns(s, j, i)) overridden |= s->ignored[i] || s->broken[i] != 0 || knows_safe_side(s, j);
    }
    return overridden;
}

/* In every tick: set the alarm, the overrides and the mode. */
static void transition(state *s, bool guided) {
    s->apprenticeship = greater(s->apprenticeship - 1, 0);
    find_alarm(s);
    find_excess(s, guided);
    bool falling_back = false;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        s->overridden[j] = s->alarm != NO_ALARM && !is_watching(s, guided) && find_override(s, j, guided);
        falling_back |= s->overridden[j];
    }
    if (s->manual) {
        s->mode = MANUAL;
    } else if (falling_back) {
        s->mode = FALLBACK;
    } else if (s->checking) {
        s->mode = CHECKING;
    } else if (guided && (s->authority == 0.0f || s->suspended > 0.0f)) {
        s->mode = STANDBY;
    } else {
        s->mode = s->driver;
    }
    s->in_charge = s->mode == CONTROL || s->mode == CHECKING;
}

/* ---- riccati: the linear-quadratic regulator (LQR) for one model, by backups of the Riccati equation ---- */

/* Weights on the next state become weights on this one, after its move. */
static void through_model(state *s, real *row) {
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        s->carried[i] = pull(s, row, i * MEASURED_TAPS, MEASURED_TAPS);
        s->carried[i] += row[WIDTH + i];
    }
    for (int32_t j = 0; j < ACTUATORS; j++) pull(s, row, actuator_bank(s, j), ACTUATOR_TAPS);
    for (int32_t i = 0; i < MEASUREMENTS; i++) blend(row, 1.0f, s->carried[i], s->draft_theta[i], TAPS);
}

/* Look one step further ahead. Return the squared size of the term that the next backup adds. */
static real back_up(state *s) {
    real left = 0.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        real *row = s->increment[i];
        through_policy(s, row);
        const real norm = 1.0f + partial_dot(s->whitened, s->whitened, 0, ACTUATORS);
        const real length = sqrtf(norm);
        for (int32_t j = 0; j < ACTUATORS; j++) {
            const real step = partial_dot(s->root[j], s->whitened, 0, ACTUATORS);
            state_blend(s, s->feedback[j], 1.0f, -step / norm, row);
            for (int32_t other = 0; other < ACTUATORS; other++)
                s->root[j][other] -= step / (norm + length) * s->whitened[other];
        }
        state_blend(s, row, ROOT_DISCOUNT / length, 0.0f, row);
        through_model(s, row);
        left += state_dot(s, row, row) / TOTAL_WEIGHT;
        s->draft_lag += partial_dot(row, row, WIDTH, STATES) / TOTAL_WEIGHT;
    }
    return left;
}

/* ---- spectrum: the closed loop of the draft at one frequency ---- */

/* (a + ib) (c + id). */
static inline void times(real a, real b, real c, real d, real *part_re_out, real *part_im_out) {
    *part_re_out = a * c - b * d;
    *part_im_out = a * d + b * c;
}

static void find_wave(state *s, real delay_re, real delay_im) {
    real re = 1.0f;
    real im = 0.0f;
    for (int32_t n = 0; n < ACTUATOR_TAPS; n++) {
        const real pole = pole_table[DRIVEN + n];
        const real coupling = coupling_table[DRIVEN + n];
        const real under_re = 1.0f - pole * delay_re;
        const real under_im = -pole * delay_im;
        const real size = under_re * under_re + under_im * under_im;
        real part_re;
        real part_im;
        times(re, im, under_re / size, -under_im / size, &part_re, &part_im);
        s->wave[0][n] = coupling * part_re;
        s->wave[1][n] = coupling * part_im;
        times(part_re, part_im, delay_re - pole, delay_im, &re, &im);
    }
}

/* The frequency response of a row's weights on measurement i. */
static void over_measured(const state *s, const real *row, int32_t i, int32_t f, real *re_out, real *im_out) {
    (void)s;
    const real *bank = row + i * MEASURED_TAPS;
    *re_out = partial_dot(bank, basis_table[2 * f], 0, MEASURED_TAPS);
    *im_out = partial_dot(bank, basis_table[2 * f + 1], 0, MEASURED_TAPS);
}

static void put_coefficient(state *s, int32_t row, int32_t column, real re, real im) {
    s->system[row][column] = re;
    s->system[row][CAUSES + column] = -im;
    s->system[CAUSES + row][column] = im;
    s->system[CAUSES + row][CAUSES + column] = re;
}

/* The innovation of measurement i that this cause gives, and the law's answer to it through q. */
static void put_cause(state *s, int32_t i, int32_t cause, real re, real im) {
    s->system[i][EQUATIONS + cause] = re;
    s->system[CAUSES + i][EQUATIONS + cause] = im;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real gain = s->feedback[j][WIDTH + i];
        const int32_t row = MEASUREMENTS + j;
        s->system[row][EQUATIONS + CAUSES + cause] += gain * re;
        s->system[CAUSES + row][EQUATIONS + CAUSES + cause] += gain * im;
    }
}

static void over_moves(const state *s, const real *row, int32_t j, real *re_out, real *im_out) {
    const real *bank = row + actuator_bank(s, j);
    *re_out = partial_dot(bank, s->wave[0], 0, ACTUATOR_TAPS);
    *im_out = partial_dot(bank, s->wave[1], 0, ACTUATOR_TAPS);
}

static void pose_loop(state *s, int32_t f) {
    const real delay_re = cosf(frequency_table[f]);
    const real delay_im = -sinf(frequency_table[f]);
    find_wave(s, delay_re, delay_im);
    for (int32_t row = 0; row < EQUATIONS; row++) fill(s->system[row], 0.0f, COLUMNS);
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        for (int32_t other = 0; other < MEASUREMENTS; other++) {
            real re;
            real im;
            over_measured(s, s->draft_theta[i], other, f, &re, &im);
            times(re, im, -delay_re, -delay_im, &re, &im);
            times(re + (other == i ? 1.0f : 0.0f), im, 1.0f - delay_re, -delay_im, &re, &im);
            put_coefficient(s, i, other, re, im);
            put_cause(s, i, other, re, im);
        }
        for (int32_t j = 0; j < ACTUATORS; j++) {
            real re;
            real im;
            over_moves(s, s->draft_theta[i], j, &re, &im);
            times(re, im, delay_re, delay_im, &re, &im);
            put_coefficient(s, i, MEASUREMENTS + j, -re, -im);
            put_cause(s, i, MEASUREMENTS + j, re, im);
        }
    }
    for (int32_t j = 0; j < ACTUATORS; j++) {
        for (int32_t i = 0; i < MEASUREMENTS; i++) {
            real re;
            real im;
            over_measured(s, s->feedback[j], i, f, &re, &im);
            times(re, im, 1.0f - delay_re, -delay_im, &re, &im);
            put_coefficient(s, MEASUREMENTS + j, i, -re - s->feedback[j][WIDTH + i], -im);
        }
        for (int32_t other = 0; other < ACTUATORS; other++) { /* the law sees the history without the move that it is to make */
            real re;
            real im;
            over_moves(s, s->feedback[j], other, &re, &im);
            re -= partial_dot(s->feedback[j], inlet_table[other], actuator_bank(s, other), actuator_bank(s, other + 1));
            put_coefficient(s, MEASUREMENTS + j, MEASUREMENTS + other, (other == j ? 1.0f : 0.0f) - re, -im);
        }
    }
}

/* Gauss-Jordan elimination, with partial pivoting. */
static void solve_loop(state *s) {
    for (int32_t k = 0; k < EQUATIONS; k++) {
        int32_t best = k;
        for (int32_t row = k + 1; row < EQUATIONS; row++) {
            if (magnitude(s->system[row][k]) > magnitude(s->system[best][k])) best = row;
        }
        const real inverse = 1.0f / (s->system[best][k] + copysignf(SINGULAR, s->system[best][k]));
        for (int32_t column = k; column < COLUMNS; column++) {
            const real pivoted = s->system[best][column] * inverse;
            s->system[best][column] = s->system[k][column];
            s->system[k][column] = pivoted;
        }
        for (int32_t row = 0; row < EQUATIONS; row++) {
            const real factor = row != k ? s->system[row][k] : 0.0f;
            for (int32_t column = k; column < COLUMNS; column++)
                s->system[row][column] -= factor * s->system[k][column];
        }
    }
}

/* Z0. */
static void fixed_part(const state *s, int32_t row, int32_t cause, real *fixed_re_out, real *fixed_im_out) {
    *fixed_re_out = s->system[row][EQUATIONS + cause];
    *fixed_im_out = s->system[CAUSES + row][EQUATIONS + cause];
}

/* Z1. */
static void shaped_part(const state *s, int32_t row, int32_t cause, real *shaped_re_out, real *shaped_im_out) {
    const int32_t column = EQUATIONS + CAUSES + cause;
    *shaped_re_out = s->system[row][column];
    *shaped_im_out = s->system[CAUSES + row][column];
}

/* ---- shaping: margins by design ---- */

/* `loads` is the variance that steps at the actuators add in a step, and `noise` that which the moves answer. */
static void find_cost(state *s, int32_t f, real loads, real noise) {
    const real frequency = frequency_table[f];
    real square = 0.0f;
    real cross_re = 0.0f;
    real cross_im = 0.0f;
    real plain = 0.0f;
    for (int32_t row = 0; row < CAUSES; row++) {
        for (int32_t cause = 0; cause < CAUSES; cause++) {
            real weight = 0;
            if (row < MEASUREMENTS) {
                weight = cause < MEASUREMENTS ? 0.0f : loads * weight_table[row];
                weight *= 1.0f + TAILS / (frequency * (s->draft_lag + 1.0f));
            } else {
                weight = cause < MEASUREMENTS ? noise : loads;
                weight *= s->move_cost[row - MEASUREMENTS];
            }
            weight *= BANDWIDTH * frequency;
            real fixed_re;
            real fixed_im;
            fixed_part(s, row, cause, &fixed_re, &fixed_im);
            real shaped_re;
            real shaped_im;
            shaped_part(s, row, cause, &shaped_re, &shaped_im);
            real re;
            real im;
            times(shaped_re, -shaped_im, fixed_re, fixed_im, &re, &im);
            square += weight * (shaped_re * shaped_re + shaped_im * shaped_im);
            cross_re += weight * re;
            cross_im += weight * im;
            plain += weight * (fixed_re * fixed_re + fixed_im * fixed_im);
        }
    }
    put_quadratic(s, COST, f, square / s->noise, cross_re / s->noise, cross_im / s->noise);
    s->plain_cost = bounded(s->plain_cost + plain / s->noise, 0.0f, FAR);
}

/* S0. At the actuators, it is the identity plus their answer. */
static void fixed_sensitivity(const state *s, int32_t row, int32_t loop, real *re_out, real *im_out) {
    real re;
    real im;
    fixed_part(s, FIRST_LOOP + row, FIRST_LOOP + loop, &re, &im);
    *re_out = re + 0.0f;
    *im_out = im;
}

static void find_disc(state *s, int32_t f) {
    real q_re;
    real q_im;
    filter_at(s, f, &q_re, &q_im);
    find_worst(s, q_re, q_im);
    real square = 0.0f;
    real cross_re = 0.0f;
    real cross_im = 0.0f;
    real plain = 0.0f;
    for (int32_t row = 0; row < LOOPS; row++) {
        real fixed_re = 0.0f;
        real fixed_im = 0.0f;
        real shaped_re = 0.0f;
        real shaped_im = 0.0f;
        real re = 0;
        real im = 0;
        for (int32_t loop = 0; loop < LOOPS; loop++) {
            fixed_sensitivity(s, row, loop, &re, &im);
            times(re, im, s->worst[0][loop], s->worst[1][loop], &re, &im);
            fixed_re += re;
            fixed_im += im;
            shaped_part(s, FIRST_LOOP + row, FIRST_LOOP + loop, &re, &im);
            times(re, im, s->worst[0][loop], s->worst[1][loop], &re, &im);
            shaped_re += re;
            shaped_im += im;
        }
        times(shaped_re, -shaped_im, fixed_re, fixed_im, &re, &im);
        square += shaped_re * shaped_re + shaped_im * shaped_im;
        cross_re += re;
        cross_im += im;
        plain += fixed_re * fixed_re + fixed_im * fixed_im;
    }
    put_quadratic(s, STEEPNESS, f, square, cross_re, cross_im);
    s->targets[FLOOR][f] = bounded(plain - (cross_re * cross_re + cross_im * cross_im) / (square + TINY_), 0.0f, HUGE_);
    s->draft_peak = maximum(s->draft_peak, peak_at(s, f));
}

static void find_noise_gain(state *s, int32_t f) {
    real q_re;
    real q_im;
    filter_at(s, f, &q_re, &q_im);
    for (int32_t j = 0; j < ACTUATORS; j++) {
        for (int32_t i = 0; i < MEASUREMENTS; i++) {
            real re;
            real im;
            shaped_part(s, MEASUREMENTS + j, i, &re, &im);
            times(re, im, q_re, q_im, &re, &im);
            real fixed_re;
            real fixed_im;
            fixed_part(s, MEASUREMENTS + j, i, &fixed_re, &fixed_im);
            const real gain = hypotf(re + fixed_re, im + fixed_im) / (2.0f * sinf(0.5f * frequency_table[f]));
            s->draft_noise_gain = bounded(gain, s->draft_noise_gain, HUGE_);
        }
    }
}

/* Find the cost and the disc at one frequency. Costs are in units of the innovations' variance. */
static void sweep(state *s, int32_t f, real loads, real noise) {
    if (f == 0) {
        s->plain_cost = 0.0f;
        s->draft_peak = 0.0f;
        s->draft_noise_gain = 0.0f;
    }
    pose_loop(s, f);
    solve_loop(s);
    find_cost(s, f, loads, noise);
    find_disc(s, f);
    find_noise_gain(s, f);
    s->targets[DUAL][f] = 0.0f;
    s->targets[DUAL + 1][f] = 0.0f;
}

/* ---- policies: the finished policies ---- */

/* Step index % HORIZON of the draft's answer to departure index // HORIZON. */
static void unroll(state *s, int32_t policy, int32_t index_) {
    const int32_t departure = floored(index_, HORIZON);
    const int32_t step = modulo(index_, HORIZON);
    if (step == 0) fill(s->trial, 0.0f, STATES);
    for (int32_t j = 0; j < ACTUATORS; j++)
        s->on_moves[j] = bounded(step ? state_dot(s, s->feedback[j], s->trial) : s->root[j][departure], -HUGE, HUGE);
    for (int32_t j = 0; j < ACTUATORS; j++) {
        blend(s->trial, 1.0f, s->on_moves[j], inlet_table[j], TAPS);
        if (step < AHEAD) {
            const real before = step ? s->leeway[(policy * AHEAD + (step - 1)) * ACTUATORS + j][departure] : 0.0f;
            s->leeway[(policy * AHEAD + step) * ACTUATORS + j][departure] = before + s->on_moves[j];
        }
    }
    advance(s, s->trial, s->draft_theta);
    for (int32_t i = 0; i < MEASUREMENTS; i++)
        s->answer[policy * MEASUREMENTS + i][(HORIZON - 1 - step) * ACTUATORS + departure] = s->trial[WIDTH + i];
}

static void publish(state *s, int32_t policy) {
    for (int32_t j = 0; j < ACTUATORS; j++) state_assign(s, s->policy_feedback[policy * ACTUATORS + j], s->feedback[j]);
    for (int32_t i = 0; i < MEASUREMENTS; i++)
        assign(s->policy_theta[policy * MEASUREMENTS + i], s->draft_theta[i], TAPS);
    assign(s->policy_filter[policy], s->draft_filter, MEASURED_TAPS);
    s->lag[policy] = s->draft_lag;
}

/* ---- design: remaking a policy once its model has changed, in pieces of work that are small enough for any tick ---- */

/* A centre's own model counts as far as it has predicted better than the whole plant's. */
static void draft_model(state *s, int32_t c) {
    const real own = s->n > 1 ? bounded((s->advantage[c] - FIRST_ADVANTAGE) / FULL_ADVANTAGE, 0.0f, 1.0f) : 0.0f;
    for (int32_t j = 0; j < ACTUATORS; j++)
        s->on_moves[j] = s->n > 1 ? expf(log_gain(s, j, s->centers[c]) - s->center_gain[c][j]) : 1.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        assign(s->draft_theta[i], s->theta[WHOLE * MEASUREMENTS + i], TAPS);
        amplify(s, s->draft_theta[i], s->on_moves);
        blend(s->draft_theta[i], 1.0f - own, own, s->theta[(c + 1) * MEASUREMENTS + i], TAPS);
    }
}

static void begin_draft(state *s, int32_t policy) {
    s->drafting = policy;
    s->draft_center = policy == CAPACITY ? s->nearest : policy;
    s->draft_evidence = s->wald;
    s->overdue[policy] = 0.0f;
    draft_model(s, s->draft_center);
    assign(s->draft_filter, s->policy_filter[policy], MEASURED_TAPS);
    enter_stage(s, RESPONSE);
}

/* A coarse sensor that noise does not dither errs by its step squared over 12. */
static real reading_variance(const state *s) {
    const real jitter = s->jitter[main_measurement(s, 0)];
    return minimum(jitter * jitter / (jitter > DITHERED * s->grain ? 1.0f : 12.0f), (real)s->pace * s->noise);
}

/* The variance that the moves are taken to answer. Averaging over a step does not remove all that is quick. */
static real design_noise(const state *s) {
    return s->noise_weight * (s->noise + reading_variance(s) * (1.0f - 1.0f / (real)s->pace));
}

/* The cost of a move that makes the loop about as quick as the plant's onset, in any units and at any pace. */
static real natural_effort(const state *s, int32_t j) {
    const int32_t i = main_measurement(s, j);
    const real size = s->reach[j][i] * (maximum(s->onset[j][i], s->pace > 1 ? LEAST_ONSET : 0.0f) + 1.0f);
    const real for_noise = NOISE_EFFORT * design_noise(s) / (s->input_gain[j] * s->input_gain[j]);
    real effort = QUICKNESS * size * size + minimum(for_noise, MOST_FOR_NOISE * size * size);
    if (is_buffer(s, i)) { /* an LQR on an integrator has frequency\xb2 = slope / sqrt(effort) */
        const real lag = buffer_lag(s, j, i);
        effort = maximum(effort, powf(minimum(s->climb[j][i] * lag * lag, MOST_COST), 2.0f));
    }
    return weight_table[i] * effort;
}

/* The weight on a step's squared move as the plant feels it. Thin evidence and a tight rate both raise it. */
static real cost_of_moving(const state *s, int32_t c, int32_t j) {
    const real *point = s->n > 1 ? s->centers[c] : s->point;
    const real flatness = 1.0f - 0.5f * s->bend[j] * point[MEASUREMENTS + j];
    real inverse = flatness * flatness * expf(-(s->n > 1 ? s->center_gain[c][j] : log_gain(s, j, point)));
    inverse /= s->input_gain[j];
    const real tightness = TIGHT_RATE * (high_table[j] - low_table[j]) / (rate_table[j] * (real)s->pace);
    /* A step counts its error `pace` times, and spreads its move over a third as many ticks. */
    real effort = (EFFORT / ((real)s->pace * maximum((real)s->pace / 3.0f, 1.0f)) + tightness * tightness) * inverse * inverse;
    effort += natural_effort(s, j);
    real caution = CAUTION * effort;
    for (int32_t i = 0; i < MEASUREMENTS; i++)
        caution += CAUTION_STRENGTH * weight_table[i] * strength(s, s->draft_theta[i], j);
    const real calm = s->drafting == CAPACITY || s->sticky ? CALM_EFFORT : 1.0f;
    return bounded(calm * s->detuning * (effort + caution / (s->wald + 1.0f)), LEAST_COST, MOST_COST);
}

static void after_response(state *s) {
    bool agrees = true;
    const bool local = is_local(s);
    const bool held = s->confirmed || local || (s->known && s->contradictions < SECOND_OPINIONS);
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const int32_t i = s->partner[j];
        if (held || direction_table[j] != 0.0f) { /* if loops interact, a sign says little */
            agrees &= s->input_gain[j] * s->reach[j][i] * s->influence[j][i] >= 0.0f;
        }
        s->move_cost[j] = cost_of_moving(s, s->draft_center, j);
    }
    if (agrees) {
        begin_riccati(s);
        enter_stage(s, RICCATI);
    } else {
        discredit(s);
        if (!local) note_contradiction(s);
    }
}

/* The sweep has measured the policy in use. Where it passes a bound that q does not see to, the next is gentler. */
static void after_sweep(state *s) {
    if (s->drafting != CAPACITY) {
        real ripple = s->draft_noise_gain * sqrtf(reading_variance(s)) / (RIPPLE * magnitude(s->input_gain[0]));
        ripple = minimum(ripple, s->draft_noise_gain * magnitude(s->reach[0][main_measurement(s, 0)]) / NEEDED_GAIN);
        const real before = s->noise_weight;
        s->noise_weight = bounded(before * bounded(powf(ripple, 3.0f), 1.0f / DETUNING, 2.0f * DETUNING), 1.0f, MOST_DETUNING);
        if (ripple > RIPPLE_SLACK && s->noise_weight > before) s->overdue[s->drafting] = OVERDUE;
    }
    enter_stage(s, FACTORS);
}

/* While it probes, the model changes quickly, and caution serves instead of a filter. */
static void after_unroll(state *s) {
    const int32_t policy = s->drafting;
    const bool shaping = s->proven;
    if (!shaping) fill(s->draft_filter, 0.0f, MEASURED_TAPS);
    publish(s, policy);
    if (policy != CAPACITY) s->designed = true;
    if (policy == s->nearest) {
        s->overdue[CAPACITY] = OVERDUE;
        note_policy(s);
    }
    if (shaping) { /* thin evidence leaves room for the model to be wrong */
        const real doubt = LEAST_DOUBT + 1.0f / sqrtf(s->draft_evidence + 1.0f);
        s->draft_bound = 1.0f + (minimum(SENSITIVITY, FAR) - 1.0f) / (1.0f + doubt);
        enter_stage(s, SWEEP);
    } else {
        end_draft(s);
    }
}

/* Do the next piece. Return how much work that was. */
static int32_t work_on_draft(state *s) {
    const int32_t piece = s->piece;
    const int32_t stage = s->stage;
    s->piece += 1;
    if (stage == RESPONSE) {
        trace_step_(s, piece % (FORESIGHT * ACTUATORS));
        if (s->piece >= FORESIGHT * ACTUATORS) after_response(s);
        return SIMULATION_WORK;
    }
    if (stage == RICCATI) {
        after_backup(s, back_up(s));
        return BACKUP_WORK;
    }
    if (stage == SWEEP) {
        sweep(s, piece % FREQUENCIES, load_variance(s), NOISE_COST * design_noise(s));
        if (s->piece >= FREQUENCIES) after_sweep(s);
        return SWEEP_WORK;
    }
    if (stage == FACTORS) {
        factorise(s, piece % FREQUENCIES);
        if (!is_sound(s)) {
            drop_draft(s);
        } else {
            if (s->piece >= FREQUENCIES) enter_stage(s, ADMM);
        }
        return FACTOR_WORK;
    }
    if (stage == ADMM) {
        update_dual(s, piece % FREQUENCIES);
        if (s->piece % FREQUENCIES == 0) {
            update_primal(s);
            if (!is_sound(s)) {
                drop_draft(s);
            } else {
                if (s->piece % (BATCH * FREQUENCIES) == 0) after_admm(s);
            }
        }
        return DUAL_WORK;
    }
    unroll(s, s->drafting, piece % (HORIZON * ACTUATORS));
    if (s->piece >= HORIZON * ACTUATORS) after_unroll(s);
    return SIMULATION_WORK;
}

/* Spend this much work on the most overdue policy, if one is due. */
static void improve(state *s, int32_t work, bool resting) {
    if (s->stage > UNROLL && s->drafting >= 0 && s->drafting != s->nearest && s->overdue[s->nearest] == OVERDUE) {
        s->overdue[s->drafting] = maximum(s->overdue[s->drafting], STALEST);
        drop_draft(s);
    }
    if (s->drafting < 0 && s->wald > LEAST_EVIDENCE) {
        int32_t policy = 0;
        for (int32_t c = 1; c < s->n; c++) {
            if (s->overdue[c] > s->overdue[policy] || (c == s->nearest && s->overdue[c] == OVERDUE)) policy = c;
        }
        if (s->overdue[policy] > minimum(STALE_SHARE * (real)s->steps, 4.0f * STALEST)) {
            begin_draft(s, policy);
        } else {
            if (resting && (s->overdue[CAPACITY] > 0.0f || s->calm_center != s->nearest)) begin_draft(s, CAPACITY);
        }
    }
    int32_t left = work;
    while (s->drafting >= 0 && left > 0) left -= work_on_draft(s);
}

/* Remake them all at once, outside the loop. The detuning takes a few rounds to settle. */
static void complete_policies(state *s) {
    for (int32_t _ = 0; _ < ROUNDS_; _++) {
        for (int32_t c = 0; c < s->n + 1; c++) {
            begin_draft(s, c < s->n ? c : CAPACITY);
            while (s->drafting >= 0) work_on_draft(s);
        }
    }
}

/* ---- regulation: regulator's rule, from one tick's readings to its output ---- */

/* Bring the history and the attention up to this step. */
static void locate(state *s) {
    remember_readings(s);
    find_gains(s);
    measure_distances(s);
    if (s->learning && !s->pause && !s->unsure && admit(s)) measure_distances(s);
    attend(s);
    find_local_gains(s);
}

static void start_at_rest(state *s, bool known) {
    prime_sensors(s);
    prime(s);
    rest(s, known);
    remember_moves(s);
    sample_sensors(s);
    fill(s->innovations, 0.0f, TAPS);
    fill(s->innovation, 0.0f, MEASUREMENTS);
    fill(s->excitation, 0.0f, TAPS);
    release_constraints(s);
    locate(s);
}

/* Learn from the change that has just been measured. Return whether a further sensor was muted. */
static bool learn(state *s) {
    s->stirred = is_load_stepping(s) ? PAUSE : greater(s->stirred - 1, 0);
    if (s->pause || s->unsure || (s->proven && !is_moving(s) && !s->stirred)) return false;
    pose(s);
    appraise(s);
    if (!s->proven) score_answers(s);
    learn_whole(s);
    learn_relevance(s);
    learn_gains(s);
    const bool reviewing = s->steps < YOUTH || (s->steps & 7) == 1;
    learn_centers(s, reviewing);
    watch_for_change(s);
    if (reviewing) weigh_evidence(s);
    age_policies(s);
    if (!s->proven && s->driver == LEARNING && fit_prior(s)) redraft(s);
    return !s->proven && find_echoes(s);
}

/* Take in a step that is complete. Return whether the model must be learnt again, without a further sensor. */
static bool finish_step_(state *s) {
    close_levels(s);
    if (!s->proven) {
        for (int32_t j = 0; j < ACTUATORS; j++) s->excited[j] = s->injected[j] - s->excited[j];
        excite(s, s->excited);
        for (int32_t j = 0; j < ACTUATORS; j++) s->excited[j] = s->injected[j];
    }
    remember_moves(s);
    expect(s);
    close_changes(s);
    sample_sensors(s);
    find_innovations(s);
    const bool muted = s->learning && learn(s);
    locate(s);
    return muted;
}

/* Once a step, after the supervisor: the probe, and the law's proposal. */
static void steer(state *s, int32_t request) {
    const bool guided = (request & BASELINE) != 0;
    if (may_probe(s, guided) && s->primed) {
        next_probe(s, guided, !guided && s->driver == LEARNING && can_start_(s, 0));
    } else {
        stop_probe(s);
    }
    if (s->driver == CONTROL && !s->manual) {
        if (s->learning && !s->unsure) learn_back_off(s);
        look_at_goals(s, request >> COUNT_SHIFT > 0);
        find_room(s, guided);
        look_ahead(s, FIRST_ERROR * s->freedom);
        if (is_in_dead_band(s)) s->proposal[0] = bounded(s->level[0], s->floor[0], s->roof[0]);
        temper_proposal(s, guided);
    }
}

/* Further sensors can move the operating point at a stroke, so its policy is needed soon. */
static int32_t work_due(const state *s, bool stepping) {
    return stepping && centers_learn(s) && is_moving(s) ? 0 : stepping && s->pressed ? BUSY_WORK : SPARE_WORK;
}

/* One tick, whose arguments have passed `check`. It leaves `output`. */
static int32_t regulate(state *s, int32_t request) {
    const bool guided = (request & BASELINE) != 0;
    const bool applied = (request & APPLIED) != 0;
    const bool first = !s->started;
    if (s->taught && s->learning) {
        s->taught = false;
        relearn(s, 1, guided);
    }
    if (applied) {
        note_values(s, s->applied);
    } else {
        note_values(s, guided && first ? s->baseline : s->output); /* a plant with a baseline has been under it */
    }
    if ((request & SKIPPED) && !s->anchored) {
        for (int32_t j = 0; j < ACTUATORS; j++)
            emit(s, j, s->manual ? s->manual_output[j] : guided ? s->baseline[j] : s->fallback[j]);
        return 0;
    }
    screen_all(s, (request & SKIPPED) != 0, s->mobility);
    const bool afresh = !s->primed;
    const bool stepping = afresh || gather(s, s->shortfall);
    if (afresh) {
        start_at_rest(s, first || applied || s->driver != CONTROL);
    } else {
        if (stepping && finish_step_(s)) relearn(s, s->pace, guided);
    }
    if (stepping) {
        set_goals(s, afresh);
        for (int32_t i = 0; i < (afresh ? MEASUREMENTS : 0); i++) anchor_at_plant(s, i);
        supervise(s, guided);
    }
    transition(s, guided);
    if (stepping) steer(s, request);
    for (int32_t j = 0; j < (first && !applied ? ACTUATORS : 0); j++) {
        if (rate_table[j] < high_table[j] - low_table[j]) { /* the rate counts from `start` */
            s->had[j] = s->output[j];
        }
    }
    put_out(s, guided);
    if (s->learning && !s->unsure) improve(s, work_due(s, stepping), s->calm > 0.0f);
    return 0;
}

/* Forget the last ticks, and nothing else. An alarm stays. */
static void restart(state *s) {
    s->primed = false;
    s->calm = 0.0f;
    s->checking = false;
}

/* A version 2 file has the models, and none of what is now made from them. */
static void inherit(state *s) {
    if (s->inherited) {
        s->inherited = false;
        for (int32_t i = 0; i < MEASUREMENTS; i++) s->accepted[i] = s->believed[i];
        for (int32_t j = 0; j < ACTUATORS; j++) {
            s->command[j] = s->output[j];
            s->first_level[j] = s->level[j];
        }
        s->driver = s->in_charge ? CONTROL : s->proven ? STANDBY : LEARNING;
        s->taught = s->driver == LEARNING && !s->started && s->steps > 0;
        if (s->driver != LEARNING) {
            complete_policies(s);
            trust_model(s);
        }
    }
}

/* ---- memory: the state that was exported ---- */

#define READY 1414218063

static const real trained_input_gain[1] = {1.0f};
static const real trained_factor[128] = {
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f
};
static const uint8_t present_factor[384] = {
    1, 0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64, 0, 128, 0, 0, 1, 0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64, 0, 128, 0, 0, 1,
    0, 0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0, 0, 128, 0, 0, 0, 0, 1, 0, 0, 0, 2,
    0, 0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0, 0, 128, 1, 0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0,
    64, 0, 128, 0, 0, 1, 0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64, 0, 128, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 8, 0,
    0, 0, 16, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0, 0, 128, 0, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0,
    0, 0, 32, 0, 0, 0, 64, 0, 0, 0, 128, 1, 0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64, 0, 128, 0, 0, 1, 0, 2, 0, 4, 0, 8, 0,
    16, 0, 32, 0, 64, 0, 128, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0,
    0, 128, 0, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0, 0, 128, 1,
    0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64, 0, 128, 0, 0, 1, 0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64, 0, 128, 0, 0, 1, 0,
    0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0, 0, 128, 0, 0, 0, 0, 1, 0, 0, 0, 2, 0,
    0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0, 0, 128
};
static const real trained_diagonal[4][32] = {
    {
        0.2f, 0.15f, 0.1125f, 0.084375f, 0.0430708f, 0.0143569335f, 0.0043604737f, 0.0013515244f, 0.00045050812f,
        0.00015016938f, 0.1f, 0.093f, 0.08649f, 0.0804357f, 0.0748052f, 0.069568835f, 0.06469902f, 0.060170088f,
        0.05595818f, 0.05204111f, 0.04839823f, 0.045010354f, 0.04185963f, 0.038929455f, 0.036204394f, 0.033670086f,
        0.03131318f, 0.007997425f, 0.0020790258f, 0.000598535f, 0.00015440551f, 4.2547297e-05f
    },
    {
        0.2f, 0.15f, 0.1125f, 0.084375f, 0.0430708f, 0.0143569335f, 0.0043604737f, 0.0013515244f, 0.00045050812f,
        0.00015016938f, 0.1f, 0.093f, 0.08649f, 0.0804357f, 0.0748052f, 0.069568835f, 0.06469902f, 0.060170088f,
        0.05595818f, 0.05204111f, 0.04839823f, 0.045010354f, 0.04185963f, 0.038929455f, 0.036204394f, 0.033670086f,
        0.03131318f, 0.007997425f, 0.0020790258f, 0.000598535f, 0.00015440551f, 4.2547297e-05f
    },
    {
        0.2f, 0.15f, 0.1125f, 0.084375f, 0.0430708f, 0.0143569335f, 0.0043604737f, 0.0013515244f, 0.00045050812f,
        0.00015016938f, 0.1f, 0.093f, 0.08649f, 0.0804357f, 0.0748052f, 0.069568835f, 0.06469902f, 0.060170088f,
        0.05595818f, 0.05204111f, 0.04839823f, 0.045010354f, 0.04185963f, 0.038929455f, 0.036204394f, 0.033670086f,
        0.03131318f, 0.007997425f, 0.0020790258f, 0.000598535f, 0.00015440551f, 4.2547297e-05f
    },
    {
        0.2f, 0.15f, 0.1125f, 0.084375f, 0.0430708f, 0.0143569335f, 0.0043604737f, 0.0013515244f, 0.00045050812f,
        0.00015016938f, 0.1f, 0.093f, 0.08649f, 0.0804357f, 0.0748052f, 0.069568835f, 0.06469902f, 0.060170088f,
        0.05595818f, 0.05204111f, 0.04839823f, 0.045010354f, 0.04185963f, 0.038929455f, 0.036204394f, 0.033670086f,
        0.03131318f, 0.007997425f, 0.0020790258f, 0.000598535f, 0.00015440551f, 4.2547297e-05f
    },
};
static const real trained_term_factor[5] = {1.0f, 1.0f, 1.0f, 1.0f, 1.0f};
static const uint8_t present_term_factor[9] = {1, 0, 2, 0, 4, 0, 8, 0, 16};
static const real trained_term_diagonal[1][5] = {
    {3e-06f, 0.2f, 0.2f, 0.3f, 0.03f},
};
static const real trained_gain[1] = {1.0f};
static const real trained_attention[1] = {1.0f};
static const real trained_local_gain[1] = {1.0f};
static const real trained_move_cost[1] = {1.0f};
static const real trained_filter_factor[10] = {1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f};
static const uint8_t present_filter_factor[20] = {
    1, 0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64, 0, 128, 0, 0, 1, 0, 2
};
static const real trained_boldness[1] = {1.0f};
static const real trained_side[1] = {1.0f};
static const int32_t trained_dwell[1] = {1000000};

/* Set what follows from the saved state, in a struct that was all zeros before it was filled. */
static void complete(state *s) {
    inherit(s);
    s->magic = READY;
}

/* Tables leave out the zeros at the end of their rows. */
#define LOAD(name) memcpy(s->name, trained_##name, sizeof trained_##name)
#define LOAD_ROWS(name, rows) \
    for (int row = 0; row < rows; row++) memcpy(s->name[row], trained_##name[row], sizeof trained_##name[row])

/* A table that is mostly zeros has only the other numbers, and a bit for each element that says which those are. */
PRIMITIVE void unpack(void *member, const real *numbers, const uint8_t *present, size_t size) {
    for (size_t i = 0; i < 8 * size; i++)
        if (present[i / 8] >> i % 8 & 1) ((real *)member)[i] = *numbers++;
}
#define UNPACK(name) unpack(s->name, trained_##name, present_##name, sizeof present_##name)

void regulator_init(state *s) {
    memset(s, 0, sizeof *s);
    s->rng = UINT64_C(0xdb2cd7e7b0f478be);
    s->cadence = 1;
    s->pace = 1;
    LOAD(input_gain);
    UNPACK(factor);
    LOAD_ROWS(diagonal, 4);
    s->noise = 1e-06f;
    s->usual_noise = 1e-06f;
    UNPACK(term_factor);
    LOAD_ROWS(term_diagonal, 1);
    LOAD(gain);
    s->n = 1;
    LOAD(attention);
    LOAD(local_gain);
    LOAD(move_cost);
    s->draft_bound = 1.0f;
    UNPACK(filter_factor);
    s->calm_center = -1;
    s->drafting = -1;
    s->noise_weight = 1.0f;
    s->detuning = 1.0f;
    LOAD(boldness);
    s->amplitude = 0.002f;
    s->ceiling = 0.04f;
    LOAD(side);
    s->window = 1;
    s->authority = 1.0f;
    s->apprenticeship = 250;
    s->freedom = 1.0f;
    s->wariness = 1.0f;
    s->stride = 0.02f;
    s->fade = 0.02f;
    LOAD(dwell);
    s->learning = true;
    complete(s);
}

static bool ready(const state *s) { return s && s->magic == READY; }

/* ---- entry: each call checks its request in full, and only then carries it out ---- */

/* By the bits, since -ffast-math lets a compiler assume that isfinite is true. */
static bool in_bounds(const real *values, int count) {
    for (int k = 0; k < count; k++) {
        real_bits bits;
        memcpy(&bits, &values[k], sizeof bits);
        const volatile real_bits opaque = bits; /* so that the compiler cannot know it for a float's */
        if ((opaque >> MANTISSA_BITS & (2 * EXPONENT_BIAS + 1)) == 2 * EXPONENT_BIAS + 1) return false;
    }
    return true;
}

const real regulator_low[REGULATOR_ACTUATORS] = {0.0f};
const real regulator_high[REGULATOR_ACTUATORS] = {100.0f};

enum given { WITH_BASELINE = 8, WITH_APPLIED = 16, NO_READING = 64, WITH_AHEAD = 128 };

/* Whether a float's steps are fine enough, at these readings, to control by. */
static bool resolves(const real *setpoint) {
    static const real largest[REGULATOR_MEASUREMENTS] = {1.00663294e+06f};
    for (int i = 0; i < REGULATOR_MEASUREMENTS; i++) {
        if (setpoint[i] > largest[i] || setpoint[i] < -largest[i]) return false;
    }
    return true;
}

/* 0 if a step's arguments are sound, and otherwise which is not. */
static int check(const state *s, const real *measured, const real *setpoint, const real *sensors, const real *baseline,
                 const real *applied, const real *output) {
    if (measured && !in_bounds(measured, REGULATOR_MEASUREMENTS)) return REGULATOR_BAD_MEASURED;
    if (!setpoint || !in_bounds(setpoint, REGULATOR_MEASUREMENTS)) return REGULATOR_BAD_SETPOINT;
    if (!resolves(setpoint)) return REGULATOR_TOO_COARSE;
    if (sensors ? !in_bounds(sensors, REGULATOR_SENSORS) : REGULATOR_SENSORS > 0) return REGULATOR_BAD_SENSORS;
    if (baseline && !in_bounds(baseline, REGULATOR_ACTUATORS)) return REGULATOR_BAD_BASELINE;
    if (applied && !in_bounds(applied, REGULATOR_ACTUATORS)) return REGULATOR_BAD_APPLIED;
    if (!(s->authority >= 0 && s->authority <= 1) || !in_bounds(s->manual_output, REGULATOR_ACTUATORS)) return REGULATOR_BAD_MEMBER;
    return output ? REGULATOR_OK : REGULATOR_NO_OUTPUT;
}

/* Copy the rows of `ahead` that the plan looks at. Return whether they are sound. */
static bool read_ahead(state *s, const real *ahead, int32_t rows) {
    for (int32_t step = 0; step < 64; step++) {
        const real *row = ahead + row_ahead(s, step, rows) * REGULATOR_MEASUREMENTS;
        if (!in_bounds(row, REGULATOR_MEASUREMENTS)) return false;
        for (int i = 0; i < REGULATOR_MEASUREMENTS; i++) s->coming[i][step] = row[i];
    }
    return true;
}

int regulator_step_ahead(state *s, const real *measured, const real *setpoint, const real *sensors, const real *baseline,
                     const real *applied, const real *ahead, int32_t rows, real *output) {
    const int status = ready(s) ? check(s, measured, setpoint, sensors, baseline, applied, output) : REGULATOR_NOT_INITIALISED;
    if (status < 0) return status;
    if (rows < 0 || (rows > 0 && !(ahead && read_ahead(s, ahead, rows)))) return REGULATOR_BAD_AHEAD;
    if (measured) memcpy(s->measured, measured, sizeof s->measured);
    memcpy(s->setpoint, setpoint, sizeof s->setpoint);
    if (REGULATOR_SENSORS > 0) memcpy(s->readings, sensors, sizeof s->readings);
    if (baseline) memcpy(s->baseline, baseline, sizeof s->baseline);
    if (applied) memcpy(s->applied, applied, sizeof s->applied);
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    regulate(s, (baseline ? WITH_BASELINE : 0) | (applied ? WITH_APPLIED : 0) | (measured ? 0 : NO_READING) |
                    (rows ? WITH_AHEAD : 0));
    set_float_mode(mode);
    memcpy(output, s->output, sizeof s->output);
    return REGULATOR_OK;
}

int regulator_step(state *s, const real *measured, const real *setpoint, const real *sensors, const real *baseline,
               const real *applied, real *output) {
    return regulator_step_ahead(s, measured, setpoint, sensors, baseline, applied, NULL, 0, output);
}

int regulator_reset(state *s) {
    if (!ready(s)) return REGULATOR_NOT_INITIALISED;
    restart(s);
    return REGULATOR_OK;
}

/* ---- dump: the state as little-endian bytes, which oaktd_fast/storage/dumps.py also reads ---- */

#define DUMP_VERSION 3
#define SIGNATURE_BYTES 8
#define IDENTITY_BYTES 8
#define SEAL_BYTES 4

/* The signature, the format's version, the two lengths, and the controller's description, compressed. */
static const uint8_t preamble[] = {
    79, 65, 75, 84, 68, 85, 77, 80, 3, 0, 0, 0, 34, 93, 0, 0, 146, 7, 0, 0, 90, 246, 86, 140, 156, 238, 28, 150, 120,
    218, 117, 88, 219, 146, 228, 40, 14, 253, 151, 124, 206, 216, 168, 91, 212, 206, 214, 103, 236, 107, 199, 132, 67,
    105, 203, 54, 83, 24, 188, 92, 210, 157, 51, 209, 255, 190, 2, 108, 39, 146, 221, 111, 153, 71, 128, 65, 72, 71, 71,
    252, 115, 153, 29, 246, 234, 231, 229, 235, 226, 112, 136, 26, 130, 117, 151, 235, 5, 6, 52, 129, 176, 255, 86, 152,
    199, 16, 148, 25, 252, 229, 235, 159, 139, 182, 203, 229, 235, 229, 95, 47, 215, 203, 168, 134, 241, 242, 245, 250,
    146, 255, 56, 8, 120, 249, 50, 81, 107, 26, 30, 192, 209, 18, 63, 200, 240, 231, 245, 210, 131, 214, 55, 104, 191,
    55, 107, 167, 28, 182, 65, 89, 179, 15, 159, 129, 126, 255, 248, 44, 195, 181, 154, 84, 240, 155, 109, 65, 250, 72,
    245, 215, 193, 188, 253, 198, 190, 183, 233, 51, 235, 34, 104, 188, 10, 234, 174, 194, 227, 242, 245, 150, 118, 148,
    16, 235, 104, 106, 218, 29, 106, 120, 108, 67, 91, 152, 161, 205, 227, 222, 127, 209, 63, 107, 104, 191, 38, 228,
    195, 13, 160, 76, 131, 119, 213, 161, 105, 233, 56, 239, 249, 104, 62, 13, 55, 67, 58, 245, 199, 175, 180, 22, 104,
    242, 79, 175, 45, 132, 247, 183, 228, 49, 231, 224, 81, 124, 131, 224, 76, 30, 250, 227, 162, 200, 139, 116, 28, 27,
    195, 28, 147, 51, 46, 11, 173, 122, 185, 190, 18, 230, 216, 136, 65, 171, 208, 142, 232, 43, 200, 193, 194, 103, 64,
    219, 226, 28, 176, 227, 104, 103, 227, 109, 5, 211, 196, 140, 181, 14, 215, 205, 215, 35, 123, 80, 90, 12, 28, 81,
    115, 64, 91, 51, 160, 15, 205, 104, 133, 193, 211, 220, 117, 197, 117, 127, 127, 169, 16, 208, 241, 79, 12, 142,
    124, 183, 67, 9, 72, 87, 181, 79, 209, 234, 27, 27, 130, 234, 99, 182, 208, 137, 133, 201, 211, 236, 239, 8, 158,
    253, 119, 106, 122, 30, 35, 249, 197, 180, 163, 117, 12, 178, 78, 13, 213, 70, 242, 222, 110, 168, 21, 222, 165,
    251, 240, 231, 76, 129, 40, 209, 118, 4, 242, 67, 227, 227, 196, 113, 77, 11, 232, 35, 236, 103, 171, 116, 96, 254,
    234, 156, 234, 197, 141, 79, 182, 4, 252, 211, 59, 51, 68, 118, 180, 20, 173, 114, 43, 37, 130, 155, 67, 52, 172,
    248, 217, 73, 87, 147, 111, 65, 227, 169, 5, 127, 134, 156, 223, 39, 38, 202, 124, 126, 239, 5, 206, 81, 198, 39,
    140, 202, 19, 49, 60, 18, 152, 179, 225, 250, 254, 150, 198, 143, 208, 217, 69, 128, 228, 158, 250, 115, 111, 155,
    39, 197, 130, 112, 83, 226, 27, 202, 80, 222, 52, 3, 200, 19, 134, 17, 3, 60, 63, 242, 81, 62, 211, 67, 155, 168,
    170, 130, 255, 253, 249, 71, 186, 11, 5, 131, 53, 160, 15, 19, 124, 64, 22, 139, 198, 42, 143, 245, 5, 17, 73, 145,
    163, 154, 3, 30, 125, 4, 125, 132, 39, 138, 229, 38, 206, 34, 194, 118, 38, 169, 209, 5, 116, 87, 79, 37, 150, 197,
    230, 48, 52, 133, 242, 132, 67, 117, 212, 215, 235, 235, 103, 218, 121, 116, 216, 156, 155, 40, 41, 167, 70, 186,
    226, 245, 250, 199, 203, 102, 59, 186, 99, 157, 121, 67, 35, 130, 239, 232, 121, 98, 202, 187, 106, 89, 32, 103, 60,
    210, 182, 93, 160, 225, 225, 81, 239, 222, 107, 59, 99, 21, 13, 197, 239, 244, 33, 42, 58, 213, 93, 191, 239, 62,
    157, 237, 82, 145, 74, 242, 41, 130, 225, 161, 227, 169, 100, 65, 199, 49, 226, 118, 188, 3, 243, 242, 91, 158, 28,
    156, 106, 57, 70, 179, 41, 129, 103, 126, 132, 100, 48, 53, 43, 209, 181, 163, 243, 213, 14, 243, 144, 187, 242,
    185, 46, 213, 251, 134, 142, 62, 28, 214, 188, 121, 194, 101, 5, 17, 187, 239, 133, 200, 67, 74, 63, 246, 253, 52,
    195, 80, 225, 32, 238, 101, 124, 64, 238, 174, 121, 77, 91, 202, 233, 147, 124, 192, 159, 84, 203, 96, 91, 178, 78,
    199, 150, 152, 81, 36, 122, 130, 26, 255, 191, 8, 210, 50, 59, 123, 195, 227, 13, 20, 248, 155, 106, 15, 187, 151,
    40, 171, 14, 18, 13, 215, 49, 149, 55, 144, 192, 211, 143, 105, 160, 50, 83, 120, 246, 156, 123, 79, 230, 172, 38,
    218, 80, 23, 219, 112, 62, 77, 253, 125, 62, 233, 134, 253, 193, 21, 55, 138, 3, 101, 208, 251, 250, 96, 183, 232,
    31, 18, 203, 84, 90, 95, 4, 133, 85, 157, 64, 239, 239, 25, 91, 11, 215, 230, 128, 207, 143, 148, 191, 68, 233, 245,
    86, 75, 117, 160, 0, 110, 2, 213, 49, 105, 160, 169, 237, 40, 193, 20, 117, 55, 125, 24, 155, 4, 153, 126, 74, 134,
    21, 29, 128, 200, 209, 85, 250, 99, 197, 149, 185, 83, 64, 163, 64, 91, 82, 90, 183, 195, 238, 28, 244, 161, 17, 28,
    187, 222, 231, 100, 239, 216, 180, 214, 11, 239, 151, 41, 26, 134, 218, 107, 202, 144, 16, 153, 214, 74, 179, 175,
    146, 92, 213, 35, 118, 69, 14, 10, 131, 179, 54, 156, 111, 167, 167, 10, 139, 53, 163, 101, 174, 3, 55, 96, 73, 200,
    130, 254, 231, 250, 145, 120, 110, 214, 73, 195, 177, 109, 238, 11, 221, 108, 52, 221, 17, 158, 17, 190, 143, 104,
    166, 120, 158, 112, 105, 251, 121, 47, 71, 146, 253, 124, 121, 26, 79, 88, 246, 243, 105, 157, 73, 132, 10, 203,
    108, 181, 106, 31, 205, 209, 53, 31, 197, 53, 171, 253, 188, 244, 109, 147, 133, 147, 62, 202, 210, 26, 113, 129,
    170, 82, 127, 188, 20, 30, 50, 126, 225, 163, 243, 90, 245, 45, 94, 63, 114, 180, 122, 53, 24, 22, 255, 148, 15, 83,
    83, 40, 174, 150, 93, 20, 98, 93, 68, 49, 59, 57, 146, 235, 225, 226, 219, 195, 244, 2, 159, 21, 65, 31, 42, 93,
    146, 142, 171, 144, 107, 196, 114, 252, 73, 241, 180, 45, 183, 87, 218, 7, 118, 183, 24, 226, 38, 209, 119, 165,
    106, 65, 232, 145, 132, 156, 50, 148, 131, 73, 214, 120, 231, 172, 144, 194, 68, 230, 154, 149, 194, 228, 50, 198,
    51, 116, 201, 141, 237, 123, 33, 18, 163, 14, 106, 38, 165, 90, 47, 183, 183, 68, 205, 169, 121, 13, 1, 42, 30, 158,
    93, 146, 50, 198, 222, 115, 85, 240, 162, 44, 16, 155, 152, 174, 33, 173, 230, 196, 101, 17, 181, 206, 214, 75, 79,
    140, 118, 146, 204, 73, 253, 1, 35, 201, 167, 27, 136, 130, 59, 89, 88, 40, 183, 40, 228, 253, 40, 42, 81, 106, 17,
    113, 215, 156, 251, 101, 79, 68, 2, 99, 195, 125, 90, 138, 92, 116, 94, 72, 232, 29, 228, 124, 29, 84, 251, 253,
    168, 92, 241, 109, 236, 194, 234, 187, 53, 189, 114, 188, 143, 72, 65, 46, 14, 4, 131, 195, 204, 96, 158, 185, 181,
    215, 81, 40, 186, 157, 188, 133, 50, 42, 199, 167, 99, 154, 103, 164, 175, 205, 192, 77, 105, 85, 137, 165, 226, 17,
    232, 241, 196, 127, 207, 238, 249, 80, 174, 89, 35, 52, 81, 100, 132, 216, 49, 111, 182, 72, 223, 225, 161, 190,
    249, 221, 83, 197, 226, 106, 237, 240, 229, 72, 58, 69, 55, 189, 86, 51, 219, 125, 254, 244, 153, 120, 72, 229, 65,
    72, 248, 238, 216, 132, 128, 107, 71, 193, 8, 214, 77, 96, 152, 246, 161, 15, 235, 6, 100, 151, 146, 208, 122, 30,
    177, 197, 153, 238, 161, 221, 16, 25, 200, 94, 106, 67, 105, 217, 211, 196, 30, 85, 71, 212, 211, 156, 119, 54, 197,
    40, 226, 35, 183, 158, 242, 120, 225, 120, 87, 35, 21, 252, 250, 22, 182, 248, 215, 178, 35, 247, 209, 63, 27, 210,
    167, 191, 129, 82, 219, 51, 104, 216, 212, 70, 181, 222, 66, 159, 56, 9, 159, 140, 251, 179, 177, 172, 232, 37, 34,
    217, 45, 68, 16, 67, 24, 15, 182, 224, 236, 55, 139, 251, 228, 153, 96, 53, 166, 167, 31, 225, 237, 91, 26, 107,
    216, 166, 251, 148, 217, 86, 139, 129, 27, 218, 44, 240, 248, 141, 229, 164, 93, 204, 222, 107, 82, 162, 251, 51,
    195, 246, 50, 116, 180, 164, 108, 146, 56, 226, 156, 11, 186, 180, 148, 166, 228, 108, 173, 118, 196, 246, 155, 7,
    113, 134, 184, 76, 36, 61, 127, 224, 152, 186, 225, 140, 221, 192, 215, 88, 192, 55, 189, 179, 127, 163, 145, 11,
    23, 31, 120, 222, 179, 208, 93, 173, 237, 54, 27, 202, 171, 229, 88, 119, 223, 251, 24, 25, 167, 187, 97, 225, 164,
    80, 192, 212, 134, 121, 94, 43, 214, 101, 226, 36, 240, 224, 120, 31, 89, 154, 182, 160, 68, 158, 220, 192, 35, 49,
    19, 30, 100, 218, 110, 88, 172, 251, 141, 101, 191, 245, 77, 120, 44, 230, 247, 203, 176, 14, 114, 175, 82, 18, 221,
    135, 111, 87, 180, 159, 223, 97, 167, 184, 255, 98, 253, 2, 148, 69, 29, 109, 244, 88, 176, 6, 103, 189, 111, 246,
    71, 134, 234, 81, 33, 9, 37, 65, 202, 37, 210, 214, 247, 178, 250, 209, 168, 171, 175, 18, 52, 184, 137, 213, 162,
    68, 100, 142, 93, 55, 68, 202, 25, 167, 120, 35, 78, 236, 26, 161, 102, 206, 2, 52, 103, 79, 147, 157, 83, 119, 38,
    204, 136, 55, 239, 44, 32, 23, 80, 66, 210, 193, 76, 250, 131, 138, 69, 139, 126, 84, 51, 75, 1, 19, 93, 189, 189,
    244, 12, 73, 72, 125, 125, 61, 85, 217, 206, 50, 151, 46, 224, 14, 157, 217, 170, 242, 206, 4, 34, 209, 122, 175,
    88, 149, 118, 88, 94, 108, 107, 44, 216, 121, 102, 233, 152, 222, 63, 27, 249, 10, 68, 218, 128, 10, 99, 87, 94, 57,
    106, 67, 52, 19, 82, 221, 100, 43, 68, 83, 84, 180, 32, 108, 158, 194, 229, 205, 42, 58, 115, 164, 117, 106, 154,
    146, 176, 99, 176, 245, 45, 85, 57, 8, 66, 113, 147, 154, 163, 209, 233, 117, 185, 38, 148, 84, 47, 76, 135, 172,
    163, 41, 85, 219, 97, 112, 130, 79, 19, 164, 152, 235, 115, 27, 158, 100, 187, 106, 3, 59, 150, 231, 183, 118, 163,
    220, 224, 155, 167, 52, 177, 242, 216, 41, 174, 221, 94, 39, 159, 69, 45, 43, 58, 60, 33, 133, 36, 68, 216, 41, 237,
    68, 129, 41, 159, 64, 41, 156, 195, 145, 155, 149, 249, 235, 228, 233, 54, 201, 76, 214, 253, 150, 178, 165, 184,
    42, 74, 18, 62, 241, 172, 120, 200, 45, 137, 124, 82, 108, 72, 167, 243, 54, 126, 117, 93, 42, 149, 103, 182, 30,
    248, 247, 178, 155, 55, 138, 249, 13, 15, 82, 208, 213, 223, 205, 61, 196, 65, 194, 128, 35, 73, 226, 68, 197, 235,
    22, 124, 170, 162, 231, 131, 208, 225, 41, 153, 56, 152, 71, 111, 128, 184, 182, 70, 59, 159, 164, 199, 131, 250,
    78, 126, 253, 250, 63, 204, 163, 112, 128
};

enum kind { BOOL_FIELD, INT32_FIELD, INT64_FIELD, REAL_FIELD, RETIRED_FIELD };

/* The saved members, and then those that only earlier releases had. An integer takes 8 bytes in a dump. */
static const struct field {
    uint16_t offset, stride, columns, rows;
    uint8_t kind, limits;
} fields[] = {
    {offsetof(state, learning), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, output), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, rng), 1, 1, 1, INT64_FIELD, 2},
    {offsetof(state, glitches), 1, 1, 1, INT64_FIELD, 3},
    {offsetof(state, raw), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, accepted), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, doubted), 1, 1, 1, INT32_FIELD, 4},
    {offsetof(state, credence), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, failed), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, held), 1, 1, 1, INT32_FIELD, 4},
    {offsetof(state, longest_hold), 1, 1, 1, INT32_FIELD, 4},
    {offsetof(state, silence), 1, 1, 1, INT32_FIELD, 4},
    {offsetof(state, jitter), 1, 1, 1, REAL_FIELD, 6},
    {offsetof(state, grain), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, gap), 1, 1, 1, INT32_FIELD, 4},
    {offsetof(state, like_gaps), 1, 1, 1, INT32_FIELD, 8},
    {offsetof(state, cadence), 1, 1, 1, INT32_FIELD, 9},
    {offsetof(state, pace), 1, 1, 1, INT32_FIELD, 10},
    {offsetof(state, phase), 1, 1, 1, INT32_FIELD, 11},
    {offsetof(state, primed), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, anchored), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, origin), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, believed), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, expected), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, change_sum), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, level_sum), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, spoilt), 1, 1, 1, INT32_FIELD, 13},
    {offsetof(state, drift), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, motion), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, pause), 1, 1, 1, INT32_FIELD, 15},
    {offsetof(state, sensed), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, sensor_raw), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, sensor_origin), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, sensor_scale), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, sensor_extent), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, sensor_age), 1, 1, 1, INT32_FIELD, 16},
    {offsetof(state, sensor_doubt), 1, 1, 1, REAL_FIELD, 17},
    {offsetof(state, history), 32, 32, 1, REAL_FIELD, 12},
    {offsetof(state, shadow), 32, 32, 1, REAL_FIELD, 12},
    {offsetof(state, point), 2, 2, 1, REAL_FIELD, 18},
    {offsetof(state, level), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, habit), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, input_gain), 1, 1, 1, REAL_FIELD, 19},
    {offsetof(state, theta), 32, 32, 4, REAL_FIELD, 12},
    {offsetof(state, factor), 768, 768, 4, REAL_FIELD, 12},
    {offsetof(state, diagonal), 32, 32, 4, REAL_FIELD, 7},
    {offsetof(state, steps), 1, 1, 1, INT64_FIELD, 3},
    {offsetof(state, noise), 1, 1, 1, REAL_FIELD, 20},
    {offsetof(state, recent_noise), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, usual_noise), 1, 1, 1, REAL_FIELD, 20},
    {offsetof(state, made_up), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, evidence), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, wald), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, late_evidence), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, omega), 16, 16, 1, REAL_FIELD, 12},
    {offsetof(state, sure_omega), 16, 16, 1, REAL_FIELD, 12},
    {offsetof(state, term_factor), 80, 80, 1, REAL_FIELD, 12},
    {offsetof(state, term_diagonal), 16, 16, 1, REAL_FIELD, 7},
    {offsetof(state, bend), 1, 1, 1, REAL_FIELD, 21},
    {offsetof(state, gain), 1, 1, 1, REAL_FIELD, 22},
    {offsetof(state, conviction), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, uncertainty), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, slope), 32, 32, 3, REAL_FIELD, 12},
    {offsetof(state, benefit), 3, 3, 1, REAL_FIELD, 12},
    {offsetof(state, usual_power), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, mean), 2, 2, 1, REAL_FIELD, 18},
    {offsetof(state, spread), 2, 2, 1, REAL_FIELD, 23},
    {offsetof(state, relevance), 2, 2, 1, REAL_FIELD, 24},
    {offsetof(state, metric), 2, 2, 1, REAL_FIELD, 6},
    {offsetof(state, presumption), 2, 2, 1, REAL_FIELD, 25},
    {offsetof(state, n), 1, 1, 1, INT32_FIELD, 26},
    {offsetof(state, centers), 2, 2, 3, REAL_FIELD, 18},
    {offsetof(state, visits), 3, 3, 1, REAL_FIELD, 27},
    {offsetof(state, advantage), 3, 3, 1, REAL_FIELD, 28},
    {offsetof(state, center_gain), 1, 1, 3, REAL_FIELD, 18},
    {offsetof(state, attention), 3, 3, 1, REAL_FIELD, 7},
    {offsetof(state, nearest), 1, 1, 1, INT32_FIELD, 29},
    {offsetof(state, second), 1, 1, 1, INT32_FIELD, 29},
    {offsetof(state, local_gain), 1, 1, 1, REAL_FIELD, 30},
    {offsetof(state, excitation), 32, 32, 1, REAL_FIELD, 12},
    {offsetof(state, score), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, score_square), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, probe_power), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, probe_kept), 1, 1, 1, REAL_FIELD, 31},
    {offsetof(state, muted), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, echo), 32, 32, 1, REAL_FIELD, 12},
    {offsetof(state, echo_square), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, last_change), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, change_square), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, change_product), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, change_size), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, change_before), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, bumpiness), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, busyness), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, scaled), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, trial), 33, 33, 1, REAL_FIELD, 12},
    {offsetof(state, trace), 64, 64, 1, REAL_FIELD, 12},
    {offsetof(state, onset), 1, 1, 1, REAL_FIELD, 32},
    {offsetof(state, dead_time), 1, 1, 1, REAL_FIELD, 32},
    {offsetof(state, reach), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, visible), 1, 1, 1, REAL_FIELD, 32},
    {offsetof(state, settles), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, gathering), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, inverse), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, climb), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, draft_theta), 32, 32, 1, REAL_FIELD, 12},
    {offsetof(state, move_cost), 1, 1, 1, REAL_FIELD, 33},
    {offsetof(state, draft_lag), 1, 1, 1, REAL_FIELD, 34},
    {offsetof(state, increment), 33, 33, 1, REAL_FIELD, 12},
    {offsetof(state, feedback), 33, 33, 1, REAL_FIELD, 12},
    {offsetof(state, root), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, draft_filter), 16, 16, 1, REAL_FIELD, 12},
    {offsetof(state, targets), 40, 40, 9, REAL_FIELD, 12},
    {offsetof(state, plain_cost), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, draft_bound), 1, 1, 1, REAL_FIELD, 35},
    {offsetof(state, draft_peak), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, draft_noise_gain), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, filter_factor), 160, 160, 1, REAL_FIELD, 12},
    {offsetof(state, filter_diagonal), 16, 16, 1, REAL_FIELD, 34},
    {offsetof(state, filter_pull), 16, 16, 1, REAL_FIELD, 12},
    {offsetof(state, policy_feedback), 33, 33, 4, REAL_FIELD, 12},
    {offsetof(state, policy_theta), 32, 32, 4, REAL_FIELD, 12},
    {offsetof(state, policy_filter), 16, 16, 4, REAL_FIELD, 12},
    {offsetof(state, leeway), 1, 1, 40, REAL_FIELD, 12},
    {offsetof(state, answer), 32, 32, 4, REAL_FIELD, 12},
    {offsetof(state, lag), 4, 4, 1, REAL_FIELD, 34},
    {offsetof(state, designed), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, calm_center), 1, 1, 1, INT32_FIELD, 36},
    {offsetof(state, overdue), 4, 4, 1, REAL_FIELD, 27},
    {offsetof(state, drafting), 1, 1, 1, INT32_FIELD, 37},
    {offsetof(state, draft_center), 1, 1, 1, INT32_FIELD, 29},
    {offsetof(state, draft_evidence), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, stage), 1, 1, 1, INT32_FIELD, 38},
    {offsetof(state, piece), 1, 1, 1, INT32_FIELD, 39},
    {offsetof(state, policy_miss), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, noise_weight), 1, 1, 1, REAL_FIELD, 40},
    {offsetof(state, detuning), 1, 1, 1, REAL_FIELD, 40},
    {offsetof(state, goal), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, goal_change), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, ramp), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, error), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, early), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, calm), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, back_off), 1, 1, 1, REAL_FIELD, 41},
    {offsetof(state, multiplier), 10, 10, 1, REAL_FIELD, 12},
    {offsetof(state, limit_multiplier), 32, 32, 1, REAL_FIELD, 12},
    {offsetof(state, pressed), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, innovations), 32, 32, 1, REAL_FIELD, 12},
    {offsetof(state, blend_share), 4, 4, 1, REAL_FIELD, 7},
    {offsetof(state, proposal), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, home), 1, 1, 1, REAL_FIELD, 42},
    {offsetof(state, boldness), 1, 1, 1, REAL_FIELD, 43},
    {offsetof(state, error_side), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, peak_push), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, starter_age), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, smooth_error), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, excursion), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, excursions), 1, 1, 1, REAL_FIELD, 45},
    {offsetof(state, sticky), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, known), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, confirmed), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, signs), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, agreements), 1, 1, 1, INT32_FIELD, 46},
    {offsetof(state, influence), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, reaction), 1, 1, 1, REAL_FIELD, 47},
    {offsetof(state, partner), 1, 1, 1, INT32_FIELD, 48},
    {offsetof(state, mobility), 1, 1, 1, REAL_FIELD, 34},
    {offsetof(state, safe_side), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, fallback), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, probed), 1, 1, 1, INT32_FIELD, 49},
    {offsetof(state, amplitude), 1, 1, 1, REAL_FIELD, 50},
    {offsetof(state, ceiling), 1, 1, 1, REAL_FIELD, 50},
    {offsetof(state, starter_stray), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, side), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, until_flip), 1, 1, 1, INT32_FIELD, 51},
    {offsetof(state, probe), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, probe_move), 1, 1, 1, REAL_FIELD, 52},
    {offsetof(state, idle), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, searching), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, dormant), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, still_at), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, still), 1, 1, 1, INT32_FIELD, 53},
    {offsetof(state, deviation), 32, 32, 1, REAL_FIELD, 12},
    {offsetof(state, promised), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, promised_at_change), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, hidden_history), 32, 32, 1, REAL_FIELD, 12},
    {offsetof(state, hidden), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, anchor), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, setback), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, heading), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, stalled), 1, 1, 1, INT32_FIELD, 4},
    {offsetof(state, suspected), 1, 1, 1, INT32_FIELD, 4},
    {offsetof(state, passes), 1, 1, 1, INT32_FIELD, 8},
    {offsetof(state, grace), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, swing_side), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, swings), 1, 1, 1, REAL_FIELD, 54},
    {offsetof(state, swing_peak), 3, 3, 1, REAL_FIELD, 12},
    {offsetof(state, swing_length), 3, 3, 1, REAL_FIELD, 14},
    {offsetof(state, stroke), 2, 2, 1, REAL_FIELD, 7},
    {offsetof(state, tolerated), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, broken), 1, 1, 1, INT32_FIELD, 29},
    {offsetof(state, foothold), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, foothold_way), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, foothold_level), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, stall_ticks), 1, 1, 1, REAL_FIELD, 47},
    {offsetof(state, stall_effort), 1, 1, 1, REAL_FIELD, 47},
    {offsetof(state, stall_fall), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, steeper_fall), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, usual_effort), 1, 1, 1, REAL_FIELD, 47},
    {offsetof(state, checking), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, checked), 1, 1, 1, INT32_FIELD, 48},
    {offsetof(state, tested), 1, 1, 1, INT32_FIELD, 48},
    {offsetof(state, sign), 1, 1, 1, INT32_FIELD, 55},
    {offsetof(state, nudging), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, was_frozen), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, check_levels), 2, 2, 1, REAL_FIELD, 7},
    {offsetof(state, window), 1, 1, 1, INT32_FIELD, 56},
    {offsetof(state, check_age), 1, 1, 1, INT32_FIELD, 57},
    {offsetof(state, hint), 1, 1, 1, REAL_FIELD, 58},
    {offsetof(state, check_setback), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, check_way), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, check_means), 4, 4, 1, REAL_FIELD, 12},
    {offsetof(state, check_sums), 4, 4, 1, REAL_FIELD, 31},
    {offsetof(state, trend), 2, 2, 1, REAL_FIELD, 12},
    {offsetof(state, stir), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, baseline_cost), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, baseline_worst), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, baseline_ticks), 1, 1, 1, INT32_FIELD, 59},
    {offsetof(state, own_cost), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, baseline_mean), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, error_mean), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, baseline_sign), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, credit), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, cusum), 1, 1, 1, REAL_FIELD, 60},
    {offsetof(state, first_error), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, gross_steps), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, recovering), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, usual_gap), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, mode), 1, 1, 1, INT32_FIELD, 61},
    {offsetof(state, alarm), 1, 1, 1, INT32_FIELD, 61},
    {offsetof(state, in_charge), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, authority), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, manual), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, manual_output), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, driver), 1, 1, 1, INT32_FIELD, 29},
    {offsetof(state, proven), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, waiting), 1, 1, 1, INT32_FIELD, 62},
    {offsetof(state, apprenticeship), 1, 1, 1, INT32_FIELD, 63},
    {offsetof(state, tenure), 1, 1, 1, INT32_FIELD, 49},
    {offsetof(state, failures), 1, 1, 1, INT32_FIELD, 38},
    {offsetof(state, freedom), 1, 1, 1, REAL_FIELD, 40},
    {offsetof(state, wariness), 1, 1, 1, REAL_FIELD, 64},
    {offsetof(state, policy_evidence), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, misfits), 1, 1, 1, INT32_FIELD, 65},
    {offsetof(state, repacings), 1, 1, 1, INT32_FIELD, 8},
    {offsetof(state, topped), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, held_steps), 1, 1, 1, INT32_FIELD, 66},
    {offsetof(state, contradictions), 1, 1, 1, INT32_FIELD, 67},
    {offsetof(state, unmetered), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, unanswered), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, frozen), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, turned), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, past_limit), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, oscillated), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, cannot_learn), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, suspended), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, until_retry), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, retries), 1, 1, 1, INT32_FIELD, 38},
    {offsetof(state, last_verdict), 1, 1, 1, INT32_FIELD, 68},
    {offsetof(state, unsure), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, blind), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, ignored), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, overridden), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, smoothed), 2, 2, 1, REAL_FIELD, 1},
    {offsetof(state, started), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, command), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, shortfall), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, injected), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, pushing), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, stride), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, ramp_from), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, first_level), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, offset), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, lasting_offset), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, fade), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, last_baseline), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, baseline_travel), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, eased), 1, 1, 1, REAL_FIELD, 44},
    {offsetof(state, arrears), 1, 1, 1, REAL_FIELD, 69},
    {offsetof(state, dwell), 1, 1, 1, INT32_FIELD, 70},
    {offsetof(state, excited), 1, 1, 1, REAL_FIELD, 52},
    {offsetof(state, stirred), 1, 1, 1, INT32_FIELD, 15},
    {offsetof(state, taught), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, inherited), 1, 1, 1, BOOL_FIELD, 0},
};

/* The lowest and highest `rank` that a member may have. */
static const int64_t limits[][2] = {
    {0, 1},
    {-0x7f7fffff, 0x7f7fffff},
    {INT64_MIN, INT64_MAX},
    {0, 0x4000000000000000},
    {0, 0x3b9aca00},
    {0, 0x40000000},
    {0, 0x49742400},
    {0, 0x3f800000},
    {0, 4},
    {1, 0x3b9aca00},
    {1, 16384},
    {0, 32768},
    {-0x5368d4a5, 0x5368d4a5},
    {0, 0x20000},
    {0, 0x71c9f2ca},
    {0, 40},
    {0, 2000},
    {0, 0x40800000},
    {-0x40200000, 0x40200000},
    {-0x49742400, 0x49742400},
    {0x2b0cbccc, 0x7149f2ca},
    {-0x3fc00000, 0x3fc00000},
    {0x3c23d70a, 0x42c80000},
    {0, 0x41c80000},
    {0, 0x41200000},
    {0, 0x3e99999a},
    {1, 3},
    {0, 0x461c4000},
    {-0x41a00000, 0x43480000},
    {0, 2},
    {0x38d1b717, 0x461c4000},
    {-0x71c9f2ca, 0x71c9f2ca},
    {0, 0x42800000},
    {0x1e3ce508, 0x60ad78ec},
    {0, 0x5368d4a5},
    {0x3f800000, 0x71c9f2ca},
    {-1, 2},
    {-1, 3},
    {0, 6},
    {0, 4799},
    {0x3f800000, 0x447a0000},
    {0, 0x3e800000},
    {-0x3f800000, 0x40000000},
    {0x3a83126f, 0x40400000},
    {-0x3f800000, 0x3f800000},
    {0, 0x447a0000},
    {0, 8},
    {0, 0x4b189680},
    {0, 0},
    {0, 10000},
    {0, 0x3f000000},
    {0, 201},
    {-0x40000000, 0x40000000},
    {0, 19384},
    {0, 0x41000000},
    {0, 7},
    {1, 10000},
    {0, 0x15f90},
    {-0x41100000, 0x41100000},
    {0, 5000},
    {0, 0x43480000},
    {0, 5},
    {0, 12160},
    {0, 250},
    {0x3f800000, 0x42800000},
    {0, 48},
    {0, 25},
    {0, 3},
    {0, 10},
    {-0x4e6e6b28, 0x4e6e6b28},
    {0, 0xf4240},
};

/* Rows of `fields`, counted from 1, in the order that a dump has them. Each list ends with 0. */
static const uint16_t orders[] = {
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
    32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60,
    61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89,
    90, 91, 92, 93, 94, 95, 96, 97, 98, 99, 100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114,
    115, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 130, 131, 132, 133, 134, 135, 136, 137,
    138, 139, 140, 141, 142, 143, 144, 145, 146, 147, 148, 149, 150, 151, 152, 153, 154, 155, 156, 157, 158, 159, 160,
    161, 162, 163, 164, 165, 166, 167, 168, 169, 170, 171, 172, 173, 174, 175, 176, 177, 178, 179, 180, 181, 182, 183,
    184, 185, 186, 187, 188, 189, 190, 191, 192, 193, 194, 195, 196, 197, 198, 199, 200, 201, 202, 203, 204, 205, 206,
    207, 208, 209, 210, 211, 212, 213, 214, 215, 216, 217, 218, 219, 220, 221, 222, 223, 224, 225, 226, 227, 228, 229,
    230, 231, 232, 233, 234, 235, 236, 237, 238, 239, 240, 241, 242, 243, 244, 245, 246, 247, 248, 249, 250, 251, 252,
    253, 254, 255, 256, 257, 258, 259, 260, 261, 262, 263, 264, 265, 266, 267, 268, 269, 270, 271, 272, 273, 274, 275,
    276, 277, 278, 279, 280, 281, 282, 283, 284, 285, 286, 287, 288, 289, 290, 291, 292, 293, 294, 0
};

/* The dumps that are this controller's: the one that it writes, and then those of earlier releases. */
static const struct form {
    uint32_t mark, state_bytes, order;
} forms[] = {
    {0xa35a4167, 21880, 0},
};

#define PIECE 64

typedef struct stream {
    regulator_writer writer;
    regulator_reader reader;
    void *context;
    uint32_t offset, end, crc;
    bool failed;
    uint8_t piece[PIECE];
} stream;

/* CRC-32 as in zlib, four bits at a time. */
static uint32_t add_to_crc(uint32_t crc, uint8_t byte) {
    static const uint32_t table[16] = {
        0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC, 0x76DC4190, 0x6B6B51F4, 0x4DB26158, 0x5005713C,
        0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C, 0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C,
    };
    crc = ~crc ^ byte;
    crc = crc >> 4 ^ table[crc & 15];
    return ~(crc >> 4 ^ table[crc & 15]);
}

static void put(stream *out, uint64_t value, size_t size) {
    for (; size > 0 && !out->failed; size--, value >>= 8) {
        const uint32_t at = out->offset++ % PIECE;
        out->piece[at] = (uint8_t)value;
        out->crc = add_to_crc(out->crc, out->piece[at]);
        if (at == PIECE - 1 || out->offset == REGULATOR_DUMP_BYTES)
            out->failed = !out->writer(out->context, out->offset - at - 1, out->piece, at + 1);
    }
}

static uint64_t get(stream *in, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size && !in->failed; i++) {
        const uint32_t at = in->offset % PIECE, left = in->end - in->offset;
        if (at == 0) in->failed = !in->reader(in->context, in->offset, in->piece, left < PIECE ? left : PIECE);
        in->offset++;
        in->crc = add_to_crc(in->crc, in->piece[at]);
        value |= (uint64_t)in->piece[at] << 8 * i;
    }
    return value;
}

static size_t element_offset(const struct field *field, uint32_t row, uint32_t column) {
    static const uint8_t bytes[] = {sizeof(bool), sizeof(int32_t), sizeof(int64_t), sizeof(real), 0};
    return field->offset + (row * field->stride + column) * bytes[field->kind];
}

static size_t stored_bytes(const struct field *field) { return field->kind >= REAL_FIELD ? sizeof(real) : 8; }

static uint64_t fetch(const void *member, int kind) {
    real_bits bits;
    switch (kind) {
    case BOOL_FIELD: return *(const bool *)member;
    case INT32_FIELD: return (uint64_t)*(const int32_t *)member;
    case INT64_FIELD: return *(const uint64_t *)member;
    default: memcpy(&bits, member, sizeof bits); return bits;
    }
}

static void deposit(void *member, int kind, uint64_t value) {
    const real_bits bits = (real_bits)value;
    switch (kind) {
    case BOOL_FIELD: *(bool *)member = value != 0; break;
    case INT32_FIELD: *(uint32_t *)member = (uint32_t)value; break;
    case INT64_FIELD: *(uint64_t *)member = value; break;
    case REAL_FIELD: memcpy(member, &bits, sizeof bits);
    }
}

/* An integer that sorts as the value does. Infinities and NaNs fall outside all limits, under any compiler flags. */
static uint64_t rank(const struct field *field, uint64_t value) {
    const uint64_t sign = (uint64_t)1 << (8 * sizeof(real) - 1);
    return field->kind == REAL_FIELD && value & sign ? sign - value : value;
}

static bool possible(const struct field *field, uint64_t value) {
    const uint64_t low = (uint64_t)limits[field->limits][0], high = (uint64_t)limits[field->limits][1];
    return rank(field, value) - low <= high - low;
}

int regulator_dump_to(const state *s, regulator_writer writer, void *context) {
    if (!ready(s)) return REGULATOR_NOT_INITIALISED;
    stream out = {.writer = writer, .context = context};
    for (uint32_t i = 0; i < REGULATOR_DUMP_BYTES - SEAL_BYTES - forms[0].state_bytes; i++)
        put(&out, i < sizeof preamble ? preamble[i] : 0, 1);
    for (const uint16_t *next = orders; *next; next++) {
        const struct field *field = &fields[*next - 1];
        for (uint32_t row = 0; row < field->rows; row++)
            for (uint32_t column = 0; column < field->columns; column++)
                put(&out, fetch((const char *)s + element_offset(field, row, column), field->kind), stored_bytes(field));
    }
    put(&out, out.crc, SEAL_BYTES);
    return out.failed ? REGULATOR_IO_FAILED : REGULATOR_OK;
}

/* Read a description, and find the form that it and the length belong to. NULL is another controller's. */
static const struct form *identify(stream *in, uint32_t version, uint32_t described) {
    uint32_t mark = 0;
    for (uint32_t i = 0; i < described && in->offset < in->end - SEAL_BYTES && !in->failed; i++) {
        const uint8_t byte = (uint8_t)get(in, 1);
        if (version == 1 || i < IDENTITY_BYTES) mark = add_to_crc(mark, byte);
    }
    for (const struct form *form = forms; form < forms + sizeof forms / sizeof forms[0]; form++)
        if (form->mark == mark && form->state_bytes == in->end - SEAL_BYTES - in->offset) return form;
    return NULL;
}

/* Check a dump, and store it too unless `s` is NULL. It never reads past REGULATOR_DUMP_BYTES. */
static int read_state(state *s, regulator_reader reader, void *context) {
    stream in = {.reader = reader, .context = context, .end = REGULATOR_DUMP_BYTES};
    for (int i = 0; i < SIGNATURE_BYTES; i++)
        if (get(&in, 1) != preamble[i]) return in.failed ? REGULATOR_IO_FAILED : REGULATOR_NOT_A_DUMP;
    const uint32_t version = (uint32_t)get(&in, 4);
    if (version < 1 || version > DUMP_VERSION) return REGULATOR_OTHER_VERSION;
    in.end = (uint32_t)get(&in, 4);
    if (in.end < PIECE || in.end > REGULATOR_DUMP_BYTES) return REGULATOR_OTHER_CONTROLLER;
    const struct form *form = identify(&in, version, (uint32_t)get(&in, 4));
    if (!form && !in.failed && in.end != REGULATOR_DUMP_BYTES) return REGULATOR_OTHER_CONTROLLER;
    bool sound = true;
    for (const uint16_t *next = form ? &orders[form->order] : NULL; next && *next; next++) {
        const struct field *field = &fields[*next - 1];
        for (uint32_t row = 0; row < field->rows; row++)
            for (uint32_t column = 0; column < field->columns; column++) {
                const uint64_t value = get(&in, stored_bytes(field));
                sound &= possible(field, value);
                if (s) deposit((char *)s + element_offset(field, row, column), field->kind, value);
            }
    }
    while (in.offset < in.end - SEAL_BYTES && !in.failed) get(&in, 1); /* to tell another's dump from a damaged one */
    const uint32_t crc = in.crc;
    if (get(&in, SEAL_BYTES) != crc || in.failed) return in.failed ? REGULATOR_IO_FAILED : REGULATOR_DAMAGED_DUMP;
    return !form ? REGULATOR_OTHER_CONTROLLER : sound ? REGULATOR_OK : REGULATOR_DAMAGED_DUMP;
}

/* All zeros, but for what an earlier release's dump would leave unset. */
static void blank(state *s) {
    memset(s, 0, sizeof *s);

}

int regulator_restore_from(state *s, regulator_reader reader, void *context) {
    const int status = s ? read_state(NULL, reader, context) : REGULATOR_NOT_INITIALISED;
    if (status != REGULATOR_OK) return status;
    blank(s);
    if (read_state(s, reader, context) != REGULATOR_OK) {
        regulator_init(s);
        return REGULATOR_INTERRUPTED;
    }
    complete(s);
    return REGULATOR_OK;
}

typedef struct source {
    const uint8_t *bytes;
    size_t size;
} source;

static bool write_memory(void *context, uint32_t offset, const void *bytes, size_t size) {
    memcpy((uint8_t *)context + offset, bytes, size);
    return true;
}

static bool read_memory(void *context, uint32_t offset, void *bytes, size_t size) {
    const source *from = context;
    if (offset > from->size || size > from->size - offset) return false;
    memcpy(bytes, from->bytes + offset, size);
    return true;
}

int regulator_dump(const state *s, void *bytes, size_t size) {
    return bytes && size >= REGULATOR_DUMP_BYTES ? regulator_dump_to(s, write_memory, bytes) : REGULATOR_IO_FAILED;
}

int regulator_restore(state *s, const void *bytes, size_t size) {
    source from = {bytes, bytes ? size : 0};
    return regulator_restore_from(s, read_memory, &from);
}

/* On AVR and the ESP8266 the constant tables are in RAM too. */
#ifdef __AVR__
#include <avr/io.h>
#if defined(RAMSTART) && RAMEND - RAMSTART + 1 < 25989
#error "This controller needs over 25989 bytes of RAM on AVR, more than this chip has. See --frozen and --ram."
#endif
#endif
#if (defined(ESP8266) || defined(ARDUINO_ARCH_ESP8266)) && 80 * 1024L < 25989
#error "This controller needs over 25989 bytes of RAM on an ESP8266, which has 80 KiB. See --frozen and --ram."
#endif
