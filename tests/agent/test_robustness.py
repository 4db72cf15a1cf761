"""A good policy is found, and stays. `bench/agent/robustness.py` has the full figures."""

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


def test_a_far_operating_point_that_recurs_is_learnt():
    agent, rng, level = Agent(1, 3, REGULATING), np.random.default_rng(0), 0.5
    agent.start([level])
    for step in range(40_000):
        surge, valve = np.interp(step % 5000, [0, 400, 1600, 2000], [0, 1.3, 1.3, 0]), int(rng.integers(3))
        level += 0.1 * (0.7 + surge * (step > 10_000) + 0.15 * (valve - 1) - level**0.5)
        level += 0.2 * (step % 1000 == 999)  # a knock, so that the model's failures count
        agent.step([level], -rng.random(), applied=valve)
    assert agent.recoveries == 3 and agent.centers.max() > 3


@pytest.mark.parametrize("reading", [lambda rng: rng.gauss(5, 0.001), lambda rng: 5.0], ids=["noisy", "exact"])
def test_a_mode_that_lasts_is_learnt(reading):
    assert run_pump(Agent(2, 3, REGULATING), 45_000, 0, reading, 45_000, 40_000) < 0.15


FAULTS = {  # what a sensor shows in place of x, at a share t of the spell
    "loud noise": lambda x, t, rng: rng.gauss(x, 50),
    "noise within the range": lambda x, t, rng: rng.uniform(-1, 1),
    "an offset": lambda x, t, rng: x - 30,
    "a gain": lambda x, t, rng: 1e4 * x,
    "a drift": lambda x, t, rng: x + 40 * t,
    "a frozen value": lambda x, t, rng: -0.5,
    "two codes": lambda x, t, rng: 1e30 if t < 0.5 else 0.0,
    "spikes": lambda x, t, rng: x + 30 * (rng.random() < 0.02),
}


def greedy_error(agent):
    """A fault that is not undone leaves over five times as much, and mere further learning moves it by a third."""
    return np.median([hold_mass(frozen(agent), 800, seed) for seed in range(5)])


@pytest.mark.parametrize("length", [300, 5000])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_any_spell_of_bad_readings_is_undone(mass, fault, length):
    agent = copy.deepcopy(mass[0])
    hold_mass(agent, length, 2, fault=FAULTS[fault])
    hold_mass(agent, 1500 if fault == "a drift" else 100, 3)
    assert greedy_error(agent) < 1.5 * greedy_error(mass[0])
    assert np.ptp(agent.centers[:, 0]) < 3


PLAUSIBLE_FAULTS = {
    "a reversed sign": lambda x, t, rng: -x,
    "a small offset": lambda x, t, rng: x - 0.8,
    "a small gain": lambda x, t, rng: 0.3 * x,
}


@pytest.mark.parametrize("fault", PLAUSIBLE_FAULTS)
def test_a_long_spell_of_plausible_readings_is_undone(mass, fault):
    agent = copy.deepcopy(mass[0])
    hold_mass(agent, 20_000, 2, fault=PLAUSIBLE_FAULTS[fault])
    hold_mass(agent, 1500, 3)
    assert agent.recoveries > mass[0].recoveries
    assert greedy_error(agent) < 1.5 * greedy_error(mass[0])


@pytest.mark.parametrize("fault", ["loud noise", "a frozen value"])
def test_a_fault_does_not_undo_an_earlier_change_of_the_plant(mass, fault):
    agent = copy.deepcopy(mass[0])
    hold_mass(agent, 50_000, 2, push=-0.04)
    hold_mass(agent, 300, 3, fault=FAULTS[fault], push=-0.04)
    hold_mass(agent, 1500, 4, push=-0.04)
    assert hold_mass(frozen(agent), 2000, 5, push=-0.04) < 0.1  # what it knew before would give 1


def test_another_operating_point_is_no_fault():
    agent, rng, level = Agent(1, 3, REGULATING), np.random.default_rng(0), 0.5
    agent.start([level])
    for inflow in np.repeat([1.1, 0.2, 1.1, 0.2, 1.1], [300, 300, 12_000, 3000, 2000]):
        valve = int(rng.integers(3))
        level += 0.02 * (inflow + 0.15 * (valve - 1) - level**0.5)
        agent.step([level], -rng.random(), applied=valve)
    assert agent.recoveries == 0


def test_a_setpoint_that_becomes_quick_for_a_while_is_no_fault():
    agent, rng, setpoint = Agent(1, 2, REGULATING), np.random.default_rng(0), 0.0
    agent.start([setpoint])
    for pace in np.repeat([0.02, 0.2, 0.02], [5000, 300, 1500]):
        setpoint = np.clip(setpoint + pace * rng.normal(), -0.6, 0.6)
        agent.step([setpoint], -rng.random())
    assert agent.recoveries == 0


def test_a_contact_that_stays_open_is_no_fault():
    agent, rng = Agent(2, 2, REGULATING), np.random.default_rng(0)
    agent.start([0.0, 0.0])
    for step in range(6000):
        agent.step([rng.random(), step % 100 < 5 and not 3000 < step < 5000], -rng.random())
    assert agent.recoveries == 0


def test_a_loose_wire_is_never_taken_for_the_plant(mass):
    agent = copy.deepcopy(mass[0])
    for seed in range(12):
        hold_mass(agent, 200, seed, fault=FAULTS["loud noise"])
        hold_mass(agent, 200, seed)
    assert agent.recoveries - mass[0].recoveries == 12
    assert greedy_error(agent) < 1.5 * greedy_error(mass[0])


@pytest.mark.parametrize("fault", ["loud noise", "an offset", "two codes"])
def test_a_range_comes_back_with_no_restore_point(mass, fault):
    agent = Agent(2, 3, REGULATING)
    hold_mass(agent, 600, 2, fault=FAULTS[fault])
    assert hold_mass(agent, 50_000, 3) < 1.5 * mass[1]


def test_an_agent_that_keeps_no_restore_point_learns_again(mass):
    agent = Agent(2, 3, Config(gamma=0.9, recovery="relearn"))
    hold_mass(agent, 20_000, 0)
    hold_mass(agent, 300, 2, fault=FAULTS["loud noise"])
    hold_mass(agent, 60_000, 3)
    assert greedy_error(agent) < 5 * greedy_error(mass[0]) and agent.recoveries == 0
    assert agent._buffer["high"][0] - agent._buffer["low"][0] < 3


def test_a_checkpoint_saved_in_a_fault_recovers(mass, tmp_path):
    hold_mass(agent := copy.deepcopy(mass[0]), 300, 2, fault=FAULTS["loud noise"])
    agent.save(tmp_path / "agent.npz")
    hold_mass(agent := Agent.load(tmp_path / "agent.npz"), 100, 3)
    assert greedy_error(agent) < 1.5 * greedy_error(mass[0])


def test_a_setpoint_that_ramps_and_later_steps_is_learnt_from():
    agent, rng, x, errors = Agent(2, 3, REGULATING), np.random.default_rng(0), 0.0, []
    action = agent.start([x, 0.0])
    for step in range(16_000):
        setpoint = abs(step % 2000 / 1000 - 1) if step < 10_000 else (0.2, 1.1)[step // 1000 % 2]
        x += 0.1 * (0.6 * action - x) + 0.003 * rng.normal()
        errors.append(abs(x - setpoint))
        action = agent.step([x, setpoint], -errors[-1])
    assert agent.glitches < 20 and agent.recoveries == 0 and np.mean(errors[-500:]) < 0.08


@pytest.mark.parametrize("imitating", [False, True])
def test_a_slow_excursion_is_undone_unless_a_teacher_led_it(imitating):
    agent, steps = Agent(1, 2, REGULATING), np.arange(5000)
    agent.imitating = imitating
    agent.start([0.0])
    for reading in np.sin(steps / 20) + np.interp(steps, [2000, 2500, 3000], [0, 20, 0]):
        agent.step([reading], -1.0, applied=int(reading > 10))
    assert (agent.recoveries, agent.centers.max() > 10) == (not imitating, imitating)


def test_a_well_held_plant_keeps_the_range_that_it_came_through():
    agent, rng = Agent(1, 2, REGULATING), np.random.default_rng(0)
    agent.start([20.0])
    for step in range(6000):
        agent.step([min(20 + step / 5, 200) + np.sin(step / 30) + 0.01 * rng.normal()], -1.0)
    assert agent.centers.min() < 30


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
    assert (code != 0) <= agent.glitches - before <= faulty + 1


@pytest.mark.parametrize(("exploring", "rehearse"), [(False, 0), (True, 0), (False, 5), (True, 5)])
def test_learning_does_not_undo_a_hand_over(exploring, rehearse):
    runs = [hand_over(seed, exploring, rehearse=rehearse) for seed in range(500, 505 if rehearse else 520)]
    assert max(readings.max() for readings in runs) < 53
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
