"""However a run ends or pauses, in any thread, the plant is left safe at once and what was learnt is saved."""

import json
import os
import signal
import threading

import pytest
from driving import OBS, ROOT, python

from oaktd_fast.realtime import Runner

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

FORKS = """if True:
    import multiprocessing, os, sys, threading, time
    from driving import OBS, drive, state, trained
    from oaktd_fast import Agent
    from oaktd_fast.realtime import Runner
    from oaktd_fast.saver import Saver

    agent, fork = trained(), multiprocessing.get_context("fork")

    def in_child(function):
        (child := fork.Process(target=function)).start()
        child.join(30)
        assert child.exitcode == 0

    def save_and_wait():
        saver.wait()
        drive(agent, 7, 1)
        saver.save()
        saver.wait()
        assert state(Agent.load("a.npz")) == state(agent)
        drive(agent, 7, 1)
        saver.save()  # and leave without closing

    with Saver(agent, "a.npz") as saver:
        in_child(save_and_wait)
    assert Agent.load("a.npz").steps == agent.steps + 14

    def run_as_daemon():
        started = threading.Event()
        runner = Runner(agent, 600, lambda: (OBS, 1.0), lambda _: started.set(), None, checkpoint="b.npz")
        threading.Thread(target=runner.run, daemon=True).start()
        started.wait()

    in_child(run_as_daemon)
    assert os.path.exists("b.npz")

    written = []
    runner = Runner(agent, 600, lambda: (OBS, 1.0), written.append, "safe")
    threading.Thread(target=runner.run, daemon=True).start()
    while not written:
        time.sleep(0.001)
    began = fork.Event()  # Python drops a signal that reaches a child before it is ready
    (child := fork.Process(target=lambda: (began.set(), time.sleep(600)))).start()
    assert began.wait(30)
    child.terminate()
    child.join(30)
    assert (child.exitcode, len(written)) == (-15, 1)
    Saver(agent, "c.npz").save()"""

# A shell of sorts: it has a terminal of its own, starts the loop as a background job, and then does `fg`.
BACKGROUND = """if True:
    import os, signal, sys, termios, threading
    from pathlib import Path
    from driving import OBS, trained
    from oaktd_fast.realtime import Runner

    agent, (keyboard, screen), log = trained(), os.openpty(), Path("written")
    if os.fork():
        os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
    os.setsid()
    terminal = os.open(os.ttyname(screen), os.O_RDWR)
    modes = termios.tcgetattr(terminal)
    modes[3] |= termios.TOSTOP
    termios.tcsetattr(terminal, termios.TCSANOW, modes)

    def read():
        if sys.argv[1] == "input" and runner.report().ticks == 3 and "safe" not in log.read_text():
            os.read(terminal, 1)
        elif sys.argv[1] == "input" and runner.report().ticks == 5:
            os.kill(os.getpid(), signal.SIGTTIN)  # as from a thread that was stopped on its way into the handler
        return OBS, 1.0

    def write(action):
        if sys.argv[1] == "print" and runner.report().ticks >= 3:
            os.write(terminal, b".")
        with open(log, "a") as file:
            print(action, file=file)

    if (job := os.fork()) == 0:
        os.setpgid(0, 0)
        (limit := threading.Timer(20, os._exit, [99])).start()
        runner = Runner(agent, 0.02, read, write, "safe")
        if sys.argv[2] == "main":
            runner.run(30)
        else:
            (thread := threading.Thread(target=runner.run, args=[30])).start()
            while thread.is_alive():
                thread.join(0.01)
        os._exit(0)
    assert os.WIFSTOPPED(os.waitpid(job, os.WUNTRACED)[1])
    stopped = log.read_text().split()
    os.tcsetpgrp(terminal, job)
    os.write(keyboard, b"\\n")
    os.kill(job, signal.SIGCONT)
    status, ended = os.waitpid(job, os.WUNTRACED)[1], log.read_text().split()
    print(stopped[-1], status, ended[-1], len(ended) > len(stopped) + 5, flush=True)
    os._exit(0)"""


def test_every_ending_in_every_thread(tmp_path):
    results = list(map(json.loads, python(ROOT / "tests" / "endings.py", tmp_path, 0).stdout.splitlines()))
    assert len(results) == 39
    for result in results:
        assert result["status"] != 99, result  # it hung, or waited out its period
        assert ("paused" in result) == (result["ending"] in ("SIGTSTP", "SIGTTIN", "SIGTTOU")), result
        for moment in (result, result.get("paused", result)):
            assert (moment["last"], moment["unsaved"]) == ("safe", 0), result
        if "paused" in result:
            assert result["writes"] > result["paused"]["writes"] + 1, result
        if (result["ending"], result["where"]) == ("return", "thread"):
            assert result["writes"] == result["tick"] + 51
        if result["ending"] == "SIGTERM" and result["where"] != "main":
            assert result["status"] == -signal.SIGTERM


def test_children_and_exits_lose_no_save_and_leave_the_parents_plant_alone(tmp_path):
    python("-c", FORKS, cwd=tmp_path)
    assert (tmp_path / "c.npz").exists()


@pytest.mark.parametrize("where", ["main", "thread"])
@pytest.mark.parametrize("touch", ["print", "input"])
@pytest.mark.slow
def test_a_background_job_that_touches_its_terminal_is_safe_before_it_stops(tmp_path, touch, where):
    assert python("-c", BACKGROUND, touch, where, cwd=tmp_path).stdout.split() == ["safe", "0", "safe", "True"]


def test_stop_is_kept_for_the_first_run_and_forgotten_between_runs(agent):
    runner = Runner(agent, 1e-5, lambda: (OBS, 1.0), id, 0)
    runner.stop()
    assert runner.run(100).ticks == 0
    runner.stop()
    assert runner.run(100).ticks == 100


def test_a_runner_made_where_it_cannot_catch_a_kill_says_so(agent, caplog):
    before = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    (thread := threading.Thread(target=lambda: Runner(agent, 1e-5, lambda: (OBS, 1.0), id, 0).run(1))).start()
    thread.join()
    signal.signal(signal.SIGTERM, before)
    assert "make the Runner in the main thread" in caplog.text
