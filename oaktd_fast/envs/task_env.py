"""A task as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from oaktd_fast.envs.dynamics import Vector
from oaktd_fast.envs.tasks import task_named


class TaskEnv(gymnasium.Env[Vector, Any]):
    """One of the paper's tasks. The observation is the whole state, in float64."""

    def __init__(self, task: str, render_mode: None = None) -> None:
        if render_mode is not None:
            raise ValueError(f"{task} does not render, so render_mode must be None, not {render_mode!r}")
        self._task = task_named(task)
        self._state: Vector | None = None
        self.observation_space = gymnasium.spaces.Box(self._task.bounds[0], self._task.bounds[1], dtype=np.float64)
        self.action_space = gymnasium.spaces.Discrete(self._task.actions)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        low, high = self._task.starts
        self._state = state = low + (high - low) * self.np_random.random(len(low))
        return state.copy(), {}

    def step(self, action: Any) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        task, state = self._task, self._state
        if state is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        action = task.check_action(action)
        if task.noise:
            state = state + task.noise * (2 * self.np_random.random(len(state)) - 1)
        self._state, reward, terminated = task.dynamics(state, action)
        return self._state.copy(), reward, terminated, False, {}
