"""What the firmware of version 2 put in a dump, so that later firmware knows one. Never edit this.

A device tells its own dumps by a hash of the settings, the constants, and the arrays' order and shapes.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oaktd_fast.storage import version1, version2
from oaktd_fast.storage.schema import Entry

AGENT_DEFAULTS = version1.SETTINGS | {"memory": 0}
REGULATOR_SETTINGS = ("low", "high", "span", "effort", "sensors", "limits", "rate", "start")
REGULATOR_CONSTANTS = {"gain_proof": 30.0, "even_attention": 0.0, "spacing": 0.4}

_AGENT_ORDER = """
    learning slot wild chained last_reading action action_reading rng steps glitches strikes suspect straying motion
    stride repeats recurrence readings_seen low high middle inverse_span position rewards_seen reward_unit reward_peak
    terminal_strikes mean_reward mean_stop baseline episodic best_reward rebased_at ranged reward_low reward_high strays
    last_reward swing least_swing error_per_swing n radius centers spacing attention_reach phi attention attention_total
    theta trace trace_scale last_update theta_mean theta_bar relevance gradient_power slow_norm imitating copied
    exploring mean_error policy hold
"""
# These follow. With no memory, all but `carrying` are constants.
_MEMORY_ORDER = """
    remembered past_origins past_readings past_rewards past_actions past_policies past_flags past_bans rehearsed cursor
    run_left carrying carried
"""
_REGULATOR_ORDER = """
    learning output rng history shadow primed anchored glitches believed raw origin grain drift motion doubt blind pause
    sensed sensor_raw sensor_origin sensor_scale sensor_extent sensor_age sensor_doubt point level habit bend theta
    factor diagonal steps noise recent_noise usual_noise made_up evidence proof deadness stuck_ticks stuck_power
    stuck_agreement respite omega sure_omega term_factor term_diagonal gain conviction uncertainty slope benefit
    usual_power mean spread relevance metric presumption n centers visits advantage center_gain attention nearest second
    local_gain course leeway lag overdue calm_centre drafting draft_centre backups finished draft_lag draft_theta
    increment feedback root calm pressure probed amplitude ceiling side until_flip probe in_charge proven started
    waiting tenure freedom home failures stride last_goal baseline_cost baseline_ticks credit debt offset
"""


def _padded(size: int) -> int:
    return -(-size // 16) * 16


def _regulator_sizes(settings: Mapping[str, Any]) -> dict[str, int]:
    p, m, k = len(settings["span"]), np.size(settings["low"]), settings["sensors"]
    taps, coordinates, models = 10 * p + 5 * k + 22 * m, p + m + k, 7
    terms = 1 + 2 * coordinates
    return {
        **{"measurements": p, "actuators": m, "sensor_slots": max(k, 1), "coordinates": coordinates},
        **{"capacity": models - 1, "models": models, "policies": models, "weight_rows": models * p},
        **{"width": _padded(taps), "states": _padded(taps) + p, "term_width": _padded(terms)},
        **{"slopes": coordinates + 1, "slope_rows": (coordinates + 1) * p},
        **{"moves": 10 * m, "plan_rows": 10 * m * models},
        "packed": sum(_padded(j + 1) for j in range(taps)),
        "term_packed": sum(_padded(j + 1) for j in range(terms)),
    }


def _agent_entries(header: Mapping[str, Any], names: str) -> dict[str, Entry]:
    sizes = version1.sizes(header)
    sizes |= {"memory": header["config"]["memory"], "mask_words": -(-sizes["actions"] // 30)}
    return {name: version2.ARRAYS["default"][name].sized(sizes) for name in names.split()}


def dumped(header: Mapping[str, Any]) -> dict[str, Entry]:
    """The arrays of a dump with this description, in order."""
    if header["agent"] == "Agent":
        return _agent_entries(header, _AGENT_ORDER + (_MEMORY_ORDER if header["config"]["memory"] else "carrying"))
    sizes = _regulator_sizes(header["settings"])
    return {name: version2.ARRAYS["regulation"][name].sized(sizes) for name in _REGULATOR_ORDER.split()}


def agent_constants(header: Mapping[str, Any]) -> dict[str, Any]:
    """The constants that the release gave a new Agent with these settings."""
    haste = min(max(50 * (1 - header["config"]["gamma"]), 1), 5)
    values: dict[str, Any] = version1.constants(header) | {"maturity": 1e6 * (1 / haste), "margin": 5.0}
    values = {name: value for name, value in values.items() if name in version2.ARRAYS["default"]}
    values |= {"rehearsal_rate": 0.14, "rehearsal_advantage": 0.07, "rehearsal_warmth": 4.0}
    if not header["config"]["memory"]:
        for name, entry in _agent_entries(header, _MEMORY_ORDER.replace("carrying", "")).items():
            empty = {"dtype": entry.dtype("float64").name, "shape": entry.shape, "values": []}
            values[name] = empty if entry.shape else 0 if entry.kind == "int" else 0.0
    return values
