"""The range of each sensor, found from the data, and positions within it."""

from typing import Any

from oaktd_fast.kernels.agent.glitches import HUGE, TINY, confirm, forgive
from oaktd_fast.kernels.agent.habits import note
from oaktd_fast.machine.kernel import Row, State, hook, kernel
from oaktd_fast.machine.parts import Part, setting, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum

FIRST_READINGS = 3  # before there is a range, since any one may be a glitch
REACH = 1.5  # positions are clipped one range beyond each end
OVERREACH = 0.3  # ranges, from which a reading is well outside one. From 1 on, it is far
FORMING = 1024  # steps, after which a range is known
MAX_FACTOR = 1e9  # on positions, as a range narrows
SENSOR_PATIENCE = 64.0  # the most sightings that an extreme reading needs
QUERY_SLOT = 2  # slots 0 and 1 alternate between the last state and the next

PART = Part(
    slots=setting("int", value=QUERY_SLOT + 1),
    readings_seen=state("int", limits=(0, FIRST_READINGS)),
    low=state("wide", "sensors"),
    high=state("wide", "sensors"),
    middle=state("wide", "sensors"),
    inverse_span=state("wide", "sensors", limits=(0, lambda plan: 1e100 if getattr(plan, "raw", False) else 2 / TINY)),
    position=state("wide", "slots", "sensors", kept=QUERY_SLOT),
)


@PART.check
def check_ranges(arrays: Any) -> None:
    if (arrays["low"] > arrays["high"]).any():
        raise ValueError("low is above high")
    if (1e-20 * abs(arrays["middle"]) > 1 / arrays["inverse_span"].clip(1e-305)).any():
        raise ValueError("middle is too large for a range with that inverse_span")


@hook
def widened(s: State, k: int, factor: float, shift: float) -> None:
    """Sensor k's range has changed: what was at position x is now at factor * x + shift."""


@kernel
def from_middle(s: State, k: int, reading: float) -> float:
    """reading - middle, by way of the range's end, which was itself a reading.

    Under a large offset, a float32 cannot hold the middle finely enough.
    """
    x = clip(reading, HUGE)
    if s.inverse_span[k] <= 0.0:
        return x - s.middle[k]
    return (x - s.low[k]) - 0.5 * (s.high[k] - s.low[k])


@kernel
def locate(s: State, slot: int, reading: Row) -> None:
    """Turn a reading into a position, on which the range seen so far runs from -0.5 to 0.5."""
    for k in range(s.sensors):
        offset = (clip(reading[k], HUGE) - s.low[k]) - 0.5 * (s.high[k] - s.low[k])  # as `from_middle`, with no branch
        s.position[slot][k] = clip(offset * s.inverse_span[k], REACH)


@kernel
def overshoot(s: State, reading: Row) -> float:
    """How many ranges of the reading `locate` cuts off; a constant sensor that moves counts 1e6."""
    most = 0.0
    for k in range(s.sensors):
        offset = magnitude(from_middle(s, k, reading[k]))
        if offset > 0.0:
            most = maximum(most, offset * s.inverse_span[k] - REACH if s.inverse_span[k] > 0.0 else 1e6)
    return minimum(most, 1e6)


@kernel
def set_range(s: State, k: int, low: float, high: float) -> None:
    s.low[k], s.high[k], s.middle[k] = low, high, 0.5 * low + 0.5 * high
    s.inverse_span[k] = 1.0 / (high - low) if high - low > TINY else 0.0


@kernel
def change_range(s: State, k: int, low: float, high: float) -> None:
    """Give sensor k another range, and keep every position at the reading where it was."""
    before, offset = s.high[k] - s.low[k], s.low[k] - low
    set_range(s, k, low, high)
    if high - low > TINY:
        factor = minimum(before / (high - low), MAX_FACTOR)
        shift = clip(offset / (high - low), MAX_FACTOR) + 0.5 * (factor - 1.0)
        s.position[s.slot][k] = clip(factor * s.position[s.slot][k] + shift, REACH)
        widened(s, k, factor, shift)


@kernel
def start_ranges(s: State, reading: Row, origin: Row) -> None:
    """Take in one of the first readings. A range starts at their median, which is left in `origin` too."""
    for k in range(s.sensors):
        x = clip(reading[k], HUGE)
        if s.readings_seen == 1:
            s.low[k], s.high[k] = minimum(s.low[k], x), maximum(s.high[k], x)
        else:
            x = minimum(maximum(x, s.low[k]), s.high[k]) if s.readings_seen else x
            s.low[k] = s.high[k] = origin[k] = x
    s.readings_seen += 1


@kernel
def is_spike(s: State, k: int, excess: float, span: float) -> bool:
    """Whether a reading is well outside a range that is known, and the last one was inside."""
    return s.steps >= FORMING and excess > OVERREACH * span > 0.0 and s.low[k] <= s.last_reading[k] <= s.high[k]


@kernel
def stretch(s: State, k: int, x: float, excess: float, span: float) -> bool:
    """Make room for a reading outside sensor k's range, as far as it is believed. Return whether it is a glitch."""
    low, high, believed = s.low[k], s.high[k], excess
    if excess <= span:
        forgive(s, k, span)
    else:
        believed = confirm(s, k, excess, span, SENSOR_PATIENCE)
        if believed < excess:
            x = high + believed if x > high else low - believed
    if believed > 0.0:
        change_range(s, k, minimum(low, x), maximum(high, x))
        if believed > OVERREACH * span and s.most_jitter[k] > 0.0:  # a setpoint moves in no other way
            s.leapt = 1
        note(s, k, x, believed * (believed > span))
    return span > 0.0 and excess > 2.0 * believed + span


@kernel
def track_ranges(s: State, reading: Row, follows: bool) -> bool:
    """Take a reading into the ranges and the window. Return whether it looks like a glitch.

    Its change from the last reading counts only if it `follows` that.
    """
    wild, most = False, HUGE if follows else 0.0
    if s.readings_seen < FIRST_READINGS:
        start_ranges(s, reading, s.middle)
        return False
    for k in range(s.sensors):
        x = reading[k]
        if s.low[k] <= x <= s.high[k]:
            forgive(s, k, s.high[k] - s.low[k])
        else:
            x = clip(x, HUGE)
            excess, span = maximum(s.low[k] - x, x - s.high[k]), s.high[k] - s.low[k]
            if is_spike(s, k, excess, span) or stretch(s, k, x, excess, span):
                wild = True
                continue
        note(s, k, x, minimum(magnitude(x - s.last_reading[k]), most))
    return wild
