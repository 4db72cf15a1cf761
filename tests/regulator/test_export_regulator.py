"""Regulator as C: the same outputs as in Python, its dumps, and every target."""

import re

import numpy as np
import pytest
from exported import PROGRAMS, STRICT, TARGETS, RegulatorDevice, link_alone, need, run

from oaktd_fast import Regulator
from oaktd_fast.cli import main
from oaktd_fast.core.view import View
from oaktd_fast.export import export_c, fit_ram, load_dump

WARNINGS = ["-Wshadow", "-Wdouble-promotion", "-Wstrict-prototypes", "-Wmissing-prototypes", "-Wundef", "-Wvla"]


def tank(regulator, ticks, seed=0):
    """The plant of c/tank.c. Return the outputs, and the mean squared error of the last 1,000 ticks."""
    level, lagged, outputs, errors = 0.3, 0.3, [], []
    for tick, noise in enumerate(np.random.default_rng(seed).uniform(-0.002, 0.002, ticks)):
        setpoint = 0.6 if tick // 100 % 2 else 0.4
        outputs.append(regulator.step(np.float32(level + noise), np.float32(setpoint)))
        lagged += (outputs[-1] - lagged) / 4
        level += (lagged - level) / 12
        errors.append(level - setpoint)
    return np.array(outputs), np.mean(np.square(errors[-1000:]))


def new():
    return Regulator(0, 1, 1, start=0.3)


@pytest.fixture(scope="module")
def learnt():
    """A regulator that has run the tank, and its error."""
    return (regulator := new()), tank(regulator, 3_000)[1]


@pytest.fixture(scope="module")
def built(learnt, tmp_path_factory):
    return RegulatorDevice(learnt[0], tmp_path_factory.mktemp("regulator"), "-Og", *WARNINGS, self_test=True)


@pytest.fixture
def device(built):
    built.call("init")
    return built


def test_it_goes_on_as_python_does(learnt, device):
    assert device.call("self_test") == 0
    (ours, our_error), (theirs, their_error) = tank(device, 1_000, 1), tank(View(learnt[0]).copy(), 1_000, 1)
    np.testing.assert_allclose(ours[:200], theirs[:200], atol=1e-3)
    assert our_error == pytest.approx(their_error, rel=0.03)


def test_frozen_it_is_python_with_learning_off(learnt, tmp_path):
    device, twin = RegulatorDevice(learnt[0], tmp_path, "-O0", *WARNINGS, frozen=True), View(learnt[0]).copy()
    twin.learning = False
    np.testing.assert_allclose(tank(device, 1_000, 1)[0], tank(twin, 1_000, 1)[0], atol=1e-3)
    assert device.footprint.ram < 4_500 and not hasattr(device.library, "oaktd_dump")


def test_a_dump_goes_on_bit_for_bit_and_comes_back_through_the_command(device, tmp_path):
    tank(device, 150)
    (tmp_path / "dump").write_bytes(dump := device.dump())
    expected = tank(device, 200, 1)[0]
    device.struct[:] = -1
    assert device.restore(dump) == 0 and np.array_equal(tank(device, 200, 1)[0], expected)
    assert main(["import", str(tmp_path / "dump"), "--out", str(tmp_path / "back.npz")]) == 0
    np.testing.assert_allclose(tank(Regulator.load(tmp_path / "back.npz"), 200, 1)[0], expected, atol=1e-3)


def test_bad_arguments_are_named_and_change_nothing(device):
    good, output, before = np.float32([0.5]), np.float32([7]), device.struct.tobytes()
    for place, name in ((0, "MEASURED"), (1, "SETPOINT"), (3, "BASELINE"), (4, "APPLIED")):
        for bad in (np.float32([np.nan]), np.float32([-np.inf]), *[None] * (place == 1)):
            arguments = [good, good, None, good, good]
            arguments[place] = bad
            assert device.call("step", *arguments, output) == device.status[f"BAD_{name}"]
    assert device.call("step", good, good, None, None, None, None) == device.status["NO_OUTPUT"]
    assert device.call("step", good, np.float32([1e8]), None, None, None, output) == device.status["TOO_COARSE"]
    assert device.struct.tobytes() == before and output == 7
    device.struct[:] = 0
    assert device.call("reset") == device.call("step", *[good] * 5, output) == device.status["NOT_INITIALISED"]


@pytest.fixture(scope="module")
def untaught(tmp_path_factory):
    export_c(new(), folder := tmp_path_factory.mktemp("new"), self_test=True)
    return folder


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.slow
def test_it_learns_under_emulation_as_well_as_python(learnt, untaught, tmp_path, target):
    compiler, emulator = TARGETS[target]
    need(compiler[0], emulator[0])
    run(
        *compiler,
        *STRICT,
        "-Og",
        f"-I{untaught}",
        PROGRAMS / "tank.c",
        untaught / "oaktd.c",
        "-o",
        "tank",
        "-lm",
        cwd=tmp_path,
    )
    assert int(run(*emulator, tmp_path / "tank", cwd=tmp_path)) / 1e6 == pytest.approx(learnt[1], rel=0.05)
    assert tank(load_dump(tmp_path / "state.bin"), 1_200)[1] == pytest.approx(learnt[1], rel=0.05)


@pytest.mark.parametrize("frozen", [False, True], ids=["learning", "frozen"])
@pytest.mark.slow
def test_it_fits_a_cortex_m4f_as_the_command_says(learnt, tmp_path, frozen):
    said = export_c(learnt[0], tmp_path, frozen=frozen)
    sizes, symbols = link_alone(tmp_path, "regulator")
    print(sizes, said)
    assert said.ram - 120 <= sizes["regulator"] <= said.ram  # pointers are smaller here
    assert abs(sizes["data"] - said.data) <= 600
    assert 0.7 * said.code <= sizes["code"] <= said.code
    assert not re.search(r"alloc|sbrk|__aeabi_(?:c?d\w+|\w+2d)\b", symbols)
    assert sizes["static"] <= 24 * 1024
    assert not frozen or sizes["data"] < 6000  # no covariance


@pytest.mark.parametrize(("compiler", "frozen"), [("clang", False), ("gcc", True)])
@pytest.mark.slow
def test_several_named_signals_run_clean_under_the_sanitizers(tmp_path, compiler, frozen):
    regulator = Regulator([0, 0], [1, 2], [1, 3], sensors=1, rate=0.2, limits=(-1, 0.7))
    regulator.names = {"measured": ["T (°C) */ #error", 'a "b" ??/'], "sensors": ["oaktd_n @low@\\"]}
    export_c(regulator, tmp_path, frozen=frozen)
    watch = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all", "-fno-pie", "-no-pie"]
    files = [PROGRAMS / "stress_regulator.c", "oaktd.c", "-I.", "-o", "stress", "-lm"]
    run(compiler, *STRICT, *WARNINGS, *watch, *files, cwd=tmp_path)
    run(tmp_path / "stress")
    (tmp_path / "names.cpp").write_text("""
        #include <stdio.h>
        #include "oaktd.h"
        const char *measured[] = OAKTD_MEASURED_NAMES, *sensors[] = OAKTD_SENSOR_NAMES;
        int main() { printf("%s|%s|%s", measured[0], measured[1], sensors[0]); }""")
    run("g++", "-std=c++11", *STRICT[1:], "names.cpp", "-o", "names", cwd=tmp_path)
    assert run(tmp_path / "names").split("|") == [*regulator.names["measured"], *regulator.names["sensors"]]


def test_the_command_exports_it_and_the_examples_build(tmp_path, capsys):
    new().save(tmp_path / "new.npz")
    assert main(["export", str(tmp_path / "new.npz"), "--out", str(tmp_path / "c"), "--ram", "25000"]) == 0
    assert re.search(r"(?s)for each oaktd_regulator.*will probe the plant", capsys.readouterr().out)
    run("gcc", *STRICT, *WARNINGS, "oaktd.c", "oaktd_example.c", "-o", "example", "-lm", cwd=tmp_path / "c")
    measured, setpoint = re.match(
        r"measured (\S+) for a setpoint of (\S+), 0 faults", run(tmp_path / "c/example")
    ).groups()
    assert float(measured) == pytest.approx(float(setpoint), abs=0.01)


@pytest.mark.slow
def test_its_sketches_compile(learnt, tmp_path):
    """No AVR has room for it, so these few lines stand in for a 32-bit board's Arduino.h."""
    export_c(learnt[0], tmp_path, prefix="tank", target="arduino", frozen=True)
    (tmp_path / "Arduino.h").write_text("""
        #include <string.h>
        extern struct Port { void begin(long), println(double), println(const char *); } Serial;
        enum { A0 }; int analogRead(int); unsigned long micros(); void delay(long);""")
    flags = [*STRICT[2:], "-fsyntax-only", "-Isrc", "-include", "Arduino.h", "-xc++"]
    sketches = [f"examples/tank_{name}/tank_{name}.ino" for name in ("control", "self_test")]
    run("arm-none-eabi-g++", *flags, *sketches, cwd=tmp_path)


def test_with_fewer_centres_it_fits_less_memory_and_controls_as_well(learnt, tmp_path):
    smaller = fit_ram(learnt[0], 17_000).agent
    assert export_c(smaller, tmp_path).ram <= 17_000 and smaller.in_charge
    assert tank(smaller, 1_200, 1)[1] == pytest.approx(learnt[1], rel=0.05)


def test_its_faults_modes_and_preview_are_those_of_python(learnt, device):
    twin, output, ahead = View(learnt[0]).copy(), np.zeros(1, np.float32), np.linspace(0.6, 0.7, 30, dtype=np.float32)
    for measured in [0.6, None, 0.601, *[-99.0] * 5]:
        reading = None if measured is None else np.float32([measured])
        assert device.call("step_ahead", reading, ahead[:1], None, None, None, ahead, 30, output) == 0
        assert output[0] == pytest.approx(twin.step(reading, ahead[0], ahead=ahead), abs=1e-3)
    back = load_dump(device.dump())
    assert (back.mode, back.alarm) == (twin.mode, twin.alarm) == ("fallback", "sensor")


def test_what_cannot_be_done_is_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match=r"actuator 0 spans 1 at about 1e\+06"):
        export_c(Regulator(1e6 - 1, 1e6, 1), tmp_path)
    with pytest.raises(ValueError, match="must still probe"):
        export_c(new(), tmp_path, explore=False)
    with pytest.raises(ValueError, match="even with one centre"):
        fit_ram(new(), 10_000)
    assert not list(tmp_path.iterdir())
