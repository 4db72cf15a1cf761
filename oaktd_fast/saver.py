"""Saving from a loop that cannot wait for the disk."""

import logging
import os
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Self

from oaktd_fast.core.learner import Learner
from oaktd_fast.core.view import View
from oaktd_fast.loop.resume import resume
from oaktd_fast.loop.worker import Worker
from oaktd_fast.storage import checkpoint
from oaktd_fast.storage.atomic import check_writable, write_atomically
from oaktd_fast.storage.lineage import Lineage

__all__ = ["Saver"]


class _Copies:
    """Two snapshots, so that one can be filled while the other is on its way to the disk."""

    def __init__(
        self, snapshots: list[checkpoint.Snapshot], refresh: Callable[[], object], path: str, lineage: Lineage
    ) -> None:
        self.snapshots, self._refresh, self._path, self._lineage = snapshots, refresh, path, lineage
        self.errors: list[Exception] = []  # at most one: the latest that has not been raised
        self._waiting: checkpoint.Snapshot | None = None
        self._writing: checkpoint.Snapshot | None = None
        self._lock = threading.RLock()  # over those two roles; never held while writing

    def take(self) -> None:
        with self._lock:
            self._waiting = None  # so that a copy cut short by Ctrl-C is never written
            free = self.snapshots[self.snapshots[0] is self._writing]
            self._refresh()
            free.take()
            self._waiting = free

    def write(self) -> None:
        with self._lock:
            self._writing, self._waiting = self._waiting or self._writing, None
        if self._writing is not None:
            try:
                with self._lineage.saving(self._path, data := self._writing.seal()):
                    write_atomically(self._path, data)
            except Exception as error:
                self.errors[:] = [error]
                logging.getLogger("oaktd_fast").warning("oaktd_fast could not save a checkpoint: %s", error)
            self._writing = None  # not after Ctrl-C, which leaves the copy for the next write


class Saver:
    """Writes checkpoints of `agent` to `path` from a background thread. Use it in a `with` block.

    If the file exists, `agent` must have come from it, or be new and have its settings: it then resumes from it.
    """

    def __init__(self, agent: Learner, path: str | os.PathLike[str]) -> None:
        if not isinstance(agent, Learner):
            raise ValueError(f"agent must be a learner, such as a Regulator or an Agent, not {agent!r}")
        self._path, self._closed = str(Path(path).absolute()), False  # `abspath` would fold link/.. away
        self._lineage = agent._lineage
        resume(agent, self._path)
        check_writable(self._path)
        view = View(agent)
        arrays, self._refresh = view.snapshot()
        self._start([checkpoint.Snapshot(view.header, arrays) for _ in range(2)])

    def _start(self, snapshots: list[checkpoint.Snapshot]) -> None:
        self._copies = _Copies(snapshots, self._refresh, self._path, self._lineage)
        self._worker = Worker(self._copies.write, "oaktd-saver")
        weakref.finalize(self, self._worker.dismiss).atexit = False

    def save(self) -> None:
        """Copy the agent's state, and return at once.

        If the disk is behind, this copy replaces the one that is waiting. If an earlier write
        failed, its error is raised here, after the copy is made.
        """
        if self._closed:
            raise ValueError("this Saver is closed")
        if self._worker.inherited:  # a forked child has no thread, and the parent writes what was waiting
            self._start(self._copies.snapshots)
        self._copies.take()
        try:
            self._raise_error()
        finally:
            self._worker.wake()

    def wait(self) -> None:
        """Wait until the last copy is on the disk. Raise the error of a write that failed."""
        self._worker.finish()
        self._raise_error()

    def close(self) -> None:
        """`wait`, and end the thread. It takes no new copy."""
        self._closed = True
        self._worker.close()
        self._raise_error()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _raise_error(self) -> None:
        if self._copies.errors:
            raise self._copies.errors.pop()
