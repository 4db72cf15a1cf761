"""Rehearsing in the time that a tick leaves over."""

from collections.abc import Callable

from oaktd_fast.loop.runs import Run

_LONGEST = 500_000  # nanoseconds in one call, during which a stop goes unseen
_FADE = 0.95  # of the cost expected, at each call or idle tick, so that one interruption is forgotten


class Rehearsal:
    """Up to `most` updates a tick, in calls that are each expected to take at most half of the time left."""

    def __init__(self, rehearse: Callable[[int], int], most: int, clock: Callable[[], int]) -> None:
        self._rehearse, self._most, self._clock = rehearse, most, clock
        self._cost = 20_000.0  # nanoseconds an update: the dearest of late
        self._batch = 1  # at most doubled from call to call, since the cost grows as the agent does
        self.updates = 0

    def until(self, deadline: int, run: Run) -> None:
        left, now = self._most, self._clock()
        while left and not run.stopping and not run.pausing:
            count = min(left, self._batch, int(min((deadline - now) / 2, max(_LONGEST, self._cost)) / self._cost))
            if count < 1:
                if left == self._most:
                    self._cost = max(_FADE * self._cost, 1.0)
                return
            if not self._rehearse(count):  # its memory is empty, or it is not learning
                return
            began, now = now, self._clock()
            self._cost = max((now - began) / count, _FADE * self._cost, 1.0)
            self._batch = max(self._batch, 2 * count)
            self.updates += count
            left -= count
