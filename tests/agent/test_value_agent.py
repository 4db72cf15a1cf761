"""The paper's learner: its worked example, and control through a model."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from oaktd_fast import Config, ValueAgent, envs, evaluate, train


def test_the_worked_example():
    example = json.loads((Path(__file__).parents[1] / "data" / "worked-example.json").read_text())
    agent = ValueAgent(2, Config.paper(**example["settings"]))
    for transition in example["transitions"]:
        agent.update(**transition)
    for name, expected in example["expected"].items():
        np.testing.assert_allclose(getattr(agent, name), expected, rtol=0, atol=1e-12, err_msg=name)


def corridor(state, action):
    after = state[0] + (0.25 if action else -0.25)
    return [after], -1.0 - action, after >= 1


def walker(model=corridor):
    config = Config.paper(features="linear", gamma=0.5, epsilon=0.0)
    return ValueAgent(1, config, model=model, action_space=2, theta=[8.0])


def test_lookahead_is_reward_plus_discounted_value_and_stops_at_the_end():
    agent = walker()
    assert list(agent.q_values([0.25])) == [-1 + 0.5 * 0, -2 + 0.5 * 4]
    assert list(agent.q_values([0.75])) == [-1 + 0.5 * 4, -2]
    assert (agent.act([0.25]), agent.act([0.75]), agent.act([0.25], mask=[1, 0])) == (1, 0, 0)
    assert (agent.start([0.25]), agent.step([0.5], -2.0, mask=[1, 0])) == (1, 0)


def test_the_papers_learner_swings_the_acrobot_up():
    agent, env = envs.paper_learner("PaperAcrobot-v0")
    assert evaluate(agent, env, 1)[0] == -300
    train(agent, env, 20_000, seed=0)
    assert evaluate(agent, env, 1)[0] > -150


def test_a_model_may_step_its_argument_in_place():
    def in_place(state, action):
        state[:], reward, terminated = corridor(state, action)
        return state, reward, terminated

    obs = np.array([0.25])
    assert list(walker(in_place).q_values(obs)) == list(walker().q_values([0.25]))
    assert obs[0] == 0.25


@pytest.mark.parametrize(
    "outcome",
    [None, ([0.0], 1.0), ([np.nan], 1.0, False), ([0.0, 0.0], 1.0, False), ([0.0], np.inf, False), ([0.0], 1.0, "no")],
)
def test_a_bad_result_from_the_model_changes_nothing(outcome):
    agent = walker(lambda state, action: corridor(state, action) if state[0] < 0.5 else outcome)
    agent.start([0.25])
    before = agent._encode()
    with pytest.raises(ValueError, match="the model gave a bad result"):
        agent.step([0.5], -2.0)
    assert agent._encode() == before
    agent.step([0.0], -1.0)
    assert agent.steps == 1


def test_control_needs_a_model_and_an_action_space():
    with pytest.raises(ValueError, match="needs model="):
        ValueAgent(1, Config.paper()).act([0.0])
    with pytest.raises(ValueError, match="action_space"):
        ValueAgent(1, Config.paper(), model=corridor)


def test_copies_keep_the_model_and_a_checkpoint_takes_it_again(tmp_path):
    agent, env = envs.paper_learner("PuddleWorld-v0")
    train(agent, env, 300, seed=0)
    agent.save(path := tmp_path / "agent.npz")
    loaded = ValueAgent.load(path, model=envs.paper_model("PuddleWorld-v0"))
    for other in (copy.deepcopy(agent), pickle.loads(pickle.dumps(agent)), loaded):
        assert list(other.q_values([0.3, 0.3])) == list(agent.q_values([0.3, 0.3]))
    with pytest.raises(ValueError, match="model must be a function"):
        ValueAgent.load(path, model="PuddleWorld-v0")
