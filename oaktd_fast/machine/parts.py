"""How a learner is declared: fields make a part, and parts make a rule.

A field is a number, a row or a matrix of the learner's state. This one declaration drives
allocation, the kernels' view of the state, checkpoints and the C struct.
"""

import itertools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

# flag, int, long and bits are int64 in Python; in C they are bool, int32_t, int64_t and uint64_t.
# wide is float64 in Python. real and short have the learner's dtype, and only real rows are padded for
# vector loops. In C all three have the learner's dtype.
Kind = Literal["flag", "int", "long", "bits", "wide", "real", "short"]
WHOLE = ("flag", "int", "long", "bits")
Size = str | int  # a number, or the name of a setting
Limits = tuple[Any, Any]  # both ends are allowed; each is a number, a setting's name or a function of the plan

POSITIVE: Limits = (math.ulp(0), math.inf)
NOT_NEGATIVE: Limits = (0, math.inf)
MODERATE: Limits = (0, 1e9)  # for a tuned number


def within(float32: float, float64: float) -> Limits:
    """Limits on a number's size, by the learner's dtype."""
    sizes = {"float32": float32, "float64": float64}
    return (lambda plan: -sizes[plan.dtype], lambda plan: sizes[plan.dtype])


_USUAL_LIMITS: dict[str, Limits] = {
    "flag": (0, 1),
    "int": (-(2**31), 2**31 - 1),
    "long": (0, 2**62),
    **dict.fromkeys(("real", "short"), within(1e32, 1e140)),  # so that sums of them are finite
}


class Field(NamedTuple):
    role: Literal["setting", "state", "derived", "scratch"]
    kind: Kind
    shape: tuple[Size, ...]
    value: Any  # of a setting, or at the start: a number, or a function of the plan
    saved: bool = False
    limits: Limits | None = None  # on what a file may hold; every saved number must also be finite
    kept: int | None = None  # only this many rows are saved, and the rest are working space
    default: float | None = None  # of a constant


def setting(kind: Kind, *shape: Size, value: Any = None, saved: bool = False) -> Field:
    """Fixed for a learner's life, and a macro in C. By default it is the config's setting of that name."""
    return Field("setting", kind, shape, value, saved, MODERATE if saved else None)


def constant(default: float, *, scale: Callable[[Any], float] | None = None, limits: Limits = MODERATE) -> Field:
    """A tuned number of the rule, times `scale(plan)`. It is saved, as weights are learnt under it."""
    return Field("setting", "wide", (), scale, True, limits, default=default)


def state(kind: Kind, *shape: Size, start: Any = 0, limits: Limits | None = None, kept: int | None = None) -> Field:
    """Carried from one call to the next, and saved."""
    return Field("state", kind, shape, start, True, limits or _USUAL_LIMITS.get(kind), kept)


def derived(kind: Kind, *shape: Size, start: Any = 0, limits: Limits | None = None) -> Field:
    """Carried but not saved: it is filled with `start`, padding too, and a handler of `restored` does the rest."""
    return Field("derived", kind, shape, start, limits=limits)


def scratch(kind: Kind, *shape: Size, start: Any = 0) -> Field:
    """Carries nothing from one call to the next."""
    return Field("scratch", kind, shape, start)


class ByPrecision(float):
    """A limit that has another value where all arithmetic is in float32."""

    single: float

    def __new__(cls, double: float, single: float = math.nan) -> "ByPrecision":
        self = super().__new__(cls, double)
        self.single = single
        return self


class Part:
    """One idea's fields, and what it does when another part calls a hook."""

    def __init__(self, **fields: Field) -> None:
        self.fields = fields
        self.home = sys._getframe(1).f_code.co_filename  # the C export takes comments from there
        self.handlers: dict[Any, Any] = {}
        self.checks: list[Callable[[Any], None]] = []

    def check(self, function: F) -> F:
        """Decorate a function of a file's arrays that raises ValueError where they contradict each other."""
        self.checks.append(function)
        return function

    def on(self, hook: Any) -> Callable[[F], F]:
        """Decorate a kernel that is to run at each call of `hook`, in any rule that has this part."""

        def register(handler: F) -> F:
            self.handlers[hook] = handler
            return handler

        return register


class Rule:
    """The parts of one compiled learner, in the order in which they answer hooks.

    The buffer starts with a header of 8-byte slots. A number has one. An array has two, for where it
    starts and for the distance between its rows.
    """

    def __init__(self, name: str, parts: Sequence[Part]) -> None:
        self.name, self.parts = name, tuple(parts)
        self.module: str = sys._getframe(1).f_globals.get("__name__", "")  # the cache's key starts from there
        self.fields: dict[str, Field] = {}
        for part in parts:
            if twice := self.fields.keys() & part.fields.keys():
                raise TypeError(f"two parts of the {name} rule declare {', '.join(sorted(twice))}")
            self.fields |= part.fields
        self.constants = {key: field.default for key, field in self.fields.items() if field.default is not None}
        self.saved = [key for key, field in self.fields.items() if field.saved]
        *starts, self.header_slots = itertools.accumulate([0, *(1 + bool(f.shape) for f in self.fields.values())])
        self.slots = dict(zip(self.fields, starts, strict=True))

    def handlers(self, hook: Any) -> list[Any]:
        found = [part.handlers[hook] for part in self.parts if hook in part.handlers]
        return found[-1:] if hook.replaceable else found
