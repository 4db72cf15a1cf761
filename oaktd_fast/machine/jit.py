"""Compile flags, and the only uses of Numba's private interfaces for compiling."""

import ctypes
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba import njit, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

# Without Numba's runtime (_nrt), code that would allocate does not compile.
FLAGS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_rewrites": True}
_NUMBERS: dict[Any, Any] = {int: types.int64, float: types.float64, bool: types.boolean}
_METH_FASTCALL = 0x80
# Numba's passes for what no kernel has: closures, `with`, `raise`, forced inlining and literal loops.
_IDLE_PASSES = {
    *("WithLifting", "InlineClosureLikes", "RewriteDynamicRaises", "MakeFunctionToJitFunction", "InlineInlinables"),
    *("FindLiterallyCalls", "LiteralUnroll", "LiteralPropagationSubPipelinePass", "InlineOverloads"),
}


class _LinkOnly(JITCodeLibrary):
    """LLVM code that is linked into its callers, and is neither optimised nor run by itself.

    Numba would link and optimise each function, and make machine code for it, again at every
    level of the call tree. Leaving that to the entry point does it once.
    """

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.callees: dict[Any, None] = {}  # direct or not, in a fixed order

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, _LinkOnly):
            library._ensure_finalized()
            self.callees |= {library: None} | library.callees
        else:
            super().add_linking_library(library)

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


class _WholeProgram(_LinkOnly):
    """An entry with all its kernels, optimised as one."""

    _finalize_final_module = JITCodeLibrary._finalize_final_module

    def _optimize_final_module(self) -> None:
        for library in self.callees:
            self._final_module.link_in(library._final_module, preserve=True)
        for function in self._final_module.functions:
            if not function.is_declaration and not function.name.startswith("cfunc."):
                function.linkage = "internal"
        # Long loops are vectors already. The rest run over a few sensors or actions, where
        # unrolling and vectorising would only add code.
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.loop_unrolling = options.loop_interleaving = False
        passes = binding.create_pass_builder(self._codegen._tm, options)
        passes.getModulePassManager().run(self._final_module, passes)


def _pipeline(library: type) -> type:
    class Pipeline(Compiler):
        def define_pipelines(self) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), "oaktd")
            self.state.library.enable_object_caching()
            (manager,) = super().define_pipelines()
            manager.passes = [step for step in manager.passes if step[0].__name__ not in _IDLE_PASSES]
            return [manager]

    return Pipeline


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Numba's dispatcher for a function that only compiled code calls."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **FLAGS}
    compiled = njit(pipeline_class=_pipeline(_LinkOnly), **options)(function)
    # Left alone, Numba compiles a kernel again for each constant, and each kind of number, that it is called with.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda given, named: resolve(declared_types(function, given), named)
    return compiled


def declared_types(function: Callable[..., Any], given: Sequence[Any]) -> tuple[Any, ...]:
    """The types of a call's arguments: as annotated for numbers, and otherwise as given."""
    annotations = [function.__annotations__.get(name) for name in function.__code__.co_varnames]
    pairs = zip(annotations, given, strict=False)
    return tuple(_NUMBERS.get(annotation) or types.unliteral(argument) for annotation, argument in pairs)


def compile_entry(function: Callable[..., Any], signature: Any) -> CompileResult:
    """Compile a function that is called by C's convention."""
    return njit(signature, pipeline_class=_pipeline(_WholeProgram), no_cpython_wrapper=True, **FLAGS)(
        function
    ).overloads[signature.args]


def dump_entry(result: CompileResult) -> tuple[Any, str]:
    """The machine code of an entry, in a form that can be pickled, and its symbol."""
    return result.library.serialize_using_object_code(), result.fndesc.llvm_cfunc_wrapper_name


class _MethodDefinition(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


class Entry:
    """An entry that is ready to run: `address` is for compiled callers, and `entry_point` for Python.

    The second is a built-in function with the METH_FASTCALL convention, which costs a fifth of
    Numba's own wrapper.
    """

    def __init__(self, library: Any, symbol: str) -> None:
        self._library, self.address = library, int(library.get_pointer_to_function(symbol))
        self._definition = _MethodDefinition(b"tick", self.address, _METH_FASTCALL, None)
        prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
        create = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
        self.entry_point = create(ctypes.addressof(self._definition), self, None)  # which keeps this alive

    @classmethod
    def compiled(cls, result: CompileResult) -> "Entry":
        return cls(result.library, result.fndesc.llvm_cfunc_wrapper_name)

    @classmethod
    def restored(cls, dumped: tuple[Any, str]) -> "Entry":
        with global_compiler_lock:
            return cls(cpu_target.target_context.codegen().unserialize_library(dumped[0]), dumped[1])


def target() -> tuple[str, ...]:
    """The system, processor and instruction sets that code is compiled for."""
    return tuple(cpu_target.target_context.codegen().magic_tuple())
