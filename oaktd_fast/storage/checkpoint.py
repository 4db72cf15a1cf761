"""The checkpoint file: an .npz archive with a JSON header, sealed by a SHA-256 in its ZIP comment."""

import contextlib
import hashlib
import io
import json
import math
import os
import struct
import zipfile
import zlib
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import MAX_BYTES
from oaktd_fast.storage.migrations import VERSION, upgrade
from oaktd_fast.storage.schema import CheckpointError, reading

__all__ = ["VERSION", "CheckpointError", "Snapshot", "decode", "encode", "reading"]

FORMAT = "oaktd-checkpoint"
MAX_FILE_BYTES = MAX_BYTES + (1 << 22)
_MAX_HEADER_BYTES = 1 << 20
_SEAL = b"oaktd-sha256:"
_DIGITS = 64
# What ZIP says twice of an entry: the version needed, (flags, method, time,) date, (CRC,) two sizes, the name's length.
_ZIP_FACTS = struct.Struct("<H6xH4xIIH2x")
_ZIP_VERSION, _ZIP_DATE, _ZIP_MAKER = 20, 33, bytes([20, 3])  # 2.0, the first day of 1980, and 2.0 on Unix


def _npy_header(array: NDArray[Any]) -> bytes:
    file, form = io.BytesIO(), {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    np.lib.format.write_array_header_1_0(file, form)
    return file.getvalue()


class Snapshot:
    """A checkpoint's bytes, kept in place and brought up to date from the same arrays.

    Laying them out is Python, during which a control loop in another thread could not get the GIL.
    After that only the checksums are redone, and those release it on all but small inputs.

    The archive is laid out here since `zipfile` turns a Ctrl-C in mid-write into a ValueError.
    """

    def __init__(self, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        text = json.dumps({"format": FORMAT, "version": VERSION, **header}, allow_nan=False)
        entries, directory, end = [], b"", 0
        for name, array in {"header": np.frombuffer(text.encode(), np.uint8), **arrays}.items():
            file, npy = f"{name}.npy".encode(), _npy_header(array)
            facts = _ZIP_FACTS.pack(_ZIP_VERSION, _ZIP_DATE, *[len(npy) + array.nbytes] * 2, len(file))
            entries.append((array, end, b"PK\3\4" + facts + file, npy, len(directory)))
            directory += b"PK\1\2" + _ZIP_MAKER + facts + struct.pack("<6xII", 0o600 << 16, end) + file
            end += len(entries[-1][2]) + len(npy) + array.nbytes
        ending = struct.pack("<4xHHIIH", len(entries), len(entries), len(directory), end, len(_SEAL) + _DIGITS)
        trailer = directory + b"PK\5\6" + ending + _SEAL + bytes(_DIGITS)
        self._data = bytearray(end + len(trailer))
        self._data[end:] = trailer
        self._copies: list[tuple[NDArray[Any], NDArray[Any]]] = []
        self._crcs: list[tuple[memoryview, int, int]] = []  # an entry's contents, and the two places of its CRC
        for array, start, record, npy, listed in entries:
            contents = memoryview(self._data)[start + len(record) :][: len(npy) + array.nbytes]
            self._data[start : start + len(record) + len(npy)] = record + npy
            self._copies.append((np.ndarray(array.shape, array.dtype, contents, len(npy)), array))
            self._crcs.append((contents, start + 14, end + listed + 16))
        self.take()

    def take(self) -> None:
        """Copy in the arrays as they are now."""
        for copy, array in self._copies:
            copy[...] = array

    def seal(self) -> bytearray:
        """The file's bytes, as of the last `take`."""
        for contents, *places in self._crcs:
            crc = zlib.crc32(contents)
            for place in places:
                struct.pack_into("<I", self._data, place, crc)
        self._data[-_DIGITS:] = hashlib.sha256(memoryview(self._data)[:-_DIGITS]).hexdigest().encode()
        return self._data


def encode(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """The file's bytes. The same state always gives the same ones."""
    return bytes(Snapshot(header, arrays).seal())


def _seal_holds(file: IO[bytes], size: int) -> bool | None:
    """Whether the checksum at the end matches; None if there is none."""
    file.seek(max(size - len(_SEAL) - _DIGITS, 0))
    ending = file.read()
    if not ending.startswith(_SEAL):
        return None
    file.seek(0)
    digest, left = hashlib.sha256(), size - _DIGITS
    while left > 0 and (chunk := file.read(min(left, 1 << 20))):
        digest.update(chunk)
        left -= len(chunk)
    return digest.hexdigest().encode() == ending[len(_SEAL) :]


def _read_array(archive: zipfile.ZipFile, name: str, limit: int, source: str) -> NDArray[Any]:
    with archive.open(name) as entry:
        np.lib.format.read_magic(entry)
        shape, _, dtype = np.lib.format.read_array_header_1_0(entry)
        if abs(math.prod(shape)) * dtype.itemsize > limit:
            raise CheckpointError(f"{source} is oversized: {name} claims more data than the file can hold")
        entry.seek(0)
        return np.lib.format.read_array(entry, allow_pickle=False)


def _read_header(archive: zipfile.ZipFile, source: str) -> dict[str, Any]:
    header = None
    if "header.npy" in archive.namelist():
        with contextlib.suppress(json.JSONDecodeError, UnicodeError):
            header = json.loads(_read_array(archive, "header.npy", _MAX_HEADER_BYTES, source).tobytes())
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise CheckpointError(f"{source} is not an oaktd checkpoint: it is a foreign archive")
    if type(header["version"]) is not int or header["version"] < 1:
        raise ValueError(f"its format version is {header['version']!r}")
    if header["version"] > VERSION:
        raise CheckpointError(
            f"{source} has format version {header['version']}, which is newer than this release reads "
            f"({VERSION}); upgrade oaktd-fast"
        )
    return header


def decode(file: IO[bytes], source: str) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header and arrays of an open file, migrated. They never take more memory than the file's own size."""
    size = file.seek(0, os.SEEK_END)
    if size > MAX_FILE_BYTES:
        raise CheckpointError(f"{source} is oversized: {size >> 20} MiB, over the limit of {MAX_FILE_BYTES >> 20} MiB")
    sealed = _seal_holds(file, size)
    if sealed is False:
        raise CheckpointError(f"{source} is damaged or altered: its checksum does not match")
    file.seek(0)
    if not b"PK\x03\x04".startswith(file.read(4)):
        raise CheckpointError(f"{source} is not an oaktd checkpoint: it is a foreign file")
    with reading(source):
        if not zipfile.is_zipfile(file):
            raise CheckpointError(f"{source} is truncated or damaged: its end is missing")
    with reading(source), zipfile.ZipFile(file) as archive:
        header = _read_header(archive, source)
        if sum(entry.file_size for entry in archive.infolist()) > size:
            raise CheckpointError(f"{source} is oversized: it unpacks to more than its own size")
        if not sealed:
            raise CheckpointError(f"{source} is truncated or altered: its checksum is missing")
        entries = [entry for entry in archive.infolist() if entry.filename != "header.npy"]
        return upgrade(
            header, {e.filename[:-4]: _read_array(archive, e.filename, e.file_size, source) for e in entries}
        )
