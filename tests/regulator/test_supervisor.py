"""The supervisor: a test for each row of the table in docs/supervisor.md, and for what must hold with any model."""

import copy

import numpy as np
import pytest
from regulated import Heater, Loop, new, slipping, steps

from oaktd_fast import Alarm, Mode, Regulator
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.kernels.regulator.supervision import states
from oaktd_fast.rules.regulation import RULE

LIMIT = 68.0


@pytest.fixture(scope="module")
def originals():
    """Loops that have learnt, by whether there is a limit and a baseline. They rest at 50."""
    loops = {}
    for limited in (False, True):
        for guided in (False, True):
            loop = loops[limited, guided] = Loop(new(limits=(None, LIMIT) if limited else None), Heater(), guided)
            loop.run(np.r_[steps(2000), np.full(200, 50.0)])
            assert loop.regulator.mode == Mode.CONTROL
    return loops


@pytest.fixture
def ready(originals):
    return lambda limited=True, guided=False: copy.deepcopy(originals[limited, guided])


def test_python_and_the_kernels_number_modes_and_alarms_alike():
    assert [getattr(states, mode.name) for mode in Mode] == list(range(len(Mode)))
    assert [getattr(states, alarm.name) for alarm in Alarm] == list(range(1, len(Alarm) + 1))


def test_learning_to_control_alone_and_by_way_of_standby_behind_a_baseline():
    assert Loop(new(), Heater()).run(steps(500)).story() == [Mode.LEARNING, Mode.CONTROL]
    run = Loop(new(limits=(40, 60)), Heater(), True).run(steps(1000))
    assert run.story()[:2] == [Mode.LEARNING, Mode.STANDBY] and run.modes[-1] == Mode.CONTROL
    assert run.modes.index(Mode.CONTROL) >= 249  # even though setpoints lie past the limits


@pytest.mark.parametrize("guided", [False, True])
def test_it_never_takes_over_without_an_answer_and_says_that_it_cannot_learn(guided):
    loop = Loop(new(), Heater(gain=0.0), guided)
    run = loop.run(np.full(7000, 75.0))
    assert Mode.CONTROL not in run.modes and loop.regulator.alarm == Alarm.CANNOT_LEARN
    first = run.alarms.index(Alarm.CANNOT_LEARN)
    assert run.modes[first] == (Mode.STANDBY if guided else Mode.FALLBACK)
    assert np.ptp(run.outputs[first + 1 : first + 500]) == 0  # the probe has stopped
    loop.plant.gain = 0.6
    assert loop.run(np.full(9000, 60.0)).modes[-1] == Mode.CONTROL and loop.regulator.alarm is None


def test_control_to_standby_when_it_does_worse_and_back_after_ever_longer_waits(ready):
    loop = ready(False, True)
    loop.tamper(policy_feedback=-1)
    loop.regulator.learning = False
    run = loop.run(steps(4000, 1))
    waits = [ticks for mode, ticks in run.spells()[1:-1] if mode == Mode.STANDBY]
    assert len(waits) >= 3 and waits[2] > 1.5 * waits[1] > 2 * waits[0]
    first = run.modes.index(Mode.STANDBY)
    assert run.outputs[first] == pytest.approx(run.outputs[first - 1])


def test_a_tick_with_no_baseline_does_not_end_the_wait(ready):
    loop = ready(False, True)
    loop.tamper(policy_feedback=-1)
    loop.regulator.learning = False
    while loop.regulator.mode != Mode.STANDBY:
        loop.run([45.0])
    loop.guided = False
    assert loop.run(np.full(20, 45.0)).story() == [Mode.STANDBY]


def test_a_better_baseline_keeps_its_place():
    """It knows the load, which the regulator does not. The regulator may try again now and then, at a cost."""

    def error(regulator):
        heater, errors = Heater(noise=0.02), []
        for load in np.repeat(np.random.default_rng(0).uniform(-8, 8, 120), 50):
            measured, heater.load = heater.read(), load
            baseline = heater.pi(measured, 50) - load / heater.gain
            heater.apply(regulator.step(measured, 50.0, baseline=baseline) if regulator else baseline)
            errors.append(heater.temperature - 50)
        return np.median(np.std(np.reshape(errors[3000:], (6, -1)), axis=1))

    assert error(new()) < 1.3 * error(None)


def test_a_smooth_profile_excuses_no_error(ready):
    """The law is made sluggish, and the baseline has feedforward."""
    loop, profile = ready(False, True), 50 + 8 * np.sin(np.arange(3020) / 25)
    loop.tamper(policy_feedback=0.02, leeway=0.0)
    loop.regulator.learning, modes = False, []
    for tick, setpoint in enumerate(profile[:3000]):
        needed = profile[tick + 9] - 50 + 20 * (profile[tick + 10] - profile[tick + 9])
        modes += loop.run([setpoint], baseline=50 + needed / loop.plant.gain).modes
    assert modes.count(Mode.STANDBY) > 2000


@pytest.mark.parametrize("code", [-127.0, 0.0, 850.0])
def test_control_to_fallback_on_an_error_code_and_back_when_it_mends(ready, code):
    loop = ready()
    run = loop.run(np.full(300, 60.0), sensor=lambda reading: code)
    first = run.modes.index(Mode.FALLBACK)
    assert first == (0 if code > LIMIT else 3) and set(run.alarms[first:]) == {Alarm.SENSOR}
    assert run.outputs[first] == loop.regulator.fallback == 0 and run.temperatures.max() < 55
    run = loop.run(np.full(300, 60.0))
    assert run.modes[10] == Mode.CONTROL and abs(run.temperatures[-1] - 60) < 0.5


@pytest.mark.parametrize("after_reset", [False, True])
def test_a_code_is_doubted_at_a_first_tick_too(ready, after_reset):
    loop = ready() if after_reset else Loop(Regulator(0, 100, 60, direction=1), Heater())
    loop.regulator.reset()
    assert loop.run(np.full(10, 50.0), sensor=lambda reading: -999.0).alarms[-1] == Alarm.SENSOR


FAULTS = {
    "frozen": lambda: {"sensor": lambda reading: 50.03},
    "slipped": lambda: {"sensor": slipping()},
    "silent": lambda: {"sensor": lambda reading: None},
    "no power": lambda: {"actuator": lambda output: 0.0},
    "stuck": lambda: {"actuator": lambda output: 30.0},
}


@pytest.mark.parametrize("guided", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_checking_to_fallback_when_the_plant_does_not_answer_and_back_when_it_does(ready, fault, guided):
    loop = ready(True, guided)
    before = copy.deepcopy(loop).run(steps(750, 4)).error()
    run = loop.run(np.full(800, 58.0), **FAULTS[fault]())
    first = run.modes.index(Mode.FALLBACK)
    assert run.modes[first - 1] == Mode.CHECKING and first < 150 and set(run.modes[first:]) == {Mode.FALLBACK}
    assert run.alarms[-1] == (Alarm.SENSOR if fault in ("frozen", "silent") else Alarm.NO_RESPONSE)
    assert run.temperatures.max() < LIMIT + 3 and np.mean(run.outputs[first:] == 0) > 0.5
    assert np.diff(np.flatnonzero(run.outputs[first:] > 0)).max() < 200  # it keeps trying
    assert loop.run(np.full(1200, 50.0)).alarms[-1] is None
    assert loop.run(steps(750, 4)).error() < 1.1 * before


def test_with_no_safe_side_it_raises_the_alarm_and_goes_on_as_a_pid_would(ready):
    run = ready(False).run(np.full(600, 58.0), actuator=lambda output: 30.0)
    assert run.alarms[-1] == Alarm.NO_RESPONSE
    assert set(run.modes) == {Mode.CONTROL, Mode.CHECKING}
    assert np.median(run.outputs[300:][np.array(run.modes[300:]) == Mode.CONTROL]) == 100


def test_with_no_readings_it_falls_back_though_it_knows_no_safe_side(ready):
    run = ready(False).run(np.full(600, 58.0), sensor=lambda reading: None)
    assert set(run.modes[200:]) == {Mode.FALLBACK} and np.median(run.outputs[200:]) == 50


def test_a_given_fallback_is_the_safe_output():
    loop = Loop(new(fallback=20), Heater())
    loop.run(steps(1500))
    assert np.median(loop.run(np.full(600, 58.0), sensor=slipping()).outputs[300:]) == 20


@pytest.mark.parametrize(("load", "setpoint"), [(-25.0, 50.0), (-45.0, 50.0), (0.0, 5.0)])
def test_checking_to_control_under_a_large_load_or_a_setpoint_out_of_reach(ready, load, setpoint):
    loop = ready()
    loop.plant.load = load
    run = loop.run(np.full(4000, setpoint))
    assert set(run.alarms) == {None} and run.modes.count(Mode.CHECKING) < 200
    assert load == -25 or Mode.CHECKING in run.modes


@pytest.mark.parametrize("plant", [{}, {"noise": 0.0}, {"grain": 0.5}])
def test_a_long_rest_raises_no_alarm(plant):
    loop = Loop(new(limits=(None, LIMIT)), Heater(**plant))
    loop.run(steps(2000))
    run = loop.run(np.full(10_000, 55.0))
    assert set(run.alarms) == {None} and np.abs(run.temperatures[1000:] - 55).max() < 1.5


def test_a_reversed_actuator_raises_the_alarm_and_is_relearnt(ready):
    loop = ready()
    run = loop.run(np.full(1000, 58.0), actuator=lambda output: 100 - output)
    assert Alarm.NO_RESPONSE in run.alarms and run.alarms[-1] is None and abs(run.temperatures[-1] - 58) < 0.5
    assert loop.regulator.fallback == 100


def test_a_given_direction_is_never_contradicted():
    loop = Loop(new(direction=1), Heater(gain=-0.6))
    assert Mode.CONTROL not in loop.run(steps(3000)).modes


@pytest.mark.parametrize("learning", [False, True])
def test_an_oscillation_leads_to_the_fallback_and_then_ends(ready, learning):
    loop = ready()
    loop.regulator.limits, loop.regulator.learning = (None, 500), False
    loop.plant.gain *= 3.5
    while loop.regulator.alarm is None:
        assert loop.run([51.0]).ticks < 3000
    assert (loop.regulator.alarm, loop.regulator.mode) == (Alarm.OSCILLATION, Mode.FALLBACK)
    loop.regulator.learning = learning
    run = loop.run(np.full(3000, 51.0))
    assert run.modes[-1] == Mode.CONTROL and run.alarms[-1] is None and np.ptp(run.temperatures[-300:]) < 1.5
    assert (Mode.LEARNING in run.modes) == learning


def test_a_periodic_load_is_no_oscillation(ready):
    loop, alarms, modes = ready(False), set(), set()
    loop.regulator.learning = False
    for load in 25 * np.sin(np.arange(2000) / 6):
        loop.plant.load = load
        run = loop.run([50.0])
        alarms, modes = alarms | set(run.alarms), modes | set(run.modes)
    assert alarms == {None} and Mode.CHECKING in modes


def test_a_reading_past_a_limit_gets_the_safe_end_whoever_drives(ready):
    loop = ready(True, True)
    loop.plant.load = 60.0
    run = loop.run(np.full(200, 50.0), baseline=100.0)
    over = run.temperatures[:-1] > LIMIT + 2
    assert over.any() and np.median(run.outputs[1:][over]) == 0 and run.alarms[-1] == Alarm.LIMIT
    loop.plant.load = 0.0
    assert loop.run(np.full(300, 50.0)).alarms[-1] is None


def test_a_sound_channel_stays_controlled():
    regulator, heaters = Regulator([0, 0], [100, 100], [60, 60], start=50, limits=(None, LIMIT)), [Heater(0), Heater(1)]
    for tick, setpoints in enumerate(np.r_[np.c_[steps(2500), steps(2500, 1)], np.full((500, 2), 60.0)]):
        outputs = regulator.step([heaters[0].read(), heaters[1].read() if tick < 2500 else -127], setpoints)
        for heater, output in zip(heaters, outputs, strict=True):
            heater.apply(output)
    assert regulator.alarm == Alarm.SENSOR and outputs[1] == 0 and abs(heaters[0].temperature - 60) < 0.5


@pytest.mark.parametrize("guided", [False, True])
def test_to_manual_and_back_with_no_bump(ready, guided):
    loop = ready(True, guided)
    loop.regulator.manual, learnt = 12.5, loop.regulator.steps
    run = loop.run(np.full(300, 60.0))
    assert run.story() == [Mode.MANUAL] and set(run.outputs) == {12.5} and loop.regulator.steps > learnt
    loop.regulator.manual = None
    run = loop.run(np.full(300, 60.0))
    assert abs(run.outputs[0] - 12.5) < 3 and run.modes[0] == Mode.CONTROL and abs(run.temperatures[-1] - 60) < 1


@pytest.mark.parametrize("authority", [0.0, 0.05])
def test_authority_bounds_the_departure_from_the_baseline(ready, authority):
    loop = ready(True, True)
    loop.regulator.authority = authority
    run = loop.run(steps(1000, 2))
    assert np.abs(run.outputs - run.baselines).max() == pytest.approx(100 * authority, abs=1e-9)
    assert loop.regulator.in_charge == (authority > 0)


@pytest.mark.parametrize("seed", range(12))
def test_the_output_is_safe_with_a_model_that_lies(ready, seed):
    rng, loop = np.random.default_rng(seed), ready(True, bool(seed % 2))
    names = rng.choice(["theta", "policy_theta", "policy_feedback", "policy_filter", "leeway", "answer"], 3, False)
    view = RegulatorView(loop.regulator)
    loop.tamper(**{name: rng.normal(0, 10 ** rng.uniform(-1, 1), view[name].shape) for name in names})
    loop.regulator.learning = seed % 3 > 0
    run = loop.run(steps(2000, seed))
    assert run.temperatures.max() < LIMIT + 8 and run.outputs.min() >= 0 and run.outputs.max() <= 100
    assert np.mean(run.temperatures > LIMIT + 3) < 0.1


def test_forgetting_leaves_nothing_of_a_model(ready):
    """All but the last few ticks' signals, and the two findings that hold at any pace."""
    regulator, blank = ready().regulator, RegulatorView(new(limits=(None, LIMIT))).saved()
    regulator._teach(np.full((1, 1), 50.0), np.full((1, 1), 50.0), None, 2, None)
    signals = {"history", "shadow", "point", "level", "habit", "made_up", "innovations", "blend_share", "proposal"}
    signals |= {"centers", "goal", "goal_change", "ramp", "error", "smooth_error", "excursion", "calm"}
    signals |= {"home", "error_side", "starter_age", "boldness"}
    parts = [part for part in RULE.parts if "/identification/" in part.home or "/law/" in part.home]
    saved = RegulatorView(regulator).saved()
    kept = [n for part in parts for n in part.fields if n in saved and not np.allclose(saved[n], blank[n], rtol=1e-6)]
    assert not set(kept) - signals
