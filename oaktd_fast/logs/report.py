"""The report of `oaktd fit`."""

from collections.abc import Iterator, Sequence

import numpy as np

from oaktd_fast.linear import rows
from oaktd_fast.linear.intervals import CONFIDENCE, Estimate, shows_gain, shows_slope
from oaktd_fast.linear.plant import Plant
from oaktd_fast.logs.fitting import Fit
from oaktd_fast.logs.log import Log
from oaktd_fast.logs.preview import MOST_TICKS, Preview
from oaktd_fast.logs.responses import duration

_ENDLESS = 30  # the ratio of a lag's ends, from which it may as well be an integrator's


def _table(cells: list[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _number(value: float) -> str:
    return f"{float(f'{value:.3g}'):.10g}" if 1e-3 < abs(value) < 1e7 else f"{value:.3g}"


def _interval(lowest: float, highest: float) -> str:
    return f"({_number(lowest)} to {_number(highest)})"


def figures_in_words(found: Estimate, period: float | None) -> tuple[str, str, str]:
    """The gain, the lag and the dead time, with their intervals. A figure that the log does not show is not given."""
    (gain, slope, lag, dead_time), low, high, tick = found.path.figures(), found.lowest, found.highest, period or 1.0
    wait = f"{duration(dead_time, period)} {_interval(low.dead_time * tick, high.dead_time * tick)}"
    if shows_gain(found):
        return (
            f"{_number(gain)} {_interval(low.gain, high.gain)}",
            f"{duration(lag, period)} {_interval(low.lag * tick, high.lag * tick)}",
            wait,
        )
    if shows_slope(found):
        per = "second" if period else "tick"
        rise = f"slope {_number(slope / tick)} {_interval(low.slope / tick, high.slope / tick)} a {per}"
        if lag < 0:
            return rise, f"unstable, doubling in {duration(-lag * np.log(2), period)}", wait
        return rise, f"over {duration(low.lag, period)}", wait
    bounded = lag > 0 and high.lag < _ENDLESS * max(low.lag, dead_time, 1.0)
    return f"unclear {_interval(low.gain, high.gain)}" if bounded else "unclear", "", ""


def _model(log: Log, plant: Plant) -> Iterator[str]:
    measured, applied, (start, stop, thinning) = log.names["measured"], log.names["applied"], plant.excerpt
    part = (
        f"{duration(stop - start, log.period)} of the log"
        if stop - start < rows.ticks(log.stretches) - 1
        else "the log"
    )
    yield f"\nsimulating {part} from its inputs alone" + f", with {thinning:,} ticks to a row" * (thinning > 1) + ":"
    pairs = list(zip(measured, plant.measurements, strict=True))
    yield from _table(
        [("measurement", "rms error", "fit"), *((y, f"{each.error:.2g}", f"{each.percent}%") for y, each in pairs)]
    )
    for y, each in pairs:
        yield from (
            f"  in {y!r}, a cycle of {duration(cycle, log.period)} is taken for a load" for cycle in each.cycles[:1]
        )
    paths = [(u, y, found) for y, each in pairs for u, found in zip(applied, each.estimates, strict=True) if found]
    yield f"\nthe answer to a step of one unit, with {CONFIDENCE:.0%} intervals:"
    yield from _table(
        [
            ("from", "to", "gain", "lag", "dead time"),
            *((u, y, *figures_in_words(found, log.period)) for u, y, found in paths),
        ]
    )
    if any(found.assumed for *_, found in paths):
        yield "  The gain assumes that the test lasted for most of the rise. Holding the step longer would narrow it."
    if any(shows_slope(found) and not shows_gain(found) and found.path.rate > 0 for *_, found in paths):
        yield "  A slope is given where the test was too short to show the gain, or the plant never settles."
        yield "  A controller needs only that. To see the gain too, hold one step until the measurement levels off."


def _preview(log: Log, shown: Preview) -> Iterator[str]:
    y, u, hold = log.names["measured"][0], log.names["applied"][0], duration(len(shown.setpoints) / 2, log.period)
    yield f"\non the model, for {hold} after each of a step of {shown.step:g} in the setpoint of {y!r},"
    yield f"and a load of {shown.load:g} on {u!r}:"
    cells = [
        (name, f"{run.overshoot:.0%}", f"{run.errors[0]:.3g}", f"{run.errors[1]:.3g}", f"{run.peak:.3g}")
        for name, run in shown.runs.items()
    ]
    yield from _table([("under the", "overshoot", "mean error, step", "mean error, load", "peak error, load"), *cells])


def report(log: Log, result: Fit) -> Iterator[str]:
    count, verdict = len(log.stretches), result.verdict
    pace = f" of {log.period:.4g} s" if log.period else ""
    yield f"log: {rows.ticks(log.stretches):,} ticks{pace}" + f", in {count:,} unbroken stretches" * (count > 1)
    yield from (f"note: {note}" for note in [*log.notes, *verdict.notes])
    if verdict.plant:
        yield from _model(log, verdict.plant)
    if verdict.doubts:
        yield "\nnot trusted: the regulator is saved without a model, and will start with care."
        yield from (f"  {doubt}" for doubt in verdict.doubts)
        if any("never moves" in doubt for doubt in verdict.doubts):
            yield "  If it was stepped just as the log began, give --before the output that it had until then."
    else:
        if isinstance(result.pid, str):
            yield f"\nno PID: {result.pid}"
        elif result.pid:
            yield "\na PID for this model, if you keep yours:"
            yield from (f"  {line}" for line in result.pid.lines(log.names["applied"][0], log.names["measured"][0]))
        if result.preview:
            yield from _preview(log, result.preview)
        else:
            yield f"\nno preview: it would take over {MOST_TICKS:,} ticks."
        yield "\ntrusted: the regulator will take over at once, with no probing."
    yield f"Step it every {log.period:.4g} s." if log.period else "Step it at the pace of the log's rows."
