"""What marks a function as compiled code: `kernel`, and `hook` for a call that a rule's parts answer."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin

from oaktd_fast.machine import jit

F = TypeVar("F", bound=Callable[..., Any])

# For annotating kernels. The translator to C goes by these names.
State = Any  # a learner's fields: see state.py
Row = Any  # a pointer to numbers
Matrix = Any  # rows
Long = Any  # an integer that may need 64 bits; `int` has 32 in C
Bits = Any  # an unsigned 64-bit number


class Kernel:
    """A function that only compiled code calls. Numba meets it only when a caller is compiled."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        functools.update_wrapper(cast(Any, self), function)

    @functools.cached_property
    def _dispatcher(self) -> Any:
        return jit.compile_kernel(self.function)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._dispatcher)


def kernel(function: F) -> F:
    return cast(F, Kernel(function))


class Hook:
    """A function whose body is the calls of its handlers in the rule of its first argument."""

    def __init__(self, function: Callable[..., Any], replaceable: bool) -> None:
        self.function, self.replaceable = function, replaceable
        functools.update_wrapper(cast(Any, self), function)
        lower_builtin(self, types.VarArg(types.Any))(self._emit)

    def _calls(self, typing: Any, arguments: tuple[Any, ...]) -> list[tuple[Any, Any]]:
        callees = [handler._numba_type_ for handler in arguments[0].rule.handlers(self)]
        return [(callee, callee.get_call_type(typing, arguments, {})) for callee in callees]

    def _emit(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = context.get_dummy_value()
        for callee, inner in self._calls(context.typing_context, signature.args):
            result = context.get_function(callee, inner)(builder, values)
        return result

    @functools.cached_property
    def _numba_type_(self) -> Any:
        def generic(template: Any, given: Any, _: Any) -> Any:
            arguments = jit.declared_types(self.function, given)
            found = self._calls(template.context, arguments)
            return (found[-1][1].return_type if found else types.none)(*arguments)

        return types.Function(type(self.function.__name__, (AbstractTemplate,), {"key": self, "generic": generic}))


def hook(function: F) -> F:
    """Declare an event. A call runs the handler of each of the rule's parts that has one: see `Part.on`.

    It takes the state first. The calls are settled when the rule is compiled, so they cost nothing.
    """
    return cast(F, Hook(function, False))


def provided(function: F) -> F:
    """Declare a kernel that each rule provides: as `hook`, but only the last part's handler runs."""
    return cast(F, Hook(function, True))
