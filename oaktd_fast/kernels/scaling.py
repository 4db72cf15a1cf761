"""The range of each sensor, found from the data, and positions within it."""

from typing import Any

from oaktd_fast.kernels.glitches import HUGE, TINY, confirm, forgive
from oaktd_fast.kernels.stuck import failed, follow, has_failed
from oaktd_fast.machine.kernel import Row, State, hook, kernel
from oaktd_fast.machine.parts import Part, setting, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum

REACH = 1.5  # positions are clipped one range beyond each end
QUERY_SLOT = 2  # slots 0 and 1 alternate between the last state and the next

PART = Part(
    slots=setting("int", value=QUERY_SLOT + 1),
    readings_seen=state("int", limits=(0, 3)),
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
    """Sensor k's range has grown: what was at position x is now at factor * x + shift."""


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
        s.position[slot][k] = clip(from_middle(s, k, reading[k]) * s.inverse_span[k], REACH)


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
def widen(s: State, k: int, x: float) -> None:
    """Stretch sensor k's range to hold x, and keep every position at the reading where it was."""
    low, before = s.low[k], s.high[k] - s.low[k]
    s.low[k] = minimum(s.low[k], x)
    s.high[k] = maximum(s.high[k], x)
    span = s.high[k] - s.low[k]
    if span > TINY:
        factor = before / span
        shift = (0.5 if x < low else -0.5) * (1.0 - factor)
        s.position[s.slot][k] = factor * s.position[s.slot][k] + shift
        s.middle[k] = 0.5 * s.low[k] + 0.5 * s.high[k]
        s.inverse_span[k] = 1.0 / span
        widened(s, k, factor, shift)


@kernel
def track_ranges(s: State, reading: Row) -> bool:
    """Take a reading into the ranges. Return whether it looks like a glitch."""
    wild = False
    for k in range(s.sensors):
        x, low, high = clip(reading[k], HUGE), s.low[k], s.high[k]
        excess, span = maximum(low - x, x - high), high - low
        if s.readings_seen < 3:
            # A range starts at the median of three readings, since any one may be a glitch.
            if s.readings_seen == 1:
                s.low[k], s.high[k] = minimum(low, x), maximum(high, x)
            else:
                x = minimum(maximum(x, low), high) if s.readings_seen else x
                s.low[k] = s.high[k] = s.middle[k] = x
            continue
        leapt = s.repeats[k] == 1
        repeats = follow(s, k, x, excess, span)
        if repeats > 1:
            # Even if it is believed, one value needs no room in the range.
            if has_failed(s, k):
                wild = True
                if repeats == 2:
                    failed(s)
            continue
        last = clip(s.last_reading[k], HUGE)
        if leapt and 0.0 < maximum(low - last, last - high) <= span:  # it was no code after all
            widen(s, k, last)
        if excess <= span:
            forgive(s, k, span)
            if repeats:
                continue
        elif repeats and excess == s.suspect[k]:  # the same code again is no new evidence
            wild = True
            continue
        else:
            believed = confirm(s, k, excess, span)
            if span > 0.0 and excess > 2.0 * believed + span:
                wild = True
            if believed < excess:
                x = high + believed if x > high else low - believed
        if x < s.low[k] or x > s.high[k]:
            widen(s, k, x)
    s.readings_seen += s.readings_seen < 3
    return wild
