"""The folder that an export writes."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from oaktd_fast.agent import Agent
from oaktd_fast.core.learner import assemble
from oaktd_fast.export import names, templating
from oaktd_fast.export.members import struct_bytes
from oaktd_fast.spaces import as_flag
from oaktd_fast.storage import checkpoint

_SUPPORTED = {"rule": "adaptive", "features": "attention", "dictionary": "mnc"}
_CMAKE = "CMakeLists.txt"
# Code depends on the compiler. These round up a Cortex-M4F build at -Os, with what it takes from
# libm and libgcc, by (dtype, frozen). A test holds them to such a build.
_CODE_BYTES = {
    ("float32", False): 14_000,
    ("float32", True): 2_500,
    ("float64", False): 22_000,
    ("float64", True): 7_000,
}


class Footprint(NamedTuple):
    """What an exported controller needs, in bytes."""

    ram: int  # sizeof(oaktd_agent)
    data: int  # flash for constant tables
    code: int  # flash for code: an estimate, for a Cortex-M4F at -Os
    dump: int  # OAKTD_DUMP_BYTES, or 0 if frozen


def _exportable(given: Agent | str | os.PathLike[str]) -> Agent:
    kind = type(given).__name__
    if isinstance(given, str | os.PathLike):
        with open(source := os.fspath(given), "rb") as file:
            header, arrays = checkpoint.decode(file, source)
        if (kind := header.get("agent", "")) != "ValueAgent":
            given = assemble(header, arrays, source)
    if not isinstance(given, Agent):
        raise ValueError(f"a {kind} cannot be exported; the C export takes an Agent, or the checkpoint of one")
    for name, supported in _SUPPORTED.items():
        if (value := getattr(given.config, name)) != supported:
            raise ValueError(f"{name}={value!r} cannot be exported; the C export has only {name}={supported!r}")
    return given


def _banner(name: str) -> str:
    words = f"{name}: written by `oaktd export`, which will overwrite it."
    return f"# {words}\n" if name == _CMAKE else f"/* {words} */\n"


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, encoding="ascii", errors="replace") as file:
        return file.read(len(_banner(path.name))) == _banner(path.name)


def _controllers(out: Path, prefix: str) -> list[str]:
    """`prefix`, and those of earlier exports to the same folder."""
    headers = [path for path in out.glob("*.h") if path.stem.isascii() and path.stem.isidentifier()]
    others = {path.stem for path in headers if _is_ours(path) and path.with_suffix(".c").exists()} - {prefix}
    for other in others:
        if other.upper() == prefix.upper() or f"{other}_example" == prefix or f"{prefix}_example" == other:
            raise ValueError(f"prefix {prefix!r} clashes with {other!r}, which {out} already holds; choose another")
    return sorted({prefix, *others})


def _write_all(out: Path, files: dict[str, str]) -> None:
    """Write every file in full before any is put in place."""
    for name in files:
        if os.path.lexists(out / name) and not _is_ours(out / name):
            raise ValueError(f"{out / name} is not from an earlier export, so it was left alone; use another folder")
    missing = [folder for folder in (out, *out.parents) if not folder.exists()]
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=out) as staging:
            for name, text in files.items():
                with open(Path(staging, name), "w", encoding="ascii", newline="\n") as file:
                    file.write(_banner(name) + text)
                    file.flush()
                    os.fsync(file.fileno())
            for name in files:
                os.replace(Path(staging, name), out / name)
    except BaseException as error:
        for folder in missing:
            with contextlib.suppress(OSError):
                folder.rmdir()
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, os.fspath(out)) from error
        raise


def export_c(
    agent: Agent | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    prefix: str = names.DEFAULT,
    frozen: bool = False,
) -> Footprint:
    """Write an Agent, or the checkpoint of one, to the folder `out` as C99 that goes on learning.

    `prefix` names the files and starts every public name in them. With `frozen`, the C only
    chooses actions, and its weights stay in flash. The agent does not change.
    """
    from oaktd_fast.export.source import Source  # a control loop need not import the translator

    names.check_prefix(prefix)
    frozen, agent, folder = as_flag(frozen, "frozen"), _exportable(agent), Path(out)
    source = Source(agent, prefix, frozen)
    cmake = templating.fill(templating.read(_CMAKE), {"controllers": " ".join(_controllers(folder, prefix))})
    _write_all(folder, source.files() | {_CMAKE: cmake})
    code = _CODE_BYTES[agent.config.dtype, frozen]
    return Footprint(struct_bytes(source.struct), source.data_bytes, code, source.dump_bytes)
