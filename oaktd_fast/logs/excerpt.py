"""Getting a log ready to fit: without its wild readings, and with the part that says most picked out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.logs.log import Log, Stretch
from oaktd_fast.logs.stretches import Floats, pieces

ROWS = 3000  # in an excerpt, once it is thinned
_ROWS_A_RESPONSE = 30  # thinning leaves at least so many
_WILD = 2.0  # spans from a measurement's median
_BEYOND = 0.05  # of an actuator's range, since a measured output has noise


def _spikes(signal: Floats, least: float) -> NDArray[np.intp]:
    """The rows that jump away from calm neighbours and straight back."""
    if len(signal) < 5:
        return np.zeros(0, int)
    moves = np.abs(np.diff(signal))
    calm = np.max([np.r_[0, moves[:-2]], np.r_[moves[2:], 0], np.abs(signal[2:] - signal[:-2])], axis=0)
    jump = np.minimum(moves[:-1], moves[1:])
    return 1 + np.flatnonzero(jump > np.maximum(5 * calm, max(10 * np.percentile(moves, 90), least)))


def _without(stretches: list[Stretch], flags: list[Any], what: str, advice: str, notes: list[str]) -> list[Stretch]:
    """Split at the ticks that are flagged. If they are many, a setting is at fault and not the log."""
    count, kept = sum(flagged.sum() for flagged in flags), []
    if not count:
        return stretches
    for stretch, flagged in zip(stretches, flags, strict=True):
        whole = pieces(np.where(flagged, np.nan, 0)[:, None], np.zeros(stretch.ticks - 1, bool))
        kept += [stretch.part(piece.start, piece.stop) for piece in whole]
    if 5 * count > ticks(stretches) or not kept:
        raise ValueError(f"in {count:,} of {ticks(stretches):,} ticks {what}; {advice}, in the log's units")
    notes.append(f"ticks in which {what} are left out: {count:,}")
    return kept


def cleaned(log: Log, low: Floats, high: Floats, span: Floats) -> list[Stretch]:
    """A lone spike is bridged. An error code, or an output beyond the regulator's range, splits the log."""
    stretches, bridged = [stretch._replace(measured=stretch.measured.copy()) for stretch in log.stretches], 0
    for stretch in stretches:
        for signal, width in zip(stretch.measured.T, span, strict=True):
            rows = _spikes(signal, 0.02 * width)
            signal[rows], bridged = (signal[rows - 1] + signal[rows + 1]) / 2, bridged + len(rows)
    if bridged:
        log.notes.append(f"lone spikes in a measurement are bridged: {bridged:,}")
    middles = np.median(joined(stretches).measured, axis=0)
    for k, name in enumerate(log.names["measured"]):
        flags = [np.abs(stretch.measured[:, k] - middles[k]) > _WILD * span[k] for stretch in stretches]
        what = f"{name!r} is over {_WILD:g} spans from its median"
        stretches = _without(stretches, flags, what, "give --span the width of its working range", log.notes)
    for k, name in enumerate(log.names["applied"]):
        middle, reach = (low[k] + high[k]) / 2, (0.5 + _BEYOND) * (high[k] - low[k])
        flags = [np.abs(stretch.applied[:, k] - middle) > reach for stretch in stretches]
        what = f"{name!r} is outside {low[k]:g} to {high[k]:g}"
        stretches = _without(stretches, flags, what, "give --low and --high a range that covers it", log.notes)
    return stretches


def ticks(stretches: list[Stretch]) -> int:
    return sum(stretch.ticks for stretch in stretches)


def joined(stretches: list[Stretch]) -> Stretch:
    return Stretch(*map(np.concatenate, zip(*stretches, strict=True)))


def longest(stretches: list[Stretch], count: int) -> list[Stretch]:
    """In their own order."""
    return [stretches[k] for k in sorted(np.argsort([-stretch.ticks for stretch in stretches], kind="stable")[:count])]


def cut(stretches: list[Stretch], start: int, stop: int | None = None) -> list[Stretch]:
    """The ticks from `start` to `stop`, counted through all the stretches."""
    stop, firsts = ticks(stretches) if stop is None else stop, np.cumsum([0, *(s.ticks for s in stretches)]).tolist()
    parts = (s.part(max(start - first, 0), max(stop - first, 0)) for s, first in zip(stretches, firsts, strict=False))
    return [part for part in parts if part.ticks > 1]


def moves(stretches: list[Stretch]) -> Floats:
    """Of the actuators, into each tick."""
    return np.concatenate([np.diff(stretch.applied, axis=0, prepend=stretch.applied[:1]) for stretch in stretches])


def response_time(stretches: list[Stretch]) -> int:
    """The ticks in which the quickest measurement can cover half of the most that it ever does."""
    signals = [stretch.measured for stretch in longest(stretches, 20)]
    lags = np.unique(np.geomspace(1, max(map(len, signals)) - 1, 40).astype(int))

    def most(lag: int) -> Floats:
        stride = lag // 8 + 1
        return np.concatenate([np.abs(y[lag::stride] - y[:-lag:stride]) for y in signals]).max(axis=0)

    reach = np.array([most(lag) for lag in lags])
    return int(lags[(reach >= reach.max(axis=0) / 2).argmax(axis=0)[reach.max(axis=0) > 0].min(initial=len(lags) - 1)])


def liveliest(stretches: list[Stretch], response: int) -> tuple[int, int, int]:
    """The start and stop of the ticks in which the actuators do most, and how many of them can stand as one row."""
    total = ticks(stretches)
    thinning = max(min(-(-total // ROWS), response // _ROWS_A_RESPONSE), 1)
    if total <= (length := ROWS * thinning):
        return 0, total, thinning
    level = np.cumsum(moves(stretches), axis=0)
    energy = np.cumsum(np.square(level[response:] - level[:-response]), axis=0)
    energy = np.r_[np.zeros((response + 1, level.shape[1])), energy / (energy[-1] + 1e-300)]
    lead = length // 20  # moves count only where the rest before them and the response after them are seen too
    within = energy[length - 2 * lead : total + 1 - 2 * lead] - energy[lead : total + 1 - length + lead]
    start = int(np.log(within + 1e-9).sum(axis=1).argmax())
    return start, start + length, thinning


def thinned(stretch: Stretch, by: int) -> Stretch:
    """A reading becomes the mean of those around it, and an output the mean of those until the next."""

    def means(rows: Floats, before: int) -> Floats:
        count = len(rows) // by
        return np.pad(rows, ((before, 0), (0, 0)), "edge")[: count * by].reshape(count, by, rows.shape[1]).mean(axis=1)

    return Stretch(means(stretch.measured, by // 2), means(stretch.applied, 0), means(stretch.sensors, by // 2))
