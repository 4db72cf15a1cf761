"""Making the environment that a command names, and scoring an agent on it."""

import ast
import contextlib
import json
import re
from typing import Annotated, Any

import gymnasium
import numpy as np
import tyro

from oaktd_fast.agent import Agent
from oaktd_fast.core.view import View
from oaktd_fast.envs import making
from oaktd_fast.planner import Planner
from oaktd_fast.spaces import Description, describe_actions, describe_observations, environment
from oaktd_fast.training import ENDLESS_STEPS, evaluate, greedy

EnvKwargs = Annotated[tuple[tuple[str, ...], ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="NAME=VALUE")]


def _value(text: str) -> Any:
    """A Python or JSON literal, and otherwise the text itself."""
    for parse in (ast.literal_eval, json.loads, float):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return parse(text)  # type: ignore[operator]
    return text


def make_env(env_id: str, words: EnvKwargs) -> gymnasium.Env[Any, Any]:
    kwargs: dict[str, Any] = {}
    for word in (word for flag in words for word in flag):
        name, equals, text = (part.strip() for part in word.partition("="))
        given = {name: _value(text)} if equals and name.isidentifier() else _value(word)
        if not isinstance(given, dict) or not all(isinstance(key, str) for key in given):
            raise ValueError(f"--env-kwargs takes NAME=VALUE, as in area=1.5, or a JSON object, not {word!r}")
        if given.get(name) == text and re.search(r"[,; ]\s*[A-Za-z_]\w*=", text):
            raise ValueError(
                f"--env-kwargs got {word!r} as one word; put spaces between arguments, or quote text: a='\"b,c=d\"'"
            )
        kwargs |= given
    return making.make(env_id, kwargs, "; --env-kwargs NAME=VALUE gives the environment its arguments")


def _members(space: Description) -> Description:
    """The same choices in another integer type are the same space to an agent."""
    return space if space["type"] == "box" else {key: value for key, value in space.items() if key != "dtype"}


def check_fit(agent: Agent | Planner, env: Any, env_id: str) -> None:
    """Refuse an environment whose spaces are not the ones that the agent learnt on."""
    header = View(agent).header
    for role, saved, offered in (
        ("observation", header["observation_space"], describe_observations(env.observation_space)),
        ("action", header["action_space"], describe_actions(env.action_space)),
    ):
        if _members(saved) != _members(offered):
            raise ValueError(f"the checkpoint does not fit {env_id}: its {role} space is {saved}, not {offered}")


def _stretches(agent: Agent | Planner, env: Any, count: int, seed: int) -> tuple[Any, int]:
    """The reward in each of `count` stretches of steps, and how many episodes ended in them."""
    totals, ended = np.zeros(count), 0
    first, later = greedy(agent)
    (obs, mask), act = environment.reset(env, seed), first
    for step in range(count * ENDLESS_STEPS):
        obs, reward, terminated, truncated, mask = environment.step(env, act(obs, mask=mask))
        act = first if terminated or truncated else later
        totals[step // ENDLESS_STEPS] += reward
        if terminated or truncated:
            ended += 1
            obs, mask = environment.reset(env, None)
    return totals, ended


def score(agent: Agent | Planner, env: Any, episodes: int | None, seed: int) -> str:
    """One line on how the greedy policy does.

    With no time limit the score is per stretch of steps, with resets. Where every step costs
    something, the return of an episode would favour a policy that fails at once.
    """
    if environment.time_limit(env) is None:
        scores, ended = _stretches(agent, env, episodes or 10, seed)
        name, extent = f"reward per {ENDLESS_STEPS} steps", f"{len(scores) * ENDLESS_STEPS} steps, {ended} resets"
    else:
        scores = evaluate(agent, env, episodes or 100, seed)
        name, extent = "return", f"{len(scores)} episodes"
    return (
        f"mean {name} {scores.mean():.6g} (median {np.median(scores):.6g}, "
        f"min {scores.min():.6g}, max {scores.max():.6g}; greedy, {extent})"
    )
