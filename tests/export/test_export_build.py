"""The files that an export writes: they compile, they link, and a refusal leaves nothing behind."""

import ctypes
import os
import platform
import re
import resource
import subprocess
import sys

import numpy as np
import pytest
from exported import PROGRAMS, STRICT, Device, practised, run
from gymnasium import spaces

from oaktd_fast import Agent, Config, ValueAgent
from oaktd_fast.cli import main
from oaktd_fast.export import export_c, load_dump


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


SHAPES = {
    "trained": lambda: practised(),
    "float64": lambda: practised(dtype="float64", memory=40),
    "new": lambda: Agent(2, 2),
    "smallest": lambda: practised(1, 1, capacity=1, additive=0, temperature=0, gamma=1e-60, attention_rate=0),
}


@pytest.mark.parametrize("frozen", [False, True], ids=["learning", "frozen"])
@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.slow)])
@pytest.mark.parametrize("shape", SHAPES)
def test_it_compiles_without_a_warning_and_the_example_runs(tmp_path, shape, compiler, frozen):
    export_c(SHAPES[shape](), tmp_path, frozen=frozen)
    level = "-O3" if shape == "smallest" else "-O0"  # where the optimiser's warnings about bounds would arise
    extra = ["-Wshadow", "-Wdouble-promotion", "-Wstrict-prototypes", "-Wmissing-prototypes", "-Wundef", "-Wvla"]
    run(compiler, *STRICT, *extra, level, "oaktd.c", "oaktd_example.c", "-o", "example", "-lm", cwd=tmp_path)
    assert ", 0 faults" in run(tmp_path / "example")


@pytest.mark.parametrize(
    ("compiler", "shape", "frozen"),
    [
        ("gcc", "trained", False),
        ("gcc", "new", True),
        ("gcc", "smallest", False),
        ("clang", "float64", False),
        ("clang", "trained", True),
        ("clang", "new", False),
    ],
)
@pytest.mark.slow
def test_it_runs_clean_under_the_sanitizers(tmp_path, compiler, shape, frozen):
    agent = Agent(2, 2, Config(capacity=32)) if shape == "new" else SHAPES[shape]()
    export_c(agent, tmp_path, frozen=frozen)
    watch = ["-fsanitize=address,undefined,float-cast-overflow,float-divide-by-zero", "-fno-sanitize-recover=all"]
    # Without -no-pie, older sanitizers crash at random on kernels that randomise more of the address.
    files = [PROGRAMS / "stress.c", "oaktd.c", "-I.", "-fno-pie", "-no-pie", "-o", "stress", "-lm"]
    run(compiler, *STRICT, *watch, *files, cwd=tmp_path)
    run(tmp_path / "stress")


def test_it_needs_only_libm_and_defines_only_prefixed_names(tmp_path):
    export_c(practised(), tmp_path, prefix="pump")
    run("gcc", *STRICT, "-fno-stack-protector", "-c", "pump.c", cwd=tmp_path)
    symbols = [line.split()[-2:] for line in run("nm", "-g", tmp_path / "pump.o").splitlines()]
    assert {name for kind, name in symbols if kind == "U"} <= {"expf", "sqrtf", "memcpy", "memmove", "memset"}
    assert all(name.startswith("pump_") and kind in "TR" for kind, name in symbols if kind != "U")


@pytest.mark.slow
def test_two_controllers_link_into_one_cpp_program_through_cmake(tmp_path):
    left, right, out = practised(), practised(2, 4, dtype="float64"), tmp_path / "my controllers"
    sizes = export_c(left, out, prefix="left"), export_c(right, out, prefix="OFF", frozen=True)
    (tmp_path / "main.cpp").write_text("""
        #include <cstdio>
        #include "left.h"
        #include "OFF.h"
        int main() {
            left_agent a; OFF_agent b;
            left_init(&a); OFF_init(&b);
            const float x[LEFT_SENSORS] = {1, 0, 1}; const double y[OFF_SENSORS] = {1, 0};
            std::printf("%d %d %zu %zu", left_act(&a, x), OFF_act(&b, y), sizeof a, sizeof b);
        }""")
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.13)
        project(user CXX C)
        add_subdirectory("my controllers")
        add_executable(user main.cpp)
        target_compile_options(user PRIVATE -std=c++11 -pedantic -Wall -Wextra -Werror)
        target_link_libraries(user left_controller OFF_controller)""")
    run("g++", "--version")
    run("cmake", "-S.", "-Bbuild", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    expected = [left.act([1, 0, 1]), right.act([1, 0]), sizes[0].ram, sizes[1].ram]
    assert list(map(int, run(tmp_path / "build/user").split())) == expected


def test_from_the_command_through_cmake_and_back(tmp_path, capsys):
    agent, out = practised(), tmp_path / '*/ "${a}" ??'
    agent.save(tmp_path / "agent.npz")
    assert main(["export", str(tmp_path), "--out", str(out)]) == 0
    assert re.search(r"RAM: +[\d,]+ bytes.*\nflash: about [\d,]+ bytes", capsys.readouterr().out)
    out = out.rename(tmp_path / "c")
    assert set(contents(out)) == {"oaktd.h", "oaktd.c", "oaktd_example.c", "CMakeLists.txt"}
    run("cmake", "-S.", "-Bbuild", cwd=out)
    run("cmake", "--build", "build", cwd=out)
    for runs in (1, 2):
        run(out / "build/oaktd_example", "state.bin", cwd=out)
        assert load_dump(out / "state.bin").steps == agent.steps + 999 * runs


def test_the_header_gives_the_order_of_sensors_and_keys_stay_text(tmp_path):
    keys = ["*/ #error /*", "a\n??/", "oaktd_n @members@ é\\"]
    parts = [spaces.Box(-1, 1, (2, 3)), spaces.Discrete(3, start=-1), spaces.Tuple([spaces.MultiDiscrete([2, 2])])]
    agent = Agent(spaces.Dict(list(zip(keys, parts, strict=True))), 2, Config(capacity=4))
    device = Device(agent, tmp_path, "-O0", prefix="pump")
    header = (tmp_path / "pump.h").read_text()
    assert re.findall(r"^ \*     (\d.*?)  +(.*)", header, re.MULTILINE) == [
        ("0 to 5", r'obs["\u002a/ #error /\u002a"], shape (2, 3), last axis fastest'),
        ("6 to 8", r'obs["a\n\u003f\u003f/"], one-hot for -1 to 1'),
        ("9 to 10", r'obs["oaktd_n @members@ \u00e9\\"][0][0], one-hot for 0 to 1'),
        ("11 to 12", r'obs["oaktd_n @members@ \u00e9\\"][0][1], one-hot for 0 to 1'),
    ]
    obs = dict(zip(keys, [np.arange(6).reshape(2, 3), 1, ([1, 0],)], strict=True))
    assert agent._observations.flatten(obs).tolist() == [0, 1, 2, 3, 4, 5, 0, 0, 1, 0, 1, 1, 0]
    assert load_dump(device.dump()).act(obs) == 0


@pytest.mark.parametrize(
    ("space", "ctype", "expected"),
    [
        (spaces.Discrete(3, start=-1), ctypes.c_int32, [-1, 0, 1]),
        (spaces.Discrete(2, start=2**40), ctypes.c_int64, [2**40, 2**40 + 1]),
        (spaces.MultiDiscrete([2, 2], start=[0, 5]), ctypes.c_int32, [0, 5, 0, 6, 1, 5, 1, 6]),
        (spaces.Box(-2, 0.5, (1,)), ctypes.c_float, [-2, -0.75, 0.5]),
    ],
)
def test_the_table_says_what_each_action_means(tmp_path, space, ctype, expected):
    device = Device(Agent(1, space), tmp_path, "-O0", frozen=True)
    assert list((ctype * len(expected)).in_dll(device.library, "oaktd_action_values")) == expected


@pytest.mark.skipif(platform.machine() != "x86_64", reason="denormals are slow on x86 only")
def test_traces_never_become_denormal_and_the_callers_mode_is_kept(tmp_path):
    device, tiny = Device(practised(lam=0.5), tmp_path), np.finfo(np.float32).tiny
    for obs in np.random.default_rng(1).normal(size=(20, 3)):
        device.step(obs, 1)
    for _ in range(150):
        device.step([2, 2, 2], 1)
        trace = np.abs(device.state()["trace"])
        assert not ((trace > 0) & (trace < tiny)).any()
    assert tiny / 2 > 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Agent(2, 2, Config(features="kernel")), "features='kernel' cannot be exported"),
        (lambda: Agent(2, 2, Config(dictionary="ald")), "dictionary='ald' cannot be exported"),
        (lambda: Agent(2, 2, Config.paper()), "rule='paper' cannot be exported"),
        (lambda: ValueAgent(2), "a ValueAgent cannot be exported"),
        (lambda: practised(unit=1e50), "sensor 0 .* float32 cannot hold"),
        (lambda: practised(unit=1e-50), "sensor 0 .* float32 cannot hold"),
        (lambda: practised(offset=1e9), "sensor 0 .* float32 cannot resolve; subtract its offset"),
        (lambda: practised(reward=1e50), "rewards reach 1e.50"),
        (lambda: practised(reward=1e-50), "rewards reach 1e-50"),
        (lambda: Agent(2, spaces.Box(0, 1e50, (1,), np.float64)), "actions .* float32 cannot hold"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(tmp_path, make, message):
    agent = make()
    agent.save(tmp_path / "agent.npz")
    for given in (agent, tmp_path / "agent.npz"):
        with pytest.raises(ValueError, match=message):
            export_c(given, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_float64_takes_those_scales_and_float32_a_remembered_glitch(tmp_path):
    wide, glitched = practised(offset=1e59, unit=1e50, reward=1e-50, dtype="float64"), practised()
    glitched.step([1e300, 0, 0], -1e300)
    for name, agent, obs in (("wide", wide, wide.centers[3]), ("glitched", glitched, [1, 0, 0])):
        device = Device(agent, tmp_path / name, "-O0")
        assert device.step(obs, 0) == agent.step(obs, 0)
        np.testing.assert_allclose(device.q_values(obs), agent.q_values(obs), rtol=1e-4)


@pytest.mark.parametrize(
    "prefix",
    [
        "",
        "2x",
        "a-b",
        "a b",
        "../a",
        "a\n",
        "é",
        "_a",
        "a_",
        "a__b",
        "x" * 65,
        "int",
        "class",
        "math",
        "Time",
        "va",
        None,
    ],
)
def test_a_bad_prefix_is_refused(tmp_path, prefix):
    with pytest.raises(ValueError, match="prefix"):
        export_c(Agent(1, 1), tmp_path, prefix=prefix)
    assert not contents(tmp_path)


def test_no_prefix_can_turn_a_public_name_into_a_private_one(tmp_path):
    export_c(practised(), tmp_path)
    code = "".join(path.read_text() for path in tmp_path.glob("oaktd*"))
    words = set(re.findall(r"\w+", re.sub(r"/\*.*?\*/", "", code, flags=re.DOTALL)))
    public = {word for word in words if word.lower().startswith("oaktd_")}
    endings = tuple(word[len("oaktd") :] for word in public)
    assert "_step" in endings and not [word for word in words - public if word.endswith(endings)]


def test_other_peoples_files_are_left_alone(tmp_path):
    export_c(practised(), tmp_path)
    export_c(Agent(1, 1), tmp_path)  # its own it overwrites
    assert "#define OAKTD_SENSORS 1\n" in (tmp_path / "oaktd.h").read_text()
    with pytest.raises(ValueError, match="clashes with 'oaktd'"):
        export_c(practised(), tmp_path, prefix="Oaktd")
    (tmp_path / "CMakeLists.txt").write_text("project(mine)\n")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=r"CMakeLists\.txt is not from an earlier export"):
        export_c(practised(), tmp_path)
    assert contents(tmp_path) == before


def test_a_write_that_fails_changes_nothing(tmp_path):
    agent, limits = practised(), resource.getrlimit(resource.RLIMIT_FSIZE)
    export_c(Agent(1, 1), tmp_path)
    before = contents(tmp_path)
    for out in (tmp_path, tmp_path / "new/deep"):
        with pytest.raises(OSError, match="too large") as raised:
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))  # room for the header, not the source
            try:
                export_c(agent, out)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert raised.value.filename == os.fspath(out)
    assert contents(tmp_path) == before


def test_importing_it_is_light():
    heavy = "{'gymnasium', 'tyro', 'oaktd_fast.export.translator'}"
    subprocess.run(
        [sys.executable, "-c", f"import sys, oaktd_fast.export; assert not {heavy} & set(sys.modules)"], check=True
    )
