"""One backward step of iLQR, with limits on the actions.

Each row is a vector over (dx, du, 1). So row i of a cost-to-go V holds V_xx[i] and then V_x[i], and a row of
gains holds K and then the feedforward k.
"""

from oaktd_fast.kernels.planner.endings import hazard
from oaktd_fast.kernels.planner.model import predict, probe_at
from oaktd_fast.kernels.planner.pace import discount_over
from oaktd_fast.machine.kernel import Matrix, Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting
from oaktd_fast.machine.simd import SIXTEEN, clip, load_sixteen, magnitude, store

DIFFERENCE = 1e-3  # over which the Jacobian is taken
SWEEPS = 4  # of Gauss-Seidel, for several actuators
MAX_COST = 1e15
MAX_GAIN = 1e6

PART = Part(
    # 1 at dx and at the constant, and 0 at du.
    not_action=setting("short", SIXTEEN, value=lambda p: [k < p.sensors or k == p.inputs for k in range(SIXTEEN)]),
    is_input=setting("short", SIXTEEN, value=lambda plan: [k < plan.inputs for k in range(SIXTEEN)]),
    jacobian=scratch("short", "sensors", SIXTEEN),  # F, of the next state
    cost_slope=scratch("short", SIXTEEN),  # the gradient of the step's cost
    propagated=scratch("short", "sensors", SIXTEEN),  # gamma V F
    quadratic=scratch("short", "inputs", SIXTEEN),  # Q
    closed=scratch("short", SIXTEEN),
)


@kernel
def linearise(s: State, point: Row, ticks: int) -> None:
    """Forward differences, one input a lane. The lane after them is not nudged."""
    probe_at(s, point)
    for i in range(s.inputs):
        s.probe[i][i] += DIFFERENCE
    predict(s, float(ticks))
    for o in range(s.sensors + 1):
        centre = s.outcome[o][s.inputs]
        slopes = (load_sixteen(s.outcome[o], 0) - centre) * load_sixteen(s.is_input, 0) * (1.0 / DIFFERENCE)
        if o < s.sensors:
            store(s.jacobian[o], 0, slopes + load_sixteen(s.unit[o], 0))
        else:
            store(s.cost_slope, 0, 0.0 - slopes)


@kernel
def add_hazard_slope(s: State, point: Row, ticks: int) -> None:
    steepness = 2.0 * ticks * hazard(s)
    for k in range(s.sensors):
        s.cost_slope[k] += steepness * (point[k] - s.mean_state[k])


@kernel
def form_quadratic(s: State, cost: Matrix, ticks: int) -> None:
    """Q = the step's cost + gamma F' V F."""
    constant, discount = s.unit[s.inputs], discount_over(s, ticks)
    for i in range(s.sensors):
        row = load_sixteen(constant, 0) * cost[i][s.inputs]
        for j in range(s.sensors):
            row += load_sixteen(s.jacobian[j], 0) * cost[i][j]
        store(s.propagated[i], 0, row * discount)
    for i in range(s.inputs):
        row = load_sixteen(s.unit[i], 0) * (ticks * s.curvature[i]) + load_sixteen(constant, 0) * s.cost_slope[i]
        for j in range(s.sensors):
            row += load_sixteen(s.propagated[j], 0) * s.jacobian[j][i]
        store(s.quadratic[i], 0, row)


@kernel
def find_gains(s: State, point: Row, gains: Matrix, first: int) -> None:
    """(K, k) = -Q_uu⁻¹ (Q_ux, Q_u), by projected Gauss-Seidel. An actuator at its limit has no feedback."""
    for a in range(s.actuators):
        store(gains[first + a], 0, load_sixteen(s.zeros, 0))
    for _ in range(SWEEPS if s.actuators > 1 else 1):
        for a in range(s.actuators):
            own, level = s.quadratic[s.sensors + a], point[s.sensors + a]
            row = load_sixteen(own, 0) * load_sixteen(s.not_action, 0)
            for b in range(s.actuators):
                if b != a:
                    row += load_sixteen(gains[first + b], 0) * own[s.sensors + b]
            inverse = -1.0 / (magnitude(own[s.sensors + a]) + 1e-20)
            store(gains[first + a], 0, clip(row * inverse, MAX_GAIN))
            wanted = level + gains[first + a][s.inputs]
            if magnitude(wanted) > 1.0:
                store(gains[first + a], 0, load_sixteen(s.unit[s.inputs], 0) * (clip(wanted, 1.0) - level))


@kernel
def close_loop(s: State, cost: Matrix, gains: Matrix, first: int) -> None:
    """V = Q, with du = K dx + k."""
    for i in range(s.sensors):
        row = load_sixteen(s.quadratic[i], 0)
        for a in range(s.actuators):
            row += load_sixteen(s.quadratic[s.sensors + a], 0) * gains[first + a][i]
        store(s.closed, 0, row)
        row = row * load_sixteen(s.not_action, 0)
        for a in range(s.actuators):
            row += load_sixteen(gains[first + a], 0) * s.closed[s.sensors + a]
        store(cost[i], 0, clip(row, MAX_COST))


@kernel
def back_up(s: State, point: Row, ticks: int, cost: Matrix, gains: Matrix, first: int) -> None:
    """Take `cost` one step back, to the `point` last linearised. Leave its gains in the rows from `first` on."""
    form_quadratic(s, cost, ticks)
    find_gains(s, point, gains, first)
    close_loop(s, cost, gains, first)
