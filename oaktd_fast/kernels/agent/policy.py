"""From action values to an action."""

import math

from oaktd_fast.kernels.agent.rewards import rescaled
from oaktd_fast.kernels.agent.scaling import QUERY_SLOT
from oaktd_fast.kernels.agent.schedule import fade, rescheduled, short_horizon
from oaktd_fast.kernels.rng import uniform
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import NOT_NEGATIVE, Part, constant, derived, scratch, setting, state
from oaktd_fast.machine.simd import LOG2_E, exp2, magnitude, maximum, minimum

MAX_HOLD = 50.0
LEAST_EXPONENT = -80.0 * LOG2_E

PART = Part(
    temperature=setting("wide", value=lambda plan: plan.config.temperature * short_horizon(plan), saved=True),
    error_rate=constant(0.021, limits=(0, 1)),  # of the running mean of |TD error|, which temperature is in
    # After imitating, exploring comes back to half its strength in this many updates.
    caution_time=constant(10_000.0),
    imitated_at=state("long"),  # the last step that imitated, counted from 1; or 0
    daring=derived("wide", start=1),  # the share of its strength that it has
    exploring=state("flag", start=1),
    mean_error=state("wide", limits=NOT_NEGATIVE),
    policy=state("wide", "slots", "actions", limits=NOT_NEGATIVE, kept=QUERY_SLOT),
    hold=state("long"),  # repeats of the last action still to come
    exponent=scratch("short", 1),  # of the softmax, which needs no more than the weights' precision
)


@PART.on(rescaled)
@kernel
def rescale_error(s: State, factor: float) -> None:
    s.mean_error *= factor


@PART.on(rescheduled)
@kernel
def grow_daring(s: State) -> None:
    """A copied policy is undone by the errors of young values, if it explores before those have settled."""
    if s.imitated_at:
        since = maximum(s.scheduled_at - s.imitated_at, 0.0) + 1.0
        s.daring = since / (since + s.caution_time)
        s.exploration_rate *= s.daring


@kernel
def track_error(s: State, error: float) -> None:
    s.mean_error += maximum(s.error_rate, 1.0 / (s.steps + 1)) * (magnitude(error) - s.mean_error)


@kernel
def allowed(s: State, action: int) -> bool:
    return s.masked == 0 or s.mask[action] != 0.0


@kernel
def greedy(s: State) -> int:
    """The first of the allowed actions with the highest q."""
    best, highest = -1, 0.0
    for action in range(s.actions):
        if allowed(s, action):
            better = (s.q[action] > highest) | (best < 0)  # with no branch, which would often be guessed wrong
            best, highest = action if better else best, s.q[action] if better else highest
    return best


@kernel
def soften(s: State, slot: int, best: int, epsilon: float) -> None:
    """The chance of each action: a softmax of q, whose greedy action is `best`, mixed with a uniform choice."""
    policy, top = s.policy[slot], s.q[best]
    temperature = s.temperature * s.daring * s.mean_error
    if s.memory and s.rehearsed:
        # Rehearsal fits what little a young agent has seen, so its TD errors understate what it has to learn.
        temperature *= 1.0 + s.rehearsal_warmth * fade(s, s.radius_time)
    coldness = LOG2_E / (temperature + 1e-30)
    summed = count = 0.0
    for action in range(s.actions):
        weight = 0.0
        if allowed(s, action):
            s.exponent[0] = maximum((s.q[action] - top) * coldness, LEAST_EXPONENT)
            weight = exp2(s.exponent[0]) if s.temperature > 0.0 else 1.0 * (action == best)
            count += 1.0
        policy[action] = weight
        summed += weight
    share, lowest = (1.0 - epsilon) / summed, epsilon / count
    for action in range(s.actions):
        if allowed(s, action):
            policy[action] = share * policy[action] + lowest


@kernel
def insist(s: State, action: int) -> int:
    """Record that `action` was certain in the last state, so that its outcome says nothing of the others."""
    for other in range(s.actions):
        s.policy[s.slot][other] = other == action
    return action


@kernel
def draw(s: State) -> int:
    """An action from the last state's policy."""
    policy, left, chosen = s.policy[s.slot], uniform(s), 0
    for action in range(s.actions):
        chosen = action if minimum(policy[action], left) > 0.0 else chosen  # with no branch, as in `greedy`
        left -= policy[action]
    return chosen


@kernel
def explore(s: State) -> int:
    """Draw from the last state's policy, or go on repeating an earlier draw.

    A run of one action reaches states that dithering never does. The length of a run has a heavy
    tail, as in Dabney and others' temporally extended epsilon-greedy.
    """
    if s.hold > 0 and s.action >= 0 and allowed(s, s.action):
        s.hold -= 1
        return s.action
    s.hold = 0
    chosen = draw(s)
    if uniform(s) < s.exploration_rate:
        s.hold = int(minimum(1.0 / math.sqrt(uniform(s)) - 1.0, MAX_HOLD))
    return chosen
