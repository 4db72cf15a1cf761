"""From a file as people save it to plain CSV text: workbooks, any encoding, aligned columns and `name=value` lines."""

import collections
import csv
import datetime
import io
import os
import re
import stat
import zipfile
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from oaktd_fast.logs.pairs import holds_pairs, tabulated
from oaktd_fast.support.extras import require

MAX_BYTES = 1 << 30
MAX_LINE = 1 << 20  # bytes
TOP_ROWS = 200  # the header is among these
VALUE = re.compile(
    r"\s*([-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?( ?(%|°\w?|m?[sVAW]))?"  # a number, with a common unit
    r"|.{0,12}\d:\d\d(:\d\d([.,]\d+)?)?( ?[\w+:-]+)?)\s*"  # or a time stamp
)
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how xlsx, xlsb and ods begin, and xls
_ENCODINGS = (
    "utf_8",
    "utf_16",
    "cp1252",
    "cp1250",
    "cp1251",
    "cp1253",
    "cp1254",
    "cp1257",
    "cp932",
    "gbk",
    "cp949",
    "cp950",
    "cp1255",
    "cp1256",
    "cp874",
    "mac_roman",
    "cp850",
    "utf_16_le",
)
_SEPARATORS = {",": 0.49, "\t": 1, ";": 1, "|": 1, " ": 0.3}  # with a discount for those that are found in cells too
_LONGEST_CELL = 8  # lines
# Blanks between cells: not the one before a unit in brackets, nor those within a date and its time.
_BLANKS = re.compile(r"[ \t]{2,}|\t| (?![(\[]|[AP]M\b)(?:(?<![-/.]\d\d )(?<![-/.]\d{4} )|(?!\d\d?:\d\d))")


class Text(NamedTuple):
    """CSV with \\n between its rows."""

    content: str
    separator: str
    cut_short: bool = False  # whether the file ended in the middle of a line
    qualified: bool = False  # whether a name may have words before it that the user need not give

    def top(self) -> list[list[str]]:
        return _split(_first_lines(self.content), self.separator)


def _first_lines(content: str) -> list[str]:
    return content[: 4 * MAX_LINE].split("\n", 2 * TOP_ROWS)[: 2 * TOP_ROWS]


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return [next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []) for line in lines]


def _written(rows: Iterable[Sequence[Any]]) -> str:
    csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return f"{value} 00:00" if type(value) is datetime.date else value  # which is how midnight comes


def _workbook(path: str, data: bytes, merit: Callable[[str], int], notes: list[str]) -> Text:
    """The sheet whose top has most `merit`."""
    calamine = require("python_calamine", "logs")
    try:
        if zipfile.is_zipfile(file := io.BytesIO(data)):
            _check_size(path, sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}") from None
    tops = {name: _written(sheet.to_python(nrows=TOP_ROWS)) for name, sheet in sheets.items() if sheet.height}
    if not tops:
        raise ValueError(f"{path} is empty")
    name = max(tops, key=lambda name: (merit(tops[name]), sheets[name].height))
    if len(tops) > 1:
        notes.append(f"of the sheets in {path}, only {name!r} is read")
    return Text(_written(map(_cell, row) for row in sheets[name].to_python()), "\t")  # type: ignore[misc]


def _separator(lines: list[str]) -> str:
    """The one that yields most values. DuckDB's own guess takes the decimal commas of `1,5;2,5` for separators."""

    def merit(mark: str) -> float:
        cells = [cell for row in _split(lines, mark) if len(row) > 1 for cell in row]
        return sum(bool(VALUE.fullmatch(cell)) for cell in cells) * _SEPARATORS[mark]

    return max(_SEPARATORS, key=merit)


def _padded(lines: list[str]) -> bool:
    """Whether runs of tabs only align the columns: every line has as many cells, but not in the same places."""
    places = {tuple(k for k, cell in enumerate(row) if cell) for row in _split(lines[:-1], "\t") if len(row) > 1}
    return len(places) > 1 and len(set(map(len, places))) == 1 and not any(line.startswith("\t") for line in lines)


def _unaligned(content: str) -> str:
    """With a tab for each run of blanks. A row that lacks a cell cannot tell which, so it keeps none."""
    lines = [line.strip().removeprefix("#").lstrip() for line in content.split("\n")]
    rows = _BLANKS.sub("\t", "\n".join(lines)).split("\n")
    sample = (row for row in rows[: 2 * TOP_ROWS] if VALUE.fullmatch(row.rpartition("\t")[2]) or row[:1].isdigit())
    tabs = max((counts := collections.Counter(row.count("\t") for row in sample)), key=counts.__getitem__, default=0)
    for k, line in enumerate(lines[:TOP_ROWS]):  # names with blanks in them
        for cells in (re.split(r"\s{2,}", line), _split([line], " ")[0]):
            if rows[k].count("\t") > tabs == len(cells) - 1:
                rows[k] = "\t".join(cells)
    return "\n".join(row if not row or row.count("\t") >= tabs else "?" for row in rows)


def _quotes_closed(content: str, separator: str) -> str:
    """A quote that is left open would swallow the rows after it. A cell of a few lines of words is left as it is."""
    lines, k = content.split("\n"), 0
    odd = [k for k, line in enumerate(lines) if line.count('"') % 2]
    while k < len(odd):
        inside = lines[odd[k] + 1 : odd[k + 1] + 1] if k + 1 < len(odd) and odd[k + 1] - odd[k] < _LONGEST_CELL else []
        if inside and not any(
            VALUE.fullmatch(cell) for line in inside for cell in line.split('"')[0].split(separator)[:-1]
        ):
            k += 1
        else:
            lines[odd[k]] = "".join(lines[odd[k]].rsplit('"', 1))
        k += 1
    return "\n".join(lines)


def _likelihood(reading: Any, merit: Callable[[str], int]) -> tuple[int, int]:
    return merit(str(reading)[:100_000]), -min(
        _ENCODINGS.index(name) for name in (*reading.could_be_from_charset, _ENCODINGS[-1]) if name in _ENCODINGS
    )


def _check_size(path: str, size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"{path} has {size >> 20:,} MiB, over a log's limit of {MAX_BYTES >> 20:,} MiB")


def read_text(path: str, merit: Callable[[str], int], notes: list[str]) -> Text:
    """`merit` counts the names wanted in a text, to choose among code pages and among a workbook's sheets."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path} is not a regular file")
    _check_size(path, status.st_size)
    with open(path, "rb") as file:
        data = file.read(MAX_LINE)
        if len(data) == MAX_LINE and not (data.startswith(_WORKBOOKS) or b"\n" in data or b"\r" in data):
            raise ValueError(f"{path} has a line of over {MAX_LINE >> 20} MiB, which is the limit; it is not a log")
        data += file.read(MAX_BYTES)
    if data.startswith(_WORKBOOKS):
        return _workbook(path, data, merit, notes)
    # A log has too few letters for statistics to settle its code page, so the names wanted have the first word.
    readings = require("charset_normalizer", "logs").from_bytes(data, cp_isolation=list(_ENCODINGS), threshold=1.0)
    decoded = max(readings, key=lambda each: _likelihood(each, merit), default=None)
    if decoded is None or re.search("[\x01-\x06\x0e-\x10].{0,200}" * 3, str(decoded)[:2000], re.DOTALL):
        raise ValueError(f"{path} is neither text nor a workbook; if it is text with garbled bytes, delete those")
    content = str(decoded).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    if not content or content.isspace():
        raise ValueError(f"{path} is empty")
    cut_short, lines = not content.endswith("\n"), _first_lines(content)
    if holds_pairs(lines):
        return Text(_written(tabulated(content, notes)), "\t", cut_short, qualified=True)
    separator = _separator([line.rpartition(" -> ")[2] for line in lines])
    content = content.replace(" -> ", separator)  # after the stamp that Arduino's serial monitor adds
    if separator == "\t" and _padded(lines):
        content = re.sub("\t+", "\t", content)
    if separator == " ":
        content, separator = _unaligned(content), "\t"
    return Text(_quotes_closed(content, separator) if '"' in content else content, separator, cut_short)
