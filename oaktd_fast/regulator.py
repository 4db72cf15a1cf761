"""The stand-in for a PID: it learns a model of the plant, and looks ahead through it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.core import regulator_linear, regulator_settings, regulator_teaching
from oaktd_fast.core.learner import Learner, check_seed
from oaktd_fast.core.regulator_linear import Model
from oaktd_fast.core.regulator_states import Alarm, Mode
from oaktd_fast.kernels.regulator import signals as R
from oaktd_fast.kernels.regulator.signals import APPLIED, BASELINE, COUNT_SHIFT, FAR, FORESIGHT, SENSED, SKIPPED, STEP
from oaktd_fast.kernels.rng import seeded
from oaktd_fast.linear.loops import Margins
from oaktd_fast.linear.pid import NOISE_SHARE, Pid, tune_pid_for
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.spaces import as_flag, as_number, as_numbers, as_rows

_ROWS_A_CALL = 512  # a call holds the GIL
_MODES, _ALARMS = tuple(Mode), (None, *Alarm)
_USUAL_SENSITIVITY = 2.0


class Regulator(Learner, kind="Regulator"):
    """Holds measurements at their setpoints, with no tuning.

    `low` and `high` bound each actuator, and `span` is the width of each measurement's working range.
    The other arguments are optional, and docs/regulator.md describes them.

    All compiling happens here. A call that raises ValueError leaves the regulator as it was.
    """

    __slots__ = ("_outputs", "_settings")

    def __init__(
        self,
        low: Any,
        high: Any,
        span: Any,
        *,
        effort: float | None = None,
        sensors: int = 0,
        limits: Any = None,
        rate: Any = None,
        start: Any = None,
        fallback: Any = None,
        period: float | None = None,
        direction: Any = None,
        sensitivity: float | None = _USUAL_SENSITIVITY,
        weights: Any = None,
        wrap: Any = None,
        relay: tuple[int, int] | None = None,
        seed: int | None = 0,
    ) -> None:
        check_seed(seed)
        actuators = dict(
            low=low, high=high, rate=rate, start=start, fallback=fallback, direction=direction, relay=relay
        )
        measurements = dict(span=span, limits=limits, weights=weights, wrap=wrap, sensors=sensors)
        law = dict(effort=effort, sensitivity=sensitivity)
        self._allocate(self._design({"settings": actuators | measurements | law}))
        self._buffer["rng"] = seeded(seed)
        self.period = period

    def _header(self) -> dict[str, Any]:
        return super()._header() | {"settings": dict(self._settings)}

    def _design(self, header: Mapping[str, Any]) -> Plan:
        self._settings = regulator_settings.checked(header["settings"])
        plan = regulator_settings.plan_for(self._settings)
        self._outputs = 0 if plan.scalar else plan.actuators
        return plan

    def _signals(self) -> dict[str, int]:
        return {"measured": self._plan.measurements, "applied": self._plan.actuators, "sensors": self._plan.sensors}

    def step(
        self,
        measured: Any,
        setpoint: Any,
        sensors: Any = None,
        *,
        baseline: Any = None,
        applied: Any = None,
        ahead: Any = None,
    ) -> Any:
        """Learn from this tick's readings, and return the output: a float if `low` and `high` are numbers.

        `measured` is None if there is no new reading. `baseline` is what your existing controller would output
        now. `applied` is what the actuator really had during the last tick, if not the last output. `ahead` has
        the setpoints to come, from the next tick on.
        """
        request = STEP if sensors is None else SENSED
        if measured is None:
            request |= SKIPPED
        if baseline is not None:
            request |= BASELINE
        if applied is not None:
            request |= APPLIED
        if ahead is not None:
            ahead = self._schedule(ahead)
            request |= len(ahead) << COUNT_SHIFT
        output = np.empty(self._outputs) if self._outputs else None
        tick = self._tick  # which Python finds sooner as an attribute than as a method
        result = tick(self._address, request, output, measured, setpoint, sensors, baseline, applied, ahead)
        if result.__class__ is float:
            return result
        if result:
            converted = self._convert(measured, setpoint, sensors, baseline, applied)
            result = tick(self._address, request, output, *converted, ahead)
            if result.__class__ is int and result == R.BAD_AHEAD:
                raise ValueError("ahead has a NaN or an infinity; it must be finite")
        return result if output is None else output

    def _schedule(self, ahead: Any) -> NDArray[np.float64]:
        """As much of `ahead` as the kernels read, which for a float64 array is no copy."""
        try:
            rows = np.ascontiguousarray(ahead[: FORESIGHT * int(self._buffer["pace"])], np.float64)
        except (TypeError, ValueError, IndexError, KeyError):
            raise ValueError(f"ahead must be a list or an array of setpoints, not {ahead!r:.60}") from None
        count = self._plan.measurements
        if rows.size and rows.shape[1:] != (count,) and (rows.ndim, count) != (1, 1):
            raise ValueError(f"ahead has rows of shape {rows.shape[1:]}; expected a row for each tick, of {count}")
        return rows

    def _convert(self, measured: Any, setpoint: Any, sensors: Any, baseline: Any, applied: Any) -> list[Any]:
        """A step's arguments as the compiled call reads them. This raises for all that it would refuse."""
        plan = self._plan
        converted: list[Any] = []
        self._check_sensors(sensors)
        for what, value, count, source in (
            ("measured", measured, plan.measurements, "span"),
            ("setpoint", setpoint, plan.measurements, "span"),
            ("sensors", sensors, plan.sensors, None),
            ("baseline", baseline, plan.actuators, "low and high"),
            ("applied", applied, plan.actuators, "low and high"),
        ):
            if value is None and what != "setpoint":
                converted.append(None)
                continue
            array = as_numbers(value, what)
            if array.size != count or array.squeeze().ndim > 1:
                reason = f"one for each number in {source}" if source else f"as it was made with sensors={count}"
                raise ValueError(f"{what} has shape {array.shape}; this regulator expects {count}, {reason}")
            if not np.isfinite(array).all():
                raise ValueError(f"{what} is {array.tolist()}; it must be finite")
            converted.append(array.flatten())
        return converted

    def _check_sensors(self, sensors: Any) -> None:
        if sensors is None and self._plan.sensors:
            raise ValueError(f"sensors is missing; this regulator was made with sensors={self._plan.sensors}")

    def reset(self) -> None:
        """Call this after a gap or a restart. It keeps what it has learnt, and its last output."""
        self._tick(self._address, R.RESET)

    def _tables(self, measured: Any, applied: Any, sensors: Any) -> list[NDArray[Any]]:
        """A log's measurements, further sensors and actuators, each with a row a tick."""
        plan, tables = self._plan, {}
        self._check_sensors(sensors)
        tables["measured"] = as_rows(measured, "measured", (plan.measurements,))
        tables["applied"] = as_rows(applied, "applied", (plan.actuators,))
        rows = len(tables["applied"])
        tables["sensors"] = np.zeros((rows, 0)) if sensors is None else as_rows(sensors, "sensors", (plan.sensors,))
        for what, table in tables.items():
            if not (good := np.isfinite(table).all(axis=1)).all():
                row = int(np.argmin(good))
                raise ValueError(f"{what} has {table[row].tolist()} in row {row}; split the log where it is not finite")
        if len(tables["sensors"]) != rows:
            raise ValueError(f"applied has {rows} rows, and sensors has {len(tables['sensors'])}")
        return [tables["measured"], tables["sensors"], tables["applied"]]

    def learn_from(self, measured: Any, applied: Any, sensors: Any = None, *, trust: bool | None = None) -> list[str]:
        """Learn from one unbroken log. In each row, `measured` was read and then `applied` was written.

        If the log shows the plant, as `oaktd fit` judges it, the regulator is in charge from its next step, and does
        not probe. Otherwise it learns nothing, and the doubts are returned. `trust` overrules that verdict. Nothing
        is learnt across two calls, and one bad row refuses the whole log.
        """
        trust = None if trust is None else as_flag(trust, "trust")
        tables = self._tables(measured, applied, sensors)
        rows = len(tables[-1])
        if len(tables[0]) != rows:
            raise ValueError(f"measured has {len(tables[0])} rows, and applied has {rows}")
        if not self.learning:
            raise ValueError("learning is False, so the log would be ignored; set it to True first")
        return regulator_teaching.learn_from(self, tables[0], tables[2], tables[1], trust)

    def _teach(self, measured: Any, outputs: Any, sensors: Any, pace: int, trust: bool | None) -> None:
        """Learn from one unbroken table whose rows are `pace` ticks long. With `trust` None, more is to follow.

        What was learnt at another pace is dropped. This makes several calls, so ask a `_draft`.
        """
        tables = self._tables(measured, outputs, sensors if self._plan.sensors else None)
        if pace != self.pace:
            self._tick(self._address, R.REPACE | pace << COUNT_SHIFT)
        self.reset()
        for first in range(0, len(tables[-1]), _ROWS_A_CALL):
            block = np.hstack([table[first : first + _ROWS_A_CALL] for table in tables], dtype=np.float64)
            self._tick(self._address, R.REPLAY | len(block) << COUNT_SHIFT, np.ascontiguousarray(block))
        self._tick(self._address, R.CONCLUDE | (0 if trust is None else R.TRUST if trust else R.DOUBT))

    def _change(self, **changes: Any) -> None:
        """Take on other settings between two steps, and remake the law for them."""
        settings = regulator_settings.checked(self._settings | changes)
        plan = regulator_settings.plan_for(settings)
        for name in regulator_settings.CHANGEABLE:
            self._buffer.write(name, getattr(plan, name))
        self._settings, self._plan, self._buffer.plan = settings, plan, plan
        self._tick(self._address, R.REDESIGN)

    def _as_output(self, row: Any) -> Any:
        return np.array(row, float) if self._outputs else float(row[0])

    @property
    def effort(self) -> float | None:
        """The weight on the actuators' squared moves, or None to leave it to the margins and the noise."""
        return self._settings["effort"]

    @effort.setter
    def effort(self, effort: float | None) -> None:
        self._change(effort=effort)

    @property
    def sensitivity(self) -> float | None:
        """The bound on the peak sensitivity, Ms, or None for no bound."""
        return self._settings["sensitivity"]

    @sensitivity.setter
    def sensitivity(self, sensitivity: float | None) -> None:
        self._change(sensitivity=sensitivity)

    @property
    def limits(self) -> tuple[Any, Any] | None:
        """(lowest, highest). With one measurement each is a number or None, and with several a list of those."""
        if self._settings["limits"] is None:
            return None
        lowest, highest = ([each if abs(each) < FAR else None for each in end] for end in self._settings["limits"])
        return (lowest[0], highest[0]) if len(lowest) == 1 else (lowest, highest)

    @limits.setter
    def limits(self, limits: Any) -> None:
        self._change(limits=limits)

    @property
    def rate(self) -> Any:
        """The largest move in a tick, or None."""
        return self._settings["rate"] and self._as_output(self._settings["rate"])

    @rate.setter
    def rate(self, rate: Any) -> None:
        self._change(rate=rate)

    @property
    def authority(self) -> float:
        """The furthest that it may depart from the baseline, as a share of the range. At 0 it only watches."""
        return float(self._buffer["authority"])

    @authority.setter
    def authority(self, authority: float) -> None:
        authority = as_number(authority, "authority")
        regulator_settings.require(0 <= authority <= 1, "authority", authority, "from 0 to 1")
        self._buffer.write("authority", authority)

    @property
    def manual(self) -> Any:
        """The operator's output, which `step` returns while it goes on learning. None hands back with no bump."""
        record = self._buffer.read("manual", "manual_output")
        return self._as_output(record["manual_output"]) if record["manual"] else None

    @manual.setter
    def manual(self, output: Any) -> None:
        if output is not None:
            row, plan = regulator_settings.vector(output, "manual", "actuators", self._plan.actuators), self._plan
            regulator_settings.require((plan.low <= row) & (row <= plan.high), "manual", row, "between low and high")
            self._buffer.write("manual_output", row)
        self._buffer.write("manual", output is not None)

    @property
    def fallback(self) -> Any:
        """The safe output: as given, or else as far as the limits and the plant's direction show it by now."""
        return self._as_output(self._buffer.read("fallback")["fallback"])

    @property
    def mode(self) -> Mode:
        """What gave the last output."""
        return _MODES[self._buffer["mode"]]

    @property
    def alarm(self) -> Alarm | None:
        """What is wrong, if anything."""
        return _ALARMS[self._buffer["alarm"]]

    @property
    def in_charge(self) -> bool:
        """Whether the mode is CONTROL or CHECKING."""
        return bool(self._buffer["in_charge"])

    @property
    def pace(self) -> int:
        """The ticks in one step of its model, which it finds by itself."""
        return int(self._buffer["pace"])

    def model(self) -> Model:
        """The learnt plant at the present operating point, as (A, B, C, D, dt) in the user's units.

        `control.ss(*model)` and `scipy.signal.dstep(model)` take it. dt is in seconds if `period` is known, or ticks.
        """
        return regulator_linear.present_model(self._plan, self._buffer.read(*regulator_linear.FIELDS), self.period)

    def margins(self) -> Margins:
        """`sensitivity`, `gain` and `delay` (in ticks) of the law on its model, at the worst operating point."""
        return regulator_linear.worst_margins(self._plan, self._buffer.read(*regulator_linear.FIELDS))

    def pid(self) -> Pid:
        """`kp`, `ki`, `kd` and `filter` of the best PID for the model within `sensitivity`, in parallel form."""
        plan, state = self._plan, self._buffer.read(*regulator_linear.FIELDS)
        if plan.causes != 2:
            raise ValueError(
                f"a PID has one measurement and one actuator, not {plan.measurements} and {plan.actuators}"
            )
        if not state["designed"]:
            raise ValueError("this regulator has no model yet, so it has no PID; let it learn first")
        model, pace = regulator_linear.present_model(plan, state, None), int(state["pace"])
        noise = plan.span[0] * np.sqrt(state["noise"] * pace)
        noise_gain = NOISE_SHARE * (plan.high - plan.low)[0] / noise
        bound = self.sensitivity or _USUAL_SENSITIVITY
        return tune_pid_for(*model[:3], pace, self.period, bound, noise_gain)

    @property
    def relevance(self) -> NDArray[np.float64]:
        """How much the plant changes with each measurement, then each output, then each further sensor.

        0.3 means by about 30% over one standard deviation of that signal. A useless one has 0.
        """
        return self._buffer.read("relevance")["relevance"].copy()

    @property
    def steps(self) -> int:
        """The number of the model's steps that it has learnt from, at its present pace. Those at rest do not count."""
        return int(self._buffer["steps"])

    @property
    def glitches(self) -> int:
        """The number of readings that were not believed."""
        return int(self._buffer["glitches"])

    def __repr__(self) -> str:
        plan, role = self._plan, f"mode {self.mode}" + (f", alarm {self.alarm}" if self.alarm else "")
        sizes = f"{plan.measurements} measurements, {plan.actuators} actuators, {plan.sensors} sensors"
        return f"<Regulator: {sizes}, {self._buffer['n']} centres, {self.steps} steps, {role}>"
