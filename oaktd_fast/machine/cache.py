"""The compiled entry points, and their cache on disk.

Numba's own cache misses edits to a callee in another file, ignores a filled cache that is
read-only, and raises on a damaged one. This one is keyed on every kernel source, checks each
file before using it, and compiles afresh whenever it has to.
"""

import functools
import hashlib
import logging
import pickle
import sys
from pathlib import Path

import llvmlite
import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from oaktd_fast.machine import jit
from oaktd_fast.machine.boundary import compile_for
from oaktd_fast.machine.parts import Rule
from oaktd_fast.storage.atomic import write_atomically

_PACKAGE = Path(__file__).parent.parent
_DIGEST_BYTES = hashlib.sha256().digest_size


def directories() -> list[Path]:
    """Where cache files are looked for, and written, in order of preference."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR) / "oaktd_fast"]
    personal = Path(user_cache_dir("oaktd_fast", appauthor=False))  # "~/..." as it stands, for a user with no home
    return [_PACKAGE / "__pycache__", *([personal] if personal.is_absolute() else [])]


def _hash_sources() -> str:
    sources = sorted(path for folder in ("machine", "kernels", "rules") for path in (_PACKAGE / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


_SOURCES = _hash_sources()  # as imported: an upgrade may replace the files under a running process


def file_name(rule: Rule, dtype: str) -> str:
    versions = sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__
    key = hashlib.sha256(repr((versions, jit.target(), str(numba.config.OPT), _SOURCES)).encode())
    return f"{rule.name}-{dtype}-{key.hexdigest()[:20]}.nbc"


def _read(name: str) -> tuple[jit.Entry, Path] | None:
    for directory in directories():
        try:
            stored = (directory / name).read_bytes()
        except OSError:
            continue
        digest, body = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if hashlib.sha256(body).digest() == digest:
            return jit.Entry.restored(pickle.loads(body)), directory / name
    return None


def _write(name: str, result: CompileResult) -> Path | None:
    body = dumps(jit.dump_entry(result))
    for directory in directories():
        try:
            directory.mkdir(parents=True, exist_ok=True)
            write_atomically(directory / name, hashlib.sha256(body).digest() + body)
        except OSError:
            continue
        return directory / name
    logging.getLogger("oaktd_fast").warning(
        "oaktd_fast cannot write its cache, so every start compiles; "
        "run `oaktd warmup` when building the image, or set NUMBA_CACHE_DIR"
    )
    return None


@functools.cache
def build(rule: Rule, dtype: str) -> tuple[jit.Entry, Path | None]:
    """The compiled entry point, and its cache file if one could be read or written."""
    name = file_name(rule, dtype)
    if found := _read(name):
        return found
    result = compile_for(rule, dtype)
    return jit.Entry.compiled(result), _write(name, result) if _hash_sources() == _SOURCES else None
