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
#define AHEAD 10 /* ticks over which a policy foresees its own moves */
#define AMPLE 200.0f
#define APPLIED 16
#define APPRENTICESHIP 250 /* ticks behind a baseline, at least */
#define APPROACH 0.5f /* of the way to a limit: the furthest that is aimed for in one tick */
#define BASELINE 8
#define CALM_EFFORT 30.0f /* times the usual, for the policy that serves at rest */
#define CAPACITY 6
#define CERTAIN 12.0f
#define COAST 3 /* ticks for which the model's prediction stands in for a bad reading; after that the output is held */
#define COORDINATES 2
#define CUTOFF 1.75f /* in squared spacings beyond the nearest: a centre further off gets no attention */
#define DIVERGED 1e+08f
#define DRIVEN 10
#define EFFORT 0.1f
#define ENOUGH 50.0f
#define ENOUGH_ALONE 15.0f
#define ENOUGH_LATE 20.0f /* to take over after a long wait: a slow plant with a coarse sensor never gives much */
#define FAR 1e+30f
#define FIRST_CENTRE 250 /* ticks of learning, before which the whole plant's model is too raw to seed others */
#define FIRST_NOISE 1e-06f /* at least this is assumed at first, since a coarse sensor looks perfect until it moves */
#define FIRST_STRIDE 0.02f /* the largest move on taking over */
#define FREE 1000.0f /* a freedom that restricts nothing */
#define GAIN_PROOF 30.0f /* the evidence from which the gains are learnt */
#define GROUP 16
#define HORIZON 200 /* backups at most */
#define LARGEST_ALONE 0.25f
#define LARGEST_GUIDED 0.08f
#define LEAST_NOISE 1e-09f /* as a variance */
#define LEAST_SHARE 0.2f /* of the attention, for a centre to learn */
#define LISTEN 4 /* ticks at the start, to hear the noise */
#define LONGEST 200 /* ticks between two flips */
#define LONGEST_WAIT 10000.0f
#define LONG_TENURE 10000
#define MADE_UP_NOISE 0.0002f /* added to the measurements while learning, so that a noiseless plant still gives one best model */
#define MAX_BEND 1.5f
#define MAX_LOG_GAIN 2.5f
#define MEASURED_TAPS 10
#define MEASUREMENTS 1
#define MOST_FAILURES 6
#define MOVES 10 /* tick by tick, and within that by actuator */
#define PACKED 768
#define PAUSE 40 /* ticks without learning after a fault, while the history still holds it */
#define PROBATION 100 /* ticks behind the baseline after handing back; it doubles each time */
#define REACH 2.5f /* of each coordinate of the operating point */
#define RESPITE 1000 /* ticks */
#define ROOT_DISCOUNT 0.99f
#define SENSOR_TERMS 5 /* the first of them */
#define SETTLED 0.001f
#define SLOPES 3
#define SMALLEST 0.002f
#define SPACING 0.4f
#define STATES 33 /* the history, and then the errors */
#define STUCK 8.0f
#define SURPRISE 4.0f /* when the errors' variance grows by more than this, the plant has changed */
#define SWEEPS 3
#define TAPS 32
#define TERMS 5
#define TRIAL 300 /* ticks in charge, after which probing stops anyway */
#define WHOLE 0 /* the whole plant's model; that of centre c is c + 1 */
#define WIDTH 32
#define YOUTH 200 /* ticks of learning during which the model changes quickly */
static const real prior_table[32] = {
    0.2f, 0.15f, 0.1125f, 0.084375f, 0.0430708f, 0.0143569335f, 0.0043604737f, 0.0013515244f, 0.00045050812f,
    0.00015016938f, 0.1f, 0.093f, 0.08649f, 0.0804357f, 0.0748052f, 0.069568835f, 0.06469902f, 0.060170088f,
    0.05595818f, 0.05204111f, 0.04839823f, 0.045010354f, 0.04185963f, 0.038929455f, 0.036204394f, 0.033670086f,
    0.03131318f, 0.007997425f, 0.0020790258f, 0.000598535f, 0.00015440551f, 4.2547297e-05f
};
static const real low_table[1] = {0.0f};
static const real high_table[1] = {100.0f};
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
static const real span_table[1] = {60.0f};
static const real term_prior_table[16] = {
    0.3f, 0.2f, 0.2f, 0.3f, 0.03f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f
};
static const real lowest_table[1] = {-1e+30f};
static const real highest_table[1] = {1e+30f};
static const real rate_table[1] = {1e+30f};

/* ---- vectors: arithmetic on rows that end in zeros up to a multiple of 16, which keeps them small enough for a microcontroller ---- */

/* Set exactly `length` numbers. */
static inline void fill(real *row, real value, int32_t length) {
    for (int32_t k = 0; k < length; k++) row[k] = value;
}

/* x, held between two ends. NaN becomes `low`. */
static inline real bounded(real x, real low, real high) {
    return minimum(maximum(x, low), high);
}

/* y = keep * y + gain * x. */
static inline void blend(real *y, real keep, real gain, const real *x, int32_t length) {
    if (LANES > GROUP) {
        for (int32_t k = 0; k < length; k++) y[k] = keep * y[k] + gain * x[k];
    } else {
        UNROLLED for (int32_t i = 0; i < length; i += LANES) EACH_LANE(l) y[i + l] = keep * y[i + l] + gain * x[i + l];
    }
}

static inline void assign(real *target, const real *source_, int32_t length) {
    if (LANES > GROUP) {
        for (int32_t k = 0; k < length; k++) target[k] = source_[k];
    } else {
        UNROLLED for (int32_t i = 0; i < length; i += LANES) EACH_LANE(l) target[i + l] = source_[i + l];
    }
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

/* Give weight k its prior again, apart from all the others. */
static inline void release(real *factor, real *diagonal, const real *prior, int32_t size, int32_t k) {
    fill(factor + GROUP * ((k >> 4) + 1) * (k - 8 * (k >> 4)), 0.0f, k);
    for (int32_t j = k + 1; j < size; j++) (factor + GROUP * ((j >> 4) + 1) * (j - 8 * (j >> 4)))[k] = 0.0f;
    diagonal[k] = prior[k];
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

/* Bierman's update, for an observation at the x last projected. Leave Px, by the old P, in `direction`. */
static inline void absorb(real *factor, real *diagonal, const real *image, real *direction, int32_t size, real noise) {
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

/* Multiply the covariance, but never past the prior, so that forgetting cannot wind up. */
static inline void loosen(real *diagonal, real by, const real *prior, int32_t size) {
    for (int32_t j = 0; j < size; j++) diagonal[j] = minimum(diagonal[j] * by, prior[j]);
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

/* Wald's statistic for the weights in this stretch, which must be the last ones still in `rest`. */
static inline real peel(const real *factor, const real *diagonal, real *rest, int32_t first, int32_t stop) {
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
    return peel(factor, diagonal, rest, first, size);
}

/* ---- signals: a regulator's settings and signals, what Python can ask of it, and the checks that come before any change ---- */

/* Where a value lies in actuator j's range, from 0 to 1. */
static real share(const state *s, int32_t j, real value) {
    (void)s;
    return minimum(maximum((value - low_table[j]) / (high_table[j] - low_table[j]), 0.0f), 1.0f);
}

/* ---- history: the past, as the states of orthonormal filters that take in each signal's changes ---- */

static int32_t actuator_bank(const state *s, int32_t j) {
    (void)s;
    return DRIVEN + j * ACTUATOR_TAPS;
}

/* Advance one bank by a tick. */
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

/* The transpose of `push`: weights on a bank become weights on it a tick earlier. Return that on the change. */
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

/* ---- moves: the actuators ---- */

static void note_values(state *s, const real *values) {
    for (int32_t j = 0; j < ACTUATORS; j++) s->had[j] = bounded(values[j], low_table[j], high_table[j]);
}

/* What the plant feels of a level. The slope is 1 in the middle, and `bend` tilts it. */
static real curve(const state *s, int32_t j, real level) {
    return (level - 0.5f) / (1.0f - s->bend[j] * (level - 0.5f));
}

/* Complete the history with the values that the actuators had during the last tick. */
static void remember_moves(state *s) {
    s->moved = 0.0f;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real level = share(s, j, s->had[j]);
        const real now = curve(s, j, level);
        const real before = curve(s, j, s->level[j]);
        blend(s->history, 1.0f, now - before, inlet_table[j], TAPS);
        if (s->learning) push(s, s->shadow, actuator_bank(s, j), ACTUATOR_TAPS, now * now - before * before);
        s->moved += (level - s->level[j]) * (level - s->level[j]);
        s->level[j] = level;
        s->habit[j] += 0.02f * (level - s->habit[j]);
        s->point[MEASUREMENTS + j] += 0.2f * (2.0f * level - 1.0f - s->point[MEASUREMENTS + j]);
    }
}

/* Take the actuators to have long been where they are. */
static void rest(state *s) {
    s->moved = 0.0f;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        s->level[j] = share(s, j, s->had[j]);
        s->point[MEASUREMENTS + j] = 2.0f * s->level[j] - 1.0f;
    }
}

static void age_moves(state *s) {
    for (int32_t j = 0; j < ACTUATORS; j++) push(s, s->history, actuator_bank(s, j), ACTUATOR_TAPS, 0.0f);
}

/* After `rest`. An output left over from before a restart may be far from rest, so count it as a fresh move. */
static void resume(state *s, bool known) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        if (known) s->habit[j] = s->level[j];
        s->level[j] = s->habit[j];
    }
    remember_moves(s);
    age_moves(s);
}

/* Set an output, within its rate and its range. A NaN leaves the actuator where it is. */
static void put_out(state *s, int32_t j, real value) {
    real last = s->had[j];
    if (value == value) last = bounded(value, last - rate_table[j], last + rate_table[j]);
    s->output[j] = bounded(last, low_table[j], high_table[j]);
}

static real uncurve(const state *s, int32_t j, real felt) {
    return 0.5f + felt / (1.0f + s->bend[j] * felt);
}

/* ---- readings: from raw readings to changes and an operating point, with error codes and spikes left out ---- */

/* How far a measurement strays by noise and coarseness alone. */
static real noise_band(const state *s) {
    return 3.0f * sqrtf(s->noise) + s->grain;
}

/* Find each measurement's change. A jump that the model cannot explain is not believed until it lasts. */
static void screen(state *s, real tolerance) {
    real weight = -1.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        s->change[i] = (s->measured[i] - s->believed[i]) / span_table[i];
        if (magnitude(s->change[i] - s->expected[i]) <= tolerance + 3.0f * magnitude(s->expected[i])) {
            s->believed[i] = s->measured[i];
        } else {
            /* An error code repeats exactly, and usually lies far from where the loop works. */
            const bool far = minimum(magnitude(s->change[i]), magnitude(s->measured[i] - s->setpoint[i]) / span_table[i]) > 1.0f;
            if (s->measured[i] == s->raw[i]) {
                weight = maximum(weight, far ? 0.0f : 0.03f);
            } else {
                weight = maximum(weight, far ? 0.03f : 0.75f);
            }
            s->change[i] = s->blind < COAST ? s->expected[i] : 0.0f;
            s->believed[i] += s->change[i] * span_table[i];
        }
        s->raw[i] = s->measured[i];
    }
    if (weight >= 0.0f) {
        s->glitches += 1;
        s->pause = PAUSE;
        s->doubt += weight;
        s->blind = lesser(s->blind + 1, COAST + 1);
    }
    if (weight < 0.0f || s->doubt >= 3.0f) {
        s->doubt = 0.0f;
        s->blind = 0;
        for (int32_t i = 0; i < MEASUREMENTS; i++) s->believed[i] = s->measured[i];
    }
}

static void track_motion(state *s) {
    real square = 0.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const real size = magnitude(s->change[i]);
        if (s->learning && !s->pause && size > 0.0f && (size < s->grain || s->grain == 0.0f))
            s->grain = minimum(size, 0.02f);
        s->drift[i] = 0.98f * (s->drift[i] + s->change[i]);
        square += s->drift[i] * s->drift[i];
    }
    s->motion += 0.05f * (square / (real)MEASUREMENTS - s->motion);
}

/* Take the present readings as those of a plant at rest. */
static void prime(state *s) {
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        s->believed[i] = s->measured[i];
        s->raw[i] = s->measured[i];
        s->change[i] = 0.0f;
        s->drift[i] = 0.0f;
        if (!s->anchored) s->origin[i] = s->setpoint[i];
    }
    s->anchored = true;
    s->primed = true;
    s->blind = 0;
    s->doubt = 0.0f;
}

/* The operating point lies part of the way to the setpoint, since the plant is about to cross that stretch. */
static void remember_measurements(state *s) {
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        push(s, s->history, i * MEASURED_TAPS, MEASURED_TAPS, s->change[i]);
        const real ahead = 0.65f * s->believed[i] + 0.35f * minimum(maximum(s->setpoint[i], lowest_table[i]), highest_table[i]);
        s->point[i] = clip(3.0f * (ahead - s->origin[i]) / span_table[i], REACH);
    }
}

static void remember_sensors(const state *s) {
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

/* ---- stuck: an actuator that is stuck, or a sensor that is frozen, must not teach the model that the plant has no gain ---- */

/* Pause learning while the measurements show under a quarter of the effect that the moves should have. */
static void watch_for_sticking(state *s) {
    if (!s->proven || s->uncertainty > 0.0f || s->steps < 500) return;
    const real odds = (0.25f * s->power - s->agreement) / (2.0f * s->noise + 0.1f * s->power);
    s->deadness = bounded(s->deadness + bounded(odds, -4.0f, 2.0f), 0.0f, CERTAIN);
    if (s->respite) {
        s->respite -= 1;
    } else if (s->deadness > STUCK) {
        s->pause = PAUSE;
        s->stuck_ticks = lesser(s->stuck_ticks + 1, RESPITE);
        s->stuck_power += s->power;
        s->stuck_agreement += s->agreement;
        const real chance = 3.0f * sqrtf(s->stuck_power * s->noise);
        if (s->stuck_ticks > 50 && magnitude(s->stuck_agreement) > 0.1f * s->stuck_power + chance)
            s->respite = RESPITE; /* the plant does answer, only not as it did */
    } else if (!s->pause) {
        s->stuck_ticks = 0;
        s->stuck_power = 0.0f;
        s->stuck_agreement = 0.0f;
    }
}

/* ---- relevance: the slow timescale ---- */

static void track_spread(state *s) {
    const real rate = maximum(1.0f / (real)s->steps, 0.001f);
    for (int32_t k = 0; k < COORDINATES; k++) {
        const real offset = s->point[k] - s->mean[k];
        s->mean[k] += rate * offset;
        s->spread[k] += rate * (offset * offset - s->spread[k]);
    }
}

/* A Newton step for all the slopes at once, along the `direction` of the whole plant's own update. */
static void learn_slopes(state *s) {
    const real rate = maximum(2.0f / (real)s->steps, 0.001f);
    real norm = s->weighing + s->leverage;
    for (int32_t k = 0; k < SLOPES; k++) {
        s->standard[k] = k < COORDINATES ? (s->point[k] - s->mean[k]) / sqrtf(s->spread[k] + 0.02f) : 1.0f;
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
            blend(s->slope[k * MEASUREMENTS + i], 0.999f, 2.0f * s->standard[k] * error / norm, s->direction, TAPS);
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
    const real luck = 0.5f * maximum(s->benefit[COORDINATES], 0.0f) + 1.0f / sqrtf(minimum((real)s->steps, 2000.0f));
    const real ripeness = bounded((real)s->steps / 300.0f - 1.0f, 0.0f, 1.0f);
    real most = 0.0f;
    real presumed = 0.0f;
    for (int32_t k = 0; k < COORDINATES; k++) {
        const real by_slope = 2.0f * (s->benefit[k] - luck) / (s->usual_power + 0.1f);
        s->shift[k] = ripeness * minimum(maximum(by_slope, gain_variance(s, k)), 99.0f);
        most = maximum(most, s->shift[k]);
        presumed = maximum(presumed, s->presumption[k]);
    }
    for (int32_t k = 0; k < COORDINATES; k++) {
        s->relevance[k] = sqrtf(maximum(s->shift[k] - 0.2f * most, 0.0f));
        const real variance = maximum(maximum(s->shift[k], s->presumption[k]) - 0.2f * maximum(most, presumed), 0.0f);
        s->metric[k] = variance / (s->spread[k] + 0.001f);
    }
}

static void learn_relevance(state *s) {
    track_spread(s);
    if (s->steps > 100) learn_slopes(s);
    if ((s->steps & 3) == 2) rank_(s);
}

/* ---- gains: how each actuator's gain varies with the operating point ---- */

static void fill_terms(state *s, const real *point, real size) {
    s->term[0] = size;
    for (int32_t k = 0; k < COORDINATES; k++) {
        s->term[1 + 2 * k] = size * point[k];
        s->term[2 + 2 * k] = size * point[k] * point[k];
    }
}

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
    const real size = sqrtf(square) + 1e-12f;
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
    const real wander = diagonal[0] + 1e-05f + 0.001f * minimum(maximum(s->recent_noise / s->noise - 20.0f, 0.0f), 10.0f);
    loosen(diagonal, 1.001f, term_prior_table, TERMS);
    diagonal[0] = minimum(wander, term_prior_table[0]);
    real size;
    real error;
    pose_gain(s, j, &size, &error);
    const real variance = project(factor, diagonal, s->term, s->term_image, TERMS);
    real noise = 10.0f * (s->noise + s->leverage + 0.2f * s->recent_noise) + 0.1f * size * size;
    noise *= 1.0f + 0.3f * error * error / (noise + 4.0f * variance);
    absorb(factor, diagonal, s->term_image, s->term_direction, TERMS, noise);
    blend(omega, 1.0f, clip(error, 3.0f * (size + sqrtf(noise))) / (noise + variance), s->term_direction, TERMS);
    const int32_t own = 1 + 2 * (MEASUREMENTS + j);
    omega[own] = clip(omega[own], MAX_BEND);
}

/* A change of gain that lasts passes into the whole plant's model, which leaves predictions as they are. */
static void fold_constant(state *s, int32_t j) {
    const real part = 0.008f * clip(s->omega[j][0], MAX_LOG_GAIN);
    s->omega[j][0] -= part;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        real *theta = s->theta[WHOLE * MEASUREMENTS + i];
        for (int32_t tap = actuator_bank(s, j); tap < actuator_bank(s, j + 1); tap++) theta[tap] *= 1.0f + part;
    }
}

/* Keep of each weight only what stands out from its standard error. */
static void judge_gain(state *s, int32_t j) {
    const real *omega = s->omega[j];
    const real *factor = s->term_factor[j];
    const real *diagonal = s->term_diagonal[j];
    for (int32_t k = 1; k < TERMS; k++) {
        const real doubt = 2.0f * variance_of(factor, diagonal, TERMS, k) / (omega[k] * omega[k] + 1e-12f);
        s->sure_omega[j][k] = omega[k] * maximum(1.0f - doubt, 0.0f);
    }
    s->bend[j] = clip(s->sure_omega[j][1 + 2 * (MEASUREMENTS + j)], MAX_BEND);
    const real found = significance(factor, diagonal, omega, s->term_image, SENSOR_TERMS, TERMS) / 30.0f;
    s->conviction[j] = maximum(1.0f - 1.0f / (1.0f + found * found), 0.0f);
}

static void learn_gains(state *s) {
    if (s->proof > GAIN_PROOF) {
        for (int32_t j = 0; j < ACTUATORS; j++) {
            learn_gain(s, j);
            if ((s->steps & 3) == j) {
                fold_constant(s, j);
                judge_gain(s, j);
            }
        }
    }
}

static void loosen_gains(state *s, real by) {
    for (int32_t j = 0; j < ACTUATORS; j++) loosen(s->term_diagonal[j], by, term_prior_table, TERMS);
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
        s->uncertainty = maximum(s->uncertainty, minimum(variance - 0.03f, 1.0f));
    }
}

/* ---- models: linear models of each measurement's next change ---- */

/* Go back to the prior. Only the whole plant's model is left, and new centres will start from it. */
static void unlearn(state *s) {
    for (int32_t tap = 0; tap < TAPS; tap++) release(s->factor[WHOLE], s->diagonal[WHOLE], prior_table, TAPS, tap);
    for (int32_t i = 0; i < MEASUREMENTS; i++) fill(s->theta[WHOLE * MEASUREMENTS + i], 0.0f, TAPS);
    fill(s->evidence, 0.0f, ACTUATORS);
    s->proof = 0.0f;
    s->steps = 0;
    s->n = 1;
}

/* Until there is a second centre, the whole plant's model serves. */
static int32_t model_at(const state *s, int32_t centre) {
    return s->n > 1 ? centre + 1 : WHOLE;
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

static void expect(state *s) {
    assign(s->local, s->history, TAPS);
    amplify(s, s->local, s->local_gain);
    for (int32_t i = 0; i < MEASUREMENTS; i++) s->expected[i] = bounded(predict(s, i), -1.0f, 1.0f);
}

/* After `expect`: set up this tick's regression, with the made-up noise in it. */
static void pose(state *s) {
    assign(s->regressor, s->history, TAPS);
    amplify(s, s->regressor, s->gain);
    for (int32_t k = 0; k < MEASUREMENTS * MEASURED_TAPS; k++) {
        s->regressor[k] += s->shadow[k];
        s->local[k] += s->shadow[k];
    }
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const real noise = (2.0f * uniform(s) - 1.0f) * (sqrtf(3.0f) * MADE_UP_NOISE);
        s->target[i] = s->change[i] + noise - s->made_up[i];
        push(s, s->shadow, i * MEASURED_TAPS, MEASURED_TAPS, noise - s->made_up[i]);
        s->made_up[i] = noise;
    }
}

/* Find the models' errors, and how much of the prediction is the actuators' doing. */
static void appraise(state *s) {
    s->power = 0.0f;
    s->agreement = 0.0f;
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
        s->agreement += caused * (caused + s->residual[i]);
        s->miss += error * error / (real)MEASUREMENTS;
    }
}

/* At rest the readings hold no news, so there is nothing to learn and no reason to forget. */
static bool is_moving(const state *s) {
    return s->motion > 9.0f * s->noise + s->grain * s->grain;
}

/* Follow the errors' variance, and choose this tick's: large errors count for less, as a load may cause them. */
static void track_noise(state *s) {
    const real miss = s->steps > 3 ? s->miss * s->noise / (s->noise + s->leverage) : s->miss;
    s->recent_noise += 0.2f * (miss - s->recent_noise);
    const real usual = s->steps >= 10 ? minimum(miss, 9.0f * s->noise) : miss;
    s->noise += maximum(0.01f, 2.0f / (real)(s->steps + 1)) * (usual - s->noise);
    const real age = (real)s->steps / 30.0f;
    s->noise = maximum(s->noise, maximum(LEAST_NOISE + FIRST_NOISE / (1.0f + age * age), 0.04f * s->grain * s->grain));
    s->weighing = s->noise + 0.2f * s->recent_noise + 0.1f * miss + (0.003f + 1.5f * s->uncertainty) * s->power;
}

static real forgetting(const state *s) {
    return is_moving(s) ? 0.0005f + 0.2f / ((real)s->steps + 20.0f) : 0.0f;
}

/* Leaves the gain vector, before scaling, in `direction`. */
static void learn_whole(state *s) {
    s->steps += 1;
    s->leverage = project(s->factor[WHOLE], s->diagonal[WHOLE], s->regressor, s->image, TAPS);
    track_noise(s);
    absorb(s->factor[WHOLE], s->diagonal[WHOLE], s->image, s->direction, TAPS, s->weighing);
    for (int32_t i = 0; i < MEASUREMENTS; i++)
        blend(s->theta[WHOLE * MEASUREMENTS + i], 1.0f, s->residual[i] / (s->weighing + s->leverage), s->direction, TAPS);
    loosen(s->diagonal[WHOLE], 1.0f + forgetting(s), prior_table, TAPS);
}

static void learn_centre(state *s, int32_t c) {
    const int32_t model = c + 1;
    const real noise = s->weighing / s->attention[c];
    s->visits[c] = minimum(s->visits[c] + s->attention[c], 10000.0f);
    const real leverage = project(s->factor[model], s->diagonal[model], s->local, s->image, TAPS);
    absorb(s->factor[model], s->diagonal[model], s->image, s->direction, TAPS, noise);
    s->advantage[c] *= 0.998f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        real *theta = s->theta[model * MEASUREMENTS + i];
        const real error = s->target[i] - dot(theta, s->local, TAPS);
        const real better = clip((s->residual[i] * s->residual[i] - error * error) / s->weighing, 4.0f);
        s->advantage[c] = bounded(s->advantage[c] + s->attention[c] * better, -20.0f, 200.0f);
        blend(theta, 1.0f, error / (noise + leverage), s->direction, TAPS);
    }
    loosen(s->diagonal[model], 1.0f + 2.0f * s->attention[c] * forgetting(s), prior_table, TAPS);
}

/* Only the two nearest learn, and in a busy tick only one, which bounds the work. */
static void learn_centres(state *s, bool busy) {
    if (s->n > 1) {
        learn_centre(s, s->nearest);
        if (s->attention[s->second] > LEAST_SHARE && !busy) learn_centre(s, s->second);
    }
}

static void loosen_models(state *s, real by) {
    for (int32_t model = 0; model < s->n + 1; model++) loosen(s->diagonal[model], by, prior_table, TAPS);
}

/* The plant has changed, so every covariance is to grow by this factor. */
static void shaken(state *s, real by) {
    loosen_models(s, by);
    loosen_gains(s, by);
}

static void watch_for_change(state *s) {
    s->usual_noise += (s->steps >= 30 ? 0.003f : 1.0f) * (s->noise - s->usual_noise);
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
    for (int32_t j = 0; j < ACTUATORS; j++) s->evidence[j] = -0.5f * (real)ACTUATOR_TAPS * (real)MEASUREMENTS;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        assign(s->image, s->theta[WHOLE * MEASUREMENTS + i], TAPS);
        for (int32_t j = ACTUATORS - 1; j > -1; j--) {
            const int32_t first = actuator_bank(s, j);
            s->evidence[j] += peel(s->factor[WHOLE], s->diagonal[WHOLE], s->image, first, first + ACTUATOR_TAPS);
        }
    }
    s->proof = FAR;
    const real most = minimum(0.02f * (real)s->steps * (real)s->steps, 1e+09f); /* a few ticks can fit by luck */
    for (int32_t j = 0; j < ACTUATORS; j++) {
        s->evidence[j] = bounded(s->evidence[j], 0.0f, most);
        s->proof = minimum(s->proof, s->evidence[j]);
    }
}

/* The squared size of one measurement's response to a unit move of actuator j. */
static real strength(const state *s, const real *theta, int32_t j) {
    return partial_dot(theta, theta, actuator_bank(s, j), actuator_bank(s, j + 1));
}

/* ---- values: bellman backups through each centre's model, a few in every tick, and the policy that they end in ---- */

static int32_t plan_row(const state *s, int32_t policy, int32_t tick, int32_t j) {
    (void)s;
    return (policy * AHEAD + tick) * ACTUATORS + j;
}

static void state_assign(const state *s, real *target, const real *source_) {
    (void)s;
    assign(target, source_, TAPS);
    for (int32_t k = WIDTH; k < STATES; k++) target[k] = source_[k];
}

static void borrow_policy(state *s, int32_t centre, int32_t neighbour) {
    for (int32_t row = 0; row < AHEAD * ACTUATORS; row++) {
        const int32_t own = plan_row(s, centre, 0, row);
        const int32_t theirs = plan_row(s, neighbour, 0, row);
        state_assign(s, s->course[own], s->course[theirs]);
        for (int32_t j = 0; j < ACTUATORS; j++) s->leeway[own][j] = s->leeway[theirs][j];
    }
    s->lag[centre] = s->lag[neighbour];
    s->overdue[centre] = LONGEST_WAIT;
    if (s->draft_centre == centre) s->drafting = -1;
    if (s->calm_centre == centre) s->calm_centre = -1;
}

static real state_dot(const state *s, const real *x, const real *y) {
    (void)s;
    return dot(x, y, TAPS) + partial_dot(x, y, WIDTH, STATES);
}

/* A centre's own model counts as far as it has predicted better than the whole plant's. */
static void draft_model(state *s, int32_t c) {
    const real own = s->n > 1 ? bounded((s->advantage[c] - 3.0f) / 30.0f, 0.0f, 1.0f) : 0.0f;
    for (int32_t j = 0; j < ACTUATORS; j++)
        s->reach[j] = s->n > 1 ? expf(log_gain(s, j, s->centers[c]) - s->center_gain[c][j]) : 1.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        assign(s->draft_theta[i], s->theta[WHOLE * MEASUREMENTS + i], TAPS);
        amplify(s, s->draft_theta[i], s->reach);
        blend(s->draft_theta[i], 1.0f - own, own, s->theta[(c + 1) * MEASUREMENTS + i], TAPS);
    }
}

/* The weight on a squared move as the plant feels it. Thin evidence and a tight rate both raise it. */
static real cost_of_moving(const state *s, int32_t c, int32_t j) {
    const real *point = s->n > 1 ? s->centers[c] : s->point;
    const real flatness = 1.0f - 0.5f * s->bend[j] * point[MEASUREMENTS + j];
    const real inverse = flatness * flatness * expf(-(s->n > 1 ? s->center_gain[c][j] : log_gain(s, j, point)));
    const real tightness = 0.04f * (high_table[j] - low_table[j]) / rate_table[j];
    const real effort = (EFFORT + tightness * tightness) * inverse * inverse;
    real caution = 20.0f * effort;
    for (int32_t i = 0; i < MEASUREMENTS; i++) caution += 10.0f * strength(s, s->draft_theta[i], j);
    return effort + caution / (s->proof + 1.0f);
}

static void begin_draft(state *s, int32_t policy) {
    const int32_t c = policy == CAPACITY ? s->nearest : policy;
    s->drafting = policy;
    s->draft_centre = c;
    s->overdue[policy] = 0.0f;
    s->backups = 0;
    s->finished = false;
    s->draft_lag = 0.0f;
    draft_model(s, c);
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        assign(s->increment[i], s->draft_theta[i], TAPS);
        for (int32_t other = 0; other < MEASUREMENTS; other++)
            s->increment[i][WIDTH + other] = other == i ? 1.0f : 0.0f;
    }
    for (int32_t j = 0; j < ACTUATORS; j++) {
        fill(s->feedback[j], 0.0f, STATES);
        fill(s->root[j], 0.0f, ACTUATORS);
        s->root[j][j] = 1.0f / sqrtf(cost_of_moving(s, c, j) * (policy == CAPACITY ? CALM_EFFORT : 1.0f));
    }
}

/* Weights on the next state become weights on this one, after its move. */
static void through_model(state *s, real *row) {
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        s->carried[i] = pull(s, row, i * MEASURED_TAPS, MEASURED_TAPS);
        s->carried[i] += row[WIDTH + i];
    }
    for (int32_t j = 0; j < ACTUATORS; j++) pull(s, row, actuator_bank(s, j), ACTUATOR_TAPS);
    for (int32_t i = 0; i < MEASUREMENTS; i++) blend(row, 1.0f, s->carried[i], s->draft_theta[i], TAPS);
}

static void state_blend(const state *s, real *y, real keep, real gain, const real *x) {
    (void)s;
    blend(y, keep, gain, x, TAPS);
    for (int32_t k = WIDTH; k < STATES; k++) y[k] = keep * y[k] + gain * x[k];
}

/* Weights on the state after its move become weights before it. Those on a departure are left in `whitened`. */
static void through_policy(state *s, real *row) {
    for (int32_t j = 0; j < ACTUATORS; j++) s->reach[j] = dot(row, inlet_table[j], TAPS);
    for (int32_t j = 0; j < ACTUATORS; j++) {
        state_blend(s, row, 1.0f, s->reach[j], s->feedback[j]);
        s->whitened[j] = 0.0f;
        for (int32_t other = 0; other < ACTUATORS; other++) s->whitened[j] += s->root[other][j] * s->reach[other];
    }
}

/* Unroll the finished policy through its model. */
static void publish(state *s) {
    const int32_t policy = s->drafting;
    real *row = s->increment[0];
    for (int32_t j = 0; j < ACTUATORS; j++) {
        state_assign(s, row, s->feedback[j]);
        state_assign(s, s->course[plan_row(s, policy, 0, j)], row);
        for (int32_t other = 0; other < ACTUATORS; other++)
            s->leeway[plan_row(s, policy, 0, j)][other] = s->root[j][other];
        for (int32_t tick = 1; tick < AHEAD; tick++) {
            const int32_t now = plan_row(s, policy, tick, j);
            const int32_t before = plan_row(s, policy, tick - 1, j);
            through_model(s, row);
            through_policy(s, row);
            state_assign(s, s->course[now], s->course[before]);
            state_blend(s, s->course[now], 1.0f, 1.0f, row);
            for (int32_t other = 0; other < ACTUATORS; other++)
                s->leeway[now][other] = s->leeway[before][other] + s->whitened[other];
        }
    }
    s->lag[policy] = s->draft_lag;
    if (policy == CAPACITY) s->calm_centre = s->draft_centre;
    s->drafting = -1;
}

static void abandon_draft(state *s) {
    s->drafting = -1;
    s->draft_lag = 0.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) fill(s->increment[i], 0.0f, STATES);
    for (int32_t j = 0; j < ACTUATORS; j++) {
        fill(s->feedback[j], 0.0f, STATES);
        fill(s->root[j], 0.0f, ACTUATORS);
    }
}

/* Look one tick further ahead. */
static void back_up(state *s) {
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
        left += state_dot(s, row, row);
        s->draft_lag += partial_dot(row, row, WIDTH, STATES) / (real)MEASUREMENTS;
    }
    s->backups += 1;
    s->finished = left < SETTLED || s->backups > lesser_long(20 + s->steps, HORIZON);
    if (!(left < DIVERGED)) abandon_draft(s);
}

/* Work on the most overdue policy. Attention sets how quickly each falls due. */
static void improve(state *s, int32_t backups) {
    for (int32_t c = 0; c < s->n; c++) s->overdue[c] = minimum(s->overdue[c] + s->attention[c] + 0.01f, LONGEST_WAIT);
    s->overdue[CAPACITY] = minimum(s->overdue[CAPACITY] + (s->calm > 0.0f ? 0.5f : 0.01f), LONGEST_WAIT);
    if (s->drafting < 0) {
        int32_t policy = CAPACITY;
        for (int32_t c = 0; c < s->n; c++) {
            if (s->overdue[c] > s->overdue[policy]) policy = c;
        }
        begin_draft(s, policy);
    }
    if (s->finished) publish(s);
    for (int32_t _ = 0; _ < backups; _++) {
        if (s->drafting >= 0 && !s->finished) back_up(s);
    }
}

/* ---- centres: the dictionary of operating points, and the softmax attention over it ---- */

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
static int32_t spare_centre(const state *s) {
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
    return closest <= 0.3f * s->distance[s->nearest] ? spare : -1;
}

/* Start from the whole plant's model, with the confidence of 15 ticks. */
static void seed_centre(state *s, int32_t c) {
    for (int32_t i = 0; i < MEASUREMENTS; i++)
        assign(s->theta[(c + 1) * MEASUREMENTS + i], s->theta[WHOLE * MEASUREMENTS + i], TAPS);
    assign(s->factor[c + 1], s->factor[WHOLE], PACKED);
    assign(s->diagonal[c + 1], s->diagonal[WHOLE], TAPS);
    loosen(s->diagonal[c + 1], maximum(minimum((real)s->steps, 2000.0f) / 15.0f, 1.0f), prior_table, TAPS);
    for (int32_t j = 0; j < ACTUATORS; j++) s->center_gain[c][j] = log_gain(s, j, s->centers[c]);
    s->visits[c] = 0.0f;
    s->advantage[c] = 0.0f;
}

/* Place a centre at the operating point, if that is novel. Return whether one was placed. */
static bool admit(state *s) {
    if (s->n == 1) for (int32_t k = 0; k < COORDINATES; k++) s->centers[0][k] = s->mean[k];
    if (s->distance[s->nearest] <= 1.0f || s->steps <= FIRST_CENTRE) return false;
    const int32_t c = s->n < CAPACITY ? s->n : spare_centre(s);
    if (c < 0) return false;
    if (s->n == 1) seed_centre(s, 0);
    s->n = greater(s->n, c + 1);
    for (int32_t k = 0; k < COORDINATES; k++) s->centers[c][k] = s->point[k];
    seed_centre(s, c);
    borrow_policy(s, c, s->nearest);
    return true;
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
                const real age = s->visits[c] * s->visits[c] / 225.0f;
                if (s->learning) s->center_gain[c][j] += (there - s->center_gain[c][j]) / (1.0f + age * age);
                level += s->attention[c] * s->center_gain[c][j];
                rest -= s->attention[c] * there;
            }
        }
        s->local_gain[j] = s->n > 1 ? expf(level + s->conviction[j] * rest) : s->gain[j];
    }
}

/* ---- lookahead: the next move ---- */

/* Put the errors in `situation`. Near a limit it aims short, so that an overshoot would still be inside. */
static void aim(state *s) {
    const real band = noise_band(s);
    s->error = 0.0f;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const real now = s->believed[i];
        const real span = span_table[i];
        const real margin = minimum(band * span, 0.25f * highest_table[i] - 0.25f * lowest_table[i]);
        const real lowest = lowest_table[i] + margin;
        const real highest = highest_table[i] - margin;
        s->goal[i] = bounded(s->setpoint[i], lowest, highest);
        real error = clip((now - s->goal[i]) / span, 3.0f);
        s->error += error * error;
        error = maximum(clip(error, 0.05f * s->freedom), -APPROACH * maximum(highest - now, 0.0f) / span);
        s->situation[WIDTH + i] = minimum(error, APPROACH * maximum(now - lowest, 0.0f) / span);
    }
    const bool quiet = s->proven && s->error <= (real)MEASUREMENTS * band * band;
    s->calm = quiet ? minimum(s->calm + 0.02f, 1.0f) : 0.0f;
}

static void add_policy(state *s, int32_t policy, real weight) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real scale = weight / s->wary_gain[j];
        for (int32_t tick = 0; tick < AHEAD; tick++) {
            const int32_t row = plan_row(s, policy, tick, j);
            const int32_t move = tick * ACTUATORS + j;
            s->path[move] += scale * state_dot(s, s->course[row], s->situation);
            for (int32_t other = 0; other < ACTUATORS; other++)
                (s->sway[j] + (AHEAD - 1 - tick) * ACTUATORS)[other] += scale * s->leeway[row][other];
        }
    }
}

/* The moves that the policies would make. Where the gain is uncertain, it is taken to be high. */
static void foresee(state *s) {
    real wariness = 1.0f;
    if (s->uncertainty > 0.0f) {
        const real age = (real)s->tenure * ((real)s->tenure / 90000.0f);
        wariness = expf(0.3f * sqrtf(s->uncertainty) + 0.0f);
        (void)age;
    }
    for (int32_t j = 0; j < ACTUATORS; j++) s->wary_gain[j] = s->local_gain[j] * wariness;
    assign(s->situation, s->history, TAPS);
    amplify(s, s->situation, s->wary_gain);
    fill(s->path, 0.0f, MOVES);
    for (int32_t j = 0; j < ACTUATORS; j++) fill(s->sway[j], 0.0f, MOVES);
    const real calm = s->calm_centre == s->nearest ? s->calm : 0.0f;
    if (calm > 0.0f) add_policy(s, CAPACITY, calm);
    for (int32_t c = 0; c < (calm < 1.0f ? s->n : 0); c++) {
        if (s->attention[c] > 0.0f) add_policy(s, c, s->attention[c] * (1.0f - calm));
    }
}

/* Return whether the plan passes any. */
static bool find_bounds(state *s) {
    bool passes = false;
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real now = curve(s, j, s->level[j]);
        const real rate = rate_table[j] / (high_table[j] - low_table[j]);
        const real down = curve(s, j, maximum(s->level[j] - rate, 0.0f)) - now;
        const real up = curve(s, j, minimum(s->level[j] + rate, 1.0f)) - now;
        const real room = 2.0f * s->ceiling * s->freedom;
        const real bottom = curve(s, j, bounded(s->home[j] - room, 0.0f, s->level[j])) - now;
        const real top = curve(s, j, bounded(s->home[j] + room, s->level[j], 1.0f)) - now;
        for (int32_t tick = 0; tick < AHEAD; tick++) {
            const int32_t move = tick * ACTUATORS + j;
            s->least[move] = maximum(bottom, down * (real)(tick + 1));
            s->most[move] = minimum(top, up * (real)(tick + 1));
            passes |= s->path[move] < s->least[move] || s->path[move] > s->most[move];
        }
    }
    return passes;
}

static void press(state *s, int32_t tick, int32_t j, real by) {
    if (by != 0.0f) blend(s->departure, 1.0f, by, s->sway[j] + (AHEAD - 1 - tick) * ACTUATORS, (tick + 1) * ACTUATORS);
}

/* Where the plan, with its departures, has actuator j at this tick. */
static real departed(const state *s, int32_t tick, int32_t j) {
    return s->path[tick * ACTUATORS + j] + dot(s->departure, s->sway[j] + (AHEAD - 1 - tick) * ACTUATORS, (tick + 1) * ACTUATORS);
}

/* Hildreth's method: raise each bound's multiplier in turn, until the plan just meets that bound. */
static void respect_bounds(state *s) {
    fill(s->departure, 0.0f, MOVES);
    for (int32_t tick = 0; tick < AHEAD; tick++) {
        for (int32_t j = 0; j < ACTUATORS; j++) {
            const int32_t move = tick * ACTUATORS + j;
            s->pressure[move] = tick < AHEAD - 1 ? s->pressure[move + ACTUATORS] : 0.0f;
            press(s, tick, j, s->pressure[move]);
            const real *sway = s->sway[j] + (AHEAD - 1 - tick) * ACTUATORS;
            s->give[move] = (tick ? s->give[move - ACTUATORS] : 1e-12f) + partial_dot(sway, sway, 0, ACTUATORS);
        }
    }
    for (int32_t _ = 0; _ < SWEEPS; _++) {
        for (int32_t j = 0; j < ACTUATORS; j++) {
            for (int32_t tick = 0; tick < AHEAD; tick++) {
                const int32_t move = tick * ACTUATORS + j;
                const real give = s->give[move];
                const real free_ = departed(s, tick, j) - s->pressure[move] * give;
                const real pressure = clip((bounded(free_, s->least[move], s->most[move]) - free_) / give, 1e+06f);
                press(s, tick, j, pressure - s->pressure[move]);
                s->pressure[move] = pressure;
            }
        }
    }
}

/* Leave the best level of each actuator in `proposal`. */
static void look_ahead(state *s) {
    foresee(s);
    s->pressed = find_bounds(s);
    if (s->pressed) {
        respect_bounds(s);
    } else {
        fill(s->pressure, 0.0f, MOVES);
    }
    for (int32_t j = 0; j < ACTUATORS; j++) {
        real move = s->pressed ? departed(s, 0, j) : s->path[j];
        if (s->pressure[j] != 0.0f) move = s->pressure[j] > 0.0f ? s->least[j] : s->most[j];
        s->proposal[j] = uncurve(s, j, curve(s, j, s->level[j]) + minimum(s->most[j], maximum(s->least[j], move)));
    }
}

/* ---- probing: a square wave of random lengths on each actuator, just large enough to be seen, until the model is proven ---- */

/* Whether a measurement would reach a limit by drifting as far again, twice over. */
static bool nears_limit(const state *s) {
    bool near = false;
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const real ahead = s->believed[i] + 2.0f * s->drift[i] * span_table[i];
        if (magnitude(s->drift[i]) > 3.0f * sqrtf(s->noise))
            near |= s->drift[i] > 0.0f ? ahead > highest_table[i] : ahead < lowest_table[i];
    }
    return near;
}

static void size_probe(state *s, bool guided) {
    if (s->probed > 60 && !s->in_charge && s->motion < 0.0004f && s->amplitude >= s->ceiling)
        s->ceiling = guided ? minimum(s->ceiling * 1.001f, LARGEST_GUIDED) : minimum(s->ceiling * 1.01f, LARGEST_ALONE);
    const real growth = nears_limit(s) ? 0.9f : guided ? 1.05f : 1.15f;
    s->amplitude = minimum(maximum(s->amplitude, SMALLEST) * growth, s->ceiling);
    if (s->proof > 20.0f) {
        real answer = 1e-12f;
        for (int32_t j = 0; j < ACTUATORS; j++) {
            for (int32_t i = 0; i < MEASUREMENTS; i++)
                answer += strength(s, s->theta[WHOLE * MEASUREMENTS + i], j) / (real)ACTUATORS;
        }
        s->amplitude = minimum(s->amplitude, 6.0f * sqrtf(s->noise / answer));
    }
}

/* The longer a plant takes to prove, the slower it must be, so the waves lengthen. */
static void next_probe(state *s, bool guided) {
    if (s->proven || !s->learning) {
        fill(s->probe_move, 0.0f, ACTUATORS);
        fill(s->probe, 0.0f, ACTUATORS);
        return;
    }
    s->probed = lesser(s->probed + 1, 10000);
    size_probe(s, guided);
    for (int32_t j = 0; j < ACTUATORS; j++) {
        if (s->until_flip[j] <= 1) {
            s->side[j] = -s->side[j];
            s->until_flip[j] = (int32_t)(minimum(6.0f + 0.1f * (real)s->probed, (real)LONGEST) * powf(0.15f, uniform(s)) + 0.5f);
        } else {
            s->until_flip[j] -= 1;
        }
        const real probe = s->probed > LISTEN ? s->amplitude * s->side[j] : 0.0f;
        s->probe_move[j] = probe - s->probe[j];
        s->probe[j] = probe;
    }
}

/* ---- charge: who is in charge ---- */

/* What removing a unit error may cost. */
static real excuse(const state *s) {
    return 4.0f * minimum(s->lag[s->nearest], 1000.0f) + 10.0f;
}

static void earn_credit(state *s) {
    s->credit *= 1.0f - 1.2f / (excuse(s) + 30.0f);
    for (int32_t i = 0; i < MEASUREMENTS; i++) {
        const real step = clip((s->goal[i] - s->last_goal[i]) / span_table[i], 3.0f);
        s->credit += step * step * excuse(s);
        s->last_goal[i] = s->goal[i];
    }
}

/* Whether a setpoint lies past a limit, of which the baseline knows nothing. */
static bool is_limited(const state *s) {
    bool limited = false;
    for (int32_t i = 0; i < MEASUREMENTS; i++)
        limited |= s->setpoint[i] < lowest_table[i] || s->setpoint[i] > highest_table[i];
    return limited;
}

/* A cumulative sum of the cost that nothing excuses. Where the baseline would do the same, all is excused. */
static bool does_worse(state *s, real cost) {
    real apart = 0.0f;
    for (int32_t j = 0; j < ACTUATORS; j++)
        apart = maximum(apart, magnitude(share(s, j, s->baseline[j]) - s->level[j]));
    real excused = minimum(s->credit, cost);
    s->credit -= excused;
    if (apart < 0.02f || s->pause || is_limited(s)) excused = cost;
    s->debt = maximum(s->debt + cost - excused - 2.0f * s->baseline_cost - 1e-04f, 0.0f);
    return s->debt > 1.0f + 100.0f * s->baseline_cost;
}

static void hand_back(state *s) {
    s->in_charge = false;
    s->waiting = (int32_t)PROBATION << s->failures;
    s->failures = lesser(s->failures + 1, MOST_FAILURES);
    for (int32_t j = 0; j < ACTUATORS; j++) s->offset[j] = s->level[j] - share(s, j, s->baseline[j]);
}

static void take_over(state *s) {
    s->in_charge = true;
    s->stride = FIRST_STRIDE;
    s->debt = 0.0f;
    s->tenure = 0;
    s->credit += s->error * excuse(s);
    for (int32_t j = 0; j < ACTUATORS; j++) s->home[j] = bounded(s->level[j] - s->probe[j], 0.0f, 1.0f);
}

static void supervise(state *s, bool guided) {
    const real cost = s->error + EFFORT * s->moved;
    earn_credit(s);
    if (s->in_charge) {
        s->tenure = lesser(s->tenure + 1, LONG_TENURE);
        s->freedom = minimum(1.02f * s->freedom, FREE);
        if (guided && does_worse(s, cost)) hand_back(s);
    } else {
        s->baseline_ticks = lesser(s->baseline_ticks + 1, 1000);
        s->baseline_cost += (cost - s->baseline_cost) / (real)s->baseline_ticks;
        s->waiting = greater(s->waiting - 1, 0);
        bool ready_ = 0;
        if (guided) {
            s->freedom = FREE;
            const real needed = s->baseline_ticks >= 3 * APPRENTICESHIP ? ENOUGH_LATE : ENOUGH;
            ready_ = s->proof > needed && (s->waiting == 0 || is_limited(s) || nears_limit(s));
        } else {
            ready_ = s->proven || (s->proof > ENOUGH_ALONE && s->steps > 10);
        }
        if (ready_) take_over(s);
    }
    if (s->learning && (s->proof > AMPLE || (s->in_charge && s->tenure > TRIAL))) s->proven = true;
}

/* Put out the proposal. Moves are small at first, and while the evidence is thin.
 *
 * They may always go as far as the baseline would, since an unstable plant cannot wait. */
static void steer(state *s, bool guided) {
    s->stride = minimum(1.3f * s->stride, 1.0f);
    const real stride = s->proven ? s->stride : minimum(s->stride, 0.005f * (s->proof + 1.0f));
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real theirs = guided && s->tenure > 0 ? share(s, j, s->baseline[j]) - s->level[j] : 0.0f;
        real move = bounded(s->proposal[j] - s->level[j], minimum(-stride, theirs), maximum(stride, theirs));
        move = (s->proposal[j] == s->proposal[j] ? move : 0.0f) + s->probe_move[j];
        put_out(s, j, s->had[j] + move * (high_table[j] - low_table[j]));
    }
}

/* Put out the baseline, or with none stay put, and add the probe. */
static void follow(state *s, bool guided) {
    for (int32_t j = 0; j < ACTUATORS; j++) {
        const real width = high_table[j] - low_table[j];
        if (guided) {
            put_out(s, j, bounded(s->baseline[j], low_table[j], high_table[j]) + (s->probe[j] + s->offset[j]) * width);
        } else {
            put_out(s, j, s->had[j] + s->probe_move[j] * width);
        }
        s->offset[j] -= clip(s->offset[j], 0.05f);
    }
}

/* ---- regulation: regulator's rule, from one tick's readings to its output ---- */

/* Learn from the change that has just been measured. */
static void learn(state *s) {
    pose(s);
    appraise(s);
    watch_for_sticking(s);
    if (s->pause || (s->proven && !is_moving(s))) return;
    learn_whole(s);
    learn_relevance(s);
    learn_gains(s);
    const bool reviewing = s->steps < YOUTH || (s->steps & 7) == 1;
    learn_centres(s, reviewing || (s->finished && s->drafting >= 0));
    watch_for_change(s);
    if (reviewing) weigh_evidence(s);
}

/* Bring the history and the attention up to this tick. Return whether a centre was placed. */
static bool locate(state *s) {
    remember_measurements(s);
    remember_sensors(s);
    age_moves(s);
    find_gains(s);
    measure_distances(s);
    const bool novel = s->learning && !s->pause && admit(s);
    if (novel) measure_distances(s);
    attend(s);
    find_local_gains(s);
    return novel;
}

/* Take in the readings, and the actuators' values in `had`. Return whether a centre was placed. */
static bool observe(state *s) {
    if (s->primed) {
        s->pause = greater(s->pause - 1, 0);
        remember_moves(s);
        expect(s);
        screen(s, s->proven ? 0.1f + 3.0f * noise_band(s) : 0.5f);
        track_motion(s);
        if (s->learning) learn(s);
    } else {
        prime(s);
        rest(s);
    }
    return locate(s);
}

/* Many while the model changes quickly, and few while an actuator's limit makes the tick a long one. */
static int32_t backups_due(const state *s) {
    if (s->n == 1) return s->steps < 4 * YOUTH ? 12 : 4;
    return s->pressed ? 1 : 4;
}

/* One tick, whose arguments have passed `check`. It leaves `output`. */
static int32_t regulate(state *s, int32_t request) {
    const bool guided = (request & BASELINE) != 0;
    const bool first = !s->started;
    s->started = true;
    if (first && s->learning && s->steps > 0 && !s->in_charge)
        unlearn(s); /* a log that did not convince can mislead: that of a loop at rest shows the controller's inverse */
    if (request & APPLIED) {
        note_values(s, s->applied);
    } else {
        /* A plant that has a baseline has been running under it. */
        note_values(s, guided && first ? s->baseline : s->output);
    }
    const bool restarted = !s->primed;
    const bool novel = observe(s);
    if (restarted) resume(s, first || (request & APPLIED) != 0);
    for (int32_t j = 0; j < (first && !(request & APPLIED) ? ACTUATORS : 0); j++) {
        if (rate_table[j] < high_table[j] - low_table[j]) { /* which counts from `start` */
            s->had[j] = s->output[j];
        }
    }
    aim(s);
    supervise(s, guided);
    next_probe(s, guided);
    s->pressed = false;
    if (s->blind > COAST && (s->in_charge || !guided)) {
        for (int32_t j = 0; j < ACTUATORS; j++) put_out(s, j, s->had[j]);
    } else if (s->in_charge) {
        look_ahead(s);
        steer(s, guided);
    } else {
        follow(s, guided);
    }
    if (s->learning && !novel) improve(s, backups_due(s));
    return 0;
}

/* Forget the last ticks, and nothing else. */
static void restart(state *s) {
    s->primed = false;
    s->pause = 0;
    s->motion = 0.0f;
    s->calm = 0.0f;
    s->debt = 0.0f;
    s->deadness = 0.0f;
    fill(s->history, 0.0f, TAPS);
    fill(s->shadow, 0.0f, TAPS);
    fill(s->made_up, 0.0f, MEASUREMENTS);
    fill(s->pressure, 0.0f, MOVES);
}

/* ---- memory: the state that was exported ---- */

#define READY 1414218063

static const real trained_factor[224] = {
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f,
    1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f
};
static const uint8_t present_factor[672] = {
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
    0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0, 0, 128, 1, 0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64,
    0, 128, 0, 0, 1, 0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64, 0, 128, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 8, 0, 0,
    0, 16, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0, 0, 128, 0, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0,
    0, 32, 0, 0, 0, 64, 0, 0, 0, 128, 1, 0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64, 0, 128, 0, 0, 1, 0, 2, 0, 4, 0, 8, 0,
    16, 0, 32, 0, 64, 0, 128, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0,
    0, 128, 0, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0, 0, 128, 1,
    0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64, 0, 128, 0, 0, 1, 0, 2, 0, 4, 0, 8, 0, 16, 0, 32, 0, 64, 0, 128, 0, 0, 1, 0,
    0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0, 0, 128, 0, 0, 0, 0, 1, 0, 0, 0, 2, 0,
    0, 0, 4, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0, 0, 128
};
static const real trained_diagonal[7][32] = {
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
static const real trained_side[1] = {1.0f};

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

void regulator_init(state *s) {
    memset(s, 0, sizeof *s);
    s->rng = UINT64_C(0xdb2cd7e7b0f478be);
    UNPACK(factor);
    LOAD_ROWS(diagonal, 7);
    s->noise = 1e-06f;
    s->usual_noise = 1e-06f;
    UNPACK(term_factor);
    LOAD_ROWS(term_diagonal, 1);
    LOAD(gain);
    s->n = 1;
    LOAD(attention);
    LOAD(local_gain);
    s->calm_centre = -1;
    s->drafting = -1;
    s->amplitude = 0.002f;
    s->ceiling = 0.04f;
    LOAD(side);
    s->waiting = 250;
    s->freedom = 1.0f;
    s->stride = 0.02f;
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

enum given { WITH_BASELINE = 8, WITH_APPLIED = 16 };

/* 0 if a step's arguments are sound, and otherwise which is not. */
static int check(const real *measured, const real *setpoint, const real *sensors, const real *baseline,
                 const real *applied, const real *output) {
    if (!measured || !in_bounds(measured, REGULATOR_MEASUREMENTS)) return REGULATOR_BAD_MEASURED;
    if (!setpoint || !in_bounds(setpoint, REGULATOR_MEASUREMENTS)) return REGULATOR_BAD_SETPOINT;
    if (sensors ? !in_bounds(sensors, REGULATOR_SENSORS) : REGULATOR_SENSORS > 0) return REGULATOR_BAD_SENSORS;
    if (baseline && !in_bounds(baseline, REGULATOR_ACTUATORS)) return REGULATOR_BAD_BASELINE;
    if (applied && !in_bounds(applied, REGULATOR_ACTUATORS)) return REGULATOR_BAD_APPLIED;
    return output ? REGULATOR_OK : REGULATOR_NO_OUTPUT;
}

int regulator_step(state *s, const real *measured, const real *setpoint, const real *sensors, const real *baseline,
               const real *applied, real *output) {
    const int status = ready(s) ? check(measured, setpoint, sensors, baseline, applied, output) : REGULATOR_NOT_INITIALISED;
    if (status < 0) return status;
    memcpy(s->measured, measured, sizeof s->measured);
    memcpy(s->setpoint, setpoint, sizeof s->setpoint);
    if (REGULATOR_SENSORS > 0) memcpy(s->readings, sensors, sizeof s->readings);
    if (baseline) memcpy(s->baseline, baseline, sizeof s->baseline);
    if (applied) memcpy(s->applied, applied, sizeof s->applied);
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    regulate(s, (baseline ? WITH_BASELINE : 0) | (applied ? WITH_APPLIED : 0));
    set_float_mode(mode);
    memcpy(output, s->output, sizeof s->output);
    return REGULATOR_OK;
}

int regulator_reset(state *s) {
    if (!ready(s)) return REGULATOR_NOT_INITIALISED;
    restart(s);
    return REGULATOR_OK;
}

/* ---- dump: the state as little-endian bytes, which oaktd_fast/storage/dumps.py also reads ---- */

#define DUMP_VERSION 2
#define SIGNATURE_BYTES 8
#define IDENTITY_BYTES 8
#define SEAL_BYTES 4

/* The signature, the format's version, the two lengths, and the controller's description, compressed. */
static const uint8_t preamble[] = {
    79, 65, 75, 84, 68, 85, 77, 80, 2, 0, 0, 0, 78, 140, 0, 0, 58, 3, 0, 0, 47, 212, 157, 52, 213, 41, 114, 150, 120,
    218, 109, 86, 219, 142, 226, 48, 12, 253, 151, 60, 87, 43, 24, 86, 176, 226, 51, 246, 117, 180, 170, 220, 212, 109,
    173, 73, 147, 42, 23, 24, 52, 154, 127, 95, 167, 5, 38, 110, 121, 163, 199, 118, 98, 31, 219, 39, 124, 169, 201, 99,
    71, 159, 234, 172, 60, 246, 201, 64, 116, 94, 85, 10, 122, 180, 145, 177, 191, 5, 22, 48, 70, 178, 125, 80, 231, 47,
    101, 220, 85, 157, 119, 191, 118, 149, 26, 168, 31, 212, 121, 191, 155, 63, 194, 4, 86, 157, 223, 143, 252, 241,
    175, 82, 216, 117, 206, 199, 236, 183, 207, 209, 54, 56, 207, 193, 236, 102, 104, 164, 200, 63, 109, 50, 166, 82,
    30, 34, 62, 126, 135, 8, 57, 226, 61, 31, 240, 93, 41, 237, 44, 35, 54, 206, 119, 246, 64, 182, 158, 188, 115, 157,
    58, 31, 230, 235, 240, 130, 182, 134, 24, 57, 87, 114, 246, 158, 16, 231, 160, 57, 205, 252, 245, 155, 143, 240, 8,
    134, 11, 233, 140, 131, 120, 120, 203, 165, 121, 15, 183, 165, 8, 4, 111, 103, 215, 119, 69, 92, 46, 167, 236, 82,
    156, 82, 78, 64, 93, 169, 69, 85, 237, 25, 243, 194, 99, 160, 192, 116, 220, 50, 50, 31, 93, 29, 222, 24, 13, 3,
    180, 153, 18, 1, 78, 158, 70, 108, 139, 88, 176, 122, 112, 94, 64, 189, 161, 168, 7, 12, 5, 212, 160, 33, 174, 172,
    93, 101, 1, 87, 9, 56, 79, 61, 89, 137, 245, 30, 10, 136, 129, 214, 83, 183, 42, 103, 116, 11, 89, 133, 147, 75, 77,
    44, 129, 198, 144, 45, 147, 156, 32, 5, 44, 190, 115, 47, 215, 249, 45, 253, 173, 55, 105, 222, 241, 87, 217, 222,
    77, 65, 131, 193, 151, 22, 252, 140, 243, 24, 190, 48, 241, 128, 62, 18, 42, 97, 89, 202, 108, 153, 28, 149, 103,
    228, 198, 24, 166, 215, 72, 175, 1, 26, 90, 5, 54, 104, 87, 53, 198, 1, 35, 252, 52, 249, 180, 180, 185, 3, 157, 23,
    164, 128, 79, 199, 63, 153, 86, 130, 222, 89, 48, 155, 128, 16, 113, 42, 27, 110, 29, 5, 44, 249, 247, 168, 185,
    238, 122, 131, 167, 144, 192, 108, 225, 17, 90, 172, 211, 36, 115, 197, 11, 255, 180, 122, 69, 236, 125, 125, 138,
    222, 35, 180, 22, 67, 40, 177, 16, 147, 254, 168, 35, 233, 143, 50, 203, 5, 157, 220, 21, 253, 214, 25, 122, 143,
    56, 150, 205, 154, 203, 8, 19, 197, 114, 112, 220, 136, 125, 65, 224, 190, 218, 31, 243, 17, 201, 99, 253, 218, 20,
    209, 143, 245, 154, 224, 125, 245, 103, 247, 176, 109, 73, 190, 71, 246, 176, 30, 55, 22, 147, 11, 105, 49, 252, 51,
    158, 152, 37, 31, 217, 61, 222, 68, 97, 198, 77, 88, 108, 244, 210, 59, 30, 10, 150, 203, 98, 82, 14, 207, 190, 108,
    168, 25, 17, 172, 28, 188, 192, 98, 11, 173, 196, 60, 242, 56, 130, 232, 212, 219, 28, 28, 61, 105, 137, 113, 116,
    72, 227, 36, 75, 200, 6, 91, 112, 156, 71, 7, 253, 79, 67, 171, 227, 236, 114, 161, 48, 107, 238, 19, 205, 122, 212,
    242, 197, 241, 190, 74, 63, 240, 114, 66, 45, 25, 60, 206, 92, 21, 98, 91, 70, 88, 86, 82, 12, 81, 72, 4, 211, 93,
    106, 136, 113, 188, 230, 245, 171, 174, 36, 31, 10, 158, 79, 187, 234, 112, 152, 119, 20, 175, 112, 19, 120, 118,
    55, 208, 255, 196, 159, 242, 72, 93, 208, 183, 9, 37, 200, 87, 141, 117, 46, 195, 151, 211, 215, 122, 232, 162, 212,
    251, 25, 218, 122, 54, 160, 63, 146, 216, 209, 142, 44, 133, 65, 72, 247, 18, 91, 38, 244, 4, 87, 66, 177, 95, 102,
    135, 172, 246, 207, 37, 121, 90, 114, 177, 29, 98, 155, 239, 220, 24, 120, 93, 75, 85, 90, 24, 227, 226, 202, 43,
    243, 84, 228, 21, 42, 252, 118, 203, 170, 55, 242, 245, 25, 39, 126, 108, 82, 43, 180, 67, 35, 153, 59, 37, 207,
    193, 167, 22, 215, 27, 18, 201, 212, 157, 161, 73, 104, 238, 124, 131, 244, 228, 23, 90, 15, 224, 251, 146, 76, 118,
    227, 119, 90, 40, 9, 63, 242, 34, 181, 43, 208, 170, 49, 60, 102, 73, 180, 164, 99, 129, 105, 157, 40, 124, 96, 205,
    144, 215, 119, 64, 134, 195, 164, 108, 121, 146, 37, 27, 8, 177, 238, 29, 172, 94, 128, 6, 2, 63, 188, 22, 107, 237,
    130, 124, 13, 31, 134, 181, 34, 114, 55, 91, 138, 82, 77, 229, 67, 234, 186, 142, 255, 53, 149, 247, 124, 127, 255,
    7, 61, 76, 4, 70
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
    {offsetof(state, history), 32, 32, 1, REAL_FIELD, 3},
    {offsetof(state, shadow), 32, 32, 1, REAL_FIELD, 3},
    {offsetof(state, primed), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, anchored), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, glitches), 1, 1, 1, INT64_FIELD, 4},
    {offsetof(state, believed), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, raw), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, origin), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, grain), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, drift), 1, 1, 1, REAL_FIELD, 3},
    {offsetof(state, motion), 1, 1, 1, REAL_FIELD, 6},
    {offsetof(state, doubt), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, blind), 1, 1, 1, INT32_FIELD, 8},
    {offsetof(state, pause), 1, 1, 1, INT32_FIELD, 9},
    {offsetof(state, sensed), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, sensor_raw), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, sensor_origin), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, sensor_scale), 1, 1, 1, REAL_FIELD, 10},
    {offsetof(state, sensor_extent), 1, 1, 1, REAL_FIELD, 10},
    {offsetof(state, sensor_age), 1, 1, 1, INT32_FIELD, 11},
    {offsetof(state, sensor_doubt), 1, 1, 1, REAL_FIELD, 7},
    {offsetof(state, point), 2, 2, 1, REAL_FIELD, 12},
    {offsetof(state, level), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, habit), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, bend), 1, 1, 1, REAL_FIELD, 13},
    {offsetof(state, theta), 32, 32, 7, REAL_FIELD, 3},
    {offsetof(state, factor), 768, 768, 7, REAL_FIELD, 3},
    {offsetof(state, diagonal), 32, 32, 7, REAL_FIELD, 5},
    {offsetof(state, steps), 1, 1, 1, INT64_FIELD, 4},
    {offsetof(state, noise), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, recent_noise), 1, 1, 1, REAL_FIELD, 6},
    {offsetof(state, usual_noise), 1, 1, 1, REAL_FIELD, 14},
    {offsetof(state, made_up), 1, 1, 1, REAL_FIELD, 3},
    {offsetof(state, evidence), 1, 1, 1, REAL_FIELD, 6},
    {offsetof(state, proof), 1, 1, 1, REAL_FIELD, 6},
    {offsetof(state, deadness), 1, 1, 1, REAL_FIELD, 15},
    {offsetof(state, stuck_ticks), 1, 1, 1, INT32_FIELD, 16},
    {offsetof(state, stuck_power), 1, 1, 1, REAL_FIELD, 6},
    {offsetof(state, stuck_agreement), 1, 1, 1, REAL_FIELD, 3},
    {offsetof(state, respite), 1, 1, 1, INT32_FIELD, 16},
    {offsetof(state, omega), 16, 16, 1, REAL_FIELD, 3},
    {offsetof(state, sure_omega), 16, 16, 1, REAL_FIELD, 3},
    {offsetof(state, term_factor), 80, 80, 1, REAL_FIELD, 3},
    {offsetof(state, term_diagonal), 16, 16, 1, REAL_FIELD, 5},
    {offsetof(state, gain), 1, 1, 1, REAL_FIELD, 17},
    {offsetof(state, conviction), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, uncertainty), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, slope), 32, 32, 3, REAL_FIELD, 3},
    {offsetof(state, benefit), 3, 3, 1, REAL_FIELD, 3},
    {offsetof(state, usual_power), 1, 1, 1, REAL_FIELD, 6},
    {offsetof(state, mean), 2, 2, 1, REAL_FIELD, 12},
    {offsetof(state, spread), 2, 2, 1, REAL_FIELD, 18},
    {offsetof(state, relevance), 2, 2, 1, REAL_FIELD, 19},
    {offsetof(state, metric), 2, 2, 1, REAL_FIELD, 20},
    {offsetof(state, presumption), 2, 2, 1, REAL_FIELD, 21},
    {offsetof(state, n), 1, 1, 1, INT32_FIELD, 22},
    {offsetof(state, centers), 2, 2, 6, REAL_FIELD, 12},
    {offsetof(state, visits), 6, 6, 1, REAL_FIELD, 23},
    {offsetof(state, advantage), 6, 6, 1, REAL_FIELD, 24},
    {offsetof(state, center_gain), 1, 1, 6, REAL_FIELD, 12},
    {offsetof(state, attention), 6, 6, 1, REAL_FIELD, 5},
    {offsetof(state, nearest), 1, 1, 1, INT32_FIELD, 25},
    {offsetof(state, second), 1, 1, 1, INT32_FIELD, 25},
    {offsetof(state, local_gain), 1, 1, 1, REAL_FIELD, 26},
    {offsetof(state, course), 33, 33, 70, REAL_FIELD, 3},
    {offsetof(state, leeway), 1, 1, 70, REAL_FIELD, 3},
    {offsetof(state, lag), 7, 7, 1, REAL_FIELD, 27},
    {offsetof(state, overdue), 7, 7, 1, REAL_FIELD, 23},
    {offsetof(state, calm_centre), 1, 1, 1, INT32_FIELD, 28},
    {offsetof(state, drafting), 1, 1, 1, INT32_FIELD, 29},
    {offsetof(state, draft_centre), 1, 1, 1, INT32_FIELD, 25},
    {offsetof(state, backups), 1, 1, 1, INT32_FIELD, 30},
    {offsetof(state, finished), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, draft_lag), 1, 1, 1, REAL_FIELD, 27},
    {offsetof(state, draft_theta), 32, 32, 1, REAL_FIELD, 3},
    {offsetof(state, increment), 33, 33, 1, REAL_FIELD, 3},
    {offsetof(state, feedback), 33, 33, 1, REAL_FIELD, 3},
    {offsetof(state, root), 1, 1, 1, REAL_FIELD, 3},
    {offsetof(state, calm), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, pressure), 10, 10, 1, REAL_FIELD, 3},
    {offsetof(state, probed), 1, 1, 1, INT32_FIELD, 31},
    {offsetof(state, amplitude), 1, 1, 1, REAL_FIELD, 32},
    {offsetof(state, ceiling), 1, 1, 1, REAL_FIELD, 32},
    {offsetof(state, side), 1, 1, 1, REAL_FIELD, 33},
    {offsetof(state, until_flip), 1, 1, 1, INT32_FIELD, 30},
    {offsetof(state, probe), 1, 1, 1, REAL_FIELD, 33},
    {offsetof(state, in_charge), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, proven), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, started), 1, 1, 1, BOOL_FIELD, 0},
    {offsetof(state, waiting), 1, 1, 1, INT32_FIELD, 34},
    {offsetof(state, tenure), 1, 1, 1, INT32_FIELD, 31},
    {offsetof(state, freedom), 1, 1, 1, REAL_FIELD, 35},
    {offsetof(state, home), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, failures), 1, 1, 1, INT32_FIELD, 36},
    {offsetof(state, stride), 1, 1, 1, REAL_FIELD, 5},
    {offsetof(state, last_goal), 1, 1, 1, REAL_FIELD, 1},
    {offsetof(state, baseline_cost), 1, 1, 1, REAL_FIELD, 6},
    {offsetof(state, baseline_ticks), 1, 1, 1, INT32_FIELD, 16},
    {offsetof(state, credit), 1, 1, 1, REAL_FIELD, 6},
    {offsetof(state, debt), 1, 1, 1, REAL_FIELD, 6},
    {offsetof(state, offset), 1, 1, 1, REAL_FIELD, 33},
};

/* The lowest and highest `rank` that a member may have. */
static const int64_t limits[][2] = {
    {0, 1},
    {-0x7f7fffff, 0x7f7fffff},
    {INT64_MIN, INT64_MAX},
    {-0x5368d4a5, 0x5368d4a5},
    {0, 0x4000000000000000},
    {0, 0x3f800000},
    {0, 0x7149f2ca},
    {0, 0x40800000},
    {0, 4},
    {0, 40},
    {0, 0x71c9f2ca},
    {0, 2000},
    {-0x40200000, 0x40200000},
    {-0x3fc00000, 0x3fc00000},
    {0x3009705f, 0x7149f2ca},
    {0, 0x41400000},
    {0, 1000},
    {0x3c23d70a, 0x42c80000},
    {0, 0x41c80000},
    {0, 0x41200000},
    {0, 0x49742400},
    {0, 0x3e99999a},
    {1, 6},
    {0, 0x461c4000},
    {-0x41a00000, 0x43480000},
    {0, 5},
    {0x38d1b717, 0x461c4000},
    {0, 0x5368d4a5},
    {-1, 5},
    {-1, 6},
    {0, 201},
    {0, 10000},
    {0, 0x3e800000},
    {-0x3f800000, 0x3f800000},
    {0, 6400},
    {0x3f800000, 0x447a0000},
    {0, 6},
};

/* Rows of `fields`, counted from 1, in the order that a dump has them. Each list ends with 0. */
static const uint8_t orders[] = {
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
    32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60,
    61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89,
    90, 91, 92, 93, 94, 95, 96, 97, 98, 99, 100, 101, 102, 103, 104, 0
};

/* The dumps that are this controller's: the one that it writes, and then those of earlier releases. */
static const struct form {
    uint32_t mark, state_bytes, order;
} forms[] = {
    {0xcdd28adf, 35068, 0},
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
    for (const uint8_t *next = orders; *next; next++) {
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

/* On AVR the constant tables are in RAM too. */
#ifdef __AVR__
#include <avr/io.h>
#if defined(RAMSTART) && RAMEND - RAMSTART + 1 < 38833
#error "This controller needs over 38833 bytes of RAM on AVR, more than this chip has. See --frozen and --ram."
#endif
#endif
