"""`Agent.step` is a built-in method in front of a Python one, and callers cannot tell."""

import inspect
import sys

import numpy as np
import pytest
from driving import OBS, state, trained

from oaktd_fast import Agent


def test_every_way_of_calling_gives_one_result():
    ways = [
        lambda agent, obs: agent.step(obs, 0.5),
        lambda agent, obs: agent.step(obs, 0.5, None),
        lambda agent, obs: agent.step(reward=0.5, obs=obs),
        lambda agent, obs: Agent.step(agent, *[obs.reshape(3, 1), np.array([0.5])]),
    ]
    agents = [trained() for _ in ways]
    for obs in np.random.default_rng(0).uniform(-1, 1, (50, 3)):
        assert len({way(agent, obs) for way, agent in zip(ways, agents, strict=True)}) == 1
    assert all(state(agent) == state(agents[0]) for agent in agents)


def test_it_has_its_signature_and_can_be_overridden():
    class Halved(Agent):
        def step(self, obs, reward):
            return super().step(obs, reward / 2)

    agent = Halved(3, 3)
    agent.start(OBS), agent.step(OBS, 1.0)
    assert agent.steps == 1
    assert str(inspect.signature(trained(0).step)) == "(obs, reward, mask=None, applied=None)"
    assert Agent.step.__doc__.startswith("Learn from the outcome")


def test_refusals_raise_and_no_reference_leaks(agent):
    bad = OBS * np.nan
    before = [sys.getrefcount(thing) for thing in (agent, OBS, bad)]
    for _ in range(20):
        agent.step(OBS, 1.0), agent.step(OBS, reward=1.0)
        with pytest.raises(ValueError, match="sensor 0"):
            agent.step(bad, 1.0)
        with pytest.raises(TypeError, match="reward"):
            agent.step(OBS)
    assert [sys.getrefcount(thing) for thing in (agent, OBS, bad)] == before
    with pytest.raises(AttributeError):
        object.__new__(Agent).step(OBS, 1.0)
