"""A Regulator's modes and alarms, its own fallback, and its further arguments, under a Runner and in its record."""

import copy
import csv
import shutil

import numpy as np
import pytest
from driving import ROOT
from regulated import trained

from oaktd_fast import Agent, Regulator
from oaktd_fast.core.regulator_states import Alarm, Mode
from oaktd_fast.realtime import Runner, Sample
from oaktd_fast.support.record_columns import WHO

CODE = -999.0  # what a broken probe reads


def play(regulator, readings, *fallback, **options):
    written = []
    runner = Runner(regulator, 1.0, iter(readings).__next__, written.append, *fallback, speed=1e5, **options)
    return runner.run(len(readings)), written


def column(path, name):
    with open(path, newline="", encoding="utf-8") as file:
        return [row[name] for row in csv.DictReader(file, strict=True)]


@pytest.fixture
def outage():
    """A trained regulator, and a `read` and a `write` for a plant whose probe fails from tick 20 to tick 320."""
    (regulator, heater), written = trained(), []

    def read():
        return CODE if 20 <= len(written) < 320 else heater.read(), 50.0

    return regulator, read, lambda power: (written.append(power), heater.apply(power)), written


def test_an_alarm_is_logged_counted_and_recorded_once_and_leads_to_the_programs_fallback(outage, tmp_path, caplog):
    regulator, read, write, written = outage
    report = Runner(regulator, 1.0, read, write, 7.0, record=(path := tmp_path / "a.csv"), speed=1e5).run(900)
    assert (report.faults, report.last_fault) == (1, "alarm: sensor")
    assert [caplog.text.count(words) for words in ("raised the alarm sensor", "alarm sensor has cleared")] == [1, 1]
    status = list(zip(*(column(path, name) for name in ("in charge", "mode", "alarm")), strict=True))
    assert status[19] == status[-1] == ("regulator", "control", "")
    assert (status[319], written[319], column(path, "output")[319]) == (("fallback", "fallback", "sensor"), 7, "7")
    assert regulator.fallback != 7
    (faulty,) = np.flatnonzero([bool(cell) for cell in column(path, "fault")])
    assert (status[faulty - 1][2], status[faulty][2]) == ("", "sensor")

    pytest.importorskip("duckdb")
    from oaktd_fast.cli import main
    from oaktd_fast.logs.record import read_record

    record = read_record(path)
    assert (list(Mode)[record.modes[319]], list(Alarm)[record.alarms[319]]) == (Mode.FALLBACK, Alarm.SENSOR)
    assert main(["plot", str(path), "--format", "svg"]) == 0
    assert all(f"<!-- {lane} -->" in path.with_suffix(".svg").read_text() for lane in ("alarm: sensor", "control"))


@pytest.mark.parametrize("settings", [{"fallback": 0}, {"limits": (None, 70), "direction": 1}])
def test_a_regulator_that_knows_its_safe_output_keeps_it_in_an_alarm(settings):
    report, written = play(Regulator(0, 100, 60, start=50, **settings), [(20.0, 50)] * 5 + [(CODE, 50)] * 20, 7.0)
    assert (written[-2:], report.last_fault) == ([0, 7], "alarm: sensor")


def test_with_no_fallback_of_its_own_it_writes_the_regulators():
    _, written = play(Regulator(0, 100, 60, fallback=12), [(20.0, 50), None, (np.nan, 50)])
    assert written[1:] == [12, 12, 12]
    assert play(Regulator(0, 100, 60, fallback=12), [None], None)[1] == [None, None]
    with pytest.raises(ValueError, match="fallback is missing"):
        Runner(Agent(1, 2), 1.0, id, id)


def test_ticks_with_no_reading_and_setpoints_to_come_reach_the_regulator(tmp_path):
    regulator, heater = trained()
    twin, blind = copy.deepcopy(regulator), copy.deepcopy(regulator)
    level = heater.temperature
    readings = [Sample(None if k % 3 else level, level, ahead=[level] * (12 - k) + [level + 5]) for k in range(9)]
    report, written = play(regulator, readings, 0, record=(path := tmp_path / "a.csv"))
    twin.reset(), blind.reset()
    assert written[:-1] == [twin.step(sample.measured, level, ahead=sample.ahead) for sample in readings]
    assert written[:-1] != [blind.step(sample.measured, level) for sample in readings]
    assert (report.faults, set(column(path, "in charge"))) == (0, {"regulator"})
    assert [bool(cell) for cell in column(path, "measured")] == [True, False, False] * 3
    assert list(map(float, column(path, "output"))) == pytest.approx(written[:-1])

    pytest.importorskip("duckdb")
    from oaktd_fast.logs.record import read_record
    from oaktd_fast.plots.trend import _held

    play(regulator, [None, (None, level), (1.0, level), (None, level)], 0, record=path)
    record = read_record(path)
    drawn = _held(record.signals["measured"], record)
    assert drawn == pytest.approx([level] * 9 + [np.nan, np.nan, 1, 1], nan_ok=True)


def test_manual_is_recorded_and_outlasts_a_restart(tmp_path):
    (first := trained()[0]).save(tmp_path / "a.npz")
    again = Regulator(0, 100, 60, start=50)
    again.manual, again.authority = 33, 0.25
    _, written = play(again, [(50.0, 50)], checkpoint=tmp_path / "a.npz", record=tmp_path / "a.csv")
    assert (written[0], again.authority, column(tmp_path / "a.csv", "in charge")) == (33, 0.25, ["manual"])
    assert again.steps >= first.steps


def test_a_record_of_version_1_opens_and_goes_on(tmp_path):
    pytest.importorskip("duckdb")
    from oaktd_fast.logs.record import read_record

    path = shutil.copy(ROOT / "tests/data/record-v1/regulator.csv", tmp_path)
    regulator = Regulator(0, 100, 60)
    regulator.names = {"measured": "T (°C)", "applied": "Power"}
    play(regulator, [(30.0, 50), (np.nan, 50)], record=path)
    record = read_record(path)
    assert record.signals["T (°C)"] == pytest.approx(
        [20, 20.5, 21, 21.5, 22, np.nan, 23, 23.5, 30, np.nan], nan_ok=True
    )
    assert [WHO[who][0] for who in record.in_charge] == list("bbbssfsssf")
    assert (np.flatnonzero(record.faulty).tolist(), set(record.modes), set(record.alarms)) == ([5, 9], {-1}, {-1})


def test_the_last_seconds_of_a_record_do_not_reach_back_past_a_clock_that_was_set(tmp_path):
    pytest.importorskip("duckdb")
    from oaktd_fast.logs.record import read_record

    for ticks in (50, 5):  # the first simulation ends 50 s ahead of the clock
        play(Regulator(0, 100, 60), [(float(ticks), 50)] * ticks, record=tmp_path / "a.csv")
    assert read_record(tmp_path / "a.csv", last=2.5).signals["measured"].tolist() == [5] * 3
    assert read_record(tmp_path / "a.csv", last=20).signals["measured"].tolist() == [5] * 5
