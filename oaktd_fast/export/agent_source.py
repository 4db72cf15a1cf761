"""What an Agent adds to the C files."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.agent import Agent
from oaktd_fast.core.learner import assemble
from oaktd_fast.core.view import AgentView, View
from oaktd_fast.export import statuses
from oaktd_fast.export.precision import check_exportable
from oaktd_fast.export.self_test import TICKS, Table
from oaktd_fast.export.source import Source
from oaktd_fast.export.text import initialiser, sensor_order
from oaktd_fast.export.translation import Translation
from oaktd_fast.kernels.agent import live, memory, rehearsal
from oaktd_fast.kernels.agent.episode import TERMINATED, TRUNCATED
from oaktd_fast.kernels.agent.requests import action_value
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.rules import default
from oaktd_fast.spaces import describe_actions, describe_observations
from oaktd_fast.storage.migrations import VERSION

# What entry.c calls and touches.
_QUERIES = default.query, action_value, default.novelty
_LEARNING = default.begin, default.advance
_SHARED = "masked", "mask"
_OF_MEMORY = *memory.PART.fields, *rehearsal.PART.fields
_REHEARSALS = 2  # after each step of a self-test
_TESTED_STATES = 8  # a self-test comes back to each, so that its TD errors show what was learnt


def _action_table(view: AgentView) -> tuple[str, NDArray[Any]]:
    """The C type of an action's values, and a row of them for each action."""
    table = view.actions.table.reshape(view.actions.count, -1)
    whole = table.dtype.kind != "f"
    for ctype, dtype in (("int32_t", "int32"), ("int64_t", "int64")) if whole else (("oaktd_real", view.plan.dtype),):
        limit = np.iinfo(dtype).max if whole else float(np.finfo(dtype).max)
        if -limit <= table.min().item() and table.max().item() <= limit:
            return ctype, table.astype(dtype)
    raise ValueError(f"the actions run from {table.min()} to {table.max()}, which {dtype} cannot hold; rescale them")


class AgentSource(Source):
    LEARNER, STATUSES = "agent", statuses.AGENT
    CODE_BYTES = {  # noqa: RUF012
        ("float32", False): 25_000,
        ("float32", True): 3_000,
        ("float64", False): 35_000,
        ("float64", True): 8_000,
    }
    _view: AgentView

    @property
    def _rehearses(self) -> bool:
        return self._view.plan.memory > 0 and not self._frozen

    def _translate(self) -> Translation:
        view = self._view
        check_exportable(view)
        self._action_type, self._actions = _action_table(view)
        if self._rehearses:
            self._conditions.append("REHEARSES")
            return Translation(view, self._prefix, (*_LEARNING, default.rehearse, *_QUERIES), (*_SHARED, "result"))
        if not self._frozen:
            return Translation(view, self._prefix, _LEARNING + _QUERIES, (*_SHARED, "result"), idle=_OF_MEMORY)
        small = self._plan_with(view.plan.capacity)
        one_slot: dict[str, Any] = {
            "constants": {"QUERY_SLOT": 0, "KEEPS_ATTENTION": False},
            "blank": ("phi", "attention", *live.PART.fields),
        }
        return Translation(view, self._prefix, _QUERIES, _SHARED, frozen=True, plan=small, **one_slot)

    def _plan_with(self, capacity: int) -> Plan:
        """A frozen build has no room for more centres, and only the slot of a query."""
        plan, sizes = self._view.plan, {"capacity": capacity}
        if self._frozen:
            sizes = {"capacity": min(max(int(self._view["n"]), 1), capacity), "slots": 1}
        return Plan(plan.rule, plan.dtype, plan.config, sensors=plan.sensors, actions=plan.actions, **sizes)

    def _table_bytes(self) -> int:
        return self._actions.nbytes

    def _values(self) -> dict[str, object]:
        return {
            "sensors": self._view.plan.sensors,
            "actions": self._view.plan.actions,
            "capacity": self._plan_with(self._view.plan.capacity).capacity,
            **{end: initialiser(self._view[end].astype(self._view.plan.dtype), "    ") for end in ("low", "high")},
            "memory": self._view.plan.memory,
            "rehearsals": _REHEARSALS,
            "terminated": TERMINATED,
            "truncated": TRUNCATED,
            "action_type": self._action_type,
            "action_size": self._actions.shape[1],
            "action_values": initialiser(self._actions),
        }

    def _signals(self, given: Mapping[str, Any]) -> str:
        return sensor_order(self._view.observations.description, given.get("sensors", ()))

    def _draw(self, rng: np.random.Generator) -> tuple[Table, Table]:
        view, sensors = self._view, self._view.plan.sensors
        low, span = (view["low"], view["high"] - view["low"]) if view["n"] > 1 else (0, np.ones(sensors))
        states = low + span * rng.uniform(0.1, 0.9, (_TESTED_STATES, sensors))
        readings = states[np.arange(TICKS) % _TESTED_STATES] + span * rng.uniform(-0.01, 0.01, (TICKS, sensors))
        if self._frozen:
            return low + span * rng.uniform(0, 1, readings.shape), span
        peak = float(view["reward_peak"]) or 1.0
        outcomes = peak * rng.uniform(-1, 1, TICKS), rng.integers(view.plan.actions, size=TICKS)
        return np.column_stack([readings, *outcomes]), np.array([*span, peak, 0])

    def _replay(self, learner: Agent, inputs: Table) -> Table:
        sensors, answers = self._view.plan.sensors, []
        # The same agent as the C sees it: with a flat vector of sensors, and actions that are indices.
        view = View(learner)
        flat = {
            "observation_space": describe_observations(sensors),
            "action_space": describe_actions(len(self._actions)),
        }
        header = {"version": VERSION, "agent": "Agent", "config": view.header["config"], **flat}
        agent = assemble(header, view.saved(), "the agent")
        for tick, row in enumerate(inputs):
            obs, learnt = row[:sensors], []
            if not self._frozen:
                chosen = agent.step(obs, row[sensors], applied=int(row[sensors + 1])) if tick else agent.start(obs)
                learnt = [chosen, float(View(agent)["result"]) if tick else 0]
            if self._rehearses:
                agent.rehearse(_REHEARSALS)
            best = agent.act(obs)
            answers.append([best, View(agent)["q"][best], *learnt])
        return np.array(answers)
