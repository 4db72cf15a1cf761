"""Approximate linear dependence, on a Cholesky factor of the centres' Gram matrix.

Under the adaptive rule the kernel drifts, and centres are replaced. The factor is then rebuilt
at one row a step, which keeps every step O(n^2); no centre is admitted meanwhile.
"""

import math
from typing import Any

from oaktd_fast.kernels.agent.dictionary import is_novel, placed
from oaktd_fast.kernels.agent.restore_point import reverted
from oaktd_fast.kernels.agent.rows import copy
from oaktd_fast.kernels.agent.scaling import widened
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import magnitude, maximum

RIDGE = 1e-10  # on the Gram matrix's diagonal, so that near-duplicate centres still factor
DRIFT = 0.1  # of the kernel's metric, before the factor is rebuilt

PART = Part(
    ald=setting("flag", value=lambda plan: plan.config.dictionary == "ald"),
    factor=setting("int", value=lambda plan: plan.capacity if plan.ald else 0),
    nu=setting("wide"),
    factored=state("int", limits=(0, "factor")),  # rows of the factor that are up to date
    cholesky=state("wide", "factor", "factor"),
    factor_metric=state("wide", "sensors"),
    solution=scratch("wide", "factor"),
)


@PART.check
def _factor_fits(arrays: Any) -> None:
    if arrays["factored"] > arrays["n"]:
        raise ValueError(f"factored is {arrays['factored']}, outside 0 to {arrays['n']}")
    if (arrays["cholesky"].diagonal()[: arrays["factored"]] < 0.5 * math.sqrt(RIDGE)).any():
        raise ValueError("cholesky has a diagonal that no Gram matrix gives")


@PART.on(placed)
@kernel
def drop_rows(s: State, j: int, slot: int, known: int) -> None:
    if s.factored > j:
        s.factored = j


@PART.on(widened)
@kernel
def drop_factor(s: State, k: int, factor: float, shift: float) -> None:
    s.factored = 0


@PART.on(reverted)
@kernel
def drop_all_rows(s: State) -> None:
    s.factored = 0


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


@kernel
def extend_factor(s: State) -> None:
    """Add the row of the first centre that the factor lacks."""
    i = s.factored
    for k in range(s.sensors):
        s.gradient[k] = s.centers[k][i]
    left = residual(s, s.gradient, i)
    copy(s.cholesky[i], s.solution, i)
    s.cholesky[i][i] = math.sqrt(maximum(left, 0.0) + RIDGE)
    s.factored = i + 1


@kernel
def independence(s: State, slot: int, sigma: float) -> float:
    """The ALD residual of the position in `slot`; 0 while the factor is being rebuilt."""
    for k in range(s.sensors):
        if magnitude(s.factor_metric[k] * sigma - s.relevance[k]) > DRIFT * s.relevance[k]:
            s.factored = 0
    if s.factored == 0:
        for k in range(s.sensors):
            s.factor_metric[k] = s.relevance[k] / sigma
    if s.factored < s.n:
        extend_factor(s)
    return residual(s, s.position[slot], s.n) if s.factored == s.n else 0.0


@kernel
def passes_test(s: State, slot: int, sigma: float) -> bool:
    """Whether the encoded position in `slot` is novel, by the dictionary's own test: ALD or MNC."""
    if s.capacity == 0:
        return False
    return independence(s, slot, sigma) > s.nu if s.ald else is_novel(s)
