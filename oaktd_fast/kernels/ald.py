"""Approximate linear dependence, on a Cholesky factor of the centres' Gram matrix.

Under the adaptive rule the kernel drifts, and centres are replaced. The factor is then rebuilt
at one row a step, which keeps every step O(n^2); no centre is admitted meanwhile.
"""

import math

from oaktd_fast.kernels.rows import Row, State, copy
from oaktd_fast.machine.jit import general_only, kernel
from oaktd_fast.machine.simd import magnitude, maximum

RIDGE = 1e-10  # on the Gram matrix's diagonal, so that near-duplicate centres still factor
WIDTH = 1.0  # of the adaptive dictionary's kernel, in radii
DRIFT = 0.1  # of the kernel's metric, before the factor is rebuilt


@kernel
def residual(s: State, x: Row, rows: int) -> float:
    """k(x, x) - k^T K^-1 k over the first `rows` centres. Leaves L^-1 k in `solution`."""
    left = 1.0
    for i in range(rows):
        distance2 = 0.0
        for k in range(s.sensors):
            d = (x[k] - s.centers[k][i]) * s.factor_metric[k]
            distance2 += d * d
        y, row = math.exp(-0.5 * distance2), s.cholesky[i]
        even = odd = 0.0  # two sums, to halve the chain of dependent additions
        for j in range(0, i - 1, 2):
            even += row[j] * s.solution[j]
            odd += row[j + 1] * s.solution[j + 1]
        if i & 1:
            even += row[i - 1] * s.solution[i - 1]
        s.solution[i] = (y - even - odd) / row[i]
        left -= s.solution[i] * s.solution[i]
    return left


@general_only
def extend_factor(s: State) -> None:
    """Add the row of the first centre that the factor lacks."""
    i = s.factored
    for k in range(s.sensors):
        s.gradient[k] = s.centers[k][i]
    left = residual(s, s.gradient, i)
    copy(s.cholesky[i], s.solution, i)
    s.cholesky[i][i] = math.sqrt(maximum(left, 0.0) + RIDGE)
    s.factored = i + 1


@general_only
def independence(s: State, slot: int) -> float:
    """The ALD residual of the position in `slot`; 0 while the factor is being rebuilt."""
    sigma = s.sigma_d if s.paper else WIDTH * s.radius
    for k in range(s.sensors):
        if magnitude(s.factor_metric[k] * sigma - s.relevance[k]) > DRIFT * s.relevance[k]:
            s.factored = 0
    if s.factored == 0:
        for k in range(s.sensors):
            s.factor_metric[k] = s.relevance[k] / sigma
    if s.factored < s.n:
        extend_factor(s)
    return residual(s, s.position[slot], s.n) if s.factored == s.n else 0.0
