"""Tests that take the random probe as an instrumental variable. Drift and feedback cannot fool them.

Did the model foresee the plant's answer to the probe? With f the predicted answer and e what the measurements did
beyond the rest of the prediction, each step gives t = f.e / (|f|² + |e|² + noise). If the plant does not answer, the
signs of t are random, so z = sum(t) / sqrt(sum(t²)) is about normal whatever the noise.
De la Peña, Lai and Shao, Self-Normalized Processes (2009).

Does a further sensor answer the probe? Then it is part of the plant and no load, and it is muted. With w its whitened
change and x the probe's history, |sum(w x)|² / sum(|w x|²) stays about 1 if it does not, and grows if it does.
"""

import math

from oaktd_fast.kernels.regulator.identification.history import ACTUATOR_TAPS, actuator_bank, forgotten, push
from oaktd_fast.kernels.regulator.identification.models import WHOLE, weights
from oaktd_fast.kernels.regulator.sensing.further import rescaled
from oaktd_fast.kernels.regulator.signals import SIGNED, SIZE
from oaktd_fast.kernels.regulator.vectors import SOUND, blend, bounded, dot, fill, partial_dot
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, state
from oaktd_fast.machine.simd import clip, magnitude

SCORE_MEMORY = 0.995
ANSWERS = 4.5  # from which a sensor is taken to answer an actuator
SIZE_RATE = 0.05  # of the running means of a sensor's changes
CLIPPED = 3.0  # times its mean size: a larger change of a sensor counts as this
TINY = 1e-20

PART = Part(
    excitation=state("short", "width", limits=SOUND),  # the history of the probe alone
    score=state("wide", "actuators", limits=SOUND),  # the sum of t
    score_square=state("wide", "actuators", limits=SIZE),
    probe_power=state("wide", limits=SIZE),  # the sum of its moves' squares
    probe_kept=state("wide", limits=SIGNED),  # and of their products with the whole moves
    muted=state("flag", "sensor_slots"),
    echo=state("short", "sensor_slots", "width", limits=SOUND),  # the sum of its changes times the excitation
    echo_square=state("wide", "sensor_slots", limits=SIZE),
    last_change=state("wide", "sensor_slots", limits=SOUND),
    change_square=state("wide", "sensor_slots", limits=SIZE),
    change_product=state("wide", "sensor_slots", limits=SOUND),  # with the change before
    change_size=state("wide", "sensor_slots", limits=SIZE),
)


@kernel
def answer_score(s: State, j: int) -> float:
    """z, for actuator j."""
    return s.score[j] / math.sqrt(s.score_square[j] + TINY)


@kernel
def excite(s: State, moves: Row) -> None:
    """Take in the moves of the last step that owed nothing to the plant, before the history takes in all of them."""
    for j in range(s.actuators):
        push(s, s.excitation, actuator_bank(s, j), ACTUATOR_TAPS, s.input_gain[j] * moves[j])
        s.probe_power += moves[j] * moves[j]
        s.probe_kept += moves[j] * (s.mean_level[j] - s.level[j])


@kernel
def score_answers(s: State) -> None:
    """Before the model learns from this step."""
    for j in range(s.actuators):
        product, squares = 0.0, s.noise
        for i in range(s.measurements):
            theta = weights(s, WHOLE, i)
            foreseen = s.gain[j] * partial_dot(theta, s.excitation, actuator_bank(s, j), actuator_bank(s, j + 1))
            found = foreseen + s.residual[i]
            product += foreseen * found
            squares += foreseen * foreseen + found * found
        term = product / squares
        s.score[j] = SCORE_MEMORY * s.score[j] + term
        s.score_square[j] = SCORE_MEMORY * SCORE_MEMORY * s.score_square[j] + term * term


@kernel
def whitened_change(s: State, k: int) -> float:
    """A sensor's change, less what the one before foretold, and clipped so that no single step decides."""
    change, last = s.sensor_change[k], s.last_change[k]
    white = change - bounded(s.change_product[k] / (s.change_square[k] + TINY), 0.0, 1.0) * last
    s.change_product[k] += SIZE_RATE * (change * last - s.change_product[k])
    s.change_square[k] += SIZE_RATE * (change * change - s.change_square[k])
    s.change_size[k] += SIZE_RATE * (magnitude(white) - s.change_size[k])
    s.last_change[k] = change
    return clip(white / (s.change_size[k] + TINY), CLIPPED)


@kernel
def find_echoes(s: State) -> bool:
    """Return whether a further sensor has just been muted."""
    found = False
    for k in range(s.sensors):
        white = whitened_change(s, k)
        blend(s.echo[k], 1.0, white, s.excitation, s.taps)
        s.echo_square[k] += white * white * dot(s.excitation, s.excitation, s.taps)
        if not s.muted[k] and dot(s.echo[k], s.echo[k], s.taps) > ANSWERS * s.echo_square[k] + TINY:
            s.muted[k] = 1
            found = True
    return found


@PART.on(forgotten)
@kernel
def forget_answers(s: State) -> None:
    fill(s.excitation, 0.0, s.taps)
    s.probe_power = 0.0
    s.probe_kept = 0.0
    for j in range(s.actuators):
        s.score[j] = 0.0
        s.score_square[j] = 0.0
    for k in range(s.sensors):
        fill(s.echo[k], 0.0, s.taps)
        s.echo_square[k] = 0.0
        rescale_changes(s, k, 0.0)


@PART.on(rescaled)
@kernel
def rescale_changes(s: State, k: int, ratio: float) -> None:
    s.last_change[k] *= ratio
    s.change_size[k] *= ratio
    s.change_square[k] *= ratio * ratio
    s.change_product[k] *= ratio * ratio
