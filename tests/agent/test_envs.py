"""The paper's tasks, and their models against the environments that they mirror."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.stats import norm

from oaktd_fast import envs

MIRRORS = {
    "PaperMountainCar-v0": ("MountainCar-v0", [-1.2, -0.07], [0.6, 0.07]),
    "PaperCartPole-v0": ("CartPole-v1", [-2.5, -3, -0.25, -3], [2.5, 3, 0.25, 3]),
    "PaperAcrobot-v0": ("Acrobot-v1", np.pi * np.array([-1, -1, -4, -9]), np.pi * np.array([1, 1, 4, 9])),
}


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("task", envs.PAPER_TASKS)
def test_gymnasium_accepts_the_environment(task):
    check_env(gymnasium.make(task).unwrapped)


@pytest.mark.parametrize("task", MIRRORS)
def test_the_model_steps_as_gymnasium_does(task):
    name, low, high = MIRRORS[task]
    stock, model, rng, endings = gymnasium.make(name).unwrapped, envs.paper_model(task), np.random.default_rng(0), 0
    for state in rng.uniform(low, high, (1500, len(low))):
        action = int(rng.integers(stock.action_space.n))
        stock.reset()
        stock.state = state.copy()
        _, reward, terminated, _, _ = stock.step(action)
        after, *outcome = model(state, action)
        np.testing.assert_allclose(after, stock.state, rtol=0, atol=1e-8)
        assert outcome == [reward, terminated]
        endings += terminated
    assert 10 < endings < 1000


@pytest.mark.parametrize("task", envs.PAPER_TASKS)
def test_the_model_steps_as_its_own_environment_does(task):
    env, model, rng = gymnasium.make(task), envs.paper_model(task), np.random.default_rng(0)
    (obs, _), misses = env.reset(seed=0), []
    for action in rng.integers(env.action_space.n, size=1000):
        expected = model(obs, action)
        obs, reward, terminated, truncated, _ = env.step(action)
        assert obs in env.observation_space
        misses.append(obs - expected[0])
        if task != "PuddleWorld-v0":
            assert (reward, terminated) == expected[1:]
        if terminated or truncated:
            obs, _ = env.reset()
    noise = 0.025 if task == "PuddleWorld-v0" else 0
    np.testing.assert_allclose(np.min(misses, axis=0), -noise, rtol=0.02)
    np.testing.assert_allclose(np.max(misses, axis=0), noise, rtol=0.02)


def test_puddle_world_pays_for_the_place_reached():
    env, puddles = (
        gymnasium.make("PuddleWorld-v0"),
        [(0.3, 0.6, 0.1, 0.03), (0.4, 0.5, 0.03, 0.1), (0.8, 0.9, 0.03, 0.1)],
    )
    (obs, _), rewards, terminated = env.reset(seed=0), [], False
    assert list(obs) == [0.2, 0.4]
    while not terminated:
        obs, reward, terminated, truncated, _ = env.step(1 if obs[0] < obs[1] - 0.1 or obs[1] > 0.97 else 3)
        depth = sum(norm.pdf(obs[0], x, sx) * norm.pdf(obs[1], y, sy) for x, y, sx, sy in puddles)
        assert reward == pytest.approx(-1 - 2 * depth)
        assert terminated == (np.abs(1 - obs).sum() < 0.1) and not truncated
        rewards.append(reward)
    assert min(rewards) < -50


def test_puddle_worlds_moves():
    places = [envs.paper_model("PuddleWorld-v0")([0.02, 0.5], action)[0] for action in range(5)]
    np.testing.assert_allclose(places, [[0, 0.5], [0.07, 0.5], [0.02, 0.45], [0.02, 0.55], [0.02, 0.5]])


@pytest.mark.parametrize(
    "state, action, cause",
    [([0.1], 0, "shape"), ([0.1, np.nan], 0, "finite"), ([0.1, 0.1], 5, "action"), ([0.1, 0.1], 0.5, "action")],
)
def test_a_model_refuses_bad_input(state, action, cause):
    with pytest.raises(ValueError, match=cause):
        envs.paper_model("PuddleWorld-v0")(state, action)


def test_settings_replace_the_groups():
    config = envs.paper_learner("PaperAcrobot-v0", features="kernel", beta=0.2)[0].config
    assert (config.rule, config.features, config.beta, config.mu1, config.sigma_d) == ("paper", "kernel", 0.2, 0.09, 1)
    with pytest.raises(ValueError, match="did you mean 'beta'"):
        envs.paper_learner("PaperAcrobot-v0", bta=0.2)
    with pytest.raises(ValueError, match="PaperAcrobot-v0"):
        envs.paper_learner("Acrobot-v1")


def test_importing_loads_no_library_that_may_go_unused():
    imports = "import sys, oaktd_fast.diagnostics, oaktd_fast.plots"
    subprocess.run(
        [sys.executable, "-c", f"{imports}; assert not {{'gymnasium', 'matplotlib'}} & set(sys.modules)"], check=True
    )
