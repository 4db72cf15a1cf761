"""A Regulator's calls, for compiled code."""

from typing import Any

import numpy as np
from numba import njit

from oaktd_fast.compiled.turns import REGULATOR, staged, stamp_of, take_turn
from oaktd_fast.kernels.regulator import signals as R
from oaktd_fast.machine import gate as G
from oaktd_fast.machine.boundary import as_float64, as_words
from oaktd_fast.machine.staging import call_entry
from oaktd_fast.rules import regulation

_SIZES = tuple(regulation.RULE.slots[name] for name in ("measurements", "sensors", "actuators"))
_ROWS = tuple(
    regulation.RULE.slots[name] for name in ("measured", "setpoint", "readings", "baseline", "applied", "output")
)
_SCHEDULE = regulation.RULE.slots["schedule"]
_BAD_OUT = -100
STAMP = stamp_of((*_SIZES, *_ROWS, _SCHEDULE), R)


@njit
def _regulate(gate: int, measured: Any, setpoint: Any, sensors: Any, baseline: Any, applied: Any, ahead: Any) -> int:
    address = as_words(gate)[G.ADDRESS]
    words = as_words(address)
    measurements, further, actuators = words[_SIZES[0]], words[_SIZES[1]], words[_SIZES[2]]
    if not staged(address, _ROWS[0], measured, measurements):
        return R.BAD_MEASURED
    if setpoint is None or not staged(address, _ROWS[1], setpoint, measurements):
        return R.BAD_SETPOINT
    if (sensors is None and further > 0) or not staged(address, _ROWS[2], sensors, further):
        return R.BAD_SENSORS
    if not staged(address, _ROWS[3], baseline, actuators):
        return R.BAD_BASELINE
    if not staged(address, _ROWS[4], applied, actuators):
        return R.BAD_APPLIED
    request = R.STEP | R.BASELINE * (baseline is not None) | R.APPLIED * (applied is not None)
    request |= R.SKIPPED * (measured is None)
    if ahead is not None:
        if (
            ahead.size != len(ahead) * measurements
            or ahead.dtype != np.dtype(np.float64)
            or not ahead.flags.c_contiguous
        ):
            return R.BAD_AHEAD
        words[_SCHEDULE] = ahead.ctypes.data
        request |= len(ahead) << R.COUNT_SHIFT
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
    ahead: Any = None,
) -> float:
    """As `Regulator.step`, but it returns the first output. With several actuators, the array `out` takes them all."""
    gate = take_turn(regulator, REGULATOR, STAMP)
    address = as_words(gate)[G.ADDRESS]
    actuators, output = as_words(address)[_SIZES[2]], as_float64(address + 8 * as_words(address)[_ROWS[5]])
    status = _BAD_OUT
    if actuators == (1 if out is None else len(out)):
        status = _regulate(gate, measured, setpoint, sensors, baseline, applied, ahead)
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
    if status == R.BAD_AHEAD:
        raise ValueError("ahead must be a finite, contiguous float64 array, with a row of setpoints for each tick")
    raise ValueError("out must be an array with a place for each actuator")


@njit
def reset(regulator: Any) -> None:
    """As `Regulator.reset`."""
    gate = take_turn(regulator, REGULATOR, STAMP)
    call_entry(as_words(gate)[G.ENTRY], as_words(gate)[G.ADDRESS], R.RESET)
    G.leave(gate)
