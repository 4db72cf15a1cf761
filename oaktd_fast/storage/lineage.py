"""Which checkpoint files a learner has grown from, so that a save in the background replaces no other."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import IO

_MARK_BYTES = 64  # a checkpoint ends with its SHA-256, which tells it from any other


def _mark(file: IO[bytes]) -> bytes:
    file.seek(max(file.seek(0, os.SEEK_END) - _MARK_BYTES, 0))
    return file.read()


class Lineage:
    """The file that it was loaded from, and its last save to each path. A file is known by its contents."""

    def __init__(self) -> None:
        self._marks: dict[object, bytes] = {}

    def __iter__(self) -> Iterator[bytes]:
        return iter(set(self._marks.copy().values()))  # a Saver's thread may add to them

    def inherit(self, marks: Iterable[bytes]) -> None:
        self._marks.update({mark: mark for mark in marks})

    def loaded(self, file: IO[bytes]) -> None:
        self.inherit([_mark(file)])

    @contextlib.contextmanager
    def saving(self, path: str | os.PathLike[str], data: bytes | bytearray) -> Iterator[None]:
        """A save that raises leaves either the old file or the new one, so then both count."""
        place = os.path.realpath(path)
        self._marks["saving", place] = mark = bytes(data[-_MARK_BYTES:])
        yield
        self._marks["saved", place] = mark

    def includes(self, file: IO[bytes]) -> bool:
        return _mark(file) in self
