"""The way back: dumps, restoring them on the device, and loading them in Python."""

import ctypes
import struct

import numpy as np
import pytest
from exported import Device, sealed

from oaktd_fast import Agent, Config
from oaktd_fast.cli import main
from oaktd_fast.export import load_dump
from oaktd_fast.storage.migrations import VERSION

CALLBACK = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_void_p, ctypes.c_size_t)


def small(**settings):
    return Agent(2, 3, Config(**{"capacity": 12, **settings}))


def drive(learner, steps, seed=0):
    readings = np.random.default_rng(seed).normal(size=(steps, 2)).astype(np.float32)
    return [learner.step(obs, obs[0]) for obs in readings]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Device(small(), tmp_path_factory.mktemp("device"), "-O0")


@pytest.fixture
def device(built):
    built.call("init")
    built.start([0, 0])
    drive(built, 200)
    return built


def test_a_restored_device_goes_on_bit_for_bit(device):
    dump = device.dump()
    expected = drive(device, 200, seed=1), device.dump()
    device.struct[:] = -1  # as RAM may be after a power cut
    assert device.restore(dump + b"\xff" * 100) == 0
    assert (drive(device, 200, seed=1), device.dump()) == expected


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_python_goes_on_from_a_dump_and_exports_it_again(tmp_path, dtype):
    first = small(dtype=dtype)
    first._buffer["hat_slope"] = 3.0  # as in a checkpoint from a release with other constants
    device = Device(first, tmp_path / "first", "-O0")
    device.start([0, 0])
    drive(device, 200)
    agent = load_dump(device.dump())
    assert agent.config == first.config and agent._buffer["hat_slope"] == 3.0
    assert Device(agent, tmp_path / "second", "-O0").dump() == device.dump()
    assert drive(agent, 20, seed=1) == drive(device, 20, seed=1)


def test_the_command_writes_a_checkpoint_that_loads_and_plots(device, tmp_path, capsys):
    dump, out = tmp_path / "dump.bin", tmp_path / "back.npz"
    dump.write_bytes(device.dump() + b"\xff" * 1_000)
    assert main(["import", str(dump), "--out", str(out)]) == 0
    np.testing.assert_allclose(Agent.load(out).q_values([1, 0]), device.q_values([1, 0]), atol=1e-4)
    assert main(["plot", str(out), "--out", str(tmp_path)]) == 0
    assert (tmp_path / "back.png").read_bytes().startswith(b"\x89PNG")
    kept = dump.read_bytes(), out.read_bytes()
    capsys.readouterr()
    assert main(["import", str(dump), "--out", str(dump)]) == main(["import", str(out), "--out", str(dump)]) == 2
    assert "is not a dump" in capsys.readouterr().err
    assert (dump.read_bytes(), out.read_bytes()) == kept


def test_damage_anywhere_is_refused_on_both_sides(device):
    dump = device.dump()
    drive(device, 5)
    before = device.struct.tobytes()
    for at in [*range(24), *range(24, len(dump), 13), len(dump) - 1]:
        for bad in (dump[:at], dump[:at] + bytes([dump[at] ^ 1 << at % 8]) + dump[at + 1 :]):
            part = "NOT_A_DUMP" if at < 8 else "OTHER_VERSION" if at < 12 else "OTHER_CONTROLLER"
            if at == 8 and len(bad) == len(dump) and 1 <= bad[8] <= VERSION:
                part = "DAMAGED_DUMP"  # it names an earlier version, so only the checksum tells
            status = "IO_FAILED" if len(bad) < len(dump) else part if at < 16 else "DAMAGED_DUMP"
            assert device.restore(bad) == device.status[status]
            with pytest.raises(ValueError, match=r"not a dump|truncated|damaged"):
                load_dump(bad)
    assert device.restore(b"\xff" * len(dump)) == device.status["NOT_A_DUMP"]
    assert device.struct.tobytes() == before


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("n", 13), ("n", -1), ("n", 2**32), ("action", 3), ("action", -2), ("slot", 2), ("steps", -1)),
        *(("learning", 2), ("radius", 0), ("reward_unit", -1), ("theta", np.nan), ("low", np.inf)),
    ],
)
def test_impossible_numbers_under_a_good_checksum_are_refused(device, name, value):
    before, state = device.dump(), device.state()
    assert device.encode(state) == before
    state[name] = value
    assert device.restore(device.encode(state)) == device.status["DAMAGED_DUMP"]
    assert device.dump() == before
    with pytest.raises(ValueError, match=f"damaged or altered: {name} is"):
        load_dump(device.encode(state))


def test_another_version_is_named(device):
    dump = device.dump()
    newer = sealed(dump[:8] + struct.pack("<I", VERSION + 1) + dump[12:-4])
    assert device.restore(newer) == device.status["OTHER_VERSION"]
    with pytest.raises(ValueError, match=f"dump version {VERSION + 1}"):
        load_dump(newer)


@pytest.mark.parametrize(("settings", "prefix"), [({"gamma": 0.5}, "oaktd"), ({"capacity": 5}, "oaktd"), ({}, "other")])
def test_another_controllers_dump_is_refused(device, tmp_path, settings, prefix):
    other, before = Device(small(**settings), tmp_path, "-O0", prefix=prefix), device.dump()
    assert device.restore(other.dump()) == other.restore(before) == device.status["OTHER_CONTROLLER"]
    assert device.dump() == before


def test_writes_come_in_order_in_small_pieces_and_stop_at_a_failure(device):
    pieces, limit = [], np.inf

    @CALLBACK
    def write(context, offset, address, size):
        pieces.append((offset, ctypes.string_at(address, size)))
        return len(pieces) < limit

    assert device.call("dump_to", write, None) == 0
    dump = device.dump()
    assert pieces == [(at, dump[at : at + 64]) for at in range(0, len(dump), 64)]
    for limit in (1, 7, len(pieces)):
        pieces.clear()
        assert device.call("dump_to", write, None) == device.status["IO_FAILED"]
        assert len(pieces) == limit
    short = np.zeros(len(dump) - 1, np.uint8)
    assert device.call("dump", short, ctypes.c_size_t(short.size)) == device.status["IO_FAILED"]
    assert not short.any()


@pytest.mark.parametrize("fault", ["fails", "lies"])
@pytest.mark.parametrize("reading", [1, 2, None])
def test_storage_that_goes_wrong_never_leaves_half_an_agent(device, reading, fault):
    dump, passes = device.dump(), 0
    device.call("init")
    initial = device.dump()
    device.start([1, 1])
    before = device.dump()

    @CALLBACK
    def read(context, offset, address, size):
        nonlocal passes
        passes += offset == 0
        wrong = passes == reading and offset + size == len(dump)
        ctypes.memmove(address, bytes(size) if wrong else dump[offset : offset + size], size)
        return not (wrong and fault == "fails")

    status = device.call("restore_from", read, None)
    refusal = "IO_FAILED" if fault == "fails" else "DAMAGED_DUMP"
    name, state = {None: ("OK", dump), 2: ("INTERRUPTED", initial)}.get(reading, (refusal, before))
    assert (status, device.dump()) == (device.status[name], state)


def test_the_device_rehearses_as_python_does_and_its_dump_holds_the_memory(built, tmp_path):
    agent = small(dtype="float64", memory=50)
    device = Device(agent, tmp_path, "-O0")
    assert device.rehearse(5) == device.rehearse(-5) == 0
    assert device.start([0, 0]) == agent.start([0, 0]) and drive(device, 80) == drive(agent, 80)
    copy, before = load_dump(device.dump()), agent.theta
    assert device.rehearse(200) == agent.rehearse(200) == copy.rehearse(200) == 200
    assert np.abs(agent.theta - before).max() > 1e-3
    for theta in (copy.theta, load_dump(device.dump()).theta):
        np.testing.assert_allclose(theta, agent.theta, atol=1e-9)
    assert not hasattr(built.library, "oaktd_rehearse") and "past_rewards" not in built.record.names
