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
