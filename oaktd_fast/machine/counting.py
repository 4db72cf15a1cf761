"""The `range` that compiled kernels see: a counter and a comparison, as in C.

Numba's own guards against a step of 0 and divides to count the turns. That was half of all the
code that LLVM had to read.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model

_I64 = ir.IntType(64)


class Counter(types.SimpleIteratorType):
    """Where the next number is kept, the number to stop at, and the step."""

    def __init__(self) -> None:
        super().__init__("Counter", types.int64)


@register_model(Counter)
class _CounterModel(models.PrimitiveModel):
    def __init__(self, manager: Any, counter: Counter) -> None:
        super().__init__(manager, counter, ir.LiteralStructType([_I64.as_pointer(), _I64, _I64]))


@lower_builtin("iternext", Counter)
def _advance(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    place, stop, step = (builder.extract_value(args[0], i) for i in range(3))
    number = builder.load(place)
    builder.store(builder.add(number, step, flags=["nsw"]), place)
    below, above = (builder.icmp_signed(order, number, stop) for order in "<>")
    goes_on = builder.select(builder.icmp_signed(">", step, _I64(0)), below, above)
    return cgutils.make_anonymous_struct(builder, [number, goes_on])


@intrinsic
def counted(typing: Any, *bounds: Any) -> Any:
    """As `range`, but a step of 0 is not caught."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given = [context.cast(builder, builder.extract_value(args[0], i), t, types.int64) for i, t in enumerate(bounds)]
        start, stop, step = ([_I64(0)] * (len(given) == 1) + given + [_I64(1)])[:3]
        return cgutils.make_anonymous_struct(builder, [cgutils.alloca_once_value(builder, start), stop, step])

    if all(isinstance(bound, types.Integer) for bound in bounds):
        return Counter()(types.StarArgTuple.from_types(bounds)), emit
