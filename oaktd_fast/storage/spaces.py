"""What a header may say of a space."""

from typing import Any

import numpy as np

_CHOICES = {"discrete": {"n", "start"}, "multi_discrete": {"n", "start"}}
_KEYS = {
    "observation_space": {**_CHOICES, "box": {"shape"}, "tuple": {"parts"}, "dict": {"keys", "parts"}},
    "action_space": {**_CHOICES, "box": {"low", "high"}},
}


def _is_sound(space: Any, role: str) -> bool:
    kind = space["type"]
    if set(space) - {"type", "dtype"} != _KEYS[role][kind]:
        return False
    if "dtype" in space and np.dtype(str(space["dtype"])).kind not in "biuf":
        return False
    if "parts" in space:
        keys = space.get("keys", range(len(space["parts"])))
        named = len(set(keys)) == len(keys) == len(space["parts"]) and all(isinstance(key, str | int) for key in keys)
        return named and isinstance(space["parts"], list) and all(_is_sound(part, role) for part in space["parts"])
    if "shape" in space:
        return isinstance(space["shape"], list) and all(type(size) is int and size >= 0 for size in space["shape"])
    if kind == "box":
        low, high = np.array(space["low"], np.float64), np.array(space["high"], np.float64)
        return low.shape == high.shape and bool((low <= high).all())
    n, start = np.array(space["n"]), np.array(space["start"])
    whole = n.size == 0 or (n.dtype.kind == "i" and start.dtype.kind in "iu" and bool((n > 0).all()))
    return whole and n.shape == start.shape and (kind == "multi_discrete" or n.ndim == 0)


def check_spaces(header: Any) -> None:
    """Refuse a description that no space would have been given."""
    for role in _KEYS.keys() & header.keys():
        try:
            sound = _is_sound(header[role], role)
        except (KeyError, TypeError, ValueError, OverflowError):
            sound = False
        if not sound:
            raise ValueError(f"its {role} is not that of any space")
