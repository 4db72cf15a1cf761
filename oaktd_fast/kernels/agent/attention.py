"""The slow timescale, which learns where to attend: the residual gradient and its projection."""

import math

from oaktd_fast.kernels.agent.dictionary import placed
from oaktd_fast.kernels.agent.glitches import HUGE
from oaktd_fast.kernels.agent.order import swapped
from oaktd_fast.kernels.agent.rewards import rescaled
from oaktd_fast.kernels.agent.rows import dot, scale, swap
from oaktd_fast.kernels.agent.schedule import short_horizon
from oaktd_fast.machine.kernel import State, hook, kernel
from oaktd_fast.machine.parts import NOT_NEGATIVE, Part, constant, scratch, setting, state
from oaktd_fast.machine.simd import (
    clip,
    load_narrow,
    magnitude,
    maximum,
    minimum,
    splat_narrow,
    store,
    total,
)

MAX_MOVE = 0.05  # of a sensor's relevance in one update

PART = Part(
    attention_rate=setting("wide"),
    projection=setting("wide"),
    residual=constant(0.58, limits=(0, 1)),  # the weight of the next state in the gradient; the paper has 1
    relevance_floor=constant(0.015, limits=(0, 1)),
    relevance_pull=constant(0.002),  # towards 1, so that a sensor that was written off can come back
    pull_growth=constant(18.0),  # by which share the pull has grown at maturity
    # Rises outweigh falls by this, so a sensor that has no effect either way sinks.
    relevance_tilt=constant(0.25, scale=lambda plan: 1 / short_horizon(plan)),
    theta_bar=state("real", "heads", "capacity"),
    relevance=state("wide", "sensors", start=1, limits=(0, lambda plan: 2 * plan.sensors)),
    gradient_power=state("wide", limits=NOT_NEGATIVE),
    slow_norm=state("wide", limits=NOT_NEGATIVE),  # an upper bound on the norm of what is projected
    gradient=scratch("wide", "sensors"),
)


@hook
def descending(s: State, head: int, next_head: int, g: float, error: float, faded: float) -> None:
    """The slow weights are about to move: features with parameters of their own can follow the same error."""


@PART.on(placed)
@kernel
def inherit_slow_values(s: State, j: int, slot: int, known: int) -> None:
    for head in range(s.heads):
        value, _ = slow_value(s, head, slot)
        s.theta_bar[head][j] = value if known else 0.0
        s.slow_norm += magnitude(s.theta_bar[head][j])


@PART.on(rescaled)
@kernel
def rescale_slow_values(s: State, factor: float) -> None:
    for head in range(s.heads):
        scale(s.theta_bar[head], factor, s.n)
    s.gradient_power = 0.0


@PART.on(swapped)
@kernel
def swap_slow_values(s: State, i: int, j: int) -> None:
    for head in range(s.heads):
        swap(s.theta_bar[head], i, j)


@kernel
def slow_value(s: State, head: int, slot: int) -> tuple[float, float]:
    """The slow value of the state in `slot`, and the sum of its squared features."""
    live, phi, weights = s.live[slot], s.phi[slot], s.theta_bar[head]
    values = squares = splat_narrow(phi, 0.0)
    for b in range(s.first_center[slot], s.live_count[slot]):
        here = load_narrow(phi, live[b])
        values += load_narrow(weights, live[b] - s.fixed) * here
        squares += here * here
    return total(values), total(squares)


@kernel
def add_gradient(s: State, head: int, slot: int, value: float, factor: float) -> None:
    """gradient += factor grad V, in O(nm): grad V = sum_i (theta_bar_i phi_i - V a_i) psi_i."""
    if s.attention_total[slot] <= 1.0:  # one centre has it all, and the sum would be rounding alone
        return
    live, phi, a, weights = s.live[slot], s.phi[slot], s.attention[slot], s.theta_bar[head]
    pull, first = s.scores, s.first_center[slot]  # the scores are done with
    value /= s.attention_total[slot]
    for b in range(first, s.live_count[slot]):
        i = live[b] - s.fixed
        store(pull, i, load_narrow(weights, i) * load_narrow(phi, s.fixed + i) - value * load_narrow(a, i))
    for k in range(s.sensors):
        x, centers, sums = s.position[slot][k], s.centers[k], splat_narrow(phi, 0.0)
        for b in range(first, s.live_count[slot]):
            i = live[b] - s.fixed
            sums += load_narrow(pull, i) * magnitude(x - load_narrow(centers, i))
        s.gradient[k] += factor * total(sums)


@kernel
def attention_gradient(s: State, head: int, next_head: int, value: float, next_value: float, g: float) -> None:
    """grad V(s) - g grad V(s')."""
    for k in range(s.sensors):
        s.gradient[k] = 0.0
    add_gradient(s, head, s.slot, value, 1.0)
    add_gradient(s, next_head, 1 - s.slot, next_value, -g)


@kernel
def descend(s: State, head: int, slot: int, step: float) -> None:
    """theta_bar += step phi."""
    live, phi, weights = s.live[slot], s.phi[slot], s.theta_bar[head]
    for b in range(s.first_center[slot], s.live_count[slot]):
        i = live[b] - s.fixed
        store(weights, i, load_narrow(weights, i) + step * load_narrow(phi, s.fixed + i))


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
    # The pull grows with age. Given long enough, the gradient starves the sensors that change fastest.
    pull, summed = rate * s.relevance_pull * (1.0 + s.pull_growth * minimum(s.steps / s.maturity, 1.0)), 0.0
    for k in range(s.sensors):
        tilted = s.gradient[k] + s.relevance_tilt * magnitude(s.gradient[k])
        u, move = s.relevance[k], clip(step * tilted, MAX_MOVE)
        # The small terms meet first: alone, the pull would be rounded away in float32.
        s.relevance[k] = maximum(u + (u * move + pull * (1.0 - u)), s.relevance_floor)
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
    value, squares = slow_value(s, head, s.slot)
    next_value, next_squares = slow_value(s, next_head, 1 - s.slot)
    error, norm2 = rho * (reward + discount * next_value - value), squares + next_squares
    faded, g = s.slow_fade, discount * s.residual
    step = s.alpha * faded * error / (norm2 + 1e-6)
    descending(s, head, next_head, g, error, faded)
    if s.attention_rate > 0.0 and s.n > 1:  # one centre has no gradient
        attention_gradient(s, head, next_head, value, next_value, g)
        move_relevance(s, error, s.attention_rate * faded)
    descend(s, head, s.slot, step)
    descend(s, next_head, 1 - s.slot, -g * step)
    # By the triangle inequality, so the norm itself is seldom needed. Relevance has bounds of its own.
    s.slow_norm += magnitude(step) * (1.0 + norm2)
    if s.slow_norm > s.projection:
        project(s, 0.0)
