"""What a tick does with each kind of learner: from what `read` gave to what `write` gets, and to the record's row."""

import array
import math
import reprlib
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from oaktd_fast.core.planner_view import PlannerView, Unmasked
from oaktd_fast.core.view import AgentView
from oaktd_fast.planner import Planner
from oaktd_fast.spaces import as_flag, as_number, as_numbers
from oaktd_fast.support.names import signal_names
from oaktd_fast.support.record_columns import IN_CHARGE, LAST_APPLIED, REWARD

_REALS = frozenset(map(np.dtype, (np.float64, np.float32, np.int64)))
_NUMBERS = frozenset({float, int, np.float64, np.float32})
_FALLBACK, _AGENT = 0.0, 1.0  # places in STATES
NOT_GIVEN: Any = object()  # since None is a fallback like any other


class Reading(NamedTuple):
    """What `read` returns for an Agent. A plain `(obs, reward)` does as well."""

    obs: Any
    reward: float  # for the action last written
    terminated: bool = False
    truncated: bool = False
    mask: Any = None  # of the actions allowed now
    applied: Any = None  # the action that the plant really took, if it may not be the one written


def cells(value: Any, blank: tuple[float, ...]) -> Sequence[float]:
    """`value` as numbers for the record, or `blank` if it is not that many. A copy, so `write` cannot alter it."""
    if value is None:
        return blank
    kind = type(value)
    numbers: Sequence[float]
    try:
        if kind is float or kind is int or kind is np.float64:
            numbers = (float(value),)
        elif kind is np.ndarray and value.dtype in _REALS and value.ndim == 1:
            numbers = value.tolist()
        elif (kind is list or kind is tuple) and _NUMBERS.issuperset(map(type, value)):
            numbers = array.array("d", value)
        else:
            numbers = as_numbers(value, "").ravel().tolist()
    except (ValueError, TypeError, OverflowError):
        return blank
    return numbers if len(numbers) == len(blank) else blank


def unpacked(given: Any, form: Any, most: int, plain: str) -> Any:
    if given is None:
        raise ValueError("read gave no reading")
    if not isinstance(given, tuple) or not 2 <= len(given) <= most:
        raise ValueError(f"read gave {reprlib.repr(given)}, not {plain} or a {form.__name__}")
    return form(*given)


class Driver:
    """After the fallback the learner starts afresh, so it never learns across a gap."""

    STATUS: ClassVar[tuple[str, ...]] = (IN_CHARGE,)  # the record's columns of words
    STATES: ClassVar[Sequence[tuple[str, ...]]] = ("fallback",), ("agent",)  # all that they can say

    def __init__(self, learner: Any, fallback: Any, recording: bool) -> None:
        self._learner, self._fallback, self._recording = learner, fallback, recording
        self.driving = False  # whether the last output written was the learner's
        self.faults = 0
        self.last_fault: str | None = None
        self.row: tuple[float, ...] = ()  # of the latest tick, if recording: the signals, and a place in STATES
        self.fault: str | None = None  # of the latest tick
        self.news: str | None = None  # for the log, once the output is written

    def prepare(self) -> None:
        """Before each run, once the learner has resumed."""

    def fallback(self) -> Any:
        return self._fallback

    def signals(self) -> list[str]:
        """The names of the numbers in `row`."""
        raise NotImplementedError

    def respond(self, given: Any) -> Any:
        raise NotImplementedError

    def overslept(self) -> None:
        """The loop stood still for long, with the last output on the plant."""
        raise NotImplementedError

    def _fault(self, error: ValueError | str) -> None:
        self.faults += 1
        self.fault = self.last_fault = str(error)


class AgentDriver(Driver):
    def __init__(self, agent: Any, fallback: Any, recording: bool) -> None:
        if fallback is NOT_GIVEN:
            raise ValueError("fallback is missing: the safe output, which only a Regulator knows by itself")
        plans = isinstance(agent, Planner)
        super().__init__(Unmasked(agent) if plans else agent, fallback, recording)
        view = PlannerView(agent) if plans else AgentView(agent)
        observations = view.observations
        outputs = view.plan.actuators if plans else AgentView(agent).actions.table[0].size
        self._flatten = None if observations.description["type"] == "box" else observations.flatten
        self._no_sensors, self._no_action = (math.nan,) * observations.size, (math.nan,) * outputs
        self._plain = self._flatten is None and view.header["action_space"]["type"] == "discrete"

    def signals(self) -> list[str]:
        outputs = signal_names(self._learner.names, "applied", "action", len(self._no_action))
        sensors = signal_names(self._learner.names, "sensors", "sensor", len(self._no_sensors))
        return [*sensors, REWARD, *outputs, *(LAST_APPLIED + name for name in outputs)]

    def overslept(self) -> None:
        self.driving = False

    def respond(self, given: Any) -> Any:
        agent, driving, self.driving = self._learner, self.driving, False
        obs = applied = None
        action, reward, self.fault = self._fallback, math.nan, None
        try:
            if type(given) is tuple and len(given) == 2:
                given += (False, False, None, None)
            elif not isinstance(given, Reading):
                given = unpacked(given, Reading, 4, "(obs, reward)")
            obs, paid, terminated, truncated, mask, applied = given
            if not math.isfinite(reward := as_number(paid, "reward")):
                raise ValueError(f"reward is {reward}; it must be finite")
            if as_flag(terminated, "terminated") | as_flag(truncated, "truncated"):
                if driving:
                    agent.end(obs, reward, terminated, mask=None if terminated else mask, applied=applied)
            else:
                action = agent.step(obs, reward, mask=mask, applied=applied) if driving else agent.start(obs, mask=mask)
                self.driving = True
        except ValueError as error:
            self._fault(error)
        if not self._recording:
            return action
        if self.driving and self._plain and applied is None and type(obs) is np.ndarray and obs.ndim == 1:
            self.row = (*obs.tolist(), reward, action, math.nan, _AGENT)  # the agent has checked all of these
        else:
            outputs = *cells(action, self._no_action), *cells(applied, self._no_action)
            self.row = (*self._sensors(obs), reward, *outputs, _AGENT if self.driving else _FALLBACK)
        return action

    def _sensors(self, obs: Any) -> Sequence[float]:
        if self._flatten is None:
            return cells(obs, self._no_sensors)
        try:
            return self._flatten(obs).tolist()
        except ValueError:
            return self._no_sensors
