"""Regulator, from version 2 to version 3."""

from collections.abc import Mapping
from typing import Any

from oaktd_fast.storage import version2, version2_dumps
from oaktd_fast.storage.schema import Arrays, Header, Migration, check_names

# Each setting that version 2 lacks, as a header has it, with the value under which an old regulator goes on as it did.
NEW_SETTINGS: dict[str, Any] = dict.fromkeys(("fallback", "direction", "sensitivity", "weights", "wrap", "relay"))
NEW_SETTINGS["capacity"] = 6


def _upgraded(header: Header, arrays: Arrays) -> Header:
    check_names(header["settings"], version2_dumps.REGULATOR_SETTINGS, "settings")
    check_names(arrays, version2.ARRAYS["regulation"], "arrays")
    return header | {"settings": header["settings"] | NEW_SETTINGS}


def _described(header: Header, constants: Mapping[str, Any]) -> list[Header]:
    """A regulator that uses a later setting was never one of version 2."""
    if any(header["settings"][name] != value for name, value in NEW_SETTINGS.items()):
        return []
    settings = {name: header["settings"][name] for name in version2_dumps.REGULATOR_SETTINGS}
    return [header | {"settings": settings, "constants": version2_dumps.REGULATOR_CONSTANTS}]


# The policies are made again from the models, by `inherit` in rules/regulation.py. The rest held the last few ticks.
_RETIRED = """
    course leeway overdue calm_centre drafting draft_centre backups finished draft_lag draft_theta increment feedback
    root pressure doubt blind deadness stuck_ticks stuck_power stuck_agreement respite even_attention debt
    baseline_ticks lag
"""
_RENAMED = {"proof": "wald", "gain_proof": "gain_evidence", "last_goal": "goal"}

MIGRATION = Migration(_upgraded, _described, frozenset(_RETIRED.split()), _RENAMED, {"inherited": 1})
