"""Agent and ValueAgent, from version 1 to version 2."""

from collections.abc import Mapping
from typing import Any

from oaktd_fast.storage import version1
from oaktd_fast.storage.redescribing import descriptions
from oaktd_fast.storage.schema import Arrays, Header, Migration, check_array, check_names

# Each setting that version 1 lacks, by rule, with the value under which an old learner goes on as it did.
NEW_SETTINGS: dict[str, dict[str, Any]] = {"adaptive": {"memory": 0}, "paper": {}}


def _upgraded(header: Header, arrays: Arrays) -> Header:
    config, settings = header["config"], set(version1.SETTINGS)
    if config["rule"] == "paper":
        settings = settings - set(version1.ADAPTIVE_ONLY) | set(version1.PAPER_ONLY)
    check_names(config, settings, "settings")
    check_names(arrays, version1.CHECKPOINT, "arrays")
    sizes = version1.sizes(header)
    for name, entry in version1.CHECKPOINT.items():
        check_array(name, arrays[name], entry.sized(sizes), config["dtype"])
    return header | {"config": config | NEW_SETTINGS[config["rule"]]}


def _described(header: Header, constants: Mapping[str, Any]) -> list[Header]:
    actions = dict(header["action_space"])
    if actions["type"] != "box":
        actions.pop("dtype", None)
    old = {key: header[key] for key in ("prefix", "agent", "config", "observation_space")} | {"action_space": actions}
    return descriptions(old, constants, version1.SETTINGS, version1.constants)


MIGRATION = Migration(
    _upgraded,
    _described,
    retired={"alpha_time", "averaging_limit", "imitation_rate"},
    added={"swing": 1.0, "attention_reach": 1e29},
)
