static void begin(oaktd_agent *agent, variables *v) { (void)agent, (void)v; }

static int tick(oaktd_agent *agent, variables *v, int32_t *driving) {
    oaktd_real obs[COUNT(v->of.obs)];
    uint8_t mask[OAKTD_ACTIONS];
    narrowed(obs, v->of.obs, COUNT(obs));
    for (int a = 0; a < OAKTD_ACTIONS; a++) mask[a] = v->of.mask[a] != 0;
    const bool terminated = v->of.terminated[0] != 0, ended = terminated || v->of.truncated[0] != 0;
    int result = OAKTD_OK;
#if LEARNS
    const oaktd_real reward = (oaktd_real)v->of.reward[0];
    const int applied = (int)v->of.applied[0];
    agent->learning = v->of.learning[0] != 0;
    agent->exploring = v->of.exploring[0] != 0;
    if (!ended) result = *driving ? oaktd_step(agent, obs, reward, mask, applied) : oaktd_start(agent, obs, mask);
    if (ended && *driving) result = oaktd_end(agent, obs, reward, terminated, terminated ? NULL : mask, applied);
#else
    if (!ended) result = oaktd_act_masked(agent, obs, mask);
#endif
    *driving = !ended && result >= 0;
    v->of.index[0] = *driving ? result : -1;
    for (int k = 0; k < OAKTD_ACTION_SIZE; k++)
        v->of.action[k] = *driving ? (double)oaktd_action_values[result][k] : v->of.fallback[k];
    return result < 0 ? result : OAKTD_OK;
}
