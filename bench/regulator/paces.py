"""Regulator on the batch of 133 processes at three sampling rates, beside the best PID with Ms of at most 2.

    python bench/regulator/paces.py
    python bench/regulator/paces.py --paces 5 --every 5
    python bench/regulator/paces.py --picture docs/images/robustness.png

It runs 24 holds, and counts from the 12th. Then learning stops, Ms is measured, and the plant's gain rises 1.7 times.
The defaults were tuned on seeds below 20,000.
"""

import copy
import json
from pathlib import Path

import batch
import numpy as np
import tyro
from joblib import Parallel, delayed

from oaktd_fast import Regulator

HOLDS, FIRST_HOLD, FIRST_SEED, GAIN = 24, 11, 40_000, 1.7


def geometric_mean(values):
    return np.exp(np.log(values).mean())


def learn(process, pace, seed, behind, **settings):
    """The regulator, its error and travel over the best PID's, and whether it left the range."""
    regulator = Regulator(**{"low": 0, "high": 1, "span": 1, "start": 0.5, "seed": seed} | settings)
    amigo = batch.amigo(process, pace, 0.5)
    control = (
        (lambda y, setpoint: regulator.step(y, setpoint, baseline=amigo(y, setpoint))) if behind else regulator.step
    )
    *own, furthest = batch.run(process, pace, control, HOLDS, seed)
    *best, _ = batch.run(process, pace, batch.best(process, pace), HOLDS, seed)
    error, travel = (
        ours[FIRST_HOLD:].sum() / theirs[FIRST_HOLD:].sum() for ours, theirs in zip(own, best, strict=True)
    )
    return regulator, error, travel, furthest > 0.5


def frozen(regulator):
    twin = copy.deepcopy(regulator)
    twin.learning = False
    twin.reset()
    return twin


def settles(process, pace, regulator):
    """Whether the loop comes to rest after a step of the setpoint, with more gain than it learnt."""
    model, twin, y, errors = batch.sampled(process, pace), frozen(regulator), 0.5, []
    x, pipe = np.zeros(len(model[0])), np.zeros(model[-1] + 2)
    for tick in range(round(150 * pace)):
        y = batch._advance(*model, x, pipe, tick, GAIN * (twin.step(y, 0.6, applied=None if tick else 0.5) - 0.5))
        errors.append(abs(y - 0.6))
    return max(errors[-round(10 * pace) :]) < 0.01


def trial(process, pace, seed, behind):
    regulator, *figures = learn(process, pace, seed, behind)
    if behind:
        return *figures, np.nan, np.nan, np.nan
    peak = batch.peak_sensitivity(process, pace, frozen(regulator).step)
    said = regulator.margins().sensitivity if regulator.in_charge else np.inf
    return *figures, peak, abs(said / peak - 1), settles(process, pace, regulator)


def table(paces, every, jobs):
    print(
        "pace start   runs  error: mean worst over 1.4  travel: mean worst  left range  Ms: median worst over 2.2",
        end="",
    )
    print("  margins() off by over 15%  unsettled")
    for pace in paces:
        processes = batch.BATCH[:: every or (1 if pace <= 5 else 5)]
        for behind in (True, False):
            runs = (delayed(trial)(process, pace, FIRST_SEED + k, behind) for k, process in enumerate(processes))
            error, travel, left, peak, off, settled = np.transpose(Parallel(jobs)(runs))
            line = f"{pace:4} {'behind' if behind else 'alone':6} {len(error):5} {geometric_mean(error):12.3f}"
            line += f" {error.max():5.2f} {(error > 1.4).sum():8} {geometric_mean(travel):13.2f} {travel.max():5.2f}"
            line += f" {left.sum():11.0f}"
            if not behind:
                line += f" {np.median(peak):11.2f} {peak.max():5.2f} {(peak > 2.2).sum():8} {(off > 0.15).sum():26}"
                line += f" {(settled == 0).sum():10}"
            print(line, flush=True)


def spans(pace=5):
    for span in (0.1, 1, 10):
        runs = [learn(p, pace, FIRST_SEED + k, False, span=span)[1:] for k, p in enumerate(batch.BATCH[::5])]
        error, _, left = np.transpose(runs)
        print(f"span {span}: error {geometric_mean(error):.3f}, worst {error.max():.2f}, {left.sum():.0f} out of range")


def price_of_robustness(path, pace=5):
    """Error against measured Ms, for the regulator under each bound, and for the best PID with its gain scaled."""
    from matplotlib.figure import Figure

    processes, gains = batch.BATCH[::5], json.loads(batch.GAINS_FILE.read_text())

    def of_regulator(bound, process, seed):
        regulator, error, *_ = learn(process, pace, seed, False, sensitivity=bound)
        return batch.peak_sensitivity(process, pace, frozen(regulator).step), error

    def of_pid(strength, process, seed):
        scaled, best = (batch.pid(process, pace, gains[process.name], each) for each in (strength, 1))
        own, theirs = (batch.run(process, pace, each, HOLDS, seed)[0][FIRST_HOLD:].sum() for each in (scaled, best))
        return batch.peak_sensitivity(
            process, pace, batch.pid(process, pace, gains[process.name], strength)
        ), own / theirs

    axes = (figure := Figure(figsize=(6, 3.6), layout="constrained")).subplots()
    for label, measure, values in (
        ("Regulator, with sensitivity from 1.3 to 4", of_regulator, (1.3, 1.5, 1.75, 2, 2.5, 3, 4)),
        ("The best PID at Ms 2, with its gain scaled", of_pid, (0.45, 0.6, 0.8, 1, 1.15, 1.3)),
    ):
        rows = [np.transpose([measure(value, p, FIRST_SEED + k) for k, p in enumerate(processes)]) for value in values]
        points = [(np.median(peaks), geometric_mean(errors)) for peaks, errors in rows]
        print(label, np.round(points, 2).tolist())
        axes.plot(*np.transpose(points), "o-", label=label)
    axes.set(xlabel="Measured peak sensitivity, Ms", ylabel="Error over the best PID's")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def main(paces: tuple[int, ...] = (5, 50, 500), every: int = 0, jobs: int = -1, picture: Path | None = None):
    if picture:
        return price_of_robustness(picture)
    table(paces, every, jobs)
    spans()


if __name__ == "__main__":
    tyro.cli(main)
