"""A second thread, a signal handler or Ctrl-C may come between any two lines, and beside code that has no GIL."""

import contextlib
import copy
import pickle
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from driving import OBS, state, trained
from gymnasium.spaces import Box, Dict
from numba import njit

from oaktd_fast import Agent, Config, Regulator, ValueAgent, compiled
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.spaces import values

SMALL = Config(capacity=16)
FAR = [1e6, -1e6, 1e6]


def between_lines(job, interruption):
    """Run `job`, with `interruption` before each line of the package."""

    def trace(frame, event, _):
        if event == "line":
            interruption()
        ours = frame.f_globals["__name__"].startswith("oaktd_fast")
        return trace if ours and frame.f_code.co_name != "_retire" else None  # Python drops what a finalizer raises

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        return job()
    finally:
        sys.settrace(before)


def model(obs, action):
    return np.roll(obs, action), obs[action], False


def named(obs):
    return {"a": np.array(obs[:1]), "b": np.array(obs[1:])}


KINDS = {
    "lists": (lambda: Agent(3, 3, SMALL), lambda obs: [[x] for x in obs]),  # which Python has to convert
    "dicts": (lambda: Agent(Dict(a=Box(-1, 1, (1,)), b=Box(-1, 1, (2,))), 3, SMALL), named),
    "values": (lambda: ValueAgent(3, SMALL, model=model, action_space=3), list),
    "regulator": (lambda: Regulator(0, [1, 1], [2, 2, 2]), lambda obs: [[x] for x in obs]),
}


def life(agent, form, seed, steps):
    """The results of a seeded run of calls, one at a time."""
    rng = np.random.default_rng(seed)
    if isinstance(agent, Regulator):
        yield from (agent.step(form(obs), form(OBS)).tolist() for obs in rng.uniform(-0.1, 0.1, (steps, 3)))
        return
    yield agent.start(form(OBS))
    for _ in range(steps):
        obs, later, mask = form(rng.uniform(-1, 1, 3)), form(rng.uniform(-1, 1, 3)), list(rng.permutation([0, 1, 1]))
        if rng.random() < 0.7:
            yield agent.step(obs, int(rng.integers(3)), mask=mask)
        elif isinstance(agent, ValueAgent):
            yield agent.update(obs, 1.0, later, False, rho=0.5)
        else:
            yield agent.update(obs, 1, 1.0, later, False, mask=mask)


def queries(agent, obs):
    if isinstance(agent, Regulator):
        view = RegulatorView(agent)
        return [
            lambda: agent.relevance,
            agent.__repr__,
            lambda: view.centers,
            lambda: view.output,
            lambda: view.trusted,
        ]
    asked = [agent.q_values, agent.value, agent.novelty, agent.features, lambda obs: agent.act(obs, [1, 0, 0])]
    views = ["centers", "theta", "theta_bar", "w", "relevance"]
    return [*(lambda ask=ask: ask(obs) for ask in asked), *(lambda name=name: getattr(agent, name) for name in views)]


@pytest.mark.parametrize("kind", KINDS)
def test_queries_between_any_two_lines_of_a_loop_change_nothing(kind):
    (make, form), rng = KINDS[kind], np.random.default_rng(0)
    watched, alone = make(), make()
    asked = queries(watched, form(FAR))
    results = between_lines(lambda: list(life(watched, form, 1, 12)), lambda: asked[rng.integers(5)]())
    assert results == list(life(alone, form, 1, 12))
    assert state(watched) == state(alone)


@pytest.mark.parametrize("kind", ["lists", "dicts"])
def test_a_query_with_steps_between_its_lines_is_true_of_one_instant(kind):
    make, form = KINDS[kind]
    for which in range(10):
        agent, twin = make(), make()
        loops = [life(learner, form, which, 999) for learner in (agent, twin)]
        true, truths = queries(twin, form(OBS))[which], []

        def step(loops=loops, true=true, truths=truths):
            list(map(next, loops))
            truths.append(true())

        step()
        answer = between_lines(queries(agent, form(OBS))[which], step)
        assert any(np.array_equal(answer, truth) for truth in truths), which


@pytest.mark.parametrize("kind", KINDS)
def test_a_save_between_any_two_lines_is_of_a_whole_call(kind):
    make, form = KINDS[kind]
    agent, twin, seen = make(), make(), set()
    whole = {repr(state(twin)), *(repr(state(twin)) for _ in life(twin, form, 2, 3))}
    between_lines(lambda: list(life(agent, form, 2, 3)), lambda: seen.add(agent._buffer.read().tobytes()))
    for data in seen:
        record = np.frombuffer(data, agent._buffer.select().layout)[0]
        twin._buffer.restore({name: record[name] for name in record.dtype.names})
        assert repr(state(twin)) in whole


def test_a_copy_with_steps_between_its_lines_is_of_one_instant():
    agent, twin = Agent(3, 3, SMALL), Agent(3, 3, SMALL)
    loop, lines = life(agent, list, 3, 10**6), iter(range(10**9))
    saved = between_lines(lambda: copy.copy(agent), lambda: next(lines) % 10 or next(loop))
    assert any(twin.steps == saved.steps and state(twin) == state(saved) for _ in life(twin, list, 3, 2000))


@njit(nogil=True)
def spin(handle, path, steps, stop):
    """Return the steps taken, and how many gave the action that was masked."""
    mask, wrong = np.array([0.0, 1.0, 1.0]), 0
    for t in range(steps):
        obs = path[t % len(path)]
        wrong += compiled.step(handle, obs, obs[0], mask) == 0
        if stop[0]:
            return t + 1, wrong
    return steps, wrong


def test_a_dashboard_beside_a_loop_without_the_gil_disturbs_nothing_and_saves_whole_steps():
    agent, twin, done = trained(), trained(), []
    path, stop, saves = np.random.default_rng(0).uniform(-1, 1, (999, 3)), np.zeros(1, bool), []
    handle, other = compiled.handle(agent), compiled.handle(twin)
    spin(other, path, 0, stop)
    thread = threading.Thread(target=lambda: done.extend(spin(handle, path, 10**7, stop)))
    thread.start()
    while len(saves) < 10 and thread.is_alive():
        for query in queries(agent, FAR) * 20:
            assert np.isfinite(query()).all()
        assert agent.act(OBS, [1, 0, 0]) == 0
        saves.append(pickle.dumps(agent))
    stop[0] = True
    thread.join()
    assert done[1] == 0
    stop[0], first = False, twin.steps
    for saved in [*map(pickle.loads, saves), agent]:
        spin(other, np.roll(path, first - twin.steps, axis=0), saved.steps - twin.steps, stop)
        assert state(twin) == state(saved)


def test_two_loops_without_the_gil_take_turns():
    agent, twin, path, stop = trained(), trained(), OBS[None].copy(), np.zeros(1, bool)
    threads = [threading.Thread(target=spin, args=(compiled.handle(agent), path, 5000, stop)) for _ in range(2)]
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, threads))
    spin(compiled.handle(twin), path, 10_000, stop)
    assert state(agent) == state(twin)


def log_of(rows):
    rng = np.random.default_rng(0)
    path = rng.uniform(-1, 1, (rows + 1, 3)).astype(np.float32)
    return path[:-1], rng.integers(3, size=rows, dtype=np.int8), path[1:, 0].copy(), path[1:]


@pytest.fixture
def short_blocks(monkeypatch):
    monkeypatch.setattr(values, "_BLOCK_NUMBERS", 100)


@pytest.mark.parametrize(("rows", "regulates"), [(5, False), (25, False), (600, True)])
def test_ctrl_c_at_any_line_leaves_all_of_a_log_learnt_or_none(short_blocks, rows, regulates):
    agent, lines, log = Regulator(0, 2, [2, 2, 2]) if regulates else trained(), [], log_of(rows)

    def learn(learner):
        if regulates:  # with nothing to fit, which would only add lines
            return learner.learn_from(log[0], np.ones(rows), trust=True)
        return learner.learn_from(*log, imitate=True)

    before, learnt = state(agent), agent._twin()
    between_lines(lambda: learn(learnt), lambda: lines.append(0))
    outcomes = set()
    for line in [*np.random.default_rng(0).integers(len(lines), size=15), *range(len(lines) - 30, len(lines) + 1)]:
        left, twin = iter(range(line, -(10**6), -1)), agent._twin()

        def interrupt(left=left):
            if not next(left):
                raise KeyboardInterrupt

        with contextlib.suppress(KeyboardInterrupt):
            between_lines(lambda twin=twin: learn(twin), interrupt)
        outcomes.add([before, state(learnt)].index(state(twin)))
    assert outcomes == {0, 1} and not getattr(learnt, "imitating", False)


def test_a_long_log_is_learnt_as_a_short_one_is(monkeypatch):
    whole, pieces, log = trained(), trained(), log_of(95)
    errors = whole.learn_from(*log, imitate=True)
    monkeypatch.setattr(values, "_BLOCK_NUMBERS", 100)
    assert pieces.learn_from(*log, imitate=True).tolist() == errors.tolist()
    assert list(life(pieces, list, 0, 50)) == list(life(whole, list, 0, 50))
    assert state(pieces) == state(whole)
    log[2][77] = np.nan
    with pytest.raises(ValueError, match="row 77"):
        pieces.learn_from(*log)
    assert state(pieces) == state(whole)


def test_steps_during_a_long_log_are_kept_and_the_log_is_refused(short_blocks):
    agent, twin, lines = trained(), trained(), iter(range(10**9))

    def step():
        if next(lines) % 50 == 0:
            assert agent.step(OBS, 1.0) == twin.step(OBS, 1.0)

    with pytest.raises(ValueError, match="another thread changed"):
        between_lines(lambda: agent.learn_from(*log_of(50)), step)
    assert state(agent) == state(twin)


def test_a_long_log_needs_little_more_memory_than_its_errors(agent):
    log = log_of(300_000)
    tracemalloc.start()
    errors = agent.learn_from(*log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < errors.nbytes + (3 << 20)
