"""Small plants for Planner's tests."""

import types

import gymnasium as gym
import numpy as np

from oaktd_fast import Planner, evaluate, train


class Mass(gym.Env):
    """A damped mass on each axis, to be brought to rest at 0.3. Readings and rewards may be in other units."""

    def __init__(self, axes=1, gain=1.0, unit=1.0, offset=0.0, pay=1.0, noise=0.0, tick=1.0):
        self.axes, self.gain, self.unit, self.offset, self.pay, self.noise = axes, gain, unit, offset, pay, noise
        self.tick = tick
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2 * axes,), np.float64)
        self.action_space = gym.spaces.Box(-1, 3, (axes,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.speed, self.time = self.np_random.uniform(-1, 1, self.axes), np.zeros(self.axes), 0
        return self.observe(), {}

    def observe(self):
        state = np.concatenate([self.place, self.speed])
        return self.offset + self.unit * (state + self.noise * self.np_random.standard_normal(len(state)))

    def step(self, action):
        self.speed += self.tick * (0.1 * self.gain * (action - 1.0) - 0.1 * self.speed - 0.02 * self.place)
        self.place, self.time = self.place + 0.1 * self.tick * self.speed, self.time + 1
        return self.observe(), -self.pay * float(np.sum((self.place - 0.3) ** 2)), False, self.time == 60, {}


class Ledges(Mass):
    """After a few steps, being past 0.5 on the first axis wins, and past -0.5 loses."""

    def step(self, action):
        obs, reward, _, truncated, _ = super().step(action)
        ended = abs(self.place[0]) > 0.5 and self.time > 8
        return obs, reward + 100 * np.sign(self.place[0]) * ended, ended, truncated, {}


def new(env, seed=0, **settings):
    return Planner(env.observation_space, env.action_space, seed, **settings)


def trained(env, steps, seed=0, **settings):
    train(planner := new(env, seed, **settings), env, steps, seed)
    return planner


def fields(planner):
    """Copies of all its fields: numbers as Python's, and arrays in float64."""
    views = {name: planner._buffer[name] for name in planner._plan.rule.fields}
    return types.SimpleNamespace(**{n: v.astype(np.float64) if v.ndim else v.item() for n, v in views.items()})


def saved(planner):
    return {name: array.tobytes() for name, array in planner._buffer.snapshot()[0].items()}


def conduct(planner):
    """Its score now, and after it has gone on learning. This changes it."""
    said = {"learner": "Planner", "steps": planner.steps, "scores": [evaluate(planner, Mass(), 10, 0).mean()]}
    train(planner, Mass(), 300, 0)
    said["scores"].append(evaluate(planner, Mass(), 10, 0).mean())
    return said


def play(controller, env, steps, seed=1, spoil=lambda step, obs, reward: (obs, reward)):
    """The actions and the true rewards of anything that has start, step and end."""
    actions, rewards = [controller.start(env.reset(seed=seed)[0])], []
    for step in range(steps):
        obs, reward, terminated, truncated, _ = env.step(actions[-1])
        rewards.append(reward)
        if terminated or truncated:
            controller.end(*spoil(step, obs, reward), terminated)
            actions.append(controller.start(env.reset()[0]))
        else:
            actions.append(controller.step(*spoil(step, obs, reward)))
    return np.array(actions), np.array(rewards)
