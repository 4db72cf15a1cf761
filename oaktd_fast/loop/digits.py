"""A record's rows as text, in one compiled call that leaves the GIL to the loop.

Python's own formatting would cost a tick more than all its other work.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.extending import register_jitable

WIDEST = 21  # bytes in a number and its comma
_DIGITS = 10
_ZERO, _POINT, _COMMA, _MINUS, _E, _LINE_END = b"0.,-e\n"
_SIGNATURE = "intp(float64[:, ::1], int64[:, ::1], uint8[:, ::1], uint8[::1])"


@register_jitable
def _put(text: Any, end: int, byte: int) -> int:
    text[end] = byte
    return end + 1


@register_jitable
def _put_fixed(text: Any, end: int, whole: int, decimals: int) -> int:
    """`whole` / 10^`decimals`, which is not negative. Like the others, it returns the text's new end."""
    count, rest = 0, whole
    while rest or count <= decimals:
        count, rest = count + 1, rest // 10
    place = end = end + count + (decimals > 0)
    for k in range(count):
        if k == decimals > 0:
            place -= 1
            text[place] = _POINT
        place -= 1
        text[place] = _ZERO + whole % 10
        whole //= 10
    return end


@register_jitable
def _put_number(text: Any, end: int, number: float) -> int:
    """To ten significant digits. What is not finite is left empty."""
    size = abs(number)
    if not size < math.inf:
        return end
    if size < 1e-290:
        return _put(text, end, _ZERO)
    if number < 0:
        end = _put(text, end, _MINUS)
    exponent = math.floor(math.log10(size))
    plain = -5 < exponent < _DIGITS
    whole = int(size * 10.0 ** float(_DIGITS - 1 - exponent) + 0.5)
    decimals = _DIGITS - 1 - exponent * plain
    while decimals and whole % 10 == 0:
        whole, decimals = whole // 10, decimals - 1
    end = _put_fixed(text, end, whole, decimals)
    if plain:
        return end
    end = _put(text, end, _E)
    return _put_fixed(text, _put(text, end, _MINUS) if exponent < 0 else end, abs(exponent), 0)


def _put_rows(reals: Any, integers: Any, words: Any, text: Any) -> int:
    """Two views of the same rows: the signals, the row of `words` to add, and four times in nanoseconds."""
    end, who = 0, reals.shape[1] - 5
    for n in range(len(reals)):
        end = _put_fixed(text, end, max(integers[n, who + 1], 0) // 1000, 6)
        for k in range(who):
            end = _put_number(text, _put(text, end, _COMMA), reals[n, k])
        for byte in words[int(reals[n, who])]:
            if byte:
                end = _put(text, end, byte)
        for k in range(who + 2, who + 5):
            end = _put_fixed(text, _put(text, end, _COMMA), max(integers[n, k], 0), 0)
        end = _put(text, end, _LINE_END)
    return end


@functools.cache
def formatter() -> Callable[..., int]:
    try:
        return njit(_SIGNATURE, nogil=True, cache=True)(_put_rows)
    except Exception:  # Numba raises if its cache is damaged or has no place to go
        return njit(_SIGNATURE, nogil=True)(_put_rows)
