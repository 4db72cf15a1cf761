"""Numbers, flags and tables, in whatever form they come.

One rule covers shapes: an axis of length 1 may be added or left out, since that moves no number.
"""

import numbers
import reprlib
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.ma import MaskedArray  # NumPy would import this on first use, which may be in a step
from numpy.typing import NDArray

Shape = tuple[int, ...]
INTEGERS = frozenset({int, np.int64, np.int32})
FLOATS = frozenset({float, np.float64, np.float32})
_BLOCK_NUMBERS = 1 << 16


def fits(given: Shape, expected: Shape) -> bool:
    return given == expected or [n for n in given if n != 1] == [n for n in expected if n != 1]


def _real_array(value: Any, what: str) -> NDArray[Any]:
    """`value` as an array of real numbers. One that is so already is not copied."""
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O" and all(isinstance(x, numbers.Real | Decimal | np.bool_) for x in array.flat):
            array = array.astype(np.float64)  # Python integers past 64 bits, fractions, a table of mixed columns
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{what} must be real numbers in a regular shape, not {reprlib.repr(value)}") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{what} must be real numbers, not {reprlib.repr(value)}")
    if isinstance(value, MaskedArray) and value.mask.any():
        raise ValueError(f"{what} has masked entries, which hold no number")
    return array


def as_numbers(value: Any, what: str, shape: Shape | None = None) -> NDArray[np.float64]:
    """`value` in float64, if it holds real numbers in the given shape. It may share memory with `value`."""
    array = _real_array(value, what)
    if shape is not None and array.shape != shape:
        if not fits(array.shape, shape):
            raise ValueError(f"{what} has shape {array.shape}; expected shape {shape}")
        array = array.reshape(shape)
    return array.astype(np.float64, copy=False)


def as_number(value: Any, what: str) -> float:
    if type(value) in FLOATS or (type(value) in INTEGERS and -(1 << 62) < value < 1 << 62):
        return float(value)
    return float(as_numbers(value, what, ()))


def as_flag(value: Any, what: str) -> bool:
    if value is True or value is False:
        return value
    if type(value) is np.bool_:
        return bool(value)
    if (number := as_number(value, what)) not in (0, 1):
        raise ValueError(f"{what} must be True or False, not {value!r}")
    return bool(number)


def check_count(what: str, value: Any, least: int) -> None:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or value < least:
        raise ValueError(f"{what} must be a whole number from {least} up, not {value!r}")


def is_sequence(value: Any) -> bool:
    if hasattr(value, "ndim"):
        return bool(value.ndim)
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def as_rows(value: Any, what: str, shape: Shape = ()) -> NDArray[Any]:
    """A table of shape `(rows, *shape)`. An array keeps its dtype and is not copied, so a long log costs nothing."""
    if isinstance(value, Iterator):
        value = list(value)
    try:
        array = _real_array(value, what)
    except ValueError:
        if not is_sequence(value) or getattr(value, "ndim", 1) > 1:
            raise
        # The rows differ in form, or one is bad and should be named.
        array = np.array([as_numbers(row, f"row {number} of {what}", shape) for number, row in enumerate(value)])
    if array.shape == (0,):
        return array.reshape(0, *shape)
    if array.ndim and fits(array.shape[1:], shape):
        return array.reshape(len(array), *shape)
    if array.ndim > 1 and len(array) == 1 and fits(array.shape[2:], shape):
        return array.reshape(array.shape[1], *shape)
    # A table on its side is not turned, since a square one would then be misread in silence.
    advice = "; transpose it" if array.ndim == 2 and fits(array.shape[:1], shape) else ""
    expected = f"rows of {shape}" if shape else "one number in each row"
    raise ValueError(f"{what} has shape {array.shape}; expected {expected}{advice}")


def blocks(rows: int, width: int) -> Iterator[slice]:
    """Stretches of a table that are small enough to convert at once."""
    length = max(_BLOCK_NUMBERS // width, 1)
    return (slice(first, min(first + length, rows)) for first in range(0, rows, length))


def check_rows(good: NDArray[np.bool_], values: NDArray[Any], what: str, first: int | None, expected: str) -> None:
    """Name the first row of `values` that is not all `good`. Rows count from `first`: None for a lone value."""
    if not good.all():
        row = int(np.argwhere(~good)[0][0])
        place = "" if first is None else f" in row {first + row}"
        shown = " ".join(f"{x:.10g}" for x in np.ravel(values[row]).tolist())
        shown = shown if np.size(values[row]) == 1 else f"({shown})"
        raise ValueError(f"{what} {shown}{place} is out of range; expected {expected}")


def as_choices(values: NDArray[Any], start: Any, count: Any, what: str, first: int | None) -> NDArray[np.int64]:
    """Rows that are members of a Discrete or MultiDiscrete space, flat and counted from 0."""
    low, size = np.ravel(start), np.ravel(count)
    offsets = values.reshape(len(values), size.size).astype(np.float64) - low
    good = (offsets >= 0) & (offsets < size) & (offsets == np.floor(offsets))
    if not good.all():
        check_rows(good, values, what, first, f"whole numbers from {np.asarray(start)} to {np.add(start, count) - 1}")
    return offsets.astype(np.int64)
