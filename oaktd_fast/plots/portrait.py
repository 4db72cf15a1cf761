"""What an agent has learnt, over two of its sensors with the others held still."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.agent import Agent
from oaktd_fast.core.view import AgentView
from oaktd_fast.plots.canvas import panels
from oaktd_fast.spaces import as_numbers
from oaktd_fast.support.extras import require
from oaktd_fast.value_agent import ValueAgent

POINTS = 90

Array = NDArray[np.float64]


def _ranges(agent: Agent | ValueAgent) -> Array:
    """A row of low and high for each sensor: as seen, else as declared, else as the centres spread, else NaN."""
    view, centers = AgentView(agent), agent.centers
    if not view.plan.raw:
        return np.column_stack([view["low"], view["high"]])
    if view["middle"].any() or (view["inverse_span"] != 1).any():
        return view["middle"][:, None] + np.outer(1 / view["inverse_span"], (-0.5, 0.5))
    if len(centers):
        return np.column_stack([centers.min(axis=0), centers.max(axis=0)])
    return np.full((centers.shape[1], 2), np.nan)


def _finite(values: Any, name: str, length: int) -> Array:
    array = as_numbers(values, name)
    if array.shape != (length,) or not np.isfinite(array).all():
        raise ValueError(f"{name} must be {length} finite numbers, not {values}")
    return array


class _Plane:
    """A grid of states through `at`, along one or two sensors."""

    def __init__(self, agent: Agent | ValueAgent, sensors: Sequence[int] | None, at: Any, limits: Any) -> None:
        ranges, centers = _ranges(agent), agent.centers
        count = len(ranges)
        self.sensors = list(range(min(count, 2)) if sensors is None else sensors)
        if not 1 <= len(self.sensors) == len(set(self.sensors) & set(range(count))) <= 2:
            raise ValueError(f"--sensors must be one or two different numbers from 0 to {count - 1}, not {sensors}")
        if limits is not None:
            ranges[self.sensors] = _finite(limits, "--limits", 2 * len(self.sensors)).reshape(-1, 2)
            if (np.diff(ranges[self.sensors]) <= 0).any():
                raise ValueError(f"--limits must be a low and a higher high for each sensor, not {limits}")
        if np.isnan(ranges[self.sensors]).any():
            raise ValueError("this agent holds no range for its sensors; give --limits")
        usual = np.median(centers, axis=0) if len(centers) else np.nan_to_num(ranges.mean(axis=1))
        self.at = usual if at is None else _finite(at, "--at", count)
        ranges[ranges[:, 0] == ranges[:, 1]] += (-1, 1)  # a sensor that never moved
        self.ticks = [np.linspace(low, high, POINTS) for low, high in ranges[self.sensors]]
        self.states = np.tile(self.at, (POINTS ** len(self.sensors), 1))
        self.states[:, self.sensors] = np.column_stack([axis.ravel() for axis in np.meshgrid(*self.ticks)])

    def label(self, axes: Any, title: str) -> None:
        axes.set_title(title)
        for name, sensor in zip(("xlabel", "ylabel"), self.sensors, strict=False):
            axes.set(**{name: f"sensor {sensor}"})

    def show(self, axes: Any, title: str, values: Any, **style: Any) -> Any:
        """Draw a number for each state. Return the axis that measures it."""
        self.label(axes, title)
        if len(self.sensors) == 1:
            axes.plot(self.ticks[0], values)
            return axes.yaxis
        mesh = axes.pcolormesh(*self.ticks, np.reshape(values, (POINTS, POINTS)), rasterized=True, **style)
        return axes.figure.colorbar(mesh).ax.yaxis


def _show_policy(axes: Any, plane: _Plane, agent: Agent | ValueAgent, heads: list[int]) -> None:
    count = AgentView(agent).actions.count
    if isinstance(agent, ValueAgent):
        heads = [int(agent.q_values(state).argmax()) for state in plane.states]
    colors = require("matplotlib", "plot").colormaps["cividis"].resampled(count)
    scale = plane.show(axes, "Greedy action", heads, cmap=colors, vmin=-0.5, vmax=count - 0.5)
    shown = range(0, count, -(-count // 10))
    scale.set_ticks(shown, [str(np.round(AgentView(agent).actions.table[index], 3)) for index in shown])


def _show_centers(axes: Any, plane: _Plane, centers: Array) -> None:
    plane.label(axes, f"{len(centers)} centres")
    if len(plane.sensors) == 1:
        axes.eventplot(centers[:, plane.sensors[0]])
        axes.set_yticks([])
    else:
        axes.scatter(*centers[:, plane.sensors].T, s=9)


def _show_relevance(axes: Any, relevance: Array) -> None:
    axes.bar(range(len(relevance)), relevance)
    axes.axhline(1, color="0.4", linewidth=0.8, linestyle="--")
    axes.set(title="Relevance", xlabel="sensor", xticks=range(0, len(relevance), -(-len(relevance) // 16)))


def portrait(
    agent: Agent | ValueAgent, path: Path, sensors: Sequence[int] | None = None, at: Any = None, limits: Any = None
) -> None:
    """The value, the policy, the centres, the interference map and the relevance, as far as the agent has them."""
    if not agent.steps:
        raise ValueError("the agent has learnt nothing yet, so there is nothing to draw")
    plane = _Plane(agent, sensors, at, limits)
    source = AgentView(agent).query(plane.at)[2].astype(np.float64)
    source /= source @ source or 1
    values, heads, spill = [], [], []
    for state in plane.states:
        value, head, phi = AgentView(agent).query(state)
        values.append(value)
        heads.append(head)
        spill.append(phi @ source)
    has_policy = AgentView(agent).can_act
    has_centers, has_relevance = len(agent.centers) > 0, agent.config.features == "attention"
    others = [f"{k} at {x:.3g}" for k, x in enumerate(plane.at) if k not in plane.sensors]
    title = f"{type(agent).__name__} after {agent.steps:,} steps"
    title += f", with sensor {', '.join(others)}" if 0 < len(others) <= 8 else ""
    with panels(path, 2 + has_policy + has_centers + has_relevance, title, size=(4.6, 3.6)) as (_, all_axes):
        axes = iter(all_axes)
        plane.show(next(axes), "Value", values)
        if has_policy:
            _show_policy(next(axes), plane, agent, heads)
        if has_centers:
            _show_centers(next(axes), plane, agent.centers)
        reach, marked = max(np.abs(spill).max(), 1e-12), next(axes)
        plane.show(marked, "Interference: spread of an update at +", spill, cmap="RdBu_r", vmin=-reach, vmax=reach)
        marked.plot(*[*plane.at[plane.sensors], 1][:2], "k+", markersize=10)
        if has_relevance:
            _show_relevance(next(axes), agent.relevance)
