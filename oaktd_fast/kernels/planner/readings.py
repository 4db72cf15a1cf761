"""Which readings are believed, and the range of each sensor.

The state of sensor k is (reading - origin) / range, with the range that has been seen so far. A reading that is
not believed gives way to the model's prediction.
"""

from typing import Any

from oaktd_fast.kernels.agent.glitches import HUGE, TINY
from oaktd_fast.kernels.agent.scaling import FIRST_READINGS, start_ranges, widened
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, scratch, state
from oaktd_fast.machine.simd import SIXTEEN, clip, magnitude, maximum, minimum

FAR_OUTSIDE = 4.0  # ranges beyond its end, from where a reading is wild
LEAP = 10.0  # usual changes; so is one this far from both the last state and the predicted one
REACH = 0.5  # ranges beyond its end, where a planner that does not learn clips a reading
# Wild readings in a row add up to evidence that they are the plant's own. Those far outside need more with age.
LEAST_EVIDENCE, MOST_EVIDENCE, STEPS_FOR_MORE = 2.0, 16.0, 100
# From a sensor that moves by habit, an exact repeat is likely an error code. This is the evidence in one.
REPEAT_OUTSIDE, REPEAT_INSIDE = 1.0 / 64.0, 0.25
HABIT_RATE = 1.0 / 256.0
STATES = (-4.0, 4.0)  # the limits of a field that holds states
READINGS = (-2 * HUGE, 2 * HUGE)

PART = Part(
    readings_seen=state("int", limits=(0, FIRST_READINGS)),
    low=state("wide", "sensors", limits=READINGS),
    high=state("wide", "sensors", limits=READINGS),
    origin=state("wide", "sensors", limits=READINGS),
    inverse_range=state("wide", "sensors", limits=(0, 2 / TINY)),
    lowest=state("short", "sensors", limits=STATES),  # the range's ends and the sensor's own 0, as states
    highest=state("short", "sensors", limits=STATES),
    zero_state=state("short", "sensors", limits=STATES),
    last_reading=state("wide", "sensors", limits=READINGS),
    motion=state("wide", "sensors", start=1, limits=(0, 1)),  # the share of readings that differ from the last
    evidence=state("wide", "sensors", limits=(0, 2 * MOST_EVIDENCE)),
    stuck=state("flag", "sensors"),  # it moves by habit, and its last change was wild
    change_power=state("short", "sensors", limits=(0, 100)),  # the mean squared change in a step
    sound=state("flag"),  # the last state is fit to learn from
    believed=scratch("flag"),  # every sensor of this reading was
    predicted=scratch("short", SIXTEEN),  # the next state
    measured=scratch("short", SIXTEEN),  # and what was read of it
)


@PART.check
def check_ranges(arrays: Any) -> None:
    if not ((arrays["low"] <= arrays["origin"]) & (arrays["origin"] <= arrays["high"])).all():
        raise ValueError("origin is not between low and high")


@kernel
def state_of(s: State, k: int, reading: float) -> float:
    """Clipped, well beyond the range."""
    inverse = s.inverse_range[k]
    return clip(clip(reading - s.origin[k], HUGE / maximum(inverse, 1.0)) * inverse, FAR_OUTSIDE)


@kernel
def widen(s: State, k: int, x: float) -> None:
    """Stretch sensor k's range to hold the reading x."""
    before = s.high[k] - s.low[k]
    s.low[k], s.high[k] = minimum(s.low[k], x), maximum(s.high[k], x)
    if s.high[k] - s.low[k] > TINY:
        s.inverse_range[k] = 1.0 / (s.high[k] - s.low[k])
        s.lowest[k], s.highest[k] = state_of(s, k, s.low[k]), state_of(s, k, s.high[k])
        s.zero_state[k] = clip(state_of(s, k, 0.0), 2.0)  # which no state passes, so it is as good as any further
        factor = minimum(before * s.inverse_range[k], 1.0)
        s.predicted[k] *= factor
        s.change_power[k] *= factor * factor
        widened(s, k, factor, 0.0)


@kernel
def is_believed(s: State, k: int, x: float, foreseen: bool) -> bool:
    """Judge the reading x of sensor k. A wild one is believed once it has lasted."""
    repeated, habitual = x == s.last_reading[k], s.motion[k] > 0.5
    outside = maximum(s.low[k] - x, x - s.high[k]) > FAR_OUTSIDE * (s.high[k] - s.low[k])
    now = state_of(s, k, x)
    miss = minimum(magnitude(now - s.predicted[k]), magnitude(now - s.here[k]))
    leapt = foreseen and miss * miss > LEAP * LEAP * s.change_power[k] > 0.0
    s.stuck[k] = habitual and (outside or leapt or (repeated and s.stuck[k] != 0))
    if outside or leapt:
        s.evidence[k] += (REPEAT_OUTSIDE if outside else REPEAT_INSIDE) if repeated and habitual else 1.0
        more = s.steps // STEPS_FOR_MORE if outside and s.inverse_range[k] > 0.0 else 0
        if s.evidence[k] < minimum(LEAST_EVIDENCE + more, MOST_EVIDENCE):
            return False
    if s.learning:
        s.motion[k] += maximum(HABIT_RATE, 1.0 / (s.steps + 1)) * ((0.0 if repeated else 1.0) - s.motion[k])
    s.evidence[k] = 1.0 if leapt and not outside else 0.0  # so that a plant that has become quick is still learnt
    return True


@kernel
def screen(s: State, foreseen: bool) -> bool:
    """Fill in `measured` from the reading, and return whether it is fit to learn from.

    `foreseen` says that `predicted` is good enough to judge it by.
    """
    if s.learning and s.readings_seen < FIRST_READINGS:
        start_ranges(s, s.reading, s.origin)
    ready = s.readings_seen == FIRST_READINGS
    s.believed, sound = ready, ready
    for k in range(s.sensors):
        x = clip(s.reading[k], HUGE)
        believed = ready and is_believed(s, k, x, foreseen)
        if s.learning and believed and (x < s.low[k] or x > s.high[k]):
            widen(s, k, x)
        reach, now = REACH if believed else 0.0, state_of(s, k, x) if believed else s.predicted[k]
        s.measured[k] = minimum(maximum(now, s.lowest[k] - reach), s.highest[k] + reach)
        if not believed:
            s.believed = 0
        if not believed or (s.stuck[k] and x == s.last_reading[k]):
            sound = False
        s.last_reading[k] = x
    if s.steps and not s.believed:
        s.glitches += 1
    return sound
