"""The members of the C struct, from `layout.FIELDS`."""

import math
from typing import NamedTuple

import numpy as np

from oaktd_fast.layout import FIELDS, QUERY_SLOT
from oaktd_fast.memory import Blueprint

_PAD = 32  # the most LANES in simd.c
# State that only other methods change. An imported agent has it as a new agent does.
UNUSED = ("factored", "cholesky", "factor_metric", "correction", "follow_on", "step_norm", "w", "bias")
SAVED = [name for name, field in FIELDS.items() if field.role == "state" and name not in UNUSED]
POSITIVE = ("radius", "reward_unit")
_WORKING = ("magic", "vacant", "masked", "mask", "nearest", "q", "gradient", "pull")
# What a query reads, and what it writes.
_FROZEN = ("low", "high", "middle", "inverse_span", "relevance", "centers", "vacant", "theta_mean")
_FROZEN_NUMBERS = ("n", "radius", "baseline", "reward_unit")
_FROZEN_WORKING = ("magic", "masked", "mask", "nearest", "q", "position", "phi", "attention", "attention_total")
_FLAGS = ("learning", "exploring", "imitating", "wild", "chained", "masked", "mask")
# Counters that run for the device's life, and any integer not named here, have 64 bits.
_TYPES = {
    **dict.fromkeys(_FLAGS, "bool"),
    **dict.fromkeys(("n", "action", "slot", "readings_seen", "rewards_seen"), "int32_t"),
    "magic": "uint32_t",
    "rng": "uint64_t",
}
_BYTES = {"bool": 1, "int32_t": 4, "uint32_t": 4, "int64_t": 8, "uint64_t": 8, "float": 4, "double": 8}
_POINTER_BYTES = 8  # at most


class Member(NamedTuple):
    name: str
    ctype: str
    shape: tuple[int, ...]  # with its padding
    in_flash: bool  # the member is only a pointer to a constant table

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


def saved_shape(plan: Blueprint, name: str) -> tuple[int, ...]:
    """The shape of a field in a checkpoint and in a dump."""
    sizes = plan.sizes() | {"slots": QUERY_SLOT}
    return tuple(sizes[size] if isinstance(size, str) else size for size in FIELDS[name].shape)


def dump_dtype(plan: Blueprint, name: str) -> np.dtype[np.generic]:
    return np.dtype("int64" if FIELDS[name].kind == "int" else plan.config.dtype).newbyteorder("<")


def integer_limits(plan: Blueprint, name: str) -> tuple[int, int] | None:
    """The values that a restore accepts, or None for any. The C indexes by some of these without looking."""
    limits = {
        "n": (0, plan.config.capacity),
        "action": (-1, plan.actions - 1),
        "readings_seen": (0, 3),
        "rewards_seen": (0, 2),
        "rng": None,
        **dict.fromkeys(("slot", *_FLAGS), (0, 1)),
    }
    return limits.get(name, (0, 2**62))


def _padded(size: int) -> int:
    return -(-size // _PAD) * _PAD


def members(plan: Blueprint, capacity: int, frozen: bool) -> dict[str, Member]:
    """The struct, in order: the long rows first, so that they are as well aligned as the struct is."""
    sizes = plan.sizes() | {"capacity": _padded(capacity), "slots": 1 if frozen else QUERY_SLOT + 1}
    sizes["span"] = _padded(sizes["fixed"] + sizes["capacity"])
    real = "float" if plan.config.dtype == "float32" else "double"
    listed = []
    for name in (*_FROZEN, *_FROZEN_NUMBERS, *_FROZEN_WORKING) if frozen else (*SAVED, *_WORKING):
        field = FIELDS[name]
        shape = tuple(sizes[size] if isinstance(size, str) else size for size in field.shape)
        ctype = _TYPES.get(name, "int64_t" if field.kind == "int" else real)
        listed.append(Member(name, ctype, shape, frozen and name in _FROZEN))
    listed.sort(key=lambda member: (member.in_flash or FIELDS[member.name].kind != "real", -member.alignment))
    return {member.name: member for member in listed}


def struct_bytes(struct: dict[str, Member]) -> int:
    """sizeof on a 64-bit processor. The order of the members leaves padding only at the end."""
    widest = max(member.alignment for member in struct.values())
    return -(-sum(member.ram for member in struct.values()) // widest) * widest
