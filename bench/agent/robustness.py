"""How Agent fares on its worst seeds, through faults and over long runs, on seeds that tuning never used.

python bench/agent/robustness.py pendulum rewards codes handover endurance
"""

import copy
import sys
from pathlib import Path
from typing import Literal

import gymnasium
import numpy as np
import tasks
import tyro

from oaktd_fast import Agent, Config, compiled, evaluate, train

sys.path.append(str(Path(__file__).parents[2] / "tests"))
import mishaps

FIRST_SEED = 500
REGULATING = Config(gamma=0.9)


def spread(numbers):
    return f"median {np.median(numbers):.2f}, worst {np.max(numbers):.2f}"


def pendulum(first):
    env, returns = gymnasium.make("InvertedPendulum-v5"), []
    for seed in range(first, first + 40):
        agent = Agent(env.observation_space, env.action_space, seed=seed)
        train(agent, env, 50_000, seed)
        returns.append(evaluate(agent, env, 5, seed + 1000).mean())
    print(f"InvertedPendulum-v5: {sum(x >= 950 for x in returns)} of 40 reach 950; the worst has {min(returns):.0f}")


def rewards(first, steps=100_000):
    """The error over the second half of a run, as a multiple of that with plain rewards."""
    changes, ratios = [(1e-3, 0), (0.1, 0), (1e3, 0), (1, -200), (1, 200)], {}
    for seed in range(first, first + 5):
        mishaps.hold_mass(grown := Agent(2, 3, REGULATING, seed), steps, seed)
        plain = mishaps.hold_mass(copy.deepcopy(grown), steps, seed + 1000)
        for scale, offset in changes:
            error = mishaps.hold_mass(copy.deepcopy(grown), steps, seed + 1000, scale, offset)
            ratios.setdefault(f"changed to scale {scale:g}, offset {offset}", []).append(error / plain)
        for offset in (-200, 200):
            mishaps.hold_mass(agent := Agent(2, 3, REGULATING, seed), steps, seed, offset=offset)
            error = mishaps.hold_mass(agent, steps, seed + 1000, offset=offset)
            ratios.setdefault(f"offset {offset} from the start", []).append(error / plain)
    for name, column in ratios.items():
        print(f"Rewards {name}: error over plain, {spread(column)}")


def codes(first):
    ratios = {}
    for seed in range(first, first + 10):
        mishaps.heat_room(grown := Agent(1, 2, REGULATING, seed), 10_000, seed)
        before = mishaps.heat_room(mishaps.frozen(grown), 2000, seed + 1000)
        for code in (-999.0, 0.0, 19.0, 22.0, 85.0):
            for faulty in (10, 1100, 10_000):
                mishaps.heat_room(agent := copy.deepcopy(grown), faulty + 3000, seed + 2000, code, faulty)
                ratios.setdefault(code, []).append(mishaps.heat_room(mishaps.frozen(agent), 2000, seed + 1000) / before)
    for code, column in ratios.items():
        print(f"Error code {code:g}: greedy error after over before, {spread(column)}")


def handover(first):
    for exploring in (False, True):
        peaks = np.array([mishaps.hand_over(seed, exploring).max() for seed in range(first, first + 20)])
        print(f"Hand-over, {exploring=}: peak for 50 °C, {spread(peaks)}; {(peaks > 55).sum()} of 20 pass 55")


def endurance(first):
    """On the compiled copy of CartPole, since Gymnasium's would take twenty times as long."""
    marks = np.arange(100_000, 15_000_001, 100_000)
    for seed in range(first, first + 3):
        agent = Agent(4, 2, seed=seed)
        scores = tasks.run(compiled.handle(agent), tasks.CART_POLE, tasks.NO_NOISE, marks, 10, seed)
        print(f"CartPole, seed {seed}: {(scores < 475).sum()} of {len(marks)} under 475; the worst {scores.min():.0f}")


def main(
    parts: tuple[Literal["pendulum", "rewards", "codes", "handover", "endurance"], ...], /, first_seed: int = FIRST_SEED
):
    for part in parts:
        globals()[part](first_seed)


if __name__ == "__main__":
    tyro.cli(main)
