"""Reading a TOML file of settings."""

import os
import tomllib
from typing import Any

MAX_FILE_BYTES = 1 << 20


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
        raise ValueError(f"{path} is not valid TOML: {error}") from None
