"""The signals that a Regulator learns from, out of a CSV file."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oaktd_fast.logs import clock
from oaktd_fast.logs.stretches import Floats, split
from oaktd_fast.logs.table import Table, open_table
from oaktd_fast.support import record_columns


class Stretch(NamedTuple):
    """Ticks with nothing missing between them. In each row `measured` was read, and then `applied` was written."""

    measured: Floats
    applied: Floats
    sensors: Floats

    @property
    def ticks(self) -> int:
        return len(self.measured)

    def part(self, start: int, stop: int | None = None) -> "Stretch":
        return Stretch(*(signal[start:stop] for signal in self))

    def after_rest(self, before: Floats) -> "Stretch":
        """With a first row in which the plant rests at those outputs."""
        longer = Stretch(*(np.r_[signal[:1], signal] for signal in self))
        longer.applied[0] = before
        return longer


class Log(NamedTuple):
    stretches: list[Stretch]
    period: float | None  # seconds, if known
    names: dict[str, list[str]]  # as the file spells them
    notes: list[str]  # whatever was assumed or left out


def _blank_cut_line(rows: Floats, notes: list[str]) -> None:
    """A last line with no end may stop in the middle of a number, which shows as a jump like none before."""
    if len(rows) > 2:
        moves = np.abs(np.nan_to_num(np.diff(rows, axis=0)))
        if (moves[-1] > 2 * moves[:-1].max(axis=0)).any():
            rows[-1] = np.nan
            notes.append("the last line seems to be cut short, and is left out")


def _use_what_was_applied(table: Table, outputs: list[int], values: Floats) -> None:
    """A record says in each row what the actuator really had during the tick before, if `read` told it."""
    for column, output in zip(outputs, values.T, strict=True):
        if (name := record_columns.LAST_APPLIED + table.names[column]) in table.names:
            real = table.numbers([table.names.index(name)], blank_ok=True)[1:, 0]
            output[:-1] = np.where(np.isfinite(real), real, output[:-1])


def read_log(
    path: str | os.PathLike[str],
    measured: Sequence[str],
    applied: Sequence[str],
    sensors: Sequence[str] = (),
    time: str | None = None,
    period: float | None = None,
) -> Log:
    """With `time=None` a column that is named like a time is used, and with "" the rows are taken as ticks."""
    wanted = [*measured, *applied, *sensors]
    with open_table(path, [*wanted, time] if time else wanted) as table:
        columns, notes = [table.find(name) for name in wanted], table.notes
        stamps = table.find(time) if time else clock.time_column(table, columns) if time is None else None
        if twice := [k for k in columns if [*columns, stamps].count(k) > 1]:
            raise ValueError(f"the column {table.names[twice[0]]!r} is named twice; each has one part to play")
        rows, outputs = table.numbers(columns), slice(len(measured), len(measured) + len(applied))
        times = None if stamps is None else clock.seconds(table, stamps)
        if stamps is None and time is None:
            notes.append("no column is named like a time, so each row is taken as one tick; --time names one")
        if recorded := record_columns.is_record(table.names):
            _use_what_was_applied(table, columns[outputs], rows[:, outputs])
    if table.ends_in_mid_line:
        _blank_cut_line(rows, notes)
    stretches, period = split(times, rows, outputs, period, notes, ticked=recorded)
    if not stretches:
        raise ValueError(f"{path} has no two rows in a row with a number in each of {', '.join(map(repr, wanted))}")
    names = [table.names[k] for k in columns]
    parts = {"measured": slice(outputs.start), "applied": outputs, "sensors": slice(outputs.stop, None)}
    return Log(
        [Stretch(*(stretch[:, part] for part in parts.values())) for stretch in stretches],
        period,
        {kind: names[part] for kind, part in parts.items()},
        notes,
    )
