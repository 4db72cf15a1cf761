/* ---- dictionary: which states become centres, and which centres give way to them ---- */

/* Find centre j's squared distance to its nearest neighbour, in O(nm). */
static void refresh_spacing(state *s, int j) {
    real nearest[LANES];
    EACH_LANE(l) nearest[l] = FAR;
    s->vacant[j] = FAR;
    for (int i = 0; i < s->n; i += LANES) {
        real distance2[LANES];
        EACH_LANE(l) distance2[l] = s->vacant[i + l];
        for (int k = 0; k < SENSORS; k++) {
            const real metric = s->relevance[k], x = s->centers[k][j], *center = s->centers[k] + i;
            EACH_LANE(l) {
                const real d = metric * (x - center[l]);
                distance2[l] += d * d;
            }
        }
        EACH_LANE(l) nearest[l] = minimum(nearest[l], distance2[l]);
    }
    s->vacant[j] = 0;
    s->spacing[j] = least(nearest);
}

/* The first of the centres with the smallest spacing. */
static int most_redundant(const state *s) {
    real lanes[LANES];
    EACH_LANE(l) lanes[l] = FAR;
    for (int i = 0; i < s->n; i += LANES)
        EACH_LANE(l) lanes[l] = minimum(lanes[l], s->spacing[i + l] + s->vacant[i + l]);
    const real smallest = least(lanes);
    int j = 0;
    while (j < s->n - 1 && s->spacing[j] > smallest) j++;
    return j;
}

/* MNC is a threshold on the distance to the nearest centre, which `encode` has found. */
static bool is_novel(const state *s) { return s->nearest > s->radius * s->radius; }

/* Make the position in `slot` centre j. It inherits the estimates there. */
static void place(state *s, int j, int slot) {
    const real *phi = s->phi[slot] + FIXED;
    for (int head = 0; head < HEADS; head++) {
        s->theta[head][FIXED + j] = dot(s->theta[head] + FIXED, phi, s->n);
        s->theta_mean[head][FIXED + j] = dot(s->theta_mean[head] + FIXED, phi, s->n);
        s->theta_bar[head][j] = dot(s->theta_bar[head], phi, s->n);
        s->slow_norm += magnitude(s->theta_bar[head][j]);
        s->trace[head][FIXED + j] = 0;
    }
    for (int k = 0; k < SENSORS; k++) s->centers[k][j] = s->position[slot][k];
    s->n += j == s->n;
    refresh_spacing(s, j);
}

/* Offer the encoded position in `slot` to the dictionary. Return whether it became a centre. */
static bool offer(state *s, int slot) {
    if (!is_novel(s)) return false;
    int j = s->n;
    if (j >= CAPACITY) {
        /* A full dictionary that still meets novel states is too fine for its capacity. */
        s->radius *= 1 + RADIUS_GROWTH;
        j = most_redundant(s);
        refresh_spacing(s, j);
        if (s->spacing[j] > REDUNDANCY * s->nearest) return false;
    }
    place(s, j, slot);
    return true;
}

/* Let the radius sink towards its floor, and keep spacings true as ranges and relevance move. */
static void upkeep(state *s) {
    const real lowest = MIN_RADIUS * (1 + RADIUS_BOOST * fade(s, RADIUS_TIME));
    s->radius = maximum(s->radius - s->radius * RADIUS_RELAX, lowest);
    if (s->n && s->steps % REFRESH_PERIOD == 0) refresh_spacing(s, (int)(s->steps / REFRESH_PERIOD % s->n));
}
