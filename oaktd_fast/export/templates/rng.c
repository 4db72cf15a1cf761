/* ---- rng: SplitMix64 ---- */

static uint64_t mix(uint64_t z) {
    z = (z ^ z >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ z >> 27) * UINT64_C(0x94D049BB133111EB);
    return z ^ z >> 31;
}

/* A number in (0, 1), with 23 random bits so that a float holds it exactly. */
static real uniform(state *s) {
    s->rng += UINT64_C(0x9E3779B97F4A7C15);
    return ((real)(int32_t)(mix(s->rng) >> 41) + R(0.5)) / (real)(INT32_C(1) << 23);
}
