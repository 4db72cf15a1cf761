"""Explicit SIMD for Numba: a vector type, with arithmetic, loads, reductions and exp.

The vectors are LLVM's own, which it lowers to AVX-512, AVX2, SSE2 or NEON. Writing them out
spares each loop the alias checks and scalar tail that the auto-vectoriser adds, which at a few
hundred centres cost as much as the loop. In exchange, rows must be padded: see `buffer.PAD`.
"""

import math
import operator
import platform
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_X86 = platform.machine().lower() in ("x86_64", "amd64")
_FEATURES = config.CPU_FEATURES
if _FEATURES is None and _X86:
    _FEATURES = binding.get_host_cpu_features().flatten()

# NARROW float32 values fill one x86 register, or two of NEON's 32. Most loops take several at a time,
# so that a chain of dependent operations still fills the pipeline; those short of registers take one.
NARROW = 16 if "+avx512f" in (_FEATURES or "") else 8
LANES = 4 * NARROW if "+avx" in (_FEATURES or "") else 2 * NARROW
SIXTEEN = 16  # the width of `load_sixteen`, on every processor

_I32 = ir.IntType(32)
_FUSE = ("contract",)  # fused multiply-add is the only liberty taken: NaN keeps its meaning


class Vector(types.Type):
    """Several values of one floating-point type."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        scalar = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(scalar, vector.lanes))


def _constant(like: Any, value: float) -> Any:
    return ir.Constant(like.type, [value] * like.type.count if isinstance(like.type, ir.VectorType) else value)


def _shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


def _broadcast(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    scalar = context.cast(builder, value, given, vector.dtype)
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, scalar, _I32(0)), [0] * vector.lanes)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _clipped(builder: Any, x: Any, limit: Any) -> Any:
    return _smaller(builder, _larger(builder, x, builder.fneg(limit)), limit)


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=_FUSE)


def _subtract(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b, flags=_FUSE)


def _multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=_FUSE)


def _exceeds(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), _constant(a, 1), _constant(a, 0))


def _define_binary(function: Any, emit: Callable[..., Any]) -> None:
    """Teach Numba `function` for two vectors, or for a vector and a number."""

    @type_callable(function)
    def _typing(context: Any) -> Any:
        return lambda a, b: next((x for x in (a, b) if isinstance(x, Vector)), None)

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def _lowering(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *p, signature.return_type) for p in pairs))


def _define_scalar(function: Any, emit: Callable[..., Any]) -> None:
    """Teach Numba `function` for two numbers, in float64."""

    @type_callable(function)
    def _typing(context: Any) -> Any:
        return lambda a, b: None if isinstance(a, Vector) or isinstance(b, Vector) else types.float64

    @lower_builtin(function, types.Number, types.Number)
    def _lowering(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(context.cast(builder, *pair, types.float64) for pair in pairs))


def maximum(a: Any, b: Any) -> Any:
    """The larger of a and b, lane by lane. On two numbers it compiles faster than `max`."""
    raise TypeError("for compiled code only")


def minimum(a: Any, b: Any) -> Any:
    """The smaller of a and b, lane by lane."""
    raise TypeError("for compiled code only")


def clip(x: Any, limit: Any) -> Any:
    """x, held within plus and minus `limit`."""
    raise TypeError("for compiled code only")


def exceeds(a: Any, b: Any) -> Any:
    """1 in the lanes where a > b, and 0 elsewhere."""
    raise TypeError("for compiled code only")


for _function, _emit in (
    (operator.add, _add),
    (operator.iadd, _add),
    (operator.sub, _subtract),
    (operator.isub, _subtract),
    (operator.mul, _multiply),
    (maximum, _larger),
    (minimum, _smaller),
    (clip, _clipped),
    (exceeds, _exceeds),
):
    _define_binary(_function, _emit)
_define_scalar(maximum, _larger)
_define_scalar(minimum, _smaller)
_define_scalar(clip, _clipped)


def _splat(lanes: int) -> Any:
    @intrinsic
    def splat(typing: Any, row: Any, value: Any) -> Any:
        """`value` in every lane, in the precision of `row`."""
        vector = Vector(row.dtype, lanes)
        return vector(row, value), lambda context, builder, _, args: _broadcast(
            context, builder, args[1], value, vector
        )

    return splat


def _load(lanes: int) -> Any:
    @intrinsic
    def load(typing: Any, row: Any, i: Any) -> Any:
        """row[i : i + lanes]."""
        vector = Vector(row.dtype, lanes)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pointer = context.get_value_type(vector).as_pointer()
            return builder.load(builder.bitcast(builder.gep(args[0], [args[1]]), pointer), align=4)

        return vector(row, types.intp), emit

    return load


splat, splat_narrow = _splat(LANES), _splat(NARROW)
load, load_narrow, load_sixteen = _load(LANES), _load(NARROW), _load(SIXTEEN)


@intrinsic
def store(typing: Any, row: Any, i: Any, vector: Any) -> Any:
    """row[i : i + len(vector)] = vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], builder.bitcast(builder.gep(args[0], [args[1]]), args[2].type.as_pointer()), align=4)

    return types.void(row, types.intp, vector), emit


@intrinsic
def tail(typing: Any, row: Any, i: Any) -> Any:
    """row[i:]."""
    return row(row, types.intp), lambda context, builder, _, args: builder.gep(args[0], [args[1]])


@intrinsic
def magnitude(typing: Any, vector: Any) -> Any:
    """The absolute value of a float, or of each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type])
        suffix = f"v{vector.lanes}f{vector.dtype.bitwidth}" if isinstance(vector, Vector) else f"f{vector.bitwidth}"
        name = f"llvm.fabs.{suffix}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return vector(vector), emit


def _reduction(combine: Callable[..., Any], lanes: int = 1) -> Any:
    """An intrinsic that folds a vector in half until `lanes` are left. A single one comes as float64."""

    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            while (half := value.type.count // 2) >= lanes:
                low, high = (_shuffle(builder, value, list(range(i, i + half))) for i in (0, half))
                value = combine(builder, low, high)
            if lanes > 1:
                return value
            return context.cast(builder, builder.extract_element(value, _I32(0)), vector.dtype, types.float64)

        return (Vector(vector.dtype, lanes) if lanes > 1 else types.float64)(vector), emit

    return reduce


total = _reduction(_add)
least = _reduction(_smaller)
greatest, greatest_narrow = _reduction(_larger), _reduction(_larger, NARROW)


@intrinsic
def any_above(typing: Any, vector: Any, limit: Any) -> Any:
    """Whether any lane is above the number `limit`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        above = builder.fcmp_ordered(">", args[0], _broadcast(context, builder, args[1], limit, vector))
        lanes = builder.bitcast(above, ir.IntType(vector.lanes))
        return builder.icmp_unsigned("!=", lanes, lanes.type(0))

    return types.boolean(vector, limit), emit


LOG2_E = 1 / math.log(2)
# 2^r on |r| <= 1/2, lowest power first: a minimax fit, and the Taylor series.
POLYNOMIAL = {
    32: (1.0, 0.69312419, 0.24024099, 0.05590642, 0.00958285),
    64: tuple(math.log(2) ** k / math.factorial(k) for k in range(13)),
}


@intrinsic
def exp2(typing: Any, vector: Any) -> Any:
    """2^x for x <= 0, of a number or of each lane, as 2^k 2^r; it reaches exactly 0 where the result would underflow.

    The relative error is under 4e-6 in float32 and 1e-15 in float64. Callers fold LOG2_E into a
    factor that they multiply by anyway.
    """
    is_vector = isinstance(vector, Vector)
    bits = (vector.dtype if is_vector else vector).bitwidth
    mantissa, bias = (23, 127) if bits == 32 else (52, 1023)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x = _larger(builder, args[0], _constant(args[0], -bias))
        # Adding this rounds to a whole number k, and leaves k + bias in the lowest bits.
        shift = _constant(x, 1.5 * 2**mantissa + bias)
        shifted = builder.fadd(x, shift)
        r = builder.fsub(x, builder.fsub(shifted, shift))
        value = _constant(x, POLYNOMIAL[bits][-1])
        for coefficient in POLYNOMIAL[bits][-2::-1]:
            value = _add(builder, _multiply(builder, value, r), _constant(x, coefficient))
        integer = ir.IntType(bits)
        whole = builder.bitcast(shifted, ir.VectorType(integer, vector.lanes) if is_vector else integer)
        power = builder.bitcast(builder.shl(whole, _constant(whole, mantissa)), x.type)
        return builder.fmul(value, power)

    return vector(vector), emit


def _control_register(builder: Any, instruction: str, slot: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [slot.type])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{instruction}"), [slot])


@intrinsic
def float_mode(typing: Any) -> Any:
    """The x86 floating-point control word; 0 elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        slot = cgutils.alloca_once_value(builder, _I32(0))
        if _X86:
            _control_register(builder, "stmxcsr", slot)
        return builder.load(slot)

    return types.int32(), emit


# Decayed traces and distant features pass through the denormal range, where x86 takes some 150
# cycles an operation. 64-bit ARM has no such penalty.
FLUSH_DENORMALS = 0x8040


@intrinsic
def set_float_mode(typing: Any, mode: Any) -> Any:
    """Set the x86 floating-point control word; do nothing elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if _X86:
            _control_register(builder, "ldmxcsr", cgutils.alloca_once_value(builder, args[0]))

    return types.void(types.int32), emit
