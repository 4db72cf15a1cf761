"""`oaktd fit`."""

import contextlib
import functools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tyro

from oaktd_fast.cli.regulator_flags import NO_OPTIONS, Numbers, Options
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.logs.fitting import fit
from oaktd_fast.logs.log import Ranges, read_log
from oaktd_fast.logs.report import report
from oaktd_fast.plots.canvas import was_drawn_here
from oaktd_fast.plots.responses import fit_picture
from oaktd_fast.regulator import Regulator
from oaktd_fast.storage.atomic import check_writable
from oaktd_fast.support.extras import MissingExtra
from oaktd_fast.support.names import MAX_LENGTH

# A tuple for each use of the flag. Otherwise only the last would count, and a column would be dropped silently.
Columns = Annotated[tuple[tuple[str, ...], ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="COL...")]


def _each(flag: str, given: tuple[tuple[Any, ...], ...], columns: Sequence[str]) -> Any:
    """As Regulator takes it: a plain number for a lone column, and None for a flag that was not given."""
    numbers = sum(given, ())
    if len(numbers) not in (0, 1, len(columns)):
        raise ValueError(f"--{flag} has {len(numbers)} numbers; give one, or one for each of {', '.join(columns)}")
    return None if not numbers else numbers[0] if len(columns) == 1 else list(numbers) * (len(columns) // len(numbers))


def _never_ran(path: Path) -> bool:
    """Whether a file is a Regulator that has never been stepped, and so holds nothing that a log cannot give again."""
    with contextlib.suppress(ValueError):
        return not RegulatorView(Regulator.load(path)).read("started")["started"]
    return False


def _check_targets(logs: Sequence[Path], out: Path, picture: Path, overwrite: bool) -> None:
    for path, is_spare, what in (
        (out, _never_ran, "a fit that was never used"),
        (picture, was_drawn_here, "a fit's picture"),
    ):
        if not path.is_file():
            continue
        if any(log.exists() and path.samefile(log) for log in logs):
            raise ValueError(f"--out would replace the log, {path}; choose another name")
        if not overwrite and path.stat().st_size and not is_spare(path):
            raise ValueError(f"{path} exists, and is not {what}; add --overwrite, or choose another --out")


def run(
    logs: Annotated[tuple[Path, ...], tyro.conf.arg(metavar="LOG...")],
    /,
    measured: Columns,
    applied: Columns,
    low: Numbers,
    high: Numbers,
    span: Numbers,
    out: Annotated[Path, tyro.conf.arg(metavar="FILE")],
    sensors: Columns = (),
    time: Annotated[str | None, tyro.conf.arg(metavar="COL")] = None,
    period: Annotated[float | None, tyro.conf.arg(metavar="SECONDS")] = None,
    before: Numbers = (),
    regulator: Options = NO_OPTIONS,
    overwrite: bool = False,
) -> None:
    """Fit a model to a log, say how far to trust it, and make a Regulator and a PID from it.

    Args:
        logs: CSV, a workbook, or lines of name=value. Several files are joined by time.
        measured: The columns to hold at setpoints, by name or number. This and the next four are required.
        applied: The columns of the actuators. In each row, the measurements were read and then these were written.
        low: The actuators' lowest output: one number, or one for each.
        high: Their highest.
        span: The width of the measurements' working range.
        out: The checkpoint to write. A picture goes beside it.
        sensors: The columns of further readings, such as a flow or a load.
        time: The column of time stamps, or '' for none. By default, one that is named like a time.
        period: The period that the regulator will run at. By default, the log's own.
        before: The outputs at which the plant rested before the log, if its first row already has a step.
        overwrite: Replace a checkpoint that has been used, or any other file in the way.
    """
    required = {"--measured": measured, "--applied": applied, "--low": low, "--high": high, "--span": span}
    for flag, given in ({"a log": logs} | required).items():
        if not any(given):
            raise ValueError(f"{flag} is required" + ", with at least one value" * (flag in required))
    readings, outputs, others = sum(measured, ()), sum(applied, ()), sum(sensors, ())
    if period is not None and not 0 < period < 1e9:
        raise ValueError(f"--period must be a positive number of seconds, not {period}")
    if len(ends := sum(regulator.limits, ())) not in (0, 2, 2 * len(readings)):
        raise ValueError(f"--limits has {len(ends)} numbers; give a lowest and a highest, or a pair a measurement")
    if (rested_at := _each("before", before, outputs)) is not None and not np.isfinite(rested_at).all():
        raise ValueError(f"--before must be finite, not {rested_at}")
    blank = Regulator(
        _each("low", low, outputs),
        _each("high", high, outputs),
        _each("span", span, readings),
        **regulator.arguments(functools.partial(_each, columns=outputs), functools.partial(_each, columns=readings)),
        sensors=len(others),
    )
    picture = out.with_name(out.name + ".png") if out.suffix.lower() == ".png" else out.with_suffix(".png")
    _check_targets(logs, out, picture, overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)
    check_writable(out)

    view = RegulatorView(blank)
    log = read_log(logs, readings, outputs, others, time, period, Ranges(view.low, view.high, view.span, view["turn"]))
    blank.period = log.period and float(f"{log.period:.4g}")  # as the report gives it
    try:
        blank.names = {kind: [name[:MAX_LENGTH] for name in names] for kind, names in log.names.items() if names}
    except ValueError as error:
        log.notes.append(f"the columns' names are not saved: {error}")
    result = fit(blank, log, rested_at)
    _check_targets(logs, out, picture, overwrite)  # a loop may have saved there meanwhile
    result.regulator.save(out)
    print(*report(log, result), f"wrote {out}", sep="\n", flush=True)
    try:
        fit_picture(result, log, picture)
        print(f"wrote {picture}")
    except MissingExtra as error:
        print(f"no picture: {error}", file=sys.stderr)
