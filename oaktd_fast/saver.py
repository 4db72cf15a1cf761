"""Saving from a loop that cannot wait for the disk."""

import logging
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from oaktd_fast import memory
from oaktd_fast.learner import Learner
from oaktd_fast.storage import checkpoint
from oaktd_fast.storage.atomic import check_writable, write_atomically

__all__ = ["Saver"]


class Saver:
    """Writes checkpoints of `agent` to `path` from a background thread. Use it in a `with` block."""

    def __init__(self, agent: Learner, path: str | os.PathLike[str]) -> None:
        if not isinstance(agent, Learner):
            raise ValueError(f"agent must be an Agent or a ValueAgent, not {agent!r}")
        self._path = os.path.abspath(path)
        check_writable(self._path)
        views = memory.saved_views(agent._buffer)
        self._filling, self._writing = (checkpoint.Snapshot(agent._header(), views) for _ in range(2))
        self._lock = threading.Lock()  # over the snapshots' roles; never held while writing
        self._filled = self._closed = False
        self._errors: list[Exception] = []  # at most one: the latest that has not been raised
        self._thread = ThreadPoolExecutor(1, "oaktd-saver")
        self.wait()  # which starts the thread, so that the first save does not have to

    def save(self) -> None:
        """Copy the agent's state, and return at once. Call it between the agent's steps.

        If the disk is behind, this copy replaces the one that is waiting. If an earlier write
        failed, its error is raised here, after the copy is made.
        """
        if self._closed:
            raise ValueError("this Saver is closed")
        with self._lock:
            if not self._filled:
                self._thread.submit(self._write)
            self._filled = False  # so that a copy cut short by Ctrl-C is never written
            self._filling.take()
            self._filled = True
        self._raise_error()

    def wait(self) -> None:
        """Wait until the last copy is on the disk. Raise the error of a write that failed."""
        if not self._closed:
            self._thread.submit(self._write).result()
        self._raise_error()

    def close(self) -> None:
        """`wait`, and end the thread. It takes no new copy."""
        try:
            self.wait()
        finally:
            self._closed = True
            self._thread.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _raise_error(self) -> None:
        if self._errors:
            raise self._errors.pop()

    def _write(self) -> None:
        with self._lock:
            if not self._filled:
                return
            self._filling, self._writing, self._filled = self._writing, self._filling, False
        try:
            write_atomically(self._path, self._writing.seal())
        except Exception as error:
            self._errors[:] = [error]
            logging.getLogger("oaktd_fast").warning("oaktd_fast could not save a checkpoint: %s", error)
