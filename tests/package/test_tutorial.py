"""Runs the code of the tutorial and of the README as printed, and follows the manual's links."""

import csv
import ctypes
import random
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from driving import ROOT

from oaktd_fast.cli import main


def follow(page, folder):
    """A Python block that opens with a file's name is saved, and the others are run. So is each `oaktd` command."""
    for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page):
        if language == "python" and (name := re.match(r"# (\w+\.py)\n", code)):
            (folder / name[1]).write_text(code)
        elif language == "python":
            exec(code, {})
        elif language == "c":
            (folder / "sketch.c").write_text(code)
        elif language == "sh":
            lines = code.replace("\\\n", "").splitlines()
            for command, *arguments in (shlex.split(line, comments=True) for line in lines):
                assert command == "oaktd" and main(arguments) == 0


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    for module in ("tclab", "duckdb", "matplotlib"):
        pytest.importorskip(module)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "rig", raising=False)
    random.seed(0)  # the simulator's noise
    follow((ROOT / "docs" / "tutorial.md").read_text("utf-8"), tmp_path)
    assert "\ntrusted" in capsys.readouterr().out
    assert all(
        (tmp_path / name).exists()
        for name in ("heaters.png", "loop.png", "now/heaters.png", "Heaters/library.properties")
    )
    with open("loop.csv") as file:
        rows = list(csv.reader(file))[1:]
    errors = np.array([row[1:3] for row in rows], float) - np.array([row[3:5] for row in rows], float)
    assert {tuple(row[-7:-4]) for row in rows} == {("regulator", "control", "")}
    assert errors[:690].max() < 3
    assert np.abs([errors[590:690].mean(axis=0), errors[-100:].mean(axis=0)]).max() < 0.3
    if shutil.which("cc"):
        check_the_firmware(tmp_path)


def check_the_firmware(folder):
    flags = "-std=c99 -Wall -Werror -shared -fPIC -I Heaters/src sketch.c Heaters/src/oaktd.c -lm -o sketch.so"
    subprocess.run(["cc", *flags.split()], check=True)
    firmware, rig, pair = ctypes.CDLL(str(folder / "sketch.so")), sys.modules["rig"].Rig(), ctypes.c_float * 2
    firmware.begin()
    power, errors = pair(0, 0), []
    for _ in range(600):
        firmware.control(temperatures := pair(*rig.read()), pair(55, 45), power)
        rig.write(power)
        errors.append(np.subtract(temperatures, [55, 45]))
    assert np.max(errors) < 3 and np.abs(np.mean(errors[-100:], axis=0)).max() < 0.3


def test_the_readme(tmp_path, capsys):
    follow(re.sub(r"(?ms)^```sh\n.*?^```", "", (ROOT / "README.md").read_text("utf-8")), tmp_path)
    assert float(capsys.readouterr().out) == pytest.approx(50, abs=0.3)


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, (page.name, path, anchor)
