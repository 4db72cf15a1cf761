"""Every form of good input gives one result, and bad input changes nothing."""

import array
import copy
import pickle
import sys
import tracemalloc
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from driving import OBS, drive, state, trained
from gymnasium import spaces

from oaktd_fast import Agent, Config
from oaktd_fast.config import MAX_ACTIONS, MAX_CAPACITY, MAX_SENSORS

WHOLE = np.array([1.0, 0.0, 1.0])


def read_only(x):
    return np.frombuffer(x.tobytes())


FORMS = {
    "list": np.ndarray.tolist,
    "tuple": tuple,
    "ints": lambda x: [int(v) for v in x],
    "fractions": lambda x: [Fraction(v) for v in x],
    "array.array": lambda x: array.array("d", x),
    "strided": lambda x: np.repeat(x, 3)[::3],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), offset=1),
    "masked array": np.ma.array,
    "row": lambda x: x[None],
    "column": lambda x: x[:, None],
    "decimals": lambda x: [Decimal(v) for v in x],
    **{t: lambda x, t=t: x.astype(t) for t in ("f2", "f4", ">f4", ">f8", "g", "i1", "u1", "i4", "i8", "?", "O")},
}
CALLS = {
    "start": lambda agent, obs: agent.start(obs),
    "step": lambda agent, obs: agent.step(obs, 1.0),
    "masked step": lambda agent, obs: agent.step(obs, 1, mask=[0, 1, 1], applied=2),
    "end": lambda agent, obs: agent.end(obs, 1.0, False),
    "update from": lambda agent, obs: agent.update(obs, 1, 1.0, OBS, False),
    "update to": lambda agent, obs: agent.update(OBS, 1, 1.0, obs, False),
    "act": lambda agent, obs: agent.act(obs),
    "q_values": lambda agent, obs: agent.q_values(obs).tolist(),
    "value": lambda agent, obs: agent.value(obs),
    "novelty": lambda agent, obs: agent.novelty(obs),
    "features": lambda agent, obs: agent.features(obs).tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_observation_gives_the_same_result(form):
    plain, other = trained(), trained()
    for shift, call in enumerate([*CALLS.values()]):
        obs = np.roll(WHOLE, shift)
        assert call(other, FORMS[form](obs)) == call(plain, obs)
    assert state(other) == state(plain)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_mask_gives_the_same_result(form):
    plain, other = trained(), trained()
    for shift in range(6):
        mask = np.roll(WHOLE, shift)
        assert other.step(OBS, 1.0, mask=FORMS[form](mask)) == plain.step(OBS, 1.0, mask=mask)
    assert state(other) == state(plain)


@pytest.mark.parametrize("kind", [int, bool, np.int64, np.uint8, np.float32, np.float16, np.array, Fraction])
def test_every_form_of_reward_gives_the_same_result(kind):
    plain, other = trained(), trained()
    assert other.step(OBS, kind(1)) == plain.step(OBS, 1.0)
    assert other.update(OBS, np.uint8(1), kind(1), WHOLE, np.False_) == plain.update(OBS, 1, 1.0, WHOLE, False)
    assert state(other) == state(plain)


def test_the_caller_can_reuse_its_buffer():
    plain, other, buffer = trained(), trained(), np.zeros(3)
    for obs in np.random.default_rng(1).uniform(-1, 1, (50, 3)):
        buffer[:] = obs
        assert other.step(buffer, 1.0) == plain.step(obs, 1.0)
        assert (buffer == obs).all()
        buffer[:] = np.nan
    assert state(other) == state(plain)


def assert_refused(agent, call, message):
    """The call raises, and the agent then goes on as one that never met it."""
    untouched = copy.deepcopy(agent)
    with pytest.raises(ValueError, match=message):
        call(agent)
    assert state(agent) == state(untouched)
    assert drive(agent, 5, 1) == drive(untouched, 5, 1)
    assert state(agent) == state(untouched)


BAD_OBSERVATIONS = [
    (np.array([0, np.nan, 0]), "nan at sensor 1"),
    (np.array([0, 0, np.inf], np.float32), "inf at sensor 2"),
    ([-np.inf, 0, 0], "-inf at sensor 0"),
    (np.zeros(2), r"shape \(2,\); expected shape \(3,\)"),
    (np.zeros(4), "shape"),
    (np.zeros(1), "shape"),
    (np.zeros((2, 3)), "shape"),
    (np.zeros((3, 3)), "shape"),
    (0.5, "shape"),
    ([], "shape"),
    ([0, [1, 2], 0], "regular shape"),
    (None, "real numbers"),
    ("123", "real numbers"),
    (["1", "2", "3"], "real numbers"),
    ([0, None, 0], "real numbers"),
    ([0, 10**400, 0], "real numbers"),
    (np.zeros(3, complex), "real numbers"),
    ({"a": 1}, "real numbers"),
    (np.ma.array([1.0, 2, 3], mask=[0, 1, 0]), "masked"),
]


@pytest.mark.parametrize("call", CALLS)
def test_bad_observations_are_refused(agent, call):
    for obs, message in BAD_OBSERVATIONS:
        assert_refused(agent, lambda a, obs=obs: CALLS[call](a, obs), f"observation.*{message}")


@pytest.mark.parametrize("reward", [np.nan, np.inf, np.float32("-inf"), 10**400, None, "1", [1.0, 2.0], 1j])
def test_bad_rewards_are_refused(agent, reward):
    assert_refused(agent, lambda a: a.step(OBS, reward), "reward")
    assert_refused(agent, lambda a: a.end(OBS, reward), "reward")
    assert_refused(agent, lambda a: a.update(OBS, 0, reward, OBS, False), "reward")


@pytest.mark.parametrize("action", [-1, 3, 2**70, np.int64(-5), 0.5, np.nan, "1", [0, 1]])
def test_bad_actions_are_refused(agent, action):
    assert_refused(agent, lambda a: a.update(OBS, action, 0.0, OBS, False), "action")
    assert_refused(agent, lambda a: a.step(OBS, 0.0, applied=action), "applied action")
    assert_refused(agent, lambda a: a.end(OBS, 0.0, applied=action), "applied action")


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.zeros(3, np.int8), "mask is empty"),
        ([False] * 3, "mask is empty"),
        ([1, 1], "mask has shape"),
        (1, "mask has shape"),
        ([1, 2, 0], "only 0 and 1"),
        (np.array([1, np.nan, 0]), "only 0 and 1"),
    ],
)
def test_bad_masks_are_refused(agent, mask, message):
    assert_refused(agent, lambda a: a.start(OBS, mask=mask), message)
    assert_refused(agent, lambda a: a.step(OBS, 0.0, mask=mask), message)
    assert_refused(agent, lambda a: a.act(OBS, mask=mask), message)
    assert_refused(agent, lambda a: a.end(OBS, 0.0, False, mask=mask), message)
    assert_refused(agent, lambda a: a.update(OBS, 0, 0.0, OBS, False, mask=mask), message)


@pytest.mark.parametrize("flag", [None, "no", 2, {}, [True, False]])
def test_bad_flags_are_refused(agent, flag):
    assert_refused(agent, lambda a: a.end(OBS, 0.0, flag), "terminated")
    assert_refused(agent, lambda a: a.update(OBS, 0, 0.0, OBS, False, flag), "truncated")
    assert_refused(agent, lambda a: setattr(a, "learning", flag), "learning")


def test_step_and_end_need_a_pending_action(agent):
    agent.end(OBS, 0.0)
    for idle in (Agent(3, 3), agent):
        before = state(idle)
        for call in (idle.step, idle.end):
            with pytest.raises(ValueError, match="call start"):
                call(OBS, 0.0)
        assert state(idle) == before
        idle.start(OBS)
        assert idle.step(OBS, 0.0) in range(3)


def test_a_misspelt_switch_is_an_error(agent):
    with pytest.raises(AttributeError):
        agent.explore = False


def test_queries_and_views_change_nothing(agent):
    before, far = state(agent), np.array([50.0, -9, 1e300])
    for obs in (OBS, far):
        for query in (agent.act, agent.q_values, agent.value, agent.novelty, agent.features, agent.predict):
            query(obs)
        agent.predict(obs, deterministic=False)
    for view in (agent.centers, agent.theta, agent.theta_bar, agent.w, agent.relevance, agent.q_values(OBS)):
        view[...] = 7
    assert state(agent) == before
    assert agent.centers.shape == (agent.theta.shape[1], 3)


def test_one_seed_gives_one_result_and_agents_share_nothing():
    first, second, other = trained(0, seed=5), trained(0, seed=5), trained(0, seed=6)
    actions = drive(first, 200, 1)
    assert drive(other, 200, 1) != actions
    assert drive(second, 200, 1) == actions


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Agent(0, 2), "sensors"),
        (lambda: Agent(-1, 2), "sensors"),
        (lambda: Agent(MAX_SENSORS + 1, 2), f"{MAX_SENSORS} sensors"),
        (lambda: Agent(10**30, 2), "sensors"),
        (lambda: Agent(spaces.Discrete(10**12), 2), "sensors"),
        (lambda: Agent(2, 0), "actions"),
        (lambda: Agent(2, MAX_ACTIONS + 1), f"{MAX_ACTIONS} actions"),
        (lambda: Agent(2, 10**30), "actions"),
        (lambda: Agent(2, spaces.MultiDiscrete([10**6] * 1000)), "actions"),
        (lambda: Agent(2, spaces.Box(-1, 1, (17,))), "lower action_levels"),
        (lambda: Agent(2, spaces.Box(0, 0, (2000,))), "axes"),
        (lambda: Agent(2, 2, Config(capacity=MAX_CAPACITY + 1)), "capacity"),
        (lambda: Agent(MAX_SENSORS, MAX_ACTIONS, Config(capacity=MAX_CAPACITY)), "MiB"),
        (lambda: Agent(2.0, 2), "unsupported observation space"),
        (lambda: Agent(2, True), "unsupported action space"),
        (lambda: Agent(2, 2, {"capacity": 8}), "config must be a Config"),
        (lambda: Agent(2, 2, Config(update="tdc")), "ValueAgent"),
        (lambda: Agent(2, 2, seed=-1), "seed"),
        (lambda: Agent(2, 2, seed=0.5), "seed"),
    ],
)
def test_what_cannot_be_built_is_refused_before_allocating(make, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            make()
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("sensors", "actions", "capacity"), [(1, 1, 1), (MAX_SENSORS, 2, 4), (1, MAX_ACTIONS, 4)])
def test_the_limits_themselves_work(sensors, actions, capacity):
    agent, rng = Agent(sensors, actions, Config(capacity=capacity)), np.random.default_rng(0)
    agent.start(rng.random(sensors))
    assert all(0 <= agent.step(rng.random(sensors), 1.0) < actions for _ in range(30))
    assert np.isfinite(agent.q_values(np.zeros(sensors))).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_arrays_that_came_through_pickle_need_no_conversion(agent, monkeypatch, dtype):
    twin, (obs, mask) = trained(), pickle.loads(pickle.dumps((OBS.astype(dtype), np.array([False, True, True]))))
    expected = twin.step(OBS.astype(">f8"), 1.0, [0, 1, 1])
    monkeypatch.setattr(Agent, "_recover", None)
    assert agent.step(obs, 1.0, mask) == expected
    assert state(agent) == state(twin)


def test_plain_numbers_need_no_conversion_and_leak_nothing(agent, monkeypatch):
    twin, obs, lone = trained(), [0.5 + OBS[0], -1, np.float32(2)], Agent(1, 2)
    expected, references = twin.step(np.array(obs), -1.0, np.array([0.0, 1, 1])), sys.getrefcount(obs[0])
    with pytest.raises(ValueError, match="real numbers"):
        agent.step([10**400, 0, 0], 0)
    monkeypatch.setattr(Agent, "_recover", None)
    assert agent.step(obs, -1, (0, 1, 1)) == expected
    assert state(agent) == state(twin)
    assert lone.start(0.5) in (0, 1)
    after = sys.getrefcount(obs[0])
    assert after == references


def test_predict_takes_either_keyword(agent):
    assert agent.predict(observation=OBS)[0] == agent.predict(obs=OBS)[0] == agent.act(OBS)
    for arguments in ({}, {"obs": OBS, "observation": OBS}):
        with pytest.raises(TypeError, match="as obs or as observation"):
            agent.predict(**arguments)
