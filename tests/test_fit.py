"""`oaktd fit`: from a log to a regulator, and the verdict on it."""

import re

import numpy as np
import pytest

from oaktd_fast import Regulator
from oaktd_fast.cli import fit as command
from oaktd_fast.cli import main
from oaktd_fast.logs import excerpt
from oaktd_fast.logs.log import Stretch
from oaktd_fast.logs.process import Path, identify
from oaktd_fast.logs.responses import _response

pytest.importorskip("duckdb")
pytest.importorskip("scipy")


class Oven:
    """A gain of -0.8, a lag of 40 ticks and a dead time of 6, with noise and a load that drifts."""

    def __init__(self, drift=0.0):
        self.rng, self.drift = np.random.default_rng(0), drift
        self.level, self.load, self.pipe = 0.0, 0.0, [0.0] * 6

    def read(self):
        return 90 + self.level + 0.05 * self.rng.normal()

    def write(self, power):
        self.pipe.append(power)
        self.load += self.drift * self.rng.normal() - 0.01 * self.load
        self.level += (self.load - 0.8 * self.pipe.pop(0) - self.level) * -np.expm1(-1 / 40)


def logged(control, ticks=400, drift=0.0):
    oven, rows = Oven(drift), []
    for tick in range(ticks):
        rows.append((2 * tick, reading := oven.read(), power := control(tick, reading)))
        oven.write(power)
    return np.array(rows)


def pi(setpoint):
    integral = [0.0]

    def control(tick, reading):
        integral[0] += 0.04 * (error := reading - setpoint(tick))
        return 1.5 * error + integral[0]

    return control


@pytest.fixture
def fit(tmp_path, capsys, monkeypatch):
    def run(rows, *flags, status=0):
        np.savetxt(tmp_path / "log.csv", rows, "%.3f", ", ", header="Time (s), Temp (C), Fan (%)", comments="")
        usual = {"--measured": "temp", "--applied": "fan", "--low": "0", "--high": "100", "--span": "80"}
        usual = [word for flag, value in usual.items() if flag not in flags for word in (flag, value)]
        assert main(["fit", str(tmp_path / "log.csv"), *usual, "--out", str(tmp_path / "r.npz"), *flags]) == status
        return "".join(capsys.readouterr())

    monkeypatch.setattr(command, "fit_picture", lambda *_: None)  # the tutorial's test draws one
    return run


def with_bad_readings(rows):
    rows[100, 1], rows[300:305, 1] = 85.0, -127.0
    return rows


GOOD = {
    "one step": (lambda: logged(lambda tick, _: 50.0 * (tick >= 20)), ()),
    "a step in the first row": (lambda: logged(lambda *_: 50.0), ("--before", "0")),
    "the same, unannounced": (lambda: logged(lambda tick, _: 50.0 - 30 * (tick >= 60), 200), ()),
    "bad readings": (lambda: with_bad_readings(logged(lambda tick, _: 50.0 * (tick >= 20))), ()),
    "closed loop": (lambda: logged(pi(lambda tick: 70 - 15 * (tick // 150 % 2)), 800, 0.03), ()),
}


@pytest.mark.parametrize("log", GOOD)
def test_a_good_log_gives_the_plants_figures_and_takes_over_at_once(fit, tmp_path, log):
    rows, flags = GOOD[log]
    report = fit(rows(), *flags)
    gain, lag, dead_time = map(float, re.search(r"Temp \(C\) +(\S+) +(\S+) s +(\S+) s", report).groups())
    assert "\ntrusted" in report
    assert (gain, lag, dead_time) == (pytest.approx(-0.8, 0.15), pytest.approx(80, 0.2), pytest.approx(12, abs=5))
    regulator, oven, readings = Regulator.load(tmp_path / "r.npz"), Oven(), []
    assert regulator.names == {"measured": ("Temp (C)",), "applied": ("Fan (%)",)}
    for _ in range(150):
        readings.append(oven.read())
        oven.write(power := regulator.step(readings[-1], 60.0))
        assert regulator.in_charge and type(power) is float
    assert min(readings) > 57 and np.abs(np.subtract(readings[-30:], 60)).max() < 0.5


POOR = {
    "too short": lambda: logged(lambda tick, _: 50.0 * (tick >= 20), 40),
    "never moves": lambda: logged(lambda *_: 50.0),
    "does not stand out": lambda: logged(lambda tick, _: 0.1 * (tick >= 100), drift=0.1),
    "only answers the measurements": lambda: logged(pi(lambda _: 60), 2500, 1.0)[500:],
}


@pytest.mark.parametrize("cause", POOR)
def test_a_poor_log_says_so_and_starts_behind_the_baseline(fit, tmp_path, cause):
    assert re.search(f"not trusted.*\n.*{cause}", fit(POOR[cause]()))
    regulator = Regulator.load(tmp_path / "r.npz")
    assert regulator.step(90.0, 60.0, baseline=0.0) < 10 and not regulator.in_charge


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--low 0 --low 0", "--low has 2 numbers"),
        ("--limits 1", "--limits has 1"),
        ("--span 0.001", "give --span the width"),
        ("--high 1", "'Fan (%)' is outside 0 to 1"),
        ("--period 0", "--period must be"),
        ("--out {}/log.csv", "would replace the log"),
    ],
)
def test_a_bad_flag_names_the_cause_and_writes_nothing(fit, tmp_path, flags, cause):
    assert cause in fit(GOOD["one step"][0](), *(flag.format(tmp_path) for flag in flags.split()), status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]


@pytest.mark.parametrize("seed", range(4))
def test_a_process_model_is_recovered_from_one_step(seed):
    rng = np.random.default_rng(seed)
    slow, quick, delay, gain = rng.uniform(30, 90), rng.uniform(3, 15), rng.uniform(0, 20), rng.uniform(-5, 5)
    since = (np.arange(400) - 30 - delay).clip(0)
    true = gain * (1 - (slow * np.exp(-since / slow) - quick * np.exp(-since / quick)) / (slow - quick))
    step = 1.0 * (np.arange(400) >= 30)
    (path,) = identify([step[:, None]], [7 + true + 0.005 * gain * rng.normal(size=400)]).paths
    assert path.respond(step) == pytest.approx(true, abs=0.01 * abs(gain))


def test_actuators_that_move_together_give_no_evidence():
    step = np.tile(1.0 * (np.arange(300) >= 30), (2, 1)).T
    output = Path(30, 1.5, 2).respond(step[:, 0]) + 0.01 * np.random.default_rng(0).normal(size=300)
    assert identify([step], [output]).evidence.max() < 1 < 1000 < identify([step[:, :1]], [output]).evidence[0]


def test_the_figures_of_a_lag_and_of_a_ramp():
    since = (np.arange(5000.0) - 12).clip(0)
    assert _response(-3 * np.expm1(-since / 50), 1.0).words(0.5) == ("3", "25 s", "6 s")
    assert _response(-0.1 * since, 1.0).words(None) == ("-0.1 a tick", "never settles", "12 ticks")


def test_the_excerpt_of_a_long_log_is_where_its_steps_are():
    rows = np.zeros((50_000, 1))
    rows[41_000:41_300] = 1

    start, stop, thinning = excerpt.liveliest([Stretch(rows, rows, rows[:, :0])], 20)
    assert (start < 40_900, stop > 41_400, stop - start, thinning) == (True, True, 3000, 1)
