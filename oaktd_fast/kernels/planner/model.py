"""The model, which is linear in its weights, for 16 points at once.

    (x' - x, r) = W' m(z),   z = (x, u, 1)
    r += sum_k a_k (|y'_k| - |y_k|) + b_k |y'_k|

x is the state, in ranges from its origin; y is the same, from the sensor's own 0; u is the action, from -1 to 1; and
r is the reward. m lists the monomials of (x, u) up to degree 2, or 3 for a small plant. The last terms are for
rewards that pay for progress or charge for a distance, whose corner no polynomial has.
A matrix "by lane" has a column for each point.
"""

import math

import numpy as np

from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import SIXTEEN, load_sixteen, magnitude, store

MAX_INPUTS = SIXTEEN - 1  # z must fit in one vector
MAX_CUBIC_INPUTS = 7
MAX_WEIGHT = 1e6

PART = Part(
    cubic=setting("flag", value=lambda plan: int(plan.inputs <= MAX_CUBIC_INPUTS)),
    terms=setting("int", value=lambda plan: math.comb(plan.inputs + 2 + plan.cubic, plan.inputs)),  # of m
    regressors=setting("int", value=lambda plan: plan.terms + 2 * plan.sensors),
    unit=setting("short", SIXTEEN, SIXTEEN, value=np.eye(SIXTEEN)),  # the identity matrix
    zeros=setting("short", SIXTEEN, value=0),
    weights=state("short", "regressors", SIXTEEN, limits=(-MAX_WEIGHT, MAX_WEIGHT)),  # W, then a, then b
    probe=scratch("short", SIXTEEN, SIXTEEN),  # z, by lane
    monomials=scratch("short", "terms", SIXTEEN),  # m(z), by lane
    outcome=scratch("short", SIXTEEN, SIXTEEN),  # (x' - x, r), by lane
)


@kernel
def probe_at(s: State, point: Row) -> None:
    """Put one point (x, u) in every lane."""
    for i in range(s.inputs):
        store(s.probe[i], 0, load_sixteen(s.zeros, 0) + point[i])
    store(s.probe[s.inputs], 0, load_sixteen(s.zeros, 0) + 1.0)


@kernel
def expand(s: State) -> None:
    """m(z): each product z_i z_j with j <= i, and then each z_i z_j z_k with k <= j <= i among the inputs."""
    term = 0
    for i in range(s.inputs + 1):
        factor = load_sixteen(s.probe[i], 0)
        for j in range(i + 1):
            store(s.monomials[term], 0, factor * load_sixteen(s.probe[j], 0))
            term += 1
    for i in range(s.inputs if s.cubic else 0):
        factor = load_sixteen(s.probe[i], 0)
        for j in range((i + 1) * (i + 2) >> 1):
            store(s.monomials[term], 0, factor * load_sixteen(s.monomials[j], 0))
            term += 1


@kernel
def predict(s: State, ticks: float) -> None:
    """The outcome of `probe`, in one Euler step of this many ticks. Four outputs share each load of a monomial."""
    expand(s)
    for o in range(0, s.sensors + 1, 4):
        first = load_sixteen(s.zeros, 0)
        second = third = fourth = first
        for term in range(s.terms):
            row = s.weights[term]
            monomial = load_sixteen(s.monomials[term], 0)
            first += monomial * row[o]
            second += monomial * row[o + 1]
            third += monomial * row[o + 2]
            fourth += monomial * row[o + 3]
        store(s.outcome[o], 0, first * ticks)
        store(s.outcome[o + 1], 0, second * ticks)
        store(s.outcome[o + 2], 0, third * ticks)
        store(s.outcome[o + 3], 0, fourth * ticks)
    reward = load_sixteen(s.outcome[s.sensors], 0)
    for k in range(s.sensors):
        before = load_sixteen(s.probe[k], 0) - s.zero_state[k]
        after = magnitude(before + load_sixteen(s.outcome[k], 0))
        reward += (after - magnitude(before)) * s.weights[s.terms + k][s.sensors]
        reward += after * (ticks * s.weights[s.terms + s.sensors + k][s.sensors])
    store(s.outcome[s.sensors], 0, reward)
