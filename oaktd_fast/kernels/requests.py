"""What Python can ask of an Agent or a ValueAgent, and the checks that come before any change."""

import sys

from oaktd_fast.kernels.episode import TERMINATED, TRUNCATED, transition
from oaktd_fast.machine.boundary import UNREAD, as_float64, read_arguments, read_array, read_float
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting
from oaktd_fast.machine.simd import magnitude, tail

__all__ = ["TERMINATED", "TRUNCATED", "UNREAD"]

# A request is an operation, flags (with those of a transition), and an action above ACTION_SHIFT.
START, STEP, END, UPDATE, REPLAY, QUERY, NOVELTY, POLICY, CHOOSE, CHECK = range(10)
OPERATION = 15
MASKED, APPLIED = 64, 128
STAGED = 256  # the caller has already copied the arrays into the buffer
LATEST = 512  # a query is to use theta itself, not its average
ACTION_SHIFT = 10

# What comes back in place of an action. Only DIVERGED can follow a change to the state.
BAD_READING, BAD_ORIGIN, BAD_REWARD, BAD_MASK, EMPTY_MASK, BAD_ACTION, NOT_STARTED, DIVERGED = range(-2, -10, -1)

PART = Part(
    sensors=setting("int"),
    actions=setting("int"),
    input_limit=setting("wide", value=sys.float_info.max),
    reward=scratch("wide"),
    reading=scratch("wide", "sensors"),
    origin=scratch("wide", "sensors"),
    mask=scratch("wide", "actions"),
    masked=scratch("flag"),
    log=scratch("long"),  # the address of a table of transitions
    result=scratch("wide"),  # a TD error, a value or a novelty
)


@PART.on(read_arguments)
@kernel
def read_transition(s: State, request: int, arguments: Row) -> bool:
    """The arguments are the reward, the observation, the observation before it, and the mask."""
    read, s.reward = read_float(s, arguments[0])
    if not request & STAGED:
        read &= read_array(s, arguments[1], s.reading, s.sensors)
        if request & OPERATION == UPDATE:
            read &= read_array(s, arguments[2], s.origin, s.sensors)
        if request & MASKED:
            read &= read_array(s, arguments[3], s.mask, s.actions)
    return read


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
def replay(s: State, count: int) -> int:
    """Learn from a table whose rows are: obs, next_obs, action, reward, flags, TD error (out)."""
    m = s.sensors
    for i in range(count):
        row = tail(as_float64(s.log), i * (2 * m + 4))
        rest = tail(row, 2 * m)
        status = transition(s, row, int(rest[0]), rest[1], tail(row, m), int(rest[2]))
        if status < 0:
            return status
        rest[3] = s.result
    return 0
