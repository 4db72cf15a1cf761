"""Regulator's settings: their checks, and the plan that they give."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.kernels.regulator.sensing.pacing import SLOWEST_PACE
from oaktd_fast.kernels.regulator.signals import FAR
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.rules.regulation import RULE
from oaktd_fast.spaces import as_number, as_numbers, check_count

MAX_SIGNALS, MAX_SENSORS = 4, 8
MOST_CENTERS, PLAIN_CENTERS = 6, 3  # with further sensors, and without
# The fields of the plan that follow from the settings which can be changed between steps.
CHANGEABLE = "effort", "sensitivity", "shapes", "lowest", "highest", "limited", "rate"
_SMALLEST = 1e-30  # like FAR, so that float32 holds it too
_EFFORTS, _WEIGHTS = (1e-6, 1e6), (1e-6, 1e6)
_LEAST_SENSITIVITY = 1.1

Vector = NDArray[np.float64]


def vector(value: Any, what: str, each: str, count: int | None = None) -> Vector:
    """A number, or one for each of `count`."""
    array = as_numbers(value, what)
    if array.squeeze().ndim > 1 or (array.size not in (1, count) if count else not 1 <= array.size <= MAX_SIGNALS):
        expected = f"the {count}" if count else f"1 to {MAX_SIGNALS}"
        raise ValueError(f"{what} has shape {array.shape}; expected a number, or one for each of {expected} {each}")
    return np.broadcast_to(array.ravel(), count or array.size).copy()


def require(good: Any, what: str, value: Any, need: str) -> None:
    if not np.all(good):
        raise ValueError(f"{what} must be {need}, not {np.squeeze(value).tolist()}")


def _with_gaps(value: Any, absent: float, what: str, count: int) -> Vector:
    """One for each measurement, where None stands for `absent`."""
    listed = isinstance(value, list | tuple)
    filled = [absent if each is None else each for each in value] if listed else absent if value is None else value
    return vector(filled, what, "measurements", count)


def _limits(limits: Any, count: int) -> tuple[Vector, Vector]:
    """An end that is None or infinite is no limit."""
    try:
        lowest, highest = (None, None) if limits is None else limits
    except (TypeError, ValueError):
        raise ValueError(f"limits must be a pair, (lowest, highest), not {limits!r}") from None
    lowest = _with_gaps(lowest, -np.inf, "the lowest of limits", count)
    highest = _with_gaps(highest, np.inf, "the highest of limits", count)
    lowest, highest = np.clip([lowest, highest], -FAR, FAR)
    require(lowest < highest, "limits", [lowest, highest], "(lowest, highest), with each lowest under its highest")
    return lowest, highest


def _actuators(given: Mapping[str, Any]) -> dict[str, Any]:
    low, high = vector(given["low"], "low", "actuators"), vector(given["high"], "high", "actuators")
    count = max(len(low), len(high))
    low, high = vector(low, "low", "actuators", count), vector(high, "high", "actuators", count)
    for what, value in (("low", low), ("high", high)):
        require(np.abs(value) <= FAR, what, value, f"finite and within ±{FAR:g}")
    require(high - low >= _SMALLEST, "high", high, f"above low, which is {np.squeeze(low).tolist()}")
    rows = {
        name: None if given[name] is None else vector(given[name], name, "actuators", count)
        for name in ("rate", "start", "fallback", "direction")
    }
    if (rate := rows["rate"]) is not None:
        require(rate >= 1e-6 * (high - low), "rate", rate, "positive, and at least a millionth of high - low")
        rows["rate"] = np.minimum(rate, FAR)
    if rows["start"] is None:
        rows["start"] = np.clip(0, low, high)
    for name in ("start", "fallback"):
        if (row := rows[name]) is not None:
            require((low <= row) & (row <= high), name, row, "between low and high")
    if (direction := rows["direction"]) is not None:
        require(np.abs(direction) == 1, "direction", direction, "1 or -1")
    scalar = np.ndim(given["low"]) == np.ndim(given["high"]) == 0
    ends = {"low": low.item(), "high": high.item()} if scalar else {"low": low.tolist(), "high": high.tolist()}
    return ends | {name: None if row is None else row.tolist() for name, row in rows.items()}


def _measurements(given: Mapping[str, Any]) -> dict[str, Any]:
    span = vector(given["span"], "span", "measurements")
    require((span >= _SMALLEST) & (span <= FAR), "span", span, f"positive, from {_SMALLEST:g} to {FAR:g}")
    lowest, highest = _limits(given["limits"], len(span))
    limited = (lowest > -FAR) | (highest < FAR)
    weights = _with_gaps(given["weights"], 1.0, "weights", len(span))
    usual = (weights >= _WEIGHTS[0]) & (weights <= _WEIGHTS[1])
    require(usual | (weights == 0), "weights", weights, "0, or from {:g} to {:g}".format(*_WEIGHTS))
    if not (weights.any() or limited.any()):
        raise ValueError("every one of weights is 0 and there are no limits, so there is nothing to control")
    turns = _with_gaps(given["wrap"], np.inf, "wrap", len(span))
    require(turns >= _SMALLEST, "wrap", turns, "a positive turn, such as 360, or None")
    if (limited & (turns < FAR)).any():
        raise ValueError("a measurement that wraps has no lowest or highest value, so it cannot have limits")
    return {
        "span": span.tolist(),
        "limits": None if given["limits"] is None else [lowest.tolist(), highest.tolist()],
        "weights": None if given["weights"] is None else weights.tolist(),
        "wrap": None if given["wrap"] is None else [turn if turn < FAR else None for turn in turns.tolist()],
    }


def _relay(relay: Any) -> list[int] | None:
    if relay is None:
        return None
    if np.shape(relay) != (2,):
        raise ValueError(f"relay must be a pair, (on, off), of the least ticks in each state, not {relay!r}")
    for ticks in relay:
        check_count("each time of relay", ticks, 1)
    require(sum(relay) <= SLOWEST_PACE, "relay", relay, f"at most {SLOWEST_PACE} ticks in all")
    return [int(ticks) for ticks in relay]


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """The constructor's arguments as JSON's types. `low` and `high` stay numbers if both were."""
    settings = _actuators(given) | _measurements(given)
    effort, sensitivity = (None if given[n] is None else as_number(given[n], n) for n in ("effort", "sensitivity"))
    if effort is not None:
        require(_EFFORTS[0] <= effort <= _EFFORTS[1], "effort", effort, "None, or from {:g} to {:g}".format(*_EFFORTS))
    if sensitivity is not None:
        require(
            sensitivity >= _LEAST_SENSITIVITY, "sensitivity", sensitivity, f"at least {_LEAST_SENSITIVITY}, or None"
        )
    check_count("sensors", given["sensors"], 0)
    require(given["sensors"] <= MAX_SENSORS, "sensors", given["sensors"], f"at most {MAX_SENSORS}")
    capacity = given.get("capacity", MOST_CENTERS if given["sensors"] else PLAIN_CENTERS)
    check_count("capacity", capacity, 1)
    require(capacity <= MOST_CENTERS, "capacity", capacity, f"at most {MOST_CENTERS}")
    settings |= {
        "effort": effort,
        "sensitivity": sensitivity if sensitivity and sensitivity < FAR else None,
        "sensors": int(given["sensors"]),
        "relay": _relay(given["relay"]),
        "capacity": int(capacity),
    }
    if settings["direction"] is not None:
        _paired(settings)
    return settings


def _paired(settings: Mapping[str, Any]) -> NDArray[np.int64]:
    """For each actuator, the measurement that its direction refers to."""
    actuators, weights = np.size(settings["low"]), settings["weights"] or [1] * len(settings["span"])
    tracked = np.flatnonzero(weights) if any(weights) else np.arange(len(weights))
    if len(tracked) == actuators:
        return tracked
    if len(tracked) > 1 and settings["direction"] is not None:
        raise ValueError(
            f"direction is unclear with {actuators} actuators and {len(tracked)} setpoints; "
            "it needs one setpoint, or one for each actuator"
        )
    return np.full(actuators, tracked[0])


def plan_for(settings: Mapping[str, Any]) -> Plan:
    """For settings that have been checked."""
    low, high, span, start = (np.array(settings[name], float, ndmin=1) for name in ("low", "high", "span", "start"))
    lowest, highest = _limits(settings["limits"], len(span))
    weights = np.array(settings["weights"] or np.ones(len(span)))
    least_on, least_off = settings["relay"] or (0, 0)
    return Plan(
        RULE,
        "float32",
        measurements=len(span),
        actuators=len(low),
        sensors=settings["sensors"],
        capacity=settings["capacity"],
        scalar=np.ndim(settings["low"]) == 0,
        low=low,
        high=high,
        start=start,
        rate=np.array(settings["rate"] or np.full(len(low), FAR)),
        has_fallback=settings["fallback"] is not None,
        safe=np.array(settings["fallback"] or start),
        direction=np.array(settings["direction"] or np.zeros(len(low))),
        paired=_paired(settings),
        least_on=least_on,
        least_off=least_off,
        span=span,
        lowest=lowest,
        highest=highest,
        turn=_with_gaps(settings["wrap"], 0.0, "wrap", len(span)),
        tracked=weights > 0,
        weight=weights if weights.any() else np.ones(len(span)),
        effort=settings["effort"] or 0.0,
        sensitivity=settings["sensitivity"] or FAR,
    )
