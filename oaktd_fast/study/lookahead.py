"""`train` and `evaluate` for a ValueAgent on one of the paper's tasks, with no Python in the loop.

The results equal those of the Python loops bit for bit, which a test holds them to.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from oaktd_fast.compiled import _handle
from oaktd_fast.compiled.agent import _call
from oaktd_fast.core.view import View
from oaktd_fast.envs.dynamics import Vector
from oaktd_fast.envs.tasks import Task
from oaktd_fast.kernels.agent import requests as L
from oaktd_fast.value_agent import ValueAgent

_BURST = 10_000  # steps between chances for Ctrl-C


@njit
def _ask(agent: Any, request: int, state: Vector, reward: float) -> int:
    return _call(agent, request, state, reward, None, None)


@njit
def _look_ahead(agent: Any, views: Any, dynamics: Any, state: Vector, flags: int, values: Vector) -> None:
    gamma, result = views
    for action in range(len(values)):
        after, values[action], terminated = dynamics(state, action)
        if not terminated:
            _ask(agent, np.int64(L.QUERY | flags), after, 0.0)
            values[action] += gamma * result[0]


@njit
def _draw(rng: Any, low: Vector, high: Vector, state: Vector) -> None:
    for k in range(len(state)):
        state[k] = low[k] + (high[k] - low[k]) * rng.random()


@njit
def _play(
    agent: Any, views: Any, dynamics: Any, rules: Any, rng: Any, episode: Any, steps: int, learning: bool
) -> float:
    """Take `steps` steps, or, if not learning, finish the episode. Return the sum of the rewards."""
    (starts, noise, limit), (state, values, counters) = rules, episode
    elapsed, action, total = counters[0], counters[1], 0.0
    while steps:
        if action < 0:
            _draw(rng, starts[0], starts[1], state)
            request, reward, elapsed = L.START, 0.0, 0
        else:
            for k in range(len(state) if noise else 0):
                state[k] += noise * (2 * rng.random() - 1)
            after, reward, terminated = dynamics(state, action)
            for k in range(len(state)):
                state[k] = after[k]
            request, steps, elapsed, total = L.STEP, steps - 1, elapsed + 1, total + reward
            if terminated or elapsed == limit:
                action = -1
                if not learning:
                    break
                _ask(agent, L.END | L.TRUNCATED | (L.TERMINATED if terminated else 0), state, reward)
                continue
        _look_ahead(agent, views, dynamics, state, L.LATEST if learning else 0, values)
        if learning:
            action = _ask(agent, request, state, reward)
        else:
            action = 0
            for k in range(len(values)):
                action = k if values[k] > values[action] else action
    counters[0], counters[1] = elapsed, action
    return total


def _player(agent: ValueAgent, task: Task, seed: int, learning: bool) -> Callable[[int], float]:
    view, handle, rng = View(agent), _handle(agent), np.random.default_rng(seed)
    views = agent.config.gamma, view["result"].reshape(1)
    rules = task.starts, task.noise, task.time_limit
    episode = np.zeros(task.starts.shape[1]), view.scratch("outlook"), np.array([0, -1])
    return lambda steps: _play(handle, views, task.dynamics, rules, rng, episode, steps, learning)


def train(
    agent: ValueAgent, task: Task, steps: int, seed: int, callback: Callable[[Any, int], Any], every: int
) -> None:
    play = _player(agent, task, seed, learning=True)
    for start in range(0, steps, every):
        stop = min(start + every, steps)
        for done in range(start, stop, _BURST):
            play(min(_BURST, stop - done))
        callback(agent, stop)


def evaluate(agent: ValueAgent, task: Task, episodes: int, seed: int) -> Vector:
    play = _player(agent, task, seed, learning=False)
    return np.array([play(task.time_limit) for _ in range(episodes)])
