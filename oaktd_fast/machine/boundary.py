"""The one compiled entry point of a rule, and its reading of Python objects.

Checking types and shapes here, and not in Python, saves about as long as the rest of a call takes.
"""

from typing import Any

import numpy as np
from numba import types

from oaktd_fast.machine import jit
from oaktd_fast.machine.kernel import Row, State, hook, kernel, provided
from oaktd_fast.machine.parts import Part, Rule, setting
from oaktd_fast.machine.simd import FLUSH_DENORMALS, float_mode, set_float_mode, tail
from oaktd_fast.machine.state import State as StateType
from oaktd_fast.machine.state import pointer_cast

MAGIC = 0x4454_4B41_4F  # "OAKTD"
RESTORE = -1  # the request that follows loading; a rule's own requests are 0 or more
UNREAD = -1  # the status for arguments that Python must first convert; a rule's own are lower

# Every rule starts with this part.
PART = Part(
    magic=setting("long", value=MAGIC),
    entry=setting("long", value=0),
    array_type=setting("long", value=id(np.ndarray)),
    float32_type=setting("long", value=id(np.dtype("float32"))),
    float64_type=setting("long", value=id(np.dtype("float64"))),
    int8_type=setting("long", value=id(np.dtype("int8"))),
    bool_type=setting("long", value=id(np.dtype("bool"))),
    scalar_types=setting("long", 3, value=(id(float), id(np.float64), id(np.float32))),
)

as_words = pointer_cast(types.CPointer(types.int64))
as_float64 = pointer_cast(types.CPointer(types.float64))
_as_float32 = pointer_cast(types.CPointer(types.float32))
_as_int8 = pointer_cast(types.CPointer(types.int8))

# Words of NumPy's PyArrayObject, which are part of its ABI, after Python's object header.
_DATA, _NDIM, _SHAPE, _STRIDES, _, _DTYPE = range(object.__basicsize__ // 8, object.__basicsize__ // 8 + 6)
_TYPE = _DATA - 1
_from_python = types.ExternalFunction("PyLong_AsSsize_t", types.int64(types.int64))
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
    """Copy in a Python object, if it is a plain NumPy vector of this length and a common dtype."""
    array = as_words(address)
    if array[_TYPE] != s.array_type or array[_NDIM] & 0xFFFFFFFF != 1 or as_words(array[_SHAPE])[0] != length:
        return False
    dtype, stride = array[_DTYPE], as_words(array[_STRIDES])[0]
    for k in range(length):
        element = array[_DATA] + k * stride
        if dtype == s.float32_type:
            target[k] = _as_float32(element)[0]
        elif dtype == s.float64_type:
            target[k] = as_float64(element)[0]
        elif dtype == s.int8_type or dtype == s.bool_type:
            target[k] = _as_int8(element)[0]
        else:
            return False
    return True


@kernel
def read_float(s: State, address: int) -> tuple[bool, float]:
    """Whether a Python object is a float, of Python's or NumPy's, and its value."""
    kind, value = as_words(address)[_TYPE], address + 8 * _DATA
    if kind == s.scalar_types[0] or kind == s.scalar_types[1]:
        return True, as_float64(value)[0]
    if kind == s.scalar_types[2]:
        return True, _as_float32(value)[0] + 0.0
    return False, 0.0


@PART.on(reply)
@kernel
def reply_with_status(s: State, request: int, status: int) -> int:
    return python_int(status)


def compile_for(rule: Rule, dtype: str) -> Any:
    as_state = pointer_cast(StateType(rule, dtype))

    def tick(first: int, second: int, count: int) -> int:
        """From Python: tick(address, request, *arguments), as METH_FASTCALL passes it.

        From compiled code: tick(address, request, 0), with every input already in the buffer.
        """
        arguments = as_words(second)
        s = as_state(_from_python(arguments[0]) if count else first)
        request = _from_python(arguments[1]) if count else second
        if request == RESTORE:
            restored(s)
            return python_int(0)
        if count and not read_arguments(s, request, tail(arguments, 2)):
            return python_int(UNREAD)
        mode = float_mode()
        set_float_mode(mode | FLUSH_DENORMALS)
        status = serve(s, request)
        set_float_mode(mode)
        return reply(s, request, status) if count else status

    return jit.compile_entry(tick, types.int64(types.int64, types.int64, types.int64))
