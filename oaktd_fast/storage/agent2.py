"""Agent and ValueAgent, from version 2 to version 3."""

from collections.abc import Mapping
from typing import Any

from oaktd_fast.storage import version2, version2_dumps
from oaktd_fast.storage.redescribing import descriptions
from oaktd_fast.storage.schema import Arrays, Header, Migration, check_names

# Each setting that version 2 lacks, by rule, with the value that an old learner gets.
NEW_SETTINGS: dict[str, dict[str, Any]] = {"adaptive": {"recovery": "restore"}, "paper": {}}


def _upgraded(header: Header, arrays: Arrays) -> Header:
    if header["version"] == 2:
        config = header["config"]
        method = header["agent"], config["rule"], config["features"], config["dictionary"]
        rule = "default" if method == ("Agent", "adaptive", "attention", "mnc") else "general"
        check_names(arrays, version2.ARRAYS[rule], "arrays")
    return header | {"config": header["config"] | NEW_SETTINGS[header["config"]["rule"]]}


def _described(header: Header, constants: Mapping[str, Any]) -> list[Header]:
    return descriptions(header, constants, version2_dumps.AGENT_DEFAULTS, version2_dumps.agent_constants)


MIGRATION = Migration(
    _upgraded,
    _described,
    retired={"motion", "stride", "repeats", "recurrence", "last_update"},
    added={"slow_period": 2.0, "pull_growth": 4.0},
)
