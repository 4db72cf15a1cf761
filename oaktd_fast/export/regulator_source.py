"""What a Regulator adds to the C files."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oaktd_fast.core.regulator_settings import plan_for
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.export import statuses
from oaktd_fast.export.precision import check_resolved, largest_resolved
from oaktd_fast.export.self_test import TICKS, Table
from oaktd_fast.export.source import Source
from oaktd_fast.export.text import comment_row, initialiser, quoted
from oaktd_fast.export.translation import Translation
from oaktd_fast.kernels.regulator.signals import APPLIED, BASELINE, COUNT_SHIFT, FORESIGHT, SKIPPED, row_ahead
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.regulator import Regulator
from oaktd_fast.rules import regulation

# What entry.c calls and touches, and what users may read.
_ENTRIES = regulation.regulate, regulation.restart, row_ahead
_SHARED: tuple[str, ...] = (
    "measured",
    "setpoint",
    "readings",
    "baseline",
    "applied",
    "coming",
    "output",
    "in_charge",
    "glitches",
)
_SHARED += "mode", "alarm", "authority", "manual", "manual_output", "fallback", "pace", "steps"


class RegulatorSource(Source):
    LEARNER, STATUSES = "regulator", statuses.REGULATOR
    CODE_BYTES = {("float32", False): 60_000, ("float32", True): 28_000}  # noqa: RUF012
    _view: RegulatorView

    def _translate(self) -> Translation:
        view = self._view
        view.plan.check(view.saved())
        for j, (low, high) in enumerate(zip(view.low, view.high, strict=True)):
            check_resolved(f"actuator {j}", max(abs(low), abs(high)), high - low)
        for i, (middle, span) in enumerate(zip(view["origin"], view.span, strict=True)):
            check_resolved(f"measurement {i}", abs(middle), span)
        fixed = {"learning": np.array(0)} if self._frozen else None
        return Translation(view, self._prefix, _ENTRIES, _SHARED, frozen=self._frozen, fixed=fixed)

    def _plan_with(self, capacity: int) -> Plan:
        return plan_for(self._view.settings | {"capacity": capacity})

    def _table_bytes(self) -> int:
        return 2 * 4 * self._view.plan.actuators

    def _values(self) -> dict[str, object]:
        view = self._view
        rows = {"low": view.low, "high": view.high, "span": view.span, "middle": view["origin"]}
        rows["largest"] = largest_resolved(view.span)
        return {
            **{name: getattr(view.plan, name) for name in ("measurements", "actuators", "sensors")},
            **{name: initialiser(row.astype(np.float32)) for name, row in (rows | {"start": view.plan.start}).items()},
            "with_baseline": BASELINE,
            "with_applied": APPLIED,
            "skipped": SKIPPED,
            "announced": 1 << COUNT_SHIFT,
            "foresight": FORESIGHT,
        }

    def _signals(self, given: Mapping[str, Any]) -> str:
        view, lines = self._view, []
        for array, kind, notes in (
            ("measured", "measured", [f"with a span of {span:g}" for span in view.span]),
            ("output", "applied", [f"from {low:g} to {high:g}" for low, high in zip(view.low, view.high, strict=True)]),
            ("sensors", "sensors", ["a further reading"] * view.plan.sensors),
        ):
            for k, note in enumerate(notes):
                lines.append(
                    comment_row(f"{array}[{k}]", f"{quoted(given[kind][k])}, {note}" if kind in given else note)
                )
        return "\n".join(lines)

    def _draw(self, rng: np.random.Generator) -> tuple[Table, Table]:
        """The plant that the regulator has learnt, under small random moves and with a little noise."""
        view, plan = self._view, self._view.plan
        width, point = view.high - view.low, view.operating_point
        first, sensed = point[: plan.measurements], point[plan.measurements + plan.actuators :]
        applied = view.low + width * (0.5 + rng.uniform(-0.02, 0.02, (TICKS, plan.actuators)))
        sensors = np.tile(sensed, (TICKS, 1))
        measured = view.simulate([first], applied, sensors if plan.sensors else None)
        measured += view.span * rng.uniform(-0.003, 0.003, measured.shape)
        inputs = np.hstack([measured, np.tile(first + 0.02 * view.span, (TICKS, 1)), applied, sensors])
        return inputs, np.concatenate([view.span, view.span, width, 0 * sensed]) / 10

    def _replay(self, learner: Regulator, inputs: Table) -> Table:
        view, plan, outputs = self._view, self._view.plan, []
        learner.learning &= not self._frozen
        learner.reset()
        for row in inputs:
            measured, setpoint, applied, sensors = np.split(row, np.cumsum([plan.measurements] * 2 + [plan.actuators]))
            outputs.append(learner.step(measured, setpoint, sensors if plan.sensors else None, applied=applied))
        return (np.reshape(outputs, (len(inputs), -1)) - view.low) / (view.high - view.low)
