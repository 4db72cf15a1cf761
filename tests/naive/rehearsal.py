"""The memory, and which of its transitions is rehearsed next."""

from types import SimpleNamespace

import numpy as np

from naive.rng import WORD, mix

RUN = 8


class Memory:
    """It keeps every transition, but only the last `size` are rehearsed."""

    def __init__(self, size):
        self.size, self.steps, self.run, self.rehearsed, self.carried = size, [], [], 0, None

    def clear(self):
        self.steps, self.run = [], []

    def add(self, old, action, reward, new, terminated, imitated):
        last = self.steps[-1] if self.steps else None
        follows = last and not last.terminated and np.array_equal(last.new.obs, old.obs)
        step = SimpleNamespace(old=old, action=action, reward=reward, new=new, terminated=terminated, imitated=imitated)
        step.policy, step.before = old.policy, last if follows else None
        self.steps += [step] * bool(self.size)

    def next(self, rng):
        """A transition, and the one that led to it if that is still held. A run is any RUN in a row, latest first."""
        held = range(max(len(self.steps) - self.size, 0), len(self.steps))
        if not self.run or self.run[-1] not in held:
            draw = mix((rng + mix(self.rehearsed)) % WORD) >> 33
            last = held[0] + draw % (len(held) + RUN - 1)
            self.run, self.carried = [t for t in range(last - RUN + 1, last + 1) if t in held], None
        number = self.run.pop()
        return self.steps[number], self.steps[number].before if number - 1 in held else None


def rehearsal_step(phi, fixed, taken, policy, advantage):
    """(1 + advantage (1[b = a] - μ(b))) φ / ‖φ‖², and half as much again on the additive features"""
    boost = np.where(np.arange(len(phi)) < fixed, 1.5, 1)
    return np.outer(1 + advantage * (taken - policy), boost * phi) / (phi @ phi + 1e-6)
