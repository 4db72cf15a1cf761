"""The output-error fit of one measurement:

    measured = Σ path(input) + level + settling + periodic loads + noise

The paths are simulated from the inputs alone. Slopes, leads and the other sizes enter linearly and are projected out,
so Levenberg and Marquardt's method searches only three numbers for each path (Golub and Pereyra's variable projection).
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oaktd_fast.linear import noise
from oaktd_fast.linear.loops import Floats
from oaktd_fast.linear.paths import Path

_SLOWEST = 1e-3  # lags in the log's length: this stands for an integrator
_NEARLY_STILL = 0.2  # lags in the log's length: slower plants look alike
_SETTLED = 3.0  # lags in the log's length, without which a lead or a runaway cannot be told from drift
_QUICKEST = 5.0  # lags in a row
_LONGEST_WAIT = 0.4  # of the log's length
_LONGEST_SETTLING_DELAY = 0.05  # of it: a later step could pass for an input's
_SHORT_WAIT = 1.0  # rows: shorter waits look alike
_UNLIKE = 0.4  # the usual difference between the logarithms of two paths' lags, or waits
_HELD, _LESS_HELD = 2.5, 0.25  # the lags for which a test is held, and the deviation of their logarithm
_RINGING = 3.0  # standard deviations: few plants ring, and ringing can mimic a load
_EXACT = 5e-4  # of the measurement's movement: no model is believed more closely
_BANDWIDTH = 3.0  # radians in a response time
_FLAT_COSINES = 2.5  # for each path and one more: the slowest, which show the gain
_NUDGE = 1e-4


class Form(NamedTuple):
    """What a model may have besides its paths' lags and dead times."""

    at_rest: bool  # whether the log began with the plant at rest
    lead: bool = False  # for each actuator's path
    unstable: bool = False
    held_long: bool = False  # whether the test is assumed to have been held until most of the rise was over
    lines: tuple[float, ...] = ()  # the frequencies of periodic loads


class Solution(NamedTuple):
    form: Form
    points: Floats  # a row for each path: its rate, its wait (quick + delay), and the share of that which is `quick`
    spectrum: Floats  # which weighs the residuals
    sizes: list[Floats]  # of each path's columns, and then of the loads'
    residuals: Floats  # cosine coefficients, not weighted
    cost: float  # their weighted squares, and the prior's


def inverse(gram: Floats) -> Floats:
    """With a trace of ridge, so that columns that are alike come out as very uncertain."""
    scale = 1 / np.sqrt(gram.diagonal() + 1e-200)
    return scale[:, None] * np.linalg.inv(scale[:, None] * gram * scale + 1e-11 * np.eye(len(gram))) * scale


class Regression:
    """Each stretch has a table of inputs, the actuators first, and a column of the measurement, of sizes near 1."""

    def __init__(
        self, inputs: Sequence[Floats], outputs: Sequence[Floats], actuators: int, response: float, closed: bool
    ) -> None:
        self.inputs, self.outputs, self.actuators, self.count = inputs, outputs, actuators, inputs[0].shape[1]
        self.longest, self.closed = max(map(len, outputs)), closed
        self._moves = [np.fft.rfft(np.diff(rows, axis=0, prepend=rows[:1]).T, 2 * len(rows)) for rows in inputs]
        self.target = np.concatenate([noise.cosines(output) for output in outputs])
        self.frequencies = np.concatenate([noise.frequencies(len(output)) for output in outputs])
        self.response, slow = response, _FLAT_COSINES * (1 + self.count) * np.pi / self.longest
        band = max(_BANDWIDTH / response, slow), slow
        band = (2 * band[0], 0.0) if closed else band  # feedback biases a fit, unless the loads are weighted down
        self._band = [int(np.abs(self.frequencies - w).argmin()) for w in band]
        self._basis = noise.shapes(self.frequencies, min(response, 1 / slow))
        self._floor = _EXACT**2 * max(float(self.target @ self.target), 1.0)
        self.columns = functools.lru_cache(8 * self.count + 8)(self._columns)

    def bounds(self, form: Form) -> Floats:
        """The lowest and the highest point."""
        slowest = _SETTLED if form.lead or form.unstable else _SLOWEST
        fastest = self.longest * (0.5 if form.unstable else _QUICKEST)
        ends = (slowest, 0.02, 1e-3), (fastest, _LONGEST_WAIT * self.longest, 1.0)
        return np.array([self.point(rate / self.longest, wait, share) for rate, wait, share in ends])

    def point(self, rate: float, wait: float, share: float) -> Floats:
        return np.array([np.log(abs(rate) * self.longest + _NEARLY_STILL), np.log(wait + _SHORT_WAIT), share])

    def path(self, form: Form, point: Floats) -> Path:
        rate, wait = (np.exp(point[:2]) - (_NEARLY_STILL, _SHORT_WAIT)).tolist()
        share = float(point[2])
        return Path(rate / self.longest * (-1 if form.unstable else 1), wait * share, wait * (1 - share))

    def responses(self, k: int, path: Path, lead: bool) -> list[Floats]:
        """For each stretch: the answer to input `k` for each unit of slope, and of lead."""
        answers = []
        for moves, output in zip(self._moves, self.outputs, strict=True):
            count = len(output)
            times = 1.0 * np.r_[0:count, -count * (path.rate < 0) : 0]
            steps = np.array(path.parts(times, bounded=True)[: 1 + lead])
            answers.append(np.fft.irfft(np.fft.rfft(steps, 2 * count) * moves[k])[:, :count])
        return answers

    def _settling(self, path: Path, at_rest: bool) -> list[Floats]:
        """For each stretch: what a plant does that was on its way somewhere, or had other inputs just before."""
        shapes, late = [], path._replace(delay=min(path.delay, _LONGEST_SETTLING_DELAY * self.longest))
        for place, output in enumerate(self.outputs):
            times = np.arange(len(output), dtype=float)
            if path.rate < 0:
                shapes.append(np.array([path.runaway(times), *path.parts(times, bounded=True)]))
            elif at_rest and not place:
                shapes.append(np.zeros((0, len(times))))
            else:
                shapes.append(np.array([*path._replace(delay=0.0).parts(times), late.parts(times)[0]]))
        return shapes

    def _loads(self, form: Form) -> list[Floats]:
        """For each stretch: a sine and a cosine for each line, and their slopes in frequency."""
        shapes = []
        for output in self.outputs:
            times = np.arange(len(output)) - len(output) / 2
            waves = [wave(w * times) for w in form.lines for wave in (np.sin, np.cos)]
            shapes.append(np.reshape([*waves, *(times * wave for wave in waves)], (-1, len(times))))
        return shapes

    def _apart(self, shapes: list[Floats]) -> Floats:
        """Columns that each belong to one stretch."""
        columns, row, column = np.zeros((sum(map(len, shapes)), len(self.target))), 0, 0
        for shape in shapes:
            if len(shape):
                columns[row : row + len(shape), column : column + shape.shape[1] - 1] = noise.cosines(shape)
            row, column = row + len(shape), column + shape.shape[1] - 1
        return columns

    def _columns(self, form: Form, k: int, path: Path | None) -> Floats:
        """Those of a path, its own first. With none, those of the loads."""
        if path is None:
            return self._apart(self._loads(form))
        own = np.hstack([noise.cosines(rows) for rows in self.responses(k, path, self.own(form, k) > 1)])
        return np.vstack([own, self.background(form, path)]) if k < self.actuators else own

    def answers(self, path: Path) -> Floats:
        """A column for each input, as if all had this path."""
        stretches = zip(*(self.responses(k, path, False) for k in range(self.count)), strict=True)
        return np.hstack([noise.cosines(np.vstack(rows)) for rows in stretches])

    def background(self, form: Form, path: Path) -> Floats:
        """The columns of its settling."""
        return self._apart(self._settling(path, form.at_rest))

    def own(self, form: Form, k: int) -> int:
        """How many of a path's columns answer its input."""
        return 1 + (form.lead and k < self.actuators)

    def blocks(self, form: Form, points: Floats) -> list[Floats]:
        paths = [self.path(form, point) for point in points]
        return [self.columns(form, k, path) for k, path in enumerate([*paths, None])]

    def _prior(self, form: Form, points: Floats) -> Floats:
        """In standard deviations. Paths to one measurement are alike, or else a weak one would follow the noise."""
        paths = [self.path(form, point) for point in points]
        ringing = np.log([max(4 * path.rate * path.quick, 1.0) for path in paths])
        unseen = np.log([max(_HELD / abs(path.rate) / self.longest, 1.0) for path in paths]) * form.held_long
        unlike = (points - points.mean(axis=0)).ravel() / _UNLIKE
        return np.concatenate([unlike, _RINGING * np.tanh(ringing), points[:, 2] - 0.5, unseen / _LESS_HELD])

    def solve(self, form: Form, points: Floats, spectrum: Floats) -> Solution:
        blocks = self.blocks(form, points)
        columns = np.vstack(blocks)
        weighted = columns / spectrum
        sizes = inverse(weighted @ columns.T) @ (weighted @ self.target)
        residuals = self.target - sizes @ columns
        cost = residuals @ (residuals / spectrum) + np.square(self._prior(form, points)).sum()
        return Solution(form, points, spectrum, np.split(sizes, np.cumsum([*map(len, blocks[:-1])])), residuals, cost)

    def jacobian(self, at: Solution) -> Floats:
        """Of the weighted prediction, and then of the prior, by each number of the points and then by each size."""
        blocks, prior, rows = self.blocks(at.form, at.points), self._prior(at.form, at.points), []
        for k, j in np.ndindex(at.points.shape):
            points, nudge = at.points.copy(), -_NUDGE if j == 2 and at.points[k, j] > 0.5 else _NUDGE
            points[k, j] += nudge
            moved = at.sizes[k] @ (self.columns(at.form, k, self.path(at.form, points[k])) - blocks[k])
            rows.append(np.concatenate([moved / np.sqrt(at.spectrum), self._prior(at.form, points) - prior]) / nudge)
        columns = np.vstack(blocks) / np.sqrt(at.spectrum)
        return np.vstack([*rows, np.hstack([columns, np.zeros((len(columns), len(prior)))])])

    def refine(self, at: Solution, rounds: int = 12, fixed: int | None = None) -> Solution:
        """Levenberg and Marquardt's method, within the bounds. `fixed` is the place of a number that stays."""
        (low, high), damping, count = np.tile(self.bounds(at.form), self.count), 0.1, at.points.size
        for _ in range(rounds):
            jacobian, x = self.jacobian(at), at.points.ravel()
            gram = jacobian @ jacobian.T
            pull = jacobian[:count] @ np.r_[at.residuals / np.sqrt(at.spectrum), -self._prior(at.form, at.points)]
            cross = gram[:count, count:]
            curvature = gram[:count, :count] - cross @ inverse(gram[count:, count:]) @ cross.T
            free = ~((x <= low) & (pull < 0) | (x >= high) & (pull > 0)) & (np.arange(count) != fixed)
            curvature, scale = curvature[free][:, free], max(at.cost / len(self.target), 1.0)
            for _ in range(6):
                step = np.zeros(count)
                step[free] = np.linalg.lstsq(curvature + damping * scale * np.eye(free.sum()), pull[free], None)[0]
                step /= max(np.abs(step).max() / 1.5, 1.0)
                trial = self.solve(at.form, np.clip(x + step, low, high).reshape(-1, 3), at.spectrum)
                if trial.cost < at.cost:
                    break
                damping = max(10 * damping, 0.2 * step[free] @ curvature @ step[free] / (step @ step + 1e-30) / scale)
            else:
                break
            at, gained, damping = trial, at.cost - trial.cost, damping / 5
            if gained < 0.05 * scale:
                break
        return at

    def noise(self, at: Solution) -> Floats:
        """The spectrum of its residuals."""
        jacobian = self.jacobian(at)
        leverage = ((inverse(jacobian @ jacobian.T) @ jacobian) * jacobian).sum(axis=0)[: len(self.target)]
        return noise.spectrum(self._basis, at.residuals, (1 - leverage).clip(0.1, 1), 1e-6 * self._floor) + self._floor

    def reweighed(self, at: Solution) -> Solution:
        """By that spectrum, but only within a band.

        No real plant has just two lags. Weights that went on rising with frequency would fit its first instants, and
        weights that went on falling would put its gain down to drift. So a short test is not weighted at all.
        """
        spectrum = self.noise(at)
        return self.solve(at.form, at.points, spectrum.clip(*spectrum[self._band]))

    def flat(self, residuals: Floats) -> Floats:
        """The spectrum of white noise of their size."""
        return np.full(len(residuals), np.mean(residuals**2) + self._floor)

    def paths(self, at: Solution) -> list[Path]:
        return [
            Path(*self.path(at.form, point)[:3], *at.sizes[k][: self.own(at.form, k)].tolist())
            for k, point in enumerate(at.points)
        ]

    def simulated(self, at: Solution) -> list[Floats]:
        """The model's measurement in each stretch, with its settling and its periodic loads."""
        paths = [self.path(at.form, point) for point in at.points]
        totals = [np.zeros(len(output)) for output in self.outputs]
        for k, sizes in enumerate(at.sizes):
            if k == self.count:
                shapes = self._loads(at.form)
            else:
                own, sizes = np.split(sizes, [self.own(at.form, k)])
                for total, answers in zip(totals, self.responses(k, paths[k], len(own) > 1), strict=True):
                    total += own @ answers
                shapes = self._settling(paths[k], at.form.at_rest) if k < self.actuators else []
            for total, shape in zip(totals, shapes, strict=False):
                own, sizes = np.split(sizes, [len(shape)])
                total += own @ shape
        return [total + np.mean(output - total) for total, output in zip(totals, self.outputs, strict=True)]
