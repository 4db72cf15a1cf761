"""Current control of gym-electric-motor's drives, beside a hysteresis controller. Needs the `plants` extra.

Scores are per 1,000 steps with resets. A trip ends an episode at a cost of 10, so episode returns
would favour tripping at once.
"""

import warnings

import gym_electric_motor
import gymnasium
import numpy as np
import tyro

from oaktd_fast import Agent, Config, train

DC, PMSM = "Finite-CC-PermExDc-v0", "Finite-CC-PMSM-v0"
# The voltage of each of the three-phase bridge's eight switch states, in the stator's frame.
BRIDGE = np.array([[(state >> bit) & 1 for bit in (2, 1, 0)] for state in range(8)]) @ np.exp(
    2j * np.pi / 3 * np.arange(3)
)


class Repeatable(gymnasium.Wrapper):
    """A motor that is reset with no seed takes a new one from the system. Draw it from the last one instead."""

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.seeds = np.random.default_rng(seed)
        return super().reset(seed=int(self.seeds.integers(2**31)) if seed is None else seed, options=options)


def make(name):
    warnings.filterwarnings("ignore", module="gymnasium")  # these environments overstep their declared bounds
    return Repeatable(gym_electric_motor.make(name, visualization=()))


def hysteresis(obs):
    state, reference = obs
    error = reference[0] - state[2]
    return 1 if error > 0.03 else 2 if error < -0.12 else 0


def nearest_vector(obs):
    """For the PMSM: the switch state whose voltage points most nearly along the current's error."""
    state, reference = obs
    error = complex(reference[0] - state[5], reference[1] - state[6]) * np.exp(1j * np.pi * state[12])
    return int((BRIDGE * error.conjugate()).real.argmax())


def score(controller, env, steps, seed):
    """The reward per 1,000 steps, and the number of trips."""
    obs, total, trips = env.reset(seed=seed)[0], 0.0, 0
    for _ in range(steps):
        obs, reward, tripped, _, _ = env.step(controller(obs))
        total, trips = total + reward, trips + tripped
        if tripped:
            obs = env.reset()[0]
    return 1000 * total / steps, trips


def main(env_id: str = DC, steps: int = 50_000, test_steps: int = 10_000, seeds: int = 5):
    """Also try --env-id Finite-CC-PMSM-v0."""
    env, classical = make(env_id), {DC: hysteresis, PMSM: nearest_vector}[env_id]
    print("seed  controller  reward  trips")
    for seed in range(500, 500 + seeds):
        agent = Agent(env.observation_space, env.action_space, Config(gamma=0.9), seed)
        train(agent, env, steps, seed)
        for name, controller in (("classical", classical), ("learnt", agent.act)):
            reward, trips = score(controller, env, test_steps, seed + 1000)
            print(f"{seed:4}  {name:10} {reward:7.1f} {trips:6}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
