"""For users' compiled code: reading a number, a tuple, a list or an array alike, and calling an entry."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload


def count_of(values: Any) -> int:
    """How many numbers there are."""
    raise TypeError("for compiled code only")


@overload(count_of)
def _count_of(values):  # type: ignore[no-untyped-def]
    if isinstance(values, types.Number | types.Boolean):
        return lambda values: 1
    return (lambda values: values.size) if isinstance(values, types.Array) else lambda values: len(values)


def nth(values: Any, k: int) -> Any:
    """One of them, in the order of `ravel`."""
    raise TypeError("for compiled code only")


@overload(nth)
def _nth_of(values, k):  # type: ignore[no-untyped-def]
    if isinstance(values, types.Number | types.Boolean):
        return lambda values, k: values
    if isinstance(values, types.Array) and values.ndim != 1:
        return lambda values, k: values.flat[k]
    return lambda values, k: values[k]


@intrinsic
def call_entry(typing: Any, entry: Any, address: Any, request: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        function = builder.inttoptr(args[0], ir.FunctionType(word, [word] * 3).as_pointer())
        return builder.call(function, [*args[1:], word(0)])

    return types.int64(types.int64, types.int64, types.int64), emit
