const @action_type@ oaktd_action_values[OAKTD_ACTIONS][OAKTD_ACTION_SIZE] = @action_values@;

/* 0 if a request's inputs are sound, and otherwise what is wrong with them. It takes the mask in. */
static int check(state *s, const real *obs, real reward, int action, const uint8_t *mask) {
    if (!ready(s)) return OAKTD_NOT_INITIALISED;
    if (!obs || !in_bounds(obs, OAKTD_SENSORS)) return OAKTD_BAD_READING;
    if (!in_bounds(&reward, 1)) return OAKTD_BAD_REWARD;
    if (action < 0 || action >= OAKTD_ACTIONS) return OAKTD_BAD_ACTION;
    int status = mask ? OAKTD_EMPTY_MASK : OAKTD_OK;
    s->masked = mask != NULL;
    for (int a = 0; mask && a < OAKTD_ACTIONS; a++) {
        if (mask[a] > 1) return OAKTD_BAD_MASK;
        if (mask[a]) status = OAKTD_OK;
        s->mask[a] = mask[a];
    }
    return status;
}

static int ask(state *s, const real *obs, const uint8_t *mask) {
    const int status = check(s, obs, 0, 0, mask);
    if (status < 0) return status;
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    const int action = (int)query(s, obs);
    set_float_mode(mode);
    return action;
}

int oaktd_act(oaktd_agent *s, const real *obs) { return ask(s, obs, NULL); }

int oaktd_act_masked(oaktd_agent *s, const real *obs, const uint8_t *mask) { return ask(s, obs, mask); }

int oaktd_q_values(oaktd_agent *s, const real *obs, real *values) {
    const int status = ask(s, obs, NULL);
    if (status < 0) return status;
    for (int action = 0; action < OAKTD_ACTIONS; action++) values[action] = action_value(s, action);
    return OAKTD_OK;
}

int oaktd_novelty(oaktd_agent *s, const real *obs, real *distance) {
    const int status = ask(s, obs, NULL);
    if (status < 0) return status;
    *distance = novelty(s, obs);
    return OAKTD_OK;
}
#if LEARNS

int oaktd_start(oaktd_agent *s, const real *obs, const uint8_t *mask) {
    const int status = check(s, obs, 0, 0, mask);
    if (status < 0) return status;
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    const int action = (int)begin(s, obs);
    set_float_mode(mode);
    return action;
}

/* Learn from the pending action's outcome, and choose again unless `flags` end the episode. */
static int serve(state *s, const real *obs, real reward, int flags, const uint8_t *mask, int applied) {
    if (!ready(s)) return OAKTD_NOT_INITIALISED;
    if (s->action < 0) return OAKTD_NOT_STARTED;
    const int action = applied == OAKTD_AS_CHOSEN ? (int)s->action : applied;
    int status = check(s, obs, reward, action, mask);
    if (status < 0) return status;
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    status = (int)advance(s, obs, action, reward, flags);
    set_float_mode(mode);
    return status;
}

int oaktd_step(oaktd_agent *s, const real *obs, real reward, const uint8_t *mask, int applied) {
    return serve(s, obs, reward, 0, mask, applied);
}

enum ending { BY_TERMINATION = @terminated@, BY_TRUNCATION = @truncated@ };

int oaktd_end(oaktd_agent *s, const real *obs, real reward, bool terminated, const uint8_t *mask, int applied) {
    return serve(s, obs, reward, terminated ? BY_TERMINATION : BY_TRUNCATION, mask, applied);
}
#endif
#if REHEARSES

int oaktd_rehearse(oaktd_agent *s, int updates) {
    if (!ready(s)) return OAKTD_NOT_INITIALISED;
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    const int made = (int)rehearse(s, updates > 0 ? updates : 0);
    set_float_mode(mode);
    return made;
}
#endif
