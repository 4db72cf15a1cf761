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


def encode(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """The file's bytes. The same state always gives the same ones."""
    text = json.dumps({"format": FORMAT, "version": VERSION, **header}, allow_nan=False)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = _SEAL + b"0" * _DIGITS
        for name, array in {"header": np.frombuffer(text.encode(), np.uint8), **arrays}.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as entry:
                np.lib.format.write_array(entry, array, version=(1, 0), allow_pickle=False)
    body = file.getvalue()[:-_DIGITS]
    return body + hashlib.sha256(body).hexdigest().encode()


class Snapshot:
    """The bytes that `encode` gives, kept in place and brought up to date from the same arrays.

    Encoding afresh is milliseconds of Python, during which a control loop in another thread could
    not get the GIL. Here only the checksums are redone, and those release it on all but small inputs.
    """

    def __init__(self, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        self._data = bytearray(encode(header, arrays))
        self._copies: list[tuple[NDArray[Any], NDArray[Any]]] = []
        self._crcs: list[tuple[memoryview, int, int]] = []  # an entry's contents, and the two places of its CRC
        with zipfile.ZipFile(io.BytesIO(self._data)) as archive:
            entries = archive.infolist()
        # ZIP has 30 bytes and the name before each entry, then 46 bytes and the name for each in its directory.
        listed = sum(30 + len(entry.filename) + entry.file_size for entry in entries)
        for entry in entries:
            start = entry.header_offset + 30 + len(entry.filename)
            end = start + entry.file_size
            if (array := arrays.get(entry.filename.removesuffix(".npy"))) is not None:
                self._copies.append((np.ndarray(array.shape, array.dtype, self._data, end - array.nbytes), array))
                self._crcs.append((memoryview(self._data)[start:end], entry.header_offset + 14, listed + 16))
            listed += 46 + len(entry.filename)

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
