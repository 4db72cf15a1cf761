"""The defaults learn, whatever the units and whatever goes wrong. `bench/agent/learning.py` has the full figures."""

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TransformObservation, TransformReward
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from oaktd_fast import Agent, Config, evaluate, train


def median_return(make, steps, config=None, scale=1.0, seeds=3):
    returns = []
    for seed in range(seeds):
        env = make()
        agent = Agent(env.observation_space, env.action_space, config, seed)
        train(agent, env, steps, seed)
        returns.append(evaluate(agent, env, 10, seed + 100).mean() / scale)
    return np.median(returns)


def mountain_car(change=None, sensors=2):
    env = gymnasium.make("MountainCar-v0", disable_env_checker=True)
    wrong_bounds = gymnasium.spaces.Box(0, 1, (sensors,), np.float64)
    return TransformObservation(env, lambda obs: change(obs.astype(float)), wrong_bounds) if change else env


@pytest.mark.parametrize(("task", "least"), [("CartPole-v1", 475), ("MountainCar-v0", -115)])
def test_the_defaults_learn(task, least):
    assert median_return(lambda: gymnasium.make(task), 30_000) >= least


@pytest.mark.slow
def test_most_seeds_learn_from_a_discrete_observation():
    # The reward is sparse, and some seeds never find the goal: see the README's limits.
    assert median_return(lambda: gymnasium.make("CliffWalking-v1", max_episode_steps=200), 20_000, seeds=15) >= -25


@pytest.mark.parametrize(
    "change",
    [{"features": name} for name in ("kernel", "selective", "dropout", "relu", "tiles")] + [{"dictionary": "ald"}],
)
@pytest.mark.slow
def test_every_method_learns(change):
    assert median_return(mountain_car, 50_000, Config(**change), seeds=1) >= -150


@pytest.mark.parametrize("scale", [1e-12, 1e30])
@pytest.mark.slow
def test_units_offsets_wrong_bounds_and_a_constant_sensor_do_not_matter(scale):
    def make():
        env = mountain_car(lambda obs: np.array([1e9 + obs[0], 1e-20 * obs[1], 7.0]), sensors=3)
        return TransformReward(env, lambda reward: scale * reward)

    assert median_return(make, 30_000, scale=scale) >= -120


@pytest.mark.parametrize("useless", [lambda rng: rng.normal(), lambda rng: rng.standard_cauchy(), lambda rng: 3.0])
@pytest.mark.slow
def test_attention_finds_the_real_sensors(useless):
    rng = np.random.default_rng(0)
    env = mountain_car(lambda obs: np.array([useless(rng), *obs, rng.random()]), sensors=4)
    agent = Agent(4, 3)
    train(agent, env, 100_000, seed=0)
    assert agent.relevance[[0, 3]].max() < 0.5 * agent.relevance[1:3].min()
    assert evaluate(agent, env, 10, seed=1).mean() >= -130


def regulate(agent, steps, gain=1.0, bonus=0.0, fault=None):
    """Hold a leaky integrator at 0.5. Return the mean error of the last 1,000 steps."""
    rng, x, errors = np.random.default_rng(0), 0.0, []
    action = agent.start(np.array([x]))
    for step in range(steps):
        x = 0.9 * x + 0.1 * gain * (action - 1) + rng.uniform(-0.02, 0.02)
        errors.append(abs(x - 0.5))
        reading, reward = x, bonus - errors[-1]
        if fault:
            reading, reward = fault(step, reading, reward)
        action = agent.step(np.array([reading]), reward)
    return np.mean(errors[-1000:])


@pytest.mark.parametrize("bonus", [0, 1, 100])
def test_rewards_that_are_all_gains_learn_as_costs_do(bonus):
    assert regulate(Agent(1, 3, Config(gamma=0.9)), 10_000, bonus=bonus) < 0.06


@pytest.mark.parametrize("when", [0, 1, 2, 5, 8000])
@pytest.mark.parametrize("size", [3e3, -1e6, 1e300])
@pytest.mark.parametrize("channel", ["reading", "reward"])
def test_one_wild_value_does_no_harm(when, size, channel):
    def fault(step, reading, reward):
        return (
            size if step == when and channel == name else x for name, x in (("reading", reading), ("reward", reward))
        )

    agent = Agent(1, 3, Config(gamma=0.9))
    assert regulate(agent, 10_000, fault=fault) < 0.06
    assert np.abs(agent.centers).max() < 2


def test_a_sensor_stuck_at_a_rail_does_no_harm():
    agent = Agent(1, 3, Config(gamma=0.9))
    assert regulate(agent, 12_000, fault=lambda step, x, reward: (1e6 if 5000 < step < 10_000 else x, reward)) < 0.06


@pytest.mark.parametrize("gamma", [0.9, 0.996])
def test_imitating_an_erratic_controller_keeps_values_within_what_rewards_allow(gamma):
    rng, x, agent = np.random.default_rng(0), 0.0, Agent(1, 3, Config(gamma=gamma))
    agent.imitating = True
    agent.start([x])
    for action in rng.integers(3, size=20_000):
        x = 0.9 * x + 0.1 * (action - 1)
        agent.step([x], -abs(x), applied=action)
    assert abs(agent.value([0.0])) < 1 / (1 - gamma)


def test_an_old_agent_follows_a_plant_that_is_reversed():
    agent = Agent(1, 3, Config(gamma=0.9))
    assert regulate(agent, 10_000) < 0.06
    agent._buffer["steps"] = 10**11
    assert regulate(agent, 60_000, gain=-1) < 0.06


@settings(max_examples=60, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(
    values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=8),
    seed=st.integers(0, 1000),
    features=st.sampled_from(["attention", "attention", "kernel", "relu", "tiles"]),
    gamma=st.sampled_from([0.0, 0.9, 1.0]),
)
def test_weights_stay_finite_whatever_finite_input_arrives(values, seed, features, gamma):
    rng, agent = np.random.default_rng(seed), Agent(2, 2, Config(capacity=8, features=features, gamma=gamma))
    agent.start(np.zeros(2))
    for row in rng.choice(values, (600, 3)) * rng.choice([1, -1, 0.5], (600, 3)):
        agent.step(row[:2], row[2])
    views = agent.theta, agent.theta_bar, agent.w, agent.centers, agent.q_values(row[:2])
    assert all(np.isfinite(view).all() for view in views)
