/* ---- policy: from action values to an action ---- */

static bool allowed(const state *s, int action) { return !s->masked || s->mask[action]; }

/* The first of the allowed actions with the highest q. */
static int greedy(const state *s) {
    int best = 0;
    for (int action = 1; action < ACTIONS; action++)
        if (allowed(s, action) && (!allowed(s, best) || s->q[action] > s->q[best])) best = action;
    return best;
}
#if LEARNS

/* The chance of each action: a softmax of q, mixed with a uniform choice. */
static void soften(state *s, int slot) {
    real *policy = s->policy[slot], summed = 0, count = 0;
    const int best = greedy(s);
    const real coldness = 1 / (TEMPERATURE * s->mean_error + R(1e-30));
    for (int action = 0; action < ACTIONS; action++) {
        policy[action] = action == best;
        if (allowed(s, action)) {
            if (action != best && TEMPERATURE > 0)
                policy[action] = exp@f@(maximum((s->q[action] - s->q[best]) * coldness, -80));
            summed += policy[action];
            count += 1;
        }
    }
    const real epsilon = exploration_rate(s), share = (1 - epsilon) / summed, lowest = epsilon / count;
    for (int action = 0; action < ACTIONS; action++)
        if (allowed(s, action)) policy[action] = share * policy[action] + lowest;
}

/* Draw from the last state's policy, or go on repeating an earlier draw. */
static int explore(state *s) {
    if (s->hold > 0 && s->action >= 0 && allowed(s, s->action)) {
        s->hold -= 1;
        return s->action;
    }
    s->hold = 0;
    const real *policy = s->policy[s->slot];
    real draw = uniform(s);
    int chosen = 0;
    for (int action = 0; action < ACTIONS; action++) {
        if (policy[action] > 0 && draw > 0) {
            chosen = action;
            draw -= policy[action];
        }
    }
    if (uniform(s) < exploration_rate(s)) s->hold = (int32_t)minimum(1 / root(uniform(s)) - 1, MAX_HOLD);
    return chosen;
}
#endif
