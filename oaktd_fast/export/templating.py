"""The three things that happen to a template, so that it can stay a plain C file.

`#if LEARNS`, `REHEARSES` or `TESTED` is decided, `#include "part.c"` is replaced by the part, and `@name@` is
filled in. A part that differs between learners is in the folder with the learner's name.
"""

import re
from collections.abc import Collection, Mapping
from importlib.resources import files

# With no other #if inside.
_CHOICE = re.compile(r"^#if (LEARNS|REHEARSES|TESTED)\n(.*?)(?:^#else\n(.*?))?^#endif\n", re.MULTILINE | re.DOTALL)
_PART = re.compile(r'^#include "(?!oaktd\.h|esphome/)(\w[\w/]*\.[ch])"\n', re.MULTILINE)


def read(name: str, learner: str = "", conditions: Collection[str] = ()) -> str:
    """A template with its parts. `conditions` are those that hold."""
    folder = files("oaktd_fast.export") / "templates"
    text = (folder / name if (folder / name).is_file() else folder / learner / name).read_text(encoding="ascii")
    text = _CHOICE.sub(lambda found: found[2] if found[1] in conditions else found[3] or "", text)
    text = _PART.sub(lambda found: read(found[1], learner, conditions) + "\n" * found[1].endswith(".c"), text)
    return text.rstrip("\n") + "\n"


def fill(template: str, values: Mapping[str, object]) -> str:
    """In one pass, so that a value is never taken for a template."""
    return re.sub(r"@(\w+)@", lambda found: str(values[found[1]]), template)
