"""The variables of each learner's FMU. The `fmu.c` among its templates reads and writes them by these names."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from oaktd_fast.core.planner_view import PlannerView
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.core.view import AgentView

_UNKNOWN_PERIOD = 1.0  # so that time is counted in ticks


class Variable(NamedTuple):
    """One number, or an array of them."""

    name: str
    causality: Literal["parameter", "input", "output"]
    type: str  # Real, Integer, Boolean, or Mode or Alarm
    start: Any  # a number for each element
    description: str
    labels: Sequence[str] = ()  # the user's name for each element

    @property
    def starts(self) -> list[float]:
        return np.asarray(self.start, float).ravel().tolist()


def _of_regulator(regulator: Any, frozen: bool) -> list[Variable]:
    view, names = RegulatorView(regulator), regulator.names
    measured, _, sensors = np.split(view.operating_point, np.cumsum([len(view.span), len(view.low)]))
    readings, outputs = names.get("measured", ()), names.get("applied", ())
    manual = view.output if regulator.manual is None else regulator.manual
    return [
        Variable("measured", "input", "Real", measured, "The reading. NaN is a failed one", readings),
        Variable("setpoint", "input", "Real", measured, "Where to hold the reading", readings),
        Variable("sensors", "input", "Real", sensors, "A further reading", names.get("sensors", ())),
        Variable("fresh", "input", "Boolean", True, "False while there is no new reading"),
        Variable("baseline", "input", "Real", view.output, "What your existing controller would output", outputs),
        Variable("use_baseline", "input", "Boolean", False, "Whether baseline is connected"),
        Variable("applied", "input", "Real", view.output, "What the actuator really had in the last tick", outputs),
        Variable("use_applied", "input", "Boolean", False, "Whether applied is connected"),
        Variable("authority", "input", "Real", regulator.authority, "The furthest from the baseline, from 0 to 1"),
        Variable("manual", "input", "Real", manual, "The operator's output", outputs),
        Variable("use_manual", "input", "Boolean", regulator.manual is not None, "Whether the operator drives"),
        Variable("output", "output", "Real", view.output, "For the actuator", outputs),
        Variable("mode", "output", "Mode", 0, "What gives the output"),
        Variable("alarm", "output", "Alarm", 0, "What is wrong"),
        Variable("in_charge", "output", "Boolean", False, "Whether the output is the regulator's own"),
    ]


def _episodes(learner: Any, sensors: int, actions: int, frozen: bool) -> list[Variable]:
    """What all learners from rewards have."""
    outputs = learner.names.get("applied", ())
    return [
        Variable("obs", "input", "Real", np.zeros(sensors), "The observation", learner.names.get("sensors", ())),
        Variable("reward", "input", "Real", 0, "For the last action"),
        Variable("terminated", "input", "Boolean", False, "The episode has ended"),
        Variable("truncated", "input", "Boolean", False, "The episode has met its time limit"),
        *[Variable("exploring", "input", "Boolean", learner.exploring, "False for greedy actions")] * (not frozen),
        Variable(
            "fallback", "parameter", "Real", np.zeros(actions), "The action after an ending or a refusal", outputs
        ),
        Variable("action", "output", "Real", np.zeros(actions), "For the plant", outputs),
    ]


def _of_agent(agent: Any, frozen: bool) -> list[Variable]:
    view = AgentView(agent)
    return [
        *_episodes(agent, view.observations.size, view.actions.table[0].size, frozen),
        Variable("mask", "input", "Boolean", np.ones(view.actions.count), "Whether this action is allowed"),
        Variable("applied", "input", "Integer", -1, "The index of the action really taken, or -1 for the one chosen"),
        Variable("index", "output", "Integer", -1, "Of the action, from 0, or -1 for the fallback"),
    ]


def _of_planner(planner: Any, frozen: bool) -> list[Variable]:
    view, outputs = PlannerView(planner), planner.names.get("applied", ())
    return [
        *_episodes(planner, view.observations.size, len(view.low), frozen),
        Variable("applied", "input", "Real", np.zeros(len(view.low)), "The action really taken", outputs),
        Variable("use_applied", "input", "Boolean", False, "Whether applied is connected"),
    ]


_OWN = {"regulator": _of_regulator, "agent": _of_agent, "planner": _of_planner}


def variables_of(learner: Any, kind: str, frozen: bool) -> list[Variable]:
    """`kind` is the folder of the learner's templates."""
    return [
        *_OWN[kind](learner, frozen),
        *[Variable("learning", "input", "Boolean", learner.learning, "False to keep what it knows")] * (not frozen),
        Variable(
            "status", "output", "Integer", 0, "Of the last tick: 0, or the C's code for the input that it refused"
        ),
        Variable("period", "parameter", "Real", learner.period or _UNKNOWN_PERIOD, "The seconds in a tick"),
    ]
