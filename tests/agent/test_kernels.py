"""Single kernels against their twins and against first principles."""

import dataclasses
import itertools

import naive
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numba import njit, types
from numba.core.errors import NumbaError

from oaktd_fast import Agent, Config, ValueAgent
from oaktd_fast.machine import jit, simd
from oaktd_fast.machine.kernel import kernel
from oaktd_fast.machine.state import pointer_cast
from oaktd_fast.rules.default import RULE

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None, phases=[Phase.generate])


def twin_of(agent, sensors, actions):
    return naive.Learner(sensors, actions, dataclasses.asdict(agent.config) | RULE.constants, int(agent._buffer["rng"]))


@pytest.mark.parametrize(("dtype", "lowest", "bound"), [("float32", -125, 4e-6), ("float64", -1021, 1e-15)])
def test_the_exponential_keeps_its_error_bound(dtype, lowest, bound):
    as_row = pointer_cast(types.CPointer(getattr(types, dtype)))

    @njit
    def in_place(address, length):
        for i in range(0, length, simd.LANES):
            simd.store(as_row(address), i, simd.exp2(simd.load(as_row(address), i)))

    x = np.concatenate([np.linspace(lowest, 0, 1 << 18), np.linspace(-2, 0, 1 << 18), [-np.inf, -1e30] * 32])
    y = x.astype(dtype)
    exact = np.exp2(y.astype(np.longdouble))
    in_place(y.ctypes.data, len(y))
    assert np.abs(y[:-64] / exact[:-64] - 1).max() < bound
    assert not y[-64:].any()


def test_a_kernel_that_would_allocate_does_not_compile():
    """This rests on Numba's private `_nrt` flag."""
    allocates = kernel(lambda n: np.zeros(n).sum())
    with pytest.raises(NumbaError):
        jit.compile_entry(lambda n: allocates(n), types.float64(types.int64))
    assert njit(lambda n: np.zeros(n).sum())(3) == 0


@quick
@given(seed=st.integers(0, 2**32), sensors=st.integers(1, 7), centers=st.integers(2, 80))
def test_the_attention_gradient_matches_the_jacobian_and_finite_differences(seed, sensors, centers):
    rng, sigma, alpha, gamma = np.random.default_rng(seed), 0.8, 0.01, 0.9
    agent = ValueAgent(sensors, Config.paper(capacity=centers, mu1=0, sigma=sigma, alpha=alpha, gamma=gamma))
    for obs in rng.normal(size=(centers, sensors)):
        agent.update(obs, 0.0, obs, True)
    agent._buffer["w"], agent._buffer["theta_bar"] = rng.normal(size=sensors), rng.normal(size=centers)
    c, w, theta, (here, there) = agent.centers, agent.w, agent.theta_bar, rng.normal(size=(2, sensors))

    def gap(w):
        return naive.attentive_value(here, c, w, theta, sigma) - gamma * naive.attentive_value(
            there, c, w, theta, sigma
        )

    def jacobian(x):
        return naive.jacobian_gradient(x, c, naive.attention(x, c, w), naive.kernel(x, c, sigma), theta)

    agent.update(here, 10.0, there, False)
    gradient = (agent.w - w) / (alpha * (10.0 - gap(w)))
    np.testing.assert_allclose(gradient, jacobian(here) - gamma * jacobian(there), atol=1e-12)
    differences = [(gap(w + h) - gap(w - h)) / 2e-6 for h in 1e-6 * np.eye(sensors)]
    np.testing.assert_allclose(gradient, differences, atol=1e-7)


@quick
@given(
    seed=st.integers(0, 2**32),
    sensors=st.integers(1, 9),
    actions=st.integers(1, 5),
    capacity=st.sampled_from([1, 2, 7, 8, 9, 31, 32, 33, 64, 65]),
    dtype=st.sampled_from(["float32", "float64"]),
    imitating=st.booleans(),
)
def test_the_default_method_matches_its_twin_at_any_size(seed, sensors, actions, capacity, dtype, imitating):
    rng, agent = np.random.default_rng(seed), Agent(sensors, actions, Config(capacity=capacity, dtype=dtype))
    twin = twin_of(agent, sensors, actions)
    agent.imitating = twin.imitating = imitating and dtype == "float64"  # in float32, rounding picks the rival
    rows = rng.normal(size=(120, sensors)) * 10.0 ** rng.integers(-3, 4, sensors)
    tolerance = 1e-6 if dtype == "float64" else 5e-3
    for obs, after in itertools.pairwise(rows):
        step = obs, int(rng.integers(actions)), rng.uniform(-2, -1), after, bool(rng.random() < 0.1)
        assert agent.update(*step) == pytest.approx(twin.update(*step), rel=tolerance, abs=tolerance)
        if dtype == "float32" and twin.replacements:
            break  # two neighbours are equally redundant, so rounding picks the one that goes
    np.testing.assert_allclose(agent.w, twin.w, rtol=tolerance)


def test_glitches_replacements_and_the_projection_match_the_twin():
    agent = Agent(2, 2, Config(capacity=12, dtype="float64", projection=3.0, gamma=0.9))
    twin, rng = twin_of(agent, 2, 2), np.random.default_rng(0)
    rows, rewards = rng.normal(size=(2500, 2)), rng.normal(size=2500)
    rows[300, 0], rows[1200:1400, 0], rows[1600:, 1] = 1e9, -1e7, 40 + 30 * rows[1600:, 1]
    rewards[400], rewards[500], rewards[2000:] = 1e8, 500, 1e7 * rewards[2000:]
    assert agent.start(rows[0]) == twin.start(rows[0])
    for obs, reward in zip(rows[1:], rewards[1:], strict=True):
        assert agent.step(obs, reward) == twin.step(obs, reward)
    assert twin.replacements > 10 and agent.glitches > 200 and twin.unit > 1e4
    np.testing.assert_allclose(agent.centers, twin.readings_of(twin.centers), atol=1e-9)
    np.testing.assert_allclose(agent.q_values(rows[-1]), twin.q_values(rows[-1]), rtol=1e-7)
    np.testing.assert_allclose(agent.theta_bar, twin.theta_bar * twin.unit, rtol=1e-6)


def test_error_codes_and_changes_of_the_rewards_match_the_twin():
    agent = Agent(1, 2, Config(capacity=4, dtype="float64", gamma=0.9, beta=0.1))
    twin, rng = twin_of(agent, 1, 2), np.random.default_rng(0)
    rows, rewards = np.sin(np.arange(3900) / 20)[:, None], rng.uniform(-501, -500, 3900)
    rows[200:230], rows[300], rows[400:420], rewards[:3] = 85, 85, -0.5, -500
    rewards[1200], rewards[1300:], rewards[2600:] = -400, rewards[1300:] + 300, 1e-3 * rewards[2600:] - 200
    assert agent.start(rows[0]) == twin.start(rows[0])
    for obs, reward in zip(rows[1:], rewards[1:], strict=True):
        assert agent.step(obs, reward) == twin.step(obs, reward)
    assert twin.baseline.rebases == 2 and 127 <= agent.glitches < 200
    np.testing.assert_allclose(agent.q_values(rows[-1]), twin.q_values(rows[-1]), rtol=1e-9)


FAULTS = {  # each turns 9,000 sound readings into those that the agent gets
    "noise, five times": lambda x, t, noise: x + 30 * noise * (t > 1500) * (t % 1400 < 100),
    "frozen, five times": lambda x, t, noise: np.where((t > 1500) & (t % 1400 < 100), 0.5, x),
    "an offset that recurs": lambda x, t, noise: x + 40 * (t > 1500) * (t % 1400 < 300),
    "swells": lambda x, t, noise: x + np.interp(t, [1500, 2000, 2500, 5000, 5500, 6000], [0, 20, 0, 0, 2, 0]),
    "wild from the start": lambda x, t, noise: x + 30 * noise * (t < 500),
    "spikes and a lasting move": lambda x, t, noise: x + 2.5 * (t % 170 == 0) + 50 * (t % 333 == 0) + 20 * (t > 1500),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_recovery_matches_the_twin(fault):
    agent = Agent(1, 2, Config(capacity=6, dtype="float64", gamma=0.9, beta=0.1, attention_rate=0))
    twin, rng, t = twin_of(agent, 1, 2), np.random.default_rng(0), np.arange(9000)
    sound = np.sin(t / 20) + 0.001 * rng.normal(size=t.size)
    rows, rewards = FAULTS[fault](sound, t, rng.normal(size=t.size))[:, None], sound + rng.normal(size=t.size)
    assert agent.start(rows[0]) == twin.start(rows[0])
    for obs, reward in zip(rows[1:], rewards[1:], strict=True):
        assert agent.step(obs, reward) == twin.step(obs, reward)
    assert agent.recoveries == twin.recovery.recoveries and agent.recoveries + twin.recovery.narrowings > 0
    np.testing.assert_allclose([agent._buffer["low"], agent._buffer["high"]], [twin.ranges.low, twin.ranges.high])
    np.testing.assert_allclose(agent.q_values(rows[-1]), twin.q_values(rows[-1]), rtol=1e-7)


@pytest.mark.parametrize("fault", ["reversed", "an offset", "a change of the plant, and then noise"])
def test_the_model_of_consistency_matches_the_twin(fault):
    agent = Agent(1, 2, Config(capacity=4, dtype="float64", gamma=0.9, beta=0.1, attention_rate=0))
    twin, rng, x = twin_of(agent, 1, 2), np.random.default_rng(0), 0.0
    assert agent.start([x]) == twin.start([x])
    for t in range(7500):
        action, spell, changed = int(rng.integers(2)), 4500 < t < 6000, "plant" in fault and t > 4500
        x = 0.7 * x + (action - 0.5) * (-1 if changed else 1) + 0.01 * rng.normal()
        shown = {"reversed": -x, "an offset": x + 2}.get(fault, x) if spell else x
        step = [shown + 100 * rng.normal() * (changed and 6000 < t < 6100)], rng.normal()
        assert agent.step(*step, applied=action) == twin.step(*step, applied=action)
    assert agent.recoveries == twin.recovery.recoveries == 1
    np.testing.assert_allclose(agent._buffer["response"][:, 1:], twin.recovery.model.live.steps)
    np.testing.assert_allclose(agent.q_values([0.1]), twin.q_values([0.1]), rtol=1e-7)


def test_the_paper_projects_w_and_theta_bar_together():
    agent = ValueAgent(2, Config.paper(sigma=0.5, mu1=0.2, alpha=0.5, projection=0.3))
    twin, rng = twin_of(agent, 2, None), np.random.default_rng(0)
    for obs, after in rng.random((50, 2, 2)):
        agent.update(obs, 5.0, after, False), twin.update(obs, 0, 5.0, after, False)
    assert np.linalg.norm([*agent.w, *agent.theta_bar]) == pytest.approx(0.3)
    np.testing.assert_allclose(agent.w, twin.w)


def test_ald_survives_near_duplicate_states():
    agent = ValueAgent(2, Config.paper(dictionary="ald", nu=1e-8, sigma=0.5, capacity=200))
    rng = np.random.default_rng(0)
    rows = rng.random((40, 2)).repeat(50, axis=0) + rng.normal(size=(2000, 2)) * 10.0 ** rng.integers(
        -12, -2, (2000, 1)
    )
    for obs, after in itertools.pairwise(rows):
        assert np.isfinite(agent.update(obs, 1.0, after, False))
    n = int(agent._buffer["factored"])
    factor, centers = np.tril(agent._buffer["cholesky"][:n, :n]), agent.centers[:n]
    assert 20 < n < 200
    np.testing.assert_allclose(factor @ factor.T, [naive.kernel(c, centers, 0.5) for c in centers], atol=1e-7)


def test_a_step_leaves_the_floating_point_mode_as_it_was():
    Agent(2, 2).start(np.zeros(2))
    assert np.float64(1e-308) / 100 > 0


def test_skipping_and_sorting_leave_few_blocks_and_change_no_value():
    agent, rng = Agent(2, 2, Config(dtype="float64", radius=0.02)), np.random.default_rng(0)
    agent.start(np.zeros(2))
    for obs in rng.random((30_000, 2)):
        agent.step(obs, obs[0])
    fields, blocks = agent._buffer, []
    for obs in rng.random((50, 2)):
        values = agent.q_values(obs) / fields["reward_unit"] - fields["baseline"]
        np.testing.assert_allclose(values, fields["theta_mean"] @ fields["phi"][2], atol=1e-9)
        blocks.append(agent.features(obs).reshape(-1, 8).any(axis=1).mean())
    assert np.mean(blocks) < 0.25  # unsorted, about half of the blocks are reached
