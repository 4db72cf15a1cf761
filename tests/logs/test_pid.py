"""The PID tuner, against polynomial algebra and simulation."""

import numpy as np
import pytest

from oaktd_fast.linear.pid import tune_pid

signal = pytest.importorskip("scipy.signal")


def plant(gain, poles, delay):
    """In rising powers of 1/z, and of one length, so that they are also in falling powers of z."""
    above, below = np.r_[np.zeros(delay + 1), gain], np.poly(poles).real
    size = max(len(above), len(below))
    return np.pad(above, (0, size - len(above))), np.pad(below, (0, size - len(below)))


def closed(above, below, kp, ki, kd, lag, gain=1.0, delay=0):
    """The numerators of S and of G S, and their denominator."""
    d, f = np.array([1.0, -1]), np.array([1 + lag, -lag])
    top, bottom = kp * np.convolve(d, f) + ki * np.r_[f, 0] + kd * np.convolve(d, d), np.convolve(d, f)
    above, below = gain * np.r_[np.zeros(delay), above], np.r_[below, np.zeros(delay)]
    return np.convolve(below, bottom), np.convolve(above, bottom), np.convolve(below, bottom) + np.convolve(above, top)


def stable(*arguments, **changes):
    return np.abs(np.roots(closed(*arguments, **changes)[2])).max() < 1


def figures(above, below, *gains):
    """Ms, and the absolute error after a load."""
    s, load, poles = closed(above, below, *gains)
    peak = np.abs(signal.freqz(s, poles, np.geomspace(1e-4, np.pi, 3000))[1]).max()
    return peak, np.abs(signal.lfilter(load, poles, np.ones(3000))).sum()


PLANTS = {
    "two lags": plant(0.004, [0.98, 0.8], 4),
    "cooling": plant(-0.5, [0.9], 12),
    "an integrator": plant(0.01, [1, 0.5], 3),
    "unstable": plant(0.1, [1.02], 2),
    "ringing": plant(0.05, [0.95 + 0.15j, 0.95 - 0.15j], 1),
}


@pytest.mark.parametrize("name", PLANTS)
def test_the_margins_are_true_and_no_pid_nearby_does_much_better(name):
    model = PLANTS[name]
    *gains, (ms, gain, delay), _ = tune_pid(*model)
    peak, error = figures(*model, *gains)
    assert stable(*model, *gains) and ms == pytest.approx(peak, 0.01) and ms <= 2
    assert stable(*model, *gains, gain=0.98 * gain) and stable(*model, *gains, gain=1.02 / gain)
    assert not (stable(*model, *gains, gain=1.02 * gain) and stable(*model, *gains, gain=0.98 / gain))
    assert stable(*model, *gains, delay=int(delay)) and not stable(*model, *gains, delay=int(delay) + 1)
    for factors in np.exp(0.25 * np.random.default_rng(0).normal(size=(40, 3))):
        other = [*(gains[:3] * factors), gains[3]]
        peak, rival = figures(*model, *other)
        assert not stable(*model, *other) or peak > 1.85 or rival > 0.95 * error


def test_a_model_with_a_long_step_gives_gains_for_every_tick_in_seconds():
    pid = tune_pid(*plant(2 * (1 - 0.99**16), [0.99**16], 4), 16, 0.5, 1.6)
    fine = plant(0.02, [0.99], 64)
    peak, error = figures(*fine, pid.kp, pid.ki * 0.5, pid.kd / 0.5, pid.filter / 0.5)
    assert peak == pytest.approx(1.6, 0.05) and error < 1.15 * figures(*fine, *tune_pid(*fine, sensitivity=1.6)[:4])[1]


def test_an_integrator_that_cancels_changes_nothing():
    model = plant(0.1, [0.9], 3)
    pid = tune_pid(*(np.convolve(each, [1, -1]) for each in model))
    assert figures(*model, *pid[:4]) == pytest.approx(figures(*model, *tune_pid(*model)[:4]), 0.01)


def test_noise_bounds_the_gain():
    kp, _, kd, lag, *_ = tune_pid(*plant(0.001, [0.999], 0), noise_gain=30)
    assert 25 < kp + kd / (lag + 0.5) <= 30


@pytest.mark.parametrize(
    ("model", "cause"),
    [(plant(0.1, [1.2], 3), "needs about"), (plant(0, [0.5], 1), "no effect"), (([np.nan], [1]), "finite")],
)
def test_a_model_that_no_pid_suits_is_refused(model, cause):
    with pytest.raises(ValueError, match=cause):
        tune_pid(*model)
