"""What keeps a limit beside the plan's own constraints, and the jobs that need it."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from naive import regulation as naive
from regulated import Heater, trained

from oaktd_fast import Regulator
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.kernels.regulator.law import governor
from oaktd_fast.kernels.regulator.supervision import override

JOBS = runpy.run_path(str(Path(__file__).parents[2] / "bench/regulator/jobs.py"))


def over_classical(name, seed, behind):
    regulator = Regulator(**JOBS["JOBS"][name].arguments, seed=seed)

    def control(*given, baseline, ahead):
        return regulator.step(*given, baseline=baseline if behind else None, ahead=ahead)

    own, classical = (JOBS["run"](name, each, seed) for each in (control, None))
    return own._replace(**{key: getattr(own, key) / getattr(classical, key) for key in ("error", "travel", "worst")})


def test_the_override_backs_off_before_a_limit_as_its_twin_does():
    regulator, heater = trained(limits=(20, 65))
    heater.run(regulator.step, np.full(300, 55.0))
    regulator.learning, view = False, RegulatorView(regulator)
    readings = np.r_[np.full(100, 55.0), np.arange(55.0, 64.5, 1.5)]
    regulator.manual = 60.0
    for reading in readings[:-1]:
        regulator.step(reading, 55.0)
    regulator.manual = None
    output = regulator.step(readings[-1], 55.0)
    bearings = view["reaction"][0, 0], view["influence"][0, 0]
    constants = override.LOOKAHEAD, override.SMOOTHING, override.RETREAT
    excess, move = naive.overriding_move(readings / 60, *bearings, 20 / 60, 65 / 60, *constants)
    assert excess > 0 and view["excess"][0] == pytest.approx(excess, rel=1e-3)
    assert output <= 60 + 100 * move + 1e-3


def test_the_governor_goes_as_far_towards_the_goal_as_its_twin():
    regulator = Regulator(**JOBS["JOBS"]["reactor"].arguments, seed=11)
    JOBS["run"]("reactor", lambda *given, baseline, ahead: regulator.step(*given), 11)
    view, regulator.learning = RegulatorView(regulator), False
    for _ in range(2 * regulator.pace):
        regulator.step([30.0, 30.0], [80.0, 80.0], [0.0])
    eager, forecast = view["eager_forecast"][1, :32], view["forecast"][1, :32]
    least, most = view["down"][1] - governor.SLACK, view["up"][1] + governor.SLACK
    assert eager.max() > most
    further_back = forecast - 0.1 * (eager - forecast)
    np.testing.assert_allclose(forecast, naive.governed(further_back, eager, least, most), atol=5e-3)


@pytest.mark.parametrize(
    ("name", "seed", "behind"),
    [
        ("reactor", 3, True),
        ("reactor", 2, False),
        ("surge_tank", 4, True),
        ("reflow", 7007, True),
        ("reactor", 7008, True),
    ],
)
def test_no_limit_is_breached(name, seed, behind):
    assert over_classical(name, seed, behind).breaches == 0


def test_a_surge_tank_is_probed_gently():
    assert over_classical("surge_tank", 2, True).worst < 2


def test_a_surge_tank_near_a_limit_is_not_thrown_from_end_to_end():
    assert over_classical("surge_tank", 10_007, True).error < 4


def test_a_sticky_valve_moves_less_than_under_its_dead_band_pi():
    assert over_classical("sticky_valve", 1, True).travel < 1


def test_metered_loads_are_learnt_while_the_plant_rests():
    assert over_classical("hotend", 2, True).error < 1.1


def test_steps_of_the_setpoint_do_not_wear_the_starter_down():
    assert over_classical("chamber", 25, False).error < 1.25


def test_a_first_model_alone_never_moves_the_fallback_from_the_start():
    regulator, heater, fallbacks = Regulator(0, 100, 60, start=50, limits=(None, 75)), Heater(), []
    while not regulator.in_charge:
        heater.run(regulator.step, [55.0])
    fallbacks.append(regulator.fallback)
    heater.run(regulator.step, np.full(1500, 55.0))
    assert [*fallbacks, regulator.fallback] == [50, 0]
