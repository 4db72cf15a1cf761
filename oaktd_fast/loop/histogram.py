"""Percentiles of any number of durations, in constant memory."""

import bisect
import itertools
import math
from typing import NamedTuple

_BITS = 6  # leading bits of a duration that are kept: a bin is at most 1/32 wider than its start


class Timing(NamedTuple):
    """Seconds. The maximum is exact, and a percentile is at most about 3% too high."""

    p50: float
    p99: float
    p999: float
    max: float

    def __str__(self) -> str:
        return ", ".join(
            f"{name} {1e6 * x:,.1f} us" for name, x in zip(("p50", "p99", "p99.9", "max"), self, strict=True)
        )


class Histogram:
    def __init__(self) -> None:
        self._counts = [0] * (64 << _BITS)
        self._longest = 0

    def add(self, nanoseconds: int) -> None:
        shift = max(nanoseconds.bit_length() - _BITS, 0)
        self._counts[shift << _BITS | nanoseconds >> shift] += 1
        if nanoseconds > self._longest:
            self._longest = nanoseconds

    def timing(self) -> Timing:
        totals = list(itertools.accumulate(self._counts))

        def percentile(share: float) -> float:
            shift, leading = divmod(bisect.bisect_left(totals, math.ceil(share * totals[-1])), 1 << _BITS)
            return min(((leading + 1) << shift) - 1, self._longest) / 1e9

        return Timing(percentile(0.5), percentile(0.99), percentile(0.999), self._longest / 1e9)
