"""What this package needs of Python, NumPy and Numba beyond their public interfaces, and whether it is there."""

import ctypes
import pkgutil
import sys
from collections.abc import Iterable

import numba
import numpy as np

TESTED = "0.62 to 0.68"
_LIBRARY = "numba.core.codegen:JITCodeLibrary"

# Numba's low-level extension API. Nothing can stand in for it.
EXTENDING = (
    *(
        f"numba.core.cgutils:{name}"
        for name in ("get_or_insert_function", "alloca_once_value", "make_anonymous_struct")
    ),
    *(f"numba.core.typing.templates:{name}" for name in ("AbstractTemplate", "AttributeTemplate")),
    *(f"numba.extending:{name}" for name in ("infer_getattr", "lower_getattr_generic", "lower_setattr_generic")),
    "numba.core.dispatcher:Dispatcher.get_call_template",
)
# Questions that Numba asks thousands of times in one compile, with the same answers.
REPEATED = (
    "numba.core.types.functions.BaseFunction.get_call_type",
    "numba.core.typing.context.BaseContext.resolve_getattr",
    "numba.core.base.BaseContext.get_abi_sizeof",
    "numba.core.base._has_loc",
)
# What linking.py calls or overrides. Without any one of them, plain `njit` compiles the kernels.
LINKING = (
    *(f"{_LIBRARY}.{name}" for name in ("_optimize_final_module", "_optimize_functions", "_finalize_final_module")),
    *(f"{_LIBRARY}.{name}" for name in ("_ensure_finalized", "add_linking_library", "enable_object_caching")),
    *(f"llvmlite.binding:{name}" for name in ("create_pipeline_tuning_options", "create_pass_builder")),
    "numba.core.compiler:Compiler.define_pipelines",
    "numba.core.compiler_lock:global_compiler_lock",
    *REPEATED,
    f"{_LIBRARY}.get_pointer_to_function",
)
# Without any one of these, machine code is not cached.
CACHING = (
    *LINKING,
    f"{_LIBRARY}.serialize_using_object_code",
    "numba.core.codegen:JITCPUCodegen.unserialize_library",
    "numba.core.codegen:JITCPUCodegen.magic_tuple",
    "numba.core.registry:cpu_target.target_context",
    "numba.core.serialize:dumps",
    "numba.misc.appdirs:user_cache_dir",
)


def missing(names: Iterable[str]) -> list[str]:
    absent = []
    for name in names:
        try:
            pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            absent.append(name)
    return absent


def unknown_numba(what: str) -> str:
    return f"oaktd_fast cannot use Numba {numba.__version__}: {what}. Install one from {TESTED}, which are tested"


def _objects_look_as_expected() -> bool:
    """Whether an array and a float lie in memory as boundary.py reads them."""
    array, number, header = np.zeros(3), 1.5, object.__basicsize__
    kind, data, ndim, _, _, _, dtype = (ctypes.c_int64 * 7).from_address(id(array) + header - 8)
    found = kind, data, ndim & 0xFFFFFFFF, dtype, ctypes.c_double.from_address(id(number) + header).value
    return found == (id(np.ndarray), array.ctypes.data, 1, id(array.dtype), number)


def require() -> None:
    """Refuse to go on where compiled code would read the wrong memory, or could not be built."""
    if sys.implementation.name != "cpython" or sys.maxsize < 2**32:
        raise ImportError("oaktd_fast needs a 64-bit CPython; on a 32-bit system, run the C that `oaktd export` writes")
    if not _objects_look_as_expected():
        raise ImportError(f"oaktd_fast does not know how NumPy {np.__version__} on this Python lays out its arrays")
    if absent := missing(EXTENDING):
        raise ImportError(unknown_numba(f"it has no {absent[0]}"))
