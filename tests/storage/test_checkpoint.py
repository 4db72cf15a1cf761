import copy
import hashlib
import io
import json
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from driving import drive, python, state, trained

from oaktd_fast import Agent, Config, ValueAgent
from oaktd_fast.storage import checkpoint


@pytest.fixture
def path(agent, tmp_path):
    agent.save(tmp_path / "agent.npz")
    return tmp_path / "agent.npz"


def test_a_new_process_resumes_in_mid_episode_bit_for_bit(agent, path):
    code = """if True:
        import sys, driving, oaktd_fast
        agent = oaktd_fast.Agent.load(sys.argv[1])
        print(driving.drive(agent, 500, 9))
        agent.save(sys.argv[1])"""
    assert json.loads(python("-c", code, path).stdout) == drive(agent, 500, 9)
    agent.save(path.with_name("unbroken"))
    assert path.read_bytes() == path.with_name("unbroken").read_bytes()


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
@pytest.mark.parametrize("steps", [0, 1, 2, 300])
def test_a_copy_continues_alike_and_apart(clone, steps):
    agent = trained(steps)
    agent.imitating = True
    twin, before = clone(agent), state(agent)
    actions = drive(twin, 200, 1)
    assert state(agent) == before
    assert drive(agent, 200, 1) == actions
    assert (state(twin), twin.config, twin.imitating) == (state(agent), agent.config, True)


def test_numpy_reads_the_file_without_pickle(agent, path):
    with np.load(path, allow_pickle=False) as archive:
        header = json.loads(archive["header"].tobytes())
        assert (header["version"], header["config"]["capacity"]) == (checkpoint.VERSION, 16)
        for name, view in agent._buffer.saved().items():
            assert np.array_equal(archive[name], view)


def test_a_change_to_any_byte_is_refused(path):
    data = path.read_bytes()
    for position in range(len(data)):
        changed = bytearray(data)
        changed[position] ^= 1 << position % 8
        with pytest.raises(ValueError, match=r"altered|damaged"):
            checkpoint.decode(io.BytesIO(changed), "file")


def test_a_file_cut_anywhere_is_called_truncated(path):
    data = path.read_bytes()
    for size in {*range(60), *range(0, len(data), 41), *range(len(data) - 200, len(data))}:
        with pytest.raises(ValueError, match="truncated"):
            checkpoint.decode(io.BytesIO(data[:size]), "file")


def refusal(path, kind=Agent):
    """The message with which loading fails. It must name the file and take little memory."""
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=path.name) as caught:
            kind.load(path)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
    return str(caught.value).replace(str(path), "")


def rewrite(path, header=None, **arrays):
    """Change a checkpoint and give it a true checksum. None removes an array."""
    old_header, old_arrays = checkpoint.decode(io.BytesIO(path.read_bytes()), "file")
    arrays = {name: np.asarray(array) for name, array in (old_arrays | arrays).items() if array is not None}
    path.write_bytes(checkpoint.encode(old_header | (header or {}), arrays))


def replace_entry(path, name, contents, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        entries, comment = {entry: archive.read(entry) for entry in archive.namelist()}, archive.comment
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.comment = comment
        for entry, data in (entries | {name: contents}).items():
            archive.writestr(entry, data)
    body = path.read_bytes()[:-64]
    path.write_bytes(body + hashlib.sha256(body).hexdigest().encode())


def test_foreign_files_are_named(path):
    for contents in (b"step,return\n", pickle.dumps({"theta": 1}), np.random.default_rng(0).bytes(5000)):
        path.write_bytes(contents)
        assert "not an oaktd checkpoint" in refusal(path)
    for arrays in ({"theta": np.zeros(3)}, {"header": np.arange(9.0)}, {"header": np.frombuffer(b"[1]", np.uint8)}):
        np.savez(path, **arrays)
        assert "not an oaktd checkpoint" in refusal(path)


def test_a_file_edited_with_numpy_or_added_to_is_called_altered(path):
    data = path.read_bytes()
    with np.load(io.BytesIO(data)) as archive:
        np.savez(path, **archive)
    assert "altered" in refusal(path)
    path.write_bytes(data + b"\n")
    assert "altered" in refusal(path)


def test_a_newer_file_is_named(path):
    rewrite(path, {"version": checkpoint.VERSION + 1}, unheard_of=1)
    assert "newer" in refusal(path)


def test_the_other_kind_of_agent_is_named(path):
    assert "use Agent.load" in refusal(path, ValueAgent)


def test_a_huge_file_is_called_oversized(path):
    with open(path, "r+b") as file:
        file.truncate(checkpoint.MAX_FILE_BYTES + 1)  # sparse
    assert "oversized" in refusal(path)


def test_a_file_that_unpacks_to_far_more_is_called_oversized(path):
    replace_entry(path, "theta.npy", bytes(20 << 20), zipfile.ZIP_DEFLATED)
    assert "oversized" in refusal(path)


@pytest.mark.parametrize("name", ["header.npy", "theta.npy"])
@pytest.mark.parametrize("shape", [(1 << 28,), (1 << 40, 1 << 40), (-(1 << 36), (1 << 28) - 1)])
def test_an_array_that_claims_far_more_is_called_oversized(path, name, shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": shape})
    replace_entry(path, name, file.getvalue())
    assert "oversized" in refusal(path)


def test_a_pickled_array_is_never_unpickled(path):
    np.save(file := io.BytesIO(), np.array([print], object))
    replace_entry(path, "theta.npy", file.getvalue())
    assert "allow_pickle" in refusal(path)


@pytest.mark.parametrize(
    "header",
    [
        {"version": "1"},
        {"version": 0},
        {"config": {"capacity": 65536}},
        {"config": {"capacity": 10**12}},
        {"config": {"colour": 1}},
        {"config": [1]},
        {"observation_space": {"type": "box", "shape": [10**9]}},
        {"observation_space": {"type": "box", "shape": [-1, -3]}},
        {"observation_space": {"type": "tuple"}},
        {"observation_space": None},
        {"observation_space": {"type": "discrete", "n": 3, "start": [[]]}},
        {"observation_space": {"type": "dict", "keys": [[]], "parts": [{"type": "box", "shape": [3]}]}},
        {"observation_space": {"type": "x", "parts": [{"type": "box", "shape": [3]}]}},
        {"action_space": {"type": "discrete", "n": 10**12, "start": 0}},
        {"action_space": "3"},
    ],
    ids=str,
)
def test_a_header_that_does_not_fit_is_refused(path, header):
    rewrite(path, header)
    assert "altered" in refusal(path)


def test_each_array_is_checked(agent, path):
    intact = path.read_bytes()
    for name, view in agent._buffer.saved().items():
        wrong = [None, view[..., None], np.zeros_like(view, np.int16)]
        if view.dtype.kind == "f" and view.size:
            wrong.append(np.full_like(view, np.nan))
        header, arrays = checkpoint.decode(io.BytesIO(intact), "file")
        for array in wrong:
            changed = {key: value for key, value in (arrays | {name: array}).items() if value is not None}
            with pytest.raises(ValueError, match=f"altered.* {name}"):
                Agent._from_parts(header, changed, "file")


@pytest.mark.parametrize("arrays", [{"n": 17}, {"n": -1}, {"action": 3}, {"slot": 2}], ids=str)
def test_an_index_out_of_range_is_refused(path, arrays):
    rewrite(path, **arrays)
    assert "outside" in refusal(path)


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        Agent.load(tmp_path / "none.npz")


@pytest.mark.parametrize("config", [Config(capacity=16), Config.paper(capacity=16, dictionary="ald")])
def test_a_snapshot_has_the_bytes_that_save_writes(config):
    agent = trained(5, config)
    snapshot = checkpoint.Snapshot(agent._header(), agent._buffer.saved())
    for seed in range(3):
        drive(agent, 50, seed)
        snapshot.take()
        expected = agent._encode()
        drive(agent, 5, seed)
        assert snapshot.seal() == expected
