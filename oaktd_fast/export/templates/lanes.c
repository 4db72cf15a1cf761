/* ---- lanes: the kernels' primitives, in a form that compilers turn into vector code ---- */

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

typedef @bits@ real_bits;
#define MANTISSA_BITS @mantissa_bits@
#define EXPONENT_BIAS @exponent_bias@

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
PRIMITIVE real magnitude(real x) { return fabs@f@(x); }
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
    const int32_t biased = (int32_t)(x + (EXPONENT_BIAS + 0.5@f@));
    const real r = x - (real)(biased - EXPONENT_BIAS);
    const real_bits bits = (real_bits)biased << MANTISSA_BITS;
    real power, value;
    memcpy(&power, &bits, sizeof power);
@polynomial@
    return value * power;
}

/* Decayed traces and distant features pass through the denormal range, which is slow on x86.
 * Each call flushes them to zero there, and puts the caller's mode back. */
#define FLUSH_DENORMALS @flush_denormals@
#if defined(__SSE2__)
static inline unsigned float_mode(void) { return _mm_getcsr(); }
static inline void set_float_mode(unsigned mode) { _mm_setcsr(mode); }
#else
static inline unsigned float_mode(void) { return 0; }
static inline void set_float_mode(unsigned mode) { (void)mode; }
#endif
