"""A good policy is found, and stays. `bench/robustness.py` has the full figures."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TransformReward
from mishaps import frozen, hand_over, heat_room, hold_mass, run_pump

from oaktd_fast import Agent, Config, evaluate, train

REGULATING = Config(gamma=0.9)


@pytest.fixture(scope="module")
def mass():
    agent = Agent(2, 3, REGULATING)
    hold_mass(agent, 40_000, 0)
    return agent, hold_mass(copy.deepcopy(agent), 40_000, 1)


@pytest.fixture(scope="module", params=[1 / 16, 1 / 2], ids=["fine probe", "coarse probe"])
def room(request):
    agent = Agent(1, 2, REGULATING)
    heat_room(agent, 10_000, 0, grain=request.param)
    return agent, request.param, heat_room(frozen(agent), 1000, 1, grain=request.param)


@pytest.mark.parametrize("offset", [-200, 200])
def test_an_offset_in_the_rewards_does_not_matter(mass, offset):
    agent = Agent(2, 3, REGULATING)
    hold_mass(agent, 40_000, 0, offset=offset)
    assert hold_mass(agent, 40_000, 1, offset=offset) < 1.25 * mass[1]


@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 0), (1e3, 0), (1, -200), (1, 200), (1e-2, -50)])
def test_rewards_can_change_their_scale_and_offset(mass, scale, offset):
    assert hold_mass(copy.deepcopy(mass[0]), 40_000, 1, scale, offset) < 1.25 * mass[1]


def test_a_new_offset_is_followed_though_a_range_widens_meanwhile(mass):
    agent = copy.deepcopy(mass[0])
    for step in range(200):
        agent.step((0.9 + 0.002 * step, 1e-4 * step), -200 - step % 2)
    assert agent.value((0.3, 0.0)) == pytest.approx(-2000, rel=0.01)


def test_a_new_offset_empties_the_memory():
    agent = Agent(2, 3, Config(gamma=0.9, memory=5000))
    hold_mass(agent, 2000, 0)
    hold_mass(agent, 500, 1, offset=-200)
    assert 300 < agent._buffer["remembered"] < 500


def test_a_cost_of_time_still_drives_exploring_beside_a_small_other_cost():
    env = gymnasium.make("MountainCar-v0")
    shaped = TransformReward(env, lambda reward: reward - 1e-3 * abs(env.unwrapped.state[0] + 0.5))
    assert train(Agent(2, 3), shaped, 15_000, 0).lengths.min() < 200


@pytest.mark.parametrize(("code", "faulty"), [(85, 10), (85, 10_000), (-999, 1100), (0, 300), (19, 3000)])
def test_an_error_code_does_no_lasting_harm(room, code, faulty):
    agent, grain, before = copy.deepcopy(room[0]), *room[1:]
    heat_room(agent, faulty + 3000, 2, float(code), faulty, grain)
    assert heat_room(frozen(agent), 1000, 1, grain=grain) < 1.25 * before


def test_nor_does_one_that_keeps_coming_back(room):
    agent, grain, before = copy.deepcopy(room[0]), *room[1:]
    for seed in range(12):
        heat_room(agent, 300, seed, 85.0, 1 + seed % 2 * 20, grain)
    assert heat_room(frozen(agent), 1000, 1, grain=grain) < 1.25 * before


@pytest.mark.parametrize("reading", [lambda rng: rng.gauss(5, 0.001), lambda rng: 5.0], ids=["noisy", "exact"])
def test_a_mode_that_recurs_is_learnt(reading):
    assert run_pump(Agent(2, 3, REGULATING), 30_000, 0, reading) < 0.15


@pytest.mark.parametrize("reading", [lambda rng: rng.gauss(5, 0.001), lambda rng: 5.0], ids=["noisy", "exact"])
def test_a_mode_that_lasts_is_learnt(reading):
    assert run_pump(Agent(2, 3, REGULATING), 45_000, 0, reading, 45_000, 40_000) < 0.15


def test_a_setpoint_that_leaps_and_stays_is_no_error_code():
    agent, rng = Agent(2, 3, REGULATING), np.random.default_rng(0)
    agent.start([0.0, 0.0])
    for step in range(4000):
        agent.step([rng.random(), step // 200 % 2 if step < 3000 else 20], -rng.random())
    assert agent.glitches < 20


@pytest.mark.parametrize(("code", "faulty"), [(1e6, 1), (-127, 1), (-127, 50), (0, 50)])
def test_a_coarse_sensor_is_believed_as_soon_as_it_recovers(code, faulty):
    agent = Agent(1, 2, REGULATING)
    agent.start([20.0])
    for reading in np.round(20 - 25 * np.sin(np.arange(5000) / 100)):
        agent.step([reading], -1.0)
    before = agent.glitches
    for shown in [code] * faulty + [reading] * 200:
        agent.step([shown], -1.0)
    assert 0 < agent.glitches - before <= faulty + 1


@pytest.mark.parametrize(("exploring", "rehearse"), [(False, 0), (True, 0), (False, 5)])
def test_learning_does_not_undo_a_hand_over(exploring, rehearse):
    runs = [hand_over(seed, exploring, rehearse=rehearse) for seed in range(5)]
    assert np.median([readings.max() for readings in runs]) < 53
    assert np.median([readings[-300:].min() for readings in runs]) > 47


def test_the_first_fall_is_no_greater_loss_than_later_ones():
    agent = Agent(1, 2)
    for step in range(10):
        agent.update([step], 0, 1.0, [step + 1], False)
    assert -12 < agent.update([10], 0, 1.0, [11], True) < 0


def test_rehearsal_learns_from_fewer_steps():
    def score(seed, rehearse):
        env, agent = gymnasium.make("Pendulum-v1"), Agent(3, gymnasium.spaces.Box(-2, 2), Config(memory=5000), seed)
        train(agent, env, 5000, seed, rehearse=rehearse)
        return evaluate(agent, env, 10, 1).mean()

    rehearsed, plain = (np.median([score(seed, rehearse) for seed in range(5)]) for rehearse in (20, 0))
    assert rehearsed > max(plain + 50, -300)


def test_much_rehearsal_does_not_stop_exploring():
    agent = Agent(2, 3, Config(memory=3000))
    assert train(agent, gymnasium.make("MountainCar-v0"), 3000, 0, rehearse=80).lengths.min() < 200


def test_an_agent_that_has_copied_nothing_learns_without_exploring():
    agent, obs = Agent(1, 3, Config(gamma=0.9)), np.zeros(1)
    agent.exploring = False
    action = agent.start(obs)
    for _ in range(2000):
        action = agent.step(obs, -1.0 + 0.9 * (action == 2))
    assert agent.act(obs) == 2
