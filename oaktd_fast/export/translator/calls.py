"""Calls of primitives and of other kernels."""

import ast
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numba

from oaktd_fast.export.translator import terms as T
from oaktd_fast.export.translator.expressions import Expressions, Surroundings, arithmetic
from oaktd_fast.export.translator.simplify import REDUCTIONS
from oaktd_fast.export.translator.terms import BITS, INT, LONG, REAL, Pointer, Refusal, Term, compose, convert
from oaktd_fast.machine import simd
from oaktd_fast.machine.kernel import Hook, Kernel

# Functions of reals. Those of the C library get an "f" in float32, and the rest are in templates/lanes.c.
_LIBRARY = "sqrt exp log log1p expm1 log2 log10 pow sin cos atan atan2 tanh hypot copysign fabs"
_FROM_LIBRARY: dict[Any, str] = {getattr(math, name): name for name in _LIBRARY.split()}
_OURS: dict[Any, str] = {getattr(simd, name): name for name in ("maximum", "minimum", "clip", "magnitude", "exceeds")}
_OURS[simd.exp2] = "power_of_two"
_REDUCTIONS = {getattr(simd, name): name for name in REDUCTIONS}
_CASTS = {int: INT, float: REAL, bool: T.BOOL, numba.int64: LONG, numba.uint64: BITS}


@dataclass
class Signature:
    """What callers need to know of a translated kernel."""

    name: str
    parameters: dict[str, T.Type]
    returns: T.Type
    reads: frozenset[str]  # fields, and parameters that are pointers
    writes: frozenset[str]


class Linker(Surroundings, Protocol):
    suffix: str  # of the C library's functions

    def signature(self, callee: Any, given: Sequence[T.Type], results: Sequence[str]) -> Signature | None: ...
    def row(self, callee: Any, given: Sequence[Term]) -> Term | None: ...


class Calls(Expressions):
    surroundings: Linker

    def _Call(self, node: ast.Call, results: Sequence[str] = ()) -> Term:
        """`results` are the variables that a kernel's several results go to."""
        callee = self.resolve(node.func)
        if node.keywords:
            raise Refusal("arguments go by position")
        if isinstance(callee, Kernel | Hook):
            return self._kernel(callee, node.args, results)
        if callee in (simd.load, simd.load_narrow, simd.load_sixteen):
            return self.lane(*node.args)
        if callee in (simd.splat, simd.splat_narrow):
            return convert(self.term(node.args[1]), REAL)
        if callee is simd.greatest_narrow:
            return self.term(node.args[0])
        if callee in _REDUCTIONS:
            return self._reduction(_REDUCTIONS[callee], ast.unparse(node.args[0]), node.args[1:])
        if callee is simd.tail:
            row, start = self.pointer(node.args[0])[0], self.index(node.args[1])
            code = f"{row.within(T.SUM)} + {start.within(T.PRODUCT)}"
            return compose(code, row.type, T.SUM, (row, start), roots=row.roots)
        given = [T.number(self.term(argument)) for argument in node.args]
        if callee in _CASTS:
            return self._cast(given[0], _CASTS[callee])
        if callee in (min, max) and len(given) == 2:
            return self._extreme(callee is max, *given)
        if callee is abs and given[0].type == REAL:
            callee = simd.magnitude
        if callee not in _OURS and callee not in _FROM_LIBRARY:
            raise Refusal(f"{ast.unparse(node.func)} is neither a kernel nor a primitive that C has")
        name = _OURS.get(callee) or _FROM_LIBRARY[callee] + self.surroundings.suffix
        return compose(f"{name}({', '.join(convert(term, REAL).code for term in given)})", REAL, T.ATOM, given)

    def lane(self, row_node: ast.expr, start_node: ast.expr) -> Term:
        """This lane's element of a row."""
        if not self.in_lanes:
            raise Refusal("a vector can only be computed with, stored or reduced")
        row, start = self.pointer(row_node)[0], self.index(start_node)
        index = "l" if start.code == "0" else arithmetic(ast.Add, start, Term("l", INT)).code
        term = compose(f"{row.within(T.ATOM)}[{index}]", REAL, T.ATOM, (row, start), roots=row.roots)
        return replace(term, reads=term.reads | row.roots)

    def _reduction(self, name: str, vector: str, others: Sequence[ast.expr]) -> Term:
        variable = self.scope.get(vector)
        if variable is None or not variable.is_array:
            raise Refusal(f"{name} needs a vector in a variable of its own")
        variable.read = True
        given = [convert(self.term(other), REAL) for other in others]
        code = f"{name}({', '.join([variable.name, *(term.code for term in given)])})"
        return compose(code, T.BOOL if name == "any_above" else REAL, T.ATOM, given)

    def _cast(self, term: Term, type_: str) -> Term:
        if type_ == BITS and type(term.value) is int and term.code[0].isdigit():
            return Term(f"UINT64_C({term.value:#x})" if term.value > 64 else term.code, BITS, natural=True)
        if term.type == type_ or (type_, term.type) == (INT, LONG):
            return term
        return convert(term, type_) if type_ == T.BOOL else replace(T.cast(term, type_), natural=term.natural)

    def _extreme(self, largest: bool, first: Term, second: Term) -> Term:
        type_ = T.wider(T.wider(first.type, second.type), INT)
        name = {INT: ("lesser", "greater"), LONG: ("lesser_long", "greater_long"), REAL: ("minimum", "maximum")}
        code = f"{name[str(type_)][largest]}({convert(first, type_).code}, {convert(second, type_).code})"
        natural = (any if largest else all)((first.natural, second.natural))
        return compose(code, type_, T.ATOM, (first, second), natural=natural)

    def _kernel(self, callee: Any, arguments: Sequence[ast.expr], results: Sequence[str]) -> Term:
        was_read = {name: variable.read for name, variable in self.scope.items()}
        given = [self.term(argument) for argument in arguments]
        if row := self.surroundings.row(callee, given):
            return row
        signature = self.surroundings.signature(callee, [term.type for term in given], results)
        if signature is None:  # a hook that no part answers
            for name, variable in self.scope.items():
                variable.read = was_read[name]
            return Term("", T.VOID)
        codes = [convert(term, type_).code for term, type_ in zip(given, signature.parameters.values(), strict=True)]
        codes += [f"&{self.scope[name].name}" for name in results]
        call = compose(f"{signature.name}({', '.join(codes)})", signature.returns, T.ATOM, given)
        passed = dict(zip(signature.parameters, given, strict=True))

        def seen_from_here(names: frozenset[str]) -> frozenset[str]:
            return frozenset().union(*(passed[name].roots if name in passed else {name} for name in names))

        writes = call.writes | seen_from_here(signature.writes)
        if any(isinstance(term.type, Pointer) and term.type.stride and not term.type.in_flash for term in given):
            writes |= {"s."}  # no field, but the state cannot be `const`
        if writes and self.in_lanes:
            raise Refusal(f"{signature.name} changes something, and would run once for each lane")
        return replace(call, reads=call.reads | seen_from_here(signature.reads), writes=writes)
