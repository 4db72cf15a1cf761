import itertools

import numpy as np
import pytest
from gymnasium import spaces

from oaktd_fast import Agent, Config, ValueAgent, diagnostics

STATES = np.random.default_rng(1).random((12, 2))
TARGETS = np.linspace(-3, 3, 12)


def taught(kind, config):
    """An agent, and a transition for it from one of its centres to another."""
    agent, rng = Agent(2, 3, config) if kind is Agent else ValueAgent(2, config), np.random.default_rng(0)
    for _ in range(400):
        obs = rng.random(2)
        agent.update(obs, *([rng.integers(3)] if kind is Agent else []), obs[0], rng.random(2), False)
    obs, after = agent.centers[3:5] if len(agent.centers) else STATES[:2]
    return agent, (obs, *([agent.act(obs)] if kind is Agent else []), 5.0, after, False)


def test_interference_by_hand():
    agent = ValueAgent(2, Config.paper(features="linear", beta=0.1), theta=[0, 1])
    # The error is 2, so theta moves to (0.2, 1), and the three values from 1, 1, 0 to 1.2, 1, 0.4.
    arguments = agent, ([1, 0], 2.0, [0, 0], True), [[1, 1], [0, 1], [2, 0]], [0, 5, 1]
    np.testing.assert_allclose(diagnostics.interference(*arguments), [1.44 - 1, 0, 0.36 - 1])
    np.testing.assert_allclose(diagnostics.interference(*arguments, exact=False), [0.4, 0, -0.8])


@pytest.mark.parametrize("features", ["attention", "kernel", "selective", "relu", "tiles"])
def test_interference_follows_the_papers_two_formulas(features):
    config = Config.paper(features=features, sigma=0.3, mu1=0.2)
    (agent, transition), (updated, _) = taught(ValueAgent, config), taught(ValueAgent, config)
    delta = updated.update(*transition)
    before, after = (TARGETS - [a.value(state) for state in STATES] for a in (agent, updated))
    overlap = diagnostics.overlap(agent, [transition[0]], STATES)[0]
    exact, first = (diagnostics.interference(agent, transition, STATES, TARGETS, exact=e) for e in (True, False))
    np.testing.assert_allclose(exact, after**2 - before**2, atol=1e-12)
    np.testing.assert_allclose(first, -2 * 0.01 * delta * before * overlap, atol=1e-12)
    assert np.abs(first).max() > 1e-4


@pytest.mark.parametrize("kind", [Agent, ValueAgent])
def test_the_first_order_term_dominates_a_small_adaptive_step(kind):
    agent, transition = taught(kind, Config(beta=0.001, attention_rate=0, dtype="float64"))
    exact, first = (diagnostics.interference(agent, transition, STATES, TARGETS, exact=e) for e in (True, False))
    assert np.linalg.norm(exact - first) < 0.1 * np.linalg.norm(exact)


@pytest.mark.parametrize("kind", [Agent, ValueAgent])
@pytest.mark.parametrize("config", [Config(capacity=8), Config.paper(features="dropout")])
def test_no_diagnostic_changes_the_agent(kind, config):
    agent, transition = taught(kind, config)
    agent.learning = False
    before, novel = agent._encode(), ([1.2, -0.2], *transition[1:])
    for exact in (True, False):
        assert diagnostics.interference(agent, transition, STATES, TARGETS, exact=exact).any()
        assert np.isfinite(diagnostics.interference(agent, novel, STATES, TARGETS, exact=exact)).all()
    diagnostics.overlap(agent, STATES), diagnostics.sparsity(agent, STATES)
    assert agent._encode() == before


def test_overlap_and_sparsity_by_hand():
    agent, states = ValueAgent(4, Config.paper(features="linear")), [[3, 4, 0, 0.01], [0, 2, 0, 0], [0, 0, 0, 0]]
    np.testing.assert_allclose(diagnostics.overlap(agent, states), [[25.0001, 8, 0], [8, 4, 0], [0, 0, 0]])
    np.testing.assert_allclose(diagnostics.overlap(agent, states, states[1:2], cosine=True), [[0.8], [1], [0]], 1e-5)
    assert list(diagnostics.sparsity(agent, states)) == [0.5, 0.75, 1]
    assert list(diagnostics.sparsity(agent, states, threshold=0)) == [0.25, 0.75, 1]


def test_states_may_be_structured():
    agent = Agent(spaces.Dict(gear=spaces.Discrete(2), speed=spaces.Box(0, 1)), 2)
    states = [{"gear": k % 2, "speed": [k / 9]} for k in range(10)]
    for obs, after in itertools.pairwise(states):
        agent.update(obs, 0, 1.0, after, False)
    assert diagnostics.interference(agent, (states[0], 0, 9.0, states[1], True), states, np.zeros(10)).any()
    phi = np.array([agent.features(obs) for obs in states], np.float64)
    np.testing.assert_allclose(diagnostics.overlap(agent, states), phi @ phi.T, atol=1e-12)


def test_relevance_is_the_size_of_w_and_only_attention_has_it():
    agent, _ = taught(ValueAgent, Config.paper(sigma=0.3))
    np.testing.assert_allclose(diagnostics.relevance(agent), 2 * np.abs(agent.w) / np.abs(agent.w).sum())
    with pytest.raises(ValueError, match="learns no relevance"):
        diagnostics.relevance(ValueAgent(2, Config.paper(features="kernel")))


def test_bad_input_is_named():
    agent, transition = taught(ValueAgent, Config.paper())
    for cause, call in {
        "targets has shape": lambda: diagnostics.interference(agent, transition, STATES, [1]),
        "targets must be finite": lambda: diagnostics.interference(agent, transition, STATES, TARGETS * np.nan),
        r"\(obs, reward, next_obs, terminated\)": lambda: diagnostics.interference(agent, (1, 2), STATES, TARGETS),
        "states has shape": lambda: diagnostics.overlap(agent, [0.1, 0.2]),
        "others must hold at least one": lambda: diagnostics.overlap(agent, STATES, []),
        "nan at sensor 1": lambda: diagnostics.sparsity(agent, [[0, np.nan]]),
        "threshold": lambda: diagnostics.sparsity(agent, STATES, threshold=1),
        "no features yet": lambda: diagnostics.sparsity(ValueAgent(2, Config.paper()), STATES),
        "must be an Agent": lambda: diagnostics.relevance("agent.npz"),
    }.items():
        with pytest.raises(ValueError, match=cause):
            call()
