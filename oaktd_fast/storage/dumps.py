"""The bytes that exported C dumps, as a header and named arrays. `export/templates/dump.c` is the other half."""

import hashlib
import json
import math
import os
import struct
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import MAX_BYTES
from oaktd_fast.storage import version1
from oaktd_fast.storage.migrations import VERSION, as_version_1, upgrade
from oaktd_fast.storage.schema import Arrays, Entry, Header, reading, whole

SIGNATURE = b"OAKTDUMP"
IDENTITY_BYTES = 8
_HEAD = struct.Struct("<8sIII")  # the signature, the version, and the lengths of the dump and of the description
_SEAL = struct.Struct("<I")  # the CRC-32 of all before it
_MAX_DESCRIPTION_BYTES = 1 << 20
_MAX_DUMP_BYTES = MAX_BYTES + (1 << 22)


class Form(NamedTuple):
    """One kind of dump that a controller's firmware restores."""

    mark: int  # the CRC-32 that tells it from other controllers' dumps
    described: int  # the length of its description
    arrays: dict[str, Entry]  # in order
    real: str

    @property
    def state_bytes(self) -> int:
        return sum(stored_bytes(entry, self.real) for entry in self.arrays.values())

    @property
    def size(self) -> int:
        return _HEAD.size + self.described + self.state_bytes + _SEAL.size


def stored_dtype(entry: Entry, real: str) -> np.dtype[Any]:
    """A device has one precision, so it stores wide arrays in that too."""
    return np.dtype("<i8" if entry.kind == "int" else {"float32": "<f4", "float64": "<f8"}[real])


def stored_bytes(entry: Entry, real: str) -> int:
    return math.prod(entry.shape) * stored_dtype(entry, real).itemsize


def _json(content: Any, sort_keys: bool = False) -> bytes:
    return json.dumps(content, separators=(",", ":"), allow_nan=False, sort_keys=sort_keys).encode()


def _as_json(constant: NDArray[Any]) -> Any:
    if not constant.shape and constant.itemsize == 8:
        return constant.item()
    return {"dtype": constant.dtype.name, "shape": constant.shape, "values": constant.ravel().tolist()}


def _from_json(constant: Any) -> NDArray[Any]:
    if not isinstance(constant, dict):
        return np.array(constant)
    dtype = {name: name for name in ("int64", "float32", "float64")}[constant["dtype"]]
    return np.array(constant["values"], dtype).reshape(constant["shape"])


def plan(header: Header, constants: Arrays, arrays: Mapping[str, Entry], real: str) -> tuple[bytes, list[Form]]:
    """What a controller's dumps start with, and the forms that it restores, with the one that it writes first.

    `header` is a checkpoint's, with the `prefix`. Zeros follow those bytes to the end of the description.
    """
    values = {name: _as_json(array) for name, array in constants.items()}
    listed = {name: [entry.kind, *entry.shape] for name, entry in arrays.items()}
    settings = {key: value for key, value in header.items() if key != "names"} | {"constants": values}
    identity = hashlib.sha256(_json([settings, list(listed.items())], sort_keys=True)).digest()[:IDENTITY_BYTES]
    description = identity + zlib.compress(_json(header | {"constants": values, "real": real, "arrays": listed}), 9)
    texts = [(_json(old), version1.dumped(old)) for old in as_version_1(header, values)]
    earlier = [Form(zlib.crc32(text), len(text), dumped, real) for text, dumped in texts]
    # The length should not hang on the signals' names or on the zlib at hand, and a buffer of
    # OAKTD_DUMP_BYTES has to hold an earlier release's dump.
    form = Form(zlib.crc32(identity), max(len(description), len(_json(settings))), dict(arrays), real)
    form = form._replace(described=form.described + max(other.size for other in (form, *earlier)) - form.size)
    return _HEAD.pack(SIGNATURE, VERSION, form.size, form.described) + description, [form, *earlier]


def read(path: str | os.PathLike[str]) -> bytes:
    """As much of a file as its dump takes. It may be an image of a whole flash chip."""
    with open(path, "rb") as file:
        data = file.read(_HEAD.size)
        if len(data) == _HEAD.size and data.startswith(SIGNATURE):
            data += file.read(min(_HEAD.unpack(data)[2], os.fstat(file.fileno()).st_size or _MAX_DUMP_BYTES))
    return data


def _unseal(data: bytes, source: str) -> tuple[int, bytes, bytes]:
    """The version, description and state of a whole dump. Bytes after its end are ignored."""
    if not data or not SIGNATURE.startswith(data[: len(SIGNATURE)]):
        raise ValueError(f"{source} is not a dump from exported C: it does not start with {SIGNATURE.decode()}")
    if len(data) < _HEAD.size + _SEAL.size:
        raise ValueError(f"{source} is truncated: it has only {len(data)} bytes")
    _, version, size, described = _HEAD.unpack_from(data)
    if size > len(data):
        raise ValueError(f"{source} is truncated or damaged: it has {len(data)} bytes of {size}")
    end = size - _SEAL.size
    if end < _HEAD.size or _SEAL.unpack_from(data, end)[0] != zlib.crc32(data[:end]):
        raise ValueError(f"{source} is damaged: its checksum does not match")
    if not 1 <= version <= VERSION:
        raise ValueError(
            f"{source} has dump version {version}, and this release reads up to {VERSION}; upgrade oaktd-fast"
        )
    return version, data[_HEAD.size : _HEAD.size + described], data[_HEAD.size + described : end]


def _unpack(body: bytes, listed: Mapping[str, Entry], real: str) -> Arrays:
    if len(body) != (expected := sum(stored_bytes(entry, real) for entry in listed.values())):
        raise ValueError(f"it has {len(body)} bytes of state, not {expected}")
    arrays, start = {}, 0
    for name, entry in listed.items():
        flat = np.frombuffer(body, stored_dtype(entry, real), math.prod(entry.shape), start)
        arrays[name], start = flat.reshape(entry.shape).astype(entry.dtype(real)), start + flat.nbytes
    return arrays


def _version_1(description: bytes, body: bytes) -> tuple[Header, Arrays]:
    """The contents of a version 1 checkpoint."""
    header = json.loads(description)
    if header["config"]["dictionary"] != "mnc":  # whose factor would be far larger than the dump
        raise ValueError("its dictionary is not one that could be exported")
    real, sizes = header["config"]["dtype"], version1.sizes(header)
    arrays = _unpack(body, version1.dumped(header), real)
    if real == "float32":  # that release's checkpoint had the middle of each range unrounded
        np.copyto(arrays["middle"], (arrays["low"] + arrays["high"]) / 2, where=arrays["inverse_span"] > 0)
    arrays |= {name: np.array(float(header["constants"][name])) for name in version1.CONSTANTS}
    for name, entry in version1.OTHER_METHODS.items():
        arrays[name] = np.broadcast_to(np.zeros((), entry.dtype(real)), entry.sized(sizes).shape)
    return header, arrays


def _version_2(description: bytes, body: bytes) -> tuple[Header, Arrays]:
    header = json.loads(zlib.decompressobj().decompress(description[IDENTITY_BYTES:], _MAX_DESCRIPTION_BYTES))
    listed = {name: Entry(kind, tuple(map(whole, shape))) for name, (kind, *shape) in header.pop("arrays").items()}
    constants = {name: _from_json(value) for name, value in header["constants"].items()}
    return header, constants | _unpack(body, listed, header.pop("real"))


def decode(data: bytes, source: str) -> tuple[Header, Arrays]:
    """What `checkpoint.decode` would give for the learner in a dump."""
    version, description, body = _unseal(data, source)
    with reading(source), np.errstate(invalid="ignore", over="ignore"):
        header, arrays = (_version_1 if version == 1 else _version_2)(description, body)
        del header["constants"]
        return upgrade(header | {"version": version}, arrays)
