"""What holds for every features x dictionary x agent x rule."""

import dataclasses
import itertools
import pickle
import tracemalloc

import naive
import numpy as np
import pytest

from oaktd_fast import Agent, Config, ValueAgent
from oaktd_fast.rules.default import RULE

KERNELS = ("attention", "kernel", "selective", "dropout", "relu")
METHODS = [*itertools.product(KERNELS, ("mnc", "ald")), ("tiles", "mnc")]
CASES = [
    *((kind, *method, "td") for kind in (Agent, ValueAgent) for method in METHODS),
    *(
        (ValueAgent, features, "mnc", update)
        for features in ("attention", "tiles")
        for update in ("tdc", "gtd2", "etd")
    ),
    *((ValueAgent, "linear", "mnc", update) for update in ("td", "tdc", "gtd2", "etd")),
]
SHARED = {"capacity": 20, "gamma": 0.9, "lam": 0.6, "tile_weights": 97, "tilings": 4, "tiles": 3, "dropout": 0.2}
PAPER = {"mu1": 0.2, "sigma": 0.5, "sigma_d": 0.6, "alpha": 0.1, "beta": 0.03, "alpha_decay": 0.998, "mu2": 1.5}


class Case:
    def __init__(self, kind, features, dictionary, update, rule):
        settings = {"features": features, "dictionary": dictionary, "update": update, **SHARED}
        self.kind = kind
        self.config = Config.paper(**settings, **PAPER) if rule == "paper" else Config(**settings, dtype="float64")

    def make(self, seed=0):
        return Agent(3, 3, self.config, seed) if self.kind is Agent else ValueAgent(3, self.config, seed)

    def twin(self, agent):
        settings = dataclasses.asdict(self.config) | RULE.constants
        return naive.Learner(3, 3 if self.kind is Agent else None, settings, int(agent._buffer["rng"]))

    def drive(self, learner, steps, seed):
        """Episodes of a random walk, with both kinds of ending. Return each action or TD error."""
        rng, outputs, obs = np.random.default_rng(seed), [], None
        for _ in range(steps):
            if obs is None:
                obs = rng.uniform(-1, 1, 3)
                action = learner.start(obs) if self.kind is Agent else 0
            after = 0.8 * obs + rng.uniform(-0.4, 0.4, 3)
            reward, ending, rho = after[action] + 0.3, rng.integers(30), rng.uniform(0.5, 1.5)
            if self.kind is ValueAgent:
                step = (0, reward) if isinstance(learner, naive.Learner) else (reward,)
                outputs.append(learner.update(obs, *step, after, bool(ending == 0), bool(ending == 1), rho=rho))
            elif ending < 2:
                learner.end(after, reward, bool(ending == 0))
            else:
                mask = np.array([1, 0, 1], np.int8) if ending < 6 else None
                outputs.append(action := learner.step(after, reward, mask=mask, applied=1 if ending == 9 else None))
            obs = None if ending < 2 else after
        return outputs


@pytest.fixture(
    params=[(*case, rule) for case in CASES for rule in ("adaptive", "paper")],
    ids=lambda case: "-".join([case[0].__name__, *case[1:]]),
)
def case(request):
    return Case(*request.param)


def test_agrees_with_the_naive_reference(case):
    agent = case.make()
    twin = case.twin(agent)
    close = {"rtol": 1e-7, "atol": 1e-8}
    np.testing.assert_allclose(case.drive(agent, 400, 1), case.drive(twin, 400, 1), **close)
    np.testing.assert_allclose(agent.centers, twin.readings_of(twin.centers), **close)
    theta = twin.theta[:, twin.fixed if twin.has_centers else 0 :]
    assert np.abs(theta).max() > 1e-3
    np.testing.assert_allclose(np.atleast_2d(agent.theta), theta * twin.unit, **close)
    np.testing.assert_allclose(np.atleast_2d(agent.theta_bar), twin.theta_bar * twin.unit, **close)
    np.testing.assert_allclose(agent.w, twin.w, **close)
    for obs in np.random.default_rng(2).uniform(-1.5, 1.5, (10, 3)):
        np.testing.assert_allclose(agent.features(obs), twin.features(obs), **close)
        np.testing.assert_allclose(agent.value(obs), twin.q_values(obs).max(), **close)


def test_one_seed_gives_one_result(case):
    first, second, other = case.make(5), case.make(5), case.make(6)
    outputs = [case.drive(agent, 200, 1) for agent in (first, other, second)]
    assert outputs[0] == outputs[2]
    assert pickle.dumps(first) == pickle.dumps(second)
    draws = case.kind is Agent or case.config.features == "dropout"
    assert (outputs[0] != outputs[1]) == draws


@pytest.mark.parametrize("steps", [8, 150])  # before the dictionary fills, and after
def test_resumes_exactly(case, steps, tmp_path):
    agent = case.make()
    case.drive(agent, steps, 1)
    agent.save(tmp_path / "agent.npz")
    loaded = case.kind.load(tmp_path / "agent.npz")
    if case.kind is Agent and agent._buffer["action"] >= 0:  # the pending transition
        assert agent.step(np.ones(3) / 4, 1.0) == loaded.step(np.ones(3) / 4, 1.0)
    assert case.drive(agent, 150, 2) == case.drive(loaded, 150, 2)
    assert pickle.dumps(agent) == pickle.dumps(loaded)


def test_queries_and_bad_input_change_nothing(case):
    agent, untouched, good = case.make(), case.make(), np.zeros(3)
    for learner in (agent, untouched):
        case.drive(learner, 100, 1)
    action = (0,) if case.kind is Agent else ()
    for far in (good, good + 50):
        agent.value(far), agent.features(far)
        if case.kind is Agent:
            agent.act(far), agent.q_values(far), agent.predict(far, deterministic=False)
    for obs, reward, after, cause in [
        ([0, np.nan, 0], 0, good, "sensor 1"),
        (good, np.inf, good, "reward"),
        (good, 0, np.array([0, 0, -np.inf]), "next observation"),
        (good, 0, np.zeros(4), "shape"),
    ]:
        with pytest.raises(ValueError, match=cause):
            agent.update(obs, *action, reward, after, False)
    assert pickle.dumps(agent) == pickle.dumps(untouched)
    assert case.drive(agent, 50, 2) == case.drive(untouched, 50, 2)


def test_nothing_is_allocated(case):
    agent, rows = case.make(), list(np.random.default_rng(0).uniform(-1, 1, (1500, 3)))
    # Numba's allocator is all that compiled code could allocate through.
    library = agent._plan.build().owner
    module = library._shared_module or library._final_module
    called = {function.name for function in module.functions if function.is_declaration}
    assert "PyLong_FromLongLong" in called
    assert not [name for name in called if "NRT" in name or "alloc" in name.lower()]
    action = (0,) if case.kind is Agent else ()
    agent.update(rows[0], *action, 1.0, rows[1], False)
    peaks = []
    for third in (rows[:500], rows[500:1000], rows[1000:]):  # other tests' threads may allocate during any one
        tracemalloc.start()
        for obs, after in itertools.pairwise(third):
            agent.update(obs, *action, 0.5, after, False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert min(peaks) < 2000
