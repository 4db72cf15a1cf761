"""From rows with time stamps to unbroken stretches of evenly spaced ticks."""

import itertools

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.linear.loops import Floats

MAX_TICKS = 50_000_000
_SHORT_HOLE = 3  # missing rows, which are always bridged
_LONG_HOLE = 0.01  # of the log: a hole up to so long is bridged if little changed across it
_LITTLE = 0.1  # of a signal's whole movement
_SILENT = 20  # usual intervals: a sensor that is quiet for longer, and then jumps, was not being logged
_SELDOM = 0.05  # of the intervals: with more odd ones than this, the rows are not ticks


def _usual(intervals: Floats) -> float:
    """The mean interval, without the gaps."""
    forward = intervals[intervals > 0]
    return float(forward[forward <= 1.6 * np.percentile(forward, 80)].mean())


def _without_repeats(times: Floats, rows: Floats, notes: list[str]) -> tuple[Floats, Floats]:
    """Give each row a time of its own."""
    repeats = np.diff(times) == 0
    if not repeats.any():
        return times, rows
    first = np.flatnonzero(np.r_[True, ~repeats])
    if repeats.mean() > 0.1 and not np.array_equal(rows[1:][repeats], rows[:-1][repeats], equal_nan=True):
        notes.append("the time stamps are coarser than the rows, so rows that share one are spaced evenly")
        sizes, step = np.diff(first, append=len(times)), _usual(np.diff(times))
        full = np.maximum(sizes, np.median(sizes))
        place = np.arange(len(times)) - np.repeat(first, sizes) + 0.0
        place[: sizes[0]] += full[0] - sizes[0]  # the log began partway through its first stamp
        return times + step * place / np.repeat(full, sizes), rows
    keep, times = np.r_[~repeats, True], times.copy()
    if repeats[0] and not np.array_equal(rows[0], rows[first[1] - 1]):  # the two sides of a step at the very start
        keep[0], times[0] = True, times[0] - _usual(np.diff(times))
    if not keep.all():
        notes.append(f"where a time stamp is repeated ({(~keep).sum():,} times), the last row counts")
    return times[keep], rows[keep]


def _means(edges: Floats, values: Floats, ends: Floats) -> Floats:
    """Between `ends`, of values that each hold from one of `edges` to the next."""
    area = np.r_[0, np.cumsum((values - values[0]) * np.diff(edges))]
    means = values[0] + np.diff(np.interp(ends, edges, area)) / np.diff(ends)
    # Rounding must not make an output seem to move while it holds.
    held = values[(np.searchsorted(edges, (ends[:-1] + ends[1:]) / 2) - 1).clip(0, len(values) - 1)]
    return np.where(np.abs(means - held) <= 1e-5 * np.ptp(values), held, means)


def _resampled(times: Floats, rows: Floats, held: slice, period: float) -> Floats:
    """Readings are interpolated. An output holds until the next row, so a tick gets its mean."""
    grid = times[0] + period * np.arange(int((times[-1] - times[0]) / period + 1e-6) + 2)
    ticks = np.column_stack([np.interp(grid[:-1], times, column) for column in rows.T])
    for source, target in zip(rows[:, held].T, ticks[:, held].T, strict=True):
        target[:] = _means(np.r_[times, times[-1] + 2 * period], source, grid)
    return ticks


def _check_ticks(duration: float, period: float) -> None:
    if duration / period > MAX_TICKS:
        raise ValueError(f"at a period of {period:g} s the log has over {MAX_TICKS:,} ticks, which is the limit")


def _ordered(name: str, times: Floats, values: Floats) -> tuple[Floats, Floats]:
    order = np.argsort(times, kind="stable")
    times, values = times[order], values[order]
    clashes = (np.diff(times) == 0) & (np.abs(np.diff(values)) > 0)
    if clashes.sum() > 0.3 * len(times):
        raise ValueError(
            f"{name!r} has several values at each time, so it names several series; export only one of them"
        )
    if np.isfinite(values).any():
        return times, values
    raise ValueError(f"{name!r} has no number with a time")


def joined_by_time(
    series: dict[str, tuple[Floats, Floats]], held: slice, period: float | None, notes: list[str]
) -> tuple[Floats, Floats]:
    """Ticks and their rows, from signals that each have their own times. The first sets the pace, if none is given."""
    signals = [_ordered(name, *each) for name, each in series.items()]
    outputs, steps = range(len(signals))[held], np.diff(signals[0][0])
    start = max(times[0] for times, _ in signals)
    stop = min(times[-1] for times, _ in signals[: held.start])  # the others hold until they say otherwise
    if not stop > start or not steps.any():
        raise ValueError(f"the times of {', '.join(map(repr, series))} do not overlap; export them for the same span")
    period = period or float(np.median(steps[steps > 0]))
    _check_ticks(stop - start, period)
    grid = np.arange(int((stop - start) / period + 0.05) + 2, dtype=np.float64) * np.float64(period)
    columns = []
    for k, (times, values) in enumerate(signals):
        times = times - start
        if k in outputs:
            edges, known = np.r_[times, max(times[-1], grid[-1]) + period], np.isfinite(values)
            level, unknown = (_means(edges, each, grid) for each in (np.where(known, values, 0), 1.0 * ~known))
            columns.append(np.where(unknown > 1e-9, np.nan, level))
            continue
        gaps, jumps = np.diff(times), np.abs(np.diff(values))
        typical = np.median(np.r_[jumps[jumps > 0], np.inf])
        silent = np.flatnonzero((gaps > _SILENT * np.median(np.r_[gaps, period])) & (jumps > 3 * typical))
        columns.append(
            np.interp(
                grid[:-1],
                np.insert(times, silent + 1, times[silent] + gaps[silent] / 2),
                np.insert(values, silent + 1, np.nan),
            )
        )
    outside = sum(int(((times < start) | (times > stop)).sum()) for times, _ in signals)
    notes.append("the signals are joined by time: readings are interpolated, and outputs hold until their next value")
    notes += [f"values from before every signal had one, or after the last reading, are left out: {outside:,}"] * bool(
        outside
    )
    return grid[:-1], np.column_stack(columns)


def _bridgeable(times: Floats, rows: Floats, own: float) -> NDArray[np.bool_]:
    """For each pair of neighbours among whole rows, whether what lies between them can be filled in."""
    intervals, calm = np.diff(times), (np.abs(np.diff(rows, axis=0)) <= _LITTLE * np.ptp(rows, axis=0)).all(axis=1)
    usual = max((_SHORT_HOLE + 1.5) * own, 2 * np.percentile(intervals, 90))
    return (intervals > 0) & ((intervals <= usual) | calm & (intervals <= _LONG_HOLE * own * len(rows)))


def _filled(places: NDArray[np.intp], rows: Floats, held: slice) -> Floats:
    """With a row for every tick, of which `places` are known."""
    ticks = np.arange(places[0], places[-1] + 1)
    if len(ticks) == len(rows):
        return rows
    filled = np.column_stack([np.interp(ticks, places, column) for column in rows.T])
    filled[:, held] = rows[np.searchsorted(places, ticks, "right") - 1, held]
    return filled


def _in_order(times: Floats, rows: Floats, notes: list[str]) -> tuple[Floats, Floats]:
    """From 0, the oldest first, and each with a time of its own. A row with no time is emptied."""
    known = np.flatnonzero(np.isfinite(times))
    if not np.ptp(times[known]) > 0:
        raise ValueError("the time stamps never change; name another column with --time, or none with --time ''")
    if len(known) < len(times):
        notes.append(f"rows with no time are left out: {len(times) - len(known):,}")
    times, rows = np.round(times[known] - times[known].min(), 9), rows[known]
    if (np.diff(times) < 0).sum() > (np.diff(times) > 0).sum():  # the newest row is first
        times, rows = times[::-1], rows[::-1]
    return _without_repeats(times, rows, notes)


def split(
    times: Floats | None, rows: Floats, held: slice, period: float | None, notes: list[str], ticked: bool = False
) -> tuple[list[Floats], float | None]:
    """The stretches of `rows`, and the seconds between their ticks. `held` are the columns of the outputs.

    A `period` other than the log's own resamples it. `ticked` says that each row is known to be one tick.
    """
    timed = times is not None
    times, rows = (np.arange(len(rows), dtype=float), rows) if times is None else _in_order(times, rows, notes)
    whole = np.isfinite(rows).sum(axis=1) == rows.shape[1]
    if whole.sum() < 2:
        return [], period
    intervals = np.diff(times)
    own = _usual(intervals)
    # A late row is followed by a short interval, and a missing row is not.
    before, after = np.r_[own, intervals[:-1]], np.r_[intervals[1:], own]
    missing = (intervals > 1.5 * own) & (intervals + np.minimum(before, after) > 2.5 * own)
    drift = np.convolve(np.where(missing | (intervals < 0), own, intervals), np.ones(20) / 20, "valid") / own - 1
    even = missing.sum() <= max(_SELDOM * len(intervals), 2) and np.percentile(np.abs(drift), 90) < 0.1
    places = np.r_[0, np.cumsum(np.where(missing, np.rint(np.minimum(intervals / own, 1e12)), 1))].astype(np.intp)[
        whole
    ]
    times, rows = times[whole], rows[whole]
    ends = np.r_[0, 1 + np.flatnonzero(~_bridgeable(times, rows, own)), len(rows)].tolist()
    pieces = [slice(start, stop) for start, stop in itertools.pairwise(ends) if stop - start > 1]
    if lost := len(whole) - sum(piece.stop - piece.start for piece in pieces):
        notes.append(f"rows that lack a number, or stand alone between gaps, are left out: {lost:,}")
    if not timed or ((ticked or even) and (period is None or abs(period / own - 1) < 0.02)):
        _check_ticks(own * sum(np.ptp(places[piece]) for piece in pieces), own)
        stretches = [_filled(places[piece], rows[piece], held) for piece in pieces]
        if added := sum(map(len, stretches)) - len(whole) + lost:
            notes.append(f"ticks in short gaps are filled in from their neighbours: {added:,}")
        return stretches, period or (own if timed else None)
    period = period or float(np.median(intervals[intervals > 0]))
    _check_ticks(sum(np.ptp(times[piece]) for piece in pieces), period)
    notes.append(f"the rows, {own:.3g} s apart on average, are resampled at {period:.3g} s")
    stretches = [_resampled(times[piece], rows[piece], held, period) for piece in pieces]
    return [stretch for stretch in stretches if len(stretch) > 1], period
