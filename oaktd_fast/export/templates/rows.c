/* ---- rows: arithmetic on padded rows ---- */

/* One of the rows must be 0 from `length` on. */
static inline real dot(const real *x, const real *y, int length) {
    real sums[LANES] = {0};
    for (int i = 0; i < length; i += LANES) EACH_LANE(l) sums[l] += x[i + l] * y[i + l];
    return total(sums);
}

static inline void scale(real *y, real factor, int length) {
    for (int i = 0; i < length; i += LANES) EACH_LANE(l) y[i + l] *= factor;
}
#if LEARNS

/* y = keep * y + gain * x. */
static inline void blend(real *restrict y, real keep, real gain, const real *restrict x, int length) {
    for (int i = 0; i < length; i += LANES) EACH_LANE(l) y[i + l] = keep * y[i + l] + gain * x[i + l];
}
#endif
