"""Reading a TOML file of settings."""

import dataclasses
import os
import re
import tomllib
import typing
from collections.abc import Iterable
from typing import Any, Literal

from oaktd_fast.config import Config

MAX_FILE_BYTES = 1 << 20
_SHOWN = 80  # characters of a bad line
_KINDS = {field.name: field.type for field in dataclasses.fields(Config)} | {"horizon": int}  # the last is Planner's


def choices_of(name: str) -> tuple[str, ...]:
    return typing.get_args(_KINDS[name]) if typing.get_origin(_KINDS.get(name)) is Literal else ()


def as_choice(value: Any, choices: Iterable[str]) -> Any:
    """The choice that `value` spells in any case, and otherwise `value`."""
    return next((c for c in choices if isinstance(value, str) and c.casefold() == value.strip().casefold()), value)


def as_setting(name: str, value: Any) -> Any:
    """A setting as it was typed, in the form that Config takes."""
    if _KINDS.get(name) is int and type(value) is float and value.is_integer():  # 1e3 is a float in TOML
        return int(value)
    return as_choice(value, choices_of(name))


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The table in a UTF-8 file, with or without the byte-order mark that Windows editors add."""
    with open(path, "rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"{path} is too large for a settings file: the limit is {MAX_FILE_BYTES >> 20} MiB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:  # UTF-16 with no mark is valid UTF-8, with a NUL after each letter
        raise ValueError(f"{path} is not UTF-8 text (it may be UTF-16 or ANSI); save it again as UTF-8")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))  # quoted, so that what an editor hides is seen
        line = text.split("\n")[int(place[1]) - 1].removesuffix("\r")[:_SHOWN] if place else ""
        raise ValueError(f"{path} is not valid TOML: {error}{f': {line!r}' if line else ''}") from None
