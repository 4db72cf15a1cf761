"""A process model of the kind that is read off a step test: a gain, two lags and a dead time for each path.

A Regulator's own model has scores of coefficients, which one or two steps cannot pin down. These few they can.
They are fitted to the whole response at once, which averages out noise and a coarse sensor.
"""

import cmath
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oaktd_fast.logs.stretches import Floats
from oaktd_fast.support.extras import require

_DAMPING = (0.05, 20.0)  # past the top, the second lag is as good as none
_USUAL_DAMPING = 1.5
_LIKENESS = 0.15  # a shape that is off by a factor of e must take this share, squared, off the squared error
_SHORT_DELAY = 3.0  # ticks: dead times that differ by less are alike
_SLOWEST = 30  # a lag of so many times the log's length stands for an integrator
_HANDICAP = 4  # on the squared error of a plant that was still settling, which can explain almost anything
_WANDERS = (0.0, *np.geomspace(0.003, 1, 12))


class Path(NamedTuple):
    """gain exp(-delay s) / (1 + lag s + (lag s / 2 damping)^2), with times in ticks."""

    lag: float
    damping: float
    delay: float
    gain: float = 1.0

    def respond(self, moves: Floats) -> Floats:
        """To an input that was 0 before its first row. Row k is read before input k is written."""
        root = cmath.sqrt(1 - self.damping**-2) + 1e-4  # which keeps the two poles apart
        slow, quick, whole = self.lag * (1 + root) / 2, self.lag * (1 - root) / 2, int(self.delay)

        def step(ticks: float) -> float:
            return 1 - ((slow * cmath.exp(-ticks / slow) - quick * cmath.exp(-ticks / quick)) / (slow - quick)).real

        # The step response, differenced, is exact for an input that is held between ticks.
        a, b, c = (step(ticks - (self.delay - whole)) for ticks in (1, 2, 3))
        poles = cmath.exp(-1 / slow), cmath.exp(-1 / quick)
        below = [1, -sum(poles).real, (poles[0] * poles[1]).real]
        above = np.convolve([0, a, b - a, c - b], below)[:4]
        response = np.zeros(len(moves))
        response[whole:] = require("scipy.signal", "logs").lfilter(above, below, moves)[: max(len(moves) - whole, 0)]
        return self.gain * response


def surprises(signal: Floats, wander: float) -> Floats:
    """What is new in each row of a noisy level that drifts. `wander` is the share of a surprise that lasts."""
    return require("scipy.signal", "logs").lfilter([1, -1], [1, wander - 1], signal) if wander else signal


def _coordinates(paths: Sequence[Path]) -> Floats:
    return np.log([[path.lag, path.damping, path.delay + _SHORT_DELAY] for path in paths])


class _Problem:
    """One measurement. Gains and offsets enter linearly, so only the shapes of the paths are searched."""

    def __init__(self, inputs: Sequence[Floats], outputs: Sequence[Floats], at_rest: bool, wander: float) -> None:
        self._moves, self._at_rest, self._wander = [rows - rows[0] for rows in inputs], at_rest, wander
        self.longest, self.count = max(map(len, outputs)), inputs[0].shape[1]
        self._outputs = self._stacked(outputs)
        self._starts = np.cumsum([0, *map(len, outputs[:-1])])
        self._owner = np.repeat(np.arange(len(outputs)), list(map(len, outputs)))  # the stretch of each row
        self._level = self._stacked([np.ones(len(output)) for output in outputs])
        self._response = functools.lru_cache(64)(self._respond)

    def _stacked(self, signals: Sequence[Floats]) -> Floats:
        return np.concatenate([surprises(signal, self._wander) for signal in signals])

    def _respond(self, k: int | None, path: Path) -> Floats:
        """To input `k`, or to a step in the first row."""
        return self._stacked([path.respond(np.ones(len(moves)) if k is None else moves[:, k]) for moves in self._moves])

    def _without(self, rows: Floats, shape: Floats) -> Floats:
        """Take out as much of `shape` as fits, in each stretch by itself."""
        sizes = np.add.reduceat(rows * shape, self._starts, axis=-1) / (np.add.reduceat(shape**2, self._starts) + 1e-30)
        return rows - sizes.take(self._owner, axis=-1) * shape

    def _settling(self, paths: Sequence[Path]) -> Iterator[Floats]:
        """What a plant does that was on its way somewhere, or whose inputs were stepped in the first row."""
        astir = self._owner >= self._at_rest  # only the first stretch can be taken to begin at rest
        if astir.any():
            lag, delay = min(path.lag for path in paths), min(path.delay for path in paths)
            yield astir * self._stacked([np.exp(-np.arange(len(moves)) / lag) for moves in self._moves])
            yield from (astir * self._response(None, path._replace(delay=delay)) for path in dict.fromkeys(paths))

    def solve(self, paths: Sequence[Path], without: int | None = None) -> tuple[Floats, Floats, float]:
        """The gains, the residuals, and how far the inputs' effects cancel. The others may stand in for `without`."""
        start, inputs = [self._level, *self._settling(paths)], range(self.count)
        pairs = [(k, paths[j]) for k in inputs for j in {k, k if without is None else without} if k != without]
        rows = np.array([*start, *itertools.starmap(self._response, pairs), self._outputs])
        rows = self._without(rows[1:], rows[0])
        sizes = np.square(rows[len(start) - 1 :]).sum(axis=1)
        for _ in start[1:]:
            rows = self._without(rows[1:], rows[0])
        gains = np.linalg.lstsq(rows[:-1] @ rows[:-1].T, rows[:-1] @ rows[-1], rcond=1e-12)[0]
        return gains, rows[-1] - gains @ rows[:-1], gains**2 @ sizes[:-1] / (sizes[-1] + 1e-30)

    def misfit(self, paths: Sequence[Path]) -> Floats:
        """The residuals, and a charge in proportion to them for odd paths: a weak one would follow the noise."""
        (_, residuals, cancelling), shapes = self.solve(paths), _coordinates(paths)
        unlike, unusual = (shapes - shapes.mean(axis=0)).ravel(), shapes[:, 1] - np.log(_USUAL_DAMPING)
        unseen = 2 * (shapes[:, 0] - np.log(self.longest / 2)).clip(0)  # a lag so long is mostly a guess
        odd = np.r_[unlike, unusual, unseen, cancelling**0.5]
        return np.r_[residuals, _LIKENESS * np.linalg.norm(residuals) * odd]

    def loss(self, paths: Sequence[Path]) -> float:
        return float(np.square(self.misfit(paths)).sum())

    def refine(self, paths: Sequence[Path], copies: int = 1) -> list[Path]:
        def unpack(x: Floats) -> list[Path]:
            return [Path(a, b, max(c - _SHORT_DELAY, 0)) for a, b, c in np.exp(x).reshape(-1, 3).tolist()] * copies

        ends = Path(0.2, _DAMPING[0], 0), Path(_SLOWEST * self.longest, _DAMPING[1], self.longest / 5 + 1)
        low, high = (_coordinates([end] * len(paths)).ravel() for end in ends)
        start, scale = np.clip(_coordinates(paths).ravel(), low, high), self.loss([*paths] * copies) ** 0.5 or 1.0
        search = functools.partial(require("scipy.optimize", "logs").least_squares, ftol=1e-4, max_nfev=30)
        return unpack(search(lambda x: self.misfit(unpack(x)) / scale, start, bounds=(low, high)).x)

    def search(self) -> list[Path]:
        """First with one shape for all paths, and then with one each."""
        count, delays = self.count, [0.0, *np.geomspace(1, self.longest / 8 + 1, 6)]
        grid = [Path(*shape) for shape in itertools.product(np.geomspace(1, 3 * self.longest, 9), (0.4, 1.5), delays)]
        ranked = sorted(grid, key=lambda path: self.loss([path] * count))
        # A long dead time can pass one input's step off as another's, so the search also starts from none.
        starts = dict.fromkeys([ranked[0], next(path for path in ranked if not path.delay)])
        paths = min((self.refine([start], count) for start in starts), key=self.loss)
        if count == 1:
            return paths
        near, far = Path(paths[0].lag / 1.5, _USUAL_DAMPING, paths[0].delay), Path(2 * paths[0].lag, 1.0, 0.0)
        one_near = min(([near if j == k else far for j in range(count)] for k in range(count)), key=self.loss)
        for k in range(count):
            paths = min(([*paths[:k], path, *paths[k + 1 :]] for path in [paths[k], *grid]), key=self.loss)
        return min(map(self.refine, [paths, one_near]), key=self.loss)


class Process(NamedTuple):
    """Of one measurement."""

    paths: list[Path]  # from each input
    evidence: Floats  # for each input: how much worse the fit is without it, in variances of what is left
    surprise: float  # the rms of what is new in each row of that
    wander: float  # the share of a surprise that lasts

    def finer(self, times: int) -> "Process":
        """With so many ticks for each of the rows that it was fitted to, which were their means."""
        paths = [path._replace(lag=path.lag * times, delay=path.delay * times) for path in self.paths]
        return Process(paths, self.evidence, self.surprise * times**0.5, self.wander / times)


def identify(inputs: Sequence[Floats], outputs: Sequence[Floats]) -> Process:
    """Each stretch has a table of inputs, which should be of like sizes, and a column of the measurement."""
    fits = []
    for at_rest, handicap in ((True, 1), (False, _HANDICAP)):
        problem = _Problem(inputs, outputs, at_rest, 0.0)
        errors = problem.solve(paths := problem.search())[1]
        fits.append((handicap * (errors @ errors), at_rest, paths, errors))
    _, at_rest, paths, errors = min(fits, key=lambda fit: fit[0])
    for _ in range(2):  # the better the drift is known, the less of it the paths are bent to explain
        errors = _Problem(inputs, outputs, at_rest, 0.0).solve(paths)[1]
        pieces = np.split(errors, np.cumsum([len(output) for output in outputs[:-1]]))
        wander = min(
            _WANDERS, key=lambda w: sum(np.square(surprises(x - x[:5].mean() * (w > 0), w)).sum() for x in pieces)
        )
        problem = _Problem(inputs, outputs, at_rest, wander)
        paths = min(problem.refine(paths), problem.search() if wander and not _ else paths, key=problem.loss)
    gains, left, _ = problem.solve(paths)
    worse = np.array([np.square(problem.solve(paths, k)[1]).sum() for k in range(problem.count)]) - left @ left
    paths = [path._replace(gain=gain) for path, gain in zip(paths, gains.tolist(), strict=True)]
    return Process(paths, len(left) * worse / (left @ left + 1e-30), float(left.std()), float(wander))


def began_with_step(inputs: Floats, outputs: Floats, before: Floats) -> bool:
    """Whether the measurements are best explained by a plant that rested at `before` until the first row."""

    def loss(inputs: Floats, outputs: Floats, at_rest: bool) -> float:
        problems = [_Problem([inputs], [output], at_rest, 0.0) for output in outputs.T]
        return float(np.exp(np.mean([np.log(problem.loss(problem.search()) + 1e-300) for problem in problems])))

    stepped = loss(np.r_[[before], inputs], np.r_[outputs[:1], outputs], True)
    return _HANDICAP * stepped < loss(inputs, outputs, True) and stepped < _HANDICAP * loss(inputs, outputs, False)
