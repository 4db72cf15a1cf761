"""Plants whose constants are drawn at random, in the form of `plants.py`, each with a PID searched for it."""

import math

import loops
import numpy as np
import plants
from numba import njit

KINDS = LAGS, INTEGRATING, RINGING, INVERSE, COUPLED, SLOW = range(6)
NAMES = "two lags", "integrating", "ringing", "inverse response", "coupled pair", "slow"
ROW = 4  # the entry of the state that says which plant this is


@njit
def respond(constants, x, u, load, y):
    kind, gain, slow, quick, delay, bend, upset, shape = constants
    drive = gain * math.expm1(bend * (plants.delayed(x, u[0], int(delay)) - 0.5)) / bend + upset * abs(gain) * load
    first, second = -math.expm1(-1 / slow), -math.expm1(-1 / quick)
    if kind == INTEGRATING:
        x[0] += second * (drive - x[0])
        x[1] += x[0] / slow
    elif kind == RINGING:
        for _ in range(8):
            x[0] += ((drive - x[1]) / slow - 2 * shape * x[0]) / slow / 8
            x[1] += x[0] / 8
    else:
        if kind == COUPLED:
            x[2] += 0.6 * first * (gain * (u[1] - 0.5) + shape * drive - x[2])
            y[1] = 0.5 + x[2]
            drive += (shape - 0.45) * gain * (u[1] - 0.5)
        x[0] += first * (drive - x[0])
        x[1] += (first if kind == INVERSE else second) * (x[0] - x[1])
    y[0] = 0.5 + x[1] - (shape * (x[0] - x[1]) if kind == INVERSE else 0.0)


def draw(kind, rng):
    """A plant's constants, and its other settings."""

    def spread(low, high):
        return low * (high / low) ** rng.random()

    gain = spread(0.9, 3 if kind == RINGING else 6) * rng.choice([1, 1, -1])
    slow = spread(*[(2, 80), (20, 200), (2, 20), (4, 30), (2, 80), (100, 400)][kind])
    quick = spread(0.5, 20) if kind == INTEGRATING else slow * spread(0.03, 0.5)
    delay = int((spread(1, 20) - 1) / [1, 2, 3, 2, 1, 1][kind])
    lags = {INTEGRATING: 3 * slow / abs(gain) + 8 * quick, RINGING: 8 * slow}.get(kind, 3 * (slow + quick))
    bend, upset = rng.choice([1e-6, rng.uniform(-1.5, 1.5)]), rng.uniform(0, 0.05 if kind == INTEGRATING else 0.1)
    return (kind, gain, slow, quick, delay, bend, upset, spread(0.1, 0.8)), {
        "loops": 2 if kind == COUPLED else 1,
        "hold": int(np.clip(lags + 8 * delay, 100, 1000)),
        "effort": float(rng.choice([0.1, 0.01])),
        "noise": float(rng.choice([0, 1, 1, 1, 1]) * spread(3e-4, 1e-2)),
        "grain": float(rng.choice([1e-9, spread(3e-4, 1e-2)])),
    }


def family(each, rng):
    """`each` plants of every kind, as (kind, plant, the best PID's gains)."""
    draws = [draw(kind, rng) for kind in KINDS for _ in range(each)]
    table = np.array([constants for constants, _ in draws])

    @njit
    def advance(x, u, load, y):
        respond(table[int(x[ROW])], x, u, load, y)

    for row, ((kind, gain, *_), settings) in enumerate(draws):
        plant = plants.Plant(advance, rest=0.5, start=(0.0,) * ROW + (row,), **settings)
        yield kind, plant, tuned(plant, np.sign(gain), rng)


def tuned(plant, sign, rng, trials=250):
    """A random descent over the gains that `plants.search` searches, the same for each loop."""
    low, high = np.array([(-2.5, 1.5), (0, math.log10(plant.hold / 2)), (-1, 1.8), (0.05, 1), (0, 1)]).T

    def gains(point):
        kp, integral_time, derivative_time = 10 ** point[:3]
        return np.tile([sign * kp, sign * kp / integral_time, sign * kp * derivative_time, *point[3:]], plant.loops)

    best, least = np.array([-1, high[1], -1, 0.5, 0.8]), math.inf
    for trial in range(trials):
        step = rng.standard_normal(5) * (rng.random(5) < 0.6) * (0.4 if trial < trials / 2 else 0.12)
        point = np.clip(best + step * (trial > 0), low, high)
        if (cost := loops.run(plant, gains(point), loops.PID, 15 * plant.hold, 0, detune=1.0)[0].sum()) < least:
            best, least = point, cost
    return gains(best)
