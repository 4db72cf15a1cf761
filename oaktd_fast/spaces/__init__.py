"""Gymnasium spaces <-> flat vectors and action indices.

A space is held as a description in plain JSON, which is what checkpoints store. Gymnasium is
imported only for spaces that need its flattening.
"""

import itertools
import math
import numbers
import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import MAX_ACTIONS, MAX_SENSORS

Description = dict[str, Any]
INTEGERS = frozenset({int, np.int64, np.int32})


def as_numbers(value: Any, what: str, shape: tuple[int, ...] | None = None) -> NDArray[np.float64]:
    """`value` in float64, if it holds real numbers in the given shape."""
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O" and all(isinstance(x, numbers.Real) for x in array.flat):
            array = array.astype(np.float64)  # Python integers past 64 bits, fractions
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{what} must be real numbers in a regular shape, not {reprlib.repr(value)}") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{what} must be real numbers, not {reprlib.repr(value)}")
    if shape is not None and array.shape != shape:
        raise ValueError(f"{what} has shape {array.shape}; expected shape {shape}")
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"{what} has masked entries, which hold no number")
    return array.astype(np.float64, copy=False)


def _as_choices(value: Any, what: str, space: Description) -> NDArray[np.int64]:
    """A member of a Discrete or MultiDiscrete space, counted from 0."""
    start, count = np.asarray(space["start"]), np.asarray(space["n"])
    offset = as_numbers(value, what, count.shape) - start
    if not ((offset >= 0) & (offset < count) & (offset == np.floor(offset))).all():
        raise ValueError(f"{what} {value} is out of range; expected whole numbers from {start} to {start + count - 1}")
    return offset.astype(np.int64)


def _is_count(space: Any) -> bool:
    return isinstance(space, numbers.Integral) and not isinstance(space, bool)


def _check_axes(count: int) -> None:
    if not 1 <= count <= MAX_ACTIONS:
        raise ValueError(f"an action space must have from 1 to {MAX_ACTIONS} axes, not {count}")


def _describe(space: Any, role: str) -> Description:
    from gymnasium import spaces

    if isinstance(space, spaces.Box | spaces.MultiBinary) and role == "observation":
        return {"type": "box", "shape": [int(size) for size in space.shape]}
    if isinstance(space, spaces.Discrete):
        return {"type": "discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"type": "multi_discrete", "n": space.nvec.tolist(), "start": space.start.tolist()}
    if role == "action":
        if not isinstance(space, spaces.Box):
            raise ValueError(f"unsupported action space {space!r}; use a count, Discrete, MultiDiscrete or Box")
        _check_axes(space.low.size)
        if not space.is_bounded():
            raise ValueError(f"unsupported action space {space!r}; a grid of actions needs finite bounds")
        return {"type": "box", "low": space.low.tolist(), "high": space.high.tolist(), "dtype": str(space.dtype)}
    if isinstance(space, spaces.Tuple):
        return {"type": "tuple", "parts": [_describe(part, role) for part in space.spaces]}
    if isinstance(space, spaces.Dict) and all(isinstance(key, str | int) for key in space):
        return {"type": "dict", "keys": list(space), "parts": [_describe(part, role) for part in space.values()]}
    raise ValueError(
        f"unsupported observation space {space!r}; use a count, Box, Discrete, MultiDiscrete, "
        "MultiBinary, or a Tuple or Dict of those"
    )


def describe_observations(space: Any) -> Description:
    return {"type": "box", "shape": [int(space)]} if _is_count(space) else _describe(space, "observation")


def describe_actions(space: Any) -> Description:
    return {"type": "discrete", "n": int(space), "start": 0} if _is_count(space) else _describe(space, "action")


def declared_bounds(space: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
    """The bounds of a Box, if every sensor has a finite range."""
    if not hasattr(space, "low"):
        return None
    low, high = (np.ravel(bound).astype(np.float64) for bound in (space.low, space.high))
    return (low, high) if (low < high).all() and max(-low.min(), high.max()) < 1e30 else None


def _size(space: Description) -> int:
    if "parts" in space:
        return sum(map(_size, space["parts"]))
    sizes = space["shape"] if space["type"] == "box" else np.ravel(space["n"]).tolist()
    if not all(type(size) is int and size >= 0 for size in sizes):
        raise ValueError(f"the numbers of sensors must be whole and positive, not {reprlib.repr(sizes)}")
    return math.prod(sizes) if space["type"] == "box" else sum(sizes)


def _wide_space(space: Description) -> Any:
    """The space that Gymnasium flattens by: in float64 so that nothing is rounded, and counting from 0."""
    from gymnasium import spaces

    parts = [_wide_space(part) for part in space.get("parts", ())]
    if space["type"] == "box":
        return spaces.Box(-np.inf, np.inf, tuple(space["shape"]), np.float64)
    if space["type"] == "discrete":
        return spaces.Discrete(space["n"])
    return spaces.MultiDiscrete(space["n"]) if space["type"] == "multi_discrete" else spaces.Tuple(parts)


def _members(space: Description, obs: Any, what: str) -> Any:
    """The parts of a Tuple or Dict observation, in order."""
    if space["type"] == "dict":
        if not isinstance(obs, Mapping) or set(obs) != set(space["keys"]):
            raise ValueError(f"{what} must be a dict with the keys {space['keys']}, not {reprlib.repr(obs)}")
        return [obs[key] for key in space["keys"]]
    sequence = isinstance(obs, tuple | list) or (isinstance(obs, np.ndarray) and obs.ndim > 0)
    if not sequence or len(obs) != len(space["parts"]):
        raise ValueError(f"{what} must be a tuple of length {len(space['parts'])}, not {reprlib.repr(obs)}")
    return obs


def _checked(space: Description, obs: Any, what: str) -> Any:
    """`obs` as a member of the wide space. Gymnasium's flattening checks no shape and no range."""
    if "parts" in space:
        members = _members(space, obs, what)
        return [_checked(part, member, what) for part, member in zip(space["parts"], members, strict=True)]
    return as_numbers(obs, what, tuple(space["shape"])) if space["type"] == "box" else _as_choices(obs, what, space)


def _shortcut(space: Description, row: NDArray[np.float64]) -> Callable[[Any], bool]:
    """A function that flattens into `row` the forms that environments give, and returns False for any other.

    It has the same result as Gymnasium's flattening, in a small part of the time.
    """
    if space["type"] == "box":
        shape, shaped = tuple(space["shape"]), row.reshape(space["shape"])

        def copy_array(obs: Any) -> bool:
            if type(obs) is not np.ndarray or obs.shape != shape or obs.dtype.kind not in "fiub":
                return False
            shaped[...] = obs
            return True

        return copy_array
    if space["type"] == "discrete":
        start, stop = space["start"], space["start"] + space["n"]

        def copy_choice(obs: Any) -> bool:
            if type(obs) not in INTEGERS or not start <= obs < stop:
                return False
            row.fill(0)
            row[int(obs) - start] = 1
            return True

        return copy_choice
    if space["type"] == "multi_discrete":
        return lambda obs: False
    rows = np.split(row, list(itertools.accumulate(map(_size, space["parts"]))))
    keys = space.get("keys", range(len(space["parts"])))
    parts = list(zip(keys, map(_shortcut, space["parts"], rows), strict=True))
    container: Any = dict if space["type"] == "dict" else tuple

    def copy_parts(obs: Any) -> bool:
        if type(obs) is not container or len(obs) != len(parts):
            return False
        for key, copy in parts:  # noqa: SIM110 (a generator would double the time)
            if not copy(obs.get(key) if container is dict else obs[key]):
                return False
        return True

    return copy_parts


def _unbatch(space: Description, obs: Any) -> list[Any] | None:
    if "parts" not in space:
        array = as_numbers(obs, "observation")
        single = len(space["shape"]) if space["type"] == "box" else np.ndim(space["n"])
        return list(array) if array.ndim == single + 1 else None
    members = _members(space, obs, "observation")
    columns: list[Any] = [_unbatch(part, member) for part, member in zip(space["parts"], members, strict=True)]
    if any(column is None for column in columns):
        return None
    if len(set(map(len, columns))) > 1:
        raise ValueError("the parts of a batch of observations differ in length")
    rows = list(zip(*columns, strict=True))
    return [dict(zip(space["keys"], row, strict=True)) for row in rows] if space["type"] == "dict" else rows


class Observations:
    """Turns observations into vectors of sensors."""

    def __init__(self, description: Description) -> None:
        self.description, self.size = description, _size(description)
        if not 1 <= self.size <= MAX_SENSORS:
            raise ValueError(f"an observation must hold from 1 to {MAX_SENSORS} sensors, not {self.size}")
        self.is_vector = description == {"type": "box", "shape": [self.size]}
        self._wide = None
        if description["type"] != "box":
            from gymnasium.spaces import flatten

            self._wide, self._flatten = _wide_space(description), flatten
            # Gymnasium finds the function for each kind of space on first use; do that before the loop.
            flatten(self._wide, self._wide.sample())

    def flatten(self, obs: Any, what: str = "observation") -> NDArray[Any]:
        member = _checked(self.description, obs, what)
        return member.ravel() if self._wide is None else np.asarray(self._flatten(self._wide, member))

    def writer(self, row: NDArray[np.float64]) -> Callable[[Any, str], None]:
        """A function of `(obs, what)` that flattens into `row`."""
        shortcut = _shortcut(self.description, row)

        def write(obs: Any, what: str) -> None:
            if not shortcut(obs):
                row[...] = self.flatten(obs, what)

        return write

    def unbatch(self, obs: Any) -> list[Any] | None:
        """The observations in a batch as vector environments make it, or None if `obs` is a single one."""
        return _unbatch(self.description, obs)

    def flatten_all(self, batch: Any, what: str) -> NDArray[np.float64]:
        """A row of sensors for each observation in a sequence."""
        if self.description["type"] != "box":
            if isinstance(batch, Mapping | str) or not np.iterable(batch):
                raise ValueError(f"{what} must be a sequence of observations, not {reprlib.repr(batch)}")
            row, rows = np.zeros(self.size), []
            write = self.writer(row)
            for number, obs in enumerate(batch):
                write(obs, f"row {number} of {what}")
                rows.append(row.copy())
            return np.reshape(rows, (-1, self.size))
        array = as_numbers(batch, what)
        if array.shape != (0,) and (array.ndim == 0 or list(array.shape[1:]) != self.description["shape"]):
            raise ValueError(f"{what} has shape {array.shape}; expected rows of {tuple(self.description['shape'])}")
        return array.reshape(-1, self.size)


class Actions:
    """Numbers the actions of a space from 0. The last axis of a grid varies fastest."""

    def __init__(self, description: Description, levels: int) -> None:
        self.description = description
        _check_axes(np.size(description["low" if description["type"] == "box" else "n"]))
        if description["type"] == "box":
            self._low, self._high = (np.asarray(description[end], np.float64) for end in ("low", "high"))
            self._dtype: np.dtype[Any] = np.dtype(description["dtype"])
            grids = [np.linspace(low, high, levels) for low, high in zip(self._low.flat, self._high.flat, strict=True)]
            self._axes = [np.unique(g if self._dtype.kind == "f" else g.round()) for g in grids]
            self._shape, self._counts = self._low.shape, [len(axis) for axis in self._axes]
        else:
            self._shape, self._counts = np.shape(description["n"]), np.ravel(description["n"]).tolist()
        self.count = math.prod(self._counts)
        if not 1 <= self.count <= MAX_ACTIONS:
            count = self.count if self.count < 10**18 else "over 10^18"
            advice = "; lower action_levels" if description["type"] == "box" else ""
            raise ValueError(f"there must be from 1 to {MAX_ACTIONS} actions, not {count}{advice}")
        if description["type"] != "box":
            self._dtype = np.dtype(np.int64)
            self._axes = [x + np.arange(n) for x, n in zip(np.ravel(description["start"]), self._counts, strict=True)]
        self.table = np.array(list(itertools.product(*self._axes)), self._dtype).reshape(self.count, *self._shape)
        self._start = description["start"] if description["type"] == "discrete" else None
        self.is_index = self._start == 0
        self._indices = {action.tobytes(): index for index, action in enumerate(self.table)}

    def decode(self, index: int) -> Any:
        """The action with this index: an int, or a new array."""
        if self._start is not None:
            return index + self._start
        return self.table[index, ...].copy()

    def encode(self, action: Any, what: str = "action") -> int:
        """The index of an action. In a Box, that of the nearest point of the grid."""
        if type(action) in INTEGERS:
            if self._start is not None and 0 <= (index := int(action) - self._start) < self.count:
                return index
        elif type(action) is np.ndarray and action.dtype == self._dtype and action.shape == self._shape:
            index = self._indices.get(action.tobytes(), -1)
            if index >= 0:
                return index
        if self.description["type"] == "box":
            value = as_numbers(action, what)
            value = value.reshape(self._shape) if value.size == 1 == self._low.size else value
            value, slack = as_numbers(value, what, self._shape), 1e-6 * (self._high - self._low)
            if not ((value >= self._low - slack) & (value <= self._high + slack)).all():
                raise ValueError(f"{what} {action} is out of range; expected from {self._low} to {self._high}")
            digits: Any = [np.abs(axis - x).argmin() for axis, x in zip(self._axes, value.flat, strict=True)]
        else:
            digits = _as_choices(action, what, self.description).ravel()
        index = 0
        for digit, count in zip(digits, self._counts, strict=True):
            index = index * count + int(digit)
        return index

    def encode_all(self, actions: Any) -> NDArray[Any]:
        """The index of each action in a sequence."""
        values = as_numbers(actions, "actions")
        if values.ndim == 0:
            raise ValueError(f"actions must have a row for each transition, not {actions!r}")
        if not len(values):
            return np.zeros(0, np.int64)
        distinct, rows = np.unique(values, axis=0, return_inverse=True)
        return np.array([self.encode(action) for action in distinct])[rows.ravel()]

    def mask(self, mask: Any) -> NDArray[np.float64]:
        """One number for each action. MultiDiscrete also takes Gymnasium's form, a tuple with a mask an axis."""
        if self.description["type"] != "multi_discrete" or not isinstance(mask, tuple):
            return as_numbers(mask, "mask", (self.count,))
        axes = _leaves(mask)
        if not axes:
            return as_numbers(mask, "mask", (self.count,))
        if len(axes) != len(self._counts):
            raise ValueError(f"mask has {len(axes)} parts; expected one for each of {len(self._counts)} axes")
        joint = np.ones(1)
        for axis, count in zip(axes, self._counts, strict=True):
            part = as_numbers(axis, "mask", (count,))
            if not ((part == 0) | (part == 1)).all():
                raise ValueError(f"mask must hold only 0 and 1, not {part}")
            joint = np.outer(joint, part).ravel()
        return joint


def _leaves(mask: Any) -> list[Any]:
    """The sequences of numbers inside nested tuples."""
    parts = [part for part in mask if isinstance(part, tuple | list | np.ndarray)]
    return [leaf for part in parts for leaf in ((isinstance(part, tuple) and _leaves(part)) or [part])]
