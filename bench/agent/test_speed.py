"""`pytest bench`: each kernel and call, by centres and sensors, beside the NumPy reference and the yardstick.

Each round of a kernel is CALLS calls from compiled code, and of the yardstick, its whole 50,000 steps.
"""

import ctypes
import dataclasses
import functools
import itertools

import naive
import numpy as np
import pytest
import yardstick
from numba import types

from oaktd_fast import Config
from oaktd_fast.cli import sizing
from oaktd_fast.kernels.agent import attention, features, td
from oaktd_fast.machine import jit
from oaktd_fast.machine.state import State, pointer_cast
from oaktd_fast.rules import default
from oaktd_fast.rules.default import RULE

CALLS = 1000
CENTERS = (64, 256, 1024, 4096)
sizes = pytest.mark.parametrize(("centers", "sensors"), list(itertools.product(CENTERS, (2, 4, 8, 16))))
pytestmark = pytest.mark.benchmark(max_time=0.2, disable_gc=True)
as_state = pointer_cast(State(RULE, "float32"))


def novelty_check(address, calls, _):
    s, novel = as_state(address), 0
    for _ in range(calls):
        features.measure(s, 2)
        novel += s.nearest > s.radius * s.radius
    return novel


def attention_update(address, calls, _):
    for _ in range(calls):
        attention.slow_update(as_state(address), 0, 1, -1.0, 0.99, 1.0)
    return calls


def value_evaluation(address, calls, _):
    s = as_state(address)
    for _ in range(calls):
        default.encode(s, 2)
        td.evaluate(s, s.theta, 2)
    return calls


@functools.cache
def compiled(function):
    entry = jit.compile_entry(function, types.int64(types.int64, types.int64, types.int64))
    return entry, ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)(entry.address)


def full_agent(centers, sensors):
    agent = sizing.full_agent(sensors, 3, Config(capacity=centers))
    assert len(agent.centers) == centers
    return agent


def endless(sensors):
    return itertools.cycle(sizing.readings(5000, sensors, seed=1))


@sizes
@pytest.mark.parametrize("kernel", [novelty_check, attention_update, value_evaluation])
def test_kernel(benchmark, kernel, centers, sensors):
    agent, benchmark.group = full_agent(centers, sensors), f"{kernel.__name__}, {CALLS} calls"
    agent.act(next(endless(sensors)))
    assert 0 <= benchmark(compiled(kernel)[1], agent._address, CALLS, 0) <= CALLS
    assert np.isfinite(agent.theta_bar).all()


@sizes
def test_act(benchmark, centers, sensors):
    agent, benchmark.group = full_agent(centers, sensors), "Agent.act"
    assert benchmark(agent.act, next(endless(sensors))) in range(3)


@sizes
def test_step(benchmark, centers, sensors):
    agent, rows, benchmark.group = full_agent(centers, sensors), endless(sensors), "Agent.step"
    assert benchmark(lambda: agent.step(next(rows), -1.0)) in range(3)


@pytest.mark.parametrize("centers", CENTERS[:3])
def test_numpy_reference_step(benchmark, centers):
    twin, rows = naive.Learner(4, 3, dataclasses.asdict(Config(capacity=centers)) | RULE.constants), endless(4)
    twin.start(next(rows))
    while len(twin.centers) < centers:
        twin.step(next(rows), -1.0)
    benchmark.group = "Agent.step"
    assert benchmark(lambda: twin.step(next(rows), -1.0)) in range(3)


@pytest.mark.parametrize("centers", CENTERS)
def test_yardstick(benchmark, centers):
    yardstick.program()
    benchmark.group = "yardstick, 50,000 steps"
    benchmark.extra_info["seconds a step"] = seconds = benchmark.pedantic(yardstick.seconds, (centers,), rounds=3)
    assert seconds > 0
