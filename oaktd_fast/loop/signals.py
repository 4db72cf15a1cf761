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
        self._waiting: list[int] = []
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
        if number not in self._waiting:
            self._waiting.append(number)  # kept if the handler raises, in case the code it lands in swallows that
        while self._waiting and not self.held:
            self.held = True
            for waiting in self._waiting[:1]:
                self._deliver(waiting, frame)
                del self._waiting[0]
            self.held = False

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for number, handler in self._before.items():
            if signal.getsignal(number) == self._handle:
                signal.signal(number, handler)
        for number in self._waiting if kind is None else ():
            self._deliver(number, None)
