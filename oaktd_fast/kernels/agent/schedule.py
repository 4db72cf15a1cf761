"""Step sizes and exploration, as functions of the number of updates so far.

Times are in updates. A quantity that fades with time T is halved after T updates.
"""

from typing import Any

from oaktd_fast.machine.boundary import restored
from oaktd_fast.machine.kernel import State, hook, kernel
from oaktd_fast.machine.parts import POSITIVE, Part, constant, derived, setting, state
from oaktd_fast.machine.simd import minimum

PERIOD = 16  # updates between two readings of the schedules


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
    # Under a short horizon, steps that stayed large would have the greedy policy wander about the best one.
    beta_time=constant(60_000.0, scale=lambda plan: 1 / short_horizon(plan), limits=POSITIVE),
    epsilon_time=constant(600.0, limits=POSITIVE),
    epsilon_floor=constant(0.009, limits=(0, 1)),  # as a share of the first epsilon
    steps=state("long"),
    # The schedules as of a recent step, since their divisions would otherwise hold up every one.
    scheduled_at=derived("long"),
    fast_fade=derived("wide", start=1),
    slow_fade=derived("wide", start=1),  # on both slow step sizes. It falls faster: alpha / beta -> 0
    exploration_rate=derived("wide", start="epsilon"),
)


@hook
def rescheduled(s: State) -> None:
    """The schedules have been read again."""


@kernel
def fade(s: State, time: float) -> float:
    """1 at first, and a half after `time` updates. It stops falling at maturity, to keep adapting."""
    return time / (time + minimum(s.scheduled_at, s.maturity))


@PART.on(restored)
@kernel
def reschedule(s: State) -> None:
    s.scheduled_at = s.steps - s.steps % PERIOD
    s.fast_fade = fade(s, s.beta_time)
    s.slow_fade = s.fast_fade * fade(s, s.maturity)
    s.exploration_rate = s.epsilon * (s.epsilon_floor + (1.0 - s.epsilon_floor) * fade(s, s.epsilon_time))
    rescheduled(s)


@kernel
def follow_schedules(s: State) -> None:
    if s.steps >= s.scheduled_at + PERIOD:
        reschedule(s)


@kernel
def fast_rate(s: State) -> float:
    follow_schedules(s)  # for a rule that counts its step after `upkeep`
    return s.beta * s.fast_fade


@kernel
def is_turn(s: State, period: int) -> bool:
    """True once in `period` updates, which is a power of 2.

    The phase moves now and then, so that a plant with that period still shows every state.
    """
    return (s.steps + (s.steps >> 6)) & (period - 1) == 0


@kernel
def slow_turn(s: State) -> bool:
    """The slow timescale of state values takes every second transition, which learns as well as all."""
    return is_turn(s, 2)
