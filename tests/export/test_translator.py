"""The translator from kernels to C: it keeps Python's meaning, or it refuses by file and line."""

import ctypes
import importlib
import itertools
import math
import sys

import golden
import numpy as np
import pytest
from driving import OBS, trained
from exported import STRICT, Device, run

from oaktd_fast import Config
from oaktd_fast.core.view import View
from oaktd_fast.export import templating
from oaktd_fast.export.translation import Translation
from oaktd_fast.export.translator.terms import Untranslatable
from oaktd_fast.machine.kernel import Long, State, kernel
from oaktd_fast.rules import default


@kernel
def rounding(a: int, b: int) -> float:
    return a // b * 1000 + a % b + a / b


@kernel
def swapping(a: int, b: int) -> float:
    for _ in range(3):
        a, b = b, a - b
    return a * 0.5 - -b


@kernel
def loop_limit(a: int, b: int) -> float:
    summed = 0
    for i in range(a, b):
        b -= 1
        summed += i
    for i in range(a, b, -2):
        summed += i * b
    return summed


@kernel
def binding(a: int, b: int) -> float:
    chosen = a if -3 < a <= b else b - (a - 1)
    return chosen + (a & 1 == 0) - (not a > b or b == 2) + ((a + 8) >> 1 | 4) + max(a, b) * min(a, 0.5)


@kernel
def halves(x: Long) -> tuple[Long, float]:
    return x // 2, math.sqrt(abs(x * 0.5))


@kernel
def widening(a: int, b: int) -> float:
    whole, root = halves(a * 5_000_000_001)
    step = 1
    while step < 9:
        step = step * 1.5
    return whole % b + root + step


EXAMPLES = rounding, swapping, loop_limit, binding, widening


def translated(*kernels):
    view = View(trained(0, Config(capacity=16, dtype="float64")))
    return Translation(view, "oaktd", kernels, (), frozen=True).values()


def test_the_c_gives_what_python_gives(tmp_path, monkeypatch):
    lines = ["#include <math.h>", *(f"#include <{name}.h>" for name in ("stdbool", "stdint", "string"))]
    lines += ["typedef double real;", templating.read("lanes.c"), "@constants@", "@kernels@"]
    lines += [f"real try_{k.__name__}(int32_t a, int32_t b) {{ return {k.__name__}(a, b); }}" for k in EXAMPLES]
    (tmp_path / "k.c").write_text(templating.fill("\n".join(lines), translated(*EXAMPLES)) + "\n")
    run("gcc", *STRICT, "-shared", "-fPIC", "k.c", "-o", "k.so", "-lm", cwd=tmp_path)
    library = ctypes.CDLL(str(tmp_path / "k.so"))
    monkeypatch.setitem(globals(), "halves", halves.function)
    for example, a, b in itertools.product(EXAMPLES, range(-7, 8), (-5, -2, -1, 1, 2, 7)):
        function = library[f"try_{example.__name__}"]
        function.restype = ctypes.c_double
        assert function(a, b) == pytest.approx(example.function(a, b), rel=1e-15), (example.__name__, a, b)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("x = [1.0, 2.0][0]", "no translation"),
        ("x = x**2", "Pow"),
        ("x = x // 2.0", "integers only"),
        ("x = round(x)", "neither a kernel nor a primitive"),
        ("x = s.no_such_field", "no field"),
        ("x = x or 1.0", "truth values"),
        ("for i in (1, 2): x += i", "range"),
        ("x = bump(s) + s.steps", "order"),
        ("assert x > 0.0", "no translation"),
        ("with x: pass", "no translation"),
    ],
)
def test_what_it_does_not_know_is_refused_by_file_and_line(line, reason, tmp_path, monkeypatch):
    path = tmp_path / "faulty.py"
    path.write_text(
        "from oaktd_fast.machine.kernel import State, kernel\n"
        "@kernel\ndef bump(s: State) -> float:\n    s.steps += 1\n    return 1.0\n"
        f"@kernel\ndef faulty(s: State, x: float) -> float:\n    {line}\n    return x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "faulty", raising=False)
    with pytest.raises(Untranslatable, match=f"faulty.py:8: .*{reason}"):
        translated(importlib.import_module("faulty").faulty)


@kernel
def count_errors(s: State, error: float) -> None:
    s.mean_error += 1000.0  # a comment that the C must keep


def test_a_change_to_a_kernel_reaches_the_device(agent, tmp_path, monkeypatch):
    monkeypatch.setattr(default, "track_error", count_errors)
    device = Device(agent, tmp_path, "-O0")
    before = device.state()["mean_error"]
    device.start(OBS), device.step(OBS, 0.0)
    assert np.isclose(device.state()["mean_error"], before + 1000)
    assert "/* a comment that the C must keep */" in (tmp_path / "oaktd.c").read_text()


def test_the_golden_copy_is_what_the_export_writes():
    stored = {path.name: path.read_text() for path in golden.FOLDER.iterdir()}
    stale = [name for name, text in golden.generated().items() if stored.pop(name, None) != text]
    assert not stale + list(stored), "run `python tests/golden.py`, and read the change"
