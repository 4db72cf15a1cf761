/* frozen.c: written by `oaktd export`, which will overwrite it. */
/* The learning rule here is translated from the Python of oaktd_fast's kernels, with their names and comments. */
#include "frozen.h"

#include <math.h>
#include <string.h>

typedef frozen_agent state;
typedef frozen_real real;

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
#define BOUNDLESS 1e+29f /* the reach of a plain softmax; in C, a vacant place must score lower still */
#define ENDLESS 1e+30f /* stands for infinity */
#define FIXED 64
#define HAT_SLOPE 6.6f /* 1 over a hat's half-width, in ranges */
#define HEADS 3 /* rows of weights */
#define HUGE 1e+36f /* readings are clipped here */
#define KNOTS 16 /* features for each sensor: 15 hats and a line */
#define LINE 4.0f /* the slope of the straight line, in heights of a hat */
#define LOG2_E 1.442695f
#define QUERY_SLOT 0 /* slots 0 and 1 alternate between the last state and the next */
#define REACH 1.5f /* positions are clipped one range beyond each end */
#define SENSORS 4
#define SHARPNESS 1.6f
#define WIDTH 6.0f
static const real knots_table[16] = {
    -0.5f, -0.42857143f, -0.35714287f, -0.2857143f, -0.21428572f, -0.14285715f, -0.071428575f, 0.0f, 0.071428575f,
    0.14285715f, 0.21428572f, 0.2857143f, 0.35714287f, 0.42857143f, 0.5f, 1e+09f
};
static const real line_lane_table[16] = {
    0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f
};

/* ---- scaling: the range of each sensor, found from the data, and positions within it ---- */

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

/* ---- live: which blocks of a state's features may be other than 0, so that loops can skip the rest ---- */

/* List the blocks of centres in which `row` is anywhere above `cut`. */
static void list_centers(state *s, int32_t slot, const real *row, real cut) {
    uint8_t *live = s->live[slot];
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
    uint8_t *live = s->live[slot];
    real *phi = s->phi[slot];
    int32_t count = 0;
    for (int32_t b = s->first_center[slot]; b < s->live_count[slot]; b++) {
        const int32_t at = live[b];
        EACH_LANE(l) phi[at + l] = 0.0f;
    }
    for (int32_t i = 0; i < FIXED; i += LANES) {
        live[count] = i;
        count += LANES > 1 || phi[i] != 0.0f; /* a whole vector of them is seldom 0 */
    }
    s->first_center[slot] = count;
    list_centers(s, slot, s->scores, cut);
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
    const uint8_t *live = s->live[slot];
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
    const uint8_t *live = s->live[slot];
    real *phi = s->phi[slot];
    real floor_[LANES];
    EACH_LANE(l) floor_[l] = power_of_two(sums[l] - s->attention_reach);
    for (int32_t b = s->first_center[slot]; b < s->live_count[slot]; b++) {
        const int32_t i = live[b];
        EACH_LANE(l) {
            const real weight = maximum(power_of_two(s->scores[i - FIXED + l] - top) - floor_[l], 0.0f);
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

/* ---- td: the fast timescale ---- */

/* q = weights . phi, for every head. Three share a pass, since a loop's unforeseen end costs more than its sums. */
static void evaluate(state *s, const real (*weights)[80], int32_t slot) {
    const uint8_t *live = s->live[slot];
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

/* ---- policy: from action values to an action ---- */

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

/* ---- default: agent's default rule, from one transition to the next action ---- */

static void encode_position(state *s, int32_t slot) {
    additive_features(s, slot);
    attentive_features(s, slot);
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

/* ---- requests: what Python can ask of an Agent or a ValueAgent, and the checks that come before any change ---- */

/* After a query: the value of an action, in the rewards' own units. */
static real action_value(const state *s, int32_t action) {
    return (s->q[action] + s->baseline) * s->reward_unit;
}

/* ---- memory: the state that was exported ---- */

#define READY 1414218063

static const real trained_low[4] = {0.0f, 0.0f, 0.0f, 0.0f};
static const real trained_high[4] = {0.0f, 0.0f, 0.0f, 0.0f};
static const real trained_middle[4] = {0.0f, 0.0f, 0.0f, 0.0f};
static const real trained_inverse_span[4] = {0.0f, 0.0f, 0.0f, 0.0f};
static const real trained_centers[4][16] = {
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
};
static const real trained_vacant[16] = {
    1e+30f, 1e+30f, 1e+30f, 1e+30f, 1e+30f, 1e+30f, 1e+30f, 1e+30f, 1e+30f, 1e+30f, 1e+30f, 1e+30f, 1e+30f, 1e+30f,
    1e+30f, 1e+30f
};
static const real trained_theta_mean[3][80] = {
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f,
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
};
static const real trained_relevance[4] = {1.0f, 1.0f, 1.0f, 1.0f};
static const real trained_attention_total[1] = {1.0f};

/* Set what follows from the saved state, in a struct that was all zeros before it was filled. */
static void complete(state *s) {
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

void frozen_init(state *s) {
    memset(s, 0, sizeof *s);
    s->low = trained_low;
    s->high = trained_high;
    s->middle = trained_middle;
    s->inverse_span = trained_inverse_span;
    s->centers = trained_centers;
    s->vacant = trained_vacant;
    s->theta_mean = trained_theta_mean;
    s->relevance = trained_relevance;
    s->reward_unit = 1.0f;
    s->radius = 0.063896f;
    s->attention_reach = 5.0f;
    LOAD(attention_total);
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

const int32_t frozen_action_values[FROZEN_ACTIONS][FROZEN_ACTION_SIZE] = {
    {0},
    {1},
    {2},
};

/* 0 if a request's inputs are sound, and otherwise what is wrong with them. It takes the mask in. */
static int check(state *s, const real *obs, real reward, int action, const uint8_t *mask) {
    if (!ready(s)) return FROZEN_NOT_INITIALISED;
    if (!obs || !in_bounds(obs, FROZEN_SENSORS)) return FROZEN_BAD_READING;
    if (!in_bounds(&reward, 1)) return FROZEN_BAD_REWARD;
    if (action < 0 || action >= FROZEN_ACTIONS) return FROZEN_BAD_ACTION;
    int status = mask ? FROZEN_EMPTY_MASK : FROZEN_OK;
    s->masked = mask != NULL;
    for (int a = 0; mask && a < FROZEN_ACTIONS; a++) {
        if (mask[a] > 1) return FROZEN_BAD_MASK;
        if (mask[a]) status = FROZEN_OK;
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

int frozen_act(frozen_agent *s, const real *obs) { return ask(s, obs, NULL); }

int frozen_act_masked(frozen_agent *s, const real *obs, const uint8_t *mask) { return ask(s, obs, mask); }

int frozen_q_values(frozen_agent *s, const real *obs, real *values) {
    const int status = ask(s, obs, NULL);
    if (status < 0) return status;
    for (int action = 0; action < FROZEN_ACTIONS; action++) values[action] = action_value(s, action);
    return FROZEN_OK;
}

int frozen_novelty(frozen_agent *s, const real *obs, real *distance) {
    const int status = ask(s, obs, NULL);
    if (status < 0) return status;
    *distance = novelty(s, obs);
    return FROZEN_OK;
}

/* On AVR and the ESP8266 the constant tables are in RAM too. */
#ifdef __AVR__
#include <avr/io.h>
#if defined(RAMSTART) && RAMEND - RAMSTART + 1 < 2012
#error "This controller needs over 2012 bytes of RAM on AVR, more than this chip has. See --frozen and --ram."
#endif
#endif
#if (defined(ESP8266) || defined(ARDUINO_ARCH_ESP8266)) && 80 * 1024L < 2012
#error "This controller needs over 2012 bytes of RAM on an ESP8266, which has 80 KiB. See --frozen and --ram."
#endif
