"""Planner beside RLtools' SAC and Agent: the time of a step, and return against steps and CPU seconds.

    python bench/planner/peers.py speed [TASK...]
    python bench/planner/peers.py curves [--seeds 3] [--steps 10000] [TASK...]

SAC needs `pip install rltools` and a C++ compiler, and is fastest with `mkl` and `mkl-include`. It has RLtools'
defaults: two hidden layers of 64, and one batch of 100 a step. All times leave out the environment's own.
"""

import argparse
import contextlib
import copy
import sys
import time

import gymnasium as gym
import numpy as np
import tasks

from oaktd_fast import Agent, Planner, evaluate, train

clock = time.thread_time
MARKS = 500, 1_000, 2_000, 5_000, 10_000, 20_000
EPISODES = 10


class Timed(gym.Wrapper):
    """Adds up the time that the environment takes."""

    seconds = 0.0

    def step(self, action):
        began = clock()
        outcome = self.env.step(action)
        Timed.seconds += clock() - began
        return outcome


def own_time(work) -> float:
    began = clock() - Timed.seconds
    work()
    return clock() - Timed.seconds - began


class Ours:
    def __init__(self, kind, name, seed):
        self.env, self.name, self.action = Timed(tasks.make(name)), name, None
        self.env.reset(seed=seed)
        self.learner = kind(self.env.observation_space, self.env.action_space, seed=seed)

    def learn(self, steps):
        for _ in range(steps):
            if self.action is None:
                self.action = self.learner.start(self.env.reset()[0])
            obs, reward, terminated, truncated, _ = self.env.step(self.action)
            ended = terminated or truncated
            self.action = self.learner.end(obs, reward, terminated) if ended else self.learner.step(obs, reward)

    def score(self):
        return evaluate(self.learner, tasks.make(self.name), EPISODES, tasks.TEST_SEED).mean()


class Sac:
    def __init__(self, name, seed):
        from rltools import SAC

        def make():
            env = tasks.make(name)
            env.reset(seed=seed)
            return Timed(gym.wrappers.RescaleAction(env, np.float32(-1), np.float32(1)))

        with contextlib.redirect_stdout(sys.stderr):
            label = name.replace("-", "_")
            module = SAC(make, enable_evaluation=False, interface_name=label, STEP_LIMIT=MARKS[-1])
        self.state, self.make = module.State(seed), make

    def learn(self, steps):
        for _ in range(steps):
            self.state.step()

    def act(self, obs, mask=None):
        return self.state.action(obs.astype(np.float32))

    def score(self):
        return evaluate(self, self.make(), EPISODES, tasks.TEST_SEED).mean()


def step_times(name: str) -> np.ndarray:
    """Of each of a planner's steps 200 to 2,000, the least of three runs, so that no interruption counts."""
    env, runs = tasks.make(name), []
    new = Planner(env.observation_space, env.action_space)
    for _ in range(3):
        planner, times = copy.copy(new), []
        action = planner.start(env.reset(seed=0)[0])
        for _ in range(2_000):
            obs, reward, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                planner.end(obs, reward, terminated)
                obs = env.reset()[0]
            began = time.perf_counter()
            action = planner.start(obs) if terminated or truncated else planner.step(obs, reward)
            times.append(time.perf_counter() - began)
        runs.append(times[200:])
    return np.min(runs, axis=0)


def speed(names, with_sac) -> None:
    print(f"{'':28}{'Planner µs':>11}{'SAC µs':>8}{'ratio':>7}{'worst/usual':>12}{'KB':>5}")
    for name in names:
        env = tasks.make(name)
        planner = Planner(env.observation_space, env.action_space)
        train(planner, env, 2_000, 0)
        both = [Ours(lambda *_, planner=planner, **__: planner, name, 0), *([Sac(name, 0)] if name in with_sac else [])]
        rounds = [[own_time(lambda one=one: one.learn(200)) / 200 * 1e6 for one in both] for _ in range(8)]
        ours, *theirs = np.median(rounds[1:], axis=0)  # SAC does not learn at first
        peer = f"{theirs[0]:8.0f}{ours / theirs[0]:7.3f}" if theirs else " " * 15
        times, size = step_times(name), planner._buffer.words.nbytes / 1024
        print(f"{name:28}{ours:11.1f}{peer}{times.max() / np.median(times):12.2f}{size:5.0f}", flush=True)


def curves(names, seeds, steps) -> None:
    marks = [mark for mark in MARKS if mark <= steps]
    makers = {"Planner": lambda *a: Ours(Planner, *a), "Agent": lambda *a: Ours(Agent, *a), "SAC": Sac}
    for name in names:
        print(f"{name:28}" + "".join(f"{mark:>18,}" for mark in marks))
        for label, make in makers.items():
            rows = []
            for seed in range(tasks.FIRST_SEED, tasks.FIRST_SEED + seeds):
                learner = make(name, seed)
                stints = np.diff(marks, prepend=0)
                rows.append([(own_time(lambda n=n, one=learner: one.learn(n)), learner.score()) for n in stints])
            seconds, returns = np.median(rows, axis=0).T
            cells = (f"{r:9.1f} ({s:.3f}s)" for r, s in zip(returns, seconds.cumsum(), strict=True))
            print(f"  {label:26}" + "".join(cells), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("speed", "curves"))
    parser.add_argument("names", nargs="*", default=list(tasks.FIVE))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--sac-on", nargs="*", help="for speed: the tasks that SAC runs on, by default all")
    given = parser.parse_args()
    if given.what == "speed":
        speed(given.names, given.names if given.sac_on is None else given.sac_on)
    else:
        curves(given.names, given.seeds, given.steps)
