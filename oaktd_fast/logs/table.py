"""A CSV file as people save it, and its columns as numbers."""

import contextlib
import csv
import difflib
import glob
import os
import re
import stat
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.support.extras import require
from oaktd_fast.support.names import name_key

MAX_BYTES = 1 << 30
MAX_COLUMNS = 2000
NUMBER = "TRY_CAST(replace(cell, ',', '.') AS DOUBLE)"
_TOP_ROWS = 200  # the header is among these
_NUMERAL = re.compile(r"\s*[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?\s*")
_THOUSANDS = r"[-+]?[1-9]\d?\d?{0}\d\d\d"  # 1,234 or 1.234, which each have two readings
_GROUPED = r"[-+]?\d{1,3}([.,''\s\x{a0}\x{202f}]\d\d\d)+([.,]\d+)?"
_READ = """read_csv($path, sep = $separator, columns = $columns, quote = '"', escape = '"', header = false,
    auto_detect = false, null_padding = true, strict_mode = false, parallel = false, compression = 'none',
    hive_partitioning = false)"""


def _key(name: str) -> str:
    """NumPy writes # before a header, and the recorder ' before a name that a spreadsheet would take for a formula."""
    return name_key(unicodedata.normalize("NFKC", name).strip().lstrip("#'").strip('" '))


def without_unit(name: str) -> str:
    return re.sub(r"\s*[(\[][^()\[\]]*[)\]]$", "", unicodedata.normalize("NFKC", name)) or name


def _shape(lines: list[str]) -> tuple[str, int]:
    """The separator that yields most numbers, and the most cells in a row.

    DuckDB's own guess takes the decimal commas of `1,5;2,5` for separators.
    """
    splits = {mark: [next(csv.reader([line[:100_000]], delimiter=mark), []) for line in lines] for mark in "\t;,| "}
    best = max(splits, key=lambda mark: sum(bool(_NUMERAL.fullmatch(cell)) for row in splits[mark] for cell in row))
    return best, max(map(len, splits[best]))


class Table:
    """The rows under a header. Blank rows are left out, and so are titles above it."""

    def __init__(self, connection: Any, path: str, wanted: Sequence[str]) -> None:
        self.path, self._connection = path, connection
        self.notes: list[str] = []
        with open(path, "rb") as file:
            lines = file.read(1 << 20).decode(errors="replace").splitlines()[: 2 * _TOP_ROWS]
            if not any(line.strip() for line in lines):
                raise ValueError(f"{path} is empty")
            file.seek(-1, os.SEEK_END)
            self.ends_in_mid_line = file.read(1) not in b"\r\n"
        self._separator, width = _shape(lines)
        if width > MAX_COLUMNS:
            raise ValueError(f"{path} has {width:,} columns, over the limit of {MAX_COLUMNS:,}")
        cells = [f"c{k}" for k in range(width)]
        arguments = {"path": glob.escape(os.path.abspath(path)), "separator": self._separator}
        connection.execute(
            f"CREATE TABLE cells AS FROM {_READ} WHERE regexp_matches(concat({', '.join(cells)}), '[^\\s\\x00]')",
            arguments | {"columns": dict.fromkeys(cells, "VARCHAR")},
        )
        top = [[cell or "" for cell in row] for row in connection.execute(f"FROM cells LIMIT {_TOP_ROWS}").fetchall()]
        self._header_row = self._find_header(top, wanted)
        self.names = [" ".join(name.split()).lstrip("#'").strip('" ') for name in top[self._header_row]]
        self.rows = connection.execute("SELECT count(*) FROM cells").fetchall()[0][0] - self._header_row - 1
        if not self.rows:
            raise ValueError(f"{path} has no rows under its header")
        body = [row for row in top[self._header_row + 1 :] if _NUMERAL.fullmatch(row[-1])]
        if not self.names[-1] and not top[self._header_row][-1] and 2 * len(body) > len(top) - self._header_row:
            raise ValueError(
                f"the rows of {path} have more cells than its header has names; name every column, "
                "and if commas separate the cells, keep them out of the numbers"
            )

    def _find_header(self, top: list[list[str]], wanted: Sequence[str]) -> int:
        """The row with most of the names wanted, or else the fullest row of words."""
        keys = {_key(name) for name in wanted}

        def merit(k: int) -> tuple[int, int]:
            words = {_key(cell) for cell in top[k] if cell.strip() and not re.match(r"\s*[-+.]?\d[^a-zA-Z]*$", cell)}
            words = {word for word in words if not _NUMERAL.fullmatch(word)}
            return len(keys & (words | set(map(without_unit, words)))), len(words)

        if not top or not merit(best := max(range(len(top)), key=merit))[1]:
            raise ValueError(f"{self.path} has no header; add a first line that names the columns")
        return best

    def find(self, name: str) -> int:
        """The column with this name, whatever its case and spaces. Its unit, in brackets, may be left off."""
        keys, key = [_key(own) for own in self.names], _key(name)
        found = [k for k, own in enumerate(self.names) if own == name.strip()]
        found = found or [k for k, own in enumerate(keys) if own == key]
        found = found or [k for k, own in enumerate(keys) if without_unit(own) == key]
        if len(found) > 1:
            places = " and ".join(f"{k + 1} ({self.names[k]!r})" for k in found[:4])
            raise ValueError(f"{name!r} fits columns {places} of {self.path}; give each column a name of its own")
        if not found:
            near = difflib.get_close_matches(key, keys + [without_unit(own) for own in keys], 1, 0.5)
            k = next((k for k, own in enumerate(keys) if near and near[0] in (own, without_unit(own))), None)
            hint = "" if k is None else f"; did you mean {self.names[k]!r}?"
            listed = ", ".join(repr(own[:60]) for own in self.names[:30] if own) + ", ..." * (len(keys) > 30)
            raise ValueError(f"{self.path} has no column {name!r}{hint or '.'} Its columns are {listed}")
        return found[0]

    def select(self, column: int, expression: str, where: str = "true") -> NDArray[Any]:
        """An SQL expression of `cell`, the column's trimmed text, for each row. NULL comes back masked."""
        self._connection.execute(
            f"CREATE TABLE IF NOT EXISTS column{column} AS SELECT rowid - {self._header_row} AS line, "
            f"trim(replace(c{column}, '\"', '')) AS cell FROM cells WHERE rowid > {self._header_row}"
        )
        query = f"SELECT {expression} AS result FROM column{column} WHERE {where}"
        return np.ma.asarray(self._connection.execute(query).fetchnumpy()["result"])

    def floats(self, column: int, expression: str, where: str = "true") -> NDArray[np.float64]:
        """`select`, with NaN for whatever is not a finite number."""
        values = np.ma.filled(self.select(column, f"({expression})::DOUBLE", where), np.nan)
        return np.where(np.isfinite(values), values, np.nan)

    def example(self, column: int, condition: str) -> str | None:
        """The first cell that meets an SQL condition, in words for a message."""
        found = self.select(column, "[line::VARCHAR, cell[:40]]", f"{condition} LIMIT 1")
        return f"{found[0][1]!r} in data row {int(found[0][0]):,} of {self.names[column]!r}" if len(found) else None

    def numbers(self, columns: Sequence[int], blank_ok: bool = False) -> NDArray[np.float64]:
        """Shape (rows, columns), with NaN for each cell that holds no number."""
        self._check_marks(columns)
        table = np.empty((self.rows, len(columns)))
        for k, column in enumerate(columns):
            table[:, k] = self.floats(column, NUMBER)
            if (good := np.isfinite(table[:, k]).sum()) == self.rows:
                continue
            text = f"{NUMBER} IS NULL AND cell <> ''"
            if example := self.example(column, f"{text} AND regexp_full_match(cell, '{_GROUPED}')"):
                raise ValueError(f"{self.path} has {example}; save its numbers without thousands separators")
            words = self.select(column, "count(*)", text)[0]
            if words > good:
                raise ValueError(f"{self.path} has {self.example(column, text)}, where a plain number is needed")
            if not good and not blank_ok:
                raise ValueError(f"the column {self.names[column]!r} of {self.path} has no numbers")
            if words and not any(note.startswith("text") for note in self.notes):
                self.notes.append(f"text in place of a number counts as empty: {self.example(column, text)}")
        return table

    def _check_marks(self, columns: Sequence[int]) -> None:
        """Refuse 1,234 and 1.234 where the rest of the file does not show that their mark is a decimal one."""

        def first(mark: str, doubtful: bool) -> str | None:
            thousands = f"regexp_full_match(cell, '{_THOUSANDS.format(re.escape(mark))}')"
            number = "regexp_full_match(cell, '[-+]?\\d*[.,]\\d+([eE].*)?')"
            condition = f"contains(cell, '{mark}') AND {number} AND {'' if doubtful else 'NOT '}{thousands}"
            return next(filter(None, (self.example(column, condition) for column in columns)), None)

        sure_comma = first(",", False)
        doubt = None if sure_comma else first(",", True)
        if doubt and self._separator == ";" and not first(".", False):
            doubt = None
        if sure_comma and not first(".", False):
            doubt = first(".", True)
        if doubt:
            raise ValueError(
                f"{self.path} has {doubt}, whose mark may be for decimals or for thousands; "
                "save its numbers with a decimal point and no thousands separators"
            )


@contextlib.contextmanager
def open_table(path: str | os.PathLike[str], wanted: Sequence[str] = ()) -> Iterator[Table]:
    """The table in a UTF-8 file. `wanted` are names that help to tell its header from titles."""
    status, path = os.stat(path), os.fspath(path)
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path} is not a regular file")
    if status.st_size > MAX_BYTES:
        raise ValueError(f"{path} has {status.st_size >> 20:,} MiB, over a log's limit of {MAX_BYTES >> 20:,} MiB")
    duckdb = require("duckdb", "logs")
    with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}) as connection:
        try:
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            yield Table(connection, path, wanted)
        except (duckdb.Error, csv.Error) as error:
            if "unicode" in str(error):
                advice = "is not UTF-8 text (it may be UTF-16, ANSI or a workbook); save it again as CSV in UTF-8"
                raise ValueError(f"{path} {advice}") from None
            raise ValueError(f"{path} cannot be read as CSV: {str(error).partition('Possible')[0][:300]}") from None
