"""Reading logs as people save them."""

import datetime

import numpy as np
import pytest

from oaktd_fast.logs import table
from oaktd_fast.logs.log import read_log
from oaktd_fast.logs.stretches import split

pytest.importorskip("duckdb")

HEADER = ["Time (sec)", "Heater 1 (%)", "Temperature 1 (°C)", "Mode"]
TICKS = np.arange(40)
HEAT, TEMPERATURE = 50.5 * (TICKS > 5), 20.25 + 0.125 * TICKS
MIDNIGHT = datetime.datetime(2024, 2, 2) - datetime.timedelta(seconds=30)


def text(separator=",", mark=".", header=HEADER, stamp=lambda k: f"{2.0 * k}"):
    rows = [[stamp(k), *(str(x).replace(".", mark) for x in (HEAT[k], TEMPERATURE[k])), "auto"] for k in range(40)]
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


def dated(form, separator=","):
    return text(separator, stamp=lambda k: (MIDNIGHT + datetime.timedelta(seconds=2 * k)).strftime(form))


def read(tmp_path, content, measured=" temperature 1 (°c)", **options):
    (path := tmp_path / "log [1]*'.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_log(path, [measured], ["HEATER 1"], **options)


SAME = {
    "spaces and a trailing comma": text(", ").replace("Mode", "Mode, "),
    "semicolons under titles": "Rig 4, day 2\nOperator;Kim\n\n" + text(";", ","),
    "tabs and a byte-order mark": "\ufeff" + text("\t", ",").replace("\n", "\r\n"),
    "blank rows, units and a total": text().replace("Mode\n", "Mode\ns,%,C,\n").replace("\n8.0", "\n,,,\n\n \n8.0")
    + "Total,1717,907.5,\n",
    "NumPy's header": "# " + text(),
    "a line cut in a number": text() + "80.0,50.5,2",
    "a line cut in quotes": text() + '80.0,"5',
    "no last line end": text()[:-1],
    "milliseconds": text(header=["time_ms", *HEADER[1:]], stamp=lambda k: f"{2000 * k}"),
    "jitter": text(stamp=lambda k: f"{2 * k + 0.7 * (k % 3 == 1)}"),
    "every row twice": "".join(line * (1 + (k > 0)) for k, line in enumerate(text().splitlines(True))),
    "newest first": "".join(text().splitlines(True)[:1] + text().splitlines(True)[:0:-1]),
    "ISO": dated("%Y-%m-%dT%H:%M:%S.%f+01:00"),
    "day first": dated("%d.%m.%Y %H:%M:%S,000", ";"),
    "month first": dated("%m/%d/%y %I:%M:%S %p"),
    "time of day": dated("%H:%M:%S"),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_gives_what_a_clean_one_does(tmp_path, form):
    log = read(tmp_path, SAME[form])
    ((measured, applied, sensors),) = log.stretches
    assert (measured[:, 0].tolist(), applied[:, 0].tolist(), sensors.shape) == ([*TEMPERATURE], [*HEAT], (40, 0))
    assert log.period == pytest.approx(2)
    assert log.names == {"measured": [HEADER[2]], "applied": [HEADER[1]], "sensors": []}


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (text(), {"measured": "Temprature 1"}, r"did you mean 'Temperature 1 \(°C\)'"),
        (text(), {"measured": "heater 1 (%)"}, "named twice"),
        (text(), {"time": "mode"}, "'auto' in data row 1 .* is not a time"),
        (text().replace("Mode", "Heater 1 (W)"), {}, "fits columns 2 .* and 4"),
        (text().replace("20.25", '"1,020.25"'), {}, "thousands separators"),
        (text(";", ",").replace("20,25", "1.020"), {}, "'1.020' .* decimals or for thousands"),
        (text(",", ",").replace(",auto", "").replace(",Mode", ""), {}, "more cells than its header"),
        (text().replace("50.5", "ON"), {}, "'ON' in data row 7 .* plain number"),
        (text(stamp=lambda k: "5"), {}, "never change"),
        (text().encode("cp1252"), {}, "UTF-8"),
        (text().encode("utf-16"), {}, "UTF-8"),
        ("1,2\n3,4\n", {}, "no header"),
        (",".join(HEADER), {}, "no rows"),
        ("\n", {}, "is empty"),
    ],
    ids=range(14),
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, content, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, content, **options)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "big.csv", "wb") as file:
        file.truncate(table.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="limit of 1,024 MiB"):
        read_log(tmp_path / "big.csv", ["a"], ["b"])


def test_empty_cells_text_gaps_and_a_clock_that_restarts_split_the_log(tmp_path):
    content = text(stamp=lambda k: f"{k + 1 * (k >= 20) + 500 * (k >= 30) - 600 * (k >= 35)}")
    log = read(tmp_path, content.replace(",20.75,", ",,").replace(",21.5,", ",I/O Timeout,"))
    assert [stretch.ticks for stretch in log.stretches] == [4, 5, 9, 10, 5, 5]
    assert "'I/O Timeout' in data row 11" in log.notes[0]
    assert [stretch.ticks for stretch in read(tmp_path, content, time="").stretches] == [40]


def test_both_sides_of_a_step_at_the_first_stamp_are_kept():
    times, rows = np.r_[0, 0:50, 49:60.0], np.c_[np.arange(62.0), np.r_[0, [50] * 61]]
    (stretch,), period = split(times, rows, slice(1, 2), None, [])
    assert (period, stretch[:2, 1].tolist(), stretch[:, 0].tolist()) == (1, [0, 50], [*range(50), *range(51, 62)])


def test_rows_that_share_coarse_stamps_are_ticks():
    rows = np.c_[np.arange(95.0), np.ones(95)]
    (stretch,), period = split(np.floor(np.arange(7, 102) / 10), rows, slice(1, 2), None, [])
    assert (period, stretch.tolist()) == (pytest.approx(0.1), rows.tolist())


@pytest.mark.parametrize("seed", range(10))
def test_uneven_rows_are_resampled_without_changing_the_signals(seed):
    rng = np.random.default_rng(seed)
    times = np.r_[0, np.cumsum(np.r_[rng.uniform(0.5, 1.5, 200), rng.uniform(1.2, 2.2, 200)])]
    heat = np.repeat(rng.uniform(0, 100, 41), 10)[:401]
    energy = np.r_[0, np.cumsum(heat[:-1] * np.diff(times))]
    (stretch,), period = split(times, np.c_[energy, heat], slice(1, 2), [None, 3.0][seed % 2], [])
    assert np.diff(stretch[:, 0]) == pytest.approx(stretch[:-1, 1] * period)
