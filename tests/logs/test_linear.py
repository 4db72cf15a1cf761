"""The fit of gains, lags and dead times, their intervals, and the verdict."""

import numpy as np
import pytest

from oaktd_fast.linear import noise, rows
from oaktd_fast.linear.intervals import shows_gain, shows_slope
from oaktd_fast.linear.paths import Path
from oaktd_fast.linear.rows import Stretch
from oaktd_fast.linear.verdict import judge

signal = pytest.importorskip("scipy.signal")


def lags(inputs, *times, delay=0):
    """With a gain of 1, and exactly for an input that holds for a row."""
    above, below, _ = signal.cont2discrete(([1], np.poly(-1 / np.array(times, float)) * np.prod(times)), 1)
    return signal.lfilter(np.r_[np.zeros(delay), above[0]], below, inputs)


def white(count, size, seed=0):
    return size * np.random.default_rng(seed).normal(size=count)


def steps(hold, *levels):
    return np.repeat(np.array(levels, float), hold)


def judged(measured, applied, sensors=None):
    measured, applied = np.c_[measured], np.c_[applied]
    stretch = Stretch(measured, applied, measured[:, :0] if sensors is None else np.c_[sensors])
    names = {"measured": ["y", "z"][: measured.shape[1]], "applied": ["u", "v"][: applied.shape[1]], "sensors": ["s"]}
    return judge([stretch], np.full(applied.shape[1], 100.0), 2 * np.ptp(measured, axis=0), names)


def estimate(verdict):
    assert not verdict.doubts
    return verdict.plant.measurements[0].estimates[0]


def closed(control, load, pole=1 - 1 / 60, size=0.05, step=1e-9, delay=3):
    """A plant with a gain of 1 if it is stable, and a slope of 1/60."""
    x, pipe, logged = 0.0, [0.0] * delay, []
    for k, (extra, error) in enumerate(zip(load, white(len(load), size), strict=True)):
        logged.append((y := step * round((x + error) / step), u := control(k, y)))
        pipe.append(u)
        x = pole * x + (pipe.pop(0) + extra) / 60
    return np.transpose(logged)


def pid(setpoint, kp=4.0, ti=60.0, td=0.0, limit=50.0):
    state = [0.0, 0.0]

    def control(k, y):
        wanted = kp * (setpoint(k) - y - td * (y - state[1])) + state[0]
        state[:] = state[0] + kp / ti * (setpoint(k) - y) * (abs(wanted) < limit), y
        return float(np.clip(wanted, -limit, limit))

    return control


def thermostat():
    state = [30.0]

    def control(_, y):
        state[0] = -30 * np.sign(y) if abs(y) > 1 else state[0]
        return state[0]

    return control


K = np.arange(2400)
SQUARE, SINE = 15.0 * (K // 200 % 2), 10 * np.sin(K / 40)


@pytest.mark.parametrize("count", [7, 64])
def test_the_cosine_transform_is_scipys(count):
    values = white((2, count), 1.0)
    assert noise.cosines(values) == pytest.approx(pytest.importorskip("scipy.fft").dct(values, norm="ortho")[:, 1:])


@pytest.mark.parametrize("path", [Path(0.05, 3, 2.4, 2, -5), Path(0.2, 9, 0.5), Path(0.1, 2.5, 0), Path(-0.03, 2, 1.3)])
def test_a_path_steps_as_its_transfer_function_does(path):
    times = np.arange(60.0)
    late = signal.step(([path.lead, path.slope][not path.lead :], [path.quick, 1, path.rate]), T=np.arange(0, 60, 0.1))
    true = np.interp(times - path.delay, *late)
    above, below, whole = path.sampled()
    assert path.step(times) == pytest.approx(true, rel=1e-4, abs=1e-4)
    assert signal.lfilter(np.r_[np.zeros(whole + 1), above], below, np.ones(60)) == pytest.approx(true, 1e-4, 1e-4)


def test_intervals_hold_the_truth_and_are_not_idle():
    held, widths = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        gain, lag, delay = rng.choice([-1, 1]) * 10 ** rng.uniform(-3, 3), rng.uniform(20, 60), rng.integers(20)
        applied, errors = steps(30, 0, *[1] * 9), white(300, 0.02, seed) + np.cumsum(white(300, 0.002, seed + 99))
        found = estimate(judged(gain * (lags(applied, lag, delay=delay) + errors), applied))
        truth = np.array([gain, gain / lag, lag, delay])
        held.append((found.lowest <= truth) & (truth <= found.highest))
        widths.append((found.highest.gain - found.lowest.gain) / abs(gain))
    assert np.sum(held, axis=0).min() >= 10 and np.median(widths) < 0.25


def oven():
    applied = steps(60, 0, *[30] * 23)
    return lags(5 * applied, 350, 350) + lags(lags(white(1440, 200), 100), 350), applied


GAINS = {  # a log, and its gain
    "one step, with draughts": lambda: (*oven(), 5),
    "lags of thousands of rows": lambda: (
        lags(u := steps(2000, 5, *[0] * 14) - 5, 4000, 900) + white(30_000, 0.3),
        u,
        1,
    ),
    "a step in the third row of many": lambda: (
        lags(u := 1.0 * (np.arange(40_000) > 1), 5000) + white(40_000, 0.01),
        u,
        1,
    ),
    "a quick plant in a long log": lambda: (
        lags(u := steps(50, *[0] * 700, 1, 0, 1, *[0] * 300), 4, delay=9) + white(50_150, 0.02),
        u,
        1,
    ),
    "a pure dead time": lambda: (np.roll(u := steps(200, 0, 1, -1, 0), 40) + white(800, 0.01), u, 1),
    "five lags": lambda: (lags(u := steps(100, 0, 1, 1, 0), 9, 10, 11, 12, 13) + white(400, 1e-3), u, 1),
    "an inverse response": lambda: (
        3 * lags(u := steps(150, 0, 1, 0), 20, 8) - 2 * lags(u, 8) + white(450, 0.01),
        u,
        1,
    ),
    "a periodic load": lambda: (lags(u := steps(200, 0, *[20] * 11), 60) + 0.3 * SINE + white(2400, 0.1), u, 1),
    "begun in mid-test": lambda: ((lags(u := steps(100, 50, 20, 40), 80) + white(300, 0.1))[30:], u[30:], 1),
    "setpoint steps": lambda: (*closed(pid(lambda k: 10.0 * (k // 500 % 2)), 0.1 * SQUARE), 1),
    "a profile": lambda: (*closed(pid(lambda k: np.interp(k, [200, 900, 1400, 2000], [0, 30, 30, 5])), 0 * K), 1),
}


@pytest.mark.parametrize("log", GAINS)
def test_a_good_log_gives_its_gain(log):
    measured, applied, gain = GAINS[log]()
    found = estimate(judged(measured, applied))
    assert shows_gain(found) and found.path.figures().gain == pytest.approx(gain, 0.2 if "draughts" in log else 0.06)


def test_an_oven_that_cools_more_slowly_than_it_heats_is_trusted():
    applied = steps(100, 0, 1, 1, 0)
    measured = np.r_[lags(applied, 20)[:300], np.exp(-np.arange(100) / 70)] + white(400, 0.01)
    assert estimate(judged(measured, applied)).path.figures().gain == pytest.approx(1, 0.15)


SLOPES = {
    "a test that ends early": lambda: (lags(u := steps(20, 0, *[50] * 9), 3000, delay=5) * 50 + white(200, 0.1), u),
    "a tank": lambda: (np.cumsum(np.r_[0, 0, u := steps(80, 0, 20, -20, 0)])[:-2] / 60 + white(320, 0.1), u),
    "a square wave": lambda: (lags(u := steps(12, *[30, -30] * 30), 60, delay=3) + white(720, 1.0), u),
    "a thermostat": lambda: closed(thermostat(), 0.1 * SINE),
    "unstable": lambda: closed(pid(lambda k: 5.0 * (k // 100 % 2), 7), 0 * K[:600], 1.012),
}


@pytest.mark.parametrize("log", SLOPES)
def test_a_log_that_cannot_show_the_gain_gives_the_slope(log):
    found = estimate(judged(*SLOPES[log]()))
    assert shows_slope(found) and not shows_gain(found) and found.path.figures().slope == pytest.approx(1 / 60, 0.1)


POOR = {
    "too short": lambda: (lags(u := steps(10, 0, 1), 2), u),
    "never moves": lambda: (white(100, 1), np.ones(100)),
    "does not stand out": lambda: (np.cumsum(white(400, 1)), steps(200, 0, 1)),
    "only answers (a PI and a square load)": lambda: closed(pid(lambda _: 0), SQUARE),
    "only answers (a PI and a sine)": lambda: closed(pid(lambda _: 0), SINE),
    "only answers (a PD and a coarse sensor)": lambda: closed(pid(lambda _: 0, 0.5, 1e9, 2), 0 * K, size=0.4, step=1),
    "only answers (a P and a very coarse sensor)": lambda: closed(
        pid(lambda _: 0, 0.2, 1e9), SQUARE[:700], size=0, step=4
    ),
    "explains only": lambda: (lags(u := white(2000, 1, 1).clip(-1, 1), 3) + lags(white(2000, 0.9), 3), u),
    "step": lambda: (np.c_[y := lags(u := steps(150, 0, 1, 0), 20) + white(450, 0.01), 2 * y], np.c_[u, u]),
    "told apart": lambda: (
        lags(u := steps(90, 0, 1, 1, 0, 0), 20)[:, None]
        + lags(v := np.roll(u, 90), 20)[:, None]
        + white((450, 2), 0.02),
        np.c_[u, v],
    ),
}


@pytest.mark.parametrize("cause", POOR)
def test_a_poor_log_says_why(cause):
    assert cause.partition(" (")[0] in judged(*POOR[cause]()).doubts[0]


def test_a_reading_that_answers_its_own_row_is_trusted_with_a_note():
    applied = np.random.default_rng(1).uniform(0, 1, 600)
    verdict = judged(-19 * lags(applied, 6)[1:] + white(599, 0.05), applied[:-1])
    assert estimate(verdict).path.figures() == pytest.approx((-19, -19 / 6, 6, 0), 0.03, 0.15)
    assert "its own row" in verdict.notes[0] and verdict.stretches[0].applied[0] == applied[1]


def test_a_further_sensor_explains_a_load_and_a_readback_does_not_hide_the_gain():
    applied, load = steps(150, 0, 1, 1, 0), lags(white(600, 12, 1), 15)
    measured = lags(applied, 30) + lags(load, 20) + white(600, 0.02)
    assert judged(measured, applied).doubts
    assert estimate(judged(measured, applied, load)).path.figures().gain == pytest.approx(1, 0.05)
    verdict = judged(lags(applied, 30) + white(600, 0.02), applied, lags(applied, 2) + white(600, 0.01, 2))
    assert estimate(verdict).path.figures().gain == pytest.approx(1, 0.05) and "part of the plant" in verdict.notes[0]


def test_spikes_go_even_at_the_ends_and_a_quick_answer_to_a_pulse_stays():
    clean, applied = 50 + white(200, 0.05), np.zeros((200, 1))
    clean[150:152], applied[149:151] = 70, 1
    spoilt = clean.copy()
    spoilt[[0, 80, 81, 199]] = 0
    mended, count = rows.without_spikes(Stretch(spoilt[:, None], applied, applied[:, :0]), np.array([100.0]))
    assert count == 4 and mended.measured[:, 0] == pytest.approx(clean, abs=0.3)
