"""The curves of a study: a panel for each task, and a line with its interval for each method."""

from pathlib import Path

import numpy as np

from oaktd_fast.plots.canvas import label_steps, log_scale, panels
from oaktd_fast.study.store import Group
from oaktd_fast.study.summary import estimate

MAX_PANELS = 60
CURVES = {
    "return": "greedy return",
    "centers": "centres",
    "interference": "interference (mean positive PI)",
    "overlap": "feature overlap (cosine)",
}
_DASHES = ("-", "--", ":", "-.")


def with_curve(groups: list[Group], name: str) -> list[Group]:
    """The groups that have something to show. Tiles have no centres, and interference is optional."""
    measured = [group for group in groups if group.results and name in group.results[0].curves]
    return [group for group in measured if name == "return" or any(any(r.curves[name]) for r in group.results)]


def compare(groups: list[Group], name: str, path: Path) -> None:
    methods = list(dict.fromkeys(group.method for group in groups))  # so that a method has one look in every figure
    groups = with_curve(groups, name)
    tasks = list(dict.fromkeys(group.task for group in groups))
    if len(tasks) > MAX_PANELS:
        raise ValueError(f"a figure holds at most {MAX_PANELS} tasks, not {len(tasks)}")
    counts = sorted({len(group.results) for group in groups})
    seeds = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    title = "One seed" if counts == [1] else f"Interquartile mean of {seeds} seeds, with 95% bootstrap intervals"
    with panels(path, len(tasks), title, size=(5.0, 3.4) if len(tasks) > 1 else (7.0, 4.5)) as (figure, all_axes):
        lines = {}
        for group in groups:
            axes, index = all_axes[tasks.index(group.task)], methods.index(group.method)
            steps, color = group.results[0].curves["step"], f"C{index % 10}"
            iqm, low, high = estimate(np.array([result.curves[name] for result in group.results], np.float64))
            dashes, marker = _DASHES[index // 10 % len(_DASHES)], "osD^v"[index % 5] if len(steps) <= 25 else ""
            (lines[group.method],) = axes.plot(steps, iqm, color=color, linestyle=dashes, marker=marker, markersize=3)
            axes.fill_between(steps, low, high, color=color, alpha=0.2, linewidth=0)
            if name == "interference" and (iqm > 0).any():
                log_scale(axes)
        for task, axes in zip(tasks, all_axes, strict=True):
            axes.set(title=task, ylabel=CURVES[name])
            label_steps(axes)
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=min(len(lines), 4))
