"""Taking turns at a learner, for calls that the GIL does not keep apart.

A gate is a ticket lock. It lies in a table that is never freed, with the learner's address beside it,
so a handle that has outlived its learner can still be checked.
"""

import ctypes
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# The words of a gate. Tickets that were taken, and turns that are over; then what handles need.
TAKEN, OVER, SERIAL, KIND, ADDRESS, ENTRY = range(6)
WORDS = 8  # a cache line
MAX_GATES = 1 << 17
_SPINS = 1 << 15  # looks at a closed gate before sleeping: some 10 us
_NAPS = 2  # that `enter_in_a_gap` sleeps before it queues
_WORD = ir.IntType(64)

TABLE = np.zeros((MAX_GATES, WORDS), np.int64)  # the system maps only the pages that are used
_SYMBOL = "oaktd_fast_gates"  # users' cached machine code links to this name, so it must stay
binding.add_symbol(_SYMBOL, TABLE.ctypes.data)
IN_USE: dict[int, Any] = {}  # for each gate, what holds its learner's memory and code
# A daemon thread may still be in a call while Python shuts down, so none of this is freed then.
ctypes.pythonapi.Py_IncRef(ctypes.py_object((TABLE, IN_USE)))


def _function(builder: Any, name: str, *arguments: Any) -> Any:
    return cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), arguments), name)


def _word(builder: Any, gate: Any, index: int) -> Any:
    return builder.gep(builder.inttoptr(gate, _WORD.as_pointer()), [_WORD(index)])


def _on_numbers(result: Any) -> Callable[[Any], Any]:
    """Make an intrinsic from a function of a builder and one integer."""

    def define(emit: Any) -> Any:
        def typer(typing: Any, number: Any) -> Any:
            return result(types.int64), lambda context, builder, signature, args: emit(builder, *args)

        return intrinsic(typer)

    return define


@_on_numbers(types.int64)
def gate_at(builder: Any, index: Any) -> Any:
    """The address of a gate, found when the code is loaded and not when it is compiled."""
    return builder.add(builder.ptrtoint(_function(builder, _SYMBOL), _WORD), builder.mul(index, _WORD(8 * WORDS)))


def _nap(builder: Any) -> None:
    briefly = ir.IntType(32)(1)
    builder.call(_function(builder, "Sleep" if os.name == "nt" else "usleep", briefly.type), [briefly])


def _queue(builder: Any, gate: Any, done: Any) -> None:
    ticket = builder.atomic_rmw("add", _word(builder, gate, TAKEN), _WORD(1), "seq_cst")
    with cgutils.for_range(builder, _WORD(2**63 - 1)) as look:
        over = builder.load_atomic(_word(builder, gate, OVER), "acquire", 8)
        with builder.if_then(builder.icmp_signed("==", over, ticket), likely=True):
            builder.branch(done)
        with builder.if_then(builder.icmp_signed(">", look.index, _WORD(_SPINS))):
            _nap(builder)
    builder.unreachable()
    builder.position_at_end(done)


@_on_numbers(types.void)
def enter(builder: Any, gate: Any) -> None:
    """Queue for a turn. It sleeps if that takes long, so that a holder of lower priority can finish."""
    _queue(builder, gate, builder.append_basic_block("entered"))


@_on_numbers(types.void)
def enter_in_a_gap(builder: Any, gate: Any) -> None:
    """Queue only if the gate is never seen open. A loop would have to wait for a thread that slept in the queue."""
    done, taken = builder.append_basic_block("entered"), _word(builder, gate, TAKEN)
    with cgutils.for_range(builder, _WORD(_NAPS)):
        with cgutils.for_range(builder, _WORD(_SPINS)):
            over = builder.load_atomic(_word(builder, gate, OVER), "acquire", 8)
            with builder.if_then(builder.icmp_signed("==", over, builder.load_atomic(taken, "monotonic", 8))):
                swap = builder.cmpxchg(taken, over, builder.add(over, _WORD(1)), "seq_cst", "monotonic")
                with builder.if_then(builder.extract_value(swap, 1)):
                    builder.branch(done)
        _nap(builder)
    _queue(builder, gate, done)


@_on_numbers(types.void)
def leave(builder: Any, gate: Any) -> None:
    over = _word(builder, gate, OVER)
    builder.store_atomic(builder.add(builder.load_atomic(over, "monotonic", 8), _WORD(1)), over, "release", 8)


@_on_numbers(types.int64)
def turns_over(builder: Any, gate: Any) -> Any:
    """What is read between this and `turns_taken` is of one instant, if the two are equal."""
    return builder.load_atomic(_word(builder, gate, OVER), "acquire", 8)


@_on_numbers(types.int64)
def turns_taken(builder: Any, gate: Any) -> Any:
    builder.fence("acquire")
    return builder.load_atomic(_word(builder, gate, TAKEN), "monotonic", 8)
