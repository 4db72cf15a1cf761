"""Step sizes and exploration, as functions of the number of updates so far.

Times are in updates. A quantity that fades with time T is halved after T updates.
"""

from typing import Any

from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import POSITIVE, Part, constant, setting, state
from oaktd_fast.machine.simd import minimum


def short_horizon(plan: Any) -> float:
    """A factor that grows from 1 to 5 as the horizon, 1 / (1 - gamma), falls from 50 steps to 10.

    Under a short horizon, the gaps between actions are large beside the TD errors.
    """
    return min(max(50 * (1 - plan.gamma), 1), 5)


PART = Part(
    gamma=setting("wide"),
    beta=setting("wide"),
    alpha=setting("wide"),
    epsilon=setting("wide"),
    # Schedules stop falling here, so that an old agent still follows a plant.
    maturity=constant(1e6, scale=lambda plan: 1 / short_horizon(plan), limits=(1, 1e9)),
    beta_time=constant(60_000.0, limits=POSITIVE),
    epsilon_time=constant(870.0, limits=POSITIVE),
    epsilon_floor=constant(0.0112, limits=(0, 1)),  # as a share of the first epsilon
    steps=state("long"),
)


@kernel
def fade(s: State, time: float) -> float:
    """1 at first, and a half after `time` updates. It stops falling at maturity, to keep adapting."""
    return time / (time + minimum(s.steps, s.maturity))


@kernel
def fast_rate(s: State) -> float:
    return s.beta * fade(s, s.beta_time)


@kernel
def slow_fade(s: State) -> float:
    """The factor on both slow step sizes. It falls faster than the fast one: alpha / beta -> 0."""
    return fade(s, s.beta_time) * fade(s, s.maturity)


@kernel
def slow_turn(s: State) -> bool:
    """The slow timescale takes every second transition, which learns as well as all.

    The phase flips now and then, so that a plant with a period of two still shows it every state.
    """
    return (s.steps + (s.steps >> 6)) & 1 == 0


@kernel
def exploration_rate(s: State) -> float:
    return s.epsilon * (s.epsilon_floor + (1.0 - s.epsilon_floor) * fade(s, s.epsilon_time))
