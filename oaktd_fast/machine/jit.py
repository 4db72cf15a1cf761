"""Compile flags, and the way from a Python function to an entry that is ready to run."""

import contextlib
import ctypes
import gc
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any

import numba
from numba import types

from oaktd_fast.machine import probes
from oaktd_fast.machine.counting import counted

# Without Numba's runtime (_nrt), code that would allocate does not compile.
FLAGS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_rewrites": True}
_NUMBERS: dict[Any, Any] = {int: types.int64, float: types.float64, bool: types.boolean}
_METH_FASTCALL = 0x80

LINKS = not probes.missing(probes.LINKING)
if LINKS:
    from oaktd_fast.machine.linking import ENTRY_PIPELINE, KERNEL_PIPELINE, remembering


def _with_lean_builtins(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy whose `range` and `int` compile faster. Numba allows no other function under the name `range`."""
    code = function.__code__
    code = code.replace(co_names=tuple("counted" if name == "range" else name for name in code.co_names))
    names = function.__globals__ | {"counted": counted, "int": types.int64}
    return FunctionType(code, names, None, function.__defaults__, function.__closure__)


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Numba's dispatcher for a function that only compiled code calls."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **FLAGS}
    pipeline = {"pipeline_class": KERNEL_PIPELINE} if LINKS else {}
    compiled = numba.njit(**options, **pipeline)(_with_lean_builtins(function))
    # Left alone, Numba compiles a kernel again for each constant, and each kind of number, that it is called with.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda given, named: resolve(declared_types(function, given), named)
    return compiled


def declared_types(function: Callable[..., Any], given: Sequence[Any]) -> tuple[Any, ...]:
    """The types of a call's arguments: as annotated for numbers, and otherwise as given."""
    annotations = [function.__annotations__.get(name) for name in function.__code__.co_varnames]
    pairs = zip(annotations, given, strict=False)
    return tuple(_NUMBERS.get(annotation) or types.unliteral(argument) for annotation, argument in pairs)


class _MethodDefinition(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


class Entry:
    """Machine code that `owner` keeps alive: `address` is for compiled callers, and `entry_point` for Python.

    The second is a built-in function with the METH_FASTCALL convention, which costs a fifth of
    Numba's own wrapper.
    """

    def __init__(self, owner: Any, address: int, symbol: str) -> None:
        self.owner, self.address, self.symbol = owner, address, symbol
        self._definition = _MethodDefinition(b"tick", address, _METH_FASTCALL, None)
        prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
        create = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
        self.entry_point = create(ctypes.addressof(self._definition), self, None)  # which keeps this alive

    @classmethod
    def in_library(cls, library: Any, symbol: str) -> "Entry":
        if not (address := int(library.get_pointer_to_function(symbol))):
            raise RuntimeError(f"Numba has lost the function {symbol}")
        return cls(library, address, symbol)


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    """Kernels cannot run as Python, so NUMBA_DISABLE_JIT is set aside. So is the collector, which would find little."""
    disabled, collecting = numba.config.DISABLE_JIT, gc.isenabled()
    numba.config.DISABLE_JIT = False
    gc.disable()
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = disabled
        if collecting:
            gc.enable()


def compile_entry(function: Callable[..., Any], signature: Any) -> Entry:
    """Compile a function that is called by C's convention."""
    with _compiling():
        if not LINKS:
            public = numba.cfunc(signature, **FLAGS)(function)
            return Entry(public, public.address, public.native_name)
        with remembering():
            compiled = numba.njit(signature, pipeline_class=ENTRY_PIPELINE, no_cpython_wrapper=True, **FLAGS)(function)
        result = compiled.overloads[signature.args]
        return Entry.in_library(result.library, result.fndesc.llvm_cfunc_wrapper_name)
