"""A digest of the code that a result depends on, so that a change to that code never reuses the result."""

import functools
import hashlib
import inspect
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import gymnasium

import oaktd_fast.envs

_PACKAGE = Path(oaktd_fast.__file__).parent
# Every other module counts, so that one added later cannot be forgotten.
_BYSTANDERS = ("cli", "plots", "export", "study/summary.py", "study/search.py", "study/workers.py")


def make_env(task: str) -> gymnasium.Env[Any, Any]:
    try:
        return gymnasium.make(task, disable_env_checker=True)
    except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
        raise ValueError(f"cannot make the task {task!r}: {error}") from error


def _source(path: Path) -> bytes:
    """A file's digest, which is the same in a Windows checkout."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest()


@functools.cache
def _package_digest() -> bytes:
    digest = hashlib.sha256(repr([version(name) for name in ("numpy", "numba", "gymnasium")]).encode())
    for name in sorted(path.relative_to(_PACKAGE).as_posix() for path in _PACKAGE.rglob("*.py")):
        if not name.startswith(_BYSTANDERS):
            digest.update(_source(_PACKAGE / name))
    return digest.digest()


@functools.cache
def fingerprint(task: str) -> str:
    """Covers this package, its three main libraries, the task's registration and the file that defines it."""
    with make_env(task) as env:
        spec: Any = env.spec
        wrappers = [(wrapper.entry_point, wrapper.kwargs) for wrapper in spec.additional_wrappers]
        registration = spec.id, spec.max_episode_steps, spec.kwargs, wrappers
        path = Path(inspect.getfile(type(env.unwrapped)))
    return hashlib.sha256(
        _package_digest() + json.dumps(registration, default=repr).encode() + _source(path)
    ).hexdigest()
