"""Margins by design: the filter q that rejects loads best while the peak sensitivity Ms stays within its bound.

The LQR's errors are shifted by q times the innovations. That leaves the path of the setpoint as it is, and every
closed-loop response is affine in q (Youla's parametrisation), so the problem is convex:

    minimise    the cost of steps at the actuators + the cost of leaving the LQR's answer to what it has seen
    subject to  |S0 + q S1| <= Ms at each frequency, which holds q there within a disc

Boyd and Barratt, Linear Controller Design: Limits of Performance (1991). It is solved by the alternating direction
method of multipliers (ADMM). With several loops, |S| is the largest singular value, in the direction that had it
under the last q. S is taken at the measurements, or at the actuators if those are fewer.
"""

import math

from oaktd_fast.kernels.regulator.identification import squares
from oaktd_fast.kernels.regulator.identification.history import MEASURED_TAPS
from oaktd_fast.kernels.regulator.identification.squares import bierman_update, column, project, reset_covariance
from oaktd_fast.kernels.regulator.law.spectrum import (
    GRID,
    fixed_part,
    pose_loop,
    shaped_part,
    solve_loop,
    times,
)
from oaktd_fast.kernels.regulator.signals import FAR, SIZE
from oaktd_fast.kernels.regulator.vectors import GROUP, SOUND, blend, bounded, dot, fill
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import maximum

BANDWIDTH = math.log(GRID[1] / GRID[0]) / math.pi  # times a frequency, its share of a mean over all
TAILS = 0.5  # radians in a lag: slower errors count for more, as they do in the integral of |error|
PENALTY, RIDGE_SHARE = 0.2, 0.1  # ADMM's, as a share of the cost with q = 0, to which so much of the ridge is added
POWER_STEPS = 6  # of the search for the largest singular value
TINY = 1e-20
HUGE = 1e10
# The rows of `targets`, which has a column for each frequency. A complex number takes two.
COST, WANTED, STEEPNESS, MIDDLE, FLOOR, DUAL, TARGET_ROWS = 0, 1, 3, 4, 6, 7, 9

PART = Part(
    sensitivity=setting("wide"),
    shapes=setting("flag", value=lambda plan: plan.sensitivity < FAR),
    loops=setting("int", value=lambda plan: min(plan.measurements, plan.actuators)),
    first_loop=setting("int", value=lambda plan: 0 if plan.measurements <= plan.actuators else plan.measurements),
    filter_packed=setting("int", value=len(squares.identity(MEASURED_TAPS))),
    draft_filter=state("short", GROUP, limits=SOUND),  # q, as weights on a measurement's bank
    # cost = COST |q - WANTED|², and |S|² = STEEPNESS |q - MIDDLE|² + FLOOR
    targets=state("short", TARGET_ROWS, "frequencies", limits=SOUND),
    plain_cost=state("wide", limits=SIZE),  # with q = 0
    draft_bound=state("wide", start=1, limits=(1, 2 * FAR)),
    draft_peak=state("wide", limits=SIZE),  # Ms
    draft_noise_gain=state("wide", limits=SIZE),  # the peak gain from a reading to an actuator
    filter_factor=state("short", "filter_packed", start=squares.identity(MEASURED_TAPS), limits=SOUND),
    filter_diagonal=state("short", GROUP, limits=(0, 1e12)),
    filter_pull=state("short", GROUP, limits=SOUND),  # the right-hand side of the normal equations
    filter_image=scratch("short", GROUP),
    filter_direction=scratch("short", GROUP),
    worst=scratch("wide", 2, "loops"),  # the direction of the largest singular value
    worst_image=scratch("wide", 2, "loops"),
)


@kernel
def filter_at(s: State, f: int) -> tuple[float, float]:
    return dot(s.draft_filter, s.basis[2 * f], MEASURED_TAPS), dot(s.draft_filter, s.basis[2 * f + 1], MEASURED_TAPS)


@kernel
def fixed_sensitivity(s: State, row: int, loop: int) -> tuple[float, float]:
    """S0. At the actuators, it is the identity plus their answer."""
    re, im = fixed_part(s, s.first_loop + row, s.first_loop + loop)
    return re + (1.0 if s.first_loop and row == loop else 0.0), im


@kernel
def sensitivity_at(s: State, row: int, loop: int, q_re: float, q_im: float) -> tuple[float, float]:
    re, im = shaped_part(s, s.first_loop + row, s.first_loop + loop)
    re, im = times(re, im, q_re, q_im)
    fixed_re, fixed_im = fixed_sensitivity(s, row, loop)
    return fixed_re + re, fixed_im + im


@kernel
def find_worst(s: State, q_re: float, q_im: float) -> None:
    """Power iteration on S'S."""
    for loop in range(s.loops):
        s.worst[0][loop] = 1.0 / (1.0 + loop)
        s.worst[1][loop] = 0.5 * loop
    for _ in range(POWER_STEPS if s.loops > 1 else 0):
        size = TINY
        for row in range(s.loops):
            s.worst_image[0][row] = 0.0
            s.worst_image[1][row] = 0.0
            for loop in range(s.loops):
                re, im = sensitivity_at(s, row, loop, q_re, q_im)
                re, im = times(re, im, s.worst[0][loop], s.worst[1][loop])
                s.worst_image[0][row] += re
                s.worst_image[1][row] += im
        for loop in range(s.loops):
            s.worst[0][loop] = 0.0
            s.worst[1][loop] = 0.0
            for row in range(s.loops):
                re, im = sensitivity_at(s, row, loop, q_re, q_im)
                re, im = times(re, -im, s.worst_image[0][row], s.worst_image[1][row])
                s.worst[0][loop] += re
                s.worst[1][loop] += im
            size += s.worst[0][loop] * s.worst[0][loop] + s.worst[1][loop] * s.worst[1][loop]
        for loop in range(s.loops):
            s.worst[0][loop] /= math.sqrt(size)
            s.worst[1][loop] /= math.sqrt(size)


@kernel
def put_quadratic(s: State, row: int, f: int, square: float, cross_re: float, cross_im: float) -> None:
    """square |q|² + 2 Re(conj(q) cross), as its steepness and the place of its least."""
    s.targets[row][f] = bounded(square, TINY, HUGE)
    s.targets[row + 1][f] = bounded(-cross_re / s.targets[row][f], -HUGE, HUGE)
    s.targets[row + 2][f] = bounded(-cross_im / s.targets[row][f], -HUGE, HUGE)


@kernel
def find_disc(s: State, f: int) -> None:
    q_re, q_im = filter_at(s, f)
    find_worst(s, q_re, q_im)
    square, cross_re, cross_im, plain = 0.0, 0.0, 0.0, 0.0
    for row in range(s.loops):
        fixed_re, fixed_im, shaped_re, shaped_im = 0.0, 0.0, 0.0, 0.0
        for loop in range(s.loops):
            re, im = fixed_sensitivity(s, row, loop)
            re, im = times(re, im, s.worst[0][loop], s.worst[1][loop])
            fixed_re += re
            fixed_im += im
            re, im = shaped_part(s, s.first_loop + row, s.first_loop + loop)
            re, im = times(re, im, s.worst[0][loop], s.worst[1][loop])
            shaped_re += re
            shaped_im += im
        re, im = times(shaped_re, -shaped_im, fixed_re, fixed_im)
        square += shaped_re * shaped_re + shaped_im * shaped_im
        cross_re += re
        cross_im += im
        plain += fixed_re * fixed_re + fixed_im * fixed_im
    put_quadratic(s, STEEPNESS, f, square, cross_re, cross_im)
    s.targets[FLOOR][f] = bounded(plain - (cross_re * cross_re + cross_im * cross_im) / (square + TINY), 0.0, HUGE)
    s.draft_peak = maximum(s.draft_peak, peak_at(s, f))


@kernel
def peak_at(s: State, f: int) -> float:
    re, im = filter_at(s, f)
    re -= s.targets[MIDDLE][f]
    im -= s.targets[MIDDLE + 1][f]
    return bounded(math.sqrt(s.targets[STEEPNESS][f] * (re * re + im * im) + s.targets[FLOOR][f]), 0.0, HUGE)


@kernel
def find_cost(s: State, f: int, loads: float, noise: float) -> None:
    """`loads` is the variance that steps at the actuators add in a step, and `noise` that which the moves answer."""
    frequency = s.frequency[f]
    square, cross_re, cross_im, plain = 0.0, 0.0, 0.0, 0.0
    for row in range(s.causes):
        for cause in range(s.causes):
            if row < s.measurements:
                weight = 0.0 if cause < s.measurements else loads * s.weight[row]
                weight *= 1.0 + TAILS / (frequency * (s.draft_lag + 1.0))
            else:
                weight = noise if cause < s.measurements else loads
                weight *= s.move_cost[row - s.measurements]
            weight *= BANDWIDTH * frequency
            fixed_re, fixed_im = fixed_part(s, row, cause)
            shaped_re, shaped_im = shaped_part(s, row, cause)
            re, im = times(shaped_re, -shaped_im, fixed_re, fixed_im)
            square += weight * (shaped_re * shaped_re + shaped_im * shaped_im)
            cross_re += weight * re
            cross_im += weight * im
            plain += weight * (fixed_re * fixed_re + fixed_im * fixed_im)
    put_quadratic(s, COST, f, square / s.noise, cross_re / s.noise, cross_im / s.noise)
    s.plain_cost = bounded(s.plain_cost + plain / s.noise, 0.0, FAR)


@kernel
def find_noise_gain(s: State, f: int) -> None:
    q_re, q_im = filter_at(s, f)
    for j in range(s.actuators):
        for i in range(s.measurements):
            re, im = shaped_part(s, s.measurements + j, i)
            re, im = times(re, im, q_re, q_im)
            fixed_re, fixed_im = fixed_part(s, s.measurements + j, i)
            gain = math.hypot(re + fixed_re, im + fixed_im) / (2.0 * math.sin(0.5 * s.frequency[f]))
            s.draft_noise_gain = bounded(gain, s.draft_noise_gain, HUGE)


@kernel
def sweep(s: State, f: int, loads: float, noise: float) -> None:
    """Find the cost and the disc at one frequency. Costs are in units of the innovations' variance."""
    if f == 0:
        s.plain_cost = 0.0
        s.draft_peak = 0.0
        s.draft_noise_gain = 0.0
    pose_loop(s, f)
    solve_loop(s)
    find_cost(s, f, loads, noise)
    find_disc(s, f)
    find_noise_gain(s, f)
    s.targets[DUAL][f] = 0.0
    s.targets[DUAL + 1][f] = 0.0


@kernel
def ridge(s: State) -> float:
    """What |q|² costs with white innovations, for which q = 0 is best."""
    return (s.draft_lag + 1.0) * s.total_weight


@kernel
def stiffness(s: State, f: int) -> float:
    """ADMM's penalty on the squared distance of q from its disc."""
    return PENALTY * (s.plain_cost + RIDGE_SHARE * ridge(s)) * s.targets[STEEPNESS][f]


@kernel
def factorise(s: State, f: int) -> None:
    """Add a frequency to the inverse of the normal equations' matrix."""
    if f == 0:
        fill(s.filter_image, 1.0 / ridge(s), MEASURED_TAPS)
        reset_covariance(s.filter_factor, s.filter_diagonal, s.filter_image, MEASURED_TAPS)
    variance = 1.0 / bounded(s.targets[COST][f] + stiffness(s, f), 1.0 / HUGE, HUGE)
    for part in range(2 * f, 2 * f + 2):
        project(s.filter_factor, s.filter_diagonal, s.basis[part], s.filter_image, MEASURED_TAPS)
        bierman_update(s.filter_factor, s.filter_diagonal, s.filter_image, s.filter_direction, MEASURED_TAPS, variance)


@kernel
def update_dual(s: State, f: int) -> None:
    """Project q + dual onto its disc, and add this frequency to the right-hand side."""
    if f == 0:
        fill(s.filter_pull, 0.0, MEASURED_TAPS)
    q_re, q_im = filter_at(s, f)
    re = q_re + s.targets[DUAL][f] - s.targets[MIDDLE][f]
    im = q_im + s.targets[DUAL + 1][f] - s.targets[MIDDLE + 1][f]
    radius = maximum(s.draft_bound * s.draft_bound - s.targets[FLOOR][f], 0.0) / s.targets[STEEPNESS][f]
    outside = maximum(1.0 - math.sqrt(radius / (re * re + im * im + TINY)), 0.0)
    for part in range(2):
        dual = bounded(outside * (im if part else re), -HUGE, HUGE)
        aim = (q_im if part else q_re) + s.targets[DUAL + part][f] - 2.0 * dual
        s.targets[DUAL + part][f] = dual
        pull = s.targets[COST][f] * s.targets[WANTED + part][f] + stiffness(s, f) * aim
        blend(s.filter_pull, 1.0, bounded(pull, -0.1 * HUGE, 0.1 * HUGE), s.basis[2 * f + part], MEASURED_TAPS)


@kernel
def update_primal(s: State) -> None:
    """q = U D U' times the right-hand side."""
    project(s.filter_factor, s.filter_diagonal, s.filter_pull, s.filter_image, MEASURED_TAPS)
    fill(s.draft_filter, 0.0, MEASURED_TAPS)
    for n in range(MEASURED_TAPS):
        blend(s.draft_filter, 1.0, s.filter_diagonal[n] * s.filter_image[n], column(s.filter_factor, n), n + 1)


@kernel
def is_sound(s: State) -> bool:
    """Whether q and the factors are still of a sane size, and so not NaN."""
    size = dot(s.filter_factor, s.filter_factor, s.filter_packed) + dot(s.draft_filter, s.draft_filter, MEASURED_TAPS)
    return size + dot(s.filter_diagonal, s.filter_diagonal, MEASURED_TAPS) < HUGE * HUGE


@kernel
def clear_shaping(s: State) -> None:
    """The padding too, since an overflow may have reached it."""
    fill(s.draft_filter, 0.0, GROUP)
    fill(s.filter_pull, 0.0, GROUP)
    fill(s.filter_diagonal, 0.0, GROUP)
    fill(s.filter_image, 0.0, GROUP)
    fill(s.filter_direction, 0.0, GROUP)
    fill(s.filter_factor, 0.0, s.filter_packed)
    for n in range(MEASURED_TAPS):
        column(s.filter_factor, n)[n] = 1.0
    for row in range(TARGET_ROWS):
        fill(s.targets[row], 0.0, s.frequencies)
    s.plain_cost = 0.0
    s.draft_peak = 0.0
    s.draft_noise_gain = 0.0
    s.draft_bound = 1.0
