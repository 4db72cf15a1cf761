/* ---- features: from a position to its features ---- */

/* One pass over the centres: squared distances go to `phi`, and scores in base 2 to `attention`.
 * Return the top score, and leave the least squared distance in `nearest`. */
static real measure(state *s, int slot) {
    real *restrict scores = s->attention[slot], *restrict phi = s->phi[slot] + FIXED;
    const real slope = LOG2_E * -SHARPNESS / s->radius;
    real nearest[LANES], top[LANES];
    EACH_LANE(l) nearest[l] = FAR, top[l] = -FAR;
    for (int i = 0; i < s->n; i += LANES) {
        real distance[LANES], distance2[LANES];
        EACH_LANE(l) distance[l] = distance2[l] = 0;
        for (int k = 0; k < SENSORS; k++) {
            const real metric = s->relevance[k], x = metric * s->position[slot][k], *center = s->centers[k] + i;
            EACH_LANE(l) {
                const real d = x - metric * center[l];
                distance[l] += magnitude(d);
                distance2[l] += d * d;
            }
        }
        const real *vacant = s->vacant + i;
        EACH_LANE(l) {
            const real squared = distance2[l] + vacant[l], score = slope * distance[l] - vacant[l];
            phi[i + l] = squared;
            scores[i + l] = score;
            nearest[l] = minimum(nearest[l], squared);
            top[l] = maximum(top[l], score);
        }
    }
    s->nearest = least(nearest);
    return greatest(top);
}

/* For each sensor alone, overlapping hats across its range, and then a straight line. */
static void additive_features(state *s, int slot) {
    static const real knots[KNOTS] = @knots@;
    for (int k = 0; k < FIXED / KNOTS; k++) {
        real *phi = s->phi[slot] + KNOTS * k;
        const real x = s->position[slot][k], height = s->inverse_span[k] > 0 ? ADDITIVE * s->relevance[k] : 0;
        for (int j = 0; j < KNOTS; j++) phi[j] = maximum(height * (1 - HAT_SLOPE * magnitude(x - knots[j])), 0);
        phi[KNOTS - 1] = height * LINE * x;
    }
}

/* Fill in the features of the position in `slot`, and find its nearest centre. */
static void encode(state *s, int slot) {
    const real sigma = WIDTH * s->radius;
    additive_features(s, slot);
    attend(s, slot, -R(0.5) * LOG2_E / (sigma * sigma), measure(s, slot));
}
