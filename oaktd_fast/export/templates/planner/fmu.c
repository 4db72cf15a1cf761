static void begin(oaktd_planner *planner, variables *v) { (void)planner, (void)v; }

static int tick(oaktd_planner *planner, variables *v, int32_t *driving) {
    oaktd_real obs[OAKTD_SENSORS], taken[OAKTD_ACTUATORS], action[OAKTD_ACTUATORS];
    narrowed(obs, v->of.obs, COUNT(obs));
    const oaktd_real *applied = v->of.use_applied[0] ? narrowed(taken, v->of.applied, COUNT(taken)) : NULL;
    const oaktd_real reward = (oaktd_real)v->of.reward[0];
    const bool terminated = v->of.terminated[0] != 0, ended = terminated || v->of.truncated[0] != 0;
#if LEARNS
    planner->learning = v->of.learning[0] != 0;
    planner->exploring = v->of.exploring[0] != 0;
#endif
    int status = OAKTD_OK;
    if (!ended) status = *driving ? oaktd_step(planner, obs, reward, applied, action) : oaktd_start(planner, obs, action);
    if (ended && *driving) status = oaktd_end(planner, obs, reward, terminated, applied);
    *driving = !ended && status == OAKTD_OK;
    for (int j = 0; j < OAKTD_ACTUATORS; j++) v->of.action[j] = *driving ? action[j] : v->of.fallback[j];
    return status;
}
