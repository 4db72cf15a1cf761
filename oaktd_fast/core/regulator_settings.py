"""Regulator's settings: their checks, and the plan that they give."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.machine.buffer import Plan
from oaktd_fast.rules.regulation import RULE
from oaktd_fast.spaces import as_number, as_numbers, check_count

MAX_SIGNALS, MAX_SENSORS = 4, 8
CENTRES = 6
NAMES = ("low", "high", "span", "effort", "sensors", "limits", "rate", "start")
_LARGEST, _SMALLEST = 1e30, 1e-30  # so that float32 holds them too
_EFFORTS = 1e-6, 1e6

Vector = NDArray[np.float64]


def _vector(value: Any, what: str, each: str, count: int | None = None) -> Vector:
    """A number, or one for each of `count`."""
    array = as_numbers(value, what)
    if array.squeeze().ndim > 1 or (array.size not in (1, count) if count else not 1 <= array.size <= MAX_SIGNALS):
        expected = f"the {count}" if count else f"1 to {MAX_SIGNALS}"
        raise ValueError(f"{what} has shape {array.shape}; expected a number, or one for each of {expected} {each}")
    return np.broadcast_to(array.ravel(), count or array.size).copy()


def _require(good: Any, what: str, value: Any, need: str) -> None:
    if not np.all(good):
        raise ValueError(f"{what} must be {need}, not {np.squeeze(value).tolist()}")


def _limits(limits: Any, count: int) -> tuple[Vector, Vector]:
    """An end that is None or infinite is no limit."""
    try:
        lowest, highest = (None, None) if limits is None else limits
    except (TypeError, ValueError):
        raise ValueError(f"limits must be a pair, (lowest, highest), not {limits!r}") from None
    lowest = _vector(-np.inf if lowest is None else lowest, "the lowest of limits", "measurements", count)
    highest = _vector(np.inf if highest is None else highest, "the highest of limits", "measurements", count)
    lowest, highest = np.clip([lowest, highest], -_LARGEST, _LARGEST)
    _require(lowest < highest, "limits", [lowest, highest], "(lowest, highest), with each lowest under its highest")
    return lowest, highest


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """The constructor's arguments as JSON's types. `low` and `high` stay numbers if both were."""
    low, high = _vector(given["low"], "low", "actuators"), _vector(given["high"], "high", "actuators")
    count = max(len(low), len(high))
    low, high = _vector(low, "low", "actuators", count), _vector(high, "high", "actuators", count)
    for what, value in (("low", low), ("high", high)):
        _require(np.abs(value) <= _LARGEST, what, value, f"finite and within ±{_LARGEST:g}")
    _require(high - low >= _SMALLEST, "high", high, f"above low, which is {np.squeeze(low).tolist()}")
    span = _vector(given["span"], "span", "measurements")
    _require((span >= _SMALLEST) & (span <= _LARGEST), "span", span, f"positive, from {_SMALLEST:g} to {_LARGEST:g}")
    effort = as_number(given["effort"], "effort")
    _require(_EFFORTS[0] <= effort <= _EFFORTS[1], "effort", effort, "from {:g} to {:g}".format(*_EFFORTS))
    check_count("sensors", given["sensors"], 0)
    _require(given["sensors"] <= MAX_SENSORS, "sensors", given["sensors"], f"at most {MAX_SENSORS}")
    limits = [end.tolist() for end in _limits(given["limits"], len(span))]
    rate = _vector(np.inf if given["rate"] is None else given["rate"], "rate", "actuators", count)
    _require(rate >= 1e-6 * (high - low), "rate", rate, "positive, and at least a millionth of high - low")
    start = _vector(np.clip(0, low, high) if given["start"] is None else given["start"], "start", "actuators", count)
    _require((low <= start) & (start <= high), "start", start, "between low and high")
    scalar = np.ndim(given["low"]) == np.ndim(given["high"]) == 0
    return {
        "low": low.item() if scalar else low.tolist(),
        "high": high.item() if scalar else high.tolist(),
        "span": span.tolist(),
        "effort": effort,
        "sensors": int(given["sensors"]),
        "limits": None if given["limits"] is None else limits,
        "rate": None if given["rate"] is None else np.minimum(rate, _LARGEST).tolist(),
        "start": start.tolist(),
    }


def plan_for(settings: Mapping[str, Any]) -> Plan:
    """For settings that have been checked."""
    low, high, span, start = (np.array(settings[name], float, ndmin=1) for name in ("low", "high", "span", "start"))
    lowest, highest = _limits(settings["limits"], len(span))
    rate = np.full(len(low), _LARGEST) if settings["rate"] is None else np.array(settings["rate"])
    sizes = {"measurements": len(span), "actuators": len(low), "sensors": settings["sensors"], "capacity": CENTRES}
    ranges = {"low": low, "high": high, "span": span, "start": start, "lowest": lowest, "highest": highest}
    scalar = np.ndim(settings["low"]) == 0
    return Plan(RULE, "float32", effort=settings["effort"], rate=rate, scalar=scalar, **sizes, **ranges)
