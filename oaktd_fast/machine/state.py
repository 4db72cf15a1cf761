"""The Numba type through which kernels see a learner's buffer.

A `State` is one pointer. Its attributes are the fields of a rule: `s.gamma` is a number,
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

from oaktd_fast.machine.parts import WHOLE, Rule

_I64 = ir.IntType(64)


class State(types.Type):
    """The buffer of one rule, in one precision."""

    def __init__(self, rule: Rule, dtype: str) -> None:
        self.rule, self.real = rule, getattr(types, dtype)
        super().__init__(f"State({rule.name}, {dtype})")

    def element(self, name: str) -> Any:
        kind = self.rule.fields[name].kind
        return types.int64 if kind in WHOLE else types.float64 if kind == "wide" else self.real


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
    return (element, types.CPointer(element), Matrix(element))[len(state.rule.fields[name].shape)]


@infer_getattr
class _Attributes(AttributeTemplate):
    key = State

    def generic_resolve(self, state: State, name: str) -> Any:
        return _field_type(state, name) if name in state.rule.fields else None


def _slot(builder: Any, base: Any, index: int, kind: Any = _I64) -> Any:
    return builder.bitcast(builder.gep(base, [_I64(index)]), kind.as_pointer())


def _load_constant(builder: Any, pointer: Any) -> Any:
    """Load what no kernel writes, so that LLVM may keep it in a register across stores."""
    value = builder.load(pointer)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@lower_getattr_generic(State)
def _get(context: Any, builder: Any, state: State, base: Any, name: str) -> Any:
    field, element = state.rule.fields[name], context.get_value_type(state.element(name))
    if not field.shape:
        pointer = _slot(builder, base, state.rule.slots[name], element)
        return _load_constant(builder, pointer) if field.role == "setting" else builder.load(pointer)
    first = _load_constant(builder, _slot(builder, base, state.rule.slots[name]))
    first = builder.bitcast(builder.gep(base, [first]), element.as_pointer())
    if len(field.shape) == 1:
        return first
    stride = _load_constant(builder, _slot(builder, base, state.rule.slots[name] + 1))
    return cgutils.make_anonymous_struct(builder, [first, stride])


@lower_setattr_generic(State)
def _set(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    state, given = signature.args
    value = context.cast(builder, args[1], given, state.element(name))
    builder.store(value, _slot(builder, args[0], state.rule.slots[name], value.type))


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
