"""From a position to its features."""

import math

from numba import int64, uint64

from oaktd_fast.kernels.attention import attend
from oaktd_fast.kernels.jit import general_only, kernel
from oaktd_fast.kernels.rng import mix, uniform
from oaktd_fast.kernels.rows import State, copy
from oaktd_fast.kernels.simd import (
    LANES,
    exceeds,
    exp,
    greatest,
    least,
    load,
    magnitude,
    maximum,
    minimum,
    splat,
    store,
    tail,
)
from oaktd_fast.layout import ATTENTION, DROPOUT, KNOTS, LINEAR, QUERY_SLOT, RELU, SELECTIVE, TILES


@kernel
def measure(s: State, slot: int) -> None:
    """One pass over the centres for the squared distances, the attention scores and their extremes."""
    x, scores = s.position[slot], s.attention[slot]
    nearest, top = splat(scores, math.inf), splat(scores, -math.inf)
    for i in range(0, s.n, LANES):
        distance2 = load(s.vacant, i)
        score = 0.0 - distance2
        for k in range(s.sensors):
            psi = magnitude(x[k] - load(s.centers[k], i))
            score += s.w[k] * psi
            weighted = s.relevance[k] * psi
            distance2 += weighted * weighted
        store(s.distance2, i, distance2)
        store(scores, i, score)
        nearest, top = minimum(nearest, distance2), maximum(top, score)
    s.nearest, s.top_score = least(nearest), greatest(top)


@kernel
def additive_features(s: State, slot: int) -> None:
    """For each sensor alone, overlapping hats across its range, and then a straight line."""
    phi, knots = s.phi[slot], load(s.knots, 0)
    for k in range(s.sensors):
        x = s.position[slot][k]
        height = s.additive * s.relevance[k] if s.inverse_span[k] > 0.0 else 0.0
        # A vector wider than KNOTS spills zeros into what is written next.
        store(phi, KNOTS * k, height * maximum(1.0 - s.hat_slope * magnitude(x - knots), 0.0))
        phi[KNOTS * k + KNOTS - 1] = height * s.line * x


@general_only
def kernel_features(s: State, slot: int, falloff: float) -> None:
    """The Gaussian kernel: plain (OKTD), selective (OSKTD), with dropout, or through a ReLU."""
    phi = tail(s.phi[slot], s.fixed)
    for i in range(0, s.n, LANES):
        k = exp(falloff * load(s.distance2, i))
        if s.features == SELECTIVE:
            k = k * exceeds(s.mu2, 2.0 - 2.0 * k)
        elif s.features == RELU:
            k = maximum(k - s.bias - load(s.vacant, i), 0.0)
        store(phi, i, k)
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
            offset = (tiling * (2 * k + 1)) % s.tilings / s.tilings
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
        measure(s, slot)
        sigma = s.sigma if s.paper else s.width * s.radius
        if s.features == ATTENTION:
            attend(s, slot, -0.5 / (sigma * sigma))
        else:
            kernel_features(s, slot, -0.5 / (sigma * sigma))
