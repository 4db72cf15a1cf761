"""Searching each method's settings on each task with Optuna, and writing the best as a study file."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from oaktd_fast.config import Config
from oaktd_fast.study.plan import Cell, Study, Table
from oaktd_fast.study.runner import Failure, Result
from oaktd_fast.study.sweep import complete
from oaktd_fast.study.workers import Workers
from oaktd_fast.support.extras import require
from oaktd_fast.support.progress import counted, say

_WHOLE = {field.name for field in dataclasses.fields(Config) if field.type is int} | {"rehearse", "horizon"}


def _suggest(trial: Any, name: str, space: Any) -> Any:
    if isinstance(space, list):
        return trial.suggest_categorical(name, space)
    low, high, log = space["low"], space["high"], space.get("log", False)
    if name in _WHOLE:
        return trial.suggest_int(name, int(low), int(high), log=log)
    # Three digits of the value, or of its distance from 1, so that the file is readable and holds what was tried.
    value = trial.suggest_float(name, low, high, log=log)
    rounded = round(1 - float(f"{1 - value:.3g}"), 15) if 0.9 < value < 1 else float(f"{value:.3g}")
    return min(max(rounded, low), high)


def _score(outcomes: list[Result | Failure]) -> float:
    """The mean return over the later half of the evaluations, which is steadier than the last alone."""
    curves = [outcome.curves["return"] for outcome in outcomes if isinstance(outcome, Result)]
    if len(curves) < len(outcomes):
        return -math.inf
    return float(np.mean([curve[len(curve) // 2 :] for curve in curves]))


def search(study: Study, folder: Path, workers: Workers) -> list[Cell]:
    """The study's cells, with the best settings on the tuning seeds.

    Searches advance together, a trial each at a time, so the result does not depend on the number of
    workers, and a repeated search replays its stored runs.
    """
    optuna = require("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    protocol = dataclasses.replace(study.protocol, interference=False)
    cells = dict(enumerate(study.cells))
    searches = {
        index: optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
        for index, cell in cells.items()
        if cell.search
    }
    best, reasons = dict.fromkeys(searches, -math.inf), {}
    for number in counted(max(cells[index].trials for index in searches), "trial"):
        asked = []
        for index, optimiser in searches.items():
            if number >= cells[index].trials:
                continue
            trial, cell = optimiser.ask(), study.cells[index]
            cell = cell.with_settings({name: _suggest(trial, name, space) for name, space in cell.search.items()})
            try:
                asked.append((index, trial, cell, cell.runs(study.tuning_seeds, protocol)))
            except ValueError as error:  # settings that are each valid may not be so together
                reasons[index] = str(error)
                optimiser.tell(trial, -math.inf)
        outcomes = complete([run for *_, runs in asked for run in runs], folder, workers)
        for index, trial, cell, runs in asked:
            score = _score(found := [outcomes[run] for run in runs])
            searches[index].tell(trial, score)
            for outcome in found:
                if isinstance(outcome, Failure):
                    reasons[index] = outcome.reason
            if score > best[index]:
                best[index], cells[index] = score, cell
    for index, score in best.items():
        name = f"{cells[index].method} on {cells[index].task}"
        if score == -math.inf:
            raise ValueError(f"every trial of {name} failed; the last reason was: {reasons[index]}")
        failed = sum(trial.value == -math.inf for trial in searches[index].trials)
        note = f"; {failed} failed, the last with: {reasons[index]}" if failed else ""
        say(f"{name}: the best of {cells[index].trials} trials scored {score:.4g} on the tuning seeds{note}")
    return list(cells.values())


def _lines(table: Table) -> list[str]:
    """JSON's numbers, lists and printable strings are TOML's too."""
    return [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in table.items()]


def as_toml(study: Study) -> str:
    """A file that `oaktd study` runs."""
    tasks = list(dict.fromkeys(cell.task for cell in study.cells))
    seeds = len(study.seeds) if study.seeds == list(range(len(study.seeds))) else study.seeds
    lines = _lines({"tasks": tasks, "seeds": seeds, **dataclasses.asdict(study.protocol)})
    for cell in study.cells:
        method, task = (json.dumps(name, ensure_ascii=False) for name in (cell.method, cell.task))
        if cell.task == tasks[0]:
            lines += ["", f"[methods.{method}]", *_lines({"agent": cell.agent})]
        lines.append(f"on.{task} = {{ {', '.join(_lines(cell.settings))} }}")
    return "\n".join(lines) + "\n"
