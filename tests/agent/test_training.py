import io
import itertools
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from driving import Scripted, state
from gymnasium.wrappers import TimeLimit

from oaktd_fast import Agent, Config, evaluate, train
from oaktd_fast.support import progress
from oaktd_fast.support.quitting import quitting


def test_the_history_has_each_episode_that_ended():
    agent, env = Agent(3, 3), Scripted(length=4, reward=2)
    history = train(agent, env, 10, seed=np.int64(3))
    assert [column.tolist() for column in history] == [[4, 8], [8, 8], [4, 4]]
    assert (len(env.actions), env.seeds) == (10, [3, None, None])


def test_a_time_limit_bootstraps_and_a_terminal_state_does_not():
    def value(env):
        agent = Agent(3, 3, Config(capacity=8, gamma=0.8))
        train(agent, env, 5000, seed=0)
        return agent.value(np.zeros(3))

    assert value(Scripted(length=1)) == pytest.approx(-1, abs=0.2)
    assert value(TimeLimit(Scripted(), 1)) == pytest.approx(-5, abs=1)


def test_the_same_seeds_give_the_same_agent():
    agents = [Agent(4, 2) for _ in range(3)]
    for agent, seed in zip(agents, (0, 0, 1), strict=True):
        train(agent, gymnasium.make("CartPole-v1"), 300, seed=seed)
    assert state(agents[0]) == state(agents[1]) != state(agents[2])


def test_the_callback_runs_on_time_and_can_stop_the_training(agent):
    calls = []
    train(agent, Scripted(), 25, callback=lambda _, step: calls.append(step), every=10)
    assert calls == [10, 20, 25]
    train(agent, env := Scripted(), 100, callback=lambda _, step: step < 30, every=10)
    assert len(env.actions) == 30


def test_the_environments_mask_is_obeyed(agent):
    env = Scripted(length=7, mask=[0, 0, 1])
    train(agent, env, 100)
    evaluate(agent, env, 2)
    assert set(env.actions) == {2}


def test_evaluation_ends_and_changes_nothing(agent):
    before = state(agent)
    assert evaluate(agent, Scripted(length=5), 2).tolist() == [-5, -5]
    assert evaluate(agent, Scripted(), 1).tolist() == [-1000]
    assert evaluate(agent, Scripted(), 1, max_steps=7).tolist() == [-7]
    assert evaluate(agent, TimeLimit(Scripted(), 1500), 1).tolist() == [-1500]
    assert state(agent) == before


@pytest.mark.parametrize("bad", [{"steps": -1}, {"steps": 1e3}, {"seed": -1}, {"every": 0}, {"callback": 3}])
def test_bad_arguments_are_named(agent, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        train(agent, Scripted(), **{"steps": 10} | bad)


class Bare:
    """An environment with no base class, whose results are given."""

    _max_episode_steps = None

    def __init__(self, first, outcome):
        self.reset, self.step = lambda seed: first, lambda action: outcome


def seedless():
    env = Bare(None, None)
    env.reset = lambda: np.zeros(3)
    return env


@pytest.mark.parametrize("run", [train, evaluate])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: gymnasium.vector.SyncVectorEnv([Scripted] * 2), "vector environment"),
        (lambda: gymnasium.vector.VectorWrapper(gymnasium.vector.SyncVectorEnv([Scripted])), "vector environment"),
        (seedless, "takes no seed.*Gym before"),
        (lambda: Bare(np.zeros(2), None), r"not \(obs, info\).*Gym before"),
        (lambda: Bare((np.zeros(3), {}), (np.zeros(3), 0.0, False, {})), "step gave.*Gym before"),
        (lambda: Bare((np.zeros(3), {}), (np.zeros(3), 0.0, np.zeros(2), False, {})), "terminated has shape"),
        (lambda: "CartPole-v1", "gymnasium.make"),
        (lambda: Scripted, "gymnasium.make"),
    ],
)
def test_another_kind_of_environment_is_named(agent, run, make, cause):
    with pytest.raises(ValueError, match=cause):
        run(agent, make(), 5)


def test_results_in_arrays_and_a_limit_of_none_run(agent):
    env = Bare((np.zeros((3, 1)), {}), (np.zeros((3, 1)), np.ones(1), np.array([False]), 0, None))
    assert evaluate(agent, env, 1).tolist() == [1000]
    env = Bare((np.zeros(3), {}), (np.zeros(3), np.ones(1), np.array([True]), 0, {}))
    assert train(agent, env, 2).returns.tolist() == [1, 1]


def by_hand(agent, env):
    env.reset(seed=1)
    env.step(0)


@pytest.mark.parametrize(
    ("limit", "use"),
    [(True, by_hand), (False, lambda agent, env: evaluate(agent, gymnasium.Wrapper(env), 1, seed=1))],
)
def test_training_begins_a_new_episode_after_a_callback_has_used_its_environment(agent, limit, use):
    env = TimeLimit(Scripted(), 4) if limit else Scripted(length=4)
    draws = []

    def callback(agent, step):
        draws.append(env.np_random.random())
        use(agent, env)

    history = train(agent, env, 30, seed=0, callback=callback, every=10)
    assert history.steps.tolist() == [4, 8, 14, 18, 24, 28]
    assert set(history.lengths) == set(-history.returns) == {4}
    assert len(set(draws)) == 3  # the callback's seed does not make training repeat itself


class Trips(Scripted):
    """Action 0 trips, once the episode is a step old, and that costs less than running on."""

    def step(self, action):
        obs, *_ = super().step(action)
        tripped = action == 0 and self.np_random.random() < 0.3
        return obs, -2.0 if tripped else -1.0, tripped, False, {}


def test_training_warns_of_an_agent_that_learns_to_trip():
    agent = Agent(3, 3, Config(capacity=8, gamma=0.99))
    agent.learn_from(*(lambda x: (x, np.zeros(50), np.full(50, -5), x))(np.zeros((50, 3))))  # shy of it at first
    with pytest.warns(UserWarning, match="episodes shrank.*gamma"):
        train(agent, Trips(), 3000, seed=0)
    with warnings.catch_warnings(action="error"):
        train(Agent(3, 3, Config(capacity=8)), Scripted(length=5), 500)


@pytest.mark.parametrize(
    ("first", "last", "running", "ending", "gamma", "warns"),
    [
        (200, 20, -0.1, -10, 0.99, True),
        (40, 1, -1, 0, 0.99, True),  # it gives up at once, for nothing
        (200, 20, -0.1, -10, 0.9, False),  # the trip costs more than running on
        (200, 90, -1, -1, 0.99, False),  # MountainCar
        (500, 80, -1, 0, 0.99, False),  # Acrobot
        (200, 20, 1, 1, 0.99, False),  # a pole that falls sooner earns less
        (20, 200, -0.1, -10, 0.99, False),
        (200, 20, -0.1, np.nan, 0.99, False),  # a time limit
    ],
)
def test_only_an_ending_that_pays_to_seek_is_warned_of(first, last, running, ending, gamma, warns):
    lengths = np.repeat([first, last], 50)
    returns = (lengths - 1) * running + np.nan_to_num(ending)
    assert bool(quitting(lengths, returns, np.full(100, float(ending)), gamma)) == warns


def test_an_agent_that_trips_from_the_start_is_warned_of():
    lengths = np.tile([1, 3, 5, 4, 300], 40)
    assert "shrank" in quitting(lengths, -10 - 0.05 * (lengths - 1), np.full(200, -10.0), 0.99)


def test_progress_in_a_file_is_a_few_lines(agent, capsys, monkeypatch):
    monkeypatch.setattr(progress.time, "monotonic", itertools.count(0, 60).__next__)
    train(agent, Scripted(length=9), 6000, progress=True)
    lines = capsys.readouterr().err.split("\n")
    assert len(lines) == 11 and "6000/6000" in lines[-2] and "return -9.0" in lines[-2]


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_that_cannot_be_written_stops_nothing(agent, monkeypatch, terminal):
    class Full(io.StringIO):
        def isatty(self):
            return terminal

        def write(self, text):
            raise OSError("no space")

    monkeypatch.setattr(sys, "stderr", Full())
    assert len(train(agent, Scripted(length=10), 500, progress=True).steps) == 50


def test_each_step_is_followed_by_its_rehearsal(agent):
    first, second = (Agent(3, 3, Config(capacity=8, memory=20)) for _ in range(2))
    train(first, Scripted(length=7), 50, seed=0, rehearse=3)
    train(second, Scripted(length=7), 50, seed=0, every=1, callback=lambda agent, _: agent.rehearse(3))
    assert state(first) == state(second)
    with pytest.raises(ValueError, match="memory"):
        train(agent, Scripted(), 5, rehearse=1)
