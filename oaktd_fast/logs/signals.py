"""Finding each signal in a table: as a column, as the rows of one entity, or as the whole of a file of its name."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.linear.loops import Floats
from oaktd_fast.logs import clock
from oaktd_fast.logs.table import Table, without_unit
from oaktd_fast.support import record_columns
from oaktd_fast.support.names import name_key

_VALUE_NAMES = (
    "state",
    "_value",
    "value",
    "mean",
    "mean_value",
    "val",
    "reading",
)  # Home Assistant's, InfluxDB's and others'
_MOST_ENTITIES = 10_000
_MOST_LABELS = 30  # columns that are searched for entities

Places = NDArray[np.intp]


class Signal(NamedTuple):
    name: str  # as the file spells it
    times: Floats | None
    values: Floats  # NaN where there is no number
    switched: bool  # whether the file says on and off, which are 1 and 0 here
    own_times: bool  # whether it has rows of its own, and is not a column beside the others


def _value_column(table: Table, stamps: int | None) -> int | None:
    names, others = (
        [name_key(without_unit(name)) for name in table.names],
        [k for k, name in enumerate(table.names) if name and k != stamps],
    )
    return next((names.index(name) for name in _VALUE_NAMES if name in names), others[0] if len(others) == 1 else None)


def _labels(table: Table, skipped: Sequence[int | None]) -> list[tuple[Places, list[str]]]:
    """For each column of words: which of them each row has, and the words."""
    columns = [k for k in range(len(table.names)) if k not in skipped][:_MOST_LABELS]
    wordy = "CASE WHEN regexp_matches(cell, '^[^-+\\d]') THEN cell ELSE '' END"
    return [table.categories(k, wordy, _MOST_ENTITIES) for k in columns]


def _rows_of(name: str, labels: list[tuple[Places, list[str]]]) -> tuple[str, Places] | None:
    """An entity's whole name, and its rows. A domain such as `sensor.` may be left off."""
    for spelling in (name_key, lambda word: name_key(word).partition(".")[2]):
        for places, words in labels:
            if len(found := [k for k, word in enumerate(words) if spelling(word) == name_key(name)]) == 1:
                return words[found[0]], np.flatnonzero(places == found[0])
    return None


def _what_was_applied(table: Table, column: int, values: Floats) -> Floats:
    """A record says in each row what the actuator really had during the tick before, if `read` told it."""
    if (name := record_columns.LAST_APPLIED + table.names[column]) not in table.names:
        return values
    real = np.r_[table.numbers([table.names.index(name)], blank_ok=True)[1:, 0], np.nan]
    return np.where(np.isfinite(real), real, values)


def find_signals(
    table: Table, wanted: Sequence[str], time: str | None, period: float | None
) -> tuple[dict[str, Signal], list[str]]:
    """Those of `wanted` that the table has, and the entities that it names. `time` is as for `read_log`."""
    columns = {name: k for name in wanted if (k := table.column(name)) is not None}
    stamps = table.find(time) if time else clock.time_column(table, [*columns.values()]) if time is None else None
    if twice := [k for k in columns.values() if [*columns.values(), stamps].count(k) > 1]:
        raise ValueError(f"the column {table.names[twice[0]]!r} is named twice; each has one part to play")
    others, value = [name for name in wanted if name not in columns], _value_column(table, stamps)
    labels = _labels(table, (stamps, value)) if others and None not in (stamps, value) else []
    entities = {name: found for name in others if (found := _rows_of(name, labels))}
    if value is not None and stamps is not None:
        stem = Path(table.path).stem
        entities |= {
            name: (stem, np.arange(table.rows))
            for name in others
            if name_key(name) == name_key(stem) and name not in entities
        }
    signals: dict[str, Signal] = {}
    known = max(([word for word in words if word] for _, words in labels), key=len, default=[])
    if not (columns or entities):
        return signals, known
    times = None if stamps is None else clock.seconds(table, stamps, period)
    for (name, k), values in zip(columns.items(), table.numbers([*columns.values()]).T, strict=True):
        switched = bool(np.isin(values[np.isfinite(values)], (0, 1)).all() and np.isfinite(table.switch(k)).any())
        signals[name] = Signal(table.names[k], times, _what_was_applied(table, k, values), switched, False)
    if entities:
        assert value is not None and times is not None
        values, switches = table.numbers([value], blank_ok=True)[:, 0], np.isfinite(table.switch(value))
        for name, (spelt, rows) in entities.items():
            if not np.isfinite(values[rows]).any():
                example = table.example(value, f"line = {rows[0] + 1}")
                raise ValueError(f"{table.path} has {example}, where a plain number is needed for {spelt!r}")
            signals[name] = Signal(spelt, times[rows], values[rows], bool(switches[rows].any()), True)
    return signals, known
