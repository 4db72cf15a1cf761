"""What a Regulator has learnt: its model's step responses and, after a fit, the log and a preview."""

import os
import textwrap
from typing import Any

import numpy as np

from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.linear.plant import Plant
from oaktd_fast.linear.rows import joined
from oaktd_fast.logs.fitting import Fit
from oaktd_fast.logs.log import Log
from oaktd_fast.logs.preview import Preview
from oaktd_fast.logs.responses import step_responses
from oaktd_fast.plots.canvas import label, panels, shared_legend, thinned, time_unit
from oaktd_fast.support.names import signal_names

_ROW, _COLUMN = 2.3, 4.6  # inches


def _time_axis(ticks: int, period: float | None) -> tuple[str, float]:
    """Its unit, and the length of a tick in that."""
    if period is None:
        return "ticks", 1.0
    unit, seconds = time_unit(ticks * period)
    return unit, period / seconds


def _draw_responses(figure: Any, regulator: Any) -> None:
    view, responses, period = RegulatorView(regulator), step_responses(regulator), regulator.period
    measured = signal_names(regulator.names, "measured", "measured", len(view.span))
    applied = signal_names(regulator.names, "applied", "output", len(view.low))
    ticks = max(len(response.curve) for row in responses for response in row)
    others = [view.step_response(ticks, center) for center in view.centers] if len(view.centers) > 1 else []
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


def _draw_simulation(figure: Any, plant: Plant, log: Log) -> None:
    (start, _, thinning), shown, count = plant.excerpt, joined(plant.fitted), len(plant.measurements)
    unit, tick = _time_axis(thinning * shown.ticks, log.period)
    times = tick * (start + thinning * np.arange(shown.ticks))
    stack = figure.subplots(count + 1, sharex=True, height_ratios=[1.0] * count + [0.7])
    for name, logged, model, axes in zip(
        log.names["measured"], shown.measured.T, plant.measurements, stack, strict=False
    ):
        axes.plot(times, logged, color="0.55", linewidth=1, label="logged")
        axes.plot(times, model.simulated, color="tab:red", linewidth=1.3, label="simulated from the inputs")
        axes.set_title(f"rms error {model.error:.2g}, fit {model.percent}%", loc="right", size="small")
        label(axes, name)
    for k, name in enumerate(log.names["applied"]):
        style = {"drawstyle": "steps-post", "color": f"C{(1, 2, 4, 5)[k % 4]}", "linewidth": 1}
        stack[-1].plot(times, shown.applied[:, k], label=" " + name[:30], **style)
    label(stack[-1], "applied")
    stack[-1].set_xlabel(f"{unit} of the log")
    stack[-1].margins(x=0)
    shared_legend(figure)


def _draw_preview(figure: Any, shown: Preview, log: Log) -> None:
    unit, tick = _time_axis(len(shown.setpoints), log.period)
    times, count = tick * np.arange(len(shown.setpoints)), len(log.names["measured"])
    stack = figure.subplots(count + 1, sharex=True, height_ratios=[1.0] * count + [0.7])
    for k, name in enumerate(log.names["measured"]):
        stack[k].plot(
            *thinned(times, shown.setpoints[:, k]), color="0.3", linestyle="--", linewidth=1, label="setpoint"
        )
        label(stack[k], name)
    for (name, run), colour in zip(shown.runs.items(), ("tab:blue", "tab:orange"), strict=False):
        for axes, measured in zip(stack, run.measured.T, strict=False):
            axes.plot(*thinned(times, measured), color=colour, label=f"under the {name}")
        for applied in run.applied.T:
            stack[-1].plot(*thinned(times, applied), color=colour, linewidth=0.8, alpha=0.7)
    stack[0].set_title(f"on the model: a step of {shown.step:g}, and halfway a load of {shown.load:g}", size="small")
    label(stack[-1], "applied")
    stack[-1].set_xlabel(unit)
    stack[-1].margins(x=0)
    shared_legend(figure)


def responses_picture(regulator: Any, path: str | os.PathLike[str], title: str = "") -> None:
    """At the latest operating point, and behind that at each of the others that it has a model for."""
    view = RegulatorView(regulator)
    title += ": step responses" + ", not yet trusted" * (not view.trusted)
    with panels(path, 0, title, (max(_COLUMN * len(view.low), 7), _ROW * len(view.span) + 1.6)) as (figure, _):
        _draw_responses(figure, regulator)
        shared_legend(figure)


def fit_picture(result: Fit, log: Log, path: str | os.PathLike[str]) -> None:
    """The log beside its simulation and, if it is trusted, the preview."""
    (plant, doubts), height = (
        (result.verdict.plant, result.verdict.doubts),
        0.8 * _ROW * (len(log.names["measured"]) + 1),
    )
    title, count = (
        textwrap.fill(f"Not trusted: {doubts[0]}" if doubts else "Trusted", 110),
        bool(plant) + bool(result.preview),
    )
    with panels(path, 0, title, (10, count * height + 0.7)) as (figure, _):
        parts = figure.subfigures(max(count, 1), squeeze=False)[:, 0]
        if plant:
            _draw_simulation(parts[0], plant, log)
        if result.preview:
            _draw_preview(parts[1], result.preview, log)
