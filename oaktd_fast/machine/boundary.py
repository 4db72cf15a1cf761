"""The one compiled entry point of a rule, and its reading of Python objects.

Checking types and shapes here, and not in Python, saves about as long as the rest of a call takes.
A call holds the GIL or the learner's gate throughout, so other threads see all of it or none. Python
therefore leaves nothing in the buffer for a call, and takes nothing out after it.
"""

from typing import Any

import numpy as np
from numba import types

from oaktd_fast.machine import jit
from oaktd_fast.machine.gate import enter_in_a_gap, leave, turns_over, turns_taken
from oaktd_fast.machine.kernel import Row, State, hook, kernel, provided
from oaktd_fast.machine.parts import Part, Rule, setting
from oaktd_fast.machine.simd import FLUSH_DENORMALS, float_mode, set_float_mode, tail
from oaktd_fast.machine.state import State as StateType
from oaktd_fast.machine.state import pointer_cast

MAGIC = 0x4454_4B41_4F  # "OAKTD"
# A rule's own requests are 0 or more. These are every rule's, and `table` is that of a `buffer.Selection`.
RESTORE = -1  # follows loading
LOAD = -2  # table, record: copy fields out
FETCH = -3  # table, record, request, *arguments: make that request, and then copy fields out
STORE = -4  # table, record, table, record: copy the first in, if the fields of the second are still as it has them
UNREAD = -1  # the status for arguments that Python must first convert; a rule's own are lower

# Every rule starts with this part.
PART = Part(
    gate=setting("long", value=0),  # its address, once calls may come from outside the GIL
    magic=setting("long", value=MAGIC),  # by which the C export knows a struct that is ready
    array_type=setting("long", value=id(np.ndarray)),
    scalar_types=setting("long", 4, value=(id(float), id(np.float64), id(np.float32), id(int))),
    sequence_types=setting("long", 2, value=(id(list), id(tuple))),
)

as_words = pointer_cast(types.CPointer(types.int64))
as_float64 = pointer_cast(types.CPointer(types.float64))
_as_float32 = pointer_cast(types.CPointer(types.float32))
_as_int8 = pointer_cast(types.CPointer(types.int8))

# Words of NumPy's PyArrayObject, which are part of its ABI, after Python's object header.
_DATA, _NDIM, _SHAPE, _STRIDES, _, _DTYPE = range(object.__basicsize__ // 8, object.__basicsize__ // 8 + 6)
_TYPE = _DATA - 1
# The second word of a dtype has its number in the upper half, and a bit that is set if it is big-endian.
_BIG_ENDIAN = (ord(">") ^ ord("<")) << 16
_FLOAT32, _FLOAT64, _INT8, _BOOL = (np.dtype(name).num for name in ("float32", "float64", "int8", "bool"))
_COPY_OUT, _COPY_IN, _COMPARE = range(3)
_TRIES = 8  # at copying between two calls, before making the next one wait
_move = types.ExternalFunction("memmove", types.int64(types.int64, types.int64, types.int64))
_differ = types.ExternalFunction("memcmp", types.int32(types.int64, types.int64, types.int64))
_from_python = types.ExternalFunction("PyLong_AsSsize_t", types.int64(types.int64))
_int_as_float = types.ExternalFunction("PyLong_AsDouble", types.float64(types.int64))
_length_of = types.ExternalFunction("PySequence_Size", types.int64(types.int64))
_item_of = types.ExternalFunction("PySequence_GetItem", types.int64(types.int64, types.int64))
_release = types.ExternalFunction("Py_DecRef", types.void(types.int64))
_failed = types.ExternalFunction("PyErr_Occurred", types.int64())
_forget_error = types.ExternalFunction("PyErr_Clear", types.void())
python_int = types.ExternalFunction("PyLong_FromLongLong", types.int64(types.int64))
python_float = types.ExternalFunction("PyFloat_FromDouble", types.int64(types.float64))


@provided
def read_arguments(s: State, request: int, arguments: Row) -> Any:
    """Copy the Python objects that follow the request into the state. Return whether all could be read."""


@provided
def serve(s: State, request: int) -> Any:
    """Check a request in full, and only then carry it out. Return a status, which is negative for a refusal."""


@provided
def reply(s: State, request: int, status: int) -> Any:
    """The new Python object that a call returns. By default it is the status."""


@hook
def restored(s: State) -> None:
    """Saved state has been put into a new buffer, and the derived fields must follow it."""


@kernel
def read_array(s: State, address: int, target: Row, length: int) -> bool:
    """Copy in a Python object, if it has this length, and is a NumPy vector of a common dtype or plain numbers."""
    array = as_words(address)
    if array[_TYPE] != s.array_type:
        return read_numbers(s, address, target, length)
    if array[_NDIM] & 0xFFFFFFFF != 1 or as_words(array[_SHAPE])[0] != length:
        return False
    described, stride = as_words(array[_DTYPE])[_DATA + 1], as_words(array[_STRIDES])[0]
    dtype = described >> 32 | described & _BIG_ENDIAN  # not the dtype's address, since unpickling makes a new one
    for k in range(length):
        element = array[_DATA] + k * stride
        if dtype == _FLOAT32:
            target[k] = _as_float32(element)[0]
        elif dtype == _FLOAT64:
            target[k] = as_float64(element)[0]
        elif dtype == _INT8 or dtype == _BOOL:
            target[k] = _as_int8(element)[0]
        else:
            return False
    return True


@kernel
def read_numbers(s: State, address: int, target: Row, length: int) -> bool:
    """Copy in a list or a tuple of numbers, or a lone one."""
    kind = as_words(address)[_TYPE]
    listed = kind == s.sequence_types[0] or kind == s.sequence_types[1]
    read = length == (_length_of(address) if listed else 1)
    for k in range(length if read else 0):
        item = _item_of(address, k) if listed else address
        if not item:  # with no GIL, another thread has shortened the list
            _forget_error()
            return False
        good, target[k] = read_float(s, item)
        read &= good
        if listed:
            _release(item)
    return read


@kernel
def data_of(address: int) -> int:
    """The address of the elements of an array that this package has made."""
    return as_words(address)[_DATA]


@kernel
def read_float(s: State, address: int) -> tuple[bool, float]:
    """Whether a Python object is an int or a float, of Python's or NumPy's, and its value."""
    kind, value = as_words(address)[_TYPE], address + 8 * _DATA
    if kind == s.scalar_types[0] or kind == s.scalar_types[1]:
        return True, as_float64(value)[0]
    if kind == s.scalar_types[2]:
        return True, _as_float32(value)[0] + 0.0
    if kind == s.scalar_types[3]:
        number = _int_as_float(address)
        if not _failed():
            return True, number
        _forget_error()
    return False, 0.0


@PART.on(reply)
@kernel
def reply_with_status(s: State, request: int, status: int) -> int:
    return python_int(status)


@kernel
def transfer(buffer: int, arguments: Row, how: int) -> bool:
    """Copy or compare the fields of a table and a record. Return False if they differ."""
    table, record = as_words(data_of(arguments[0])), data_of(arguments[1])
    for k in range(table[0]):
        stretch = tail(table, 1 + 5 * k)
        size = stretch[2]
        for row in range(stretch[3]):
            inside, outside = buffer + stretch[0] + row * stretch[4], record + stretch[1] + row * size
            if how != _COMPARE:
                _move(inside if how == _COPY_IN else outside, outside if how == _COPY_IN else inside, size)
            elif _differ(inside, outside, size):
                return False
    return True


@kernel
def copy_fields(buffer: int, gate: int, request: int, arguments: Row) -> bool:
    """Serve LOAD or STORE. A loop that leaves a gap between its calls never waits for a LOAD."""
    for _ in range(_TRIES if gate and request == LOAD else 0):
        over = turns_over(gate)
        if transfer(buffer, arguments, _COPY_OUT) and turns_taken(gate) == over:
            return True
    if gate:
        enter_in_a_gap(gate)
    done = request == LOAD or transfer(buffer, tail(arguments, 2), _COMPARE)
    if done:
        transfer(buffer, arguments, _COPY_OUT if request == LOAD else _COPY_IN)
    if gate:
        leave(gate)
    return done


def compile_for(rule: Rule, dtype: str) -> Any:
    as_state = pointer_cast(StateType(rule, dtype))

    def tick(first: int, second: int, count: int) -> int:
        """From Python: tick(address, request, *arguments), as METH_FASTCALL passes it.

        From compiled code: tick(address, request, 0), with the gate held and every input already in the buffer.
        """
        given = as_words(second)
        address = _from_python(given[0]) if count else first
        request = _from_python(given[1]) if count else second
        s, arguments, fetching = as_state(address), tail(given, 2), request < 0
        gate = s.gate if count else 0
        if fetching:
            if request == RESTORE:
                restored(s)
                return python_int(0)
            if request != FETCH:
                return python_int(copy_fields(address, gate, request, arguments))
            request, arguments = _from_python(given[4]), tail(given, 5)
        if gate:
            enter_in_a_gap(gate)
        if count and not read_arguments(s, request, arguments):
            answer = python_int(UNREAD)
        else:
            mode = float_mode()
            set_float_mode(mode | FLUSH_DENORMALS)
            status = serve(s, request)
            set_float_mode(mode)
            if fetching:
                transfer(address, tail(given, 2), _COPY_OUT)
            answer = reply(s, request, status) if count else status
        if gate:
            leave(gate)
        return answer

    return jit.compile_entry(tick, types.int64(types.int64, types.int64, types.int64))
