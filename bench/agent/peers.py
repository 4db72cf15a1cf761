"""The learners that `compare.py` runs. Each records the seconds that it spends on every step.

Each imports its library only when it is made, so that start-up and memory are its own.
"""

import dataclasses
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np

clock = time.perf_counter

# Tiles need bounds, and CartPole's velocities declare none.
BOUNDS = {
    "CartPole-v1": ([-2.4, -3, -0.21, -3.5], [2.4, 3, 0.21, 3.5]),
    "MountainCar-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "Acrobot-v1": ([-1, -1, -1, -1, -12.6, -28.3], [1, 1, 1, 1, 12.6, 28.3]),
}
# The best of a grid for each task, on seeds that are not reported: `compare.py --tune-swiftsarsa`.
SWIFT_SARSA = {
    "CartPole-v1": {"across": 4, "alpha": 0.004, "epsilon": 0.02},
    "MountainCar-v0": {"across": 8, "alpha": 0.02, "epsilon": 0.0},
    "Acrobot-v1": {"across": 2, "alpha": 0.02, "epsilon": 0.0},
}
# RL Zoo's settings for each task, with the steps that it trains for.
DQN_NAMES = (
    *("learning_rate", "batch_size", "buffer_size", "learning_starts", "gamma", "target_update_interval"),
    *("train_freq", "gradient_steps", "exploration_fraction", "exploration_final_eps"),
)
DQN_SETTINGS = {
    "CartPole-v1": ((2.3e-3, 64, 100_000, 1000, 0.99, 10, 256, 128, 0.16, 0.04), 50_000),
    "MountainCar-v0": ((4e-3, 128, 10_000, 1000, 0.98, 600, 16, 8, 0.2, 0.07), 120_000),
    "Acrobot-v1": ((6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1), 100_000),
}


class Online:
    """Drives a learner that has start, step, end and act."""

    def __init__(self, env, seed, learner):
        self.env, self.learner, self.act, self.times = env, learner, learner.act, []
        self.action = learner.start(env.reset(seed=seed)[0])

    def learn(self, steps):
        env, learner, action = self.env, self.learner, self.action
        for _ in range(steps):
            obs, reward, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                learner.end(obs, reward, terminated)
                action = learner.start(env.reset()[0])
            else:
                start = clock()
                action = learner.step(obs, reward)
                self.times.append(clock() - start)
        self.action = action


def oaktd(env, seed, **settings):
    from oaktd_fast import Agent, Config

    return Online(env, seed, Agent(env.observation_space, env.action_space, Config(**settings), seed))


def reference(env, seed):
    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    import naive

    from oaktd_fast import Config
    from oaktd_fast.rules.default import RULE

    settings = dataclasses.asdict(Config()) | RULE.constants
    return Online(env, seed, naive.Learner(env.observation_space.shape[0], int(env.action_space.n), settings, seed))


class SwiftSarsa:
    """swiftsarsa on 16 tilings, made in NumPy. `own_times` covers the library's two calls alone."""

    def __init__(self, env, seed, across, alpha, epsilon):
        import swiftsarsa

        low, high = map(np.array, BOUNDS[env.spec.id])
        tilings, sensors = np.arange(16), np.arange(len(low))
        self.low, self.scale, self.across = low, across / (high - low), across
        self.offsets = np.outer(tilings, 2 * sensors + 1) % 16 / 16
        self.strides, self.firsts = (across + 1) ** sensors, tilings * (across + 1) ** len(low)
        self.actions, self.epsilon, self.rng = int(env.action_space.n), epsilon, np.random.default_rng(seed)
        size = 16 * (across + 1) ** len(low)
        self.core = swiftsarsa.SwiftSarsaBinaryFeatures(size, self.actions, 0.9, alpha, 1e-3, 0.5, 0.999, 1e-3, 1e-8)
        self.own_times, self.gamma, self.owed = [], 0.99, (0.0, 0.0)

    def tiles(self, obs):
        cells = (np.clip((obs - self.low) * self.scale, 0, self.across) + self.offsets).astype(int)
        return (cells @ self.strides + self.firsts).tolist()

    def act(self, obs):
        return int(np.argmax(self.core.get_action_values(self.tiles(obs))))

    def step(self, obs, reward, discount=None):
        tiles, random = self.tiles(obs), self.rng.integers(self.actions) if self.rng.random() < self.epsilon else None
        start = clock()
        values = self.core.get_action_values(tiles)
        action = values.index(max(values)) if random is None else int(random)
        self.core.learn(tiles, reward, self.gamma if discount is None else discount, action)
        self.own_times.append(clock() - start)
        return action

    def end(self, obs, reward, terminated):
        """The library has no episodes: the next first step, with a discount of 0, closes this one."""
        rest = 0.0 if terminated else self.gamma * max(self.core.get_action_values(self.tiles(obs)))
        self.owed = reward + rest, 0.0

    def start(self, obs):
        return self.step(obs, *self.owed)


def swift_sarsa(env, seed, **settings):
    return Online(env, seed, SwiftSarsa(env, seed, **(settings or SWIFT_SARSA[env.spec.id])))


class Stopwatch(gymnasium.Wrapper):
    """Records the time from the end of each call to the next step: all that the learner does."""

    def __init__(self, env):
        super().__init__(env)
        self.times, self.left = [], None

    def step(self, action):
        if self.left is not None:
            self.times.append(clock() - self.left)
        result = self.env.step(action)
        self.left = None if result[2] or result[3] else clock()
        return result


class Dqn:
    def __init__(self, env, seed):
        import stable_baselines3
        import torch

        torch.set_num_threads(1)
        values, self.planned = DQN_SETTINGS[env.spec.id]
        self.watch, settings = Stopwatch(env), dict(zip(DQN_NAMES, values, strict=True))
        self.model = stable_baselines3.DQN(
            "MlpPolicy", self.watch, policy_kwargs={"net_arch": [256, 256]}, seed=seed, device="cpu", **settings
        )
        self.times, self.done, self.schedule = self.watch.times, 0, self.model.exploration_schedule

    def learn(self, steps):
        # SB3 would restart the fall of epsilon with each call, so tie it to the planned length.
        self.model.exploration_schedule = lambda _: self.schedule(1 - self.model.num_timesteps / self.planned)
        self.done, self.watch.left = self.done + steps, None
        self.model.learn(self.done - self.model.num_timesteps, reset_num_timesteps=False)

    def act(self, obs):
        return int(self.model.predict(obs, deterministic=True)[0])


PEERS = {
    "OAKTD": oaktd,
    "our tile coding": lambda env, seed: oaktd(env, seed, features="tiles", tiles=2 if "Acrobot" in env.spec.id else 8),
    "swiftsarsa": swift_sarsa,
    "DQN": Dqn,
    "NumPy reference": reference,
}
