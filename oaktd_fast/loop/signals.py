"""Letting a loop in the main thread tidy up when it is told to stop."""

import signal
from types import FrameType
from typing import Any, Self

from oaktd_fast.loop import runs


class StopSignals:
    """Within this block a signal that would kill the process raises SystemExit, so that `finally` runs.

    Call `runs.arm` first. Handlers that the program has set still run. Once one has raised, or `held`
    is set, further signals wait for the end of the block. In any thread but the main one this does nothing.

    To tidy up undisturbed, set `held` in an inner `finally` and do the work in an outer one: a
    signal that lands just before the assignment then skips nothing.
    """

    def __init__(self) -> None:
        self.held = False
        self._waiting: int | None = None
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if runs.in_main_thread():
            for number in runs.FATAL:
                if callable(handler := signal.getsignal(number)):
                    self._before[number] = handler
                    signal.signal(number, self._handle)
        return self

    def _deliver(self, number: int, frame: FrameType | None) -> None:
        if self._before[number] is runs.on_signal:
            runs.stop_all()
            raise SystemExit(128 + number)
        self._before[number](number, frame)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self._waiting = number  # kept if the handler raises, in case the code it lands in swallows that
        if not self.held:
            self.held = True
            self._deliver(number, frame)
            self.held, self._waiting = False, None

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for number, handler in self._before.items():
            if signal.getsignal(number) == self._handle:
                signal.signal(number, handler)
        if self._waiting is not None and kind is None:
            self._deliver(self._waiting, None)
