"""Small plants that meet a fault, for the tests and `bench/agent/robustness.py`. Each error is the plant's true one."""

import copy
import random

import numpy as np
from gymnasium.spaces import Box

from oaktd_fast import Agent, Config


def hold_mass(agent, steps, seed, scale=1.0, offset=0.0, fault=None, push=0.04):
    """Hold a damped mass at 0.3, which is knocked elsewhere every 200 steps. Return the last half's mean error.

    The plain rewards have a standard deviation of about 0.2. With a `fault`, the place shows as
    fault(place, share of the steps, rng), and the reward comes from that.
    """
    rng, place, speed, total = random.Random(seed), 0.0, 0.0, 0.0
    action = agent.start((place, speed))
    for step in range(steps):
        speed = 0.8 * speed + push * (action - 1) - 0.01 * place + rng.gauss(0, 0.002)
        place = min(max(place + 0.3 * speed, -1.0), 1.0) if step % 200 else rng.uniform(-1, 1)
        shown = fault(place, step / steps, rng) if fault else place
        action = agent.step((shown, speed), offset - scale * abs(shown - 0.3))
        total += abs(place - 0.3) * (2 * step >= steps)
    return 2 * total / steps


def heat_room(agent, steps, seed, code=None, faulty=0, grain=1 / 16):
    """Hold a room at 22 °C with a probe that shows `code` for its first `faulty` steps. Return the mean error."""
    rng, room, total = random.Random(seed), 22.0, 0.0
    on = agent.start([room])
    for step in range(steps):
        room += 0.02 * (15 - room) + 0.2 * on + rng.gauss(0, 0.02)
        shown = code if step < faulty else round(room / grain) * grain
        on = agent.step([shown], -abs(shown - 22))
        total += abs(room - 22)
    return total / steps


def frozen(agent):
    """A copy that follows the greedy policy and learns nothing."""
    agent = copy.deepcopy(agent)
    agent.learning = agent.exploring = False
    return agent


def run_pump(agent, steps, seed, reading, period=3000, spell=300):
    """Hold a tank at 0.5, but at -0.5 while a pump runs, which a quiet sensor shows as `reading(rng)`.

    Return the mean error of the last 300 steps.
    """
    rng, level, errors = random.Random(seed), 0.0, []
    action = agent.start((level, 0.0))
    for step in range(steps):
        pumping = step % period >= period - spell
        level = 0.9 * level + 0.1 * (action - 1) + rng.uniform(-0.02, 0.02)
        errors.append(abs(level - (-0.5 if pumping else 0.5)))
        action = agent.step((level, reading(rng) if pumping else rng.gauss(0, 0.001)), -errors[-1])
    return np.mean(errors[-300:])


def heater(control, steps, seed):
    """A heater with two lags, of 17 and 140 steps, and a coarse probe. Return its readings and the power given."""
    rng, core, probe, rows = random.Random(seed), 21.0, 21.0, []
    for step in range(steps):
        shown = round(3 * rng.gauss(probe, 0.04)) / 3
        rows.append((shown, control(step, shown)))
        core += (21 + 0.6 * rows[-1][1] - core) / 17
        probe += (core - probe) / 140
    return np.array(rows).T


def hand_over(seed, exploring, steps=1200, rehearse=0):
    """Copy a proportional controller from one warm-up, then warm up to 50 °C in its place. Return the readings."""
    setpoint = np.where(np.arange(400) < 100, 20, 50)
    shown, power = heater(lambda step, shown: min(max(4 * (setpoint[step] - shown), 0), 100), 400, seed)
    obs = np.column_stack([shown, setpoint - shown])
    agent = Agent(2, Box(0, 100, (1,)), Config(memory=10_000 if rehearse else 0), seed)
    agent.learn_from(obs[:-1], power[:-1], -abs(obs[1:, 1]), obs[1:], imitate=True)
    agent.exploring = exploring

    def control(step, shown):
        if rehearse:
            agent.rehearse(rehearse)
        obs = shown, 50 - shown
        return float((agent.step(obs, -abs(obs[1])) if step else agent.start(obs))[0])

    return heater(control, steps, seed)[0]
