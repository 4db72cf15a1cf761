"""What an export is wrapped in. Each module here is the target with its name, so adding one edits no other file.

A target has `write(order)`, which checks all before it writes anything, and `MARK`: the file by which a folder is
known to hold its export, or None if it writes a single file.
"""

import importlib
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from oaktd_fast.export import folder
from oaktd_fast.export.sources import source_of

if TYPE_CHECKING:
    from oaktd_fast.export.source import Source

NAMES = tuple(sorted(module.name for module in pkgutil.iter_modules(__path__)))


class Order(NamedTuple):
    learner: Any
    out: Path
    prefix: str
    frozen: bool
    tested: bool  # with the self-test

    def source(self) -> "Source":
        return source_of(self.learner, self.prefix, self.frozen, self.tested)


class Written(NamedTuple):
    source: "Source"
    summary: str  # for the command to print


def write(target: str, order: Order) -> Written:
    if not isinstance(target, str) or target not in NAMES:
        raise ValueError(f"target must be one of {', '.join(NAMES)}, not {target!r}")
    modules = {name: importlib.import_module(f"{__name__}.{name}") for name in NAMES}
    for other, module in modules.items():
        if other != target and module.MARK and folder.is_ours(order.out / module.MARK):
            raise ValueError(f"{order.out} holds an export for the target {other}; use another path for {target}")
    return modules[target].write(order)
