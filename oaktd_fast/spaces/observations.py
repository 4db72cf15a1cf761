"""Observations, one or many, as rows of sensors in the order of `gymnasium.spaces.flatten`."""

import contextlib
import itertools
import math
import reprlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import MAX_SENSORS
from oaktd_fast.spaces.descriptions import Description
from oaktd_fast.spaces.values import INTEGERS, Shape, as_choices, as_numbers, as_rows, is_sequence

Columns = list[tuple[Description, NDArray[Any]]]  # each space that has no parts, with a row for each observation


def _size(space: Description) -> int:
    if "parts" in space:
        return sum(map(_size, space["parts"]))
    sizes = space["shape"] if space["type"] == "box" else np.ravel(space["n"]).tolist()
    if not all(type(size) is int and size >= 0 for size in sizes):
        raise ValueError(f"the numbers of sensors must be whole and positive, not {reprlib.repr(sizes)}")
    return math.prod(sizes) if space["type"] == "box" else sum(sizes)


def _shape(space: Description) -> Shape:
    return tuple(space["shape"]) if space["type"] == "box" else np.shape(space["n"])


def _names(obs: Any) -> Any:
    """The keys of a mapping, a data frame or a structured array, and otherwise None."""
    return obs.keys() if hasattr(obs, "keys") else getattr(getattr(obs, "dtype", None), "names", None)


def _members(space: Description, obs: Any, what: str) -> Any:
    """The parts of a Tuple or Dict observation, in order."""
    if space["type"] == "dict":
        if (names := _names(obs)) is None or set(names) != set(space["keys"]):
            raise ValueError(f"{what} must be a dict with the keys {space['keys']}, not {reprlib.repr(obs)}")
        return [obs[key] for key in space["keys"]]
    if not is_sequence(obs) or len(obs) != len(space["parts"]):
        raise ValueError(f"{what} must be a tuple of length {len(space['parts'])}, not {reprlib.repr(obs)}")
    return list(obs)


def _one(space: Description, obs: Any, what: str) -> Columns:
    if "parts" not in space:
        return [(space, as_numbers(obs, what, _shape(space))[None])]
    members = zip(space["parts"], _members(space, obs, what), strict=True)
    return [column for part, member in members for column in _one(part, member, what)]


def _by_part(space: Description, batch: Any, what: str) -> Columns:
    """Read a tuple or dict of batches, as vector environments and Minari make."""
    members = zip(space["parts"], _members(space, batch, what), strict=True)
    columns = [column for part, member in members for column in _many(part, member, what)]
    if len(lengths := {len(rows) for _, rows in columns}) > 1:
        raise ValueError(f"the parts of {what} differ in length: they have {sorted(lengths)} rows")
    return columns


def _by_row(space: Description, batch: Any, what: str) -> Columns:
    """Read a sequence of observations."""
    if not is_sequence(batch):
        raise ValueError(f"{what} must be a sequence of observations, not {reprlib.repr(batch)}")
    rows = [_members(space, obs, f"row {number} of {what}") for number, obs in enumerate(batch)]
    return [
        column for k, part in enumerate(space["parts"]) for column in _many(part, [row[k] for row in rows], what, True)
    ]


def _many(space: Description, batch: Any, what: str, by_row: bool = False) -> Columns:
    if "parts" not in space:
        return [(space, as_rows(batch, what, _shape(space)))]
    if isinstance(batch, Iterator):
        batch = list(batch)
    if space["type"] == "dict":
        return (_by_row if _names(batch) is None else _by_part)(space, batch, what)
    if hasattr(batch, "columns"):  # a data frame, which would iterate over its names
        batch = np.asarray(batch)
    if by_row or not is_sequence(batch) or len(batch) != len(space["parts"]):
        return _by_row(space, batch, what)
    return _either_way(space, batch, what)


def _either_way(space: Description, batch: Any, what: str) -> Columns:
    """Read a batch that has as many entries as its Tuple has parts. They may be parts, or observations."""
    outer, inner = isinstance(batch, tuple), all(isinstance(entry, tuple) for entry in batch)
    readings, errors = [], []
    for read in (_by_part, _by_row) if outer else (_by_row, _by_part):
        try:
            readings.append(Batch(read(space, batch, what), what).checked())
        except ValueError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    if len(readings) == 2 and outer == inner and not np.array_equal(readings[0][:], readings[1][:], equal_nan=True):
        raise ValueError(
            f"{what} is ambiguous: its {len(batch)} entries could be observations, or the parts of the Tuple; "
            "give a list of tuples for the first, or a tuple of arrays for the second"
        )
    return readings[0].columns


class Batch:
    """Observations that stay as they were given, until a slice asks for some as rows of sensors."""

    def __init__(self, columns: Columns, what: str, numbered: bool = True) -> None:
        self.columns, self._what, self._numbered = columns, what, numbered

    def __len__(self) -> int:
        return len(self.columns[0][1]) if self.columns else 0

    def __getitem__(self, rows: slice) -> NDArray[np.float64]:
        parts, first = [], (rows.start or 0) if self._numbered else None
        for space, column in self.columns:
            values = column[rows]
            if space["type"] == "box":
                parts.append(values.reshape(len(values), math.prod(space["shape"])))
            else:
                choices = as_choices(values, space["start"], space["n"], self._what, first)
                parts += [choices[:, [k]] == np.arange(n) for k, n in enumerate(np.ravel(space["n"]))]
        return np.concatenate(parts, axis=1, dtype=np.float64)

    def checked(self) -> "Batch":
        """Itself, if its first rows are in range."""
        if self.columns:
            self[:MAX_SENSORS]
        return self


def _shortcut(space: Description, first: int) -> Callable[[Any, NDArray[np.float64]], bool]:
    """A function that flattens the forms that environments give into zeros, and returns False for any other.

    It has the same result as `Batch`, in a small part of the time. `first` is the space's first sensor.
    """
    if space["type"] == "box":
        shape, place = tuple(space["shape"]), slice(first, first + _size(space))

        def copy_array(obs: Any, row: NDArray[np.float64]) -> bool:
            if type(obs) is not np.ndarray or obs.shape != shape or obs.dtype.kind not in "fiub":
                return False
            row[place] = obs if obs.ndim == 1 else obs.ravel()
            return True

        return copy_array
    if space["type"] == "discrete":
        start, stop = space["start"], space["start"] + space["n"]

        def copy_choice(obs: Any, row: NDArray[np.float64]) -> bool:
            if type(obs) not in INTEGERS or not start <= obs < stop:
                return False
            row[first + int(obs) - start] = 1
            return True

        return copy_choice
    if space["type"] == "multi_discrete":
        return lambda obs, row: False
    firsts = itertools.accumulate(map(_size, space["parts"]), initial=first)
    keys = space.get("keys", range(len(space["parts"])))
    parts = list(zip(keys, map(_shortcut, space["parts"], firsts), strict=True))
    container: Any = dict if space["type"] == "dict" else tuple

    def copy_parts(obs: Any, row: NDArray[np.float64]) -> bool:
        if type(obs) is not container or len(obs) != len(parts):
            return False
        for key, copy in parts:  # noqa: SIM110 (a generator would double the time)
            if not copy(obs.get(key) if container is dict else obs[key], row):
                return False
        return True

    return copy_parts


class Observations:
    """Turns observations into vectors of sensors."""

    def __init__(self, description: Description) -> None:
        self.description, self.size = description, _size(description)
        if not 1 <= self.size <= MAX_SENSORS:
            raise ValueError(f"an observation must hold from 1 to {MAX_SENSORS} sensors, not {self.size}")
        self.is_vector = description == {"type": "box", "shape": [self.size]}
        self._shape = _shape(description) if description["type"] == "box" else None
        self._shortcut = _shortcut(description, 0)

    def flatten(self, obs: Any, what: str = "observation") -> NDArray[np.float64]:
        if self._shape is not None:
            return as_numbers(obs, what, self._shape).ravel()
        if self._shortcut(obs, row := np.zeros(self.size)):
            return row
        return Batch(_one(self.description, obs, what), what, numbered=False)[:][0]

    def batch(self, batch: Any, what: str) -> Batch:
        """Many observations: a sequence of them or, for a Tuple or Dict, a batch of each part."""
        return Batch(_many(self.description, batch, what), what)

    def flatten_all(self, batch: Any, what: str) -> NDArray[np.float64]:
        return self.batch(batch, what)[:]

    def unbatch(self, obs: Any) -> list[Any] | None:
        """The observations in a batch, or None if `obs` is a single one."""
        if _is_single(self.description, obs):
            return None
        try:
            batch = self.batch(obs, "observation")
        except ValueError:
            with contextlib.suppress(ValueError):
                _one(self.description, obs, "observation")
                return None
            raise
        return [_assemble(self.description, (rows[n] for _, rows in batch.columns)) for n in range(len(batch))]


def _is_single(space: Description, obs: Any) -> bool:
    """Whether some part of `obs` has too few axes to be a batch."""
    try:
        if "parts" not in space:
            return np.shape(obs) == _shape(space) or np.ndim(obs) == 0
        members = _members(space, obs, "observation")
        # A list of observations can have a member for each part too, but then not every member fits.
        _one(space, obs, "observation")
        return any(map(_is_single, space["parts"], members))
    except ValueError:
        return False


def _assemble(space: Description, leaves: Iterator[Any]) -> Any:
    if "parts" not in space:
        return next(leaves)
    members = [_assemble(part, leaves) for part in space["parts"]]
    return dict(zip(space["keys"], members, strict=True)) if space["type"] == "dict" else tuple(members)
