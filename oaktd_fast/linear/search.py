"""Finding the model of one measurement: where to start, and which form the log supports."""

import itertools

import numpy as np

from oaktd_fast.linear import noise
from oaktd_fast.linear.loops import Floats
from oaktd_fast.linear.regression import Form, Regression, Solution, inverse

WORTH = 16.0  # the fall in cost that earns a richer form: four standard deviations
_LINE = 6.0  # variances at one frequency, from which a periodic load is tried
_QUICKEST_LINE = 20.0  # radians in a response time: a quicker one is as good as noise
_DRIVEN = 0.3  # of the model's own movement at a frequency: less than this may be the model's error
_MOST_LINES = 3
_SHORTEST_REST = 5  # rows, in which a slope could be seen
_STIRS = 0.2, 0.03  # of its whole movement in a response time: after one step, and if more follow
_HINT = 3.0  # a fall in cost
_FAR_BETTER = 10.0  # times the error
_MOST_CHANGE = 0.5  # of the rise that a plain model shows
_LAGS, _WAITS = 7, 5  # in the grid


def _echoes(problem: Regression) -> list[float]:
    """The delays at which the measurement's changes are most like an input's. A grid would miss a sharp one."""
    place = int(np.argmax([len(output) for output in problem.outputs]))
    signals, found = np.c_[problem.outputs[place], problem.inputs[place]].T, set()
    size = 2 * problem.longest
    changes, w = np.fft.rfft(np.diff(signals), size), np.linspace(0, np.pi, problem.longest + 1)
    for width in (1, 5, 25):
        likeness = np.fft.irfft(changes[0] * changes[1:].conj() * np.exp(-((w * width) ** 2)))[:, : size // 5]
        found |= {peak - width for peak in np.abs(likeness).argmax(axis=1).tolist() if peak > 2 * width}
    return sorted(found)[:6]


class Search:
    def __init__(self, problem: Regression, unstable: bool = False) -> None:
        self._problem, self._unstable, longest = problem, unstable, problem.longest
        waits = [0.5, *np.geomspace(2, longest / 5 + 2, _WAITS), *_echoes(problem)]
        lags = np.geomspace(3, longest / 4, _LAGS) if unstable else np.geomspace(1, 2 * longest, _LAGS)
        shapes = [(1 / lag, wait, min(0.3, lag / wait / 5)) for wait, lag in itertools.product(waits, lags)]
        form = Form(True, unstable=unstable)
        self._grid = np.clip([problem.point(*shape) for shape in shapes], *problem.bounds(form))
        # Shape (grid, inputs, coefficients). These do not depend on the weights, so they are simulated once.
        self._answers = np.array([problem.answers(problem.path(form, point)) for point in self._grid])

    def _starts(self, form: Form, spectrum: Floats) -> list[Floats]:
        """One shape for all paths: the best, and the best with no delay, since one can pass a step off as another."""
        problem, costs = self._problem, []
        root, target = np.sqrt(spectrum), problem.target / np.sqrt(spectrum)
        others = [problem.background(form, problem.path(form, point)) for point in self._grid[:_LAGS]]
        for place, answers in enumerate(self._answers):
            columns = np.vstack([answers, others[place % _LAGS]]) / root
            pull = columns @ target
            costs.append(-pull @ inverse(columns @ columns.T) @ pull)
        places = dict.fromkeys([int(np.argmin(costs)), int(np.argmin(costs[:_LAGS]))])
        return [np.tile(self._grid[place], (problem.count, 1)) for place in places]

    def _each_path(self, at: Solution) -> Solution:
        """Try the whole grid for each path in turn, beside the others as they are."""
        problem, root = self._problem, np.sqrt(at.spectrum)
        for k in range(problem.count):
            blocks = problem.blocks(at.form, at.points)
            blocks[k] = blocks[k][problem.own(at.form, k) :]
            others, tries = np.vstack(blocks) / root, np.vstack([self._answers[:, k], problem.target]) / root
            tries -= tries @ others.T @ inverse(others @ others.T) @ others
            points = at.points.copy()
            points[k] = self._grid[
                ((tries[:-1] @ tries[-1]) ** 2 / (np.square(tries[:-1]).sum(axis=1) + 1e-200)).argmax()
            ]
            at = min(at, problem.solve(at.form, points, at.spectrum), key=lambda each: each.cost)
        return at

    def _from_the_grid(self, form: Form, spectrum: Floats) -> list[Solution]:
        problem = self._problem
        starts = [problem.solve(form, points, spectrum) for points in self._starts(form, spectrum)]
        if problem.count > 1:
            starts = [starts[-1], *map(self._each_path, starts)]
        return [problem.refine(start, 6) for start in starts]

    def _settled(self, at: Solution, rounds: int = 2) -> Solution:
        """The model and the spectrum in turn, since each is best seen given the other."""
        for _ in range(rounds):
            at = self._problem.refine(self._problem.reweighed(at))
        return at

    def gain(self, plain: Solution, richer: Solution) -> float:
        """How much better the richer form fits, in variances of what it leaves."""
        return (
            self._problem.refine(self._problem.solve(plain.form, plain.points, richer.spectrum), 3).cost - richer.cost
        )

    def plain(self, at_rest: bool) -> list[Solution]:
        """The best fit with no lead and no periodic load, and the other minima that were met."""
        problem, form = self._problem, Form(at_rest, unstable=self._unstable)
        first = min(self._from_the_grid(form, problem.flat(0.03 * problem.target)), key=lambda each: each.cost)
        first = problem.reweighed(problem.solve(form, first.points, problem.flat(first.residuals)))
        best, *others = sorted(
            [problem.refine(first), *self._from_the_grid(form, first.spectrum)], key=lambda s: s.cost
        )
        best = self._settled(best)
        return [best, *others]

    def with_lines(self, best: Solution) -> Solution:
        problem = self._problem
        while len(best.form.lines) < _MOST_LINES:
            line, power = noise.strongest_line(problem.frequencies, best.residuals / np.sqrt(problem.noise(best)))
            near = np.abs(problem.frequencies - line) < 1.5 * np.pi / problem.longest
            driven = np.linalg.norm(best.residuals[near]) < _DRIVEN * np.linalg.norm(
                (problem.target - best.residuals)[near]
            )
            if power < _LINE or driven or line * problem.response > _QUICKEST_LINE:
                break
            forms = (
                best.form._replace(lines=(*best.form.lines, line + step * np.pi / problem.longest))
                for step in (-0.4, 0, 0.4)
            )
            trial = min((problem.solve(form, best.points, best.spectrum) for form in forms), key=lambda s: s.cost)
            if self.gain(best, trial := self._settled(trial)) < 2 * WORTH:
                break
            best = trial
        return best

    def with_lead(self, best: Solution) -> list[Solution]:
        """An inverse response, or a quick rise and then a slow one. If it is only hinted at, it comes second."""
        problem, form = self._problem, best.form._replace(lead=True)
        slower = best.points.copy()
        for point, path in zip(slower[: problem.actuators], problem.paths(best), strict=False):
            quick = 0.5 / abs(path.rate)
            point[:] = problem.point(
                path.rate / 3, quick + path.delay + path.quick, quick / (quick + path.delay + path.quick)
            )
        sooner = best.points.copy()
        sooner[: problem.actuators, 1:] = best.points[: problem.actuators, 1:] * (1, 0) + (-0.7, 0.9)
        starts = (np.clip(points, *problem.bounds(form)) for points in (best.points, slower, sooner))
        trial = min((problem.refine(problem.solve(form, x, best.spectrum), 5) for x in starts), key=lambda s: s.cost)
        if trial.cost > best.cost - 1:
            return [best]
        trial = self._settled(trial)
        # Without limits, a lead and a slow lag could stand for any drift.
        rises = [
            [path.step(np.array([problem.longest / 2]))[0] for path in problem.paths(each)] for each in (best, trial)
        ]
        if np.linalg.norm(np.subtract(rises[0], rises[1])) > _MOST_CHANGE * np.linalg.norm(rises[0]):
            return [best]
        gain, unsettled = self.gain(best, trial), (trial.points[:, 0] < problem.bounds(form)[0, 0] + 1e-3).any()
        if gain > WORTH * problem.actuators and not unsettled:
            return [trial]
        return [best, trial] if gain > _HINT else [best]


def _astir(problem: Regression) -> bool:
    """Whether the measurement was on its way somewhere before any input moved."""
    inputs, output = problem.inputs[0][:, : problem.actuators], problem.outputs[0]
    first = int((inputs != inputs[0]).any(axis=1).argmax()) or len(output)
    later = bool(np.ptp(inputs[first + len(inputs) // 10 :], axis=0).all()) if first < 0.8 * len(inputs) else False
    if first < _SHORTEST_REST:  # it may have been, but only later moves could show that
        return later
    (slope, _), covariance = np.polyfit(np.arange(first), output[:first], 1, cov=True)
    return bool(
        abs(slope) > 3 * covariance[0, 0] ** 0.5 and abs(slope) * problem.response > _STIRS[later] * np.ptp(output)
    )


def explanations(problem: Regression, unstable: bool = False) -> list[Solution]:
    """The best, and then its rivals."""
    search, driven = Search(problem, unstable), problem.inputs[0][:2, : problem.actuators]
    if unstable or (problem.closed and (driven[0] != driven[1]).any()):
        found = search.plain(False)
    else:
        # Settling can stand in for much that a path lacks, so it must be plain to see or do far better.
        found, free = search.plain(True), search.plain(False)
        closer = np.linalg.norm(found[0].residuals) > _FAR_BETTER * np.linalg.norm(free[0].residuals)
        if (closer or _astir(problem)) and search.gain(found[0], free[0]) > WORTH:
            found = free
    best = search.with_lines(found[0])
    best, *hinted = [best] if unstable else search.with_lead(best)
    return [best, *hinted, *(problem.solve(best.form._replace(lead=False), x.points, best.spectrum) for x in found[1:])]
