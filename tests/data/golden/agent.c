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
#define ADVANTAGE 0.0422f /* the step on advantages, as a share of that on the value */
#define ALPHA 0.73f
#define ATTENTION_RATE 0.0006f
#define AVERAGING 0.0694f
#define BASELINE_TIME 5000.0f /* the window of the mean reward, in updates */
#define BETA 0.732f
#define BETA_TIME 60000.0f
#define BOUNDLESS 1e+29f /* the reach of a plain softmax; in C, a vacant place must score lower still */
#define CAPACITY 256
#define ENDLESS 1e+30f /* stands for infinity */
#define EPSILON 0.0607f
#define EPSILON_FLOOR 0.0112f /* as a share of the first epsilon */
#define EPSILON_TIME 870.0f
#define ERROR_RATE 0.018f /* of the running mean of |TD error|, which temperature is in */
#define EXTREME 100.0f /* ranges outside, beyond which a reading must persist for long to be believed */
#define FAR 1e+30f /* the spacing of a centre with no neighbour */
#define FIXED 64
#define GAMMA 0.996f
#define HAT_SLOPE 6.6f /* 1 over a hat's half-width, in ranges */
#define HEADS 3 /* rows of weights */
#define HOPE 3.0f /* the most that the baseline assumes: the mean reward, and this many times the best one's lead over it */
#define HUGE 1e+36f /* readings are clipped here */
#define KNOTS 16 /* features for each sensor: 15 hats and a line */
#define LAM 0.88f
#define LEAF 8 /* the order within this many centres does not matter */
#define LEAP 8.0f /* usual changes */
#define LEAST_SCALE 1e-04f
#define LINE 4.0f /* the slope of the straight line, in heights of a hat */
#define LOG2_E 1.442695f
#define MARGIN 5.0f /* in mean TD errors, or in mean rewards if those are smaller */
#define MATURITY 1e+06f
#define MAX_ERROR 1e+12f /* in reward units; with bounded errors the weights cannot overflow */
#define MAX_HOLD 50.0f
#define MAX_MOVE 0.05f /* of a sensor's relevance in one update */
#define MIN_RADIUS 0.0407f
#define PATIENCE 16384 /* repeats, after which a value is the plant's own */
#define PERIOD 16 /* updates between two turns of a long mean */
#define PROBATION 128 /* rewards in a row, far outside their range, that show a new offset */
#define PROJECTION 1e+08f
#define QUERY_SLOT 2 /* slots 0 and 1 alternate between the last state and the next */
#define RADIUS_BOOST 0.304f
#define RADIUS_GROWTH 0.000588f /* each time that a full dictionary meets a novel state */
#define RADIUS_RELAX 1.52e-05f /* each update */
#define RADIUS_TIME 5000.0f
#define REACH 1.5f /* positions are clipped one range beyond each end */
#define REDUNDANCY 0.727f /* a centre gives way if its squared spacing is under this share of the newcomer's */
#define REFRESH_PERIOD 8 /* steps between refreshes of one centre's spacing */
#define RELEVANCE_FLOOR 0.02f
#define RELEVANCE_PULL 0.00743f /* towards 1, so that a sensor that was written off can come back */
#define RELEVANCE_TILT 0.2f /* rises outweigh falls by this, so a sensor that has no effect either way sinks */
#define RESIDUAL 0.65f /* the weight of the next state in the gradient; the paper has 1 */
#define REWARD_LEAP 16.0f /* a reward is clipped to this many times the largest so far, and then is the largest */
#define SENSORS 4
#define SHARPNESS 1.6f
#define SORT_PERIOD 16 /* steps between tries at one swap */
#define SWING_STEP 1.02f
#define TEMPERATURE 0.3f
#define TERMINAL_LEAP 1024.0f /* likewise, for one that ends an episode */
#define TERMINATED 16
#define TINY 1e-36f /* a range narrower than this is none */
#define TRACE_CUT 0.175f
#define TRUNCATED 32
#define UNIT_SLACK 1024.0f /* rewards may grow this much before the weights are rescaled */
#define VISIT_CAP 0.676f /* how much of a state's remaining trace is taken off its new one */
#define WIDTH 6.0f
#define WILD_REWARD 10000.0f /* times the largest so far */
#define WINDOW 1024 /* readings, over which habits are taken */
static const real knots_table[16] = {
    -0.5f, -0.42857143f, -0.35714287f, -0.2857143f, -0.21428572f, -0.14285715f, -0.071428575f, 0.0f, 0.071428575f,
    0.14285715f, 0.21428572f, 0.2857143f, 0.35714287f, 0.42857143f, 0.5f, 0.0f
};

/* ---- stuck: error codes ---- */

/* Note sensor k's reading. Return 0 for an ordinary change, 1 for a leap, and then 2, 3... while it stays. */
static int32_t follow(state *s, int32_t k, real x, real excess, real span) {
    const real change = magnitude(x - clip(s->last_reading[k], HUGE));
    if (change == 0.0f && s->repeats[k] > 0) {
        s->repeats[k] += s->repeats[k] < PATIENCE;
        /* However long it lasts, one spell is only a quarter of the proof. */
        if (s->repeats[k] <= WINDOW / 4) s->recurrence[k] = minimum(s->recurrence[k] + 1.0f / (real)WINDOW, 2.0f);
        return s->repeats[k];
    }
    const real motion = s->motion[k];
    const real stride = s->stride[k];
    /* The way back into range after a leap is a recovery, though a coarse sensor may then rest there. */
    const bool recovered = s->repeats[k] > 0 && excess <= 0.0f;
    s->repeats[k] = 0;
    if ((change * motion > LEAP * stride || excess > span) && !recovered) {
        /* A setpoint or a switch leaps and stays by nature. A measurement moves often, or by little. */
        const bool measures = motion > 0.02f || 4.0f * stride < motion * span;
        s->repeats[k] = measures || (excess > EXTREME * span && EXTREME * span > 0.0f);
    }
    s->motion[k] = motion + ((real)(minimum(change, span) > 0.0f) - motion) / (real)WINDOW;
    s->stride[k] = stride + (minimum(change, span) - stride) / (real)WINDOW;
    if (s->recurrence[k] > 0.0f) s->recurrence[k] = maximum(s->recurrence[k] - 0.25f / (real)PATIENCE, 0.0f);
    return s->repeats[k];
}

/* Of a sensor that has stayed where it leapt: whether that is still taken for an error code. */
static bool has_failed(const state *s, int32_t k) {
    return s->repeats[k] < PATIENCE && s->recurrence[k] < 1.0f;
}

/* ---- glitches: evidence that readings far outside their range are real ---- */

/* Let an ordinary reading wear down the evidence on channel k. */
static void forgive(state *s, int32_t k, real span) {
    if (s->strikes[k] > 0.0f && span > 0.0f) {
        s->strikes[k] = maximum(s->strikes[k] - 1.0f / 256.0f, 0.0f);
        s->straying[k] = false;
    }
}

/* Count a wild reading on channel k. Once they persist, return the least excess; else 0. */
static real confirm(state *s, int32_t k, real excess, real span) {
    s->suspect[k] = s->strikes[k] > 0.0f ? minimum(s->suspect[k], excess) : excess;
    /* Evidence is slow to fade, so that a mode that recurs adds up. Lone extreme spikes must not. */
    s->strikes[k] += (s->suspect[k] > EXTREME * span && EXTREME * span > 0.0f) && !s->straying[k] ? 1.0f / 64.0f : 1.0f;
    s->straying[k] = true;
    real needed = minimum((real)(2 + s->steps / 200), 8.0f);
    if (s->suspect[k] > EXTREME * span) needed = span > 0.0f ? minimum((real)(2 + s->steps / 10), 1000.0f) : 2.0f;
    if (s->strikes[k] < needed) return 0.0f;
    s->strikes[k] = 0.0f;
    s->straying[k] = false;
    return s->suspect[k];
}

/* ---- additive: features that see one sensor each ---- */

/* For each sensor alone, overlapping hats across its range, and then a straight line. */
static void additive_features(state *s, int32_t slot) {
    real *phi = s->phi[slot];
    for (int32_t k = 0; k < SENSORS; k++) {
        const real x = s->position[slot][k];
        const real height = s->inverse_span[k] > 0.0f ? ADDITIVE * s->relevance[k] : 0.0f;
        EACH_OF(l, 16) phi[KNOTS * k + l] = maximum(height * (1.0f - HAT_SLOPE * magnitude(x - knots_table[l])), 0.0f);
        phi[KNOTS * k + KNOTS - 1] = height * LINE * x;
    }
}

/* ---- live: which blocks of a state's features may be other than 0, so that loops can skip the rest ---- */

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
        EACH_LANE(l) {
            phi[live[b] + l] = 0.0f;
            s->attention[slot][live[b] - FIXED + l] = 0.0f;
        }
    }
    for (int32_t i = 0; i < FIXED; i += LANES) {
        live[count] = i;
        real lanes[LANES];
        EACH_LANE(l) lanes[l] = magnitude(phi[i + l]);
        count += any_above(lanes, 0.0f);
    }
    s->first_center[slot] = count;
    list_centers(s, slot, s->scores, cut);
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

/* row += gain phi. */
static void add_features(const state *s, real *row, int32_t slot, real gain) {
    const uint16_t *live = s->live[slot];
    const real *phi = s->phi[slot];
    for (int32_t b = 0; b < s->live_count[slot]; b++)
        EACH_LANE(l) row[live[b] + l] = row[live[b] + l] + gain * phi[live[b] + l];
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
            phi[live[b] + l] = distance2[l];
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

/* ---- rows: arithmetic on padded rows ---- */

static inline void scale(real *y, real factor, int32_t length) {
    for (int32_t i = 0; i < length; i += LANES) EACH_LANE(l) y[i + l] = factor * y[i + l];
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

/* Copy exactly `length` numbers, so these rows need no padding. */
static inline void copy(real *target, const real *source_, int32_t length) {
    for (int32_t k = 0; k < length; k++) target[k] = source_[k];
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
    const int32_t period = window >= 128.0f ? PERIOD : 1;
    if ((s->steps & (period - 1)) == 0) mix_in(s, (real)period / window);
}

static void inherit_means(state *s, int32_t j, int32_t slot, int32_t known) {
    for (int32_t head = 0; head < HEADS; head++)
        s->theta_mean[head][FIXED + j] = estimate(s, s->theta_mean[head], slot, known);
}

static void swap_means(state *s, int32_t i, int32_t j) {
    for (int32_t head = 0; head < HEADS; head++) swap(s->theta_mean[head], FIXED + i, FIXED + j);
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

/* ---- schedule: step sizes and exploration, as functions of the number of updates so far ---- */

/* 1 at first, and a half after `time` updates. It stops falling at maturity, to keep adapting. */
static real fade(const state *s, real time) {
    return time / (time + minimum((real)s->steps, MATURITY));
}

static real fast_rate(const state *s) {
    return BETA * fade(s, BETA_TIME);
}

/* The slow timescale takes every second transition, which learns as well as all.
 *
 * The phase flips now and then, so that a plant with a period of two still shows it every state. */
static bool slow_turn(const state *s) {
    return ((s->steps + (s->steps >> 6)) & 1) == 0;
}

/* The factor on both slow step sizes. It falls faster than the fast one: alpha / beta -> 0. */
static real slow_fade(const state *s) {
    return fade(s, BETA_TIME) * fade(s, MATURITY);
}

static real exploration_rate(const state *s) {
    return EPSILON * (EPSILON_FLOOR + (1.0f - EPSILON_FLOOR) * fade(s, EPSILON_TIME));
}

/* ---- td: the fast timescale ---- */

static void follow_traces(state *s, real step) {
    for (int32_t head = 0; head < HEADS; head++) {
        real *theta = s->theta[head];
        const real *trace = s->trace[head];
        UNROLLED for (int32_t i = 0; i < FIXED + s->n; i += LANES)
            EACH_LANE(l) theta[i + l] = theta[i + l] + step * trace[i + l];
    }
}

/* The last update took an error code for a state. Its traces are still there to undo it. */
static void retract(state *s) {
    follow_traces(s, -s->last_update);
    s->last_update = 0.0f;
}

static void clear_traces(state *s) {
    for (int32_t head = 0; head < HEADS; head++) scale(s->trace[head], 0.0f, FIXED + s->n);
}

/* q = weights . phi, for every head. */
static void evaluate(state *s, real (*weights)[320], int32_t slot) {
    for (int32_t head = 0; head < HEADS; head++) s->q[head] = weighted_sum(s, weights[head], slot, 0);
}

static void rescale_values(state *s, real factor) {
    s->last_update = 0.0f;
    for (int32_t head = 0; head < HEADS; head++) scale(s->theta[head], factor, FIXED + s->n);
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

/* gamma lambda, and less after an action that the policy seldom takes. */
static real trace_decay(const state *s, int32_t action) {
    const real *policy = s->policy[s->slot];
    real likeliest = 0.0f;
    for (int32_t head = 0; head < HEADS; head++) likeliest = maximum(likeliest, policy[head]);
    const real surprise = likeliest > 0.0f ? 1.0f - policy[action] / likeliest : 0.0f;
    return GAMMA * LAM * (1.0f - TRACE_CUT * surprise);
}

/* One number takes the decay for all traces, until it is small. */
static void fade_traces(state *s, real decay) {
    s->trace_scale *= decay;
    if (s->trace_scale < LEAST_SCALE) {
        for (int32_t head = 0; head < HEADS; head++) scale(s->trace[head], s->trace_scale, FIXED + s->n);
        s->trace_scale = 1.0f;
    }
}

/* Q(lambda) with the step split in two: a state's value, and its actions' advantages.
 *
 * All actions share the first part. The second follows 1[b = action] - policy(b), which averages
 * to 0, so that an error in the state's value does not leak into the choice between actions. */
static void advantage_update(state *s, int32_t action, real error, real visits, real norm2) {
    const real decay = trace_decay(s, action);
    real inverse = 1.0f / (norm2 + 1e-06f);
    const real shared = maximum(1.0f - VISIT_CAP * decay * visits, 0.0f);
    real step = fast_rate(s) * error;
    fade_traces(s, decay);
    inverse = inverse / s->trace_scale;
    step = step * s->trace_scale;
    for (int32_t head = 0; head < HEADS; head++) {
        const real gain = inverse * (shared + ADVANTAGE * ((real)(head == action) - s->policy[s->slot][head]));
        add_features(s, s->trace[head], s->slot, gain);
    }
    s->last_update = step;
    follow_traces(s, step);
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
        EACH_LANE(l) pull[i + l] = weights[i + l] * phi[live[b] + l] - value * a[i + l];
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
    const real pull = rate * RELEVANCE_PULL * (1.0f + 4.0f * minimum((real)s->steps / MATURITY, 1.0f));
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
        EACH_LANE(l) weights[i + l] = weights[i + l] + step * phi[live[b] + l];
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
    const real faded = slow_fade(s);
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

/* ---- dictionary: the dictionary ---- */

static void shift_centers(state *s, int32_t k, real factor, real shift) {
    for (int32_t i = 0; i < s->n; i++) s->centers[k][i] = factor * s->centers[k][i] + shift;
}

/* MNC is a threshold on the distance to the nearest centre, which `encode` has found. */
static bool is_novel(const state *s) {
    return s->nearest > s->radius * s->radius;
}

/* Find centre j's squared distance to its nearest neighbour, in O(nm). */
static void refresh_spacing(state *s, int32_t j) {
    real nearest[LANES];
    EACH_LANE(l) nearest[l] = FAR;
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

/* Let the radius sink towards its floor, and keep spacings true as ranges and relevance move. */
static void upkeep(state *s) {
    const real lowest = MIN_RADIUS * (1.0f + RADIUS_BOOST * fade(s, RADIUS_TIME));
    /* As a difference, since float32 would round 1 - radius_relax coarsely. */
    s->radius = maximum(s->radius - s->radius * RADIUS_RELAX, lowest);
    if (s->n && s->steps % REFRESH_PERIOD == 2 && !is_novel(s)) { /* a novel state brings work enough */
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
    s->spacing[j] = minimum(s->nearest, FAR);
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

/* Record that `action` was certain in the last state, so that its outcome says nothing of the others. */
static int32_t insist(state *s, int32_t action) {
    for (int32_t other = 0; other < ACTIONS; other++) s->policy[s->slot][other] = (real)(other == action);
    return action;
}

static void track_error(state *s, real error) {
    s->mean_error += maximum(ERROR_RATE, 1.0f / (real)(s->steps + 1)) * (magnitude(error) - s->mean_error);
}

/* The chance of each action: a softmax of q, mixed with a uniform choice. */
static void soften(state *s, int32_t slot, real epsilon) {
    real *policy = s->policy[slot];
    const int32_t best = greedy(s);
    const real temperature = TEMPERATURE * s->mean_error;
    const real coldness = 1.0f / (temperature + 1e-30f);
    real summed = 0.0f;
    real count = 0.0f;
    for (int32_t action = 0; action < ACTIONS; action++) {
        policy[action] = action == best ? 1.0f : 0.0f;
        if (allowed(s, action)) {
            policy[action] = expf(maximum((s->q[action] - s->q[best]) * coldness, -80.0f));
            summed += policy[action];
            count += 1.0f;
        }
    }
    const real share = (1.0f - epsilon) / summed;
    const real lowest = epsilon / count;
    for (int32_t action = 0; action < ACTIONS; action++) {
        if (allowed(s, action)) policy[action] = share * policy[action] + lowest;
    }
}

/* An action from the last state's policy. */
static int32_t draw(state *s) {
    const real *policy = s->policy[s->slot];
    real left = uniform(s);
    int32_t chosen = 0;
    for (int32_t action = 0; action < ACTIONS; action++) {
        if (policy[action] > 0.0f && left > 0.0f) {
            chosen = action;
            left -= policy[action];
        }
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
    if (uniform(s) < exploration_rate(s)) s->hold = (int32_t)minimum(1.0f / sqrtf(uniform(s)) - 1.0f, MAX_HOLD);
    return chosen;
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

/* ---- boundary: the one compiled entry point of a rule, and its reading of Python objects ---- */

/* Saved state has been put into a new buffer, and the derived fields must follow it. */
static void restored(state *s) {
    mark_centers(s);
    list_saved(s);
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
    if (s->ranged < WINDOW || !(maximum(s->reward_low - reward, reward - s->reward_high) > span && span > 0.0f)) {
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

/* Sensor k's range has grown: what was at position x is now at factor * x + shift. */
static void widened(state *s, int32_t k, real factor, real shift) {
    excuse_strays(s, k, factor, shift);
    shift_centers(s, k, factor, shift);
}

/* Stretch sensor k's range to hold x, and keep every position at the reading where it was. */
static void widen(state *s, int32_t k, real x) {
    const real low = s->low[k];
    const real before = s->high[k] - s->low[k];
    s->low[k] = minimum(s->low[k], x);
    s->high[k] = maximum(s->high[k], x);
    const real span = s->high[k] - s->low[k];
    if (span > TINY) {
        const real factor = before / span;
        const real shift = (x < low ? 0.5f : -0.5f) * (1.0f - factor);
        s->position[s->slot][k] = factor * s->position[s->slot][k] + shift;
        s->middle[k] = 0.5f * s->low[k] + 0.5f * s->high[k];
        s->inverse_span[k] = 1.0f / span;
        widened(s, k, factor, shift);
    }
}

/* Take a reading into the ranges. Return whether it looks like a glitch. */
static bool track_ranges(state *s, const real *reading) {
    bool wild = false;
    for (int32_t k = 0; k < SENSORS; k++) {
        real x = clip(reading[k], HUGE);
        const real low = s->low[k];
        const real high = s->high[k];
        const real excess = maximum(low - x, x - high);
        const real span = high - low;
        if (s->readings_seen < 3) {
            /* A range starts at the median of three readings, since any one may be a glitch. */
            if (s->readings_seen == 1) {
                s->low[k] = minimum(low, x);
                s->high[k] = maximum(high, x);
            } else {
                x = s->readings_seen ? minimum(maximum(x, low), high) : x;
                s->low[k] = x;
                s->high[k] = x;
                s->middle[k] = x;
            }
            continue;
        }
        const bool leapt = s->repeats[k] == 1;
        const int32_t repeats = follow(s, k, x, excess, span);
        if (repeats > 1) {
            /* Even if it is believed, one value needs no room in the range. */
            if (has_failed(s, k)) {
                wild = true;
                if (repeats == 2) retract(s);
            }
            continue;
        }
        const real last = clip(s->last_reading[k], HUGE);
        if (leapt && (0.0f < maximum(low - last, last - high) && maximum(low - last, last - high) <= span)) { /* it was no code after all */
            widen(s, k, last);
        }
        if (excess <= span) {
            forgive(s, k, span);
            if (repeats) continue;
        } else if (repeats && excess == s->suspect[k]) { /* the same code again is no new evidence */
            wild = true;
            continue;
        } else {
            const real believed = confirm(s, k, excess, span);
            if (span > 0.0f && excess > 2.0f * believed + span) wild = true;
            if (believed < excess) x = x > high ? high + believed : low - believed;
        }
        if (x < s->low[k] || x > s->high[k]) widen(s, k, x);
    }
    s->readings_seen += s->readings_seen < 3;
    return wild;
}

/* reading - middle, by way of the range's end, which was itself a reading.
 *
 * Under a large offset, a float32 cannot hold the middle finely enough. */
static real from_middle(const state *s, int32_t k, real reading) {
    const real x = clip(reading, HUGE);
    if (s->inverse_span[k] <= 0.0f) return x - s->middle[k];
    return x - s->low[k] - 0.5f * (s->high[k] - s->low[k]);
}

/* Turn a reading into a position, on which the range seen so far runs from -0.5 to 0.5. */
static void locate(state *s, int32_t slot, const real *reading) {
    for (int32_t k = 0; k < SENSORS; k++)
        s->position[slot][k] = clip(from_middle(s, k, reading[k]) * s->inverse_span[k], REACH);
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
        believed = confirm(s, k, size, peak);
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
    if (LEAP * swing < s->least_swing && s->mean_error > 0.5f * LEAP * s->error_per_swing * swing) {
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
    if (s->ranged % WINDOW == WINDOW - 1 && s->swing > 0.0f) review_scale(s, reward);
    s->reward_low = s->ranged ? minimum(s->reward_low, reward) : reward;
    s->reward_high = s->ranged ? maximum(s->reward_high, reward) : reward;
    s->best_reward = s->steps ? maximum(s->best_reward, reward) : reward;
    s->ranged += 1;
    return false;
}

/* ---- default: agent's default rule, from one transition to the next action ---- */

static void encode_position(state *s, int32_t slot) {
    additive_features(s, slot);
    attentive_features(s, slot);
}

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

/* Learn from the step between the two slots. Leave its TD error in `result`. */
static void learn(state *s, const real *reading, int32_t action, real reward, bool terminated, bool wild) {
    (void)reading;
    const real discount = terminated ? 0.0f : GAMMA;
    const bool learns = s->learning && !wild && take_reward(s, reward, discount, terminated);
    evaluate(s, s->theta, 1 - s->slot);
    const int32_t best = greedy(s);
    real value;
    real visits;
    real norm2;
    recall(s, action, &value, &visits, &norm2);
    /* The baseline is taken out before the values meet it, since it can dwarf them. */
    const real drift = (discount - 1.0f) * s->baseline;
    const real change = discount * s->q[best] - value;
    s->result = reward + (drift + change) * s->reward_unit;
    if (!learns) {
        clear_traces(s);
        return;
    }
    if (s->imitating) insist(s, action);
    reward = clip(reward, s->reward_peak) / s->reward_unit;
    const real error = clip(reward + drift + change, MAX_ERROR);
    advantage_update(s, action, error, visits, norm2);
    if (s->n && slow_turn(s)) slow_update(s, action, best, reward + drift, discount, 1.0f);
    if (s->imitating) imitate(s, s->slot, action);
    track_error(s, error);
    s->steps += 1;
    average_weights(s);
    upkeep(s);
}

static bool offer_position(state *s, int32_t slot) {
    if (is_novel(s)) return admit(s, slot, s->n);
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

/* After a query: the value of an action, in the rewards' own units. */
static real action_value(const state *s, int32_t action) {
    return (s->q[action] + s->baseline) * s->reward_unit;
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

/* Make `reading` the last state. If `action` is not -1, learn from the step that led here. */
static int32_t observe(state *s, const real *reading, int32_t action, real reward, int32_t flags) {
    const int32_t slot = 1 - s->slot;
    const bool terminated = (flags & TERMINATED) != 0;
    const bool wild = s->learning && track_ranges(s, reading);
    locate(s, slot, reading);
    encode_position(s, slot);
    if (action < 0) {
        clear_traces(s);
        evaluate(s, s->theta, slot);
    } else {
        /* The value of a terminal state is known, however wild its reading. */
        learn(s, reading, action, reward, terminated, s->wild || (wild && !terminated));
    }
    if (s->learning && !wild && !terminated && offer_position(s, slot)) encode_position(s, slot);
    soften(s, slot, exploration_rate(s));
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

/* Set what follows from the saved state, in a struct that was all zeros before it was filled. */
static void complete(state *s) {
    for (int32_t i = 0; i < 256; i++) s->vacant[i] = 1e+30f;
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
    s->reward_unit = 1.0f;
    s->radius = 0.0530728f;
    s->attention_reach = 7.0f;
    LOAD(attention_total);
    s->trace_scale = 1.0f;
    LOAD(relevance);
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

#define DUMP_VERSION 2
#define SIGNATURE_BYTES 8
#define IDENTITY_BYTES 8
#define SEAL_BYTES 4

/* The signature, the format's version, the two lengths, and the controller's description, compressed. */
static const uint8_t preamble[] = {
    79, 65, 75, 84, 68, 85, 77, 80, 2, 0, 0, 0, 176, 103, 0, 0, 88, 6, 0, 0, 61, 127, 192, 91, 208, 159, 162, 19, 120,
    218, 157, 86, 221, 146, 226, 42, 16, 126, 23, 174, 115, 166, 162, 70, 157, 241, 238, 60, 199, 212, 84, 10, 67, 155,
    176, 75, 128, 2, 162, 99, 77, 205, 187, 159, 110, 130, 10, 234, 214, 156, 90, 111, 12, 31, 221, 77, 255, 124, 221,
    240, 197, 172, 131, 131, 252, 100, 59, 198, 123, 208, 129, 85, 233, 127, 199, 254, 77, 235, 206, 232, 131, 236, 217,
    238, 139, 117, 220, 242, 78, 134, 51, 219, 45, 215, 155, 138, 245, 124, 28, 57, 219, 213, 47, 111, 111, 184, 26, 97,
    52, 14, 183, 234, 138, 137, 112, 182, 128, 22, 14, 202, 240, 176, 90, 162, 141, 3, 240, 48, 57, 240, 116, 76, 8,
    104, 87, 26, 141, 176, 144, 29, 125, 113, 210, 99, 163, 238, 16, 114, 147, 34, 85, 46, 184, 13, 242, 8, 136, 76, 86,
    240, 64, 88, 16, 228, 93, 212, 104, 21, 28, 65, 161, 185, 85, 197, 20, 31, 201, 137, 215, 215, 138, 237, 33, 68,
    135, 182, 171, 37, 74, 42, 59, 164, 85, 197, 192, 122, 169, 240, 76, 92, 214, 155, 122, 91, 97, 216, 230, 23, 68,
    91, 108, 183, 168, 211, 239, 5, 157, 119, 92, 200, 201, 71, 193, 134, 4, 253, 192, 157, 213, 224, 17, 90, 188, 96,
    156, 39, 41, 194, 192, 118, 122, 82, 170, 186, 5, 211, 186, 232, 35, 42, 213, 53, 10, 113, 33, 100, 116, 159, 144,
    245, 186, 98, 1, 70, 11, 46, 38, 129, 48, 244, 136, 31, 113, 221, 75, 221, 207, 62, 189, 53, 152, 194, 105, 73, 135,
    80, 54, 133, 51, 214, 76, 33, 238, 97, 44, 122, 74, 90, 65, 42, 84, 33, 95, 54, 113, 65, 41, 125, 157, 191, 218, 19,
    200, 126, 8, 8, 52, 53, 153, 232, 140, 115, 115, 132, 201, 185, 197, 75, 253, 93, 49, 179, 247, 224, 142, 60, 226,
    30, 235, 9, 84, 217, 84, 176, 189, 249, 100, 49, 98, 90, 189, 55, 31, 223, 215, 124, 223, 75, 10, 233, 59, 7, 129,
    234, 163, 99, 21, 124, 224, 142, 220, 253, 142, 132, 193, 149, 38, 79, 190, 216, 72, 49, 71, 206, 44, 110, 57, 166,
    58, 181, 65, 142, 104, 105, 115, 193, 82, 133, 18, 252, 186, 45, 64, 100, 146, 113, 49, 25, 139, 5, 166, 99, 207,
    61, 96, 30, 32, 9, 175, 139, 210, 181, 123, 99, 124, 204, 220, 170, 110, 174, 224, 83, 201, 222, 153, 19, 21, 51,
    150, 109, 77, 12, 74, 27, 14, 20, 255, 164, 140, 173, 151, 240, 79, 141, 245, 115, 32, 38, 45, 184, 238, 206, 145,
    81, 203, 237, 147, 26, 15, 60, 180, 94, 25, 202, 207, 134, 152, 66, 30, 98, 49, 232, 188, 68, 154, 13, 125, 115,
    113, 196, 228, 96, 151, 205, 28, 91, 98, 60, 71, 233, 101, 104, 177, 189, 8, 218, 108, 169, 180, 14, 243, 221, 118,
    51, 3, 22, 219, 232, 129, 151, 98, 226, 42, 138, 196, 53, 246, 0, 58, 4, 89, 114, 150, 57, 108, 145, 161, 115, 104,
    219, 102, 149, 111, 32, 89, 162, 89, 148, 30, 185, 67, 10, 98, 94, 200, 177, 71, 142, 130, 115, 198, 221, 168, 189,
    160, 4, 1, 54, 250, 30, 48, 31, 177, 213, 45, 247, 161, 53, 78, 162, 149, 88, 238, 162, 245, 55, 77, 198, 166, 186,
    106, 62, 48, 82, 174, 38, 226, 236, 59, 113, 43, 42, 59, 192, 148, 71, 74, 255, 157, 246, 137, 59, 241, 147, 242,
    83, 213, 153, 217, 133, 170, 212, 255, 71, 209, 26, 37, 59, 9, 63, 122, 188, 122, 170, 125, 80, 188, 255, 139, 67,
    247, 252, 7, 87, 171, 197, 189, 158, 131, 1, 184, 243, 92, 93, 43, 184, 104, 114, 180, 36, 226, 54, 223, 194, 164,
    142, 68, 216, 72, 222, 4, 167, 138, 119, 147, 243, 145, 110, 52, 171, 105, 16, 31, 194, 140, 115, 231, 100, 148,
    137, 99, 6, 203, 170, 138, 43, 0, 183, 249, 57, 134, 160, 208, 154, 142, 131, 239, 157, 194, 96, 232, 55, 182, 77,
    200, 150, 39, 169, 68, 182, 236, 6, 142, 173, 148, 35, 42, 99, 14, 193, 216, 95, 56, 138, 136, 34, 60, 205, 244,
    171, 104, 26, 96, 79, 133, 93, 233, 68, 192, 113, 147, 173, 123, 37, 67, 55, 128, 47, 68, 156, 252, 61, 35, 179,
    149, 53, 129, 147, 183, 56, 104, 239, 64, 236, 224, 115, 22, 100, 4, 71, 115, 113, 238, 230, 3, 153, 20, 112, 231,
    23, 88, 188, 48, 175, 7, 39, 12, 51, 239, 64, 119, 15, 178, 115, 255, 180, 30, 32, 143, 91, 153, 83, 41, 56, 224,
    237, 80, 34, 163, 20, 66, 221, 153, 147, 26, 239, 37, 15, 52, 240, 239, 28, 181, 6, 135, 84, 225, 254, 50, 57, 16,
    91, 240, 254, 252, 25, 110, 39, 45, 111, 153, 185, 193, 24, 223, 239, 28, 14, 224, 70, 169, 145, 121, 247, 25, 38,
    55, 129, 235, 212, 232, 15, 176, 15, 198, 230, 224, 229, 102, 200, 49, 176, 210, 27, 124, 106, 100, 206, 237, 225,
    58, 59, 74, 231, 72, 95, 180, 60, 39, 163, 227, 186, 47, 200, 151, 66, 200, 19, 124, 67, 139, 44, 95, 120, 224, 31,
    169, 123, 127, 180, 63, 229, 236, 36, 57, 32, 193, 7, 120, 30, 201, 56, 167, 31, 183, 138, 236, 167, 87, 204, 109,
    183, 195, 135, 10, 86, 150, 160, 216, 155, 85, 83, 225, 43, 142, 78, 166, 71, 221, 108, 105, 222, 152, 225, 236,
    105, 3, 188, 43, 98, 178, 131, 204, 164, 171, 213, 178, 206, 229, 243, 173, 123, 83, 193, 4, 26, 11, 87, 2, 81, 229,
    135, 248, 104, 187, 232, 172, 146, 185, 120, 1, 254, 1, 110, 125, 199, 85, 81, 226, 152, 212, 203, 67, 49, 99, 21,
    217, 110, 137, 40, 79, 44, 197, 189, 61, 119, 249, 214, 236, 239, 245, 170, 44, 27, 160, 167, 164, 98, 32, 120, 1,
    156, 192, 21, 197, 67, 46, 180, 218, 184, 49, 7, 229, 40, 3, 62, 179, 138, 17, 211, 25, 43, 11, 46, 193, 167, 85,
    120, 125, 22, 66, 145, 216, 177, 206, 69, 210, 233, 214, 57, 231, 205, 71, 247, 203, 96, 202, 73, 137, 83, 54, 159,
    58, 31, 223, 223, 255, 1, 140, 157, 206, 207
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
    {offsetof(state, motion), 4, 4, 1, REAL_FIELD, 6},
    {offsetof(state, stride), 4, 4, 1, REAL_FIELD, 5},
    {offsetof(state, repeats), 4, 4, 1, INT32_FIELD, 7},
    {offsetof(state, recurrence), 4, 4, 1, REAL_FIELD, 8},
    {offsetof(state, readings_seen), 1, 1, 1, INT32_FIELD, 9},
    {offsetof(state, low), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, high), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, middle), 4, 4, 1, REAL_FIELD, 1},
    {offsetof(state, inverse_span), 4, 4, 1, REAL_FIELD, 5},
    {offsetof(state, position), 4, 4, 2, REAL_FIELD, 1},
    {offsetof(state, rewards_seen), 1, 1, 1, INT32_FIELD, 10},
    {offsetof(state, reward_unit), 1, 1, 1, REAL_FIELD, 11},
    {offsetof(state, reward_peak), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, terminal_strikes), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, mean_reward), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, mean_stop), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, baseline), 1, 1, 1, REAL_FIELD, 13},
    {offsetof(state, episodic), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, best_reward), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, rebased_at), 1, 1, 1, INT64_FIELD, 4},
    {offsetof(state, ranged), 1, 1, 1, INT64_FIELD, 4},
    {offsetof(state, reward_low), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, reward_high), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, strays), 1, 1, 1, INT32_FIELD, 14},
    {offsetof(state, last_reward), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, swing), 1, 1, 1, REAL_FIELD, 15},
    {offsetof(state, least_swing), 1, 1, 1, REAL_FIELD, 15},
    {offsetof(state, error_per_swing), 1, 1, 1, REAL_FIELD, 16},
    {offsetof(state, n), 1, 1, 1, INT32_FIELD, 17},
    {offsetof(state, radius), 1, 1, 1, REAL_FIELD, 18},
    {offsetof(state, centers), 256, 256, 4, REAL_FIELD, 12},
    {offsetof(state, spacing), 256, 256, 1, REAL_FIELD, 19},
    {offsetof(state, attention_reach), 1, 1, 1, REAL_FIELD, 20},
    {offsetof(state, phi), 320, 320, 2, REAL_FIELD, 19},
    {offsetof(state, attention), 256, 256, 2, REAL_FIELD, 19},
    {offsetof(state, attention_total), 3, 2, 1, REAL_FIELD, 11},
    {offsetof(state, theta), 320, 320, 3, REAL_FIELD, 19},
    {offsetof(state, trace), 320, 320, 3, REAL_FIELD, 19},
    {offsetof(state, trace_scale), 1, 1, 1, REAL_FIELD, 21},
    {offsetof(state, last_update), 1, 1, 1, REAL_FIELD, 12},
    {offsetof(state, theta_mean), 320, 320, 3, REAL_FIELD, 19},
    {offsetof(state, theta_bar), 256, 256, 3, REAL_FIELD, 19},
    {offsetof(state, relevance), 4, 4, 1, REAL_FIELD, 22},
    {offsetof(state, gradient_power), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, slow_norm), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, imitating), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, copied), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, exploring), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, mean_error), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, policy), 3, 3, 2, REAL_FIELD, 5},
    {offsetof(state, hold), 1, 1, 1, INT64_FIELD, 4},
    {offsetof(state, carrying), 1, 1, 1, BOOL_FIELD, 0},
};

/* The lowest and highest `rank` that a member may have. */
static const int64_t limits[][2] = {
    {0, 1},
    {-0x7f7fffff, 0x7f7fffff},
    {-1, 2},
    {INT64_MIN, INT64_MAX},
    {0, 0x4000000000000000},
    {0, 0x7f7fffff},
    {0, 0x3f800000},
    {0, 16384},
    {0, 0x40000000},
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
};

/* Rows of `fields`, counted from 1, in the order that a dump has them. Each list ends with 0. */
static const uint8_t orders[] = {
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
    32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60,
    61, 62, 63, 64, 65, 0, 1, 61, 59, 9, 10, 8, 18, 19, 20, 21, 22, 11, 12, 24, 25, 26, 27, 42, 43, 44, 45, 50, 54, 51,
    62, 28, 29, 30, 55, 56, 57, 58, 2, 3, 4, 5, 23, 47, 48, 49, 63, 6, 64, 7, 0
};

/* The dumps that are this controller's: the one that it writes, and then those of earlier releases. */
static const struct form {
    uint32_t mark, state_bytes, order;
} forms[] = {
    {0xf7750088, 24896, 0},
    {0x595389be, 24688, 66},
    {0xa9ff12d6, 24688, 66},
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
    s->swing = 1.0f;
    s->attention_reach = 1e+29f;
    s->trace_scale = 1.0f;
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

/* On AVR the constant tables are in RAM too. */
#ifdef __AVR__
#include <avr/io.h>
#if defined(RAMSTART) && RAMEND - RAMSTART + 1 < 31240
#error "This controller needs over 31240 bytes of RAM on AVR, more than this chip has. See --frozen and --ram."
#endif
#endif
