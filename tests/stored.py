"""The plant that the stored samples in tests/data learnt on, and what is recorded of each.

The samples' recorded answers rest on this file, so add to it but change nothing. It uses only
public names, and so runs under every release.
"""

import hashlib
import importlib
import pkgutil
import random

import numpy as np
from gymnasium import spaces

from oaktd_fast import Config, Regulator, rules
from oaktd_fast.config import settings_of
from oaktd_fast.core import planner_settings
from oaktd_fast.core.view import View

SPACES = {
    "plain": (spaces.Box(-np.inf, np.inf, (3,), np.float64), spaces.Discrete(3)),
    "dict": (
        spaces.Dict({"gear": spaces.Discrete(2, start=1), "où": spaces.Box(-9, 9, (1, 2), np.float64)}),
        spaces.Box(-2, 2, (1,)),
    ),
    "tuple": (
        spaces.Tuple([spaces.Box(-9, 9, (2,), np.float64), spaces.MultiDiscrete([2, 3])]),
        spaces.MultiDiscrete([3, 2]),
    ),
    "bounded": (spaces.Box(np.array([-1, 10, 0]), np.array([1, 30, 1]), dtype=np.float64), spaces.Discrete(3, start=5)),
}
WINDOWS, WINDOW = 4, 250


class Cart:
    """A cart on a rail, to be held at `goal`. Its second sensor has other units, and its third is noise."""

    def __init__(self, space, seed, goal=0.3):
        self.space, self.random, self.goal = space, random.Random(seed).random, goal
        self.jump()

    def jump(self):
        self.x = 2 * self.random() - 1
        return self.read()

    def read(self):
        x, other, noise = self.x, 20 + 5 * self.x + self.random(), self.random()
        if self.space == "dict":
            return {"gear": 1 + (x > 0), "où": np.array([[x, noise]])}
        if self.space == "tuple":
            return np.array([x, noise]), np.array([x > 0, int(3 * noise)])
        return np.array([x, other, noise])

    def action(self, push):
        forms = {"dict": np.float32([2 * push]), "tuple": np.array([push + 1, 0]), "bounded": push + 6}
        return forms.get(self.space, push + 1)

    def push(self, action):
        first = float(np.ravel(action)[0])
        return {"dict": first / 2, "bounded": first - 6}.get(self.space, first - 1)

    def step(self, action):
        self.x = min(max(self.x + 0.2 * self.push(action) + 0.1 * (self.random() - 0.5), -1), 1)
        return self.read(), 0.5 - abs(self.x - self.goal)


def probes(space):
    cart = Cart(space, 1)
    return [cart.jump() for _ in range(12)]


def control(learner, cart, steps):
    """Run in closed loop, in episodes of 20 steps. It stops with an action pending."""
    for step in range(steps):
        if step % 20 == 0:
            action = learner.start(cart.jump())
        action = learner.step(*cart.step(action))


def miss(learner, space):
    """The greedy policy's mean distance from the goal. Standing still has 0.55."""
    cart, distances = Cart(space, 2), []
    for _ in range(15):
        obs = cart.jump()
        for _ in range(10):
            obs, reward = cart.step(learner.act(obs))
            distances.append(0.5 - reward)
    return float(np.mean(distances))


def watch(learner, cart, steps):
    """Learn from random pushes. Return the TD errors."""
    errors = []
    for step in range(steps):
        if step % 20 == 0:
            obs = cart.jump()
        action = cart.action(int(3 * cart.random()) - 1)
        after, reward = cart.step(action)
        given = (action, reward) if hasattr(learner, "imitating") else (reward,)
        errors.append(learner.update(obs, *given, after, False, step % 20 == 19))
        obs = after
    return errors


def answers(learner, space):
    """What a learner says, without changing it."""
    said = {"steps": learner.steps, "values": [learner.value(obs) for obs in probes(space)]}
    if hasattr(learner, "imitating"):
        said["q_values"] = [learner.q_values(obs).tolist() for obs in probes(space)]
        said["actions"] = [np.asarray(learner.act(obs)).tolist() for obs in probes(space)]
    return said


def going_on(load, space):
    """How what `load()` gives goes on learning: from a fixed log, and then, loaded again, in closed loop."""
    learner, cart = load(), Cart(space, 3)
    errors = np.array(watch(learner, cart, WINDOWS * WINDOW))
    record = {
        "first_errors": errors[:5].tolist(),
        "mean_errors": np.abs(errors).reshape(WINDOWS, WINDOW).mean(axis=1).tolist(),
        "later_values": answers(learner, space)["values"],
    }
    if hasattr(learner, "imitating"):
        learner = load()
        record["misses"] = [miss(learner, space)]
        for _ in range(WINDOWS):
            control(learner, cart, WINDOW)
            record["misses"].append(miss(learner, space))
    return record


class Tanks:
    """Coupled tanks, a level and a valve from 0 to 100 for each, with a metered inflow if `metered`."""

    def __init__(self, count, metered, seed):
        self.random, self.metered, self.tick = random.Random(seed).random, metered, 0
        self.level, self.flow = np.full(count, 30.0), np.full(count, 30.0)

    def readings(self):
        """The arguments of a regulator's step."""
        self.inflow = 2.0 * (self.tick // 70 % 2)
        setpoint = 30.0 + 10 * ((self.tick // 50 + np.arange(len(self.level))) % 3)
        measured = self.level + [0.1 * (self.random() - 0.5) for _ in self.level]
        return measured, setpoint, [self.inflow] if self.metered else None

    def step(self, valves):
        self.flow += (valves - self.flow) / 3
        self.level += (0.8 * self.flow + 0.2 * self.flow[::-1] + self.inflow - self.level) / 10
        self.tick += 1


def regulate(step, tanks, ticks):
    """Run `step(measured, setpoint, sensors)` in closed loop. Return its outputs, and each tick's squared error."""
    outputs, errors = [], []
    for _ in range(ticks):
        readings = tanks.readings()
        outputs.append(np.ravel(step(*readings)).tolist())
        tanks.step(np.array(outputs[-1]))
        errors.append(float(np.sum((tanks.level - readings[1]) ** 2)))
    return outputs, errors


def conduct(load, plant):
    """What the regulator that `load()` gives puts out with learning off, and its errors as it goes on learning."""
    held, learning = load(), load()
    held.learning = False
    held.reset()
    learning.reset()
    errors = regulate(learning.step, Tanks(*plant, 3), WINDOWS * WINDOW)[1]
    return {
        "steps": held.steps,
        "outputs": regulate(held.step, Tanks(*plant, 2), 80)[0],
        "errors": np.reshape(errors, (WINDOWS, WINDOW)).mean(axis=1).tolist(),
    }


def schema():
    """The kind and shape of each array that each rule stores today, and the names of the settings."""
    modules = (
        importlib.import_module(f"{rules.__name__}.{info.name}") for info in pkgutil.iter_modules(rules.__path__)
    )
    arrays = {}
    for rule in (module.RULE for module in modules if hasattr(module, "RULE")):
        arrays[rule.name] = {}
        for name in rule.saved:
            field = rule.fields[name]
            kind = {"wide": "wide", "real": "real", "short": "real"}.get(field.kind, "int")
            arrays[rule.name][name] = [kind, *((field.kept, *field.shape[1:]) if field.kept else field.shape)]
    settings = {config.rule: sorted(settings_of(config)) for config in (Config(), Config.paper())}
    settings["planner"] = sorted(planner_settings.NAMES)
    return {"arrays": arrays, "settings": settings | {"regulator": sorted(View(Regulator(0, 1, 1)).header["settings"])}}


def digest(data, version):
    """Of all the samples of a version."""
    folders = ["checkpoints-v1", "dumps-v1"] * (version == 1) + [f"release-{version}"]
    files = (path.read_bytes() for folder in folders for path in sorted((data / folder).iterdir()))
    return hashlib.sha256(b"".join(file.replace(b"\r\n", b"\n") for file in files)).hexdigest()[:16]
