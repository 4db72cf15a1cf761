"""Reading logs as people save them."""

import datetime
import io
import os
import re
import signal
import threading
import zipfile
import zoneinfo

import numpy as np
import pytest

from oaktd_fast.logs import files
from oaktd_fast.logs.log import Ranges, read_log
from oaktd_fast.logs.stretches import split
from oaktd_fast.logs.table import open_table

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


def lines(form, header=""):
    return header + "".join(form.format(t=2 * k, u=HEAT[k], y=TEMPERATURE[k], at=stamp(k)) + "\n" for k in range(40))


def stamp(k):
    return MIDNIGHT + datetime.timedelta(seconds=2 * k)


def zoned(zone, start):
    start = datetime.datetime.fromisoformat(start).replace(tzinfo=datetime.UTC)
    times = [(start + datetime.timedelta(seconds=2 * k)).astimezone(zoneinfo.ZoneInfo(zone)) for k in range(40)]
    return text(stamp=lambda k: f"{times[k]:%Y-%m-%d %H:%M:%S %Z}")


def workbook(*sheets):
    """The least that is an .xlsx file."""

    def cell(value):
        return f"<c><v>{value}</v></c>" if value[0].isdigit() else f'<c t="inlineStr"><is><t>{value}</t></is></c>'

    places = range(len(sheets))
    names = "".join(f'<sheet name="S{k}" sheetId="{k}" r:id="r{k}"/>' for k in places)
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = "".join(f'<Relationship Id="r{k}" Type="{kind}/worksheet" Target="worksheets/{k}.xml"/>' for k in places)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as book:
        root = f'<Relationship Id="r" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{names}</sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for k, sheet in enumerate(sheets):
            rows = "".join(f"<row>{''.join(map(cell, line.split(',')))}</row>" for line in sheet.splitlines())
            book.writestr(f"xl/worksheets/{k}.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")
    return file.getvalue()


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
    "a month's name": dated("%a %b %d %H:%M:%S %Y"),
    "a date and a time apart": dated("%d/%m/%Y,%H:%M:%S").replace("Time (sec)", "Date,Time"),
    "a month's name, and a bare midnight": dated("%d %b %Y %H:%M:%S").replace(" 00:00:00", ""),
    "day first, and a bare midnight": dated("%d/%m/%Y %X").replace(" 00:00:00", ""),
    "no colons": dated("%Y-%m-%d_%H-%M-%S"),
    "only digits": dated("%Y%m%d%H%M%S"),
    "another language": text(header=["Zeit [s]", *HEADER[1:]]),
    "aligned by tabs": text("\t").replace("\t0.0", "\t\t0.0"),
    "mm:ss": text(header=["Time (mm:ss)", *HEADER[1:]], stamp=lambda k: f"{k // 30:02}:{2 * k % 60:02}"),
    "Excel's mm:ss.0, past the hour": text(stamp=lambda k: f"{(59 + k // 30) % 60:02}:{2 * k % 60:02}.0"),
    "hours past 24": text(
        stamp=lambda k: f"{23 + (k + 1780) // 1800}:{(k + 1780) // 30 % 60:02}:{2 * (k + 10) % 60:02}"
    ),
    "milliseconds since 1970": text(
        header=["timestamp", *HEADER[1:]], stamp=lambda k: f"{1_700_000_000_000 + 2000 * k}"
    ),
    "summer time ends": zoned("Europe/London", "2024-10-27 00:59:30"),
    "summer time begins": zoned("Europe/Berlin", "2024-03-31 00:59:30"),
    "an open quote": text().replace("21.0,auto", '21.0,"stuck').replace("21.25,auto", '21.25,"free'),
    "a note of two lines": text().replace("21.0,auto", '21.0,"stuck,\nthen free"'),
    "units in the cells": lines("{t} s,{u}%,{y} °C", ",".join(["Time", *HEADER[1:3]]) + "\n"),
    "aligned": lines("{t:10}{u:14}{y:20}", "Time (sec)  Heater 1 (%)  Temperature 1 (°C)\n"),
    "aligned, with dates": lines("{at} {u:13} {y:19}", "Time                 Heater 1 (%)  Temperature 1 (°C)\n"),
    "a serial monitor": lines("{at:%X}.000 -> {u},{y}", "23:59:29.500 -> Heater 1 (%),Temperature 1 (°C)\n"),
    "pairs": lines("{at:%X}.000 -> Heater 1 (%): {u}, Temperature 1 (°C) = {y}C", "Booting\n"),
    "a pair a line": lines("time={t}\nHeater 1 (%)={u}\nTemperature 1 (°C)={y}"),
    "JSON lines": lines('{{"time": "{at}", "Heater 1 (%)": {u}, "Temperature 1 (°C)": {y}}}'),
    "Windows-1252": text().encode("cp1252"),
    "Unicode text": text("\t").replace("\n", "\r\n").encode("utf-16"),
    "a workbook": workbook("Notes\n" * 50, text()),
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
        (text().replace("50.5", "lots"), {}, "'lots' in data row 7 .* plain number"),
        (text(stamp=lambda k: "5"), {}, "never change"),
        (text(stamp=lambda k: f"00:{k:02}"), {}, "mm:ss or hh:mm"),
        (text().replace("50.5", "50 W", 20).replace("50.5", "1 kW"), {}, "one unit"),
        (bytes(range(256)) * 9, {}, "neither text nor"),
        (workbook(text())[:300], {}, "cannot be read as a workbook"),
        (b"1" * files.MAX_LINE, {}, "a line of over 1 MiB"),
        ("1,2\n3,4\n", {}, "no header"),
        (",".join(HEADER), {}, "no rows"),
        ("\n", {}, "is empty"),
    ],
    ids=range(17),
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, content, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, content, **options)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "big.csv", "wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="limit of 1,024 MiB"):
        read_log(tmp_path / "big.csv", ["a"], ["b"])


def signals(log):
    ((measured, applied, _),) = log.stretches
    return measured[:, 0].tolist(), applied[:, 0].tolist(), round(log.period, 6)


ENTITIES = lines("sensor.oven,{y},{at:%FT%X}.000Z", "entity_id,state,last_changed\n")
SWITCHED = f"switch.heat,off,{stamp(-9):%FT%X}.000Z\nswitch.heat,on,{stamp(6):%FT%X}.000Z\n"
INFLUX = "#group,false,false,true,false,false,true\n#default,_result,,,,,\n,result,table,_start,_time,_value,_field\n"
SHAPES = {  # the files, and the names of the measurement and the actuator
    "no header": ({"a": lines("{t}, {y}, {u}", "Booting\n")}, "2", "3"),
    "on and off": (
        {"a": lines("{t},{y},{u}", "t,y,u\n").replace(",50.5", ",TRUE").replace(",0.0", ",false")},
        "y",
        "u",
    ),
    "Klipper": (
        {"a": lines("Stats {t}.0: gcodein=0 mcu: awake=0.1 bed: temp={y} pwm={u} extruder: temp=200")},
        "bed temp",
        "pwm",
    ),
    "Marlin": ({"a": lines("{at},000 - Recv: ok T:200.0 /200.0 B:{y} /60.0 @:127 B@:{u}")}, "B", "B@"),
    "Home Assistant": ({"a": ENTITIES + SWITCHED}, "sensor.oven", "heat"),
    "InfluxDB": (
        {"a": "\n".join(lines(",,0,2024-01-01T00:00:00Z,{at:%FT%X}Z," + end, INFLUX) for end in ("{y},y", "{u},u"))},
        "y",
        "u",
    ),
    "a file each": (
        {"y": lines("{at},{y}", "time,value\n"), "b": f"time,u\n{stamp(0)},0\n{stamp(6)},50.5\n"},
        "y",
        "u",
    ),
    "a file a day": (
        {
            "b": "t,y,u\n40," + lines("{t},{y},{u}").partition("\n40,")[2],
            "a": lines("{t},{y},{u}", "t,y,u\n").partition("\n40,")[0],
        },
        "y",
        "u",
    ),
    "only what changed": (
        {"a": lines("{t},{y},{u}", "t,y,u\n").replace(",50.5", ",").replace("21.0,", "21.0,50.5")},
        "y",
        "u",
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_other_shapes_of_file_give_the_same_signals(tmp_path, shape):
    contents, measured, applied = SHAPES[shape]
    for name, content in contents.items():
        (tmp_path / f"{name}.csv").write_text(content)
    ranges, time = Ranges(*np.array([[0], [50.5], [60]])), "1" if shape == "no header" else None
    log = read_log([tmp_path / f"{name}.csv" for name in contents], [measured], [applied], time=time, ranges=ranges)
    assert signals(log) == (pytest.approx(TEMPERATURE), pytest.approx(HEAT), 2)


def test_a_wrong_entity_gets_the_nearest_and_one_that_is_unavailable_is_not_made_up(tmp_path):
    content = ENTITIES + SWITCHED + f"switch.heat,unavailable,{stamp(15)}\nswitch.heat,on,{stamp(25)}\n"
    (path := tmp_path / "history.csv").write_text(content)
    assert [stretch.ticks for stretch in read_log(path, ["oven"], ["heat"]).stretches] == [15, 15]
    with pytest.raises(ValueError, match=r"did you mean 'sensor.oven'"):
        read_log(path, ["sensor.ovn"], ["heat"])


def test_short_holes_are_filled_and_long_ones_split_the_log_and_each_has_its_note(tmp_path):
    content = text(stamp=lambda k: f"{k + 1 * (k >= 20) + 500 * (k >= 30) - 600 * (k >= 35)}")
    content = content.replace(",20.75,", ",,").replace(",21.5,", ",I/O Timeout,").replace(",22.0,", ",-127,")
    log = read(tmp_path, content, ranges=Ranges(*np.array([[0], [100], [60]])))
    assert [stretch.ticks for stretch in log.stretches] == [31, 5, 5]
    assert log.stretches[0].measured[:20, 0] == pytest.approx(TEMPERATURE[:20])
    for note in (
        "'I/O Timeout' in data row 11",
        "spans from its median count as empty: 1",
        "left out: 3",
        "filled in .*: 4",
    ):
        assert re.search(note, "\n".join(log.notes))


def test_the_period_settles_whether_a_clock_counts_minutes(tmp_path):
    content = text(stamp=lambda k: f"00:{k:02}")
    assert [read(tmp_path, content, period=period).stretches[0].ticks for period in (1, 60)] == [40, 40]


def test_a_path_through_a_link_is_the_file_that_open_finds(tmp_path):
    (tmp_path / "runs" / "7").mkdir(parents=True)
    (tmp_path / "current").symlink_to(tmp_path / "runs" / "7")
    (tmp_path / "runs" / "log.csv").write_text(text())
    (tmp_path / "log.csv").write_text(text().replace("50.5", "9"))
    assert signals(read_log(tmp_path / "current/../log.csv", ["Temperature 1"], ["Heater 1"]))[1] == [*HEAT]


def test_ctrl_c_during_a_query_is_a_plain_interrupt(tmp_path, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    (tmp_path / "log.csv").write_text(text())
    with pytest.raises(KeyboardInterrupt), open_table(tmp_path / "log.csv") as table:
        table._connection.execute("SET threads = 1")  # or Ctrl-C may wait for another thread to end the query
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        table.select(0, "(SELECT sum(hash(range)) FROM range(20_000_000_000))")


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
