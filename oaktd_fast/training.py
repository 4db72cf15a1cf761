"""Training and evaluation on a Gymnasium environment."""

import contextlib
import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.agent import Agent
from oaktd_fast.core.planner_view import Unmasked
from oaktd_fast.core.view import View
from oaktd_fast.planner import Planner
from oaktd_fast.spaces import check_count, environment
from oaktd_fast.spaces.environment import Loan, check_environment, time_limit
from oaktd_fast.support.progress import Progress
from oaktd_fast.support.quitting import quitting
from oaktd_fast.value_agent import ValueAgent

CALLBACK_PERIOD = 1_000
ENDLESS_STEPS = 1_000


class History(NamedTuple):
    """One entry for each episode that ended."""

    steps: NDArray[np.int64]  # of this call, when the episode ended
    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]


def _as_seed(seed: Any) -> int | None:
    if seed is None:
        return None
    check_count("seed", seed, 0)
    return int(seed)  # Gymnasium refuses NumPy's integers


def _check_pair(agent: Any, env: Any) -> None:
    if not hasattr(agent, "act") and not isinstance(agent, Planner):
        advice = "; a Regulator takes setpoints and no rewards, so call its step in a loop, or use a Runner"
        raise ValueError(
            f"agent must be an Agent, a Planner or a ValueAgent, not {agent!r}{advice * hasattr(agent, 'in_charge')}"
        )
    check_environment(env)
    Loan.note_use(env)


def train(
    agent: Agent | Planner | ValueAgent,
    env: Any,
    steps: int,
    seed: int | None = None,
    *,
    callback: Callable[[Any, int], Any] | None = None,
    every: int = CALLBACK_PERIOD,
    progress: bool = False,
    rehearse: int = 0,
) -> History:
    """Let `agent` control `env` for `steps` steps. `seed` is for the environment's first reset.

    `callback(agent, step)` runs after each `every` steps and after the last; returning False stops
    the training. If it uses `env`, training goes on with a new episode. An `action_mask` in the
    environment's info is obeyed. After each step an Agent with a memory makes `rehearse` updates from it.
    """
    check_count("steps", steps, 0)
    check_count("every", every, 1)
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of (agent, step), not {callback!r}")
    seed = _as_seed(seed)
    _check_pair(agent, env)
    check_count("rehearse", rehearse, 0)
    if rehearse and not (isinstance(agent, Agent) and agent.config.memory):
        raise ValueError("rehearse needs an Agent with a memory, such as Config(memory=10_000)")
    episodes: list[tuple[int, float, int, float]] = []  # the step, return, length and terminal reward of each
    loan, advance = Loan(env), environment.step
    calls = Unmasked(agent) if isinstance(agent, Planner) else agent
    with Progress(steps, "step") if progress else contextlib.nullcontext() as bar:
        action, total, began = None, 0.0, 0
        for step in range(1, steps + 1):
            if action is None:
                obs, mask = environment.reset(env, seed if step == 1 else None)
                action, total, began = calls.start(obs, mask=mask), 0.0, step - 1
            obs, reward, terminated, truncated, mask = advance(env, action)
            total += reward
            if terminated or truncated:
                calls.end(obs, reward, terminated, mask=None if terminated else mask)
                action = None
                episodes.append((step, total, step - began, reward if terminated else math.nan))
            else:
                action = calls.step(obs, reward, mask=mask)
            if rehearse:
                cast(Agent, agent).rehearse(rehearse)
            if bar is not None and (step % 200 == 0 or step == steps):
                bar.show(step, f"return {np.mean([row[1] for row in episodes[-10:]]):.1f}" if episodes else "")
            if callback is not None and (step % every == 0 or step == steps):
                with loan.lent():
                    verdict = callback(agent, step)
                if verdict is False or verdict is np.False_:
                    break
                if loan.used:
                    action = None
    ends, returns, lengths, endings = np.array(episodes).reshape(-1, 4).T.copy()
    history = History(ends.astype(np.int64), returns, lengths.astype(np.int64))
    if warning := quitting(history.lengths, returns, endings, View(agent).plan.gamma):
        warnings.warn(warning, stacklevel=2)
    return history


def greedy(agent: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The greedy policy, for an episode's first observation and for the later ones. The agent does not change.

    A Planner carries its plan from step to step, so a copy of it plays.
    """
    if not isinstance(agent, Planner):
        return agent.act, agent.act
    twin = View(agent).copy()
    twin.learning = twin.exploring = False
    calls = Unmasked(twin)
    return calls.start, lambda obs, mask: calls.step(obs, 0.0, mask)


def evaluate(
    agent: Agent | Planner | ValueAgent,
    env: Any,
    episodes: int = 100,
    seed: int | None = None,
    *,
    max_steps: int | None = None,
) -> NDArray[np.float64]:
    """The returns of the greedy policy. The agent does not change.

    An episode is cut at `max_steps`. That is by default the environment's own time limit or, if it
    declares none, 1,000 steps, so that an endless task still ends.
    """
    check_count("episodes", episodes, 1)
    _check_pair(agent, env)
    if max_steps is None:
        max_steps = time_limit(env) or ENDLESS_STEPS
    check_count("max_steps", max_steps, 1)
    seed, returns = _as_seed(seed), np.zeros(episodes)
    first, later = greedy(agent)
    for episode in range(episodes):
        obs, mask = environment.reset(env, seed if episode == 0 else None)
        total = 0.0
        for step in range(max_steps):
            action = (later if step else first)(obs, mask=mask)
            obs, reward, terminated, truncated, mask = environment.step(env, action)
            total += reward
            if terminated or truncated:
                break
        returns[episode] = total
    return returns
