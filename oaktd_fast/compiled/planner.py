"""A Planner's calls, for compiled code. The array `out` takes each action."""

from typing import Any

from numba import njit

from oaktd_fast.compiled.turns import PLANNER, staged, stamp_of, take_turn
from oaktd_fast.kernels.planner import signals as P
from oaktd_fast.machine import gate as G
from oaktd_fast.machine.boundary import as_float64, as_words
from oaktd_fast.machine.staging import call_entry, count_of, nth
from oaktd_fast.rules import planning

_SLOTS = tuple(planning.RULE.slots[name] for name in ("sensors", "actuators", "reward", "reading", "applied", "output"))
_SENSORS, _ACTUATORS, _REWARD, _READING, _APPLIED, _OUTPUT = _SLOTS
_BAD_OUT = -100
STAMP = stamp_of(_SLOTS, P)


@njit
def _serve(gate: int, request: int, obs: Any, reward: Any, applied: Any, out: Any) -> int:
    address = as_words(gate)[G.ADDRESS]
    words = as_words(address)
    if obs is None or not staged(address, _READING, obs, words[_SENSORS]):
        return P.BAD_READING
    if count_of(reward) != 1:
        return P.BAD_REWARD
    if not staged(address, _APPLIED, applied, words[_ACTUATORS]):
        return P.BAD_ACTION
    if out is not None:  # noqa: SIM102 (Numba leaves out the branch only in this form)
        if len(out) != words[_ACTUATORS]:
            return _BAD_OUT
    as_float64(address)[_REWARD] = nth(reward, 0)
    status = call_entry(as_words(gate)[G.ENTRY], address, request | P.APPLIED * (applied is not None))
    if out is not None:
        for j in range(len(out) if status == 0 else 0):
            out[j] = as_float64(address + 8 * words[_OUTPUT])[j]
    return status


@njit
def _call(planner: Any, request: int, obs: Any, reward: Any, applied: Any, out: Any) -> None:
    gate = take_turn(planner, PLANNER, STAMP)
    status = _serve(gate, request, obs, reward, applied, out)
    G.leave(gate)
    if status == P.BAD_READING:
        raise ValueError("observation must be finite, with one number for each sensor")
    if status == P.BAD_REWARD:
        raise ValueError("reward must be one finite number")
    if status == P.BAD_ACTION:
        raise ValueError("applied action must be within the box, with one number for each actuator")
    if status == P.NOT_STARTED:
        raise ValueError("no action is pending; call plan_start before plan_step or plan_end, and again after each end")
    if status == _BAD_OUT:
        raise ValueError("out must be an array with a place for each actuator")


@njit
def plan_start(planner: Any, obs: Any, out: Any) -> None:
    """As `Planner.start`."""
    _call(planner, P.START, obs, 0.0, None, out)


@njit
def plan_step(planner: Any, obs: Any, reward: float, out: Any, applied: Any = None) -> None:
    """As `Planner.step`."""
    _call(planner, P.STEP, obs, reward, applied, out)


@njit
def plan_end(planner: Any, obs: Any, reward: float, terminated: bool = True, applied: Any = None) -> None:
    """As `Planner.end`."""
    _call(planner, P.END | (P.TERMINATED if terminated else 0), obs, reward, applied, None)
