"""The three things that happen to a template, so that it can stay a plain C file.

`#include "part.c"` is replaced by the part, `#if LEARNS` is decided, and `@name@` is filled in.
"""

import re
from collections.abc import Mapping
from importlib.resources import files

_CHOICE = re.compile(r"^#if LEARNS\n(.*?)(?:^#else\n(.*?))?^#endif\n", re.MULTILINE | re.DOTALL)  # never nested
_PART = re.compile(r'^#include "(\w+\.c)"\n', re.MULTILINE)


def read(name: str, learns: bool = True) -> str:
    text = (files("oaktd_fast.export") / "templates" / name).read_text(encoding="ascii")
    text = _CHOICE.sub(lambda found: found[1] if learns else found[2] or "", text)
    return _PART.sub(lambda found: read(found[1], learns) + "\n", text).rstrip("\n") + "\n"


def fill(template: str, values: Mapping[str, object]) -> str:
    """In one pass, so that a value is never taken for a template."""
    return re.sub(r"@(\w+)@", lambda found: str(values[found[1]]), template)
