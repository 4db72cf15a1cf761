"""Recording a loop, and reading the record back."""

import csv
import errno
import os
import signal
import subprocess
import sys
import threading
import time

import gymnasium
import numpy as np
import pytest
from driving import OBS, environment

from oaktd_fast import Agent, Regulator
from oaktd_fast.logs.log import read_log
from oaktd_fast.loop import recorder
from oaktd_fast.loop.drivers import Driver
from oaktd_fast.loop.recorder import Recorder
from oaktd_fast.realtime import Reading, Runner, Sample

AGENT = 1.0


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


def test_each_tick_has_a_row_and_a_later_run_adds_to_them(agent, tmp_path):
    obs, written = OBS.copy(), []
    readings = [(obs, 0.5), Reading([1, 2, 3], -2, applied=1), ([1.0, np.nan, 3.0], 1.0), None, (OBS, 1.0, True)]

    def write(action):
        written.append(action)
        obs[:] = 9  # as a driver that reuses its buffer does

    began = time.time()
    Runner(agent, 1e-4, iter(readings).__next__, write, 0, record=tmp_path / "loop.csv").run(5)
    with open(tmp_path / "loop.csv", "a") as file:
        file.write("17000,0.2")  # as after a power cut
    Runner(agent, 1e-4, lambda: None, write, "off", record=tmp_path / "loop.csv").run(1)
    rows = rows_of(tmp_path / "loop.csv")
    assert [list(row.values())[1:-3] for row in rows] == [
        ["0.25", "-0.5", "0.75", "0.5", str(written[0]), "", "agent", ""],
        ["1", "2", "3", "-2", str(written[1]), "1", "agent", ""],
        ["1", "", "3", "1", "0", "", "fallback", "observation has nan at sensor 1; it must be finite"],
        ["", "", "", "", "0", "", "fallback", "read gave no reading"],
        ["0.25", "-0.5", "0.75", "1", "0", "", "fallback", ""],
        ["", "", "", "", "", "", "fallback", "read gave no reading"],
    ]
    assert all(began - 0.1 < float(row["time (s)"]) < time.time() for row in rows)
    assert all(0 < int(row["compute (ns)"]) < int(row["cycle (ns)"]) for row in rows)


def test_a_regulators_record_has_its_names_and_reads_back_as_a_log(tmp_path):
    regulator, written = Regulator(0, 100, 60, sensors=1), []
    regulator.names = {"measured": "T (°C)", "applied": "=Power, net", "sensors": "Flow"}
    readings = [Sample(20.5, 50, [3.0], baseline=7), Sample(21, 50, 4, applied=6.5), (22.0, 50, [5]), (np.inf, 50, [6])]
    Runner(regulator, 1e-4, iter(readings).__next__, written.append, 0, record=tmp_path / "loop.csv").run(4)
    rows, outputs = rows_of(tmp_path / "loop.csv"), [f"{output:.10g}" for output in written]
    assert list(rows[0])[1:6] == ["T (°C)", "setpoint for T (°C)", "Flow", "'=Power, net", "baseline for =Power, net"]
    assert [list(row.values())[1:8] for row in rows] == [
        ["20.5", "50", "3", outputs[0], "7", "", "baseline"],
        ["21", "50", "4", outputs[1], "", "6.5", "starting"],
        ["22", "50", "5", outputs[2], "", "", "starting"],
        ["", "50", "6", "0", "", "", "fallback"],
    ]
    pytest.importorskip("duckdb")
    ((measured, applied, sensors),) = read_log(tmp_path / "loop.csv", ["T"], ["=Power, net"], ["flow"], "").stretches
    assert np.c_[measured, applied, sensors] == pytest.approx(np.c_[[20.5, 21, 22], [6.5, *written[1:3]], [3, 4, 5]])


def test_any_space_is_recorded_flat(tmp_path):
    spaces = gymnasium.spaces
    agent = Agent(spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(-1, 1, (1,))), spaces.Box(-1, 1, (2,)))
    written = []
    Runner(agent, 1e-4, lambda: ({"a": 1, "b": [0.5]}, 0.0), written.append, [0, 0], record=tmp_path / "a.csv").run(1)
    (row,) = rows_of(tmp_path / "a.csv")
    assert [float(x) for x in list(row.values())[1:7]] == [0, 1, 0.5, 0, *written[0]]


def test_numbers_keep_ten_digits_around_the_ring(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "RING_BYTES", 4000)
    rng = np.random.default_rng(0)
    numbers = np.r_[
        rng.normal(size=3000) * 10.0 ** rng.integers(-12, 15, 3000), 0, 1e10, 1e-5, 1 - 1e-12, -1e308, 1e-99
    ]
    with Recorder(tmp_path / "a.csv", ["a", "b"], Driver.STATUS, Driver.STATES) as record:
        for n, pair in enumerate(numbers.reshape(-1, 2).tolist()):
            record.add((*pair, AGENT), None if n % 7 else f'={n}, "so"\n', n * 1000, n, 2**62, 0)
            if n % 50 == 0:
                record.flush()
    rows = rows_of(tmp_path / "a.csv")
    assert [float(row[name]) for row in rows for name in "ab"] == pytest.approx(numbers, rel=6e-10, abs=0)
    assert [row["fault"] for row in rows] == ["" if n % 7 else f"'={n}; 'so' " for n in range(len(rows))]
    assert set(np.diff([int(row["time (s)"].replace(".", "")) for row in rows])) == {1}


def test_names_stay_text(tmp_path):
    with Recorder(tmp_path / "a.csv", ["=1+1", 'a,"b"', "T (°C)"], Driver.STATUS, Driver.STATES):
        pass
    assert (tmp_path / "a.csv").read_text("utf-8").startswith('time (s),\'=1+1,"a,""b""",T (°C),in charge,')


def test_a_stalled_or_full_disk_costs_rows_and_never_ticks(agent, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(recorder, "RING_BYTES", 100 * 8 * 11)
    release, append, ticks = threading.Event(), Recorder._append, iter(range(10**6))

    def stalled(self, text):
        assert not text or release.wait(60)
        append(self, text)

    def read():
        if next(ticks) == 299:
            release.set()
        return OBS, 1.0

    def full(self, text):
        append(self, text[:50])
        if text:
            raise OSError(errno.ENOSPC, "No space left on device")

    runner = Runner(agent, 1e-6, read, id, 0, record=tmp_path / "a.csv")
    monkeypatch.setattr(Recorder, "_append", stalled)
    lost = runner.run(300).unrecorded
    kept = rows_of(tmp_path / "a.csv")
    assert (len(kept) + lost, lost > 150) == (300, True)
    monkeypatch.setattr(Recorder, "_append", full)
    assert f"{lost + 50} ticks unrecorded" in str(runner.run(50))
    assert (rows_of(tmp_path / "a.csv"), caplog.text.count("No space")) == (kept, 1)


def test_another_file_is_never_overwritten(agent, tmp_path):
    (path := tmp_path / "a.csv").write_text("my,data\n1,2")
    written = []
    with pytest.raises(ValueError, match="not a record of these signals"):
        Runner(agent, 1e-4, lambda: (OBS, 1.0), written.append, 0, record=path).run(1)
    assert (path.read_text(), written) == ("my,data\n1,2", [0])
    with pytest.raises(ValueError, match="each its own file"):
        Runner(agent, 1e-4, id, id, 0, record=path, checkpoint=path)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_record_can_be_drawn_while_it_grows_and_read_after_a_kill(tmp_path):
    pytest.importorskip("duckdb")
    from oaktd_fast.cli import main

    code = "from driving import *; from oaktd_fast.realtime import Runner; "
    code += "Runner(trained(), 2e-3, lambda: (OBS, 1.0), id, 0, record='loop.csv').run(60_000)"
    path = tmp_path / "loop.csv"
    with subprocess.Popen([sys.executable, "-c", code], env=environment(), cwd=tmp_path) as child:
        try:
            while child.poll() is None and (not path.exists() or path.stat().st_size < 2000):
                time.sleep(0.05)
            assert main(["plot", str(path), "--last", "5"]) == 0
        finally:
            child.kill()
    assert (child.returncode, (tmp_path / "loop.png").exists()) == (-signal.SIGKILL, True)
    assert {row["in charge"] for row in rows_of(path)[:-1]} == {"agent"}
