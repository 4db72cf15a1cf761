"""The compiled entry points, and their cache on disk.

Numba's own cache misses edits to a callee in another file, ignores a filled cache that is
read-only, and raises on a damaged one. This one is keyed on every source that a rule reaches, checks
each file before using it, and compiles afresh whenever it has to.
"""

import functools
import hashlib
import importlib.machinery
import logging
import pickle
from pathlib import Path

import llvmlite
import numba
import numpy as np

from oaktd_fast.machine import jit, probes
from oaktd_fast.machine.boundary import compile_for
from oaktd_fast.machine.parts import Rule
from oaktd_fast.storage.atomic import write_atomically

_CACHES = not probes.missing(probes.CACHING)
if _CACHES:
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.registry import cpu_target
    from numba.core.serialize import dumps
    from numba.misc.appdirs import user_cache_dir

_LOG = logging.getLogger("oaktd_fast")
_PACKAGE = Path(__file__).parent.parent
_DIGEST_BYTES = hashlib.sha256().digest_size


def directories() -> list[Path]:
    """Where cache files are looked for, and written, in order of preference."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR) / "oaktd_fast"]
    personal = Path(user_cache_dir("oaktd_fast", appauthor=False))  # "~/..." as it stands, for a user with no home
    return [_PACKAGE / "__pycache__", *([personal] if personal.is_absolute() else [])]


def _read_sources() -> dict[str, bytes]:
    """By module. An install with no sources has bytecode in their place."""
    paths = (path for folder in ("machine", "kernels", "rules") for path in (_PACKAGE / folder).rglob("*.py*"))
    sources: dict[str, bytes] = {}
    for path in sorted(paths):
        if path.suffix in (".py", ".pyc") and path.parent.name != "__pycache__":
            module = ".".join(("oaktd_fast", *path.relative_to(_PACKAGE).with_suffix("").parts))
            sources[module] = sources.get(module, b"") + path.read_bytes()
    return sources


_SOURCES = _read_sources()  # as imported: an upgrade may replace the files under a running process


def _may_import(text: bytes, module: str) -> bool:
    """An absolute import spells out a module's package and its own name, in source and in bytecode alike."""
    package, _, name = module.rpartition(".")
    return package.encode() in text and (name == "__init__" or name.encode() in text)


def _reached(rule: Rule, sources: dict[str, bytes]) -> dict[str, bytes]:
    """The sources that may go into a rule's machine code: `machine`, the rule's own module, and all they import."""
    if rule.module not in sources:
        return sources
    found = [module for module in sources if module == rule.module or module.startswith("oaktd_fast.machine.")]
    for importer in found:  # which grows meanwhile
        found += [module for module in sources if module not in found and _may_import(sources[importer], module)]
    return {module: sources[module] for module in sorted(found)}


def file_name(rule: Rule, dtype: str) -> str:
    abi = importlib.machinery.EXTENSION_SUFFIXES[0]  # which tells a free-threaded Python from its twin
    versions = abi, numba.__version__, llvmlite.__version__, np.__version__
    processor = tuple(cpu_target.target_context.codegen().magic_tuple())
    key = hashlib.sha256(repr((versions, processor, str(numba.config.OPT))).encode())
    key.update(b"".join(_reached(rule, _SOURCES).values()))
    return f"{rule.name}-{dtype}-{key.hexdigest()[:20]}.nbc"


def _read(name: str) -> tuple[jit.Entry, Path] | None:
    for directory in directories():
        try:
            stored = (directory / name).read_bytes()
        except OSError:
            continue
        digest, body = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if hashlib.sha256(body).digest() == digest:
            code, symbol = pickle.loads(body)
            with global_compiler_lock:
                library = cpu_target.target_context.codegen().unserialize_library(code)
                return jit.Entry.in_library(library, symbol), directory / name
    return None


def _write(name: str, entry: jit.Entry) -> Path | None:
    body = dumps((entry.owner.serialize_using_object_code(), entry.symbol))
    for directory in directories():
        try:
            directory.mkdir(parents=True, exist_ok=True)
            write_atomically(directory / name, hashlib.sha256(body).digest() + body)
        except OSError:
            continue
        return directory / name
    _LOG.warning(
        "oaktd_fast cannot write its cache, so every start compiles; "
        "run `oaktd warmup` when building the image, or set NUMBA_CACHE_DIR"
    )
    return None


def _compile(rule: Rule, dtype: str) -> jit.Entry:
    try:
        return compile_for(rule, dtype)
    except Exception as error:
        raise RuntimeError(probes.unknown_numba(f"compiling failed with the {type(error).__name__} above")) from error


@functools.cache
def build(rule: Rule, dtype: str) -> tuple[jit.Entry, Path | None]:
    """The compiled entry point, and its cache file if one could be read or written."""
    if not _CACHES:
        _LOG.warning("oaktd_fast compiles at every start on Numba %s; use %s", numba.__version__, probes.TESTED)
        return _compile(rule, dtype), None
    name = file_name(rule, dtype)
    if found := _read(name):
        return found
    entry = _compile(rule, dtype)
    unchanged = _reached(rule, _read_sources()) == _reached(rule, _SOURCES)
    return entry, _write(name, entry) if unchanged else None
