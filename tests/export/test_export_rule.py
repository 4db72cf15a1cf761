"""The exported C against Python: the same answers, and the same learning."""

import copy
import inspect
import itertools

import gymnasium as gym
import numpy as np
import pytest
from exported import Device

from oaktd_fast import Agent, Config, train
from oaktd_fast.export import load_dump
from oaktd_fast.kernels.agent import requests
from oaktd_fast.rules.default import RULE

SENSORS, ACTIONS = 3, 3
# Of the largest number in an array. The policy is a softmax, which magnifies the rounding of values.
TOLERANCE = {"float64": 1e-9, "float32": 1e-4}
SENSITIVE = {"policy": 30, "gradient_power": 30}


def life(dtype, seed=0, steps=2_400):
    """(method, arguments) for an eventful run, meant to reach every branch of the rule."""
    rng, real = np.random.default_rng(seed), np.dtype(dtype).type
    # Leaps to states that would take too long to reach.
    leaps = {t: {"steps": age} for t, age in ((500, 1_100), (900, 30_000), (1_500, 600_000), (2_000, 2**40))}
    leaps |= {20: {"radius": 1e-4}, 250: {"relevance": (2.998, 0.001, 0.001)}, 260: {"relevance": 1}}
    leaps |= {89: {"hold": 5}, 105: {"mean_error": 1e-3}, 2_200: {"terminal_strikes": 1}}
    where, started = np.zeros(SENSORS), False
    for t in range(steps):
        if t in leaps:
            yield "set", leaps[t]
        if t % 50 == 0:
            yield "set", {"learning": t % 450 != 400, "exploring": t % 200 != 150, "imitating": t % 350 == 100}
        where = 0.8 * where + rng.normal(size=SENSORS)
        obs = where * (1, 0.01, 40 if t > 1_700 else 1) + (0, 0.3, 0)
        obs[1] = obs[1] if t > 60 else 0.3  # a sensor that is constant at first
        if t % 211 == 30 or t % 123 == 40 or t % 287 == 41 or 300 < t < 304 or 1_000 < t < 1_012:
            obs[0] = 1e9  # glitches, some as episodes end and begin, and a sensor that sticks
        if 1_050 < t < 1_062:
            obs[1] = -5  # one that repeats, but is near enough to be believed soon
        if 600 < t < 760:
            obs[2] = 1e4 + t  # a wild reading that persists, and so is real
        reward = (np.sin(where[0]) + (0.5 if t < 1_200 else -0.5)) * (1e6 if t == 1 else 3e5 if t > 1_100 else 1)
        reward = 1e20 if t % 307 == 200 else 0 if t % 13 == 2 else reward
        started &= t % 89 != 0  # an episode that is dropped without an end
        ending = t % 41 == 40
        terminated = ending and t % 82 == 40
        reward = -1e13 if terminated and t > 2_100 else 100 if t == 122 else reward
        arguments = {"obs": obs.astype(dtype)}
        if t % 5 == 0:
            arguments["mask"] = np.maximum(rng.integers(0, 2, ACTIONS), np.arange(ACTIONS) == t % ACTIONS)
        if started:
            arguments |= {"reward": real(reward), "applied": int(rng.integers(ACTIONS)) if t % 7 == 0 else None}
        if started and t % 97 == 0:
            yield "update", {"obs": -obs.astype(dtype), "action": 0, "reward": 0.5, "next_obs": np.zeros(SENSORS)}
        if not started:
            yield "start", arguments
        else:
            yield ("end", arguments | {"terminated": terminated}) if ending else ("step", arguments)
        started = not (started and ending)
        if t % 20 == 19:
            yield "rehearse", {"updates": 5}


def differences(state, views, tolerance):
    """The names of the fields in which C's state is not Python's."""
    n, found = int(views["n"]), []
    for name in state.dtype.names:
        ours, theirs = (x[:, :n] if name == "centers" else x for x in (state[name], views[name]))
        if theirs.dtype.kind == "i":
            same = np.array_equal(ours, theirs)
        else:
            same = np.abs(ours - theirs).max(initial=0) <= tolerance * SENSITIVE.get(name, 1) * scale(name, views)
        if not same:
            found.append(name)
    return found


def scale(name, views):
    size = np.abs(views[name]).max(initial=0)
    if name.removeprefix("kept_") in ("middle", "mean_reward", "baseline"):  # differences of larger numbers
        return max(size, np.abs(views["high"]).max() if name == "middle" else views["mean_error"])
    return size


def compare(agent, device, events):
    """Give each call to both, from Python's state. Yield what differs, and what the dictionary did."""
    views = agent._buffer.saved()
    for method, arguments in events:
        if method == "set":
            for name, value in arguments.items():
                agent._buffer[name] = value
            agent._buffer.restore({})  # so that the schedules follow
        elif method == "update":  # only Python has it, but a checkpoint may be saved after one
            agent.update(**arguments, terminated=False)
        elif method != "rehearse" or agent.config.memory:
            assert device.restore(device.encode(views)) == 0
            n, centers, low, high = (views[name].copy() for name in ("n", "centers", "low", "high"))
            expected = getattr(agent, method)(**arguments) or 0
            action = getattr(device, method)(**arguments)
            found = differences(device.state(), views, TOLERANCE[agent.config.dtype]) + ["choice"] * (
                action != expected
            )
            steady = (low == views["low"]).all() and (high == views["high"]).all()
            replaced = steady and (centers != views["centers"])[:, :n].any()
            yield found, "inserted" if views["n"] > n else "replaced" if replaced else None


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    built = {}

    def make(**settings):
        agent = Agent(SENSORS, ACTIONS, Config(**{"capacity": 40, "epsilon": 0.5, **settings}), seed=3)
        if agent.config not in built:
            built[agent.config] = Device(agent, tmp_path_factory.mktemp("twin"), "-O2")
        built[agent.config].call("init")
        return agent, built[agent.config]

    return make


@pytest.mark.parametrize(
    "settings",
    [
        {"dtype": "float64", "memory": 30},
        pytest.param({"dtype": "float32"}, marks=pytest.mark.slow),
        pytest.param(
            dict(dtype="float64", additive=0, temperature=0, averaging=0, attention_rate=0, projection=0.5),
            marks=pytest.mark.slow,
        ),
        pytest.param({"dtype": "float64", "recovery": "relearn"}, marks=pytest.mark.slow),
        pytest.param(
            {"dtype": "float64", "attention_rate": 0.1, "gamma": 1, "width": 1.5, "memory": 30}, marks=pytest.mark.slow
        ),
    ],
    ids=["float64", "float32", "extensions off", "no restore point", "fast attention"],
)
def test_single_steps_agree_to_rounding(twins, settings):
    agent, device = twins(**settings)
    results = list(compare(agent, device, life(settings["dtype"])))
    wrong = [(t, found) for t, (found, _) in enumerate(results) if found]
    # In float32, Python's scalars are still float64, so a near tie can fall the other way.
    assert len(wrong) <= (0 if settings["dtype"] == "float64" else len(results) // 1000), wrong[:10]
    agreed = [change for found, change in results if not found]
    assert agreed.count("inserted") >= 30 and agreed.count("replaced") >= 10
    assert agent.glitches > 10
    if agent.config.memory:  # the C leaves nothing out
        assert {*device.record.names, *RULE.constants, "width", "additive", "temperature"} == set(RULE.saved)


def test_a_long_run_makes_the_same_choices_without_being_reset(twins):
    agent, device = twins(dtype="float64", memory=30)
    for method, arguments in life("float64", seed=1, steps=390):
        if method not in ("set", "update"):
            assert getattr(device, method)(**arguments) == (getattr(agent, method)(**arguments) or 0)
        if "obs" in arguments and method != "update":
            assert device.act(arguments["obs"] + 1) == agent.act(arguments["obs"] + 1)
    assert not differences(device.state(), agent._buffer.saved(), 1e-6)


SETTINGS = "gamma lam beta alpha epsilon min_radius sharpness width attention_rate additive temperature averaging"


@pytest.mark.parametrize("name", [*RULE.constants, *SETTINGS.split()])
@pytest.mark.slow
def test_a_change_to_python_alone_is_noticed(twins, name):
    agent, device = twins(dtype="float64", attention_rate=0.1, gamma=1, width=1.5, memory=30)
    agent._buffer[name] = 0.5 * agent._buffer[name] or 0.01
    assert any(found for found, _ in compare(agent, device, life("float64")))


@pytest.fixture(scope="module")
def trained():
    """Agents that have learnt a real task, with 10,000 states from around the ones that they met."""
    made = {}

    def make(task, dtype="float32"):
        if (task, dtype) not in made:
            env = gym.make(task)
            agent = Agent(env.observation_space, env.action_space, Config(dtype=dtype))
            train(agent, env, 8_000, seed=0)
            rng, centers = np.random.default_rng(0), agent.centers
            noise = rng.normal(size=(10_000, centers.shape[1])) * centers.std(axis=0) * 0.3
            made[task, dtype] = agent, (rng.choice(centers, 10_000) + noise).astype(dtype)
        return made[task, dtype]

    return make


@pytest.mark.parametrize(
    ("task", "dtype", "frozen", "flags"),
    [
        ("CartPole-v1", "float32", False, ["-O2"]),
        ("CartPole-v1", "float32", True, ["-O3", "-march=native", "-ffast-math"]),
        ("CartPole-v1", "float64", True, ["-O2"]),
        ("MountainCar-v0", "float32", True, ["-O2"]),
    ],
)
@pytest.mark.slow
def test_greedy_actions_agree_on_10_000_states(trained, tmp_path, task, dtype, frozen, flags):
    agent, states = trained(task, dtype)
    device = Device(agent, tmp_path, *flags, frozen=frozen)
    expected = np.array([agent.act(obs) for obs in states])
    assert np.bincount(expected).max() < 9_000
    assert np.mean([device.act(obs) for obs in states] == expected) >= 0.999
    for obs in [*states[:100], states[0] * 100]:
        np.testing.assert_allclose(device.q_values(obs), agent.q_values(obs), rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(device.novelty(obs), agent.novelty(obs), rtol=1e-4, atol=1e-5)
        mask = np.arange(device.actions) != agent.act(obs)
        assert device.act(obs, mask) == agent.act(obs, mask=mask)


def test_init_loads_the_whole_state_and_export_changes_nothing(trained, tmp_path):
    agent, states = trained("CartPole-v1")
    before = agent._encode()
    device = Device(agent, tmp_path, "-O0")
    assert agent._encode() == before
    assert not differences(device.state(), agent._buffer.saved(), 1e-7)
    dump = device.dump()
    for obs in states[:10]:
        device.act(obs), device.novelty(obs), device.q_values(obs)
    assert device.dump() == dump


def wander(learner, offset, unit, steps=3_000):
    readings = (offset + unit * np.random.default_rng(0).integers(0, 40, (steps, 2))).astype(np.float32)
    action = learner.start(readings[0])
    for before, obs in itertools.pairwise(readings):
        action = learner.step(obs, np.float32(unit * (action == (before[0] > offset + 19.5 * unit))))
    return readings


@pytest.mark.parametrize(("offset", "unit"), [(2.0**23, 1), (0, 1e30), (0, 1e-30)])
@pytest.mark.slow
def test_float32_copes_with_offsets_and_scales(tmp_path, offset, unit):
    """At 2**23 a float holds whole numbers only, so not the middle of a range of 39."""
    fresh = Agent(2, 2, Config(capacity=64, gamma=0.5))
    device, agent = Device(fresh, tmp_path / "fresh"), copy.deepcopy(fresh)
    readings = wander(device, offset, unit)[:1_000]
    chosen = np.array([device.act(obs) for obs in readings])
    assert np.mean(chosen == (readings[:, 0] > offset + 19.5 * unit)) > 0.9
    wander(agent, offset, unit)
    for ours, theirs in ((device, load_dump(device.dump())), (Device(agent, tmp_path / "on", frozen=True), agent)):
        for obs in readings[:50]:
            np.testing.assert_allclose(ours.q_values(obs), theirs.q_values(obs), rtol=1e-4, atol=1e-4 * unit)


@pytest.mark.parametrize("flags", [["-O1"], ["-O2", "-ffast-math"]])
def test_bad_input_gets_pythons_status_and_changes_nothing(tmp_path, flags):
    device, good = Device(Agent(2, 3, Config(capacity=8)), tmp_path, *flags), [0.1, 0.2]
    assert device.step(good, 0) == device.end(good, 0) == device.status["NOT_STARTED"] == requests.NOT_STARTED
    device.start(good)
    before = device.dump()
    cases = [
        *(("BAD_READING", {"obs": [0, bad]}) for bad in (np.nan, np.inf, -np.inf)),
        *(("BAD_REWARD", {"reward": bad}) for bad in (np.nan, np.inf, -np.inf)),
        *(("BAD_ACTION", {"applied": bad}) for bad in (3, -2, 2**31 - 1)),
        ("BAD_MASK", {"mask": [1, 2, 0]}),
        ("EMPTY_MASK", {"mask": [0, 0, 0]}),
    ]
    for status, bad in cases:
        for method in (device.step, device.end, device.start, device.act):
            names = inspect.signature(method).parameters
            if set(bad) <= set(names):
                arguments = {name: value for name, value in ({"obs": good, "reward": 1} | bad).items() if name in names}
                assert method(**arguments) == device.status[status] == getattr(requests, status)
    assert device.call("act", None) == device.status["BAD_READING"]
    assert device.dump() == before
    assert device.step(good, 1, mask=[0, 0, 1]) == 2
    assert device.end(good, 1) == 0
    assert device.step(good, 1) == device.status["NOT_STARTED"]
    device.struct[:] = 0
    assert device.act(good) == device.start(good) == device.step(good, 1) == device.status["NOT_INITIALISED"]
