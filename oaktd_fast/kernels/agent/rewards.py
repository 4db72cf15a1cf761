"""The scale of rewards, found from the data."""

from typing import Any

from oaktd_fast.kernels.agent.glitches import HUGE, TINY, confirm, forgive
from oaktd_fast.machine.kernel import State, hook, kernel
from oaktd_fast.machine.parts import NOT_NEGATIVE, Part, state
from oaktd_fast.machine.simd import magnitude, maximum, minimum

WILD_REWARD = 1e4  # times the largest so far
REWARD_PATIENCE = 1000.0  # the most sightings that a wild reward needs
REWARD_LEAP = 16.0  # a reward is clipped to this many times the largest so far, and then is the largest
TERMINAL_LEAP = 1024.0  # likewise, for one that ends an episode
UNIT_SLACK = 1024.0  # rewards may grow this much before the weights are rescaled

PART = Part(
    rewards_seen=state("int", limits=(0, 2)),
    reward_unit=state("wide", start=1, limits=(TINY, 2 * HUGE)),  # weights are in this unit
    reward_peak=state("wide", limits=NOT_NEGATIVE),  # the largest reward believed
    terminal_strikes=state("wide"),
)


@PART.check
def check_unit(arrays: Any) -> None:
    if float(arrays["reward_peak"]) > 2 * UNIT_SLACK * float(arrays["reward_unit"]):
        raise ValueError("reward_peak is too large for reward_unit")


@hook
def rescaled(s: State, factor: float) -> None:
    """The reward unit has changed, or rewards have shrunk: multiply all that is kept in that unit by `factor`."""


@kernel
def change_unit(s: State, unit: float) -> None:
    factor = s.reward_unit / unit
    s.reward_unit = unit
    rescaled(s, factor)


@kernel
def track_reward(s: State, reward: float, terminated: bool) -> bool:
    """Take a reward into the scale. Return whether it looks like a glitch."""
    size, peak, k = minimum(magnitude(reward), HUGE), s.reward_peak, s.sensors
    if size > TINY and s.rewards_seen < 2:
        s.rewards_seen += 1
        # If the first reward dwarfs the second, it stays in the weights as one of ordinary size.
        if s.rewards_seen == 1 or size * TERMINAL_LEAP < peak:
            s.reward_unit = s.reward_peak = peak = size
    if size <= WILD_REWARD * peak or size <= TINY:
        forgive(s, k, peak)
        believed = minimum(size, (TERMINAL_LEAP if terminated else REWARD_LEAP) * peak)
        if terminated:
            s.terminal_strikes *= 0.97
    else:
        believed = confirm(s, k, size, peak, REWARD_PATIENCE)
        # A huge reward that comes only as episodes end is the task's own.
        s.terminal_strikes = s.terminal_strikes + 1.0 if terminated else -3.0
        if s.terminal_strikes > 1.5:
            believed = size
    if believed > peak and believed > TINY:
        s.reward_peak = believed
        if believed > UNIT_SLACK * s.reward_unit:
            change_unit(s, believed)
    wild = size > maximum(WILD_REWARD * s.reward_peak, TINY)
    s.glitches += wild
    return wild
