"""The slow timescale, which learns where to attend: the residual gradient and its projection."""

import math

from oaktd_fast.kernels.dictionary import placed
from oaktd_fast.kernels.glitches import HUGE
from oaktd_fast.kernels.rewards import rescaled
from oaktd_fast.kernels.rows import dot, scale
from oaktd_fast.kernels.schedule import slow_fade
from oaktd_fast.machine.kernel import State, hook, kernel
from oaktd_fast.machine.parts import NOT_NEGATIVE, Part, constant, scratch, setting, state
from oaktd_fast.machine.simd import (
    LANES,
    NARROW,
    clip,
    load,
    load_narrow,
    magnitude,
    maximum,
    minimum,
    splat,
    store,
    tail,
    total,
)

MAX_MOVE = 0.05  # of a sensor's relevance in one update

PART = Part(
    attention_rate=setting("wide"),
    projection=setting("wide"),
    residual=constant(0.65, limits=(0, 1)),  # the weight of the next state in the gradient; the paper has 1
    relevance_floor=constant(0.02, limits=(0, 1)),
    relevance_pull=constant(0.00743),  # towards 1, so that a sensor that was written off can come back
    relevance_tilt=constant(0.2),  # rises outweigh falls by this, so a sensor that has no effect either way sinks
    theta_bar=state("real", "heads", "capacity"),
    relevance=state("wide", "sensors", start=1, limits=(0, lambda plan: 2 * plan.sensors)),
    gradient_power=state("wide", limits=NOT_NEGATIVE),
    slow_norm=state("wide", limits=NOT_NEGATIVE),  # an upper bound on the norm of what is projected
    pull=scratch("real", 2, "capacity"),
    gradient=scratch("wide", "sensors"),
)


@hook
def descending(s: State, head: int, next_head: int, g: float, error: float, faded: float) -> None:
    """The slow weights are about to move: features with parameters of their own can follow the same error."""


@PART.on(placed)
@kernel
def inherit_slow_values(s: State, j: int, slot: int, known: int) -> None:
    for head in range(s.heads):
        s.theta_bar[head][j] = dot(s.theta_bar[head], tail(s.phi[slot], s.fixed), known)
        s.slow_norm += magnitude(s.theta_bar[head][j])


@PART.on(rescaled)
@kernel
def rescale_slow_values(s: State, factor: float) -> None:
    for head in range(s.heads):
        scale(s.theta_bar[head], factor, s.n)
    s.gradient_power = 0.0


@kernel
def slow_values(s: State, head: int, next_head: int) -> tuple[float, float, float]:
    """The slow values of the last state and the next, and the sum of both states' squared features."""
    phi, next_phi = tail(s.phi[s.slot], s.fixed), tail(s.phi[1 - s.slot], s.fixed)
    values = next_values = squares = splat(phi, 0.0)
    for i in range(0, s.n, LANES):
        here, there = load(phi, i), load(next_phi, i)
        values += load(s.theta_bar[head], i) * here
        next_values += load(s.theta_bar[next_head], i) * there
        squares += here * here + there * there
    return total(values), total(next_values), total(squares)


@kernel
def descend(s: State, head: int, next_head: int, value: float, next_value: float, g: float, step: float) -> None:
    """theta_bar += step (phi - g phi'). The same pass leaves theta_bar_i phi_i - V a_i in `pull`."""
    old, new = s.slot, 1 - s.slot
    phi, next_phi = tail(s.phi[old], s.fixed), tail(s.phi[new], s.fixed)
    weights, next_weights = s.theta_bar[head], s.theta_bar[next_head]
    value, next_value = value / s.attention_total[old], g * (next_value / s.attention_total[new])
    for i in range(0, (s.n + LANES - 1) & -LANES, NARROW):
        here, there, weight = load_narrow(phi, i), g * load_narrow(next_phi, i), load_narrow(weights, i)
        store(s.pull[0], i, weight * here - value * load_narrow(s.attention[old], i))
        store(s.pull[1], i, load_narrow(next_weights, i) * there - next_value * load_narrow(s.attention[new], i))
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
            sums -= load(s.pull[1], i) * magnitude(next_x - center)
        s.gradient[k] = total(sums)


@kernel
def normalised_rate(s: State, power: float) -> float:
    """1 over the running RMS of the gradient, which makes a slow step blind to the rewards' scale."""
    share = maximum(0.001, 1.0 / (s.steps + 1)) if s.gradient_power > 0.0 else 1.0
    s.gradient_power += share * (minimum(power, HUGE) - s.gradient_power)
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
        u, move = s.relevance[k], clip(step * tilted, MAX_MOVE)
        # The small terms meet first: alone, the pull would be rounded away in float32.
        s.relevance[k] = maximum(u + (u * move + rate * s.relevance_pull * (1.0 - u)), s.relevance_floor)
        summed += s.relevance[k]
    inverse_mean = s.sensors / summed
    for k in range(s.sensors):
        s.relevance[k] *= inverse_mean


@kernel
def project(s: State, others: float) -> float:
    """Put the slow weights back in their ball, beside parameters whose squares sum to `others`. Return the factor."""
    squares, factor = others, 1.0
    for head in range(s.heads):
        squares += dot(s.theta_bar[head], s.theta_bar[head], s.n)
    s.slow_norm = math.sqrt(squares)
    if s.slow_norm > s.projection:
        factor, s.slow_norm = s.projection / s.slow_norm, s.projection
        for head in range(s.heads):
            scale(s.theta_bar[head], factor, s.n)
    return factor


@kernel
def slow_update(s: State, head: int, next_head: int, reward: float, discount: float, rho: float) -> None:
    """Descend the squared TD error of the slow values, in theta_bar and in the relevance of sensors."""
    value, next_value, norm2 = slow_values(s, head, next_head)
    error = rho * (reward + discount * next_value - value)
    faded, g = slow_fade(s), discount * s.residual
    step = s.alpha * faded * error / (norm2 + 1e-6)
    descending(s, head, next_head, g, error, faded)
    descend(s, head, next_head, value, next_value, g, step)
    if s.attention_rate > 0.0 and s.n > 1:  # one centre has no gradient
        attention_gradient(s)
        move_relevance(s, error, s.attention_rate * faded)
    # By the triangle inequality, so the norm itself is seldom needed. Relevance has bounds of its own.
    s.slow_norm += magnitude(step) * (1.0 + norm2)
    if s.slow_norm > s.projection:
        project(s, 0.0)
