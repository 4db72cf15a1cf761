"""Whether a log shows the plant, or only the controller.

While a controller holds one setpoint, the actuator is a function of the measurements. A model can then match the log
well by learning that function backwards, with a gain of the wrong sign, or by shifting a periodic load by half a cycle.
So the controller is fitted too, and the actuator must have done something that it does not explain.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.linear.loops import Floats
from oaktd_fast.linear.rows import Stretch

_BY_HAND = 25  # moves: with fewer, no controller made them
_LAGS = 3
_FADING = 0.5, 0.8, 0.93  # the poles of a controller's filters
_SURE = 50.0  # variances that a regression must explain, where chance gives about 10
_LEAST_OWN_SHARE = 0.1  # of an actuator's slow movement
_WITH_IT = 0.3  # the correlation from which a measurement goes with its actuator
_FEWEST_SWITCHES = 6
_AT_THRESHOLD = 0.2  # of the measurement's spread: how closely a relay switches at one reading
_NEVER = 0.03  # of the rows
_LAGGING = 0.35  # of the answer in one row, which a lag of a row or more still adds in the next
_WITHOUT_KICKS = 97  # percent of the moves: the rest may be steps of the setpoint, which would hide the law
_MOSTLY = 0.9
_LEAST_UNLIKE = 0.2  # of its variance, which no PI explains
_LARGE, _SUDDEN = 0.1, 8.0  # a step is this share of all that an actuator does, and so many of its usual moves
_BEFORE = 0.25  # of the movement after a step: what may come before it by chance
_MOST_MOVES = 20_000
_WHITE = 0.25  # the largest correlation of an input that counts as random


class Feedback(NamedTuple):
    closed: bool  # whether a controller drove the actuator
    excited: bool  # whether it also did something that is no answer to the measurements
    sign: int  # of the gain that the controller was built for, with one measurement; or 0 if that is not shown
    cycling: bool = False  # whether it is a relay, whose one cycle cannot show where the plant would come to rest


OPEN_LOOP = Feedback(False, True, 0)


def _lagged(columns: Floats, lags: range) -> Floats:
    return np.hstack([np.r_[np.zeros((lag, columns.shape[1])), columns][: len(columns)] for lag in lags])


def _fading(columns: Floats, poles: tuple[float, ...]) -> Floats:
    """Sums of their past, which fade by each pole."""
    size = 1 << (2 * len(columns)).bit_length()
    spectra, times = np.fft.rfft(columns, size, axis=0), np.arange(len(columns))
    kernels = [np.fft.rfft(np.exp(np.maximum(times * np.log(pole), -40)), size)[:, None] for pole in poles]
    return np.hstack([np.fft.irfft(spectra * kernel, axis=0)[: len(columns)] for kernel in kernels])


def _left(columns: Floats, target: Floats, used: NDArray[np.bool_] | slice = slice(None)) -> Floats:
    """What a regression on the `used` rows leaves of every row."""
    columns = np.c_[columns - columns.mean(axis=0), np.ones(len(columns))]
    columns /= np.linalg.norm(columns, axis=0) + 1e-300
    return target - columns @ np.linalg.lstsq(columns[used], target[used], rcond=1e-9)[0]


def _explained(without: Floats, beside: Floats) -> float:
    """Granger's statistic, from the residuals without some columns and beside them."""
    return len(beside) * float(without @ without / (beside @ beside + 1e-12 * without @ without + 1e-300) - 1)


def _regular(holds: NDArray[np.intp]) -> bool:
    """Whether many times on are alike, and so are the times off between them."""
    ends = np.array([np.percentile(each, (10, 90)) for each in (holds[::2], holds[1::2])])
    return len(holds) > 2 * _FEWEST_SWITCHES and bool((ends[:, 1] <= 2 * ends[:, 0] + 1).all())


def _relay(stretch: Stretch, k: int) -> Feedback | None:
    """A thermostat switches up at one reading and down at another, while the plant is still on its way."""
    applied = stretch.applied[:, k]
    on = applied > (applied.min() + applied.max()) / 2
    switches = 1 + np.flatnonzero(np.diff(on))
    if len(switches) < _FEWEST_SWITCHES:
        return None
    earlier = np.maximum(switches - int(np.percentile(np.diff(switches), 75)) // 4 - 1, 0)
    for signal in stretch.measured.T:
        ups, downs, near = signal[switches[on[switches]]], signal[switches[~on[switches]]], _AT_THRESHOLD * signal.std()
        sign = int(np.sign(np.median(downs) - np.median(ups)))
        alike = max(np.median(np.abs(each - np.median(each))) for each in (ups, downs)) < near
        # If the rows are too few to catch it at the threshold, it is still never on beyond where it goes off.
        late = np.where(on, sign * signal > (sign * downs).min(), sign * signal < (sign * ups).max())
        if np.median(np.abs(signal[switches] - signal[earlier])) > near:
            if alike or late.mean() < _NEVER:
                return Feedback(True, True, sign * (stretch.measured.shape[1] == 1), cycling=True)
            if _regular(np.diff(switches)):  # whatever makes it, one cycle shows one frequency
                return OPEN_LOOP._replace(cycling=True)
    return None


def _mirrors(stretch: Stretch, k: int) -> bool:
    """Whether an actuator moves just when a coarse reading does, as under a proportional controller."""
    moves, changed = np.abs(np.diff(stretch.applied[:, k])), np.diff(stretch.measured, axis=0).T != 0
    moved = moves > 1e-5 * moves.max()
    return any(
        0 < each.mean() < 0.5
        and (moved & each).sum() > _MOSTLY * (moved | each).sum()
        and moves[each].max() == moves.max()
        for each in changed
    )


def _smoothed(rows: Floats, width: int) -> Floats:
    sums = np.cumsum(np.r_[rows[:1], rows] - rows[0], axis=0)
    return (sums[width:] - sums[:-width]) / width


def _like_a_pi(stretch: Stretch, k: int, response: int) -> bool:
    """Whether a PI that held one setpoint could have made the actuator's slow movement. Any one sine is like that."""
    width = min(response, stretch.ticks // 8) // 4 + 1
    applied, measured = _smoothed(stretch.applied[:, k], width), _smoothed(stretch.measured, width)
    law = np.c_[measured, np.cumsum(measured - measured.mean(axis=0), axis=0), np.arange(len(applied))]
    return bool(_left(law, applied).var() < _LEAST_UNLIKE * applied.var())


def _steps_first(stretch: Stretch, k: int, response: int) -> bool:
    """Whether the actuator takes large steps that stay, and a measurement moves after them and not before."""
    applied, last, width = stretch.applied[:, k], stretch.ticks - 1, response // 8 + 1
    moves = np.diff(applied, prepend=applied[0])
    rows = np.flatnonzero(np.abs(moves) > max(_LARGE * np.ptp(applied), _SUDDEN * np.median(np.abs(moves))))
    sums = np.r_[0, np.cumsum(np.pad(applied, width, "edge"))]
    stays = (sums[rows + 2 * width] - 2 * sums[rows + width] + sums[rows]) / width / moves[rows] > 0.5
    undone = (np.diff(rows) < width) & (moves[rows][1:] * moves[rows][:-1] < 0)  # a rounded output chatters
    stays[1:] &= ~undone
    stays[:-1] &= ~undone
    if not stays.any() or stays.mean() < 0.5:
        return False
    rows, levels = rows[stays], _smoothed(np.pad(stretch.measured, ((width - 1, 0), (0, 0)), "edge"), width)

    def moved(lag: int) -> Floats:
        return moves[rows] @ (levels[(rows + lag).clip(0, last)] - levels[rows])

    spans = np.geomspace(2 * width, max(response, last // 10), 5).astype(int)  # a dead time may be long
    pairs = [*zip(spans, spans, strict=True), (response, 2 * response), (response, 4 * response)]
    turned = moved(-response) * moved(response) > 0  # it had been going the other way
    return bool(turned.any() or any((np.abs(moved(-back)) < _BEFORE * np.abs(moved(on))).any() for back, on in pairs))


def _continuous(stretch: Stretch, k: int, free: NDArray[np.bool_], response: int) -> Feedback:
    """From the law that the actuator's every move follows, if there is one, while it is `free` of its limits."""
    applied = stretch.applied[:, k]
    rows = (1 + np.flatnonzero(np.diff(applied)))[:_MOST_MOVES]  # the controller may be slower than the log
    if len(rows) < _BY_HAND:
        return OPEN_LOOP
    moves, changes = np.diff(applied[rows]), np.diff(stretch.measured[rows], axis=0)
    levels, waits = stretch.measured[rows[1:]], np.diff(rows)[:, None]
    sums = np.diff(np.cumsum(stretch.measured - stretch.measured[0], axis=0)[rows], axis=0)
    law = np.c_[changes, levels, sums, waits, _lagged(changes, range(1, _LAGS)), _fading(changes, _FADING)]
    if len(moves) < 3 * law.shape[1]:
        law = law[:, : 3 * changes.shape[1] + 1]
    habit = np.c_[_lagged(moves[:, None], range(1, _LAGS + 1)), applied[rows[:-1]], waits]
    used = free[rows[1:]] & free[rows[:-1]]
    used &= np.abs(moves) <= np.percentile(np.abs(moves), _WITHOUT_KICKS)
    if used.sum() < 2 * law.shape[1]:
        return OPEN_LOOP
    surprises = _left(habit, moves, used)[used]
    if _explained(surprises, _left(np.c_[habit, law], moves, used)[used]) < _SURE:
        return OPEN_LOOP
    sign, moves_a_response = 0, response / waits.mean()
    if (
        changes.shape[1] == 1
        and moves_a_response > 2
        and _explained(surprises, _left(np.c_[habit, changes], moves, used)[used]) > _SURE
    ):
        sign = -int(np.sign(surprises @ _left(habit, changes[:, 0], used)[used]))
    pole = (1 - 1 / max(moves_a_response, 2.0),)
    own, whole = np.square(_fading(np.c_[_left(law, moves, used), moves], pole)).sum(axis=0)
    return Feedback(True, bool(own > _LEAST_OWN_SHARE * whole), sign)


def feedback(stretch: Stretch, k: int, response: int) -> Feedback:
    """Of actuator `k`. `response` is the plant's time scale, in rows."""
    applied = stretch.applied[:, k]
    margin = 0.01 * np.ptp(applied)
    free = (applied > applied.min() + margin) & (applied < applied.max() - margin)  # of the limits
    if _mirrors(stretch, k):
        return Feedback(True, False, 0)
    if free.mean() < 0.1 and (relay := _relay(stretch, k)):
        return relay
    found = _continuous(stretch, k, free, response)
    # Against a load, a PID's output goes against the measurement. If the two go together, the setpoint moved.
    if found.sign and found.sign * np.corrcoef(applied, stretch.measured[:, 0])[0, 1] > _WITH_IT:
        return found._replace(excited=True)
    if _like_a_pi(stretch, k, response) and not _steps_first(stretch, k, response):
        return found._replace(excited=False)
    return found


def _is_scripted(applied: Floats) -> bool:
    """Whether an actuator takes steps or random values, as no controller would have it do."""

    def correlations(values: Floats) -> Floats:
        values = values - values.mean()
        return np.abs([values[lag:] @ values[:-lag] for lag in range(1, 6)]) / (values @ values + 1e-300)

    moves = np.diff(applied)
    sizes = np.abs(moves[moves != 0])
    held = (
        0 < 2 * len(sizes) < len(moves) and correlations(moves)[0] < _WHITE and sizes.mean() > _LARGE * np.ptp(applied)
    )
    return bool(np.count_nonzero(moves) < _BY_HAND or held or correlations(applied).max() < _WHITE)


def answers_actuators(stretch: Stretch, k: int) -> bool:
    """Whether further sensor `k` is part of the plant, as a readback is. Taken for a load, it would hide the gain."""
    changes, moves = (
        np.diff(stretch.sensors[:, [k]], axis=0),
        np.diff(stretch.applied, axis=0, prepend=stretch.applied[:1]),
    )
    poles = (*_FADING, 0.98, 0.995)
    own = _lagged(np.c_[changes, _fading(changes, poles)], range(1, 2))
    causes = np.c_[moves[:-1], _fading(moves[:-1], poles)]
    copied = any(
        np.allclose(_left(column[:, None], changes[:, 0]), 0, atol=0.1 * changes.std()) for column in moves[1:].T
    )
    return copied or _explained(_left(own, changes[:, 0]), _left(np.c_[own, causes], changes[:, 0])) > max(
        _SURE, 0.1 * len(changes)
    )


def answers_in_its_row(stretch: Stretch) -> bool:
    """Whether scripted moves explain the change into their own row, as they cannot if the reading came first.

    A controller's moves explain that change too. But they are not scripted, and no lagging answer follows them.
    """
    count = stretch.applied.shape[1]
    if not all(
        _is_scripted(stretch.applied[:, k]) and not (_relay(stretch, k) or _mirrors(stretch, k)) for k in range(count)
    ):
        return False
    changes, moves = np.diff(stretch.measured, axis=0), np.diff(stretch.applied, axis=0)
    earlier = np.c_[_lagged(moves, range(1, 4)), _lagged(_fading(moves, _FADING), range(4, 5))]
    past, by_hand = np.c_[earlier, _lagged(changes, range(1, 4))], np.count_nonzero(moves.any(axis=1)) < _BY_HAND
    for signal, change in zip(stretch.measured.T, changes.T, strict=True):
        if _explained(_left(past, change), _left(np.c_[moves, past], change)) > _SURE and change.var() < signal.var():
            first, second = np.linalg.lstsq(np.c_[moves, earlier], change, rcond=1e-9)[0][: 2 * count].reshape(2, -1)
            if by_hand or (first * (second - _LAGGING * first) * moves.var(axis=0)).sum() > 0:
                return True
    return False
