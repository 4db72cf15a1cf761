"""The signals that a Regulator learns from, out of a log's files."""

import itertools
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.linear.loops import Floats
from oaktd_fast.linear.rows import Stretch
from oaktd_fast.logs.signals import Signal, find_signals
from oaktd_fast.logs.stretches import joined_by_time, split
from oaktd_fast.logs.table import open_table
from oaktd_fast.support import record_columns

_WILD = 2.0  # spans from a measurement's median
_BEYOND = 0.05  # of an actuator's range, since a measured output has noise
_MOSTLY = 0.2  # of the rows: if so many are out of range, a setting is at fault and not the log
_SPARSE = 0.5  # of the rows: a column with fewer numbers is one that is written when there is news

PathName = str | os.PathLike[str]


class Ranges(NamedTuple):
    low: Floats
    high: Floats
    span: Floats
    turn: Floats | None = None  # of each measurement that wraps, and 0 for the others


class Log(NamedTuple):
    stretches: list[Stretch]
    period: float | None  # seconds, if known
    names: dict[str, list[str]]  # as the file spells them
    notes: list[str]  # whatever was assumed or left out


def _without_cut_line(signals: dict[str, Signal], notes: list[str]) -> None:
    """A last line with no end may stop in the middle of a number, which shows as a jump like none before."""
    moves = [np.abs(np.nan_to_num(np.diff(each.values))) for each in signals.values() if len(each.values) > 2]
    if any(each[-1] > 2 * each[:-1].max() for each in moves):
        for each in signals.values():
            each.values[-1] = np.nan
        notes.append("the last line seems to be cut short, and is left out")


def _blank(signal: Signal, flagged: NDArray[np.bool_], what: str, advice: str, notes: list[str]) -> None:
    if (count := int(flagged.sum())) > _MOSTLY * (rows := np.isfinite(signal.values).sum()):
        raise ValueError(f"in {count:,} of {rows:,} rows {signal.name!r} is {what}; {advice}, in the log's units")
    if count:
        notes.append(f"rows in which {signal.name!r} is {what} count as empty: {count:,}")
        signal.values[flagged] = np.nan


def _keep_within(ranges: Ranges, measured: list[Signal], applied: list[Signal], notes: list[str]) -> None:
    """Blank the error codes, and outputs that the regulator could not give. On and off become the ends of the range."""
    for signal, span, turn in zip(
        measured, ranges.span, 0 * ranges.span if ranges.turn is None else ranges.turn, strict=True
    ):
        if turn:
            known = np.isfinite(signal.values)
            signal.values[known] = np.unwrap(signal.values[known], period=turn)
            continue
        wild = np.abs(signal.values - np.nanmedian(signal.values)) > _WILD * span
        _blank(
            signal, wild, f"over {_WILD:g} spans from its median", "give --span the width of its working range", notes
        )
    for signal, low, high in zip(applied, ranges.low, ranges.high, strict=True):
        if signal.switched:
            signal.values[:] = low + (high - low) * signal.values
            notes.append(f"in {signal.name!r}, off is taken as {low:g} and on as {high:g}")
        beyond = np.abs(signal.values - (low + high) / 2) > (0.5 + _BEYOND) * (high - low)
        _blank(signal, beyond, f"outside {low:g} to {high:g}", "give --low and --high a range that covers it", notes)


def _in_turn(name: str, parts: list[Signal]) -> Signal:
    """One signal from the files that have it, which must not overlap."""
    if len(parts) == 1:
        return parts[0]
    times = [part.times for part in parts if part.times is not None]
    order = np.argsort([np.nanmin(each) for each in times])
    if any(np.nanmin(times[b]) < np.nanmedian(times[a]) for a, b in itertools.pairwise(order)):
        raise ValueError(
            f"several files have {name!r} at the same times; give it another name in each, or fit one file"
        )
    return parts[0]._replace(
        times=np.concatenate([times[k] for k in order]), values=np.concatenate([parts[k].values for k in order])
    )


def _gathered(
    paths: Sequence[PathName], wanted: list[str], time: str | None, period: float | None, notes: list[str]
) -> tuple[list[Signal], bool]:
    """And whether they are from a Runner's record."""
    parts: dict[str, list[Signal]] = {name: [] for name in wanted}
    if len(parts) < len(wanted):
        raise ValueError(f"{max(wanted, key=wanted.count)!r} is named twice; each column has one part to play")
    for path in paths:
        with open_table(path, [*wanted, time] if time else wanted) as table:
            signals, entities = find_signals(table, wanted, time, period)
        if len(paths) == 1 or not signals:
            for name in (name for name in wanted if name not in signals):
                table.find(name, entities)  # which raises
        if len(paths) > 1 and any(each.times is None for each in signals.values()):
            raise ValueError(f"{path} has no column that is named like a time, so it cannot be joined; give --time")
        if table.ends_in_mid_line and not any(each.own_times for each in signals.values()):
            _without_cut_line(signals, table.notes)
        notes += [note for note in table.notes if note not in notes]
        for name, signal in signals.items():
            parts[name].append(signal)
    if missing := [name for name in wanted if not parts[name]]:
        raise ValueError(f"none of the files has a column, an entity or a name that is {missing[0]!r}")
    return [_in_turn(name, parts[name]) for name in wanted], record_columns.is_record(table.names)


def read_log(
    paths: PathName | Sequence[PathName],
    measured: Sequence[str],
    applied: Sequence[str],
    sensors: Sequence[str] = (),
    time: str | None = None,
    period: float | None = None,
    ranges: Ranges | None = None,
) -> Log:
    """With `time=None` a column that is named like a time is used, and with "" the rows are taken as ticks."""
    paths, wanted = [paths] if isinstance(paths, str | os.PathLike) else paths, [*measured, *applied, *sensors]
    notes: list[str] = []
    signals, recorded = _gathered(paths, wanted, time, period, notes)
    outputs = slice(len(measured), len(measured) + len(applied))
    parts = {"measured": slice(outputs.start), "applied": outputs, "sensors": slice(outputs.stop, None)}
    if ranges:
        _keep_within(ranges, signals[parts["measured"]], signals[outputs], notes)
    times = signals[0].times
    if times is None and time is None:
        notes.append("no column is named like a time, so each row is taken as one tick; --time names one")
    stamps = [np.arange(len(each.values), dtype=float) if each.times is None else each.times for each in signals]
    together = all(np.array_equal(each, stamps[0], equal_nan=True) for each in stamps)
    if together and all(np.isfinite(each.values).mean() > _SPARSE for each in signals):
        rows = np.column_stack([each.values for each in signals])
    else:
        # In a column, an empty cell is no news. In an entity's own row, it is a sensor that is unavailable.
        news = [
            np.isfinite(t) & (each.own_times | np.isfinite(each.values))
            for t, each in zip(stamps, signals, strict=True)
        ]
        series = {each.name: (t[kept], each.values[kept]) for t, each, kept in zip(stamps, signals, news, strict=True)}
        tick = 1.0 if times is None else period or (float(np.nanmedian(np.diff(times))) if recorded else None)
        grid, rows = joined_by_time(series, outputs, tick, notes)
        times = None if times is None else grid
    stretches, period = split(times, rows, outputs, period, notes, ticked=recorded)
    if not stretches:
        raise ValueError(f"{paths[0]} has no two rows in a row with a number in each of {', '.join(map(repr, wanted))}")
    return Log(
        [Stretch(*(stretch[:, part] for part in parts.values())) for stretch in stretches],
        period,
        {kind: [each.name for each in signals[part]] for kind, part in parts.items()},
        notes,
    )
