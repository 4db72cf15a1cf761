"""First take-overs with no baseline and no direction, on processes of the batch whose young models mislead."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from oaktd_fast import Regulator
from oaktd_fast.core.regulator_view import RegulatorView

BATCH = runpy.run_path(str(Path(__file__).parents[2] / "bench/regulator/batch.py"))


def start(process, pace, seed):
    """The regulator, the signs with which it was in charge, and its furthest excursion."""
    regulator, signs = Regulator(0, 1, 1, start=0.5, seed=seed), set()
    influence = RegulatorView(regulator)["influence"]

    def control(measured, setpoint):
        if regulator.in_charge:
            signs.add(influence[0, 0] > 0)
        return regulator.step(measured, setpoint)

    return regulator, signs, BATCH["run"](BATCH["BATCH"][process], pace, control, 6, seed)[2]


@pytest.mark.parametrize(
    ("process", "pace", "seed"),
    [(119, 20, 119), (25, 20, 1025), (3, 50, 1203), (78, 50, 78), (47, 20, 1247), (71, 5, 471)],
    ids=["inverse", "aliased", "dead time", "spurious mode", "a later draft", "drifting integrator"],
)
def test_it_takes_over_with_the_right_sign_and_in_time(process, pace, seed):
    _, signs, furthest = start(process, pace, seed)
    assert signs == {True} and furthest < 0.5


def test_a_frozen_regulator_leaves_a_noiseless_simulation_at_rest():
    regulator, *_ = start(52, 5, 0)
    regulator.learning, modes, y = False, [], 0.5
    model = BATCH["sampled"](BATCH["BATCH"][52], 5)
    x, pipe = np.zeros(len(model[0])), np.zeros(model[-1] + 2)
    for tick in range(4000):
        y = BATCH["_advance"](*model, x, pipe, tick, regulator.step(y, 0.6) - 0.5)
        modes.append(regulator.mode)
    assert set(modes[300:]) == {"control"} and y == pytest.approx(0.6)
