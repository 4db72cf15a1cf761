/* agent.c: written by `oaktd export`, which will overwrite it. */
/* The learning rule here is translated from the Python of oaktd_fast's kernels, with their names and comments. */
#include "agent.h"

#include <math.h>
#include <string.h>

typedef agent_agent state;
typedef agent_real real;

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
#define ACTIONS 3
#define ADDITIVE 0.055f
#define ADVANTAGE 0.032f
#define ALPHA 0.77f
#define ATTENTION_RATE 0.0014f
#define AVERAGING 0.085f
#define BASELINE_TIME 5000.0f /* the window of the mean reward, in updates */
#define BETA 0.732f
#define BETA_TIME 60000.0f
#define BOUNDLESS 1e+29f /* the reach of a plain softmax; in C, a vacant place must score lower still */
#define CAPACITY 256
#define CAUTION_TIME 10000.0f
#define CHECK_PERIOD 8 /* updates */
#define DISPUTE 32 /* for which it must fail. A sound plant's rarer modes, such as a landing, are shorter */
#define DOUBLING_BACK 6.0f /* times a window's own extent. White noise has more jitter, and a quick signal less */
#define ENDLESS 1e+30f /* stands for infinity */
#define EPSILON 0.048f
#define EPSILON_FLOOR 0.009f /* as a share of the first epsilon */
#define EPSILON_TIME 600.0f
#define ERRATIC 4
#define ERROR_MEMORY_ 16.0f
#define ERROR_RATE 0.021f /* of the running mean of |TD error|, which temperature is in */
#define EXTREME 100.0f /* ranges outside, beyond which a reading must persist for long to be believed */
#define FAMILIAR 0
#define FAR 2 /* the spacing of a centre with no neighbour */
#define FAR_ 1e+30f /* the spacing of a centre with no neighbour */
#define FIRST_READINGS 3 /* before there is a range, since any one may be a glitch */
#define FIRST_RENEWAL 256.0f
#define FIRST_SIZE 0.1f
#define FIXED 64
#define FORMING 1024 /* steps, after which a range is known */
#define FRAME_REACH 8.0f /* at which a reading is clipped */
#define FRAME_SLACK 2.0f /* the factor by which a range may differ from the model's unit before that is renewed */
#define GAMMA 0.996f
#define HARM 1.5f /* the factor by which they may differ */
#define HAT_SLOPE 6.6f /* 1 over a hat's half-width, in ranges */
#define HEADS 3 /* rows of weights */
#define HOPE 3.0f /* the most that the baseline assumes: the mean reward, and this many times the best one's lead over it */
#define HUGE 1e+36f /* readings are clipped here */
#define INFANCY 8192 /* steps, within which the values are worth less than what the fault has put into them */
#define KNOTS 16 /* features for each sensor: 15 hats and a line */
#define LAM 0.88f
#define LASTING 3.0f /* times the agent's age at the restore point, after which a spell is the plant's own */
#define LAST_RENEWAL 4096.0f
#define LEAF 8 /* the order within this many centres does not matter */
#define LEAP 3 /* the factor by which their changes must have shrunk */
#define LEAP_ 4.0f /* the factor by which their changes must have shrunk */
#define LEAST_EXPONENT (-115.4156f)
#define LEAST_JITTER 2.0f /* if that is also this many ranges */
#define LEAST_POWER 0.01f /* of the readings, in the step's divisor */
#define LEAST_SCALE 1e-04f
#define LEAST_SIZE 1e-05f
#define LINE 4.0f /* the slope of the straight line, in heights of a hat */
#define LINGERING 256 /* near the kept range, after which a gradual spell is */
#define LOG2_E 1.442695f
#define LONGEST_FAULT 1.048576e+06f /* steps, for which an unbroken erratic spell is a fault however young the agent */
#define LONGEST_MISFIT 262144.0f /* steps, after which readings that refute the kept model are a change of the plant */
#define LONGEST_REST 16777216 /* windows that are counted */
#define LONG_MEMORY_ 64.0f
#define LONG_WINDOW 128.0f
#define MAJORITY 0.5f
#define MARGIN 5.0f /* in mean TD errors, or in mean rewards if those are smaller */
#define MATURITY 1e+06f
#define MAX_ERROR 1e+12f /* in reward units; with bounded errors the weights cannot overflow */
#define MAX_FACTOR 1e+09f /* on positions, as a range narrows */
#define MAX_HOLD 50.0f
#define MAX_MOVE 0.05f /* of a sensor's relevance in one update */
#define MAX_RESPONSE 1000.0f
#define MINORITY 0.2f
#define MIN_RADIUS 0.049f
#define MODEL_RATE 0.05f
#define MODEL_SLACK 0.1f /* of its mean change in its quickest window, which a residual may have besides */
#define NEAR 1
#define NOISE 0.6f /* a roughness. White noise has about 0.8, whatever its tails */
#define NOISE_JITTER 4.0f /* ranges. White noise has more, and most signals less */
#define NOISY_RUN 2 /* windows in a row with that much, which a wandering signal hardly has by chance */
#define NOISY_STAY 1024 /* for a sensor that shows only noise there, and may just be waiting for its next signal */
#define OUTLIER 3.0f /* times the usual size, from which one is unusual */
#define OVERDUE 4 /* times the longest rest so far, from which a sensor is frozen */
#define OVERREACH 0.3f /* ranges, from which a reading is well outside one. From 1 on, it is far */
#define PERIOD 16 /* updates between two readings of the schedules */
#define PREDICTABLE 0.5f /* of a sensor's usual change, which its usual residual must be under. A setpoint's is not */
#define PROBATION 128 /* rewards in a row, far outside their range, that show a new offset */
#define PROJECTION 1e+08f
#define PULL_GROWTH 18.0f /* by which share the pull has grown at maturity */
#define QUERY_SLOT 2 /* slots 0 and 1 alternate between the last state and the next */
#define RADIUS_BOOST 0.304f
#define RADIUS_GROWTH 0.000588f /* each time that a full dictionary meets a novel state */
#define RADIUS_RELAX 1.52e-05f /* each update */
#define RADIUS_TIME 5000.0f
#define REACH 1.5f /* positions are clipped one range beyond each end */
#define RECURRING 2.5f /* recent recoveries, after which a spell of their kind counts as coming back */
#define REDUNDANCY 0.727f /* a centre gives way if its squared spacing is under this share of the newcomer's */
#define REFRESH_PERIOD 16
#define REFRESH_PHASE 6
#define REFUTED 1
#define RELATED 4
#define RELEVANCE_FLOOR 0.015f
#define RELEVANCE_PULL 0.002f /* towards 1, so that a sensor that was written off can come back */
#define RELEVANCE_TILT 0.25f
#define RESIDUAL 0.58f /* the weight of the next state in the gradient; the paper has 1 */
#define RETREAT 0.25f /* of the furthest that a spell has reached, within which its readings are on their way back */
#define REWARD_LEAP 16.0f /* a reward is clipped to this many times the largest so far, and then is the largest */
#define REWARD_PATIENCE 1000.0f /* the most sightings that a wild reward needs */
#define ROUGHNESS 3.0f /* times the most jitter so far, from which a window has departed, */
#define SENSORS 4
#define SENSOR_PATIENCE 64.0f /* the most sightings that an extreme reading needs */
#define SHARPNESS 1.6f
#define SHORT_MEMORY_ 16.0f
#define SLOW_PERIOD 4.0f
#define SMALL_PART 0.25f /* of the range */
#define SORT_PERIOD 16 /* steps between tries at one swap */
#define SPAN 320
#define SPELL_MEMORY_ 32768.0f /* over which that count fades */
#define STAY 64 /* windows */
#define SWING_STEP 1.02f
#define TEMPERATURE 0.32f
#define TERMINAL_LEAP 1024.0f /* likewise, for one that ends an episode */
#define TERMINATED 16
#define TERMS 7
#define TINY 1e-36f /* a range narrower than this is none */
#define TRACE_CUT 0.2f
#define TRIAL 32 /* after a spell, by when the TD errors must be as they were before it */
#define TRUNCATED 32
#define UNIT_SLACK 1024.0f /* rewards may grow this much before the weights are rescaled */
#define UNTESTED 0
#define UPHELD 2
#define VISIT_CAP 0.78f /* how much of a state's remaining trace is taken off its new one */
#define WIDTH 6.0f
#define WILD_REWARD 10000.0f /* times the largest so far */
#define WINDOW 32 /* rewards between two reviews of their scale */
#define WINDOW_ 1024 /* rewards between two reviews of their scale */
#define YOUTH 32 /* before the habits are known */
static const real knots_table[16] = {
    -0.5f, -0.42857143f, -0.35714287f, -0.2857143f, -0.21428572f, -0.14285715f, -0.071428575f, 0.0f, 0.071428575f,
    0.14285715f, 0.21428572f, 0.2857143f, 0.35714287f, 0.42857143f, 0.5f, 1e+09f
};
static const real line_lane_table[16] = {
    0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f
};

/* ---- habits: what each sensor did in the last window of readings, which is all that faults are judged by ---- */

/* The window's travel without its largest jump, so that one knock, or one step of a setpoint, has none. */
static real jitter(const state *s, int32_t k) {
    return s->travel[k] - s->jump[k];
}

static void extend_habits(state *s) {
    for (int32_t k = 0; k < SENSORS; k++) {
        s->most_jitter[k] = maximum(s->most_jitter[k], jitter(s, k));
        s->resting[k] = jitter(s, k) <= 0.0f ? lesser(s->resting[k] + 1, LONGEST_REST) : 0;
        s->rests[k] = greater(s->rests[k], s->resting[k]);
    }
}

static void open_window(state *s) {
    s->watched = 0;
    s->leapt = false;
    for (int32_t k = 0; k < SENSORS; k++) {
        s->lowest[k] = s->high[k];
        s->highest[k] = s->low[k];
        s->travel[k] = 0.0f;
        s->jump[k] = 0.0f;
    }
}

static void note(state *s, int32_t k, real x, real change) {
    s->lowest[k] = minimum(s->lowest[k], x);
    s->highest[k] = maximum(s->highest[k], x);
    s->travel[k] += change;
    s->jump[k] = maximum(s->jump[k], change);
}

/* ---- departures: how a window of readings departs from each sensor's own habits at the restore point ---- */

static bool is_rough(const state *s, int32_t k, real span, real excess) {
    const bool toggles = s->jump[k] >= span && excess <= 0.0f; /* as a switch does */
    const real usual = maximum(ROUGHNESS * s->kept_most_jitter[k], LEAST_JITTER * span);
    return s->guarded && jitter(s, k) > usual && !toggles;
}

/* A coarse probe may rest about as long as it has before, and a switch, or a plant at its stop, for any time. */
static bool is_frozen(const state *s, int32_t k, real span, real excess) {
    const real habit = s->kept_most_jitter[k];
    const bool at_stop = s->lowest[k] == s->kept_low[k] || s->highest[k] == s->kept_high[k];
    const bool may_rest = s->kept_rests[k] > 0 && (at_stop || habit >= NOISE_JITTER * span);
    const bool overdue = s->guarded && s->resting[k] > OVERDUE * s->kept_rests[k] && !may_rest;
    return (jitter(s, k) <= 0.0f && 0.0f < habit) && (excess > span || overdue);
}

/* How far the window departs from the habits at the restore point. A sensor that never moved has none. */
static int32_t judge(state *s) {
    bool near = false;
    bool far = false;
    bool erratic = false;
    bool noisy = false;
    for (int32_t k = 0; k < SENSORS; k++) {
        const real low = s->kept_low[k];
        const real high = s->kept_high[k];
        const real span = high - low;
        const real excess = maximum(low - s->lowest[k], s->highest[k] - high);
        if (s->kept_at >= FORMING && span > 0.0f) {
            if (is_rough(s, k, span, excess)) { /* which a sound signal may become, most of all for a young agent */
                noisy |= jitter(s, k) > DOUBLING_BACK * (s->highest[k] - s->lowest[k]);
                erratic |= s->departure == ERRATIC || (excess > span && s->kept_at >= INFANCY);
            }
            erratic |= is_frozen(s, k, span, excess);
            near |= excess > OVERREACH * span;
            far |= excess > maximum(span, RETREAT * maximum(low - s->low[k], s->high[k] - high));
        }
    }
    s->noisy = noisy ? lesser(s->noisy + 1, NOISY_RUN) : 0;
    return erratic || s->noisy == NOISY_RUN ? ERRATIC : near && s->leapt ? LEAP : (int32_t)near + (int32_t)far;
}

/* Whether a sensor that carried a signal, and not just noise, has its old range in under this `part` of the new. */
static bool is_blurred(const state *s, real part) {
    bool blurred = false;
    for (int32_t k = 0; k < SENSORS; k++) {
        const real span = s->kept_high[k] - s->kept_low[k];
        blurred |= (0.0f < s->kept_most_jitter[k] && s->kept_most_jitter[k] < NOISE_JITTER * span) && span < part * (s->high[k] - s->low[k]);
    }
    return blurred;
}

/* ---- rows: arithmetic on padded rows ---- */

/* The largest of exactly `length` numbers, or 0 if that is more. */
static inline real largest(const real *row, int32_t length) {
    real most = 0.0f;
    for (int32_t k = 0; k < length; k++) most = maximum(most, row[k]);
    return most;
}

static inline void scale(real *y, real factor, int32_t length) {
    for (int32_t i = 0; i < length; i += LANES) EACH_LANE(l) y[i + l] = factor * y[i + l];
}

static inline void copy_padded(real *target, const real *source_, int32_t length) {
    for (int32_t i = 0; i < length; i += LANES) EACH_LANE(l) target[i + l] = source_[i + l];
}

/* Copy exactly `length` numbers, so these rows need no padding. */
static inline void copy(real *target, const real *source_, int32_t length) {
    for (int32_t k = 0; k < length; k++) target[k] = source_[k];
}

/* The dot product. One of the rows must be 0 from `length` on. */
static inline real dot(const real *x, const real *y, int32_t length) {
    real sums[LANES];
    EACH_LANE(l) sums[l] = 0.0f;
    for (int32_t i = 0; i < length; i += LANES) EACH_LANE(l) sums[l] += x[i + l] * y[i + l];
    return total(sums);
}

/* y = keep * y + gain * x. */
static inline void blend(real *y, real keep, real gain, const real *x, int32_t length) {
    for (int32_t i = 0; i < length; i += LANES) EACH_LANE(l) y[i + l] = keep * y[i + l] + gain * x[i + l];
}

static inline void swap(real *row, int32_t i, int32_t j) {
    const real kept = row[i];
    row[i] = row[j];
    row[j] = kept;
}

/* ---- attention: the slow timescale, which learns where to attend ---- */

static void rescale_slow_values(state *s, real factor) {
    for (int32_t head = 0; head < HEADS; head++) scale(s->theta_bar[head], factor, s->n);
    s->gradient_power = 0.0f;
}

/* The slow value of the state in `slot`, and the sum of its squared features. */
static void slow_value(const state *s, int32_t head, int32_t slot, real *value_out, real *squares_out) {
    const uint16_t *live = s->live[slot];
    const real *phi = s->phi[slot];
    const real *weights = s->theta_bar[head];
    real values[LANES];
    real squares[LANES];
    EACH_LANE(l) {
        values[l] = 0.0f;
        squares[l] = 0.0f;
    }
    for (int32_t b = s->first_center[slot]; b < s->live_count[slot]; b++) {
        EACH_LANE(l) {
            const real here = phi[live[b] + l];
            values[l] += weights[live[b] - FIXED + l] * here;
            squares[l] += here * here;
        }
    }
    *value_out = total(values);
    *squares_out = total(squares);
}

/* gradient += factor grad V, in O(nm): grad V = sum_i (theta_bar_i phi_i - V a_i) psi_i. */
static void add_gradient(state *s, int32_t head, int32_t slot, real value, real factor) {
    if (s->attention_total[slot] <= 1.0f) { /* one centre has it all, and the sum would be rounding alone */
        return;
    }
    const uint16_t *live = s->live[slot];
    const real *phi = s->phi[slot];
    const real *a = s->attention[slot];
    const real *weights = s->theta_bar[head];
    real *pull = s->scores; /* the scores are done with */
    const int32_t first = s->first_center[slot];
    value /= s->attention_total[slot];
    for (int32_t b = first; b < s->live_count[slot]; b++) {
        const int32_t i = live[b] - FIXED;
        EACH_LANE(l) pull[i + l] = weights[i + l] * phi[FIXED + i + l] - value * a[i + l];
    }
    for (int32_t k = 0; k < SENSORS; k++) {
        const real x = s->position[slot][k];
        const real *centers = s->centers[k];
        real sums[LANES];
        EACH_LANE(l) sums[l] = 0.0f;
        for (int32_t b = first; b < s->live_count[slot]; b++) {
            const int32_t i = live[b] - FIXED;
            EACH_LANE(l) sums[l] += pull[i + l] * magnitude(x - centers[i + l]);
        }
        s->gradient[k] += factor * total(sums);
    }
}

/* grad V(s) - g grad V(s'). */
static void attention_gradient(state *s, int32_t head, int32_t next_head, real value, real next_value, real g) {
    for (int32_t k = 0; k < SENSORS; k++) s->gradient[k] = 0.0f;
    add_gradient(s, head, s->slot, value, 1.0f);
    add_gradient(s, next_head, 1 - s->slot, next_value, -g);
}

/* 1 over the running RMS of the gradient, which makes a slow step blind to the rewards' scale. */
static real normalised_rate(state *s, real power) {
    const real share = s->gradient_power > 0.0f ? maximum(0.001f, 1.0f / (real)(s->steps + 1)) : 1.0f;
    s->gradient_power += share * (minimum(power, HUGE) - s->gradient_power);
    return 1.0f / sqrtf(s->gradient_power + 1e-30f);
}

/* Follow the gradient in the logarithm of each relevance, and keep their mean at 1. */
static void move_relevance(state *s, real error, real rate) {
    real power = 0.0f;
    for (int32_t k = 0; k < SENSORS; k++) {
        s->gradient[k] *= -error * s->relevance[k];
        power += s->gradient[k] * s->gradient[k];
    }
    const real step = rate * normalised_rate(s, power / (real)SENSORS);
    /* The pull grows with age. Given long enough, the gradient starves the sensors that change fastest. */
    const real pull = rate * RELEVANCE_PULL * (1.0f + PULL_GROWTH * minimum((real)s->steps / MATURITY, 1.0f));
    real summed = 0.0f;
    for (int32_t k = 0; k < SENSORS; k++) {
        const real tilted = s->gradient[k] + RELEVANCE_TILT * magnitude(s->gradient[k]);
        const real u = s->relevance[k];
        const real move = clip(step * tilted, MAX_MOVE);
        /* The small terms meet first: alone, the pull would be rounded away in float32. */
        s->relevance[k] = maximum(u + (u * move + pull * (1.0f - u)), RELEVANCE_FLOOR);
        summed += s->relevance[k];
    }
    const real inverse_mean = (real)SENSORS / summed;
    for (int32_t k = 0; k < SENSORS; k++) s->relevance[k] *= inverse_mean;
}

/* theta_bar += step phi. */
static void descend(state *s, int32_t head, int32_t slot, real step) {
    const uint16_t *live = s->live[slot];
    const real *phi = s->phi[slot];
    real *weights = s->theta_bar[head];
    for (int32_t b = s->first_center[slot]; b < s->live_count[slot]; b++) {
        const int32_t i = live[b] - FIXED;
        EACH_LANE(l) weights[i + l] = weights[i + l] + step * phi[FIXED + i + l];
    }
}

/* Put the slow weights back in their ball, beside parameters whose squares sum to `others`. Return the factor. */
static real project(state *s, real others) {
    real squares = others;
    real factor = 1.0f;
    for (int32_t head = 0; head < HEADS; head++) squares += dot(s->theta_bar[head], s->theta_bar[head], s->n);
    s->slow_norm = sqrtf(squares);
    if (s->slow_norm > PROJECTION) {
        factor = PROJECTION / s->slow_norm;
        s->slow_norm = PROJECTION;
        for (int32_t head = 0; head < HEADS; head++) scale(s->theta_bar[head], factor, s->n);
    }
    return factor;
}

/* Descend the squared TD error of the slow values, in theta_bar and in the relevance of sensors. */
static void slow_update(state *s, int32_t head, int32_t next_head, real reward, real discount, real rho) {
    real value;
    real squares;
    slow_value(s, head, s->slot, &value, &squares);
    real next_value;
    real next_squares;
    slow_value(s, next_head, 1 - s->slot, &next_value, &next_squares);
    const real error = rho * (reward + discount * next_value - value);
    const real norm2 = squares + next_squares;
    const real faded = s->slow_fade;
    const real g = discount * RESIDUAL;
    const real step = ALPHA * faded * error / (norm2 + 1e-06f);
    if (s->n > 1) { /* one centre has no gradient */
        attention_gradient(s, head, next_head, value, next_value, g);
        move_relevance(s, error, ATTENTION_RATE * faded);
    }
    descend(s, head, s->slot, step);
    descend(s, next_head, 1 - s->slot, -g * step);
    /* By the triangle inequality, so the norm itself is seldom needed. Relevance has bounds of its own. */
    s->slow_norm += magnitude(step) * (1.0f + norm2);
    if (s->slow_norm > PROJECTION) project(s, 0.0f);
}

static void inherit_slow_values(state *s, int32_t j, int32_t slot, int32_t known) {
    for (int32_t head = 0; head < HEADS; head++) {
        real value;
        real _;
        slow_value(s, head, slot, &value, &_);
        s->theta_bar[head][j] = known ? value : 0.0f;
        s->slow_norm += magnitude(s->theta_bar[head][j]);
        (void)_;
    }
}

static void swap_slow_values(state *s, int32_t i, int32_t j) {
    for (int32_t head = 0; head < HEADS; head++) swap(s->theta_bar[head], i, j);
}

/* ---- rehearsal: learning again from the memory ---- */

static void drop_return(state *s, real factor) {
    (void)factor;
    s->carrying = false;
}

static void drop_run(const state *s) {
    (void)s;
}

/* ---- memory: the latest transitions, in a ring ---- */

static void forget(const state *s) {
    (void)s;
}

/* ---- consistency: analytical redundancy ---- */

/* Give a sensor whose range has changed much a new unit. No prediction is trusted until it has been right again. */
static void reframe(state *s) {
    for (int32_t k = 0; k < RELATED; k++) {
        if (s->inverse_span[k] > 0.0f && !(1.0f / FRAME_SLACK < s->frame_scale[k] / s->inverse_span[k] && s->frame_scale[k] / s->inverse_span[k] < FRAME_SLACK)) {
            s->frame_low[k] = s->low[k];
            s->frame_scale[k] = s->inverse_span[k];
            s->usual_change[k] = FIRST_SIZE;
            for (int32_t j = 0; j < RELATED; j++) {
                s->response[j][k] = 0.0f;
                s->usual_residual[j] = maximum(s->usual_residual[j], s->usual_change[j]);
            }
            for (int32_t j = 0; j < TERMS; j++) s->response[k][j] = 0.0f;
        }
    }
}

static void keep_model(state *s) {
    reframe(s);
    for (int32_t k = 0; k < RELATED; k++) {
        copy(s->kept_response[k], s->response[k], TERMS);
        s->kept_usual_change[k] = s->usual_change[k];
        s->kept_usual_residual[k] = s->usual_residual[k];
        s->kept_operating_point[k] = s->operating_point[k];
        s->kept_scatter[k] = s->scatter[k];
        s->misfit[k] = 0.0f;
    }
    s->lead = 0.0f;
    s->suspected = false;
}

/* The misfit stays, so that no restore point is made if the fault goes on. */
static void revert_model(state *s) {
    for (int32_t k = 0; k < RELATED; k++) {
        copy(s->response[k], s->kept_response[k], TERMS);
        s->usual_change[k] = s->kept_usual_change[k];
        s->usual_residual[k] = s->kept_usual_residual[k];
        s->operating_point[k] = s->kept_operating_point[k];
        s->scatter[k] = s->kept_scatter[k];
    }
    s->lead = 0.0f;
}

static bool is_predicted(const state *s, int32_t k) {
    return s->kept_usual_residual[k] < PREDICTABLE * s->kept_usual_change[k];
}

static void close_window(state *s) {
    s->failed = false;
    for (int32_t k = 0; k < RELATED; k++) {
        if (is_predicted(s, k) && s->jump[k] > OUTLIER * s->kept_most_jitter[k] / (real)WINDOW) s->suspected = true;
    }
}

static real in_frame(const state *s, int32_t k, real reading) {
    const real scale = s->frame_scale[k];
    return scale > 0.0f ? clip((clip(reading, HUGE) - s->frame_low[k]) * scale - 0.5f, FRAME_REACH) : 0.0f;
}

/* A running mean that one knock hardly moves. */
static inline real follow_size(real usual, real size) {
    return usual + (minimum(size, minimum(OUTLIER * usual + LEAST_SIZE, FRAME_REACH)) - usual) / LONG_MEMORY_;
}

/* Put the last reading in the model's units. Return its power, and whether the copy was fitted near it. */
static void take_regressors(state *s, real *power_out, bool *familiar_out) {
    real power = LEAST_POWER;
    bool familiar = true;
    for (int32_t k = 0; k < RELATED; k++) {
        const real common = in_frame(s, k, s->last_reading[k]);
        const real x = common;
        s->regressors[k] = common;
        power += x * x;
        familiar &= magnitude(x - s->kept_operating_point[k]) <= OUTLIER * s->kept_scatter[k] + LEAST_SIZE;
        s->scatter[k] = follow_size(s->scatter[k], magnitude(x - s->operating_point[k]));
        s->operating_point[k] += (x - s->operating_point[k]) / SHORT_MEMORY_;
    }
    *power_out = power;
    *familiar_out = familiar;
}

/* Count a check by the residuals' sizes. Return 1 if the copy did clearly better, and -1 if clearly worse. */
static real vote(state *s, int32_t k, real residual, real kept_residual) {
    const real quickest = minimum(s->kept_most_jitter[k] / (real)WINDOW * s->frame_scale[k], FRAME_REACH);
    const real tolerance = OUTLIER * s->kept_usual_residual[k] + MODEL_SLACK * quickest;
    if (kept_residual > tolerance) s->failed = true;
    s->misfit[k] += (1.0f * (real)(kept_residual > tolerance) - s->misfit[k]) / SHORT_MEMORY_;
    const bool better = residual > maximum(OUTLIER * kept_residual, tolerance);
    return 1.0f * (real)better - 1.0f * (real)(kept_residual > maximum(OUTLIER * residual, tolerance));
}

/* Test both models on the step from the last reading to this one, and then fit the live one to it.
 *
 * At another operating point a sound plant fails the copy too, so a check there counts only under suspicion. */
static void check_consistency(state *s, const real *reading, int32_t action) {
    real power;
    bool familiar;
    take_regressors(s, &power, &familiar);
    const real *x = s->regressors;
    const real rate = MODEL_RATE / power;
    real votes = 0.0f;
    const int32_t column = RELATED + action;
    for (int32_t k = 0; k < RELATED; k++) {
        real *model = s->response[k];
        const real *kept = s->kept_response[k];
        const real change = in_frame(s, k, reading[k]) - x[k];
        real residual = change - model[column];
        real kept_residual = change - kept[column];
        for (int32_t j = 0; j < RELATED; j++) {
            residual -= model[j] * x[j];
            kept_residual -= kept[j] * x[j];
        }
        if ((familiar || s->suspected) && is_predicted(s, k)) {
            votes += vote(s, k, magnitude(residual), magnitude(kept_residual));
        } else {
            s->misfit[k] -= s->misfit[k] / LONG_MEMORY_;
        }
        s->usual_change[k] = follow_size(s->usual_change[k], magnitude(change));
        s->usual_residual[k] = follow_size(s->usual_residual[k], magnitude(residual));
        const real error = clip(residual, OUTLIER * s->usual_residual[k]);
        model[column] = clip(model[column] + MODEL_RATE * error, MAX_RESPONSE);
        for (int32_t j = 0; j < RELATED; j++) model[j] = clip(model[j] + rate * error * x[j], MAX_RESPONSE);
    }
    s->lead += (votes - s->lead) / SHORT_MEMORY_;
}

/* ---- glitches: evidence that readings far outside their range are real ---- */

/* Let an ordinary reading wear down the evidence on channel k. */
static void forgive(state *s, int32_t k, real span) {
    if (s->strikes[k] > 0.0f && span > 0.0f) {
        s->strikes[k] = maximum(s->strikes[k] - 1.0f / 256.0f, 0.0f);
        s->straying[k] = false;
    }
}

/* Count a wild reading on channel k. Once they persist, return the least excess; else 0.
 *
 * An extreme one needs up to `patience` sightings. */
static real confirm(state *s, int32_t k, real excess, real span, real patience) {
    s->suspect[k] = s->strikes[k] > 0.0f ? minimum(s->suspect[k], excess) : excess;
    /* Evidence is slow to fade, so that a mode that recurs adds up. Lone extreme spikes must not. */
    s->strikes[k] += (s->suspect[k] > EXTREME * span && EXTREME * span > 0.0f) && !s->straying[k] ? 1.0f / 64.0f : 1.0f;
    s->straying[k] = true;
    real needed = minimum((real)(2 + s->steps / 200), 8.0f);
    if (s->suspect[k] > EXTREME * span) needed = span > 0.0f ? minimum((real)(2 + s->steps / 10), patience) : 2.0f;
    if (s->strikes[k] < needed) return 0.0f;
    s->strikes[k] = 0.0f;
    s->straying[k] = false;
    return s->suspect[k];
}

/* ---- live: which blocks of a state's features may be other than 0, so that loops can skip the rest ---- */

/* row += gain phi. */
static void add_features(const state *s, real *row, int32_t slot, real gain) {
    const uint16_t *live = s->live[slot];
    const real *phi = s->phi[slot];
    for (int32_t b = 0; b < s->live_count[slot]; b++) {
        const int32_t i = live[b];
        EACH_LANE(l) row[i + l] = row[i + l] + gain * phi[i + l];
    }
}

/* weights . phi, over the listed blocks from `first` on. */
static real weighted_sum(const state *s, const real *weights, int32_t slot, int32_t first) {
    const uint16_t *live = s->live[slot];
    const real *phi = s->phi[slot];
    real sums[LANES];
    EACH_LANE(l) sums[l] = 0.0f;
    for (int32_t b = first; b < s->live_count[slot]; b++)
        EACH_LANE(l) sums[l] += weights[live[b] + l] * phi[live[b] + l];
    return total(sums);
}

/* List the blocks of centres in which `row` is anywhere above `cut`. */
static void list_centers(state *s, int32_t slot, const real *row, real cut) {
    uint16_t *live = s->live[slot];
    int32_t count = s->first_center[slot];
    for (int32_t i = 0; i < s->n; i += LANES) {
        live[count] = FIXED + i;
        real lanes[LANES];
        EACH_LANE(l) lanes[l] = row[i + l];
        count += any_above(lanes, cut);
    }
    s->live_count[slot] = count;
}

/* Clear the centres' features. List each block that has a fixed feature, or a score above `cut`. */
static void list_live(state *s, int32_t slot, real cut) {
    uint16_t *live = s->live[slot];
    real *phi = s->phi[slot];
    int32_t count = 0;
    for (int32_t b = s->first_center[slot]; b < s->live_count[slot]; b++) {
        const int32_t at = live[b];
        EACH_LANE(l) {
            phi[at + l] = 0.0f;
            s->attention[slot][at - FIXED + l] = 0.0f;
        }
    }
    for (int32_t i = 0; i < FIXED; i += LANES) {
        live[count] = i;
        count += LANES > 1 || phi[i] != 0.0f; /* a whole vector of them is seldom 0 */
    }
    s->first_center[slot] = count;
    list_centers(s, slot, s->scores, cut);
}

/* The centres' share of weights . phi, which a new centre inherits; 0 if none is `known`. */
static real estimate(const state *s, const real *weights, int32_t slot, int32_t known) {
    return known ? weighted_sum(s, weights, slot, s->first_center[slot]) : 0.0f;
}

static void list_all(state *s, int32_t slot) {
    int32_t count = 0;
    for (int32_t i = 0; i < FIXED + s->n; i += LANES) {
        s->live[slot][count] = i;
        count += 1;
    }
    s->first_center[slot] = FIXED / LANES;
    s->live_count[slot] = count;
}

static void list_saved(state *s) {
    for (int32_t slot = 0; slot < QUERY_SLOT; slot++) list_all(s, slot);
}

/* ---- averaging: the running mean of the fast weights, which queries answer from ---- */

static void rescale_means(state *s, real factor) {
    for (int32_t head = 0; head < HEADS; head++) scale(s->theta_mean[head], factor, FIXED + s->n);
}

static void mix_in(state *s, real share) {
    for (int32_t head = 0; head < HEADS; head++)
        blend(s->theta_mean[head], 1.0f - share, share, s->theta[head], FIXED + s->n);
}

/* Bring the mean up to date. Once its window is long, steps can be skipped. */
static void average_weights(state *s) {
    const real window = 1.0f + AVERAGING * minimum((real)s->steps, MATURITY);
    if (window < LONG_WINDOW || s->steps % PERIOD == 0)
        mix_in(s, (window < LONG_WINDOW ? 1.0f : (real)PERIOD) / window);
}

static void inherit_means(state *s, int32_t j, int32_t slot, int32_t known) {
    for (int32_t head = 0; head < HEADS; head++)
        s->theta_mean[head][FIXED + j] = estimate(s, s->theta_mean[head], slot, known);
}

static void swap_means(state *s, int32_t i, int32_t j) {
    for (int32_t head = 0; head < HEADS; head++) swap(s->theta_mean[head], FIXED + i, FIXED + j);
}

/* ---- additive: features that see one sensor each ---- */

/* For each sensor alone, overlapping hats across its range, and then a straight line. */
static void additive_features(state *s, int32_t slot) {
    real *phi = s->phi[slot];
    for (int32_t k = 0; k < SENSORS; k++) {
        const real x = s->position[slot][k];
        const real height = s->inverse_span[k] > 0.0f ? ADDITIVE * s->relevance[k] : 0.0f;
        const real slope = height * HAT_SLOPE;
        const real line = height * LINE * x;
        EACH_OF(l, 16) {
            const real hats = maximum(height - slope * magnitude(x - knots_table[l]), 0.0f);
            /* As one vector: a number stored into it would stall the loads that follow. */
            phi[KNOTS * k + l] = hats + line * line_lane_table[l];
        }
    }
}

/* ---- features: from a position to its features ---- */

/* The one pass over all centres: scores = w . |point - centre|. Return the top score. */
static real score_centers(state *s) {
    real top[LANES];
    EACH_LANE(l) top[l] = -ENDLESS;
    for (int32_t i = 0; i < s->n; i += LANES) {
        real score[LANES];
        EACH_LANE(l) score[l] = 0.0f - s->vacant[i + l];
        UNROLLED for (int32_t k = 0; k < SENSORS; k++)
            EACH_LANE(l) score[l] += s->slope[k] * magnitude(s->point[k] - s->centers[k][i + l]);
        EACH_LANE(l) {
            s->scores[i + l] = score[l];
            top[l] = maximum(top[l], score[l]);
        }
    }
    return greatest(top);
}

/* Find the centres within reach, and leave their squared distances in `phi`, and the least in `nearest`.
 *
 * Return the top score. */
static real measure(state *s, int32_t slot) {
    for (int32_t k = 0; k < SENSORS; k++) {
        s->point[k] = s->position[slot][k];
        s->metric[k] = s->relevance[k];
    }
    const real top = score_centers(s);
    const real cut = top - s->attention_reach;
    real nearest[LANES];
    EACH_LANE(l) nearest[l] = ENDLESS;
    list_live(s, slot, cut);
    const uint16_t *live = s->live[slot];
    real *phi = s->phi[slot];
    for (int32_t b = s->first_center[slot]; b < s->live_count[slot]; b++) {
        const int32_t i = live[b] - FIXED;
        real distance2[LANES];
        EACH_LANE(l) distance2[l] = s->vacant[i + l];
        UNROLLED for (int32_t k = 0; k < SENSORS; k++) {
            EACH_LANE(l) {
                const real d = s->metric[k] * (s->point[k] - s->centers[k][i + l]);
                distance2[l] += d * d;
            }
        }
        EACH_LANE(l) {
            phi[FIXED + i + l] = distance2[l];
            /* A centre that merely shares a block does not count, so that the width of vectors does not matter. */
            nearest[l] = minimum(nearest[l], distance2[l] + BOUNDLESS * exceeds(cut, s->scores[i + l]));
        }
    }
    s->nearest = least(nearest);
    return top;
}

/* a = softmax(scores), with its tail taken off, and phi = k a. `attention` holds a * attention_total. */
static void attend(state *s, int32_t slot, real sigma, real top) {
    const real falloff = -0.5f * LOG2_E / (sigma * sigma);
    real sums[LANES];
    EACH_LANE(l) sums[l] = 0.0f;
    const uint16_t *live = s->live[slot];
    real *phi = s->phi[slot];
    real floor_[LANES];
    EACH_LANE(l) floor_[l] = power_of_two(sums[l] - s->attention_reach);
    for (int32_t b = s->first_center[slot]; b < s->live_count[slot]; b++) {
        const int32_t i = live[b];
        EACH_LANE(l) {
            const real weight = maximum(power_of_two(s->scores[i - FIXED + l] - top) - floor_[l], 0.0f);
            s->attention[slot][i - FIXED + l] = weight;
            phi[i + l] = weight * power_of_two(falloff * phi[i + l]);
            sums[l] += weight;
        }
    }
    s->attention_total[slot] = maximum(total(sums), 0.5f); /* the top centre alone gives more */
    const real share = 1.0f / s->attention_total[slot];
    for (int32_t b = s->first_center[slot]; b < s->live_count[slot]; b++) {
        const int32_t i = live[b];
        EACH_LANE(l) phi[i + l] = share * phi[i + l];
    }
}

/* Both the kernel and attention are measured in spacings, so they sharpen as the dictionary refines. */
static void attentive_features(state *s, int32_t slot) {
    const real slope = -LOG2_E * SHARPNESS / s->radius;
    for (int32_t k = 0; k < SENSORS; k++) s->slope[k] = slope * s->relevance[k];
    attend(s, slot, WIDTH * s->radius, measure(s, slot));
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

/* ---- policy: from action values to an action ---- */

static void rescale_error(state *s, real factor) {
    s->mean_error *= factor;
}

/* Record that `action` was certain in the last state, so that its outcome says nothing of the others. */
static int32_t insist(state *s, int32_t action) {
    for (int32_t other = 0; other < ACTIONS; other++) s->policy[s->slot][other] = (real)(other == action);
    return action;
}

static bool allowed(const state *s, int32_t action) {
    return !s->masked || s->mask[action] != 0.0f;
}

/* The first of the allowed actions with the highest q. */
static int32_t greedy(const state *s) {
    int32_t best = -1;
    real highest = 0.0f;
    for (int32_t action = 0; action < ACTIONS; action++) {
        if (allowed(s, action)) {
            const bool better = (s->q[action] > highest) | (best < 0); /* with no branch, which would often be guessed wrong */
            best = better ? action : best;
            highest = better ? s->q[action] : highest;
        }
    }
    return best;
}

/* The chance of each action: a softmax of q, whose greedy action is `best`, mixed with a uniform choice. */
static void soften(state *s, int32_t slot, int32_t best, real epsilon) {
    real *policy = s->policy[slot];
    const real top = s->q[best];
    const real temperature = TEMPERATURE * s->daring * s->mean_error;
    const real coldness = LOG2_E / (temperature + 1e-30f);
    real summed = 0.0f;
    real count = 0.0f;
    for (int32_t action = 0; action < ACTIONS; action++) {
        real weight = 0.0f;
        if (allowed(s, action)) {
            s->exponent[0] = maximum((s->q[action] - top) * coldness, LEAST_EXPONENT);
            weight = power_of_two(s->exponent[0]);
            count += 1.0f;
        }
        policy[action] = weight;
        summed += weight;
    }
    const real share = (1.0f - epsilon) / summed;
    const real lowest = epsilon / count;
    for (int32_t action = 0; action < ACTIONS; action++) {
        if (allowed(s, action)) policy[action] = share * policy[action] + lowest;
    }
}

static void track_error(state *s, real error) {
    s->mean_error += maximum(ERROR_RATE, 1.0f / (real)(s->steps + 1)) * (magnitude(error) - s->mean_error);
}

/* A copied policy is undone by the errors of young values, if it explores before those have settled. */
static void grow_daring(state *s) {
    if (s->imitated_at) {
        const real since = maximum((real)(s->scheduled_at - s->imitated_at), 0.0f) + 1.0f;
        s->daring = since / (since + CAUTION_TIME);
        s->exploration_rate *= s->daring;
    }
}

/* An action from the last state's policy. */
static int32_t draw(state *s) {
    const real *policy = s->policy[s->slot];
    real left = uniform(s);
    int32_t chosen = 0;
    for (int32_t action = 0; action < ACTIONS; action++) {
        chosen = minimum(policy[action], left) > 0.0f ? action : chosen; /* with no branch, as in `greedy` */
        left -= policy[action];
    }
    return chosen;
}

/* Draw from the last state's policy, or go on repeating an earlier draw.
 *
 * A run of one action reaches states that dithering never does. The length of a run has a heavy
 * tail, as in Dabney and others' temporally extended epsilon-greedy. */
static int32_t explore(state *s) {
    if (s->hold > 0 && s->action >= 0 && allowed(s, s->action)) {
        s->hold -= 1;
        return s->action;
    }
    s->hold = 0;
    const int32_t chosen = draw(s);
    if (uniform(s) < s->exploration_rate) s->hold = (int32_t)minimum(1.0f / sqrtf(uniform(s)) - 1.0f, MAX_HOLD);
    return chosen;
}

/* ---- schedule: step sizes and exploration, as functions of the number of updates so far ---- */

/* 1 at first, and a half after `time` updates. It stops falling at maturity, to keep adapting. */
static real fade(const state *s, real time) {
    return time / (time + minimum((real)s->scheduled_at, MATURITY));
}

static void reschedule(state *s) {
    s->scheduled_at = s->steps - s->steps % PERIOD;
    s->fast_fade = fade(s, BETA_TIME);
    s->slow_fade = s->fast_fade * fade(s, MATURITY);
    s->exploration_rate = EPSILON * (EPSILON_FLOOR + (1.0f - EPSILON_FLOOR) * fade(s, EPSILON_TIME));
    grow_daring(s);
}

static void follow_schedules(state *s) {
    if (s->steps >= s->scheduled_at + PERIOD) reschedule(s);
}

static real fast_rate(state *s) {
    follow_schedules(s); /* for a rule that counts its step after `upkeep` */
    return BETA * s->fast_fade;
}

/* True once in `period` updates, which is a power of 2.
 *
 * The phase moves now and then, so that a plant with that period still shows every state. */
static bool is_turn(const state *s, int32_t period) {
    return ((s->steps + (s->steps >> 6)) & (period - 1)) == 0;
}

/* ---- td: the fast timescale ---- */

static void rescale_values(state *s, real factor) {
    for (int32_t head = 0; head < HEADS; head++) scale(s->theta[head], factor, FIXED + s->n);
}

static void clear_traces(state *s) {
    for (int32_t head = 0; head < HEADS; head++) scale(s->trace[head], 0.0f, FIXED + s->n);
}

/* gamma lambda, and less after an action that the policy seldom takes. */
static real trace_decay(const state *s, int32_t action) {
    const real *policy = s->policy[s->slot];
    real likeliest = 0.0f;
    for (int32_t head = 0; head < HEADS; head++) likeliest = maximum(likeliest, policy[head]);
    const real surprise = likeliest > 0.0f ? 1.0f - policy[action] / likeliest : 0.0f;
    return GAMMA * LAM * (1.0f - TRACE_CUT * surprise);
}

/* The products of the last state's features with the action's weights, its trace, and themselves. */
static void recall(const state *s, int32_t action, real *value_out, real *visits_out, real *norm2_out) {
    const uint16_t *live = s->live[s->slot];
    const real *phi = s->phi[s->slot];
    const real *theta = s->theta[action];
    const real *trace = s->trace[action];
    real values[LANES];
    real visits[LANES];
    real squares[LANES];
    EACH_LANE(l) {
        values[l] = 0.0f;
        visits[l] = 0.0f;
        squares[l] = 0.0f;
    }
    for (int32_t b = 0; b < s->live_count[s->slot]; b++) {
        const int32_t i = live[b];
        EACH_LANE(l) {
            const real here = phi[i + l];
            values[l] += here * theta[i + l];
            visits[l] += here * trace[i + l];
            squares[l] += here * here;
        }
    }
    *value_out = total(values);
    *visits_out = s->trace_scale * total(visits);
    *norm2_out = total(squares);
}

/* One number takes the decay for all traces, until it is small. */
static void fade_traces(state *s, real decay) {
    s->trace_scale *= decay;
    if (s->trace_scale < LEAST_SCALE) {
        for (int32_t head = 0; head < HEADS; head++) scale(s->trace[head], s->trace_scale, FIXED + s->n);
        s->trace_scale = 1.0f;
    }
}

/* The traces of Q(lambda), split in two: a state's value, and its actions' advantages. Return the action's value.
 *
 * All actions share the first part. The second follows 1[b = action] - policy(b), which averages
 * to 0, so that an error in the state's value does not leak into the choice between actions. */
static real lay_traces(state *s, int32_t action) {
    const real decay = trace_decay(s, action);
    real value;
    real visits;
    real norm2;
    recall(s, action, &value, &visits, &norm2);
    fade_traces(s, decay);
    const real inverse = 1.0f / ((norm2 + 1e-06f) * s->trace_scale);
    const real *policy = s->policy[s->slot];
    const real shared = maximum(1.0f - VISIT_CAP * decay * visits, 0.0f);
    for (int32_t head = 0; head < HEADS; head++)
        add_features(s, s->trace[head], s->slot, inverse * (shared + ADVANTAGE * ((real)(head == action) - policy[head])));
    return value;
}

/* q = weights . phi, for every head. Three share a pass, since a loop's unforeseen end costs more than its sums. */
static void evaluate(state *s, real (*weights)[320], int32_t slot) {
    const uint16_t *live = s->live[slot];
    const real *phi = s->phi[slot];
    const int32_t last = HEADS - 1;
    for (int32_t head = 0; head < HEADS; head += 3) {
        const real *first = weights[head];
        const real *second = weights[lesser(head + 1, last)];
        const real *third = weights[lesser(head + 2, last)];
        real firsts[LANES];
        real seconds[LANES];
        real thirds[LANES];
        EACH_LANE(l) {
            firsts[l] = 0.0f;
            seconds[l] = 0.0f;
            thirds[l] = 0.0f;
        }
        for (int32_t b = 0; b < s->live_count[slot]; b++) {
            const int32_t i = live[b];
            EACH_LANE(l) {
                const real here = phi[i + l];
                firsts[l] += here * first[i + l];
                seconds[l] += here * second[i + l];
                thirds[l] += here * third[i + l];
            }
        }
        s->q[lesser(head + 2, last)] = total(thirds);
        s->q[lesser(head + 1, last)] = total(seconds);
        s->q[head] = total(firsts);
    }
}

static void follow_traces(state *s, real step) {
    for (int32_t head = 0; head < HEADS; head++) {
        real *theta = s->theta[head];
        const real *trace = s->trace[head];
        UNROLLED for (int32_t i = 0; i < FIXED + s->n; i += LANES)
            EACH_LANE(l) theta[i + l] = theta[i + l] + step * trace[i + l];
    }
}

/* theta += beta delta z. */
static void fast_update(state *s, real error) {
    follow_traces(s, fast_rate(s) * s->trace_scale * error);
}

static void inherit_values(state *s, int32_t j, int32_t slot, int32_t known) {
    for (int32_t head = 0; head < HEADS; head++) {
        s->theta[head][FIXED + j] = estimate(s, s->theta[head], slot, known);
        s->trace[head][FIXED + j] = 0.0f;
    }
}

static void swap_values(state *s, int32_t i, int32_t j) {
    for (int32_t head = 0; head < HEADS; head++) {
        swap(s->theta[head], FIXED + i, FIXED + j);
        swap(s->trace[head], FIXED + i, FIXED + j);
    }
}

/* ---- dictionary: the dictionary ---- */

static void shift_centers(state *s, int32_t k, real factor, real shift) {
    for (int32_t i = 0; i < s->n; i++) s->centers[k][i] = clip(factor * s->centers[k][i] + shift, REACH);
}

/* MNC is a threshold on the distance to the nearest centre, which `encode` has found. */
static bool is_novel(const state *s) {
    return s->nearest > s->radius * s->radius;
}

/* Find centre j's squared distance to its nearest neighbour, in O(nm). */
static void refresh_spacing(state *s, int32_t j) {
    real nearest[LANES];
    EACH_LANE(l) nearest[l] = FAR_;
    s->vacant[j] = ENDLESS;
    for (int32_t i = 0; i < s->n; i += LANES) {
        real distance2[LANES];
        EACH_LANE(l) distance2[l] = s->vacant[i + l];
        UNROLLED for (int32_t k = 0; k < SENSORS; k++) {
            EACH_LANE(l) {
                const real d = s->relevance[k] * (s->centers[k][j] - s->centers[k][i + l]);
                distance2[l] += d * d;
            }
        }
        EACH_LANE(l) nearest[l] = minimum(nearest[l], distance2[l]);
    }
    s->vacant[j] = 0.0f;
    s->spacing[j] = least(nearest);
}

/* After each update: follow the schedules, let the radius sink towards its floor, and keep spacings true. */
static void upkeep(state *s) {
    if (s->steps % PERIOD == 0) {
        follow_schedules(s);
        const real lowest = MIN_RADIUS * (1.0f + RADIUS_BOOST * fade(s, RADIUS_TIME));
        /* As a difference, since float32 would round 1 - radius_relax coarsely. */
        s->radius = maximum(s->radius - s->radius * minimum((real)PERIOD * RADIUS_RELAX, 1.0f), lowest);
    }
    if (s->n && s->steps % REFRESH_PERIOD == REFRESH_PHASE && !is_novel(s)) { /* a novel state brings work enough */
        refresh_spacing(s, (int32_t)(s->steps / REFRESH_PERIOD % s->n));
    }
}

/* The first of the centres with the smallest spacing. */
static int32_t most_redundant(const state *s) {
    real smallest = ENDLESS;
    int32_t j = 0;
    for (int32_t i = 0; i < s->n; i += LANES) {
        real spacings[LANES];
        EACH_LANE(l) spacings[l] = s->spacing[i + l] + s->vacant[i + l];
        const real spacing = least(spacings);
        if (spacing < smallest) {
            smallest = spacing;
            j = i;
        }
    }
    while (j < s->n - 1 && s->spacing[j] > smallest) j += 1;
    return j;
}

/* The position in `slot` becomes centre j. It inherits what the first `known` centres estimate there. */
static void placed(state *s, int32_t j, int32_t slot, int32_t known) {
    inherit_values(s, j, slot, known);
    inherit_means(s, j, slot, known);
    inherit_slow_values(s, j, slot, known);
}

/* Make the position in `slot` centre j. */
static void place(state *s, int32_t j, int32_t slot, int32_t known) {
    placed(s, j, slot, known);
    for (int32_t k = 0; k < SENSORS; k++) s->centers[k][j] = s->position[slot][k];
    s->n += j == s->n;
    s->vacant[j] = 0.0f;
    s->spacing[j] = minimum(s->nearest, FAR_);
}

/* Find a place for the novel position in `slot`, if one is free or redundant. Return whether one was. */
static bool admit(state *s, int32_t slot, int32_t known) {
    int32_t j = s->n;
    if (j >= CAPACITY) {
        /* A full dictionary that still meets novel states is too fine for its capacity. */
        s->radius *= 1.0f + RADIUS_GROWTH;
        j = most_redundant(s);
        refresh_spacing(s, j);
        if (s->spacing[j] > REDUNDANCY * s->nearest) return false;
    }
    place(s, j, slot, known);
    return true;
}

static void swap_centers(state *s, int32_t i, int32_t j) {
    swap(s->spacing, i, j);
    for (int32_t k = 0; k < SENSORS; k++) swap(s->centers[k], i, j);
}

static void mark_centers(state *s) {
    for (int32_t i = 0; i < s->n; i++) s->vacant[i] = 0.0f;
}

/* ---- imitation: learning to prefer the actions of another controller ---- */

/* Raise the action that was taken in the state in `slot` above its best rival, by a margin. */
static void imitate(state *s, int32_t slot, int32_t action) {
    int32_t rival = action;
    real shortfall = 0.0f;
    s->copied = true;
    /* Imitating adds to the TD errors, so a margin that followed them alone could grow without end. */
    const real unit = maximum(minimum(s->mean_error, magnitude(s->mean_reward)), 0.01f);
    const real needed = weighted_sum(s, s->theta[action], slot, 0) - MARGIN * unit;
    for (int32_t head = 0; head < HEADS; head++) {
        const real excess = weighted_sum(s, s->theta[head], slot, 0) - needed;
        if (head != action && excess > shortfall) {
            rival = head;
            shortfall = excess;
        }
    }
    const real step = 0.5f * minimum(shortfall, 1e+12f) / (weighted_sum(s, s->phi[slot], slot, 0) + 1e-06f); /* each goes half way */
    add_features(s, s->theta[action], slot, step);
    add_features(s, s->theta[rival], slot, -step);
}

/* The greedy action. Its outcome may not undo a copied policy, whose other actions were never tried. */
static int32_t exploit(state *s) {
    const int32_t best = greedy(s);
    return s->copied ? insist(s, best) : best;
}

/* ---- order: keeping near centres side by side in memory, so that a state's attention falls on few blocks ---- */

/* The sensor along which runs are widest, once they have been halved `depth` times. */
static int32_t axis_at(state *s, int32_t depth) {
    for (int32_t k = 0; k < SENSORS; k++) s->extent[k] = s->relevance[k];
    int32_t axis = 0;
    for (int32_t _ = 0; _ < depth + 1; _++) {
        axis = 0;
        for (int32_t k = 0; k < SENSORS; k++) {
            if (s->extent[k] > s->extent[axis]) axis = k;
        }
        s->extent[axis] *= 0.5f;
    }
    return axis;
}

/* Centres i and j change places, with all that was learnt about them. */
static void swapped(state *s, int32_t i, int32_t j) {
    swap_centers(s, i, j);
    swap_values(s, i, j);
    swap_means(s, i, j);
    swap_slow_values(s, i, j);
}

/* Now and then take the next run, and swap the two centres that lie furthest in each other's half.
 *
 * The features in `slot` follow them. */
static void sort_centers(state *s, int32_t slot) {
    if (s->steps % SORT_PERIOD != 0 || s->n <= LEAF) return;
    int32_t levels = 1;
    while ((int32_t)LEAF << levels < s->n) levels += 1;
    const int64_t turn = (s->steps / SORT_PERIOD) & 16777215;
    const int64_t depth = modulo_long(turn, levels);
    const int64_t half = (int64_t)LEAF << (levels - 1 - depth);
    const int64_t start = (floored_long(turn, levels) & (((int64_t)1 << depth) - 1)) * 2 * half;
    const real *row = s->centers[axis_at(s, (int32_t)depth)];
    int64_t left = start;
    int64_t right = start + half;
    if (right >= s->n) return;
    for (int64_t i = start; i < start + half; i++) {
        if (row[i] > row[left]) left = i;
    }
    for (int64_t i = start + half; i < lesser_long(start + 2 * half, s->n); i++) {
        if (row[i] < row[right]) right = i;
    }
    if (row[left] <= row[right]) return;
    swapped(s, (int32_t)left, (int32_t)right);
    swap(s->phi[slot], (int32_t)(FIXED + left), (int32_t)(FIXED + right));
    swap(s->attention[slot], (int32_t)left, (int32_t)right);
    list_centers(s, slot, s->attention[slot], 0.0f);
}

/* ---- requests: what Python can ask of an Agent or a ValueAgent, and the checks that come before any change ---- */

/* After a query: the value of an action, in the rewards' own units. */
static real action_value(const state *s, int32_t action) {
    return (s->q[action] + s->baseline) * s->reward_unit;
}

/* ---- boundary: the one compiled entry point of a rule, and its reading of Python objects ---- */

/* Saved state has been put into a new buffer, and the derived fields must follow it. */
static void restored(state *s) {
    reschedule(s);
    mark_centers(s);
    list_saved(s);
}

/* ---- recovery: recovery from a faulty sensor, whatever the fault looks like ---- */

/* The kept model is refuted once it has failed for long, or after a leap. */
static void try_model(state *s, real misfit) {
    s->disputed = misfit > MINORITY ? lesser(s->disputed + (misfit > MAJORITY), DISPUTE) : 0;
    if (s->verdict) {
        s->verdict = s->lead > MAJORITY ? UPHELD : s->verdict;
    } else if (s->departure == ERRATIC) {
        s->verdict = UPHELD;
    } else if (s->disputed >= (s->departure == LEAP ? 1 : DISPUTE)) {
        s->verdict = REFUTED;
        s->suspected = true;
    }
}

static void follow_spell(state *s) {
    const int32_t found = judge(s);
    const real misfit = largest(s->misfit, RELATED);
    s->departure = greater(s->departure, found);
    try_model(s, misfit);
    const bool gradual = (FAMILIAR < s->departure && s->departure < LEAP) && !s->verdict;
    s->lingered = gradual ? lesser(s->lingered + (found < FAR), LINGERING) : 0;
    /* A policy that a fault has spoilt may hold the plant somewhat outside its range, so that must not keep it waiting.
     * Where a range has been stretched much, one window that fits the model is enough; beyond its reach, none is needed. */
    bool inconsistent = misfit > MINORITY && s->verdict != UPHELD;
    if (inconsistent && is_blurred(s, SMALL_PART)) inconsistent = s->failed && !is_blurred(s, 1.0f / FRAME_REACH);
    if (found < (s->departure >= LEAP ? FAR : NEAR) && !inconsistent) {
        s->settled += s->settled < TRIAL;
        s->usual_error += (s->mean_error * s->reward_unit - s->usual_error) / ERROR_MEMORY_;
    } else {
        s->settled = 0;
    }
    for (int32_t kind_ = 0; kind_ < 2; kind_++) s->spells[kind_] -= s->spells[kind_] / SPELL_MEMORY_;
}

/* The steps after which a spell that goes on is the plant's own. */
static real patience(const state *s, bool recurs, bool blurred) {
    if (s->verdict == REFUTED && !blurred) return LONGEST_MISFIT;
    return maximum(LASTING * (real)s->kept_at, s->departure == ERRATIC && !recurs ? LONGEST_FAULT : 0.0f);
}

/* ---- scaling: the range of each sensor, found from the data, and positions within it ---- */

static void set_range(state *s, int32_t k, real low, real high) {
    s->low[k] = low;
    s->high[k] = high;
    s->middle[k] = 0.5f * low + 0.5f * high;
    s->inverse_span[k] = high - low > TINY ? 1.0f / (high - low) : 0.0f;
}

/* Take in one of the first readings. A range starts at their median, which is left in `origin` too. */
static void start_ranges(state *s, const real *reading, real *origin) {
    for (int32_t k = 0; k < SENSORS; k++) {
        real x = clip(reading[k], HUGE);
        if (s->readings_seen == 1) {
            s->low[k] = minimum(s->low[k], x);
            s->high[k] = maximum(s->high[k], x);
        } else {
            x = s->readings_seen ? minimum(maximum(x, s->low[k]), s->high[k]) : x;
            s->low[k] = x;
            s->high[k] = x;
            origin[k] = x;
        }
    }
    s->readings_seen += 1;
}

/* Whether a reading is well outside a range that is known, and the last one was inside. */
static bool is_spike(const state *s, int32_t k, real excess, real span) {
    return s->steps >= FORMING && (excess > OVERREACH * span && OVERREACH * span > 0.0f) && (s->low[k] <= s->last_reading[k] && s->last_reading[k] <= s->high[k]);
}

/* Turn a reading into a position, on which the range seen so far runs from -0.5 to 0.5. */
static void locate(state *s, int32_t slot, const real *reading) {
    for (int32_t k = 0; k < SENSORS; k++) {
        const real offset = clip(reading[k], HUGE) - s->low[k] - 0.5f * (s->high[k] - s->low[k]); /* as `from_middle`, with no branch */
        s->position[slot][k] = clip(offset * s->inverse_span[k], REACH);
    }
}

/* reading - middle, by way of the range's end, which was itself a reading.
 *
 * Under a large offset, a float32 cannot hold the middle finely enough. */
static real from_middle(const state *s, int32_t k, real reading) {
    const real x = clip(reading, HUGE);
    if (s->inverse_span[k] <= 0.0f) return x - s->middle[k];
    return x - s->low[k] - 0.5f * (s->high[k] - s->low[k]);
}

/* How many ranges of the reading `locate` cuts off; a constant sensor that moves counts 1e6. */
static real overshoot(const state *s, const real *reading) {
    real most = 0.0f;
    for (int32_t k = 0; k < SENSORS; k++) {
        const real offset = magnitude(from_middle(s, k, reading[k]));
        if (offset > 0.0f)
            most = maximum(most, s->inverse_span[k] > 0.0f ? offset * s->inverse_span[k] - REACH : 1e+06f);
    }
    return minimum(most, 1e+06f);
}

/* ---- baseline: the constant that values are measured from, and how it follows rewards that change their offset or shrink ---- */

/* The strays were no new offset. Make room for the next, though not at once for one that is absurd. */
static void stretch_to_strays(state *s) {
    const real room = REWARD_LEAP * (s->reward_high - s->reward_low);
    s->reward_low = maximum(minimum(s->reward_low, s->last_reward), s->reward_low - room);
    s->reward_high = minimum(maximum(s->reward_high, s->last_reward), s->reward_high + room);
    s->strays = 0;
}

/* Strays that began on new ground may be that ground's own rewards. */
static void excuse_strays(state *s, int32_t k, real factor, real shift) {
    (void)k;
    (void)factor;
    (void)shift;
    if (0 < s->strays && s->strays <= 2) stretch_to_strays(s);
}

static void rescale_levels(state *s, real factor) {
    s->mean_reward *= factor;
    s->baseline *= factor;
    s->best_reward *= factor;
    s->reward_low *= factor;
    s->reward_high *= factor;
    s->last_reward *= factor;
    s->swing *= factor;
    s->least_swing *= factor;
}

/* Rewards have changed their offset or scale, and cannot be compared with earlier ones. */
static void rebased(const state *s) {
    forget(s);
    drop_run(s);
}

/* Start the rewards' statistics again. Values are measured from their mean, so the policy stays. */
static void rebase(state *s, real reward) {
    s->reward_low = reward;
    s->reward_high = reward;
    s->best_reward = reward;
    s->last_reward = reward;
    s->rebased_at = s->steps;
    s->ranged = 0;
    s->strays = 0;
    rebased(s);
}

/* Whether to skip a reward far outside the range, until it is known whether all have moved. */
static bool is_stray(state *s, real reward) {
    const real span = s->reward_high - s->reward_low;
    if (s->ranged < WINDOW_ || !(maximum(s->reward_low - reward, reward - s->reward_high) > span && span > 0.0f)) {
        if (s->strays) stretch_to_strays(s);
        return false;
    }
    s->last_reward = reward;
    s->strays += 1;
    if (s->strays >= PROBATION) rebase(s, reward);
    return s->strays > 0;
}

/* Measure values from the constant that fits them best, if that is a gain.
 *
 * Where rewards are mostly gains, values that rose from 0 would make whatever is most familiar
 * look best. Where they are costs, 0 is hopeful, which helps exploring, and so it stays unless it
 * is far beyond anything that an endless task has paid. */
static void track_baseline(state *s, real reward, real discount) {
    const real share = 1.0f / (1.0f + minimum(maximum((real)(s->steps - s->rebased_at), 0.0f), BASELINE_TIME));
    s->mean_reward += share * (reward - s->mean_reward);
    s->mean_stop += share * (1.0f - discount - s->mean_stop);
    real level = maximum(s->mean_reward, 0.0f);
    if (s->swing > 0.0f && !s->episodic && -REWARD_LEAP * s->best_reward > s->reward_high - s->reward_low)
        level = minimum(level, s->mean_reward + HOPE * maximum(s->best_reward - s->mean_reward, 0.0f));
    s->baseline = level / maximum(s->mean_stop, 0.001f);
}

/* ---- scaling: the range of each sensor, found from the data, and positions within it ---- */

/* Sensor k's range has changed: what was at position x is now at factor * x + shift. */
static void widened(state *s, int32_t k, real factor, real shift) {
    excuse_strays(s, k, factor, shift);
    shift_centers(s, k, factor, shift);
}

/* Give sensor k another range, and keep every position at the reading where it was. */
static void change_range(state *s, int32_t k, real low, real high) {
    const real before = s->high[k] - s->low[k];
    const real offset = s->low[k] - low;
    set_range(s, k, low, high);
    if (high - low > TINY) {
        const real factor = minimum(before / (high - low), MAX_FACTOR);
        const real shift = clip(offset / (high - low), MAX_FACTOR) + 0.5f * (factor - 1.0f);
        s->position[s->slot][k] = clip(factor * s->position[s->slot][k] + shift, REACH);
        widened(s, k, factor, shift);
    }
}

/* Make room for a reading outside sensor k's range, as far as it is believed. Return whether it is a glitch. */
static bool stretch(state *s, int32_t k, real x, real excess, real span) {
    const real low = s->low[k];
    const real high = s->high[k];
    real believed = excess;
    if (excess <= span) {
        forgive(s, k, span);
    } else {
        believed = confirm(s, k, excess, span, SENSOR_PATIENCE);
        if (believed < excess) x = x > high ? high + believed : low - believed;
    }
    if (believed > 0.0f) {
        change_range(s, k, minimum(low, x), maximum(high, x));
        if (believed > OVERREACH * span && s->most_jitter[k] > 0.0f) { /* a setpoint moves in no other way */
            s->leapt = true;
        }
        note(s, k, x, believed * (real)(believed > span));
    }
    return span > 0.0f && excess > 2.0f * believed + span;
}

/* Take a reading into the ranges and the window. Return whether it looks like a glitch.
 *
 * Its change from the last reading counts only if it `follows` that. */
static bool track_ranges(state *s, const real *reading, bool follows) {
    bool wild = false;
    const real most = follows ? HUGE : 0.0f;
    if (s->readings_seen < FIRST_READINGS) {
        start_ranges(s, reading, s->middle);
        return false;
    }
    for (int32_t k = 0; k < SENSORS; k++) {
        real x = reading[k];
        if (s->low[k] <= x && x <= s->high[k]) {
            forgive(s, k, s->high[k] - s->low[k]);
        } else {
            x = clip(x, HUGE);
            const real excess = maximum(s->low[k] - x, x - s->high[k]);
            const real span = s->high[k] - s->low[k];
            if (is_spike(s, k, excess, span) || stretch(s, k, x, excess, span)) {
                wild = true;
                continue;
            }
        }
        note(s, k, x, minimum(magnitude(x - s->last_reading[k]), most));
    }
    return wild;
}

/* ---- rewards: the scale of rewards, found from the data ---- */

/* The reward unit has changed, or rewards have shrunk: multiply all that is kept in that unit by `factor`. */
static void rescaled(state *s, real factor) {
    rescale_levels(s, factor);
    rescale_values(s, factor);
    rescale_means(s, factor);
    rescale_slow_values(s, factor);
    rescale_error(s, factor);
    drop_return(s, factor);
}

static void change_unit(state *s, real unit) {
    const real factor = s->reward_unit / unit;
    s->reward_unit = unit;
    rescaled(s, factor);
}

/* Take a reward into the scale. Return whether it looks like a glitch. */
static bool track_reward(state *s, real reward, bool terminated) {
    const real size = minimum(magnitude(reward), HUGE);
    real peak = s->reward_peak;
    const int32_t k = SENSORS;
    if (size > TINY && s->rewards_seen < 2) {
        s->rewards_seen += 1;
        /* If the first reward dwarfs the second, it stays in the weights as one of ordinary size. */
        if (s->rewards_seen == 1 || size * TERMINAL_LEAP < peak) {
            s->reward_unit = size;
            s->reward_peak = size;
            peak = size;
        }
    }
    real believed = 0;
    if (size <= WILD_REWARD * peak || size <= TINY) {
        forgive(s, k, peak);
        believed = minimum(size, (terminated ? TERMINAL_LEAP : REWARD_LEAP) * peak);
        if (terminated) s->terminal_strikes *= 0.97f;
    } else {
        believed = confirm(s, k, size, peak, REWARD_PATIENCE);
        /* A huge reward that comes only as episodes end is the task's own. */
        s->terminal_strikes = terminated ? s->terminal_strikes + 1.0f : -3.0f;
        if (s->terminal_strikes > 1.5f) believed = size;
    }
    if (believed > peak && believed > TINY) {
        s->reward_peak = believed;
        if (believed > UNIT_SLACK * s->reward_unit) change_unit(s, believed);
    }
    const bool wild = size > maximum(WILD_REWARD * s->reward_peak, TINY);
    s->glitches += wild;
    return wild;
}

/* ---- narrowing: a range comes back even where there is no restore point to go to, as when a sensor was faulty from the start ---- */

/* Centres beyond the new range pile up at its edge, and so give way to new ones. */
static void narrow(state *s, int32_t k, real low, real high) {
    change_range(s, k, low, high);
    s->relevance[k] = 1.0f;
    s->most_jitter[k] = 0.0f;
    s->entry[k] = 0.0f;
    s->radius = MIN_RADIUS;
    for (int32_t i = 0; i < s->n; i++) s->spacing[i] = 0.0f; /* which has each measured again before it gives way */
    if (s->steps < INFANCY) {
        rescaled(s, 0.0f);
        s->rewards_seen = 0;
        s->reward_unit = 1.0f;
        s->reward_peak = 0.0f;
        rebase(s, 0.0f);
    }
}

static void narrow_ranges(state *s) {
    for (int32_t k = 0; k < SENSORS; k++) {
        real low = s->lowest[k];
        real high = s->highest[k];
        if (s->stayed[k]) {
            low = minimum(low, s->stay_low[k]);
            high = maximum(high, s->stay_high[k]);
        }
        if (high - low >= SMALL_PART * (s->high[k] - s->low[k]) || s->jump[k] > s->entry[k]) {
            s->stayed[k] = 0;
            s->stay_roughness[k] = 0.0f;
            s->entry[k] = s->jump[k];
            continue;
        }
        s->stay_low[k] = low;
        s->stay_high[k] = high;
        s->stayed[k] += s->stayed[k] < NOISY_STAY;
        const real extent = s->highest[k] - s->lowest[k];
        const real roughness = extent > TINY ? minimum(s->jump[k], extent) / extent : 0.0f;
        s->stay_roughness[k] += (roughness - s->stay_roughness[k]) / (real)s->stayed[k];
        const int32_t needed = s->stay_roughness[k] < NOISE ? STAY : NOISY_STAY;
        if (s->stayed[k] >= needed && (s->entry[k] > high - low && high - low > TINY)) narrow(s, k, low, high);
    }
}

/* ---- restore_point: a copy of what the agent knew while its sensors kept to their habits, and the way back to it ---- */

/* The averaged weights stand for all, since a fault's first steps have hardly moved them. */
static void keep(state *s) {
    for (int32_t k = 0; k < SENSORS; k++) {
        s->kept_low[k] = s->low[k];
        s->kept_high[k] = s->high[k];
        s->kept_relevance[k] = s->relevance[k];
        s->kept_most_jitter[k] = s->most_jitter[k];
        s->kept_rests[k] = s->rests[k];
        copy_padded(s->kept_centers[k], s->centers[k], CAPACITY);
    }
    for (int32_t head = 0; head < HEADS; head++) copy_padded(s->kept_theta_mean[head], s->theta_mean[head], SPAN);
    s->kept_at = s->steps;
    s->kept_n = s->n;
    s->kept_radius = s->radius;
    s->kept_reward_unit = s->reward_unit;
    s->kept_reward_peak = s->reward_peak;
    s->kept_swing = s->swing;
    s->kept_mean_reward = s->mean_reward;
    s->kept_mean_stop = s->mean_stop;
    s->kept_best_reward = s->best_reward;
    s->kept_reward_low = s->reward_low;
    s->kept_reward_high = s->reward_high;
    s->kept_baseline = s->baseline;
}

static void revert_rewards(state *s) {
    s->reward_unit = s->kept_reward_unit;
    s->reward_peak = s->kept_reward_peak;
    s->swing = s->kept_swing;
    s->mean_reward = s->kept_mean_reward;
    s->mean_stop = s->kept_mean_stop;
    s->best_reward = s->kept_best_reward;
    s->reward_low = s->kept_reward_low;
    s->reward_high = s->kept_reward_high;
    s->baseline = s->kept_baseline;
    s->last_reward = s->mean_reward;
    s->least_swing = 0.0f;
    s->rebased_at = 0;
    s->strays = 0;
    rebased(s);
}

/* Go back to the restore point. The schedules go on, and the slow weights start again from the fast. */
static void revert(state *s) {
    clear_traces(s);
    for (int32_t k = 0; k < SENSORS; k++) {
        set_range(s, k, s->kept_low[k], s->kept_high[k]);
        s->relevance[k] = s->kept_relevance[k];
        s->most_jitter[k] = s->kept_most_jitter[k];
        s->rests[k] = s->kept_rests[k];
        copy_padded(s->centers[k], s->kept_centers[k], CAPACITY);
    }
    for (int32_t head = 0; head < HEADS; head++) {
        copy_padded(s->theta_mean[head], s->kept_theta_mean[head], SPAN);
        copy_padded(s->theta[head], s->theta_mean[head], SPAN);
        copy(s->theta_bar[head], s->theta[head] + FIXED, CAPACITY);
    }
    s->n = s->kept_n;
    s->radius = s->kept_radius;
    for (int32_t i = 0; i < CAPACITY; i++) {
        s->vacant[i] = i < s->n ? 0.0f : ENDLESS;
        s->spacing[i] = s->radius * s->radius;
    }
    s->gradient_power = 0.0f; /* a bound that has the norm measured again */
    s->slow_norm = PROJECTION;
    revert_rewards(s);
}

/* ---- recovery: recovery from a faulty sensor, whatever the fault looks like ---- */

static void renew(state *s) {
    keep(s);
    keep_model(s);
    s->departure = FAMILIAR;
    s->verdict = UNTESTED;
    s->guarded = s->reviews == YOUTH;
    s->kept_error = s->usual_error;
}

static void recover(state *s, bool implausible) {
    revert(s);
    revert_model(s);
    s->spells[(int32_t)implausible] += 1.0f;
    s->departure = FAMILIAR;
    s->verdict = UNTESTED;
    s->usual_error = s->kept_error;
    s->mean_error = s->kept_error / s->reward_unit;
    s->wild = true; /* the last state's features are those of another dictionary */
    s->reviews = s->guarded ? s->reviews : 1; /* the habits so far were the fault's */
    s->recoveries += 1;
}

/* End a spell that has lasted, or whose readings have been back for long enough to judge it. */
static void conclude(state *s) {
    const bool blurred = is_blurred(s, SMALL_PART);
    const bool implausible = s->departure == ERRATIC || (s->verdict != UNTESTED && !blurred); /* far off, any plant fails the model */
    const bool abrupt = s->departure == ERRATIC || (s->departure == LEAP && (blurred || implausible));
    const bool recurs = s->spells[(int32_t)implausible] > RECURRING;
    const bool ended = s->settled >= (abrupt || s->verdict == UPHELD ? 1 : TRIAL);
    const bool taught = s->imitated_at > s->kept_at && !abrupt; /* where a teacher led is real, and could not be learnt again */
    if (taught || (real)(s->steps - s->kept_at) > patience(s, recurs, blurred) || (s->lingered >= LINGERING && !blurred)) {
        renew(s);
    } else if (recurs && !implausible && s->settled) {
        renew(s);
        s->spells[0] = 0.0f;
    } else if (ended && (blurred || (implausible && !recurs))) {
        recover(s, implausible);
    } else if (s->settled >= TRIAL) {
        /* Smaller errors are no comfort: an agent that fails at once, every time, predicts that well. */
        const bool grew = s->usual_error > HARM * s->kept_error;
        const bool shrank = s->kept_error > HARM * s->usual_error;
        if (implausible ? grew || shrank : grew && s->kept_at >= INFANCY) { /* an infant's grow as it finds its way */
            recover(s, implausible);
        } else {
            renew(s);
        }
    }
}

static void tend_restore_point(state *s) {
    const bool due = (real)(s->steps - s->kept_at) >= minimum(maximum((real)s->steps / 8, FIRST_RENEWAL), LAST_RENEWAL);
    if (s->departure || s->verdict) {
        conclude(s);
    } else {
        if ((due && largest(s->misfit, RELATED) <= MINORITY && !s->noisy) || (s->reviews == YOUTH && !s->guarded))
            renew(s);
    }
    close_window(s);
}

static void review(state *s) {
    follow_spell(s);
    if (s->reviews) {
        extend_habits(s);
        narrow_ranges(s);
    }
    s->reviews += s->reviews < YOUTH;
    tend_restore_point(s);
    open_window(s);
}

/* Take a reading into the ranges and the window. Return whether it looks like a glitch.
 *
 * It `follows` the last one unless it begins an episode. */
static bool screen(state *s, const real *reading, bool follows) {
    if (s->watched >= WINDOW) review(s);
    const bool wild = track_ranges(s, reading, follows && !s->wild);
    s->watched += !wild;
    /* A sensor is far out for the second time. Going back would also undo what may be a change of the plant, so keep it. */
    if (wild && s->verdict == REFUTED && s->departure < FAR && largest(s->strikes, SENSORS) > 1.0f) renew(s);
    return wild;
}

/* ---- baseline: the constant that values are measured from, and how it follows rewards that change their offset or shrink ---- */

static void track_swing(state *s, real reward) {
    const real change = s->steps ? magnitude(reward - s->last_reward) : 0.0f;
    s->last_reward = reward;
    if (change == 0.0f) return;
    if (s->swing == 0.0f) {
        /* Constant rewards had no spread to be judged by. What was learnt from a large offset must go. */
        if (-s->mean_reward > REWARD_LEAP * change) {
            const real mean = s->mean_reward;
            rescaled(s, 0.0f);
            s->mean_reward = mean;
            s->best_reward = mean;
            s->reward_low = mean;
            s->reward_high = mean;
            s->last_reward = reward;
        }
        s->swing = change;
    }
    s->swing *= change > s->swing ? SWING_STEP : 1.0f / SWING_STEP;
    s->best_reward += (s->mean_reward - s->best_reward) / BASELINE_TIME;
}

/* Shrink the values if rewards have shrunk. A policy that has merely improved has smaller TD errors too. */
static void review_scale(state *s, real reward) {
    const real swing = s->swing;
    if (LEAP_ * swing < s->least_swing && s->mean_error > 0.5f * LEAP_ * s->error_per_swing * swing) {
        rescaled(s, swing / s->least_swing);
        s->swing = swing;
        rebase(s, reward);
    }
    s->least_swing = s->least_swing > 0.0f ? minimum(s->least_swing * SWING_STEP, swing) : swing;
    s->error_per_swing = minimum(s->mean_error / swing, 1e+30f);
}

/* Follow the rewards of an endless task. Return whether this one is to be skipped. */
static bool track_level(state *s, real reward, bool terminated) {
    if (terminated) s->episodic = true;
    if (s->episodic) return false;
    if (is_stray(s, reward)) {
        s->glitches += 1;
        return true;
    }
    track_swing(s, reward);
    if (s->ranged % WINDOW_ == WINDOW_ - 1 && s->swing > 0.0f) review_scale(s, reward);
    s->reward_low = s->ranged ? minimum(s->reward_low, reward) : reward;
    s->reward_high = s->ranged ? maximum(s->reward_high, reward) : reward;
    s->best_reward = s->steps ? maximum(s->best_reward, reward) : reward;
    s->ranged += 1;
    return false;
}

/* ---- default: agent's default rule, from one transition to the next action ---- */

/* Take a reward into the scale and the baseline, unless it is a glitch. Return whether it was taken.
 *
 * The baseline must move first. One that knew of no ending yet would make the first a vast loss,
 * and the actions before it would never be tried again. */
static bool take_reward(state *s, real reward, real discount, bool terminated) {
    if (track_reward(s, reward, terminated)) return false;
    reward = clip(reward, s->reward_peak) / s->reward_unit;
    if (track_level(s, reward, terminated)) return false;
    track_baseline(s, reward, discount);
    return true;
}

static void encode_position(state *s, int32_t slot) {
    additive_features(s, slot);
    attentive_features(s, slot);
}

/* Both timescales' updates. `reward` is in reward units, and measured from the baseline. */
static void learn(state *s, int32_t action, int32_t best, real reward, real discount, real error) {
    fast_update(s, error);
    if (s->n && is_turn(s, (int32_t)SLOW_PERIOD)) slow_update(s, action, best, reward, discount, 1.0f);
    if (s->imitating) {
        imitate(s, s->slot, action);
        s->imitated_at = s->steps + 1;
        reschedule(s);
    }
    s->steps += 1;
    average_weights(s);
    upkeep(s);
}

/* A replacement costs enough. The state keeps its features then, which still give about the same values. */
static bool offer_position(state *s, int32_t slot) {
    if (is_novel(s)) {
        const bool grows = s->n < CAPACITY;
        return admit(s, slot, s->n) && grows;
    }
    sort_centers(s, slot);
    return false;
}

/* The greedy action by the averaged weights, with each action's value left in `q`. It learns nothing. */
static int32_t query(state *s, const real *reading) {
    locate(s, QUERY_SLOT, reading);
    encode_position(s, QUERY_SLOT);
    evaluate(s, s->theta_mean, QUERY_SLOT);
    return greedy(s);
}

/* After a query: how far the reading is from the nearest centre, in spacings. */
static real novelty(const state *s, const real *reading) {
    return (sqrtf(s->nearest) + overshoot(s, reading)) / s->radius;
}

/* ---- episode: where the agent is in its episode ---- */

/* The next state becomes the last. */
static void settle(state *s, const real *reading, bool wild, int32_t flags) {
    copy(s->last_reading, reading, SENSORS);
    s->slot = 1 - s->slot;
    s->wild = wild;
    s->chained = !(flags & (TERMINATED | TRUNCATED));
    s->glitches += wild;
    if (!s->chained) clear_traces(s);
}

/* Await the outcome of `action` in the last state. */
static int32_t commit(state *s, int32_t action) {
    s->action = action;
    copy(s->action_reading, s->last_reading, SENSORS);
    return action;
}

/* ---- default: agent's default rule, from one transition to the next action ---- */

/* Make `reading` the last state. If `action` is not -1, learn from the step that led here.
 *
 * Leave its TD error in `result`. Each long chain of dependent numbers stands next to work that does not wait for it. */
static int32_t observe(state *s, const real *reading, int32_t action, real reward, int32_t flags) {
    const int32_t slot = 1 - s->slot;
    const bool terminated = (flags & TERMINATED) != 0;
    const real discount = terminated ? 0.0f : GAMMA;
    real value = 0.0f;
    const bool wild = s->learning && screen(s, reading, action >= 0);
    locate(s, slot, reading);
    /* The value of a terminal state is known, however wild its reading. */
    const bool sound = s->learning && action >= 0 && !s->wild && (terminated || !wild);
    const bool learns = sound && take_reward(s, reward, discount, terminated);
    if (learns) {
        if (s->imitating) insist(s, action);
        value = lay_traces(s, action);
    } else {
        clear_traces(s);
        if (action >= 0) value = weighted_sum(s, s->theta[action], s->slot, 0);
    }
    encode_position(s, slot);
    evaluate(s, s->theta, slot);
    const int32_t best = greedy(s);
    soften(s, slot, best, s->exploration_rate);
    /* The baseline is taken out before the values meet it, since it can dwarf them. */
    const real drift = (discount - 1.0f) * s->baseline;
    const real change = discount * s->q[best] - value;
    s->result = reward + (drift + change) * s->reward_unit;
    if (learns) {
        reward = clip(reward, s->reward_peak) / s->reward_unit + drift;
        const real error = clip(reward + change, MAX_ERROR);
        track_error(s, error);
        learn(s, action, best, reward, discount, error);
        /* The count has just moved, so this is seldom the step of a slow update. */
        if (!wild && is_turn(s, CHECK_PERIOD)) check_consistency(s, reading, action);
        if (terminated) s->suspected = true;
    }
    if (s->learning && !wild && !terminated && offer_position(s, slot)) encode_position(s, slot);
    settle(s, reading, wild, flags);
    return 0;
}

/* Pick the action for the last state, and await its outcome. */
static int32_t choose(state *s) {
    if (s->exploring) return commit(s, explore(s));
    evaluate(s, s->theta_mean, s->slot);
    s->hold = 0;
    return commit(s, exploit(s));
}

/* Begin an episode, and return its first action. */
static int32_t begin(state *s, const real *reading) {
    s->hold = 0;
    observe(s, reading, -1, 0.0f, 0);
    return choose(s);
}

/* ---- episode: where the agent is in its episode ---- */

/* Learn from one step. Traces carry over if it begins where the last one ended. */
static int32_t transition(state *s, const real *origin, int32_t action, real reward, const real *reading, int32_t flags) {
    bool continues = s->chained;
    for (int32_t k = 0; k < SENSORS; k++) {
        if (origin[k] != s->last_reading[k]) continues = false;
    }
    if (!continues) {
        const bool masked = s->masked; /* the mask is for the state that follows */
        s->masked = false;
        observe(s, origin, -1, 0.0f, 0);
        s->masked = masked;
    }
    return observe(s, reading, action, reward, flags);
}

/* ---- default: agent's default rule, from one transition to the next action ---- */

/* Learn from the outcome of the pending action. Return the next, or 0 if `flags` end the episode. */
static int32_t advance(state *s, const real *reading, int32_t action, real reward, int32_t flags) {
    transition(s, s->action_reading, action, reward, reading, flags);
    if (s->chained) return choose(s);
    s->action = -1;
    return 0;
}

/* ---- memory: the state that was exported ---- */

#define READY 1414218063

static const real trained_attention_total[2] = {1.0f, 1.0f};
static const real trained_relevance[4] = {1.0f, 1.0f, 1.0f, 1.0f};
static const real trained_kept_relevance[4] = {1.0f, 1.0f, 1.0f, 1.0f};

/* Set what follows from the saved state, in a struct that was all zeros before it was filled. */
static void complete(state *s) {
    for (int32_t i = 0; i < 256; i++) s->vacant[i] = 1e+30f;
    s->fast_fade = 1.0f;
    s->slow_fade = 1.0f;
    s->exploration_rate = 0.048f;
    s->daring = 1.0f;
    restored(s);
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

void agent_init(state *s) {
    memset(s, 0, sizeof *s);
    s->rng = UINT64_C(0xdb2cd7e7b0f478be);
    s->action = -1;
    s->watched = 32;
    s->reward_unit = 1.0f;
    s->radius = 0.063896f;
    s->attention_reach = 5.0f;
    LOAD(attention_total);
    s->trace_scale = 1.0f;
    LOAD(relevance);
    s->kept_radius = 0.063896f;
    LOAD(kept_relevance);
    s->kept_reward_unit = 1.0f;
    s->learning = true;
    s->exploring = true;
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

const int32_t agent_action_values[AGENT_ACTIONS][AGENT_ACTION_SIZE] = {
    {0},
    {1},
    {2},
};

/* 0 if a request's inputs are sound, and otherwise what is wrong with them. It takes the mask in. */
static int check(state *s, const real *obs, real reward, int action, const uint8_t *mask) {
    if (!ready(s)) return AGENT_NOT_INITIALISED;
    if (!obs || !in_bounds(obs, AGENT_SENSORS)) return AGENT_BAD_READING;
    if (!in_bounds(&reward, 1)) return AGENT_BAD_REWARD;
    if (action < 0 || action >= AGENT_ACTIONS) return AGENT_BAD_ACTION;
    int status = mask ? AGENT_EMPTY_MASK : AGENT_OK;
    s->masked = mask != NULL;
    for (int a = 0; mask && a < AGENT_ACTIONS; a++) {
        if (mask[a] > 1) return AGENT_BAD_MASK;
        if (mask[a]) status = AGENT_OK;
        s->mask[a] = mask[a];
    }
    return status;
}

static int ask(state *s, const real *obs, const uint8_t *mask) {
    const int status = check(s, obs, 0, 0, mask);
    if (status < 0) return status;
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    const int action = (int)query(s, obs);
    set_float_mode(mode);
    return action;
}

int agent_act(agent_agent *s, const real *obs) { return ask(s, obs, NULL); }

int agent_act_masked(agent_agent *s, const real *obs, const uint8_t *mask) { return ask(s, obs, mask); }

int agent_q_values(agent_agent *s, const real *obs, real *values) {
    const int status = ask(s, obs, NULL);
    if (status < 0) return status;
    for (int action = 0; action < AGENT_ACTIONS; action++) values[action] = action_value(s, action);
    return AGENT_OK;
}

int agent_novelty(agent_agent *s, const real *obs, real *distance) {
    const int status = ask(s, obs, NULL);
    if (status < 0) return status;
    *distance = novelty(s, obs);
    return AGENT_OK;
}

int agent_start(agent_agent *s, const real *obs, const uint8_t *mask) {
    const int status = check(s, obs, 0, 0, mask);
    if (status < 0) return status;
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    const int action = (int)begin(s, obs);
    set_float_mode(mode);
    return action;
}

/* Learn from the pending action's outcome, and choose again unless `flags` end the episode. */
static int serve(state *s, const real *obs, real reward, int flags, const uint8_t *mask, int applied) {
    if (!ready(s)) return AGENT_NOT_INITIALISED;
    if (s->action < 0) return AGENT_NOT_STARTED;
    const int action = applied == AGENT_AS_CHOSEN ? (int)s->action : applied;
    int status = check(s, obs, reward, action, mask);
    if (status < 0) return status;
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    status = (int)advance(s, obs, action, reward, flags);
    set_float_mode(mode);
    return status;
}

int agent_step(agent_agent *s, const real *obs, real reward, const uint8_t *mask, int applied) {
    return serve(s, obs, reward, 0, mask, applied);
}

enum ending { BY_TERMINATION = 16, BY_TRUNCATION = 32 };

int agent_end(agent_agent *s, const real *obs, real reward, bool terminated, const uint8_t *mask, int applied) {
    return serve(s, obs, reward, terminated ? BY_TERMINATION : BY_TRUNCATION, mask, applied);
}

/* ---- dump: the state as little-endian bytes, which oaktd_fast/storage/dumps.py also reads ---- */

#define DUMP_VERSION 3
#define SIGNATURE_BYTES 8
#define IDENTITY_BYTES 8
#define SEAL_BYTES 4

/* The signature, the format's version, the two lengths, and the controller's description, compressed. */
static const uint8_t preamble[] = {
    79, 65, 75, 84, 68, 85, 77, 80, 3, 0, 0, 0, 67, 138, 0, 0, 163, 6, 0, 0, 69, 84, 197, 225, 202, 131, 54, 38, 120,
    218, 157, 88, 219, 110, 227, 56, 12, 253, 23, 63, 123, 139, 92, 123, 201, 219, 126, 71, 81, 24, 138, 205, 216, 106,
    109, 73, 144, 228, 164, 65, 209, 127, 95, 146, 114, 98, 201, 118, 167, 139, 153, 151, 137, 142, 72, 138, 34, 15, 73,
    185, 95, 153, 177, 112, 146, 159, 217, 33, 19, 53, 40, 159, 229, 195, 255, 135, 236, 223, 97, 93, 106, 117, 146,
    117, 118, 248, 202, 74, 97, 68, 41, 253, 53, 59, 108, 246, 143, 121, 86, 139, 174, 19, 217, 97, 245, 240, 242, 130,
    171, 14, 58, 109, 113, 107, 149, 103, 149, 191, 26, 64, 11, 167, 86, 11, 191, 221, 160, 141, 19, 8, 223, 91, 112,
    116, 140, 247, 104, 87, 106, 133, 112, 37, 75, 250, 37, 72, 47, 235, 84, 137, 144, 237, 91, 82, 21, 149, 48, 94,
    158, 1, 145, 222, 84, 194, 19, 230, 43, 242, 142, 53, 138, 22, 206, 208, 162, 185, 109, 158, 181, 162, 35, 39, 158,
    159, 243, 236, 8, 158, 29, 122, 218, 110, 80, 178, 53, 77, 88, 61, 229, 25, 24, 39, 91, 60, 19, 151, 171, 29, 74,
    26, 171, 223, 129, 77, 101, 135, 245, 106, 248, 247, 128, 190, 91, 81, 201, 222, 5, 185, 151, 60, 115, 141, 176, 70,
    129, 67, 100, 253, 128, 183, 188, 200, 202, 55, 217, 65, 245, 109, 155, 143, 87, 41, 44, 123, 136, 58, 171, 245, 14,
    241, 170, 146, 236, 60, 33, 251, 125, 158, 121, 232, 12, 88, 14, 1, 97, 236, 221, 25, 129, 90, 170, 154, 133, 158,
    81, 200, 66, 169, 17, 164, 80, 96, 164, 188, 182, 116, 249, 174, 223, 208, 201, 20, 224, 202, 106, 163, 123, 207,
    242, 104, 64, 245, 108, 10, 141, 203, 22, 205, 144, 131, 143, 188, 160, 40, 63, 135, 95, 197, 5, 100, 221, 120, 4,
    118, 43, 50, 81, 106, 107, 195, 173, 7, 143, 215, 15, 171, 239, 60, 211, 71, 7, 246, 44, 24, 119, 152, 98, 160, 100,
    15, 57, 60, 234, 207, 140, 195, 64, 171, 215, 221, 219, 247, 61, 5, 83, 201, 74, 186, 210, 130, 39, 175, 21, 39,
    198, 121, 97, 201, 221, 111, 230, 16, 174, 20, 121, 242, 149, 117, 20, 8, 166, 209, 122, 140, 59, 165, 174, 240,
    178, 67, 75, 143, 55, 108, 72, 218, 8, 199, 32, 146, 75, 219, 16, 115, 204, 211, 81, 56, 192, 48, 192, 32, 187, 79,
    178, 89, 28, 181, 118, 28, 184, 237, 106, 119, 7, 23, 37, 107, 171, 47, 148, 96, 50, 187, 218, 19, 167, 134, 13, 11,
    173, 248, 164, 128, 237, 55, 240, 207, 138, 211, 85, 245, 170, 18, 170, 188, 50, 199, 54, 79, 11, 121, 111, 132, 47,
    92, 171, 41, 60, 143, 196, 30, 242, 16, 115, 65, 231, 13, 68, 122, 164, 223, 162, 58, 99, 108, 176, 238, 88, 145,
    216, 113, 150, 78, 250, 2, 235, 141, 109, 83, 54, 45, 6, 187, 40, 67, 250, 55, 116, 186, 147, 85, 47, 90, 90, 238,
    201, 75, 192, 138, 64, 103, 32, 138, 203, 122, 31, 227, 6, 41, 27, 238, 133, 234, 180, 184, 223, 117, 253, 204, 1,
    184, 75, 34, 115, 194, 49, 168, 223, 9, 139, 36, 197, 48, 145, 200, 2, 141, 193, 90, 109, 71, 250, 111, 214, 152,
    107, 209, 51, 63, 66, 124, 215, 247, 194, 2, 236, 16, 71, 192, 176, 113, 143, 48, 194, 249, 66, 91, 137, 214, 153,
    20, 73, 207, 120, 220, 69, 156, 91, 229, 187, 55, 140, 136, 104, 123, 98, 246, 43, 49, 144, 149, 45, 96, 102, 152,
    248, 127, 167, 125, 17, 182, 250, 77, 121, 81, 53, 240, 63, 81, 149, 234, 255, 40, 26, 221, 202, 82, 194, 175, 30,
    111, 23, 181, 79, 173, 168, 255, 226, 208, 163, 248, 197, 213, 124, 61, 213, 179, 208, 128, 176, 78, 180, 247, 196,
    82, 87, 27, 209, 148, 175, 79, 241, 22, 6, 181, 35, 78, 237, 66, 202, 25, 30, 50, 94, 246, 214, 49, 51, 169, 201,
    83, 7, 63, 249, 128, 11, 107, 37, 203, 144, 14, 150, 203, 165, 64, 150, 73, 93, 177, 21, 118, 135, 120, 30, 77, 19,
    84, 16, 87, 190, 84, 139, 246, 21, 55, 209, 87, 186, 88, 246, 198, 6, 124, 180, 188, 200, 182, 138, 150, 101, 35,
    176, 6, 99, 164, 141, 184, 68, 48, 22, 38, 182, 48, 34, 141, 24, 230, 195, 93, 116, 104, 124, 139, 194, 54, 117,
    194, 99, 155, 138, 214, 117, 43, 125, 217, 128, 75, 68, 172, 252, 8, 72, 176, 178, 39, 176, 119, 6, 27, 244, 4, 196,
    226, 191, 70, 151, 100, 240, 34, 200, 96, 114, 17, 192, 145, 25, 175, 245, 5, 156, 79, 189, 108, 112, 28, 204, 64,
    52, 143, 195, 52, 197, 222, 251, 206, 164, 72, 135, 45, 180, 120, 151, 56, 242, 236, 228, 230, 104, 48, 246, 238,
    134, 185, 9, 18, 170, 181, 112, 0, 42, 245, 114, 238, 226, 228, 100, 89, 85, 244, 40, 136, 49, 169, 112, 84, 58,
    160, 33, 164, 210, 29, 163, 177, 117, 14, 121, 11, 232, 102, 112, 128, 11, 126, 122, 126, 128, 139, 94, 201, 49, 42,
    35, 108, 64, 124, 196, 48, 94, 190, 147, 10, 121, 62, 205, 30, 185, 9, 66, 13, 109, 101, 6, 227, 56, 55, 49, 120,
    27, 87, 49, 6, 70, 58, 141, 47, 162, 200, 185, 35, 220, 59, 85, 234, 28, 233, 87, 133, 136, 211, 109, 133, 170, 19,
    62, 12, 87, 136, 3, 60, 162, 73, 148, 111, 28, 115, 243, 178, 152, 30, 237, 46, 49, 243, 3, 235, 80, 112, 6, 135,
    185, 128, 117, 60, 223, 74, 162, 63, 188, 182, 198, 221, 18, 95, 84, 152, 89, 130, 184, 238, 243, 93, 142, 143, 77,
    58, 153, 222, 158, 193, 82, 216, 8, 112, 244, 6, 3, 81, 38, 119, 50, 141, 140, 164, 243, 237, 102, 21, 203, 199, 91,
    83, 83, 94, 123, 17, 21, 196, 134, 50, 223, 240, 219, 242, 166, 179, 29, 204, 241, 92, 254, 1, 46, 92, 41, 218, 36,
    197, 108, 164, 32, 70, 44, 168, 240, 222, 81, 216, 120, 43, 56, 118, 31, 205, 41, 211, 107, 138, 30, 122, 140, 115,
    229, 18, 21, 229, 219, 208, 68, 149, 182, 93, 12, 202, 78, 122, 225, 211, 102, 89, 106, 35, 19, 210, 4, 161, 41,
    183, 224, 211, 180, 56, 171, 19, 85, 230, 53, 167, 57, 137, 57, 141, 184, 107, 92, 123, 52, 204, 26, 157, 54, 97,
    108, 224, 215, 212, 218, 201, 138, 14, 138, 89, 51, 8, 112, 26, 199, 91, 131, 49, 56, 131, 99, 52, 127, 66, 188,
    119, 248, 40, 42, 176, 203, 171, 122, 162, 17, 118, 198, 119, 83, 188, 167, 249, 89, 131, 30, 97, 40, 201, 161, 100,
    19, 79, 159, 55, 189, 15, 48, 84, 30, 203, 78, 240, 230, 207, 158, 68, 219, 203, 238, 176, 192, 31, 125, 98, 137,
    69, 199, 134, 9, 146, 36, 245, 36, 240, 91, 32, 6, 58, 233, 78, 114, 98, 18, 11, 57, 169, 116, 62, 34, 97, 1, 35,
    179, 20, 49, 58, 111, 218, 12, 255, 56, 51, 110, 225, 155, 12, 9, 134, 213, 244, 200, 121, 147, 96, 248, 199, 78,
    49, 24, 95, 172, 25, 222, 251, 83, 25, 14, 202, 139, 67, 33, 222, 155, 78, 6, 222, 91, 106, 235, 33, 16, 203, 179,
    97, 220, 155, 14, 136, 96, 110, 185, 253, 199, 110, 76, 186, 123, 188, 53, 109, 241, 129, 51, 211, 110, 140, 159,
    101, 215, 145, 27, 129, 66, 8, 205, 243, 204, 232, 60, 207, 12, 91, 221, 215, 77, 248, 74, 142, 247, 48, 65, 246,
    58, 233, 89, 61, 186, 150, 112, 177, 2, 131, 159, 137, 252, 73, 113, 199, 148, 150, 238, 154, 140, 178, 179, 132,
    75, 60, 158, 112, 250, 211, 31, 15, 98, 59, 210, 153, 62, 229, 189, 3, 239, 83, 226, 211, 151, 114, 248, 4, 25, 133,
    12, 180, 173, 75, 155, 125, 40, 206, 89, 115, 227, 8, 206, 208, 225, 187, 93, 70, 175, 187, 239, 239, 255, 0, 56,
    253, 161, 47
};

enum kind { BOOL_FIELD, INT32_FIELD, INT64_FIELD, REAL_FIELD, RETIRED_FIELD };

/* The saved members, and then those that only earlier releases had. An integer takes 8 bytes in a dump. */
static const struct field {
    uint16_t offset, stride, columns, rows;
    uint8_t kind, limits;
} fields[] = {
    {offsetof(state, learning), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, slot), 1, 1, 1, INT32_FIELD, 0},
    {offsetof(state, wild), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, chained), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, last_reading), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, action), 1, 1, 1, INT32_FIELD, 2},
    {offsetof(state, action_reading), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, rng), 1, 1, 1, INT64_FIELD, 3},
    {offsetof(state, steps), 1, 1, 1, INT64_FIELD, 4},
    {offsetof(state, glitches), 1, 1, 1, INT64_FIELD, 4},
    {offsetof(state, strikes), 5, 5, 1, REAL_FIELD, 5},
    {offsetof(state, suspect), 5, 5, 1, REAL_FIELD, 5},
    {offsetof(state, straying), 5, 5, 1, BOOL_FIELD, 0},
    {offsetof(state, watched), 1, 1, 1, INT32_FIELD, 6},
    {offsetof(state, leapt), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, lowest), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, highest), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, travel), 4, 4, 1, REAL_FIELD, 5},
    {offsetof(state, jump), 4, 4, 1, REAL_FIELD, 5},
    {offsetof(state, most_jitter), 4, 4, 1, REAL_FIELD, 5},
    {offsetof(state, resting), 4, 4, 1, INT32_FIELD, 7},
    {offsetof(state, rests), 4, 4, 1, INT32_FIELD, 7},
    {offsetof(state, readings_seen), 1, 1, 1, INT32_FIELD, 8},
    {offsetof(state, low), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, high), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, middle), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, inverse_span), 4, 4, 1, REAL_FIELD, 5},
    {offsetof(state, position), 4, 4, 2, REAL_FIELD, 1},
    {offsetof(state, rewards_seen), 1, 1, 1, INT32_FIELD, 9},
    {offsetof(state, reward_unit), 1, 1, 1, REAL_FIELD, 10},
    {offsetof(state, reward_peak), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, terminal_strikes), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, mean_reward), 1, 1, 1, REAL_FIELD, 11},
    {offsetof(state, mean_stop), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, baseline), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, episodic), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, best_reward), 1, 1, 1, REAL_FIELD, 11},
    {offsetof(state, rebased_at), 1, 1, 1, INT64_FIELD, 4},
    {offsetof(state, ranged), 1, 1, 1, INT64_FIELD, 4},
    {offsetof(state, reward_low), 1, 1, 1, REAL_FIELD, 11},
    {offsetof(state, reward_high), 1, 1, 1, REAL_FIELD, 11},
    {offsetof(state, strays), 1, 1, 1, INT32_FIELD, 13},
    {offsetof(state, last_reward), 1, 1, 1, REAL_FIELD, 11},
    {offsetof(state, swing), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, least_swing), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, error_per_swing), 1, 1, 1, REAL_FIELD, 15},
    {offsetof(state, n), 1, 1, 1, INT32_FIELD, 16},
    {offsetof(state, radius), 1, 1, 1, REAL_FIELD, 17},
    {offsetof(state, centers), 256, 256, 4, REAL_FIELD, 11},
    {offsetof(state, spacing), 256, 256, 1, REAL_FIELD, 18},
    {offsetof(state, attention_reach), 1, 1, 1, REAL_FIELD, 19},
    {offsetof(state, phi), 320, 320, 2, REAL_FIELD, 18},
    {offsetof(state, attention), 256, 256, 2, REAL_FIELD, 18},
    {offsetof(state, attention_total), 3, 2, 1, REAL_FIELD, 10},
    {offsetof(state, theta), 320, 320, 3, REAL_FIELD, 18},
    {offsetof(state, trace), 320, 320, 3, REAL_FIELD, 18},
    {offsetof(state, trace_scale), 1, 1, 1, REAL_FIELD, 20},
    {offsetof(state, theta_mean), 320, 320, 3, REAL_FIELD, 18},
    {offsetof(state, theta_bar), 256, 256, 3, REAL_FIELD, 18},
    {offsetof(state, relevance), 4, 4, 1, REAL_FIELD, 21},
    {offsetof(state, gradient_power), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, slow_norm), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, imitating), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, copied), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, imitated_at), 1, 1, 1, INT64_FIELD, 4},
    {offsetof(state, exploring), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, mean_error), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, policy), 3, 3, 2, REAL_FIELD, 5},
    {offsetof(state, hold), 1, 1, 1, INT64_FIELD, 4},
    {offsetof(state, carrying), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, frame_low), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, frame_scale), 4, 4, 1, REAL_FIELD, 5},
    {offsetof(state, response), 7, 7, 4, REAL_FIELD, 22},
    {offsetof(state, usual_change), 4, 4, 1, REAL_FIELD, 23},
    {offsetof(state, usual_residual), 4, 4, 1, REAL_FIELD, 23},
    {offsetof(state, operating_point), 4, 4, 1, REAL_FIELD, 24},
    {offsetof(state, scatter), 4, 4, 1, REAL_FIELD, 23},
    {offsetof(state, kept_response), 7, 7, 4, REAL_FIELD, 22},
    {offsetof(state, kept_usual_change), 4, 4, 1, REAL_FIELD, 23},
    {offsetof(state, kept_usual_residual), 4, 4, 1, REAL_FIELD, 23},
    {offsetof(state, kept_operating_point), 4, 4, 1, REAL_FIELD, 24},
    {offsetof(state, kept_scatter), 4, 4, 1, REAL_FIELD, 23},
    {offsetof(state, suspected), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, failed), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, misfit), 4, 4, 1, REAL_FIELD, 25},
    {offsetof(state, lead), 1, 1, 1, REAL_FIELD, 26},
    {offsetof(state, kept_at), 1, 1, 1, INT64_FIELD, 4},
    {offsetof(state, kept_low), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, kept_high), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, kept_most_jitter), 4, 4, 1, REAL_FIELD, 5},
    {offsetof(state, kept_rests), 4, 4, 1, INT32_FIELD, 7},
    {offsetof(state, kept_n), 1, 1, 1, INT32_FIELD, 16},
    {offsetof(state, kept_radius), 1, 1, 1, REAL_FIELD, 17},
    {offsetof(state, kept_centers), 256, 256, 4, REAL_FIELD, 11},
    {offsetof(state, kept_relevance), 4, 4, 1, REAL_FIELD, 21},
    {offsetof(state, kept_theta_mean), 320, 320, 3, REAL_FIELD, 18},
    {offsetof(state, kept_reward_unit), 1, 1, 1, REAL_FIELD, 10},
    {offsetof(state, kept_reward_peak), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, kept_baseline), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, kept_mean_reward), 1, 1, 1, REAL_FIELD, 11},
    {offsetof(state, kept_mean_stop), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, kept_best_reward), 1, 1, 1, REAL_FIELD, 11},
    {offsetof(state, kept_reward_low), 1, 1, 1, REAL_FIELD, 11},
    {offsetof(state, kept_reward_high), 1, 1, 1, REAL_FIELD, 11},
    {offsetof(state, kept_swing), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, stayed), 4, 4, 1, INT32_FIELD, 27},
    {offsetof(state, stay_low), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, stay_high), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, stay_roughness), 4, 4, 1, REAL_FIELD, 5},
    {offsetof(state, entry), 4, 4, 1, REAL_FIELD, 5},
    {offsetof(state, guarded), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, departure), 1, 1, 1, INT32_FIELD, 28},
    {offsetof(state, noisy), 1, 1, 1, INT32_FIELD, 9},
    {offsetof(state, reviews), 1, 1, 1, INT32_FIELD, 6},
    {offsetof(state, verdict), 1, 1, 1, INT32_FIELD, 9},
    {offsetof(state, disputed), 1, 1, 1, INT32_FIELD, 6},
    {offsetof(state, settled), 1, 1, 1, INT32_FIELD, 6},
    {offsetof(state, lingered), 1, 1, 1, INT32_FIELD, 16},
    {offsetof(state, spells), 2, 2, 1, REAL_FIELD, 5},
    {offsetof(state, usual_error), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, kept_error), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, recoveries), 1, 1, 1, INT64_FIELD, 4},
    {0, 0, 4, 1, RETIRED_FIELD, 3}, /* retired motion */
    {0, 0, 4, 1, RETIRED_FIELD, 3}, /* retired stride */
    {0, 0, 8, 1, RETIRED_FIELD, 3}, /* retired repeats */
    {0, 0, 4, 1, RETIRED_FIELD, 3}, /* retired recurrence */
    {0, 0, 1, 1, RETIRED_FIELD, 3}, /* retired last_update */
};

/* The lowest and highest `rank` that a member may have. */
static const int64_t limits[][2] = {
    {0, 1},
    {-0x7f7fffff, 0x7f7fffff},
    {-1, 2},
    {INT64_MIN, INT64_MAX},
    {0, 0x4000000000000000},
    {0, 0x7f7fffff},
    {0, 32},
    {0, 0x1000000},
    {0, 3},
    {0, 2},
    {1, 0x7f7fffff},
    {-0x5368d4a5, 0x5368d4a5},
    {-0x5a0e1bca, 0x5a0e1bca},
    {0, 128},
    {0, 0x551184e7},
    {0, 0x7149f2ca},
    {0, 256},
    {0x358637bd, 0x58635fa9},
    {-0x749dc5ae, 0x749dc5ae},
    {0x3f800000, 0x7149f2ca},
    {0x3851b717, 0x3f800000},
    {0, 0x41000000},
    {-0x447a0000, 0x447a0000},
    {0, 0x41800000},
    {-0x41800000, 0x41800000},
    {0, 0x3f800000},
    {-0x42000000, 0x42000000},
    {0, 1024},
    {0, 4},
};

/* Rows of `fields`, counted from 1, in the order that a dump has them. Each list ends with 0. */
static const uint8_t orders[] = {
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
    32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60,
    61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89,
    90, 91, 92, 93, 94, 95, 96, 97, 98, 99, 100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114,
    115, 116, 117, 118, 119, 120, 121, 122, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 123, 124, 125, 126, 23, 24,
    25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53,
    54, 55, 56, 57, 127, 58, 59, 60, 61, 62, 63, 64, 66, 67, 68, 69, 70, 0, 1, 66, 63, 9, 10, 8, 23, 24, 25, 26, 27, 11,
    12, 29, 30, 31, 32, 47, 48, 49, 50, 55, 58, 56, 67, 33, 34, 35, 59, 60, 61, 62, 2, 3, 4, 5, 28, 52, 53, 54, 68, 6,
    69, 7, 0
};

/* The dumps that are this controller's: the one that it writes, and then those of earlier releases. */
static const struct form {
    uint32_t mark, state_bytes, order;
} forms[] = {
    {0x26c6001f, 33672, 0},
    {0x87dc786c, 24896, 123},
    {0xf7750088, 24896, 123},
    {0x7fee83c1, 24688, 189},
    {0xa9ff12d6, 24688, 189},
};

#define PIECE 64

typedef struct stream {
    agent_writer writer;
    agent_reader reader;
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
        if (at == PIECE - 1 || out->offset == AGENT_DUMP_BYTES)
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

int agent_dump_to(const state *s, agent_writer writer, void *context) {
    if (!ready(s)) return AGENT_NOT_INITIALISED;
    stream out = {.writer = writer, .context = context};
    for (uint32_t i = 0; i < AGENT_DUMP_BYTES - SEAL_BYTES - forms[0].state_bytes; i++)
        put(&out, i < sizeof preamble ? preamble[i] : 0, 1);
    for (const uint8_t *next = orders; *next; next++) {
        const struct field *field = &fields[*next - 1];
        for (uint32_t row = 0; row < field->rows; row++)
            for (uint32_t column = 0; column < field->columns; column++)
                put(&out, fetch((const char *)s + element_offset(field, row, column), field->kind), stored_bytes(field));
    }
    put(&out, out.crc, SEAL_BYTES);
    return out.failed ? AGENT_IO_FAILED : AGENT_OK;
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

/* Check a dump, and store it too unless `s` is NULL. It never reads past AGENT_DUMP_BYTES. */
static int read_state(state *s, agent_reader reader, void *context) {
    stream in = {.reader = reader, .context = context, .end = AGENT_DUMP_BYTES};
    for (int i = 0; i < SIGNATURE_BYTES; i++)
        if (get(&in, 1) != preamble[i]) return in.failed ? AGENT_IO_FAILED : AGENT_NOT_A_DUMP;
    const uint32_t version = (uint32_t)get(&in, 4);
    if (version < 1 || version > DUMP_VERSION) return AGENT_OTHER_VERSION;
    in.end = (uint32_t)get(&in, 4);
    if (in.end < PIECE || in.end > AGENT_DUMP_BYTES) return AGENT_OTHER_CONTROLLER;
    const struct form *form = identify(&in, version, (uint32_t)get(&in, 4));
    if (!form && !in.failed && in.end != AGENT_DUMP_BYTES) return AGENT_OTHER_CONTROLLER;
    bool sound = true;
    for (const uint8_t *next = form ? &orders[form->order] : NULL; next && *next; next++) {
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
    if (get(&in, SEAL_BYTES) != crc || in.failed) return in.failed ? AGENT_IO_FAILED : AGENT_DAMAGED_DUMP;
    return !form ? AGENT_OTHER_CONTROLLER : sound ? AGENT_OK : AGENT_DAMAGED_DUMP;
}

/* All zeros, but for what an earlier release's dump would leave unset. */
static void blank(state *s) {
    memset(s, 0, sizeof *s);
    s->watched = 32;
    s->swing = 1.0f;
    s->attention_reach = 1e+29f;
    s->trace_scale = 1.0f;
    s->kept_radius = 0.063896f;
    for (int32_t i = 0; i < 4; i++) s->kept_relevance[i] = 1.0f;
    s->kept_reward_unit = 1.0f;
}

int agent_restore_from(state *s, agent_reader reader, void *context) {
    const int status = s ? read_state(NULL, reader, context) : AGENT_NOT_INITIALISED;
    if (status != AGENT_OK) return status;
    blank(s);
    if (read_state(s, reader, context) != AGENT_OK) {
        agent_init(s);
        return AGENT_INTERRUPTED;
    }
    complete(s);
    return AGENT_OK;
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

int agent_dump(const state *s, void *bytes, size_t size) {
    return bytes && size >= AGENT_DUMP_BYTES ? agent_dump_to(s, write_memory, bytes) : AGENT_IO_FAILED;
}

int agent_restore(state *s, const void *bytes, size_t size) {
    source from = {bytes, bytes ? size : 0};
    return agent_restore_from(s, read_memory, &from);
}

/* On AVR and the ESP8266 the constant tables are in RAM too. */
#ifdef __AVR__
#include <avr/io.h>
#if defined(RAMSTART) && RAMEND - RAMSTART + 1 < 39960
#error "This controller needs over 39960 bytes of RAM on AVR, more than this chip has. See --frozen and --ram."
#endif
#endif
#if (defined(ESP8266) || defined(ARDUINO_ARCH_ESP8266)) && 80 * 1024L < 39960
#error "This controller needs over 39960 bytes of RAM on an ESP8266, which has 80 KiB. See --frozen and --ram."
#endif
