"""The folder that an export writes."""

import contextlib
import numbers
import os
import tempfile
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from oaktd_fast.agent import Agent
from oaktd_fast.core.learner import assemble
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.core.view import AgentView, View
from oaktd_fast.export import layouts, names
from oaktd_fast.export.shrink import Shrunk, shrink
from oaktd_fast.regulator import Regulator
from oaktd_fast.spaces import as_flag
from oaktd_fast.storage import checkpoint
from oaktd_fast.storage.atomic import flush_to_disk

Exportable = Agent | Regulator | str | os.PathLike[str]

_SUPPORTED = {"rule": "adaptive", "features": "attention", "dictionary": "mnc"}


class Footprint(NamedTuple):
    """What an exported controller needs, in bytes."""

    ram: int  # the size of the struct
    data: int  # flash for constant tables
    code: int  # flash for code: an estimate, for a Cortex-M4F at -Os
    dump: int  # OAKTD_DUMP_BYTES, or 0 if frozen


def exportable(given: Exportable) -> Agent | Regulator:
    """The learner that is given, or that a checkpoint holds, if it is of a kind that has an export."""
    kind = type(given).__name__
    if isinstance(given, str | os.PathLike):
        with open(source := os.fspath(given), "rb") as file:
            header, arrays = checkpoint.decode(file, source)
        if (kind := header.get("agent", "")) != "ValueAgent":
            given = assemble(header, arrays, source)
    if isinstance(given, Regulator):
        return given
    if not isinstance(given, Agent):
        raise ValueError(f"a {kind} cannot be exported; the C export takes a Regulator, an Agent, or a checkpoint")
    for name, supported in _SUPPORTED.items():
        if (value := getattr(given.config, name)) != supported:
            raise ValueError(f"{name}={value!r} cannot be exported; the C export has only {name}={supported!r}")
    return given


def _write_all(out: Path, files: dict[str, str]) -> None:
    """Write every file in full before any is put in place."""
    for name in files:
        if os.path.lexists(out / name) and not layouts.is_ours(out / name):
            raise ValueError(f"{out / name} is not from an earlier export, so it was left alone; use another folder")
    folders = {folder for name in files for folder in (out / name).parents}
    missing = sorted((folder for folder in folders if not folder.exists()), key=lambda folder: -len(folder.parts))
    try:
        for name in files:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=out) as staging:
            for name, text in files.items():
                with open(Path(staging, Path(name).name), "w", encoding="ascii", newline="\n") as file:
                    file.write(layouts.banner(name) + text)
                    file.flush()
                    flush_to_disk(file.fileno())
            for name in files:
                os.replace(Path(staging, Path(name).name), out / name)
    except BaseException as error:
        for folder in missing:
            with contextlib.suppress(OSError):
                folder.rmdir()
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, os.fspath(out)) from error
        raise


def _source(learner: Agent | Regulator, prefix: str, frozen: bool, tested: bool) -> Any:
    # A control loop need not import the translator.
    from oaktd_fast.export.agent_source import AgentSource
    from oaktd_fast.export.regulator_source import RegulatorSource

    still = View(learner).copy()  # another thread may be stepping the original
    if isinstance(learner, Regulator):
        return RegulatorSource(RegulatorView(still), prefix, frozen, tested)
    return AgentSource(AgentView(still), prefix, frozen, tested)


def fit_ram(agent: Exportable, ram: int, *, frozen: bool = False) -> Shrunk:
    """An Agent, or the checkpoint of one, with as many of its centres as let its C struct fit in `ram` bytes.

    The most redundant centres go, and the weights of the rest are fitted again. The original does not change.
    """
    if not isinstance(ram, numbers.Integral) or isinstance(ram, bool) or ram < 1:
        raise ValueError(f"ram must be a whole number of bytes from 1 up, not {ram!r}")
    learner = exportable(agent)
    source = _source(learner, names.DEFAULT, as_flag(frozen, "frozen"), False)
    if isinstance(learner, Agent):
        return shrink(learner, int(ram), source.ram_with)
    if source.ram > ram:
        raise ValueError(f"this regulator needs {source.ram:,} bytes of RAM, and only an Agent can be made smaller")
    return Shrunk(learner, 0, 0)


def export_c(
    agent: Exportable,
    out: str | os.PathLike[str],
    *,
    prefix: str = names.DEFAULT,
    frozen: bool = False,
    target: layouts.Target = "cmake",
    explore: bool = True,
    self_test: bool = False,
) -> Footprint:
    """Write a Regulator or an Agent, or the checkpoint of one, to the folder `out` as C99 that goes on learning.

    `prefix` names the files and starts every public name in them. With `frozen`, the C learns nothing,
    and its weights stay in flash. `target="arduino"` makes the folder a library for Arduino and PlatformIO,
    which always has the `self_test`. With `explore=False`, an Agent starts with exploring switched off.
    The learner does not change.
    """
    names.check_prefix(prefix)
    if target not in get_args(layouts.Target):
        raise ValueError(f"target must be {' or '.join(map(repr, get_args(layouts.Target)))}, not {target!r}")
    frozen, tested = as_flag(frozen, "frozen"), as_flag(self_test, "self_test") or target == "arduino"
    learner, folder, templates = exportable(agent), Path(out), layouts.sources(target, prefix)
    if not as_flag(explore, "explore") and not frozen:
        if isinstance(learner, Regulator):
            if not RegulatorView(learner).trusted:
                raise ValueError("this regulator must still probe, to prove its model; let it learn more, or freeze it")
        else:
            learner = AgentView(learner).copy(exploring=np.array(0, np.int64))
    manifests, source = layouts.manifests(target, folder, prefix), _source(learner, prefix, frozen, tested)
    _write_all(folder, source.render(templates) | manifests)
    return Footprint(source.ram, source.data_bytes, source.code_bytes, source.dump_bytes)
