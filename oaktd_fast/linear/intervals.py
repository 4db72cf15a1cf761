"""How far a path's figures could be from the fitted ones: the range over every model that the log does not rule out.

It is a profile likelihood along the lag, where a short test leaves a long and bent valley, and quadratic across it.
"""

from typing import NamedTuple

import numpy as np

from oaktd_fast.linear.loops import Floats
from oaktd_fast.linear.paths import Figures, Path
from oaktd_fast.linear.regression import Regression, Solution, inverse

CONFIDENCE = 0.9
WIDEST = 1.65  # a figure is shown if its interval lies within this factor of it
_SLOW = 2.5  # dead times in a lag
_REACH = 2.5  # standard deviations. It is well over 1.64, since the spectrum and the form are estimates too
_STRAIGHT = 0.08  # a lag that is known to this share needs no profile
_STEPS = 0.6, 1.2, 1.8, 2.4, 3.2, 4.5, 7.0, 12.0  # along it, in standard deviations
_LONGEST_STEP = 0.6  # of those, in the logarithm of the lag
_UNLIKE = 0.3  # between the logarithms of two lags or waits: such minima are distinct
_BOUNDED = 0.1, 0.1, 8.0  # one over the variance that its bounds leave to each number of a point
_SHORTEST_REST = 15  # rows, in which drift could be seen
_QUIETER, _OWN_ERROR = 50.0, 0.25  # ratios of power: of residuals after a rest to those in it, and what then counts
_NUDGE = 1e-4


class Estimate(NamedTuple):
    """A path, and the ends of its figures' intervals."""

    path: Path
    lowest: Figures
    highest: Figures
    assumed: bool = False  # whether the gain is shown only if the test was held until most of the rise was over

    def stretched(self, times: float, units: float) -> "Estimate":
        """As `Path.stretched`."""
        scale = np.array([units, units / times, times, times])
        lowest, highest = (Figures(*(scale * end).tolist()) for end in (self.lowest, self.highest))
        return Estimate(self.path.stretched(times, units), lowest, highest, self.assumed)


def _within(value: float, lowest: float, highest: float) -> bool:
    return value != 0 and all(1 / WIDEST <= end / value <= WIDEST for end in (lowest, highest))


def shows_gain(found: Estimate) -> bool:
    narrow = _within(found.path.figures().gain, found.lowest.gain, found.highest.gain)
    return found.path.rate > 0 and (narrow or found.assumed)


def shows_slope(found: Estimate) -> bool:
    """For a controller, that will do if the lag is long beside the dead time: the loop closes before the lag tells."""
    _, slope, lag, dead_time = found.path.figures()
    slow = found.path.rate < 0 or (lag > _SLOW * dead_time and found.lowest.lag > found.highest.dead_time)
    return slow and _within(slope, found.lowest.slope, found.highest.slope)


def is_shown(found: Estimate | None) -> bool:
    return found is not None and (shows_gain(found) or shows_slope(found))


class _Spread(NamedTuple):
    """Of one path, about one solution."""

    figures: Floats
    deviations: Floats
    of_rate: float  # the deviation of its first number
    inflation: float  # the variance of that, over what the weights alone would give


def _spread(problem: Regression, at: Solution, noise: Floats, k: int, lag_fixed: bool = False) -> _Spread:
    """By the sandwich formula, since the weights are not the noise's own."""
    jacobian, own = problem.jacobian(at), problem.own(at.form, k)
    bounds = np.diag(np.pad(np.tile(_BOUNDED, problem.count), (0, len(jacobian) - at.points.size)))
    gram = jacobian @ jacobian.T + bounds
    gram[3 * k, 3 * k] *= 1e12 if lag_fixed else 1
    first = at.points.size + sum(map(len, at.sizes[:k]))
    places = np.r_[3 * k : 3 * k + 3, first : first + own]
    bread, ratios = (
        inverse(gram)[places],
        np.pad(noise / at.spectrum, (0, jacobian.shape[1] - len(noise)), constant_values=1),
    )
    influence = bread @ jacobian
    covariance = influence * ratios @ influence.T + bread @ bounds @ bread.T
    numbers = np.r_[at.points[k], at.sizes[k][:own]]

    def figures(numbers: Floats) -> Floats:
        return np.array(Path(*problem.path(at.form, numbers[:3])[:3], *numbers[3:].tolist()).figures())

    nudges = _NUDGE * np.r_[1, 1, 1, np.abs(numbers[3:]) + 1e-100]
    slopes = (np.array([figures(numbers + nudge) for nudge in np.diag(nudges)]) - figures(numbers)) / nudges[:, None]
    deviations = np.sqrt(np.abs((covariance @ slopes * slopes).sum(axis=0)))
    return _Spread(figures(numbers), deviations, covariance[0, 0] ** 0.5, covariance[0, 0] / abs(bread[0, 3 * k]))


def _profile(problem: Regression, best: Solution, k: int, spread: _Spread) -> list[Solution]:
    """The best solutions with other lags, on either side, out to where the log rules them out."""
    found, (low, high), most = [], problem.bounds(best.form)[:, 0], _REACH**2 * spread.inflation
    for side in (-1, 1):
        at = best
        for step in _STEPS:
            inner, points = at, at.points.copy()
            points[k, 0] = np.clip(best.points[k, 0] + side * step * min(spread.of_rate, _LONGEST_STEP), low, high)
            at = problem.refine(problem.solve(best.form, points, best.spectrum), 3, fixed=3 * k)
            if at.cost > best.cost + most:
                near, far = (max(each.cost - best.cost, 0) ** 0.5 for each in (inner, at))
                points = inner.points + (at.points - inner.points) * (most**0.5 - near) / (far - near)
                found.append(problem.solve(best.form, points, best.spectrum)._replace(cost=best.cost + 0.999 * most))
                break
            found.append(at)
            if points[k, 0] in (low, high):
                break
    return found


def _drift_share(problem: Regression, best: Solution) -> float:
    """How much of the residuals' power counts as drift. If they wander only once an input has moved, they are mostly
    the model's own error, as when an oven heats faster than it cools, and hide less than drift of their size would.
    """
    inputs, errors = problem.inputs[0], problem.outputs[0] - problem.simulated(best)[0]
    first = int((inputs != inputs[0]).any(axis=1).argmax())
    if not _SHORTEST_REST <= first < len(errors) - _SHORTEST_REST:
        return 1.0
    width = min(first // 3, int(problem.response) + 1, (len(errors) - first) // 3)
    means = [np.convolve(part, np.ones(width), "valid") for part in np.split(errors, [first])]
    before, after = (np.mean((each[width:] - each[:-width]) ** 2) for each in means)
    return _OWN_ERROR if after > _QUIETER * before else 1.0


def estimate(problem: Regression, explanations: list[Solution], k: int) -> Estimate:
    """Of path `k` in the first of them."""
    best, ends = explanations[0], []
    noise, path = _drift_share(problem, best) * problem.noise(best), problem.paths(best)[k]
    rivals = [
        each
        for each in explanations[1:]
        if not each.form.lead and np.abs(each.points[k] - best.points[k])[:2].max() > _UNLIKE
    ]
    spread = _spread(problem, best, noise, k)
    bent = spread.of_rate * np.exp(best.points[k, 0]) > _STRAIGHT * abs(path.rate) * problem.longest
    for at in [best, *(_profile(problem, best, k, spread) if bent else []), *rivals]:
        if (left := _REACH**2 - max(at.cost - best.cost, 0) / spread.inflation) > 0:
            figures, deviations, *_ = _spread(problem, at, noise, k, bent)
            ends += [figures - left**0.5 * deviations, figures + left**0.5 * deviations]
    ends += [np.array(problem.paths(each)[k].figures()) for each in explanations[1:] if each.form.lead]
    return Estimate(path, Figures(*np.min(ends, 0).tolist()), Figures(*np.max(ends, 0).tolist()))
