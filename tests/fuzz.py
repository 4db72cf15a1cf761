"""Fuzz the code that reads checkpoints and dumps. It is not part of the test suite.

    python tests/fuzz.py python SECONDS [SEED]
    python tests/fuzz.py c SECONDS [SEED]         # needs clang with libFuzzer

Damage is given a true checksum, so that it reaches the parsers. A file must be refused with a ValueError, soon and
in little memory, or give a learner that works. Inputs that do neither are left in a folder that is printed.
"""

import collections
import hashlib
import io
import json
import random
import resource
import struct
import sys
import tempfile
import time
import warnings
import zlib
from pathlib import Path

import numpy as np
from exported import PROGRAMS, Device, run, sealed
from tampering import EXPORTED, LEARNERS, extremes, stays_sound, used

from oaktd_fast.core.learner import assemble
from oaktd_fast.core.view import View
from oaktd_fast.export import load_dump
from oaktd_fast.storage import checkpoint

DATA = Path(__file__).parent / "data"
ODD = [None, True, "", "x", "float64", "paper", "box", "dict", "Agent", "Regulator", "ValueAgent", "ald", "tiles", "O"]
ODD += [0, -1, 1, 2, 3, 1.5, 1024, 65536, 2**31, 2**63, 10**400, 1e308, -1e308, 1e-320]
ODD += [[], {}, [[]], [0], [1, 2], [2**40], [[1], 2], [1] * 70, {"type": "tuple", "parts": []}, "\ud800"]


def changed_json(value, rng):
    """`value` with one of its leaves or branches removed, repeated or replaced."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.1:
        return rng.choice([*ODD, [value], [value, value]])
    value, key = value.copy(), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = changed_json(value[key], rng)
    return value


def changed_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(data))
        pieces = [b"", rng.randbytes(1), rng.randbytes(4), b"\xff" * 4, bytes(8), b"9" * 9, struct.pack("<f", 1e30)]
        piece = rng.choice(pieces)
        data[at : at + (len(piece) if rng.random() < 0.9 else rng.randrange(9))] = piece
    return bytes(data)


def changed_checkpoint(data, rng):
    if rng.random() < 0.3:
        body = changed_bytes(data[:-64], rng)
        return body + hashlib.sha256(body).hexdigest().encode()
    with np.load(io.BytesIO(data)) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    if rng.random() < 0.5:
        header = changed_json(header, rng)
    else:
        for name in rng.sample(sorted(arrays), rng.choice([1, 2, 3])):
            if (array := arrays[name]).size:
                array.flat[rng.choice([slice(None), rng.randrange(array.size)])] = rng.choice(extremes(array.dtype))
    return checkpoint.encode(header if isinstance(header, dict) else {}, arrays)


def changed_dump(data, rng):
    version, _, described = struct.unpack_from("<III", data, 8)
    description, body = data[20 : 20 + described], data[20 + described : -4]
    if rng.random() < 0.5:
        return sealed(changed_bytes(data[:-4], rng))
    header = json.loads(description if version == 1 else zlib.decompressobj().decompress(description[8:]))
    text = json.dumps(changed_json(header, rng)).encode()
    description = text if version == 1 else description[:8] + zlib.compress(text)
    sizes = struct.pack("<II", 24 + len(description) + len(body), len(description))
    return sealed(data[:12] + sizes + description + body)


def load_checkpoint(data):
    return assemble(*checkpoint.decode(io.BytesIO(data), "the file"), "the file")


def outcome(load, data):
    started = time.process_time()
    try:
        learner = load(data)
    except ValueError:
        assert time.process_time() - started < 2, "slow to refuse"
        return "refused"
    repr(learner)
    load_checkpoint(checkpoint.encode(View(learner).header, View(learner).saved()))
    assert stays_sound(learner), "it loads, and is not sound"
    return "loaded"


def fuzz_python(folder, seconds, seed):
    samples = [(path.read_bytes(), path.suffix == ".dump") for path in sorted(DATA.glob("release-*/*.[nd][pu]*"))]
    for kind in LEARNERS:
        view = View(used(kind))
        samples.append((checkpoint.encode(view.header, view.saved()), False))
    samples += [(Device(used(kind), folder / kind, "-O0").dump(), True) for kind in EXPORTED]
    resource.setrlimit(resource.RLIMIT_AS, (3 << 30, resource.RLIM_INFINITY))
    warnings.simplefilter("error", RuntimeWarning)
    rng, counts, end = random.Random(seed), collections.Counter(), time.process_time() + seconds
    while time.process_time() < end:
        sample, is_dump = rng.choice(samples)
        data = (changed_dump if is_dump else changed_checkpoint)(sample, rng)
        try:
            counts[outcome(load_dump if is_dump else load_checkpoint, data)] += 1
        except Exception as error:
            counts["FAILED"] += 1
            (path := folder / f"{counts['FAILED']}.{'dump' if is_dump else 'npz'}").write_bytes(data)
            print(f"{path}: {error!r:.200}")
    print(dict(counts))
    return counts["FAILED"] > 0


def fuzz_c(folder, seconds, seed):
    learners = {kind: used(kind) for kind in EXPORTED} | {"released": load_dump(DATA / "release-1/default.dump")}
    for kind, learner in learners.items():
        (corpus := folder / kind / "corpus").mkdir(parents=True)
        (corpus / "own").write_bytes(Device(learner, folder / kind, "-O0").dump())
        (corpus / "released").write_bytes((DATA / "release-1/default.dump").read_bytes())
        watch = ["-fsanitize=fuzzer,address,undefined,float-cast-overflow", "-fno-sanitize-recover=all", "-no-pie"]
        run("clang", "-O1", "-g", *watch, "-I.", PROGRAMS / "fuzz_dumps.c", "oaktd.c", "-o", "fuzz", cwd=folder / kind)
        options = f"-max_total_time={max(seconds // len(learners), 1)} -seed={seed + 1} -timeout=20"
        log = run("bash", "-c", f"set -o pipefail; ./fuzz corpus {options} 2>&1 | tail -n 40", cwd=folder / kind)
        print(kind, log.splitlines()[-1])
    return False


if __name__ == "__main__":
    language, *numbers = sys.argv[1:]
    print(where := Path(tempfile.mkdtemp(prefix="oaktd-fuzz-")))
    sys.exit({"python": fuzz_python, "c": fuzz_c}[language](where, *[*map(int, numbers), 0][:2]))
