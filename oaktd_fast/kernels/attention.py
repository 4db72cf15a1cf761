"""Attention, and the slow timescale that learns it: the residual gradient and its projection."""

import math

from oaktd_fast.kernels.jit import general_only, kernel
from oaktd_fast.kernels.rows import State, blend, dot, scale_rows
from oaktd_fast.kernels.schedule import slow_fade
from oaktd_fast.kernels.simd import LANES, exp, load, magnitude, maximum, minimum, splat, store, tail, total
from oaktd_fast.layout import ATTENTION, RELU

MAX_MOVE = 0.05  # of a sensor's relevance in one update
MAX_BIAS = 0.5  # the adaptive ReLU must not silence the nearest centre


@kernel
def attend(s: State, slot: int, falloff: float) -> None:
    """a = softmax(scores), and phi = k a, from what `measure` left."""
    a, phi, top = s.attention[slot], tail(s.phi[slot], s.fixed), s.top_score
    sums = splat(a, 0.0)
    for i in range(0, s.n, LANES):
        weight = exp(load(a, i) - top)
        store(a, i, weight)
        store(phi, i, weight * exp(falloff * load(s.distance2, i)))
        sums += weight
    inverse = 1.0 / total(sums)
    for i in range(0, s.n, LANES):
        store(a, i, inverse * load(a, i))
        store(phi, i, inverse * load(phi, i))


@kernel
def refresh_w(s: State) -> None:
    """Under the adaptive rule, w follows from the relevance of sensors and the spacing of centres."""
    slope = -s.sharpness / s.radius
    for k in range(s.sensors):
        s.w[k] = slope * s.relevance[k]


@kernel
def attention_gradient(s: State, head: int, next_head: int, value: float, next_value: float, g: float) -> None:
    """grad V(s) - g grad V(s'), in O(nm): grad V = sum_i (theta_bar_i phi_i - V a_i) psi_i."""
    old, new = s.slot, 1 - s.slot
    phi, next_phi = tail(s.phi[old], s.fixed), tail(s.phi[new], s.fixed)
    for i in range(0, s.n, LANES):
        here = load(s.theta_bar[head], i) * load(phi, i) - value * load(s.attention[old], i)
        there = load(s.theta_bar[next_head], i) * load(next_phi, i) - next_value * load(s.attention[new], i)
        store(s.pull[0], i, here)
        store(s.pull[1], i, g * there)
    for k in range(s.sensors):
        x, next_x = s.position[old][k], s.position[new][k]
        sums = splat(phi, 0.0)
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
        u, move = s.relevance[k], minimum(maximum(step * s.gradient[k], -MAX_MOVE), MAX_MOVE)
        s.relevance[k] = maximum(u + u * move + rate * s.relevance_pull * (1.0 - u), s.relevance_floor)
        summed += s.relevance[k]
    inverse_mean = s.sensors / summed
    for k in range(s.sensors):
        s.relevance[k] *= inverse_mean
    refresh_w(s)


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
    if s.features == ATTENTION and (s.paper or s.attention_rate > 0.0):
        attention_gradient(s, head, next_head, value, next_value, g)
        if s.paper:
            for k in range(s.sensors):
                s.w[k] += s.alpha * fade * error * s.gradient[k]
        else:
            move_relevance(s, error, s.attention_rate * fade)
    elif s.features == RELU:
        move_bias(s, head, next_head, g, error, fade)
    step = s.alpha * fade * error / (1.0 if s.paper else norm2 + 1e-6)
    blend(s.theta_bar[head], 1.0, step, phi, s.n)
    blend(s.theta_bar[next_head], 1.0, -g * step, next_phi, s.n)
    # By the triangle inequality, so the norm itself is seldom needed.
    s.slow_norm += magnitude(step) * (1.0 + norm2)
    if s.paper or s.slow_norm > s.projection:
        project(s)
