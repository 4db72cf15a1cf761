"""A log's rows made ready to fit: without spikes, at the plant's own pace, and cut to the part that says most."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.linear.loops import Floats

ROWS = 2400  # in an excerpt, once it is thinned
_ROWS_A_RESPONSE = 30  # thinning leaves at least so many
_SPIKE = 0.02  # of the span: the least that counts as one
_LONGEST_SPIKE = 3  # rows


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

    def after_rest(self, before: Floats, ticks: int) -> "Stretch":
        """With so many first rows in which the plant rests at those outputs."""
        longer = Stretch(*(np.pad(signal, ((ticks, 0), (0, 0)), "edge") for signal in self))
        longer.applied[:ticks] = before
        return longer

    def read_first(self) -> "Stretch":
        """From rows in which `applied` was written first, and `measured` already answers it."""
        return Stretch(self.measured[:-1], self.applied[1:], self.sensors[:-1])

    def thinned(self, by: int) -> "Stretch":
        """A reading becomes the mean of those around it, and an output the mean of those until the next."""

        def means(rows: Floats, before: int) -> Floats:
            count = len(rows) // by
            padded = np.pad(rows, ((before, 0), (0, 0)), "edge")
            return padded[: count * by].reshape(count, by, rows.shape[1]).mean(axis=1)

        def around(rows: Floats) -> Floats:
            return (means(rows, by // 2) + means(rows, (by - 1) // 2)) / 2

        return Stretch(around(self.measured), means(self.applied, 0), around(self.sensors))


def ticks(stretches: list[Stretch]) -> int:
    return sum(stretch.ticks for stretch in stretches)


def joined(stretches: list[Stretch]) -> Stretch:
    return Stretch(*map(np.concatenate, zip(*stretches, strict=True)))


def longest(stretches: list[Stretch], count: int) -> list[Stretch]:
    """In their own order."""
    return [stretches[k] for k in sorted(np.argsort([-stretch.ticks for stretch in stretches], kind="stable")[:count])]


def cut(stretches: list[Stretch], start: int, stop: int) -> list[Stretch]:
    """The ticks from `start` to `stop`, counted through all the stretches."""
    firsts = np.cumsum([0, *(stretch.ticks for stretch in stretches)]).tolist()
    parts = (s.part(max(start - first, 0), max(stop - first, 0)) for s, first in zip(stretches, firsts, strict=False))
    return [part for part in parts if part.ticks > 1]


def _spikes(signal: Floats, span: float) -> NDArray[np.bool_]:
    """A few rows that jump away from calm neighbours and straight back, or that begin or end the signal so."""
    flags, count = np.zeros(len(signal), bool), len(signal)
    if count < 10:
        return flags
    moves = np.abs(np.diff(signal))
    step = moves[moves > 0].min() if np.count_nonzero(moves) > 10 else 0.0  # of a coarse sensor
    jumps = np.flatnonzero(moves > max(10 * np.percentile(moves, 90), _SPIKE * span, 3.5 * step))
    edges = [-1, *jumps.tolist(), count - 1]  # each is the row before a jump
    for before, last in itertools.pairwise(edges):
        if last - before <= _LONGEST_SPIKE:
            inner = [k for k in (before, last) if 0 <= k < count - 1]
            calm = [moves[k] for k in (before - 1, last + 1) if 0 <= k < count - 1]
            calm += [abs(signal[last + 1] - signal[before])] if len(inner) == 2 else []
            flags[before + 1 : last + 1] = moves[inner].min() > 5 * max(calm, default=np.inf)
    return flags


def without_spikes(stretch: Stretch, span: Floats) -> tuple[Stretch, int]:
    """And their number. A jump that follows a move of an actuator may be a quick plant's answer, and stays."""
    measured, count = stretch.measured.copy(), 0
    moves = np.abs(np.diff(stretch.applied, axis=0, prepend=stretch.applied[:1]))
    stepped = (moves > 0.2 * np.ptp(stretch.applied, axis=0)).any(axis=1)
    pulsed = np.convolve(stepped, np.r_[0, np.ones(2 * _LONGEST_SPIKE)])[: stretch.ticks] > 0
    for signal, width in zip(measured.T, span, strict=True):
        if (flags := _spikes(signal, width) & ~pulsed).any():
            signal[flags] = np.interp(np.flatnonzero(flags), np.flatnonzero(~flags), signal[~flags])
            count += int(flags.sum())
    return stretch._replace(measured=measured), count


def noise_of(stretches: list[Stretch]) -> Floats:
    """The rms of what is new in each reading, for each measurement."""
    bends = np.concatenate([np.diff(stretch.measured, 2, axis=0) for stretch in stretches])
    return np.sqrt(np.square(bends).sum(axis=0) / (6 * max(len(bends), 1)))


def response_time(stretches: list[Stretch]) -> int:
    """The ticks in which the quickest measurement can cover half of the most that it ever does, noise apart."""
    parts, noise = longest(stretches, 20), noise_of(stretches)
    sums = [np.cumsum(stretch.measured - stretch.measured[0], axis=0) for stretch in parts]
    lags = np.unique(np.geomspace(1, 0.7 * max(map(len, sums)), 40).astype(int))

    def most(lag: int) -> Floats:
        width, stride = lag // 4 + 1, lag // 8 + 1
        means = [(each[width::stride] - each[:-width:stride]) / width for each in sums]
        apart = max(lag // stride, 1)
        moves = np.concatenate([np.abs(each[apart:] - each[:-apart]) for each in means])
        return moves.max(axis=0, initial=0) - 5 * noise * (2 / width) ** 0.5

    reach = np.array([most(lag) for lag in lags])
    return int(lags[(reach >= reach.max(axis=0) / 2).argmax(axis=0)[reach.max(axis=0) > 0].min(initial=len(lags) - 1)])


class Excerpt(NamedTuple):
    start: int
    stop: int
    thinning: int  # the ticks that stand as one row


def whole(stretches: list[Stretch]) -> Excerpt:
    return Excerpt(0, ticks(stretches), -(-ticks(stretches) // ROWS))


def liveliest(stretches: list[Stretch], response: int) -> Excerpt:
    """The ticks in which the actuators do most."""
    _, total, thinning = whole(stretches)
    thinning = max(min(thinning, response // _ROWS_A_RESPONSE), 1)
    if total <= 2 * (length := ROWS * thinning):
        return Excerpt(0, total, thinning)
    level = np.cumsum(np.concatenate([np.diff(s.applied, axis=0, prepend=s.applied[:1]) for s in stretches]), axis=0)
    energy = np.cumsum(np.square(level[response:] - level[:-response]), axis=0)
    energy = np.r_[np.zeros((response + 1, level.shape[1])), energy / (energy[-1] + 1e-300)]
    lead = length // 10  # moves count only where the rest before them and the response after them are seen too
    within = energy[length - 3 * lead : total + 1 - 3 * lead] - energy[lead : total + 1 - length + lead]
    start = int(np.log(within + 1e-9).sum(axis=1).argmax())
    return Excerpt(start, start + length, thinning)
