"""From action values to an action."""

import math

from oaktd_fast.kernels.rewards import rescaled
from oaktd_fast.kernels.rng import uniform
from oaktd_fast.kernels.scaling import QUERY_SLOT
from oaktd_fast.kernels.schedule import exploration_rate, fade, short_horizon
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import NOT_NEGATIVE, Part, constant, setting, state
from oaktd_fast.machine.simd import magnitude, maximum, minimum

MAX_HOLD = 50.0

PART = Part(
    temperature=setting("wide", value=lambda plan: plan.config.temperature * short_horizon(plan), saved=True),
    error_rate=constant(0.018, limits=(0, 1)),  # of the running mean of |TD error|, which temperature is in
    exploring=state("flag", start=1),
    mean_error=state("wide", limits=NOT_NEGATIVE),
    policy=state("wide", "slots", "actions", limits=NOT_NEGATIVE, kept=QUERY_SLOT),
    hold=state("long"),  # repeats of the last action still to come
)


@PART.on(rescaled)
@kernel
def rescale_error(s: State, factor: float) -> None:
    s.mean_error *= factor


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
def soften(s: State, slot: int, epsilon: float) -> None:
    """The chance of each action: a softmax of q, mixed with a uniform choice."""
    policy, best = s.policy[slot], greedy(s)
    temperature = s.temperature * s.mean_error
    if s.memory and s.rehearsed:
        # Rehearsal fits what little a young agent has seen, so its TD errors understate what it has to learn.
        temperature *= 1.0 + s.rehearsal_warmth * fade(s, s.radius_time)
    coldness = 1.0 / (temperature + 1e-30)
    summed = count = 0.0
    for action in range(s.actions):
        policy[action] = 1.0 if action == best else 0.0
        if allowed(s, action):
            if s.temperature > 0.0:
                policy[action] = math.exp(maximum((s.q[action] - s.q[best]) * coldness, -80.0))
            summed += policy[action]
            count += 1.0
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
        if policy[action] > 0.0 and left > 0.0:
            chosen = action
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
    if uniform(s) < exploration_rate(s):
        s.hold = int(minimum(1.0 / math.sqrt(uniform(s)) - 1.0, MAX_HOLD))
    return chosen
