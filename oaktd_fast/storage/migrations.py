"""From what an earlier release stored to what today's learner holds, and the reverse for dumps.

Arrays are matched by name, so their order never matters. One that a version lacks starts as in a new
learner, and the tables here list the exceptions. A name keeps its meaning for good: give a new
meaning a new name.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oaktd_fast.config import Config, settings_of
from oaktd_fast.storage import version1, version2
from oaktd_fast.storage.schema import Arrays, Entry, Header
from oaktd_fast.storage.spaces import check_spaces

VERSION = 2  # of checkpoints and of dumps

# Each setting that version 1 lacks, by rule, with the value under which an old learner goes on as it did.
NEW_SETTINGS: dict[str, dict[str, Any]] = {"adaptive": {"memory": 0}, "paper": {}}
# Constants and state that version 1 lacks, if an old learner needs another value than a new one has.
NEW_ARRAYS: dict[str, float] = {"swing": 1.0, "attention_reach": 1e29}
# Settings, constants and state of version 1 that no rule has any more.
RETIRED_SETTINGS: frozenset[str] = frozenset()
RETIRED_ARRAYS: frozenset[str] = frozenset({"alpha_time", "averaging_limit", "imitation_rate"})

# Weights give the same values only where these are the same. The other numbers only steer learning.
_SHAPING_SETTINGS = ("capacity", "gamma", "sharpness", "action_levels")
_SHAPING_CONSTANTS = ("width", "additive", "hat_slope", "line")


def _check_names(given: Any, expected: Any, what: str) -> None:
    if odd := set(given) ^ set(expected):
        raise ValueError(f"it has missing or unknown {what}: {', '.join(sorted(odd))}")


def _check_array(name: str, array: Any, entry: Entry, real: str) -> None:
    if array.shape != entry.shape or array.dtype.name != entry.dtype(real).name:
        raise ValueError(f"{name} is {array.dtype} {array.shape}, not {entry.dtype(real)} {entry.shape}")


def _from_version_1(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    config, settings = header["config"], set(version1.SETTINGS)
    if config["rule"] == "paper":
        settings = settings - set(version1.ADAPTIVE_ONLY) | set(version1.PAPER_ONLY)
    _check_names(config, settings, "settings")
    _check_names(arrays, version1.CHECKPOINT, "arrays")
    sizes = version1.sizes(header)
    for name, entry in version1.CHECKPOINT.items():
        _check_array(name, arrays[name], entry.sized(sizes), config["dtype"])
    kept = {name: value for name, value in config.items() if name not in RETIRED_SETTINGS}
    arrays = {name: array for name, array in arrays.items() if name not in RETIRED_ARRAYS}
    return header | {"config": kept | NEW_SETTINGS[config["rule"]]}, arrays


def upgrade(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """A file's contents in today's terms. The header's `version` still says how it was written."""
    check_spaces(header)
    if header["version"] == 1:
        return _from_version_1(header, arrays)
    if "config" in header:  # so that a missing setting never takes a later release's default
        _check_names(header["config"], version2.SETTINGS[header["config"]["rule"]], "settings")
    return header, arrays


def select(header: Mapping[str, Any], arrays: Arrays, wanted: Mapping[str, Entry], real: str) -> Arrays:
    """What to copy over a new learner whose saved fields are `wanted`, with their sizes as numbers.

    This checks names, shapes and types. Whether the numbers are possible is for the learner to say.
    """
    if header["version"] == 1:  # which gave every method the fields of all
        added = {name: e for name, e in wanted.items() if name in NEW_ARRAYS and name not in arrays}
        arrays = {name: array for name, array in arrays.items() if name in wanted}
        arrays |= {name: np.full(e.shape, NEW_ARRAYS[name], e.dtype(real)) for name, e in added.items()}
    else:
        _check_names(arrays, wanted, "arrays")
    for name, array in arrays.items():
        _check_array(name, array, wanted[name], real)
    return arrays


def as_version_1(header: Mapping[str, Any], constants: Mapping[str, Any]) -> list[Header]:
    """The descriptions that version 1 gave to the controller that `header` and `constants` describe today.

    The first has the same numbers. A second has that release's defaults in place of today's, as when
    the script that made the old firmware is run again.
    """
    if header["agent"] != "Agent":
        return []
    given, defaults, actions = header["config"], settings_of(Config()), dict(header["action_space"])
    if actions["type"] != "box":
        actions.pop("dtype", None)

    def described(settings: Mapping[str, Any], kept: Mapping[str, Any]) -> Header:
        config = {name: settings.get(name, default) for name, default in version1.SETTINGS.items()}
        old = {"prefix": header["prefix"], "agent": "Agent", "config": config}
        old |= {"observation_space": header["observation_space"], "action_space": actions}
        return old | {"constants": {name: kept.get(name, value) for name, value in version1.constants(old).items()}}

    same = described(given, constants)
    rerun = described({name: value for name, value in given.items() if value != defaults.get(name)}, {})
    shaping = [("config", name) for name in _SHAPING_SETTINGS] + [("constants", name) for name in _SHAPING_CONSTANTS]
    alike = all(same[part][name] == rerun[part][name] for part, name in shaping)
    return [same, rerun] if alike and rerun != same else [same]
