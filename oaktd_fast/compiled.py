"""Drive an Agent or a Regulator from your own `@njit` code, with no Python in the loop.

Pass `handle(learner)` into your function. Observations are vectors of sensors, and actions are indices
from 0. The learner that made the handle learns in place, exactly as it would from Python.
"""

import zlib
from typing import Any

import numpy as np
from numba import config, njit
from numpy.typing import NDArray

from oaktd_fast.agent import Agent
from oaktd_fast.core.handles import handle_for
from oaktd_fast.kernels import requests as L
from oaktd_fast.kernels.regulator import signals as R
from oaktd_fast.machine import gate as G
from oaktd_fast.machine.boundary import MAGIC, as_float64, as_words
from oaktd_fast.machine.staging import call_entry, count_of, nth
from oaktd_fast.regulator import Regulator
from oaktd_fast.rules import default, regulation

__all__ = ["act", "end", "handle", "regulate", "rehearse", "reset", "start", "step"]

_AGENT, _REGULATOR = 1, 2  # the kinds of handle
_SLOTS = tuple(default.RULE.slots[name] for name in ("sensors", "actions", "reward", "reading", "mask", "memory"))
_SENSORS, _ACTIONS, _REWARD, _READING, _MASK, _MEMORY = _SLOTS
_SIZES = tuple(regulation.RULE.slots[name] for name in ("measurements", "sensors", "actuators"))
_ROWS = tuple(
    regulation.RULE.slots[name] for name in ("measured", "setpoint", "readings", "baseline", "applied", "output")
)
_TURN = 16  # rehearsed updates, between which other threads' calls get a turn
_OBS_LENGTH, _MASK_LENGTH, _NOT_SINGLE, _BAD_OUT = range(-100, -104, -1)


def _numbers(module: Any) -> list[tuple[str, int]]:
    return sorted((name, value) for name, value in vars(module).items() if name.isupper() and type(value) is int)


# A user's cached loop has this file compiled into it, with these numbers. Raise the first if their use changes.
_STAMP = zlib.crc32(repr((1, _SLOTS, _SIZES, _ROWS, *map(_numbers, (L, R, G)))).encode())


def handle(agent: Agent | Regulator) -> NDArray[np.int64]:
    """What stands for `agent` in compiled code, and keeps it alive. It is valid in this process only."""
    if not isinstance(agent, Agent | Regulator):
        raise ValueError(f"handle takes an Agent or a Regulator, not {agent!r}")
    return _handle(agent, _AGENT if isinstance(agent, Agent) else _REGULATOR)


def _handle(learner: Any, kind: int = _AGENT) -> NDArray[np.int64]:
    if config.DISABLE_JIT:
        raise ValueError(
            "oaktd_fast.compiled needs Numba's compiler; unset NUMBA_DISABLE_JIT, or call the agent itself"
        )
    return handle_for(learner, kind, _STAMP)


@njit
def _open(handle: Any, kind: int) -> int:
    """Take a turn at the handle's learner, and return its gate. Nothing may raise until `leave`."""
    if len(handle) < 2 or handle[0] != MAGIC:
        raise ValueError("the first argument must come from handle(agent)")
    if handle[1] != _STAMP:
        raise ValueError(
            "this function was cached with another release of oaktd_fast; clear Numba's cache, which is the "
            ".nbi and .nbc files in __pycache__ or in NUMBA_CACHE_DIR"
        )
    index = np.int64(handle[2]) if len(handle) == 4 else -1
    if not 0 <= index < G.MAX_GATES:
        raise ValueError("the first argument must come from handle(agent)")
    gate = G.gate_at(index)
    G.enter(gate)
    serial, held = as_words(gate)[G.SERIAL], as_words(gate)[G.KIND]
    if serial and serial == handle[3] and held == kind:
        return gate
    G.leave(gate)
    if serial and serial == handle[3]:
        raise ValueError("regulate and reset take the handle of a Regulator, and the other functions that of an Agent")
    raise ValueError(
        "this handle is from another process, or its agent is gone; "
        "keep the agent, and call handle(agent) in the process that uses it"
    )


@njit
def _stage(address: int, slot: int, values: Any) -> None:
    row = as_float64(address + 8 * as_words(address)[slot])
    for k in range(count_of(values)):
        row[k] = nth(values, k)


@njit
def _serve(gate: int, request: int, obs: Any, reward: Any, mask: Any, applied: Any) -> int:
    address = as_words(gate)[G.ADDRESS]
    words = as_words(address)
    if count_of(obs) != words[_SENSORS]:
        return _OBS_LENGTH
    if count_of(reward) != 1:
        return _NOT_SINGLE
    if mask is not None:
        if count_of(mask) != words[_ACTIONS]:
            return _MASK_LENGTH
        _stage(address, _MASK, mask)
        request |= L.MASKED
    if applied is not None:
        action = nth(applied, 0) if count_of(applied) == 1 else -1.0
        if not 0 <= action < words[_ACTIONS] or action != int(action):
            return L.BAD_ACTION
        request |= L.APPLIED | int(action) << L.ACTION_SHIFT
    _stage(address, _READING, obs)
    as_float64(address)[_REWARD] = nth(reward, 0)
    return call_entry(as_words(gate)[G.ENTRY], address, request)


@njit
def _call(agent: Any, request: int, obs: Any, reward: float, mask: Any, applied: Any) -> int:
    gate = _open(agent, _AGENT)
    status = _serve(gate, request, obs, reward, mask, applied)
    G.leave(gate)
    if status >= 0:
        return status
    if status == _OBS_LENGTH:
        raise ValueError("observation has the wrong length")
    if status == _MASK_LENGTH:
        raise ValueError("mask has the wrong length")
    if status == _NOT_SINGLE:
        raise ValueError("reward must be one number")
    if status == L.BAD_ACTION:
        raise ValueError("applied action is out of range")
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


@njit
def rehearse(agent: Any, updates: int) -> int:
    """As `Agent.rehearse`."""
    if not updates >= 0 or updates != int(updates):
        raise ValueError("updates must be a whole number from 0 up")
    made = 0
    while True:
        gate, count = _open(agent, _AGENT), min(int(updates) - made, _TURN)
        address, request = as_words(gate)[G.ADDRESS], L.REHEARSE | count << L.ACTION_SHIFT
        done = call_entry(as_words(gate)[G.ENTRY], address, request) if as_words(address)[_MEMORY] else -1
        G.leave(gate)
        if done < 0:
            raise ValueError("this agent has no memory to rehearse; make it with Config(memory=10_000), say")
        made += done
        if done < _TURN:
            return made


@njit
def _staged(address: int, slot: int, values: Any, count: int) -> bool:
    """Whether `values` are absent, or have the right length and are now in the buffer."""
    if values is not None:
        if count_of(values) != count:
            return False
        _stage(address, slot, values)
    return True


@njit
def _regulate(gate: int, measured: Any, setpoint: Any, sensors: Any, baseline: Any, applied: Any) -> int:
    address = as_words(gate)[G.ADDRESS]
    words = as_words(address)
    measurements, further, actuators = words[_SIZES[0]], words[_SIZES[1]], words[_SIZES[2]]
    if measured is None or not _staged(address, _ROWS[0], measured, measurements):
        return R.BAD_MEASURED
    if setpoint is None or not _staged(address, _ROWS[1], setpoint, measurements):
        return R.BAD_SETPOINT
    if (sensors is None and further > 0) or not _staged(address, _ROWS[2], sensors, further):
        return R.BAD_SENSORS
    if not _staged(address, _ROWS[3], baseline, actuators):
        return R.BAD_BASELINE
    if not _staged(address, _ROWS[4], applied, actuators):
        return R.BAD_APPLIED
    request = R.STEP | R.BASELINE * (baseline is not None) | R.APPLIED * (applied is not None)
    return call_entry(as_words(gate)[G.ENTRY], address, request)


@njit
def regulate(
    regulator: Any,
    measured: Any,
    setpoint: Any,
    sensors: Any = None,
    baseline: Any = None,
    applied: Any = None,
    out: Any = None,
) -> float:
    """As `Regulator.step`, but it returns the first output. With several actuators, the array `out` takes them all."""
    gate = _open(regulator, _REGULATOR)
    address = as_words(gate)[G.ADDRESS]
    actuators, output = as_words(address)[_SIZES[2]], as_float64(address + 8 * as_words(address)[_ROWS[5]])
    status = _BAD_OUT
    if actuators == (1 if out is None else len(out)):
        status = _regulate(gate, measured, setpoint, sensors, baseline, applied)
    if out is not None:
        for j in range(actuators if status >= 0 else 0):
            out[j] = output[j]
    first = output[0]
    G.leave(gate)
    if status >= 0:
        return first
    if status == R.BAD_MEASURED:
        raise ValueError("measured must be finite, with one number for each in span")
    if status == R.BAD_SETPOINT:
        raise ValueError("setpoint must be finite, with one number for each in span")
    if status == R.BAD_SENSORS:
        raise ValueError("sensors must be finite, and as many as the regulator was made with")
    if status == R.BAD_BASELINE:
        raise ValueError("baseline must be finite, with one number for each actuator")
    if status == R.BAD_APPLIED:
        raise ValueError("applied must be finite, with one number for each actuator")
    raise ValueError("out must be an array with a place for each actuator")


@njit
def reset(regulator: Any) -> None:
    """As `Regulator.reset`."""
    gate = _open(regulator, _REGULATOR)
    call_entry(as_words(gate)[G.ENTRY], as_words(gate)[G.ADDRESS], R.RESET)
    G.leave(gate)
