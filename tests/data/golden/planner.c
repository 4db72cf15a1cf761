/* planner.c: written by `oaktd export`, which will overwrite it. */
/* The learning rule here is translated from the Python of oaktd_fast's kernels, with their names and comments. */
#include "planner.h"

#include <math.h>
#include <string.h>

typedef planner_planner state;
typedef planner_real real;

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
#define ACTION_FLOOR 0.1f
#define ACTUATORS 1
#define ALPHA 0.73f
#define APPLIED 8
#define ATTENTION_RATE 0.002f
#define BACKUP_RATE 0.5f
#define BACKUP_STEPS 16 /* of half the lanes in value iteration; the rest take half as many */
#define BAD_ACTION (-7)
#define BAD_READING (-2)
#define BAD_REWARD (-4)
#define BEND 0.1f /* the distance over which curvature is measured */
#define BETA 0.1f
#define BETA_TIME 60000.0f
#define BLIND_CURIOSITY 3000.0f /* the lure while rewards give no lead, in ranges of the reward */
#define BOUNDLESS 1e+29f /* the reach of a plain softmax; in C, a vacant place must score lower still */
#define BOX_SLACK 1e-06f /* of an actuator's range, by which rounding may put an applied action outside it */
#define CAPACITY 128
#define CARE 0.1f /* see `daring` */
#define CAUTION 6.0f /* the hazard over all sensors, in losses */
#define CHANGE_RATIO 5.0f /* of the recent error to the usual, from which the plant has changed */
#define CURIOSITY 250.0f /* the lure, in spreads of the reward */
#define CURIOSITY_TIME 5000.0f /* steps, after which it has halved */
#define CURVATURE_FLOOR 0.4f /* in costs of a step */
#define DIFFERENCE 0.001f /* over which the Jacobian is taken */
#define DISTANCE_RIDGE 0.003f
#define END 2
#define ENDINGS_KEPT 20 /* over which their means are taken */
#define ENDLESS 1e+30f /* stands for infinity */
#define EPSILON 0.0f
#define EPSILON_FLOOR 0.009f /* as a share of the first epsilon */
#define EPSILON_TIME 600.0f
#define EXTREME 100.0f /* ranges outside, beyond which a reading must persist for long to be believed */
#define FAR 1e+30f /* the spacing of a centre with no neighbour */
#define FAR_OUTSIDE 4.0f /* ranges beyond its end, from where a reading is wild */
#define FASTEST_FORGETTING 0.01f /* a step */
#define FASTEST_RATE 0.01f
#define FINE_RADIUS 0.12f /* up to which the value is trusted whole; least from 1.5 times it */
#define FIRST_DITHER 0.45f
#define FIRST_LATE 12
#define FIRST_RANDOM 8
#define FIRST_READINGS 3
#define FIXED 0 /* features that belong to no centre */
#define FLAT_REWARD 0.01f /* the dependence below which rewards say nothing of the state */
#define GAIN_FALL 0.01f
#define GAIN_RISE 0.014f
#define GAMMA 0.99f
#define GOAL_CHANCE 0.15f /* of ending in a tick, at the goal itself */
#define GOAL_SPREAD 2.0f /* standard deviations of the endings, in the goal's width */
#define GOAL_WIDTH 0.06f /* at least */
#define HABIT_RATE 0.00390625f
#define HANDOVER 0.5f /* the share of the remaining merit that a look takes */
#define HEADS 1 /* rows of weights */
#define HEAVIEST 10000.0f /* a new row's weight, at which all rows are scaled back */
#define HOME_PERIOD 48 /* backups that make one home policy */
#define HORIZON 32
#define HUGE 1e+36f /* readings are clipped here */
#define IDLE 7
#define INPUTS 4 /* of the model */
#define LAM 0.95f
#define LARGEST 3.4028235e+38f
#define LEAP 10.0f /* usual changes; so is one this far from both the last state and the predicted one */
#define LEAST_BENDING 0.005f
#define LEAST_COST 1e-06f /* in reward units */
#define LEAST_DITHER 0.06f
#define LEAST_EVIDENCE 2.0f
#define LEAST_GAIN 0.2f
#define LEAST_PIVOT 1e-12f /* a term with less has no data, and gets no weight */
#define LEAST_POWER 1e-05f /* that the ridge takes a term of the reward to have, so that a still sensor gets no weight */
#define LEAST_SCALE 1e-04f
#define LEAST_SHARE 0.02f /* a look that takes less is not worth its time */
#define LOG2_E 1.442695f
#define LONGEST_MEMORY_ 10000.0f /* steps */
#define LOOK_PERIOD 16 /* steps of the plan */
#define LURE_A_STEP 0.01f /* the share of the lure that counts as a step's cost, for the floor */
#define MARGIN 0.1f /* of a range, by which a rollout may leave it */
#define MATURITY 1e+06f
#define MAX_BENDING 0.35f
#define MAX_COST 1e+15f
#define MAX_GAIN 1e+06f
#define MAX_INNOVATION 2.0f
#define MAX_MOVE 0.016f
#define MAX_MOVE_ 0.05f /* of a sensor's relevance in one update */
#define MAX_PACE 8
#define MAX_VALUE 1e+08f /* in reward units */
#define MAX_WEIGHT 1e+06f
#define MIN_RADIUS 0.05f
#define MOST_DISTRUST 0.7f
#define MOST_EVIDENCE 16.0f
#define MOST_WARINESS 32.0f
#define NEGLIGIBLE 1e-15f /* in a row; float32 still holds its square */
#define NOISE_BAND 3.0f /* median innovations; one far beyond this is the model's error, and passes whole */
#define NOISE_RATE 0.02f
#define NOT_STARTED (-8)
#define NUDGE 0.02f /* of a range, over which the slope of the next state is taken */
#define OPERATION 3
#define OUTLIER 100.0f /* mean squared changes, at which a change is clipped */
#define PENALTY 5.0f /* spreads of the reward; an ending that costs more is bad, whatever it spares */
#define PERIOD 16 /* updates between two readings of the schedules */
#define PROGRESS_RIDGE 0.01f /* for the weights a and b, which monomials can often stand in for */
#define PROJECTION 1e+08f
#define PULL_GROWTH 18.0f /* by which share the pull has grown at maturity */
#define QUERY_SLOT 2
#define RADIUS_BOOST 0.304f
#define RADIUS_GROWTH 0.000588f /* each time that a full dictionary meets a novel state */
#define RADIUS_RELAX 1.52e-05f /* each update */
#define RADIUS_TIME 5000.0f
#define REACH 1.5f /* ranges beyond its end, where a planner that does not learn clips a reading */
#define REACH_ 0.5f /* ranges beyond its end, where a planner that does not learn clips a reading */
#define RECENCY 2.0f /* a row's weight grows as steps to this power */
#define RECENT_RATE 0.015625f
#define REDUNDANCY 0.727f /* a centre gives way if its squared spacing is under this share of the newcomer's */
#define REFRESH_PERIOD 16
#define REFRESH_PHASE 6
#define REGRESSORS 41
#define RELEVANCE_FLOOR 0.015f
#define RELEVANCE_PULL 0.002f /* towards 1, so that a sensor that was written off can come back */
#define RELEVANCE_TILT 0.45f
#define REPEAT_INSIDE 0.25f
#define REPEAT_OUTSIDE 0.015625f
#define RESIDUAL 0.58f /* the weight of the next state in the gradient; the paper has 1 */
#define REWARD_LEAP 16.0f /* a reward is clipped to this many times the largest so far, and then is the largest */
#define REWARD_PATIENCE 1000.0f /* the most sightings that a wild reward needs */
#define RIDGE 1e-06f
#define ROW_LENGTH 64
#define SEEN_LOSS 2.0f /* the most that V sees of a bad ending, in spreads of the reward for each step */
#define SENSORS 3
#define SHARPNESS 1.6f
#define SIXTEEN 16
#define SLACK 0.2f /* ticks, by which the pace may pass its bound before it falls */
#define SLOWEST_RATE 0.0002f
#define SMALL_MOVE 0.1f /* the squared size, in usual changes, at which a row's weight halves */
#define SMOOTHING 3.3e-05f /* the weight of the row that pulls the next state's slopes towards 0 */
#define START 0
#define STATE_FLOOR 4.0f
#define STEPS_FOR_MORE 100
#define TARGETS 48 /* the first column of T */
#define TERMINAL_LEAP 1024.0f /* likewise, for one that ends an episode */
#define TERMINATED 4
#define TERMS 35 /* of m */
#define TINY 1e-36f /* a range narrower than this is none */
#define UNIT_SLACK 1024.0f /* rewards may grow this much before the weights are rescaled */
#define USUAL_RATE 0.00048828125f
#define VISIT_RATE 0.07f
#define WARINESS_FADE 3e-05f
#define WARINESS_RISE 0.04f
#define WARM_UP 150.0f /* steps of random actions, before the first plan */
#define WEAK_LEAD 0.1f /* and below which real steps alone teach the value too slowly */
#define WIDTH 6.0f
#define WILD_REWARD 10000.0f /* times the largest so far */
static const real action_high_table[1] = {2.0f};
static const real action_low_table[1] = {-2.0f};
static const real zeros_table[16] = {
    0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
};
static const real is_input_table[16] = {
    1.0f, 1.0f, 1.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
};
static const real unit_table[16][16] = {
    {
        1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f
    },
    {
        0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f
    },
};
static const real not_action_table[16] = {
    1.0f, 1.0f, 1.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
};
static const real step_size_table[16] = {
    1.0f, 0.5f, 0.2f, 0.05f, 0.0f, 2.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
};
static const real follows_plan_table[16] = {
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 0.0f, 0.0f, 0.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f
};
static const real goes_home_table[16] = {
    0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
};

/* ---- signals: a planner's sizes and signals, what Python can ask of it, and the checks that come before any change ---- */

/* 0 if the request is sound, and otherwise what is wrong with it. Each comparison is false for NaN. */
static int32_t check_request(const state *s, int32_t request) {
    if ((request & OPERATION) != START && !s->pending) return NOT_STARTED;
    for (int32_t k = 0; k < SENSORS; k++) {
        if (!(magnitude(s->reading[k]) <= LARGEST)) return BAD_READING;
    }
    if (!(magnitude(s->reward) <= LARGEST)) return BAD_REWARD;
    for (int32_t j = 0; j < ((request & APPLIED) ? ACTUATORS : 0); j++) {
        const real slack = BOX_SLACK * (action_high_table[j] - action_low_table[j]);
        if (!(action_low_table[j] - slack <= s->applied[j] && s->applied[j] <= action_high_table[j] + slack))
            return BAD_ACTION;
    }
    return 0;
}

/* Where a value lies in actuator j's range, from -1 to 1. */
static real level_of(const state *s, int32_t j, real value) {
    (void)s;
    const real width = action_high_table[j] - action_low_table[j];
    return width > 0.0f ? clip(2.0f * (value - action_low_table[j]) / width - 1.0f, 1.0f) : 0.0f;
}

/* The reverse of `level_of`. The output is within the box even if `level` is NaN. */
static void put_out(state *s, int32_t j, real level) {
    const real value = action_low_table[j] + 0.5f * (level + 1.0f) * (action_high_table[j] - action_low_table[j]);
    s->output[j] = minimum(maximum(value, action_low_table[j]), action_high_table[j]);
}

/* ---- endings: what the plan makes of episodes' endings, which the model does not predict ---- */

static void shrink_goal(state *s, int32_t k, real factor, real shift) {
    (void)shift;
    s->goal[k] *= factor;
    s->goal_power[k] *= factor * factor;
}

static void rescale_endings(state *s, real factor) {
    s->ending_loss *= factor;
    s->ending_gain *= factor;
}

/* Take in an ending at `measured`. `extra` is its reward beyond that of an ordinary step. */
static void note_ending(state *s, real extra) {
    const real forgone = extra < -PENALTY * s->reward_spread ? maximum(s->reward_mean, 0.0f) : s->reward_mean;
    const real loss = forgone - extra * (1.0f - GAMMA);
    if (loss > 0.0f) {
        s->bad_endings = lesser(s->bad_endings + 1, ENDINGS_KEPT);
        s->wariness = minimum(s->wariness + WARINESS_RISE * (1.0f + s->wariness), MOST_WARINESS);
        s->ending_loss += (loss - s->ending_loss) / (real)s->bad_endings;
    } else if (loss < 0.0f) {
        s->good_endings = lesser(s->good_endings + 1, ENDINGS_KEPT);
        s->ending_gain += (-loss - s->ending_gain) / (real)s->good_endings;
        const real share = 1.0f / (real)s->good_endings;
        for (int32_t k = 0; k < SENSORS; k++) {
            const real distance = s->measured[k] - s->goal[k];
            s->goal[k] += share * distance;
            s->goal_power[k] = (1.0f - share) * (s->goal_power[k] + share * distance * distance);
        }
    }
}

/* Wariness multiplies only the reward that staying alive is fairly sure to pay. */
static real feared_loss(const state *s) {
    return s->ending_loss + s->wariness * maximum(s->reward_mean - s->reward_spread, 0.0f);
}

/* From 1 down to 0, as staying alive becomes all that matters. The value's errors would then outweigh its use. */
static real daring(const state *s) {
    const real prize = s->reward_spread + s->ending_gain + 1e-20f;
    return prize / (prize + CARE * feared_loss(s));
}

static real hazard(const state *s) {
    return CAUTION * feared_loss(s) / (real)SENSORS;
}

/* 1 / (2 width_k\xb2). */
static real goal_metric(const state *s, int32_t k) {
    return 0.5f / (GOAL_SPREAD * GOAL_SPREAD * s->goal_power[k] + GOAL_WIDTH * GOAL_WIDTH);
}

/* ---- model: the model, which is linear in its weights, for 16 points at once ---- */

/* Put one point (x, u) in every lane. */
static void probe_at(state *s, const real *point) {
    for (int32_t i = 0; i < INPUTS; i++) EACH_OF(l, 16) s->probe[i][l] = zeros_table[l] + point[i];
    EACH_OF(l, 16) s->probe[INPUTS][l] = zeros_table[l] + 1.0f;
}

/* m(z): each product z_i z_j with j <= i, and then each z_i z_j z_k with k <= j <= i among the inputs. */
static void expand(state *s) {
    int32_t term = 0;
    for (int32_t i = 0; i < INPUTS + 1; i++) {
        real factor[16];
        EACH_OF(l, 16) factor[l] = s->probe[i][l];
        for (int32_t j = 0; j < i + 1; j++) {
            EACH_OF(l, 16) s->monomials[term][l] = factor[l] * s->probe[j][l];
            term += 1;
        }
    }
    for (int32_t i = 0; i < INPUTS; i++) {
        real factor[16];
        EACH_OF(l, 16) factor[l] = s->probe[i][l];
        for (int32_t j = 0; j < ((i + 1) * (i + 2)) >> 1; j++) {
            EACH_OF(l, 16) s->monomials[term][l] = factor[l] * s->monomials[j][l];
            term += 1;
        }
    }
}

/* The outcome of `probe`, in one Euler step of this many ticks. Four outputs share each load of a monomial. */
static void predict(state *s, real ticks) {
    expand(s);
    for (int32_t o = 0; o < SENSORS + 1; o += 4) {
        real first[16];
        real second[16];
        real third[16];
        real fourth[16];
        EACH_OF(l, 16) {
            first[l] = zeros_table[l];
            second[l] = first[l];
            third[l] = first[l];
            fourth[l] = first[l];
        }
        for (int32_t term = 0; term < TERMS; term++) {
            const real *row = s->weights[term];
            EACH_OF(l, 16) {
                const real monomial = s->monomials[term][l];
                first[l] += monomial * row[o];
                second[l] += monomial * row[o + 1];
                third[l] += monomial * row[o + 2];
                fourth[l] += monomial * row[o + 3];
            }
        }
        EACH_OF(l, 16) {
            s->outcome[o][l] = first[l] * ticks;
            s->outcome[o + 1][l] = second[l] * ticks;
            s->outcome[o + 2][l] = third[l] * ticks;
            s->outcome[o + 3][l] = fourth[l] * ticks;
        }
    }
    real reward[16];
    EACH_OF(l, 16) reward[l] = s->outcome[SENSORS][l];
    for (int32_t k = 0; k < SENSORS; k++) {
        EACH_OF(l, 16) {
            const real before = s->probe[k][l] - s->zero_state[k];
            const real after = magnitude(before + s->outcome[k][l]);
            reward[l] += (after - magnitude(before)) * s->weights[TERMS + k][SENSORS];
            reward[l] += after * (ticks * s->weights[TERMS + SENSORS + k][SENSORS]);
        }
    }
    EACH_OF(l, 16) s->outcome[SENSORS][l] = reward[l];
}

/* ---- estimate: the state, from the model's prediction and the reading ---- */

static void shrink_estimate(state *s, int32_t k, real factor, real shift) {
    (void)shift;
    s->here[k] *= factor;
    s->innovation[k] *= factor;
    s->noise[k] *= factor;
}

/* Innovations that alternate show noise, and those that persist show a model that lags. */
static void tune_filter(state *s, int32_t k, real innovation) {
    const real drift = innovation * s->innovation[k] >= 0.0f ? GAIN_RISE : -GAIN_FALL;
    s->filter_gain[k] = minimum(maximum(s->filter_gain[k] + drift, LEAST_GAIN), 1.0f);
    s->innovation[k] = innovation;
    const real size = magnitude(innovation);
    s->noise[k] = s->noise[k] > 1e-09f ? s->noise[k] * (1.0f + (size > s->noise[k] ? NOISE_RATE : -NOISE_RATE)) : size;
}

/* Move `here` to the new state. */
static void filter_state(state *s, bool foreseen, bool learns) {
    for (int32_t k = 0; k < SENSORS; k++) {
        const real innovation = foreseen ? clip(s->measured[k] - s->predicted[k], MAX_INNOVATION) : 0.0f;
        const real band = NOISE_BAND * s->noise[k];
        const real withheld = (1.0f - s->filter_gain[k]) * band * band / (band * band + innovation * innovation + 1e-30f);
        s->here[k] = s->measured[k] - withheld * innovation;
        if (s->learning && learns && foreseen) tune_filter(s, k, innovation);
    }
}

/* Predict the outcome of `here`. */
static void foresee(state *s) {
    probe_at(s, s->here);
    for (int32_t k = 0; k < SENSORS; k++) s->probe[k][1] = s->mean_state[k];
    predict(s, 1.0f);
    for (int32_t k = 0; k < SENSORS; k++) s->predicted[k] = clip(s->here[k] + s->outcome[k][0], 2.0f);
    s->predicted_reward = s->outcome[SENSORS][0];
    s->reward_at_mean = s->outcome[SENSORS][1];
}

/* ---- costs: what the plan needs to know of rewards beside the model ---- */

static void shrink_mean(state *s, int32_t k, real factor, real shift) {
    (void)shift;
    s->mean_state[k] *= factor;
}

static void rescale_costs(state *s, real factor) {
    s->first_reward *= factor;
    s->best_reward *= factor;
    s->worst_reward *= factor;
    s->reward_mean *= factor;
    s->reward_spread *= factor;
    s->predicted_reward *= factor;
    s->reward_at_mean *= factor;
}

/* Take in a reward. Return what the model should learn of it, which leaves out an ending's extra. */
static real note_reward(state *s, real reward, bool terminated) {
    if (s->steps == 0) s->first_reward = reward;
    const real smooth = reward - s->first_reward;
    if (terminated) {
        real expected = (real)s->steps > WARM_UP ? s->predicted_reward : s->reward_mean - s->first_reward;
        expected = minimum(maximum(expected, s->worst_reward), s->best_reward);
        note_ending(s, smooth - expected);
        return expected;
    }
    s->wariness -= WARINESS_FADE * s->wariness;
    s->best_reward = maximum(s->best_reward, smooth);
    s->worst_reward = minimum(s->worst_reward, smooth);
    const real rate = minimum(maximum((1.0f + RECENCY) / (real)(s->steps + 1), 1.0f / LONGEST_MEMORY_), 1.0f);
    s->reward_mean += rate * (reward - s->reward_mean);
    s->reward_spread += rate * (magnitude(reward - s->reward_mean) - s->reward_spread);
    const real share = clip((s->predicted_reward - s->reward_at_mean) / (s->reward_spread + 1e-15f), 1.0f);
    s->dependence += minimum(3.0f * rate, 1.0f) * (share * share - s->dependence);
    return smooth;
}

static void note_state(state *s) {
    const real rate = maximum(1.0f / (real)(s->steps + 1), 1.0f / LONGEST_MEMORY_);
    for (int32_t i = 0; i < INPUTS; i++) s->mean_state[i] += rate * (s->here[i] - s->mean_state[i]);
}

/* What a state that was never visited is worth while exploring. */
static real lure(const state *s) {
    if (s->dependence < FLAT_REWARD && s->good_endings + s->bad_endings == 0)
        return BLIND_CURIOSITY * (s->best_reward - s->worst_reward + LEAST_COST);
    return CURIOSITY * s->reward_spread * daring(s) * CURIOSITY_TIME / (CURIOSITY_TIME + (real)s->steps);
}

/* The size of the reward's second differences at the mean state, over a floor.
 *
 * It is a positive diagonal, so that the Riccati sweep has no indefinite case. */
static void find_curvature(state *s) {
    for (int32_t side = 0; side < 2; side++) {
        probe_at(s, s->mean_state);
        for (int32_t i = 0; i < INPUTS; i++) s->probe[i][i] += side ? BEND : -BEND;
        predict(s, 1.0f);
        for (int32_t i = 0; i < INPUTS; i++)
            s->bend[i] = (side ? s->bend[i] : 0.0f) + (s->outcome[SENSORS][i] - s->outcome[SENSORS][INPUTS]);
    }
    const real floor_ = CURVATURE_FLOOR * (s->reward_spread + s->ending_loss + s->ending_gain + LURE_A_STEP * lure(s) + 1e-12f);
    for (int32_t i = 0; i < INPUTS; i++) {
        const real least = i < SENSORS ? STATE_FLOOR * floor_ / (real)SENSORS + 2.0f * hazard(s) : ACTION_FLOOR * floor_;
        s->curvature[i] = minimum(magnitude(s->bend[i]) / (BEND * BEND) + least, 1e+12f);
    }
}

/* ---- squares: recursive least squares by QR ---- */

static void clear_sample(state *s) {
    for (int32_t k = 0; k < ROW_LENGTH; k += SIXTEEN) EACH_OF(l, 16) s->sample[k + l] = zeros_table[l];
}

/* Multiply each column of R and T by its number in `sample`. */
static void scale_columns(state *s) {
    for (int32_t j = 0; j < REGRESSORS; j++) {
        real *row = s->factor + (j * ROW_LENGTH - SIXTEEN * (j >> 4) * (j - 8 * (j >> 4) - 7));
        for (int32_t k = (j >> 4) << 4; k < ROW_LENGTH; k += SIXTEEN)
            EACH_OF(l, 16) row[k + l] = row[k + l] * s->sample[k + l];
    }
}

/* W = R\u207b\xb9 T, by back substitution. Two sums halve the chain of dependent additions. */
static void solve(state *s) {
    for (int32_t j = REGRESSORS - 1; j > -1; j--) {
        const real *row = s->factor + (j * ROW_LENGTH - SIXTEEN * (j >> 4) * (j - 8 * (j >> 4) - 7));
        real even[16];
        real odd[16];
        EACH_OF(l, 16) {
            even[l] = row[TARGETS + l];
            odd[l] = zeros_table[l];
        }
        for (int32_t k = REGRESSORS - 1; k > j + 1; k += -2) {
            EACH_OF(l, 16) {
                even[l] -= row[k] * s->weights[k][l];
                odd[l] -= row[k - 1] * s->weights[k - 1][l];
            }
        }
        if (((REGRESSORS - j) & 1) == 0) EACH_OF(l, 16) even[l] -= row[j + 1] * s->weights[j + 1][l];
        const real inverse = row[j] > LEAST_PIVOT ? 1.0f / row[j] : 0.0f;
        EACH_OF(l, 16) s->weights[j][l] = clip((even[l] + odd[l]) * inverse, MAX_WEIGHT);
        /* The last regressors are the reward's alone. Without them, the rest of R solves the smaller regression. */
        for (int32_t k = 0; k < (j >= TERMS ? SENSORS : 0); k++) s->weights[j][k] = 0.0f;
    }
}

/* Add `sample`, which is 0 before column `first`, to the regression. This uses it up. */
static void rotate_in(state *s, int32_t first) {
    real *sample = s->sample;
    for (int32_t j = first; j < REGRESSORS; j++) {
        real *row = s->factor + (j * ROW_LENGTH - SIXTEEN * (j >> 4) * (j - 8 * (j >> 4) - 7));
        const real pivot = row[j];
        const real entry = sample[j];
        if (magnitude(entry) > NEGLIGIBLE) {
            const real inverse = 1.0f / sqrtf(pivot * pivot + entry * entry);
            const real cosine = pivot * inverse;
            const real sine = entry * inverse;
            for (int32_t k = (j >> 4) << 4; k < ROW_LENGTH; k += SIXTEEN) {
                EACH_OF(l, 16) {
                    const real kept = row[k + l];
                    const real new = sample[k + l];
                    row[k + l] = cosine * kept + sine * new;
                    sample[k + l] = cosine * new - sine * kept;
                }
            }
        }
        sample[j] = 0.0f;
    }
}

/* ---- fitting: identification ---- */

static void note_wider_range(state *s, int32_t k, real factor, real shift) {
    (void)shift;
    s->shrinkage[k] *= minimum(factor, 1.0f);
    s->shrunk = true;
}

/* Restate the regression in today's units, in which a new row weighs 1. It stands for the same model. */
static void follow_units(state *s) {
    probe_at(s, s->shrinkage);
    s->probe[SENSORS][0] = 1.0f; /* an action, where `shrinkage` has the reward */
    expand(s);
    clear_sample(s);
    const real lighter = 1.0f / sqrtf(s->row_weight);
    for (int32_t term = 0; term < REGRESSORS; term++) {
        const real factor = lighter * (term < TERMS ? s->monomials[term][0] : s->shrinkage[modulo(term - TERMS, SENSORS)]);
        s->sample[term] = factor;
        s->term_power[term] *= factor * factor;
    }
    for (int32_t o = 0; o < SENSORS + 1; o++) {
        s->sample[TARGETS + o] = lighter * s->shrinkage[o];
        s->shrinkage[o] = 1.0f;
    }
    scale_columns(s);
    s->row_weight = 1.0f;
    s->shrunk = false;
}

/* Follow a range that has widened in a step that was not fitted. */
static void keep_units(state *s) {
    if (s->learning && s->shrunk) {
        follow_units(s);
        solve(s);
    }
}

static void note_reward_unit(state *s, real factor) {
    note_wider_range(s, SENSORS, factor, 0.0f);
}

/* The weight of the step to `measured`, whose reward missed the prediction by `surprise` spreads.
 *
 * Small moves count most, since precision matters near rest. So a jolt has little influence. */
static real weigh_step_(state *s, real surprise) {
    real size = 0.0f;
    real miss = 0.0f;
    const real rate = maximum(1.0f / (real)(s->steps + 1), 1.0f / LONGEST_MEMORY_);
    for (int32_t k = 0; k < SENSORS; k++) {
        const real change = s->measured[k] - s->here[k];
        const real error = s->measured[k] - s->predicted[k];
        const real power = change * change;
        const bool clipped = (real)s->steps > WARM_UP && s->change_power[k] > 0.0f;
        const real counted = clipped ? minimum(power, OUTLIER * s->change_power[k]) : power;
        s->change_power[k] += rate * (counted - s->change_power[k]);
        const real inverse = 1.0f / (s->change_power[k] + 1e-20f) / (real)SENSORS;
        size += power * inverse;
        miss += error * error * inverse;
    }
    const real weight = 1.0f / (1.0f + size / SMALL_MOVE + surprise * surprise);
    const real weighted = minimum(weight * miss, 1.0f);
    s->recent_error += maximum(RECENT_RATE, rate) * (weighted - s->recent_error);
    s->usual_error += maximum(USUAL_RATE, RECENCY / ((real)s->steps + RECENCY)) * (weighted - s->usual_error);
    return weight;
}

/* Old rows fade as new ones weigh more. They fade fast while the errors say that the plant has changed. */
static void forget(state *s) {
    const real rate = maximum(RECENCY / (real)(s->steps + 1), 1.0f / LONGEST_MEMORY_);
    const bool changed = s->recent_error > CHANGE_RATIO * s->usual_error;
    s->row_weight *= 1.0f + (changed ? FASTEST_FORGETTING : minimum(rate, FASTEST_FORGETTING));
}

/* The row of the model's equation, for the z in lane 0. */
static void add_step_(state *s, real scale, real reward) {
    clear_sample(s);
    for (int32_t term = 0; term < TERMS; term++) s->sample[term] = scale * s->monomials[term][0];
    for (int32_t k = 0; k < SENSORS; k++) {
        const real after = magnitude(s->measured[k] - s->zero_state[k]);
        s->sample[TERMS + k] = scale * (after - magnitude(s->here[k] - s->zero_state[k]));
        s->sample[TERMS + SENSORS + k] = scale * after;
        s->sample[TARGETS + k] = scale * (s->measured[k] - s->here[k]);
    }
    s->sample[TARGETS + SENSORS] = scale * reward;
    for (int32_t term = 0; term < REGRESSORS; term++) s->term_power[term] += s->sample[term] * s->sample[term];
    rotate_in(s, 0);
}

/* The row dx'/dx_k = 0, from lanes 1 and 2.
 *
 * What the data leave open, such as leaving cos\xb2 + sin\xb2 = 1, would otherwise breed unstable modes. */
static void add_smoothing(state *s, real scale, int32_t k) {
    const real light = scale * SMOOTHING * (real)SENSORS * sqrtf((real)SENSORS);
    clear_sample(s);
    for (int32_t term = 0; term < TERMS; term++)
        s->sample[term] = light * (s->monomials[term][1] - s->monomials[term][2]) * (0.5f / NUDGE);
    s->sample[TARGETS + k] = -light;
    rotate_in(s, 0);
}

/* The row that says this weight is 0, weighed by its regressor's own size. */
static void add_ridge(state *s, int32_t term) {
    real power = RIDGE * s->term_power[term];
    if (term >= TERMS) {
        const real ridge = term < TERMS + SENSORS ? PROGRESS_RIDGE : DISTANCE_RIDGE;
        power = ridge * (s->term_power[term] + LEAST_POWER * s->row_weight * (real)REGRESSORS);
    }
    clear_sample(s);
    s->sample[term] = sqrtf(power);
    s->term_power[term] = 0.0f;
    rotate_in(s, term);
}

/* Learn the step from `here` to `measured`. The two priors take one sensor and one regressor a step. */
static void fit(state *s, real reward, real surprise) {
    const real weight = weigh_step_(s, surprise);
    forget(s);
    if (s->shrunk || s->row_weight > HEAVIEST) follow_units(s);
    const int64_t k = s->steps % SENSORS;
    const real scale = sqrtf(s->row_weight * weight);
    probe_at(s, s->here);
    s->probe[k][1] += NUDGE;
    s->probe[k][2] -= NUDGE;
    expand(s);
    add_step_(s, scale, reward);
    add_smoothing(s, scale, (int32_t)k);
    add_ridge(s, (int32_t)(s->steps % REGRESSORS));
    solve(s);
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

/* weights . phi, over the listed blocks from `first` on. */
static real weighted_sum(const state *s, const real *weights, int32_t slot, int32_t first) {
    const uint8_t *live = s->live[slot];
    const real *phi = s->phi[slot];
    real sums[LANES];
    EACH_LANE(l) sums[l] = 0.0f;
    for (int32_t b = first; b < s->live_count[slot]; b++)
        EACH_LANE(l) sums[l] += weights[live[b] + l] * phi[live[b] + l];
    return total(sums);
}

/* The centres' share of weights . phi, which a new centre inherits; 0 if none is `known`. */
static real estimate(const state *s, const real *weights, int32_t slot, int32_t known) {
    return known ? weighted_sum(s, weights, slot, s->first_center[slot]) : 0.0f;
}

/* row += gain phi. */
static void add_features(const state *s, real *row, int32_t slot, real gain) {
    const uint8_t *live = s->live[slot];
    const real *phi = s->phi[slot];
    for (int32_t b = 0; b < s->live_count[slot]; b++) {
        const int32_t i = live[b];
        EACH_LANE(l) row[i + l] = row[i + l] + gain * phi[i + l];
    }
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

/* ---- td: the fast timescale ---- */

static void clear_traces(state *s) {
    for (int32_t head = 0; head < HEADS; head++) scale(s->trace[head], 0.0f, FIXED + s->n);
}

static void inherit_values(state *s, int32_t j, int32_t slot, int32_t known) {
    for (int32_t head = 0; head < HEADS; head++) {
        s->theta[head][FIXED + j] = estimate(s, s->theta[head], slot, known);
        s->trace[head][FIXED + j] = 0.0f;
    }
}

static void rescale_values(state *s, real factor) {
    for (int32_t head = 0; head < HEADS; head++) scale(s->theta[head], factor, FIXED + s->n);
}

/* The products of the last state's features with the action's weights, its trace, and themselves. */
static void recall(const state *s, int32_t action, real *value_out, real *visits_out, real *norm2_out) {
    const uint8_t *live = s->live[s->slot];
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

static void follow_traces(state *s, real step) {
    for (int32_t head = 0; head < HEADS; head++) {
        real *theta = s->theta[head];
        const real *trace = s->trace[head];
        UNROLLED for (int32_t i = 0; i < FIXED + s->n; i += LANES)
            EACH_LANE(l) theta[i + l] = theta[i + l] + step * trace[i + l];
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

/* ---- attention: the slow timescale, which learns where to attend ---- */

/* The slow value of the state in `slot`, and the sum of its squared features. */
static void slow_value(const state *s, int32_t head, int32_t slot, real *value_out, real *spare_out) {
    const uint8_t *live = s->live[slot];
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
    *spare_out = total(squares);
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

static void rescale_slow_values(state *s, real factor) {
    for (int32_t head = 0; head < HEADS; head++) scale(s->theta_bar[head], factor, s->n);
    s->gradient_power = 0.0f;
}

/* gradient += factor grad V, in O(nm): grad V = sum_i (theta_bar_i phi_i - V a_i) psi_i. */
static void add_gradient(state *s, int32_t head, int32_t slot, real value, real factor) {
    if (s->attention_total[slot] <= 1.0f) { /* one centre has it all, and the sum would be rounding alone */
        return;
    }
    const uint8_t *live = s->live[slot];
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
        const real move = clip(step * tilted, MAX_MOVE_);
        /* The small terms meet first: alone, the pull would be rounded away in float32. */
        s->relevance[k] = maximum(u + (u * move + pull * (1.0f - u)), RELEVANCE_FLOOR);
        summed += s->relevance[k];
    }
    const real inverse_mean = (real)SENSORS / summed;
    for (int32_t k = 0; k < SENSORS; k++) s->relevance[k] *= inverse_mean;
}

/* theta_bar += step phi. */
static void descend(state *s, int32_t head, int32_t slot, real step) {
    const uint8_t *live = s->live[slot];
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

/* ---- rewards: the scale of rewards, found from the data ---- */

/* The reward unit has changed, or rewards have shrunk: multiply all that is kept in that unit by `factor`. */
static void rescaled(state *s, real factor) {
    note_reward_unit(s, factor);
    rescale_costs(s, factor);
    rescale_endings(s, factor);
    rescale_values(s, factor);
    rescale_slow_values(s, factor);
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

/* ---- pace: how many ticks one step of the plan covers ---- */

static void find_pace(state *s) {
    probe_at(s, s->here);
    for (int32_t k = 0; k < SENSORS; k++) s->probe[k][1] = s->predicted[k];
    predict(s, 1.0f);
    real moved = 1e-30f;
    real turned = 0.0f;
    real usual = 1e-30f;
    for (int32_t k = 0; k < SENSORS; k++) {
        const real turn = s->outcome[k][1] - s->outcome[k][0];
        moved += s->outcome[k][0] * s->outcome[k][0];
        turned += turn * turn;
        usual += s->change_power[k];
    }
    const real rate = minimum(maximum(2.0f / (real)(s->steps + 1), SLOWEST_RATE), FASTEST_RATE);
    const real bending = s->bending * (1.0f + (turned > s->bending * s->bending * moved ? rate : -rate));
    s->bending = minimum(maximum(bending, LEAST_BENDING), 1.0f);
    const real bound = minimum(MAX_BENDING / s->bending, MAX_MOVE * sqrtf((real)SENSORS / usual));
    if (bound > (real)s->pace + 1.0f && s->pace < MAX_PACE) {
        s->pace += 1;
    } else {
        if (bound < (real)s->pace - SLACK && s->pace > 1) s->pace -= 1;
    }
}

static real discount_over(const state *s, int32_t ticks) {
    (void)s;
    real discount = 1.0f;
    for (int32_t _ = 0; _ < ticks; _++) discount *= GAMMA;
    return discount;
}

/* Of step t of the plan. */
static int32_t ticks_in(const state *s, int32_t t) {
    return t ? s->pace : greater(s->pace - s->phase, 1);
}

/* ---- riccati: one backward step of iLQR, with limits on the actions ---- */

/* Forward differences, one input a lane. The lane after them is not nudged. */
static void linearise(state *s, const real *point, int32_t ticks) {
    probe_at(s, point);
    for (int32_t i = 0; i < INPUTS; i++) s->probe[i][i] += DIFFERENCE;
    predict(s, (real)ticks);
    for (int32_t o = 0; o < SENSORS + 1; o++) {
        const real centre = s->outcome[o][INPUTS];
        real slopes[16];
        EACH_OF(l, 16) slopes[l] = (s->outcome[o][l] - centre) * is_input_table[l] * (1.0f / DIFFERENCE);
        if (o < SENSORS) {
            EACH_OF(l, 16) s->jacobian[o][l] = slopes[l] + unit_table[o][l];
        } else {
            EACH_OF(l, 16) s->cost_slope[l] = 0.0f - slopes[l];
        }
    }
}

/* Q = the step's cost + gamma F' V F. */
static void form_quadratic(state *s, real (*cost)[16], int32_t ticks) {
    const real *constant = unit_table[INPUTS];
    const real discount = discount_over(s, ticks);
    for (int32_t i = 0; i < SENSORS; i++) {
        real row[16];
        EACH_OF(l, 16) row[l] = constant[l] * cost[i][INPUTS];
        UNROLLED for (int32_t j = 0; j < SENSORS; j++) EACH_OF(l, 16) row[l] += s->jacobian[j][l] * cost[i][j];
        EACH_OF(l, 16) s->propagated[i][l] = row[l] * discount;
    }
    for (int32_t i = 0; i < INPUTS; i++) {
        real row[16];
        EACH_OF(l, 16) row[l] = unit_table[i][l] * ((real)ticks * s->curvature[i]) + constant[l] * s->cost_slope[i];
        UNROLLED for (int32_t j = 0; j < SENSORS; j++) EACH_OF(l, 16) row[l] += s->propagated[j][l] * s->jacobian[j][i];
        EACH_OF(l, 16) s->quadratic[i][l] = row[l];
    }
}

/* (K, k) = -Q_uu\u207b\xb9 (Q_ux, Q_u), by projected Gauss-Seidel. An actuator at its limit has no feedback. */
static void find_gains(const state *s, const real *point, real (*gains)[16], int32_t first) {
    for (int32_t a = 0; a < ACTUATORS; a++) EACH_OF(l, 16) gains[first + a][l] = zeros_table[l];
    for (int32_t _ = 0; _ < 1; _++) {
        for (int32_t a = 0; a < ACTUATORS; a++) {
            const real *own = s->quadratic[SENSORS + a];
            const real level = point[SENSORS + a];
            real row[16];
            EACH_OF(l, 16) row[l] = own[l] * not_action_table[l];
            for (int32_t b = 0; b < ACTUATORS; b++) {
                if (b != a) EACH_OF(l, 16) row[l] += gains[first + b][l] * own[SENSORS + b];
            }
            const real inverse = -1.0f / (magnitude(own[SENSORS + a]) + 1e-20f);
            EACH_OF(l, 16) gains[first + a][l] = clip(row[l] * inverse, MAX_GAIN);
            const real wanted = level + gains[first + a][INPUTS];
            if (magnitude(wanted) > 1.0f)
                EACH_OF(l, 16) gains[first + a][l] = unit_table[INPUTS][l] * (clip(wanted, 1.0f) - level);
        }
    }
}

/* V = Q, with du = K dx + k. */
static void close_loop(state *s, real (*cost)[16], real (*gains)[16], int32_t first) {
    for (int32_t i = 0; i < SENSORS; i++) {
        real row[16];
        EACH_OF(l, 16) row[l] = s->quadratic[i][l];
        UNROLLED for (int32_t a = 0; a < ACTUATORS; a++)
            EACH_OF(l, 16) row[l] += s->quadratic[SENSORS + a][l] * gains[first + a][i];
        EACH_OF(l, 16) {
            s->closed[l] = row[l];
            row[l] = row[l] * not_action_table[l];
        }
        UNROLLED for (int32_t a = 0; a < ACTUATORS; a++)
            EACH_OF(l, 16) row[l] += gains[first + a][l] * s->closed[SENSORS + a];
        EACH_OF(l, 16) cost[i][l] = clip(row[l], MAX_COST);
    }
}

/* Take `cost` one step back, to the `point` last linearised. Leave its gains in the rows from `first` on. */
static void back_up(state *s, const real *point, int32_t ticks, real (*cost)[16], real (*gains)[16], int32_t first) {
    form_quadratic(s, cost, ticks);
    find_gains(s, point, gains, first);
    close_loop(s, cost, gains, first);
}

static void add_hazard_slope(state *s, const real *point, int32_t ticks) {
    const real steepness = 2.0f * (real)ticks * hazard(s);
    for (int32_t k = 0; k < SENSORS; k++) s->cost_slope[k] += steepness * (point[k] - s->mean_state[k]);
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

/* The slow timescale of state values takes every second transition, which learns as well as all. */
static bool slow_turn(const state *s) {
    return is_turn(s, 2);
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

/* ---- scaling: the range of each sensor, found from the data, and positions within it ---- */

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

/* ---- readings: which readings are believed, and the range of each sensor ---- */

/* Clipped, well beyond the range. */
static real state_of(const state *s, int32_t k, real reading) {
    const real inverse = s->inverse_range[k];
    return clip(clip(reading - s->origin[k], HUGE / maximum(inverse, 1.0f)) * inverse, FAR_OUTSIDE);
}

/* Judge the reading x of sensor k. A wild one is believed once it has lasted. */
static bool is_believed(state *s, int32_t k, real x, bool foreseen) {
    const bool repeated = x == s->last_reading[k];
    const bool habitual = s->motion[k] > 0.5f;
    const bool outside = maximum(s->low[k] - x, x - s->high[k]) > FAR_OUTSIDE * (s->high[k] - s->low[k]);
    const real now = state_of(s, k, x);
    const real miss = minimum(magnitude(now - s->predicted[k]), magnitude(now - s->here[k]));
    const bool leapt = foreseen && (miss * miss > LEAP * LEAP * s->change_power[k] && LEAP * LEAP * s->change_power[k] > 0.0f);
    s->stuck[k] = habitual && (outside || leapt || (repeated && s->stuck[k]));
    if (outside || leapt) {
        s->evidence[k] += repeated && habitual ? (outside ? REPEAT_OUTSIDE : REPEAT_INSIDE) : 1.0f;
        const int64_t more = outside && s->inverse_range[k] > 0.0f ? s->steps / STEPS_FOR_MORE : 0;
        if (s->evidence[k] < minimum(LEAST_EVIDENCE + (real)more, MOST_EVIDENCE)) return false;
    }
    if (s->learning)
        s->motion[k] += maximum(HABIT_RATE, 1.0f / (real)(s->steps + 1)) * ((repeated ? 0.0f : 1.0f) - s->motion[k]);
    s->evidence[k] = leapt && !outside ? 1.0f : 0.0f; /* so that a plant that has become quick is still learnt */
    return true;
}

/* ---- dictionary: the dictionary ---- */

static void shift_centers(state *s, int32_t k, real factor, real shift) {
    for (int32_t i = 0; i < s->n; i++) s->centers[k][i] = clip(factor * s->centers[k][i] + shift, REACH);
}

/* MNC is a threshold on the distance to the nearest centre, which `encode` has found. */
static bool is_novel(const state *s) {
    return s->nearest > s->radius * s->radius;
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

static void mark_centers(state *s) {
    for (int32_t i = 0; i < s->n; i++) s->vacant[i] = 0.0f;
}

/* ---- boundary: the one compiled entry point of a rule, and its reading of Python objects ---- */

/* Saved state has been put into a new buffer, and the derived fields must follow it. */
static void restored(state *s) {
    reschedule(s);
    mark_centers(s);
    list_saved(s);
}

/* ---- value: the value beyond the horizon ---- */

static void shrink_position(state *s, int32_t k, real factor, real shift) {
    (void)shift;
    s->position[s->slot][k] *= factor;
}

static void encode(state *s, int32_t slot, const real *x) {
    for (int32_t k = 0; k < SENSORS; k++) s->position[slot][k] = x[k];
    attentive_features(s, slot);
}

static void start_fresh(state *s, int32_t j, int32_t slot, int32_t known) {
    (void)slot;
    (void)known;
    s->freshness[j] = 1.0f;
}

/* TD(lambda) on the step between the two slots, and the slow timescale on every second one. */
static void learn_value(state *s, real reward, bool terminated) {
    const real discount = terminated ? 0.0f : GAMMA;
    real excess = reward - s->reward_mean;
    if (terminated) {
        /* It also forgoes all later rewards. A large loss is left to the hazard, which has no noise. */
        const real horizon = 1.0f / (1.0f - GAMMA);
        excess = maximum(reward - s->reward_mean * horizon, -SEEN_LOSS * s->reward_spread * horizon);
    }
    real value;
    real visits;
    real norm2;
    recall(s, 0, &value, &visits, &norm2);
    const real error = clip(excess + discount * weighted_sum(s, s->theta[0], 1 - s->slot, 0) - value, MAX_VALUE);
    const real decay = GAMMA * LAM;
    fade_traces(s, decay);
    add_features(s, s->trace[0], s->slot, maximum(1.0f - decay * visits, 0.0f) / ((norm2 + 1e-06f) * s->trace_scale));
    follow_traces(s, fast_rate(s) * error * s->trace_scale);
    if (s->n && slow_turn(s)) slow_update(s, 0, 0, excess, discount, 1.0f);
}

/* weights . phi, at the state that `probe` has in this lane. */
static real value_in_lane(state *s, const real *weights, int32_t lane) {
    for (int32_t k = 0; k < SENSORS; k++) s->position[QUERY_SLOT][k] = s->probe[k][lane];
    attentive_features(s, QUERY_SLOT);
    return weighted_sum(s, weights, QUERY_SLOT, 0);
}

/* How much of the value the plan uses. A coarse dictionary gives a rough one, which rewards may well beat. */
static real trust(const state *s) {
    const real roughness = minimum(maximum((s->radius - FINE_RADIUS) / FINE_RADIUS * 2.0f, 0.0f), 1.0f);
    return daring(s) * (1.0f - MOST_DISTRUST * roughness * minimum(s->dependence / WEAK_LEAD, 1.0f));
}

/* The lure is 0 at a new centre and far from all, and falls with visits. */
static void appraise(state *s) {
    const real bonus = s->exploring ? lure(s) : 0.0f;
    const real share = trust(s);
    for (int32_t i = 0; i < s->n; i += LANES)
        EACH_LANE(l) s->worth[i + l] = share * s->theta[0][i + l] + bonus * (s->freshness[i + l] - 1.0f);
}

/* ---- dictionary: the dictionary ---- */

/* The position in `slot` becomes centre j. It inherits what the first `known` centres estimate there. */
static void placed(state *s, int32_t j, int32_t slot, int32_t known) {
    inherit_values(s, j, slot, known);
    inherit_slow_values(s, j, slot, known);
    start_fresh(s, j, slot, known);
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

/* ---- value: the value beyond the horizon ---- */

/* Offer the state last encoded to the dictionary, and count it at the centres that attend to it. */
static void visit(state *s, int32_t slot) {
    if (is_novel(s) && admit(s, slot, s->n)) attentive_features(s, slot);
    for (int32_t b = 0; b < s->live_count[slot]; b++) {
        const int32_t i = s->live[slot][b];
        EACH_LANE(l) {
            const real fresh = s->freshness[i + l];
            s->freshness[i + l] = fresh - VISIT_RATE * fresh * fresh * fresh * s->phi[slot][i + l];
        }
    }
}

/* ---- rollouts: imagined steps, in 16 lanes at once ---- */

static void start_lanes(state *s, const real *point) {
    probe_at(s, point);
    EACH_OF(l, 16) {
        s->earned[l] = zeros_table[l];
        s->alive[l] = zeros_table[l] + 1.0f;
    }
}

/* An action, which is at a limit a third of the time. */
static real random_level(state *s) {
    return clip(3.0f * uniform(s) - 1.5f, 1.0f);
}

/* Each lane ends well with the chance that its state gives. */
static void reach_goal(state *s, int32_t ticks, real discount) {
    real exponent[16];
    EACH_OF(l, 16) exponent[l] = zeros_table[l];
    for (int32_t k = 0; k < SENSORS; k++) {
        const real metric = LOG2_E * goal_metric(s, k);
        EACH_OF(l, 16) {
            const real away = s->probe[k][l] - s->goal[k];
            exponent[l] -= away * away * metric;
        }
    }
    EACH_OF(l, 16) {
        const real ending = s->alive[l] * minimum(power_of_two(exponent[l]) * ((real)ticks * GOAL_CHANCE), 1.0f);
        s->earned[l] = s->earned[l] + ending * (discount * s->ending_gain / (1.0f - GAMMA));
        s->alive[l] = s->alive[l] - ending;
    }
}

/* One step of the model. It is not believed far outside the ranges, or above the best reward, that it has seen. */
static void advance_lanes(state *s, int32_t ticks, real discount) {
    predict(s, (real)ticks);
    if (s->good_endings) reach_goal(s, ticks, discount);
    const real risk = hazard(s);
    real cost[16];
    EACH_OF(l, 16) cost[l] = zeros_table[l];
    for (int32_t k = 0; k < SENSORS; k++) {
        EACH_OF(l, 16) {
            real x = s->probe[k][l];
            cost[l] += (x - s->mean_state[k]) * (x - s->mean_state[k]) * risk;
            x = maximum(x + s->outcome[k][l], s->lowest[k] - MARGIN);
            s->probe[k][l] = minimum(x, s->highest[k] + MARGIN);
        }
    }
    EACH_OF(l, 16) {
        real reward = minimum(s->outcome[SENSORS][l], (real)ticks * s->best_reward);
        reward += (s->first_reward - s->reward_mean - cost[l]) * (real)ticks;
        s->earned[l] = s->earned[l] + discount * reward * s->alive[l];
    }
}

/* What a lane has earned, and the value of where it is. */
static real return_of(state *s, int32_t lane, const real *weights, real discount) {
    const real value = value_in_lane(s, weights, lane);
    return s->earned[lane] + s->alive[lane] * discount * value;
}

/* theta_j moves towards the best return of 16 held actions from centre j.
 *
 * Real steps alone would spread the news of a rare goal too slowly. The newest centres, which lie nearest to it,
 * go first. */
static void back_up_centre(state *s) {
    s->next_backup = (0 < s->next_backup && s->next_backup <= s->n ? s->next_backup : s->n) - 1;
    for (int32_t k = 0; k < SENSORS; k++) s->departure[k] = s->centers[k][s->next_backup];
    start_lanes(s, s->departure);
    for (int32_t lane = 0; lane < SIXTEEN; lane++) {
        for (int32_t a = 0; a < ACTUATORS; a++) {
            const real level = random_level(s);
            s->probe[SENSORS + a][lane] = level;
        }
    }
    real discount = 1.0f;
    real best = -MAX_VALUE;
    for (int32_t half = 0; half < 2; half++) {
        for (int32_t _ = 0; _ < BACKUP_STEPS / 2; _++) {
            advance_lanes(s, s->pace, discount);
            discount *= discount_over(s, s->pace);
        }
        for (int32_t lane = half; lane < SIXTEEN; lane += 2) {
            const real found = return_of(s, lane, s->theta[0], discount);
            best = maximum(found, best);
        }
    }
    s->theta[0][s->next_backup] += BACKUP_RATE * (minimum(best, MAX_VALUE) - s->theta[0][s->next_backup]);
}

/* ---- search: one improvement of the plan ---- */

static void shrink_plan(state *s, int32_t k, real factor, real shift) {
    (void)shift;
    for (int32_t t = 0; t < HORIZON; t++) s->plan[t][k] *= factor;
}

static void improve_home(state *s) {
    linearise(s, s->mean_state, s->pace);
    EACH_OF(l, 16) s->cost_slope[l] = zeros_table[l];
    back_up(s, s->mean_state, s->pace, s->home_cost, s->draft_gains, 0);
    if (s->steps % HOME_PERIOD == 0) {
        UNROLLED for (int32_t a = 0; a < ACTUATORS; a++) EACH_OF(l, 16) s->home_gains[a][l] = s->draft_gains[a][l];
        UNROLLED for (int32_t k = 0; k < SENSORS; k++) EACH_OF(l, 16) s->home_cost[k][l] = zeros_table[l];
    }
}

/* A random time within the horizon, more often a short one. */
static real short_time(state *s) {
    const real share = uniform(s);
    return share * share * (real)HORIZON;
}

static void draw_holds(state *s) {
    for (int32_t lane = FIRST_RANDOM; lane < SIXTEEN; lane++) {
        const real start = lane >= FIRST_LATE ? short_time(s) : 0.0f;
        const real length = 1.0f + short_time(s);
        s->hold_from[lane] = start;
        s->hold_until[lane] = start + length;
        for (int32_t a = 0; a < ACTUATORS; a++) {
            const real level = random_level(s);
            s->held[a][lane] = level;
        }
    }
}

/* Put each lane's action for time t in `probe`. `planned` is that time in the last plan. */
static void steer_lanes(state *s, int32_t t, int32_t planned) {
    const real *point = s->plan[planned];
    const real middle = (real)t + 0.5f;
    real holding[16];
    EACH_OF(l, 16) holding[l] = exceeds(middle, s->hold_from[l]) * exceeds(s->hold_until[l], middle);
    for (int32_t a = 0; a < ACTUATORS; a++) {
        const real *gains = s->plan_gains[planned * ACTUATORS + a];
        real action[16];
        real homing[16];
        EACH_OF(l, 16) {
            action[l] = step_size_table[l] * gains[INPUTS] + point[SENSORS + a];
            homing[l] = zeros_table[l] + s->mean_state[SENSORS + a];
        }
        UNROLLED for (int32_t k = 0; k < SENSORS; k++) {
            EACH_OF(l, 16) {
                const real x = s->probe[k][l];
                action[l] += (x - point[k]) * gains[k];
                homing[l] += (x - s->mean_state[k]) * s->home_gains[a][k];
            }
        }
        EACH_OF(l, 16) {
            action[l] = clip(action[l] * follows_plan_table[l] + homing[l] * goes_home_table[l], 1.0f);
            s->probe[SENSORS + a][l] = action[l] + (s->held[a][l] - action[l]) * holding[l];
        }
    }
}

/* How much of the remaining merit goes to the return that ends at time t. */
static real share_at(const state *s, int32_t t) {
    if (t == HORIZON) return 1.0f;
    const real share = modulo(t + s->clock, LOOK_PERIOD) == 0 ? HANDOVER * trust(s) : 0.0f;
    return share > LEAST_SHARE ? share : 0.0f;
}

/* Run all lanes from `here`, which is `shift` steps into the last plan. Return the best. */
static int32_t roll_out(state *s, int32_t shift) {
    start_lanes(s, s->here);
    EACH_OF(l, 16) s->merit[l] = zeros_table[l];
    real discount = 1.0f;
    real left = 1.0f;
    for (int32_t t = 0; t < HORIZON; t++) {
        steer_lanes(s, t, lesser(t + shift, HORIZON - 1));
        UNROLLED for (int32_t i = 0; i < INPUTS; i++) EACH_OF(l, 16) s->paths[t * INPUTS + i][l] = s->probe[i][l];
        advance_lanes(s, ticks_in(s, t), discount);
        discount *= discount_over(s, ticks_in(s, t));
        const real share = left * share_at(s, t + 1);
        left -= share;
        for (int32_t lane = 0; lane < (share > 0.0f ? SIXTEEN : 0); lane++) {
            const real found = return_of(s, lane, s->worth, discount);
            s->merit[lane] += share * found;
        }
    }
    int32_t best = IDLE;
    for (int32_t lane = 0; lane < SIXTEEN; lane++) {
        if (s->merit[lane] > s->merit[best]) best = lane;
    }
    return best;
}

/* Make a lane's path the plan, with the gains of one backward pass. The value is too rough to give a gradient. */
static void sweep(state *s, int32_t lane) {
    for (int32_t k = 0; k < SENSORS; k++) EACH_OF(l, 16) s->cost_to_go[k][l] = unit_table[k][l] * s->curvature[k];
    for (int32_t t = HORIZON - 1; t > -1; t--) {
        const real kept = 1.0f - share_at(s, t + 1);
        for (int32_t k = 0; k < SENSORS; k++)
            s->cost_to_go[k][INPUTS] *= kept; /* and not the curvature, which keeps the feedback firm */
        for (int32_t i = 0; i < INPUTS; i++) s->plan[t][i] = s->paths[t * INPUTS + i][lane];
        linearise(s, s->plan[t], ticks_in(s, t));
        add_hazard_slope(s, s->plan[t], ticks_in(s, t));
        back_up(s, s->plan[t], ticks_in(s, t), s->cost_to_go, s->plan_gains, t * ACTUATORS);
    }
}

/* `ticks_gone` since the last improvement is 0 or 1. */
static void improve_plan(state *s, int32_t ticks_gone) {
    s->phase += ticks_gone;
    const int32_t shift = (int32_t)(s->phase >= s->pace);
    if (shift) {
        s->phase = 0;
        s->clock = (s->clock + 1) % LOOK_PERIOD;
    }
    draw_holds(s);
    const int32_t best = roll_out(s, shift);
    sweep(s, best);
}

/* ---- scaling: the range of each sensor, found from the data, and positions within it ---- */

/* Sensor k's range has changed: what was at position x is now at factor * x + shift. */
static void widened(state *s, int32_t k, real factor, real shift) {
    shrink_estimate(s, k, factor, shift);
    note_wider_range(s, k, factor, shift);
    shrink_mean(s, k, factor, shift);
    shrink_goal(s, k, factor, shift);
    shift_centers(s, k, factor, shift);
    shrink_position(s, k, factor, shift);
    shrink_plan(s, k, factor, shift);
}

/* ---- readings: which readings are believed, and the range of each sensor ---- */

/* Stretch sensor k's range to hold the reading x. */
static void widen(state *s, int32_t k, real x) {
    const real before = s->high[k] - s->low[k];
    s->low[k] = minimum(s->low[k], x);
    s->high[k] = maximum(s->high[k], x);
    if (s->high[k] - s->low[k] > TINY) {
        s->inverse_range[k] = 1.0f / (s->high[k] - s->low[k]);
        const real next_1 = state_of(s, k, s->low[k]);
        const real next_2 = state_of(s, k, s->high[k]);
        s->lowest[k] = next_1;
        s->highest[k] = next_2;
        s->zero_state[k] = clip(state_of(s, k, 0.0f), 2.0f); /* which no state passes, so it is as good as any further */
        const real factor = minimum(before * s->inverse_range[k], 1.0f);
        s->predicted[k] *= factor;
        s->change_power[k] *= factor * factor;
        widened(s, k, factor, 0.0f);
    }
}

/* Fill in `measured` from the reading, and return whether it is fit to learn from.
 *
 * `foreseen` says that `predicted` is good enough to judge it by. */
static bool screen(state *s, bool foreseen) {
    if (s->learning && s->readings_seen < FIRST_READINGS) start_ranges(s, s->reading, s->origin);
    const bool ready_ = s->readings_seen == FIRST_READINGS;
    s->believed = ready_;
    bool sound = ready_;
    for (int32_t k = 0; k < SENSORS; k++) {
        const real x = clip(s->reading[k], HUGE);
        const bool believed = ready_ && is_believed(s, k, x, foreseen);
        if (s->learning && believed && (x < s->low[k] || x > s->high[k])) widen(s, k, x);
        const real reach = believed ? REACH_ : 0.0f;
        const real now = believed ? state_of(s, k, x) : s->predicted[k];
        s->measured[k] = minimum(maximum(now, s->lowest[k] - reach), s->highest[k] + reach);
        if (!believed) s->believed = false;
        if (!believed || (s->stuck[k] && x == s->last_reading[k])) sound = false;
        s->last_reading[k] = x;
    }
    if (s->steps && !s->believed) s->glitches += 1;
    return sound;
}

/* ---- planning: planner's rule, from one transition to the next action ---- */

/* Make the state that was just encoded the last one. */
static void arrive(state *s, bool sound) {
    s->slot = 1 - s->slot;
    s->sound = sound;
    if (s->learning && s->believed) visit(s, s->slot);
}

/* Take in the first reading of an episode. The mean state stands in for a wild one. */
static void begin(state *s) {
    for (int32_t k = 0; k < SENSORS; k++) s->predicted[k] = s->mean_state[k];
    const bool sound = screen(s, false);
    keep_units(s);
    filter_state(s, false, false);
    if (s->learning) {
        clear_traces(s);
        encode(s, 1 - s->slot, s->here);
    }
    arrive(s, sound && s->learning);
}

/* Learn from the step to `measured`, and move there. The model learns only if both its ends are sound. */
static void learn(state *s, bool whole, bool foreseen, bool terminated) {
    const real reward = clip(s->reward, s->reward_peak) / s->reward_unit;
    const real smooth = note_reward(s, reward, terminated);
    if (whole) {
        note_state(s);
        fit(s, smooth, foreseen ? clip((smooth - s->predicted_reward) / (s->reward_spread + 1e-15f), 1e+06f) : 0.0f);
    }
    keep_units(s);
    if (whole && foreseen) find_pace(s);
    filter_state(s, foreseen, true);
    find_curvature(s);
    improve_home(s);
    encode(s, 1 - s->slot, s->here);
    learn_value(s, reward, terminated);
    s->steps += 1;
    upkeep(s);
}

/* Take in the outcome of the action in `here`. */
static void observe(state *s, bool terminated) {
    foresee(s);
    const bool foreseen = (real)s->steps >= WARM_UP;
    const bool sound = screen(s, foreseen);
    const bool whole = sound && s->sound;
    /* An ending is real, however wild its reading. It is judged against ordinary steps, so it cannot come first. */
    const bool usable = terminated ? s->steps > 0 : whole;
    if (s->learning && usable && !track_reward(s, s->reward, terminated)) {
        learn(s, whole, foreseen, terminated);
    } else {
        keep_units(s);
        filter_state(s, foreseen, false);
        if (s->learning) {
            clear_traces(s);
            encode(s, 1 - s->slot, s->here);
        }
    }
    arrive(s, sound && s->learning);
    if (s->learning && foreseen && s->good_endings && s->n && s->dependence < WEAK_LEAD) back_up_centre(s);
}

static real dither(state *s) {
    const real width = maximum(FIRST_DITHER * sqrtf(minimum(WARM_UP / (real)(s->steps + 1), 1.0f)), LEAST_DITHER);
    return width * (2.0f * uniform(s) - 1.0f);
}

/* Improve the plan, and put out its first action. A new episode's plan is far out, and is improved twice. */
static void choose(state *s, bool starting) {
    const bool plans = (real)s->steps >= WARM_UP;
    if (plans) {
        appraise(s);
        for (int32_t _ = 0; _ < (starting ? 2 : 1); _++) improve_plan(s, starting ? 0 : 1);
    }
    for (int32_t a = 0; a < ACTUATORS; a++) {
        real level = plans ? s->plan[0][SENSORS + a] : 0.0f;
        if (s->exploring) level += dither(s);
        put_out(s, a, level);
        s->here[SENSORS + a] = level_of(s, a, s->output[a]);
    }
}

/* One call, whose arguments have passed `check_request`. Unless it ends the episode, it leaves `output`. */
static int32_t respond(state *s, int32_t request) {
    const int32_t operation = request & OPERATION;
    if (operation == START) {
        begin(s);
    } else {
        for (int32_t a = 0; a < ((request & APPLIED) ? ACTUATORS : 0); a++)
            s->here[SENSORS + a] = level_of(s, a, s->applied[a]);
        observe(s, (request & TERMINATED) != 0);
    }
    s->pending = operation != END;
    if (s->pending) choose(s, operation == START);
    return 0;
}

/* ---- memory: the state that was exported ---- */

#define READY 1414218063

static const real trained_motion[3] = {1.0f, 1.0f, 1.0f};
static const real trained_filter_gain[3] = {1.0f, 1.0f, 1.0f};
static const real trained_shrinkage[16] = {
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f
};
static const real trained_attention_total[2] = {1.0f, 1.0f};
static const real trained_relevance[3] = {1.0f, 1.0f, 1.0f};

/* Set what follows from the saved state, in a struct that was all zeros before it was filled. */
static void complete(state *s) {
    for (int32_t i = 0; i < 128; i++) s->vacant[i] = 1e+30f;
    s->fast_fade = 1.0f;
    s->slow_fade = 1.0f;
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

void planner_init(state *s) {
    memset(s, 0, sizeof *s);
    s->rng = UINT64_C(0xdb2cd7e7b0f478be);
    s->reward_unit = 1.0f;
    LOAD(motion);
    LOAD(filter_gain);
    s->row_weight = 1.0f;
    LOAD(shrinkage);
    s->dependence = 1.0f;
    s->bending = 0.2f;
    s->pace = 1;
    s->radius = 0.0652f;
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

const real planner_low[PLANNER_ACTUATORS] = {-2.0f};
const real planner_high[PLANNER_ACTUATORS] = {2.0f};

enum request { ASK_START = 0, ASK_STEP = 1, ASK_END = 2, ASK_TERMINATED = 4, ASK_APPLIED = 8 };

static int serve(state *s, int request, const real *obs, real reward, const real *applied, real *action) {
    if (!ready(s)) return PLANNER_NOT_INITIALISED;
    if (!obs || !in_bounds(obs, PLANNER_SENSORS)) return PLANNER_BAD_READING;
    if (!in_bounds(&reward, 1)) return PLANNER_BAD_REWARD;
    if (applied && !in_bounds(applied, PLANNER_ACTUATORS)) return PLANNER_BAD_ACTION;
    if (!action && !(request & ASK_END)) return PLANNER_NO_OUTPUT;
    memcpy(s->reading, obs, sizeof s->reading);
    s->reward = reward;
    if (applied) memcpy(s->applied, applied, sizeof s->applied), request |= ASK_APPLIED;
    const int status = (int)check_request(s, request);
    if (status < 0) return status;
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    respond(s, request);
    set_float_mode(mode);
    if (action) memcpy(action, s->output, sizeof s->output);
    return PLANNER_OK;
}

int planner_start(state *s, const real *obs, real *action) { return serve(s, ASK_START, obs, 0, NULL, action); }

int planner_step(state *s, const real *obs, real reward, const real *applied, real *action) {
    return serve(s, ASK_STEP, obs, reward, applied, action);
}

int planner_end(state *s, const real *obs, real reward, bool terminated, const real *applied) {
    return serve(s, terminated ? ASK_END | ASK_TERMINATED : ASK_END, obs, reward, applied, NULL);
}

/* ---- dump: the state as little-endian bytes, which oaktd_fast/storage/dumps.py also reads ---- */

#define DUMP_VERSION 3
#define SIGNATURE_BYTES 8
#define IDENTITY_BYTES 8
#define SEAL_BYTES 4

/* The signature, the format's version, the two lengths, and the controller's description, compressed. */
static const uint8_t preamble[] = {
    79, 65, 75, 84, 68, 85, 77, 80, 3, 0, 0, 0, 206, 85, 0, 0, 90, 4, 0, 0, 100, 110, 108, 206, 5, 18, 24, 69, 120, 218,
    125, 86, 219, 114, 227, 40, 16, 253, 23, 61, 123, 93, 146, 108, 103, 50, 254, 138, 125, 159, 74, 81, 88, 194, 18,
    101, 4, 42, 64, 118, 50, 83, 249, 247, 61, 13, 72, 66, 78, 118, 242, 226, 112, 232, 123, 159, 110, 244, 167, 24,
    173, 184, 202, 247, 226, 92, 140, 138, 107, 45, 108, 177, 43, 120, 39, 180, 7, 242, 239, 130, 152, 139, 19, 246,
    206, 189, 52, 154, 185, 145, 55, 162, 56, 255, 41, 252, 199, 136, 223, 226, 98, 222, 33, 225, 122, 78, 167, 95, 135,
    183, 79, 24, 104, 254, 34, 169, 204, 3, 114, 255, 212, 251, 242, 109, 87, 244, 178, 235, 113, 138, 135, 54, 201, 93,
    149, 225, 254, 80, 23, 176, 228, 132, 247, 82, 119, 142, 172, 244, 198, 202, 223, 70, 23, 231, 67, 189, 43, 58, 62,
    12, 188, 56, 151, 251, 159, 63, 119, 69, 195, 225, 73, 250, 143, 226, 92, 213, 175, 208, 106, 140, 118, 158, 107,
    31, 212, 6, 238, 39, 27, 47, 203, 240, 183, 47, 119, 197, 69, 120, 206, 188, 28, 224, 238, 101, 198, 196, 232, 164,
    66, 216, 11, 156, 131, 136, 201, 88, 242, 87, 150, 112, 104, 101, 219, 65, 166, 18, 255, 148, 47, 59, 148, 208, 116,
    86, 56, 199, 18, 12, 161, 10, 217, 72, 138, 161, 17, 25, 90, 30, 144, 209, 96, 140, 239, 145, 19, 242, 216, 31, 96,
    224, 4, 115, 162, 17, 186, 65, 132, 53, 185, 132, 187, 78, 56, 207, 6, 49, 24, 59, 135, 77, 23, 110, 224, 74, 177,
    193, 220, 131, 53, 184, 104, 122, 14, 81, 102, 169, 49, 197, 249, 68, 50, 205, 68, 125, 154, 172, 88, 35, 62, 6, 84,
    26, 23, 138, 80, 159, 202, 36, 23, 145, 148, 238, 105, 46, 140, 146, 186, 101, 153, 252, 33, 93, 52, 124, 162, 166,
    162, 48, 241, 100, 231, 32, 58, 195, 21, 163, 72, 154, 136, 156, 18, 244, 144, 173, 239, 67, 218, 40, 209, 131, 91,
    169, 99, 137, 92, 172, 197, 49, 3, 175, 188, 5, 152, 138, 49, 240, 119, 118, 17, 186, 13, 37, 42, 247, 135, 4, 205,
    105, 151, 21, 204, 89, 222, 202, 201, 177, 139, 49, 206, 7, 33, 50, 151, 192, 109, 62, 9, 236, 172, 121, 164, 104,
    202, 242, 244, 250, 186, 92, 88, 161, 56, 216, 95, 237, 79, 245, 220, 139, 118, 210, 45, 15, 237, 40, 247, 63, 234,
    31, 136, 51, 102, 18, 18, 231, 237, 29, 196, 226, 169, 161, 196, 196, 187, 68, 161, 24, 40, 24, 228, 97, 217, 91,
    208, 30, 37, 12, 145, 213, 100, 209, 201, 118, 226, 138, 142, 39, 242, 44, 148, 184, 7, 102, 172, 164, 170, 78, 57,
    62, 78, 74, 197, 88, 161, 78, 135, 37, 254, 234, 53, 36, 181, 72, 122, 169, 130, 155, 227, 137, 102, 69, 104, 166,
    140, 115, 137, 71, 87, 20, 151, 197, 52, 67, 99, 150, 88, 193, 151, 24, 62, 114, 187, 240, 230, 54, 141, 11, 4, 51,
    232, 100, 139, 90, 219, 116, 68, 147, 6, 54, 33, 185, 42, 18, 231, 42, 45, 184, 217, 74, 223, 71, 17, 242, 172, 4,
    223, 96, 229, 203, 39, 5, 73, 41, 47, 195, 140, 210, 89, 203, 63, 194, 72, 66, 222, 234, 208, 223, 95, 133, 196,
    170, 193, 236, 139, 247, 81, 97, 190, 55, 216, 56, 179, 96, 65, 236, 230, 228, 60, 166, 51, 59, 119, 74, 250, 166,
    23, 110, 35, 98, 229, 45, 34, 232, 162, 40, 118, 71, 2, 39, 55, 138, 198, 63, 129, 104, 219, 71, 230, 45, 128, 86,
    32, 253, 214, 49, 42, 109, 30, 70, 128, 217, 164, 229, 106, 100, 133, 71, 193, 111, 57, 236, 133, 29, 164, 198, 68,
    60, 7, 19, 84, 56, 165, 248, 197, 67, 92, 146, 41, 188, 195, 186, 40, 51, 4, 213, 234, 164, 222, 98, 82, 163, 113,
    142, 186, 174, 137, 161, 249, 21, 44, 10, 23, 194, 13, 141, 89, 140, 126, 1, 127, 11, 107, 16, 106, 32, 68, 142, 43,
    234, 113, 138, 119, 107, 122, 48, 113, 51, 228, 152, 184, 227, 223, 176, 18, 114, 212, 249, 169, 185, 45, 21, 38,
    36, 173, 176, 17, 209, 217, 173, 63, 103, 48, 135, 89, 73, 192, 173, 44, 162, 234, 229, 141, 184, 168, 80, 92, 214,
    241, 88, 135, 85, 87, 106, 109, 226, 115, 181, 197, 181, 9, 235, 39, 135, 30, 2, 69, 240, 110, 5, 143, 85, 50, 142,
    87, 204, 100, 49, 213, 229, 43, 61, 82, 24, 68, 22, 117, 158, 123, 252, 156, 196, 177, 162, 44, 122, 144, 250, 198,
    187, 231, 208, 129, 79, 250, 182, 225, 20, 222, 0, 207, 132, 181, 209, 233, 108, 121, 114, 88, 29, 95, 225, 56, 134,
    145, 113, 57, 126, 17, 223, 194, 15, 243, 189, 120, 162, 236, 32, 184, 254, 6, 118, 35, 245, 59, 191, 104, 5, 13,
    229, 166, 177, 68, 0, 168, 63, 83, 38, 100, 185, 188, 70, 89, 85, 222, 214, 197, 191, 9, 156, 183, 44, 206, 251,
    102, 164, 141, 249, 14, 142, 72, 90, 118, 171, 141, 4, 207, 124, 152, 97, 122, 142, 182, 77, 15, 15, 212, 55, 156,
    187, 172, 27, 103, 86, 142, 223, 48, 235, 78, 234, 185, 203, 207, 155, 181, 144, 118, 237, 170, 76, 45, 197, 64,
    102, 78, 118, 248, 66, 161, 246, 211, 7, 75, 116, 148, 202, 21, 96, 238, 61, 52, 232, 219, 9, 104, 211, 111, 226,
    232, 101, 198, 197, 103, 249, 191, 92, 49, 111, 124, 204, 63, 206, 97, 77, 116, 237, 241, 253, 147, 57, 79, 58, 225,
    229, 250, 31, 152, 185, 134, 171, 77, 215, 131, 17, 118, 225, 246, 171, 198, 242, 64, 109, 199, 191, 163, 10, 17,
    203, 151, 210, 207, 182, 28, 214, 19, 211, 198, 14, 79, 160, 207, 75, 79, 95, 36, 155, 69, 83, 7, 171, 87, 60, 176,
    253, 76, 167, 188, 154, 90, 188, 123, 22, 31, 184, 204, 76, 163, 76, 147, 15, 30, 125, 247, 102, 13, 170, 3, 67, 9,
    12, 60, 114, 155, 171, 64, 234, 222, 12, 226, 249, 174, 202, 174, 26, 179, 89, 169, 116, 243, 249, 249, 31, 223, 83,
    166, 181
};

enum kind { BOOL_FIELD, INT32_FIELD, INT64_FIELD, REAL_FIELD, RETIRED_FIELD };

/* The saved members, and then those that only earlier releases had. An integer takes 8 bytes in a dump. */
static const struct field {
    uint16_t offset, stride, columns, rows;
    uint8_t kind, limits;
} fields[] = {
    {offsetof(state, learning), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, exploring), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, pending), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, rng), 1, 1, 1, INT64_FIELD, 1},
    {offsetof(state, steps), 1, 1, 1, INT64_FIELD, 2},
    {offsetof(state, glitches), 1, 1, 1, INT64_FIELD, 2},
    {offsetof(state, strikes), 4, 4, 1, REAL_FIELD, 3},
    {offsetof(state, suspect), 4, 4, 1, REAL_FIELD, 3},
    {offsetof(state, straying), 4, 4, 1, BOOL_FIELD, 0},
    {offsetof(state, rewards_seen), 1, 1, 1, INT32_FIELD, 4},
    {offsetof(state, reward_unit), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, reward_peak), 1, 1, 1, REAL_FIELD, 3},
    {offsetof(state, terminal_strikes), 1, 1, 1, REAL_FIELD, 6},
    {offsetof(state, readings_seen), 1, 1, 1, INT32_FIELD, 7},
    {offsetof(state, low), 3, 3, 1, REAL_FIELD, 6},
    {offsetof(state, high), 3, 3, 1, REAL_FIELD, 6},
    {offsetof(state, origin), 3, 3, 1, REAL_FIELD, 6},
    {offsetof(state, inverse_range), 3, 3, 1, REAL_FIELD, 3},
    {offsetof(state, lowest), 3, 3, 1, REAL_FIELD, 8},
    {offsetof(state, highest), 3, 3, 1, REAL_FIELD, 8},
    {offsetof(state, zero_state), 3, 3, 1, REAL_FIELD, 8},
    {offsetof(state, last_reading), 3, 3, 1, REAL_FIELD, 6},
    {offsetof(state, motion), 3, 3, 1, REAL_FIELD, 9},
    {offsetof(state, evidence), 3, 3, 1, REAL_FIELD, 10},
    {offsetof(state, stuck), 3, 3, 1, BOOL_FIELD, 0},
    {offsetof(state, change_power), 3, 3, 1, REAL_FIELD, 11},
    {offsetof(state, sound), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, here), 16, 16, 1, REAL_FIELD, 8},
    {offsetof(state, filter_gain), 3, 3, 1, REAL_FIELD, 9},
    {offsetof(state, innovation), 3, 3, 1, REAL_FIELD, 8},
    {offsetof(state, noise), 3, 3, 1, REAL_FIELD, 12},
    {offsetof(state, weights), 16, 16, 41, REAL_FIELD, 13},
    {offsetof(state, factor), 2080, 2080, 1, REAL_FIELD, 14},
    {offsetof(state, row_weight), 1, 1, 1, REAL_FIELD, 15},
    {offsetof(state, term_power), 41, 41, 1, REAL_FIELD, 3},
    {offsetof(state, shrinkage), 16, 16, 1, REAL_FIELD, 9},
    {offsetof(state, shrunk), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, recent_error), 1, 1, 1, REAL_FIELD, 3},
    {offsetof(state, usual_error), 1, 1, 1, REAL_FIELD, 3},
    {offsetof(state, first_reward), 1, 1, 1, REAL_FIELD, 13},
    {offsetof(state, best_reward), 1, 1, 1, REAL_FIELD, 13},
    {offsetof(state, worst_reward), 1, 1, 1, REAL_FIELD, 13},
    {offsetof(state, reward_mean), 1, 1, 1, REAL_FIELD, 13},
    {offsetof(state, reward_spread), 1, 1, 1, REAL_FIELD, 16},
    {offsetof(state, dependence), 1, 1, 1, REAL_FIELD, 9},
    {offsetof(state, mean_state), 16, 16, 1, REAL_FIELD, 8},
    {offsetof(state, curvature), 4, 4, 1, REAL_FIELD, 17},
    {offsetof(state, wariness), 1, 1, 1, REAL_FIELD, 10},
    {offsetof(state, bad_endings), 1, 1, 1, INT32_FIELD, 18},
    {offsetof(state, good_endings), 1, 1, 1, INT32_FIELD, 18},
    {offsetof(state, ending_loss), 1, 1, 1, REAL_FIELD, 16},
    {offsetof(state, ending_gain), 1, 1, 1, REAL_FIELD, 16},
    {offsetof(state, goal), 3, 3, 1, REAL_FIELD, 8},
    {offsetof(state, goal_power), 3, 3, 1, REAL_FIELD, 19},
    {offsetof(state, bending), 1, 1, 1, REAL_FIELD, 20},
    {offsetof(state, pace), 1, 1, 1, INT32_FIELD, 21},
    {offsetof(state, phase), 1, 1, 1, INT32_FIELD, 22},
    {offsetof(state, n), 1, 1, 1, INT32_FIELD, 23},
    {offsetof(state, radius), 1, 1, 1, REAL_FIELD, 24},
    {offsetof(state, centers), 128, 128, 3, REAL_FIELD, 25},
    {offsetof(state, spacing), 128, 128, 1, REAL_FIELD, 26},
    {offsetof(state, attention_reach), 1, 1, 1, REAL_FIELD, 27},
    {offsetof(state, phi), 128, 128, 2, REAL_FIELD, 26},
    {offsetof(state, attention), 128, 128, 2, REAL_FIELD, 26},
    {offsetof(state, attention_total), 3, 2, 1, REAL_FIELD, 5},
    {offsetof(state, theta), 128, 128, 1, REAL_FIELD, 26},
    {offsetof(state, trace), 128, 128, 1, REAL_FIELD, 26},
    {offsetof(state, trace_scale), 1, 1, 1, REAL_FIELD, 28},
    {offsetof(state, theta_bar), 128, 128, 1, REAL_FIELD, 26},
    {offsetof(state, relevance), 3, 3, 1, REAL_FIELD, 29},
    {offsetof(state, gradient_power), 1, 1, 1, REAL_FIELD, 3},
    {offsetof(state, slow_norm), 1, 1, 1, REAL_FIELD, 3},
    {offsetof(state, slot), 1, 1, 1, INT32_FIELD, 0},
    {offsetof(state, position), 3, 3, 2, REAL_FIELD, 8},
    {offsetof(state, freshness), 128, 128, 1, REAL_FIELD, 9},
    {offsetof(state, next_backup), 1, 1, 1, INT32_FIELD, 23},
    {offsetof(state, clock), 1, 1, 1, INT32_FIELD, 30},
    {offsetof(state, plan), 4, 4, 32, REAL_FIELD, 8},
    {offsetof(state, plan_gains), 16, 16, 32, REAL_FIELD, 13},
    {offsetof(state, home_gains), 16, 16, 1, REAL_FIELD, 13},
    {offsetof(state, home_cost), 16, 16, 3, REAL_FIELD, 14},
};

/* The lowest and highest `rank` that a member may have. */
static const int64_t limits[][2] = {
    {0, 1},
    {INT64_MIN, INT64_MAX},
    {0, 0x4000000000000000},
    {0, 0x7f7fffff},
    {0, 2},
    {1, 0x7f7fffff},
    {-0x7f7fffff, 0x7f7fffff},
    {0, 3},
    {-0x40800000, 0x40800000},
    {0, 0x3f800000},
    {0, 0x42000000},
    {0, 0x42c80000},
    {0, 0x40800000},
    {-0x49742400, 0x49742400},
    {-0x58635fa9, 0x58635fa9},
    {0x3f800000, 0x469c4000},
    {0, 0x49742400},
    {0, 0x551184e7},
    {0, 20},
    {0, 0x42800000},
    {0x3b23d70a, 0x3f800000},
    {1, 8},
    {0, 8},
    {0, 128},
    {0x358637bd, 0x58635fa9},
    {-0x5368d4a5, 0x5368d4a5},
    {-0x749dc5ae, 0x749dc5ae},
    {0x3f800000, 0x7149f2ca},
    {0x3851b717, 0x3f800000},
    {0, 0x40c00000},
    {0, 15},
};

/* Rows of `fields`, counted from 1, in the order that a dump has them. Each list ends with 0. */
static const uint8_t orders[] = {
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
    32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60,
    61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 0
};

/* The dumps that are this controller's: the one that it writes, and then those of earlier releases. */
static const struct form {
    uint32_t mark, state_bytes, order;
} forms[] = {
    {0x6fc87561, 20828, 0},
};

#define PIECE 64

typedef struct stream {
    planner_writer writer;
    planner_reader reader;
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
        if (at == PIECE - 1 || out->offset == PLANNER_DUMP_BYTES)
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

int planner_dump_to(const state *s, planner_writer writer, void *context) {
    if (!ready(s)) return PLANNER_NOT_INITIALISED;
    stream out = {.writer = writer, .context = context};
    for (uint32_t i = 0; i < PLANNER_DUMP_BYTES - SEAL_BYTES - forms[0].state_bytes; i++)
        put(&out, i < sizeof preamble ? preamble[i] : 0, 1);
    for (const uint8_t *next = orders; *next; next++) {
        const struct field *field = &fields[*next - 1];
        for (uint32_t row = 0; row < field->rows; row++)
            for (uint32_t column = 0; column < field->columns; column++)
                put(&out, fetch((const char *)s + element_offset(field, row, column), field->kind), stored_bytes(field));
    }
    put(&out, out.crc, SEAL_BYTES);
    return out.failed ? PLANNER_IO_FAILED : PLANNER_OK;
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

/* Check a dump, and store it too unless `s` is NULL. It never reads past PLANNER_DUMP_BYTES. */
static int read_state(state *s, planner_reader reader, void *context) {
    stream in = {.reader = reader, .context = context, .end = PLANNER_DUMP_BYTES};
    for (int i = 0; i < SIGNATURE_BYTES; i++)
        if (get(&in, 1) != preamble[i]) return in.failed ? PLANNER_IO_FAILED : PLANNER_NOT_A_DUMP;
    const uint32_t version = (uint32_t)get(&in, 4);
    if (version < 1 || version > DUMP_VERSION) return PLANNER_OTHER_VERSION;
    in.end = (uint32_t)get(&in, 4);
    if (in.end < PIECE || in.end > PLANNER_DUMP_BYTES) return PLANNER_OTHER_CONTROLLER;
    const struct form *form = identify(&in, version, (uint32_t)get(&in, 4));
    if (!form && !in.failed && in.end != PLANNER_DUMP_BYTES) return PLANNER_OTHER_CONTROLLER;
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
    if (get(&in, SEAL_BYTES) != crc || in.failed) return in.failed ? PLANNER_IO_FAILED : PLANNER_DAMAGED_DUMP;
    return !form ? PLANNER_OTHER_CONTROLLER : sound ? PLANNER_OK : PLANNER_DAMAGED_DUMP;
}

/* All zeros, but for what an earlier release's dump would leave unset. */
static void blank(state *s) {
    memset(s, 0, sizeof *s);

}

int planner_restore_from(state *s, planner_reader reader, void *context) {
    const int status = s ? read_state(NULL, reader, context) : PLANNER_NOT_INITIALISED;
    if (status != PLANNER_OK) return status;
    blank(s);
    if (read_state(s, reader, context) != PLANNER_OK) {
        planner_init(s);
        return PLANNER_INTERRUPTED;
    }
    complete(s);
    return PLANNER_OK;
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

int planner_dump(const state *s, void *bytes, size_t size) {
    return bytes && size >= PLANNER_DUMP_BYTES ? planner_dump_to(s, write_memory, bytes) : PLANNER_IO_FAILED;
}

int planner_restore(state *s, const void *bytes, size_t size) {
    source from = {bytes, bytes ? size : 0};
    return planner_restore_from(s, read_memory, &from);
}

/* On AVR and the ESP8266 the constant tables are in RAM too. */
#ifdef __AVR__
#include <avr/io.h>
#if defined(RAMSTART) && RAMEND - RAMSTART + 1 < 38260
#error "This controller needs over 38260 bytes of RAM on AVR, more than this chip has. See --frozen and --ram."
#endif
#endif
#if (defined(ESP8266) || defined(ARDUINO_ARCH_ESP8266)) && 80 * 1024L < 38260
#error "This controller needs over 38260 bytes of RAM on an ESP8266, which has 80 KiB. See --frozen and --ram."
#endif
