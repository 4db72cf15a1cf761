"""The prior in the plant's own scale, so that `span` and the pace hardly bear on what is learnt, or how soon.

An actuator's weights can be no larger than about rms(second difference of y) / rms(move). Its moves enter the
history times `input_gain`, which follows that ratio while the model is young, so one prior serves every plant.
"""

import math

from oaktd_fast.kernels.regulator.identification.history import actuator_bank, forgotten
from oaktd_fast.kernels.regulator.identification.models import WHOLE, weights
from oaktd_fast.kernels.regulator.identification.regressors import MOST_GAIN, scale_input
from oaktd_fast.kernels.regulator.identification.squares import reset_covariance
from oaktd_fast.kernels.regulator.signals import SIZE
from oaktd_fast.kernels.regulator.vectors import SOUND, blend, bounded, fill
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, state
from oaktd_fast.machine.simd import magnitude

LEAST_ROOM, MOST_ROOM = 2.0, 8.0  # times the ratio: the gain is 1 where that lies between these
LEAST_MOVES = 0.01  # the sum of squared moves from which the ratio counts
FIRST_LOOK = 12  # steps, likewise
MUCH_SMALLER = 4.0  # a ratio so far under the gain is worth starting again for

PART = Part(
    change_before=state("wide", "measurements", limits=SOUND),
    bumpiness=state("wide", limits=SIZE),  # the sum of the squared second differences
    busyness=state("wide", limits=SIZE),  # and of the squared moves
    scaled=state("flag"),  # whether the gain has been set from them
)


@kernel
def rescale_input(s: State, j: int, by: float) -> None:
    """Predictions stay as they are, and the covariance too, so the prior widens by this factor."""
    scale_input(s, j, by)
    for tap in range(actuator_bank(s, j), actuator_bank(s, j + 1)):
        s.excitation[tap] *= by
        for i in range(s.measurements):
            weights(s, WHOLE, i)[tap] /= by


@kernel
def fit_prior(s: State) -> bool:
    """After each step of a young model. Return whether its units have changed."""
    for i in range(s.measurements):
        s.bumpiness += (s.change[i] - s.change_before[i]) * (s.change[i] - s.change_before[i])
        s.change_before[i] = s.change[i]
    s.busyness += s.moved
    if s.steps < FIRST_LOOK or s.busyness < LEAST_MOVES or s.bumpiness == 0.0 or s.n > 1:
        return False
    ratio = math.sqrt(s.bumpiness / s.busyness)
    wanted = bounded(bounded(1.0, LEAST_ROOM * ratio, MOST_ROOM * ratio), 1.0 / MOST_GAIN, 0.5 * MOST_GAIN)
    by, first = wanted / magnitude(s.input_gain[0]), not s.scaled
    s.scaled = 1
    if by < 2.0 and not (first and by < 1.0 / MUCH_SMALLER):
        return False
    for j in range(s.actuators):
        rescale_input(s, j, by)
    for k in range(s.sensors):
        blend(s.echo[k], by, 0.0, s.echo[k], s.taps)
        s.echo_square[k] *= by * by
    if by < 1.0:  # what the few steps so far taught under so wide a prior is mostly noise
        reset_covariance(s.factor[WHOLE], s.diagonal[WHOLE], s.prior, s.taps)
        for i in range(s.measurements):
            fill(weights(s, WHOLE, i), 0.0, s.taps)
        fill(s.score, 0.0, s.actuators)
        fill(s.score_square, 0.0, s.actuators)
    return True


@PART.on(forgotten)
@kernel
def forget_scale(s: State) -> None:
    fill(s.input_gain, 1.0, s.actuators)
    fill(s.change_before, 0.0, s.measurements)
    s.bumpiness = 0.0
    s.busyness = 0.0
    s.scaled = 0
