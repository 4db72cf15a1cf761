"""What a Regulator has learnt: its model's step responses and, after a fit, its predictions of the log."""

import os
import textwrap
from typing import Any

import numpy as np

from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.logs.fitting import Check, Fit
from oaktd_fast.logs.log import Log
from oaktd_fast.logs.responses import duration, step_responses
from oaktd_fast.plots.canvas import label, panels, shared_legend, thinned, time_unit
from oaktd_fast.support.names import signal_names

_ROW, _COLUMN = 2.3, 4.6  # inches


def _time_axis(ticks: int, period: float | None) -> tuple[str, float]:
    """Its unit, and the length of a tick in that."""
    if period is None:
        return "ticks", 1.0
    unit, seconds = time_unit(ticks * period)
    return unit, period / seconds


def _draw_responses(figure: Any, regulator: Any, period: float | None, regimes: bool) -> None:
    view, responses = RegulatorView(regulator), step_responses(regulator)
    measured = signal_names(regulator.names, "measured", "measured", len(view.span))
    applied = signal_names(regulator.names, "applied", "output", len(view.low))
    ticks = max(len(response.curve) for row in responses for response in row)
    others = [view.step_response(ticks, center) for center in view.centers] if regimes and len(view.centers) > 1 else []
    (unit, tick), curves = _time_axis(ticks, period), view.step_response(ticks)
    grid = figure.subplots(len(measured), len(applied), sharex=True, squeeze=False)
    for (i, j), axes in np.ndenumerate(grid):
        response, shown = responses[i][j], slice(None if responses[i][j].settles else len(responses[i][j].curve))
        for other in others:
            axes.plot(
                tick * np.arange(ticks)[shown], other[shown, i, j], color="0.8", label="at other operating points"
            )
        axes.plot(tick * np.arange(ticks)[shown], curves[shown, i, j], color="tab:blue", label="the model's response")
        if others and (size := np.abs(response.curve).max()):  # a centre that runs away must not flatten the rest
            axes.set_ylim(np.clip(axes.get_ylim(), -10 * size, 10 * size))
        gain, lag, dead_time = response.words(period)
        figures = f"gain {gain}, {'lag ' * response.settles}{lag}" if lag else "no effect"
        figures += f", dead time {dead_time}" * bool(dead_time)
        axes.set_title(f"{textwrap.shorten(applied[j], 40)} up by 1\n{figures}", fontsize="small")
        axes.axhline(0, color="black", linewidth=0.5)
        label(axes, "" if j else measured[i])
    for axes in grid[-1]:
        axes.set_xlabel(unit)


def _draw_check(figure: Any, check: Check, log: Log) -> None:
    unit, tick = _time_axis(check.shown.ticks, log.period)
    times = tick * (check.first + np.arange(check.shown.ticks))
    count, predicted = len(log.names["measured"]), check.predicted.copy()
    stack = figure.subplots(count + 1, sharex=True, height_ratios=[1.0] * count + [0.7])
    ahead = f"predicted, up to {duration(check.horizon, log.period)} ahead"
    for k, (name, axes) in enumerate(zip(log.names["measured"], stack, strict=False)):
        axes.plot(*thinned(times, check.shown.measured[:, k]), color="0.45", linewidth=1, label="logged")
        axes.margins(y=0.12)
        axes.set_ylim(axes.get_ylim())  # whatever a poor model predicts
        axes.plot(*thinned(times, predicted[:, k]), color="tab:red", linewidth=1.3, label=ahead)
        axes.set_title(f"held out: rms error {check.error[k]:.2g}, fit {check.fit[k]:.0%}", loc="right", size="small")
        label(axes, name)
    for k, name in enumerate(log.names["applied"]):
        style = {"drawstyle": "steps-post", "color": f"C{(1, 2, 4, 5)[k % 4]}", "linewidth": 1}
        stack[-1].plot(*thinned(times, check.shown.applied[:, k]), label=" " + name[:30], **style)
    label(stack[-1], "applied")
    stack[-1].set_xlabel(f"{unit} of the log")
    for axes in stack:
        axes.axvspan(times[check.held_from], times[-1], color="gold", alpha=0.15, linewidth=0, label="held out")
        axes.margins(x=0)


def responses_picture(regulator: Any, path: str | os.PathLike[str], title: str = "") -> None:
    """At the latest operating point, and behind that at each of the others that it has a model for."""
    view = RegulatorView(regulator)
    title += ": step responses" + ", not yet trusted" * (not view.trusted)
    with panels(path, 0, title, (max(_COLUMN * len(view.low), 7), _ROW * len(view.span) + 1.6)) as (figure, _):
        _draw_responses(figure, regulator, None, regimes=True)
        shared_legend(figure)


def fit_picture(result: Fit, log: Log, path: str | os.PathLike[str]) -> None:
    measurements, actuators = len(log.names["measured"]), len(log.names["applied"])
    title = textwrap.fill(f"Not trusted: {result.doubts[0]}" if result.doubts else "Trusted", 110)
    heights = [0.8 * _ROW * (measurements + 0.9) if result.check else 0.01, _ROW * measurements + 0.3]
    with panels(path, 0, title, (max(_COLUMN * actuators, 10), sum(heights) + 0.7)) as (figure, _):
        top, bottom = figure.subfigures(2, height_ratios=heights)
        if result.check:
            _draw_check(top, result.check, log)
            shared_legend(top)
        _draw_responses(bottom, result.model, log.period, regimes=False)
