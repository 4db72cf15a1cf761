"""Recursive least squares on a factored covariance, P = U D U', which stays positive in float32.

    gain = P x / (r + x'P x)        weights += gain (target - x'weights)        P -= gain x'P

U is triangular with a unit diagonal. It is stored column after column, each padded to whole groups.
Bierman, Factorization Methods for Discrete Sequential Estimation (1977), chapter V.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.kernels.regulator.vectors import GROUP, assign, blend, dot, exchange, fill, padded
from oaktd_fast.machine.kernel import Row, kernel
from oaktd_fast.machine.simd import minimum, tail


def identity(size: int) -> NDArray[Any]:
    """U for a diagonal covariance."""
    return np.concatenate([np.arange(padded(j + 1)) == j for j in range(size)]).astype(float)


@kernel
def column(factor: Row, j: int) -> Row:
    groups = j >> 4
    return tail(factor, GROUP * (groups + 1) * (j - 8 * groups))


@kernel
def project(factor: Row, diagonal: Row, x: Row, image: Row, size: int) -> float:
    """Leave U'x in `image`. Return x'Px, the variance of the prediction at x."""
    variance = 0.0
    for j in range(size):
        part = dot(column(factor, j), x, j + 1)
        image[j] = part
        variance += part * part * diagonal[j]
    return variance


@kernel
def bierman_update(factor: Row, diagonal: Row, image: Row, direction: Row, size: int, noise: float) -> None:
    """Update U and D for an observation at the x last projected. Leave Px, by the old P, in `direction`."""
    fill(direction, 0.0, size)
    before, inverse = noise, 1.0 / noise
    for j in range(size):
        weighted = diagonal[j] * image[j]
        exchange(column(factor, j), -image[j] * inverse, direction, weighted, j + 1)
        after = before + weighted * image[j]
        inverse = 1.0 / after
        diagonal[j] *= before * inverse
        before = after


@kernel
def inflate(diagonal: Row, by: float, prior: Row, size: int) -> None:
    """Multiply the covariance, but never past the prior, so that forgetting cannot wind up."""
    for j in range(size):
        diagonal[j] = minimum(diagonal[j] * by, prior[j])


@kernel
def reset_covariance(factor: Row, diagonal: Row, prior: Row, size: int) -> None:
    for j in range(size):
        fill(column(factor, j), 0.0, j)
        diagonal[j] = prior[j]


@kernel
def release(factor: Row, diagonal: Row, prior: Row, size: int, k: int) -> None:
    """Give weight k its prior again, apart from all the others."""
    fill(column(factor, k), 0.0, k)
    for j in range(k + 1, size):
        column(factor, j)[k] = 0.0
    diagonal[k] = prior[k]


@kernel
def restate(factor: Row, diagonal: Row, prior: Row, size: int, k: int, by: float) -> None:
    """Follow a multiplication of weight k. By 0, it is released."""
    if by == 0.0:
        release(factor, diagonal, prior, size, k)
        return
    for i in range(k):
        column(factor, k)[i] /= by
    for j in range(k + 1, size):
        column(factor, j)[k] *= by
    diagonal[k] = minimum(diagonal[k] * by * by, prior[k])


@kernel
def wald_statistic(factor: Row, diagonal: Row, rest: Row, first: int, stop: int) -> float:
    """w' inv(P) w for the weights in this stretch, which must be the last ones still in `rest`."""
    statistic = 0.0
    for j in range(stop - 1, first - 1, -1):
        part = rest[j]
        statistic += part * part / diagonal[j]
        blend(rest, 1.0, -part, column(factor, j), j + 1)
    return statistic


@kernel
def significance(factor: Row, diagonal: Row, weights: Row, rest: Row, first: int, size: int) -> float:
    """How far the weights from `first` on are from 0, as a squared number of standard errors."""
    assign(rest, weights, size)
    return wald_statistic(factor, diagonal, rest, first, size)


@kernel
def variance_of(factor: Row, diagonal: Row, size: int, k: int) -> float:
    """P[k, k]."""
    variance = 0.0
    for j in range(k, size):
        entry = column(factor, j)[k]
        variance += entry * entry * diagonal[j]
    return variance
