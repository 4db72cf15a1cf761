"""What a tick does with each kind of learner: from what `read` gave to what `write` gets, and to the record's row."""

import array
import math
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.core.view import AgentView
from oaktd_fast.spaces import as_flag, as_number, as_numbers
from oaktd_fast.support.names import signal_names
from oaktd_fast.support.record_columns import BASELINE, LAST_APPLIED, REWARD, SETPOINT, WHO

_REALS = frozenset(map(np.dtype, (np.float64, np.float32, np.int64)))
_NUMBERS = frozenset({float, int, np.float64, np.float32})
_FALLBACK, _AGENT, _REGULATOR, _BASELINE, _STARTING = map(float, range(len(WHO)))


class Reading(NamedTuple):
    """What `read` returns for an Agent. A plain `(obs, reward)` does as well."""

    obs: Any
    reward: float  # for the action last written
    terminated: bool = False
    truncated: bool = False
    mask: Any = None  # of the actions allowed now
    applied: Any = None  # the action that the plant really took, if it may not be the one written


class Sample(NamedTuple):
    """What `read` returns for a Regulator: the arguments of `step`. A plain `(measured, setpoint)` does as well."""

    measured: Any
    setpoint: Any
    sensors: Any = None
    baseline: Any = None
    applied: Any = None


def _cells(value: Any, blank: tuple[float, ...]) -> Sequence[float]:
    """`value` as numbers for the record, or `blank` if it is not that many. A copy, so `write` cannot alter it."""
    if value is None:
        return blank
    kind = type(value)
    cells: Sequence[float]
    try:
        if kind is float or kind is int or kind is np.float64:
            cells = (float(value),)
        elif kind is np.ndarray and value.dtype in _REALS and value.ndim == 1:
            cells = value.tolist()
        elif (kind is list or kind is tuple) and _NUMBERS.issuperset(map(type, value)):
            cells = array.array("d", value)
        else:
            cells = as_numbers(value, "").ravel().tolist()
    except (ValueError, TypeError, OverflowError):
        return blank
    return cells if len(cells) == len(blank) else blank


def _unpacked(given: Any, form: Any, most: int, plain: str) -> Any:
    if given is None:
        raise ValueError("read gave no reading")
    if not isinstance(given, tuple) or not 2 <= len(given) <= most:
        raise ValueError(f"read gave {reprlib.repr(given)}, not {plain} or a {form.__name__}")
    return form(*given)


class Driver:
    """After the fallback the learner starts afresh, so it never learns across a gap."""

    def __init__(self, learner: Any, fallback: Any, recording: bool) -> None:
        self._learner, self._fallback, self._recording = learner, fallback, recording
        self.driving = False  # whether the last output written was the learner's
        self.faults = 0
        self.last_fault: str | None = None
        self.row: tuple[float, ...] = ()  # of the latest tick, if recording: the signals, and who was in charge
        self.fault: str | None = None  # of the latest tick

    def signals(self) -> list[str]:
        """The names of the numbers in `row`."""
        raise NotImplementedError

    def respond(self, given: Any) -> Any:
        raise NotImplementedError

    def overslept(self) -> None:
        """The loop stood still for long, with the last output on the plant."""

    def _fault(self, error: ValueError) -> None:
        self.faults += 1
        self.fault = self.last_fault = str(error)


class AgentDriver(Driver):
    def __init__(self, agent: Any, fallback: Any, recording: bool) -> None:
        super().__init__(agent, fallback, recording)
        observations, actions = AgentView(agent).observations, AgentView(agent).actions
        self._flatten = None if observations.description["type"] == "box" else observations.flatten
        self._no_sensors, self._no_action = (math.nan,) * observations.size, (math.nan,) * actions.table[0].size
        self._plain = self._flatten is None and actions.description["type"] == "discrete"

    def signals(self) -> list[str]:
        outputs = signal_names(self._learner.names, "applied", "action", len(self._no_action))
        sensors = signal_names(self._learner.names, "sensors", "sensor", len(self._no_sensors))
        return [*sensors, REWARD, *outputs, *(LAST_APPLIED + name for name in outputs)]

    def respond(self, given: Any) -> Any:
        agent, driving, self.driving = self._learner, self.driving, False
        obs = applied = None
        action, reward, self.fault = self._fallback, math.nan, None
        try:
            if type(given) is tuple and len(given) == 2:
                given += (False, False, None, None)
            elif not isinstance(given, Reading):
                given = _unpacked(given, Reading, 4, "(obs, reward)")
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
            outputs = *_cells(action, self._no_action), *_cells(applied, self._no_action)
            self.row = (*self._sensors(obs), reward, *outputs, _AGENT if self.driving else _FALLBACK)
        return action

    def _sensors(self, obs: Any) -> Sequence[float]:
        if self._flatten is None:
            return _cells(obs, self._no_sensors)
        try:
            return self._flatten(obs).tolist()
        except ValueError:
            return self._no_sensors


class RegulatorDriver(Driver):
    def __init__(self, regulator: Any, fallback: Any, recording: bool) -> None:
        super().__init__(regulator, fallback, recording)
        view = RegulatorView(regulator)
        counts = len(view.span), view.plan.sensors, len(view.low)
        self._no_measured, self._no_sensors, self._no_output = ((math.nan,) * count for count in counts)
        # A step leaves its arguments in the regulator as plain numbers, whatever form they came in.
        names = "measured", "setpoint", "readings", "output", "baseline", "applied"
        sizes = counts[0], *counts, counts[2], counts[2]
        self._taken = [view[name][:size].data.tolist for name, size in zip(names, sizes, strict=True)]
        self._in_charge = view["in_charge"]
        # After a gap it takes up its last output, which the plant most likely needs, unless `rate` forbids the jump.
        cells = _cells(fallback, self._no_output)
        self._resume_from = cells if view.settings["rate"] is not None and np.isfinite(cells).all() else None
        self._fell_back = False

    def signals(self) -> list[str]:
        measured = signal_names(self._learner.names, "measured", "measured", len(self._no_measured))
        sensors = signal_names(self._learner.names, "sensors", "sensor", len(self._no_sensors))
        outputs = signal_names(self._learner.names, "applied", "output", len(self._no_output))
        others = [prefix + name for prefix in (BASELINE, LAST_APPLIED) for name in outputs]
        return [*measured, *(SETPOINT + name for name in measured), *sensors, *outputs, *others]

    def overslept(self) -> None:
        self._learner.reset()

    def respond(self, given: Any) -> Any:
        regulator, driving, self.driving = self._learner, self.driving, False
        measured = setpoint = sensors = baseline = applied = self.fault = None
        output = self._fallback
        try:
            if type(given) is tuple and len(given) == 2:
                measured, setpoint = given
            else:
                given = given if isinstance(given, Sample) else _unpacked(given, Sample, 3, "(measured, setpoint)")
                measured, setpoint, sensors, baseline, applied = given
            if not driving:
                regulator.reset()
                if applied is None and self._fell_back:
                    applied = self._resume_from
            output = regulator.step(measured, setpoint, sensors, baseline=baseline, applied=applied)
            self.driving = True
        except ValueError as error:
            self._fault(error)
        self._fell_back = True  # by the time that it is next not driving
        if not self._recording:
            return output
        if self.driving:
            who = _REGULATOR if self._in_charge else _STARTING if baseline is None else _BASELINE
            (y, r, z, u, theirs, had), none = self._taken, self._no_output
            others = none if baseline is None else theirs(), none if applied is None else had()
            self.row = (*y(), *r(), *z(), *u(), *others[0], *others[1], who)
        else:
            blank, none = self._no_measured, self._no_output
            readings = *_cells(measured, blank), *_cells(setpoint, blank), *_cells(sensors, self._no_sensors)
            outputs = *_cells(output, none), *_cells(baseline, none), *_cells(applied, none)
            self.row = (*readings, *outputs, _FALLBACK)
        return output
