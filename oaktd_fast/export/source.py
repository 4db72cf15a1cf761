"""The C files for one agent."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast import layout, memory
from oaktd_fast.agent import Agent
from oaktd_fast.export import constants, dump, names, templating
from oaktd_fast.export.members import POSITIVE, SAVED, Member, integer_limits, members, saved_shape, struct_bytes
from oaktd_fast.export.precision import device_state
from oaktd_fast.export.text import dimensions, initialiser, literal, sensor_order
from oaktd_fast.storage.schema import Entry


def _declaration(member: Member) -> str:
    ctype = "oaktd_real" if member.is_real else member.ctype
    if not member.in_flash:
        return f"    {ctype} {member.name}{dimensions(member.shape)};"
    pointer = f"(*{member.name}){dimensions(member.shape[1:])}" if member.shape[1:] else f"*{member.name}"
    return f"    const {ctype} {pointer};"


def _action_table(agent: Agent) -> tuple[str, NDArray[Any]]:
    """The C type of an action's values, and a row of them for each action."""
    table = agent._actions.table.reshape(agent._actions.count, -1)
    whole = table.dtype.kind != "f"
    for ctype, dtype in (
        (("int32_t", "int32"), ("int64_t", "int64")) if whole else (("oaktd_real", agent.config.dtype),)
    ):
        limit = np.iinfo(dtype).max if whole else float(np.finfo(dtype).max)
        if -limit <= table.min().item() and table.max().item() <= limit:
            return ctype, table.astype(dtype)
    raise ValueError(f"the actions run from {table.min()} to {table.max()}, which {dtype} cannot hold; rescale them")


class Source:
    """An agent's state, worked into the pieces that the templates ask for."""

    def __init__(self, agent: Agent, prefix: str, frozen: bool) -> None:
        self._agent, self._prefix, self._frozen = agent, prefix, frozen
        self._state, self._constants = device_state(agent), constants.known(agent)
        self._capacity = max(int(self._state["n"]), 1) if frozen else agent.config.capacity
        if frozen:
            self._constants["QUERY_SLOT"] = 0
        self.struct = members(agent._plan, self._capacity, frozen)
        self._dumps = None if frozen else self._dump_tables()
        self.dump_bytes = self._dumps.size if self._dumps else 0
        self._action_type, self._actions = _action_table(agent)
        self._tables = self._frozen_tables() if frozen else self._trimmed_tables()

    @property
    def data_bytes(self) -> int:
        """The size of the constant tables."""
        listed = self._dumps.data_bytes if self._dumps else 0
        return listed + sum(table.nbytes for table in (self._actions, *self._tables.values()))

    def _trimmed_tables(self) -> dict[str, NDArray[Any]]:
        """Each array up to its last column that is not all zeros."""
        arrays = {name: array for name, array in self._state.items() if array.ndim and array.any()}
        return {name: array[..., : np.nonzero(array)[-1].max() + 1] for name, array in arrays.items()}

    def _frozen_tables(self) -> dict[str, NDArray[Any]]:
        """Each array that a query reads, padded as the C reads it."""
        n, tables = int(self._state["n"]), {}
        for name, member in self.struct.items():
            if member.in_flash:
                table = tables[name] = np.zeros(member.shape, self._agent.config.dtype)
                if name == "vacant":
                    table[n:] = self._constants["FAR"]
                else:
                    used = self._state[name][..., : member.shape[-1]]
                    table[..., : used.shape[-1]] = used
        return tables

    def _assignments(self) -> list[str]:
        lines = []
        for name, member in self.struct.items():
            if name in self._tables:
                load = f"LOAD_ROWS({name}, {len(self._tables[name])})" if member.shape[1:] else f"LOAD({name})"
                lines.append(f"s->{name} = trained_{name}" if member.in_flash else load)
            elif name in self._state and not member.shape and (value := self._state[name][()]):
                number = f"UINT64_C({int(value) % 2**64:#x})" if member.ctype == "uint64_t" else literal(value)
                lines.append(f"s->{name} = {number}")
        return [f"    {line};" for line in lines]

    def _dump_tables(self) -> dump.Tables:
        agent, plan, saved = self._agent, self._agent._plan, {}
        fresh, views = memory.allocate(plan, 0), memory.saved_views(agent._buffer)
        for name in SAVED:
            member, entry = self.struct[name], Entry(layout.FIELDS[name].kind, saved_shape(plan, name))
            limits = integer_limits(plan, name) if entry.kind == "int" else name in POSITIVE and (5e-324, math.inf)
            stride, first = member.shape[-1] if member.shape else 1, fresh[name].flat[0].item()
            saved[name] = dump.Saved(entry, member.ctype, stride, limits or (-math.inf, math.inf), first)
        constants = {name: view for name, view in views.items() if name not in SAVED}
        header = {"prefix": self._prefix, **agent._header()}
        return dump.Tables(header, constants, saved, agent.config.dtype, struct_bytes(self.struct))

    def _values(self) -> dict[str, object]:
        agent, dtype = self._agent, self._agent.config.dtype
        info, single, tables = np.finfo(dtype), dtype == "float32", self._tables.items()
        last = list(constants.STATUSES)[-1]  # C++98 allows no comma after it
        return {
            "real": "float" if single else "double",
            "f": "f" if single else "",
            "literal": "x##f" if single else "x",
            "bits": f"uint{info.bits}_t",
            "mantissa_bits": info.nmant,
            "exponent_bias": info.maxexp - 1,
            "polynomial": constants.polynomial(dtype),
            "sensors": agent._plan.sensors,
            "actions": agent._plan.actions,
            "capacity": self._capacity,
            "weight_row": self.struct["theta_mean"].shape[-1],
            "members": "\n".join(map(_declaration, self.struct.values())),
            "statuses": "\n".join(
                f"    OAKTD_{name} = {code}{',' * (name != last)} /* {why} */"
                for name, (code, why) in constants.STATUSES.items()
            ),
            "action_type": self._action_type,
            "action_size": self._actions.shape[1],
            "action_values": initialiser(self._actions),
            "knots": initialiser(agent._buffer.padded["knots"][: layout.KNOTS], "    "),
            "low": initialiser(self._state["low"], "    "),
            "high": initialiser(self._state["high"], "    "),
            "tables": "\n".join(
                f"static const real trained_{name}{dimensions(table.shape)} = {initialiser(table)};"
                for name, table in tables
            ),
            "assignments": "\n".join(self._assignments()),
            **(self._dumps.values() if self._dumps else {}),
            "constants": "@constants@",
            "sensor_order": "@sensor_order@",
        }

    def files(self) -> dict[str, str]:
        """The text of each file, by its name."""
        prefix, values = self._prefix, self._values()
        templates = {f"{prefix}.h": "oaktd.h", f"{prefix}.c": "oaktd.c", f"{prefix}_example.c": "example.c"}
        files = {name: templating.fill(templating.read(t, not self._frozen), values) for name, t in templates.items()}
        macros = constants.definitions(self._constants, files[f"{prefix}.c"], self._agent.config.dtype)
        # The user's own text goes in last, so that nothing rewrites it.
        last = {"constants": macros, "sensor_order": sensor_order(self._agent._observations.description)}
        return {name: templating.fill(names.with_prefix(text, prefix), last) for name, text in files.items()}
