"""Making the environment that a command or a study names."""

import importlib
import os
import sys
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium

from oaktd_fast.spaces.environment import check_environment


def make(
    env_id: str, kwargs: Mapping[str, Any] | None = None, advice: str = "", label: str = ""
) -> gymnasium.Env[Any, Any]:
    """Messages call it `label`, and `advice` ends the one for arguments that do not fit."""
    if env_id.count(":") > 1 or env_id.startswith((":", ".")) or ".py:" in env_id:
        raise ValueError(f"cannot make {label or env_id}: an id is Name-v0, or module:Name-v0 with no .py")
    if ":" in env_id and not sys.flags.safe_path and os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())  # as `python -m` does
        importlib.invalidate_caches()
    # An error says all that the warnings before it do, so they are shown only on success.
    with warnings.catch_warnings(record=True) as caught:
        try:
            env = gymnasium.make(env_id, **{"disable_env_checker": True, **(kwargs or {})})
        except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
            advice *= isinstance(error, TypeError) and "argument" in str(error)
            if isinstance(error, gymnasium.error.NameNotFound) and ":" not in env_id and "mean" not in str(error):
                advice = f" If plant.py registers it, give plant:{env_id}"
            raise ValueError(f"cannot make {label or env_id}: {error}{advice}") from error
    for warning in caught:
        warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)
    check_environment(env)
    return env
