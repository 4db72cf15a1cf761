"""`Agent.step` is machine code in front of a Python method, and callers cannot tell."""

import copy
import inspect
import pickle
import sys
import weakref
from unittest import mock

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
    assert list(inspect.signature(trained(0).step).parameters) == ["obs", "reward", "mask", "applied"]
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


def test_a_deep_copy_of_the_method_trains_the_copy(agent):
    before, held = state(agent), {"agent": agent, "step": agent.step}
    for twin in (copy.deepcopy(held), pickle.loads(pickle.dumps(held))):
        twin["step"](OBS, 1.0)
        assert twin["agent"].steps == agent.steps + 1 and state(agent) == before


def test_the_standard_library_takes_it_for_a_method(agent):
    steps = agent.steps
    weakref.WeakMethod(agent.step)()(OBS, 1.0)
    assert agent.steps == steps + 1 and inspect.ismethod(agent.step) and agent.step.__func__ is Agent.step
    assert copy.deepcopy(Agent.step) is pickle.loads(pickle.dumps(Agent.step)) is Agent.step
    stand_in = mock.create_autospec(Agent, instance=True)
    stand_in.step(OBS, 1.0)
    with pytest.raises(TypeError, match="reward"):
        stand_in.step(OBS)
    with mock.patch.object(Agent, "step", autospec=True) as patched:
        agent.step(OBS, 2.0)
    patched.assert_called_once_with(agent, OBS, 2.0)


def test_it_reads_no_slot_of_another_class():
    with pytest.raises(AttributeError):
        Agent.step(object(), OBS, 1.0)
