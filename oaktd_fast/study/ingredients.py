"""The values and source files that an environment is made of, told alike in every process."""

import ast
import hashlib
import importlib.util
import inspect
import numbers
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import Any

import numpy as np

# These count by their versions, or by a digest of their own.
_KNOWN = {"oaktd_fast", "numpy", "numba", "gymnasium", "__main__"}


class Ingredients:
    def __init__(self) -> None:
        self.modules: set[str] = set()
        self._within: list[int] = []

    def describe(self, value: Any) -> str:
        """Text that changes when `value` does. Unlike `repr`, it holds no address and leaves nothing out.

        The module of each function and class in it is added to `modules`.
        """
        if value is None or isinstance(value, str | bytes | numbers.Number):
            return repr(value)
        if id(value) in self._within:
            return "..."
        self._within.append(id(value))
        try:
            return f"{type(value).__name__}({', '.join(self._parts(value))})"
        finally:
            self._within.pop()

    def _parts(self, value: Any) -> list[str]:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return [str(value.dtype), str(value.shape), hashlib.sha256(value.tobytes()).hexdigest()]
        if isinstance(value, set | frozenset):
            return sorted(map(self.describe, value))
        if isinstance(value, Mapping):
            return sorted(map(self.describe, value.items()))
        if isinstance(value, list | tuple):
            return list(map(self.describe, value))
        if inspect.ismodule(value):
            self.modules.add(value.__name__)
            return [value.__name__]
        if isinstance(value, type):
            self.modules |= {kind.__module__ for kind in value.__mro__}
            return [value.__module__, value.__qualname__]
        if inspect.isfunction(value):
            self.modules.add(value.__module__)
            captured = [cell.cell_contents for cell in value.__closure__ or ()]
            line = value.__code__.co_firstlineno  # which tells one lambda from another
            return self._parts([value.__module__, value.__qualname__, line, value.__defaults__, captured])
        if hasattr(value, "__wrapped__"):  # a cached or compiled function
            return [self.describe(value.__wrapped__)]
        try:
            recipe = value.__reduce_ex__(4)
        except TypeError:  # it cannot be pickled
            return [self.describe(type(value))]
        if isinstance(recipe, str):
            return [recipe]
        return self._parts([type(value), *(list(part) if isinstance(part, Iterator) else part for part in recipe)])

    def files(self) -> set[Path]:
        """The files of `modules`, and of all that they import from their own packages or from the user's folders."""
        homes = {name.partition(".")[0] for name in self.modules if name}
        waiting, seen, found = sorted(filter(None, self.modules)), set(), set()
        while waiting:
            if (name := waiting.pop()) in seen:
                continue
            seen.add(name)
            top, path = name.partition(".")[0], _file_of(name)
            if "." in name:
                waiting.append(name.rpartition(".")[0])
            if path is None or top in _KNOWN or (top not in homes and _is_installed(path)):
                continue
            found.add(path)
            if path.suffix == ".py" and not (top in sys.stdlib_module_names and _is_installed(path)):
                waiting += _imports(name, path)
        return found


def _is_installed(path: Path) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages(), *map(sysconfig.get_path, ("stdlib", "platstdlib"))]
    return any(map(path.is_relative_to, folders))


def _file_of(name: str) -> Path | None:
    """Where a module is, without importing it or its package."""
    top, *rest = name.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    if not rest:
        paths = [Path(spec.origin)] if spec.origin and spec.has_location else []
    else:
        stems = [Path(folder, *rest) for folder in spec.submodule_search_locations or ()]
        paths = [Path(f"{base}{end}") for stem in stems for base in (stem / "__init__", stem) for end in all_suffixes()]
    return next((path for path in paths if path.is_file()), None)


def _imports(name: str, path: Path) -> Iterator[str]:
    """Every name that a file imports, at its top or inside a function. Some are not modules."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:  # the task cannot be using it
        return
    package = name.split(".") if path.stem == "__init__" else name.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            yield from (".".join(filter(None, [*base, node.module, alias.name])) for alias in node.names)
