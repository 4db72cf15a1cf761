"""Masks, applied actions, switches, novelty and learning from logs."""

import copy

import numpy as np
import pytest
from driving import OBS, drive, state, trained

from oaktd_fast import Agent, Config

GAMMA = 0.9


def with_preferences():
    """An agent that has learnt that action 0 is best and action 2 worst. Its queries use the latest weights."""
    agent, rng = Agent(3, 3, Config(capacity=16, gamma=GAMMA, averaging=0)), np.random.default_rng(0)
    for step in range(3000):
        agent.update(rng.uniform(-1, 1, 3), step % 3, 1.0 - step % 3, OBS, True)
    assert (np.diff(agent.q_values(OBS)) < -0.1).all()
    return agent


def test_exploration_obeys_a_mask_that_changes_at_every_step():
    agent, rng, seen = Agent(3, 4, Config(capacity=16, epsilon=1.0)), np.random.default_rng(0), set()
    agent.start(OBS)
    for step in range(2000):
        mask = np.array([1, 1, 0, 0], np.int8)[rng.permutation(4)]
        obs = rng.uniform(-1, 1, 3)
        action = agent.step(obs, 1.0, mask=mask) if step % 50 else agent.start(obs, mask=mask)
        assert mask[action]
        seen.add(action)
    assert seen == {0, 1, 2, 3}


def test_the_greedy_choice_is_the_best_allowed_and_a_mask_lasts_one_call():
    agent = with_preferences()
    agent.exploring = agent.learning = False
    for mask, best in (([0, 1, 1], 1), (None, 0), ([0, 0, 1], 2), ([1, 0, 1], 0)):
        assert agent.act(OBS, mask=mask) == agent.start(OBS, mask=mask) == agent.step(OBS, 0.0, mask=mask) == best


@pytest.mark.parametrize(("mask", "best"), [(None, 0), ([0, 1, 1], 1), ([0, 0, 1], 2)])
def test_the_bootstrap_takes_the_best_allowed_action(mask, best):
    agent = with_preferences()
    agent.learning = False
    q = agent.q_values(OBS)
    error = agent.update(OBS, 1, 0.5, OBS, False, mask=mask)
    assert error == pytest.approx(0.5 + GAMMA * q[best] - q[1], abs=1e-4)


@pytest.mark.parametrize("mask", [None, [0, 0, 1]])
def test_step_and_end_learn_what_update_does(mask):
    def weights_after(call):
        agent = with_preferences()
        call(agent, agent.start(-OBS))
        return agent.theta.tolist()

    going_on = weights_after(lambda a, action: a.update(-OBS, action, 0.5, OBS, False, mask=mask))
    cut = weights_after(lambda a, action: a.update(-OBS, action, 0.5, OBS, False, True, mask=mask))
    ended = weights_after(lambda a, action: a.update(-OBS, action, 0.5, OBS, True, mask=mask))
    assert weights_after(lambda a, _: a.step(OBS, 0.5, mask=mask)) == going_on
    assert weights_after(lambda a, _: a.end(OBS, 0.5, False, mask=mask)) == cut == going_on
    assert weights_after(lambda a, _: a.end(OBS, 0.5, True, mask=mask)) == ended != cut


@pytest.mark.parametrize("terminated", [True, False])
def test_the_end_of_an_episode_clears_the_traces(agent, terminated):
    assert agent._buffer["trace"].any()
    agent.end(OBS, 1.0, terminated)
    assert not agent._buffer["trace"].any()


@pytest.mark.parametrize("method", ["step", "end"])
def test_the_applied_action_is_the_one_learnt_from(agent, method):
    chosen, learnt = agent.start(-OBS), []
    for applied in (None, 0, 1, 2):
        told, logged = copy.deepcopy(agent), copy.deepcopy(agent)
        getattr(told, method)(OBS, 1.0, applied=applied)
        logged.update(-OBS, chosen if applied is None else applied, 1.0, OBS, method == "end")
        assert told.theta.tolist() == logged.theta.tolist()
        learnt.append(told.theta.tobytes())
    assert len(set(learnt)) == 3


def test_learning_can_be_switched_off_and_on(agent):
    def knowledge():
        views = agent.centers, agent.theta, agent.theta_bar, agent.w, agent.q_values(OBS), agent.novelty(3 * OBS)
        return [np.asarray(view).tolist() for view in views], agent.steps

    before, agent.learning = knowledge(), False
    for obs in np.random.default_rng(0).uniform(-3, 3, (300, 3)):
        agent.step(obs, 1e3 * obs[0])
    assert knowledge() == before
    agent.learning = True
    drive(agent, 10, 1)
    assert agent.steps == before[1] + 10
    assert knowledge()[0] != before[0]


def test_exploration_can_be_switched_off_and_on():
    agent, rng = trained(config=Config(capacity=16, epsilon=1.0)), np.random.default_rng(0)
    for exploring in (False, True, False):
        agent.exploring, steps = exploring, agent.steps
        greedy = [agent.step(obs, obs[0]) == agent.act(obs) for obs in rng.uniform(-1, 1, (200, 3))]
        assert all(greedy) != exploring
        assert agent.steps > steps


def test_novelty_grows_with_the_distance_from_what_was_seen():
    agent = trained(2000, Config(capacity=64))
    assert agent.novelty(agent.centers[3]) == pytest.approx(0, abs=1e-2)
    scores = [agent.novelty([x, 0, 0]) for x in (0, 2, 10, 1000, 1e300)]
    assert (np.diff(scores) > 0).all()
    assert np.isfinite(scores).all()
    assert Agent(3, 3).novelty(OBS) > scores[2]  # to an agent that has seen nothing, all is new


def make_log(rows=300):
    rng = np.random.default_rng(0)
    path = rng.uniform(-1, 1, (rows + 1, 3))
    log = {"obs": path[:-1].copy(), "actions": rng.integers(3, size=rows), "rewards": rng.normal(size=rows)}
    log["obs"][::37] *= 0.5  # gaps
    return log | {"next_obs": path[1:], "terminated": rng.random(rows) < 0.05, "truncated": rng.random(rows) < 0.05}


@pytest.mark.parametrize("imitate", [False, True])
def test_learn_from_is_update_on_each_row(imitate):
    log, at_once, by_row = make_log(), trained(), trained()
    by_row.imitating = imitate
    errors = [by_row.update(*row) for row in zip(*log.values(), strict=True)]
    by_row.imitating = False
    assert at_once.learn_from(**log, imitate=imitate).tolist() == errors
    assert state(at_once) == state(by_row)


def test_an_empty_log_changes_nothing(agent):
    before = state(agent)
    assert agent.learn_from([], [], [], []).shape == (0,)
    assert state(agent) == before


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("obs", np.nan, "obs has nan in row 299"),
        ("next_obs", np.inf, "next_obs has inf in row 299"),
        ("rewards", np.nan, "rewards has nan in row 299"),
        ("actions", 3, "action 3.* out of range"),
        ("terminated", 2, "terminated"),
    ],
)
def test_one_bad_row_refuses_the_whole_log(agent, column, value, message):
    log, before = make_log(), state(agent)
    with pytest.raises(ValueError, match=r"rows|shape"):
        agent.learn_from(**log | {column: log[column][1:]})
    log[column] = log[column].astype(float)
    log[column][-1] = value
    with pytest.raises(ValueError, match=message):
        agent.learn_from(**log, imitate=True)
    assert state(agent) == before


def test_a_log_that_diverges_is_undone():
    agent = Agent(3, 3, Config.paper(features="kernel", beta=1000.0, sigma=5.0))
    before = state(agent)
    with pytest.raises(ValueError, match="diverged"):
        agent.learn_from(**make_log())
    assert state(agent) == before
