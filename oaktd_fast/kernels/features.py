"""From a position to its features."""

import math

from numba import int64, uint64

from oaktd_fast.kernels.attention import attend
from oaktd_fast.kernels.rng import mix, uniform
from oaktd_fast.kernels.rows import State, copy
from oaktd_fast.layout import ATTENTION, DROPOUT, KNOTS, LINEAR, QUERY_SLOT, RELU, SELECTIVE, TILES
from oaktd_fast.machine.jit import general_only, kernel
from oaktd_fast.machine.simd import (
    LANES,
    LOG2_E,
    exceeds,
    exp2,
    greatest,
    greatest_narrow,
    least,
    least_narrow,
    load,
    load_knots,
    magnitude,
    maximum,
    minimum,
    splat,
    splat_narrow,
    store,
    tail,
)


@kernel
def measure(s: State, slot: int) -> float:
    """One pass over the centres: squared distances go to `phi`, and scores in base 2 to `attention`.

    Return the top score, and leave the least squared distance in `nearest`.
    """
    metric, x, slope = s.staged[0], s.staged[1], s.staged[2]
    for k in range(s.sensors):
        metric[k] = s.relevance[k]
        x[k] = s.relevance[k] * s.position[slot][k]
        slope[k] = LOG2_E * (s.w[k] if s.paper else -s.sharpness / s.radius)
    scores, phi = s.attention[slot], tail(s.phi[slot], s.fixed)
    nearest, top = splat_narrow(phi, math.inf), splat_narrow(phi, -math.inf)
    for i in range(0, s.n, LANES):
        distance2 = load(s.vacant, i)
        score = 0.0 - distance2
        for k in range(s.sensors):
            d = x[k] - metric[k] * load(s.centers[k], i)
            score += slope[k] * magnitude(d)
            distance2 += d * d
        store(phi, i, distance2)
        store(scores, i, score)
        nearest, top = minimum(nearest, least_narrow(distance2)), maximum(top, greatest_narrow(score))
    s.nearest = least(nearest)
    return greatest(top)


@kernel
def additive_features(s: State, slot: int) -> None:
    """For each sensor alone, overlapping hats across its range, and then a straight line."""
    phi, knots = s.phi[slot], load_knots(s.knots, 0)
    for k in range(s.sensors):
        x = s.position[slot][k]
        height = s.additive * s.relevance[k] if s.inverse_span[k] > 0.0 else 0.0
        store(phi, KNOTS * k, height * maximum(1.0 - s.hat_slope * magnitude(x - knots), 0.0))
        phi[KNOTS * k + KNOTS - 1] = height * s.line * x


@general_only
def kernel_features(s: State, slot: int, falloff: float) -> None:
    """The Gaussian kernel: plain (OKTD), selective (OSKTD), with dropout, or through a ReLU."""
    phi = tail(s.phi[slot], s.fixed)
    for i in range(0, s.n, LANES):
        k = exp2(falloff * load(phi, i))
        if s.features == SELECTIVE:
            k = k * exceeds(s.mu2, 2.0 - 2.0 * k)
        elif s.features == RELU:
            k = maximum(k - s.bias - load(s.vacant, i), 0.0)
        store(phi, i, k)
        store(s.attention[slot], i, splat(phi, 0.0))  # the scores there are infinite for vacant places
    if s.features == DROPOUT:
        for i in range(s.n):
            if slot == QUERY_SLOT or not s.learning:
                phi[i] *= 1.0 - s.dropout
            elif uniform(s) < s.dropout:
                phi[i] = 0.0


@general_only
def tile_features(s: State, slot: int) -> None:
    """One tile from each tiling, hashed. Tilings are offset by odd multiples along the sensors."""
    phi = s.phi[slot]
    for i in range(0, s.fixed, LANES):
        store(phi, i, splat(phi, 0.0))
    for tiling in range(s.tilings):
        key = mix(uint64(tiling + 1))
        for k in range(s.sensors):
            offset = (tiling * (2 * k + 1) % s.tilings + 0.5) / s.tilings  # no edge at a range's end
            x = minimum(maximum((s.position[slot][k] + 0.5) * s.tiles + offset, -1e15), 1e15)
            key = mix(key + uint64(math.floor(x)))
        phi[int64(key % uint64(s.fixed))] += 1.0


@general_only
def linear_features(s: State, slot: int) -> None:
    copy(s.phi[slot], s.position[slot], s.sensors)


@kernel
def encode(s: State, slot: int) -> None:
    """Fill in the features of the position in `slot`, and find its nearest centre."""
    if s.features == TILES:
        tile_features(s, slot)
    elif s.features == LINEAR:
        linear_features(s, slot)
    else:
        if s.fixed:
            additive_features(s, slot)
        top = measure(s, slot)
        sigma = s.sigma if s.paper else s.width * s.radius
        if s.features == ATTENTION:
            attend(s, slot, -0.5 * LOG2_E / (sigma * sigma), top)
        else:
            kernel_features(s, slot, -0.5 * LOG2_E / (sigma * sigma))
