"""The features that attention is compared with: kernels that are plain, selective, dropped or rectified, and tiles."""

import math
import typing

from numba import int64, uint64

from oaktd_fast.config import Features
from oaktd_fast.kernels.agent.attention import descending, normalised_rate
from oaktd_fast.kernels.agent.features import measure
from oaktd_fast.kernels.agent.live import list_all
from oaktd_fast.kernels.agent.rows import copy
from oaktd_fast.kernels.agent.scaling import QUERY_SLOT
from oaktd_fast.kernels.rng import mix, uniform
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, setting, state
from oaktd_fast.machine.simd import (
    LANES,
    LOG2_E,
    NARROW,
    clip,
    exceeds,
    exp2,
    load_narrow,
    maximum,
    minimum,
    splat,
    store,
    tail,
)

ATTENTION, KERNEL, SELECTIVE, DROPOUT, RELU, TILES, LINEAR = range(7)  # in the order of Config's choices
MAX_BIAS = 0.5  # the adaptive ReLU must not silence the nearest centre

PART = Part(
    features=setting("int", value=lambda plan: typing.get_args(Features).index(plan.config.features)),
    mu2=setting("wide"),
    dropout=setting("wide"),
    tilings=setting("int"),
    tiles=setting("int"),
    bias_rate=setting("wide", value=lambda plan: plan.config.attention_rate),
    bias=state("wide"),
)


@kernel
def kernel_features(s: State, slot: int, sigma: float) -> None:
    """The Gaussian kernel: plain (OKTD), selective (OSKTD), with dropout, or through a ReLU."""
    measure(s, slot)
    phi, falloff = tail(s.phi[slot], s.fixed), -0.5 * LOG2_E / (sigma * sigma)
    for i in range(0, s.n, NARROW):
        k = exp2(falloff * load_narrow(phi, i))
        if s.features == SELECTIVE:
            k = k * exceeds(s.mu2, 2.0 - 2.0 * k)
        elif s.features == RELU:
            k = maximum(k - s.bias - load_narrow(s.vacant, i), 0.0)
        store(phi, i, k)
    if s.features == DROPOUT:
        for i in range(s.n):
            if slot == QUERY_SLOT or not s.learning:
                phi[i] *= 1.0 - s.dropout
            elif uniform(s) < s.dropout:
                phi[i] = 0.0


@kernel
def tile_features(s: State, slot: int) -> None:
    """One tile from each tiling, hashed. Tilings are offset by odd multiples along the sensors."""
    phi = s.phi[slot]
    for i in range(0, s.fixed, LANES):
        store(phi, i, splat(phi, 0.0))
    for tiling in range(s.tilings):
        key = mix(uint64(tiling + 1))
        for k in range(s.sensors):
            offset = (tiling * (2 * k + 1) % s.tilings + 0.5) / s.tilings  # no edge at a range's end
            key = mix(key + uint64(math.floor(clip((s.position[slot][k] + 0.5) * s.tiles + offset, 1e15))))
        phi[int64(key % uint64(s.fixed))] += 1.0


@kernel
def baseline_features(s: State, slot: int, sigma: float) -> None:
    if s.capacity == 0:
        list_all(s, slot)
    if s.features == TILES:
        tile_features(s, slot)
    elif s.features == LINEAR:
        copy(s.phi[slot], s.position[slot], s.sensors)
    else:
        kernel_features(s, slot, sigma)


@kernel
def bias_gradient(s: State, head: int, next_head: int, g: float, error: float) -> float:
    """For the ReLU: dV/db is minus the sum of the active centres' weights."""
    gradient = 0.0
    for i in range(s.n):
        if s.phi[s.slot][s.fixed + i] > 0.0:
            gradient -= error * s.theta_bar[head][i]
        if s.phi[1 - s.slot][s.fixed + i] > 0.0:
            gradient += error * g * s.theta_bar[next_head][i]
    return gradient


@PART.on(descending)
@kernel
def move_bias(s: State, head: int, next_head: int, g: float, error: float, faded: float) -> None:
    if s.features == RELU:
        gradient = bias_gradient(s, head, next_head, g, error)
        step = s.bias_rate * faded * normalised_rate(s, gradient * gradient)
        s.bias = minimum(maximum(s.bias + step * gradient, 0.0), MAX_BIAS)
