"""Planner as its users meet it: what it learns, what it refuses, and what bad sensors do to it."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from planned import Ledges, Mass, fields, new, play, saved, trained

from oaktd_fast import Agent, Planner, evaluate, train
from oaktd_fast.storage.checkpoint import CheckpointError

GOOD = -3.5  # on Mass, where the middle action earns -10


def score(planner, env):
    return evaluate(planner, env, 5, seed=7, max_steps=60).mean()


@pytest.fixture(scope="module")
def learnt():
    return trained(Mass(), 600)


@pytest.fixture
def planner(learnt):
    return copy.copy(learnt)


def test_the_contract_of_a_learner(planner, tmp_path):
    assert score(planner, Mass()) > GOOD > -9 > score(new(Mass()), Mass())
    assert saved(planner) == saved(trained(Mass(), 600)) != saved(trained(Mass(), 600, seed=1))
    play(planner, Ledges(), 333)
    planner.save(tmp_path / "planner.npz")
    twins = Planner.load(tmp_path / "planner.npz"), pickle.loads(pickle.dumps(planner)), planner
    courses = [[twin.step([0.1 * np.sin(k), 0.2], -1.0) for k in range(40)] for twin in twins]
    assert np.array_equal(courses[0], courses[2]) and np.array_equal(courses[1], courses[2])
    with pytest.raises(CheckpointError, match=r"use Planner\.load"):
        Agent.load(tmp_path / "planner.npz")


def test_it_swings_a_pendulum_up_in_a_thousand_steps():
    env = gym.make("Pendulum-v1")
    assert evaluate(trained(env, 1_000), env, 5, seed=0).mean() > -250  # doing nothing earns -1,200


def test_the_value_takes_it_to_a_goal_beyond_its_horizon():
    env = gym.make("MountainCarContinuous-v0")
    assert min(evaluate(trained(env, 2_000, seed), env, 2, seed=0).min() for seed in range(3)) > 90
    assert evaluate(trained(env, 2_000, seed=1, capacity=1), env, 1, seed=0).max() < 50


def test_it_grows_wary_where_a_lure_leads_to_a_fall():
    class Cliff(Mass):
        def step(self, action):
            obs, _, _, truncated, _ = super().step(action)
            return obs, 1 + 0.3 * self.place[0], self.place[0] > 1.2, truncated, {}

    planner = trained(Cliff(), 3_000)
    assert fields(planner).wariness > 0 and evaluate(planner, Cliff(), 5, seed=7).min() > 60


def test_a_finely_sampled_plant_gets_longer_steps():
    assert fields(trained(Mass(tick=0.1), 1_000)).pace > 1 == fields(trained(Mass(), 600)).pace


@pytest.mark.parametrize("units", [{"unit": 1e-20, "pay": 1e25}, {"unit": 1e20, "offset": -1e26, "pay": 1e-25}])
def test_units_do_not_matter(units):
    assert score(trained(Mass(**units), 600), Mass(**units)) / units["pay"] > GOOD


def test_it_follows_an_actuator_that_reverses():
    reversed_, scores = Mass(gain=-1), []
    for seed in range(5):
        planner = trained(Mass(), 4_000, seed)
        assert score(planner, reversed_) < -30
        train(planner, reversed_, 1_000, 0)
        scores.append(score(planner, reversed_))
    assert np.median(scores) > GOOD


@pytest.mark.parametrize("first", [0, 1, 4, 300])
@pytest.mark.parametrize("wild", [1e30, -999.0])
def test_wild_readings_and_rewards_leave_no_mark(first, wild):
    def spoil(step, obs, reward):
        if step == first or step % 97 == 96 or 400 <= step < 440:
            obs[step // 100 % 2] = wild
        return obs, 1e30 if step % 131 == 130 else reward

    play(planner := new(Mass()), Mass(), 700, spoil=spoil)
    assert planner.glitches >= 40 and np.abs(planner.centers).max() < 5
    assert score(planner, Mass()) > GOOD


def test_a_short_dropout_is_bridged_by_the_model(planner):
    planner.learning = planner.exploring = False
    clean = play(copy.copy(planner), Mass(), 59)[1]
    spoilt = play(planner, Mass(), 59, spoil=lambda t, obs, r: (obs - [50 * (30 <= t < 36), 0], r))[1]
    assert spoilt.sum() == pytest.approx(clean.sum(), abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_on_any_finite_input_actions_are_in_the_box_and_the_state_can_be_saved(seed):
    rng, box = np.random.default_rng(seed), Box(np.float32([[-1e-3, 5, 7]]), np.float32([[0.1, 5, 1e9]]))
    planner, size = Planner(3, box, seed, horizon=1 + 5 * seed, capacity=1 + 9 * seed), np.ones(4)
    planner.start(np.zeros(3))
    for step in range(900):
        if rng.random() < 0.02:
            size = 10.0 ** rng.uniform(-100 * seed, 100 * seed, 4) * (rng.random(4) < 0.8)
        *obs, reward = size * rng.normal(size=4)
        if rng.random() < 0.05:
            planner.end(obs, reward, step % 2)
            assert box.contains(planner.start(obs))
        else:
            assert box.contains(planner.step(obs, reward))
        if step % 100 == 99:
            planner._plan.check(planner._buffer.saved())
    assert planner.steps > 200


def test_applied_is_what_is_learnt_from():
    env, rng = Mass(), np.random.default_rng(0)
    planner = new(env)
    for _ in range(8):
        planner.start(env.reset(seed=int(rng.integers(99)))[0])
        for applied in rng.uniform(-1, 3, (59, 1)):
            planner.step(*env.step(applied)[:2], applied=applied)
    assert score(planner, env) > GOOD


def test_with_learning_off_only_the_plan_moves(planner):
    planner.learning = False
    before = saved(planner)
    play(planner, Ledges(unit=3), 200)
    moving = {"rng", "here", "plan", "plan_gains", "clock", "phase", "slot", "sound", "pending", "glitches"}
    moving |= {"last_reading", "evidence", "stuck"}
    assert {name for name, now in saved(planner).items() if now != before[name]} <= moving
    before = saved(planner)
    score(planner, Mass())
    assert saved(planner) == before


def test_any_space_of_observations_and_any_form_of_number(planner):
    planner.start([0, 0])
    twin = copy.copy(planner)
    assert np.array_equal(planner.step([0, 1], np.array([-1]), 2), twin.step(np.array([[0.0, 1]]), -1.0, [2.0]))
    planner = Planner(Dict(mode=Discrete(2), level=Box(0, 1, ())), Box(0, 1, (), np.float64))
    action = planner.start({"mode": 1, "level": 0.5})
    assert action.shape == () and action.dtype == np.float64 and "3 sensors" in repr(planner)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([0, np.nan], 0), "nan at sensor 1"),
        (([0, 0, 0], 0), "observation has shape"),
        (([0, 0], np.inf), "reward is inf"),
        (([0, 0], None), "reward must be real"),
        (([0, 0], 0, [3.1]), "out of range"),
        (([0, 0], 0, [np.nan]), "out of range"),
        (([0, 0], 0, [1, 1]), "applied action has shape"),
    ],
)
def test_a_bad_step_is_named_and_changes_nothing(planner, arguments, cause):
    planner.start([0, 0])
    before = saved(planner)
    with pytest.raises(ValueError, match=cause):
        planner.step(*arguments)
    assert saved(planner) == before
    planner.end([0, 0], 0)
    with pytest.raises(ValueError, match="call start"):
        planner.step([0, 0], 0)


@pytest.mark.parametrize(
    ("sensors", "actions", "settings", "cause"),
    [
        (14, Box(-1, 1, (2,)), {}, "at most 15 sensors and actuators together, not 14 and 2"),
        (2, Discrete(3), {}, "use an Agent"),
        (2, Box(0, 5, (1,), np.int64), {}, "Box of floats"),
        (2, Box(-np.inf, 1, (1,)), {}, "real limits"),
        (2, Box(-1e40, 1, (1,), np.float64), {}, "real limits"),
        (2, Box(-1, 1), {"horizon": 257}, "at most 256"),
        (2, Box(-1, 1), {"capacity": 0}, "capacity must be a whole number"),
        (2, Box(-1, 1), {"gamma": 1}, "gamma must be"),
        (2, Box(-1, 1), {"seed": -1}, "seed must be"),
    ],
)
def test_what_is_past_a_limit_is_refused(sensors, actions, settings, cause):
    with pytest.raises(ValueError, match=cause):
        Planner(sensors, actions, **settings)


def test_the_largest_plant_is_learnt():
    env = Mass(5)
    assert score(trained(env, 1_500), env) > 5 * GOOD
