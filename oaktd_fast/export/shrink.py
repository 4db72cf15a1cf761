"""Fitting a trained Agent into less RAM, with fewer centres and weights that are fitted again."""

import bisect
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.agent import Agent
from oaktd_fast.config import settings_of
from oaktd_fast.core.learner import assemble
from oaktd_fast.core.view import AgentView, View
from oaktd_fast.kernels.agent.restore_point import BLANK
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.storage.migrations import VERSION

Numbers = NDArray[np.float64]

_STATES_A_WEIGHT = 50  # to fit on
_CHECKED_STATES = 10_000
_RIDGE = 1e-4  # of the features' mean power. It holds a weight that the states hardly touch to its old value
_BATCH = 1_000
_NEIGHBOURS = 9  # of a centre, with itself
_JITTER = 0.3  # in spacings
_WIDENING = 1.3  # the new radius, in the largest gap that the dropped centres leave
FEWEST_CENTERS = 32  # that the restore point must leave room for. With fewer, even a sound plant is held badly


class Shrunk(NamedTuple):
    """A learner that fits, and what that cost."""

    agent: Any
    changed: int  # greedy actions that are not the original's,
    checked: int  # of this many states among the original's centres, which the fit never saw


def _positions(view: AgentView) -> Numbers:
    """The centres, a row each, in the space where distances are measured."""
    return view["centers"][:, : int(view["n"])].T * view["relevance"]


def _least_redundant(positions: Numbers, count: int) -> tuple[list[int], float]:
    """`count` centres, each the farthest from those before it, and how far from them the farthest of the rest is."""
    kept, gaps = [], np.full(len(positions), np.inf)
    best = int(np.linalg.norm(positions - positions.mean(axis=0), axis=1).argmin())
    for _ in range(count):
        kept.append(best)
        gaps = np.minimum(gaps, np.linalg.norm(positions - positions[best], axis=1))
        gaps[best] = -1
        best = int(gaps.argmax())
    return sorted(kept), float(gaps[best])


def _readings(view: AgentView, count: int, rng: np.random.Generator) -> Numbers:
    """States such as the agent has met: each lies among three centres that are near each other."""
    positions = _positions(view)
    seeds, which = np.unique(rng.integers(len(positions), size=count), return_inverse=True)
    near = np.array([np.linalg.norm(positions - positions[i], axis=1).argsort()[:_NEIGHBOURS] for i in seeds])
    corners = positions[near[which[:, None], rng.integers(near.shape[1], size=(count, 3))]]
    among = np.einsum("ij,ijk->ik", rng.dirichlet([1, 1, 1], count), corners)
    among += rng.normal(size=among.shape) * (_JITTER * view["radius"] / np.sqrt(among.shape[1]))
    return view["low"] + (among / np.maximum(view["relevance"], 1e-3) + 0.5) * (view["high"] - view["low"])


def _closeness(values: Numbers) -> Numbers:
    """1 for a state whose two best actions tie, and towards 0 as one of them leads: only near a tie can it change."""
    lead = np.ptp(np.sort(values, axis=1)[:, -2:], axis=1)
    return 1 / (1 + 3 * lead / (np.median(lead) or 1))


def _features(view: AgentView, readings: Numbers) -> Numbers:
    return np.array([view.query(reading)[2].astype(np.float64) for reading in readings])


def _with_centers(view: AgentView, capacity: int, kept: list[int], **changes: Any) -> Agent:
    """The agent with room for `capacity` centres, and only those in `kept`. Its episode has ended."""
    arrays, fixed = {name: array.copy() for name, array in view.saved().items()}, view.plan.fixed
    columns = {"capacity": kept, "span": [*range(fixed), *(fixed + j for j in kept)]}
    columns |= {f"kept_{size}": places for size, places in columns.items() if view.plan.restores}
    for name, array in arrays.items():
        if (shape := view.plan.rule.fields[name].shape) and shape[-1] in columns:
            room = [(0, 0)] * (array.ndim - 1) + [(0, capacity - len(kept))]
            arrays[name] = np.pad(array[..., columns[str(shape[-1])]], room)
    for name, value in {"n": len(kept), "chained": 0, "action": -1, "trace": 0, **BLANK, **changes}.items():
        arrays[name][...] = value
    header = view.header | {"version": VERSION, "config": view.header["config"] | {"capacity": capacity}}
    return assemble(header, arrays, "the agent")


def without_restore_point(agent: Agent) -> Agent:
    """A copy that has `recovery="relearn"`, and all that was learnt."""
    view, config = View(agent), dataclasses.replace(agent.config, recovery="relearn")
    plan = Plan(view.plan.rule, view.plan.dtype, config, sensors=view.plan.sensors, actions=view.plan.actions)
    arrays = view.saved()
    arrays |= {name: array[tuple(map(slice, plan.saved_shape(name)))] for name, array in arrays.items() if array.ndim}
    return assemble(view.header | {"version": VERSION, "config": settings_of(config)}, arrays, "the agent")


def _refitted(old: AgentView, new: AgentView, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
    """The weights with which `new` comes nearest to the values of `old`, by weighted ridge regression."""
    fixed, size = new.plan.fixed, new.plan.span
    gram, cross = np.zeros((size, size)), np.zeros((size, old.plan.fixed + int(old["n"])))
    for _ in range(0, _STATES_A_WEIGHT * size, _BATCH):
        readings = _readings(old, _BATCH, rng)
        features, originals = _features(new, readings), _features(old, readings)
        weighted = features.T * _closeness(originals @ old["theta_mean"][:, : originals.shape[1]].T) ** 2
        gram += weighted @ features
        cross += weighted @ originals
    fitted = {}
    for name, first in (("theta_mean", 0), ("theta_bar", fixed)):  # which has no fixed features
        own, other = gram[first:, first:], cross[first:, first:]
        ridge = (_RIDGE * own.diagonal().mean() + 1e-30) * np.eye(len(own))
        wanted = other @ old[name][:, : other.shape[1]].T + ridge @ new[name].T
        fitted[name] = np.linalg.solve(own + ridge, wanted).T.astype(new[name].dtype)
    return fitted | {"theta": fitted["theta_mean"]}  # a coarse copy of the latest weights' noise would be a worse start


def _thinned(view: AgentView, capacity: int, rng: np.random.Generator) -> Agent:
    positions = _positions(view)
    kept, gap = _least_redundant(positions, capacity)
    spacing = [np.linalg.norm(np.delete(positions[kept], j, 0) - positions[i], axis=1) for j, i in enumerate(kept)]
    # Features are as wide as the radius, so it must grow with the gaps.
    radius = max(_WIDENING * gap, float(view["radius"]))
    smaller = _with_centers(view, capacity, kept, radius=radius, spacing=[s.min(initial=1e15) ** 2 for s in spacing])
    weights = _refitted(view, AgentView(smaller), rng)
    return AgentView(smaller).copy(**weights, slow_norm=np.array(np.linalg.norm(weights["theta_bar"]), np.float64))


def most_centers(kind: str, present: int, ram: int, needs: Callable[[int], int]) -> int:
    """The largest capacity, up to the `present` one, that `needs` at most `ram` bytes."""
    if capacity := bisect.bisect_right(range(1, present + 1), ram, key=needs):
        return capacity
    raise ValueError(f"this {kind} cannot fit in {ram:,} bytes of RAM: even with one centre it needs {needs(1):,}")


def shrink(agent: Agent, ram: int, needs: Callable[[int], int]) -> Shrunk:
    """`agent` with the largest capacity that `needs` at most `ram` bytes. It may be `agent` itself."""
    view, rng = AgentView(View(agent).copy()), np.random.default_rng(0)
    if (capacity := most_centers("agent", view.plan.capacity, ram, needs)) == view.plan.capacity:
        return Shrunk(agent, 0, 0)
    if capacity >= view["n"]:
        return Shrunk(_with_centers(view, capacity, list(range(view["n"]))), 0, 0)
    smaller = _thinned(view, capacity, rng)
    thin = AgentView(smaller)
    changed = sum(view.query(state)[1] != thin.query(state)[1] for state in _readings(view, _CHECKED_STATES, rng))
    return Shrunk(smaller, changed, _CHECKED_STATES)
