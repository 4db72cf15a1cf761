"""Arithmetic on padded rows. Each function reads whole vectors, so it may pass `length`."""

from oaktd_fast.machine.kernel import Row, kernel
from oaktd_fast.machine.simd import LANES, load, maximum, splat, store, total


@kernel
def dot(x: Row, y: Row, length: int) -> float:
    """The dot product. One of the rows must be 0 from `length` on."""
    sums = splat(x, 0.0)
    for i in range(0, length, LANES):
        sums += load(x, i) * load(y, i)
    return total(sums)


@kernel
def blend(y: Row, keep: float, gain: float, x: Row, length: int) -> None:
    """y = keep * y + gain * x."""
    for i in range(0, length, LANES):
        store(y, i, keep * load(y, i) + gain * load(x, i))


@kernel
def scale(y: Row, factor: float, length: int) -> None:
    for i in range(0, length, LANES):
        store(y, i, factor * load(y, i))


@kernel
def copy_padded(target: Row, source: Row, length: int) -> None:
    for i in range(0, length, LANES):
        store(target, i, load(source, i))


@kernel
def copy(target: Row, source: Row, length: int) -> None:
    """Copy exactly `length` numbers, so these rows need no padding."""
    for k in range(length):
        target[k] = source[k]


@kernel
def largest(row: Row, length: int) -> float:
    """The largest of exactly `length` numbers, or 0 if that is more."""
    most = 0.0
    for k in range(length):
        most = maximum(most, row[k])
    return most


@kernel
def swap(row: Row, i: int, j: int) -> None:
    kept = row[i]
    row[i] = row[j]
    row[j] = kept
