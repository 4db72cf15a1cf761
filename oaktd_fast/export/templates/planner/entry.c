const real oaktd_low[OAKTD_ACTUATORS] = @low@;
const real oaktd_high[OAKTD_ACTUATORS] = @high@;

enum request { @requests@ };

static int serve(state *s, int request, const real *obs, real reward, const real *applied, real *action) {
    if (!ready(s)) return OAKTD_NOT_INITIALISED;
    if (!obs || !in_bounds(obs, OAKTD_SENSORS)) return OAKTD_BAD_READING;
    if (!in_bounds(&reward, 1)) return OAKTD_BAD_REWARD;
    if (applied && !in_bounds(applied, OAKTD_ACTUATORS)) return OAKTD_BAD_ACTION;
    if (!action && !(request & ASK_END)) return OAKTD_NO_OUTPUT;
    memcpy(s->reading, obs, sizeof s->reading);
    s->reward = reward;
    if (applied) memcpy(s->applied, applied, sizeof s->applied), request |= ASK_APPLIED;
    const int status = (int)check_request(s, request);
    if (status < 0) return status;
    const unsigned mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    respond(s, request);
    set_float_mode(mode);
    if (action) memcpy(action, s->output, sizeof s->output);
    return OAKTD_OK;
}

int oaktd_start(state *s, const real *obs, real *action) { return serve(s, ASK_START, obs, 0, NULL, action); }

int oaktd_step(state *s, const real *obs, real reward, const real *applied, real *action) {
    return serve(s, ASK_STEP, obs, reward, applied, action);
}

int oaktd_end(state *s, const real *obs, real reward, bool terminated, const real *applied) {
    return serve(s, terminated ? ASK_END | ASK_TERMINATED : ASK_END, obs, reward, applied, NULL);
}
