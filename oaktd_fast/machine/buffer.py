"""A learner's memory: the plan that fixes its size, and the one buffer that holds it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import MAX_BYTES
from oaktd_fast.machine import cache
from oaktd_fast.machine.boundary import RESTORE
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


class Buffer:
    """A learner that has learnt nothing, with a NumPy view of each field. Views leave the padding out."""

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
        self["entry"] = plan.build().address
        self.tick = plan.build().entry_point

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._views[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._views[name][...] = value

    def saved(self) -> Arrays:
        """Views of all that a checkpoint holds."""
        rule = self.plan.rule
        return {name: self[name][:kept] if (kept := rule.fields[name].kept) else self[name] for name in rule.saved}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Put checked state into this new buffer. What `arrays` lacks stays as in a new learner."""
        for name, view in self.saved().items():
            view[...] = arrays.get(name, view)
        self.tick(self.address, RESTORE)
