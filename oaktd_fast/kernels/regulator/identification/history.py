"""The past, as the states of orthonormal filters that take in each signal's changes.

A bank is a chain of all-pass sections. Those with a pole of 0 are plain delays, and the slower
ones reach further back in less detail, so one bank serves for quick plants and slow ones.
The banks lie in one row: the measurements', then the further sensors', then the actuators'. With poles p,

    tap n = sqrt(1 - p[n]²) / (1 - p[n] / z) * product over m < n of (1 / z - p[m]) / (1 - p[m] / z)

This is the Takenaka-Malmquist basis: Ninness and Gustafsson, IEEE Trans. Automatic Control 42(4), 1997.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.kernels.regulator.sensing.further import rescaled
from oaktd_fast.kernels.regulator.vectors import SOUND, padded
from oaktd_fast.machine.kernel import Row, State, hook, kernel
from oaktd_fast.machine.parts import Part, setting, state

MEASURED_POLES = (0, 0, 0.375, 0.5, 0.67, 0.78, 0.86, 0.91, 0.94, 0.96)
SENSOR_POLES = (0, 0.5, 0.7, 0.83, 0.9)
ACTUATOR_POLES = (0, 0, 0, 0, 0, *(k / 40 for k in range(13, 25)), 0.74, 0.83, 0.885, 0.925, 0.95)
MEASURED_TAPS, SENSOR_TAPS, ACTUATOR_TAPS = len(MEASURED_POLES), len(SENSOR_POLES), len(ACTUATOR_POLES)


def by_bank(plan: Any, measured: Any, sensor: Any, actuator: Any) -> NDArray[np.float64]:
    """One row from a bank's worth of numbers for each kind of signal."""
    row = np.concatenate([measured] * plan.measurements + [sensor] * plan.sensors + [actuator] * plan.actuators)
    return np.pad(row, (0, plan.width - plan.taps))


def _inlets(plan: Any) -> NDArray[np.float64]:
    poles = np.array(ACTUATOR_POLES)
    inlet, rows = np.sqrt(1 - poles**2) * np.cumprod([1, *-poles[:-1]]), np.zeros((plan.actuators, plan.width))
    for j, row in enumerate(rows):
        row[plan.driven + j * ACTUATOR_TAPS :][:ACTUATOR_TAPS] = inlet
    return rows


PART = Part(
    driven=setting("int", value=lambda plan: plan.measurements * MEASURED_TAPS + plan.sensors * SENSOR_TAPS),
    taps=setting("int", value=lambda plan: plan.driven + plan.actuators * ACTUATOR_TAPS),
    width=setting("int", value=lambda plan: padded(plan.taps)),
    pole=setting("wide", "width", value=lambda plan: by_bank(plan, MEASURED_POLES, SENSOR_POLES, ACTUATOR_POLES)),
    coupling=setting("wide", "width", value=lambda plan: np.sqrt(1 - plan.pole**2)),
    inlet=setting("short", "actuators", "width", value=_inlets),  # what a unit move adds to the history
    measured_taps=setting("int", value=lambda plan: plan.measurements * MEASURED_TAPS),
    history=state("short", "width", limits=SOUND),  # it lacks the last move, which may not be the one applied
    # The same banks over other signals: for a measurement its made-up noise, for an actuator d(move) / d(bend).
    shadow=state("short", "width", limits=SOUND),
)


@hook
def forgotten(s: State) -> None:
    """All that was learnt is void. Each part puts its own fields back as they were at first."""


@kernel
def sensor_bank(s: State, k: int) -> int:
    return s.measurements * MEASURED_TAPS + k * SENSOR_TAPS


@kernel
def actuator_bank(s: State, j: int) -> int:
    return s.driven + j * ACTUATOR_TAPS


@kernel
def push(s: State, row: Row, first: int, count: int, change: float) -> None:
    """Advance one bank by a step."""
    signal = change
    for k in range(first, first + count):
        held = row[k]
        row[k] = s.pole[k] * held + s.coupling[k] * signal
        signal = s.coupling[k] * held - s.pole[k] * signal


@kernel
def pull(s: State, row: Row, first: int, count: int) -> float:
    """The transpose of `push`: weights on a bank become weights on it a step earlier. Return that on the change."""
    signal = 0.0
    for k in range(first + count - 1, first - 1, -1):
        held = row[k]
        row[k] = s.pole[k] * held + s.coupling[k] * signal
        signal = s.coupling[k] * held - s.pole[k] * signal
    return signal


@kernel
def amplify(s: State, row: Row, gains: Row) -> None:
    """Multiply each actuator's bank by its gain."""
    for j in range(s.actuators):
        first, gain = actuator_bank(s, j), gains[j]
        for k in range(first, first + ACTUATOR_TAPS):
            row[k] *= gain


@PART.on(rescaled)
@kernel
def rescale_history(s: State, k: int, ratio: float) -> None:
    for tap in range(sensor_bank(s, k), sensor_bank(s, k + 1)):
        s.history[tap] *= ratio
