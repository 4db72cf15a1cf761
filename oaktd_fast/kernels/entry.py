"""The one compiled entry point: it checks a request in full, and only then carries it out."""

import math

from numba import types
from numba.core.compiler import CompileResult

from oaktd_fast import layout as L
from oaktd_fast.kernels.features import encode
from oaktd_fast.kernels.policy import greedy, soften
from oaktd_fast.kernels.rows import Row, State
from oaktd_fast.kernels.scaling import locate, overshoot
from oaktd_fast.kernels.step import arrive, choose, transition
from oaktd_fast.kernels.td import evaluate
from oaktd_fast.machine.jit import compile_entry, kernel
from oaktd_fast.machine.simd import FLUSH_DENORMALS, float_mode, magnitude, set_float_mode, tail
from oaktd_fast.machine.state import State as StateType
from oaktd_fast.machine.state import pointer_cast

_as_words = pointer_cast(types.CPointer(types.int64))
_as_float64 = pointer_cast(types.CPointer(types.float64))
_as_float32 = pointer_cast(types.CPointer(types.float32))
_as_int8 = pointer_cast(types.CPointer(types.int8))

# Words of NumPy's PyArrayObject, which are part of its ABI, after Python's object header.
_DATA, _NDIM, _SHAPE, _STRIDES, _, _DTYPE = range(object.__basicsize__ // 8, object.__basicsize__ // 8 + 6)
_TYPE = _DATA - 1
_from_python = types.ExternalFunction("PyLong_AsSsize_t", types.int64(types.int64))
_to_python = types.ExternalFunction("PyLong_FromLongLong", types.int64(types.int64))


@kernel
def read_array(s: State, address: int, target: Row, length: int) -> bool:
    """Copy in a Python object, if it is a plain NumPy vector of this length and a common dtype.

    Doing these checks here, and not in Python, saves about as long as the rest of the call takes.
    """
    array = _as_words(address)
    if array[_TYPE] != s.array_type or array[_NDIM] & 0xFFFFFFFF != 1 or _as_words(array[_SHAPE])[0] != length:
        return False
    dtype, stride = array[_DTYPE], _as_words(array[_STRIDES])[0]
    for k in range(length):
        element = array[_DATA] + k * stride
        if dtype == s.float32_type:
            target[k] = _as_float32(element)[0]
        elif dtype == s.float64_type:
            target[k] = _as_float64(element)[0]
        elif dtype == s.int8_type or dtype == s.bool_type:
            target[k] = _as_int8(element)[0]
        else:
            return False
    return True


@kernel
def read_arguments(s: State, request: int, arguments: Row) -> bool:
    """Copy in the reward, observations and mask from Python objects, if all are of common types."""
    kind, value = _as_words(arguments[2])[_TYPE], arguments[2] + 8 * _DATA
    if kind == s.scalar_types[0] or kind == s.scalar_types[1]:
        s.reward = _as_float64(value)[0]
    elif kind == s.scalar_types[2]:
        s.reward = _as_float32(value)[0]
    else:
        return False
    if request & L.STAGED:
        return True
    read = read_array(s, arguments[3], s.reading, s.sensors)
    if request & L.OPERATION == L.UPDATE:
        read &= read_array(s, arguments[4], s.origin, s.sensors)
    if request & L.MASKED:
        read &= read_array(s, arguments[5], s.mask, s.actions)
    return read


@kernel
def in_bounds(s: State, reading: Row) -> bool:
    good = True
    for k in range(s.sensors):
        good &= magnitude(reading[k]) <= s.input_limit  # false for NaN
    return good


@kernel
def check(s: State, request: int, reward: float) -> int:
    """0 if the request is sound, and otherwise what is wrong with it."""
    operation = request & L.OPERATION
    if (operation == L.STEP or operation == L.END) and s.action < 0:
        return L.NOT_STARTED
    if operation == L.UPDATE and not in_bounds(s, s.origin):
        return L.BAD_ORIGIN
    if not in_bounds(s, s.reading):
        return L.BAD_READING
    if not magnitude(reward) <= s.input_limit:
        return L.BAD_REWARD
    if not 0 <= request >> L.ACTION_SHIFT < s.actions:
        return L.BAD_ACTION
    status = L.EMPTY_MASK if s.masked else 0
    for action in range(s.actions if s.masked else 0):
        if s.mask[action] == 1.0:
            status = 0
        elif s.mask[action] != 0.0:
            return L.BAD_MASK
    return status


@kernel
def replay(s: State, count: int) -> int:
    """Learn from a table whose rows are: obs, next_obs, action, reward, flags, TD error (out)."""
    m = s.sensors
    for i in range(count):
        row = tail(_as_float64(s.log), i * (2 * m + 4))
        rest = tail(row, 2 * m)
        status = transition(s, row, types.int64(rest[0]), rest[1], tail(row, m), types.int64(rest[2]))
        if status < 0:
            return status
        rest[3] = s.result
    return 0


@kernel
def query(s: State, request: int) -> int:
    """Answer from the averaged weights, and write to scratch alone."""
    operation = request & L.OPERATION
    locate(s, L.QUERY_SLOT, s.reading)
    encode(s, L.QUERY_SLOT)
    evaluate(s, s.theta if request & L.LATEST else s.theta_mean, L.QUERY_SLOT)
    best = 0 if s.lookahead else greedy(s, s.heads)
    for head in range(s.heads):
        s.q[head] += s.baseline
    s.result = s.q[best] * s.reward_unit
    if operation == L.NOVELTY:
        s.result = (math.sqrt(s.nearest) + (0.0 if s.raw else overshoot(s, s.reading))) / s.radius
    elif operation == L.POLICY:
        soften(s, L.QUERY_SLOT)
    return best


@kernel
def serve(s: State, request: int, reward: float) -> int:
    operation, given = request & L.OPERATION, request >> L.ACTION_SHIFT
    if operation == L.REPLAY:
        return replay(s, given)
    if operation == L.CHOOSE:  # among values that the caller has put in q
        soften(s, s.slot)
        return choose(s)
    if operation == L.POLICY and s.lookahead:  # likewise
        soften(s, L.QUERY_SLOT)
        return 0
    status = check(s, request, reward)
    if status < 0 or operation == L.CHECK:
        return status
    if operation > L.REPLAY:
        return query(s, request)
    if operation == L.START:
        s.hold = 0
        arrive(s, s.reading, -1, 0.0, 0)
    else:
        action = 0 if s.lookahead else given if request & L.APPLIED else s.action
        origin = s.origin if operation == L.UPDATE else s.action_reading
        status = transition(s, origin, action, reward, s.reading, request)
        if operation == L.END:
            s.action = -1
        if status < 0 or operation != L.STEP:
            return status
    return 0 if s.lookahead else choose(s)


def compile_for(dtype: str, general: bool) -> CompileResult:
    as_state = pointer_cast(StateType(dtype, general))

    def tick(first: int, second: int, count: int) -> int:
        """From Python: tick(address, request, reward, obs, origin, mask), as METH_FASTCALL passes it.

        From compiled code: tick(address, request, 0), with every input already in the buffer.
        """
        arguments = _as_words(second)
        s = as_state(_from_python(arguments[0]) if count else first)
        request = _from_python(arguments[1]) if count else second
        if count and not read_arguments(s, request, arguments):
            return _to_python(L.UNREAD)
        s.masked = request & L.MASKED
        mode = float_mode()
        set_float_mode(mode | FLUSH_DENORMALS)
        status = serve(s, request, s.reward)
        set_float_mode(mode)
        return _to_python(status) if count else status

    return compile_entry(tick, types.int64(types.int64, types.int64, types.int64))
