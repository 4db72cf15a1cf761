"""Two ways to teach a Regulator from a trusted log: the log's own rows, and a simulated test before them.

The logs are those of drawn.py. The figure is how far the regulator's step response is from the true gain, at four
times the lag and dead time.
"""

import argparse
from unittest import mock

import numpy as np
from drawn import draw, verdict_on

from oaktd_fast import Regulator
from oaktd_fast.core import regulator_teaching
from oaktd_fast.linear.intervals import shows_gain


def factor(log, verdict, period):
    gain, _, lag, dead_time = log.truth
    regulator = Regulator(0, 100, 2 * np.ptp(log.measured))
    regulator_teaching.teach(regulator, verdict)
    a, b, c, _, pace = regulator.model()
    powers = (np.linalg.matrix_power(a, k) for k in range(int(4 * (lag + dead_time) / period / pace) + 1))
    ratio = (c @ sum(powers) @ b).item() / gain
    return max(ratio, 1 / ratio) if ratio > 0 else np.inf


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=20_000)
    parser.add_argument("--logs", type=int, default=180)
    options, factors = parser.parse_args(), []
    for log in map(draw, range(options.first, options.first + options.logs)):
        verdict, period = verdict_on(log)
        if not verdict.doubts and np.isfinite(log.truth[0]) and shows_gain(verdict.plant.measurements[0].estimates[0]):
            with (
                mock.patch.object(regulator_teaching, "experiment", return_value=[]),
                mock.patch.object(regulator_teaching, "_agrees"),
            ):
                alone = factor(log, verdict, period)
            factors.append((alone, factor(log, verdict, period)))
    print(f"| Of {len(factors)} logs that show the gain | Median factor | Out by over 1.25 | By over 2 | Worst |")
    for name, each in zip(("the log alone", "the test, and then the log"), np.transpose(factors), strict=True):
        print(f"| {name} | {np.median(each):.2f} | {(each > 1.25).sum()} | {(each > 2).sum()} | {each.max():.2f} |")
