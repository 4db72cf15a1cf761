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
from oaktd_fast.machine.simd import magnitude

__all__ = ["UNREAD"]

# A request is an operation, flags, and a count above COUNT_SHIFT.
STEP, RESET, REPLAY, SIMULATE, CONCLUDE = range(5)
OPERATION = 7
BASELINE, APPLIED, SENSED = 8, 16, 32  # which of a step's optional arguments it has
TRUST, DOUBT = 8, 16  # the verdict that CONCLUDE is to reach; with neither, the evidence decides
COUNT_SHIFT = 6

BAD_MEASURED, BAD_SETPOINT, BAD_SENSORS, BAD_BASELINE, BAD_APPLIED = range(-2, -7, -1)

LARGEST = ByPrecision(sys.float_info.max, 3.4028234e38)
ANY = (-math.inf, math.inf)  # the limits of a field in the user's own units

PART = Part(
    measurements=setting("int"),
    actuators=setting("int"),
    sensors=setting("int"),
    sensor_slots=setting("int", value=lambda plan: max(plan.sensors, 1)),  # C has no empty arrays
    low=setting("wide", "actuators"),
    high=setting("wide", "actuators"),
    span=setting("wide", "measurements"),
    effort=setting("wide"),
    lowest=setting("wide", "measurements"),
    highest=setting("wide", "measurements"),
    rate=setting("wide", "actuators"),  # in the actuator's own units
    learning=state("flag", start=1),
    output=state("wide", "actuators", start=lambda plan: plan.start, limits=ANY),
    measured=scratch("wide", "measurements"),
    setpoint=scratch("wide", "measurements"),
    readings=scratch("wide", "sensor_slots"),
    baseline=scratch("wide", "actuators"),
    applied=scratch("wide", "actuators"),
    array=scratch("long"),  # the address of a table of rows, or of the array that takes the output
    scalar=setting("flag"),  # whether a step returns a float
)


@PART.on(read_arguments)
@kernel
def read_signals(s: State, request: int, arguments: Row) -> bool:
    """A step's arguments are an array for the output, then measured, setpoint, sensors, baseline and applied."""
    operation = request & OPERATION
    if operation == REPLAY or operation == SIMULATE or (operation == STEP and not s.scalar):
        s.array = data_of(arguments[0])
    if operation != STEP:
        return True
    read = read_array(s, arguments[1], s.measured, s.measurements)
    read &= read_array(s, arguments[2], s.setpoint, s.measurements)
    read &= read_array(s, arguments[3], s.readings, s.sensors) if request & SENSED else s.sensors == 0
    if request & BASELINE:
        read &= read_array(s, arguments[4], s.baseline, s.actuators)
    if request & APPLIED:
        read &= read_array(s, arguments[5], s.applied, s.actuators)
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
def check(s: State, request: int) -> int:
    """0 if a step's arguments are sound, and otherwise which is not."""
    if not finite(s.measured, s.measurements):
        return BAD_MEASURED
    if not finite(s.setpoint, s.measurements):
        return BAD_SETPOINT
    if not finite(s.readings, s.sensors):
        return BAD_SENSORS
    if request & BASELINE and not finite(s.baseline, s.actuators):
        return BAD_BASELINE
    if request & APPLIED and not finite(s.applied, s.actuators):
        return BAD_APPLIED
    return 0


@kernel
def share(s: State, j: int, value: float) -> float:
    """Where a value lies in actuator j's range, from 0 to 1."""
    return min(max((value - s.low[j]) / (s.high[j] - s.low[j]), 0.0), 1.0)
