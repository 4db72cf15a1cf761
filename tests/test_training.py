import gymnasium
import numpy as np
import pytest
from driving import Scripted, state
from gymnasium.wrappers import TimeLimit

from oaktd_fast import Agent, Config, evaluate, train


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
