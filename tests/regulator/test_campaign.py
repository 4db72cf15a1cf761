"""Single runs of the campaign of faults, each of which needs one of the supervisor's rarer guards."""

import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CAMPAIGN = runpy.run_path(str(Path(__file__).parents[2] / "bench/regulator/faults.py"))


def test_a_wrong_first_sign_is_dropped_and_a_later_freeze_costs_no_bearings():
    """A load falls in with the first probes. The sensor then freezes just as the models ask for another pace."""
    case = CAMPAIGN["draw"](100_995, CAMPAIGN["FREEZES"])
    rows = CAMPAIGN["in_python"](case)
    _, recovered, *_ = CAMPAIGN["judge"](case, rows)
    assert recovered and rows[:, 0].max() < CAMPAIGN["ROOM"]


@pytest.mark.parametrize("seed", [61_476, 61_972, 40_236, 62_402])
def test_a_sensor_that_fails_at_a_bad_moment_does_not_overheat_the_plant(seed):
    """Two slip off as the setpoint falls, one flickers during its checks, and one reads 0 before anything is learnt."""
    case = CAMPAIGN["draw"](seed, seed % CAMPAIGN["SOUND"])
    _, recovered, _, past_limit = CAMPAIGN["judge"](case, CAMPAIGN["in_python"](case))
    assert recovered and past_limit < 3


@pytest.mark.parametrize("seed", [406, 2975, 464, 771, 3819])
def test_a_young_regulator_raises_no_false_alarm_and_outlasts_its_fault(seed):
    """Two first models have a spurious slow mode, two runs are checked with no model, and a coarse sensor freezes."""
    case = CAMPAIGN["draw"](seed, seed % CAMPAIGN["SOUND"])
    rows = CAMPAIGN["in_python"](case)
    wait, recovered, *_ = CAMPAIGN["judge"](case, rows)
    assert not rows[: case.onset, 4].any() and wait < CAMPAIGN["FAULT_LAGS"] and recovered


@pytest.mark.parametrize(
    "seed", [11_286, 12_510, 11_488, 12_222], ids=["seems reversed", "likewise, guided", "no model", "low output"]
)
def test_a_probe_that_slips_off_never_leads_to_a_push_on_the_unsafe_side(seed):
    case = CAMPAIGN["draw"](seed, CAMPAIGN["SLIPS"])
    _, recovered, lags_too_hot, _ = CAMPAIGN["judge"](case, CAMPAIGN["in_python"](case))
    assert recovered and lags_too_hot < 0.5


def test_a_models_unsure_quick_weights_raise_no_false_alarm():
    case = CAMPAIGN["draw"](300_006, CAMPAIGN["SOUND"], 100_000)
    assert not CAMPAIGN["in_python"](case)[:, 4].any()
