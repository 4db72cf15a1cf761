"""A digest of the code that a result depends on, so that a change to that code never reuses the result."""

import functools
import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import gymnasium

from oaktd_fast.envs.making import make
from oaktd_fast.spaces.environment import layers
from oaktd_fast.study.ingredients import Ingredients

_PACKAGE = Path(__file__).parents[1]
# Every other module counts, so that one added later cannot be forgotten.
_BYSTANDERS = ("cli", "plots", "export", "study/summary.py", "study/search.py", "study/workers.py")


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
    """Covers this package, its three main libraries, the task's registration and the task's own code."""
    ingredients = Ingredients()
    with make(task, label=f"the task {task!r}") as env:
        spec = gymnasium.spec(cast(Any, env.unwrapped.spec).id)
        wrappers = [(wrapper.entry_point, wrapper.kwargs) for wrapper in spec.additional_wrappers]
        classes = [type(layer) for layer in layers(env)]
    registration = ingredients.describe(
        [spec.id, spec.entry_point, spec.max_episode_steps, spec.kwargs, wrappers, classes]
    )
    for name in (task, spec.entry_point, *(entry for entry, _ in wrappers)):
        if isinstance(name, str) and ":" in name:
            ingredients.modules.add(name.partition(":")[0])
    sources = sorted(map(_source, ingredients.files()))
    return hashlib.sha256(_package_digest() + registration.encode() + b"".join(sources)).hexdigest()
