"""A learner's memory: the plan that fixes its size, and the one buffer that holds it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import MAX_BYTES
from oaktd_fast.machine import cache
from oaktd_fast.machine.boundary import LOAD, RESTORE, STORE
from oaktd_fast.machine.parts import WHOLE, Rule
from oaktd_fast.storage.schema import Entry

Arrays = dict[str, NDArray[Any]]
PAD = 64  # rows that SIMD reads are padded to this many elements, and then by as many again


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


class Plan:
    """A rule with its settings. Each is an attribute: as `given`, or else as its field declares it."""

    def __init__(self, rule: Rule, dtype: str, config: Any = None, **given: Any) -> None:
        self.rule, self.dtype, self.config = rule, dtype, config
        self.__dict__.update(given)

    def __getattr__(self, name: str) -> Any:
        field = None if name.startswith("_") else self.rule.fields.get(name)
        if field is None or field.role != "setting":
            raise AttributeError(f"no part declares the setting {name}")
        if field.default is not None:
            value = self.rule.constants[name] * (field.value(self) if field.value else 1)
        elif field.value is None:
            value = getattr(self.config, name)
        else:
            value = field.value(self) if callable(field.value) else field.value
        self.__dict__[name] = value
        return value

    def resolve(self, value: Any) -> Any:
        """A declared size, limit or start, as a number."""
        return getattr(self, value) if isinstance(value, str) else value(self) if callable(value) else value

    def element(self, name: str) -> np.dtype[Any]:
        kind = self.rule.fields[name].kind
        return np.dtype("int64" if kind in WHOLE else "float64" if kind == "wide" else self.dtype)

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(map(self.resolve, self.rule.fields[name].shape))

    def saved_shape(self, name: str) -> tuple[int, ...]:
        shape, kept = self.shape(name), self.rule.fields[name].kept
        return shape if kept is None else (kept, *shape[1:])

    def limits(self, name: str) -> tuple[Any, Any] | None:
        limits = self.rule.fields[name].limits
        return limits and (self.resolve(limits[0]), self.resolve(limits[1]))

    def build(self) -> Any:
        """The compiled entry, from the cache if it is there."""
        return cache.build(self.rule, self.dtype)[0]

    def entries(self) -> dict[str, Entry]:
        """The kind and shape of all that a checkpoint holds."""
        kinds: dict[str, Any] = {"wide": "wide", "real": "real", "short": "real"}
        fields = self.rule.fields
        return {name: Entry(kinds.get(fields[name].kind, "int"), self.saved_shape(name)) for name in self.rule.saved}

    def check(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Refuse saved state that is impossible. Kernels index by these numbers without looking."""
        for name, array in arrays.items():
            if not np.isfinite(array).all():
                raise ValueError(f"{name} is not finite")
            if limits := self.limits(name):
                numbers = array if array.dtype.kind == "i" else array.astype(np.float64)
                if (outside := array[(numbers < limits[0]) | (numbers > limits[1])]).size:
                    raise ValueError(f"{name} is {outside.flat[0]}, outside {limits[0]} to {limits[1]}")
        for part in self.rule.parts:
            for check in part.checks:
                check(arrays)


class Selection(NamedTuple):
    """Some fields, which one compiled call copies to or from a record: a NumPy array of dtype `layout`."""

    table: NDArray[np.int64]  # a count; then for each field its two offsets, a row's bytes, the rows and their stride
    layout: np.dtype[Any]

    @classmethod
    def of(cls, views: Arrays, address: int) -> "Selection":
        layout: Any = np.dtype([(name, view.dtype, view.shape) for name, view in views.items()], align=True)
        table = [len(views)]
        for name, view in views.items():
            rows, stride = (1, 0) if view.flags.c_contiguous else (len(view), view.strides[0])
            table += [view.ctypes.data - address, layout.fields[name][1], view.nbytes // rows, rows, stride]
        return cls(np.array(table, np.int64), layout)


_NOTHING = np.zeros(1, np.int64)  # as a table, it has no fields


class Buffer:
    """A learner that has learnt nothing, with a NumPy view of each field. Views leave the padding out.

    Another thread may be stepping, so only `read`, `write`, `snapshot` and `take_over` are safe on a buffer in use.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, rule, placed = plan, plan.rule, {}
        end = round_up(8 * rule.header_slots, 64)
        for name, field in rule.fields.items():
            if shape := plan.shape(name):
                stride = round_up(shape[-1], PAD) + PAD if field.kind == "real" else shape[-1]
                placed[name] = end, (*shape[:-1], stride), shape[-1]
                end += round_up((shape[0] if len(shape) == 2 else 1) * stride * plan.element(name).itemsize, 64)
        if end > MAX_BYTES:
            raise ValueError(
                f"this agent needs {end >> 20} MiB, over the limit of {MAX_BYTES >> 20} MiB; "
                "lower the capacity, or use fewer sensors or actions"
            )
        raw = np.empty(end + 64, np.uint8)
        raw.fill(0)  # touch every page now, so that no step waits for one
        self.words: NDArray[np.int64] = raw[-raw.ctypes.data % 64 :][:end].view(np.int64)
        self.address = self.words.ctypes.data
        self._views: Arrays = {}
        for name, field in rule.fields.items():
            slot = rule.slots[name]
            start, padded, used = placed.get(name, (8 * slot, (), 0))
            whole: NDArray[Any] = np.ndarray(padded, plan.element(name), self.words, start)
            if field.shape:
                self.words[slot : slot + 2] = start // 8, padded[-1]
            view = self._views[name] = whole[..., :used] if field.shape else whole
            filled = whole if field.role == "derived" else view
            filled[...] = getattr(plan, name) if field.role == "setting" else plan.resolve(field.value)
        self._selections: dict[tuple[str, ...], Selection] = {}
        self.tick = plan.build().entry_point

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._views[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._views[name][...] = value

    def select(self, names: tuple[str, ...] = ()) -> Selection:
        """Of these fields, or with none, of all that a checkpoint holds."""
        if names not in self._selections:
            views = {name: self[name] for name in names} or self.saved()
            self._selections[names] = Selection.of(views, self.address)
        return self._selections[names]

    def read(self, *names: str, into: NDArray[Any] | None = None) -> NDArray[Any]:
        """A record of the fields of `select` at one instant, by name. `into` is an earlier one, to use again."""
        table, layout = self.select(names)
        record = np.empty((), layout) if into is None else into
        self.tick(self.address, LOAD, table, record)
        return record

    def write(self, name: str, value: Any) -> None:
        """Set a field between two calls."""
        table, layout = self.select((name,))
        self.tick(self.address, STORE, table, np.array((value,), layout), _NOTHING, _NOTHING)

    def snapshot(self) -> tuple[Arrays, Callable[[], object]]:
        """Copies of all that a checkpoint holds, and a function that brings them up to date."""
        record = self.read()
        return {name: record[name] for name in self.plan.rule.saved}, lambda: self.read(into=record)

    def _whole(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """A table and a record for all but the gate, which comes first."""
        return Selection.of({"words": self.words[1:]}, self.address).table, self.words[1:]

    def copy_to(self, twin: "Buffer") -> None:
        """Make a new buffer of the same plan equal to this one."""
        self.tick(self.address, LOAD, *twin._whole())

    def take_over(self, twin: "Buffer", expected: NDArray[Any]) -> bool:
        """Become equal to `twin`, but only if `read()` would still give `expected`."""
        return bool(self.tick(self.address, STORE, *twin._whole(), twin.select().table, expected))

    def last_turn(self) -> Callable[[], object]:
        """A function that waits for the calls in progress. It keeps the memory alive, but not this object."""
        tick, words = self.tick, self.words
        return lambda: tick(words.ctypes.data, STORE, _NOTHING, _NOTHING, _NOTHING, _NOTHING)

    def saved(self) -> Arrays:
        """Views of all that a checkpoint holds."""
        rule = self.plan.rule
        return {name: self[name][:kept] if (kept := rule.fields[name].kept) else self[name] for name in rule.saved}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Put checked state into this new buffer. What `arrays` lacks stays as in a new learner."""
        for name, view in self.saved().items():
            view[...] = arrays.get(name, view)
        self.tick(self.address, RESTORE)
