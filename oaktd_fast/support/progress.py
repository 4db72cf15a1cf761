"""Progress on standard error, which may be a terminal, a file, a closed pipe or a full disk."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from typing import Any, Self

_LINES = 10
_LINE_SECONDS = 5.0


class _Lossy:
    """Standard error, which drops what it cannot write."""

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)

    def write(self, text: str) -> None:
        stream: Any = sys.stderr  # None, if the program was started without it
        with contextlib.suppress(OSError, ValueError, AttributeError):
            if stream is sys.__stderr__ and not sys.stderr.isatty():
                # Text left in Python's buffer would fail again at exit, and change the exit status.
                os.write(sys.stderr.fileno(), text.encode(sys.stderr.encoding, "backslashreplace"))
            else:
                stream.write(text)
                stream.flush()

    def flush(self) -> None:
        pass


def say(text: str) -> None:
    """Write a line to standard error, if that can be done."""
    _Lossy().write(f"{text}\n")


def _is_watched() -> bool:
    with contextlib.suppress(ValueError, AttributeError):
        return sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")
    return False


class Progress:
    """A bar in a terminal or a notebook. Anywhere else, at most a line for each tenth of the work."""

    def __init__(self, total: int, unit: str) -> None:
        from tqdm import tqdm

        self._total, self._unit, self._format = total, unit, tqdm.format_meter
        self._bar = tqdm(total=total, unit=unit, file=_Lossy(), dynamic_ncols=True) if _is_watched() else None
        self._began = self._said_at = time.monotonic()
        self._done, self._said, self._note = 0, 0, ""

    def show(self, done: int, note: str = "") -> None:
        self._done, self._note = done, note
        if self._bar is not None:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(done - self._bar.n)
        elif (done - self._said) * _LINES >= self._total and time.monotonic() - self._said_at >= _LINE_SECONDS:
            self._say()

    def _say(self) -> None:
        self._said, self._said_at = self._done, time.monotonic()
        seconds = self._said_at - self._began
        say(self._format(self._done, self._total, seconds, ncols=0, unit=self._unit, postfix=self._note))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
        elif self._done > self._said:
            self._say()


def counted(total: int, unit: str) -> Iterator[int]:
    """`range(total)`, with its progress shown."""
    with Progress(total, unit) as progress:
        for number in range(total):
            yield number
            progress.show(number + 1)
