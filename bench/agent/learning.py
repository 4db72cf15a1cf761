"""The learning report: greedy returns on stock Gymnasium, on seeds that tuning never used.

python bench/agent/learning.py classic noise capacity methods lander
"""

from typing import Literal

import gymnasium
import joblib
import numpy as np
import tyro

from oaktd_fast import Agent, Config, evaluate, train

FIRST_SEED = 500
CART_POLE, MOUNTAIN_CAR, ACROBOT = "CartPole-v1", "MountainCar-v0", "Acrobot-v1"


class Distracted(gymnasium.ObservationWrapper):
    """Adds four useless sensors after the real ones."""

    def __init__(self, env, kind, seed):
        super().__init__(env)
        self.observation_space = gymnasium.spaces.Box(
            -np.inf, np.inf, (env.observation_space.shape[0] + 4,), np.float64
        )
        self.kind, self.rng, self.noise = kind, np.random.default_rng([seed, 1]), np.zeros(4)

    def observation(self, obs):
        rng = self.rng
        if self.kind == "mixed":
            self.noise = [rng.random(), 100 * rng.normal(), rng.standard_cauchy(), rng.integers(2)]
        elif self.kind == "drifting":
            self.noise = 0.99 * self.noise + rng.normal(size=4)
        else:
            self.noise = rng.random(4) if self.kind == "uniform" else rng.normal(size=4)
        return np.concatenate([obs, self.noise])


def run(task, settings, noise, marks, episodes, seed):
    envs = [gymnasium.make(task) for _ in range(2)]
    env, test = (Distracted(env, noise, 2 * seed + i) for i, env in enumerate(envs)) if noise else envs
    agent, returns = Agent(env.observation_space, env.action_space, Config(**settings), seed), []

    def score(agent, step):
        if step in marks:
            returns.append(evaluate(agent, test, episodes, seed + 1000).mean())

    train(agent, env, marks[-1], seed, callback=score)
    return returns, agent.relevance


def main(
    parts: tuple[Literal["classic", "noise", "capacity", "methods", "lander"], ...] = ("classic",),
    /,
    seeds: int = 10,
    first_seed: int = FIRST_SEED,
    jobs: int = -1,
):
    def report(task, noise=None, marks=(100_000,), episodes=100, **settings):
        every_seed = range(first_seed, first_seed + seeds)
        runs = joblib.Parallel(jobs)(joblib.delayed(run)(task, settings, noise, marks, episodes, s) for s in every_seed)
        returns, relevance = (np.array(column) for column in zip(*runs, strict=True))
        threshold, line = gymnasium.spec(task).reward_threshold, f"{task} {noise or ''} {settings or ''}"
        for mark, column in zip(marks, returns.T, strict=True):
            line += f" | {mark // 1000}k: median {np.median(column):.1f}, worst {column.min():.1f}"
            line += f", {(column >= threshold).sum()}/{seeds} pass" if threshold else ""
        if noise and not settings:
            named = (relevance[:, -4:].max(axis=1) < relevance[:, :-4].min(axis=1)).sum()
            line += (
                f" | useless sensors rank last in {named}/{seeds}; relevance {np.median(relevance, axis=0).round(2)}"
            )
        print(line, flush=True)

    if "classic" in parts:
        for task in (CART_POLE, MOUNTAIN_CAR, ACROBOT):
            report(task, marks=(50_000, 100_000, 500_000))
        report("Pendulum-v1")
    if "noise" in parts:
        for task in (MOUNTAIN_CAR, CART_POLE):
            for noise in ("uniform", "normal", "mixed", "drifting"):
                for settings in ({}, {"attention_rate": 0}, {"features": "kernel"}):
                    report(task, noise, episodes=20, **settings)
    if "capacity" in parts:
        for task in (CART_POLE, MOUNTAIN_CAR, ACROBOT):
            for capacity in (64, 1024, 4096):
                report(task, episodes=30 if task == CART_POLE else 100, capacity=capacity)
    if "methods" in parts:
        for features in ("kernel", "selective", "dropout", "relu", "tiles"):
            report(MOUNTAIN_CAR, features=features)
        report(MOUNTAIN_CAR, dictionary="ald")
    if "lander" in parts:
        report("LunarLander-v3", marks=(250_000, 500_000), episodes=50)


if __name__ == "__main__":
    tyro.cli(main)
