"""Runs every script in examples/. To add one, add its row to EXAMPLES."""

import re
from typing import NamedTuple

import pytest
from driving import ROOT, python


class Example(NamedTuple):
    arguments: str  # that make it quick
    prints: str  # a regular expression that its output must hold
    needs: str | None = None  # an optional module


EXAMPLES = {
    "baird.py": Example("", r"gtd2 +\d"),
    "dryer.py": Example("", r"(?s)PI .* 4\.8\d\nRegulator .* 4\.[0-4]\d\n.*steps, mode control"),
    "python_control.py": Example("", r"(?s)mode: control;.* 0\.\d\d degrees.*gain: 0\.[78]\d learnt, 0\.80", "control"),
    "quickstart.py": Example("--steps 10000", r"mean return after: (\d{3}|[5-9]\d)\."),
    "supervisor.py": Example(
        "--steps 5000",
        r"(?s) 0 forbidden.*usual room: thermostat drove 0 .*freezing room: thermostat drove 1000 ",
    ),
    "motor.py": Example("--steps 5000 --test-steps 1000 --seeds 1", r"learnt +-[1-4]\d\.\d +0", "gym_electric_motor"),
    "warm_start.py": Example("--steps 2000 --seeds 1", r"not exploring +[01]\.0 +-\d\d\.", "gym_electric_motor"),
    "soak.py": Example("--steps 1000000", r"(?s)weights finite: True.*recovered: True"),
    "loopback.py": Example("--seconds 1 --checkpoint agent.npz", r"1,000 ticks, .* [1-9]\d{0,2} faults, 0 failed"),
}
SLOW = {"motor.py", "python_control.py", "soak.py", "warm_start.py"}


def test_every_example_has_a_row():
    assert {script.name for script in (ROOT / "examples").glob("*.py")} == set(EXAMPLES)


@pytest.mark.parametrize("script", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in EXAMPLES])
def test_example(script, tmp_path):
    example = EXAMPLES[script]
    if example.needs:
        pytest.importorskip(example.needs)
    output = python(ROOT / "examples" / script, *example.arguments.split(), cwd=tmp_path).stdout
    assert re.search(example.prints, output), output
