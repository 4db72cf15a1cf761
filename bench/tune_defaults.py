"""Search the defaults of Config and the default rule's constants, on compiled plants.

    python bench/tune_defaults.py --generations 30

An evolution strategy moves all settings at once. Each generation uses fresh seeds from 1,000,000
up, far from those that figures are reported on. It prints its mean; copy that into the source.
"""

import dataclasses
import json
from typing import NamedTuple
from unittest import mock

import numpy as np
import plants as P
import tyro

from oaktd_fast import Agent, Config, compiled
from oaktd_fast.kernels import rehearsal
from oaktd_fast.rules.default import RULE

SETTINGS = {field.name: field.default for field in dataclasses.fields(Config)}
FIXED = ("maturity", "margin", "radius_relax", "baseline_time", *rehearsal.PART.fields)
SEARCHED = [
    *("gamma", "lam", "beta", "alpha", "epsilon", "radius", "sharpness"),
    *("attention_rate", "additive", "temperature", "averaging"),
    *(name for name in RULE.constants if name not in FIXED),
]
SHARES = ("gamma", "lam", "beta", "alpha", "residual", "trace_cut", "redundancy", "visit_cap")  # within (0, 1)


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


def returns(settings, trial, seed):
    config = Config(**{name: x for name, x in settings.items() if name in SETTINGS}, capacity=trial.capacity)
    sensors = P.SENSORS[trial.plant] + 4 * (trial.noise != P.NO_NOISE)
    with mock.patch.dict(RULE.constants, {name: x for name, x in settings.items() if name not in SETTINGS}):
        agent = Agent(sensors, P.ACTIONS[trial.plant], config, seed)
    episodes = 6 if trial.plant == P.CART_POLE else 30
    return P.run(compiled.handle(agent), trial.plant, trial.noise, np.array(trial.marks), episodes, seed)


def losses(settings, seed):
    """For each trial, its shortfalls through a logarithm, so that one failed run does not decide."""
    return [
        sum(
            np.log1p(np.maximum(trial.good - returns(settings, trial, seed + i), 0) / trial.unit).mean()
            for i in range(trial.seeds)
        )
        for trial in TRIALS
    ]


def decode(point):
    values = (x / (1 + x) if name in SHARES else x for name, x in zip(SEARCHED, np.exp(point), strict=True))
    return {name: float(f"{x:.4g}") for name, x in zip(SEARCHED, values, strict=True)}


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
