"""Giving a learner a gate, and the handles by which compiled code finds it."""

import os
import sysconfig
import threading
import weakref
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.machine.boundary import MAGIC
from oaktd_fast.machine.gate import ADDRESS, ENTRY, IN_USE, KIND, MAX_GATES, OVER, SERIAL, TABLE, TAKEN, WORDS

FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))

_owners: list[weakref.ref[Any]] = []  # of each gate that has been used
_free: list[int] = []
_lock = threading.RLock()


class _Anchor(bytearray):
    """The memory of a handle, which keeps its learner alive."""

    learner: Any


def share(learner: Any) -> int:
    """Make every call to `learner` take its turn from now on. Return the number of its gate."""
    buffer = learner._buffer
    with _lock:
        if not buffer["gate"]:
            if not _free:
                if len(_owners) == MAX_GATES:
                    raise ValueError(f"at most {MAX_GATES:,} learners with handles can be alive at once")
                _owners.append(weakref.ref(learner))
                _free.append(len(_owners) - 1)
            index = _free.pop()
            _owners[index] = weakref.ref(learner)
            TABLE[index, [ADDRESS, ENTRY]] = buffer.address, buffer.plan.build().address
            IN_USE[index] = buffer.last_turn()
            weakref.finalize(buffer, _retire, index).atexit = False
            buffer["gate"] = TABLE[index].ctypes.data
    return (int(buffer["gate"]) - TABLE.ctypes.data) // (8 * WORDS)


def _retire(index: int) -> None:
    TABLE[index, SERIAL] = 0
    IN_USE.pop(index)()  # a copy of a handle may be in a call, and the memory must outlast that
    _free.append(index)


def handle_for(learner: Any, kind: int, stamp: int) -> NDArray[np.int64]:
    """The magic number, `stamp`, the gate, and a serial number that no other learner or process has."""
    learner._buffer.read("gate")  # refuses one that a fork has torn
    with _lock:
        index = share(learner)
        if not TABLE[index, SERIAL]:
            TABLE[index, [KIND, SERIAL]] = kind, int.from_bytes(os.urandom(7)) + 1
    anchor = _Anchor(np.array([MAGIC, stamp, index, TABLE[index, SERIAL]], np.int64).tobytes())
    anchor.learner = learner
    return np.frombuffer(anchor, np.int64)


def _torn(*_: object) -> NoReturn:
    raise ValueError(
        "this process was forked while another thread was in a call to the learner, so its copy is half changed; "
        "send the learner to the worker as an argument"
    )


def _after_fork() -> None:
    """Steps through an inherited handle would never reach the parent's learner, so they are refused."""
    global _lock
    _lock = threading.RLock()
    for gate, owner in zip(TABLE, _owners, strict=False):
        if gate[TAKEN] != gate[OVER] and (learner := owner()) is not None:
            learner._tick = learner._buffer.tick = _torn
        gate[SERIAL], gate[OVER] = 0, gate[TAKEN]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
