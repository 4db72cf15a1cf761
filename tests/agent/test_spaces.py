import collections
import copy
import itertools

import gymnasium
import numpy as np
import pytest
from driving import OBS, state
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from oaktd_fast import Agent, Config, evaluate, train

SMALL = Config(capacity=16)
BOX = spaces.Box(-1, 1, (2,))
PAIR = spaces.Tuple([BOX, spaces.Discrete(3, start=-1)])
NAMED = spaces.Dict([("speed", BOX), ("gear", spaces.Discrete(2))])  # not in sorted order
OBSERVATIONS = [
    spaces.Box(-1, 1, ()),
    spaces.Box(-1, 1, (1,)),
    spaces.Box(-np.inf, np.inf, (2, 3), np.float64),
    spaces.Box(0, 255, (2, 2, 2), np.uint8),
    spaces.Discrete(5),
    spaces.Discrete(3, start=-7),
    spaces.MultiDiscrete([2, 3], start=[1, -1]),
    spaces.MultiDiscrete([[2, 3], [2, 2]]),
    spaces.MultiBinary([2, 2]),
    spaces.Tuple([BOX, BOX]),
    PAIR,
    NAMED,
    spaces.Dict({"z": PAIR, "a": NAMED, "m": spaces.MultiDiscrete([2, 2])}),
]


def samples(space, count):
    space.seed(0)
    return [space.sample() for _ in range(count)]


def loosened(obs):
    """The same observation in lists and Python numbers, with the keys of dicts reversed."""
    if isinstance(obs, dict):
        return collections.OrderedDict((key, loosened(obs[key])) for key in reversed(obs))
    return [loosened(part) for part in obs] if isinstance(obs, tuple) else np.asarray(obs, float).tolist()


@pytest.mark.parametrize("form", [lambda obs: obs, loosened], ids=["sampled", "loosened"])
@pytest.mark.parametrize("space", OBSERVATIONS, ids=str)
def test_observations_are_flattened_as_gymnasium_does(space, form):
    agent, flat = Agent(space, 3, SMALL), Agent(spaces.flatdim(space), 3, SMALL)
    given, vectors = [form(x) for x in samples(space, 60)], [spaces.flatten(space, x) for x in samples(space, 60)]
    assert agent.start(given[0]) == flat.start(vectors[0])
    agent = copy.deepcopy(agent)  # so that the space has been through a checkpoint
    for obs, vector in zip(given, vectors, strict=True):
        assert agent.step(obs, float(vector[0])) == flat.step(vector, float(vector[0]))
        assert agent._buffer["reading"].tolist() == vector.tolist()
    assert agent.update(given[0], 1, 1.0, given[1], False) == flat.update(vectors[0], 1, 1.0, vectors[1], False)
    for learner, rows in ((agent, given), (flat, vectors)):
        learner.learn_from(rows[:-1], np.arange(59) % 3, np.ones(59), rows[1:])
    assert state(agent) == state(flat)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("space", OBSERVATIONS, ids=str)
def test_predict_takes_one_observation_or_a_batch(space, count):
    agent, rows = Agent(space, 3, SMALL), samples(space, 200)
    agent.learn_from(rows, np.arange(200) % 3, np.random.default_rng(0).normal(size=200), rows)
    rows = rows[:count]
    actions, memory = agent.predict(concatenate(space, rows, create_empty_array(space, count)), "kept")
    assert (actions.tolist(), memory) == ([agent.act(obs) for obs in rows], "kept")
    assert agent.predict(rows[0])[0].tolist() == agent.act(rows[0])


def test_predict_can_explore():
    agent = Agent(3, spaces.Discrete(3, start=4), Config(epsilon=1.0))
    assert set(agent.predict(np.tile(OBS, (200, 1)), deterministic=False)[0].tolist()) == {4, 5, 6}


@pytest.mark.parametrize(
    ("space", "obs", "message"),
    [
        (spaces.Box(-1, 1, (2, 3)), np.zeros(6), "shape"),
        (spaces.Box(-1, 1, (2, 3)), np.zeros((3, 2)), "shape"),
        (spaces.Discrete(3), 3, "out of range"),
        (spaces.Discrete(3), -1, "out of range"),
        (spaces.Discrete(3), 0.5, "out of range"),
        (spaces.MultiDiscrete([2, 3]), [2, 0], "out of range"),
        (PAIR, (np.zeros(2),), "tuple of length 2"),
        (PAIR, np.zeros(5), "tuple of length 2"),
        (PAIR, (np.zeros(1), 0), "shape"),
        (PAIR, (np.zeros(2), 2), "out of range"),
        (PAIR, (np.array([0, np.nan]), 0), "nan at sensor 1"),
        (NAMED, {"speed": np.zeros(2)}, "keys"),
        (NAMED, {"speed": np.zeros(2), "gaer": 0}, "keys"),
        (NAMED, {"speed": np.zeros(2), "gear": 0, "more": 1}, "keys"),
    ],
)
def test_an_observation_outside_its_space_is_refused(space, obs, message):
    agent = Agent(space, 2, SMALL)
    agent.start(samples(space, 1)[0])
    before = state(agent)
    with pytest.raises(ValueError, match=message):
        agent.step(obs, 0.0)
    assert state(agent) == before


@pytest.mark.parametrize(
    ("space", "levels", "expected"),
    [
        (spaces.Discrete(3, start=-1), 3, [-1, 0, 1]),
        (spaces.MultiDiscrete([2, 3], start=[5, -1]), 3, list(itertools.product([5, 6], [-1, 0, 1]))),
        (spaces.Box(-2, 2, (1,)), 5, [[-2], [-1], [0], [1], [2]]),
        (spaces.Box(-0.1, 0.7, ()), 2, np.float32([-0.1, 0.7])),
        (spaces.Box(np.float32([0, -4]), np.float32([1, 4])), 3, list(itertools.product([0, 0.5, 1], [-4, 0, 4]))),
        (spaces.Box(0, 1, (1, 2), np.int32), 5, [[[0, 0]], [[0, 1]], [[1, 0]], [[1, 1]]]),
    ],
    ids=str,
)
def test_actions_are_members_of_their_space_in_a_fixed_order(space, levels, expected):
    config = Config(capacity=16, action_levels=levels)
    agent, indexed = copy.deepcopy(Agent(3, space, config)), Agent(3, len(expected), config)
    for index, mask in enumerate(np.eye(len(expected))):
        action = agent.start(OBS, mask=mask)
        assert space.contains(action)
        assert np.array_equal(action, expected[index])
        indexed.start(OBS, mask=mask)
        for form in (action, np.asarray(action).tolist()):
            assert agent.update(OBS, form, index, -OBS, False) == indexed.update(OBS, index, index, -OBS, False)
    agent.learn_from([OBS] * len(expected), expected, np.ones(len(expected)), [OBS] * len(expected))
    indexed.learn_from([OBS] * len(expected), range(len(expected)), np.ones(len(expected)), [OBS] * len(expected))
    assert state(agent) == state(indexed)
    assert all(space.contains(np.asarray(action)) for action in agent.predict(np.stack([OBS, -OBS]))[0])


def test_a_box_action_counts_as_the_nearest_on_the_grid_and_is_a_copy():
    agent, indexed = Agent(3, spaces.Box(-2, 2, (1,)), SMALL), Agent(3, 3, SMALL)
    agent.act(OBS)[:] = 99
    assert abs(agent.act(OBS)[0]) <= 2
    for action, index in ((1.2, 2), ([0.9], 1), (np.float32([-1.9]), 0)):
        agent.update(OBS, action, 1.0, -OBS, False)
        indexed.update(OBS, index, 1.0, -OBS, False)
    for action in (2.1, np.nan, [0, 0]):
        with pytest.raises(ValueError, match="action"):
            agent.update(OBS, action, 1.0, OBS, False)
    assert state(agent) == state(indexed)


def test_multi_discrete_takes_gymnasiums_mask():
    agent = Agent(3, spaces.MultiDiscrete([2, 3]), Config(epsilon=1.0))
    mask = (np.int8([0, 1]), np.int8([1, 0, 1]))
    assert {tuple(agent.start(OBS, mask=mask)) for _ in range(100)} == {(1, 0), (1, 2)}
    for bad in ((mask[0],), (mask[0], np.int8([0, 0, 0])), (-mask[0], -mask[1])):
        with pytest.raises(ValueError, match="mask"):
            agent.start(OBS, mask=bad)


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (spaces.Text(5), 2),
        (spaces.Sequence(BOX), 2),
        (spaces.Tuple([BOX, spaces.Text(5)]), 2),
        (2, spaces.Box(-np.inf, np.inf, (1,))),
        (2, PAIR),
    ],
)
def test_unsupported_spaces_are_refused(observations, actions):
    with pytest.raises(ValueError, match="unsupported"):
        Agent(observations, actions)


def briefly_trained(env_id):
    env = gymnasium.make(env_id)
    agent = Agent(env.observation_space, env.action_space, SMALL)
    train(agent, env, 500, seed=0)
    return agent, env


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_predict_drives_a_vector_environment_as_evaluate_policy_would(env_id):
    (agent, env), vector = briefly_trained(env_id), gymnasium.make_vec(env_id, 2, vectorization_mode="sync")
    obs, _ = vector.reset(seed=[7, 8])
    returns, running, memory = np.zeros(2), np.ones(2, bool), None
    while running.any():
        actions, memory = agent.predict(obs, state=memory, episode_start=~running, deterministic=True)
        obs, rewards, terminated, truncated, _ = vector.step(actions)
        returns += rewards * running
        running &= ~(terminated | truncated)
    assert returns == pytest.approx([evaluate(agent, env, 1, seed)[0] for seed in (7, 8)])


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1"])
def test_stable_baselines_evaluates_an_agent(env_id):
    evaluation = pytest.importorskip("stable_baselines3.common.evaluation")
    from stable_baselines3.common.vec_env import DummyVecEnv

    (agent, env), vector = briefly_trained(env_id), DummyVecEnv([lambda: gymnasium.make(env_id)])
    vector.seed(7)
    mean, _ = evaluation.evaluate_policy(agent, vector, n_eval_episodes=3, warn=False)
    assert mean == pytest.approx(evaluate(agent, env, 3, seed=7).mean(), rel=1e-5)
