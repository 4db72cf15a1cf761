"""Learners to store, and what must hold of whatever loads. For the tests of impossible fields and for `fuzz.py`."""

import numpy as np

from oaktd_fast import Agent, Config, Regulator, ValueAgent
from oaktd_fast.core.view import AgentView, View

READINGS = np.random.default_rng(0).normal(size=(300, 8))
LEARNERS = {
    "default": lambda: Agent(3, 3, Config(capacity=16)),
    "float64": lambda: Agent(3, 3, Config(capacity=16, dtype="float64", memory=8)),
    "paper": lambda: Agent(3, 3, Config.paper(capacity=16, dictionary="ald")),
    "value": lambda: ValueAgent(3, Config(capacity=16, features="kernel", update="tdc", dictionary="ald")),
    "regulator": lambda: Regulator(0, 1, 1, sensors=1),
}
EXPORTED = ("default", "float64", "regulator")


def observation(description, numbers):
    """One in the space that a header describes."""
    if "parts" in description:
        parts = [observation(part, numbers) for part in description["parts"]]
        return dict(zip(description["keys"], parts, strict=True)) if "keys" in description else tuple(parts)
    return np.resize(numbers, description["shape"]) if "shape" in description else np.array(description["start"])


def regulate(regulator, readings):
    """In closed loop with a lag."""
    plan, level, said = View(regulator).plan, 0.5, []
    for tick, row in enumerate(readings):
        measured, setpoint = np.full(plan.measurements, level + 0.001 * row[0]), 0.4 + 0.2 * (tick // 40 % 2)
        sensors, baseline = row[: plan.sensors] if plan.sensors else None, plan.low if tick % 8 == 7 else None
        said.append(regulator.step(measured, 0 * measured + setpoint, sensors, baseline=baseline))
        level += (np.ravel((said[-1] - plan.low) / (plan.high - plan.low))[0] - level) / 5
    return said


def exercise(learner, readings):
    """Use a learner for a while. Return every number that it gave."""
    if isinstance(learner, Regulator):
        return regulate(learner, readings)
    view = AgentView(learner)
    states = [observation(view.header["observation_space"], row) for row in readings]
    said = [learner.value(obs) for obs in states[:2]]
    for obs, after, row in zip(states, states[1:], readings[1:], strict=False):
        action = [view.actions.decode(int(row[1] > 0) % view.plan.actions)] if isinstance(learner, Agent) else []
        try:
            said.append(learner.update(obs, *action, row[0], after, False))
        except ValueError as error:
            assert "diverged" in str(error)
    if learner.config.memory:
        learner.rehearse(20)
    return [*said, learner.value(states[0])]


def used(name):
    exercise(learner := LEARNERS[name](), READINGS)
    return learner


def extremes(dtype):
    if dtype.kind == "i":
        return [0, 1, -1, 2**31 - 1, 2**61, 2**63 - 1, -(2**63)]
    info = np.finfo(dtype)
    sizes = [info.smallest_subnormal, 1e-30, 1e6, 1e18, 1e30, info.max, *[1e-100, 1e200] * (info.bits == 64)]
    return [0, *sizes, *(-size for size in sizes)]


def stays_sound(learner):
    """Whether it gives only finite numbers, and holds only such after that."""
    said = exercise(learner, 1.5 * READINGS[:12])
    return np.isfinite(said).all() and all(np.isfinite(array).all() for array in View(learner).saved().values())
