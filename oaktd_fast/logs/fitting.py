"""From a log to a Regulator, with the verdict on it, a PID, and a preview of both."""

import copy
from typing import Any, NamedTuple

import numpy as np

from oaktd_fast.core import regulator_teaching
from oaktd_fast.linear import rows
from oaktd_fast.linear.pid import Pid
from oaktd_fast.linear.verdict import Verdict
from oaktd_fast.logs.log import Log
from oaktd_fast.logs.preview import Preview, pid_for, preview

_MOST_STRETCHES = 1000
_REST = 0.01  # of the first stretch: how long the plant is taken to have rested before it


class Fit(NamedTuple):
    regulator: Any
    verdict: Verdict
    pid: Pid | str | None = None  # or why there is none, for a trusted log of one measurement and one actuator
    preview: Preview | None = None


def fit(blank: Any, log: Log, before: Any = None) -> Fit:
    """`blank` is a new Regulator with the settings wanted. `before` are the outputs until the log began, if known."""
    stretches = list(log.stretches)
    if before is not None:
        stretches[0] = stretches[0].after_rest(np.array(before), 8 + int(_REST * stretches[0].ticks))
    if len(stretches) > _MOST_STRETCHES:
        log.notes.append(f"only the {_MOST_STRETCHES:,} longest stretches are used")
        stretches = rows.longest(stretches, _MOST_STRETCHES)
    verdict = regulator_teaching.verdict_on(blank, stretches)
    if verdict.doubts or not (plant := verdict.plant):
        return Fit(blank, verdict)
    regulator_teaching.teach(regulator := copy.deepcopy(blank), verdict)
    pid: Pid | str | None = None
    if len(log.names["measured"]) == len(log.names["applied"]) == 1:
        try:
            pid = pid_for(verdict, plant, regulator)
        except ValueError as error:
            pid = str(error)
    return Fit(regulator, verdict, pid, preview(verdict, plant, regulator, pid if isinstance(pid, Pid) else None))
