"""A planner's sizes and signals, what Python can ask of it, and the checks that come before any change."""

import sys

from oaktd_fast.machine.boundary import (
    UNREAD,
    as_float64,
    data_of,
    python_int,
    read_arguments,
    read_array,
    read_float,
    reply,
)
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import ByPrecision, Part, scratch, setting, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum

__all__ = ["UNREAD"]

# A request is an operation and flags.
START, STEP, END = range(3)
OPERATION = 3
TERMINATED, APPLIED = 4, 8
FLAT = 16  # the observation is a vector of sensors, whatever its space

BAD_READING, BAD_REWARD, BAD_ACTION, NOT_STARTED = -2, -4, -7, -8  # as Agent has them

LARGEST = ByPrecision(sys.float_info.max, 3.4028234e38)
BOX_SLACK = 1e-6  # of an actuator's range, by which rounding may put an applied action outside it

PART = Part(
    sensors=setting("int"),
    actuators=setting("int"),
    inputs=setting("int", value=lambda plan: plan.sensors + plan.actuators),  # of the model
    action_low=setting("wide", "actuators"),
    action_high=setting("wide", "actuators"),
    structured=setting("flag"),  # the observation space is not a plain vector
    learning=state("flag", start=1),
    exploring=state("flag", start=1),
    pending=state("flag"),  # an action awaits its outcome
    reward=scratch("wide"),
    reading=scratch("wide", "sensors"),
    applied=scratch("wide", "actuators"),
    output=scratch("wide", "actuators"),
    array=scratch("long"),  # the address of the array that takes the output
)


@PART.on(read_arguments)
@kernel
def read_transition(s: State, request: int, arguments: Row) -> bool:
    """The arguments are an array for the action, the observation, the reward and the applied action."""
    if s.structured and not request & FLAT:
        return False
    s.array = data_of(arguments[0])
    read, s.reward = read_float(s, arguments[2])
    read &= read_array(s, arguments[1], s.reading, s.sensors)
    if request & APPLIED:
        read &= read_array(s, arguments[3], s.applied, s.actuators)
    return read


@PART.on(reply)
@kernel
def reply_with_action(s: State, request: int, status: int) -> int:
    for j in range(s.actuators):
        as_float64(s.array)[j] = s.output[j]
    return python_int(status)


@kernel
def check_request(s: State, request: int) -> int:
    """0 if the request is sound, and otherwise what is wrong with it. Each comparison is false for NaN."""
    if request & OPERATION != START and not s.pending:
        return NOT_STARTED
    for k in range(s.sensors):
        if not magnitude(s.reading[k]) <= LARGEST:
            return BAD_READING
    if not magnitude(s.reward) <= LARGEST:
        return BAD_REWARD
    for j in range(s.actuators if request & APPLIED else 0):
        slack = BOX_SLACK * (s.action_high[j] - s.action_low[j])
        if not s.action_low[j] - slack <= s.applied[j] <= s.action_high[j] + slack:
            return BAD_ACTION
    return 0


@kernel
def level_of(s: State, j: int, value: float) -> float:
    """Where a value lies in actuator j's range, from -1 to 1."""
    width = s.action_high[j] - s.action_low[j]
    return clip(2.0 * (value - s.action_low[j]) / width - 1.0, 1.0) if width > 0.0 else 0.0


@kernel
def put_out(s: State, j: int, level: float) -> None:
    """The reverse of `level_of`. The output is within the box even if `level` is NaN."""
    value = s.action_low[j] + 0.5 * (level + 1.0) * (s.action_high[j] - s.action_low[j])
    s.output[j] = minimum(maximum(value, s.action_low[j]), s.action_high[j])
