"""Making the environment that a command names, and scoring an agent on it."""

import warnings
from typing import Any

import gymnasium
import numpy as np

import oaktd_fast.envs  # noqa: F401 (registers our own environments)
from oaktd_fast.agent import Agent
from oaktd_fast.spaces import describe_actions, describe_observations
from oaktd_fast.training import ENDLESS_STEPS, evaluate, time_limit


def make_env(env_id: str) -> gymnasium.Env[Any, Any]:
    if env_id.count(":") > 1 or env_id.startswith((":", ".")):
        raise ValueError(f"cannot make {env_id}: an id is Name-v0, or module:Name-v0")
    # An error says all that the warnings before it do, so they are shown only on success.
    with warnings.catch_warnings(record=True) as caught:
        try:
            env = gymnasium.make(env_id, disable_env_checker=True)
        except (gymnasium.error.Error, ImportError) as error:
            raise ValueError(f"cannot make {env_id}: {error}") from error
    for warning in caught:
        warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)
    return env


def check_fit(agent: Agent, env: Any, env_id: str) -> None:
    """Refuse an environment whose spaces are not the ones that the agent learnt on."""
    for role, saved, offered in (
        ("observation", agent._observations.description, describe_observations(env.observation_space)),
        ("action", agent._actions.description, describe_actions(env.action_space)),
    ):
        if saved != offered:
            raise ValueError(f"the checkpoint does not fit {env_id}: its {role} space is {saved}, not {offered}")


def _stretches(agent: Agent, env: Any, count: int, seed: int) -> tuple[Any, int]:
    """The reward in each of `count` stretches of steps, and how many episodes ended in them."""
    totals, ended = np.zeros(count), 0
    obs, info = env.reset(seed=seed)
    for step in range(count * ENDLESS_STEPS):
        obs, reward, terminated, truncated, info = env.step(agent.act(obs, mask=info.get("action_mask")))
        totals[step // ENDLESS_STEPS] += float(reward)
        if terminated or truncated:
            ended += 1
            obs, info = env.reset()
    return totals, ended


def score(agent: Agent, env: Any, episodes: int | None, seed: int) -> str:
    """One line on how the greedy policy does.

    With no time limit the score is per stretch of steps, with resets. Where every step costs
    something, the return of an episode would favour a policy that fails at once.
    """
    if time_limit(env) is None:
        scores, ended = _stretches(agent, env, episodes or 10, seed)
        name, extent = f"reward per {ENDLESS_STEPS} steps", f"{len(scores) * ENDLESS_STEPS} steps, {ended} resets"
    else:
        scores = evaluate(agent, env, episodes or 100, seed)
        name, extent = "return", f"{len(scores)} episodes"
    return (
        f"mean {name} {scores.mean():.6g} (median {np.median(scores):.6g}, "
        f"min {scores.min():.6g}, max {scores.max():.6g}; greedy, {extent})"
    )
