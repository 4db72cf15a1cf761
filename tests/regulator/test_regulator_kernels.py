"""Regulator's kernels beside their naive twin, tick by tick from the same state."""

import itertools

import numpy as np
import pytest
from naive import regulation as naive
from regulated import steps, trained

from oaktd_fast import Regulator
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.kernels.regulator.identification import history
from oaktd_fast.kernels.regulator.law import design, policies, riccati, spectrum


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
        moves *= before["input_gain"]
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


@pytest.fixture(scope="module")
def designed():
    """The fields of a regulator of two coupled loops, whose calm policy was made last, and that policy's plant."""
    rng, y, rows = np.random.default_rng(2), np.zeros(2), []
    for u in np.repeat(rng.uniform(0, 1, (40, 2)), 8, axis=0):
        rows.append((y + 0.002 * rng.standard_normal(2), u))
        y = y + (np.array([[1, 0.5], [-0.4, 0.8]]) @ u - y) / 10
    regulator = Regulator([0, 0], [1, 1], [1, 1], effort=0.05, weights=[1, 3])
    measured, applied = np.transpose(rows, (1, 0, 2))
    regulator._teach(measured, applied, None, 1, True)
    fields = state(regulator)
    return fields, naive.plant(fields["draft_theta"], *banks(2, 0, 2), 2)


def test_a_policy_is_that_of_the_riccati_recursion(designed):
    fields, (f, g) = designed
    feedback, curvature = naive.riccati(f, g, fields["weight"], fields["move_cost"], riccati.ROOT_DISCOUNT**2, 300)
    close(fields["policy_feedback"][-2:], feedback, 0.02)  # the kernel stops once the backups have all but settled
    close(fields["root"] @ fields["root"].T, np.linalg.inv(curvature), 0.02)


@pytest.mark.parametrize(("effect", "least", "most"), [(0, 0, 0.1), (0.08, 0.1, 0.9), (0.2, 0.95, 1)])
def test_a_load_is_fed_forward_as_far_as_its_effect_is_known(effect, least, most):
    rng, y, rows = np.random.default_rng(3), 0.0, []
    for u, load in zip(np.repeat(rng.random(40), 8), np.repeat(rng.random(16), 20), strict=True):
        rows.append([[y + 0.002 * rng.standard_normal()], [u], [load]])
        y += (u + effect * load - y) / 10
    regulator = Regulator(0, 1, 1, sensors=1)
    regulator._teach(*np.transpose(rows, (1, 0, 2)), 1, True)
    fields, own = state(regulator), slice(history.MEASURED_TAPS, history.MEASURED_TAPS + history.SENSOR_TAPS)
    weights, bank = fields["theta"][:1, own], naive.bank(history.SENSOR_POLES)
    expected = naive.shrunk(weights, covariance(fields, 0)[own, own], *bank, design.FEEDFORWARD_DOUBT)
    assert least <= np.linalg.norm(expected) / np.linalg.norm(weights) <= most
    np.testing.assert_allclose(fields["draft_theta"][:1, own], expected, atol=1e-3 * np.abs(weights).max())


def test_the_answers_to_a_departure(designed):
    fields, (f, g) = designed
    moved, errors = naive.answers(f, g, fields["feedback"], fields["root"], 2, policies.HORIZON)
    close(fields["leeway"].reshape(-1, policies.AHEAD, 2, 2)[-1], moved[: policies.AHEAD])
    close(fields["answer"].reshape(-1, 2, policies.HORIZON, 2)[-1], errors[::-1].transpose(1, 0, 2))


def test_the_step_response_and_its_onset(designed):
    fields, (f, g) = designed
    trace = naive.answers(f, g, 0 * fields["feedback"], np.eye(2), 2, 64)[1][:, :, 1].T
    close(fields["trace"], trace)
    close(fields["onset"][1], [naive.onset(row) for row in trace])


def test_the_peak_sensitivity_is_that_of_the_closed_loop(designed):
    fields = designed[0]
    given = fields["draft_theta"], fields["feedback"], fields["draft_filter"][:10], spectrum.GRID
    peaks = np.linalg.norm(naive.sensitivity(*banks(2, 0, 2), *given), 2, axis=(1, 2))
    assert fields["draft_peak"] == pytest.approx(peaks.max(), rel=0.02)


@pytest.mark.parametrize("bound", [1.3, 1.6, 2.0])
def test_the_filter_brings_the_peak_sensitivity_to_its_bound(bound):
    regulator = trained()[0]
    regulator.sensitivity = bound
    fields = state(regulator)
    given = fields["policy_theta"][:1], fields["policy_feedback"][:1], fields["policy_filter"][0, :10]
    peak = np.abs(naive.sensitivity(*banks(1, 0, 1), *given, np.geomspace(1e-3, np.pi, 400))).max()
    assert 1 + 0.8 * (bound - 1) < peak < bound
    assert regulator.margins().sensitivity == pytest.approx(peak, rel=0.01)


def test_a_few_sweeps_bring_the_plan_near_the_best_within_its_bounds():
    regulator, heater = trained(effort=0.1)
    heater.run(regulator.step, steps(250, 3))
    heater.run(regulator.step, np.full(150, 38.0))
    heater.run(regulator.step, np.full(3, 70.0))
    fields = state(regulator)
    answers = fields["sway"][0, : policies.AHEAD][::-1]
    path = fields["path"].copy()  # whose first move the constraints have replaced
    path[0] = fields["law_feedback"][0] @ fields["situation"] * fields["move_scale"][0]
    assert (path > fields["most"]).any()
    plan = path + np.convolve(fields["departure"], answers)[: policies.AHEAD]
    best = naive.least_departure(path, answers, fields["least"], fields["most"])
    assert np.abs(plan - best).max() < 0.1 * np.abs(path - best).max()
    assert plan[0] == pytest.approx(best[0], abs=0.01)


def test_the_preview_gives_the_first_move_of_the_best_plan():
    regulator, heater = trained(effort=1.0, sensitivity=None)
    heater.run(regulator.step, np.full(200, 50.0))
    regulator.learning, ahead = False, 50 + np.sin(np.arange(64) / 3) * (np.arange(64) < 24)
    regulator.step(heater.read(), 50.0, ahead=ahead)
    fields = state(regulator)
    f, g = naive.plant(fields["law_theta"], *banks(1, 0, 1), 1)
    errors = naive.answers(f, g, fields["law_feedback"], fields["sway"][:, policies.AHEAD - 1 : policies.AHEAD], 1, 32)[
        1
    ]
    scale, start = fields["move_scale"][0], fields["law_feedback"][0] @ fields["situation"]
    departure = naive.best_departures(errors[:, 0, 0] / scale, fields["preview"][0], riccati.ROOT_DISCOUNT**2)[0]
    assert abs(departure) > 1e-3
    assert fields["path"][0] == pytest.approx(
        scale * start + fields["sway"][0, policies.AHEAD - 1] * departure, rel=0.01
    )
