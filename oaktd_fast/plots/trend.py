"""The trend of a recorded loop: readings and setpoints, outputs, who was in charge, faults and timing."""

import datetime
import os
from typing import Any

import numpy as np

from oaktd_fast.logs.record import Record
from oaktd_fast.logs.stretches import Floats
from oaktd_fast.plots.canvas import label, panels, shared_legend, thinned, time_unit
from oaktd_fast.support import record_columns as C

_MOST_PANELS = 8  # of one kind of signal
_MOST_MARKS = 1500
_SHADES = {
    "fallback": {"label": "fallback", "color": "tab:red"},
    "baseline": {"label": "baseline in charge", "color": "tab:gray"},
    "starting": {"label": "starting with care", "color": "gold"},
}
_COMPANIONS = {
    C.SETPOINT: {"label": "setpoint", "color": "black", "linestyle": "--"},
    C.BASELINE: {"label": "baseline's output", "color": "0.45", "linestyle": ":"},
    C.LAST_APPLIED: {"label": "really applied", "color": "tab:green"},
}


def _shade(axes: Any, times: Floats, chosen: Any, width: float, **style: Any) -> None:
    """Behind the ticks that are `chosen`. Spans closer than a pixel are joined."""
    edges = np.flatnonzero(np.diff(np.r_[False, chosen, False])).reshape(-1, 2)
    if len(edges):
        starts, stops = times[edges[:, 0]], times[edges[:, 1] - 1] + width
        apart = starts[1:] - stops[:-1] > np.ptp(times) / _MOST_MARKS
        starts, stops = starts[np.r_[True, apart]], stops[np.r_[apart, True]]
        spans = list(zip(starts, stops - starts, strict=True))
        axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), alpha=0.15, linewidth=0, **style)


def trend(record: Record, path: str | os.PathLike[str], title: str = "") -> None:
    signals, seconds = record.signals, record.times - record.times[0]
    companions = {prefix + name for prefix in _COMPANIONS for name in signals}
    own = [name for name in signals if name not in companions]
    outputs = [name for name in own if C.LAST_APPLIED + name in signals]
    goals = [name for name in own if C.SETPOINT + name in signals] or [name for name in own if name == C.REWARD]
    sensors = [name for name in own if name not in outputs + goals]
    shown = goals + outputs[:_MOST_PANELS] + sensors[:_MOST_PANELS]
    unit, size = time_unit(float(np.ptp(seconds)))
    times, intervals = seconds / size, np.diff(seconds)
    period = float(np.median(intervals)) if len(intervals) else 0.0
    gaps = np.flatnonzero(np.abs(intervals) > max(5 * period, np.ptp(seconds) / 200)) + 1

    def draw(axes: Any, values: Floats, **style: Any) -> None:
        if np.isfinite(values).any():
            points = thinned(np.insert(times, gaps, times[gaps]), np.insert(values, gaps, np.nan))
            axes.plot(*points, linewidth=1.1, marker="." * (len(times) < 30), **style)

    summary = f"{len(times):,} ticks, {record.faulty.sum():,} faults"
    summary += f"; the last: {record.last_fault[:80]}" if record.last_fault else ""
    summary += f"; {len(own) - len(shown)} signals not drawn" * (len(own) > len(shown))
    heights = [2.2 if name in goals else 1.5 if name in outputs else 1.0 for name in shown] + [1.0]
    with panels(path, 0, f"{title}: {summary}" if title else summary, (11, sum(heights) + 1.1)) as (figure, _):
        stack = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
        for name, axes in zip(shown, stack, strict=False):
            held = {"drawstyle": "steps-post"}
            draw(axes, signals[name], **(held | {"color": "tab:orange"} if name in outputs else {"color": "tab:blue"}))
            for prefix, style in _COMPANIONS.items():
                values = signals.get(prefix + name, np.full(len(times), np.nan))
                if prefix == C.LAST_APPLIED:  # only where it was not the output
                    values = np.where(np.r_[values[1:], np.nan] == signals[name], np.nan, np.r_[values[1:], np.nan])
                draw(axes, values, **held, **style)
            label(axes, name)
        draw(stack[-1], 1e3 * record.late, color="0.35")
        label(stack[-1], "due to written (ms)")
        stack[-1].set_ylim(bottom=0)
        for axes in stack:
            for who, style in _SHADES.items():
                _shade(axes, times, record.in_charge == C.WHO.index(who), period / size, **style)
            axes.margins(x=0)
        if len(faults := times[record.faulty]):
            faults = faults[np.unique(np.floor(faults / (np.ptp(times) or 1) * _MOST_MARKS), return_index=True)[1]]
            top = stack[0].get_xaxis_transform()
            stack[0].plot(
                faults, np.ones(len(faults)), "v", color="tab:red", transform=top, clip_on=False, label="fault"
            )
        began = datetime.datetime.fromtimestamp(record.times[0]).astimezone()
        stack[-1].set_xlabel(f"{unit} from {began:%Y-%m-%d %H:%M:%S %Z}")
        shared_legend(figure)
        figure.align_ylabels()
