"""The PID's gains on Åström and Hägglund's batch of processes, beside the best PID with Ms of at most 2.

They come from `oaktd fit` on a step test, or from `Regulator.pid()` after that fit. The errors are those after loads.
"""

import argparse
import copy
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "regulator"))
import batch

from oaktd_fast import Regulator
from oaktd_fast.linear.rows import Stretch
from oaktd_fast.logs.fitting import fit
from oaktd_fast.logs.log import Log
from oaktd_fast.logs.preview import pid_control

NAMES = {"measured": ["y"], "applied": ["u"], "sensors": []}


def step_test(process, pace, seed):
    """Up, down and back, over 40 of the process's time scales."""
    applied = 0.1 * np.repeat([0, 1, -1, 0], [4 * pace, 12 * pace, 12 * pace, 12 * pace])
    model = batch.sampled(process, pace)
    state, pipe = np.zeros(len(model[0])), np.zeros(model[-1] + 2)
    measured = [0.5, *(batch._advance(*model, state, pipe, tick, u) for tick, u in enumerate(applied[:-1]))]
    return np.c_[measured + np.random.default_rng(seed).normal(0, batch.NOISE, len(applied)), 0.5 + applied]


def controller(pid):
    control = pid_control(pid, 0.5, 0.0, 1.0)
    return lambda measured, setpoint: control([measured], [setpoint])


def trial(process, pace, seed):
    """The error over the best PID's and the measured Ms, of fit's PID, of the regulator's, and of the regulator."""
    rows = step_test(process, pace, seed)
    result = fit(Regulator(0, 1, 1, start=0.5), Log([Stretch(rows[:, :1], rows[:, 1:], rows[:, :0])], None, NAMES, []))
    if result.verdict.doubts:
        return None
    result.regulator.learning = False
    own = result.regulator.pid()
    makers = lambda: controller(result.pid), lambda: controller(own), lambda: copy.deepcopy(result.regulator).step
    best = batch.run(process, pace, batch.best(process, pace), 8, seed)[0][1::2].sum()
    return [
        (
            batch.run(process, pace, make(), 8, seed)[0][1::2].sum() / best,
            batch.peak_sensitivity(process, pace, make(), 40),
        )
        for make in makers
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paces", type=int, nargs="+", default=[6, 45])
    parser.add_argument("--every", type=int, default=1, help="take only every so many processes")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    print("| Ticks in a tau | Trusted | Control | Error, geometric mean | Worst | Ms, median | Worst |")
    for pace in options.paces:
        processes, results = batch.BATCH[:: options.every], []
        for process in processes:
            results += filter(None, [found := trial(process, pace, options.seed)])
            if options.verbose:
                print(process.name, found and np.round(found, 2).tolist(), flush=True)
        for name, (errors, peaks) in zip(
            ("fit's PID", "`pid()`", "regulator"), np.transpose(results, (1, 2, 0)), strict=True
        ):
            figures = np.exp(np.log(errors).mean()), errors.max(), np.median(peaks), peaks.max()
            print(
                f"| {pace} | {len(results)} of {len(processes)} | {name} |",
                *(f"{x:.2f} |" for x in figures),
                flush=True,
            )
