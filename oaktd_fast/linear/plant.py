"""A plant's paths from its log, with their intervals and how well they simulate it. Times are in ticks."""

from typing import NamedTuple

import numpy as np

from oaktd_fast.linear import feedback, rows
from oaktd_fast.linear.feedback import Feedback
from oaktd_fast.linear.intervals import Estimate, estimate, shows_gain
from oaktd_fast.linear.loops import Floats
from oaktd_fast.linear.paths import Figures, Path
from oaktd_fast.linear.regression import Regression, Solution
from oaktd_fast.linear.rows import Excerpt, Stretch
from oaktd_fast.linear.search import explanations

FEWEST_ROWS = 20  # in a stretch that is fitted
NO_PATH = Path(1.0, 1e-3, 0.0, 0.0)
_MOST_STRETCHES = 6
_BAND = 0.1, 5.0  # radians in a response time: slower is drift, and quicker is noise
_UNSEEN = 0.12  # of the gain, if the plant only ever came halfway to rest: the rest of the way is assumed
_MISFIT = 0.3  # of the share that a model leaves unexplained: its figures may be out by that too
_ROUGH = 0.005  # and by this, however well it fits
_STEEPER = 4.0  # a test that ends within a few dead times may have missed the steepest part
_SEEN_IN_A_CYCLE = 0.1
_LEVELLING = 1.1, 10.0  # lengths of the log: the most that such a rise's lag is, and could be
_GOOD = 0.9  # a fit under which an unstable model is tried too, and which that must pass


class Measurement(NamedTuple):
    """The model of one."""

    estimates: list[Estimate | None]  # from each actuator that moves
    paths: list[Path]  # from each actuator, and then each further sensor
    simulated: Floats  # over the rows that were fitted
    error: float  # its rms
    fit: float  # the share of the measurement's movement that it explains, drift and noise apart
    cycles: list[float]  # the periods of the periodic loads

    @property
    def percent(self) -> int:
        return int(100 * self.fit)


class Plant(NamedTuple):
    excerpt: Excerpt
    fitted: list[Stretch]  # its rows, thinned
    measurements: list[Measurement]
    loops: list[Feedback]  # for each actuator
    same_row: bool  # whether a reading answers the output of its own row
    followers: list[int]  # the further sensors that answer the actuators, and so are left out


def _quick_length(count: int) -> int:
    """The most rows, up to `count`, whose Fourier transform is quick."""
    return next(n for n in range(count, 0, -1) if pow(2 * 3 * 5 * 7 * 11, 20, n) == 0 or n < 300)


def _fit(problem: Regression, at: Solution) -> float:
    """1 - |error| / |measurement|, within the band, and without settling and periodic loads."""
    w = problem.frequencies * problem.response
    weights = 1 / (1 + (_BAND[0] / w) ** 4) / (1 + (w / _BAND[1]) ** 4)
    blocks = problem.blocks(at.form, at.points)
    loads = at.sizes[-1] @ blocks[-1]
    return max(1 - float(weights @ at.residuals**2 / (weights @ (problem.target - loads) ** 2 + 1e-300)) ** 0.5, 0.0)


def _resolution(outputs: list[Floats]) -> float:
    """The step of a sensor that is too quiet to dither it, or else 0."""
    moves = np.abs(np.concatenate([np.diff(output) for output in outputs]))
    return float(moves[moves > 0].min()) if 0 < np.count_nonzero(moves) < 0.25 * len(moves) else 0.0


def _widened(found: Estimate, problem: Regression, k: int, fit: float, cycling: bool) -> Estimate:
    """With what least squares cannot see: a coarse sensor, a model of the wrong form, and a rise past the log."""
    path, figures = found.path, np.array(found.path.figures())
    reach = max(np.ptp(answers[0]) for answers in problem.responses(k, path, False))
    kicks = 5 * problem.closed  # percent of a controller's outputs, at either end
    swing = max(np.ptp(np.percentile(x[:, k], (kicks, 100 - kicks))) or np.ptp(x[:, k]) for x in problem.inputs)
    seen = min(reach * abs(path.rate) / swing, _SEEN_IN_A_CYCLE if cycling else 1.0)
    coarse = min(0.7 * _resolution(list(problem.outputs)) / (reach * abs(path.slope) + 1e-300), 1.0)
    rough, tail = np.hypot(coarse, _MISFIT * (1 - fit) + _ROUGH), _UNSEEN * (1 - seen) / (seen + 1e-9)
    outer, inner = (
        np.hypot(rough, tail),
        np.hypot(rough, tail / (1 + 2 * tail)),
    )  # a tail can add far more than it takes
    watched = max(len(x) - int((x[:, k] != x[0, k]).argmax()) for x in problem.inputs)  # rows since the first move
    steeper = _STEEPER * (found.highest.dead_time / watched) ** 2 * (abs(figures[2]) > watched)
    ends = np.array([found.lowest, found.highest])
    for k, away, towards in ((0, outer, inner), (1, np.hypot(rough, steeper), rough), (2, outer, inner)):
        ratios = ends[:, k] / (figures[k] or 1e-300)
        logs = np.log(ratios.clip(1e-300))
        farther = np.arange(2) == (figures[k] > 0)
        wider = np.exp(np.where(farther, 1, -1) * np.hypot(logs, np.log1p(np.where(farther, away, towards))))
        ends[:, k] = figures[k] * np.where(ratios > 0, wider, ratios)
    wait = rough * min(abs(figures[2]), problem.response) / 2
    ends[:, 3] = figures[3] + np.array([-1, 1]) * np.hypot(ends[:, 3] - figures[3], wait)
    low, high = ends
    low[2:] = low[2:].clip((0 if path.rate > 0 else -np.inf, 0))
    return Estimate(path, Figures(*low.tolist()), Figures(*high.tolist()))


def _or_unstable(problem: Regression, found: list[Solution], sign: int) -> list[Solution]:
    """Run backwards, an unstable model mimics a controller. The controller's own `sign` tells the two apart."""
    left, endless = 1 - _fit(problem, found[0]), min(x.rate for x in problem.paths(found[0])) * problem.longest < 1
    if not (sign and (left > 1 - _GOOD or endless)):
        return found
    runaway = explanations(problem, unstable=True)
    closer = 1 - _fit(problem, runaway[0]) < min(left / 2, 1 - _GOOD)
    return runaway if closer and sign * problem.paths(runaway[0])[0].slope > 0 else found


def _if_held_long(problem: Regression, best: Solution, plain: Estimate) -> tuple[Solution, Estimate]:
    """A rise that is seen to level off, under drift, leaves long lags open. But people hold a step for a few lags.

    That assumption chooses the model. The interval stays as wide as the log alone leaves it.
    """
    levels_off = (
        0 < plain.path.figures().lag < _LEVELLING[0] * problem.longest
        and plain.highest.lag < _LEVELLING[1] * problem.longest
    )
    if problem.closed or shows_gain(plain) or not levels_off or plain.lowest.gain * plain.highest.gain <= 0:
        return best, plain
    held = problem.refine(problem.solve(best.form._replace(held_long=True), best.points, best.spectrum))
    found = _widened(estimate(problem, [held], 0), problem, 0, _fit(problem, held), False)
    if not shows_gain(found):
        return best, plain
    lowest, highest = np.minimum(plain.lowest, found.lowest), np.maximum(plain.highest, found.highest)
    return held, Estimate(found.path, Figures(*lowest.tolist()), Figures(*highest.tolist()), assumed=True)


def _measurement(
    parts: list[Stretch], i: int, used: Floats, loops: list[Feedback], thinning: int, response: float
) -> Measurement:
    """Of measurement `i`, from the inputs that are `used`."""
    inputs, measured = [np.c_[part.applied, part.sensors][:, used] for part in parts], rows.joined(parts).measured[:, i]
    sizes, size = np.concatenate(inputs).std(axis=0), float(measured.std()) or 1.0
    outputs, places = [(part.measured[:, i] - measured[0]) / size for part in parts], np.flatnonzero(used).tolist()
    moving = [loops[place] for place in places if place < len(loops)]
    problem = Regression([x / sizes for x in inputs], outputs, len(moving), response, any(x.closed for x in loops))
    best, *_ = found = _or_unstable(problem, explanations(problem), moving[0].sign)
    own = [
        _widened(estimate(problem, found, k), problem, k, _fit(problem, best), loop.cycling)
        for k, loop in enumerate(moving)
    ]
    if len(own) == 1 and not moving[0].cycling:
        best, own[0] = _if_held_long(problem, best, own[0])
    paths = {
        place: path.stretched(thinning, size / unit)
        for place, path, unit in zip(places, problem.paths(best), sizes, strict=True)
    }
    estimates = {
        place: each.stretched(thinning, size / unit) for place, each, unit in zip(places, own, sizes, strict=False)
    }
    simulated = measured[0] + size * np.concatenate(problem.simulated(best))
    return Measurement(
        [estimates.get(k) for k in range(len(loops))],
        [paths.get(k, NO_PATH) for k in range(len(used))],
        simulated,
        float(np.std(simulated - measured)),
        _fit(problem, best),
        [2 * np.pi / line * thinning for line in best.form.lines],
    )


def identify(stretches: list[Stretch], excerpt: Excerpt, response: int) -> Plant | None:
    """None if no actuator moves in a stretch that is long enough."""
    # A first row of its own keeps the outputs that a stretch began with out of the mean of those that follow.
    cuts, lead_in = rows.cut(stretches, excerpt.start, excerpt.stop), excerpt.thinning * (excerpt.thinning > 1)
    parts = [part.after_rest(part.applied[0], lead_in).thinned(excerpt.thinning) for part in cuts]
    parts = [part for part in parts if part.ticks >= FEWEST_ROWS]
    liveliness = [np.ptp(part.applied, axis=0).any() * 1e9 + part.ticks for part in parts]
    parts = [parts[k] for k in sorted(np.argsort(liveliness)[::-1][:_MOST_STRETCHES])]
    if not any(np.ptp(part.applied, axis=0).any() for part in parts):
        return None
    if same_row := excerpt.thinning == 1 and feedback.answers_in_its_row(max(parts, key=lambda part: part.ticks)):
        parts = [part.read_first() for part in parts]
    parts = [part.part(0, _quick_length(part.ticks)) for part in parts]
    used = np.any([np.ptp(np.c_[part.applied, part.sensors], axis=0) > 0 for part in parts], axis=0)
    main, actuators = max(parts, key=lambda part: part.ticks), parts[0].applied.shape[1]
    followers = [k for k in np.flatnonzero(used[actuators:]).tolist() if feedback.answers_actuators(main, k)]
    used[[actuators + k for k in followers]] = False
    unthinned = max(cuts, key=lambda part: part.ticks)
    loops = [feedback.OPEN_LOOP if same_row else feedback.feedback(unthinned, k, response) for k in range(actuators)]
    measurements = [
        _measurement(parts, i, used, loops, excerpt.thinning, max(response / excerpt.thinning, 1.0))
        for i in range(main.measured.shape[1])
    ]
    return Plant(excerpt, parts, measurements, loops, same_row, followers)
