"""A learner's kernels as C, with the struct that they work on and the code that fills it."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.core.view import View
from oaktd_fast.export import dump
from oaktd_fast.export.members import Member, member_of, struct_bytes, struct_of
from oaktd_fast.export.precision import narrowed
from oaktd_fast.export.text import dimensions, initialiser, literal
from oaktd_fast.export.translator import Program
from oaktd_fast.export.translator.program import ENDLESS
from oaktd_fast.machine.boundary import MAGIC, restored
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.machine.simd import FLUSH_DENORMALS, POLYNOMIAL

_PACKING_BYTES = 100  # about what the code to unpack takes


def _declaration(member: Member) -> str:
    ctype = "oaktd_real" if member.is_real else member.ctype
    if not member.in_flash:
        return f"    {ctype} {member.name}{dimensions(member.shape)};"
    pointer = f"(*{member.name}){dimensions(member.shape[1:])}" if member.shape[1:] else f"*{member.name}"
    return f"    const {ctype} {pointer};"


def _is_sparse(array: NDArray[Any], member: Member) -> bool:
    """Whether an array is clearly smaller as a bit for each element, and the numbers that are not 0."""
    packed = math.prod(member.shape) // 8 + np.count_nonzero(array) * array.itemsize
    return member.is_real and not member.in_flash and bool(packed + _PACKING_BYTES < array.nbytes)


def _polynomial(dtype: str) -> str:
    """Horner's rule for 2^r, with the coefficients of the kernels' `exp2`."""
    first, *rest = map(literal, np.array(POLYNOMIAL[np.finfo(dtype).bits], dtype)[::-1])
    return "\n".join([f"    value = {first};", *(f"    value = value * r + {term};" for term in rest)])


class Translation:
    """All of an export that follows from a rule, whichever it is.

    State that is `idle` under these settings is left out, unless a kernel mentions it.

    `entries` are the kernels, and `shared` the fields, that hand-written C uses. A `frozen` build keeps in flash
    each array that its kernels never write, and has no dumps. It may have a smaller `plan` than the learner's,
    fields that are `fixed` as if they were settings, other values for the kernels' `constants`, and `blank` fields
    that start at 0 whatever the learner holds.
    """

    def __init__(
        self,
        view: View,
        prefix: str,
        entries: Sequence[Any],
        shared: Sequence[str],
        *,
        idle: Collection[str] = (),
        frozen: bool = False,
        plan: Plan | None = None,
        fixed: Mapping[str, Any] | None = None,
        constants: Mapping[str, Any] | None = None,
        blank: Sequence[str] = (),
    ) -> None:
        self._view, self._plan, self._frozen = view, plan or view.plan, frozen
        fields = view.plan.rule.fields
        settings = {name: view[name] for name, field in fields.items() if field.role == "setting"} | dict(fixed or {})

        def translate(in_flash: set[str]) -> Program:
            program = Program(self._plan, lambda name: member_of(self._plan, name, in_flash), settings, constants)
            for kernel in entries:
                program.add(kernel)
            return program

        self._program, in_flash = translate(set()), set()
        if frozen:
            unwritten = self._program.fields - self._program.written - set(shared)
            in_flash = {name for name in unwritten if fields[name].shape and fields[name].role != "scratch"}
            self._program = translate(in_flash)
        self._restored = None if frozen else self._program.add(restored)
        absent = set(idle) - self._program.fields
        saved = [] if frozen else [name for name in fields if fields[name].role == "state" and name not in absent]
        self.struct = struct_of(self._plan, {*saved, *shared, *self._program.fields}, in_flash)
        self._state = {name: array for name, array in self._starting_state().items() if name not in blank}
        self._packed = {name for name, array in self._state.items() if _is_sparse(array, self.struct[name])}
        self._tables = dict(table for name in self._state for table in self._tables_of(name))
        self._dumps = None if frozen else self._dump_tables(prefix, saved)
        self.dump_bytes = self._dumps.size if self._dumps else 0

    @property
    def trained_bytes(self) -> int:
        """The size of the tables that `init` loads."""
        return sum(table.nbytes for table in self._tables.values())

    @property
    def data_bytes(self) -> int:
        """The size of the constant tables."""
        listed = self._dumps.data_bytes if self._dumps else 0
        return listed + self._program.table_bytes + self.trained_bytes

    def _start(self, name: str) -> Any:
        start = self._plan.resolve(self._plan.rule.fields[name].value)
        return ENDLESS if np.all(start == math.inf) else start

    def _starting_state(self) -> dict[str, NDArray[Any]]:
        """What `init` loads. Arrays in flash are padded as the C reads them; the rest end at their last non-zero."""
        state, saved = {}, self._view.saved()
        for name, member in self.struct.items():
            field = self._plan.rule.fields[name]
            if field.role != "state" and not (field.role == "derived" and self._frozen):
                continue
            dtype = self._plan.dtype if member.is_real else member.ctype.removesuffix("_t")
            array = saved.get(name, self._view[name])[tuple(map(slice, member.shape))]
            array = narrowed(np.where(array == math.inf, ENDLESS, array) if member.is_real else array, dtype)
            if member.in_flash:
                state[name] = np.full(member.shape, self._start(name) if field.role == "derived" else 0, dtype)
                state[name][tuple(map(slice, array.shape))] = array
            elif array.any():
                state[name] = array[..., : np.nonzero(array)[-1].max() + 1] if array.ndim else array
        return state

    def _tables_of(self, name: str) -> list[tuple[str, NDArray[Any]]]:
        array = self._state[name]
        if name not in self._packed:
            return [(f"trained_{name}", array)] * bool(array.ndim)
        padded = np.pad(
            array, [(0, size - used) for size, used in zip(self.struct[name].shape, array.shape, strict=True)]
        )
        present = np.packbits(padded != 0, bitorder="little")
        return [(f"trained_{name}", padded[padded != 0]), (f"present_{name}", np.trim_zeros(present, "b"))]

    def _assignments(self) -> list[str]:
        lines = []
        for name, array in self._state.items():
            if self.struct[name].in_flash:
                lines.append(f"s->{name} = trained_{name}")
            elif name in self._packed:
                lines.append(f"UNPACK({name})")
            elif array.ndim:
                lines.append(f"LOAD_ROWS({name}, {len(array)})" if array.ndim > 1 else f"LOAD({name})")
            else:
                number = f"UINT64_C({int(array):#x})" if array.dtype == np.uint64 else literal(array[()])
                lines.append(f"s->{name} = {number}")
        return lines

    def _completion(self) -> list[str]:
        """Statements that set what is not saved."""
        lines = []
        for name, member in self.struct.items():
            role = self._plan.rule.fields[name].role
            if role in ("derived", "scratch") and name not in self._state and (start := self._start(name)):
                loops = [f"for (int32_t {i} = 0; {i} < {n}; {i}++) " for i, n in zip("ij", member.shape, strict=False)]
                number = literal(np.array(start, self._plan.dtype if member.is_real else "int64")[()])
                lines.append(f"{''.join(loops)}s->{name}{'[i][j]'[: 3 * len(loops)]} = {number}")
        return lines + [f"{self._restored}(s)"] * bool(self._restored)

    def _dump_tables(self, prefix: str, names: Sequence[str]) -> dump.Tables:
        plan, entries, saved = self._plan, self._plan.entries(), {}
        for name in names:
            member, limits = self.struct[name], plan.limits(name) or (-math.inf, math.inf)
            stride, fresh = member.shape[-1] if member.shape else 1, self._start(name)
            saved[name] = dump.Saved(entries[name], member.ctype, stride, limits, fresh)
        constants = {name: array for name, array in self._view.saved().items() if name not in saved}
        header = {"prefix": prefix, **self._view.header}
        return dump.Tables(header, constants, saved, plan.dtype, struct_bytes(self.struct))

    def values(self) -> dict[str, object]:
        """What goes in the templates' gaps."""
        dtype = self._plan.dtype
        info, single = np.finfo(dtype), dtype == "float32"
        types = {f"trained_{name}": "real" if m.is_real else m.ctype for name, m in self.struct.items()}
        return {
            "real": "float" if single else "double",
            "f": "f" if single else "",
            "bits": f"uint{info.bits}_t",
            "mantissa_bits": info.nmant,
            "exponent_bias": info.maxexp - 1,
            "polynomial": _polynomial(dtype),
            "ready": MAGIC % 2**31,
            "flush_denormals": hex(FLUSH_DENORMALS),
            "members": "\n".join(map(_declaration, self.struct.values())),
            "constants": self._program.definitions(),
            "kernels": self._program.code(),
            "tables": "\n".join(
                f"static const {types.get(name, 'uint8_t')} {name}{dimensions(table.shape)} = {initialiser(table)};"
                for name, table in self._tables.items()
            ),
            "assignments": "\n".join(f"    {line};" for line in self._assignments()),
            "completion": "".join(f"    {line};\n" for line in self._completion()),
            **(self._dumps.values() if self._dumps else {}),
        }
