"""Ends or pauses a Runner in every way, in every kind of thread, each in a process of its own. Prints what followed.

The seed draws the tick and the place within it. An Agent and a Regulator take turns.
The processes are forked, since imports are slow.
"""

import atexit
import itertools
import json
import os
import random
import signal
import sys
import threading
import time
from pathlib import Path

from driving import OBS, trained

from oaktd_fast import Regulator
from oaktd_fast.realtime import Runner

SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGABRT", "SIGVTALRM", "SIGTSTP", "SIGTTIN", "SIGTTOU"]
CASES = [
    *itertools.product([*SIGNALS, "stop", "error"], ["main", "thread", "daemon"]),
    ("return", "thread"),
    ("return", "daemon"),
    ("stuck", "thread"),
]


def note(*words):
    with open(folder / "events", "a") as file:
        print(*words, file=file)


def child(ending, where, tick, place):
    """`place` is where in `tick` the end comes. If that is the wait, the wait is far longer than the test."""
    reads, reached = itertools.count(), threading.Event()

    def end():
        if ending == "error":
            raise ConnectionError
        if ending == "stop":
            runner.stop()
        elif ending != "return":
            os.kill(os.getpid(), getattr(signal, ending, signal.SIGTERM))
        reached.set()

    def read():
        nonlocal now
        if (now := next(reads)) == tick and place == "read":
            end()
            time.sleep(600 * (ending == "stuck"))
        if (folder / "continued").exists() and now > tick + 20 * (place != "wait"):
            runner.stop()
        return (now % 7, 1.0) if isinstance(agent, Regulator) else (OBS, 1.0)

    def write(action):
        note(action, agent.steps)
        if now == tick and action != "safe" and place != "read":
            end() if place == "write" else threading.Timer(0.01, end).start()

    now = -1
    runner = Runner(agent, 600 if place == "wait" else 0.001, read, write, "safe", checkpoint=folder / "agent.npz")
    if where == "main":
        return runner.run()
    thread = threading.Thread(target=runner.run, args=(tick + 50,) * (ending == "return"), daemon=where == "daemon")
    thread.start()
    reached.wait() if ending == "return" else thread.join()


def outcome():
    events = [line.split() for line in (folder / "events").read_text().splitlines()]
    saved = type(agent).load(folder / "agent.npz").steps if (folder / "agent.npz").exists() else None
    return {"last": events[-1][0], "writes": len(events), "unsaved": saved is None or int(events[-1][1]) - saved}


learners, rng = (trained(), Regulator(0, 1, 10)), random.Random(int(sys.argv[2]))
for number, (ending, where) in enumerate(CASES):
    agent = learners[(number + int(sys.argv[2])) % 2]
    (folder := Path(sys.argv[1], str(number))).mkdir()
    place = rng.choice(["read", "write", "wait"][: 2 if ending in ("error", "return") else 3])
    place = "read" if ending == "stuck" else place
    tick = 0 if place == "wait" else rng.randrange(1, 30)
    if (process := os.fork()) == 0:
        os.setpgid(0, 0)  # the system does not suspend a group that has no parent in its session
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for name in SIGNALS[1:]:
            signal.signal(getattr(signal, name), signal.SIG_DFL)
        os.chdir(folder)  # for a core dump
        atexit.register(os._exit, 0)  # the last to be called; it spares the slow teardown
        (limit := threading.Timer(20, os._exit, [99])).daemon = True
        limit.start()
        child(ending, where, tick, place)
        break
    status, result = os.waitpid(process, os.WUNTRACED)[1], {}
    if os.WIFSTOPPED(status):
        result["paused"] = outcome()
        (folder / "continued").touch()
        os.kill(process, signal.SIGCONT)
        status = os.waitpid(process, 0)[1]
    result |= {"ending": ending, "where": where, "tick": tick, "place": place, **outcome()}
    print(json.dumps(result | {"status": os.waitstatus_to_exitcode(status)}), flush=True)
