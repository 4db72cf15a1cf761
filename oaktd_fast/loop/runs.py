"""The runs in progress, in every thread, and how each is made safe before the process ends or is suspended.

Python gives signals to the main thread alone, and only that thread can set a handler. So the handlers are set
when a Runner is made, and they do what the system would have done, once the runs are safe.
"""

import contextlib
import ctypes
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from oaktd_fast.loop.worker import at_exit

NAP = 0.002  # seconds: the longest that anything sleeps before it looks whether it should stop
_READ_GRACE = 1.0  # seconds that a `read` may keep the fallback waiting when the process is about to go
_SAVE_GRACE = 30.0
_ECHO = 1.0  # seconds after being continued, in which a SIGTTIN may be one that a stopped thread had yet to hand over


def _signals(names: str) -> list[int]:
    return [getattr(signal, f"SIG{name}") for name in names.split() if hasattr(signal, f"SIG{name}")]


# All that end a process by default, but for those of a faulty instruction, which would only be run again.
FATAL = _signals("INT TERM HUP QUIT ABRT BREAK USR1 USR2 ALRM VTALRM PROF XCPU XFSZ PIPE POLL PWR SYS STKFLT")
FATAL += range(getattr(signal, "SIGRTMIN", 1), getattr(signal, "SIGRTMAX", 0) + 1)
_SUSPEND = _signals("TSTP TTIN TTOU")
_real_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_log = logging.getLogger("oaktd_fast")


class Run:
    """One call of `Runner.run`. These are plain flags, since a signal handler must take no lock."""

    def __init__(self) -> None:
        self.thread: threading.Thread | None = None
        self.make_safe: Callable[[], None] = lambda: None  # writes the fallback and saves
        self.stopping = False
        self.pausing = False  # no action may be written while this is set
        self.reading = False
        self.safe = False


_runs: list[Run] = []
_watcher: threading.Thread | None = None
_asked_to_suspend: float | None = None  # when, while the main thread's run has yet to do it
_suspending = False
_muted: list[int] = []  # ignored until the process is continued
_refused_reads = 0  # SIGTTINs since the last suspension. A read from the background raises them without end
_echoes_end = 0.0


def in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def arm() -> list[int]:
    """Take over the signals that would end or suspend the process and that nothing else handles. Return them."""
    if not in_main_thread():
        return []
    # `signal.getsignal` does not know of handlers set in C, such as faulthandler's.
    taken = []
    for number in FATAL + _SUSPEND:
        if not _real_handler(number):
            with contextlib.suppress(OSError):  # an emulator or a debugger keeps some for itself
                signal.signal(number, on_signal)
                taken.append(number)
    return taken


def disarm(numbers: Iterable[int]) -> None:
    if in_main_thread() and not _runs:
        for number in numbers:
            if signal.getsignal(number) is on_signal:
                signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def in_progress(run: Run) -> Iterator[None]:
    if not in_main_thread():
        _watch_main_thread()
    _runs.append(run)
    try:
        yield
    finally:
        run.safe = True
        if run in _runs:
            _runs.remove(run)
        if run.pausing and in_main_thread():
            suspend()


def stop_all() -> None:
    for run in list(_runs):
        run.stopping = True


def on_signal(number: int, _frame: Any) -> None:
    global _asked_to_suspend, _refused_reads
    if number not in _SUSPEND:
        _halt(list(_runs))
        _as_by_default(number)
        return
    if number == signal.SIGTTIN:
        if time.monotonic() < _echoes_end:
            return
        _refused_reads += 1
    if number == signal.SIGTTOU:
        # A background job is writing to its terminal, and would try for ever. Let it, so that it can get to safety.
        signal.signal(number, signal.SIG_IGN)
        _muted.append(number)
    if _suspending:
        return
    own = [run for run in _runs if run.thread is threading.main_thread()]
    if own and _asked_to_suspend is None:
        _asked_to_suspend = time.monotonic()
    if own and time.monotonic() < (_asked_to_suspend or 0) + _READ_GRACE:
        for run in [*_runs, *own]:  # this may be in the middle of its `write`, so that run calls `suspend` itself
            run.pausing = True
    else:  # a run that reads the terminal from the background gets SIGTTIN over and over, and never comes back
        suspend()


def suspend() -> None:
    """Make every run safe, and stop the process until it is continued."""
    global _asked_to_suspend, _suspending, _refused_reads, _echoes_end
    _suspending = True
    try:
        for run in list(_runs):
            if run.thread is threading.current_thread():
                _force_safe(run)
        _pause(list(_runs))
        _as_by_default(signal.SIGTSTP)
    finally:
        while _muted:
            signal.signal(_muted.pop(), on_signal)
        for run in list(_runs):
            run.pausing = False
        if _refused_reads > 1:
            _echoes_end = time.monotonic() + _ECHO
        _asked_to_suspend, _suspending, _refused_reads = None, False, 0


def _as_by_default(number: int) -> None:
    handler = signal.signal(number, signal.SIG_DFL)
    try:
        signal.raise_signal(number)
    finally:
        signal.signal(number, handler)
    if number not in _SUSPEND:  # the first process of a container is not killed by a signal that it leaves alone
        raise SystemExit(128 + number)


def _wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(NAP)
    return condition()


def _force_safe(run: Run) -> None:
    """For a run that is stuck in its own I/O."""
    if not run.safe:
        try:
            run.make_safe()
        except Exception:
            _log.exception("oaktd_fast could not write the fallback and save")
        run.safe = True


def _pause(runs: list[Run]) -> None:
    others = [run for run in runs if run.thread is not threading.current_thread()]
    for run in others:
        run.pausing = True
    _wait_for(lambda: not any(run.reading for run in others), _READ_GRACE)
    for run in others:
        if run.reading:
            _force_safe(run)
    _wait_for(lambda: all(run.safe for run in others), _SAVE_GRACE)


def _halt(runs: list[Run]) -> None:
    for run in runs:
        run.stopping = True
    _pause(runs)


def _halt_all() -> None:
    _halt(list(_runs))


def _halt_daemons() -> None:
    _halt([run for run in _runs if run.thread is not None and run.thread.daemon])


def _stop_after_ctrl_c() -> None:
    threading.main_thread().join()
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not hasattr(sys, "ps1"):
        stop_all()


def _watch_main_thread() -> None:
    """A run in a thread outlives a main thread that returns, but not one that Ctrl-C ends, nor the process."""
    global _watcher
    if not _real_handler(signal.SIGTERM):
        _log.warning("a kill will not write the fallback: make the Runner in the main thread, and run it in any")
    if _watcher is None:
        at_exit(_halt_all, in_child=_halt_daemons)
        _watcher = threading.Thread(target=_stop_after_ctrl_c, name="oaktd-watcher", daemon=True)
        with contextlib.suppress(RuntimeError):  # no more threads are allowed
            _watcher.start()


def _forget() -> None:
    """The plant belongs to the parent, whatever becomes of a forked child."""
    global _watcher
    _runs.clear()
    _watcher = None
    disarm(FATAL + _SUSPEND)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
