"""The names that users give to a learner's signals."""

import reprlib
from collections.abc import Iterable, Mapping, Set
from typing import Any

MAX_LENGTH = 100

Names = dict[str, tuple[str, ...]]


def name_key(name: str) -> str:
    """What two spellings of one name have in common: neither case nor spacing tells names apart."""
    return " ".join(name.split()).casefold()


def checked_names(given: Any, counts: Mapping[str, int]) -> Names:
    """`given` as a tuple of names for each kind of signal in it. `counts` says how many each kind has."""
    if not isinstance(given, Mapping) or not set(given) <= set(counts):
        raise ValueError(f"names must be a dict with keys among {list(counts)}, not {reprlib.repr(given)}")
    names, seen = {}, set()
    for kind in (kind for kind in counts if kind in given):
        group = [given[kind]] if isinstance(given[kind], str) else given[kind]
        if not isinstance(group, Iterable) or isinstance(group, Set) or len(group := list(group)) != counts[kind]:
            raise ValueError(f"names[{kind!r}] must be a list of {counts[kind]}, not {reprlib.repr(given[kind])}")
        for name in group:
            if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_LENGTH or not name.isprintable():
                raise ValueError(f"a name must be 1 to {MAX_LENGTH} printable characters, not {reprlib.repr(name)}")
            if name_key(name) in seen:
                raise ValueError(f"two signals have the name {name!r}; give each its own")
            seen.add(name_key(name))
        if group:
            names[kind] = tuple(name.strip() for name in group)
    return names


def signal_names(names: Names, kind: str, stem: str, count: int) -> list[str]:
    """The user's, or else `stem`, numbered if there are several."""
    return list(names.get(kind, [stem] if count == 1 else [f"{stem} {k}" for k in range(count)]))
