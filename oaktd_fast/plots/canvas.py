"""A figure of panels that ends up in a file. It needs no display, and leaves pyplot's state alone."""

import contextlib
import io
import os
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.storage.atomic import write_atomically
from oaktd_fast.support.extras import require

_BINS = 2000  # more than a panel has pixels
_MAKER = "oaktd-fast"
_STYLE = {
    "text.parse_math": False,  # a name with dollar signs in it is not a formula
    "text.usetex": False,  # and so, whatever the user's matplotlibrc says, nothing may be written as one
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "legend.frameon": False,
}


@contextlib.contextmanager
def panels(
    path: str | os.PathLike[str], count: int = 1, title: str = "", size: tuple[float, float] = (5.0, 3.6)
) -> Iterator[tuple[Any, list[Any]]]:
    """A figure and its axes, each of `size` inches. With none, that is the figure's size.

    The file's suffix chooses the format.
    """
    with require("matplotlib", "plot").rc_context(_STYLE):
        columns = 2 if count == 4 else min(count, 3) or 1
        rows = -(-count // columns) or 1
        figure = require("matplotlib.figure", "plot").Figure((size[0] * columns, size[1] * rows), layout="constrained")
        if title:
            figure.suptitle(title)
        yield figure, [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
        image, is_png = io.BytesIO(), Path(path).suffix.lower() in ("", ".png")
        figure.savefig(
            image, format=Path(path).suffix[1:] or "png", dpi=110, metadata={"Software": _MAKER} if is_png else None
        )
    write_atomically(path, image.getvalue())


def was_drawn_here(path: str | os.PathLike[str]) -> bool:
    """Whether a file is a PNG from `panels`, and so can be drawn again."""
    with open(path, "rb") as file:
        return b"tEXtSoftware\0" + _MAKER.encode() in file.read(1024)


def label(axes: Any, name: str) -> None:
    axes.set_ylabel(textwrap.fill(name, 18, max_lines=3, placeholder="..."))
    axes.ticklabel_format(useOffset=False)
    axes.grid(alpha=0.25)


def shared_legend(figure: Any) -> None:
    """Under the panels, with each label once."""
    entries = {handle.get_label(): handle for axes in figure.axes for handle in axes.get_legend_handles_labels()[0]}
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=len(entries))


def time_unit(seconds: float) -> tuple[str, float]:
    """The name and length of the unit that suits a duration."""
    units = ("days", 86_400.0), ("hours", 3600.0), ("minutes", 60.0), ("seconds", 1.0)
    return next(((name, size) for name, size in units if seconds >= 3 * size), units[-1])


def thinned(times: NDArray[Any], values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Few enough points to draw. Each bin keeps its extremes and any gap, so that no spike is lost."""
    if len(times) <= 3 * _BINS:
        return times, values
    size = -(-len(times) // _BINS)
    bins = np.r_[values, np.full(-len(times) % size, values[-1])].reshape(-1, size)
    gaps = np.isnan(bins)
    picks = np.where(gaps, np.inf, bins).argmin(1), np.where(gaps, -np.inf, bins).argmax(1), gaps.argmax(1)
    kept = np.unique(np.minimum(np.array(picks) + size * np.arange(len(bins)), len(times) - 1))
    return times[kept], values[kept]


def label_steps(axes: Any) -> None:
    axes.set_xlabel("steps")
    axes.xaxis.set_major_formatter(require("matplotlib.ticker", "plot").EngFormatter(sep=""))
    axes.grid(alpha=0.25)


def log_scale(axes: Any) -> None:
    """With plain labels: the usual ones are formulas, which these figures do not parse."""
    ticker = require("matplotlib.ticker", "plot")
    axes.set_yscale("log")
    axes.yaxis.set(major_formatter=ticker.LogFormatter(), minor_formatter=ticker.LogFormatter())
