"""Regulator as its users call it."""

import numpy as np

from oaktd_fast import Regulator
from oaktd_fast.core.regulator_view import RegulatorView


def test_the_learnt_step_response_is_the_plants():
    rng, level, rows = np.random.default_rng(0), 20.0, []
    for power in np.repeat(rng.uniform(0, 100, 40), 25):
        rows.append((level + 0.02 * rng.standard_normal(), power))
        level += (20 + 0.5 * power - level) / 10
    heater = Regulator(0, 100, 60)
    heater.learn_from(*np.transpose(rows))
    view = RegulatorView(heater)
    assert view.trusted
    np.testing.assert_allclose(view.step_response(40)[:, 0, 0], 0.5 * (1 - 0.9 ** np.arange(40)), atol=0.03)
