/* ---- entry: each call checks its request in full, and only then carries it out ---- */

static bool in_bounds(const real *values, int count) {
    for (int k = 0; k < count; k++) {
        real_bits bits;
        memcpy(&bits, &values[k], sizeof bits);
        const volatile real_bits opaque = bits; /* so that the compiler cannot know it for a float's */
        if (!finite_bits(opaque)) return false;
    }
    return true;
}

static bool ready(const state *s) { return s && s->magic == READY; }

/* 0 if a request's inputs are sound, and otherwise what is wrong with them. It takes the mask in. */
static int check(state *s, const real *obs, real reward, int action, const uint8_t *mask) {
    if (!ready(s)) return OAKTD_NOT_INITIALISED;
    if (!obs || !in_bounds(obs, SENSORS)) return OAKTD_BAD_READING;
    if (!in_bounds(&reward, 1)) return OAKTD_BAD_REWARD;
    if (action < 0 || action >= ACTIONS) return OAKTD_BAD_ACTION;
    int status = mask ? OAKTD_EMPTY_MASK : OAKTD_OK;
    s->masked = mask != NULL;
    for (int a = 0; mask && a < ACTIONS; a++) {
        if (mask[a] > 1) return OAKTD_BAD_MASK;
        if (mask[a]) status = OAKTD_OK;
        s->mask[a] = mask[a];
    }
    return status;
}

/* Answer from the averaged weights, and write to scratch alone. */
static int query(state *s, const real *obs, const uint8_t *mask) {
    const int status = check(s, obs, 0, 0, mask);
    if (status < 0) return status;
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    locate(s, QUERY_SLOT, obs);
    encode(s, QUERY_SLOT);
    evaluate(s, s->theta_mean, QUERY_SLOT);
    set_float_mode(mode);
    return greedy(s);
}

int oaktd_act(oaktd_agent *s, const real *obs) { return query(s, obs, NULL); }

int oaktd_act_masked(oaktd_agent *s, const real *obs, const uint8_t *mask) { return query(s, obs, mask); }

int oaktd_q_values(oaktd_agent *s, const real *obs, real *values) {
    const int status = query(s, obs, NULL);
    if (status < 0) return status;
    for (int head = 0; head < HEADS; head++) values[head] = (s->q[head] + s->baseline) * s->reward_unit;
    return OAKTD_OK;
}

int oaktd_novelty(oaktd_agent *s, const real *obs, real *novelty) {
    const int status = query(s, obs, NULL);
    if (status < 0) return status;
    *novelty = (root(s->nearest) + overshoot(s, obs)) / s->radius;
    return OAKTD_OK;
}
#if LEARNS

int oaktd_start(oaktd_agent *s, const real *obs, const uint8_t *mask) {
    const int status = check(s, obs, 0, 0, mask);
    if (status < 0) return status;
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    s->hold = 0;
    arrive(s, obs, -1, 0, 0);
    const int action = choose(s);
    set_float_mode(mode);
    return action;
}

/* Learn from the pending action's outcome, and choose again unless `flags` end the episode. */
static int serve(state *s, const real *obs, real reward, int flags, const uint8_t *mask, int applied) {
    if (!ready(s)) return OAKTD_NOT_INITIALISED;
    if (s->action < 0) return OAKTD_NOT_STARTED;
    const int action = applied == OAKTD_AS_CHOSEN ? s->action : applied;
    int status = check(s, obs, reward, action, mask);
    if (status < 0) return status;
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    transition(s, s->action_reading, action, reward, obs, flags);
    if (flags) s->action = -1;
    else status = choose(s);
    set_float_mode(mode);
    return status;
}

int oaktd_step(oaktd_agent *s, const real *obs, real reward, const uint8_t *mask, int applied) {
    return serve(s, obs, reward, 0, mask, applied);
}

int oaktd_end(oaktd_agent *s, const real *obs, real reward, bool terminated, const uint8_t *mask, int applied) {
    return serve(s, obs, reward, terminated ? TERMINATED : TRUNCATED, mask, applied);
}
#endif
