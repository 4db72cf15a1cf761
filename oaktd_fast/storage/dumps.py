"""The bytes that exported C dumps, as a header and named arrays. `export/templates/dump.c` is the other half."""

import hashlib
import json
import math
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import MAX_BYTES
from oaktd_fast.storage import migrations, version1, version2_dumps
from oaktd_fast.storage.migrations import VERSION, upgrade
from oaktd_fast.storage.schema import Arrays, Entry, Header, reading, whole

SIGNATURE = b"OAKTDUMP"
IDENTITY_BYTES = 8
_HEAD = struct.Struct("<8sIII")  # the signature, the version, and the lengths of the dump and of the description
_SEAL = struct.Struct("<I")  # the CRC-32 of all before it
_MAX_DESCRIPTION_BYTES = 1 << 20
_ZLIB_SLACK = 64  # another build of zlib may have packed a description into a few more bytes
_MAX_DUMP_BYTES = MAX_BYTES + (1 << 22)


class Form(NamedTuple):
    """One kind of dump that a controller's firmware restores."""

    mark: int  # the CRC-32 that tells it from other controllers' dumps
    described: int  # the length of its description
    arrays: dict[str, Entry]  # in order, by today's names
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


def _listing(version: int, header: Header, arrays: Mapping[str, Entry], real: str) -> tuple[bytes, Form]:
    """The description of a dump that lists its arrays, and its form. `header` has the `constants`."""
    listed = {name: [entry.kind, *entry.shape] for name, entry in arrays.items()}
    settings = {key: value for key, value in header.items() if key not in ("names", "period")}
    hashed = [settings, list(listed.items()), *[version] * (version > 2)]
    identity = hashlib.sha256(_json(hashed, sort_keys=True)).digest()[:IDENTITY_BYTES]
    description = identity + zlib.compress(_json(header | {"real": real, "arrays": listed}), 9)
    # The length should not hang on the signals' names or on the zlib at hand.
    return description, Form(zlib.crc32(identity), max(len(description), len(_json(settings))), dict(arrays), real)


def _earlier_forms(header: Header, constants: Mapping[str, Any], real: str) -> Iterator[Form]:
    """Those that earlier releases wrote for this controller."""
    for version, migration in reversed(migrations.since(header["agent"], 1).items()):
        for old in migration.described(header, constants):
            if version == 1:
                form = Form(zlib.crc32(_json(old)), len(_json(old)), version1.dumped(old), real)
            else:
                description, form = _listing(version, old, version2_dumps.dumped(old), real)
                form = form._replace(described=max(form.described, len(description) + _ZLIB_SLACK))
            names = (migrations.name_today(header["agent"], version, n) or f"retired {n}" for n in form.arrays)
            yield form._replace(arrays=dict(zip(names, form.arrays.values(), strict=True)))


def plan(header: Header, constants: Arrays, arrays: Mapping[str, Entry], real: str) -> tuple[bytes, list[Form]]:
    """What a controller's dumps start with, and the forms that it restores, with the one that it writes first.

    `header` is a checkpoint's, with the `prefix`. Zeros follow those bytes to the end of the description.
    """
    values = {name: _as_json(array) for name, array in constants.items()}
    description, form = _listing(VERSION, header | {"constants": values}, arrays, real)
    earlier = list(_earlier_forms(header, values, real))
    # A buffer of OAKTD_DUMP_BYTES has to hold an earlier release's dump.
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


def _listed(description: bytes, body: bytes) -> tuple[Header, Arrays]:
    header = json.loads(zlib.decompressobj().decompress(description[IDENTITY_BYTES:], _MAX_DESCRIPTION_BYTES))
    listed = {name: Entry(kind, tuple(map(whole, shape))) for name, (kind, *shape) in header.pop("arrays").items()}
    constants = {name: _from_json(value) for name, value in header["constants"].items()}
    return header, constants | _unpack(body, listed, header.pop("real"))


def decode(data: bytes, source: str) -> tuple[Header, Arrays]:
    """What `checkpoint.decode` would give for the learner in a dump."""
    version, description, body = _unseal(data, source)
    with reading(source), np.errstate(invalid="ignore", over="ignore"):
        header, arrays = (_version_1 if version == 1 else _listed)(description, body)
        del header["constants"]
        return upgrade(header | {"version": version}, arrays)
