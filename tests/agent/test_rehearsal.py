"""The memory, and learning from it."""

import copy
import pickle

import numpy as np
import pytest
from driving import OBS, drive, state, trained
from test_kernels import twin_of

from oaktd_fast import Agent, Config, ValueAgent

SMALL = Config(capacity=16, memory=100)
OWN = {"rehearsed", "cursor", "run_left", "carrying", "carried"}


def changed(before, agent):
    return {name for name, digest in state(agent).items() if digest != before[name]}


def test_a_memory_alone_changes_nothing():
    assert drive(trained(config=SMALL), 200, 1) == drive(trained(), 200, 1)


@pytest.mark.parametrize("features", ["attention", "dropout", "tiles"])
def test_it_changes_the_weights_and_leaves_the_live_episode(features):
    agent = trained(config=Config(capacity=16, memory=100, features=features))
    before = state(agent)
    assert agent.rehearse(np.int32(50)) == 50
    assert changed(before, agent) - OWN == {"theta", "theta_mean"}


@pytest.mark.parametrize(("memory", "features"), [(1, "attention"), (5, "tiles"), (60, "attention"), (999, "kernel")])
def test_it_matches_its_twin(memory, features):
    agent = Agent(2, 3, Config(capacity=12, dtype="float64", memory=memory, features=features, tile_weights=64))
    twin, rng = twin_of(agent, 2, 3), np.random.default_rng(memory)
    twin.theta[:] = 0.01 * rng.normal(size=twin.theta.shape)  # or rounding would choose among equal actions
    agent._buffer["theta"][:, : twin.fixed] = twin.theta
    for step in range(240):
        obs, reward, mask = rng.normal(size=2), rng.normal(), np.array([1, 1, step % 3 > 0], np.int8)
        agent.imitating = twin.imitating = 100 < step < 130
        agent.exploring = twin.exploring = not (50 < step < 70 or 150 < step < 180)
        if step % 20 == 0:
            assert agent.start(obs) == twin.start(obs)
        elif step % 20 == 19:
            agent.end(obs, reward, step % 40 == 19), twin.end(obs, reward, step % 40 == 19)
        else:
            assert agent.step(obs, reward, mask) == twin.step(obs, reward, mask)
        updates = 60 if step == 1 else step % 5
        agent.rehearse(updates), twin.rehearse(updates)
    np.testing.assert_allclose(agent.q_values(obs), twin.q_values(obs), rtol=1e-6)


def test_the_ring_holds_the_latest_transitions():
    agent = Agent(1, 2, Config(memory=4))
    for step in range(7):
        agent.update([step], step % 2, -1.0, [step + 1], False)
    assert sorted(agent._buffer["past_origins"][:, 0]) == [3, 4, 5, 6]


def test_updates_can_be_split_between_calls_and_across_a_checkpoint():
    whole = trained(config=SMALL)
    pieces = copy.deepcopy(whole)
    assert whole.rehearse(100_021) == 100_021
    for updates in (1, 0, 13, 100_000, 7):
        pieces = pickle.loads(pickle.dumps(pieces))
        pieces.rehearse(updates)
    assert state(pieces) == state(whole)


def test_nothing_is_rehearsed_from_an_empty_memory_or_with_learning_off():
    resting = trained(config=SMALL)
    resting.learning = False
    for agent in (Agent(3, 3, SMALL), resting):
        before = state(agent)
        assert agent.rehearse(10**12) == 0
        assert state(agent) == before


@pytest.mark.parametrize(("allowed", "value"), [(0, 0.0), (39, 0.5)])
def test_the_mask_is_remembered(allowed, value):
    agent, mask = Agent(3, 40, Config(capacity=16, gamma=0.5, memory=100, additive=0)), np.arange(40) == allowed
    for _ in range(10):
        agent.update(-OBS, 0, 0.0, OBS, True)
        agent.update(-OBS, 39, 1.0, OBS, True)
        agent.update(OBS, 1, 0.0, -OBS, False, True, mask=mask)
    agent.rehearse(20_000)
    assert agent.q_values(OBS)[1] == pytest.approx(value, abs=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Agent(3, 3).rehearse(1), r"Config\(memory="),
        (lambda: Agent(3, 3, SMALL).rehearse(-1), "updates must be"),
        (lambda: Agent(3, 3, SMALL).rehearse(2.5), "updates must be"),
        (lambda: Agent(3, 3, SMALL).rehearse(True), "updates must be"),
        (lambda: Agent(100, 3, Config(memory=10_000_000)), "MiB"),
        (lambda: ValueAgent(3, SMALL), "Agent only"),
        (lambda: Config.paper(memory=5), "memory applies to rule='adaptive' only"),
    ],
)
def test_what_cannot_be_rehearsed_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
