"""A log's file as a table, and its columns as numbers."""

import contextlib
import csv
import difflib
import glob
import os
import re
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.logs.files import TOP_ROWS, VALUE, Text, read_text
from oaktd_fast.support.extras import require
from oaktd_fast.support.names import name_key

MAX_COLUMNS = 2000
NUMBER = "TRY_CAST(replace(replace(cell, ',', '.'), '\N{MINUS SIGN}', '-') AS DOUBLE)"
_SWITCH = "list_position(['off', 'false', 'idle', 'on', 'true', 'heating'], lower(cell)) > 3"
_UNIT = r"'^([-+]?[\d.,]*\d)\s*([%°\pL][%°/\pL]{0,5})$'"  # a number, and then a unit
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


def _header_row(top: list[list[str]], wanted: Sequence[str]) -> int:
    """The row of words with most of the names wanted, or else the fullest. It is -1 if there is none."""
    keys = {_key(name) for name in wanted if not name.isdecimal()}
    filled = [[cell for cell in row if cell.strip()] for row in top]

    def merit(k: int) -> tuple[int, int]:
        words = {_key(cell) for cell in filled[k] if not VALUE.fullmatch(cell)}
        known = len(keys & (words | set(map(without_unit, words))))
        values = any(map(VALUE.fullmatch, filled[k]))
        if (values and known < 2) or not (known or 2 * len(words) > np.median([*map(len, filled)])):
            return 0, 0
        return known, len(words)

    return best if top and merit(best := max(range(len(top)), key=merit))[1] else -1


class Table:
    """The rows under a header, without blank rows and titles. With no header, the columns are named 1, 2 and so on."""

    def __init__(self, connection: Any, path: str, text: Text, wanted: Sequence[str], notes: list[str]) -> None:
        self.path, self.notes, self._connection = path, notes, connection
        self.units: dict[int, str] = {}  # of the columns that have one in each cell, once they are read
        self.ends_in_mid_line, self._separator, self._qualified = text.cut_short, text.separator, text.qualified
        if (width := max(map(len, text.top()))) > MAX_COLUMNS:
            raise ValueError(f"{path} has {width:,} columns, over the limit of {MAX_COLUMNS:,}")
        cells = [f"c{k}" for k in range(max(width, 1))]
        with tempfile.TemporaryDirectory() as folder:
            with open(copy := os.path.join(folder, "log.csv"), "w", encoding="utf-8", newline="") as file:
                file.write(text.content)
            connection.execute(
                f"CREATE TABLE cells AS FROM {_READ} WHERE regexp_matches(concat({', '.join(cells)}), '\\S')",
                {"path": glob.escape(copy), "separator": text.separator, "columns": dict.fromkeys(cells, "VARCHAR")},
            )
        top = [[cell or "" for cell in row] for row in connection.execute(f"FROM cells LIMIT {TOP_ROWS}").fetchall()]
        self._header_row = header = 0 if text.qualified else _header_row(top, wanted)
        self.has_header = header >= 0
        names = top[header] if self.has_header else map(str, range(1, len(cells) + 1))
        self.names = [" ".join(name.split()).lstrip("#'").strip('" ') for name in names]
        self.rows = connection.execute("SELECT count(*) FROM cells").fetchall()[0][0] - header - 1
        if not self.rows:
            raise ValueError(f"{path} has no rows under its header")
        if above := sum(sum(map(bool, map(VALUE.fullmatch, row))) > 1 for row in top[: max(header, 0)]):
            notes.append(f"rows of numbers above the header of {path} are left out: {above}")
        body = [row for row in top[header + 1 :] if VALUE.fullmatch(row[-1])]
        if not self.names[-1] and 2 * len(body) > len(top) - header:
            raise ValueError(
                f"the rows of {path} have more cells than its header has names; name every column, "
                "and if commas separate the cells, keep them out of the numbers"
            )

    def column(self, name: str) -> int | None:
        """The one with this name or number, whatever its case and spaces. Its unit, in brackets, may be left off."""
        keys, key = [_key(own) for own in self.names], _key(name)
        found = [k for k, own in enumerate(self.names) if own == name.strip()]
        found = found or [k for k, own in enumerate(keys) if own == key]
        found = found or [k for k, own in enumerate(keys) if without_unit(own) == key]
        found = found or [k for k, own in enumerate(keys) if self._qualified and without_unit(own).endswith(" " + key)]
        found = found or [k for k in range(len(keys)) if key == str(k + 1)]
        if len(found) > 1:
            places = " and ".join(f"{k + 1} ({self.names[k]!r})" for k in found[:4])
            raise ValueError(f"{name!r} fits columns {places} of {self.path}; give the whole name, or the number")
        return found[0] if found else None

    def find(self, name: str, entities: Sequence[str] = ()) -> int:
        """`column`, or an error that lists the columns, or the `entities` that the rows name."""
        if (found := self.column(name)) is not None:
            return found
        if not self.has_header:
            raise ValueError(
                f"{self.path} has no header to find {name!r} in; give columns by number, 1 to {len(self.names)}"
            )
        names, kind = entities or self.names, "entities" if entities else "columns"
        spellings = {spelling: own for own in names for spelling in (_key(own), without_unit(_key(own)))}
        near = difflib.get_close_matches(_key(name), spellings, 1, 0.5)
        hint = f"; did you mean {spellings[near[0]]!r}?" if near else "."
        listed = ", ".join(repr(own[:60]) for own in names[:30] if own) + ", ..." * (len(names) > 30)
        raise ValueError(f"{self.path} has no column {name!r}{hint} Its {kind} are {listed}")

    def select(self, column: int, expression: str, where: str = "true") -> NDArray[Any]:
        """An SQL expression of `cell`, the column's trimmed text, for each row. NULL comes back masked."""
        self._connection.execute(
            f"CREATE TABLE IF NOT EXISTS column{column} AS SELECT rowid - {self._header_row} AS line, "
            f"trim(replace(c{column}, '\"', '')) AS cell FROM cells WHERE rowid > {self._header_row}"
        )
        query = f"SELECT {expression} AS result FROM column{column} WHERE {where}" + " ORDER BY line" * (
            where == "true"
        )
        return np.ma.asarray(self._connection.execute(query).fetchnumpy()["result"])

    def floats(self, column: int, expression: str, where: str = "true") -> NDArray[np.float64]:
        """`select`, with NaN for whatever is not a finite number."""
        values = np.ma.filled(self.select(column, f"({expression})::DOUBLE", where), np.nan)
        return np.where(np.isfinite(values), values, np.nan)

    def rewrite(self, column: int, pattern: str, replacement: str) -> None:
        """In each cell of a column that has been selected from. `pattern` is a regular expression in SQL's quotes."""
        self._connection.execute(f"UPDATE column{column} SET cell = regexp_replace(cell, {pattern}, '{replacement}')")

    def split(self, column: int, name: str, expression: str) -> None:
        """Keep an expression of `cell` under `name`, for later ones to use."""
        self.select(column, "cell", "false")
        query = f"SELECT line, cell, {expression} AS {name} FROM column{column}"
        self._connection.execute(f"CREATE OR REPLACE TABLE column{column} AS {query}")

    def beside(self, column: int, other: int) -> str:
        """The SQL for the cell of `other`, in an expression of `column`."""
        self.select(other, "cell", "false")
        return f"(SELECT other.cell FROM column{other} AS other WHERE other.line = column{column}.line)"

    def categories(self, column: int, expression: str, most: int) -> tuple[NDArray[Any], list[str]]:
        """For each row, the place of its text among the first `most` that occur, and those texts."""
        texts: dict[str, int] = {"": 0}
        cells = np.ma.filled(self.select(column, f"coalesce({expression}, '')"), "").tolist()
        places = np.array([texts.setdefault(cell, len(texts)) for cell in cells])
        return np.where(places < most, places, 0), list(texts)[:most]

    def example(self, column: int, condition: str) -> str | None:
        """The first cell that meets an SQL condition, in words for a message."""
        found = self.select(column, "[line::VARCHAR, cell[:40]]", f"{condition} LIMIT 1")
        return f"{found[0][1]!r} in data row {int(found[0][0]):,} of {self.names[column]!r}" if len(found) else None

    def switch(self, column: int) -> NDArray[np.float64]:
        """1 for each cell that says on or true, 0 for off or false, and NaN for the others."""
        return self.floats(column, _SWITCH)

    def _drop_unit(self, column: int) -> None:
        """From its cells, if they all have the same. Two units, such as W and kW, are left to be refused."""
        units = self.select(
            column, f"DISTINCT regexp_extract(cell, {_UNIT}, 2)", f"regexp_matches(cell, {_UNIT}) LIMIT 2"
        )
        if len(units) > 1 and 10 * self.select(column, "count(*)", f"regexp_matches(cell, {_UNIT})")[0] > self.rows:
            raise ValueError(
                f"{self.path} has both {units[0]!r} and {units[1]!r} in {self.names[column]!r}; use one unit"
            )
        if len(units) == 1 and 2 * self.select(column, "count(*)", f"regexp_matches(cell, {_UNIT})")[0] > self.rows:
            self.units[column] = str(units[0])
            self.rewrite(column, _UNIT, r"\1")

    def numbers(self, columns: Sequence[int], blank_ok: bool = False) -> NDArray[np.float64]:
        """Shape (rows, columns), with NaN for each cell that holds no number. On is 1, and off is 0."""
        for column in columns:
            self._drop_unit(column)
        self._check_marks(columns)
        table = np.empty((self.rows, len(columns)))
        for k, column in enumerate(columns):
            table[:, k] = self.floats(column, f"coalesce({NUMBER}, ({_SWITCH})::DOUBLE)")
            if (good := np.isfinite(table[:, k]).sum()) == self.rows:
                continue
            text = f"{NUMBER} IS NULL AND ({_SWITCH}) IS NULL AND cell <> ''"
            if example := self.example(column, f"{text} AND regexp_full_match(cell, '{_GROUPED}')"):
                raise ValueError(f"{self.path} has {example}; save its numbers without thousands separators")
            words = self.select(column, "count(*)", text)[0]
            if words > good and not blank_ok:
                raise ValueError(f"{self.path} has {self.example(column, text)}, where a plain number is needed")
            if not good and not blank_ok:
                raise ValueError(f"the column {self.names[column]!r} of {self.path} has no numbers")
            if words and not blank_ok and not any(note.startswith("text") for note in self.notes):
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
    """The table in a file. `wanted` are names that help to tell its header from titles."""
    duckdb, path = require("duckdb", "logs"), os.fspath(path)
    notes: list[str] = []
    try:
        text = read_text(path, lambda top: sum(_key(name) in _key(top) for name in wanted), notes)
        with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield Table(connection, path, text, wanted, notes)
    except (duckdb.Error, csv.Error, RuntimeError) as error:
        if isinstance(error, duckdb.InterruptException) or "Query interrupted" in str(error):  # its word for Ctrl-C
            raise KeyboardInterrupt from None
        raise ValueError(f"{path} cannot be read as CSV: {str(error).partition('Possible')[0][:300]}") from None
