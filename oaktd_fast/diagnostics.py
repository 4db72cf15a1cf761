"""Measures of how an agent generalises. None of them changes the agent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.agent import Agent
from oaktd_fast.core.view import AgentView
from oaktd_fast.spaces import as_numbers
from oaktd_fast.value_agent import ValueAgent

__all__ = ["interference", "overlap", "relevance", "sparsity"]

Array = NDArray[np.float64]


def _check_agent(agent: Any) -> None:
    if not isinstance(agent, Agent | ValueAgent):
        raise ValueError(f"agent must be an Agent or a ValueAgent, not {agent!r}")


def _readings(agent: Agent | ValueAgent, states: Any, name: str = "states") -> Array:
    _check_agent(agent)
    readings = AgentView(agent).observations.flatten_all(states, name)
    if not len(readings):
        raise ValueError(f"{name} must hold at least one observation")
    return readings


def _features(agent: Agent | ValueAgent, *sets: Array) -> list[Array]:
    view = AgentView(AgentView(agent).copy())  # which no other thread steps meanwhile
    return [np.array([view.query(reading)[2].astype(np.float64) for reading in readings]) for readings in sets]


def _weight_change(before: Agent | ValueAgent, after: Agent | ValueAgent) -> Array:
    """What an update did to the fast weights of the features that `before` has, a row for each head."""
    views = AgentView(before), AgentView(after)
    fixed, n = int(views[0]["fixed"]), int(views[0]["n"])
    old, new = (view["theta"][:, : fixed + n] * view["reward_unit"] for view in views)
    # A centre that gave way to another has a new weight, but that is no step on the old one.
    replaced = (np.abs(after.centers[:n] - before.centers) * views[1]["inverse_span"] > 1e-5).any(axis=1)
    change = new - old
    change[:, fixed:][:, replaced] = 0
    return change


def interference(
    agent: Agent | ValueAgent, transition: Sequence[Any], states: Any, targets: Any, *, exact: bool = True
) -> Array:
    """How much `agent.update(*transition)` would raise the squared error of the value at each of `states`.

    `targets` are the true values there. A positive result is interference, and a negative one is
    generalisation. With `exact=False` it is the first-order term, with the features held still.
    Values come from the latest weights, since one update hardly moves the average that queries use.
    """
    readings = _readings(agent, states)
    targets = as_numbers(targets, "targets", (len(readings),))
    if not np.isfinite(targets).all():
        raise ValueError("targets must be finite")
    parts = ("obs", *(["action"] if isinstance(agent, Agent) else []), "reward", "next_obs", "terminated")
    if not isinstance(transition, Sequence) or len(transition) != len(parts):
        raise ValueError(f"transition must be ({', '.join(parts)})")
    agent = AgentView(agent).copy()  # which no other thread steps meanwhile
    updated = AgentView(agent).copy()
    updated.learning = True
    updated.update(*transition)
    change, result = _weight_change(agent, updated), np.empty(len(readings))
    old, new = AgentView(agent), AgentView(updated)
    before, after = (float(view["baseline"] * view["reward_unit"]) for view in (old, new))
    shift = after - before  # of every value alike
    for i, reading in enumerate(readings):
        value, head, phi = old.query(reading, latest=True)
        # (target - value - moved)^2 - (target - value)^2, in a form that does not cancel.
        moved = new.query(reading, latest=True)[0] - value if exact else change[head] @ phi + shift
        result[i] = moved * ((moved if exact else 0.0) - 2 * (targets[i] - value))
    return result


def overlap(agent: Agent | ValueAgent, states: Any, others: Any = None, *, cosine: bool = False) -> Array:
    """phi(s) . phi(t), with a row for each of `states` and a column for each of `others` (by default, `states`).

    `cosine` divides by the two lengths, so that methods can be compared; it is 0 where a state has no features.
    """
    rows = _readings(agent, states)
    sides = _features(agent, rows, rows if others is None else _readings(agent, others, "others"))
    if cosine:
        lengths = [np.linalg.norm(side, axis=1, keepdims=True) for side in sides]
        sides = [side / np.where(length > 0, length, 1) for side, length in zip(sides, lengths, strict=True)]
    return np.einsum("ik,jk->ij", *sides)


def sparsity(agent: Agent | ValueAgent, states: Any, *, threshold: float = 0.01) -> Array:
    """For each state, the share of features that are at most `threshold` times the size of its largest."""
    if not 0 <= as_numbers(threshold, "threshold", ()) < 1:
        raise ValueError(f"threshold must be from 0 to under 1, not {threshold!r}")
    sizes = np.abs(_features(agent, _readings(agent, states))[0])
    if not sizes.shape[1]:
        raise ValueError("the agent has no features yet; let it learn first")
    return (sizes <= threshold * sizes.max(axis=1, keepdims=True)).mean(axis=1)


def relevance(agent: Agent | ValueAgent) -> Array:
    """The learnt weight of each sensor, with a mean of 1. Only attention learns one."""
    _check_agent(agent)
    if agent.config.features != "attention":
        raise ValueError(f"features={agent.config.features!r} learns no relevance; only 'attention' does")
    return agent.relevance
