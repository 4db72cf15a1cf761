"""A CSV row for each tick, written without the loop ever waiting for the disk."""

import collections
import contextlib
import csv
import io
import logging
import os
import struct
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.loop import digits
from oaktd_fast.loop.worker import Worker
from oaktd_fast.support import record_columns
from oaktd_fast.support.names import name_key

RING_BYTES = 1 << 22  # for rows that the disk has yet to take
_EVERY = 0.1  # seconds between writes
_FAULT_GOES_HERE = b"\1"
_PLAIN = str.maketrans({",": ";", '"': "'", "\n": " ", "\r": " "})


def _as_text(cell: str) -> str:
    """So that a spreadsheet does not take it for a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@", "\t")) else cell


def _fault_cell(message: str) -> bytes:
    """With no need of quotes, so that every row is one line that splits at its commas."""
    return _as_text(message[:200].translate(_PLAIN)).encode(errors="replace")


def header_of(signals: Sequence[str], status: Sequence[str]) -> bytes:
    names = [record_columns.TIME, *signals, *status, *record_columns.TAIL]
    keys = [name_key(name) for name in names]
    if twice := [name for name, key in zip(names, keys, strict=True) if keys.count(key) > 1]:
        raise ValueError(f"the record would have two columns named {twice[0]!r}; give that signal another name")
    csv.writer(line := io.StringIO(), lineterminator="\n").writerow(map(_as_text, names))
    return line.getvalue().encode()


def _words(states: Sequence[Sequence[str]], columns: int) -> NDArray[np.uint8]:
    """A row of bytes for each state, and then one for each with a fault."""
    plain = [f",{','.join(state[:columns])},".encode() for state in states]
    return np.array([*plain, *(words + _FAULT_GOES_HERE for words in plain)]).view(np.uint8).reshape(2 * len(plain), -1)


class Recorder:
    """Adds rows to the file at `path`, after those of earlier runs.

    `status` names the columns of words, and `states` lists all that they can say together.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        signals: Sequence[str],
        status: Sequence[str],
        states: Sequence[Sequence[str]],
    ) -> None:
        # A file of version 1 has only the first of those columns, and goes on with the columns that it has.
        headers = {columns: header_of(signals, status[:columns]) for columns in (len(status), 1)}
        if os.path.exists(path) and not os.path.isfile(path):
            raise ValueError(f"record must be a regular file, and {path} is not one")
        self._file = open(path, "a+b", buffering=0)  # noqa: SIM115
        try:
            self._file.seek(0)
            start = self._file.read(len(headers[len(status)]))
            if not (fitting := [k for k, header in headers.items() if header.startswith(start[: len(header)])]):
                raise ValueError(f"{path} is not a record of these signals; move it, or record to another file")
            self._header, self._words = headers[fitting[0]], _words(states, fitting[0])
            self._drop_cut_row()
            self._append(b"")
        except BaseException:
            self._file.close()
            raise
        row = struct.Struct(f"{len(signals) + 1}d4q")  # the signals, the state, and four times
        self._pack, self._row_bytes, self._capacity = row.pack_into, row.size, RING_BYTES // row.size
        self._ring = bytearray(self._capacity * row.size)
        self._rows = np.frombuffer(self._ring).reshape(self._capacity, -1)
        self._put_rows, self._batch = digits.formatter(), self._capacity // 8
        self._page = np.empty(self._batch * (self._rows.shape[1] * digits.WIDEST + self._words.shape[1]), np.uint8)
        self._faults: collections.deque[str] = collections.deque()  # one for each row in the ring that has a fault
        self._added = self._taken = 0  # the loop alone moves the one and the writer the other, so they need no lock
        self._overflowed = self._unwritten = 0
        self._failing = False
        self._worker = Worker(self._write, "oaktd-recorder", _EVERY)

    @property
    def lost(self) -> int:
        """Rows that a full or stalled disk did not take."""
        return self._overflowed + self._unwritten

    def add(self, row: tuple[float, ...], fault: str | None, began: int, jitter: int, compute: int, cycle: int) -> None:
        """`row` has the signals, with NaN for an empty cell, and then its place in `states`. `began` is since 1970."""
        added = self._added
        if added - self._taken == self._capacity:
            self._overflowed += 1
            return
        self._pack(self._ring, added % self._capacity * self._row_bytes, *row, began, jitter, compute, cycle)
        if fault is not None:
            self._rows[added % self._capacity, -5] += len(self._words) // 2
            self._faults.append(fault)
        self._added = added + 1

    def flush(self) -> None:
        self._worker.finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._worker.close()
            with contextlib.suppress(OSError):
                os.fsync(self._file.fileno())

    def _drop_cut_row(self) -> None:
        """Half a row, left by a power cut or a full disk, would run into the next."""
        end = size = self._file.seek(0, os.SEEK_END)
        while end > 0:
            start = self._file.seek(max(end - 4096, 0))
            whole = self._file.read(end - start).rfind(b"\n") + 1
            end = start + whole
            if whole:
                break
        if end < size:
            self._file.truncate(end)

    def _append(self, rows: bytes) -> None:
        data = memoryview(rows if self._file.seek(0, os.SEEK_END) else self._header + rows)  # logrotate may empty it
        while data:
            data = data[self._file.write(data) :]

    def _text(self, rows: NDArray[np.float64]) -> bytes:
        end = self._put_rows(rows, rows.view(np.int64), self._words, self._page)
        first, *rest = self._page[:end].tobytes().split(_FAULT_GOES_HERE)
        return b"".join([first, *(_fault_cell(self._faults.popleft()) + piece for piece in rest)])

    def _write(self) -> None:
        last = self._added
        while self._taken < last and not self._file.closed:
            start = self._taken % self._capacity
            rows = self._rows[start : start + min(last - self._taken, self._batch)]
            text, before = self._text(rows), self._file.seek(0, os.SEEK_END)
            self._taken += len(rows)
            try:
                self._append(text)
                self._failing = False
            except OSError as error:
                with contextlib.suppress(OSError):
                    self._file.truncate(before)
                self._unwritten += len(rows)
                if not self._failing:
                    logging.getLogger("oaktd_fast").warning("oaktd_fast could not write its record: %s", error)
                self._failing = True
