"""Arithmetic on rows that end in zeros up to a multiple of 16, which keeps them small enough for a microcontroller."""

from oaktd_fast.machine.kernel import Row, kernel
from oaktd_fast.machine.simd import NARROW, load_narrow, maximum, minimum, splat_narrow, store, total

SOUND = (-1e12, 1e12)  # the limits of a field that has no tighter ones
GROUP = 16  # a vector that is wider than this would pass the end of a row


def padded(length: int) -> int:
    return -(-length // GROUP) * GROUP


@kernel
def bounded(x: float, low: float, high: float) -> float:
    """x, held between two ends. NaN becomes `low`."""
    return minimum(maximum(x, low), high)


@kernel
def partial_dot(x: Row, y: Row, first: int, stop: int) -> float:
    """The dot product over exactly this stretch."""
    result = 0.0
    for k in range(first, stop):
        result += x[k] * y[k]
    return result


@kernel
def dot(x: Row, y: Row, length: int) -> float:
    """One of the rows must be 0 from `length` to the end of its group."""
    if NARROW > GROUP:
        return partial_dot(x, y, 0, length)
    sums = splat_narrow(x, 0.0)
    for i in range(0, length, NARROW):
        sums += load_narrow(x, i) * load_narrow(y, i)
    return total(sums)


@kernel
def blend(y: Row, keep: float, gain: float, x: Row, length: int) -> None:
    """y = keep * y + gain * x."""
    if NARROW > GROUP:
        for k in range(length):
            y[k] = keep * y[k] + gain * x[k]
    else:
        for i in range(0, length, NARROW):
            store(y, i, keep * load_narrow(y, i) + gain * load_narrow(x, i))


@kernel
def exchange(x: Row, from_y: float, y: Row, from_x: float, length: int) -> None:
    """Add a multiple of each row, as it was, to the other."""
    if NARROW > GROUP:
        for k in range(length):
            old = x[k]
            x[k] = old + from_y * y[k]
            y[k] += from_x * old
    else:
        for i in range(0, length, NARROW):
            xs = load_narrow(x, i)
            ys = load_narrow(y, i)
            store(x, i, xs + from_y * ys)
            store(y, i, ys + from_x * xs)


@kernel
def assign(target: Row, source: Row, length: int) -> None:
    if NARROW > GROUP:
        for k in range(length):
            target[k] = source[k]
    else:
        for i in range(0, length, NARROW):
            store(target, i, load_narrow(source, i))


@kernel
def fill(row: Row, value: float, length: int) -> None:
    """Set exactly `length` numbers."""
    for k in range(length):
        row[k] = value
