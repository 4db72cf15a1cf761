"""An agent's state in the one precision that its C computes in.

Python keeps ranges and scales in float64 whatever the dtype. A float32 export has no double at all.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.core.view import View
from oaktd_fast.kernels.agent.glitches import HUGE, TINY

_LEVELS = 1_000  # the fewest distinct float32 readings across a sensor's range
_ADVICE = "or train with dtype='float64'"


def _is_float32(value: float) -> bool:
    return float(np.float32(value)) == value


def _check_float32(state: View) -> None:
    huge, tiny = HUGE.single, TINY.single
    for k, (low, high) in enumerate(zip(state["low"].tolist(), state["high"].tolist(), strict=True)):
        size, span = max(abs(low), abs(high)), high - low
        if np.float32(min(size, 2 * huge)) > np.float32(huge) or 0 < span <= tiny:
            raise ValueError(
                f"sensor {k} runs from {low:g} to {high:g}, a scale that float32 cannot hold; rescale it, {_ADVICE}"
            )
        # Ends that are float32 values show that the agent never had finer readings than the device will.
        coarse = 0 < span < _LEVELS * float(np.spacing(np.float32(size)))
        if coarse and not (_is_float32(low) and _is_float32(high)):
            raise ValueError(
                f"sensor {k} runs from {low!r} to {high!r}, which float32 cannot resolve; "
                f"subtract its offset, {_ADVICE}"
            )
    for scale in (float(state["reward_peak"]), float(state["reward_unit"])):
        if np.float32(min(scale, 2 * huge)) > np.float32(huge) or 0 < scale <= tiny:
            raise ValueError(f"rewards reach {scale:g}, a scale that float32 cannot hold; rescale them, {_ADVICE}")


def check_resolved(what: str, size: float, span: float) -> None:
    """Refuse a Regulator's signal whose range is lost in its offset."""
    if span < _LEVELS * float(np.spacing(np.float32(min(size, HUGE.single)))):
        raise ValueError(f"{what} spans {span:g} at about {size:g}, which float32 cannot resolve; subtract its offset")


def largest_resolved(span: NDArray[Any]) -> NDArray[Any]:
    """The size past which `check_resolved` would refuse a signal with this span."""
    return np.minimum(2 * span / (_LEVELS * float(np.finfo(np.float32).eps)), HUGE.single)


def narrowed(array: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """`array` in `dtype`. A remembered glitch that is too large for it becomes the largest number."""
    if array.dtype.kind == "f":
        array = np.clip(array, np.finfo(dtype).min, np.finfo(dtype).max)
    return np.array(array, dtype)


def check_exportable(view: View) -> None:
    """Refuse an Agent that its C could not hold."""
    view.plan.check(view.saved())
    if view.plan.dtype == "float32":
        _check_float32(view)
