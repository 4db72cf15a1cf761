"""An Agent's calls, for compiled code."""

from typing import Any

from numba import njit

from oaktd_fast.compiled.turns import AGENT, stage, stamp_of, take_turn
from oaktd_fast.kernels.agent import requests as L
from oaktd_fast.machine import gate as G
from oaktd_fast.machine.boundary import as_float64, as_words
from oaktd_fast.machine.staging import call_entry, count_of, nth
from oaktd_fast.rules import default

_SLOTS = tuple(default.RULE.slots[name] for name in ("sensors", "actions", "reward", "reading", "mask", "memory"))
_SENSORS, _ACTIONS, _REWARD, _READING, _MASK, _MEMORY = _SLOTS
_TURN = 16  # rehearsed updates, between which other threads' calls get a turn
_OBS_LENGTH, _MASK_LENGTH, _NOT_SINGLE = range(-100, -103, -1)
STAMP = stamp_of(_SLOTS, L)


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
        stage(address, _MASK, mask)
        request |= L.MASKED
    if applied is not None:
        action = nth(applied, 0) if count_of(applied) == 1 else -1.0
        if not 0 <= action < words[_ACTIONS] or action != int(action):
            return L.BAD_ACTION
        request |= L.APPLIED | int(action) << L.ACTION_SHIFT
    stage(address, _READING, obs)
    as_float64(address)[_REWARD] = nth(reward, 0)
    return call_entry(as_words(gate)[G.ENTRY], address, request)


@njit
def _call(agent: Any, request: int, obs: Any, reward: float, mask: Any, applied: Any) -> int:
    gate = take_turn(agent, AGENT, STAMP)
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
        gate, count = take_turn(agent, AGENT, STAMP), min(int(updates) - made, _TURN)
        address, request = as_words(gate)[G.ADDRESS], L.REHEARSE | count << L.ACTION_SHIFT
        done = call_entry(as_words(gate)[G.ENTRY], address, request) if as_words(address)[_MEMORY] else -1
        G.leave(gate)
        if done < 0:
            raise ValueError("this agent has no memory to rehearse; make it with Config(memory=10_000), say")
        made += done
        if done < _TURN:
            return made
