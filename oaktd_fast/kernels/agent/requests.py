"""What Python can ask of an Agent or a ValueAgent, and the checks that come before any change."""

import sys

from oaktd_fast.kernels.agent.episode import TERMINATED, TRUNCATED, transition
from oaktd_fast.machine.boundary import (
    UNREAD,
    as_float64,
    data_of,
    python_float,
    python_int,
    read_arguments,
    read_array,
    read_float,
    reply,
)
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting
from oaktd_fast.machine.simd import magnitude, tail

__all__ = ["TERMINATED", "TRUNCATED", "UNREAD"]

# A request is an operation, flags (with those of a transition), and an action or a count above ACTION_SHIFT.
START, STEP, END, UPDATE, REPLAY, QUERY, NOVELTY, POLICY, CHECK, REHEARSE, VALUES = range(11)
OPERATION = 15
MASKED, APPLIED = 64, 128
FLAT = 256  # the observations are vectors of sensors, whatever their space
LATEST = 512  # a query is to use theta itself, not its average
RESULT = 1024  # Python wants `result`, as a float, in place of the action
IMITATE = 2048  # a log is to be learnt with `imitating` on
ACTION_SHIFT = 12

# What comes back in place of an action. Only DIVERGED can follow a change to the state.
BAD_READING, BAD_ORIGIN, BAD_REWARD, BAD_MASK, EMPTY_MASK, BAD_ACTION, NOT_STARTED, DIVERGED = range(-2, -10, -1)

PART = Part(
    sensors=setting("int"),
    actions=setting("int"),
    input_limit=setting("wide", value=sys.float_info.max),
    structured=setting("flag", value=0),  # the observation space is not a plain vector
    reward=scratch("wide"),
    reading=scratch("wide", "sensors"),
    origin=scratch("wide", "sensors"),
    mask=scratch("wide", "actions"),
    masked=scratch("flag"),
    log=scratch("long"),  # the address of a table of transitions, or of an array for the values
    result=scratch("wide"),  # a TD error, a value or a novelty
)


@PART.on(read_arguments)
@kernel
def read_transition(s: State, request: int, arguments: Row) -> bool:
    """The arguments are the reward, the observation or a log, the one before it or room for values, and the mask."""
    operation = request & OPERATION
    if operation == REPLAY:
        s.log = data_of(arguments[1])
        return True
    if operation == REHEARSE:
        return True
    if operation == VALUES:
        s.log = data_of(arguments[2])
    if s.structured and not request & FLAT:
        return False
    read, s.reward = read_float(s, arguments[0])
    read &= read_array(s, arguments[1], s.reading, s.sensors)
    if operation == UPDATE:
        read &= read_array(s, arguments[2], s.origin, s.sensors)
    if request & MASKED:
        read &= read_array(s, arguments[3], s.mask, s.actions)
    return read


@kernel
def action_value(s: State, action: int) -> float:
    """After a query: the value of an action, in the rewards' own units."""
    return (s.q[action] + s.baseline) * s.reward_unit


@PART.on(reply)
@kernel
def reply_as_asked(s: State, request: int, status: int) -> int:
    if request & OPERATION == VALUES and status >= 0:
        for action in range(s.actions):
            as_float64(s.log)[action] = action_value(s, action)
    return python_float(s.result) if request & RESULT and status >= 0 else python_int(status)


@kernel
def in_bounds(s: State, reading: Row) -> bool:
    good = True
    for k in range(s.sensors):
        good &= magnitude(reading[k]) <= s.input_limit  # false for NaN
    return good


@kernel
def check(s: State, request: int) -> int:
    """0 if the request is sound, and otherwise what is wrong with it."""
    operation = request & OPERATION
    if (operation == STEP or operation == END) and s.action < 0:
        return NOT_STARTED
    if operation == UPDATE and not in_bounds(s, s.origin):
        return BAD_ORIGIN
    if not in_bounds(s, s.reading):
        return BAD_READING
    if not magnitude(s.reward) <= s.input_limit:
        return BAD_REWARD
    if not 0 <= request >> ACTION_SHIFT < s.actions:
        return BAD_ACTION
    status = EMPTY_MASK if s.masked else 0
    for action in range(s.actions if s.masked else 0):
        if s.mask[action] == 1.0:
            status = 0
        elif s.mask[action] != 0.0:
            return BAD_MASK
    return status


@kernel
def replay(s: State, request: int) -> int:
    """Learn from a table whose rows are: obs, next_obs, action, reward, flags, TD error (out)."""
    m, imitating, status = s.sensors, s.imitating, 0
    s.imitating = imitating or request & IMITATE != 0
    for i in range(request >> ACTION_SHIFT):
        row = tail(as_float64(s.log), i * (2 * m + 4))
        rest = tail(row, 2 * m)
        status = transition(s, row, int(rest[0]), rest[1], tail(row, m), int(rest[2]))
        if status < 0:
            break
        rest[3] = s.result
    s.imitating = imitating
    return status
