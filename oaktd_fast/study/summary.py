"""Interquartile means over seeds with bootstrap intervals, as a table and as CSV."""

import csv
import io
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.study.runner import Result
from oaktd_fast.study.store import Group
from oaktd_fast.support.extras import require

RESAMPLES = 2_000
_HEADINGS = {
    "final_return": "Final return",
    "mean_return": "Over the run",
    "centers": "Centres",
    "interference": "Interference",
    "harm_share": "Harm share",
    "overlap": "Overlap",
}
_WITH_INTERVAL = ("final_return", "mean_return", "harm_share")


class Estimate(NamedTuple):
    iqm: Any
    low: Any
    high: Any


def estimate(samples: NDArray[np.float64]) -> Estimate:
    """The interquartile mean along the first axis, and its 95% percentile interval. One sample has no interval."""
    stats = require("scipy.stats", "study")

    def iqm(values: Any, axis: int) -> Any:
        return stats.trim_mean(values, 0.25, axis=axis)

    middle = iqm(samples, 0)
    if len(samples) < 2:
        return Estimate(middle, middle * math.nan, middle * math.nan)
    batch = max(1_000_000 // samples.size, 1)
    resampled = stats.bootstrap((samples,), iqm, n_resamples=RESAMPLES, batch=batch, method="percentile", rng=0)
    return Estimate(middle, *resampled.confidence_interval)


def measures(result: Result) -> dict[str, float]:
    """One number a measure for a run."""
    curves = result.curves
    means = {name: float(np.mean(curve)) for name, curve in curves.items()}
    found = {"final_return": curves["return"][-1], "mean_return": means["return"], "centers": curves["centers"][-1]}
    if "interference" in curves:
        found |= {name: means[name] for name in ("interference", "overlap", "sparsity")}
        change = means["interference"] + means["benefit"]
        found["harm_share"] = means["interference"] / change if change else 0.0
    return found


def samples(group: Group) -> dict[str, NDArray[np.float64]]:
    """Each measure over a group's runs."""
    rows = [measures(result) for result in group.results]
    return {name: np.array([row[name] for row in rows], np.float64) for name in (rows[0] if rows else ())}


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def as_csv(groups: list[Group]) -> str:
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["task", "method", "measure", "runs", "planned", "iqm", "low", "high", "mean", "sd"])
    for group in groups:
        names, counts = [_as_text(group.task), _as_text(group.method)], [len(group.results), group.planned]
        if not group.results:
            writer.writerow([*names, "final_return", *counts, *[""] * 5])
        for measure, values in samples(group).items():
            numbers = [*estimate(values), values.mean(), values.std(ddof=1) if len(values) > 1 else math.nan]
            writer.writerow([*names, measure, *counts, *("" if math.isnan(x) else f"{x:.6g}" for x in numbers)])
    return file.getvalue()


def _number(x: float) -> str:
    return f"{x:.1f}" if 10 <= abs(x) < 1e6 else f"{x:.2g}"


def _entry(measure: str, values: NDArray[np.float64] | None) -> str:
    if values is None:
        return "-"
    iqm, low, high = estimate(values)
    if measure == "centers":
        return f"{iqm:.0f}"
    interval = f" [{_number(low)}, {_number(high)}]" if measure in _WITH_INTERVAL and len(values) > 1 else ""
    return _number(iqm) + interval


def as_table(groups: list[Group]) -> str:
    """Markdown that also reads well in a terminal."""
    found = [samples(group) for group in groups]
    shown = [measure for measure in _HEADINGS if any(measure in values for values in found)]
    rows = [["Task", "Method", "Runs", *(_HEADINGS[measure] for measure in shown)]]
    for group, values in zip(groups, found, strict=True):
        count = str(group.planned) if len(group.results) == group.planned else f"{len(group.results)}/{group.planned}"
        rows.append([group.task, group.method.replace("|", r"\|"), count, *(_entry(m, values.get(m)) for m in shown)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
