"""Gymnasium spaces as plain JSON, which is what checkpoints store. Counts need no import of Gymnasium."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import MAX_ACTIONS

Description = dict[str, Any]
_UNBOUNDED = 1e30  # environments write a type's largest number where they mean no bound
_OVERFLOW = 1e300
_EXACT_INTEGERS = 2.0**53


def _is_count(space: Any) -> bool:
    return isinstance(space, numbers.Integral) and not isinstance(space, bool)


def check_axes(count: int) -> None:
    if not 1 <= count <= MAX_ACTIONS:
        raise ValueError(f"an action space must have from 1 to {MAX_ACTIONS} axes, not {count}")


def _unsupported(space: Any, role: str, supported: str) -> ValueError:
    if type(space).__module__.startswith("gym."):
        return ValueError(f"unsupported {role} space {space!r} of the old Gym; use Gymnasium, or convert with Shimmy")
    return ValueError(f"unsupported {role} space {space!r}; use a count, {supported}")


def _choices(space: Any) -> Description | None:
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return {"type": "discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"type": "multi_discrete", "n": space.nvec.tolist(), "start": space.start.tolist()}
    return None


def _sensors(space: Any) -> Description:
    from gymnasium import spaces

    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return {"type": "box", "shape": [int(size) for size in space.shape]}
    if isinstance(space, spaces.Tuple):
        return {"type": "tuple", "parts": [_sensors(part) for part in space.spaces]}
    if isinstance(space, spaces.Dict) and all(isinstance(key, str | int) for key in space):
        return {"type": "dict", "keys": list(space), "parts": [_sensors(part) for part in space.values()]}
    if choices := _choices(space):
        return choices
    raise _unsupported(space, "observation", "Box, Discrete, MultiDiscrete, MultiBinary, or a Tuple or Dict of those")


def describe_observations(space: Any) -> Description:
    return {"type": "box", "shape": [int(space)]} if _is_count(space) else _sensors(space)


def describe_actions(space: Any) -> Description:
    if _is_count(space):
        return {"type": "discrete", "n": int(space), "start": 0}
    from gymnasium import spaces

    if choices := _choices(space):
        return choices if space.dtype == np.int64 else choices | {"dtype": str(space.dtype)}
    if not isinstance(space, spaces.Box):
        raise _unsupported(space, "action", "Discrete, MultiDiscrete or Box")
    check_axes(space.low.size)
    reach = np.abs(np.array([space.low, space.high], np.float64)).max()
    endless = reach > _OVERFLOW or reach == np.finfo(np.float32).max
    if not space.is_bounded() or (endless if space.low.dtype.kind == "f" else reach >= _EXACT_INTEGERS):
        raise ValueError(
            f"unsupported action space {space!r}; a grid of actions needs finite bounds, "
            "so give the actuator's real limits"
        )
    return {"type": "box", "low": space.low.tolist(), "high": space.high.tolist(), "dtype": str(space.dtype)}


def declared_bounds(space: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
    """The bounds of a Box, if every sensor has a finite range."""
    if not hasattr(space, "low"):
        return None
    low, high = (np.ravel(bound).astype(np.float64) for bound in (space.low, space.high))
    return (low, high) if (low < high).all() and max(-low.min(), high.max()) < _UNBOUNDED else None
