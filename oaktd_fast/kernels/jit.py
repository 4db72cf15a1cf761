"""Compile flags, and the only uses of Numba's private interfaces for compiling."""

import functools
import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.registry import cpu_target
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

F = TypeVar("F", bound=Callable[..., Any])

# Without Numba's runtime (_nrt), code that would allocate does not compile.
FLAGS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_rewrites": True}


class _Object(types.Integer):
    """Any Python object, passed to compiled code as its address."""


OBJECT = _Object("object_address", bitwidth=64, signed=True)
register_model(_Object)(models.IntegerModel)


@unbox(_Object)
def _unbox_object(kind: Any, value: Any, call: Any) -> Any:
    return NativeValue(call.builder.ptrtoint(value, call.context.get_value_type(kind)))


class _LinkOnly(JITCodeLibrary):
    """LLVM code that is linked into its callers, and is neither optimised nor run by itself.

    Numba would optimise each function, and make machine code for it, again at every level of
    the call tree. Leaving that to the entry point does it once.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Numba would write to a global in the machine code through this, and there is none."""
        return SimpleNamespace(set_env=lambda name, environment: None)


class _LinkOnlyCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _LinkOnly(self.state.targetctx.codegen(), "kernel")
        return super().define_pipelines()


def kernel(function: F) -> F:
    """Mark a function that only compiled code calls."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **FLAGS}
    compiled = njit(pipeline_class=_LinkOnlyCompiler, **options)(function)
    # Left alone, Numba compiles a kernel again for each constant that it is called with.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda given, named: resolve(tuple(map(types.unliteral, given)), named)
    return cast(F, compiled)


def general_only(function: F) -> F:
    """Mark a kernel that the default method never reaches, so that its build leaves it out.

    Such a kernel takes the state first, and returns a float or nothing.
    """
    compiled: Any = kernel(function)

    @functools.wraps(function)
    def call(typing: Any, *given: Any) -> Any:
        arguments = tuple(types.unliteral(argument) for argument in given)
        if not arguments[0].general:
            return types.float64(*arguments), lambda context, *_: context.get_constant(types.float64, 0)
        callee = types.Dispatcher(compiled)
        inner = callee.get_call_type(typing, arguments, {})

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return context.get_function(callee, inner)(builder, values)

        return inner.return_type(*arguments), emit

    shown = inspect.signature(function)  # an intrinsic's first parameter is Numba's typing context
    context = inspect.Parameter("typing", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    call.__dict__["__signature__"] = shown.replace(parameters=[context, *shown.parameters.values()])
    return cast(F, intrinsic(call))


def compile_entry(function: Callable[..., Any], signature: Any) -> CompileResult:
    """Compile a function that is called from Python and, through its address, from user code."""
    return njit(signature, **FLAGS)(function).overloads[signature.args]


def dump_entry(result: CompileResult) -> Any:
    """The machine code of an entry, in a form that can be pickled."""
    return result._reduce()


def restore_entry(dumped: Any) -> CompileResult:
    return CompileResult._rebuild(cpu_target.target_context, *dumped)


def entry_address(result: CompileResult) -> int:
    """Where the entry can be called with C's convention."""
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))


def target() -> tuple[str, ...]:
    """The system, processor and instruction sets that code is compiled for."""
    return tuple(cpu_target.target_context.codegen().magic_tuple())
