"""Disk work that a control loop hands to another thread."""

import atexit
import contextlib
import os
import queue
import sys
import threading
import weakref
from collections.abc import Callable

_workers: "weakref.WeakSet[Worker]" = weakref.WeakSet()


def at_exit(function: Callable[[], None], in_child: Callable[[], None] | None = None) -> None:
    """Call `function` as this process ends. A child of multiprocessing skips `atexit`, and gets `in_child`."""
    atexit.unregister(function)
    atexit.register(function)
    if (multiprocessing := sys.modules.get("multiprocessing")) and multiprocessing.parent_process():
        multiprocessing.util.Finalize(None, in_child or function, exitpriority=0)


class Worker:
    """Does `job` in a thread when woken, or `every` so many seconds, and once more as the process ends.

    The thread is a daemon, so it neither holds the process open nor stops when the main thread returns.
    It is only a help: whoever needs the job done calls `finish`, which relies on no other thread.
    """

    def __init__(self, job: Callable[[], None], name: str, every: float | None = None) -> None:
        self._job, self._busy, self._process = job, threading.RLock(), os.getpid()
        self._calls: queue.SimpleQueue[bool] = queue.SimpleQueue()  # whose `put` a signal handler may call
        self._thread = threading.Thread(target=self._serve, args=(every,), name=name, daemon=True)
        with contextlib.suppress(RuntimeError):  # no more threads are allowed
            self._thread.start()
        _workers.add(self)
        at_exit(_finish_all)

    @property
    def inherited(self) -> bool:
        """Whether this process was forked from the one that has the thread."""
        return self._process != os.getpid()

    def wake(self) -> None:
        if self._thread.ident is None:
            self.finish()
        elif self._calls.empty():
            self._calls.put(True)

    def finish(self) -> None:
        """Do the job here, once the thread has done what it has begun."""
        if not self.inherited:
            with self._busy:
                self._job()

    def dismiss(self) -> None:
        """Let the thread end after one last job."""
        self._calls.put(False)

    def close(self) -> None:
        self.dismiss()
        self.finish()
        if self._thread.is_alive() and not self.inherited:
            self._thread.join(1.0)  # not for ever: in a signal handler, this thread may hold what that one needs

    def _serve(self, every: float | None) -> None:
        wanted = True
        while wanted:
            with contextlib.suppress(queue.Empty):
                wanted = self._calls.get(timeout=every)
            self.finish()


def _finish_all() -> None:
    for worker in list(_workers):
        worker.finish()
