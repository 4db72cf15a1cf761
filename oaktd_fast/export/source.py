"""The C files for one learner, in all that does not depend on its kind."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from oaktd_fast.core.view import View
from oaktd_fast.export import names, templating
from oaktd_fast.export.members import struct_bytes, struct_of
from oaktd_fast.export.precision import narrowed
from oaktd_fast.export.self_test import Table, Vectors
from oaktd_fast.export.statuses import SHARED, Statuses
from oaktd_fast.export.text import name_macros
from oaktd_fast.export.translation import Translation
from oaktd_fast.machine.buffer import Plan


class Source:
    """A learner, worked into the pieces that the templates ask for."""

    LEARNER: ClassVar[str]  # in the struct's name, and the folder of its templates
    STATUSES: ClassVar[Statuses]
    # Code depends on the compiler. These round up a Cortex-M4F build at -Os, with what it takes from
    # libm and libgcc, by (dtype, frozen). A test holds them to such a build.
    CODE_BYTES: ClassVar[Mapping[tuple[str, bool], int]]

    def __init__(self, view: View, prefix: str, frozen: bool, tested: bool) -> None:
        self._view, self._prefix, self._frozen = view, prefix, frozen
        self._conditions = ["LEARNS"] * (not frozen) + ["TESTED"] * tested
        self._code = self._translate()
        self._vectors = Vectors(self._draw, self._replay_rounded, view.plan.dtype) if tested else None
        self.ram, self.dump_bytes = struct_bytes(self._code.struct), self._code.dump_bytes
        self.data_bytes = (
            self._code.data_bytes + self._table_bytes() + (self._vectors.data_bytes if self._vectors else 0)
        )
        self.code_bytes = self.CODE_BYTES[view.plan.dtype, frozen]

    def _translate(self) -> Translation:
        """Refuse a learner that its C could not hold."""
        raise NotImplementedError

    def _plan_with(self, capacity: int) -> Plan:
        """For a kind that has centres."""
        raise NotImplementedError

    def ram_with(self, capacity: int) -> int:
        """The size of the struct, if the learner had this capacity."""
        in_flash = [name for name, member in self._code.struct.items() if member.in_flash]
        return struct_bytes(struct_of(self._plan_with(capacity), self._code.struct, in_flash))

    def _table_bytes(self) -> int:
        """The size of the constants in this kind's own templates."""
        return 0

    def _values(self) -> dict[str, object]:
        """What goes in the gaps of this kind's own templates."""
        raise NotImplementedError

    def _signals(self, given: Mapping[str, Any]) -> str:
        """Lines of the header's first comment that say what each signal is. `given` are the user's names."""
        raise NotImplementedError

    def _draw(self, rng: np.random.Generator) -> tuple[Table, Table]:
        """Inputs for a self-test, and the range of each column."""
        raise NotImplementedError

    def _replay(self, learner: Any, inputs: Table) -> Table:
        """The answers that `replay.c` should get."""
        raise NotImplementedError

    def _replay_rounded(self, inputs: Table) -> Table:
        """From the state as the device has it, in one precision."""
        dtype, fields = self._view.plan.dtype, self._view.plan.rule.fields
        wide = {name: array for name, array in self._view.saved().items() if fields[name].kind == "wide"}
        rounded = {name: narrowed(array, dtype).astype(array.dtype) for name, array in wide.items()}
        return self._replay(self._view.copy(**{n: a for n, a in rounded.items() if fields[n].role == "state"}), inputs)

    def render(self, templates: Mapping[str, str], **extra: object) -> dict[str, str]:
        """The text of each template, under the same key. `extra` fills the gaps of a target's own templates."""
        dtype, given = self._view.plan.dtype, self._view.header.get("names", {})
        statuses = [f"    OAKTD_{name} = {code}, /* {why} */" for name, (code, why) in (self.STATUSES | SHARED).items()]
        statuses[-1] = statuses[-1].replace(",", "", 1)  # as C++98 requires
        # The user's own text goes in last, so that nothing rewrites it.
        last = {"signals": self._signals(given), "name_macros": name_macros(given, self._prefix), **extra}
        values = {
            **self._code.values(),
            **self._values(),
            **(self._vectors.values() if self._vectors else {}),
            **{gap: f"@{gap}@" for gap in last},
            "learner": self.LEARNER,
            "dtype": dtype,
            "digits_macro": "FLT_MANT_DIG" if dtype == "float32" else "DBL_MANT_DIG",
            "digits": np.finfo(dtype).nmant + 1,
            "ram_with_tables": self.ram + self._code.trained_bytes,
            "statuses": "\n".join(statuses),
        }
        texts = {key: templating.read(name, self.LEARNER, self._conditions) for key, name in templates.items()}
        texts = {key: names.with_prefix(templating.fill(text, values), self._prefix) for key, text in texts.items()}
        return {key: templating.fill(text, last) for key, text in texts.items()}
