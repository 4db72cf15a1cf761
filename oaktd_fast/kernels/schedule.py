"""Step sizes and exploration, as functions of the number of updates so far.

Exponents are floats, since Numba takes long to compile a power with an integer one.
"""

import math

from oaktd_fast.kernels.rows import State
from oaktd_fast.machine.jit import kernel
from oaktd_fast.machine.simd import minimum


@kernel
def fade(s: State, time: float) -> float:
    """1 at first, and a half after `time` updates. It stops falling at maturity, to keep adapting."""
    return time / (time + minimum(s.steps, s.maturity))


@kernel
def fast_rate(s: State) -> float:
    return s.beta * (math.pow(s.beta_decay, float(s.steps)) if s.paper else fade(s, s.beta_time))


@kernel
def slow_fade(s: State) -> float:
    """The factor on both slow step sizes. It falls faster than the fast one: alpha / beta -> 0."""
    if s.paper:
        return math.pow(s.alpha_decay, float(s.steps))
    return fade(s, s.beta_time) * fade(s, s.alpha_time)


@kernel
def slow_turn(s: State) -> bool:
    """The adaptive rule's slow timescale takes every second transition, which learns as well as all.

    The phase flips now and then, so that a plant with a period of two still shows it every state.
    """
    return (s.steps + (s.steps >> 6)) & 1 == 0


@kernel
def exploration_rate(s: State) -> float:
    if s.paper:
        return s.epsilon * math.pow(s.epsilon_decay, float(s.steps))
    return s.epsilon * (s.epsilon_floor + (1.0 - s.epsilon_floor) * fade(s, s.epsilon_time))
