"""Recursive least squares by QR: Givens rotations keep a triangular R and its targets T, and R W = T.

This is sound in float32, where the normal equations are not. Row j of `factor` starts at the block of 16
columns that holds its diagonal, and ends with a block for T.
"""

import math
from typing import Any

from oaktd_fast.kernels.planner.model import MAX_WEIGHT
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import SIXTEEN, clip, load_sixteen, magnitude, store, tail

NEGLIGIBLE = 1e-15  # in a row; float32 still holds its square
LEAST_PIVOT = 1e-12  # a term with less has no data, and gets no weight


def _factor_size(plan: Any) -> int:
    return sum(plan.row_length - j // SIXTEEN * SIXTEEN for j in range(plan.regressors))


PART = Part(
    targets=setting("int", value=lambda plan: -(-plan.regressors // SIXTEEN) * SIXTEEN),  # the first column of T
    row_length=setting("int", value=lambda plan: plan.targets + SIXTEEN),
    factor_size=setting("int", value=_factor_size),
    factor=state("short", "factor_size", limits=(-1e15, 1e15)),  # R and T
    sample=scratch("short", "row_length"),  # a row of the regression, with its targets
)


@kernel
def factor_row(s: State, j: int) -> Row:
    """Row j, to be indexed by column from its diagonal's block on."""
    block = j >> 4
    return tail(s.factor, j * s.row_length - SIXTEEN * block * (j - 8 * block - 7))


@kernel
def clear_sample(s: State) -> None:
    for k in range(0, s.row_length, SIXTEEN):
        store(s.sample, k, load_sixteen(s.zeros, 0))


@kernel
def rotate_in(s: State, first: int) -> None:
    """Add `sample`, which is 0 before column `first`, to the regression. This uses it up."""
    sample = s.sample
    for j in range(first, s.regressors):
        row = factor_row(s, j)
        pivot, entry = float(row[j]), float(sample[j])
        if magnitude(entry) > NEGLIGIBLE:
            inverse = 1.0 / math.sqrt(pivot * pivot + entry * entry)
            cosine, sine = pivot * inverse, entry * inverse
            for k in range(j >> 4 << 4, s.row_length, SIXTEEN):
                kept = load_sixteen(row, k)
                new = load_sixteen(sample, k)
                store(row, k, cosine * kept + sine * new)
                store(sample, k, cosine * new - sine * kept)
        sample[j] = 0.0


@kernel
def scale_columns(s: State) -> None:
    """Multiply each column of R and T by its number in `sample`."""
    for j in range(s.regressors):
        row = factor_row(s, j)
        for k in range(j >> 4 << 4, s.row_length, SIXTEEN):
            store(row, k, load_sixteen(row, k) * load_sixteen(s.sample, k))


@kernel
def solve(s: State) -> None:
    """W = R⁻¹ T, by back substitution. Two sums halve the chain of dependent additions."""
    for j in range(s.regressors - 1, -1, -1):
        row = factor_row(s, j)
        even = load_sixteen(row, s.targets)
        odd = load_sixteen(s.zeros, 0)
        for k in range(s.regressors - 1, j + 1, -2):
            even -= row[k] * load_sixteen(s.weights[k], 0)
            odd -= row[k - 1] * load_sixteen(s.weights[k - 1], 0)
        if (s.regressors - j) & 1 == 0:
            even -= row[j + 1] * load_sixteen(s.weights[j + 1], 0)
        inverse = 1.0 / row[j] if row[j] > LEAST_PIVOT else 0.0
        store(s.weights[j], 0, clip((even + odd) * inverse, MAX_WEIGHT))
        # The last regressors are the reward's alone. Without them, the rest of R solves the smaller regression.
        for k in range(s.sensors if j >= s.terms else 0):
            s.weights[j][k] = 0.0
