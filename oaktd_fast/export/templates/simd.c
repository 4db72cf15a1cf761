/* ---- simd: arithmetic that compilers turn into vector code ---- */

/* A sum is kept as LANES partial sums. That fixes the order of its additions, so that it vectorises
 * without -ffast-math. Rows are padded to whole groups of lanes. */
#if defined(__AVX__)
#define LANES 32
#elif defined(__SSE2__) || defined(__aarch64__)
#define LANES 16
#else
#define LANES 1
#endif

/* A loop over the lanes must still be a loop when the vectoriser meets it. */
#if defined(__clang__) && LANES > 1
#define EACH_LANE(l) _Pragma("clang loop unroll(disable)") for (int l = 0; l < LANES; l++)
#elif defined(__GNUC__) && __GNUC__ >= 8 && LANES > 1
#define EACH_LANE(l) _Pragma("GCC unroll 8") for (int l = 0; l < LANES; l++)
#else
#define EACH_LANE(l) for (int l = 0; l < LANES; l++)
#endif

static inline real maximum(real a, real b) { return a > b ? a : b; }
static inline real minimum(real a, real b) { return a < b ? a : b; }
static inline real clip(real x, real limit) { return minimum(maximum(x, -limit), limit); }
static inline real magnitude(real x) { return fabs@f@(x); }
static inline real root(real x) { return sqrt@f@(x); }

/* By the bits, since -ffast-math lets a compiler assume that isfinite is true. */
static inline bool finite_bits(real_bits bits) {
    return (bits >> MANTISSA_BITS & (2 * EXPONENT_BIAS + 1)) != 2 * EXPONENT_BIAS + 1;
}

/* Reductions fold the lanes in half until one is left. */
#define REDUCTION(name, combine)                                                      \
    static inline void name##_fold(real *lanes, int half) {                           \
        for (int l = 0; l < half; l++) lanes[l] = combine(lanes[l], lanes[l + half]); \
    }                                                                                 \
    static inline real name(real *lanes) {                                            \
        name##_fold(lanes, LANES / 2);                                                \
        name##_fold(lanes, LANES / 4);                                                \
        name##_fold(lanes, LANES / 8);                                                \
        name##_fold(lanes, LANES / 16);                                               \
        name##_fold(lanes, LANES / 32);                                               \
        return lanes[0];                                                              \
    }
static inline real plus(real a, real b) { return a + b; }
REDUCTION(total, plus)
REDUCTION(least, minimum)
REDUCTION(greatest, maximum)

/* 2^x for -EXPONENT_BIAS <= x <= 0, as 2^k 2^r. It is exactly 0 at the lower end. */
static inline real power_of_two(real x) {
    const int32_t biased = (int32_t)(x + (EXPONENT_BIAS + R(0.5)));
    const real r = x - (real)(biased - EXPONENT_BIAS);
    const real_bits bits = (real_bits)biased << MANTISSA_BITS;
    real power, value;
    memcpy(&power, &bits, sizeof power);
@polynomial@
    return value * power;
}

/* Decayed traces and distant features pass through the denormal range, which is slow on x86.
 * Each call flushes them to zero there, and puts the caller's mode back. */
#if defined(__SSE2__)
#include <xmmintrin.h>
static inline unsigned float_mode(void) { return _mm_getcsr(); }
static inline void set_float_mode(unsigned mode) { _mm_setcsr(mode); }
#else
static inline unsigned float_mode(void) { return 0; }
static inline void set_float_mode(unsigned mode) { (void)mode; }
#endif
