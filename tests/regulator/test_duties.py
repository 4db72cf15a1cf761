"""Regulator at other paces, from hard starts, and on ramps, limits, relays, split ranges and angles."""

import copy

import control
import numpy as np
import pytest
from regulated import Heater, Loop, new, steps, trained
from scipy import signal

from oaktd_fast import Mode, Regulator


@pytest.fixture(scope="module")
def original():
    return trained()


@pytest.fixture
def loop(original):
    return Loop(*copy.deepcopy(original))


def oversampled(regulator, times, setpoints, every=1, repeat=False):
    """The heater, with `times` ticks in each of its own. A reading comes in `every` tick."""
    rng, core, probe, pipe, rows = np.random.default_rng(0), 50.0, 50.0, [50.0] * (4 * times), []
    for tick, setpoint in enumerate(np.repeat(setpoints, times)):
        reading = probe + rng.normal(0, 0.1) if tick % every == 0 else reading if repeat else None  # noqa: F821
        pipe.append(regulator.step(reading, setpoint))
        core += (20 + 0.6 * pipe.pop(0) - core) / (20 * times)
        probe += (core - probe) / (4 * times)
        rows.append((probe - setpoint, pipe[-1]))
    return np.transpose(rows)


@pytest.mark.parametrize(("times", "every", "repeat"), [(30, 1, False), (8, 8, True), (8, 8, False)])
def test_it_finds_its_pace_and_does_as_well(times, every, repeat):
    usual = np.std(oversampled(new(), 1, steps(2500))[0][1250:])
    errors, outputs = oversampled(regulator := new(), times, steps(2500), every, repeat)
    assert times / 2 <= regulator.pace <= 3 * times and np.std(errors[1250 * times :]) < 1.15 * usual
    assert np.abs(np.diff(outputs[1250 * times :])).max() <= 100 * 3 / regulator.pace + 1e-6  # moves are spread


@pytest.mark.parametrize("span", [6, 600])
def test_a_wrong_span_changes_little(span):
    usual, other = (Loop(Regulator(0, 100, each, start=50), Heater()) for each in (60, span))
    errors = [(loop.run(steps(2000)), loop.run(steps(1000, 1)).error())[1] for loop in (usual, other)]
    assert errors[1] == pytest.approx(errors[0], rel=0.1)


def test_the_margins_are_those_of_the_real_loop(loop):
    regulator, margins = loop.regulator, loop.regulator.margins()
    regulator.learning = False
    assert 1.7 < margins.sensitivity <= 2 and margins.gain > 2 and margins.delay > 1
    for factor, settles in ((0.8 * margins.gain, True), (1.3 * margins.gain, False)):
        twin = copy.deepcopy(loop)
        twin.plant.gain *= factor
        assert (np.ptp(twin.run(np.full(220, 53.0)).temperatures[-60:]) < 1.5) == settles


def test_settings_change_between_steps_and_are_saved(loop, tmp_path):
    regulator, travels = loop.regulator, []
    for effort in (0.01, 100.0):
        regulator.effort = effort
        travels.append(np.abs(np.diff(loop.run(steps(250, 1)).outputs)).sum())
    regulator.limits, regulator.rate, regulator.period = (None, 55), 0.5, 2
    assert travels[1] < travels[0] / 3 and np.abs(np.diff(loop.run(np.full(100, 40.0)).outputs)).max() <= 0.5 + 1e-9
    with pytest.raises(ValueError, match="lowest under its highest"):
        regulator.limits = (60, 55)
    regulator.save(tmp_path / "saved.npz")
    again = Regulator.load(tmp_path / "saved.npz")
    assert (again.effort, again.limits, again.rate, again.period, again.fallback) == (100, (None, 55), 0.5, 2, 0)


def test_the_model_goes_into_scipy_and_python_control_and_gives_a_pid(loop):
    loop.regulator.period = 0.5
    model, heater = loop.regulator.model(), Heater(noise=0.0)
    true = heater.run(lambda *_: 51.0, np.zeros(60))[0] - 50
    np.testing.assert_allclose(signal.dstep(model, n=61)[1][0][1:, 0], true, atol=0.03)
    assert control.ss(*model).dt == 0.5
    pid = loop.regulator.pid()
    assert 3 < pid.kp < 8 and pid.ki > 0 and pid.margins.sensitivity < 2.05
    with pytest.raises(ValueError, match="no control law yet"):
        new().margins()


@pytest.mark.parametrize("fault", ["power comes late", "dead band"])
def test_a_start_cannot_lock_up(fault):
    for seed in range(3):
        loop = Loop(Regulator(0, 100, 60, limits=(None, 70), seed=seed), Heater(seed, gain=1.0, cold=True))
        if fault == "power comes late":
            assert Mode.CONTROL not in loop.run(np.full(1000, 40.0), actuator=lambda output: 0.0).modes
        dead = 55 * (fault == "dead band")
        run = loop.run(
            np.full(3000, 40.0), actuator=lambda output, dead=dead: max(output - dead, 0) * 100 / (100 - dead)
        )
        assert run.temperatures.max() < 70 and np.abs(run.temperatures[-300:] - 40).max() < 1


def test_given_a_direction_it_heads_for_the_setpoint_from_the_first_tick():
    run = Loop(Regulator(0, 100, 60, direction=1), Heater(gain=1.0, cold=True)).run(np.full(1000, 50.0))
    assert run.outputs[0] > 90 and run.temperatures[80] > 35 and run.modes[-1] == Mode.CONTROL


@pytest.mark.parametrize("kind", ["readback", "second probe", "setpoint", "noise"])
def test_a_further_sensor_never_makes_it_worse(kind):
    def error(regulator, sensing):
        heater, rng, errors = Heater(), np.random.default_rng(1), []
        for setpoint in steps(3000):
            measured, noise = heater.read(), rng.normal(0, 0.1)
            reading = {"readback": heater.pipe[0], "second probe": heater.core + noise, "setpoint": setpoint}.get(
                kind, noise
            )
            heater.apply(
                regulator.step(measured, setpoint, sensing and [reading], baseline=heater.pi(measured, setpoint))
            )
            errors.append(heater.temperature - setpoint)
        return np.std(errors[1000:])

    assert error(regulator := new(sensors=1), True) < 1.05 * error(new(), None)
    assert kind == "setpoint" or regulator._buffer["muted"][0] == (kind != "noise")


def test_a_wild_further_sensor_is_not_believed():
    regulator, heater, outputs = new(sensors=1), Heater(), []
    loads = np.r_[np.repeat(np.random.default_rng(0).uniform(-5, 5, 40), 60), np.zeros(300)]
    for tick, heater.load in enumerate(loads):
        outputs.append(regulator.step(heater.read(), 50.0, [heater.load if tick < 2600 else -9999.0]))
        heater.apply(outputs[-1])
    assert np.ptp(outputs[2590:]) < 5 and regulator.glitches == 100


def test_centres_follow_a_plant_whose_lag_a_sensor_sets():
    regulator, heater, rng = new(sensors=1), Heater(), np.random.default_rng(0)
    for setpoints in steps(6000).reshape(-1, 250):
        heater.lag = rng.choice([6.0, 40.0])
        heater.run(lambda *given: regulator.step(*given, [heater.lag]), setpoints)
    rises = []
    for heater.lag in (6.0, 40.0):
        heater.run(lambda *given: regulator.step(*given, [heater.lag]), steps(250))
        response = signal.dstep(regulator.model(), n=41)[1][0][:, 0]
        rises.append(response[12] / response[40])
    assert rises[0] > 1.5 * rises[1]


def test_a_great_surprise_reopens_the_model(loop):
    loop.run(steps(2000, 1))
    before = loop.regulator._buffer["diagonal"][0].sum()
    loop.plant.noise *= 8
    loop.run(steps(125, 2))
    assert loop.regulator._buffer["diagonal"][0].sum() > 1.5 * before


def test_an_unannounced_ramp_is_followed_with_no_lag(loop):
    ramp = np.r_[np.full(100, 40.0), 40 + 0.1 * np.arange(200)]
    assert abs(np.mean((loop.run(ramp).temperatures[:-1] - ramp[1:])[-100:])) < 0.1  # a tick's lag


def test_with_ahead_it_meets_a_large_step_on_time(loop):
    setpoints = np.repeat([30.0, 70.0], 200)
    assert copy.deepcopy(loop).run(setpoints).temperatures[199] < 31
    temperatures = loop.run(setpoints, announced=True).temperatures
    assert abs(temperatures[199] - 70) < 1 and temperatures[120] < 31


def test_a_measurement_with_a_limit_and_no_setpoint():
    regulator = Regulator(0, 100, [80, 100], weights=[1, 0], limits=([0, 0], [200, 105]))
    rng, product, jacket, rows = np.random.default_rng(0), 30.0, 30.0, []
    for setpoint in np.tile(np.repeat([80.0, 40.0], 700), 4):
        power = regulator.step([product + rng.normal(0, 0.03), jacket + rng.normal(0, 0.05)], [setpoint, -1e6])
        product, jacket = product + (jacket - product) / 100, jacket + (20 + 1.3 * power - jacket) / 20
        rows.append((product, jacket))
    products, jackets = np.transpose(rows[2800:])
    assert 102 < jackets.max() < 105.5 and abs(products[-701] - 80) < 0.3


def test_a_relay_is_on_or_off_for_its_least_times():
    loop = Loop(Regulator(0, 100, 60, direction=1, relay=(3, 5)), Heater(lag=150.0))
    run = loop.run(np.repeat(steps(1000), 8))
    switches = np.flatnonzero(np.diff(run.outputs))
    spells, on = np.diff(switches), run.outputs[switches[1:]] == 100
    assert set(run.outputs) == {0, 100} and spells[on].min() >= 3 and spells[~on].min() >= 5
    assert run.modes[-1] == Mode.CONTROL and np.abs(run.temperatures - run.setpoints)[-200:].max() < 1.5


@pytest.mark.parametrize("direction", [None, [1, -1]])
def test_a_heater_and_a_cooler_never_run_together(direction):
    regulator, rng = Regulator([0, 0], [100, 100], 30, direction=direction), np.random.default_rng(0)
    air, coil, rows = 22.0, 0.0, []
    for setpoint in np.tile(np.repeat([28.0, 16.0], 500), 7):
        heater, cooler = regulator.step(air + rng.normal(0, 0.02), setpoint)
        coil += (cooler - coil) / 8
        air += (22 + 0.3 * heater - 0.15 * coil - air) / 40
        rows.append((min(heater, cooler), air - setpoint))
    both, errors = np.transpose(rows)
    assert both.max() == 0 and regulator.in_charge and np.abs(errors[[-501, -1]]).max() < 0.2


def test_an_angle_goes_the_short_way_round():
    regulator, rng, heading, turning, headings = (
        Regulator(-30, 30, 360, wrap=360),
        np.random.default_rng(0),
        5.0,
        0.0,
        [],
    )
    for course in np.tile(np.repeat([10.0, 350.0], 200), 6):
        turning += (0.05 * regulator.step(rng.normal(heading, 0.1) % 360, course) - turning) / 8
        headings.append(heading := heading + turning)
    assert np.abs(headings[1200:]).max() < 13 and headings[-1] == pytest.approx(-10, abs=0.5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fallback": 101}, "fallback must be between low and high"),
        ({"direction": 0}, "1 or -1"),
        ({"direction": 1, "span": [1, 1]}, "direction is unclear"),
        ({"sensitivity": 1}, "at least 1.1"),
        ({"weights": 0}, "nothing to control"),
        ({"weights": -1}, "weights"),
        ({"wrap": 360, "limits": (0, 5)}, "cannot have limits"),
        ({"relay": 3}, "a pair"),
        ({"relay": (0, 3)}, "relay"),
        ({"period": 0}, "period"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        Regulator(**{"low": 0, "high": 100, "span": 60} | settings)


@pytest.mark.parametrize(("name", "value"), [("manual", 101), ("manual", np.nan), ("authority", 2), ("effort", 0)])
def test_a_bad_member_is_named_and_changes_nothing(loop, name, value):
    before = getattr(loop.regulator, name)
    with pytest.raises(ValueError, match=name):
        setattr(loop.regulator, name, value)
    assert getattr(loop.regulator, name) == before
