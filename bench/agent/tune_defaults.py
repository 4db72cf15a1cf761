"""Search the defaults of Config and the default rule's constants, on compiled plants.

    python bench/agent/tune_defaults.py --generations 30

An evolution strategy moves all settings at once. Each generation uses fresh seeds from 1,000,000
up, far from those that figures are reported on. It prints its mean; copy that into the source.
"""

import dataclasses
import json
from typing import NamedTuple
from unittest import mock

import drives as R
import numpy as np
import tasks as P
import tyro

from oaktd_fast import Agent, Config, compiled
from oaktd_fast.kernels.agent import rehearsal
from oaktd_fast.rules.default import RULE

SETTINGS = {field.name: field.default for field in dataclasses.fields(Config)}
# Weights keep their meaning only under the same gamma, sharpness and additive features, so those are not searched.
FIXED = ("maturity", "margin", "baseline_time", "hat_slope", "line", "caution_time", "slow_period", "pull_growth")
SEARCHED = [
    *("lam", "beta", "alpha", "epsilon", "radius", "attention_rate", "temperature", "averaging"),
    *(name for name in RULE.constants if name not in (*FIXED, *rehearsal.PART.fields)),
]
SHARES = ("lam", "beta", "alpha", "residual", "redundancy", "visit_cap")  # within (0, 1)
MOST_TRACE_CUT = 0.2  # which a short horizon raises to 1
DRIVES = {R.DC: (0.0185, 0.002), R.PMSM: (0.1, 0.1)}  # the mean cost that is good, and a shortfall that matters


class Trial(NamedTuple):
    plant: int
    noise: int
    marks: tuple[int, ...]
    good: float  # a return that leaves nothing to gain
    unit: float  # a shortfall that matters
    seeds: int
    capacity: int = Config.capacity


TRIALS = [
    Trial(P.CART_POLE, P.NO_NOISE, (35_000, 50_000, 100_000), 500, 30, 4),
    Trial(P.CART_POLE, P.NO_NOISE, (70_000, 100_000), 500, 50, 3, capacity=64),
    Trial(P.MOUNTAIN_CAR, P.NO_NOISE, (50_000, 100_000), -97, 6, 2),
    Trial(P.ACROBOT, P.NO_NOISE, (50_000, 100_000), -68, 14, 14),
    Trial(P.PENDULUM, P.NO_NOISE, (100_000,), -150, 50, 2),
    Trial(P.MOUNTAIN_CAR, P.MIXED, (100_000,), -100, 10, 2),
    Trial(P.MOUNTAIN_CAR, P.WALK, (100_000,), -100, 10, 4),
    Trial(P.CART_POLE, P.WALK, (100_000,), 500, 50, 2),
    Trial(P.CART_POLE, P.UNIFORM, (100_000,), 500, 50, 3),
    Trial(P.MOUNTAIN_CAR, P.NORMAL, (100_000,), -100, 10, 1, capacity=1024),
    Trial(P.LANDER, P.NO_NOISE, (300_000, 450_000), 260, 20, 2),
]


def new_agent(settings, sensors, actions, seed, **fixed):
    config = Config(**{name: x for name, x in settings.items() if name in SETTINGS}, **fixed)
    with mock.patch.dict(RULE.constants, {name: x for name, x in settings.items() if name not in SETTINGS}):
        return Agent(sensors, actions, config, seed)


def loss(settings, trial, seed):
    """The shortfall through a logarithm, so that one failed run does not decide, and a misnamed sensor."""
    real, noisy = P.SENSORS[trial.plant], trial.noise != P.NO_NOISE
    agent = new_agent(settings, real + 4 * noisy, P.ACTIONS[trial.plant], seed, capacity=trial.capacity)
    episodes = 6 if trial.plant == P.CART_POLE else 30
    returns = P.run(compiled.handle(agent), trial.plant, trial.noise, np.array(trial.marks), episodes, seed)
    misnamed = noisy and agent.relevance[real:].max() > agent.relevance[:real].min()
    return np.log1p(np.maximum(trial.good - returns, 0) / trial.unit).mean() + 0.6 * misnamed


def drive_loss(settings, drive, seed):
    handle = compiled.handle(new_agent(settings, R.SENSORS[drive], R.ACTIONS[drive], seed, gamma=0.9))
    R.run(handle, drive, R.LEARNING, 50_000, seed)
    (cost, trips), (good, unit) = R.run(handle, drive, R.GREEDY, 10_000, seed + 1), DRIVES[drive]
    return np.log1p(max(cost - good, 0) / unit) + 0.4 * np.log1p(trips)


def losses(settings, seed):
    tasks = [sum(loss(settings, trial, seed + i) for i in range(trial.seeds)) for trial in TRIALS]
    return tasks + [drive_loss(settings, drive, seed) for drive in DRIVES]


def decode(point):
    values = (x / (1 + x) if name in SHARES else x for name, x in zip(SEARCHED, np.exp(point), strict=True))
    settings = {name: float(f"{x:.4g}") for name, x in zip(SEARCHED, values, strict=True)}
    return settings | {"trace_cut": min(settings["trace_cut"], MOST_TRACE_CUT)}


def main(generations: int = 30, pairs: int = 8, spread: float = 0.25, seed: int = 1_000_000, start: str = "{}"):
    """`start` is JSON that overrides the present values."""
    rng, present = np.random.default_rng(seed), SETTINGS | RULE.constants | json.loads(start)
    mean = np.log([present[name] / (1 - present[name]) if name in SHARES else present[name] for name in SEARCHED])
    weights = np.log(pairs + 0.5) - np.log(np.arange(1, pairs + 1))
    for generation in range(generations):
        moves = spread * rng.standard_normal((pairs, len(mean)))
        points = mean + np.concatenate([moves, -moves])
        table = np.array([losses(decode(point), seed + 100 * generation) for point in points])
        better_half = points[np.argsort(table.sum(axis=1))[:pairs]]
        mean += 0.7 * (np.average(better_half, axis=0, weights=weights) - mean)
        print(f"{table.sum(axis=1).mean():.2f}", table.mean(axis=0).round(1), json.dumps(decode(mean)), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
