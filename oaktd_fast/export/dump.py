"""The bytes that exported C dumps, and the Agent that they hold. `templates/dump.c` is the other half."""

import json
import math
import os
import struct
import zlib
from typing import Any

import numpy as np

from oaktd_fast import memory
from oaktd_fast.agent import Agent
from oaktd_fast.config import config_from
from oaktd_fast.export.members import SAVED, dump_dtype, saved_shape
from oaktd_fast.layout import FIELDS
from oaktd_fast.storage import checkpoint

SIGNATURE = b"OAKTDUMP"
VERSION = 1
_HEAD = struct.Struct("<8sIII")  # the signature, the version, and the lengths of the dump and of the description
_SEAL = struct.Struct("<I")  # the CRC-32 of all before it


def _field_bytes(plan: memory.Blueprint, name: str) -> int:
    return math.prod(saved_shape(plan, name)) * dump_dtype(plan, name).itemsize


def preamble(agent: Agent, prefix: str) -> tuple[bytes, int]:
    """What every dump of this controller starts with, and the length of a dump."""
    saved = memory.saved_views(agent._buffer)
    constants = {name: view.item() for name, view in saved.items() if FIELDS[name].role == "setting"}
    header = {"prefix": prefix, **agent._header(), "constants": constants}
    description = json.dumps(header, separators=(",", ":"), allow_nan=False).encode()
    size = _HEAD.size + len(description) + sum(_field_bytes(agent._plan, name) for name in SAVED) + _SEAL.size
    return _HEAD.pack(SIGNATURE, VERSION, size, len(description)) + description, size


def _unseal(data: bytes, source: str) -> tuple[bytes, bytes]:
    """The description and the state of a whole dump. Bytes after its end, as from a flash sector, are ignored."""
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
    if version != VERSION:
        raise ValueError(f"{source} has dump version {version}, and this release reads {VERSION}; upgrade oaktd-fast")
    return data[_HEAD.size : _HEAD.size + described], data[_HEAD.size + described : end]


def _widen(header: dict[str, Any], body: bytes) -> memory.Arrays:
    """The arrays of a checkpoint, from the state in a dump."""
    blank = Agent.__new__(Agent)
    blank._design(header["observation_space"], header["action_space"], config_from(header["config"]))
    plan = blank._plan
    if len(body) != (expected := sum(_field_bytes(plan, name) for name in SAVED)):
        raise ValueError(f"it has {len(body)} bytes of state, not {expected}")
    arrays, start = memory.saved_views(memory.allocate(plan, 0)), 0
    for name in arrays:
        if FIELDS[name].role == "setting":
            arrays[name][...] = header["constants"][name]
    for name in SAVED:
        array = arrays[name]
        array[...] = np.frombuffer(body, dump_dtype(plan, name), array.size, start).reshape(array.shape)
        start += _field_bytes(plan, name)
    if plan.config.dtype == "float32":  # the C measures from the end of a range, and its `middle` is rounded
        np.copyto(arrays["middle"], (arrays["low"] + arrays["high"]) / 2, where=arrays["inverse_span"] > 0)
    return arrays


def load_dump(dump: bytes | bytearray | memoryview | str | os.PathLike[str]) -> Agent:
    """The Agent in a dump from exported C, given as its bytes or as the path of a file."""
    if isinstance(dump, bytes | bytearray | memoryview):
        data, source = bytes(dump), "the dump"
    elif isinstance(dump, str | os.PathLike):
        with open(source := os.fspath(dump), "rb") as file:
            data = file.read(_HEAD.size)
            if len(data) == _HEAD.size and data.startswith(SIGNATURE):
                data += file.read(min(_HEAD.unpack(data)[2], os.fstat(file.fileno()).st_size or -1))
    else:
        raise ValueError(f"dump must be bytes or a path, not {dump!r}")
    description, body = _unseal(data, source)
    with checkpoint.reading(source), np.errstate(invalid="ignore", over="ignore"):
        header = json.loads(description)
        arrays = _widen(header, body)
    return Agent._from_parts(header, arrays, source)
