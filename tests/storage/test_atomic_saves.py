"""A save that is interrupted, made by another user, or made on macOS."""

import errno
import gc
import itertools
import os
import sys

import pytest
from driving import drive, state

from oaktd_fast import Agent
from oaktd_fast.storage import atomic


def interrupted_at(line, call):
    """Run `call`, with Ctrl-C on its first arrival at its `line`th distinct line, in any module. Return if it came."""
    seen = set()

    def trace(frame, event, _):
        if event == "line" and (place := (frame.f_code, frame.f_lineno)) not in seen:
            seen.add(place)
            if len(seen) == line:
                raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    gc.disable()  # or the finalizers of other tests' garbage run here, and Python drops what is raised in those
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
        gc.enable()
    assert len(seen) < line, "Ctrl-C was swallowed"
    return False


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_anywhere_in_a_save_stays_ctrl_c_and_leaves_a_whole_file(agent, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    agent.save(path := tmp_path / "agent.npz")
    old = path.read_bytes()
    drive(agent, 5, 1)
    agent.save(path)
    new, before, outcomes = path.read_bytes(), state(agent), set()
    for line in itertools.count(1):
        path.write_bytes(old)
        if not interrupted_at(line, lambda: agent.save(path)):
            break
        outcomes.add(path.read_bytes())
    assert outcomes == {old, new}
    assert state(agent) == state(Agent.load(path)) == before


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away")
def test_root_keeps_a_users_file_the_users(agent, tmp_path):
    (path := tmp_path / "agent.npz").touch(0o600)
    os.chown(path, 1234, 5678)
    os.utime(path, (0, 0))
    agent.save(path)
    after = path.stat()
    assert (after.st_uid, after.st_gid, after.st_mode & 0o777) == (1234, 5678, 0o600)
    assert after.st_mtime > 0


@pytest.mark.skipif(os.name != "posix", reason="needs fcntl")
@pytest.mark.parametrize("supported", [True, False])
def test_macos_is_asked_to_empty_the_drives_cache(tmp_path, monkeypatch, supported):
    import fcntl

    calls = []

    def full(descriptor, command):
        calls.append(command)
        if not supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")

    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
        patch.setattr(fcntl, "fcntl", full)
        patch.setattr(os, "fsync", lambda _: calls.append("plain"))
        atomic.write_atomically(tmp_path / "file", b"data")
    assert calls == (["full"] if supported else ["full", "plain"]) * 2  # the file, and then its directory
