/* ---- step: one transition, as the list of the functions that make it up ---- */

static void clear_traces(state *s) { memset(s->trace, 0, sizeof s->trace); }

/* Learn from the step between the two slots. */
static void learn(state *s, int action, real reward, bool terminated, bool wild) {
    if (s->learning && track_reward(s, reward, terminated)) {
        s->glitches += 1;
        wild = true;
    }
    evaluate(s, s->theta, 1 - s->slot);
    if (wild || !s->learning) {
        clear_traces(s);
        return;
    }
    const int best = greedy(s);
    const real discount = terminated ? 0 : GAMMA;
    real value, visits, norm2;
    recall(s, action, &value, &visits, &norm2);
    reward = clip(reward, s->reward_peak) / s->reward_unit;
    /* The baseline is taken out before the values meet it, since it can dwarf them. */
    const real surplus = reward + (discount - 1) * s->baseline;
    const real error = clip(surplus + (discount * s->q[best] - value), MAX_ERROR);
    advantage_update(s, action, error, visits, norm2);
    if (s->n && slow_turn(s)) slow_update(s, action, best, surplus, discount);
    if (s->imitating) imitate(s, action);
    track_error(s, error);
    track_baseline(s, reward, discount);
    s->steps += 1;
    average_weights(s);
    upkeep(s);
}

/* Make `reading` the last state. If `action` is not -1, learn from the step that led here. */
static void arrive(state *s, const real *reading, int action, real reward, int flags) {
    const int slot = 1 - s->slot;
    const bool terminated = flags & TERMINATED, wild = s->learning && track_ranges(s, reading);
    locate(s, slot, reading);
    encode(s, slot);
    if (action < 0) {
        clear_traces(s);
        evaluate(s, s->theta, slot);
    } else {
        /* The value of a terminal state is known, however wild its reading. */
        learn(s, action, reward, terminated, s->wild || (wild && !terminated));
    }
    if (s->learning && !wild && !terminated && offer(s, slot)) encode(s, slot);
    soften(s, slot);
    memmove(s->last_reading, reading, sizeof s->last_reading);
    s->slot = slot;
    s->wild = wild;
    s->chained = !(flags & (TERMINATED | TRUNCATED));
    s->glitches += wild;
    if (!s->chained) clear_traces(s);
}

/* Learn from one step. Traces carry over if it begins where the last one ended. */
static void transition(state *s, const real *origin, int action, real reward, const real *reading, int flags) {
    bool continues = s->chained;
    for (int k = 0; k < SENSORS; k++)
        if (origin[k] != s->last_reading[k]) continues = false;
    if (!continues) {
        const bool masked = s->masked;
        s->masked = false; /* the mask is for the state that follows */
        arrive(s, origin, -1, 0, 0);
        s->masked = masked;
    }
    arrive(s, reading, action, reward, flags);
}

/* Pick the action for the last state, and await its outcome. */
static int choose(state *s) {
    if (s->exploring) {
        s->action = explore(s);
    } else {
        evaluate(s, s->theta_mean, s->slot);
        s->action = greedy(s);
        s->hold = 0;
    }
    memcpy(s->action_reading, s->last_reading, sizeof s->action_reading);
    return s->action;
}
