"""The linear-quadratic regulator (LQR) for one model, by backups of the Riccati equation.

    minimise the sum over k of discount^k (sum of weight[i] error[i]² + sum of move_cost[j] move[j]²)
    move = feedback . state, where the state is the history and the errors

The value is quadratic, and is never stored: each backup adds a term of low rank, which is all that the next one needs.
A backup thus costs a few dot products. This is Chandrasekhar's form of the recursion:
Morf, Sidhu and Kailath, IEEE Trans. Automatic Control 19(4), 1974.
"""

import math

from oaktd_fast.kernels.regulator.identification.history import (
    ACTUATOR_TAPS,
    MEASURED_TAPS,
    SENSOR_TAPS,
    actuator_bank,
    pull,
    sensor_bank,
)
from oaktd_fast.kernels.regulator.vectors import SOUND, assign, blend, dot, fill, partial_dot
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, state

ROOT_DISCOUNT = 0.99

PART = Part(
    draft_theta=state("short", "measurements", "width", limits=SOUND),
    move_cost=state("wide", "actuators", start=1, limits=(1e-20, 1e20)),
    draft_lag=state("wide", limits=(0, 1e12)),  # the cost of a unit error: about the steps taken to remove one
    increment=state("short", "measurements", "states", limits=SOUND),  # the value gains the square of each row
    feedback=state("short", "actuators", "states", limits=SOUND),
    root=state("wide", "actuators", "actuators", limits=SOUND),  # times its transpose, inv(R + B'PB)
    on_moves=scratch("wide", "actuators"),
    whitened=scratch("wide", "actuators"),
)


@kernel
def state_dot(s: State, x: Row, y: Row) -> float:
    return dot(x, y, s.taps) + partial_dot(x, y, s.width, s.states)


@kernel
def state_blend(s: State, y: Row, keep: float, gain: float, x: Row) -> None:
    blend(y, keep, gain, x, s.taps)
    for k in range(s.width, s.states):
        y[k] = keep * y[k] + gain * x[k]


@kernel
def state_assign(s: State, target: Row, source: Row) -> None:
    assign(target, source, s.taps)
    for k in range(s.width, s.states):
        target[k] = source[k]


@kernel
def through_model(s: State, row: Row) -> None:
    """Weights on the next state become weights on this one, after its move."""
    for i in range(s.measurements):
        s.carried[i] = pull(s, row, i * MEASURED_TAPS, MEASURED_TAPS)
        s.carried[i] += row[s.width + i]
    for k in range(s.sensors):
        pull(s, row, sensor_bank(s, k), SENSOR_TAPS)
    for j in range(s.actuators):
        pull(s, row, actuator_bank(s, j), ACTUATOR_TAPS)
    for i in range(s.measurements):
        blend(row, 1.0, s.carried[i], s.draft_theta[i], s.taps)


@kernel
def through_policy(s: State, row: Row) -> None:
    """Weights on the state after its move become weights before it. Those on a departure are left in `whitened`."""
    for j in range(s.actuators):
        s.on_moves[j] = dot(row, s.inlet[j], s.taps)
    for j in range(s.actuators):
        state_blend(s, row, 1.0, s.on_moves[j], s.feedback[j])
        s.whitened[j] = 0.0
        for other in range(s.actuators):
            s.whitened[j] += s.root[other][j] * s.on_moves[other]


@kernel
def clear_riccati(s: State) -> None:
    s.draft_lag = 0.0
    for i in range(s.measurements):
        fill(s.increment[i], 0.0, s.states)
    for j in range(s.actuators):
        fill(s.feedback[j], 0.0, s.states)
        fill(s.root[j], 0.0, s.actuators)


@kernel
def begin_riccati(s: State) -> None:
    clear_riccati(s)
    for i in range(s.measurements):
        scale = math.sqrt(s.weight[i])
        blend(s.increment[i], 0.0, scale, s.draft_theta[i], s.taps)
        s.increment[i][s.width + i] = scale
    for j in range(s.actuators):
        s.root[j][j] = 1.0 / math.sqrt(s.move_cost[j])


@kernel
def back_up(s: State) -> float:
    """Look one step further ahead. Return the squared size of the term that the next backup adds."""
    left = 0.0
    for i in range(s.measurements):
        row = s.increment[i]
        through_policy(s, row)
        norm = 1.0 + partial_dot(s.whitened, s.whitened, 0, s.actuators)
        length = math.sqrt(norm)
        for j in range(s.actuators):
            step = partial_dot(s.root[j], s.whitened, 0, s.actuators)
            state_blend(s, s.feedback[j], 1.0, -step / norm, row)
            for other in range(s.actuators):
                s.root[j][other] -= step / (norm + length) * s.whitened[other]
        state_blend(s, row, ROOT_DISCOUNT / length, 0.0, row)
        through_model(s, row)
        left += state_dot(s, row, row) / s.total_weight
        s.draft_lag += partial_dot(row, row, s.width, s.states) / s.total_weight
    return left
