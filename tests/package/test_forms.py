"""One way in for data: whatever form a call is given, drawn at random, it does what it does with the clean one."""

import array
import collections
import copy
import pickle

import numpy as np
import pytest
from driving import state
from gymnasium import spaces

from oaktd_fast import Agent, Config, Regulator, ValueAgent, diagnostics

SMALL = Config(capacity=8)


def box(*shape):
    return spaces.Box(-9, 9, shape)


OBSERVATIONS = [
    box(1),
    box(3),
    box(2, 2),
    spaces.Discrete(4, start=-1),
    spaces.Dict(level=box(1), flow=box(2), mode=spaces.Discrete(2)),
    spaces.Tuple([box(2), spaces.MultiDiscrete([2, 3])]),
]
ACTIONS = [spaces.Discrete(3, start=2), spaces.MultiDiscrete([2, 3], dtype=np.int32), box(1)]

TABLE_FORMS = [
    lambda x: x,
    lambda x: x.tolist(),
    lambda x: x[..., None],
    lambda x: x.astype(">f8"),
    lambda x: x.astype(object),
    lambda x: np.asfortranarray(x.astype(np.float64)),
    lambda x: np.stack([x, x], -1)[..., 0],
    lambda x: pickle.loads(pickle.dumps(x)),
    lambda x: np.ma.array(x),
    lambda x: x.reshape(x.shape[:1] + tuple(n for n in x.shape[1:] if n != 1)),
]
FORMS = [
    *TABLE_FORMS,
    lambda x: x[None],
    lambda x: x.squeeze()[()],
    lambda x: x.squeeze().tolist(),
    lambda x: tuple(np.atleast_1d(x)),
    lambda x: collections.deque(np.atleast_1d(x)),
    lambda x: array.array("d", x) if x.ndim == 1 else x,
]


class Disguise:
    """With no seed it leaves everything as it is."""

    def __init__(self, seed=None):
        self._rng = None if seed is None else np.random.default_rng(seed)

    def _pick(self, forms):
        return forms[self._rng.integers(len(forms))]

    def __call__(self, value, forms=FORMS):
        if self._rng is None:
            return value
        if isinstance(value, dict):
            return {key: self(value[key], forms) for key in reversed(value)}
        if isinstance(value, tuple):
            return tuple(self(part, forms) for part in value)
        return self._pick(forms)(np.asarray(value))

    def many(self, rows):
        """A list of rows, each in its own form; or a table, or a dict or tuple of tables."""
        if self._rng is None or self._rng.random() < 0.3:
            return [self(row) for row in rows]
        if isinstance(rows[0], dict):
            return self({key: np.array([row[key] for row in rows]) for key in rows[0]}, TABLE_FORMS)
        parts = tuple(map(np.array, zip(*rows, strict=True))) if isinstance(rows[0], tuple) else np.array(rows)
        return self(parts, TABLE_FORMS)


def samples(space, count):
    space = copy.deepcopy(space)
    space.seed(0)
    return [space.sample() for _ in range(count)]


def calls(agent, seen, taken, form):
    rewards, ends = np.linspace(-1, 1, len(seen)).tolist(), [k % 7 == 6 for k in range(len(seen))]
    yield agent.start(form(seen[0]))
    mask = np.arange(len(agent.q_values(seen[0]))) != 1
    for obs, later, action, reward, end in zip(seen, seen[1:], taken, rewards, ends, strict=False):
        if isinstance(agent, Agent):
            yield agent.step(form(obs), form(reward), form(mask), form(action))
            yield agent.update(form(obs), form(action), form(reward), form(later), form(end), mask=form(mask))
        else:
            yield agent.step(form(obs), form(reward), mask=form(mask))
            yield agent.update(form(obs), form(reward), form(later), form(end), rho=form(0.5))
        yield [query(form(obs)) for query in (agent.act, agent.value, agent.q_values, agent.novelty, agent.features)]
    agent.end(form(seen[0]), form(1.0), form(False))
    for _ in range(4):
        yield agent.predict(form.many(seen))[0]
        if isinstance(agent, Agent):
            yield agent.learn_from(*map(form.many, (seen[:-1], taken[1:], rewards[1:], seen[1:], ends[1:])))
    yield diagnostics.overlap(agent, form.many(seen))


@pytest.mark.parametrize("kind", [Agent, ValueAgent])
@pytest.mark.parametrize("seed", range(len(OBSERVATIONS)))
def test_every_call_takes_every_form(kind, seed):
    space, actions = OBSERVATIONS[seed], ACTIONS[seed % 3]
    seen, taken, results = samples(space, 16), samples(actions, 16), []
    for form in (Disguise(), Disguise(seed)):
        if kind is Agent:
            agent = Agent(space, actions, SMALL)
        else:
            agent = ValueAgent(space, SMALL, model=lambda _, u: (seen[1], np.sum(u), False), action_space=actions)
        results.append([list(calls(agent, seen, taken, form)), state(agent)])
    np.testing.assert_equal(*results)


@pytest.mark.parametrize(("measurements", "actuators", "sensors"), [(1, 1, 1), (2, 3, 1), (3, 1, 2)])
def test_a_regulator_takes_every_form(measurements, actuators, sensors):
    rng, results = np.random.default_rng(0), []
    y, u, x = (list(rng.random((40, count))) for count in (measurements, actuators, sensors))
    for form in (Disguise(), Disguise(actuators)):
        regulator = Regulator(np.zeros(actuators), 1, np.ones(measurements), sensors=sensors)
        for _ in range(4):
            regulator.learn_from(*(form.many(table[:25]) for table in (y, u, x)), trust=True)
        outputs = [
            regulator.step(form(y[t]), form(y[0]), form(x[t]), baseline=form(u[t]), applied=form(u[t - 1]))
            for t in range(40)
        ]
        results.append([outputs, state(regulator)])
    np.testing.assert_equal(*results)


@pytest.mark.parametrize(
    ("space", "obs", "cause"),
    [
        (box(3), np.zeros((3, 5)), "transpose"),
        (box(3), np.zeros(15), "expected rows of"),
        (spaces.Tuple([box(1), box(1)]), [[1, 2], [3, 4]], "ambiguous"),
        (OBSERVATIONS[4], {"level": np.zeros(5), "flow": np.zeros((4, 2)), "mode": np.zeros(5)}, "differ in length"),
    ],
)
def test_a_log_with_no_single_meaning_is_refused_by_its_cause(space, obs, cause):
    agent = Agent(space, 2, SMALL)
    for call in (agent.predict, lambda obs: agent.learn_from(obs, [0] * 5, [0] * 5, obs)):
        with pytest.raises(ValueError, match=cause):
            call(obs)


@pytest.mark.parametrize("flag", [False, True])
def test_a_lone_flag_stands_for_every_row(flag):
    log = np.arange(5), [0] * 5, [1] * 5, np.arange(1, 6)
    lone, listed = (Agent(1, 2, SMALL).learn_from(*log, terminated) for terminated in (flag, [flag] * 5))
    assert lone.tolist() == listed.tolist()


@pytest.mark.parametrize("space", [ACTIONS[1], spaces.MultiDiscrete([2], dtype=np.uint8), spaces.Discrete(3)], ids=str)
def test_actions_have_their_spaces_dtype(space):
    if isinstance(space, spaces.Discrete):
        space = copy.copy(space)
        space.dtype = np.dtype(np.int32)  # older Gymnasium has no argument for it
    agent = copy.copy(Agent(1, space, SMALL))
    assert space.contains(agent.start(0.0)) and space.contains(agent.predict(0.0)[0])
    assert agent.predict(np.zeros((4, 1)))[0].dtype == space.dtype


@pytest.mark.parametrize("largest", [float(np.finfo(kind).max) for kind in "fd"])
def test_a_box_of_actions_as_wide_as_a_type_is_refused(largest):
    with pytest.raises(ValueError, match="real limits"):
        Agent(1, spaces.Box(-largest, largest, (1,), np.float64))
