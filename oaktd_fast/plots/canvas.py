"""A figure of panels that ends up in a file. It needs no display, and leaves pyplot's state alone."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oaktd_fast.storage.atomic import write_atomically
from oaktd_fast.support.extras import require

_STYLE = {
    "text.parse_math": False,  # a name with dollar signs in it is not a formula
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "legend.frameon": False,
}


@contextlib.contextmanager
def panels(
    path: str | os.PathLike[str], count: int = 1, title: str = "", size: tuple[float, float] = (5.0, 3.6)
) -> Iterator[tuple[Any, list[Any]]]:
    """A figure and its axes, each of `size` inches. The file's suffix chooses the format."""
    with require("matplotlib", "plot").rc_context(_STYLE):
        columns = 2 if count == 4 else min(count, 3)
        rows = -(-count // columns)
        figure = require("matplotlib.figure", "plot").Figure((size[0] * columns, size[1] * rows), layout="constrained")
        if title:
            figure.suptitle(title)
        yield figure, [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
        image = io.BytesIO()
        figure.savefig(image, format=Path(path).suffix[1:] or "png", dpi=110)
    write_atomically(path, image.getvalue())


def label_steps(axes: Any) -> None:
    axes.set_xlabel("steps")
    axes.xaxis.set_major_formatter(require("matplotlib.ticker", "plot").EngFormatter(sep=""))
    axes.grid(alpha=0.25)


def log_scale(axes: Any) -> None:
    """With plain labels: the usual ones are formulas, which these figures do not parse."""
    ticker = require("matplotlib.ticker", "plot")
    axes.set_yscale("log")
    axes.yaxis.set(major_formatter=ticker.LogFormatter(), minor_formatter=ticker.LogFormatter())
