"""What recording adds to a tick: the Runner flat out, with and without `record`, turn about.

The loop's own thread only copies numbers. Another turns them into text, which the process's time includes.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from oaktd_fast import Agent, Regulator
from oaktd_fast.realtime import Runner, Sample

TICKS, ROUNDS = 40_000, 7


def tick_time(learner, readings, record) -> np.ndarray:
    runner = Runner(learner, 1e-6, iter(readings).__next__, id, 0, record=record)
    began = np.array([time.thread_time(), time.process_time()])
    report = runner.run(len(readings))
    assert (report.last_fault or "alarm").startswith("alarm") and not report.unrecorded
    return 1e6 * (np.array([time.thread_time(), time.process_time()]) - began) / len(readings)


def main() -> None:
    rng = np.random.default_rng(0)
    cases = {
        f"Agent, {count} sensors": (Agent(count, 3), [(obs, float(obs[0])) for obs in rng.normal(size=(TICKS, count))])
        for count in (4, 8)
    }
    noise = rng.normal(size=(TICKS, 3, 2))
    cases["Regulator, 1 by 1"] = Regulator(0, 1, 10), [(y, 0.0) for y in noise[:, 0, 0].tolist()]
    cases["Regulator, 2 by 2, baseline"] = (
        Regulator([0, 0], [1, 1], [10, 10]),
        [Sample(y, r, None, u) for y, r, u in noise],
    )
    largest = [Sample(row[:4], row[4:8], row[8:16], row[16:]) for row in rng.normal(size=(TICKS // 4, 20))]
    cases["Regulator, 4 by 4, 8 sensors, baseline"] = Regulator([0] * 4, 1, [10] * 4, sensors=8), largest
    with tempfile.TemporaryDirectory() as folder:
        for name, (learner, readings) in cases.items():
            if isinstance(learner, Regulator):
                learner.manual = 0.5  # these readings do not answer it, so it would soon go to its fallback
            path = Path(folder, f"{name}.csv")
            pairs = [[tick_time(learner, readings, record) for record in (None, path)] for _ in range(ROUNDS)]
            without, recording = np.min(pairs, axis=0)  # the rounds least disturbed by other work
            plain, (loop, both) = without[0], recording - without
            print(f"{name}: a tick takes {plain:.1f} us; recording adds {loop:.1f} to the loop, {both:.1f} in all")


if __name__ == "__main__":
    main()
