"""Regulator's kernels beside their naive twin, tick by tick from the same state."""

import itertools

import numpy as np
import pytest
from naive import regulation as naive
from regulated import steps, trained

from oaktd_fast import Regulator
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.kernels.regulator import history, values


def state(regulator):
    view = RegulatorView(regulator)
    return {name: np.array(view[name], float) for name in view.plan.rule.fields}


def covariance(fields, model):
    size, packed = int(fields["taps"]), fields["factor"][model]
    columns = np.split(packed, np.cumsum([j // 16 * 16 + 16 for j in range(size)]))[:size]
    factor = np.column_stack([np.pad(column, (0, size))[:size] for column in columns])
    return factor * fields["diagonal"][model, :size] @ factor.T


def banks(measurements, sensors, actuators):
    poles = [history.MEASURED_POLES] * measurements + [history.SENSOR_POLES] * sensors
    return naive.banks(poles + [history.ACTUATOR_POLES] * actuators)


def close(actual, expected, share=2e-3):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=share * np.abs(expected).max())


@pytest.fixture(scope="module")
def ticks():
    """The state before and after each of some ticks, on two coupled lags whose gain a sensor sets."""
    rng, y, states = np.random.default_rng(1), np.full(2, 0.5), []
    regulator = Regulator([0, 0], [1, 1], [1, 1], sensors=1, start=0.5)
    setpoints, loads = np.repeat(rng.uniform(0.3, 0.7, (30, 2)), 70, axis=0), np.repeat(rng.uniform(-1, 1, 24), 90)
    for t, (setpoint, load) in enumerate(zip(setpoints, loads, strict=False)):
        u = regulator.step(y + 0.002 * rng.standard_normal(2), setpoint, [load])
        y += (0.5 + 2**load * np.array([[2, 0.5], [-0.4, 1.5]]) @ (u - 0.5) - y) / 10
        if t >= 1950:
            states.append(state(regulator))
    assert states[-1]["n"] > 1
    return list(itertools.pairwise(states))


def learning(ticks):
    found = [(before, after) for before, after in ticks if after["steps"] > before["steps"]]
    assert len(found) > 50
    return found


def test_a_bank_is_orthonormal():
    a, b = naive.bank(history.ACTUATOR_POLES)
    close(a @ a.T + np.outer(b, b), np.eye(len(b)), 1e-12)


def test_the_history(ticks):
    a, b = banks(2, 1, 2)
    for before, after in ticks:
        moves = naive.curve(after["level"], before["bend"]) - naive.curve(before["level"], before["bend"])
        changes = [*after["change"], after["point"][-1] - before["point"][-1]]
        expected = a @ (before["history"][: len(a)] + b[:, 3:] @ moves) + b[:, :3] @ changes
        close(after["history"][: len(a)], expected, 1e-5)


def test_least_squares_in_the_whole_model_and_at_the_nearest_centre(ticks):
    for before, after in learning(ticks):
        size, centre = int(after["taps"]), int(before["nearest"])
        for model, x, share in ((0, "regressor", 1), (centre + 1, "local", before["attention"][centre])):
            if after["steps"] % 4 < 2 and model == 0:  # the gain's constant passes into the weights
                continue
            rows, noise = slice(2 * model, 2 * model + 2), after["weighing"] / share
            theta, variance = before["theta"][rows, :size], covariance(before, model)
            theta, variance = naive.least_squares(theta, variance, after[x][:size], after["target"], noise)
            close(after["theta"][rows, :size], theta, 1e-5)
            close(covariance(after, model), variance, 3e-3)  # which forgetting has grown by about 1e-3


def test_the_evidence(ticks):
    for _, after in learning(ticks):
        if after["steps"] % 8 == 1:
            size = int(after["taps"])
            theta, variance = after["theta"][:2, :size], covariance(after, 0)
            last, both = naive.wald(theta, variance, size - 22), naive.wald(theta, variance, size - 44)
            close(after["evidence"], np.array([both - last, last]) - 22)


def test_the_slopes(ticks):
    for before, after in learning(ticks):
        size = int(after["taps"])
        given = after["standard"], after["regressor"][:size], after["residual"][0], covariance(before, 0)
        expected = naive.slopes_step(before["slope"][::2, :size], *given, after["weighing"])
        close(after["slope"][::2, :size], expected, 1e-4)


def test_the_gains_and_the_attention(ticks):
    for _, after in ticks:
        n, point = int(after["n"]), after["point"]
        close(after["gain"], np.exp([naive.log_gain(omega[:11], point, 4) for omega in after["omega"]]), 1e-6)
        close(after["attention"][:n], naive.attention(point, after["centers"][:n], after["metric"], 0.4), 1e-9)


def test_a_policy_is_that_of_the_riccati_recursion():
    rng, y, rows = np.random.default_rng(2), np.zeros(2), []
    for u in np.repeat(rng.uniform(0, 1, (28, 2)), 8, axis=0):
        rows.append((y + 0.002 * rng.standard_normal(2), u))
        y = y + (np.array([[1, 0.5], [-0.4, 0.8]]) @ u - y) / 10
    regulator = Regulator([0, 0], [1, 1], [1, 1], effort=0.05)
    regulator.learn_from(*np.transpose(rows, (1, 0, 2)))
    fields = state(regulator)  # the calm policy was made last
    theta = fields["draft_theta"]
    slopes = fields["gain"] / (1 - fields["bend"] * fields["point"][2:] / 2) ** 2
    efforts, strengths = 0.05 / slopes**2, (theta[:, 20:].reshape(2, 2, 22) ** 2).sum(axis=(0, 2))
    costs = values.CALM_EFFORT * (efforts + (20 * efforts + 10 * strengths) / (fields["proof"] + 1))
    f, g = naive.plant(theta, *banks(2, 0, 2), 2)
    feedback, curvature = naive.riccati(f, g, 2, costs, values.ROOT_DISCOUNT**2, int(fields["backups"]))
    close(fields["course"].reshape(-1, values.AHEAD, 2, 66)[-1], naive.course(f, g, feedback, values.AHEAD))
    close(fields["root"] @ fields["root"].T, np.linalg.inv(curvature))


def test_a_few_sweeps_bring_the_plan_near_the_best_within_its_bounds():
    regulator, heater = trained()
    heater.run(regulator.step, steps(250, 3))
    heater.run(regulator.step, np.full(150, 38.0))
    heater.run(regulator.step, np.full(3, 70.0))
    fields = state(regulator)
    path, answers = fields["path"], fields["sway"][0, : values.AHEAD][::-1]
    assert (path > fields["most"]).any()
    plan = path + np.convolve(fields["departure"], answers)[: values.AHEAD]
    best = naive.least_departure(path, answers, fields["least"], fields["most"])
    assert np.abs(plan - best).max() < 0.1 * np.abs(path - best).max()
    assert plan[0] == pytest.approx(best[0], abs=0.01)
