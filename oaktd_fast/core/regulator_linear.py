"""A Regulator's model and law as linear systems: the plant in the user's units, and the loop's margins."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.kernels.regulator.identification.history import ACTUATOR_TAPS, MEASURED_TAPS
from oaktd_fast.linear.loops import Margins
from oaktd_fast.machine.buffer import Plan

Array = NDArray[np.float64]
FIELDS = (
    *("theta", "policy_theta", "policy_feedback", "policy_filter", "designed", "attention", "n"),
    *("pace", "gain", "local_gain", "input_gain", "bend", "level", "noise"),
)
_FREQUENCIES = np.geomspace(1e-4, np.pi, 1500)  # radians in a step


class Model(NamedTuple):
    """x[k + 1] = A x[k] + B u[k] and y[k] = C x[k] + D u[k], with a step of `dt`."""

    A: Array
    B: Array
    C: Array
    D: Array
    dt: float


def _banks(plan: Plan) -> tuple[Array, Array]:
    """x' = A x + B v for the measurements' and the actuators' banks, with a column of B for each signal."""
    firsts = np.r_[
        np.arange(plan.measurements) * MEASURED_TAPS, plan.driven + np.arange(plan.actuators) * ACTUATOR_TAPS
    ]
    sizes = np.repeat([MEASURED_TAPS, ACTUATOR_TAPS], [plan.measurements, plan.actuators])
    rows = np.zeros((plan.width, plan.width + len(firsts)))
    unit = np.eye(rows.shape[1])
    for signal, (first, size) in enumerate(zip(firsts, sizes, strict=True)):
        passed = unit[plan.width + signal]
        for k in range(first, first + size):
            rows[k] = plan.pole[k] * unit[k] + plan.coupling[k] * passed
            passed = plan.coupling[k] * unit[k] - plan.pole[k] * passed
    return rows[:, : plan.width], rows[:, plan.width :]


def present_model(plan: Plan, state: Any, period: float | None) -> Model:
    """The model that the law is made for, or before there is a law, the whole plant's. `state` has FIELDS."""
    count, (a, b) = plan.measurements, _banks(plan)
    if state["designed"]:
        thetas = state["policy_theta"].reshape(-1, count, plan.width)[: state["n"]]
        theta, gain = np.tensordot(state["attention"][: state["n"]], thetas, 1), state["local_gain"]
    else:
        theta, gain = state["theta"][:count].astype(float), state["gain"]
    gain = gain * state["input_gain"] / (1 - state["bend"] * (state["level"] - 0.5)) ** 2 / (plan.high - plan.low)
    onwards = a + b[:, :count] @ theta
    kept = np.r_[: count * MEASURED_TAPS, plan.driven : plan.taps]
    reading = plan.span[:, None] * b[:, :count].T.round(9).astype(bool) * (np.arange(plan.width) % MEASURED_TAPS == 0)
    matrices = onwards[np.ix_(kept, kept)], (onwards @ b[:, count:] * gain)[kept], reading[:, kept]
    return Model(*matrices, np.zeros((count, plan.actuators)), float(state["pace"]) * (period or 1.0))


def _loop_gain(plan: Plan, theta: Array, feedback: Array, shaping: Array) -> NDArray[np.complex128]:
    """L at each frequency, in the terms of kernels/regulator/law/spectrum.py."""
    count, delay = plan.measurements, np.exp(-1j * _FREQUENCIES)[:, None]
    inlets = _banks(plan)[1]
    taps = np.zeros((len(delay), plan.width, inlets.shape[1]), complex)
    for signal, size in enumerate([MEASURED_TAPS] * count + [ACTUATOR_TAPS] * plan.actuators):
        own = np.flatnonzero(inlets[:, signal])[0] + np.arange(size)
        poles = plan.pole[own]
        passed = np.cumprod(np.hstack([delay**0, ((delay - poles) / (1 - poles * delay))[:, :-1]]), axis=1)
        taps[:, own, signal] = plan.coupling[own] / (1 - poles * delay) * passed
    delay, on_errors, on_history = delay[..., None], feedback[:, plan.width :], feedback[:, : plan.width]
    a = (1 - delay) * (np.eye(count) - delay * (theta @ taps[..., :count]))
    b = delay * (theta @ taps[..., count:])
    shift = (taps[:, :MEASURED_TAPS, 0] @ shaping[:MEASURED_TAPS])[:, None, None] * on_errors
    r = np.eye(plan.actuators) - on_history @ (taps[..., count:] - inlets[:, count:]) + shift @ b
    law = np.linalg.solve(r, (1 - delay) * (on_history @ taps[..., :count]) + on_errors + shift @ a)
    plant = np.linalg.solve(a, b)
    return -(plant @ law if count <= plan.actuators else law @ plant)


def _margins_of(loop: NDArray[np.complex128]) -> tuple[float, float, float]:
    """The gain and the delay are those that all loops can bear at once, from the eigenvalues of L."""
    peak = 1 / np.linalg.svd(np.eye(loop.shape[1]) + loop, compute_uv=False)[:, -1].min()
    loci = np.linalg.eigvals(loop)
    before = loci[:-1]
    after = np.take_along_axis(loci[1:], np.abs(before[:, :, None] - loci[1:, None]).argmin(axis=2), axis=1)
    reach = -np.r_[(before + after)[before.imag * after.imag < 0] / 2, loci[-1][np.abs(loci[-1].imag) < 1e-9]].real
    gain = np.exp(np.abs(np.log(reach[reach > 0])).min(initial=np.inf))
    rows, columns = np.nonzero((np.abs(before) - 1) * (np.abs(after) - 1) < 0)
    delay = (np.angle(-before[rows, columns]) % (2 * np.pi) / _FREQUENCIES[rows]).min(initial=np.inf)
    return peak, gain, delay


def worst_margins(plan: Plan, state: Any) -> Margins:
    """Over the centres' policies."""
    if not state["designed"]:
        raise ValueError("this regulator has no control law yet, so it has no margins; let it learn first")
    thetas = state["policy_theta"].reshape(-1, plan.measurements, plan.width).astype(float)
    feedbacks = state["policy_feedback"].reshape(-1, plan.actuators, plan.states).astype(float)
    loops = (_loop_gain(plan, thetas[c], feedbacks[c], state["policy_filter"][c]) for c in range(state["n"]))
    peaks, gains, delays = zip(*map(_margins_of, loops), strict=True)
    return Margins(float(max(peaks)), float(min(gains)), float(min(delays) * state["pace"]))
