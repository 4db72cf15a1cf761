"""The next move, by model predictive control (MPC) in the closed-loop paradigm.

The plan follows the policies in attention, with a departure c[t] in each step. Departures add |c|² to the cost, so

    the preview asks for   c[t] = sum over k of discount^k weight answer[k] preview[t + k]
    the constraints ask for the least further |c|² that keeps the actuators in range and the measurements in limits

Rossiter, Kouvaritakis and Rice, Automatica 34(1), 1998; Tomizuka, IEEE Trans. Automatic Control 20(3), 1975.
"""

import math

from oaktd_fast.kernels.regulator.identification.history import MEASURED_TAPS, amplify, push
from oaktd_fast.kernels.regulator.identification.regressors import curve, uncurve
from oaktd_fast.kernels.regulator.law.constraints import constrain, find_bounds, may_press, release_constraints
from oaktd_fast.kernels.regulator.law.governor import govern, is_too_eager
from oaktd_fast.kernels.regulator.law.policies import AHEAD, HORIZON, HUGE, answer_of, feedback_of, leeway_of, theta_of
from oaktd_fast.kernels.regulator.law.reference import margin_of
from oaktd_fast.kernels.regulator.law.response import advance
from oaktd_fast.kernels.regulator.law.riccati import ROOT_DISCOUNT, state_assign, state_blend, state_dot
from oaktd_fast.kernels.regulator.vectors import GROUP, SOUND, assign, blend, bounded, dot, fill, partial_dot
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, scratch, state
from oaktd_fast.machine.simd import clip, maximum, minimum, tail

APPROACH = 0.5  # of the way to a limit: the furthest that is aimed for in one step
UNCERTAIN_WARINESS = 0.3  # standard deviations of the log gain, by which the gain is taken to be higher
NEW_WARINESS, NEW_STEPS = 0.15, 300.0  # likewise with further sensors, while it is new in charge

PART = Part(
    innovations=state("short", "width", limits=SOUND),  # a bank for each measurement
    innovation=scratch("wide", "measurements"),  # the change that the policies' models did not predict
    blend_share=state("wide", "policies", start=0, limits=(0, 1)),  # of each policy in the last move
    situation=scratch("short", "states"),
    course=scratch("short", "states"),  # the state, as the plan goes on
    law_feedback=scratch("short", "actuators", "states"),
    law_theta=scratch("short", "measurements", "width"),
    law_filter=scratch("short", GROUP),
    move_scale=scratch("wide", "actuators"),  # from a move as the models see it to one of the curve
    wary_gain=scratch("wide", "actuators"),
    anticipation=scratch("wide", "actuators"),
    proposal=state("wide", "actuators", limits=(0, 1)),  # a level
)


@kernel
def find_innovations(s: State) -> None:
    """After the prediction, which leaves the regressor in `local`."""
    for c in range(s.capacity):
        s.forecast_share[c] = s.attention[c] if c < s.n else 0.0
    for i in range(s.measurements):
        predicted = 0.0
        for c in range(s.n):
            if s.attention[c] > 0.0:
                predicted += s.attention[c] * dot(theta_of(s, c, i), s.local, s.taps)
        s.innovation[i] = bounded(s.change[i] - predicted, -HUGE, HUGE) if s.designed else 0.0
        if s.shapes:
            push(s, s.innovations, i * MEASURED_TAPS, MEASURED_TAPS, 0.0 if s.ignored[i] else s.innovation[i])


@kernel
def blend_policies(s: State) -> None:
    calm = s.calm if s.calm_center == s.nearest else 0.0
    keep = 0.0
    for policy in range(s.policies):
        share = calm if policy == s.capacity else s.attention[policy] * (1.0 - calm) if policy < s.n else 0.0
        s.blend_share[policy] = share
        if share > 0.0:
            for j in range(s.actuators):
                state_blend(s, s.law_feedback[j], keep, share, feedback_of(s, policy, j))
            blend(s.law_filter, keep, share, s.policy_filter[policy], MEASURED_TAPS)
            keep = 1.0


@kernel
def blend_answers(s: State) -> None:
    """What a plan needs besides: the models, and the closed loop's answers to departures."""
    for i in range(s.measurements):
        fill(s.law_theta[i], 0.0, s.taps)
        fill(s.outcome[i], 0.0, s.answers)
    for j in range(s.actuators):
        fill(s.sway[j], 0.0, s.moves)
    for policy in range(s.policies):
        share = s.blend_share[policy]
        if share > 0.0:
            for i in range(s.measurements):
                blend(s.law_theta[i], 1.0, share, theta_of(s, policy, i), s.taps)
                for k in range(s.answers):
                    s.outcome[i][k] += share * answer_of(s, policy, i)[k]
            for j in range(s.actuators):
                for step in range(AHEAD):
                    for other in range(s.actuators):
                        sway = share * s.move_scale[j] * leeway_of(s, policy, step, j)[other]
                        s.sway[j][(AHEAD - 1 - step) * s.actuators + other] += sway


@kernel
def find_situation(s: State, largest_error: float) -> None:
    """The state that the policies act on. Where the gain is uncertain, it is taken to be high.

    Near a limit it aims short, so that an overshoot would still be inside.
    """
    wariness = s.wariness
    if s.sensors or s.uncertainty > 0.0:
        age = (s.tenure / NEW_STEPS) * (s.tenure / NEW_STEPS)
        new = NEW_WARINESS / (1.0 + age * age) if s.sensors else 0.0
        wariness *= math.exp(UNCERTAIN_WARINESS * math.sqrt(s.uncertainty) + new)
    for j in range(s.actuators):
        s.wary_gain[j] = s.local_gain[j] * wariness
        s.move_scale[j] = 1.0 / (s.input_gain[j] * s.wary_gain[j])
    assign(s.situation, s.history, s.taps)
    amplify(s, s.situation, s.wary_gain)
    for i in range(s.measurements):
        error = clip(s.error[i], largest_error)
        if s.limited:
            error = maximum(error, -APPROACH * maximum(s.highest[i] - margin_of(s, i) - s.believed[i], 0.0) / s.span[i])
            error = minimum(error, APPROACH * maximum(s.believed[i] - margin_of(s, i) - s.lowest[i], 0.0) / s.span[i])
        if s.shapes:
            error += partial_dot(s.law_filter, tail(s.innovations, i * MEASURED_TAPS), 0, MEASURED_TAPS)
        if s.previewing:  # the policy heads for the last goal in sight, and departures make up the rest
            error -= s.preview[i][HORIZON - 1]
        s.situation[s.width + i] = 0.0 if s.ignored[i] else error


@kernel
def anticipate(s: State, step: int) -> None:
    """The departure that the preview asks for in this step."""
    for other in range(s.actuators):
        departure = 0.0
        for i in range(s.measurements):
            weight = 0.0 if s.ignored[i] else s.weight[i]
            for k in range(HORIZON - 1 - step):
                change = s.preview[i][step + k] - s.preview[i][HORIZON - 1]
                departure += weight * change * s.outcome[i][(HORIZON - 1 - k) * s.actuators + other]
                weight *= ROOT_DISCOUNT * ROOT_DISCOUNT
        s.anticipation[other] = departure


@kernel
def plan_move(s: State, step: int) -> None:
    """Leave the moves from the state in `course` in `on_moves`, and add them to the path."""
    if s.previewing:
        anticipate(s, step)
    for j in range(s.actuators):
        move = state_dot(s, s.law_feedback[j], s.course)
        if s.previewing:
            first = tail(s.sway[j], (AHEAD - 1) * s.actuators)
            move += partial_dot(first, s.anticipation, 0, s.actuators) / s.move_scale[j]
        s.on_moves[j] = bounded(move, -HUGE, HUGE) if move == move else 0.0
        if step < AHEAD:
            before = s.path[(step - 1) * s.actuators + j] if step else 0.0
            s.path[step * s.actuators + j] = before + s.move_scale[j] * s.on_moves[j]


@kernel
def foresee(s: State, steps: int) -> None:
    """Simulate the closed loop from its first move on."""
    for step in range(steps):
        if step:
            plan_move(s, step)
        for j in range(s.actuators):
            blend(s.course, 1.0, s.on_moves[j], s.inlet[j], s.taps)
        advance(s, s.course, s.law_theta)
        for i in range(s.measurements):
            s.forecast[i][step] = s.course[s.width + i] - s.situation[s.width + i]


@kernel
def plan_to_stay(s: State) -> None:
    """As if each goal lay where its measurement is."""
    previewing = s.previewing
    s.previewing = 0
    for i in range(s.measurements):
        s.situation[s.width + i] = 0.0
    state_assign(s, s.course, s.situation)
    plan_move(s, 0)
    foresee(s, HORIZON)
    s.previewing = previewing


@kernel
def look_ahead(s: State, largest_error: float) -> None:
    """Leave the best level of each actuator, between `floor` and `roof`, in `proposal`."""
    blend_policies(s)
    find_situation(s, largest_error)
    if s.previewing:
        blend_answers(s)
    state_assign(s, s.course, s.situation)
    plan_move(s, 0)
    find_bounds(s)
    steps = may_press(s)
    if steps:
        if not s.previewing:
            blend_answers(s)
        foresee(s, steps)
        if s.limited and steps == HORIZON and is_too_eager(s):
            plan_to_stay(s)
            govern(s)
        constrain(s, steps)
    else:
        release_constraints(s)
    for j in range(s.actuators):
        move = bounded(s.path[j], s.least[j], s.most[j])
        s.proposal[j] = bounded(uncurve(s, j, curve(s, j, s.level[j]) + move), 0.0, 1.0)
