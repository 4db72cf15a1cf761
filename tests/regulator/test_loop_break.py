"""Faults that come during the first heat-up, before anything has been learnt."""

import numpy as np
import pytest
from naive import regulation as naive
from regulated import Heater, Loop, slipping

from oaktd_fast import Alarm, Mode, Regulator
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.kernels.regulator.sensing import pacing, screening
from oaktd_fast.kernels.regulator.supervision import loop_break, monitors

LIMIT, SETPOINT = 75.0, 65.0
SAFE_SIDES = {"limit": {"limits": (None, LIMIT), "direction": 1}, "fallback": {"fallback": 0, "direction": 1}}


def heating(guided=False, **settings):
    """From 20 degrees to about 30. Full power would end at 170."""
    heater = Heater(gain=1.5, lag=200.0, cold=True)
    heater.core = heater.temperature = 20.0
    heater.load = 45.0
    loop = Loop(Regulator(0, 100, 60, **settings), heater, guided)
    while heater.temperature < 30:
        loop.run([SETPOINT])
    return loop


def faults(name, reading):
    if name == "frozen":
        return {"sensor": lambda _: reading}
    if name == "slipped":
        return {"sensor": slipping(reading, lag=40)}
    return {"actuator": lambda _: 0.0}


@pytest.mark.parametrize("guided", [False, True])
@pytest.mark.parametrize("side", SAFE_SIDES)
@pytest.mark.parametrize("fault", ["frozen", "slipped", "no power"])
def test_learning_to_fallback_on_a_loop_break_and_back_when_it_mends(fault, side, guided):
    loop = heating(guided, **SAFE_SIDES[side])
    run = loop.run(np.full(2500, SETPOINT), **faults(fault, loop.plant.read()))
    first = run.modes.index(Mode.FALLBACK)
    assert run.story()[:3] == [Mode.LEARNING, Mode.CHECKING, Mode.FALLBACK] and first < 400
    assert run.alarms[first] == (Alarm.SENSOR if fault == "frozen" else Alarm.NO_RESPONSE)
    assert run.temperatures.max() < LIMIT and 0 < run.outputs[first:].mean() < 10
    run = loop.run(np.full(8000, SETPOINT))
    assert run.alarms[-1] is None and run.modes[-1] == Mode.CONTROL and abs(run.temperatures[-1] - SETPOINT) < 1


def test_a_noisy_reading_that_freezes_before_any_gain_is_noticed_and_so_is_its_thaw():
    loop = Loop(Regulator(0, 100, 60, **SAFE_SIDES["limit"]), Heater(gain=1.5, lag=20_000.0))
    loop.run(np.full(100, SETPOINT))
    run = loop.run(np.full(500, SETPOINT), **faults("frozen", loop.plant.read()))
    assert not run.outputs[30:300].any() and run.outputs[300:].mean() < 10 and run.alarms[-1] == Alarm.SENSOR
    assert loop.run(np.full(2, SETPOINT)).modes[-1] == Mode.LEARNING  # with no wait for a retry


def test_with_neither_a_limit_nor_a_fallback_it_does_as_a_pid_would():
    loop = heating(direction=1)
    run = loop.run(np.full(500, SETPOINT), **faults("no power", 0))
    assert run.story() == [Mode.LEARNING] and run.outputs[-100:].mean() > 90


def test_a_weak_heater_that_stalls_short_of_its_setpoint_is_not_switched_off():
    loop = heating(**SAFE_SIDES["limit"])
    run = loop.run(np.full(3000, SETPOINT), actuator=lambda output: 0.2 * output)
    assert Mode.CHECKING in run.modes and not any(run.alarms) and run.outputs[-1000:].mean() > 80


@pytest.mark.parametrize("seed", range(8))
def test_the_check_comes_when_its_twins_does(seed):
    """Each push is the output before a reading, and the first is the baseline's."""
    rng, regulator = np.random.default_rng(seed), Regulator(0, 100, 60, fallback=0, direction=1)
    rises = np.r_[0, np.repeat(rng.uniform([0.7, 0.3, 0.2], [1.0, 0.4, 0.3]), [5, 10, 10]), np.full(40, 0.01)]
    view, readings, pushes, gains = RegulatorView(regulator), 20 + np.cumsum(rises), [1.0], []
    for reading in readings:
        pushes.append(regulator.step(reading, 75.0, baseline=100.0) / 100)
        gains.append(loop_break.GROUND + monitors.PROGRESS * band(view))
        if regulator.mode == Mode.CHECKING:
            break
    constants = loop_break.BREAK_EFFORTS, loop_break.USUAL_RATE
    assert view["pace"] == 1 and regulator.mode == Mode.CHECKING
    assert naive.first_break(readings[: len(gains)] / 60, pushes, gains, *constants) == len(gains) - 1


def band(view):
    return min(0.5 * screening.JITTERS * view["jitter"][0], pacing.SIGMAS * np.sqrt(view["noise"])) + view["grain"]
