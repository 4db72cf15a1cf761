"""Training and evaluation on a Gymnasium environment."""

import contextlib
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.agent import Agent
from oaktd_fast.value_agent import ValueAgent

CALLBACK_PERIOD = 1_000
ENDLESS_STEPS = 1_000


class History(NamedTuple):
    """One entry for each episode that ended."""

    steps: NDArray[np.int64]  # of this call, when the episode ended
    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]


def check_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or value < least:
        raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}")


def _as_seed(seed: Any) -> int | None:
    if seed is None:
        return None
    check_count("seed", seed, 0)
    return int(seed)  # Gymnasium refuses NumPy's integers


def _progress_bar(steps: int) -> Any:
    from tqdm import tqdm

    return tqdm(total=steps, unit="step")


def train(
    agent: Agent | ValueAgent,
    env: Any,
    steps: int,
    seed: int | None = None,
    *,
    callback: Callable[[Any, int], Any] | None = None,
    every: int = CALLBACK_PERIOD,
    progress: bool = False,
) -> History:
    """Let `agent` control `env` for `steps` steps. `seed` is for the environment's first reset.

    `callback(agent, step)` runs after each `every` steps and after the last; returning False stops
    the training. An `action_mask` in the environment's info is obeyed.
    """
    check_count("steps", steps, 0)
    check_count("every", every, 1)
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of (agent, step), not {callback!r}")
    seed = _as_seed(seed)
    ends: list[int] = []
    returns: list[float] = []
    with _progress_bar(steps) if progress else contextlib.nullcontext() as bar:
        action, total = None, 0.0
        for step in range(1, steps + 1):
            if action is None:
                obs, info = env.reset(seed=seed if step == 1 else None)
                action, total = agent.start(obs, mask=info.get("action_mask")), 0.0
            obs, reward, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                agent.end(obs, reward, terminated, mask=None if terminated else info.get("action_mask"))
                action = None
                ends.append(step)
                returns.append(total + float(reward))
            else:
                action = agent.step(obs, reward, mask=info.get("action_mask"))
                total += float(reward)
            if bar is not None and (step % 200 == 0 or step == steps):
                if returns:
                    bar.set_postfix_str(f"return {np.mean(returns[-10:]):.1f}", refresh=False)
                bar.update(step - bar.n)
            if callback is not None and (step % every == 0 or step == steps):
                verdict = callback(agent, step)
                if verdict is False or verdict is np.False_:
                    break
    at = np.array(ends, np.int64)
    return History(at, np.array(returns), np.diff(at, prepend=0))


def evaluate(
    agent: Agent | ValueAgent, env: Any, episodes: int = 100, seed: int | None = None, *, max_steps: int | None = None
) -> NDArray[np.float64]:
    """The returns of the greedy policy. The agent does not change.

    An episode is cut at `max_steps`. That is by default the environment's own time limit or, if it
    declares none, 1,000 steps, so that an endless task still ends.
    """
    check_count("episodes", episodes, 1)
    if max_steps is None:
        max_steps = time_limit(env) or ENDLESS_STEPS
    check_count("max_steps", max_steps, 1)
    seed, returns = _as_seed(seed), np.zeros(episodes)
    for episode in range(episodes):
        obs, info = env.reset(seed=seed if episode == 0 else None)
        total = 0.0
        for _ in range(max_steps):
            obs, reward, terminated, truncated, info = env.step(agent.act(obs, mask=info.get("action_mask")))
            total += float(reward)
            if terminated or truncated:
                break
        returns[episode] = total
    return returns


def time_limit(env: Any) -> int | None:
    """The limit of the environment's TimeLimit wrapper, which an unregistered environment's spec omits."""
    with contextlib.suppress(AttributeError):
        return int(env.get_wrapper_attr("_max_episode_steps"))
    return None
