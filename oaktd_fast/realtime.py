"""A control loop at a fixed rate."""

import contextlib
import logging
import math
import numbers
import os
import threading
import time
from collections.abc import Callable
from time import perf_counter_ns, sleep
from typing import Any

from oaktd_fast.agent import Agent
from oaktd_fast.loop import digits, runs
from oaktd_fast.loop.drivers import NOT_GIVEN, AgentDriver, Driver, Reading
from oaktd_fast.loop.histogram import Histogram, Timing
from oaktd_fast.loop.recorder import Recorder, header_of
from oaktd_fast.loop.regulator_driver import RegulatorDriver, Sample
from oaktd_fast.loop.report import Report
from oaktd_fast.loop.resume import check_period, resume
from oaktd_fast.loop.signals import StopSignals
from oaktd_fast.loop.slack import Rehearsal
from oaktd_fast.planner import Planner
from oaktd_fast.regulator import Regulator
from oaktd_fast.saver import Saver
from oaktd_fast.training import check_count

__all__ = ["Reading", "Report", "Runner", "Sample", "Timing"]

_REHEARSED = 20  # updates a tick, unless the user says otherwise
_LONG_GAP = 1_000_000_000  # nanoseconds. Nothing is learnt across a gap that is longer than this, and than
_STALL_PERIODS, _JUMP_PERIODS = 10, 2  # these many periods: of a late tick, or of a jump in the time of day
_SHORTEST = 1e-6  # seconds in a period


def _nanoseconds(name: str, seconds: Any, least: float) -> int:
    if not isinstance(seconds, numbers.Real) or isinstance(seconds, bool) or not least <= float(seconds) <= 1e9:
        raise ValueError(f"{name} must be a number of seconds from {least:g} to 1e9, not {seconds!r}")
    return round(float(seconds) * 1e9)


def _wall_period(period: float, speed: Any) -> int:
    """The nanoseconds that a tick takes on this machine's clock."""
    fastest = _nanoseconds("period", period, _SHORTEST) / (_SHORTEST * 1e9)
    if not isinstance(speed, numbers.Real) or isinstance(speed, bool) or not 1e-6 <= float(speed) <= fastest:
        raise ValueError(f"speed must be a number from 1e-6 to {fastest:g}, for a tick of 1 µs at least, not {speed!r}")
    return round(float(period) * 1e9 / float(speed))


def _rehearsal(agent: Any, most: int | None) -> Rehearsal | None:
    has_memory = isinstance(agent, Agent) and agent.config.memory > 0
    if most is None:
        most = _REHEARSED * has_memory
    check_count("rehearse", most, 0)
    if most and not has_memory:
        raise ValueError("rehearse needs an Agent with a memory, such as Config(memory=10_000)")
    return Rehearsal(agent.rehearse, most, perf_counter_ns) if most else None


class Runner:
    """Every `period` seconds: `read()`, let `agent` learn and choose, and `write(action)`.

    `fallback` is written in place of an action after a bad reading or the end of an episode, and
    whenever `run` ends. For a Regulator it is by default the regulator's own. With `checkpoint`, the agent
    is saved there every `save_every` seconds in the background, and when `run` ends; a new agent resumes from it.
    The last `spin` seconds of each wait are spent awake, which trades CPU time for less jitter.
    With `record`, each tick is added to that CSV file.
    An Agent with a memory rehearses up to `rehearse` updates after each tick, as far as time allows.

    `period` is the plant's, and must be the learner's if it has one. A simulation that runs faster than
    real time says by how many times in `speed`.
    """

    def __init__(
        self,
        agent: Agent | Planner | Regulator,
        period: float,
        read: Callable[[], Any],
        write: Callable[[Any], Any],
        fallback: Any = NOT_GIVEN,
        *,
        checkpoint: str | os.PathLike[str] | None = None,
        save_every: float = 60.0,
        spin: float = 0.0,
        record: str | os.PathLike[str] | None = None,
        rehearse: int | None = None,
        speed: float = 1.0,
    ) -> None:
        if not isinstance(agent, Agent | Planner | Regulator):
            raise ValueError(f"agent must be a Regulator, an Agent or a Planner, not {agent!r}")
        for name, function in (("read", read), ("write", write)):
            if not callable(function):
                raise ValueError(f"{name} must be a function, not {function!r}")
        self._agent, self._read, self._write = agent, read, write
        self._period, self._spin = _wall_period(period, speed), _nanoseconds("spin", spin, 0)
        self._seconds, self._simulated, self._epoch = float(period), speed != 1, time.time_ns()
        check_period(agent, self._seconds)
        self._checkpoint, self._save_every = checkpoint, _nanoseconds("save_every", save_every, 0)
        self._jitter, self._compute, self._cycle = Histogram(), Histogram(), Histogram()
        self._ticks = self._missed = self._failed_saves = self._unrecorded = 0
        driver = RegulatorDriver if isinstance(agent, Regulator) else AgentDriver
        self._driver: Driver = driver(agent, fallback, record is not None)
        self._record, self._rehearsal = record, _rehearsal(agent, rehearse)
        if record is not None:
            if not isinstance(record, str | os.PathLike):
                raise ValueError(f"record must be the path of a CSV file, not {record!r}")
            if checkpoint is not None and os.path.realpath(checkpoint) == os.path.realpath(record):
                raise ValueError(f"record and checkpoint are both {record}; give each its own file")
            header_of(self._driver.signals(), self._driver.STATUS)
            digits.formatter()  # compiled now, so that the first tick need not wait
        if checkpoint is not None:
            if not isinstance(checkpoint, str | os.PathLike):
                raise ValueError(f"checkpoint must be the path of a file, not {checkpoint!r}")
            resume(agent, checkpoint, self._seconds)
        self._recorder: Recorder | None = None
        self._running = threading.Lock()
        self._run = runs.Run()  # the latest, or the first to come
        self._saver: Saver | None = None
        self._armed = runs.arm()

    def run(self, ticks: int | None = None) -> Report:
        """Run for `ticks` ticks, or until `stop`, an exception or a signal."""
        if ticks is not None:
            check_count("ticks", ticks, 0)
        if not self._running.acquire(blocking=False):
            raise ValueError("this Runner is already running")
        with contextlib.ExitStack() as ending:  # its callbacks run last to first, each even if another raises
            ending.callback(self._running.release)
            if self._run.thread is not None:
                self._run = runs.Run()
            run, self._saver = self._run, None
            run.thread, run.make_safe = threading.current_thread(), self._make_safe
            if runs.in_main_thread():
                ending.callback(runs.disarm, self._armed + runs.arm())
                self._armed = []
            signals = ending.enter_context(StopSignals())
            ending.enter_context(runs.in_progress(run))
            try:
                try:
                    self._prepare(ending)
                    self._loop(math.inf if ticks is None else self._ticks + ticks, run, signals)
                finally:
                    signals.held = True
            finally:
                self._driver.driving = False
                self._write(self._driver.fallback())
        return self.report()

    def _prepare(self, ending: contextlib.ExitStack) -> None:
        """Settle the period, and open the files. They may have changed since the Runner was made."""
        check_period(self._agent, self._seconds)
        if self._checkpoint is not None:
            resume(self._agent, self._checkpoint, self._seconds)
        if self._agent.period is None and not self._agent.steps:  # otherwise it may have learnt at any
            self._agent.period = self._seconds
        self._driver.prepare()
        if self._record is not None:
            recorder = Recorder(self._record, self._driver.signals(), self._driver.STATUS, self._driver.STATES)
            self._unrecorded += self._recorder.lost if self._recorder else 0
            self._recorder = ending.enter_context(recorder)
        if self._checkpoint is not None:
            self._saver = ending.enter_context(Saver(self._agent, self._checkpoint))
            ending.callback(self._save)

    def stop(self) -> None:
        """End `run` without waiting for its next tick. Call it from `read`, `write`, a signal handler or any thread.

        Before the first run, it ends that one as soon as it starts. Between runs it does nothing.
        """
        self._run.stopping = True

    def report(self) -> Report:
        """The figures so far. It can be called while the loop runs, and after it has raised."""
        jitter, compute, cycle = (histogram.timing() for histogram in (self._jitter, self._compute, self._cycle))
        counts = self._ticks, self._missed, self._driver.faults, self._driver.last_fault, self._failed_saves
        unrecorded = self._unrecorded + (self._recorder.lost if self._recorder else 0)
        return Report(*counts, jitter, compute, cycle, unrecorded, self._rehearsal.updates if self._rehearsal else 0)

    def _loop(self, last_tick: float, run: runs.Run, signals: StopSignals) -> None:
        # Whole nanoseconds, so that deadlines do not drift however long the run.
        period, due = self._period, perf_counter_ns()
        next_save, tick = due + self._save_every, round(self._seconds * 1e9)
        long_stall, long_jump = max(_LONG_GAP, _STALL_PERIODS * tick), max(_LONG_GAP, _JUMP_PERIODS * tick)
        # The monotonic clock stands still while the machine is suspended, and only the time of day shows that.
        offset, simulated = time.time_ns() - due, self._simulated
        driver, recorder, rehearsal = self._driver, self._recorder, self._rehearsal
        margin = self._spin + min(period // 5, 1_000_000)  # of the wait, which rehearsal leaves free
        while self._ticks < last_tick and not run.stopping and not signals.held:
            if run.pausing:
                self._pause(run)
                due = perf_counter_ns()
                continue
            began = self._wait_until(due, run)
            if run.stopping or run.pausing:
                continue
            run.reading = True
            try:
                reading = self._read()
            finally:
                run.reading = False
            if run.pausing or run.safe:
                self._pause(run)
                due = perf_counter_ns()
                continue
            sensed = perf_counter_ns()
            before, offset = offset, time.time_ns() - sensed
            if not simulated and (sensed - due > long_stall or abs(offset - before) > long_jump):
                driver.overslept()
            action = driver.respond(reading)
            chosen = perf_counter_ns()
            self._write(action)
            written = perf_counter_ns()

            self._ticks += 1
            self._jitter.add(began - due)
            self._compute.add(chosen - sensed)
            self._cycle.add(written - began)
            if recorder is not None:
                stamp = self._epoch + (self._ticks - 1) * tick if simulated else began + offset
                recorder.add(driver.row, driver.fault, stamp, began - due, chosen - sensed, written - began)
            if driver.news is not None:
                logging.getLogger("oaktd_fast").warning("oaktd_fast: %s", driver.news)
                driver.news = None
            # Periods that have gone by are dropped, not made up in a burst.
            slept_through = (began - due) // period
            overran = (written - due) // period - slept_through
            self._missed += slept_through + overran
            due += (slept_through + max(overran, 1)) * period
            if written >= next_save:
                self._save()
                next_save = written + self._save_every
            if rehearsal is not None and self._ticks < last_tick:
                rehearsal.until(due - margin, run)

    def _wait_until(self, due: int, run: runs.Run) -> int:
        while (now := perf_counter_ns()) < due and not run.stopping and not run.pausing:
            if due - now > self._spin:
                sleep(min((due - now - self._spin) / 1e9, runs.NAP))
        return now

    def _pause(self, run: runs.Run) -> None:
        if not run.safe:
            self._make_safe()
            run.safe = True
        if run.pausing and runs.in_main_thread():
            runs.suspend()
        while run.pausing and not run.stopping:
            sleep(runs.NAP)
        run.safe = run.stopping

    def _make_safe(self) -> None:
        """For a process that may never come back."""
        self._driver.driving = False
        try:
            self._write(self._driver.fallback())
        finally:
            self._save(wait=True)
            if self._recorder is not None:
                self._recorder.flush()

    def _save(self, wait: bool = False) -> None:
        if self._saver is None:
            return
        try:
            try:
                self._saver.save()
            finally:
                if wait:
                    self._saver.wait()
        except OSError:  # of an earlier write, and already logged; a full disk must not stop the plant
            self._failed_saves += 1
