"""The PID with the least error after a load, for a bound on the peak sensitivity.

    u = (kp + ki / s + kd s / (filter s + 1)) (setpoint - measured)

It runs once a tick, with s = (1 - 1/z) / tick. The criterion is that of Åström and Hägglund, Advanced PID Control:
the integrated absolute error after a step at the plant's input.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from oaktd_fast.linear.loops import Complexes, Floats, Loop, Margins

NOISE_SHARE = 0.05  # of an actuator's range: the most that a sensor's noise should move it, as an rms
_OTHER_FORM = 1.08  # times the bound on Ms, for a PID that filters the whole measurement and integrates a tick later
_FILTERS = 0.1, 2.0  # the shortest and the longest, in derivative times
_WORTH_A_DERIVATIVE = 0.95  # of a PI's error
_SLOWEST = 1e-5  # radians in a step of a model: a slower pole is an integrator
_BAND = 0.6 * np.pi  # radians in a step: what a model of several ticks a step can tell
_SPARED = 0.75  # of its hold's lag. The rest stands for aliasing
_ROUNDS, _TRIES, _KEPT = 14, 70, 10  # of the cross-entropy search
_INFEASIBLE = 1e3  # more than the logarithm of any error


class Pid(NamedTuple):
    """In parallel form. Times are in seconds if `period` is known, and otherwise in ticks."""

    kp: float
    ki: float
    kd: float
    filter: float
    margins: Margins
    period: float | None

    @property
    def ti(self) -> float:
        """The integral time of the standard form, kp (1 + 1 / (ti s) + td s / (filter s + 1))."""
        return self.kp / self.ki

    @property
    def td(self) -> float:
        return abs(self.kd / self.kp)

    def lines(self, output: str = "output", measured: str = "measured") -> Iterator[str]:
        """For a report, with the units."""
        unit, (ms, gain, delay) = "s" if self.period else "ticks", self.margins
        per, lag = unit.replace("ticks", "tick"), f"derivative filter {self.filter:.3g} {unit}"
        yield f"parallel form: kp {self.kp:.4g}, ki {self.ki:.4g} /{per}, kd {self.kd:.4g} {unit}, {lag}"
        yield f"standard form: K {self.kp:.4g}, Ti {self.ti:.4g} {unit}, Td {self.td:.4g} {unit}, {lag}"
        yield f"gains are in units of {output!r} for each unit of error in {measured!r}"
        yield f"margins: Ms {ms:.2f}, gain x{gain:.2g}, dead time +{delay * (self.period or 1):.3g} {unit}"


def _gains(points: Floats, sign: Any) -> Floats:
    """Rows of kp, ki, kd and filter, from points of the search: the logarithms of |kp|, ti, td and filter / td."""
    k, ti, td, share = np.exp(points.T)
    return np.stack([sign * k, sign * k / ti, sign * k * td, td * share.clip(*_FILTERS)], axis=1)


def _on_contour(gains: Floats, loop: Loop, other_form: bool = False) -> Complexes:
    (kp, ki, kd, lag), d = gains.T[..., None], -np.expm1(-loop.s)
    if other_form:
        return (kp - ki + ki * (1 / d) + kd * d) / (1 + lag * d)
    return kp + ki * (1 / d) + kd * d / (1 + lag * d)


def _costs(gains: Floats, loop: Loop, sensitivity: float, noise_gain: float) -> Floats:
    """The logarithm of the error. A PID that breaks a bound costs more than any other, by how far it breaks it."""
    controllers = _on_contour(gains, loop)
    kp, _, kd, lag = np.abs(gains.T)
    excess = np.maximum(loop.peak_sensitivity(controllers) / sensitivity, (kp + kd / (lag + 0.5)) / noise_gain)
    passed = excess <= 1
    excess[passed] = loop.peak_sensitivity(_on_contour(gains[passed], loop, True)) / (_OTHER_FORM * sensitivity)
    costs = _INFEASIBLE + excess
    costs[excess <= 1] = np.log(loop.load_error(controllers[excess <= 1]))
    return costs


def _starts(loop: Loop, derivative: bool) -> Floats:
    """PIDs of every usual shape, with the gain that makes |L| = 1 at each frequency."""
    w, size = loop.on_axis(loop.s).imag, np.abs(loop.on_axis(loop.plant))
    chosen = np.flatnonzero(w > 30 * w[0])[::-12]
    shapes = itertools.product(chosen, (0.1, 0.4, 1.5, 5, 20), (0.05, 0.4, 1.2) if derivative else (1e-9,))
    k, ti, td = np.array(list(shapes)).T
    at = w[k.astype(int)]
    gain = 1 / (np.hypot(1, td - 1 / ti) * size[k.astype(int)] + 1e-300)
    return np.log(np.stack([gain, ti / at, td / at, np.full(len(at), 0.3)], axis=1))


def _search(loop: Loop, derivative: bool, sensitivity: float, noise_gain: float) -> tuple[float, Floats]:
    """The least cost, and its gains. The best of a coarse grid is refined by the cross-entropy method."""
    rng, grid, mask = np.random.default_rng(0), _starts(loop, derivative), [1, 1, derivative, derivative]
    both = {sign: _costs(_gains(grid, sign) * mask, loop, sensitivity, noise_gain) for sign in (1, -1)}
    sign = min(both, key=lambda sign: both[sign].min())
    points, costs = grid[[both[sign].argmin()]], both[sign].min(keepdims=True)
    spread = 0.5 * np.eye(4)
    for _ in range(_ROUNDS):
        tries = points[0] + rng.normal(size=(_TRIES, len(spread))) @ spread
        costs = np.r_[costs, _costs(_gains(tries, sign) * mask, loop, sensitivity, noise_gain)]
        kept, centre = np.argsort(costs, kind="stable")[:_KEPT], points[0]
        points, costs = np.r_[points, tries][kept], costs[kept]
        spread = np.r_[1.1 * (points - centre) / _KEPT**0.5, 0.01 * np.eye(4)]
    return float(costs[0]), _gains(points[:1], sign)[0] * mask


def best_pid(loop: Loop, period: float | None, sensitivity: float, noise_gain: float = np.inf) -> Pid:
    """`noise_gain` bounds the output's answer to one unit of noise. It raises ValueError if no PID meets the bounds."""
    if not sensitivity > 1:
        raise ValueError(f"sensitivity must be over 1, not {sensitivity}")
    if not (np.isfinite(loop.plant).all() and loop.plant.any()):
        raise ValueError("the model shows no effect of the actuator, so no PID can be tuned for it")
    with np.errstate(all="ignore"):
        (cost, gains), (full_cost, full) = (_search(loop, each, sensitivity, noise_gain) for each in (False, True))
    if full_cost < cost + np.log(_WORTH_A_DERIVATIVE):
        cost, gains = full_cost, full
    if not np.isfinite(cost):
        raise ValueError("no PID was found that makes this model stable")
    if cost > _INFEASIBLE:
        if noise_gain < np.inf:  # an unstable plant needs its gain, however noisy that is
            return best_pid(loop, period, sensitivity)
        least = np.ceil(10.5 * (cost - _INFEASIBLE) * sensitivity) / 10
        raise ValueError(f"no PID holds this model within a sensitivity of {sensitivity:g}; it needs about {least:g}")
    (kp, ki, kd, lag), tick = gains.tolist(), period or 1.0
    return Pid(kp, ki / tick, kd * tick + 0.0, lag * tick, loop.margins(_on_contour(gains, loop)), period)


def tune_pid(
    numerator: Any,
    denominator: Any,
    pace: int = 1,
    period: float | None = None,
    sensitivity: float = 2.0,
    *,
    noise_gain: float = np.inf,
    averaged: bool = False,
) -> Pid:
    """For a model in falling powers of z, whose step is `pace` ticks of `period` seconds.

    The PID runs in every tick. So it is spared the model's lag from holding the output for a step and, if `averaged`,
    from taking the mean of a step's readings.
    """
    above, below = (np.trim_zeros(np.asarray(each, float).ravel(), "f") for each in (numerator, denominator))
    if not (np.isfinite(np.r_[above, below]).all() and len(above) <= len(below) > 0):
        raise ValueError("a model must be finite, and its numerator no longer than its denominator")

    def ratio(back: Complexes) -> Complexes:
        return np.polyval(above[::-1], back) / np.polyval(below[::-1], back) * back ** (len(below) - len(above))

    poles = np.roots(np.trim_zeros(below, "b"))
    return best_pid(_loop(ratio, poles, len(below), pace, averaged), period, sensitivity, noise_gain)


def tune_pid_for(
    a: Floats, b: Floats, c: Floats, pace: int, period: float | None, sensitivity: float, noise_gain: float
) -> Pid:
    """As `tune_pid` with `averaged`, in state space. A polynomial loses the precision of many slow poles."""

    def ratio(back: Complexes) -> Complexes:
        return back * (c @ np.linalg.solve(np.eye(len(a)) - back[:, None, None] * a, b[None]))[:, 0, 0]

    return best_pid(_loop(ratio, np.linalg.eigvals(a), len(a), pace, True), period, sensitivity, noise_gain)


def _loop(ratio: Callable[[Complexes], Complexes], poles: Any, order: int, pace: int, averaged: bool) -> Loop:
    """The plant as a PID would see it. `ratio` is the model, as a function of 1 / z."""
    unstable = int(((np.abs(poles) > 1) & (np.abs(poles - 1) > _SLOWEST)).sum())
    known = min(np.pi / pace if pace == 1 else _BAND / pace, Loop.phase_known(pace * order))

    def model(s: Complexes) -> Complexes:
        hold = np.expm1(-pace * s) / np.expm1(-s) / pace
        return ratio(np.exp(-pace * s)) / hold ** (_SPARED + averaged)

    def response(s: Complexes) -> Complexes:
        if pace == 1:
            return model(s)
        # Faster than the model can tell, |G| falls as it last did, and at most as one lag does.
        edge = _BAND / pace
        before, last = np.abs(model(1j * edge * np.array([0.4, 1]))) + 1e-300
        order = np.clip(np.log(before / last) / np.log(1 / 0.4), 0, 1)
        within = np.abs(s) <= edge
        return np.where(within, model(np.where(within, s, 1j * edge)), last * (edge / np.abs(s)) ** order)

    return Loop(response, unstable, _SLOWEST / pace, known)
