"""The paper's four tasks. Importing this registers them with Gymnasium."""

from typing import Any

import gymnasium

from oaktd_fast.envs.tasks import TASKS, task_named
from oaktd_fast.value_agent import Model, ValueAgent

__all__ = ["PAPER_TASKS", "paper_learner", "paper_model"]

PAPER_TASKS = tuple(TASKS)

for _task in TASKS.values():
    gymnasium.register(
        _task.name, "oaktd_fast.envs.task_env:TaskEnv", max_episode_steps=_task.time_limit, kwargs={"task": _task.name}
    )


def paper_model(task: str) -> Model:
    """The model `(state, action) -> (next_state, reward, terminated)` of one of `PAPER_TASKS`."""
    return task_named(task).model


def paper_learner(task: str, seed: int | None = 0, **settings: Any) -> tuple[ValueAgent, gymnasium.Env[Any, Any]]:
    """The paper's learner for one of `PAPER_TASKS`, and its environment. `settings` replace the group's."""
    config, env = task_named(task).config(settings), gymnasium.make(task)
    return ValueAgent(env.observation_space, config, seed, model=paper_model(task), action_space=env.action_space), env
