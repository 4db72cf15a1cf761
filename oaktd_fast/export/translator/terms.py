"""A translated expression, its type, and the conversions between types."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

BOOL, INT, LONG, BITS, REAL = NUMBERS = "bool", "int32_t", "int64_t", "uint64_t", "real"  # narrowest first
STATE, VOID = "state", "void"

# How tightly C's operators bind.
CHOICE, OR, AND, BITWISE, COMPARISON, SHIFT, SUM, PRODUCT, UNARY, ATOM = range(10)


class Untranslatable(TypeError):
    """A kernel uses something that has no C here. The message gives the file and line."""


class Refusal(Exception):
    """The same, before the place is known."""

    def __init__(self, reason: str, node: ast.AST | None = None) -> None:
        super().__init__(reason)
        self.node = node


@dataclass(frozen=True)
class Pointer:
    """A row, or with a `stride`, a matrix."""

    element: str
    stride: int = 0
    in_flash: bool = False

    def declare(self, name: str, written: bool) -> str:
        if self.stride:  # C99 does not let a matrix gain `const`
            return f"{'const ' * self.in_flash}{self.element} (*{name})[{self.stride}]"
        return f"{'const ' * (not written)}{self.element} *{name}"


Type = str | Pointer | tuple[str, ...]


@dataclass(frozen=True)
class Term:
    code: str
    type: Type
    binding: int = ATOM
    value: Any = None  # if it is known before the C runs
    natural: bool = False  # known not to be negative
    roots: frozenset[str] = frozenset()  # the fields ("s.theta") and variables that a pointer may have come through
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()

    def within(self, binding: int) -> str:
        """The code as an operand that must bind at least this tightly."""
        return self.code if self.binding >= binding else f"({self.code})"


def compose(code: str, type_: Type, binding: int, parts: Iterable[Term], ordered: bool = False, **known: Any) -> Term:
    """A term made of others. Unless they are `ordered`, C may evaluate them in any order."""
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()
    for part in parts:
        if not ordered and (shared := part.writes & (reads | writes) | part.reads & writes):
            raise Refusal(f"C does not fix the order in which this changes and uses {min(shared)}; use two statements")
        reads, writes = reads | part.reads, writes | part.writes
    return Term(code, type_, binding, reads=reads, writes=writes, **known)


def wider(first: Type, second: Type) -> Type:
    if first == second:
        return first
    if first not in NUMBERS or second not in NUMBERS:
        raise Refusal(f"one value cannot be both {first} and {second}")
    return max(first, second, key=NUMBERS.index)


def number(term: Term) -> Term:
    if term.type not in NUMBERS:
        raise Refusal(f"{term.code} is not a number")
    return term


def cast(term: Term, type_: Type) -> Term:
    return replace(term, code=f"({type_}){term.within(UNARY)}", type=type_, binding=UNARY, value=None)


def convert(term: Term, type_: Type) -> Term:
    """`term` where a `type_` is expected, with a cast wherever C's own conversion could surprise."""
    if term.type == type_:
        return term
    if type_ not in NUMBERS:
        raise Refusal(f"{term.code} is not a {type_}")
    if type_ == BOOL:
        if term.code in ("0", "1"):
            return Term("true" if term.value else "false", BOOL, value=bool(term.value))
        return replace(term, code=f"{number(term).within(SHIFT)} != 0", type=BOOL, binding=COMPARISON, value=None)
    widens = NUMBERS.index(number(term).type) < NUMBERS.index(type_)
    if widens and (type_ in (INT, LONG) or term.code.isdigit()):
        return term
    return cast(term, type_)
