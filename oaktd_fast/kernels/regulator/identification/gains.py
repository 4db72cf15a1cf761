"""How each actuator's gain varies with the operating point: a quadratic for its logarithm, by a Kalman filter.

It has few weights, so it is learnt within a few moves and reaches regimes that have not been seen.
The terms in the further sensors scale the moves, and that in the actuator's own level bends its curve.
The other terms only guide attention.

    log gain = omega[0] + sum over coordinates k of omega[2k + 1] point[k] + omega[2k + 2] point[k]²
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.kernels.regulator.identification import squares
from oaktd_fast.kernels.regulator.identification.history import actuator_bank, forgotten
from oaktd_fast.kernels.regulator.identification.models import RECENT_SHARE, WHOLE, shaken, weights
from oaktd_fast.kernels.regulator.identification.squares import (
    bierman_update,
    inflate,
    project,
    reset_covariance,
    restate,
    significance,
    variance_of,
)
from oaktd_fast.kernels.regulator.sensing.further import carry_over, rescaled
from oaktd_fast.kernels.regulator.vectors import SOUND, blend, fill, padded, partial_dot
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, constant, scratch, setting, state
from oaktd_fast.machine.simd import clip, maximum, minimum

MAX_LOG_GAIN, MAX_BEND = 2.5, 1.5
USUAL_UNCERTAINTY = 0.03  # a variance of the log gain that calls for no care
WANDER, SURPRISED_WANDER = 1e-5, 1e-3  # the constant's variance grows by so much in a step, and for each surprise
GREAT_SURPRISE, MOST_SURPRISES = 20.0, 10.0  # recent squared errors beyond so many times the usual count as surprises
GAIN_INFLATION = 1.001  # of the covariance, in a step
NOISE_MARGIN, SHAPE_VARIANCE = 10.0, 0.1  # errors are correlated, and a wrong shape of response is not a wrong gain
OUTLIER_SHARE, OUTLIER_VARIANCES, OUTLIER_SIZES = 0.3, 4.0, 3.0  # a large error counts for less
FOLDING = 0.008  # of the constant, at a time
CONVINCING = 30.0  # Wald's statistic of the sensors' terms, at half conviction
TINY = 1e-12


def _priors(plan: Any) -> NDArray[np.float64]:
    """For the constant, and then for each coordinate and its square."""
    linear = np.repeat([0.2, 0.3, 0.5], [plan.measurements, plan.actuators, plan.sensors])
    square = np.repeat([0.2, 0.03, 0.05], [plan.measurements, plan.actuators, plan.sensors])
    return np.pad([0.3, *np.column_stack([linear, square]).flat], (0, plan.term_width - plan.terms))


PART = Part(
    terms=setting("int", value=lambda plan: 1 + 2 * plan.coordinates),
    term_width=setting("int", value=lambda plan: padded(plan.terms)),
    term_packed=setting("int", value=lambda plan: len(squares.identity(plan.terms))),
    sensor_terms=setting("int", value=lambda plan: 1 + 2 * (plan.measurements + plan.actuators)),  # the first of them
    term_prior=setting("short", "term_width", value=_priors),
    gain_evidence=constant(30.0),  # the evidence from which the gains are learnt
    omega=state("short", "actuators", "term_width", limits=SOUND),
    sure_omega=state("short", "actuators", "term_width", limits=SOUND),  # shrunk by their standard errors
    term_factor=state(
        "short", "actuators", "term_packed", start=lambda plan: squares.identity(plan.terms), limits=SOUND
    ),
    term_diagonal=state(
        "short",
        "actuators",
        "term_width",
        start=lambda plan: plan.term_prior * np.where(np.arange(plan.term_width), 1, WANDER),
        limits=(0, 1),
    ),
    bend=state("wide", "actuators", limits=(-MAX_BEND, MAX_BEND)),
    gain=state("wide", "actuators", start=1, limits=(0.01, 100)),
    conviction=state("wide", "actuators", limits=(0, 1)),  # that the further sensors do set the gain
    uncertainty=state("wide", limits=(0, 1)),  # the variance of the log gain here, beyond the usual
    term=scratch("short", "term_width"),
    term_image=scratch("short", "term_width"),
    term_direction=scratch("short", "term_width"),
)


@PART.check
def check_factor(arrays: Any) -> None:
    if not (arrays["term_factor"][:, 0] == 1).all():
        raise ValueError("term_factor does not have a unit diagonal")


@kernel
def log_gain(s: State, j: int, point: Row) -> float:
    result = s.omega[j][0] + 0.0
    for k in range(s.measurements + s.actuators, s.coordinates):
        result += (s.omega[j][1 + 2 * k] + s.omega[j][2 + 2 * k] * point[k]) * point[k]
    return clip(result, MAX_LOG_GAIN)


@kernel
def fill_terms(s: State, point: Row, size: float) -> None:
    s.term[0] = size
    for k in range(s.coordinates):
        s.term[1 + 2 * k] = size * point[k]
        s.term[2 + 2 * k] = size * point[k] * point[k]


@kernel
def find_gains(s: State) -> None:
    fill_terms(s, s.point, 1.0)
    for k in range(1, s.sensor_terms):
        s.term[k] = 0.0
    s.uncertainty = 0.0
    for j in range(s.actuators):
        s.gain[j] = math.exp(log_gain(s, j, s.point))
        variance = project(s.term_factor[j], s.term_diagonal[j], s.term, s.term_image, s.terms)
        s.uncertainty = maximum(s.uncertainty, minimum(variance - USUAL_UNCERTAINTY, 1.0))


@kernel
def pose_gain(s: State, j: int) -> tuple[float, float]:
    """Fill `term` with the derivatives of the prediction along actuator j's effect. Return its size and error."""
    square, along, bending = 0.0, 0.0, 0.0
    for i in range(s.measurements):
        square += s.effect[j][i] * s.effect[j][i]
        along += s.effect[j][i] * s.residual[i]
        slope = partial_dot(weights(s, WHOLE, i), s.shadow, actuator_bank(s, j), actuator_bank(s, j + 1))
        bending += s.effect[j][i] * s.gain[j] * slope
    size, own = math.sqrt(square) + TINY, 1 + 2 * (s.measurements + j)
    fill_terms(s, s.point, size)
    s.term[own] = bending / size
    unapplied = partial_dot(s.term, s.omega[j], 1, s.sensor_terms) - s.term[own] * s.bend[j]
    return size, along / size - unapplied


@kernel
def learn_gain(s: State, j: int) -> None:
    omega, factor, diagonal = s.omega[j], s.term_factor[j], s.term_diagonal[j]
    # The constant wanders, and faster after a great surprise.
    surprises = minimum(maximum(s.recent_noise / s.noise - GREAT_SURPRISE, 0.0), MOST_SURPRISES)
    wander = diagonal[0] + WANDER + SURPRISED_WANDER * surprises
    inflate(diagonal, GAIN_INFLATION, s.term_prior, s.terms)
    diagonal[0] = minimum(wander, s.term_prior[0])
    size, error = pose_gain(s, j)
    variance = project(factor, diagonal, s.term, s.term_image, s.terms)
    noise = NOISE_MARGIN * (s.noise + s.leverage + RECENT_SHARE * s.recent_noise) + SHAPE_VARIANCE * size * size
    noise *= 1.0 + OUTLIER_SHARE * error * error / (noise + OUTLIER_VARIANCES * variance)
    bierman_update(factor, diagonal, s.term_image, s.term_direction, s.terms, noise)
    error = clip(error, OUTLIER_SIZES * (size + math.sqrt(noise)))
    blend(omega, 1.0, error / (noise + variance), s.term_direction, s.terms)
    own = 1 + 2 * (s.measurements + j)
    omega[own] = clip(omega[own], MAX_BEND)


@kernel
def fold_constant(s: State, j: int) -> None:
    """A change of gain that lasts passes into the whole plant's model, which leaves predictions as they are."""
    part = FOLDING * clip(s.omega[j][0], MAX_LOG_GAIN)
    s.omega[j][0] -= part
    for i in range(s.measurements):
        theta = weights(s, WHOLE, i)
        for tap in range(actuator_bank(s, j), actuator_bank(s, j + 1)):
            theta[tap] *= 1.0 + part


@kernel
def judge_gain(s: State, j: int) -> None:
    """Keep of each weight only what stands out from its standard error."""
    omega, factor, diagonal = s.omega[j], s.term_factor[j], s.term_diagonal[j]
    for k in range(1, s.terms):
        doubt = 2.0 * variance_of(factor, diagonal, s.terms, k) / (omega[k] * omega[k] + TINY)
        s.sure_omega[j][k] = omega[k] * maximum(1.0 - doubt, 0.0)
    s.bend[j] = clip(s.sure_omega[j][1 + 2 * (s.measurements + j)], MAX_BEND)
    found = significance(factor, diagonal, omega, s.term_image, s.sensor_terms, s.terms) / CONVINCING
    s.conviction[j] = maximum(1.0 - 1.0 / (1.0 + found * found), 0.0)


@kernel
def learn_gains(s: State) -> None:
    if s.wald > s.gain_evidence:
        for j in range(s.actuators):
            learn_gain(s, j)
            if s.steps & 3 == j:
                fold_constant(s, j)
                judge_gain(s, j)


@PART.on(shaken)
@kernel
def inflate_gains(s: State, by: float) -> None:
    for j in range(s.actuators):
        inflate(s.term_diagonal[j], by, s.term_prior, s.terms)


@PART.on(forgotten)
@kernel
def forget_gains(s: State) -> None:
    for j in range(s.actuators):
        reset_covariance(s.term_factor[j], s.term_diagonal[j], s.term_prior, s.terms)
        s.term_diagonal[j][0] *= WANDER
        fill(s.omega[j], 0.0, s.terms)
        fill(s.sure_omega[j], 0.0, s.terms)
        s.gain[j] = 1.0
        s.conviction[j] = 0.0
        s.bend[j] = 0.0
    s.uncertainty = 0.0


@PART.on(rescaled)
@kernel
def rescale_terms(s: State, k: int, ratio: float) -> None:
    for j in range(s.actuators):
        by = 1.0
        for term in range(s.sensor_terms + 2 * k, s.sensor_terms + 2 * k + 2):
            by *= carry_over(ratio)
            restate(s.term_factor[j], s.term_diagonal[j], s.term_prior, s.terms, term, by)
            s.omega[j][term] *= by
            s.sure_omega[j][term] *= by
