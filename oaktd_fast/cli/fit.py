"""`oaktd fit`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tyro

from oaktd_fast.logs import excerpt
from oaktd_fast.logs.fitting import Fit, fit
from oaktd_fast.logs.log import Log, read_log
from oaktd_fast.logs.responses import duration, step_responses
from oaktd_fast.plots.responses import fit_picture
from oaktd_fast.regulator import Regulator
from oaktd_fast.storage.atomic import check_writable
from oaktd_fast.support.extras import MissingExtra
from oaktd_fast.support.names import MAX_LENGTH

# A tuple for each use of the flag. Otherwise only the last would count, and a column would be dropped silently.
Columns = Annotated[tuple[tuple[str, ...], ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="COL...")]
Numbers = Annotated[tuple[tuple[float, ...], ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="X...")]


def _each(flag: str, given: Numbers, columns: Sequence[str]) -> Any:
    """As Regulator takes it: a plain number for a lone column, and None for a flag that was not given."""
    numbers = sum(given, ())
    if len(numbers) not in (0, 1, len(columns)):
        raise ValueError(f"{flag} has {len(numbers)} numbers; give one, or one for each of {', '.join(columns)}")
    return None if not numbers else numbers[0] if len(columns) == 1 else np.resize(numbers, len(columns)).tolist()


def _table(rows: list[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _report(log: Log, result: Fit) -> Iterator[str]:
    count, measured, applied = len(log.stretches), log.names["measured"], log.names["applied"]
    pace = f" of {log.period:.4g} s" if log.period else ""
    yield f"log: {excerpt.ticks(log.stretches):,} ticks{pace}" + f", in {count:,} unbroken stretches" * (count > 1)
    yield from (f"note: {note}" for note in log.notes)
    if check := result.check:
        held, ahead = (duration(ticks, log.period) for ticks in (check.shown.ticks - check.held_from, check.horizon))
        yield f"\npredicting {held} held out of the log, up to {ahead} ahead:"
        figures = zip(measured, check.error, check.unchanged, check.fit, strict=True)
        rows = [(name, f"{error:.2g}", f"{still:.2g}", f"{share:.0%}") for name, error, still, share in figures]
        yield from _table([("measurement", "rms error", "usual change", "fit"), *rows])
    yield "\nthe model's step responses:"
    responses = step_responses(result.model)
    paths = [(u, y, *responses[i][j].words(log.period)) for i, y in enumerate(measured) for j, u in enumerate(applied)]
    yield from _table([("from", "to", "gain", "lag", "dead time"), *paths])
    if result.doubts:
        yield "\nnot trusted: this log is too thin or too quiet, so the regulator will start with care."
        yield from (f"  {doubt}" for doubt in result.doubts)
        yield "The model above could mislead it, and is not kept."
    else:
        yield "\ntrusted: the regulator will take over at once, with no probing."
    yield f"Step it every {log.period:.4g} s." if log.period else "Step it at the pace of the log's rows."


def run(
    log: Annotated[Path, tyro.conf.arg(metavar="LOG.csv")],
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
    effort: float = 0.1,
    limits: Numbers = (),
    rate: Numbers = (),
    start: Numbers = (),
    seed: int = 0,
) -> None:
    """Make a Regulator from a CSV log, and say how far to trust it.

    Args:
        log: In each row, the measurements were read and then the outputs were written.
        measured: The columns to hold at setpoints. This and the next four are required.
        applied: The columns of the actuators.
        low: The actuators' lowest output: one number, or one for each.
        high: Their highest.
        span: The width of the measurements' working range.
        out: The checkpoint to write. A picture goes beside it.
        sensors: The columns of further readings, such as a flow or a load.
        time: The column of time stamps, or '' for none. By default, one that is named like a time.
        period: The period that the regulator will run at. By default, the log's own.
        before: The outputs at which the plant rested before the log, if its first row already has a step.
        effort: The price of moving an actuator. Raise it for a calmer one.
        limits: The lowest and highest measurement to allow: one pair, or a pair for each.
        rate: The largest move in one tick.
        start: The output before the first tick.
        seed: For the regulator's probing.
    """
    for flag, given in {"measured": measured, "applied": applied, "low": low, "high": high, "span": span}.items():
        if not any(given):
            raise ValueError(f"--{flag} is required, with at least one value")
    readings, outputs, others, ends = sum(measured, ()), sum(applied, ()), sum(sensors, ()), sum(limits, ())
    if period is not None and not 0 < period < 1e9:
        raise ValueError(f"--period must be a positive number of seconds, not {period}")
    if len(ends) not in (0, 2, 2 * len(readings)):
        raise ValueError(f"--limits has {len(ends)} numbers; give a lowest and a highest, or a pair a measurement")
    if (rested_at := _each("--before", before, outputs)) is not None and not np.isfinite(rested_at).all():
        raise ValueError(f"--before must be finite, not {rested_at}")
    blank = Regulator(
        _each("--low", low, outputs),
        _each("--high", high, outputs),
        _each("--span", span, readings),
        effort=effort,
        sensors=len(others),
        limits=(ends[::2], ends[1::2]) if ends else None,
        rate=_each("--rate", rate, outputs),
        start=_each("--start", start, outputs),
        seed=seed,
    )
    picture = out.with_name(out.name + ".png") if out.suffix.lower() == ".png" else out.with_suffix(".png")
    if any(path.exists() and log.exists() and path.samefile(log) for path in (out, picture)):
        raise ValueError(f"--out would replace the log, {log}; choose another name")
    out.parent.mkdir(parents=True, exist_ok=True)
    check_writable(out)

    table = read_log(log, readings, outputs, others, time, period)
    try:
        blank.names = {kind: [name[:MAX_LENGTH] for name in names] for kind, names in table.names.items() if names}
    except ValueError as error:
        table.notes.append(f"the columns' names are not saved: {error}")
    result = fit(blank, table, rested_at)
    result.regulator.save(out)
    print(*_report(table, result), f"wrote {out}", sep="\n", flush=True)
    try:
        fit_picture(result, table, picture)
        print(f"wrote {picture}")
    except MissingExtra as error:
        print(f"no picture: {error}", file=sys.stderr)
