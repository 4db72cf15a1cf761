"""The finished policies: one for each centre, and last a calm one that serves at rest."""

from oaktd_fast.kernels.regulator.identification.centers import placed
from oaktd_fast.kernels.regulator.identification.history import MEASURED_TAPS, forgotten, sensor_bank
from oaktd_fast.kernels.regulator.law.response import advance
from oaktd_fast.kernels.regulator.law.riccati import state_assign, state_dot
from oaktd_fast.kernels.regulator.sensing.further import carry_over, rescaled
from oaktd_fast.kernels.regulator.vectors import GROUP, SOUND, assign, blend, bounded, fill, partial_dot
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state

AHEAD = 10  # steps over which the plan keeps the actuators in range
HORIZON = 32  # steps over which it keeps the measurements within their limits, and previews the setpoints
HUGE = 1e9

PART = Part(
    policies=setting("int", value=lambda plan: plan.capacity + 1),
    gain_rows=setting("int", value=lambda plan: plan.policies * plan.actuators),
    model_rows=setting("int", value=lambda plan: plan.policies * plan.measurements),
    plan_rows=setting("int", value=lambda plan: plan.policies * AHEAD * plan.actuators),
    answers=setting("int", value=lambda plan: HORIZON * plan.actuators),
    policy_feedback=state("short", "gain_rows", "states", limits=SOUND),
    policy_theta=state("short", "model_rows", "width", limits=SOUND),  # the model that it was made for
    policy_filter=state("short", "policies", GROUP, limits=SOUND),
    # The closed loop's answer to a departure from the policy, of a size that adds 1 to the cost.
    leeway=state("short", "plan_rows", "actuators", limits=SOUND),  # for each step and actuator, how far it has moved
    answer=state("short", "model_rows", "answers", limits=SOUND),  # each measurement's, from the last step to the first
    lag=state("wide", "policies", limits=(0, 1e12)),  # about the steps that each takes to remove an error
    forecast_share=scratch("wide", "capacity"),  # the attention under which the last step was predicted
    designed=state("flag"),  # whether there is a policy
    calm_center=state("int", start=-1, limits=(-1, lambda plan: plan.capacity - 1)),  # that of the calm policy
)


@kernel
def feedback_of(s: State, policy: int, j: int) -> Row:
    return s.policy_feedback[policy * s.actuators + j]


@kernel
def theta_of(s: State, policy: int, i: int) -> Row:
    return s.policy_theta[policy * s.measurements + i]


@kernel
def answer_of(s: State, policy: int, i: int) -> Row:
    return s.answer[policy * s.measurements + i]


@kernel
def leeway_of(s: State, policy: int, step: int, j: int) -> Row:
    return s.leeway[(policy * AHEAD + step) * s.actuators + j]


@kernel
def foreseen_effect(s: State, i: int, first: int, stop: int) -> float:
    """The part of the last step's change that the policies' models put down to this stretch of the history."""
    effect = 0.0
    for c in range(s.n):
        if s.forecast_share[c] > 0.0:
            effect += s.forecast_share[c] * partial_dot(theta_of(s, c, i), s.local, first, stop)
    return effect


@kernel
def unroll(s: State, policy: int, index: int) -> None:
    """Step index % HORIZON of the draft's answer to departure index // HORIZON."""
    departure, step = index // HORIZON, index % HORIZON
    if step == 0:
        fill(s.trial, 0.0, s.states)
    for j in range(s.actuators):
        s.on_moves[j] = bounded(state_dot(s, s.feedback[j], s.trial) if step else s.root[j][departure], -HUGE, HUGE)
    for j in range(s.actuators):
        blend(s.trial, 1.0, s.on_moves[j], s.inlet[j], s.taps)
        if step < AHEAD:
            before = leeway_of(s, policy, step - 1, j)[departure] if step else 0.0
            leeway_of(s, policy, step, j)[departure] = before + s.on_moves[j]
    advance(s, s.trial, s.draft_theta)
    for i in range(s.measurements):
        answer_of(s, policy, i)[(HORIZON - 1 - step) * s.actuators + departure] = s.trial[s.width + i]


@kernel
def publish(s: State, policy: int) -> None:
    for j in range(s.actuators):
        state_assign(s, feedback_of(s, policy, j), s.feedback[j])
    for i in range(s.measurements):
        assign(theta_of(s, policy, i), s.draft_theta[i], s.taps)
    assign(s.policy_filter[policy], s.draft_filter, MEASURED_TAPS)
    s.lag[policy] = s.draft_lag


@kernel
def copy_policy(s: State, policy: int, other: int, share: float) -> None:
    """Make a policy `share` times another."""
    for j in range(s.actuators):
        for k in range(s.states):
            feedback_of(s, policy, j)[k] = share * feedback_of(s, other, j)[k]
        for step in range(AHEAD):
            for k in range(s.actuators):
                leeway_of(s, policy, step, j)[k] = share * leeway_of(s, other, step, j)[k]
    for i in range(s.measurements):
        blend(theta_of(s, policy, i), 0.0, share, theta_of(s, other, i), s.taps)
        for k in range(s.answers):
            answer_of(s, policy, i)[k] = share * answer_of(s, other, i)[k]
    blend(s.policy_filter[policy], 0.0, share, s.policy_filter[other], MEASURED_TAPS)
    s.lag[policy] = share * s.lag[other]


@PART.on(placed)
@kernel
def borrow_policy(s: State, center: int, neighbour: int) -> None:
    copy_policy(s, center, neighbour, 1.0)
    if s.calm_center == center:
        s.calm_center = -1


@PART.on(forgotten)
@kernel
def forget_policies(s: State) -> None:
    for policy in range(s.policies):
        copy_policy(s, policy, policy, 0.0)
    s.designed = 0
    s.calm_center = -1


@PART.on(rescaled)
@kernel
def rescale_feedforward(s: State, k: int, ratio: float) -> None:
    for tap in range(sensor_bank(s, k), sensor_bank(s, k + 1)):
        for row in range(s.gain_rows):
            s.policy_feedback[row][tap] *= carry_over(ratio)
        for row in range(s.model_rows):
            s.policy_theta[row][tap] *= carry_over(ratio)
