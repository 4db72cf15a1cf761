/* ---- td: the fast timescale ---- */

#if LEARNS
typedef real weight_row[@weight_row@];
#else
typedef const real weight_row[@weight_row@];
#endif

/* q = weights . phi, for every action. */
static void evaluate(state *s, weight_row *weights, int slot) {
    for (int head = 0; head < HEADS; head++) s->q[head] = dot(weights[head], s->phi[slot], FIXED + s->n);
}
#if LEARNS

/* gamma lambda, and less after an action that the policy seldom takes. */
static real trace_decay(const state *s, int action) {
    const real *policy = s->policy[s->slot];
    real likeliest = 0;
    for (int head = 0; head < HEADS; head++) likeliest = maximum(likeliest, policy[head]);
    const real surprise = HEADS > 1 ? 1 - policy[action] / likeliest : 0;
    return GAMMA * LAM * (1 - TRACE_CUT * surprise);
}

/* The products of the last state's features with the action's weights, its trace, and themselves. */
static void recall(const state *s, int action, real *value, real *visits, real *norm2) {
    const real *phi = s->phi[s->slot];
    *value = dot(phi, s->theta[action], FIXED + s->n);
    *visits = dot(phi, s->trace[action], FIXED + s->n);
    *norm2 = dot(phi, phi, FIXED + s->n);
}

static inline void follow_trace(real *restrict theta, real step, real *restrict trace, real decay, real gain,
                                const real *restrict phi, int length) {
    for (int i = 0; i < length; i += LANES) EACH_LANE(l) {
        trace[i + l] = decay * trace[i + l] + gain * phi[i + l];
        theta[i + l] += step * trace[i + l];
    }
}

/* Q(lambda) with the step split in two: a state's value, which all actions share, and their advantages. */
static void advantage_update(state *s, int action, real error, real visits, real norm2) {
    const real decay = trace_decay(s, action), inverse = 1 / (norm2 + R(1e-6));
    const real shared = maximum(1 - VISIT_CAP * decay * visits, 0), step = fast_rate(s) * error;
    for (int head = 0; head < HEADS; head++) {
        const real gain = inverse * (shared + ADVANTAGE * ((real)(head == action) - s->policy[s->slot][head]));
        follow_trace(s->theta[head], step, s->trace[head], decay, gain, s->phi[s->slot], FIXED + s->n);
    }
}

/* Raise the action that was taken in the last state above its best rival, by a margin. */
static void imitate(state *s, int action) {
    const real *phi = s->phi[s->slot];
    const int length = FIXED + s->n;
    const real unit = maximum(minimum(s->mean_error, magnitude(s->mean_reward)), R(0.01));
    const real needed = dot(s->theta[action], phi, length) - MARGIN * unit;
    int rival = action;
    real shortfall = 0;
    for (int head = 0; head < HEADS; head++) {
        const real excess = dot(s->theta[head], phi, length) - needed;
        if (head != action && excess > shortfall) rival = head, shortfall = excess;
    }
    const real step = IMITATION_RATE * minimum(shortfall, R(1e12)) / (dot(phi, phi, length) + R(1e-6));
    blend(s->theta[action], 1, step, phi, length);
    blend(s->theta[rival], 1, -step, phi, length);
}

static void track_error(state *s, real error) {
    s->mean_error += maximum(ERROR_RATE, 1 / (real)(s->steps + 1)) * (magnitude(error) - s->mean_error);
}

/* Keep the running mean of theta that queries use. Once its window is long, steps can be skipped. */
static void average_weights(state *s) {
    const real window = 1 + minimum(AVERAGING * (real)s->steps, AVERAGING_LIMIT);
    const int period = window >= 128 ? 16 : 1;
    if ((s->steps & (period - 1)) == 0) {
        const real share = (real)period / window;
        for (int head = 0; head < HEADS; head++)
            blend(s->theta_mean[head], 1 - share, share, s->theta[head], FIXED + s->n);
    }
}
#endif
