"""The paper's four tasks: their dynamics, starts, bounds and the research group's settings."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from oaktd_fast.config import Config, config_from
from oaktd_fast.envs import dynamics
from oaktd_fast.envs.dynamics import Outcome, Vector
from oaktd_fast.spaces import as_numbers

# The group gives the discount and the schedules for Acrobot only, so all four tasks borrow them.
_GROUP_SETTINGS = {
    "sigma": 0.1,
    "sigma_d": 1.0,
    "mu2": 1.96,
    "gamma": 0.999,
    "alpha": 0.05,
    "alpha_decay": 0.99999,
    "beta": 0.01,
    "beta_decay": 0.999999,
    "epsilon": 1.0,
    "epsilon_decay": 0.9999,
}


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    dynamics: Callable[[Vector, int], Outcome]
    actions: int
    bounds: Vector  # a row of lows and a row of highs
    starts: Vector  # likewise; an episode starts uniformly between them
    time_limit: int
    mu1: float
    noise: float = 0.0  # each sensor is moved uniformly by up to this much at each step

    def check_action(self, action: Any) -> int:
        if not (type(action) is int and 0 <= action < self.actions):
            number = float(as_numbers(action, "action", ()))
            if number not in range(self.actions):
                raise ValueError(f"action must be a whole number from 0 to {self.actions - 1}, not {action!r}")
            return int(number)
        return action

    def model(self, state: Any, action: Any) -> Outcome:
        """(next_state, reward, terminated), without the task's noise."""
        state = np.array(as_numbers(state, "state", self.bounds.shape[1:]))
        if not math.isfinite(sum(state.tolist())):
            raise ValueError(f"state must be finite, not {state}")
        return self.dynamics(state, self.check_action(action))

    def config(self, settings: Mapping[str, Any]) -> Config:
        """The group's settings under those given. `rule="adaptive"` starts from `Config()` instead."""
        if settings.get("rule", "paper") != "paper":
            return config_from(settings)
        return Config.paper(**{**_GROUP_SETTINGS, "mu1": self.mu1, **settings})

    def __reduce__(self) -> tuple[Any, ...]:
        return task_named, (self.name,)


def _around_zero(*sizes: float) -> Vector:
    return np.array([np.negative(sizes), sizes])


TASKS = {
    task.name: task
    for task in (
        Task(
            "PaperMountainCar-v0",
            dynamics.mountain_car,
            actions=3,
            bounds=np.array([[-1.2, -0.07], [0.6, 0.07]]),
            starts=np.array([[-0.6, 0.0], [-0.4, 0.0]]),
            time_limit=1000,
            mu1=0.01,
        ),
        Task(
            "PaperAcrobot-v0",
            dynamics.acrobot,
            actions=3,
            bounds=math.pi * _around_zero(2, 2, 4, 9),
            starts=np.zeros((2, 4)),
            time_limit=300,
            mu1=0.09,
        ),
        Task(
            "PaperCartPole-v0",
            dynamics.cart_pole,
            actions=2,
            bounds=_around_zero(4.8, math.inf, math.radians(24), math.inf),  # infinite, so states are not scaled
            starts=_around_zero(0.05, 0.05, 0.05, 0.05),
            time_limit=500,
            mu1=0.09,
        ),
        Task(
            "PuddleWorld-v0",
            dynamics.puddle_world,
            actions=5,
            bounds=np.array([[0.0, 0.0], [1.0, 1.0]]),
            starts=np.array([[0.2, 0.4], [0.2, 0.4]]),
            time_limit=500,
            mu1=0.01,
            noise=0.025,
        ),
    )
}


def task_named(name: str) -> Task:
    if not isinstance(name, str) or name not in TASKS:
        raise ValueError(f"there is no model of {name!r}; the paper's tasks are {', '.join(TASKS)}")
    return TASKS[name]
