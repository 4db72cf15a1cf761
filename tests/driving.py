"""Small plants, and ways to drive and compare agents, that tests share."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np

from oaktd_fast import Agent, Config

ROOT = Path(__file__).parents[1]
OBS = np.array([0.25, -0.5, 0.75])


def drive(agent, steps, seed):
    """Go on from a pending action, with random readings and rewards that depend on the actions."""
    rng, actions = np.random.default_rng(seed), [0]
    for _ in range(steps):
        obs = rng.uniform(-1, 1, 3)
        actions.append(agent.step(obs, float(obs[actions[-1]])))
    return actions[1:]


def trained(steps=300, config=None, seed=0):
    agent = Agent(3, 3, config or Config(capacity=16), seed)
    agent.start(OBS)
    drive(agent, steps, seed)
    return agent


def state(agent):
    """A digest of each field that the agent carries from one call to the next."""
    views = agent._buffer.saved()
    return {name: hashlib.sha256(view.tobytes()).hexdigest()[:12] for name, view in views.items()}


def environment(**changes):
    """The variables for a child process, which can then import this module. None removes one."""
    path = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    variables = {**os.environ, "PYTHONPATH": path, **changes}
    return {name: str(value) for name, value in variables.items() if value is not None}


def python(*arguments, env=None, **options):
    """Run Python, which must succeed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=env or environment(), capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done


class Scripted(gymnasium.Env):
    """Pays `reward` a step and terminates after `length` steps. `on_step(total)` runs within each."""

    def __init__(self, length=None, reward=-1.0, mask=None, on_step=None, observation_space=None):
        self.observation_space = observation_space or gymnasium.spaces.Box(-1, 1, (3,))
        self.action_space = gymnasium.spaces.Discrete(3)
        self.length, self.reward, self.on_step = length, reward, on_step
        self.info = {} if mask is None else {"action_mask": np.array(mask, np.int8)}
        self.actions, self.seeds = [], []

    def _read(self):
        return self.np_random.uniform(-1, 1, 3).astype(np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seeds.append(seed)
        self.age = 0
        return self._read(), self.info

    def step(self, action):
        self.actions.append(action)
        self.age += 1
        if self.on_step:
            self.on_step(len(self.actions))
        return self._read(), self.reward, self.age == self.length, False, self.info
