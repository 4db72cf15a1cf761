import copy
import gc
import importlib
import os
import pickle
import weakref

import numpy as np
import pytest
from driving import OBS, python, state, trained
from numba import njit

from oaktd_fast import Config, Regulator, compiled
from oaktd_fast.machine import gate


@njit
def run(handle, path, masks):
    actions = [compiled.start(handle, path[0])]
    for t in range(1, len(path)):
        if t % 20 == 0:
            compiled.end(handle, path[t], 1.0, t % 40 == 0)
            actions.append(compiled.start(handle, -path[t]))
        elif t % 2:
            actions.append(compiled.step(handle, path[t], path[t, actions[-1]]))
        else:
            actions.append(compiled.step(handle, path[t], -1.0, masks[t], t % 3))
    return actions, compiled.act(handle, path[0], masks[0])


def test_a_compiled_loop_learns_what_the_python_loop_does(agent):
    rng, twin = np.random.default_rng(0), trained()
    path, masks = rng.uniform(-1, 1, (500, 3)), 1 - np.eye(3)[rng.integers(3, size=500)]
    actions = [twin.start(path[0])]
    for t in range(1, len(path)):
        if t % 20 == 0:
            twin.end(path[t], 1.0, t % 40 == 0)
            actions.append(twin.start(-path[t]))
        elif t % 2:
            actions.append(twin.step(path[t], path[t, actions[-1]]))
        else:
            actions.append(twin.step(path[t], -1.0, mask=masks[t], applied=t % 3))
    assert run(compiled.handle(agent), path, masks) == (actions, twin.act(path[0], mask=masks[0]))
    assert state(agent) == state(twin)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"obs": np.zeros(2)}, "observation has the wrong length"),
        ({"obs": np.full(3, np.nan)}, "observation must be finite"),
        ({"reward": np.inf}, "reward"),
        ({"mask": np.ones(4)}, "mask has the wrong length"),
        ({"mask": np.zeros(3)}, "at least one"),
        ({"applied": 3}, "applied"),
    ],
)
def test_bad_input_is_refused(agent, bad, message):
    before, arguments = state(agent), {"obs": OBS, "reward": 0.0, "mask": np.ones(3), "applied": 0} | bad
    with pytest.raises(ValueError, match=message):
        compiled.step(compiled.handle(agent), *arguments.values())
    assert state(agent) == before


def test_a_tuple_a_column_and_a_reward_in_an_array_are_the_clean_form(agent):
    twin, handle = trained(), compiled.handle(agent)
    assert compiled.step(handle, tuple(OBS), np.ones(1)) == twin.step(OBS, 1.0)
    assert compiled.act(handle, OBS[:, None]) == twin.act(OBS)
    assert state(agent) == state(twin)


def test_a_handle_that_is_frozen_or_copied_still_reaches_its_agent():
    agent, twin = trained(), trained()
    handle = compiled.handle(agent)
    assert njit(lambda: compiled.step(handle, OBS, 1.0))() == twin.step(OBS, 1.0)
    for same in (handle.copy(), copy.deepcopy(handle), pickle.loads(pickle.dumps(handle))):
        assert compiled.step(same, OBS, 1.0) == twin.step(OBS, 1.0)
    assert state(agent) == state(twin)


def test_a_handle_keeps_its_agent_and_a_copy_that_outlives_it_is_refused():
    gc.collect()  # so that no other gate falls free meanwhile
    handle = compiled.handle(agent := trained())
    alive, stale, agent = weakref.ref(agent), handle.copy(), None
    compiled.step(stale, OBS, 1.0)
    del handle
    assert alive() is None
    heir = trained()
    assert compiled.handle(heir)[2] == stale[2]  # it has the same gate
    for handle in (stale, np.zeros(0, np.int64), stale[:3].copy(), *(stale ^ 1 << 40 * np.eye(4, dtype=int))):
        with pytest.raises(ValueError, match=r"handle\(agent\)|cache"):
            compiled.step(handle, OBS, 1.0)
    assert state(heir) == state(trained())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("torn", [False, True])
def test_a_forked_worker_needs_its_own_handle_and_a_whole_agent(agent, torn):
    handle = compiled.handle(agent).copy()
    compiled.step(handle, OBS, 1.0)
    gate.TABLE[handle[2], gate.TAKEN] += torn  # as if another thread were in a call
    if not (child := os.fork()):
        messages = []
        try:
            for step in (lambda: handle, lambda: compiled.handle(agent).copy()):
                try:
                    compiled.step(step(), OBS, 1.0)
                except ValueError as error:
                    messages.append(str(error))
            os._exit(
                len(messages) != 1 + torn or "another process" not in messages[0] or torn > ("forked" in messages[-1])
            )
        finally:
            os._exit(2)
    gate.TABLE[handle[2], gate.OVER] += torn
    assert os.waitpid(child, 0)[1] == 0


CACHED = """
import numba, threading
from oaktd_fast import Agent, compiled
@numba.njit(cache=True, nogil=True)
def loop(handle, steps):
    compiled.start(handle, 0.0)
    for _ in range(steps):
        compiled.step(handle, 0.0, 1.0)
loop(compiled.handle(agent := Agent(1, 2)), 1)
"""


@pytest.mark.slow
def test_a_cached_loop_runs_in_another_process_or_says_to_clear_the_cache(tmp_path, monkeypatch):
    (tmp_path / "cached.py").write_text(CACHED)
    monkeypatch.syspath_prepend(tmp_path)
    cached = importlib.import_module("cached")
    check = "from cached import *; print(agent.steps, sum(loop.stats.cache_hits.values()))"
    check += "; threading.Thread(target=loop, args=(compiled.handle(agent), 10**12), daemon=True).start()"  # at exit
    assert python("-c", check, cwd=tmp_path).stdout.split() == ["1", "1"]
    monkeypatch.setattr(compiled.agent, "STAMP", compiled.agent.STAMP + 1)  # as after a change of layout
    with pytest.raises(ValueError, match="clear Numba's cache"):
        cached.loop(compiled.handle(cached.agent), 1)


def test_compiled_code_rehearses_as_python_does(agent):
    first, second = (trained(50, Config(capacity=8, memory=30)) for _ in range(2))
    assert compiled.rehearse(compiled.handle(first), 40) == second.rehearse(40) == 40
    assert state(first) == state(second)
    for learner, updates, cause in ((agent, 1, "no memory"), (first, -1, "whole number")):
        with pytest.raises(ValueError, match=cause):
            compiled.rehearse(compiled.handle(learner), updates)


@njit
def hold(handle, loads):
    level, output, outputs = 0.0, np.zeros(2), []
    for t, load in enumerate(loads):
        if t == 300:
            compiled.reset(handle)
        first = compiled.regulate(handle, level, 1.0, load, (0.5, 0.5), output.copy(), output)
        level += 0.1 * (first + 0.5 * output[1] + load - level)
        outputs.append(output[1])
    return outputs


def test_a_compiled_loop_regulates_as_the_python_loop_does(agent):
    regulator, twin = (Regulator([0, 0], 2, 3, sensors=1) for _ in range(2))
    loads, level, output, outputs = np.random.default_rng(0).normal(0, 0.1, 600), 0.0, np.zeros(2), []
    for t, load in enumerate(loads):
        if t == 300:
            twin.reset()
        output = twin.step(level, 1.0, load, baseline=(0.5, 0.5), applied=output)
        level += 0.1 * (output[0] + 0.5 * output[1] + load - level)
        outputs.append(output[1])
    assert hold(compiled.handle(regulator), loads) == outputs
    for learner, bad, cause in [
        (regulator, np.full(1, np.nan), "sensors must be finite"),
        (Regulator([0, 0], 2, 3), loads, "as many as"),
        (Regulator([0, 0], 2, [3, 3], sensors=1), loads, "measured"),
        (Regulator(0, 2, 3, sensors=1), loads, "out must be"),
        (agent, loads, "handle of a Regulator"),
    ]:
        with pytest.raises(ValueError, match=cause):
            hold(compiled.handle(learner), bad)
    with pytest.raises(ValueError, match="handle of a Regulator"):
        compiled.step(compiled.handle(regulator), OBS, 1.0)
    assert state(regulator) == state(twin)
