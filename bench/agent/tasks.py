"""Compiled plants for tuning, and a loop that trains and scores an agent on them with no Python in it.

CartPole, MountainCar, Acrobot and Pendulum follow Gymnasium's dynamics. The lander only resembles
LunarLander: it is one rigid body on two sprung feet. No reported figure comes from these.
"""

import math

import numpy as np
from numba import njit

from oaktd_fast import compiled

CART_POLE, MOUNTAIN_CAR, ACROBOT, PENDULUM, LANDER = range(5)
SENSORS = (4, 2, 6, 3, 8)
ACTIONS = (2, 3, 3, 3, 4)
TIME_LIMITS = (500, 200, 500, 200, 1000)
NO_NOISE, UNIFORM, NORMAL, MIXED, WALK = range(5)


@njit
def spread(size):
    return np.random.uniform(-size, size)


@njit
def cart_pole(x, action):
    sin, cos = math.sin(x[2]), math.cos(x[2])
    push = ((20.0 * action - 10.0) + 0.05 * x[3] ** 2 * sin) / 1.1
    turn = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
    x[0] += 0.02 * x[1]
    x[1] += 0.02 * (push - 0.05 * turn * cos / 1.1)
    x[2] += 0.02 * x[3]
    x[3] += 0.02 * turn
    return 1.0, abs(x[0]) > 2.4 or abs(x[2]) > math.radians(12)


@njit
def mountain_car(x, action):
    x[1] = min(max(x[1] + 0.001 * (action - 1) - 0.0025 * math.cos(3 * x[0]), -0.07), 0.07)
    x[0] = min(max(x[0] + x[1], -1.2), 0.6)
    if x[0] == -1.2:
        x[1] = max(x[1], 0.0)
    return -1.0, x[0] >= 0.5 and x[1] >= 0


@njit
def acrobot_rates(a, b, da, db, torque):
    sin, cos = math.sin(b), math.cos(b)
    upper, coupling, weight = 3.5 + cos, 1.25 + 0.5 * cos, 4.9 * math.sin(a + b)
    load = -0.5 * db * (db + 2 * da) * sin + 14.7 * math.sin(a) + weight
    ddb = (torque + coupling / upper * load - 0.5 * da * da * sin - weight) / (1.25 - coupling**2 / upper)
    return da, db, -(coupling * ddb + load) / upper, ddb


@njit
def acrobot(x, action):
    k = (0.0, 0.0, 0.0, 0.0)
    x[4:8] = 0.0
    for ahead, share in ((0.0, 1.0), (0.1, 2.0), (0.1, 2.0), (0.2, 1.0)):  # Runge-Kutta
        k = acrobot_rates(
            x[0] + ahead * k[0], x[1] + ahead * k[1], x[2] + ahead * k[2], x[3] + ahead * k[3], action - 1.0
        )
        for i in range(4):
            x[4 + i] += share * k[i] / 30
    for i, limit in enumerate((np.inf, np.inf, 4 * math.pi, 9 * math.pi)):
        x[i] = min(max(x[i] + x[4 + i], -limit), limit)
    done = -math.cos(x[0]) - math.cos(x[0] + x[1]) > 1
    return (0.0 if done else -1.0), done


@njit
def pendulum(x, action):
    torque = 2.0 * (action - 1)
    cost = ((x[0] + math.pi) % math.tau - math.pi) ** 2 + 0.1 * x[1] ** 2 + 0.001 * torque**2
    x[1] = min(max(x[1] + 0.05 * (15 * math.sin(x[0]) + 3 * torque), -8.0), 8.0)
    x[0] += 0.05 * x[1]
    return -cost, False


@njit
def lander_potential(x):
    distance, speed = math.hypot(x[0] / 10, x[1] / 6.667), math.hypot(x[2] / 5, x[3] / 7.5)
    return -100 * (distance + speed + abs(x[4])) + 10 * (x[6] + x[7])


@njit
def lander(x, action):
    """x: position, velocity, angle, spin, two contacts, steps at rest, and the slopes beside the pad."""
    before, sin, cos = lander_potential(x), math.sin(x[4]), math.cos(x[4])
    along, across, fuel = spread(1 / 30), spread(1 / 30), 0.0
    if action == 2:
        along, fuel = 2.62 * (4 / 30 + 2 * along), 0.3
        x[2] += -sin * along + 2.62 * cos * across
        x[3] += cos * along + 2.62 * sin * across
        x[5] += 1.5 * across
    elif action:
        push, fuel = 0.6 * (3 * across + 0.4 * (action - 2)), 0.03
        x[2] += cos * push / 4.96
        x[3] += sin * push / 4.96
        x[5] -= 0.41 * push * cos
    ground = x[9 + (x[0] > 0)] * min(max(abs(x[0]) - 2.2, 0.0), 2.0)
    for _ in range(2):
        x[3] -= 0.1
        for leg in range(2):
            arm = 0.67 * (2 * leg - 1)
            depth = ground - x[1] - arm * math.sin(x[4]) + 0.6 * (math.cos(x[4]) - 1)
            x[6 + leg] = depth > 0
            if depth > 0:
                lift = 0.01 * min(max(8000 * depth - 50 * (x[3] + arm * x[5]), 0.0), 70.0)
                grip = min(max(-1.0 * (x[2] + 0.6 * x[5]), -0.15 * lift), 0.15 * lift)
                x[2] += grip / 4.96
                x[3] += lift / 4.96
                x[5] += (arm * lift + 0.6 * grip) / 0.9
        x[0] += 0.01 * x[2]
        x[1] += 0.01 * x[3]
        x[4] += 0.01 * x[5]
    x[8] = x[8] + 1 if action == 0 and x[6] and x[7] and math.hypot(x[2], x[3]) < 0.1 else 0
    if abs(x[0]) >= 10 or x[1] - 0.57 * abs(sin) < ground - 0.27:
        return -100.0, True
    return (100.0, True) if x[8] >= 25 else (lander_potential(x) - before - fuel, False)


@njit
def reset(plant, x):
    x[:] = 0.0
    if plant == MOUNTAIN_CAR:
        x[0] = spread(0.1) - 0.5
    elif plant == PENDULUM:
        x[0], x[1] = spread(math.pi), spread(1.0)
    elif plant == LANDER:
        x[1], x[2], x[3], x[9], x[10] = 9.4, spread(4.0), spread(4.0), spread(0.5), spread(0.5)
        x[5] = -0.11 * x[2]
    else:
        for k in range(4):
            x[k] = spread(0.05 if plant == CART_POLE else 0.1)


@njit
def advance(plant, x, action):
    if plant == CART_POLE:
        return cart_pole(x, action)
    if plant == MOUNTAIN_CAR:
        return mountain_car(x, action)
    if plant == ACROBOT:
        return acrobot(x, action)
    return pendulum(x, action) if plant == PENDULUM else lander(x, action)


@njit
def observe(plant, noise, x, obs):
    """Fill `obs` with the plant's sensors, and any places after them with useless ones."""
    if plant == ACROBOT:
        values = (math.cos(x[0]), math.sin(x[0]), math.cos(x[1]), math.sin(x[1]), x[2], x[3], 0.0, 0.0)
    elif plant == PENDULUM:
        values = (math.cos(x[0]), math.sin(x[0]), x[1], 0.0, 0.0, 0.0, 0.0, 0.0)
    elif plant == LANDER:
        values = (x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7])
    else:
        values = (x[0], x[1], x[2], x[3], 0.0, 0.0, 0.0, 0.0)
    for k in range(len(obs)):
        if k < SENSORS[plant]:
            obs[k] = values[k]
        elif noise == WALK:
            obs[k] = 0.99 * obs[k] + np.random.normal()
        elif noise == UNIFORM or (noise == MIXED and k % 4 == 0):
            obs[k] = np.random.random()
        elif noise == NORMAL or k % 4 == 1:
            obs[k] = np.random.normal()
        else:
            obs[k] = np.random.standard_cauchy() if k % 4 == 2 else np.random.randint(2)


@njit
def run(agent, plant, noise, marks, episodes, seed):
    """Train, and return the mean greedy return after each number of steps in `marks`."""
    np.random.seed(seed)
    size = SENSORS[plant] + 4 * (noise != NO_NOISE)
    x, obs, trial_x, trial_obs = np.zeros(11), np.zeros(size), np.zeros(11), np.zeros(size)
    scores, age, action, step = np.zeros(len(marks)), 0, 0, 0
    for mark in range(len(marks)):
        while step < marks[mark]:
            if age == 0:
                reset(plant, x)
                observe(plant, noise, x, obs)
                action = compiled.start(agent, obs)
            reward, done = advance(plant, x, action)
            observe(plant, noise, x, obs)
            step, age = step + 1, age + 1
            if done or age == TIME_LIMITS[plant]:
                compiled.end(agent, obs, reward, done)
                age = 0
            else:
                action = compiled.step(agent, obs, reward)
        for _ in range(episodes):
            reset(plant, trial_x)
            for _ in range(TIME_LIMITS[plant]):
                observe(plant, noise, trial_x, trial_obs)
                reward, done = advance(plant, trial_x, compiled.act(agent, trial_obs))
                scores[mark] += reward / episodes
                if done:
                    break
    return scores
