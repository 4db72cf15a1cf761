"""An export inside a firmware project: the Arduino library, the self-test, small devices and odd compilers."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from exported import STRICT, Device, need, practised, run

from oaktd_fast import Agent, Config, evaluate, train
from oaktd_fast.cli import main
from oaktd_fast.export import export_c, fit_ram, load_dump

ARDUINO = Path("/usr/share/arduino/hardware")


def build_sketch(library, sketch, board="mega:cpu=atmega2560"):
    """With Arduino's own builder, as its IDE would."""
    need("arduino-builder", "avr-gcc")
    (build := library.parents[1] / "build").mkdir(exist_ok=True)
    folders = ["-hardware", "/usr/share/arduino-builder", "-hardware", ARDUINO, "-tools", "/usr/bin"]
    options = ["-fqbn", f"arduino:avr:{board}", "-warnings", "all", "-libraries", library.parent, "-build-path", build]
    options += ["-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=9"]  # which Debian's core needs of its compiler
    command = ["arduino-builder", "-compile", *folders, *options, library / "examples" / sketch / f"{sketch}.ino"]
    return subprocess.run(command, capture_output=True, text=True), build / f"{sketch}.ino.elf"


@pytest.mark.slow
def test_arduinos_builder_takes_the_library_and_an_8_bit_board_passes_the_self_test(tmp_path):
    need("simavr")
    library = tmp_path / "libraries" / "pump"
    said = export_c(practised(1, 2, capacity=8), library, prefix="pump", target="arduino")
    for sketch in ("pump_control", "pump_self_test"):
        done, image = build_sketch(library, sketch)
        assert done.returncode == 0 and str(library) not in done.stderr, done.stderr
    _, data, bss = map(int, run("avr-size", image).splitlines()[1].split()[:3])
    assert said.ram < data + bss < said.ram + said.data
    command = ["simavr", "-m", "atmega2560", "-f", "16000000", image]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as board:
        try:
            assert "self-test passed" in board.stderr.readline()
        finally:
            board.kill()


def test_the_library_has_its_manifests_and_no_main(tmp_path):
    for prefix in ("pump", "fan", "pump"):
        export_c(Agent(1, 2, Config(capacity=4)), tmp_path, prefix=prefix, target="arduino", frozen=True)
    assert json.loads((tmp_path / "library.json").read_text())["headers"] == ["fan.h", "pump.h"]
    assert "\nincludes=fan.h,pump.h\n" in (tmp_path / "library.properties").read_text()
    assert re.search(r"\nurl=https://\S+\n", (tmp_path / "library.properties").read_text())
    assert sorted(path.name for path in tmp_path.rglob("*.c")) == ["fan.c", "pump.c"]
    assert not re.search(r"\bmain\b", (tmp_path / "src/pump.c").read_text())
    for options, message in [
        ({}, "holds an export for the target arduino"),
        ({"target": "arduino", "prefix": "Arduino"}, "would hide Arduino.h"),
        ({"target": "mbed"}, "target must be one of arduino, cmake"),
    ]:
        with pytest.raises(ValueError, match=message):
            export_c(Agent(1, 2), tmp_path, **options)


def test_no_prefix_hides_a_header_of_arduinos_core(tmp_path):
    need("arduino-builder")
    headers = [*ARDUINO.glob("arduino/avr/cores/*/*.h"), *ARDUINO.glob("arduino/avr/libraries/*/src/*.h")]
    assert "binary.h" in [header.name for header in headers]
    for header in headers:
        with pytest.raises(ValueError, match="choose another"):
            export_c(Agent(1, 2), tmp_path, prefix=header.stem.lower(), target="arduino")


def test_on_an_esp8266_the_constant_tables_count_as_ram(tmp_path):
    (full := Agent(8, 2, Config(capacity=400))).start(np.zeros(8))
    for obs in np.random.default_rng(0).uniform(size=(2000, 8)):
        full.step(obs, obs[0])
    said = export_c(full, tmp_path / "large")
    assert said.ram < 80 * 1024 < said.ram + said.data
    export_c(practised(), tmp_path / "small")
    run("gcc", "-DESP8266", "-E", tmp_path / "small/oaktd.c")
    done = subprocess.run(["gcc", "-DESP8266", "-E", tmp_path / "large/oaktd.c"], capture_output=True, text=True)
    assert done.returncode and "bytes of RAM on an ESP8266" in done.stderr


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """The folders of a learning export and of a frozen one, with self-tests, by whether they are frozen."""
    folders = {frozen: tmp_path_factory.mktemp("export") for frozen in (False, True)}
    for frozen, folder in folders.items():
        export_c(practised(), folder, frozen=frozen, self_test=True)
    return folders


@pytest.mark.parametrize(
    "compiler", ["gcc -DARDUINO", "gcc -DPLATFORMIO", "gcc -DOAKTD_EXAMPLE=0", "arm-none-eabi-gcc"]
)
def test_a_firmware_build_of_the_whole_folder_gets_no_main(exports, tmp_path, compiler):
    run(*compiler.split(), *STRICT, "-c", exports[False] / "oaktd_example.c", cwd=tmp_path)
    assert "main" not in run("nm", tmp_path / "oaktd_example.o")


@pytest.mark.parametrize(
    ("settings", "message"), [({"dtype": "float64"}, "double has 4 bytes"), ({"capacity": 256}, "bytes of RAM on AVR")]
)
def test_what_cannot_work_on_avr_does_not_compile(tmp_path, settings, message):
    need("avr-gcc")
    export_c(practised(1, 2, **settings), tmp_path)
    command = ["avr-gcc", "-mmcu=atmega2560", "-E", tmp_path / "oaktd.c"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode and message in done.stderr


def test_there_is_nothing_that_msvc_lacks(exports, tmp_path):
    shutil.copytree(exports[False], tmp_path, dirs_exist_ok=True)
    assert not re.search(r"\brestrict\b", (tmp_path / "oaktd.c").read_text())
    # A stand-in for Windows, whose `rename` never replaces a file.
    (tmp_path / "windows.h").write_text("""
        enum { MOVEFILE_REPLACE_EXISTING = 1, MOVEFILE_WRITE_THROUGH = 8 };
        static int MoveFileExA(const char *from, const char *to, int how) { return how & 1 && !rename(from, to); }
        #define rename(from, to) (-1)
    """)
    run("gcc", *STRICT, "-D_WIN32", "-I.", "-c", "oaktd_example.c", cwd=tmp_path)
    run("gcc", "oaktd_example.o", "oaktd.c", "-o", "example", "-lm", cwd=tmp_path)
    for _ in range(2):
        assert "self-test passed" in run(tmp_path / "example", "state.bin", cwd=tmp_path)
    assert load_dump(tmp_path / "state.bin").steps > 1_998


@pytest.mark.parametrize(
    ("agent", "frozen", "flags"),
    [
        (lambda: practised(dtype="float64", memory=40), False, ["-O0"]),
        (lambda: practised(offset=300.0, unit=0.1, reward=-1e6), False, ["-Og", "-ffast-math"]),
        (lambda: Agent(gym.spaces.Discrete(3), gym.spaces.Box(-1, 1, (2,))), False, ["-O0"]),
        (practised, True, ["-O0"]),
    ],
    ids=["float64", "fast-math", "new", "frozen"],
)
def test_the_self_test_passes_and_leaves_the_exported_state(tmp_path, agent, frozen, flags):
    device = Device(agent(), tmp_path, *flags, frozen=frozen, self_test=True)
    before = device.struct.tobytes()
    assert (device.call("self_test"), device.struct.tobytes()) == (0, before)


@pytest.mark.parametrize(
    ("frozen", "right", "wrong"),
    [
        (True, "return value * power;", "return value * value * power;"),
        (False, "s->steps += 1", "s->steps += 1, memset(s->theta, 0, sizeof s->theta)"),
        (False, "0x94d049bb133111eb", "0x133111eb"),
        (False, "if (!obs || !in_bounds(obs, OAKTD_SENSORS))", "if (!obs)"),
    ],
    ids=["exponential", "learning", "64 bits", "guard"],
)
def test_the_self_test_fails_where_the_c_goes_wrong(exports, tmp_path, frozen, right, wrong):
    shutil.copytree(exports[frozen], tmp_path, dirs_exist_ok=True)
    code, count = re.subn(re.escape(right), wrong, (tmp_path / "oaktd.c").read_text(), flags=re.IGNORECASE)
    assert count
    (tmp_path / "oaktd.c").write_text(code)
    run("gcc", "oaktd.c", "oaktd_example.c", "-o", "example", "-lm", cwd=tmp_path)
    done = subprocess.run(tmp_path / "example", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "self-test FAILED\n")


def test_the_command_says_that_the_device_explores_and_can_stop_it(tmp_path, capsys):
    (agent := practised(epsilon=1)).save(tmp_path / "agent.npz")
    for flags, explores in (([], True), (["--no-explore"], False), (["--frozen"], False)):
        assert main(["export", str(tmp_path), "--out", str(tmp_path / "c"), *flags]) == 0
        assert ("still explores" in capsys.readouterr().out) == explores
    device = Device(agent, tmp_path / "c", "-O0", explore=False)
    state = device.state()
    assert agent.exploring and state["learning"] and not state["exploring"]
    state["learning"] = 0  # or the features would move between a step's choice and the query after it
    assert device.restore(device.encode(state)) == 0
    for obs in np.random.default_rng(1).normal(size=(50, 3)):
        assert device.step(obs, obs[0]) == device.act(obs)


def scores_in_10_kb(seed, folder, capsys):
    """A CartPole agent's score on the device: at once, and after it has learnt there."""
    env = gym.make("CartPole-v1")
    train(agent := Agent(env.observation_space, env.action_space, seed=seed), env, 50_000, seed=seed)
    folder.mkdir()
    agent.save(folder / "agent.npz")
    assert main(["export", str(folder), "--out", str(folder / "c"), "--ram", "10000"]) == 0
    kept, share = re.search(r"kept (\d+) of 256 centres.* \(([\d.]+)%\)", capsys.readouterr().out).groups()
    device = Device(fit_ram(agent, 10_000).agent, folder / "device")
    assert (folder / "c/oaktd.c").read_text() == (folder / "device/oaktd.c").read_text()
    assert device.footprint.ram <= 10_000 and device.state()["n"] == int(kept) and 0 < float(share) < 20
    shipped = load_dump(device.dump())
    for episode in range(5):
        action, ended = device.start(env.reset(seed=episode)[0]), False
        while not ended:
            obs, reward, terminated, truncated, _ = env.step(action)
            ended = terminated or truncated
            action = device.end(obs, reward, terminated) if ended else device.step(obs, reward)
    learnt = load_dump(device.dump())
    assert learnt.steps > agent.steps + 500
    return [evaluate(stage, env, 5, seed=1).mean() for stage in (shipped, learnt)]


@pytest.mark.slow
def test_a_cartpole_controller_that_learns_fits_in_10_kb_and_still_balances(tmp_path, capsys):
    scores = [scores_in_10_kb(seed, tmp_path / str(seed), capsys) for seed in range(3)]
    assert (np.median(scores, axis=0) >= 475).all(), scores


def test_an_agent_loses_only_spare_room_if_that_is_enough(tmp_path):
    agent = practised(capacity=512)
    assert fit_ram(agent, 10**6) == (agent, 0, 0)
    smaller, changed, _ = fit_ram(agent, 18_000)
    assert 15_000 < export_c(smaller, tmp_path).ram <= 18_000
    assert changed == 0 and np.array_equal(smaller.q_values([1, 0, 1]), agent.q_values([1, 0, 1]))
    assert export_c(fit_ram(agent, 1_000, frozen=True).agent, tmp_path, frozen=True).ram <= 1_000
    for ram, message in ((500, "with one centre it needs"), (0, "whole number"), (1e4, "whole number")):
        with pytest.raises(ValueError, match=message):
            fit_ram(agent, ram)


def test_the_restore_point_goes_only_where_it_would_crowd_out_the_centres(tmp_path, capsys):
    roomy, tight = (fit_ram(Agent(*sizes), 10_000).agent.config for sizes in ((4, 2), (6, 3)))
    assert (roomy.capacity, roomy.recovery, tight.capacity, tight.recovery) == (48, "restore", 32, "relearn")
    practised().save(tmp_path / "agent.npz")
    assert main(["export", str(tmp_path / "agent.npz"), "--out", str(tmp_path / "c"), "--ram", "5000"]) == 0
    assert "no room for a restore point" in capsys.readouterr().out


@pytest.mark.parametrize(("sensors", "actions", "capacity"), [(3, 9, 256), (12, 5, 64)])
def test_the_manuals_formula_gives_the_ram(tmp_path, sensors, actions, capacity):
    manual = (Path(__file__).parents[2] / "docs" / "c-export.md").read_text(encoding="utf-8")
    formula = re.search(r"^bytes = (.*)", manual, re.MULTILINE)[1]
    said = eval(formula, {"sensors": sensors, "actions": actions, "capacity": capacity})
    assert said == pytest.approx(export_c(Agent(sensors, actions, Config(capacity=capacity)), tmp_path).ram, rel=0.04)
