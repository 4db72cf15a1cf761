import pytest

from oaktd_fast import Config
from oaktd_fast.cli import main, sizing


@pytest.mark.parametrize("sensors", [1, 2, 16])
def test_the_agent_that_is_timed_is_full(sensors):
    assert len(sizing.full_agent(sensors, 3, Config(capacity=512)).centers) == 512


@pytest.mark.parametrize(
    ("period", "status", "verdict"),
    [("0.0002", 0, "200 us: 64\n"), ("1", 0, ": 256 (the largest tried)"), ("1e-5", 1, "No capacity fits")],
)
def test_bench_names_the_largest_capacity_that_fits(monkeypatch, capsys, period, status, verdict):
    def a_microsecond_a_centre(sensors, actions, config, steps):
        return sizing.StepTimes(config.capacity, config.capacity, *[1e-6 * config.capacity] * 5)

    monkeypatch.setattr(sizing, "step_times", a_microsecond_a_centre)
    assert main(["bench", "--period", period, "--max-capacity", "256"]) == status
    assert verdict in capsys.readouterr().out


def test_bench_runs(capsys):
    assert main(["bench", "--period", "60", "--max-capacity", "32"]) == 0
    assert [line.split()[:2] for line in capsys.readouterr().out.splitlines()[2:4]] == [["16", "16"], ["32", "32"]]


@pytest.mark.parametrize("flag", ["period", "share", "sensors", "actions", "max-capacity"])
def test_bench_names_a_bad_flag(capsys, flag):
    assert main(["bench", f"--{flag}", "0"]) == 2
    assert flag.removeprefix("max-") in capsys.readouterr().err
