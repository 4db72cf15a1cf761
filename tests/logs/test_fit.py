"""`oaktd fit`: from a log to a regulator, and the verdict on it."""

import re

import numpy as np
import pytest

from oaktd_fast import Regulator
from oaktd_fast.cli import fit as command
from oaktd_fast.cli import main
from oaktd_fast.core import regulator_teaching
from oaktd_fast.linear.rows import Stretch
from oaktd_fast.logs.responses import _response
from oaktd_fast.plots.responses import fit_picture

pytest.importorskip("duckdb")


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
    gain, lag, dead_time = map(
        float, re.search(r"Temp \(C\) +(\S+) \(.*?\) +(\S+) s \(.*?\) +(\S+) s", report).groups()
    )
    assert "\ntrusted" in report
    assert (gain, lag, dead_time) == (pytest.approx(-0.8, 0.15), pytest.approx(80, 0.2), pytest.approx(12, abs=5))
    regulator, oven, readings = Regulator.load(tmp_path / "r.npz"), Oven(), []
    assert regulator.names == {"measured": ("Temp (C)",), "applied": ("Fan (%)",)} and regulator.period == 2
    for _ in range(150):
        readings.append(oven.read())
        oven.write(power := regulator.step(readings[-1], 60.0))
        assert regulator.in_charge and type(power) is float
    assert min(readings) > 57 and np.abs(np.subtract(readings[-30:], 60)).max() < 0.5


POOR = {
    "too short": lambda: logged(lambda tick, _: 50.0 * (tick >= 10), 25),
    "never moves": lambda: logged(lambda *_: 50.0),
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
        ("--wrap full", "numbers or none"),
        ("--period 0", "--period must be"),
        ("--out {}/log.csv", "would replace the log"),
    ],
)
def test_a_bad_flag_names_the_cause_and_writes_nothing(fit, tmp_path, flags, cause):
    assert cause in fit(GOOD["one step"][0](), *(flag.format(tmp_path) for flag in flags.split()), status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]


def test_the_flags_reach_the_regulator_and_a_wrong_direction_is_not_trusted(fit, tmp_path):
    flags = ["--limits", "none", "95", "--fallback", "100", "--sensitivity", "1.5", "--rate", "9", "--direction"]
    assert "Ms 1.50" in fit(GOOD["one step"][0](), *flags, "-1")
    regulator = Regulator.load(tmp_path / "r.npz")
    assert (regulator.limits, regulator.fallback, regulator.sensitivity, regulator.rate) == ((None, 95), 100, 1.5, 9)
    assert re.search("not trusted.*\n.*lowers .* against the direction", fit(GOOD["one step"][0](), *flags, "1"))


def test_an_angle_that_wraps_is_fitted_as_one_that_does_not(fit):
    rows = GOOD["one step"][0]()
    rows[:, 1] = (rows[:, 1] - 70) % 360
    assert re.search(r"Temp \(C\) +-0.(79|8)", fit(rows, "--wrap", "360"))


def test_the_printed_pid_and_its_preview_hold_on_the_real_plant(fit):
    report = fit(GOOD["one step"][0]())
    kp, ki, kd, lag = map(
        float, re.search(r"kp (\S+), ki (\S+) /s, kd (\S+) s, derivative filter (\S+) s", report).groups()
    )
    oven, integral, derivative, last, errors = Oven(), 0.0, 0.0, 0.0, []
    for _ in range(400):
        errors.append(error := -oven.level)
        integral, derivative, last = (
            integral + 2 * ki * error,
            (lag * derivative + kd * (error - last)) / (lag + 2),
            error,
        )
        oven.write(kp * error + integral + derivative + 10)
    peaks = dict(re.findall(r"\n  (regulator|PID) +\d+% .* (\S+)(?=\n)", report))
    assert np.abs(errors[-100:]).max() < 0.01 and np.abs(errors).max() == pytest.approx(float(peaks["PID"]), 0.15)
    assert float(peaks["regulator"]) < 1.5 * float(peaks["PID"])


def test_only_what_can_be_made_again_is_replaced_unasked(fit, tmp_path, monkeypatch):
    matplotlib, rows, out, picture = (
        pytest.importorskip("matplotlib"),
        POOR["never moves"](),
        tmp_path / "r.npz",
        tmp_path / "r.png",
    )
    monkeypatch.setattr(command, "fit_picture", fit_picture)
    with matplotlib.rc_context({"text.usetex": True}):  # as a user's matplotlibrc may say
        fit(rows)
    fit(rows)
    regulator = Regulator.load(out)
    regulator.step(50.0, 50.0)
    regulator.save(out)
    used = out.read_bytes()
    assert "r.npz exists" in fit(rows, status=2) and out.read_bytes() == used
    out.unlink()
    picture.write_bytes(b"a photo")
    assert "r.png exists" in fit(rows, status=2) and picture.read_bytes() == b"a photo" and not out.exists()
    fit(rows, "--overwrite")
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("log", [GOOD["one step"][0], POOR["only answers the measurements"]])
def test_learn_from_has_the_same_verdict(fit, log):
    rows, regulator = log().round(3), Regulator(0, 100, 80)
    regulator.names = {"measured": "Temp (C)", "applied": "Fan (%)"}
    doubts, report = regulator.learn_from(rows[:, 1], rows[:, 2]), fit(rows)
    assert regulator.in_charge == (not doubts) == ("\ntrusted" in report) and all(doubt in report for doubt in doubts)


def test_rows_that_would_bend_the_model_away_from_the_verdicts_are_not_learnt_from():
    rows, regulator = logged(lambda tick, _: 50.0 * (tick // 100 % 2)), Regulator(0, 100, 80)
    verdict = regulator_teaching.verdict_on(regulator, [log := Stretch(rows[:, 1:2], rows[:, 2:], rows[:, :0])])
    regulator_teaching.teach(regulator, verdict._replace(stretches=[log._replace(applied=50 - log.applied)] * 20))
    a, b, c, *_ = regulator.model()
    assert (c @ np.linalg.solve(np.eye(len(a)) - a, b)).item() == pytest.approx(-0.8, 0.1)


def test_the_figures_of_a_lag_and_of_a_ramp():
    since = (np.arange(5000.0) - 12).clip(0)
    assert _response(-3 * np.expm1(-since / 50), 1.0).words(0.5) == ("3", "25 s", "6 s")
    assert _response(-0.1 * since, 1.0).words(None) == ("-0.1 a tick", "never settles", "12 ticks")
