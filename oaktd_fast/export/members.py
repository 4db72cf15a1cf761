"""The members of the C struct, from a rule's fields."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from oaktd_fast.machine.buffer import Plan, round_up

_PAD = 16  # the most LANES in lanes.c
_TYPES = {"flag": "bool", "int": "int32_t", "long": "int64_t", "bits": "uint64_t"}
_BYTES = {"bool": 1, "float": 4, "double": 8} | {
    f"{sign}int{8 * size}_t": size for sign in ("", "u") for size in (1, 2, 4, 8)
}
_POINTER_BYTES = 8  # at most


class Member(NamedTuple):
    name: str
    ctype: str
    shape: tuple[int, ...]  # with its padding
    in_flash: bool = False  # the member is only a pointer to a constant table

    @property
    def is_real(self) -> bool:
        return self.ctype in ("float", "double")

    @property
    def item_bytes(self) -> int:
        return _BYTES[self.ctype]

    @property
    def alignment(self) -> int:
        return _POINTER_BYTES if self.in_flash else self.item_bytes

    @property
    def ram(self) -> int:
        return _POINTER_BYTES if self.in_flash else self.item_bytes * math.prod(self.shape)


def member_of(plan: Plan, name: str, in_flash: Collection[str] = ()) -> Member:
    field, shape = plan.rule.fields[name], plan.shape(name)
    if field.kind == "real" and shape:
        shape = *shape[:-1], round_up(shape[-1], _PAD)
    ctype = _TYPES.get(field.kind, "float" if plan.dtype == "float32" else "double")
    if field.kind == "int" and field.role == "derived" and shape and (limits := plan.limits(name)):
        ctype = next((f"uint{bits}_t" for bits in (8, 16) if limits[0] >= 0 and limits[1] < 2**bits), ctype)
    return Member(name, ctype, tuple(max(size, 1) for size in shape), name in in_flash)  # C has no empty arrays


def struct_of(plan: Plan, names: Iterable[str], in_flash: Collection[str] = ()) -> dict[str, Member]:
    """The struct, in order: the padded rows first, so that they are as well aligned as the struct is."""
    fields, wanted = plan.rule.fields, set(names)
    listed = [member_of(plan, name, in_flash) for name in fields if name in wanted]
    rows = [member for member in listed if fields[member.name].kind == "real" and member.shape and not member.in_flash]
    rest = [*(member for member in listed if member not in rows), Member("magic", "uint32_t", ())]
    return {member.name: member for member in rows + sorted(rest, key=lambda member: -member.alignment)}


def struct_bytes(struct: dict[str, Member]) -> int:
    """sizeof on a 64-bit processor. The order of the members leaves padding only at the end."""
    widest = max(member.alignment for member in struct.values())
    return round_up(sum(member.ram for member in struct.values()), widest)
