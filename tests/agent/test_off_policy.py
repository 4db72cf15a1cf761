"""The four fast updates of ValueAgent, on problems whose answers are known."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from oaktd_fast import Config, ValueAgent

BETAS = {"td": 0.05, "tdc": 0.15, "gtd2": 0.15, "etd": 0.005}
STATES = np.eye(5)


@pytest.fixture(scope="module")
def baird():
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / "baird.py"))["errors"]


def test_td_diverges_on_bairds_counterexample(baird):
    assert baird("td")[0] > 1000 * baird("td", steps=2000)[0] > 1000 * baird("td", steps=0)[0]


@pytest.mark.parametrize("update", ["tdc", "gtd2"])
def test_gradient_methods_settle_on_bairds_counterexample(baird, update):
    (value, bellman), (first_value, first_bellman) = baird(update), baird(update, steps=0)
    assert value < first_value / 2 and bellman < first_bellman / 100


def walk(agent, right, steps=30_000, observe=STATES.__getitem__):
    """The agent's values for a walk that goes right with chance `right`, learnt from a fair one."""
    state = 2
    for move in np.random.default_rng(1).choice([-1, 1], steps).tolist():
        after, rho = state + move, 2 * (right if move > 0 else 1 - right)
        ended = not 0 <= after < 5
        agent.update(observe(state), float(after == 5), observe(state if ended else after), ended, rho=rho)
        state = 2 if ended else after
    return [agent.value(observe(state)) for state in range(5)]


def ruin(right):
    """The chance of leaving on the right, from each state."""
    odds, distance = (1 - right) / right, np.arange(1, 6)
    return distance / 6 if right == 0.5 else (1 - odds**distance) / (1 - odds**6)


@pytest.mark.parametrize("right", [0.5, 0.65], ids=["on-policy", "off-policy"])
@pytest.mark.parametrize("lam", [0.0, 0.5])
@pytest.mark.parametrize("update", BETAS)
def test_every_update_finds_the_values_of_a_random_walk(update, lam, right):
    beta = BETAS[update]
    config = Config.paper(features="linear", update=update, gamma=1.0, lam=lam, beta=beta, beta_decay=0.9999)
    assert np.abs(ruin(0.5) - ruin(0.65)).max() > 0.3  # so ignoring rho cannot pass
    np.testing.assert_allclose(walk(ValueAgent(5, config), right), ruin(right), atol=0.06)


@pytest.mark.parametrize("features", ["kernel", "selective", "attention", "tiles"])
@pytest.mark.parametrize("update", BETAS)
def test_the_updates_work_over_learnt_features(update, features):
    beta = BETAS[update] * {"attention": 25, "tiles": 1 / 4}.get(features, 1)
    config = Config.paper(
        features=features, update=update, gamma=1.0, alpha=0.0, beta=beta, beta_decay=0.9999,
        sigma=0.3, tilings=4, tile_weights=256,
    )  # fmt: skip
    values = walk(ValueAgent(1, config), 0.65, observe=np.arange(5.0)[:, None].__getitem__)
    np.testing.assert_allclose(values, ruin(0.65), atol=0.06)


@pytest.mark.parametrize("rho", [-0.1, np.nan, np.inf, 1e7, "1", [1, 1]])
def test_a_bad_ratio_is_refused(rho):
    agent = ValueAgent(5, Config.paper(features="linear"))
    with pytest.raises(ValueError, match="rho"):
        agent.update(STATES[0], 1.0, STATES[1], False, rho=rho)
    assert agent.steps == 0
