"""What learning from an existing controller saves on a DC drive. Needs the `plants` extra."""

import copy

import numpy as np
import tyro
from motor import DC, hysteresis, make

from oaktd_fast import Agent, Config


def shadow(agent, env, steps, seed):
    """The hysteresis controller drives, and the agent learns from it. Return the log."""
    obs, log = env.reset(seed=seed)[0], []
    agent.imitating = True
    agent.start(obs)
    for _ in range(steps):
        action = hysteresis(obs)
        after, reward, tripped, _, _ = env.step(action)
        log.append((obs, action, reward, after, tripped))
        if tripped:
            agent.end(after, reward, applied=action)
            after = env.reset()[0]
            agent.start(after)
        else:
            agent.step(after, reward, applied=action)
        obs = after
    agent.imitating = False
    return log


def take_over(agent, env, steps, seed):
    """The agent drives, exploring and learning. Return its trips, and its reward per 1,000 steps."""
    action, total, trips = agent.start(env.reset(seed=seed)[0]), 0.0, 0
    for _ in range(steps):
        obs, reward, tripped, _, _ = env.step(action)
        total, trips = total + reward, trips + tripped
        if tripped:
            agent.end(obs, reward)
            action = agent.start(env.reset()[0])
        else:
            action = agent.step(obs, reward)
    return trips, 1000 * total / steps


def main(steps: int = 5000, seeds: int = 10):
    """`steps` of the existing controller, and then as many with the agent in charge."""
    env, results = make(DC), {"cold": [], "while it drives": [], "from a log": [], "and not exploring": []}
    for seed in range(500, 500 + seeds):
        cold, live, logged = (Agent(env.observation_space, env.action_space, Config(gamma=0.9), seed) for _ in range(3))
        log = shadow(live, env, steps, seed)
        logged.learn_from(*zip(*log, strict=True), imitate=True)
        careful = copy.deepcopy(logged)
        careful.exploring = False
        for rows, agent in zip(results.values(), (cold, live, logged, careful), strict=True):
            rows.append(take_over(agent, env, steps, seed + 1000))
    print(
        f"Means over {seeds} seeds, for the first {steps:,} steps in charge\nstart              trips  reward per 1,000"
    )
    for name, rows in results.items():
        trips, reward = np.mean(rows, axis=0)
        print(f"{name:17} {trips:6.1f} {reward:8.1f}")


if __name__ == "__main__":
    tyro.cli(main)
