"""Operators, names and fields as C expressions."""

import ast
import math
import operator
from dataclasses import dataclass, replace
from typing import Any, Protocol

from oaktd_fast.export.translator import terms as T
from oaktd_fast.export.translator.terms import BOOL, INT, LONG, REAL, Pointer, Refusal, Term, compose, convert

_ARITHMETIC: dict[type, tuple[str, int, Any]] = {
    ast.Add: ("+", T.SUM, operator.add),
    ast.Sub: ("-", T.SUM, operator.sub),
    ast.Mult: ("*", T.PRODUCT, operator.mul),
    ast.Div: ("/", T.PRODUCT, None),
    ast.FloorDiv: ("/", T.PRODUCT, None),
    ast.Mod: ("%", T.PRODUCT, None),
    ast.LShift: ("<<", T.SHIFT, operator.lshift),
    ast.RShift: (">>", T.SHIFT, operator.rshift),
    ast.BitAnd: ("&", T.BITWISE, operator.and_),
    ast.BitOr: ("|", T.BITWISE, operator.or_),
    ast.BitXor: ("^", T.BITWISE, operator.xor),
}
_COMPARISONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_SMALLEST_INT_MAX = 32_767  # of a plain `int`, in which C computes with literals and bools


@dataclass
class Variable:
    name: str  # in C
    is_array: bool = False  # of lanes
    natural: bool = False
    is_counter: bool = False
    read: bool = False


class Surroundings(Protocol):
    """What an expression needs of the program that it is in."""

    def literal(self, value: Any) -> Term: ...
    def constant(self, name: str, value: Any, module: Any) -> Term: ...
    def field(self, name: str) -> Term: ...


def arithmetic(kind: type, left: Term, right: Term) -> Term:
    if kind not in _ARITHMETIC:
        raise Refusal(f"the operator {kind.__name__} has no translation")
    symbol, binding, fold = _ARITHMETIC[kind]
    type_ = REAL if kind is ast.Div else T.wider(T.wider(T.number(left).type, T.number(right).type), INT)
    if type_ == REAL and (kind in (ast.FloorDiv, ast.Mod) or binding < T.SUM):
        raise Refusal(f"{kind.__name__} is for integers only")
    if binding == T.BITWISE and left.type == right.type == BOOL:
        type_ = BOOL
    left, right = convert(left, type_), convert(right, type_)
    natural = left.natural and right.natural and kind is not ast.Sub
    if kind in (ast.FloorDiv, ast.Mod) and not natural and type_ != T.BITS:  # C rounds towards 0, and Python down
        helper = ("floored" if kind is ast.FloorDiv else "modulo") + "_long" * (type_ == LONG)
        natural = kind is ast.Mod and right.natural
        return compose(f"{helper}({left.code}, {right.code})", type_, T.ATOM, (left, right), natural=natural)
    value = fold(left.value, right.value) if fold and type_ == INT and None not in (left.value, right.value) else None
    plain = [term.type == BOOL or term.value is not None for term in (left, right)]
    overflows = abs(value) > _SMALLEST_INT_MAX if value is not None else plain[0] and kind is ast.LShift
    if overflows or (type_ == REAL and REAL not in (left.type, right.type)):
        left = T.cast(left, type_)
    inner = binding if binding >= T.SUM else T.UNARY  # compilers warn of bare arithmetic among bit operations
    code = f"{left.within(inner)} {symbol} {right.within(min(inner + 1, T.UNARY))}"
    return compose(code, type_, binding, (left, right), value=value, natural=natural)


def _negation(term: Term) -> Term:
    return replace(term, code=f"!{term.within(T.UNARY)}", type=BOOL, binding=T.UNARY, value=None, natural=True)


def _comparison(kind: type, left: Term, right: Term) -> Term:
    if kind not in _COMPARISONS:
        raise Refusal(f"the comparison {kind.__name__} has no translation")
    if left.type == BOOL and right.code == "0" and kind in (ast.Eq, ast.NotEq):
        return _negation(left) if kind is ast.Eq else left
    type_ = T.wider(T.number(left).type, T.number(right).type)
    sides = [convert(term, type_) for term in (left, right)]
    first, second = (side.within(T.ATOM if side.code.startswith("!") else T.SHIFT) for side in sides)
    return compose(f"{first} {_COMPARISONS[kind]} {second}", BOOL, T.COMPARISON, sides, natural=True)


def _junction(symbol: str, parts: list[Term]) -> Term:
    code = f" {symbol} ".join(part.within(T.COMPARISON) for part in parts)
    return compose(code, BOOL, T.AND if symbol == "&&" else T.OR, parts, ordered=True, natural=True)


class Expressions:
    """Translates the expressions of one function. Calls are left to a subclass."""

    def __init__(self, surroundings: Surroundings, function: Any) -> None:
        self.surroundings, self.function = surroundings, function
        self.types: dict[str, T.Type] = {}
        self.origins: dict[str, frozenset[str]] = {}  # what each pointer variable may point into
        self.scope: dict[str, Variable] = {}
        self.in_lanes = False

    def term(self, node: ast.expr) -> Term:
        try:
            return getattr(self, f"_{type(node).__name__}", self._unknown)(node)
        except Refusal as refusal:
            if not hasattr(refusal.node, "lineno"):
                refusal.node = node
            raise

    def condition(self, node: ast.expr) -> Term:
        """An expression whose truth alone is used."""
        if isinstance(node, ast.BoolOp):
            return _junction("&&" if isinstance(node.op, ast.And) else "||", list(map(self.condition, node.values)))
        term = T.number(self.term(node))
        is_plain = term.value is None and term.type != REAL and term.binding in (T.ATOM, T.BITWISE)
        return term if is_plain else convert(term, BOOL)

    def resolve(self, node: ast.expr) -> Any:
        """What a name of the module, such as `LANES` or `math.sqrt`, stands for. None for anything else."""
        if isinstance(node, ast.Attribute):
            return getattr(self.resolve(node.value), node.attr, None)
        if not isinstance(node, ast.Name) or node.id in self.function.__code__.co_varnames:
            return None
        return self.function.__globals__.get(node.id, self.function.__builtins__.get(node.id))

    def _unknown(self, node: ast.expr) -> Term:
        raise Refusal(f"`{ast.unparse(node)}` has no translation")

    def _Constant(self, node: ast.Constant) -> Term:
        return self.surroundings.literal(node.value) if isinstance(node.value, int | float) else self._unknown(node)

    def _global(self, name: str, node: ast.expr, module: Any) -> Term:
        value = self.resolve(node)
        if not isinstance(value, int | float):
            raise Refusal(f"{ast.unparse(node)} is not a number, or is used where it may have no value")
        return self.surroundings.literal(value) if module is math else self.surroundings.constant(name, value, module)

    def _Name(self, node: ast.Name) -> Term:
        if node.id not in self.scope:
            return self._global(node.id, node, self.function)
        variable, type_ = self.scope[node.id], self.types[node.id]
        variable.read |= isinstance(node.ctx, ast.Load)
        if variable.is_array and not self.in_lanes:
            raise Refusal(f"the vector {node.id} can only be computed with, stored or reduced")
        roots = self.origins.get(node.id, frozenset()) | {node.id} if isinstance(type_, Pointer) else frozenset()
        return Term(variable.name + "[l]" * variable.is_array, type_, natural=variable.natural, roots=roots)

    def _Attribute(self, node: ast.Attribute) -> Term:
        if isinstance(node.value, ast.Name) and self.types.get(node.value.id) == T.STATE:
            term = self.surroundings.field(node.attr)
            self.scope[node.value.id].read |= term.code.startswith("s->")
            return term
        return self._global(node.attr, node, self.resolve(node.value))

    def index(self, node: ast.expr) -> Term:
        term = self.term(node)
        if term.type not in (BOOL, INT, LONG):
            raise Refusal(f"the index {term.code} is not an integer")
        return term

    def pointer(self, node: ast.expr) -> tuple[Term, Pointer]:
        """A row or a matrix, and its type."""
        term = self.term(node)
        if not isinstance(term.type, Pointer):
            raise Refusal(f"{term.code} is not a row")
        return term, term.type

    def _Subscript(self, node: ast.Subscript) -> Term:
        (whole, type_), index = self.pointer(node.value), self.index(node.slice)
        promoted = INT if type_.element in ("uint8_t", "uint16_t") else type_.element
        inner = Pointer(type_.element) if type_.stride else promoted
        term = compose(f"{whole.within(T.ATOM)}[{index.code}]", inner, T.ATOM, (whole, index), roots=whole.roots)
        return term if type_.stride else replace(term, reads=term.reads | whole.roots)

    def _BinOp(self, node: ast.BinOp) -> Term:
        return arithmetic(type(node.op), self.term(node.left), self.term(node.right))

    def _UnaryOp(self, node: ast.UnaryOp) -> Term:
        if isinstance(node.op, ast.Not):
            return _negation(self.condition(node.operand))
        if not isinstance(node.op, ast.USub | ast.Invert):
            return self._unknown(node)
        term, symbol = T.number(self.term(node.operand)), "-" if isinstance(node.op, ast.USub) else "~"
        value = None if term.value is None else -term.value - (symbol == "~")
        code = symbol + term.within(T.ATOM if term.code.startswith("-") else T.UNARY)
        return compose(code, T.wider(term.type, INT), T.UNARY, [term], value=value)

    def _BoolOp(self, node: ast.BoolOp) -> Term:
        if any(self.term(operand).type != BOOL for operand in node.values):
            raise Refusal("outside a condition, `and` and `or` take only truth values; compare with 0")
        return self.condition(node)

    def _Compare(self, node: ast.Compare) -> Term:
        sides = [self.term(side) for side in (node.left, *node.comparators)]
        if any(side.writes for side in sides[1:-1]):
            raise Refusal("the middle of this comparison would run twice")
        links = [_comparison(type(kind), *sides[i : i + 2]) for i, kind in enumerate(node.ops)]
        return links[0] if len(links) == 1 else _junction("&&", links)

    def _IfExp(self, node: ast.IfExp) -> Term:
        test, yes, no = self.condition(node.test), self.term(node.body), self.term(node.orelse)
        type_ = T.wider(yes.type, no.type)
        if type_ not in (yes.type, no.type) or type_ == REAL:
            yes, no = convert(yes, type_), convert(no, type_)
        asked = test.within(T.UNARY if test.binding == T.BITWISE else T.OR)
        code, natural = f"{asked} ? {yes.within(T.OR)} : {no.code}", yes.natural and no.natural
        return compose(code, type_, T.CHOICE, (test, yes, no), True, natural=natural, roots=yes.roots | no.roots)
