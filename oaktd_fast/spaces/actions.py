"""Actions and masks, to and from the indices that the kernels use."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import MAX_ACTIONS
from oaktd_fast.spaces.descriptions import Description, check_axes
from oaktd_fast.spaces.values import INTEGERS, as_choices, as_numbers, as_rows, check_rows


class Actions:
    """Numbers the actions of a space from 0. The last axis of a grid varies fastest."""

    def __init__(self, description: Description, levels: int) -> None:
        self.description, self._dtype = description, np.dtype(description.get("dtype", "int64"))
        check_axes(np.size(description["low" if description["type"] == "box" else "n"]))
        if description["type"] == "box":
            self._low, self._high = (np.asarray(description[end], np.float64) for end in ("low", "high"))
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
        return int(self.indices(as_numbers(action, what, self._shape)[None], what, None)[0])

    def rows(self, actions: Any) -> NDArray[Any]:
        """A sequence of actions as a table, for `indices`."""
        return as_rows(actions, "actions", self._shape)

    def indices(self, rows: NDArray[Any], what: str, first: int | None) -> NDArray[np.int64]:
        """The index of the action in each row. Messages count rows from `first`."""
        if self.description["type"] == "box":
            values, slack = rows.astype(np.float64), 1e-6 * (self._high - self._low)
            if not (good := (values >= self._low - slack) & (values <= self._high + slack)).all():
                check_rows(good, rows, what, first, f"from {self._low} to {self._high}")
            columns = zip(self._axes, values.reshape(len(rows), len(self._axes)).T, strict=True)
            digits: Any = [np.searchsorted((axis[:-1] + axis[1:]) / 2, column) for axis, column in columns]
        else:
            digits = as_choices(rows, self.description["start"], self.description["n"], what, first).T
        index = np.zeros(len(rows), np.int64)
        for digit, count in zip(digits, self._counts, strict=True):
            index = index * count + digit
        return index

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
