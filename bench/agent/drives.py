"""Compiled copies of the two drives of `examples/motor.py`, for tuning. No reported figure comes from these."""

import math

import numpy as np
from numba import njit

from oaktd_fast import compiled

DC, PMSM = range(2)
SENSORS, ACTIONS = (6, 16), (4, 8)
LEARNING, GREEDY = range(2)
PHASES = np.exp(2j * np.pi / 3 * np.arange(3))
SWITCHES = np.array([[(state >> bit & 1) - 0.5 for bit in (2, 1, 0)] for state in range(8)])
BRIDGE = 420 * 2 / 3 * SWITCHES @ PHASES  # volts, in the stator's frame


@njit
def wander(plant, x, axis):
    """A reference is a random walk, whose pace changes now and then. x[4 + 3 axis:] has it, that pace and its time."""
    limit, at = 0.46 if plant == DC else 0.6, 4 + 3 * axis
    if x[at + 2] <= 0:
        x[at + 1], x[at + 2] = 10 ** np.random.uniform(-2 if plant == DC else -3, -1), np.random.uniform(500, 2000)
    x[at], x[at + 2] = min(max(x[at] + x[at + 1] * np.random.normal(), -limit), limit), x[at + 2] - 1


@njit
def reset(x):
    x[:] = 0.0
    x[4], x[7] = np.random.uniform(-0.46, 0.46), np.random.uniform(-0.6, 0.6)


@njit
def advance(plant, x, action):
    """The reward, and whether the drive trips. x starts with the currents, the angle and the last action."""
    x[3] = action
    if plant == DC:
        x[0] += (60 * (0, 1, -1, 0)[action] - 16.5 - 3.36 * x[0]) / 399
        cost = abs(x[0] - x[4]) / 2
    else:
        volts = BRIDGE[action] * np.exp(-1j * x[2])
        d, q = 400 * x[0], 400 * x[1]
        x[0] += (volts.real - 0.018 * d + 0.36 * q) / 14_800
        x[1] += (volts.imag - 0.018 * q - 0.111 * d - 19.8) / 48_000
        x[2] = (x[2] + 0.003 + math.pi) % math.tau - math.pi
        cost = (abs(x[0] - x[4]) + abs(x[1] - x[7])) / 4
        wander(plant, x, 1)
    wander(plant, x, 0)
    return (-10.0, True) if math.hypot(x[0], x[1]) > 1 else (-cost, False)


@njit
def observe(plant, x, obs):
    action = int(x[3])
    if plant == DC:
        obs[0], obs[1], obs[2], obs[3], obs[4], obs[5] = 0.25, 0.91 * x[0], x[0], (0, 1, -1, 0)[action], 1.0, x[4]
        return
    turn = np.exp(1j * x[2])
    current, volts = complex(x[0], x[1]) * turn, BRIDGE[action] / turn / 150
    for k in range(3):
        obs[2 + k], obs[7 + k] = (current / PHASES[k]).real, 2.8 * SWITCHES[action, k]
    obs[0], obs[1], obs[5], obs[6] = 0.239, x[1] * (0.74 - 3.72 * x[0]), x[0], x[1]
    obs[10], obs[11], obs[12], obs[13], obs[14], obs[15] = volts.real, volts.imag, x[2] / math.pi, 1.0, x[4], x[7]


@njit
def run(agent, plant, mode, steps, seed):
    """The mean cost, and the trips."""
    np.random.seed(seed)
    x, obs, cost, trips, tripped, action = np.zeros(10), np.zeros(SENSORS[plant]), 0.0, 0, True, 0
    for _ in range(steps):
        if tripped:
            reset(x)
            observe(plant, x, obs)
            action = compiled.act(agent, obs) if mode == GREEDY else compiled.start(agent, obs)
        reward, tripped = advance(plant, x, action)
        observe(plant, x, obs)
        cost, trips = cost - reward, trips + tripped
        if mode == GREEDY:
            action = compiled.act(agent, obs)
        elif tripped:
            compiled.end(agent, obs, reward, True)
        else:
            action = compiled.step(agent, obs, reward)
    return cost / steps, trips
