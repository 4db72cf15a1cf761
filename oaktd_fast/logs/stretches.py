"""From rows with time stamps to unbroken stretches of evenly spaced ticks."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MAX_TICKS = 50_000_000
_SELDOM = 0.005  # of the intervals: with more odd ones than this, splitting at each would leave only scraps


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


def _resampled(times: Floats, rows: Floats, held: slice, period: float) -> Floats:
    """Readings are interpolated. An output holds until the next row, so a tick gets its mean."""
    grid = times[0] + period * np.arange(int((times[-1] - times[0]) / period + 1e-6) + 1)
    ticks = np.column_stack([np.interp(grid, times, column) for column in rows.T])
    edges, ends = np.r_[times, times[-1] + period], np.r_[grid, grid[-1] + period]
    for source, target in zip(rows[:, held].T, ticks[:, held].T, strict=True):
        area = np.r_[0, np.cumsum((source - source[0]) * np.diff(edges))]
        target[:] = np.clip(source[0] + np.diff(np.interp(ends, edges, area)) / period, source.min(), source.max())
    return ticks


def pieces(rows: Floats, breaks: NDArray[np.bool_]) -> list[slice]:
    """The runs of two or more whole rows. `breaks` says for each pair of neighbours whether it is apart."""
    whole = np.isfinite(rows).sum(axis=1) == rows.shape[1]
    joined = np.r_[False, whole[1:] & whole[:-1] & ~breaks, False]
    return [slice(start, stop + 1) for start, stop in np.flatnonzero(np.diff(joined)).reshape(-1, 2).tolist()]


def split(
    times: Floats | None, rows: Floats, held: slice, period: float | None, notes: list[str], ticked: bool = False
) -> tuple[list[Floats], float | None]:
    """The stretches of `rows`, and the seconds between their ticks. `held` are the columns of the outputs.

    A `period` other than the log's own resamples it. `ticked` says that each row is known to be one tick.
    """
    if times is None:
        return [rows[piece] for piece in pieces(rows, np.zeros(len(rows) - 1, bool))], period
    known = np.flatnonzero(np.isfinite(times))
    if not np.ptp(times[known]) > 0:
        raise ValueError("the time stamps never change; name another column with --time, or none with --time ''")
    rows = np.where(np.isfinite(times)[:, None], rows, np.nan)[known[0] : known[-1] + 1]
    times = np.interp(np.arange(known[0], known[-1] + 1), known, times[known])
    if (np.diff(times) < 0).sum() > (np.diff(times) > 0).sum():  # the newest row is first
        times, rows = times[::-1], rows[::-1]
    times, rows = _without_repeats(times, rows, notes)
    intervals = np.diff(times)
    own = _usual(intervals)
    # A late row is followed by a short interval, and a missing row is not.
    before, after = np.r_[own, intervals[:-1]], np.r_[intervals[1:], own]
    missing = (intervals > 1.5 * own) & (intervals + np.minimum(before, after) > 2.5 * own)
    gaps = (intervals < 0) | (intervals > max(2.5 * own, 2 * np.percentile(intervals, 90)))
    drift = np.convolve(np.where(gaps | missing, own, intervals), np.ones(20) / 20, "valid") / own - 1
    even = (missing & ~gaps).sum() <= max(_SELDOM * len(intervals), 2) and np.percentile(np.abs(drift), 90) < 0.1
    if (ticked or even) and (period is None or abs(period / own - 1) < 0.02):
        return [rows[piece] for piece in pieces(rows, gaps | missing)], period or own
    period = period or float(np.median(intervals[~gaps]))
    if intervals[~gaps].sum() / period > MAX_TICKS:
        raise ValueError(f"at a period of {period:g} s the log has over {MAX_TICKS:,} ticks, which is the limit")
    notes.append(f"the rows, {own:.3g} s apart on average, are resampled at {period:.3g} s")
    stretches = [_resampled(times[piece], rows[piece], held, period) for piece in pieces(rows, gaps)]
    return [stretch for stretch in stretches if len(stretch) > 1], period
