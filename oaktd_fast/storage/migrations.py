"""From what an earlier release stored to what today's learner holds.

Each kind of learner brings a `Migration` for each version that it has outlived, in a file of its own. Arrays are
matched by name, so their order never matters. One that a version lacks starts as in a new learner.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oaktd_fast.config import Config, settings_of
from oaktd_fast.storage import agent1, agent2, regulator2
from oaktd_fast.storage.schema import Arrays, Entry, Header, Migration, check_array, check_names
from oaktd_fast.storage.spaces import check_spaces

VERSION = 3  # of checkpoints and of dumps

# By kind of learner, and then by the version that each starts from. A kind that is new in this version has none.
MIGRATIONS: dict[str, dict[int, Migration]] = {
    "Agent": {1: agent1.MIGRATION, 2: agent2.MIGRATION},
    "ValueAgent": {1: agent1.MIGRATION, 2: agent2.MIGRATION},
    "Regulator": {2: regulator2.MIGRATION},
}


def since(kind: str, version: int) -> dict[int, Migration]:
    """The migrations from `version` to today, in order."""
    return {start: migration for start, migration in MIGRATIONS.get(kind, {}).items() if start >= version}


def name_today(kind: str, version: int, name: str) -> str | None:
    """What an array of that version is now called, or None if it was dropped."""
    for migration in since(kind, version).values():
        if name in migration.retired:
            return None
        name = migration.renamed.get(name, name)
    return name


def added(kind: str, version: int) -> dict[str, float]:
    """The values that a file of that version gets for arrays that came later, by today's names."""
    later = [(start + 1, *item) for start, step in since(kind, version).items() for item in step.added.items()]
    return {today: value for first, name, value in later if (today := name_today(kind, first, name))}


def upgrade(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """A file's contents in today's terms. The header's `version` still says how it was written."""
    check_spaces(header)
    kind, version = header["agent"], header["version"]
    if version < VERSION and version not in since(kind, version):
        raise ValueError(f"it holds an unknown kind of agent for version {version}, {kind!r}")
    for migration in since(kind, version).values():
        header = migration.upgraded(header, arrays)
        arrays = {migration.renamed.get(name, name): a for name, a in arrays.items() if name not in migration.retired}
    if kind in ("Agent", "ValueAgent"):  # so that a missing setting never takes a later release's default
        defaults = Config.paper() if header["config"]["rule"] == "paper" else Config()
        check_names(header["config"], settings_of(defaults), "settings")
    return header, arrays


def select(header: Mapping[str, Any], arrays: Arrays, wanted: Mapping[str, Entry], real: str) -> Arrays:
    """What to copy over a new learner whose saved fields are `wanted`, with their sizes as numbers.

    This checks names, shapes and types. Whether the numbers are possible is for the learner to say.
    """
    if header["version"] == 1:  # which gave every method the fields of all
        arrays = {name: array for name, array in arrays.items() if name in wanted}
    if header["version"] < VERSION:  # its migration has seen to it that nothing is missing
        new = {name: value for name, value in added(header["agent"], header["version"]).items() if name in wanted}
        arrays = {name: np.full(wanted[name].shape, new[name], wanted[name].dtype(real)) for name in new} | arrays
        wanted = {name: entry for name, entry in wanted.items() if name in arrays}
    check_names(arrays, wanted, "arrays")
    for name, array in arrays.items():
        check_array(name, array, wanted[name], real)
    return arrays
