"""The speed report: a step beside the C yardstick, its tail, start-up, and memory.

    python bench/agent/speed.py [ratios]

Run it on an idle machine. Each ratio is of times taken in turn, within this one run.
"""

import copy
import os
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
import yardstick

from oaktd_fast import Agent, Config
from oaktd_fast.cli import sizing
from oaktd_fast.machine import simd

SENSORS, ACTIONS, ROUNDS = 4, 3, 21
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
START = """import time
start = time.perf_counter()
import numba
imported = time.perf_counter()
from oaktd_fast import Agent
Agent(4, 3).start([0, 0, 0, 0])
print(imported - start, time.perf_counter() - start)"""


def step_seconds(agent, rows):
    """As the yardstick times itself: the mean of 5,000 steps, in the fastest of ten rounds."""
    times = []
    for _ in range(10):
        start = time.perf_counter()
        for obs in rows:
            agent.step(obs, -1.0)
        times.append((time.perf_counter() - start) / len(rows))
    return min(times)


def beside_the_yardstick():
    print(f"Agent.step from Python, in us, over {ROUNDS} rounds\ncentres   step  yardstick  best/best  median ratio")
    for capacity in (64, 256, 1024, 4096):
        agent, rows = sizing.full_agent(SENSORS, ACTIONS, Config(capacity=capacity)), sizing.readings(5000, SENSORS, 1)
        assert len(agent.centers) == capacity
        ours, theirs = (
            1e6 * np.array([(step_seconds(agent, rows), yardstick.seconds(capacity)) for _ in range(ROUNDS)]).T
        )
        ratios = f"{ours.min() / theirs.min():10.2f} {np.median(ours / theirs):13.2f}"
        print(f"{capacity:7} {ours.min():6.2f} {theirs.min():10.2f} {ratios}", flush=True)


def kinds_of_step(agent, rows):
    """Whether each step added a centre, replaced one, or did neither."""
    agent, kinds = copy.deepcopy(agent), []
    for obs in rows:
        before = np.sort(agent.centers, axis=0)  # a swap of two centres is no replacement
        agent.step(obs, -1.0)
        after = np.sort(agent.centers, axis=0)
        kinds.append(
            "insert" if len(after) > len(before) else "usual" if np.allclose(before, after, atol=1e-5) else "replace"
        )
    return np.array(kinds[1:])


def tails():
    print("\nSingle steps from an empty dictionary on, in us, less the time of an empty call")
    print("centres    p50    p99  p99.9     max  replacements  slowest one  over p50")
    overhead = np.median(sizing.time_each(lambda obs, reward: None, range(10_000)))
    for capacity in (256, 1024):
        agent, rows = Agent(SENSORS, ACTIONS, Config(capacity=capacity)), sizing.readings(20_000, SENSORS, 1)
        agent.start(rows[0])
        kinds = kinds_of_step(agent, rows)
        times = 1e6 * (sizing.time_replays(agent, rows, repeats=15) - overhead)
        own = times.min(axis=0)
        usual, worst = np.median(own[kinds == "usual"]), own[kinds == "replace"].max()
        tail = "".join(f"{x:7.2f}" for x in np.percentile(times, [50, 99, 99.9]))
        print(
            f"{capacity:7}{tail} {times.max():7.0f} {(kinds == 'replace').sum():13} {worst:12.2f} {worst / usual:9.2f}"
        )


def start_up():
    print("\nFrom a new process to the first action, `import numba` included")
    times = {"first": [], "cached": []}
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            for runs in times.values():
                output = subprocess.check_output(
                    [sys.executable, "-c", START], env=os.environ | {"NUMBA_CACHE_DIR": cache}
                )
                runs.append([float(x) for x in output.split()])
    for name, runs in times.items():
        imported, total = np.median(runs, axis=0)
        print(f"{name:7} {total:5.2f} s, {total / imported:.1f} times `import numba` ({imported:.2f} s)")


def memory():
    agent, rows = sizing.full_agent(SENSORS, ACTIONS, Config()), sizing.readings(5000, SENSORS, 1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for _ in range(20):
        step_seconds(agent, rows)
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(f"Peak memory is {before >> 10} MiB, and a million steps add {growth} KiB.", end=" ")
    print(f"The agent's state is {agent._buffer.words.nbytes >> 10} KiB.\n")


if __name__ == "__main__":
    if sys.argv[1:] == ["ratios"]:
        beside_the_yardstick()
        sys.exit()
    memory()
    beside_the_yardstick()
    if simd.NARROW == 16:
        print("\nThis processor has AVX-512. With both held to AVX2:", flush=True)
        subprocess.run([sys.executable, __file__, "ratios"], env=os.environ | AVX2, check=True)
    tails()
    start_up()
