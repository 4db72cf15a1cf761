"""A quicker compile through Numba's private interfaces: every kernel is linked and optimised once.

Import this only once `probes.LINKING` has been found.
"""

import contextlib
import pkgutil
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock

from oaktd_fast.machine.probes import REPEATED

# Numba's passes for what no kernel has: closures, `with`, `raise`, forced inlining, literal loops, memory
# to free, and variables that change their type.
_IDLE_PASSES = {
    *("WithLifting", "InlineClosureLikes", "RewriteDynamicRaises", "MakeFunctionToJitFunction", "InlineInlinables"),
    *("FindLiterallyCalls", "LiteralUnroll", "LiteralPropagationSubPipelinePass", "InlineOverloads"),
    *("IRLegalization", "NoPythonSupportedFeatureValidation", "ReconstructSSA", "PreLowerStripPhis"),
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

    _linked = False

    def _finalize_final_module(self) -> None:
        if not self._linked:  # the machine code would jump to address 0
            raise RuntimeError("it no longer calls _optimize_final_module")
        JITCodeLibrary._finalize_final_module(self)

    def _optimize_final_module(self) -> None:
        for library in self.callees:
            self._final_module.link_in(library._final_module, preserve=True)
        for function in self._final_module.functions:
            if not function.is_declaration and not function.name.startswith("cfunc."):
                function.linkage = "internal"
        # Long loops are vectors already. The rest run over a few sensors or actions, where
        # unrolling and vectorising would only add code.
        options = binding.create_pipeline_tuning_options(speed_level=1)
        options.loop_vectorization = options.loop_unrolling = options.loop_interleaving = False
        passes = binding.create_pass_builder(self._codegen._tm, options)
        passes.getModulePassManager().run(self._final_module, passes)
        self._linked = True


def _pipeline(library: type) -> type:
    class Pipeline(Compiler):
        def define_pipelines(self) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), "oaktd")
            self.state.library.enable_object_caching()
            (manager,) = super().define_pipelines()
            manager.passes = [step for step in manager.passes if step[0].__name__ not in _IDLE_PASSES]
            return [manager]

    return Pipeline


def _remembered(function: Callable[..., Any]) -> Callable[..., Any]:
    found: dict[Any, Any] = {}

    def remembered(*given: Any) -> Any:
        key = tuple(tuple(x.items()) if type(x) is dict else tuple(x) if type(x) is list else x for x in given)
        if key not in found:
            found[key] = function(*given)
        return found[key]

    return remembered


@contextlib.contextmanager
def remembering() -> Iterator[None]:
    """Numba searches all of its templates again for each `+` that it meets, and the like. Here it does so once."""
    with global_compiler_lock, contextlib.ExitStack() as undo:  # locked, so that no other thread compiles meanwhile
        for path, _, name in (repeated.rpartition(".") for repeated in REPEATED):
            owner = pkgutil.resolve_name(path)
            undo.callback(setattr, owner, name, function := getattr(owner, name))
            setattr(owner, name, _remembered(function))
        yield


KERNEL_PIPELINE, ENTRY_PIPELINE = _pipeline(_LinkOnly), _pipeline(_WholeProgram)
