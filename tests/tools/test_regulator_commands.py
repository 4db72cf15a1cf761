"""`oaktd new`, and what `info`, `plot` and `export` say of a Regulator."""

import io
import sys
import tomllib
import zipfile

import pytest
from regulated import trained

from oaktd_fast import Regulator
from oaktd_fast.cli import info, main

NEW = "new --low 0 --high 100 --span 60 --period 2 --out a.npz"


def test_new_makes_the_regulator_that_python_would_and_it_exports(oaktd, tmp_path):
    oaktd(f"{NEW} --limits none 70 --direction 1 --fallback 5 --relay 3 4")
    expected = Regulator(0, 100, 60, period=2, limits=(None, 70), direction=1, fallback=5, relay=(3, 4))
    expected.save("b.npz")
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()
    assert "example.yaml and simulated.yaml" in oaktd("export a.npz --target esphome --out home")
    oaktd("new --low -1 --low 0 --high 1 --span 5 360 --wrap none 360 --limits -3 3 none none --period 0.1 --out a.npz")
    text = oaktd("info a.npz")
    assert "margins: none" in text and Regulator(**tomllib.loads(text))._header() == Regulator.load("a.npz")._header()


def test_new_keeps_what_has_learnt_and_names_a_bad_flag(oaktd, tmp_path):
    trained()[0].save("a.npz")
    before = (tmp_path / "a.npz").read_bytes()
    for flags, cause in [("", "--overwrite"), ("--limits 70", "a lowest and a highest"), ("--limits 0 hot", "not hot")]:
        assert cause in oaktd(f"{NEW} {flags}", refused=True)
    assert "--span is required" in oaktd(NEW.replace("--span 60", ""), refused=True)
    assert (tmp_path / "a.npz").read_bytes() == before
    oaktd(f"{NEW} --overwrite")
    assert Regulator.load("a.npz").steps == 0


def test_the_margins_and_the_pid_are_shown_in_seconds_where_the_period_is_known(oaktd, tmp_path):
    regulator = trained()[0]
    regulator.save("ticks.npz")
    regulator.period = 10
    regulator.save("a.npz")
    ms, _, delay = regulator.margins()
    assert f"+{delay:.3g} ticks" in oaktd("info ticks.npz")
    described = oaktd("info a.npz")
    assert all(
        fact in described for fact in ("# mode: control\n", "# alarm: none\n", f"ki {regulator.pid().ki:.4g} /s")
    )
    oaktd("plot a.npz --format svg")
    for text in (described, oaktd("export ticks.npz --period 10 --out c"), (tmp_path / "a.svg").read_text()):
        assert f"Ms {ms:.2f}" in text and f"+{10 * delay:.3g} s" in text
    assert "period is 3 s, but the learner was made for a period of 10 s" in oaktd(
        "export a.npz --period 3 --out d", True
    )


@pytest.mark.slow
def test_export_gives_an_fmu_its_period(oaktd):
    Regulator(0, 1, 10).save("a.npz")
    assert "every 0.25 s" in oaktd("export a.npz --target fmu --frozen --period 0.25 --out a.fmu")
    assert b'stepSize="0.25"' in zipfile.ZipFile("a.fmu").read("modelDescription.xml")


@pytest.mark.parametrize("start", [b"", b"step,return\n"])
def test_a_huge_file_with_no_line_end_is_refused_unread(oaktd, tmp_path, start):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.write(start)
        file.truncate(1 << 26)
    assert "longer than 65,536 characters" in oaktd("plot huge.csv", refused=True)


def test_a_name_that_the_output_cannot_encode_is_escaped(tmp_path, monkeypatch):
    (regulator := Regulator(0, 1, 10)).names = {"measured": "ΔT"}
    regulator.save(tmp_path / "a.npz")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), "cp1252"))
    assert main(["info", str(tmp_path / "a.npz")]) == 0
    assert rb"\u0394T" in pipe.getvalue()


def test_ctrl_c_that_a_library_turns_into_its_own_error_is_a_clean_stop(monkeypatch, capsys):
    def interrupted(_):
        raise RuntimeError("Query interrupted") from KeyboardInterrupt()

    monkeypatch.setattr(info, "find_checkpoint", interrupted)
    assert (main(["info", "a.npz"]), capsys.readouterr().err) == (130, "")
    monkeypatch.setattr(info, "find_checkpoint", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        main(["info", "a.npz"])
