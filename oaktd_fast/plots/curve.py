"""The learning curve of one run."""

import csv
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from oaktd_fast.plots.canvas import label_steps, panels
from oaktd_fast.spaces import as_numbers

_GROUPS = 40
_MOST_DOTS = 5_000
_LONGEST_LINE = 1 << 16  # characters


def learning_curve(steps: Any, returns: Any, path: str | os.PathLike[str], title: str = "") -> None:
    """Draw each episode's return at the step where it ended, with the median and quartiles of its neighbours."""
    steps = as_numbers(steps, "steps")
    if steps.ndim != 1:
        raise ValueError(f"steps must have one number for each episode, not the shape {steps.shape}")
    returns = as_numbers(returns, "returns", steps.shape)
    with panels(path, title=title, size=(7.0, 4.2)) as (figure, (axes,)):
        label_steps(axes)
        axes.set_ylabel("return while learning")
        if not len(steps):
            axes.text(0.5, 0.5, "no episode ended", ha="center", transform=axes.transAxes)
            return
        stride = -(-len(steps) // _MOST_DOTS)
        axes.plot(steps[::stride], returns[::stride], ".", color="0.6", markersize=3, label="episode")
        groups = np.array_split(np.arange(len(steps)), max(min(_GROUPS, len(steps) // 5), 1))
        at = [steps[group].mean() for group in groups]
        low, median, high = np.transpose([np.percentile(returns[group], (25, 50, 75)) for group in groups])
        axes.plot(at, median, label="median")
        axes.fill_between(at, low, high, alpha=0.3, linewidth=0, label="quartiles")
        figure.legend(loc="outside lower center", ncols=3)


def _lines(file: IO[str]) -> Iterator[str]:
    """So that a large file with no line ends is not read whole."""
    while line := file.readline(_LONGEST_LINE + 1):
        if len(line) > _LONGEST_LINE:
            raise ValueError(f"the next line is longer than {_LONGEST_LINE:,} characters")
        yield line


def read_curve(path: Path) -> tuple[list[float], list[float]]:
    """The steps and returns in the curve.csv that `oaktd train` writes."""
    with open(path, newline="", encoding="utf-8-sig") as file:
        reader = csv.DictReader(_lines(file))
        try:
            if not {"step", "return"} <= set(reader.fieldnames or ()):
                raise ValueError("the first line must name the columns step and return, between commas")
            rows = [(float(row["step"]), float(row["return"])) for row in reader]
        except (ValueError, TypeError, csv.Error) as error:
            raise ValueError(f"{path} is not a learning curve: at line {reader.line_num}, {error}") from error
    return [step for step, _ in rows], [value for _, value in rows]
