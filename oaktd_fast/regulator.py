"""The stand-in for a PID: it learns a model of the plant, and looks ahead through it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.core import regulator_settings
from oaktd_fast.core.learner import Learner, check_seed
from oaktd_fast.kernels.regulator import signals as R
from oaktd_fast.kernels.regulator.signals import APPLIED, BASELINE, SENSED, STEP
from oaktd_fast.kernels.rng import seeded
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.spaces import as_flag, as_numbers, as_rows

_ROWS_A_CALL = 512  # a call holds the GIL


class Regulator(Learner, kind="Regulator"):
    """Holds measurements at their setpoints, with no tuning.

    `low` and `high` bound each actuator, and `span` is the width of each measurement's working range.
    A tick costs sum((error / span)²) + effort * sum((move / (high - low))²). `sensors` counts the
    further readings that `step` gets. `limits` is (lowest, highest) for the measurements, `rate` the
    largest move in a tick, and `start` the output before the first one.

    All compiling happens here. A call that raises ValueError leaves the regulator as it was.
    """

    __slots__ = ("_outputs", "_settings")

    def __init__(
        self,
        low: Any,
        high: Any,
        span: Any,
        *,
        effort: float = 0.1,
        sensors: int = 0,
        limits: Any = None,
        rate: Any = None,
        start: Any = None,
        seed: int | None = 0,
    ) -> None:
        check_seed(seed)
        given = zip(regulator_settings.NAMES, (low, high, span, effort, sensors, limits, rate, start), strict=True)
        self._allocate(self._design({"settings": dict(given)}))
        self._buffer["rng"] = seeded(seed)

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
        self, measured: Any, setpoint: Any, sensors: Any = None, *, baseline: Any = None, applied: Any = None
    ) -> Any:
        """Learn from this tick's readings, and return the output: a float if `low` and `high` are numbers.

        `baseline` is what your existing controller would output now. `applied` is what the actuator
        really had during the last tick, if not the last output.
        """
        request = STEP if sensors is None else SENSED
        if baseline is not None:
            request |= BASELINE
        if applied is not None:
            request |= APPLIED
        output = np.empty(self._outputs) if self._outputs else None
        tick = self._tick  # which Python finds sooner as an attribute than as a method
        result = tick(self._address, request, output, measured, setpoint, sensors, baseline, applied)
        if result.__class__ is float:
            return result
        if result:
            result = tick(
                self._address, request, output, *self._convert(measured, setpoint, sensors, baseline, applied)
            )
        return result if output is None else output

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
            if value is None and what not in ("measured", "setpoint"):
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

    def learn_from(self, measured: Any, applied: Any, sensors: Any = None, *, trust: bool | None = None) -> None:
        """Learn from one unbroken log. In each row, `measured` was read and then `applied` was written.

        If the model then has proved itself, the regulator is in charge from its next step, and does not
        probe. Otherwise it starts with care. `trust` overrules that verdict. Nothing is learnt across
        two calls, and one bad row refuses the whole log.
        """
        verdict = 0 if trust is None else R.TRUST if as_flag(trust, "trust") else R.DOUBT
        tables = self._tables(measured, applied, sensors)
        rows = len(tables[-1])
        if len(tables[0]) != rows:
            raise ValueError(f"measured has {len(tables[0])} rows, and applied has {rows}")
        if not self.learning:
            raise ValueError("learning is False, so the log would be ignored; set it to True first")
        with self._draft() as twin:
            twin.reset()
            for first in range(0, rows, _ROWS_A_CALL):
                block = np.hstack([table[first : first + _ROWS_A_CALL] for table in tables], dtype=np.float64)
                twin._tick(twin._address, R.REPLAY | len(block) << R.COUNT_SHIFT, np.ascontiguousarray(block))
            twin._tick(twin._address, R.CONCLUDE | verdict)

    @property
    def in_charge(self) -> bool:
        """Whether the output is the regulator's own, and not the baseline or a mere probe."""
        return bool(self._buffer["in_charge"])

    @property
    def relevance(self) -> NDArray[np.float64]:
        """How much the plant changes with each measurement, then each output, then each further sensor.

        0.3 means by about 30% over one standard deviation of that signal. A useless one has 0.
        """
        return self._buffer.read("relevance")["relevance"].copy()

    @property
    def steps(self) -> int:
        """The number of ticks learnt from. Those at rest hold no news, and do not count."""
        return int(self._buffer["steps"])

    @property
    def glitches(self) -> int:
        """The number of readings that were not believed."""
        return int(self._buffer["glitches"])

    def __repr__(self) -> str:
        plan, role = self._plan, "in charge" if self.in_charge else "not in charge"
        sizes = f"{plan.measurements} measurements, {plan.actuators} actuators, {plan.sensors} sensors"
        return f"<Regulator: {sizes}, {self._buffer['n']} centres, {self.steps} steps, {role}>"
