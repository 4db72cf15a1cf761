"""The exported C on each processor: it learns, and it fits."""

import platform
import re
import subprocess

import gymnasium as gym
import numpy as np
import pytest
from exported import PROGRAMS, STRICT, TARGETS, Device, link_alone, need, run

from oaktd_fast import Agent, Config, evaluate, train
from oaktd_fast.export import export_c, load_dump

SOLVED = 475


def cartpole(dtype="float32", steps=0):
    env = gym.make("CartPole-v1")
    agent = Agent(env.observation_space, env.action_space, Config(dtype=dtype))
    train(agent, env, steps, seed=0)
    return agent


def build_learner(folder, *compiler):
    export_c(cartpole(), folder)
    run(*compiler, *STRICT, "-O2", "-I.", PROGRAMS / "cartpole.c", "oaktd.c", "-o", "learner", "-lm", cwd=folder)
    return folder / "learner"


def score(folder, episodes):
    """What the device learnt, judged on Gymnasium's own CartPole."""
    agent = load_dump(folder / "state.bin")
    mean = evaluate(agent, gym.make("CartPole-v1"), episodes, seed=1).mean()
    print(f"{agent.steps} steps, return {mean:.1f}")
    return mean


def test_it_learns_cartpole_on_the_host(tmp_path):
    learner, scores = build_learner(tmp_path, "gcc"), []
    for seed in range(5):
        run(learner, seed, cwd=tmp_path)
        scores.append(score(tmp_path, 20))
    assert np.median(scores) >= SOLVED


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.slow
def test_it_learns_cartpole_under_emulation(tmp_path, target):
    compiler, emulator = TARGETS[target]
    need(compiler[0], emulator[0])
    run(*emulator, build_learner(tmp_path, *compiler, "-DSTOP_EARLY"), cwd=tmp_path)
    assert score(tmp_path, 100) >= SOLVED


@pytest.fixture(scope="module")
def full():
    agents = {dtype: cartpole(dtype, 20_000) for dtype in ("float32", "float64")}
    assert all(len(agent.centers) == agent.config.capacity for agent in agents.values())
    return agents


@pytest.mark.parametrize("frozen", [False, True], ids=["learning", "frozen"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.slow
def test_it_fits_a_cortex_m4f_as_the_command_says(full, tmp_path, dtype, frozen):
    said = export_c(full[dtype], tmp_path, frozen=frozen)
    sizes, symbols = link_alone(tmp_path)
    print(sizes, said)
    assert said.ram - 40 <= sizes["agent"] <= said.ram  # pointers are smaller here
    assert abs(sizes["data"] - said.data) <= 400
    assert 0.7 * said.code <= sizes["code"] <= said.code
    assert not re.search(r"alloc|sbrk", symbols)
    doubles = re.findall(r"__aeabi_(?:c?d\w+|\w+2d)\b", symbols)  # this FPU does double only through these
    assert bool(doubles) == (dtype == "float64"), doubles
    if dtype == "float32":
        assert sizes["static"] + sizes["stack"] < (4_000 if frozen else 64_000)
        assert sizes["code"] <= 24_000


@pytest.mark.slow
def test_a_big_endian_processor_reads_and_writes_the_same_dumps(tmp_path):
    need("aarch64-linux-gnu-gcc", "qemu-aarch64_be-static")
    device = Device(cartpole(steps=200), tmp_path)
    first = device.dump()
    for obs in np.random.default_rng(0).normal(size=(50, 4)) * 0.05:
        device.step(obs, 1)
    (tmp_path / "later.bin").write_bytes(device.dump())
    (tmp_path / "gnu").mkdir()
    (tmp_path / "gnu/stubs-lp64_be.h").touch()  # which the little-endian C library's headers ask for
    flags = ["-mbig-endian", "-O1", "-static", "-nostdlib", "-ffunction-sections", "-Wl,--gc-sections", "-I."]
    flags += ["-fno-stack-protector", "-U_FORTIFY_SOURCE", f"-DEXPECTED_STEPS={device.state()['steps']}"]
    run("aarch64-linux-gnu-gcc", *flags, PROGRAMS / "big_endian.c", "oaktd.c", "-o", "big", cwd=tmp_path)
    with open(tmp_path / "later.bin") as later:
        output = subprocess.check_output(["qemu-aarch64_be-static", tmp_path / "big"], stdin=later)
    assert output == first + device.dump()


@pytest.mark.parametrize(
    ("compiler", "signs"),
    [
        (["gcc", "-mavx2"], [r"vmulps.*%ymm", r"vminps.*%ymm", r"vpslld\s+\$23.*%ymm"]),
        (["clang", "-mavx2"], [r"vmulps.*%ymm", r"vminps.*%ymm", r"vpslld\s+\$23.*%ymm"]),
        (["aarch64-linux-gnu-gcc"], [r"fmul\s+v\d+\.4s", r"fcmgt\s+v\d+\.4s", r"shl\s+v\d+\.4s, v\d+\.4s, 23"]),
    ],
    ids=["gcc", "clang", "aarch64"],
)
@pytest.mark.slow
def test_the_c_vectorises_without_fast_math(tmp_path, compiler, signs):
    if "-mavx2" in compiler and platform.machine() != "x86_64":
        pytest.skip("the host is not x86-64")
    export_c(cartpole(), tmp_path)
    assembly = run(*compiler, "-std=c99", "-O3", "-S", "-o-", tmp_path / "oaktd.c")
    assert [sign for sign in signs if not re.search(sign, assembly)] == []
