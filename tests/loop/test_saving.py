"""Atomic writes, and saving in the background."""

import errno
import os
import threading

import pytest
from driving import drive, python, state

from oaktd_fast import Agent
from oaktd_fast import saver as saver_module
from oaktd_fast.saver import Saver
from oaktd_fast.storage import atomic, checkpoint

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, modes and links")

# Each child is killed at another line of the save, counting back from its last to before the write.
KILLS = """if True:
    import os, signal, sys
    from pathlib import Path
    import driving
    from oaktd_fast import Agent

    path, agent = Path(sys.argv[1]), driving.trained()

    def save(fatal_line):
        lines = 0
        def trace(frame, event, _):
            nonlocal lines
            lines += event == "line"
            if lines == fatal_line:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace if "oaktd_fast" in frame.f_code.co_filename else None
        sys.settrace(trace)
        agent.save(path)
        sys.settrace(None)
        return lines

    save(-1)
    lines, on_disk, outcomes = save(-1), driving.state(agent), []
    for kill in range(100):
        driving.drive(agent, 3, kill)
        if (child := os.fork()) == 0:
            save(lines - kill % 50)
            os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        loaded, left = driving.state(Agent.load(path)), len(os.listdir(path.parent)) - 1
        assert loaded in (on_disk, driving.state(agent)) and left <= 1
        outcomes.append("new" if loaded != on_disk else "partial" if left else "old")
        on_disk = loaded
    print(*sorted(set(outcomes)))"""


@posix
@pytest.mark.slow
def test_100_kills_during_saves_lose_no_checkpoint_and_leave_no_pile(tmp_path):
    assert python("-c", KILLS, tmp_path / "agent.npz").stdout.split() == ["new", "old", "partial"]


def disk_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_failed_write_keeps_the_old_file_and_names_it(tmp_path, monkeypatch):
    (path := tmp_path / "file").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space") as caught:
        atomic.write_atomically(path, b"new")
    assert (caught.value.filename, path.read_bytes(), os.listdir(tmp_path)) == (str(path), b"old", ["file"])


@posix
def test_the_data_is_flushed_before_the_rename_and_the_directory_after(tmp_path, monkeypatch):
    path, flushes = tmp_path / "file", []
    monkeypatch.setattr(os, "fsync", lambda fd: flushes.append((os.fstat(fd), path.exists())))
    atomic.write_atomically(path, b"data")
    assert [(s.st_ino, renamed) for s, renamed in flushes] == [
        (path.stat().st_ino, False),
        (tmp_path.stat().st_ino, True),
    ]
    assert flushes[0][0].st_size == 4


@posix
def test_a_write_survives_another_process_sweeping_its_partial_file(tmp_path, monkeypatch):
    (tmp_path / ".other.partial").touch()
    monkeypatch.setattr(os, "fsync", lambda _: atomic._sweep(tmp_path, -1))  # which acts once
    atomic.write_atomically(tmp_path / "file", b"data")
    assert (tmp_path / "file").read_bytes() == b"data"
    assert sorted(os.listdir(tmp_path)) == [".other.partial", "file"]


@posix
def test_links_and_modes_are_kept_and_special_files_are_not_replaced(tmp_path):
    (real := tmp_path / ("x" * 255)).touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    atomic.write_atomically(link, b"data")
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (True, b"data", 0o600)
    os.mkfifo(tmp_path / "pipe")
    for special in (tmp_path / "pipe", tmp_path):
        with pytest.raises(OSError, match="Not a regular file"):
            atomic.write_atomically(special, b"data")


def test_a_slow_disk_never_blocks_and_gets_the_latest_copy(agent, tmp_path, monkeypatch):
    writing, release, written = threading.Event(), threading.Event(), []

    def slow_write(path, data):
        writing.set()
        assert release.wait(60)
        atomic.write_atomically(path, data)
        written.append(state(Agent.load(path)))

    monkeypatch.setattr(saver_module, "write_atomically", slow_write)
    with Saver(agent, tmp_path / "agent.npz") as saver:
        copies = []
        for seed in range(4):
            saver.save()
            copies.append(state(agent))
            assert writing.wait(60)
            drive(agent, 10, seed)
        assert not written
        release.set()
    assert written == [copies[0], copies[-1]]
    with pytest.raises(ValueError, match="closed"):
        saver.save()


def test_errors_surface_and_saving_goes_on(agent, tmp_path, monkeypatch, caplog):
    with pytest.raises(FileNotFoundError):
        Saver(agent, tmp_path / "none" / "agent.npz")
    saver = Saver(agent, tmp_path / "agent.npz")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", disk_full)
        saver.save()
        with pytest.raises(OSError, match="No space"):
            saver.wait()
        assert "No space" in caplog.text
        saver.save()
        saver._worker.finish()  # let that write fail
    drive(agent, 10, 1)
    with pytest.raises(OSError, match="No space"):
        saver.save()
    saver.close()
    assert state(Agent.load(tmp_path / "agent.npz")) == state(agent)


def test_a_copy_cut_short_is_never_written(agent, tmp_path, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), Saver(agent, tmp_path / "agent.npz") as saver:
        monkeypatch.setattr(checkpoint.Snapshot, "take", interrupted)
        saver.save()
    assert not os.listdir(tmp_path)
