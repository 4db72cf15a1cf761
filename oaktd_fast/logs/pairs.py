"""Lines of `name=value` or `name:value`, as printers and serial monitors write them, made into a table."""

import collections
import re

_NAME = r"""(?P<name>(?:[^\W\d]|@)[\w@.]*(?:\ [\w@]+){0,3}?(?:\ ?[(\[][^()\[\]]{1,12}[)\]])?)"?"""
_VALUE = r"""(?P<value>"[^"]*"|\d{4}-\d\d-\d\d[T ][\d:.+Z-]+|[-+]?\.?\d[\d.:]*(?:,\d+(?![\w.]))?(?:[eE][-+]?\d+)?
    |(?i:on|off|true|false|nan)\b)"""
_IN_A_CLOCK = r"(?<=[\ T]\d\d):\d\d|(?<=\ \d):\d\d:"  # as after `Jan 2024 23`
# A name with no value, as in Klipper's `heater_bed: target=60 temp=59.9`, heads those that follow.
_PAIR = re.compile(rf"(?<![\w@.]){_NAME}(?!{_IN_A_CLOCK})(?:\ *[=:]\ *{_VALUE}|:(?=\ +[^\W\d]))", re.VERBOSE)
_STAMP = r"(?:\d[\d./-]+[T ])?\d+:\d\d[\d:.,]*(?:Z|[-+]\d\d:?\d\d| ?[AP]M)?|\d+(?:\.\d+)?"
# What comes before the pairs: a time, after Klipper's `Stats`, and the words of Marlin and OctoPrint.
_LEAD = re.compile(rf"(?:\W*(?:Stats )?(?P<stamp>{_STAMP}))?(?:[^\w@]*(?:ok|Recv:)(?= ))*")
_FEWEST_LINES = 10
_MOST_NAMES = 500  # a chatty log has many more that come once


def _pairs(line: str) -> dict[str, str]:
    lead, heading = _LEAD.match(line), ""
    assert lead  # every part of it is optional
    found = {"time": lead["stamp"].rstrip(":.,")} if lead["stamp"] else {}
    named = {}
    for name, value in _PAIR.findall(line, lead.end()):
        if value:
            named[heading + name] = value.strip('"').rstrip(":.")
        else:
            heading = name + " "
    return named and found | named


def holds_pairs(lines: list[str]) -> bool:
    """Whether more of a file's first lines are pairs than are rows of plain numbers."""
    lines = [line[:5000] for line in lines]
    plain = sum(
        bool(re.match(r"[^=]*?(^|[,;\t|])\s*[-+]?[\d.]+\s*[,;\t|]\s*[-+]?[\d.]+\s*($|[,;\t|])", line)) for line in lines
    )
    return sum(bool(_pairs(line)) for line in lines) > max(plain, _FEWEST_LINES, len(lines) // 10)


def tabulated(content: str, notes: list[str]) -> list[list[str]]:
    """A header, and rows. A row ends where a name comes again, so its pairs may be on one line or on several."""
    rows: list[dict[str, str]] = [{}]
    others = 0
    for line in content.split("\n"):
        if found := _pairs(line[:5000]):
            if any(name in rows[-1] for name in found if name != "time" or len(found) == 1):
                rows.append(found)
            else:
                rows[-1] = found | rows[-1]
        else:
            others += bool(line.strip())
    if others:
        notes.append(f"lines with no name and value are left out: {others:,}")
    names = [name for name, _ in collections.Counter(name for row in rows for name in row).most_common(_MOST_NAMES)]
    return [names, *([row.get(name, "") for name in names] for row in rows)]
