"""`oaktd plot`."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from oaktd_fast.agent import Agent
from oaktd_fast.cli.margins import margins_text
from oaktd_fast.cli.run_directory import CHECKPOINT, CURVE
from oaktd_fast.core.learner import Learner
from oaktd_fast.core.view import View
from oaktd_fast.envs.tasks import task_named
from oaktd_fast.logs.record import looks_like_record, read_record
from oaktd_fast.planner import Planner
from oaktd_fast.plots import comparison
from oaktd_fast.plots.curve import learning_curve, read_curve
from oaktd_fast.plots.portrait import portrait
from oaktd_fast.plots.responses import responses_picture
from oaktd_fast.plots.trend import trend
from oaktd_fast.regulator import Regulator
from oaktd_fast.study import store
from oaktd_fast.support.extras import require
from oaktd_fast.value_agent import ValueAgent


def _load(path: Path, model: str | None) -> Agent | Planner | ValueAgent | Regulator:
    agent: Any = Learner.load(path)
    if model is None:
        return agent
    if not isinstance(agent, ValueAgent):
        raise ValueError(f"--model is for a ValueAgent, and {path} holds another kind of learner")
    task, plan = task_named(model), View(agent).plan
    if (plan.sensors, plan.actions) != (task.bounds.shape[1], task.actions):
        raise ValueError(f"{path} does not have the sensors and actions of {model}")
    return ValueAgent.load(path, model=task.model)


def _draw_study(source: Path, folder: Path, suffix: str) -> Iterator[Path]:
    groups = store.load_groups(source)
    if not any(group.results for group in groups):
        raise ValueError(f"the study in {source} has no finished runs")
    for name in comparison.CURVES:
        if comparison.with_curve(groups, name):
            comparison.compare(groups, name, path := folder / f"{name}{suffix}")
            yield path


def run(
    source: Annotated[Path, tyro.conf.arg(metavar="SOURCE")],
    /,
    out: Path | None = None,
    sensors: tuple[int, ...] | None = None,
    at: tuple[float, ...] | None = None,
    limits: tuple[float, ...] | None = None,
    model: str | None = None,
    format: Literal["png", "svg", "pdf"] = "png",
    last: float | None = None,
    every: float | None = None,
) -> None:
    """Draw a Runner's record, a study, a run of `oaktd train`, or a checkpoint, and print the pictures' paths.

    Args:
        source: A record, the --out directory of a study or a run, a checkpoint, or a curve.csv.
        out: The directory for the pictures. By default, the source's own.
        sensors: The two sensors to draw an agent over, counted from 0. By default, the first two.
        at: A value for every sensor: the state that the maps pass through. By default, the median centre.
        limits: The low and high of each sensor drawn. By default, the range that the agent holds.
        model: The paper's task whose model gives a ValueAgent its policy.
        format: The pictures' format.
        last: Draw only this many seconds, at the end of a record.
        every: Draw a record again at this interval in seconds, until Ctrl-C.
    """
    require("matplotlib", "plot")
    files = [source / name for name in (CHECKPOINT, CURVE) if (source / name).exists()] if source.is_dir() else [source]
    is_study = (source / store.INDEX).exists()
    if not source.exists():
        raise ValueError(f"{source} does not exist")
    if not files and not is_study:
        raise ValueError(f"{source} holds no {store.INDEX}, {CHECKPOINT} or {CURVE}")
    is_record = source.is_file() and looks_like_record(source)
    for flag, seconds in (("--last", last), ("--every", every)):
        if seconds is not None and not (is_record and 0 < seconds < 1e9):
            raise ValueError(f"{flag} takes a positive number of seconds, and is for a Runner's record")
    curves = [file for file in files if file.suffix.lower() == ".csv" or is_record]
    if len(curves) == len(files) and (sensors, at, limits, model) != (None,) * 4:
        raise ValueError(f"--sensors, --at, --limits and --model are for a checkpoint, and {source} has none")
    folder = out or (source if source.is_dir() else source.parent)
    folder.mkdir(parents=True, exist_ok=True)
    for path in _draw_study(source, folder, f".{format}") if is_study else ():
        print(path)
    for file in files:
        path = folder / f"{file.stem}.{format}"
        if path.resolve() == file.resolve():
            raise ValueError(f"the picture would replace {file}; choose another --out")
        if is_record:
            trend(read_record(file, last), path, file.name)
        elif file in curves:
            learning_curve(*read_curve(file), path)
        elif isinstance(learner := _load(file, model), Planner):
            if len(files) == 1:
                raise ValueError(f"{file} holds a Planner, which has no picture; plot its curve.csv or its record")
            continue
        elif not isinstance(learner, Regulator):
            portrait(learner, path, sensors, at, limits)
        elif (sensors, at, limits) != (None,) * 3:
            raise ValueError(f"--sensors, --at and --limits are for an agent, and {file} holds a Regulator")
        else:
            responses_picture(learner, path, f"{file.name} (margins: {margins_text(learner)})")
        print(path, flush=True)
    while every is not None:
        time.sleep(every)
        trend(read_record(source, last), path, source.name)
