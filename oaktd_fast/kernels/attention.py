"""Attention, and the slow timescale that learns it: the residual gradient and its projection."""

import math

from oaktd_fast.kernels.rows import State, dot, scale_rows
from oaktd_fast.kernels.schedule import slow_fade
from oaktd_fast.layout import ATTENTION, RELU
from oaktd_fast.machine.jit import general_only, kernel
from oaktd_fast.machine.simd import (
    LANES,
    NARROW,
    exp2,
    load,
    load_narrow,
    magnitude,
    maximum,
    minimum,
    splat,
    splat_narrow,
    store,
    tail,
    total,
)

MAX_MOVE = 0.05  # of a sensor's relevance in one update
MAX_BIAS = 0.5  # the adaptive ReLU must not silence the nearest centre


@kernel
def attend(s: State, slot: int, falloff: float, top: float) -> None:
    """a = softmax(scores) and phi = k a, over what `measure` left. `attention` holds a * attention_total."""
    a, phi, n = s.attention[slot], tail(s.phi[slot], s.fixed), s.n
    sums = splat_narrow(a, 0.0)
    for i in range(0, (n + LANES - 1) & -LANES, NARROW):
        weight = exp2(load_narrow(a, i) - top)
        store(a, i, weight)
        store(phi, i, weight * exp2(falloff * load_narrow(phi, i)))
        sums += weight
    s.attention_total[slot] = maximum(total(sums), 1.0)
    inverse = 1.0 / s.attention_total[slot]
    for i in range(0, n, LANES):
        store(phi, i, inverse * load(phi, i))


@kernel
def descend(s: State, head: int, next_head: int, value: float, next_value: float, g: float, step: float) -> None:
    """theta_bar += step (phi - g phi'). The same pass leaves theta_bar_i phi_i - V a_i in `pull`."""
    old, new = s.slot, 1 - s.slot
    phi, next_phi = tail(s.phi[old], s.fixed), tail(s.phi[new], s.fixed)
    weights, next_weights = s.theta_bar[head], s.theta_bar[next_head]
    value, next_value = value / s.attention_total[old], next_value / s.attention_total[new]
    for i in range(0, (s.n + LANES - 1) & -LANES, NARROW):
        here, there, weight = load_narrow(phi, i), g * load_narrow(next_phi, i), load_narrow(weights, i)
        store(s.pull[0], i, weight * here - value * load_narrow(s.attention[old], i))
        store(s.pull[1], i, load_narrow(next_weights, i) * there - g * next_value * load_narrow(s.attention[new], i))
        store(weights, i, weight + step * here)
        store(next_weights, i, load_narrow(next_weights, i) - step * there)


@kernel
def attention_gradient(s: State) -> None:
    """grad V(s) - g grad V(s'), in O(nm): grad V = sum_i (theta_bar_i phi_i - V a_i) psi_i."""
    for k in range(s.sensors):
        x, next_x = s.position[s.slot][k], s.position[1 - s.slot][k]
        sums = splat(s.vacant, 0.0)
        for i in range(0, s.n, LANES):
            center = load(s.centers[k], i)
            sums += load(s.pull[0], i) * magnitude(x - center)
            sums = sums - load(s.pull[1], i) * magnitude(next_x - center)
        s.gradient[k] = total(sums)


@kernel
def normalised_rate(s: State, power: float) -> float:
    """1 over the running RMS of the gradient, which makes a slow step blind to the rewards' scale."""
    share = maximum(0.001, 1.0 / (s.steps + 1)) if s.gradient_power > 0.0 else 1.0
    s.gradient_power += share * (power - s.gradient_power)
    return 1.0 / math.sqrt(s.gradient_power + 1e-30)


@kernel
def move_relevance(s: State, error: float, rate: float) -> None:
    """Follow the gradient in the logarithm of each relevance, and keep their mean at 1."""
    power = 0.0
    for k in range(s.sensors):
        s.gradient[k] *= -error * s.relevance[k]
        power += s.gradient[k] * s.gradient[k]
    step = rate * normalised_rate(s, power / s.sensors)
    summed = 0.0
    for k in range(s.sensors):
        tilted = s.gradient[k] + s.relevance_tilt * magnitude(s.gradient[k])
        u, move = s.relevance[k], minimum(maximum(step * tilted, -MAX_MOVE), MAX_MOVE)
        s.relevance[k] = maximum(u + u * move + rate * s.relevance_pull * (1.0 - u), s.relevance_floor)
        summed += s.relevance[k]
    inverse_mean = s.sensors / summed
    for k in range(s.sensors):
        s.relevance[k] *= inverse_mean


@general_only
def move_bias(s: State, head: int, next_head: int, g: float, error: float, fade: float) -> None:
    """The slow step on the ReLU's bias: dV/db is minus the sum of the active centres' weights."""
    gradient = 0.0
    for i in range(s.n):
        if s.phi[s.slot][s.fixed + i] > 0.0:
            gradient -= error * s.theta_bar[head][i]
        if s.phi[1 - s.slot][s.fixed + i] > 0.0:
            gradient += error * g * s.theta_bar[next_head][i]
    if s.paper:
        s.bias += s.alpha * fade * gradient
    else:
        step = s.attention_rate * fade * normalised_rate(s, gradient * gradient)
        s.bias = minimum(maximum(s.bias + step * gradient, 0.0), MAX_BIAS)


@kernel
def project(s: State) -> None:
    """Put the slow parameters back in their ball. The adaptive w and bias have bounds of their own."""
    squares = 0.0
    for head in range(s.heads):
        squares += dot(s.theta_bar[head], s.theta_bar[head], s.n)
    if s.paper:
        squares += s.bias * s.bias
        for k in range(s.sensors):
            squares += s.w[k] * s.w[k]
    s.slow_norm = math.sqrt(squares)
    if s.slow_norm > s.projection:
        factor = s.projection / s.slow_norm
        scale_rows(s.theta_bar, factor, s.heads, s.n)
        if s.paper:
            s.bias *= factor
            for k in range(s.sensors):
                s.w[k] *= factor
        s.slow_norm = s.projection


@kernel
def slow_update(s: State, head: int, next_head: int, reward: float, discount: float, rho: float) -> None:
    """Descend the squared TD error of the slow values, in theta_bar and in the features' parameters."""
    phi, next_phi = tail(s.phi[s.slot], s.fixed), tail(s.phi[1 - s.slot], s.fixed)
    values = next_values = squares = splat(phi, 0.0)
    for i in range(0, s.n, LANES):
        here, there = load(phi, i), load(next_phi, i)
        values += load(s.theta_bar[head], i) * here
        next_values += load(s.theta_bar[next_head], i) * there
        squares += here * here + there * there
    value, next_value, norm2 = total(values), total(next_values), total(squares)
    error = rho * (reward + discount * next_value - value)
    fade, g = slow_fade(s), discount * s.residual
    if s.features == RELU:
        move_bias(s, head, next_head, g, error, fade)
    step = s.alpha * fade * error / (1.0 if s.paper else norm2 + 1e-6)
    descend(s, head, next_head, value, next_value, g, step)
    if s.features == ATTENTION and (s.paper or s.attention_rate > 0.0) and s.n > 1:  # one centre has no gradient
        attention_gradient(s)
        if s.paper:
            for k in range(s.sensors):
                s.w[k] += s.alpha * fade * error * s.gradient[k]
        else:
            move_relevance(s, error, s.attention_rate * fade)
    # By the triangle inequality, so the norm itself is seldom needed.
    s.slow_norm += magnitude(step) * (1.0 + norm2)
    if s.paper or s.slow_norm > s.projection:
        project(s)
