"""One step of each of the paper's tasks: (state, action) -> (next_state, reward, terminated).

These check nothing. `Task.model` is the way in from Python.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Outcome = tuple[Vector, float, bool]

# x, y, and the width along each.
_PUDDLES = ((0.3, 0.6, 0.1, 0.03), (0.4, 0.5, 0.03, 0.1), (0.8, 0.9, 0.03, 0.1))
# Left, right, down, up, stay.
_MOVES = ((-0.05, 0.0), (0.05, 0.0), (0.0, -0.05), (0.0, 0.05), (0.0, 0.0))


@njit
def _clip(x: float, low: float, high: float) -> float:
    return min(max(x, low), high)


@njit
def mountain_car(state: Vector, action: int) -> Outcome:
    speed = _clip(state[1] + (0.001 * (action - 1) - 0.0025 * math.cos(3 * state[0])), -0.07, 0.07)
    x = _clip(state[0] + speed, -1.2, 0.6)
    if x == -1.2 and speed < 0:
        speed = 0.0
    return np.array((x, speed)), -1.0, x >= 0.5 and speed >= 0


@njit
def cart_pole(state: Vector, action: int) -> Outcome:
    x, speed, angle, spin = state[0], state[1], state[2], state[3]
    mass, pole_mass, half_length, dt = 1.1, 0.1, 0.5, 0.02
    cos, sin = math.cos(angle), math.sin(angle)
    push = ((10.0 if action else -10.0) + pole_mass * half_length * spin * spin * sin) / mass
    angular = (9.8 * sin - cos * push) / (half_length * (4 / 3 - pole_mass * cos * cos / mass))
    linear = push - pole_mass * half_length * angular * cos / mass
    x, angle = x + dt * speed, angle + dt * spin
    fallen = abs(x) > 2.4 or abs(angle) > math.radians(12.0)
    return np.array((x, speed + dt * linear, angle, spin + dt * angular)), 1.0, fallen


@njit
def _acrobot_accelerations(a: float, b: float, da: float, db: float, torque: float) -> tuple[float, float]:
    """Sutton and Barto's equations, for links of unit mass, length and inertia."""
    cos, sin = math.cos(b), math.sin(b)
    d1, d2 = 3.5 + cos, 1.25 + 0.5 * cos
    phi2 = 4.9 * math.sin(a + b)
    phi1 = -sin * db * (0.5 * db + da) + 14.7 * math.sin(a) + phi2
    ddb = (torque + d2 / d1 * phi1 - 0.5 * da * da * sin - phi2) / (1.25 - d2 * d2 / d1)
    return -(d2 * ddb + phi1) / d1, ddb


@njit
def _wrap(angle: float) -> float:
    return (angle + math.pi) % math.tau - math.pi


@njit
def acrobot(state: Vector, action: int) -> Outcome:
    """One Runge-Kutta step of 0.2 s. The state is the two angles, and then their velocities."""
    a, b, da, db = state[0], state[1], state[2], state[3]
    va = vb = dda = ddb = 0.0
    for lead, weight in ((0.0, 1 / 30), (0.1, 1 / 15), (0.1, 1 / 15), (0.2, 1 / 30)):
        at_a, at_b = state[0] + lead * va, state[1] + lead * vb
        va, vb = state[2] + lead * dda, state[3] + lead * ddb
        dda, ddb = _acrobot_accelerations(at_a, at_b, va, vb, action - 1.0)
        a, b, da, db = a + weight * va, b + weight * vb, da + weight * dda, db + weight * ddb
    da, db = _clip(da, -4 * math.pi, 4 * math.pi), _clip(db, -9 * math.pi, 9 * math.pi)
    raised = -math.cos(a) - math.cos(a + b) > 1
    return np.array((_wrap(a), _wrap(b), da, db)), 0.0 if raised else -1.0, raised


@njit
def puddle_world(state: Vector, action: int) -> Outcome:
    """The move without its noise. The reward is that of the place reached."""
    x, y = _clip(state[0] + _MOVES[action][0], 0.0, 1.0), _clip(state[1] + _MOVES[action][1], 0.0, 1.0)
    depth = 0.0
    for mean_x, mean_y, width_x, width_y in _PUDDLES:
        distance2 = ((x - mean_x) / width_x) ** 2 + ((y - mean_y) / width_y) ** 2
        depth += math.exp(-0.5 * distance2) / (math.tau * width_x * width_y)
    return np.array((x, y)), -1.0 - 2.0 * depth, (1 - x) + (1 - y) < 0.1
