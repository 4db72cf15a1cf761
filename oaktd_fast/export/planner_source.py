"""What a Planner adds to the C files."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oaktd_fast.core.planner_view import PlannerView
from oaktd_fast.export import statuses
from oaktd_fast.export.precision import check_resolved
from oaktd_fast.export.self_test import TICKS, Table
from oaktd_fast.export.source import Source
from oaktd_fast.export.text import comment_row, initialiser, quoted
from oaktd_fast.export.translation import Translation
from oaktd_fast.kernels.agent.glitches import HUGE, TINY
from oaktd_fast.kernels.planner import signals
from oaktd_fast.planner import Planner
from oaktd_fast.rules import planning

# What entry.c and replay.c call and touch, and what users may read.
_ENTRIES = signals.check_request, planning.respond
_SHARED = "reading", "reward", "applied", "output", "predicted", "earned", "glitches"
_WANDER = 0.002  # of a sensor's range, in each tick of a self-test


class PlannerSource(Source):
    LEARNER, STATUSES = "planner", statuses.PLANNER
    CODE_BYTES = {("float32", False): 27_000, ("float32", True): 13_000}  # noqa: RUF012
    _view: PlannerView

    def _translate(self) -> Translation:
        view = self._view
        view.plan.check(view.saved())
        for kind, ends in (("actuator", (view.low, view.high)), ("sensor", (view["low"], view["high"]))):
            for k, (low, high) in enumerate(zip(*ends, strict=True)):
                size = max(abs(low), abs(high))
                if size > HUGE.single or 0 < high - low <= TINY.single:
                    raise ValueError(f"{kind} {k} runs from {low:g} to {high:g}, which float32 cannot hold; rescale it")
                if high > low:
                    check_resolved(f"{kind} {k}", size, high - low)
        if not TINY.single < (unit := float(view["reward_unit"])) < HUGE.single / 1e4:
            raise ValueError(f"rewards reach {unit:g}, a scale that float32 cannot hold; rescale them")
        fixed = {"learning": np.array(0), "exploring": np.array(0)} if self._frozen else None
        return Translation(view, self._prefix, _ENTRIES, _SHARED, frozen=self._frozen, fixed=fixed)

    def _table_bytes(self) -> int:
        return 2 * 4 * self._view.plan.actuators

    def _values(self) -> dict[str, object]:
        view = self._view
        rows = {"low": view.low, "high": view.high, "safe": np.clip(0, view.low, view.high)}
        rows |= {"lowest_reading": view["low"], "highest_reading": view["high"]}
        requests = "START", "STEP", "END", "TERMINATED", "APPLIED"
        return {
            **{name: getattr(view.plan, name) for name in ("sensors", "actuators")},
            **{name: initialiser(row.astype(np.float32)) for name, row in rows.items()},
            "requests": ", ".join(f"ASK_{name} = {getattr(signals, name)}" for name in requests),
        }

    def _signals(self, given: Mapping[str, Any]) -> str:
        view, lines = self._view, []
        for array, kind, ends, note in (
            ("obs", "sensors", (view["low"], view["high"]), "seen from"),
            ("action", "applied", (view.low, view.high), "from"),
        ):
            for k, (low, high) in enumerate(zip(*ends, strict=True)):
                name = f"{quoted(given[kind][k])}, " if kind in given else ""
                lines.append(comment_row(f"{array}[{k}]", f"{name}{note} {low:g} to {high:g}"))
        return "\n".join(lines)

    def _draw(self, rng: np.random.Generator) -> tuple[Table, Table]:
        """Readings that wander from the middle of their range, small rewards, and random actions."""
        view = self._view
        ranges = np.where(view["high"] > view["low"], view["high"] - view["low"], float(view["steps"] == 0))
        obs = view["low"] + ranges * (0.5 + _WANDER * rng.uniform(-1, 1, (TICKS, len(ranges))).cumsum(axis=0))
        size = float(view["reward_peak"]) or 1.0
        rewards = view["reward_mean"] * view["reward_unit"] + 0.01 * size * rng.uniform(-1, 1, (TICKS, 1))
        applied = view.low + (view.high - view.low) * rng.uniform(0.4, 0.6, (TICKS, len(view.low)))
        return np.hstack([obs, rewards, applied]), np.concatenate([ranges, [size], view.high - view.low]) / 10

    def _replay(self, learner: Planner, inputs: Table) -> Table:
        """The answers leave out the action: rounding decides between rollouts that score alike."""
        view, sensors, answers = PlannerView(learner), self._view.plan.sensors, []
        learner.learning &= not self._frozen
        learner.exploring &= not self._frozen
        for tick, row in enumerate(inputs):
            request = signals.STEP | signals.APPLIED if tick else signals.START
            view.serve(request, row[:sensors], row[sensors], row[sensors + 1 :])
            answers.append([*view["predicted"][:sensors], view["earned"][planning.search.IDLE]])
        return np.array(answers, np.float64)
