"""What a stored learner is, to this folder: a header and named arrays, as a schema lists them."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]
Kind = Literal["int", "wide", "real"]  # int64, float64, or the learner's dtype


class CheckpointError(ValueError):
    """A file that cannot be loaded. The message says why."""


@contextlib.contextmanager
def reading(source: str) -> Iterator[None]:
    """Turn whatever goes wrong while a file's contents are interpreted into one clear error."""
    try:
        yield
    except (CheckpointError, MemoryError):
        raise
    except Exception as error:  # zipfile, zlib and NumPy's parser each have kinds of their own
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        raise CheckpointError(f"{source} is damaged or altered: {reason}") from error


class Entry(NamedTuple):
    """One array of a format. A name in its shape stands for a size that follows from the header."""

    kind: Kind
    shape: tuple[Any, ...]

    def dtype(self, real: str) -> np.dtype[Any]:
        return np.dtype({"int": "int64", "wide": "float64", "real": real}[self.kind])

    def sized(self, sizes: Mapping[str, int]) -> "Entry":
        return Entry(self.kind, tuple(sizes[size] if isinstance(size, str) else size for size in self.shape))


def entries(kind: Kind, names: str, *shape: str | int) -> dict[str, Entry]:
    return dict.fromkeys(names.split(), Entry(kind, shape))


def whole(size: Any) -> int:
    """A size that a file gives."""
    if type(size) is not int or size < 0:
        raise ValueError(f"it gives {size!r} as a size")
    return size


def check_names(given: Collection[str], expected: Collection[str], what: str) -> None:
    if odd := set(given) ^ set(expected):
        raise ValueError(f"it has missing or unknown {what}: {', '.join(sorted(odd))}")


def check_array(name: str, array: NDArray[Any], entry: Entry, real: str) -> None:
    if array.shape != entry.shape or array.dtype.name != entry.dtype(real).name:
        raise ValueError(f"{name} is {array.dtype} {array.shape}, not {entry.dtype(real)} {entry.shape}")


class Migration(NamedTuple):
    """From one version of one kind of learner to the next.

    Arrays move by these tables alone, because exported C must do the same to a dump. What has to be computed from
    old values is the job of a handler of `restored`, which can tell an old file by a value in `added`.
    """

    # Check a file's header and arrays against its version, and return the next version's header.
    upgraded: Callable[[Header, Arrays], Header]
    # From today's header and constants, the descriptions that this version's firmware may have had.
    described: Callable[[Header, Mapping[str, Any]], list[Header]]
    # Arrays that are dropped. The name is then free for a new array.
    retired: Collection[str] = ()
    # Old names, with the new. The kind and shape stay.
    renamed: Mapping[str, str] = MappingProxyType({})
    # New arrays, if an old learner needs another value than a new one starts with.
    added: Mapping[str, float] = MappingProxyType({})
