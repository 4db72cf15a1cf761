"""Drive an Agent from your own `@njit` code, with no Python in the loop.

Pass `handle(agent)` into your function. Observations are flat arrays, and actions are indices from
0. The agent that made the handle learns in place, exactly as it would from Python.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from oaktd_fast.agent import Agent
from oaktd_fast.core.view import View
from oaktd_fast.kernels import requests as L
from oaktd_fast.machine.boundary import MAGIC, as_float64
from oaktd_fast.rules.default import RULE

__all__ = ["act", "end", "handle", "start", "step"]

_MAGIC, _ENTRY, _SENSORS, _ACTIONS, _REWARD, _READING, _MASK = (
    RULE.slots[name] for name in ("magic", "entry", "sensors", "actions", "reward", "reading", "mask")
)


def handle(agent: Agent) -> NDArray[np.int64]:
    """What stands for `agent` in compiled code. It is valid in this process only."""
    if not isinstance(agent, Agent):
        raise ValueError(f"handle takes an Agent, not {agent!r}")
    return View(agent).words


@intrinsic
def _enter(typing: Any, entry: Any, address: Any, request: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        function = builder.inttoptr(args[0], ir.FunctionType(word, [word] * 3).as_pointer())
        return builder.call(function, [*args[1:], word(0)])

    return types.int64(types.int64, types.int64, types.int64), emit


@njit
def _stage(agent: Any, slot: int, values: Any) -> None:
    row = as_float64(np.int64(agent.ctypes.data) + 8 * agent[slot])
    for k in range(len(values)):
        row[k] = values[k]


@njit
def _call(agent: Any, request: int, obs: Any, reward: float, mask: Any, applied: Any) -> int:
    if len(agent) <= _MASK or agent[_MAGIC] != MAGIC:
        raise ValueError("the first argument must come from handle(agent)")
    if len(obs) != agent[_SENSORS]:
        raise ValueError("observation has the wrong length")
    _stage(agent, _READING, obs)
    if mask is not None:
        if len(mask) != agent[_ACTIONS]:
            raise ValueError("mask has the wrong length")
        _stage(agent, _MASK, mask)
        request |= L.MASKED
    if applied is not None:
        if not 0 <= applied < agent[_ACTIONS]:
            raise ValueError("applied action is out of range")
        request |= L.APPLIED | applied << L.ACTION_SHIFT
    address = np.int64(agent.ctypes.data)
    as_float64(address)[_REWARD] = reward
    status = _enter(agent[_ENTRY], address, request)
    if status >= 0:
        return status
    if status == L.NOT_STARTED:
        raise ValueError("no action is pending; call start before step or end, and again after each end")
    if status == L.BAD_READING:
        raise ValueError("observation must be finite")
    if status == L.BAD_REWARD:
        raise ValueError("reward must be finite")
    if status == L.DIVERGED:
        raise ValueError("the values have diverged, so this update was refused; lower beta")
    raise ValueError("mask must hold only 0 and 1, and allow at least one action")


@njit
def start(agent: Any, obs: Any, mask: Any = None) -> int:
    """As `Agent.start`."""
    return _call(agent, L.START, obs, 0.0, mask, None)


@njit
def step(agent: Any, obs: Any, reward: float, mask: Any = None, applied: Any = None) -> int:
    """As `Agent.step`."""
    return _call(agent, L.STEP, obs, reward, mask, applied)


@njit
def end(agent: Any, obs: Any, reward: float, terminated: bool = True, mask: Any = None, applied: Any = None) -> None:
    """As `Agent.end`."""
    _call(agent, L.END | L.TRUNCATED | (L.TERMINATED if terminated else 0), obs, reward, mask, applied)


@njit
def act(agent: Any, obs: Any, mask: Any = None) -> int:
    """As `Agent.act`."""
    return _call(agent, L.QUERY, obs, 0.0, mask, None)
