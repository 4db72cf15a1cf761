"""Dumps, as the export meets them: the tables that `templates/dump.c` runs on, and the way back to Python."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from oaktd_fast.core.learner import assemble
from oaktd_fast.export.text import braces, literal
from oaktd_fast.storage import dumps, migrations
from oaktd_fast.storage.schema import Arrays, Entry, Header

_KINDS = {"bool": "BOOL_FIELD", "int32_t": "INT32_FIELD", "int64_t": "INT64_FIELD", "uint64_t": "INT64_FIELD"}
_ANY = -(2**63), 2**63 - 1


class Saved(NamedTuple):
    """A member of the C struct that dumps hold."""

    entry: Entry  # its kind, and its shape without padding
    ctype: str
    stride: int  # elements from one row to the next
    limits: tuple[float, float]  # both allowed. A real must be finite as well
    fresh: Any  # a number or an array: in a new learner, and so after restoring a dump that lacks it


def _rank(value: float, real: str) -> int:
    """A finite real's place among all those of its type, as `rank` in dump.c gives it."""
    largest = float(np.finfo(real).max)
    size = np.array(min(abs(value), largest), real)
    bits = max(int(size.view(f"i{size.itemsize}")), int(value != 0))  # so that "above 0" stays so in float32
    return -bits if value < 0 else bits


def _int64(value: int) -> str:
    return {_ANY[0]: "INT64_MIN", _ANY[1]: "INT64_MAX"}.get(value, str(value) if abs(value) < 2**16 else f"{value:#x}")


class Tables:
    """All that dump.c needs to know of one controller."""

    def __init__(self, header: Header, constants: Arrays, saved: Mapping[str, Saved], real: str, ram: int) -> None:
        """`header` is a checkpoint's, with the `prefix`, and `constants` are the rest of what a checkpoint holds."""
        self._saved, self._real, self._added = saved, real, migrations.added(header["agent"], 1)
        self._preamble, forms = dumps.plan(header, constants, {name: s.entry for name, s in saved.items()}, real)
        self._forms = [f for f in forms if all(saved[n].entry == e for n, e in f.arrays.items() if n in saved)]
        self._gone = {name: e for form in self._forms for name, e in form.arrays.items() if name not in saved}
        self._place_bytes = 1 if len(saved) + len(self._gone) < 2**8 else 2
        self._limits = list(dict.fromkeys([*map(self._ranks, saved.values()), _ANY]))
        self._orders = list(dict.fromkeys(tuple(form.arrays) for form in self._forms))
        self.size = forms[0].size
        self._extent_bytes = 2 if max(ram, self.size) < 2**16 else 4

    def _ranks(self, member: Saved) -> tuple[int, int]:
        low, high = member.limits
        if member.entry.kind == "int":
            return int(max(low, _ANY[0])), int(min(high, _ANY[1]))
        return _rank(low, self._real), _rank(high, self._real)

    @property
    def data_bytes(self) -> int:
        fields = (len(self._saved) + len(self._gone)) * (5 * self._extent_bytes)
        orders = self._place_bytes * sum(len(order) + 1 for order in self._orders)
        return len(self._preamble) + fields + 16 * len(self._limits) + 12 * len(self._forms) + orders

    def _fields(self) -> list[str]:
        rows = []
        for name, member in self._saved.items():
            *_, count, columns = 1, 1, *member.entry.shape
            kind, limits = _KINDS.get(member.ctype, "REAL_FIELD"), self._limits.index(self._ranks(member))
            rows.append(f"{{offsetof(state, {name}), {member.stride}, {columns}, {count}, {kind}, {limits}}},")
        for name, entry in self._gone.items():
            reals = dumps.stored_bytes(entry, self._real) // np.dtype(self._real).itemsize
            rows.append(f"{{0, 0, {reals}, 1, RETIRED_FIELD, {self._limits.index(_ANY)}}}, /* {name} */")
        return rows

    def _additions(self) -> list[str]:
        """Statements that set what an earlier form lacks."""
        lines = []
        for name, member in self._saved.items():
            if all(name in form.arrays for form in self._forms):
                continue
            shape, dtype = member.entry.shape, dumps.stored_dtype(member.entry, self._real)
            values = np.broadcast_to(np.array(self._added.get(name, member.fresh), dtype), shape)
            if np.unique(values).size > 1:
                for index in np.argwhere(values):
                    lines.append(f"s->{name}{''.join(f'[{i}]' for i in index)} = {literal(values[tuple(index)])};")
            elif values.any():
                loops = "".join(f"for (int32_t {i} = 0; {i} < {n}; {i}++) " for i, n in zip("ij", shape, strict=False))
                lines.append(f"{loops}s->{name}{'[i][j]'[: 3 * len(shape)]} = {literal(values.flat[0])};")
        return lines

    def values(self) -> dict[str, object]:
        """What goes in the template's gaps."""
        places = {name: place for place, name in enumerate([*self._saved, *self._gone], 1)}
        starts = {order: sum(len(o) + 1 for o in self._orders[:i]) for i, order in enumerate(self._orders)}
        rows = {
            "dump_fields": self._fields(),
            "dump_limits": [f"{{{_int64(low)}, {_int64(high)}}}," for low, high in self._limits],
            "dump_forms": [f"{{{f.mark:#010x}, {f.state_bytes}, {starts[tuple(f.arrays)]}}}," for f in self._forms],
            "dump_additions": self._additions(),
        }
        return {name: "\n".join(f"    {line}" for line in lines) for name, lines in rows.items()} | {
            "dump_bytes": self.size,
            "dump_version": migrations.VERSION,
            "dump_preamble": braces(map(str, self._preamble)),
            "dump_extent": f"uint{8 * self._extent_bytes}_t",
            "dump_place": f"uint{8 * self._place_bytes}_t",
            "dump_orders": braces(str(places.get(name, 0)) for order in self._orders for name in (*order, "")),
        }


def load_dump(dump: bytes | bytearray | memoryview | str | os.PathLike[str]) -> Any:
    """The Agent or Regulator in a dump from exported C, given as its bytes or as the path of a file."""
    if isinstance(dump, bytes | bytearray | memoryview):
        data, source = bytes(dump), "the dump"
    elif isinstance(dump, str | os.PathLike):
        data, source = dumps.read(dump), os.fspath(dump)
    else:
        raise ValueError(f"dump must be bytes or a path, not {dump!r}")
    return assemble(*dumps.decode(data, source), source)
