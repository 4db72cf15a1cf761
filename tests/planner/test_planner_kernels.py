"""Planner's kernels against their slow twins."""

import numpy as np
import pytest
from naive import planning as naive
from planned import Ledges, Mass, fields, new, trained


@pytest.mark.parametrize("axes", [1, 3])
def test_the_model_is_the_weighted_least_squares_fit_while_ranges_widen(axes):
    env, rng = Mass(axes, unit=30.0, offset=5.0, noise=0.01), np.random.default_rng(0)
    planner, obs = new(env), env.reset(seed=0)[0]
    twin, n = naive.Regression(fields(planner)), 2 * axes
    planner.start(obs)
    for _ in range(140):
        level, before, steps = rng.uniform(-1, 1, axes), obs, planner.steps
        obs, reward, *_ = env.step(1 + 2 * level)
        planner.step(obs, reward, applied=1 + 2 * level)
        if planner.steps > steps:
            s = fields(planner)
            paid = reward - s.first_reward * s.reward_unit
            twin.add(np.append(before - s.origin, level), obs - s.origin, paid, s.origin, s.high - s.low)
    assert twin.steps > 120
    change, reward = twin.predict(np.append(obs - s.origin, s.here[n : n + axes]), s.origin)
    planner.learning = False
    planner.step(obs, 0.0)
    after = fields(planner)
    np.testing.assert_allclose(after.predicted[:n] - s.here[:n], change / (s.high - s.low), atol=2e-4)
    assert after.predicted_reward * s.reward_unit == pytest.approx(reward, abs=2e-3)


@pytest.mark.parametrize(("env", "pace"), [(Mass(), 1), (Ledges(2), 3), (Ledges(3), 1)])
def test_a_plan_is_the_best_rollout_with_the_gains_of_ilqr(env, pace):
    planner = trained(env, 700, horizon=18)
    planner.learning = planner.exploring = False
    planner._buffer["pace"], planner._buffer["phase"] = pace, 0
    planner._buffer["ending_loss"] = 0.3 * planner._buffer["ending_gain"]
    action, last = planner.start(env.reset(seed=3)[0]), fields(planner)
    assert isinstance(env, Ledges) == bool(last.good_endings)
    planner.step(*env.step(action)[:2])
    s = fields(planner)
    merits = [naive.merit(s, last, lane, pace == 1) for lane in range(16)]
    np.testing.assert_allclose(s.merit, merits, atol=2e-3 * np.ptp(merits))
    assert np.array_equal(s.plan, s.paths[:, np.argmax(s.merit[[7, *range(16)]]) - 1].reshape(s.plan.shape))
    gains = s.plan_gains[:, [*range(s.sensors), s.inputs]].reshape(s.horizon, s.actuators, -1)
    # Where an action is just at its limit, rounding decides whether it has feedback.
    assert np.isclose(gains, naive.plan_gains(s), rtol=0.03, atol=0.003 * np.abs(gains).max()).mean() > 0.9


def test_the_filter_and_the_value_follow_their_equations():
    planner, checked = trained(env := Mass(noise=0.02), 900), 0
    action = planner.start(env.reset(seed=3)[0])
    assert fields(planner).filter_gain.min() < 0.9
    for _ in range(30):
        last, (obs, reward, *_) = fields(planner), env.step(action)
        action, s = planner.step(obs, reward), fields(planner)
        if np.array_equal(s.centers, last.centers) and np.array_equal(s.inverse_range, last.inverse_range):
            predicted = last.here[:2] + naive.predict(last, last.here[:3])[0]
            estimate = naive.filtered(last, predicted, (obs - s.origin) * s.inverse_range)
            np.testing.assert_allclose(s.here[:2], estimate, atol=1e-5)
            phis = last.phi[last.slot, : s.n], naive.features(last, s.here[:2])
            theta = naive.td_update(last, *phis, reward / s.reward_unit - s.reward_mean)
            np.testing.assert_allclose(s.theta[0, : s.n] - theta, 0, atol=1e-5 * np.abs(theta).max())
            checked += 1
    assert checked > 10
