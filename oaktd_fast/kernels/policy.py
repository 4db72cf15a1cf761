"""From action values to an action."""

import math

from numba import int64

from oaktd_fast.kernels.rng import uniform
from oaktd_fast.kernels.rows import State
from oaktd_fast.kernels.schedule import exploration_rate
from oaktd_fast.machine.jit import kernel
from oaktd_fast.machine.simd import maximum, minimum

MAX_HOLD = 50.0


@kernel
def allowed(s: State, action: int) -> bool:
    return s.masked == 0 or s.mask[action] != 0.0


@kernel
def greedy(s: State, count: int) -> int:
    """The first of the allowed actions with the highest q."""
    best = -1
    for action in range(count):
        if allowed(s, action) and (best < 0 or s.q[action] > s.q[best]):
            best = action
    return best


@kernel
def soften(s: State, slot: int) -> None:
    """The chance of each action: a softmax of q, mixed with a uniform choice."""
    policy, best = s.policy[slot], greedy(s, s.actions)
    coldness = 1.0 / (s.temperature * s.mean_error + 1e-30)
    summed = count = 0.0
    for action in range(s.actions):
        policy[action] = 1.0 if action == best else 0.0
        if allowed(s, action):
            if action != best and s.temperature > 0.0:
                policy[action] = math.exp(maximum((s.q[action] - s.q[best]) * coldness, -80.0))
            summed += policy[action]
            count += 1.0
    epsilon = exploration_rate(s)
    share, floor = (1.0 - epsilon) / summed, epsilon / count
    for action in range(s.actions):
        if allowed(s, action):
            policy[action] = share * policy[action] + floor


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
    policy, draw, chosen = s.policy[s.slot], uniform(s), 0
    for action in range(s.actions):
        if policy[action] > 0.0 and draw > 0.0:
            chosen = action
            draw -= policy[action]
    if not s.paper and uniform(s) < exploration_rate(s):
        s.hold = int64(minimum(1.0 / math.sqrt(uniform(s)) - 1.0, MAX_HOLD))
    return chosen
