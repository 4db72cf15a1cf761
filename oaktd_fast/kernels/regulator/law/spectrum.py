"""The closed loop of the draft at one frequency: the "gang of four", as an affine function of Youla's parameter.

With d = 1 - 1/z, the model is A d y = B d u + e, and the law is R d u = F y + K q e. Here e is the innovation, K the
feedback on the errors, and q a filter that is the same for every measurement. Noise n on the readings gives
e = A d n, and a step at the actuators gives e = B. So, with a column for each such cause,

    | A d   -B |   |  y  |     | A d   B |         |   0      0  |
    | -F     R | * | d u |  =  |  0    0 |  +  q * | K A d   K B |

and the solution is Z0 + q Z1. Complex numbers stand in `system` as their real parts, and below, their imaginary parts.
"""

import math
from typing import Any

import numpy as np

from oaktd_fast.kernels.regulator.identification.history import (
    ACTUATOR_TAPS,
    MEASURED_POLES,
    MEASURED_TAPS,
    actuator_bank,
)
from oaktd_fast.kernels.regulator.vectors import GROUP, fill, partial_dot
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting
from oaktd_fast.machine.simd import magnitude, tail

FREQUENCIES = 40
GRID = np.geomspace(0.01, np.pi, FREQUENCIES)  # radians in a step
SINGULAR = 1e-20  # the least size of a pivot


def _basis(plan: Any) -> Any:
    """A measurement's bank at each frequency: a row of real parts, and one of imaginary parts."""
    poles, delay = np.array(MEASURED_POLES), np.exp(-1j * GRID)[:, None]
    passed = np.cumprod(np.hstack([delay**0, ((delay - poles) / (1 - poles * delay))[:, :-1]]), axis=1)
    taps = np.pad(np.sqrt(1 - poles**2) / (1 - poles * delay) * passed, [(0, 0), (0, GROUP - MEASURED_TAPS)])
    return np.stack([taps.real, taps.imag], axis=1).reshape(-1, GROUP)


PART = Part(
    frequencies=setting("int", value=FREQUENCIES),
    basis_rows=setting("int", value=2 * FREQUENCIES),
    frequency=setting("wide", "frequencies", value=GRID),
    basis=setting("short", "basis_rows", GROUP, value=_basis),
    causes=setting("int", value=lambda plan: plan.measurements + plan.actuators),
    equations=setting("int", value=lambda plan: 2 * plan.causes),
    columns=setting("int", value=lambda plan: 4 * plan.causes),  # the unknowns, and then Z0's and Z1's
    system=scratch("wide", "equations", "columns"),
    wave=scratch("wide", 2, ACTUATOR_TAPS),  # an actuator's bank: real and imaginary parts
)


@kernel
def times(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """(a + ib) (c + id)."""
    return a * c - b * d, a * d + b * c


@kernel
def find_wave(s: State, delay_re: float, delay_im: float) -> None:
    re, im = 1.0, 0.0
    for n in range(ACTUATOR_TAPS):
        pole, coupling = s.pole[s.driven + n], s.coupling[s.driven + n]
        under_re, under_im = 1.0 - pole * delay_re, -pole * delay_im
        size = under_re * under_re + under_im * under_im
        part_re, part_im = times(re, im, under_re / size, -under_im / size)
        s.wave[0][n] = coupling * part_re
        s.wave[1][n] = coupling * part_im
        re, im = times(part_re, part_im, delay_re - pole, delay_im)


@kernel
def over_measured(s: State, row: Row, i: int, f: int) -> tuple[float, float]:
    """The frequency response of a row's weights on measurement i."""
    bank = tail(row, i * MEASURED_TAPS)
    return partial_dot(bank, s.basis[2 * f], 0, MEASURED_TAPS), partial_dot(bank, s.basis[2 * f + 1], 0, MEASURED_TAPS)


@kernel
def over_moves(s: State, row: Row, j: int) -> tuple[float, float]:
    bank = tail(row, actuator_bank(s, j))
    return partial_dot(bank, s.wave[0], 0, ACTUATOR_TAPS), partial_dot(bank, s.wave[1], 0, ACTUATOR_TAPS)


@kernel
def put_coefficient(s: State, row: int, column: int, re: float, im: float) -> None:
    s.system[row][column] = re
    s.system[row][s.causes + column] = -im
    s.system[s.causes + row][column] = im
    s.system[s.causes + row][s.causes + column] = re


@kernel
def put_cause(s: State, i: int, cause: int, re: float, im: float) -> None:
    """The innovation of measurement i that this cause gives, and the law's answer to it through q."""
    s.system[i][s.equations + cause] = re
    s.system[s.causes + i][s.equations + cause] = im
    for j in range(s.actuators):
        gain, row = s.feedback[j][s.width + i], s.measurements + j
        s.system[row][s.equations + s.causes + cause] += gain * re
        s.system[s.causes + row][s.equations + s.causes + cause] += gain * im


@kernel
def pose_loop(s: State, f: int) -> None:
    delay_re, delay_im = math.cos(s.frequency[f]), -math.sin(s.frequency[f])
    find_wave(s, delay_re, delay_im)
    for row in range(s.equations):
        fill(s.system[row], 0.0, s.columns)
    for i in range(s.measurements):
        for other in range(s.measurements):
            re, im = over_measured(s, s.draft_theta[i], other, f)
            re, im = times(re, im, -delay_re, -delay_im)
            re, im = times(re + (1.0 if other == i else 0.0), im, 1.0 - delay_re, -delay_im)
            put_coefficient(s, i, other, re, im)
            put_cause(s, i, other, re, im)
        for j in range(s.actuators):
            re, im = over_moves(s, s.draft_theta[i], j)
            re, im = times(re, im, delay_re, delay_im)
            put_coefficient(s, i, s.measurements + j, -re, -im)
            put_cause(s, i, s.measurements + j, re, im)
    for j in range(s.actuators):
        for i in range(s.measurements):
            re, im = over_measured(s, s.feedback[j], i, f)
            re, im = times(re, im, 1.0 - delay_re, -delay_im)
            put_coefficient(s, s.measurements + j, i, -re - s.feedback[j][s.width + i], -im)
        for other in range(s.actuators):  # the law sees the history without the move that it is to make
            re, im = over_moves(s, s.feedback[j], other)
            re -= partial_dot(s.feedback[j], s.inlet[other], actuator_bank(s, other), actuator_bank(s, other + 1))
            put_coefficient(s, s.measurements + j, s.measurements + other, (1.0 if other == j else 0.0) - re, -im)


@kernel
def solve_loop(s: State) -> None:
    """Gauss-Jordan elimination, with partial pivoting."""
    for k in range(s.equations):
        best = k
        for row in range(k + 1, s.equations):
            if magnitude(s.system[row][k]) > magnitude(s.system[best][k]):
                best = row
        inverse = 1.0 / (s.system[best][k] + math.copysign(SINGULAR, s.system[best][k]))
        for column in range(k, s.columns):
            pivoted = s.system[best][column] * inverse
            s.system[best][column] = s.system[k][column]
            s.system[k][column] = pivoted
        for row in range(s.equations):
            factor = s.system[row][k] if row != k else 0.0
            for column in range(k, s.columns):
                s.system[row][column] -= factor * s.system[k][column]


@kernel
def fixed_part(s: State, row: int, cause: int) -> tuple[float, float]:
    """Z0."""
    return s.system[row][s.equations + cause], s.system[s.causes + row][s.equations + cause]


@kernel
def shaped_part(s: State, row: int, cause: int) -> tuple[float, float]:
    """Z1."""
    column = s.equations + s.causes + cause
    return s.system[row][column], s.system[s.causes + row][column]
