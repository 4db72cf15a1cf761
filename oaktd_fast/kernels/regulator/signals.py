"""A regulator's settings and signals, what Python can ask of it, and the checks that come before any change."""

import math
import sys

from oaktd_fast.machine.boundary import (
    UNREAD,
    as_float64,
    data_of,
    python_float,
    python_int,
    read_arguments,
    read_array,
    reply,
)
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import ByPrecision, Part, scratch, setting, state
from oaktd_fast.machine.simd import clip, magnitude

__all__ = ["UNREAD"]

# A request is an operation, flags, and a count above COUNT_SHIFT.
STEP, RESET, REPLAY, SIMULATE, CONCLUDE, REPACE, REDESIGN = range(7)
OPERATION = 7
BASELINE, APPLIED, SENSED, SKIPPED = 8, 16, 32, 64  # which optional arguments a step has, and that it has no reading
TRUST, DOUBT = 8, 16  # the verdict that CONCLUDE is to reach; with neither, more of the log follows
COUNT_SHIFT = 7  # a step's count is that of the rows of `ahead`

BAD_MEASURED, BAD_SETPOINT, BAD_SENSORS, BAD_BASELINE, BAD_APPLIED, BAD_AHEAD = range(-2, -8, -1)

LARGEST = ByPrecision(sys.float_info.max, 3.4028234e38)
FAR = 1e30  # stands for no limit
ANY = (-math.inf, math.inf)  # the limits of a field in the user's own units
SIZE, SIGNED = (0, 2 * FAR), (-2 * FAR, 2 * FAR)  # of one that may reach FAR, which float32 rounds up
FURTHEST = 1e6  # spans: a longer way counts as this
MOST_TURNS = 1e9
FORESIGHT = 64  # steps of the model for which `ahead` is read

PART = Part(
    measurements=setting("int"),
    actuators=setting("int"),
    sensors=setting("int"),
    sensor_slots=setting("int", value=lambda plan: max(plan.sensors, 1)),  # C has no empty arrays
    foresight=setting("int", value=FORESIGHT),
    low=setting("wide", "actuators"),
    high=setting("wide", "actuators"),
    start=setting("wide", "actuators"),
    span=setting("wide", "measurements"),
    lowest=setting("wide", "measurements"),
    highest=setting("wide", "measurements"),
    limited=setting("flag", value=lambda plan: bool((plan.lowest > -FAR).any() or (plan.highest < FAR).any())),
    turn=setting("wide", "measurements"),  # of an angle, and 0 for any other measurement
    wraps=setting("flag", value=lambda plan: bool(plan.turn.any())),
    rate=setting("wide", "actuators"),  # in the actuator's own units, in a tick
    learning=state("flag", start=1),
    output=state("wide", "actuators", start=lambda plan: plan.start, limits=ANY),
    measured=scratch("wide", "measurements"),
    setpoint=scratch("wide", "measurements"),
    readings=scratch("wide", "sensor_slots"),
    baseline=scratch("wide", "actuators"),
    applied=scratch("wide", "actuators"),
    coming=scratch("wide", "measurements", "foresight"),  # the setpoint in the middle of each step to come
    array=scratch("long"),  # the address of a table of rows, or of the array that takes the output
    schedule=scratch("long"),  # the address of `ahead`
    scalar=setting("flag"),  # whether a step returns a float
)


@PART.on(read_arguments)
@kernel
def read_signals(s: State, request: int, arguments: Row) -> bool:
    """A step's arguments: an array for the output, then measured, setpoint, sensors, baseline, applied and ahead."""
    operation = request & OPERATION
    if operation == REPLAY or operation == SIMULATE or (operation == STEP and not s.scalar):
        s.array = data_of(arguments[0])
    if operation != STEP:
        return True
    read = read_array(s, arguments[2], s.setpoint, s.measurements)
    if not request & SKIPPED:
        read &= read_array(s, arguments[1], s.measured, s.measurements)
    read &= read_array(s, arguments[3], s.readings, s.sensors) if request & SENSED else s.sensors == 0
    if request & BASELINE:
        read &= read_array(s, arguments[4], s.baseline, s.actuators)
    if request & APPLIED:
        read &= read_array(s, arguments[5], s.applied, s.actuators)
    if request >> COUNT_SHIFT:
        s.schedule = data_of(arguments[6])
    return read


@PART.on(reply)
@kernel
def reply_with_output(s: State, request: int, status: int) -> int:
    if status == 0 and request & OPERATION == STEP:
        if s.scalar:
            return python_float(s.output[0])
        for j in range(s.actuators):
            as_float64(s.array)[j] = s.output[j]
    return python_int(status)


@kernel
def finite(row: Row, length: int) -> bool:
    good = True
    for k in range(length):
        good &= magnitude(row[k]) <= LARGEST  # false for NaN
    return good


@kernel
def row_ahead(s: State, step: int, rows: int) -> int:
    """The row of `ahead` in the middle of this step to come. The last row lasts."""
    return min(step * s.pace + (s.pace >> 1), rows - 1)


@kernel
def check(s: State, request: int) -> int:
    """0 if a step's arguments are sound, and otherwise which is not."""
    if not request & SKIPPED and not finite(s.measured, s.measurements):
        return BAD_MEASURED
    if not finite(s.setpoint, s.measurements):
        return BAD_SETPOINT
    if not finite(s.readings, s.sensors):
        return BAD_SENSORS
    if request & BASELINE and not finite(s.baseline, s.actuators):
        return BAD_BASELINE
    if request & APPLIED and not finite(s.applied, s.actuators):
        return BAD_APPLIED
    rows = request >> COUNT_SHIFT
    for i in range(s.measurements if rows else 0):
        for step in range(FORESIGHT):
            s.coming[i][step] = as_float64(s.schedule)[row_ahead(s, step, rows) * s.measurements + i]
        if not finite(s.coming[i], FORESIGHT):
            return BAD_AHEAD
    return 0


@kernel
def share(s: State, j: int, value: float) -> float:
    """Where a value lies in actuator j's range, from 0 to 1."""
    return min(max((value - s.low[j]) / (s.high[j] - s.low[j]), 0.0), 1.0)


@kernel
def value_at(s: State, j: int, level: float) -> float:
    """The inverse of `share`."""
    return s.low[j] + level * (s.high[j] - s.low[j])


@kernel
def apart(s: State, i: int, value: float, other: float) -> float:
    """How far one value of measurement i lies above another, in spans. An angle goes the short way round."""
    difference = clip(value - other, FAR)
    if s.wraps and s.turn[i] > 0.0:
        turns = clip(difference / s.turn[i], MOST_TURNS)
        difference = (turns - int(turns + math.copysign(0.5, turns))) * s.turn[i]
    return clip(difference / s.span[i], FURTHEST)
