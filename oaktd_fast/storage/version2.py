"""Checkpoint 2 and dump 2, as they were released. Users' files rest on this: never edit it.

Nothing here follows the live learner. `docs/checkpoints.md` says what each name and size means. Files of this
version name their own arrays, so no order is fixed.
"""

from oaktd_fast.storage.schema import entries

_SHARED_SETTINGS = """
    capacity gamma dtype features dictionary rule update action_levels lam beta alpha epsilon projection mu2 dropout
    nu tilings tiles tile_weights correction_rate
"""
_ADAPTIVE_ONLY = "memory radius sharpness width attention_rate additive temperature averaging"
_PAPER_ONLY = "mu1 sigma sigma_d alpha_decay beta_decay epsilon_decay"
# The keys of a header's `config`, by its rule.
SETTINGS = {"adaptive": (_SHARED_SETTINGS + _ADAPTIVE_ONLY).split(), "paper": (_SHARED_SETTINGS + _PAPER_ONLY).split()}

# Of an Agent with the adaptive rule, attention and MNC.
_DEFAULT = {
    **entries("int", "learning slot wild chained action rng steps glitches readings_seen rewards_seen episodic"),
    **entries("int", "rebased_at ranged strays n imitating copied exploring hold remembered rehearsed cursor"),
    **entries("int", "run_left carrying"),
    **entries("wide", "last_reading action_reading motion stride recurrence low high middle inverse_span", "sensors"),
    **entries("wide", "relevance", "sensors"),
    **entries("wide", "maturity beta_time epsilon_time epsilon_floor reward_unit reward_peak terminal_strikes"),
    **entries("wide", "baseline_time mean_reward mean_stop baseline best_reward reward_low reward_high last_reward"),
    **entries("wide", "swing least_swing error_per_swing radius_boost radius_time radius_growth radius_relax"),
    **entries("wide", "redundancy radius additive hat_slope line width attention_reach advantage visit_cap"),
    **entries("wide", "trace_cut trace_scale last_update residual relevance_floor relevance_pull relevance_tilt"),
    **entries("wide", "gradient_power slow_norm margin temperature error_rate mean_error rehearsal_rate"),
    **entries("wide", "rehearsal_advantage rehearsal_warmth carried"),
    **entries("wide", "strikes suspect", "channels"),
    **entries("int", "straying", "channels"),
    **entries("int", "repeats", "sensors"),
    **entries("wide", "position", 2, "sensors"),
    **entries("real", "centers", "sensors", "capacity"),
    **entries("real", "spacing", "capacity"),
    **entries("real", "phi", 2, "span"),
    **entries("real", "attention", 2, "capacity"),
    **entries("wide", "attention_total", 2),
    **entries("real", "theta trace theta_mean", "heads", "span"),
    **entries("real", "theta_bar", "heads", "capacity"),
    **entries("wide", "policy", 2, "actions"),
    **entries("wide", "past_origins past_readings", "memory", "sensors"),
    **entries("wide", "past_rewards", "memory"),
    **entries("int", "past_actions past_flags", "memory"),
    **entries("wide", "past_policies", "memory", "actions"),
    **entries("int", "past_bans", "memory", "mask_words"),
}
# Of any other Agent, and of a ValueAgent.
_GENERAL = {
    **_DEFAULT,
    **entries("wide", "bias follow_on step_norm"),
    **entries("int", "factored"),
    **entries("wide", "cholesky", "factor", "factor"),
    **entries("wide", "factor_metric w", "sensors"),
    **entries("real", "correction", "corrected"),
}
_REGULATION = {
    **entries("int", "learning rng primed anchored glitches blind pause steps stuck_ticks respite n nearest second"),
    **entries("int", "calm_centre drafting draft_centre backups finished probed in_charge proven started waiting"),
    **entries("int", "tenure failures baseline_ticks"),
    **entries("wide", "output level habit bend evidence gain conviction local_gain side probe home", "actuators"),
    **entries("wide", "offset", "actuators"),
    **entries("real", "history shadow", "width"),
    **entries("wide", "believed raw origin drift made_up last_goal", "measurements"),
    **entries("wide", "grain motion doubt noise recent_noise usual_noise proof deadness stuck_power stuck_agreement"),
    **entries("wide", "gain_proof uncertainty even_attention usual_power spacing draft_lag calm amplitude ceiling"),
    **entries("wide", "freedom stride baseline_cost credit debt"),
    **entries("wide", "sensed sensor_raw sensor_origin sensor_scale sensor_extent sensor_doubt", "sensor_slots"),
    **entries("int", "sensor_age", "sensor_slots"),
    **entries("wide", "point mean spread relevance metric presumption", "coordinates"),
    **entries("real", "theta", "weight_rows", "width"),
    **entries("real", "factor", "models", "packed"),
    **entries("real", "diagonal", "models", "width"),
    **entries("real", "omega sure_omega term_diagonal", "actuators", "term_width"),
    **entries("real", "term_factor", "actuators", "term_packed"),
    **entries("real", "slope", "slope_rows", "width"),
    **entries("wide", "benefit", "slopes"),
    **entries("wide", "centers", "capacity", "coordinates"),
    **entries("wide", "visits advantage attention", "capacity"),
    **entries("wide", "center_gain", "capacity", "actuators"),
    **entries("real", "course", "plan_rows", "states"),
    **entries("real", "leeway", "plan_rows", "actuators"),
    **entries("wide", "lag overdue", "policies"),
    **entries("real", "draft_theta", "measurements", "width"),
    **entries("real", "increment", "measurements", "states"),
    **entries("real", "feedback", "actuators", "states"),
    **entries("wide", "root", "actuators", "actuators"),
    **entries("wide", "pressure", "moves"),
    **entries("int", "until_flip", "actuators"),
}
ARRAYS = {"default": _DEFAULT, "general": _GENERAL, "regulation": _REGULATION}
