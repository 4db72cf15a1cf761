"""Replacing a file so that a crash leaves either the old one or the new one."""

import contextlib
import errno
import functools
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

_SUFFIX = ".oaktd-partial"
_MOUNTED = "A file that is mounted by itself cannot be replaced safely; mount the folder that holds it instead"


@functools.lru_cache(maxsize=256)
def _sweep(directory: Path, process: int) -> None:
    """Remove what killed writers left. Once a process is enough, and keeps saves out of directory listings."""
    with contextlib.suppress(OSError):
        for partial in directory.glob(f".*{_SUFFIX}"):
            with contextlib.suppress(OSError):
                partial.unlink()


@contextlib.contextmanager
def _beside(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """The real file behind `path`, and a name next to it for the time being. Errors name `path`."""
    target = Path(os.path.realpath(path))  # write through a symbolic link, not over it
    partial = target.parent / f".{uuid.uuid4().hex}{_SUFFIX}"
    try:
        os.stat(os.path.dirname(path) or ".")  # `realpath` takes missing/.. for a folder, and `open` does not
        if target.exists() and not target.is_file():
            raise OSError(errno.EISDIR if target.is_dir() else errno.EINVAL, "Not a regular file")
        _sweep(target.parent, os.getpid())
        yield target, partial
    except OSError as error:
        cause = _MOUNTED if error.errno == errno.EBUSY else error.strerror
        raise OSError(error.errno, cause, os.fspath(path)) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def flush_to_disk(descriptor: int) -> None:
    """`fsync`, which on macOS leaves the data in the drive's own cache."""
    if sys.platform == "darwin":
        import fcntl

        with contextlib.suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _inherit_access(target: Path, partial: Path) -> None:
    """Give the new file the old one's mode, access list, group and owner, as far as this user may."""
    with contextlib.suppress(OSError):  # a first save, or a file system without modes
        shutil.copystat(target, partial)
    if os.name == "posix":
        with contextlib.suppress(OSError):
            old = target.stat()
            os.chown(partial, -1, old.st_gid)  # which needs no privilege in a shared folder
            os.chown(partial, old.st_uid, -1)


def _flush_directory(directory: Path) -> None:
    """A rename lasts only once its directory is flushed."""
    if os.name != "posix":
        return
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        flush_to_disk(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems have no such operation
            raise
    finally:
        os.close(descriptor)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the OSError that writing to `path` would raise later. What `path` holds stays as it is.

    Only a trial shows whether a file can be replaced: it may be a bind mount, immutable, locked, or another user's
    in a shared folder. So one that exists is replaced by its own copy.
    """
    with _beside(path) as (target, partial):
        if not target.exists():
            partial.write_bytes(b"?")
            return
        data, before = target.read_bytes(), target.stat()
    write_atomically(path, data)
    with contextlib.suppress(OSError):
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def write_atomically(path: str | os.PathLike[str], data: bytes | bytearray) -> None:
    """Write `data` beside `path`, flush it to the disk, and rename it into place."""
    with _beside(path) as (target, partial):
        while True:
            with open(partial, "xb") as file:
                _inherit_access(target, partial)
                file.write(data)
                file.flush()
                flush_to_disk(file.fileno())
            try:
                os.replace(partial, target)
                break
            except FileNotFoundError:
                if partial.exists():  # otherwise a process that has just started swept it away
                    raise
        _flush_directory(target.parent)
