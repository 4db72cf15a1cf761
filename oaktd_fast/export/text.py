"""Python values as C text."""

import json
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.spaces import Description

_WIDTH = 120


def literal(value: Any) -> str:
    """A NumPy number, with the fewest digits that give it back exactly."""
    if isinstance(value, np.bool_):
        return str(value).lower()
    if isinstance(value, np.integer):
        return str(value)
    return f"{value!s}f" if value.dtype.itemsize == 4 else repr(float(value))


def braces(items: Iterable[str], indent: str = "") -> str:
    line = ", ".join(items)
    if len(line) < _WIDTH // 2:
        return f"{{{line}}}"
    inner = indent + "    "
    lines = textwrap.fill(line, _WIDTH, initial_indent=inner, subsequent_indent=inner, break_on_hyphens=False)
    return f"{{\n{lines}\n{indent}}}"


def initialiser(array: NDArray[Any], indent: str = "") -> str:
    if array.ndim == 1:
        return braces(map(literal, array), indent)
    rows = "".join(f"{indent}    {initialiser(row, indent + '    ')},\n" for row in array)
    return f"{{\n{rows}{indent}}}"


def dimensions(shape: Iterable[int]) -> str:
    return "".join(f"[{size}]" for size in shape)


def quoted(key: str | int) -> str:
    """A name or a Dict's key in ASCII JSON, without the characters that could end a comment or make a trigraph."""
    return json.dumps(key).translate({ord(mark): f"\\u{ord(mark):04x}" for mark in "*?"})


def _parts(space: Description, path: str) -> Iterator[tuple[int, str]]:
    if "parts" in space:
        keys = space.get("keys", range(len(space["parts"])))
        for key, part in zip(keys, space["parts"], strict=True):
            yield from _parts(part, f"{path}[{quoted(key)}]")
    elif space["type"] == "box":
        shape = tuple(space["shape"])
        yield int(np.prod(shape)), f"{path}, shape {shape}, last axis fastest" if len(shape) > 1 else path
    else:
        counts, starts = np.asarray(space["n"]), np.asarray(space["start"])
        for index in np.ndindex(counts.shape):
            count, start = int(counts[index]), int(starts[index])
            yield count, f"{path}{dimensions(index)}, one-hot for {start} to {start + count - 1}"


def comment_row(first: object, second: str) -> str:
    return f" *     {first!s:<12}  {second}"


def sensor_order(space: Description, names: Sequence[str] = ()) -> str:
    """Lines of a comment that say where each part of Python's observation goes, and what the user calls it."""
    lines, first = [], 0
    for count, meaning in _parts(space, "obs"):
        if count:
            lines.append(comment_row(first if count == 1 else f"{first} to {first + count - 1}", meaning))
            lines += [comment_row(f"  {k}", quoted(name)) for k, name in enumerate(names[first : first + count], first)]
        first += count
    return "\n".join(lines)


def _string(text: str) -> str:
    """A C literal of the text's UTF-8. Whatever could end it, escape or make a trigraph is in octal."""
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(plain)}"'


def name_macros(names: Mapping[str, Sequence[str]], prefix: str) -> str:
    """For each kind of signal that has names, an initialiser for an array of strings."""
    return "".join(
        f"#define {prefix.upper()}_{kind.upper().removesuffix('S')}_NAMES {{ \\\n"
        + "".join(f"    {_string(name)}, \\\n" for name in group)
        + "}\n"
        for kind, group in names.items()
    )
