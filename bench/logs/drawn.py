"""The verdict and the intervals, on logs drawn from plants whose figures are known.

The plants have one to five lags, a slow tail, an inverse response, ringing, or an integrator. The logs are open and
closed loop, of 150 to 60,000 rows, with noise, drift, periodic loads, coarse sensors, late rows,
and a logger that is slower than the controller.
"""

import argparse
import collections
import time
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import optimize, signal

from oaktd_fast.linear.intervals import shows_gain
from oaktd_fast.linear.rows import Stretch
from oaktd_fast.linear.verdict import judge
from oaktd_fast.logs.stretches import split

OPEN = "one step", "one step", "up and down", "several steps", "random"
CLOSED = "setpoint steps", "profile", "one setpoint", "thermostat"
NAMES = {"measured": ["y"], "applied": ["u"], "sensors": []}


class Drawn(NamedTuple):
    kind: str
    plant: str
    oddities: list[str]
    truth: tuple[float, float, float, float]  # the gain, slope, lag and dead time, in seconds
    times: np.ndarray
    measured: np.ndarray
    applied: np.ndarray


def draw_plant(rng, lag):
    """With a gain of 1, or an integrator that takes `lag` to rise by 1."""
    second = lag * 10 ** rng.uniform(-1.5, 0)
    kinds = {
        "one lag": ([1], [lag, 1]),
        "two lags": ([1], np.polymul([lag, 1], [second, 1])),
        "many lags": ([1], np.poly(-rng.uniform(2, 6, rng.integers(3, 6))) * 1.0),
        "slow tail": ([2.2 * lag, 1], np.polymul([3 * lag, 1], np.polymul([lag / 2, 1], [second / 5, 1]))),
        "inverse": ([-0.3 * lag, 1], np.polymul([lag, 1], [lag / 3, 1])),
        "ringing": ([1], [lag**2 / 2, lag * rng.uniform(0.4, 1), 1]),
        "integrator": ([1], np.polymul([lag, 0], [second / 5, 1])),
    }
    name = rng.choice(list(kinds), p=[0.25, 0.33, 0.12, 0.1, 0.05, 0.05, 0.1])
    above, below = kinds[name]
    if name == "many lags":
        below = below / below[-1] * lag ** np.arange(len(below))[::-1]
    above, below = (np.array(each) / lag ** np.arange(len(each))[::-1] for each in (above, below))
    a, b, c, _, _ = signal.cont2discrete(signal.tf2ss(above, below), 1 / lag)
    return str(name), (a, b[:, 0].copy(), c[0].copy(), int(lag * 10 ** rng.uniform(-1.7, 0) * (rng.random() < 0.8)))


@njit
def simulate(a, b, c, delay, script, loads, errors, step, kp, ki, kd, band):
    """`script` is the actuator or, with a gain or a band, the setpoint. The actuator runs from -1 to 1."""
    x, y, u, integral, slope = np.zeros(len(b)), np.zeros(len(script)), script.copy(), 0.0, 0.0
    for k in range(len(script)):
        y[k] = (c * x).sum() + errors[k]
        y[k] = np.rint(y[k] / step) * step
        error = script[k] - y[k]
        if band:
            u[k] = np.sign(error) if abs(error) > band else u[k - 1] * (k > 0)
        elif kp:
            slope += (y[k] - y[max(k - 1, 0)] - slope) / (1 + kd / kp / 5)
            wanted = kp * error + integral - kd * slope
            u[k] = min(max(wanted, -1.0), 1.0)
            integral += ki * error * (u[k] == wanted)
        x = (a * x).sum(axis=1) + b * (loads[k] + (u[k - delay] if k >= delay else 0.0))
    return y, u


def figures(model, lag):
    count = int(30 * lag) + model[-1]
    y, _ = simulate(*model, np.ones(count), np.zeros(count), np.zeros(count), 1e-12, 0.0, 0.0, 0.0, 0.0)
    if y[-1] > 5:
        return np.inf, 1 / lag, np.inf, count - 1 - y[-1] * lag
    early, late = (np.interp(level, np.maximum.accumulate(y), np.arange(count)) for level in (0.2835, 0.6321))
    lag = min(1.5 * (late - early), late)
    return 1.0, 1 / lag, lag, late - lag


def held(rng, count, hold, levels):
    edges = np.cumsum(hold * rng.uniform(0.5, 1.5, len(levels)))
    return np.r_[0, levels][np.searchsorted(edges - 0.6 * edges[0], np.arange(count))]


def draw(seed):
    rng = np.random.default_rng(seed)
    kind, lag = (OPEN + CLOSED)[seed % 9], 10 ** rng.uniform(0.7, 3.2)
    name, model = draw_plant(rng, lag)
    truth = figures(model, lag)
    scale = min(truth[2], 2 * lag) + truth[3]
    lengths = {"one step": (0.4, 10), "up and down": (4, 15), "several steps": (8, 30)}.get(kind, (15, 50))
    count = int(np.clip(scale * np.exp(rng.uniform(*np.log(lengths))), 150, 60_000))
    k, size = np.arange(count), rng.uniform(0.2, 0.6)
    start = max(int(count * rng.uniform(0.02, 0.2)), 3)
    turns = (-1) ** np.arange(2000) * rng.uniform(0.3, 1, 2000)
    script = size * {
        "one step": lambda: 1.0 * (k >= start),
        "up and down": lambda: 1.0 * (k >= start) * (k < (count + start) / 2),
        "several steps": lambda: held(rng, count, max(count / rng.uniform(3, 8), 2), turns),
        "random": lambda: held(rng, count, max(scale * rng.uniform(0.2, 1), 2), rng.choice([-1.0, 1.0], 2000)),
        "setpoint steps": lambda: held(rng, count, count / rng.uniform(2, 7), turns),
        "profile": lambda: np.interp(k, np.linspace(0, count, 8), np.r_[0, 0, np.repeat(turns[:3], 2)]),
        "thermostat": lambda: np.full(count, 0.5),
    }.get(kind, lambda: np.zeros(count))()  # fmt: skip
    oddities = [each for each in ("drift", "load", "periodic", "coarse", "late", "logger") if rng.random() < 0.3]
    strong = 6 if kind in ("one setpoint", "thermostat") else 1
    loads, errors = np.zeros(count), size * 10 ** rng.uniform(-3, -1.3) * rng.normal(size=count)
    if "drift" in oddities:
        wander = np.cumsum(rng.normal(size=count)) / count**0.5 if rng.random() < 0.6 else k / count * rng.normal()
        errors += size * 10 ** rng.uniform(-2, -0.7) * wander
    if "load" in oddities:
        pole = np.exp(-1 / (scale * 10 ** rng.uniform(-1, 1)))
        wander = signal.lfilter([(1 - pole**2) ** 0.5], [1, -pole], rng.normal(size=count))
        loads += strong * size * 10 ** rng.uniform(-2, -0.9) * wander
    if "periodic" in oddities or (kind == "one setpoint" and rng.random() < 0.6):
        wave = np.sin(2 * np.pi * (k / (scale * 10 ** rng.uniform(-0.3, 1.1)) + rng.random()))
        loads += strong * size * 10 ** rng.uniform(-1.7, -0.7) * (wave if rng.random() < 0.5 else np.sign(wave))
    step = size * 10 ** rng.uniform(-2, -0.9) if "coarse" in oddities else 1e-4
    dead = truth[3] + 1
    closed = dead * rng.uniform(1, 3) + scale * rng.uniform(0.05, 0.5)  # Skogestad's rule, detuned
    kp = 1 / (truth[1] * (closed + dead)) * (0.3 if name == "ringing" else 1)
    gains = kp, kp / min(truth[2], 4 * (closed + dead)), kp * dead / 3 * (rng.random() < 0.3), 0.0
    gains = (0.0,) * 4 if kind in OPEN else (0.0, 0.0, 0.0, 0.1 * size) if kind == "thermostat" else gains
    y, u = simulate(*model, script, loads, errors, step, *gains)
    skip, every = count // 5 * (kind in CLOSED and rng.random() < 0.5), 1
    if "logger" in oddities:  # it is not the controller: it is slower, has a probe of its own, and rounds the output
        every = int(np.clip(scale / 15, 1, 5)) if count > 1000 else 1
        y, u = y + size * 10 ** rng.uniform(-3, -1.7) * rng.normal(size=count), (50 * u).round() / 50
    period, gain = 10 ** rng.uniform(-2, 1.5), rng.choice([-1, 1]) * 10 ** rng.uniform(-2, 2)
    times = period * (k + ("late" in oddities) * (rng.random(count) < 0.02) * rng.uniform(0, 0.95, count))
    truth = truth[0] * gain, truth[1] * gain / period, truth[2] * period, truth[3] * period
    columns = times, 20 + 50 * gain * y, (50 + 50 * u).round(2)
    return Drawn(kind, name, oddities, truth, *(column[skip::every] for column in columns))


def least_squares_solves(log):
    """Whether a plain fit of one lag and a dead time, started at the truth, has the gain within 25%."""
    gain, _, lag, dead = log.truth
    u, y, period = log.applied - log.applied[0], log.measured, np.median(np.diff(log.times))
    k = np.arange(len(u))

    def errors(x):
        pole = np.exp(-period / lag / np.exp(x[1]))
        answer = signal.lfilter([0, 1 - pole], [1, -pole], np.interp(k - x[2] * lag / period, k, u))
        return (y - y[0]) / gain - x[0] * answer - x[3]

    return np.isfinite(gain) and abs(optimize.least_squares(errors, [1, 0, dead / lag, 0]).x[0] - 1) < 0.25


def verdict_on(log):
    tables, period = split(log.times, np.c_[log.measured, log.applied], slice(1, 2), None, [])[:2]
    stretches = [Stretch(table[:, :1], table[:, 1:], table[:, :0]) for table in tables]
    return judge(stretches, np.array([100.0]), np.array([2 * np.ptp(log.measured) + 1e-9]), NAMES), period


def main(seeds, verbose):
    tally, worst, began = collections.defaultdict(collections.Counter), 1.0, time.process_time()
    for seed in seeds:
        log = draw(seed)
        verdict, period = verdict_on(log)
        trusted, marks = not verdict.doubts, collections.Counter(logs=1)
        if "step" in log.kind.replace("setpoint steps", "") or log.kind == "up and down":
            marks["solvable"] = bool(least_squares_solves(log))
            marks["solvable and trusted"] = marks["solvable"] and trusted
        remark = verdict.doubts[0][:45] if verdict.doubts else ""
        if verdict.plant:
            found = verdict.plant.measurements[0].estimates[0]
            units = np.array([1, 1 / period, period, period])
            fitted, low, high = (units * each for each in (found.path.figures(), found.lowest, found.highest))
            shown = 0 if shows_gain(found) else 1
            ratio, holds = fitted[shown] / log.truth[shown], (low <= log.truth) & (log.truth <= high + 1e-9)
            if trusted:
                worst = max(worst, ratio, 1 / ratio) if ratio > 0 else np.inf
                marks.update({"trusted": 1, "slope only": shown, "wrong": not 0.5 < ratio < 2})
                marks.update(
                    {"gain or slope held": holds[shown], "lag held": holds[2] or shown, "dead time held": holds[3]}
                )
            ends = np.sort([low[shown], high[shown]] / np.array(log.truth[shown]))
            remark += f" {('gain', 'slope')[shown]} {ratio:.3f} ({ends[0]:.3f} to {ends[1]:.3f}) held {holds * 1}"
            remark += f" fit {verdict.plant.measurements[0].fit:.2f}"
        if verbose and (
            marks["wrong"]
            or (not trusted and log.kind not in ("one setpoint", "thermostat"))
            or (trusted and (not holds[shown] or log.kind == "one setpoint"))
        ):
            print(
                seed,
                log.kind,
                log.plant,
                *log.oddities,
                len(log.times),
                "LS" * marks["solvable"],
                "WRONG" * marks["wrong"],
                remark,
                flush=True,
            )
        for row in log.kind, "all":
            tally[row].update({name: int(count) for name, count in marks.items()})
    columns = (
        "logs",
        "trusted",
        "slope only",
        "wrong",
        "gain or slope held",
        "lag held",
        "dead time held",
        "solvable",
        "solvable and trusted",
    )
    print("| Log |", " | ".join(columns), "|")
    for row in dict.fromkeys([*OPEN, *CLOSED, "all"]):
        print(f"| {row} |", " | ".join(str(tally[row][name]) for name in columns), "|")
    print(f"worst trusted: out by a factor of {worst:.2f}; {(time.process_time() - began) / len(seeds):.2f} s a log")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=20_000, help="the thresholds were chosen on seeds under this")
    parser.add_argument("--logs", type=int, default=900)
    parser.add_argument("--stride", type=int, default=1, help="with 9, all are of the first one's kind")
    parser.add_argument("--verbose", action="store_true", help="list the logs that are refused or missed")
    options = parser.parse_args()
    main(range(options.first, options.first + options.logs * options.stride, options.stride), options.verbose)
