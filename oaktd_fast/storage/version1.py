"""Checkpoint 1, dump 1 and study 1, as they were released. Users' files rest on this: never edit it.

Nothing here follows the live learner. `docs/checkpoints.md` says what each name means.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from oaktd_fast.storage.schema import Entry, entries, whole

# The settings in a header under the adaptive rule, in their order, with the release's defaults.
SETTINGS: dict[str, Any] = {
    "capacity": 256,
    "gamma": 0.996,
    "dtype": "float32",
    "features": "attention",
    "dictionary": "mnc",
    "rule": "adaptive",
    "update": "td",
    "action_levels": 3,
    "lam": 0.88,
    "beta": 0.732,
    "alpha": 0.73,
    "epsilon": 0.0607,
    "projection": 1e8,
    "radius": 0.0407,
    "sharpness": 1.6,
    "width": None,
    "attention_rate": 0.0006,
    "additive": 0.055,
    "temperature": 0.3,
    "averaging": 0.0694,
    "mu2": 1.96,
    "dropout": 0.02,
    "nu": 0.3,
    "tilings": 16,
    "tiles": 8,
    "tile_weights": 4096,
    "correction_rate": 1.0,
}
# Under the paper's rule, the second of these lists stands in place of the first.
ADAPTIVE_ONLY = ("radius", "sharpness", "width", "attention_rate", "additive", "temperature", "averaging")
PAPER_ONLY = ("mu1", "sigma", "sigma_d", "alpha_decay", "beta_decay", "epsilon_decay")

# The constants in their order, with the release's values for its default settings.
CONSTANTS = {
    "width": 6.0,
    "additive": 0.055,
    "temperature": 0.3,
    "maturity": 150_000.0,
    "beta_time": 60_000.0,
    "alpha_time": 551_000.0,
    "epsilon_time": 870.0,
    "epsilon_floor": 0.0112,
    "radius_boost": 0.304,
    "radius_time": 5_000.0,
    "radius_growth": 0.000588,
    "radius_relax": 1.52e-05,
    "redundancy": 0.727,
    "advantage": 0.0422,
    "visit_cap": 0.676,
    "trace_cut": 0.175,
    "residual": 0.65,
    "error_rate": 0.018,
    "relevance_floor": 0.02,
    "relevance_pull": 0.00743,
    "relevance_tilt": 0.2,
    "hat_slope": 6.6,
    "line": 4.0,
    "averaging_limit": 16_300.0,
    "baseline_time": 5_000.0,
    "margin": 1.0,
    "imitation_rate": 0.5,
}

# The state, in a dump's order.
STATE = {
    **entries("int", "learning exploring imitating steps glitches rng readings_seen"),
    **entries("wide", "low high middle inverse_span", "sensors"),
    **entries("wide", "strikes suspect", "channels"),
    **entries("int", "rewards_seen"),
    **entries("wide", "reward_unit reward_peak terminal_strikes"),
    **entries("int", "n"),
    **entries("wide", "radius"),
    **entries("real", "centers", "sensors", "capacity"),
    **entries("real", "spacing", "capacity"),
    **entries("real", "theta theta_mean trace", "heads", "span"),
    **entries("wide", "mean_error mean_reward mean_stop baseline"),
    **entries("real", "theta_bar", "heads", "capacity"),
    **entries("wide", "relevance", "sensors"),
    **entries("wide", "gradient_power slow_norm"),
    **entries("int", "slot wild chained"),
    **entries("wide", "last_reading", "sensors"),
    **entries("wide", "position", 2, "sensors"),
    **entries("real", "phi", 2, "span"),
    **entries("real", "attention", 2, "capacity"),
    **entries("wide", "attention_total", 2),
    **entries("wide", "policy", 2, "actions"),
    **entries("int", "action hold"),
    **entries("wide", "action_reading", "sensors"),
}
# What only the paper's rule and the baselines change. Every checkpoint has it, and no dump does.
OTHER_METHODS = {
    **entries("int", "factored"),
    **entries("wide", "cholesky", "factor", "factor"),
    **entries("wide", "factor_metric w", "sensors"),
    **entries("real", "correction", "corrected"),
    **entries("wide", "follow_on step_norm bias"),
}
CHECKPOINT = {**entries("wide", " ".join(CONSTANTS)), **STATE, **OTHER_METHODS}

# The keys of a study's two kinds of file, by their `format`.
STUDY = {
    "oaktd-study": ("format", "version", "groups"),
    "oaktd-run": ("format", "version", "key", "run", "curves", "cpu_seconds"),
}
STUDY_GROUP = ("method", "task", "runs")
STUDY_CURVES = ("step", "return", "centers")


def _sensors(space: Mapping[str, Any]) -> int:
    if "parts" in space:
        return sum(map(_sensors, space["parts"]))
    if space["type"] == "box":
        return math.prod(map(whole, space["shape"]))
    return sum(map(whole, _flat(space["n"])))  # one-hot


def _actions(space: Mapping[str, Any], levels: int) -> int:
    if space["type"] == "box":
        ends = zip(_flat(space["low"]), _flat(space["high"]), strict=True)
        grids = (np.linspace(low, high, min(whole(levels), 1025)) for low, high in ends)
        return math.prod(len(np.unique(g if np.dtype(space["dtype"]).kind == "f" else g.round())) for g in grids)
    return math.prod(map(whole, _flat(space["n"])))


def _flat(nested: Any) -> list[Any]:
    return [number for part in nested for number in _flat(part)] if isinstance(nested, list) else [nested]


def sizes(header: Mapping[str, Any]) -> dict[str, int]:
    config, sensors = header["config"], _sensors(header["observation_space"])
    actions = _actions(header["action_space"], config["action_levels"])
    capacity, fixed = whole(config["capacity"]), 16 * sensors if config.get("additive") else 0
    if config["features"] in ("tiles", "linear"):
        capacity, fixed = 0, whole(config["tile_weights"]) if config["features"] == "tiles" else sensors
    return {
        "sensors": sensors,
        "channels": sensors + 1,
        "actions": actions,
        "heads": 1 if header["agent"] == "ValueAgent" else actions,
        "capacity": capacity,
        "span": fixed + capacity,
        "factor": capacity if config["dictionary"] == "ald" else 0,
        "corrected": fixed + capacity if config["update"] in ("tdc", "gtd2") else 0,
    }


def dumped(header: Mapping[str, Any]) -> dict[str, Entry]:
    """The arrays of a dump with this description, in order."""
    known = sizes(header)
    return {name: entry.sized(known) for name, entry in STATE.items()}


def constants(header: Mapping[str, Any]) -> dict[str, float]:
    """The constants that the release gave an Agent with these settings, if it could be exported."""
    config, sensors = header["config"], _sensors(header["observation_space"])
    values = CONSTANTS | {
        "width": config["width"] or 6.0,
        "additive": config["additive"] * min(1, 12 / sensors),
        "temperature": config["temperature"],
    }
    haste = min(max(50 * (1 - config["gamma"]), 1), 5)
    return values | {name: values[name] * haste for name in ("temperature", "advantage", "trace_cut", "margin")}
