/* ---- attention, and the slow timescale that learns it ---- */

/* a = softmax(scores) and phi = k a, over what `measure` left. `attention` holds a * attention_total. */
static void attend(state *s, int slot, real falloff, real top) {
    real *restrict a = s->attention[slot], *restrict phi = s->phi[slot] + FIXED;
    real sums[LANES] = {0};
    const int n = s->n;
    /* In a loop of its own, since GCC would make a branch of a limit that arithmetic follows. */
    for (int i = 0; i < n; i += LANES) EACH_LANE(l) {
        a[i + l] = maximum(a[i + l] - top, -EXPONENT_BIAS);
        phi[i + l] = maximum(falloff * phi[i + l], -EXPONENT_BIAS);
    }
    for (int i = 0; i < n; i += LANES) EACH_LANE(l) {
        const real weight = power_of_two(a[i + l]);
        a[i + l] = weight;
        phi[i + l] = weight * power_of_two(phi[i + l]);
        sums[l] += weight;
    }
    s->attention_total[slot] = maximum(total(sums), 1);
    scale(phi, 1 / s->attention_total[slot], n);
}
#if LEARNS

static inline void find_pull(real *restrict pull, real g, const real *weights, const real *phi, real value,
                             const real *a, int n) {
    for (int i = 0; i < n; i += LANES)
        EACH_LANE(l) pull[i + l] = g * (weights[i + l] * phi[i + l] - value * a[i + l]);
}

/* theta_bar += step (phi - g phi'). Before that, leave theta_bar_i phi_i - V a_i in `pull`. */
static void descend(state *s, int head, int next_head, real value, real next_value, real g, real step) {
    const int old = s->slot, next = 1 - s->slot, n = s->n;
    value /= s->attention_total[old];
    next_value /= s->attention_total[next];
    const real *phi = s->phi[old] + FIXED, *next_phi = s->phi[next] + FIXED;
    real *weights = s->theta_bar[head], *next_weights = s->theta_bar[next_head];
    find_pull(s->pull[0], 1, weights, phi, value, s->attention[old], n);
    find_pull(s->pull[1], g, next_weights, next_phi, next_value, s->attention[next], n);
    blend(weights, 1, step, phi, n);
    blend(next_weights, 1, -step * g, next_phi, n);
}

/* grad V(s) - g grad V(s'), in O(nm): grad V = sum_i (theta_bar_i phi_i - V a_i) psi_i. */
static void attention_gradient(state *s) {
    for (int k = 0; k < SENSORS; k++) {
        const real x = s->position[s->slot][k], next_x = s->position[1 - s->slot][k], *center = s->centers[k];
        const real *pull = s->pull[0], *next_pull = s->pull[1];
        real sums[LANES] = {0};
        for (int i = 0; i < s->n; i += LANES) EACH_LANE(l) {
            const real c = center[i + l];
            sums[l] += pull[i + l] * magnitude(x - c) - next_pull[i + l] * magnitude(next_x - c);
        }
        s->gradient[k] = total(sums);
    }
}

/* 1 over the running RMS of the gradient, which makes a slow step blind to the rewards' scale. */
static real normalised_rate(state *s, real power) {
    const real share = s->gradient_power > 0 ? maximum(R(0.001), 1 / (real)(s->steps + 1)) : 1;
    s->gradient_power += share * (minimum(power, HUGE) - s->gradient_power);
    return 1 / root(s->gradient_power + R(1e-30));
}

/* Follow the gradient in the logarithm of each relevance, and keep their mean at 1. */
static void move_relevance(state *s, real error, real rate) {
    real power = 0, summed = 0;
    for (int k = 0; k < SENSORS; k++) {
        s->gradient[k] *= -error * s->relevance[k];
        power += s->gradient[k] * s->gradient[k];
    }
    const real step = rate * normalised_rate(s, power / SENSORS);
    for (int k = 0; k < SENSORS; k++) {
        const real tilted = s->gradient[k] + RELEVANCE_TILT * magnitude(s->gradient[k]);
        const real u = s->relevance[k], move = clip(step * tilted, MAX_MOVE);
        /* The small terms meet first: alone, the pull would be rounded away in a float. */
        s->relevance[k] = maximum(u + (u * move + rate * RELEVANCE_PULL * (1 - u)), RELEVANCE_FLOOR);
        summed += s->relevance[k];
    }
    for (int k = 0; k < SENSORS; k++) s->relevance[k] *= SENSORS / summed;
}

/* Put the slow weights back in their ball. */
static void project(state *s) {
    real squares = 0;
    for (int head = 0; head < HEADS; head++) squares += dot(s->theta_bar[head], s->theta_bar[head], s->n);
    s->slow_norm = root(squares);
    if (s->slow_norm > PROJECTION) {
        for (int head = 0; head < HEADS; head++) scale(s->theta_bar[head], PROJECTION / s->slow_norm, s->n);
        s->slow_norm = PROJECTION;
    }
}

/* Descend the squared TD error of the slow values, in theta_bar and in the relevance of sensors. */
static void slow_update(state *s, int head, int next_head, real reward, real discount) {
    const real *phi = s->phi[s->slot] + FIXED, *next_phi = s->phi[1 - s->slot] + FIXED;
    const real value = dot(s->theta_bar[head], phi, s->n), next_value = dot(s->theta_bar[next_head], next_phi, s->n);
    const real norm2 = dot(phi, phi, s->n) + dot(next_phi, next_phi, s->n);
    const real error = reward + discount * next_value - value, faded = slow_fade(s);
    const real step = ALPHA * faded * error / (norm2 + R(1e-6));
    descend(s, head, next_head, value, next_value, discount * RESIDUAL, step);
    if (ATTENTION_RATE > 0 && s->n > 1) { /* one centre has no gradient */
        attention_gradient(s);
        move_relevance(s, error, ATTENTION_RATE * faded);
    }
    /* By the triangle inequality, so the norm itself is seldom needed. */
    s->slow_norm += magnitude(step) * (1 + norm2);
    if (s->slow_norm > PROJECTION) project(s);
}
#endif
