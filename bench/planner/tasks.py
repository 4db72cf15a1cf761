"""The planner's tasks: Gymnasium's, two whose horizon is too short, and wrappers that spoil the sensors."""

import functools
import math

import gymnasium as gym
import numpy as np

FIRST_SEED, TEST_SEED = 5000, 9000  # tuning used only seeds under 1,000
# For each task: the steps to learn in, the return to reach, and the episodes in a score.
FIVE = {
    "Pendulum-v1": (1_000, -165, 50),
    "InvertedPendulum-v5": (1_000, 990, 3),
    "InvertedDoublePendulum-v5": (2_000, 9_100, 3),
    "MountainCarContinuous-v0": (2_000, 90, 10),
    "Reacher-v5": (10_000, -5, 50),
}
FAR_SIGHTED = {"SwingUp": (5_000, 400, 5), "Goal": (10_000, -100, 10), "LunarLanderContinuous-v3": (50_000, 200, 20)}


class SwingUp(gym.Env):
    """CartPole-v1's cart and pole, with a continuous force, starting from hanging. Leaving the track ends it.

    A step earns (1 + cos(angle)) / 2. An episode has 500 steps of 0.02 s, so a return over 400 means balancing.
    """

    observation_space = gym.spaces.Box(-np.inf, np.inf, (5,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = (self.np_random.uniform(-0.05, 0.05, 4) + np.array([0, 0, math.pi, 0])).tolist()
        return self._observe(), {}

    def _observe(self):
        x, speed, angle, spin = self.state
        return np.array([x, speed, math.cos(angle), math.sin(angle), spin])

    def step(self, action):
        x, speed, angle, spin = self.state
        cos, sin = math.cos(angle), math.sin(angle)
        push = (10 * float(action[0]) + 0.05 * spin * spin * sin) / 1.1
        turn = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos * cos / 1.1))
        speed, spin = speed + 0.02 * (push - 0.05 * turn * cos / 1.1), spin + 0.02 * turn
        self.state = x + 0.02 * speed, speed, angle + 0.02 * spin, spin
        return self._observe(), (1 + math.cos(self.state[2])) / 2, abs(self.state[0]) > 2.4, False, {}


class Goal(gym.Env):
    """A damped mass in the box from -1 to 1. Each step costs 1, until it is within 0.15 of (0.5, 0.4).

    It starts at rest near (-0.6, -0.6), about 40 steps from the goal. Never arriving gives -300.
    """

    observation_space = gym.spaces.Box(-1, 1, (4,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = [*self.np_random.uniform(-0.8, -0.4, 2).tolist(), 0.0, 0.0]
        return np.array(self.state), {}

    def step(self, action):
        state = self.state
        for axis, force in enumerate(action.tolist()):
            speed = 0.9 * state[2 + axis] + 0.1 * force
            place = state[axis] + 0.033 * speed
            state[axis], state[2 + axis] = (place, speed) if abs(place) < 1 else (math.copysign(1, place), 0.0)
        return np.array(state), -1.0, math.hypot(state[0] - 0.5, state[1] - 0.4) < 0.15, False, {}


OURS = {"SwingUp": (SwingUp, 500), "Goal": (Goal, 300)}


def protocol(name):
    """A task with useless sensors gets five times the steps."""
    name, _, useless = name.partition("+")
    steps, target, episodes = (FIVE | FAR_SIGHTED)[name]
    return steps * (5 if useless else 1), target, episodes


def plain(name):
    """NAME+2 has two more sensors, which are pure noise."""
    if "+" in name:
        name, count = name.split("+")
        env = plain(name)
        space = gym.spaces.Box(-np.inf, np.inf, (env.observation_space.shape[0] + int(count),), np.float64)
        rng = np.random.default_rng(0)
        return gym.wrappers.TransformObservation(env, lambda obs: np.append(obs, rng.uniform(size=int(count))), space)
    if name in OURS:
        return gym.wrappers.TimeLimit(OURS[name][0](), OURS[name][1])
    return gym.make(name, disable_env_checker=True)


@functools.cache
def spreads(name):
    """The standard deviation of each sensor over 3,000 random steps."""
    env, seen = plain(name), []
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(3000):
        obs, _, terminated, truncated, _ = env.step(env.action_space.sample())
        seen.append(obs)
        if terminated or truncated:
            env.reset()
    return np.std(seen, axis=0)


def make(name, noise=0.0, seed=0):
    """The task, with Gaussian noise of this share of each sensor's spread."""
    if not noise:
        return plain(name)
    env, size, rng = plain(name), noise * spreads(name), np.random.default_rng(seed)
    return gym.wrappers.TransformObservation(env, lambda obs: obs + size * rng.standard_normal(len(size)), None)
