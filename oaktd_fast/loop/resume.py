"""What a loop settles before its first tick: that it has the learner's period, and whose its checkpoint is."""

import inspect
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

from oaktd_fast.agent import Agent
from oaktd_fast.config import Config, settings_of
from oaktd_fast.core.learner import Learner
from oaktd_fast.regulator import Regulator
from oaktd_fast.storage.checkpoint import CheckpointError

PERIOD_TOLERANCE = 0.02  # a period fitted to a log's time stamps is seldom a round number
_NOT_SETTINGS = {"names", "period"}


def check_period(learner: Learner, period: float, whose: str = "the learner") -> None:
    """What was learnt is counted in ticks, so at another period it is the model of another plant."""
    if learner.period is not None and not math.isclose(period, learner.period, rel_tol=PERIOD_TOLERANCE):
        raise ValueError(
            f"period is {period:g} s, but {whose} was made for a period of {learner.period:g} s; run it at that "
            f"period, or learn anew. A simulation keeps the plant's period, and gives its Runner a speed"
        )


def _untuned(learner: Learner) -> set[str]:
    """The settings that only tune it, and that the program left to their defaults. A release may change those."""
    if isinstance(learner, Regulator):
        defaults = inspect.signature(Regulator).parameters
        return {"capacity", *(n for n in ("effort", "sensitivity") if getattr(learner, n) == defaults[n].default)}
    if isinstance(learner, Agent):
        rates = {
            name: value for name, value in settings_of(Config()).items() if type(value) is float and name != "gamma"
        }
        return {name for name, value in rates.items() if getattr(learner.config, name) == value}
    return set()


def _differences(own: Mapping[str, Any], stored: Mapping[str, Any], ignored: set[str]) -> Iterator[str]:
    for name in dict.fromkeys([*own, *stored]):
        here, there = own.get(name), stored.get(name)
        if isinstance(here, Mapping) and isinstance(there, Mapping) and name in ("settings", "config"):
            yield from _differences(here, there, ignored)
        elif here != there and name not in ignored:
            yield f"{name} is {there} there and {here} here"


def resume(learner: Any, path: str | os.PathLike[str], period: float | None = None) -> None:
    """Make it harmless to save `learner` to `path`, or raise and change nothing.

    A learner that has learnt nothing takes the state of a checkpoint with the same settings, and its tuning.
    """
    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    with open(path, "rb") as file:
        if learner._lineage.includes(file):
            return
    try:
        stored = Learner.load(path)
    except CheckpointError as error:
        raise CheckpointError(f"{error}. Saving would replace it, so move it away or choose another path") from error
    cure = f"To go on from it, use {type(stored).__name__}.load; to start afresh, move it away or choose another path"
    if differences := list(_differences(learner._header(), stored._header(), _NOT_SETTINGS | _untuned(learner))):
        reason = f"another kind of learner, a {stored._KIND}" if stored._KIND != learner._KIND else None
        raise ValueError(f"{path} holds {reason or 'other settings: ' + ', '.join(differences[:3])}. {cure}")
    if learner.steps:
        raise ValueError(f"{path} holds a checkpoint that this learner did not come from, and would replace. {cure}")
    if (period := period or learner.period) is not None:
        check_period(stored, period, f"the learner in {path}")
    learner._become(stored)
    if isinstance(learner, Regulator):
        learner.reset()  # the plant has moved since the save
