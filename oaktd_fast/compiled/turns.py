"""What the compiled calls of every learner share: taking a turn at a handle, and putting numbers in its buffer."""

import zlib
from typing import Any

import numpy as np
from numba import njit

from oaktd_fast.machine import gate as G
from oaktd_fast.machine.boundary import MAGIC, as_float64, as_words
from oaktd_fast.machine.staging import count_of, nth

AGENT, REGULATOR, PLANNER = 1, 2, 3  # the kinds of handle
_USE = 2  # raise it when this folder's use of a buffer changes


def stamp_of(slots: tuple[int, ...], requests: Any) -> int:
    """A checksum of the numbers that a user's cached loop has compiled into it. `requests` is a module."""
    numbers = [(name, value) for module in (requests, G) for name, value in sorted(vars(module).items())]
    return zlib.crc32(repr((_USE, slots, [(n, v) for n, v in numbers if n.isupper() and type(v) is int])).encode())


@njit
def take_turn(handle: Any, kind: int, stamp: int) -> int:
    """Take a turn at the handle's learner, and return its gate. Nothing may raise until `leave`."""
    if len(handle) < 2 or handle[0] != MAGIC:
        raise ValueError("the first argument must come from handle(agent)")
    index = np.int64(handle[2]) if len(handle) == 4 else -1
    if not 0 <= index < G.MAX_GATES:
        raise ValueError("the first argument must come from handle(agent)")
    gate = G.gate_at(index)
    G.enter(gate)
    serial, held = as_words(gate)[G.SERIAL], as_words(gate)[G.KIND]
    if serial and serial == handle[3] and held == kind and handle[1] == stamp:
        return gate
    G.leave(gate)
    if serial and serial == handle[3] and held == kind:
        raise ValueError(
            "this function was cached with another release of oaktd_fast; clear Numba's cache, which is the "
            ".nbi and .nbc files in __pycache__ or in NUMBA_CACHE_DIR"
        )
    if serial and serial == handle[3]:
        raise ValueError(
            "regulate and reset take the handle of a Regulator, the plan functions that of a Planner, "
            "and the other functions that of an Agent"
        )
    raise ValueError(
        "this handle is from another process, or its agent is gone; "
        "keep the agent, and call handle(agent) in the process that uses it"
    )


@njit
def stage(address: int, slot: int, values: Any) -> None:
    row = as_float64(address + 8 * as_words(address)[slot])
    for k in range(count_of(values)):
        row[k] = nth(values, k)


@njit
def staged(address: int, slot: int, values: Any, count: int) -> bool:
    """Whether `values` are absent, or have the right length and are now in the buffer."""
    if values is not None:
        if count_of(values) != count:
            return False
        stage(address, slot, values)
    return True
