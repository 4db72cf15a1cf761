"""Bellman backups through each centre's model, a few in every tick, and the policy that they end in.

The state is the history and the errors, so the value is quadratic. It is never stored: each backup
adds a term of low rank, which is all that the next one needs (Chandrasekhar's form of the Riccati
recursion). A backup thus costs as much as a few dot products.
"""

import math

from oaktd_fast.kernels.regulator.centres import placed
from oaktd_fast.kernels.regulator.gains import log_gain
from oaktd_fast.kernels.regulator.history import (
    ACTUATOR_TAPS,
    MEASURED_TAPS,
    SENSOR_TAPS,
    actuator_bank,
    amplify,
    pull,
    sensor_bank,
)
from oaktd_fast.kernels.regulator.models import WHOLE, strength, weights
from oaktd_fast.kernels.regulator.readings import carry_over, rescaled
from oaktd_fast.kernels.regulator.vectors import SOUND, assign, blend, bounded, dot, fill, partial_dot
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import minimum

AHEAD = 10  # ticks over which a policy foresees its own moves
HORIZON = 200  # backups at most
ROOT_DISCOUNT = 0.99
CALM_EFFORT = 30.0  # times the usual, for the policy that serves at rest
SETTLED, DIVERGED = 1e-3, 1e8  # squared sizes of a backup's term
LONGEST_WAIT = 1e4

PART = Part(
    states=setting("int", value=lambda plan: plan.width + plan.measurements),  # the history, and then the errors
    policies=setting("int", value=lambda plan: plan.capacity + 1),  # one at each centre, and last the calm one
    plan_rows=setting("int", value=lambda plan: plan.policies * AHEAD * plan.actuators),
    # For each policy, tick ahead and actuator: how far it will have moved, as weights on the state now,
    course=state("short", "plan_rows", "states", limits=SOUND),
    # and how much further for each unit of departure from the policy now. A unit adds 1 to the cost.
    leeway=state("short", "plan_rows", "actuators", limits=SOUND),
    lag=state("wide", "policies", limits=(0, 1e12)),  # about the ticks that each takes to remove an error
    overdue=state("wide", "policies", limits=(0, LONGEST_WAIT)),
    calm_centre=state("int", start=-1, limits=(-1, lambda plan: plan.capacity - 1)),
    # The policy in the making.
    drafting=state("int", start=-1, limits=(-1, "capacity")),
    draft_centre=state("int", limits=(0, lambda plan: plan.capacity - 1)),
    backups=state("int", limits=(0, HORIZON + 1)),
    finished=state("flag"),
    draft_lag=state("wide", limits=(0, 1e12)),
    draft_theta=state("short", "measurements", "width", limits=SOUND),
    increment=state("short", "measurements", "states", limits=SOUND),  # the value gains the square of each row
    feedback=state("short", "actuators", "states", limits=SOUND),
    root=state("wide", "actuators", "actuators", limits=SOUND),  # times its transpose, the inverse of the cost of moves
    reach=scratch("wide", "actuators"),
    whitened=scratch("wide", "actuators"),
    carried=scratch("wide", "measurements"),
)


@kernel
def plan_row(s: State, policy: int, tick: int, j: int) -> int:
    return (policy * AHEAD + tick) * s.actuators + j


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
        s.reach[j] = dot(row, s.inlet[j], s.taps)
    for j in range(s.actuators):
        state_blend(s, row, 1.0, s.reach[j], s.feedback[j])
        s.whitened[j] = 0.0
        for other in range(s.actuators):
            s.whitened[j] += s.root[other][j] * s.reach[other]


@kernel
def cost_of_moving(s: State, c: int, j: int) -> float:
    """The weight on a squared move as the plant feels it. Thin evidence and a tight rate both raise it."""
    point = s.centers[c] if s.n > 1 else s.point
    flatness = 1.0 - 0.5 * s.bend[j] * point[s.measurements + j]
    inverse = flatness * flatness * math.exp(-(s.center_gain[c][j] if s.n > 1 else log_gain(s, j, point)))
    tightness = 0.04 * (s.high[j] - s.low[j]) / s.rate[j]
    effort = (s.effort + tightness * tightness) * inverse * inverse
    caution = 20.0 * effort
    for i in range(s.measurements):
        caution += 10.0 * strength(s, s.draft_theta[i], j)
    return effort + caution / (s.proof + 1.0)


@kernel
def draft_model(s: State, c: int) -> None:
    """A centre's own model counts as far as it has predicted better than the whole plant's."""
    own = bounded((s.advantage[c] - 3.0) / 30.0, 0.0, 1.0) if s.n > 1 else 0.0
    for j in range(s.actuators):
        s.reach[j] = math.exp(log_gain(s, j, s.centers[c]) - s.center_gain[c][j]) if s.n > 1 else 1.0
    for i in range(s.measurements):
        assign(s.draft_theta[i], weights(s, WHOLE, i), s.taps)
        amplify(s, s.draft_theta[i], s.reach)
        blend(s.draft_theta[i], 1.0 - own, own, weights(s, c + 1, i), s.taps)


@kernel
def begin_draft(s: State, policy: int) -> None:
    c = s.nearest if policy == s.capacity else policy
    s.drafting = policy
    s.draft_centre = c
    s.overdue[policy] = 0.0
    s.backups = 0
    s.finished = 0
    s.draft_lag = 0.0
    draft_model(s, c)
    for i in range(s.measurements):
        assign(s.increment[i], s.draft_theta[i], s.taps)
        for other in range(s.measurements):
            s.increment[i][s.width + other] = 1.0 if other == i else 0.0
    for j in range(s.actuators):
        fill(s.feedback[j], 0.0, s.states)
        fill(s.root[j], 0.0, s.actuators)
        s.root[j][j] = 1.0 / math.sqrt(cost_of_moving(s, c, j) * (CALM_EFFORT if policy == s.capacity else 1.0))


@kernel
def back_up(s: State) -> None:
    """Look one tick further ahead."""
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
        left += state_dot(s, row, row)
        s.draft_lag += partial_dot(row, row, s.width, s.states) / s.measurements
    s.backups += 1
    s.finished = left < SETTLED or s.backups > min(20 + s.steps, HORIZON)
    if not left < DIVERGED:
        abandon_draft(s)


@kernel
def abandon_draft(s: State) -> None:
    s.drafting = -1
    s.draft_lag = 0.0
    for i in range(s.measurements):
        fill(s.increment[i], 0.0, s.states)
    for j in range(s.actuators):
        fill(s.feedback[j], 0.0, s.states)
        fill(s.root[j], 0.0, s.actuators)


@kernel
def publish(s: State) -> None:
    """Unroll the finished policy through its model."""
    policy, row = s.drafting, s.increment[0]
    for j in range(s.actuators):
        state_assign(s, row, s.feedback[j])
        state_assign(s, s.course[plan_row(s, policy, 0, j)], row)
        for other in range(s.actuators):
            s.leeway[plan_row(s, policy, 0, j)][other] = s.root[j][other]
        for tick in range(1, AHEAD):
            now, before = plan_row(s, policy, tick, j), plan_row(s, policy, tick - 1, j)
            through_model(s, row)
            through_policy(s, row)
            state_assign(s, s.course[now], s.course[before])
            state_blend(s, s.course[now], 1.0, 1.0, row)
            for other in range(s.actuators):
                s.leeway[now][other] = s.leeway[before][other] + s.whitened[other]
    s.lag[policy] = s.draft_lag
    if policy == s.capacity:
        s.calm_centre = s.draft_centre
    s.drafting = -1


@kernel
def improve(s: State, backups: int) -> None:
    """Work on the most overdue policy. Attention sets how quickly each falls due."""
    for c in range(s.n):
        s.overdue[c] = minimum(s.overdue[c] + s.attention[c] + 0.01, LONGEST_WAIT)
    s.overdue[s.capacity] = minimum(s.overdue[s.capacity] + (0.5 if s.calm > 0.0 else 0.01), LONGEST_WAIT)
    if s.drafting < 0:
        policy = s.capacity
        for c in range(s.n):
            if s.overdue[c] > s.overdue[policy]:
                policy = c
        begin_draft(s, policy)
    if s.finished:
        publish(s)
    for _ in range(backups):
        if s.drafting >= 0 and not s.finished:
            back_up(s)


@kernel
def complete(s: State, policy: int) -> None:
    """Make a policy at once, outside the loop."""
    begin_draft(s, policy)
    while s.drafting >= 0 and not s.finished:
        back_up(s)
    if s.drafting >= 0:
        publish(s)


@PART.on(placed)
@kernel
def borrow_policy(s: State, centre: int, neighbour: int) -> None:
    for row in range(AHEAD * s.actuators):
        own, theirs = plan_row(s, centre, 0, row), plan_row(s, neighbour, 0, row)
        state_assign(s, s.course[own], s.course[theirs])
        for j in range(s.actuators):
            s.leeway[own][j] = s.leeway[theirs][j]
    s.lag[centre] = s.lag[neighbour]
    s.overdue[centre] = LONGEST_WAIT
    if s.draft_centre == centre:
        s.drafting = -1
    if s.calm_centre == centre:
        s.calm_centre = -1


@PART.on(rescaled)
@kernel
def rescale_feedforward(s: State, k: int, ratio: float) -> None:
    for tap in range(sensor_bank(s, k), sensor_bank(s, k + 1)):
        for row in range(s.plan_rows):
            s.course[row][tap] *= carry_over(ratio)
    s.drafting = -1
