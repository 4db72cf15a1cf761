"""What a stored learner is, to this folder: a header and named arrays, as a schema lists them."""

import contextlib
from collections.abc import Iterator, Mapping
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
