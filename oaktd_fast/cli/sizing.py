"""Timing `Agent.step` on this machine, to find the capacity that fits a period."""

import dataclasses
import gc
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.agent import Agent
from oaktd_fast.config import MAX_CAPACITY, Config
from oaktd_fast.core.view import View

STEPS = 5_000


class StepTimes(NamedTuple):
    """In seconds. Each step was timed alone, so each includes one reading of the clock."""

    capacity: int
    centers: int
    p50: float
    p99: float
    p999: float
    max: float
    worst: float  # the slowest step, with the system's interruptions taken out


def readings(count: int, sensors: int, seed: int) -> list[NDArray[np.float32]]:
    return list(np.random.default_rng(seed).random((count, sensors), np.float32))


def full_agent(sensors: int, actions: int, config: Config) -> Agent:
    """An agent in mid-episode, with as many centres as uniform readings will give it."""
    # Few sensors hold few centres at the usual spacing, and a step's cost depends on their number.
    radius = min(config.radius, max(0.25 * config.capacity ** (-1 / max(sensors, 1)), 1e-4))
    agent = Agent(sensors, actions, dataclasses.replace(config, radius=radius))
    agent.start(np.zeros(sensors))
    for obs in readings(2 * config.capacity + 1000, sensors, seed=0):
        agent.step(obs, -1.0)
    return agent


def time_each(step: Callable[[Any, float], Any], rows: Sequence[Any]) -> NDArray[np.float64]:
    """The seconds that each call takes."""
    times, clock, collecting = [0] * len(rows), time.perf_counter_ns, gc.isenabled()
    gc.disable()
    try:
        for i, obs in enumerate(rows):
            start = clock()
            step(obs, -1.0)
            times[i] = clock() - start
    finally:
        if collecting:
            gc.enable()
    return 1e-9 * np.array(times)


def time_replays(agent: Agent, rows: Sequence[Any], repeats: int) -> NDArray[np.float64]:
    """Time the same steps from the same state several times, a row for each.

    A step does the same work every time, so the least of its times is its own cost.
    """
    # The first step pays for bringing its copy into the processor's cache.
    return np.array([time_each(View(agent).copy().step, rows)[1:] for _ in range(repeats)])


def step_times(sensors: int, actions: int, config: Config, steps: int = STEPS) -> StepTimes:
    """Time a full agent on readings that keep it replacing centres."""
    agent = full_agent(sensors, actions, config)
    times = time_replays(agent, readings(steps, sensors, seed=1), repeats=4)
    p50, p99, p999, longest = np.percentile(times, [50, 99, 99.9, 100]).tolist()
    return StepTimes(config.capacity, len(agent.centers), p50, p99, p999, longest, float(times.min(axis=0).max()))


def ladder(sensors: int, actions: int, config: Config, budget: float, limit: int = MAX_CAPACITY) -> Iterator[StepTimes]:
    """Times at capacities that double from 16, up to `limit` or the first whose worst step is over `budget`."""
    capacity = min(16, limit)
    while capacity <= limit:
        times = step_times(
            sensors, actions, dataclasses.replace(config, capacity=capacity), STEPS // (1 + capacity // 4096)
        )
        yield times
        if times.worst > budget:
            return
        capacity *= 2
