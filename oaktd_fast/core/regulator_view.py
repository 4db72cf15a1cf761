"""The read-only view of a Regulator: its settings, its operating points, and what its model predicts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.core.view import View
from oaktd_fast.kernels.regulator import signals as R
from oaktd_fast.kernels.regulator.supervision.states import CONTROL, ENOUGH
from oaktd_fast.spaces import as_numbers, check_count

Array = NDArray[np.float64]
_SMALL_STEP = 1e-4  # of an actuator's range


class RegulatorView(View):
    """An operating point lists the measurements, then the outputs, then the further sensors, in their own units."""

    _learner: Any

    def __init__(self, regulator: Any) -> None:
        super().__init__(regulator)
        self.settings: dict[str, Any] = self.header["settings"]  # the constructor's arguments
        self.low, self.high, self.span = self["low"], self["high"], self["span"]
        self.scalar = bool(self.plan.scalar)  # whether `step` returns a float

    @property
    def output(self) -> Array:
        return self.read("output")["output"].copy()

    @property
    def trusted(self) -> bool:
        """Whether it is in charge, and has stopped probing."""
        record = self.read("driver", "proven")
        return bool(record["driver"] == CONTROL and record["proven"])

    @property
    def evidence(self) -> Array:
        """That the model knows what each actuator does. From 1 on, it is enough to take over."""
        return self.read("evidence")["evidence"] / ENOUGH

    @property
    def relevance(self) -> Array:
        return self._learner.relevance

    def _in_units(self, name: str) -> Array:
        record, sensors = self.read(name, "n", "origin", "sensor_origin", "sensor_scale"), self.plan.sensors
        middle = np.concatenate([record["origin"], (self.low + self.high) / 2, record["sensor_origin"][:sensors]])
        unit = np.concatenate([self.span / 3, (self.high - self.low) / 2, record["sensor_scale"][:sensors]])
        return middle + unit * (record[name][: record["n"]] if name == "centers" else record[name])

    @property
    def operating_point(self) -> Array:
        return self._in_units("point")

    @property
    def centers(self) -> Array:
        """The operating points that have a model of their own, one in each row."""
        return self._in_units("centers")

    def simulate(self, measured: Any, applied: Any, sensors: Any = None) -> Array:
        """The measurements for every row of `applied`. `measured` gives the first rows, and the model runs on."""
        known, *others = self._learner._tables(measured, applied, sensors)
        rows, twin = len(others[-1]), self.copy()
        if not 1 <= len(known) <= rows:
            raise ValueError(f"measured has {len(known)} rows; expected 1 to {rows}, as applied has")
        # A step begins at every `pace` ticks, one of them at the last reading. It holds the mean of its outputs,
        # and its reading is the mean of the ticks before it. The plant was at rest before the first tick.
        pace, count = twin.pace, self.plan.measurements
        firsts = np.arange((len(known) - 1) % pace - 2 * pace, rows + 2 * pace - 2, pace)
        ticks = firsts[:, None] + np.arange(pace)
        table = np.hstack(
            [
                known[np.clip(ticks - pace + 1, 0, len(known) - 1)].mean(axis=1),
                others[0][np.clip(firsts, 0, rows - 1)],
                others[1][np.clip(ticks, 0, rows - 1)].mean(axis=1),
            ],
            dtype=np.float64,
        )
        table[firsts >= len(known), :count] = np.nan
        twin.learning = False
        twin.reset()
        twin._tick(twin._address, R.SIMULATE | len(table) << R.COUNT_SHIFT, table := np.ascontiguousarray(table))
        later = [np.interp(np.arange(len(known), rows), firsts - (pace - 1) / 2, column) for column in table.T[:count]]
        return np.vstack([known, np.transpose(later)])

    def step_response(self, ticks: int, at: Any = None) -> Array:
        """Shape (ticks, measurements, actuators): the answer to a small step in row 0, for each unit of it."""
        check_count("ticks", ticks, 1)
        plan = self.plan
        point = self.operating_point if at is None else as_numbers(at, "at", (plan.coordinates,))
        measured, level, sensors = np.split(point, [plan.measurements, plan.measurements + plan.actuators])
        level, responses = np.clip(level, self.low, self.high), []
        for j, width in enumerate(self.high - self.low):
            step = _SMALL_STEP * width * (1 if level[j] < self.low[j] + width / 2 else -1)
            applied = np.tile(level, (ticks + 1, 1))
            applied[1:, j] += step
            readings = np.tile(sensors, (ticks + 1, 1)) if plan.sensors else None
            responses.append((self.simulate([measured], applied, readings)[1:] - measured) / step)
        return np.stack(responses, axis=-1)
