"""The Numba type through which kernels see an agent's buffer.

A `State` is one pointer. Its attributes come from `layout.FIELDS`: `s.gamma` is a number,
`s.w[k]` indexes a row, and `s.theta[a]` is a row of a matrix. Nothing is bounds-checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from oaktd_fast.layout import FIELDS, SLOTS

_I64 = ir.IntType(64)


class State(types.Type):
    """A buffer in one precision. Unless `general`, it holds the default method."""

    def __init__(self, dtype: str, general: bool) -> None:
        self.real = getattr(types, dtype)
        self.general = general
        super().__init__(f"State({dtype}, {general})")

    def element(self, name: str) -> Any:
        return {"int": types.int64, "wide": types.float64, "real": self.real}[FIELDS[name].kind]


class Matrix(types.Type):
    """A first row, and the number of elements from one row to the next."""

    def __init__(self, dtype: Any) -> None:
        self.row = types.CPointer(dtype)
        super().__init__(f"Matrix({dtype})")


@register_model(State)
class _StateModel(models.PrimitiveModel):
    def __init__(self, manager: Any, state: State) -> None:
        super().__init__(manager, state, _I64.as_pointer())


@register_model(Matrix)
class _MatrixModel(models.StructModel):
    def __init__(self, manager: Any, matrix: Matrix) -> None:
        super().__init__(manager, matrix, [("first", matrix.row), ("stride", types.int64)])


def _field_type(state: State, name: str) -> Any:
    element = state.element(name)
    return (element, types.CPointer(element), Matrix(element))[len(FIELDS[name].shape)]


@infer_getattr
class _Attributes(AttributeTemplate):
    key = State

    def generic_resolve(self, state: State, name: str) -> Any:
        return _field_type(state, name) if name in FIELDS else None


def _slot(builder: Any, base: Any, index: int, kind: Any = _I64) -> Any:
    return builder.bitcast(builder.gep(base, [_I64(index)]), kind.as_pointer())


def _load_constant(builder: Any, pointer: Any) -> Any:
    """Load what no kernel writes, so that LLVM may keep it in a register across stores."""
    value = builder.load(pointer)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@lower_getattr_generic(State)
def _get(context: Any, builder: Any, state: State, base: Any, name: str) -> Any:
    field, element = FIELDS[name], context.get_value_type(state.element(name))
    if field.role == "method" and not state.general:
        return element(0)  # lets LLVM drop the other methods' branches
    if not field.shape:
        pointer = _slot(builder, base, SLOTS[name], element)
        return _load_constant(builder, pointer) if field.role == "setting" else builder.load(pointer)
    first = _load_constant(builder, _slot(builder, base, SLOTS[name]))
    first = builder.bitcast(builder.gep(base, [first]), element.as_pointer())
    if len(field.shape) == 1:
        return first
    stride = _load_constant(builder, _slot(builder, base, SLOTS[name] + 1))
    return cgutils.make_anonymous_struct(builder, [first, stride])


@lower_setattr_generic(State)
def _set(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    state, given = signature.args
    value = context.cast(builder, args[1], given, state.element(name))
    builder.store(value, _slot(builder, args[0], SLOTS[name], value.type))


@type_callable(operator.getitem)
def _row_type(context: Any) -> Any:
    return lambda matrix, index: matrix.row if isinstance(matrix, Matrix) else None


@lower_builtin(operator.getitem, Matrix, types.Integer)
def _row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    first, stride = (builder.extract_value(args[0], i) for i in (0, 1))
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    return builder.gep(first, [builder.mul(index, stride)])


def pointer_cast(target: Any) -> Any:
    """An intrinsic that views the memory at an address as the pointer type `target`."""

    @intrinsic
    def cast(typing: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(target))

        return target(types.int64), emit

    return cast
