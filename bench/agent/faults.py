"""What a spell of faulty readings leaves behind, on compiled plants.

    python bench/agent/faults.py [--plants mass cart_pole] [--seeds 3]

An agent learns, meets a fault in its first sensor, and then has sound readings again. Each cell is its greedy cost some
steps later, as a multiple of that of a twin that met no fault: the worst of all seeds, and of rewards that are true or
that come from the faulty reading.
"""

import copy
import math
from typing import Literal

import numpy as np
import tasks
import tyro
from numba import njit

from oaktd_fast import Agent, Config, compiled

SHAPES = (
    *("code, far", "code, extreme", "code, near", "code, inside", "frozen", "noise, 50", "noise, 1", "noise, 0.2"),
    *(
        "heavy tails",
        "offset, 20",
        "offset, 0.7",
        "gain, 30",
        "reversed",
        "drift",
        "slow swell",
        "loose wire",
        "two codes",
    ),
)
PLANTS = ("mass", "room", "cart_pole", "mountain_car")
MASS, ROOM, CART_POLE, MOUNTAIN_CAR = range(4)
SIZES = (2, 3), (1, 2), (4, 2), (2, 3)  # sensors and actions
SPANS = 2.0, 2.0, 0.4, 1.7  # of the sensor that fails
MIDDLES = 0.0, 22.0, 0.0, -0.3
SOUND = -1


@njit
def misread(shape, x, first, t, length):
    """What the sensor shows, in spans from the middle of its range, `t` steps into the spell."""
    noise = np.random.normal()
    if shape < 5:
        return (30.0, -1e6, 1.2, -0.3, first)[shape]
    if shape < 9:
        return x + (50 * noise, noise, 0.2 * noise, np.random.standard_cauchy())[shape - 5]
    if shape < 15:
        return (x + 20, x + 0.7, 30 * x, -x, x + 20 * t / length, x + 20 * math.sin(math.pi * t / length))[shape - 9]
    if shape == 15:
        return x + 50 * noise * (t % 1500 < 200)
    return 30.0 if t < length // 2 else -0.3


@njit
def advance(plant, x, action, t):
    """The true reward, and whether the episode has terminated."""
    if plant == MASS:
        x[1] = 0.8 * x[1] + 0.04 * (action - 1) - 0.02 * x[0] + 0.002 * np.random.normal()
        x[0] = tasks.spread(1.0) if t % 150 == 149 else min(max(x[0] + 0.3 * x[1], -1.0), 1.0)
        return -abs(x[0] - 0.3), False
    if plant == ROOM:
        x[0] += 0.02 * (15 - x[0]) + 0.2 * action + 0.02 * np.random.normal()
        return -abs(x[0] - 22), False
    return tasks.cart_pole(x, action) if plant == CART_POLE else tasks.mountain_car(x, action)


@njit
def run(agent, plant, steps, seed, shape, misled, greedy):
    """The mean cost: the error, or for the other two plants the falls or the steps an episode."""
    np.random.seed(seed)
    x, size, limit = np.zeros(11), SIZES[plant][0], (steps, steps, 500, 200)[plant]
    obs, k, cost, episodes, age, action, first = np.zeros(size), 2 * (plant == CART_POLE), 0.0, 0, 0, 0, 0.0
    for t in range(steps):
        reward, done = 0.0, False
        if age:
            reward, done = advance(plant, x, action, t)
        elif plant > ROOM:
            tasks.reset(tasks.CART_POLE if plant == CART_POLE else tasks.MOUNTAIN_CAR, x)
        else:
            x[0] = MIDDLES[plant]
        obs[:] = x[:size]
        if plant == ROOM:
            obs[0] = round(16 * x[0]) / 16
        cost += done if plant == CART_POLE else -reward
        if shape != SOUND:
            place = (obs[k] - MIDDLES[plant]) / SPANS[plant]
            first = first if t else place
            obs[k] = MIDDLES[plant] + SPANS[plant] * misread(shape, place, first, t, steps)
            reward = -abs(obs[0] - (0.3, 22.0)[plant]) if misled else reward
        if greedy:
            action = compiled.act(agent, obs)
        elif not age:
            action = compiled.start(agent, obs)
        elif done or age == limit:
            compiled.end(agent, obs, reward, done)
        else:
            action = compiled.step(agent, obs, reward)
        episodes += not age
        age = 0 if done or age == limit else age + 1
    return 1 + cost / (steps / 500) if plant == CART_POLE else cost / (episodes if plant == MOUNTAIN_CAR else steps)


def costs(agent, plant, seed, shape, length, misled, marks):
    handle = compiled.handle(agent := copy.deepcopy(agent))
    run(handle, plant, length, seed + 1000, shape, misled, False)
    found = []
    for steps in np.diff([0, *marks]):
        run(handle, plant, steps, seed + steps, SOUND, False, False)
        found.append(run(handle, plant, 3000, 9, SOUND, False, True))
    return np.array(found)


def main(
    plants: tuple[Literal["mass", "room", "cart_pole", "mountain_car"], ...] = PLANTS,  # type: ignore[assignment]
    age: int = 100_000,
    lengths: tuple[int, ...] = (10, 300, 30_000),
    marks: tuple[int, ...] = (200, 20_000),
    seeds: int = 3,
    first_seed: int = 500,
):
    """`age` is the steps before the fault, and `marks` those after it."""
    for name in plants:
        plant, worst = PLANTS.index(name), np.zeros((len(SHAPES), len(lengths), len(marks)))
        for seed in range(first_seed, first_seed + seeds):
            agent = Agent(*SIZES[plant], Config(gamma=0.9) if plant <= ROOM else Config(), seed)
            run(compiled.handle(agent), plant, age, seed, SOUND, False, False)
            for j, length in enumerate(lengths):
                sound = costs(agent, plant, seed, SOUND, length, False, marks)
                for shape in range(len(SHAPES)):
                    for misled in (False, True)[: 1 + (plant <= ROOM)]:
                        ratios = costs(agent, plant, seed, shape, length, misled, marks) / sound
                        worst[shape, j] = np.maximum(worst[shape, j], ratios)
        print(f"{name}: spells of {lengths} steps, each scored {marks} steps later")
        for shape, rows in zip(SHAPES, worst, strict=True):
            print(f"  {shape:14}", " |".join("".join(f"{x:6.2f}" for x in row) for row in rows), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
