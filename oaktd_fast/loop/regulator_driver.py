"""What a tick does with a Regulator: its step, its alarms, and its row of the record."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from oaktd_fast.core.regulator_states import Alarm, Mode
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.loop.drivers import NOT_GIVEN, Driver, cells, unpacked
from oaktd_fast.support import record_columns as C
from oaktd_fast.support.names import signal_names

_ALARMS = ("", *Alarm)  # as the regulator numbers them
_FALLBACK = list(Mode).index(Mode.FALLBACK)
_WHO = {Mode.CONTROL: "regulator", Mode.CHECKING: "regulator", Mode.FALLBACK: "fallback", Mode.MANUAL: "manual"}


class Sample(NamedTuple):
    """What `read` returns for a Regulator: the arguments of `step`. A plain `(measured, setpoint)` does as well."""

    measured: Any
    setpoint: Any
    sensors: Any = None
    baseline: Any = None
    applied: Any = None
    ahead: Any = None


class RegulatorDriver(Driver):
    STATUS = C.IN_CHARGE, C.MODE, C.ALARM
    STATES = tuple(
        (_WHO.get(mode, other), mode, alarm)
        for mode, alarm, other in itertools.product(Mode, _ALARMS, ("starting", "baseline"))
    )

    def __init__(self, regulator: Any, fallback: Any, recording: bool) -> None:
        super().__init__(regulator, fallback, recording)
        view = RegulatorView(regulator)
        counts = len(view.span), view.plan.sensors, len(view.low)
        self._no_measured, self._no_sensors, self._no_output = ((math.nan,) * count for count in counts)
        self._written: Any = None  # in place of the regulator's output, in the last tick
        self._fell_back, self._known_alarm = False, 0

    def prepare(self) -> None:
        view = RegulatorView(self._learner)
        # A step leaves its arguments in the regulator as plain numbers, whatever form they came in.
        names = "measured", "setpoint", "readings", "output", "baseline", "applied"
        sizes = *[len(view.span)] * 2, view.plan.sensors, *[len(view.low)] * 3
        self._taken = [view[name][:size].data.tolist for name, size in zip(names, sizes, strict=True)]
        self._mode, self._alarm = view["mode"].item, view["alarm"].item
        # Where the regulator knows no safe output, it falls back on `start`. The program has named a better one.
        self._start, self._safe_side = view.plan.start, view["safe_side"]
        given = np.array(cells(self._fallback, self._no_output))
        self._safe = given if view.settings["fallback"] is None and np.isfinite(given).all() else None

    def signals(self) -> list[str]:
        measured = signal_names(self._learner.names, "measured", "measured", len(self._no_measured))
        sensors = signal_names(self._learner.names, "sensors", "sensor", len(self._no_sensors))
        outputs = signal_names(self._learner.names, "applied", "output", len(self._no_output))
        others = [prefix + name for prefix in (C.BASELINE, C.LAST_APPLIED) for name in outputs]
        return [*measured, *(C.SETPOINT + name for name in measured), *sensors, *outputs, *others]

    def fallback(self) -> Any:
        return self._learner.fallback if self._fallback is NOT_GIVEN else self._fallback

    def overslept(self) -> None:
        self._learner.reset()

    def respond(self, given: Any) -> Any:
        regulator, driving, self.driving = self._learner, self.driving, False
        measured = setpoint = sensors = baseline = applied = ahead = self.fault = None
        written, self._written = self._written, None
        try:
            if type(given) is tuple and len(given) == 2:
                measured, setpoint = given
            else:
                given = given if isinstance(given, Sample) else unpacked(given, Sample, 3, "(measured, setpoint)")
                measured, setpoint, sensors, baseline, applied, ahead = given
            if not driving:
                regulator.reset()
                written = self._resume_from()
            if applied is None:
                applied = written
            output = regulator.step(measured, setpoint, sensors, baseline=baseline, applied=applied, ahead=ahead)
            self.driving, mode = True, self._mode()
            if mode == _FALLBACK and self._safe is not None:
                guessed = (np.ravel(output) == self._start) & (self._safe_side == 0)
                self._written = np.where(guessed, self._safe, output)
                output = self._written.copy() if np.ndim(output) else self._written.item()
        except ValueError as error:
            self._fault(error)
            output, mode = self.fallback(), _FALLBACK
        self._fell_back = True  # by the time that it is next not driving
        if (alarm := self._alarm()) != self._known_alarm:
            self._announce(alarm)
        if not self._recording:
            return output
        state = float((mode * len(_ALARMS) + alarm) * 2 + (baseline is not None))
        blank, none = self._no_measured, self._no_output
        if self.driving and mode != _FALLBACK and measured is not None:
            y, r, z, u, theirs, had = self._taken
            others = none if baseline is None else theirs(), none if applied is None else had()
            self.row = (*y(), *r(), *z(), *u(), *others[0], *others[1], state)
        else:
            readings = *cells(measured, blank), *cells(setpoint, blank), *cells(sensors, self._no_sensors)
            self.row = (*readings, *cells(output, none), *cells(baseline, none), *cells(applied, none), state)
        return output

    def _resume_from(self) -> Any:
        """After a gap it takes up its last output, which the plant likely needs, unless `rate` forbids the jump."""
        if not self._fell_back or self._learner.rate is None:
            return None
        numbers = cells(self.fallback(), self._no_output)
        return numbers if np.isfinite(numbers).all() else None

    def _announce(self, alarm: int) -> None:
        if alarm:
            self._fault(f"alarm: {_ALARMS[alarm]}")
            self.news = f"the regulator raised the alarm {_ALARMS[alarm]}, and its mode is {self._learner.mode}"
        else:
            self.news = f"the regulator's alarm {_ALARMS[self._known_alarm]} has cleared"
        self._known_alarm = alarm
