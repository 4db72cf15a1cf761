"""The trend of a recorded loop: readings, setpoints, outputs, who was in charge, modes, alarms, faults and timing."""

import datetime
import os
from typing import Any

import numpy as np

from oaktd_fast.core.regulator_states import Alarm, Mode
from oaktd_fast.linear.loops import Floats
from oaktd_fast.logs.record import Record
from oaktd_fast.plots.canvas import label, panels, shared_legend, thinned, time_unit
from oaktd_fast.support import record_columns as C

_MOST_PANELS = 8  # of one kind of signal
_MOST_MARKS = 1500
_SHADES = {
    "fallback": {"label": "fallback", "color": "tab:red"},
    "baseline": {"label": "baseline in charge", "color": "tab:gray"},
    "starting": {"label": "starting with care", "color": "gold"},
    "manual": {"label": "manual", "color": "tab:purple"},
}
_COMPANIONS = {
    C.SETPOINT: {"label": "setpoint", "color": "black", "linestyle": "--"},
    C.BASELINE: {"label": "baseline's output", "color": "0.45", "linestyle": ":"},
    C.LAST_APPLIED: {"label": "really applied", "color": "tab:green"},
}


def _spans(times: Floats, chosen: Any, width: float) -> list[tuple[float, float]]:
    """The start and the length of each run of `chosen` ticks. Those closer than a pixel are joined."""
    edges = np.flatnonzero(np.diff(np.r_[False, chosen, False])).reshape(-1, 2)
    if not len(edges):
        return []
    starts, stops = times[edges[:, 0]], times[edges[:, 1] - 1] + width
    apart = np.abs(starts[1:] - stops[:-1]) > np.ptp(times) / _MOST_MARKS
    starts, stops = starts[np.r_[True, apart]], stops[np.r_[apart, True]]
    return list(zip(starts, stops - starts, strict=True))


def _held(values: Floats, record: Record) -> Floats:
    """Through the ticks with no new reading, or a line would have nothing to join. A fault stays a gap."""
    own = np.isfinite(values) | record.faulty | (record.alarms == list(Alarm).index(Alarm.SENSOR))
    return values[np.maximum.accumulate(np.arange(len(values)) * own)]


def _lanes(record: Record) -> dict[str, Any]:
    """The ticks of each mode and each alarm that the record has."""
    lanes = {f"alarm: {alarm}": record.alarms == k for k, alarm in enumerate(Alarm)}
    lanes |= {str(mode): record.modes == k for k, mode in enumerate(Mode)}
    return {name: ticks for name, ticks in lanes.items() if ticks.any()}


def _draw_lanes(axes: Any, times: Floats, lanes: dict[str, Any], width: float) -> None:
    for row, (name, ticks) in enumerate(lanes.items()):
        color = "tab:red" if name.startswith("alarm") else "tab:blue"
        axes.broken_barh(_spans(times, ticks, width), (row - 0.3, 0.6), color=color, linewidth=0.8)  # one tick shows
    label(axes, "mode")
    axes.set_yticks(range(len(lanes)), list(lanes))
    axes.set_ylim(len(lanes) - 0.5, -0.5)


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
    heights = [2.2 if name in goals else 1.5 if name in outputs else 1.0 for name in shown]
    lanes = _lanes(record)
    heights += [0.3 + 0.2 * len(lanes)] * bool(lanes) + [1.0]
    with panels(path, 0, f"{title}: {summary}" if title else summary, (11, sum(heights) + 1.1)) as (figure, _):
        stack = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
        for name, axes in zip(shown, stack, strict=False):
            held = {"drawstyle": "steps-post"}
            values = _held(signals[name], record) if name in goals else signals[name]
            draw(axes, values, **(held | {"color": "tab:orange"} if name in outputs else {"color": "tab:blue"}))
            for prefix, style in _COMPANIONS.items():
                values = signals.get(prefix + name, np.full(len(times), np.nan))
                if prefix == C.LAST_APPLIED:  # only where it was not the output
                    values = np.where(np.r_[values[1:], np.nan] == signals[name], np.nan, np.r_[values[1:], np.nan])
                draw(axes, values, **held, **style)
            label(axes, name)
        if lanes:
            _draw_lanes(stack[-2], times, lanes, period / size)
        draw(stack[-1], 1e3 * record.late, color="0.35")
        label(stack[-1], "due to written (ms)")
        stack[-1].set_ylim(bottom=0)
        shades = {who: _spans(times, record.in_charge == C.WHO.index(who), period / size) for who in _SHADES}
        for axes in stack:
            for who in filter(shades.get, shades):
                behind = {"transform": axes.get_xaxis_transform(), "alpha": 0.15, "linewidth": 0}
                axes.broken_barh(shades[who], (0, 1), **behind, **_SHADES[who])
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
