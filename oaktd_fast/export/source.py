"""The C files for one Agent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.agent import Agent
from oaktd_fast.core.view import AgentView
from oaktd_fast.export import names, templating
from oaktd_fast.export.precision import check_exportable
from oaktd_fast.export.statuses import STATUSES
from oaktd_fast.export.text import initialiser, sensor_order
from oaktd_fast.export.translation import Translation
from oaktd_fast.kernels.episode import TERMINATED, TRUNCATED
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.rules import default

# What entry.c calls and touches.
_QUERIES = default.query, default.action_value, default.novelty
_LEARNING = default.begin, default.advance
_SHARED = "masked", "mask"


def _action_table(view: AgentView) -> tuple[str, NDArray[Any]]:
    """The C type of an action's values, and a row of them for each action."""
    table = view.actions.table.reshape(view.actions.count, -1)
    whole = table.dtype.kind != "f"
    for ctype, dtype in (("int32_t", "int32"), ("int64_t", "int64")) if whole else (("oaktd_real", view.plan.dtype),):
        limit = np.iinfo(dtype).max if whole else float(np.finfo(dtype).max)
        if -limit <= table.min().item() and table.max().item() <= limit:
            return ctype, table.astype(dtype)
    raise ValueError(f"the actions run from {table.min()} to {table.max()}, which {dtype} cannot hold; rescale them")


class Source:
    """An agent, worked into the pieces that the templates ask for."""

    def __init__(self, agent: Agent, prefix: str, frozen: bool) -> None:
        view = self._view = AgentView(agent)
        self._prefix, self._frozen, plan = prefix, frozen, view.plan
        check_exportable(view)
        self._capacity = max(int(view["n"]), 1) if frozen else plan.capacity
        self._action_type, self._actions = _action_table(view)
        if frozen:  # with no room for more centres, and only the slot of a query
            sizes = {"sensors": plan.sensors, "actions": plan.actions, "capacity": self._capacity, "slots": 1}
            small = Plan(plan.rule, plan.dtype, plan.config, **sizes)
            self._code = Translation(
                view, prefix, _QUERIES, _SHARED, frozen=True, plan=small, constants={"QUERY_SLOT": 0}
            )
        else:
            self._code = Translation(view, prefix, _LEARNING + _QUERIES, _SHARED)
        self.struct, self.dump_bytes = self._code.struct, self._code.dump_bytes
        self.data_bytes = self._code.data_bytes + self._actions.nbytes

    def _values(self) -> dict[str, object]:
        last = list(STATUSES)[-1]  # C++98 allows no comma after it
        return self._code.values() | {
            "sensors": self._view.plan.sensors,
            "actions": self._view.plan.actions,
            "capacity": self._capacity,
            "statuses": "\n".join(
                f"    OAKTD_{name} = {code}{',' * (name != last)} /* {why} */" for name, (code, why) in STATUSES.items()
            ),
            **{end: initialiser(self._view[end].astype(self._view.plan.dtype), "    ") for end in ("low", "high")},
            "terminated": TERMINATED,
            "truncated": TRUNCATED,
            "action_type": self._action_type,
            "action_size": self._actions.shape[1],
            "action_values": initialiser(self._actions),
            "sensor_order": "@sensor_order@",
        }

    def files(self) -> dict[str, str]:
        """The text of each file, by its name."""
        prefix, values = self._prefix, self._values()
        templates = {f"{prefix}.h": "oaktd.h", f"{prefix}.c": "oaktd.c", f"{prefix}_example.c": "example.c"}
        files = {name: templating.fill(templating.read(t, not self._frozen), values) for name, t in templates.items()}
        # The user's own text goes in last, so that nothing rewrites it.
        last = {"sensor_order": sensor_order(self._view.observations.description)}
        return {name: templating.fill(names.with_prefix(text, prefix), last) for name, text in files.items()}
