"""Regulator as its users call it."""

import copy
import pickle

import numpy as np
import pytest
from regulated import Heater, new, steps, trained

from oaktd_fast import Regulator
from oaktd_fast.core.regulator_view import RegulatorView

LEARNT = ("theta", "factor", "diagonal", "omega", "centers", "policy_feedback", "steps")


@pytest.fixture(scope="module")
def original():
    return trained()


@pytest.fixture
def pair(original):
    return copy.deepcopy(original)


def same(first, second, names=None):
    first, second = RegulatorView(first).saved(), RegulatorView(second).saved()
    return all(np.array_equal(first[name], second[name]) for name in names or first)


def later_cost(regulator, **plant):
    regulator.reset()
    heater = Heater(7, **plant)
    heater.run(regulator.step, np.full(125, 50.0))
    return heater.cost(regulator.step, steps(750, 7))


def step_test(seed=0, size=40):
    heater, powers, rows = Heater(seed), 50 + size * np.repeat([0, 1, -1, 0.5, -0.5], 80), []
    for power in powers:
        rows.append(heater.read())
        heater.apply(power)
    return np.array(rows), powers


def test_it_takes_over_without_a_jump_and_beats_its_baseline():
    regulator, heater, roles = new(), Heater(), []
    control = heater.behind(regulator)
    powers = heater.run(lambda *given: (control(*given), roles.append(regulator.in_charge))[0], steps(1000))[1]
    first = roles.index(True)
    assert 200 < first < 500 and all(roles[first:])
    assert abs(powers[first] - powers[first - 1]) <= 2 + 2 * 8  # its first stride, and a flip of the probe
    other = Heater(7)
    assert later_cost(regulator) < 0.8 * other.cost(other.pi, steps(750, 7))


@pytest.mark.parametrize("plant", [{}, {"gain": -2.0}, {"delay": 20}, {"noise": 0.0}, {"grain": 0.4}])
def test_it_starts_alone_and_leaves_no_offset(plant):
    regulator, heater = new(), Heater(**plant)
    assert np.abs(heater.run(regulator.step, steps(1500))[0] - 50).max() < 30
    heater.load = 4.0
    temperatures, powers = heater.run(regulator.step, np.full(600, 55.0))
    assert abs(temperatures[-200:].mean() - 55) < 0.2
    assert np.abs(np.diff(powers[-200:])).mean() < 0.15


@pytest.mark.parametrize("gains", [[[1.0, 0.6]], [[1.0], [0.5]], np.eye(4) + 0.2])
def test_any_numbers_of_measurements_and_actuators(gains):
    gains, rng = np.array(gains), np.random.default_rng(0)
    count, actuators = gains.shape
    regulator, y = Regulator([-1] * actuators, [1] * actuators, [2] * count), np.zeros(count)
    for wanted in rng.uniform(-0.4, 0.4, (10, actuators)):
        for _ in range(130):
            y += (gains @ regulator.step(y + 0.002 * rng.standard_normal(count), gains @ wanted) - y) / 10
    np.testing.assert_allclose(y, gains @ wanted, atol=0.01)


def test_relevance_names_the_sensor_that_sets_the_gain():
    regulator, heater, rng = new(sensors=2), Heater(), np.random.default_rng(0)
    for setpoints in steps(4000).reshape(-1, 100):
        useless, speed = rng.uniform(-500, 500), rng.uniform(-1, 1)
        heater.gain = 1.2 * 2.5**speed
        heater.run(lambda *given, readings=(useless, 7 + speed): regulator.step(*given, readings), setpoints)
    assert regulator.relevance[3] > 0.2 > regulator.relevance[:3].max()


def test_limits_and_rate_hold_while_it_learns():
    regulator, heater = new(limits=(42, 58), rate=3), Heater()
    temperatures, powers = heater.run(regulator.step, steps(2000))
    assert 42 < temperatures.min() < 43 and 57 < temperatures.max() < 58
    assert np.abs(np.diff(powers, prepend=50)).max() <= 3 + 1e-9


def test_it_hands_back_without_a_jump_when_it_does_worse(pair):
    regulator, heater = pair
    view = RegulatorView(regulator)
    regulator, powers = view.copy(policy_feedback=-view["policy_feedback"]), [heater.pipe[0]]
    regulator.learning = False
    while regulator.in_charge and len(powers) < 300:
        powers += list(heater.run(heater.behind(regulator), [45.0])[1])
    assert not regulator.in_charge
    assert powers[-1] == pytest.approx(powers[-2])


def test_rest_neither_teaches_nor_wears(pair):
    regulator, heater = pair
    heater.run(regulator.step, np.full(1000, 50.0))
    rested = copy.deepcopy(regulator)
    heater.run(regulator.step, np.full(5000, 50.0))
    assert same(regulator, rested, ("theta", "factor", "diagonal", "steps"))


@pytest.mark.parametrize("change", [{"gain": 1.8}, {"delay": 8}])
def test_a_changed_plant_is_followed(pair, change):
    costs = []
    for regulator in (pair[0], new()):
        regulator.reset()
        Heater(3, **change).run(regulator.step, steps(3000, 3))
        costs.append(later_cost(regulator, **change))
    assert costs[0] < 1.15 * costs[1]


@pytest.mark.parametrize(("code", "ticks"), [(-999.0, 1), (-127.0, 300), (0.0, 50), (1e308, 5)])
def test_an_error_code_leaves_no_mark(pair, code, ticks):
    regulator, heater = pair
    heater.run(regulator.step, np.full(125, 50.0))
    before = copy.deepcopy(regulator)
    powers = heater.run(lambda measured, setpoint: regulator.step(code, setpoint), np.full(ticks, 50.0))[1]
    assert np.abs(powers - 50).max() < 10  # the fallback is `start`, and a plausible code draws a brief check
    assert regulator.glitches == ticks and same(regulator, before, ("theta", "steps"))


def test_a_stuck_actuator_leaves_no_mark(pair):
    regulator, heater = pair
    before = later_cost(copy.deepcopy(regulator))
    heater.run(lambda *given, at=heater.pipe[0]: (regulator.step(*given), at)[1], steps(1000, 5))
    heater.run(regulator.step, np.full(125, 50.0))
    assert later_cost(regulator) < 1.05 * before


def test_outputs_stay_finite_and_in_range_on_any_readings():
    regulator, rng = Regulator([0, -5], [1, 5], [1, 1e-3], sensors=1), np.random.default_rng(0)
    for size in np.repeat(10.0 ** rng.choice([-300, -3, -1, 0, 1, 30, 307], 60), 50):
        measured, setpoint, baseline, applied = size * rng.uniform(-1, 1, (4, 2))
        given = {"baseline": baseline, "applied": applied} if rng.random() < 0.5 else {}
        output = regulator.step(measured, setpoint, [size * rng.random()], **given)
        assert (np.abs(output - (0.5, 0)) <= (0.5, 5)).all()
    assert same(pickle.loads(pickle.dumps(regulator)), regulator)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_any_state_that_wild_use_reaches_can_be_saved_and_loaded(seed):
    rng, extras = np.random.default_rng(seed), [{}, {"relay": (2, 3)}, {"limits": (None, 70)}, {"wrap": 100}]
    regulator = new(sensors=seed // 4, **extras[seed % 4])
    for spell in range(60):
        heater = Heater(spell, gain=rng.choice([0.6, 0.6, 0.6, -3, 0, 1e4]), noise=rng.choice([0, 0.1, 0.1, 30]))
        wild, guided = 10 ** rng.uniform(0, 40) * (rng.random() < 0.3), rng.random() < 0.3
        for setpoint in steps(250, spell):
            reading, sensors = heater.read() + wild * rng.normal(), [wild * rng.normal()] if seed // 4 else None
            ahead, baseline = np.full(3, wild) if spell % 5 == 0 else None, setpoint if guided else None
            heater.apply(output := regulator.step(reading, setpoint, sensors, baseline=baseline, ahead=ahead))
            assert 0 <= output <= 100
        assert same(pickle.loads(pickle.dumps(regulator)), regulator)


def test_units_do_not_matter():
    def in_other_units(measured, setpoint):
        return (other.step(1e6 + 1e3 * measured, 1e6 + 1e3 * setpoint) - 4e-3) / 16e-5

    other = Regulator(4e-3, 20e-3, 6e4, start=12e-3)
    assert Heater().cost(in_other_units, steps(1000)) == pytest.approx(Heater().cost(new().step, steps(1000)), 0.01)


def test_a_saved_regulator_goes_on_exactly(pair, tmp_path):
    regulator, heater = pair
    regulator.save(tmp_path / "heater.oak")
    loaded = copy.deepcopy(heater).run(Regulator.load(tmp_path / "heater.oak").step, steps(250, 2))
    np.testing.assert_array_equal(loaded, heater.run(regulator.step, steps(250, 2)))


def test_with_learning_off_it_steers_and_learns_nothing(pair):
    regulator, before = pair[0], copy.deepcopy(pair[0])
    regulator.learning = False
    assert later_cost(regulator) < 1.02 * later_cost(copy.deepcopy(before))
    assert same(regulator, before, LEARNT)


def test_after_a_good_log_it_takes_over_at_once_and_does_not_probe():
    regulator = new()
    regulator.learn_from(*step_test())
    view = RegulatorView(regulator)
    assert view.trusted
    assert view.step_response(200)[-1, 0, 0] == pytest.approx(0.6, abs=0.05)
    assert np.ptp(Heater(noise=0.0).run(regulator.step, np.full(100, 50.0))[1]) < 0.01
    assert Heater().run(regulator.step, np.full(200, 60.0))[0].max() < 61.5


@pytest.mark.parametrize("log", [step_test(size=0), step_test(size=0.02), [column[70:95] for column in step_test()]])
def test_after_a_thin_or_quiet_log_it_starts_with_care(log):
    regulator = new()
    assert regulator.learn_from(*log) and not regulator.in_charge
    assert np.abs(Heater().run(regulator.step, np.full(10, 60.0))[1] - 50).max() < 1


def test_nothing_is_learnt_across_two_logs():
    (measured, applied), first, second = step_test(), new(), new()
    for regulator, offset in ((first, 0), (second, 5)):
        regulator.learn_from(measured[:120], applied[:120])
        regulator.learn_from(measured[120:130] + offset, applied[120:130], trust=True)
    np.testing.assert_allclose(RegulatorView(first)["theta"], RegulatorView(second)["theta"], atol=2e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.step(np.nan, 50), "measured is nan"),
        (lambda r: r.step(50, np.inf), "setpoint is inf"),
        (lambda r: r.step([50, 51], 50), r"measured has shape \(2,\).*span"),
        (lambda r: r.step("warm", 50), "measured"),
        (lambda r: r.step(50, None), "setpoint"),
        (lambda r: r.step(50, 50, ahead=[50, np.nan]), "ahead has a NaN"),
        (lambda r: r.step(50, 50, ahead=[[1, 2]]), "ahead has rows of shape"),
        (lambda r: r.step(50, 50, ahead=3), "ahead must be a list"),
        (lambda r: r.step(50, 50, [1.0]), "sensors=0"),
        (lambda r: r.step(50, 50, baseline=np.nan), "baseline is nan"),
        (lambda r: r.step(50, 50, applied=[1, 2]), "applied has shape"),
        (lambda r: r.learn_from([50, np.nan], [1, 2]), "measured .* row 1"),
        (lambda r: r.learn_from([50, 51], [1]), "2 rows"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(original, pair, call, message):
    with pytest.raises(ValueError, match=message):
        call(pair[0])
    assert same(pair[0], original[0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"high": 0}, "high must be above low"),
        ({"low": [0] * 5}, "1 to 4 actuators"),
        ({"span": 0}, "span must be positive"),
        ({"effort": -1}, "effort"),
        ({"sensors": 9}, "at most 8"),
        ({"limits": (5, 1)}, "lowest under its highest"),
        ({"limits": 3}, "a pair"),
        ({"rate": 0}, "rate"),
        ({"start": 200}, "between low and high"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        Regulator(**{"low": 0, "high": 100, "span": 60} | settings)
