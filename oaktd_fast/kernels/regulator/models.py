"""Linear models of each measurement's next change: one of the whole plant, and one at each centre.

Working in changes gives integral action. The whole plant's model guides attention and seeds new centres.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.kernels.regulator import squares
from oaktd_fast.kernels.regulator.history import (
    ACTUATOR_POLES,
    ACTUATOR_TAPS,
    MEASURED_POLES,
    MEASURED_TAPS,
    SENSOR_POLES,
    actuator_bank,
    amplify,
    by_bank,
    push,
    sensor_bank,
)
from oaktd_fast.kernels.regulator.readings import FAR, MATURE, carry_over, rescaled
from oaktd_fast.kernels.regulator.squares import absorb, loosen, peel, project, release, restate
from oaktd_fast.kernels.regulator.vectors import SOUND, assign, blend, bounded, dot, fill, partial_dot
from oaktd_fast.kernels.rng import uniform
from oaktd_fast.machine.kernel import Row, State, hook, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import clip, maximum, minimum

WHOLE = 0  # the whole plant's model; that of centre c is c + 1
MADE_UP_NOISE = 2e-4  # added to the measurements while learning, so that a noiseless plant still gives one best model
LEAST_NOISE = 1e-9  # as a variance
LEAST_SHARE = 0.2  # of the attention, for a centre to learn
FIRST_NOISE = 1e-6  # at least this is assumed at first, since a coarse sensor looks perfect until it moves
SURPRISE = 4.0  # when the errors' variance grows by more than this, the plant has changed


def _prior(poles: tuple[float, ...], first: float, decay: float, power: int) -> NDArray[np.float64]:
    """Slow filters are held near 0. Left free, they fit slow modes that the plant does not have."""
    return first * decay ** np.arange(len(poles)) * np.minimum((1 - np.array(poles)) / 0.4, 1) ** power


def _priors(plan: Any) -> NDArray[np.float64]:
    measured, sensor = _prior(MEASURED_POLES, 0.2, 0.75, 2), _prior(SENSOR_POLES, 0.01, 1.0, 2)
    return by_bank(plan, measured, sensor, _prior(ACTUATOR_POLES, 0.1, 0.93, 3))


PART = Part(
    capacity=setting("int"),
    models=setting("int", value=lambda plan: plan.capacity + 1),
    packed=setting("int", value=lambda plan: len(squares.identity(plan.taps))),
    weight_rows=setting("int", value=lambda plan: plan.models * plan.measurements),
    prior=setting("short", "width", value=_priors),
    theta=state("short", "weight_rows", "width", limits=SOUND),
    factor=state("short", "models", "packed", start=lambda plan: squares.identity(plan.taps), limits=SOUND),
    diagonal=state("short", "models", "width", start=lambda plan: plan.prior, limits=(0, 1)),
    steps=state("long"),  # ticks learnt from
    noise=state("wide", start=FIRST_NOISE, limits=(LEAST_NOISE / 2, FAR)),  # the variance of the errors of prediction
    recent_noise=state("wide", limits=(0, FAR)),  # over the last few ticks
    usual_noise=state("wide", start=FIRST_NOISE, limits=(LEAST_NOISE / 2, FAR)),
    made_up=state("wide", "measurements", limits=SOUND),
    evidence=state("wide", "actuators", limits=(0, FAR)),  # that the model knows what each actuator does
    proof=state("wide", limits=(0, FAR)),  # the least of it
    regressor=scratch("short", "width"),  # of the whole plant's model
    local=scratch("short", "width"),  # of the centres' models
    image=scratch("short", "width"),
    direction=scratch("short", "width"),
    target=scratch("wide", "measurements"),
    residual=scratch("wide", "measurements"),  # of the whole plant's model
    effect=scratch("wide", "actuators", "measurements"),  # the part of its prediction that each actuator causes
    power=scratch("wide"),  # the squared size of all those effects together
    agreement=scratch("wide"),  # their product with what the measurements did, beyond the rest of the prediction
    miss=scratch("wide"),  # the mean squared error of the models in use
    leverage=scratch("wide"),  # the variance of the whole plant's prediction
    weighing=scratch("wide"),  # the variance that this tick is taken to have
)


@hook
def shaken(s: State, by: float) -> None:
    """The plant has changed, so every covariance is to grow by this factor."""


@kernel
def weights(s: State, model: int, i: int) -> Row:
    return s.theta[model * s.measurements + i]


@kernel
def model_at(s: State, centre: int) -> int:
    """Until there is a second centre, the whole plant's model serves."""
    return centre + 1 if s.n > 1 else WHOLE


@kernel
def predict(s: State, i: int) -> float:
    """The change of measurement i, by the centres in attention, for the regressor in `local`."""
    change = 0.0
    for c in range(s.n):
        if s.attention[c] > 0.0:
            change += s.attention[c] * dot(weights(s, model_at(s, c), i), s.local, s.taps)
    return change


@kernel
def expect(s: State) -> None:
    assign(s.local, s.history, s.taps)
    amplify(s, s.local, s.local_gain)
    for i in range(s.measurements):
        s.expected[i] = bounded(predict(s, i), -1.0, 1.0)


@kernel
def pose(s: State) -> None:
    """After `expect`: set up this tick's regression, with the made-up noise in it."""
    assign(s.regressor, s.history, s.taps)
    amplify(s, s.regressor, s.gain)
    for k in range(s.measurements * MEASURED_TAPS):
        s.regressor[k] += s.shadow[k]
        s.local[k] += s.shadow[k]
    for i in range(s.measurements):
        noise = (2.0 * uniform(s) - 1.0) * (math.sqrt(3.0) * MADE_UP_NOISE)
        s.target[i] = s.change[i] + noise - s.made_up[i]
        push(s, s.shadow, i * MEASURED_TAPS, MEASURED_TAPS, noise - s.made_up[i])
        s.made_up[i] = noise


@kernel
def appraise(s: State) -> None:
    """Find the models' errors, and how much of the prediction is the actuators' doing."""
    s.power = 0.0
    s.agreement = 0.0
    s.miss = 0.0
    for i in range(s.measurements):
        theta, caused = weights(s, WHOLE, i), 0.0
        for j in range(s.actuators):
            s.effect[j][i] = partial_dot(theta, s.regressor, actuator_bank(s, j), actuator_bank(s, j + 1))
            caused += s.effect[j][i]
        s.residual[i] = s.target[i] - dot(theta, s.regressor, s.taps)
        error = s.target[i] - predict(s, i)
        s.power += caused * caused
        s.agreement += caused * (caused + s.residual[i])
        s.miss += error * error / s.measurements


@kernel
def is_moving(s: State) -> bool:
    """At rest the readings hold no news, so there is nothing to learn and no reason to forget."""
    return s.motion > 9.0 * s.noise + s.grain * s.grain


@kernel
def track_noise(s: State) -> None:
    """Follow the errors' variance, and choose this tick's: large errors count for less, as a load may cause them."""
    miss = s.miss * s.noise / (s.noise + s.leverage) if s.steps > 3 else s.miss
    s.recent_noise += 0.2 * (miss - s.recent_noise)
    usual = minimum(miss, 9.0 * s.noise) if s.steps >= 10 else miss
    s.noise += maximum(0.01, 2.0 / (s.steps + 1)) * (usual - s.noise)
    age = s.steps / 30.0
    s.noise = maximum(s.noise, maximum(LEAST_NOISE + FIRST_NOISE / (1.0 + age * age), 0.04 * s.grain * s.grain))
    s.weighing = s.noise + 0.2 * s.recent_noise + 0.1 * miss + (0.003 + 1.5 * s.uncertainty) * s.power


@kernel
def watch_for_change(s: State) -> None:
    s.usual_noise += (0.003 if s.steps >= 30 else 1.0) * (s.noise - s.usual_noise)
    excess = s.noise / (SURPRISE * s.usual_noise)
    if excess > 1.0:
        s.usual_noise *= excess
        shaken(s, excess * excess)


@PART.on(shaken)
@kernel
def loosen_models(s: State, by: float) -> None:
    for model in range(s.n + 1):
        loosen(s.diagonal[model], by, s.prior, s.taps)


@kernel
def forgetting(s: State) -> float:
    return 0.0005 + 0.2 / (s.steps + 20.0) if is_moving(s) else 0.0


@kernel
def learn_whole(s: State) -> None:
    """Leaves the gain vector, before scaling, in `direction`."""
    s.steps += 1
    for k in range(s.sensors):
        s.sensor_age[k] = min(s.sensor_age[k] + 1, MATURE)
    s.leverage = project(s.factor[WHOLE], s.diagonal[WHOLE], s.regressor, s.image, s.taps)
    track_noise(s)
    absorb(s.factor[WHOLE], s.diagonal[WHOLE], s.image, s.direction, s.taps, s.weighing)
    for i in range(s.measurements):
        blend(weights(s, WHOLE, i), 1.0, s.residual[i] / (s.weighing + s.leverage), s.direction, s.taps)
    loosen(s.diagonal[WHOLE], 1.0 + forgetting(s), s.prior, s.taps)


@kernel
def learn_centre(s: State, c: int) -> None:
    model, noise = c + 1, s.weighing / s.attention[c]
    s.visits[c] = minimum(s.visits[c] + s.attention[c], 1e4)
    leverage = project(s.factor[model], s.diagonal[model], s.local, s.image, s.taps)
    absorb(s.factor[model], s.diagonal[model], s.image, s.direction, s.taps, noise)
    s.advantage[c] *= 0.998
    for i in range(s.measurements):
        theta = weights(s, model, i)
        error = s.target[i] - dot(theta, s.local, s.taps)
        better = clip((s.residual[i] * s.residual[i] - error * error) / s.weighing, 4.0)
        s.advantage[c] = bounded(s.advantage[c] + s.attention[c] * better, -20.0, 200.0)
        blend(theta, 1.0, error / (noise + leverage), s.direction, s.taps)
    loosen(s.diagonal[model], 1.0 + 2.0 * s.attention[c] * forgetting(s), s.prior, s.taps)


@kernel
def learn_centres(s: State, busy: bool) -> None:
    """Only the two nearest learn, and in a busy tick only one, which bounds the work."""
    if s.n > 1:
        learn_centre(s, s.nearest)
        if s.attention[s.second] > LEAST_SHARE and not busy:
            learn_centre(s, s.second)


@kernel
def weigh_evidence(s: State) -> None:
    """Wald's statistic for each actuator's weights, less what chance would give.

    It stays low if an actuator only ever moved in answer to the measurements, or in step with another.
    """
    for j in range(s.actuators):
        s.evidence[j] = -0.5 * ACTUATOR_TAPS * s.measurements
    for i in range(s.measurements):
        assign(s.image, weights(s, WHOLE, i), s.taps)
        for j in range(s.actuators - 1, -1, -1):
            first = actuator_bank(s, j)
            s.evidence[j] += peel(s.factor[WHOLE], s.diagonal[WHOLE], s.image, first, first + ACTUATOR_TAPS)
    s.proof = FAR
    most = minimum(0.02 * s.steps * s.steps, 1e9)  # a few ticks can fit by luck
    for j in range(s.actuators):
        s.evidence[j] = bounded(s.evidence[j], 0.0, most)
        s.proof = minimum(s.proof, s.evidence[j])


@kernel
def strength(s: State, theta: Row, j: int) -> float:
    """The squared size of one measurement's response to a unit move of actuator j."""
    return partial_dot(theta, theta, actuator_bank(s, j), actuator_bank(s, j + 1))


@kernel
def unlearn(s: State) -> None:
    """Go back to the prior. Only the whole plant's model is left, and new centres will start from it."""
    for tap in range(s.taps):
        release(s.factor[WHOLE], s.diagonal[WHOLE], s.prior, s.taps, tap)
    for i in range(s.measurements):
        fill(weights(s, WHOLE, i), 0.0, s.taps)
    fill(s.evidence, 0.0, s.actuators)
    s.proof = 0.0
    s.steps = 0
    s.n = 1


@PART.on(rescaled)
@kernel
def rescale_models(s: State, k: int, ratio: float) -> None:
    for model in range(s.n + 1):
        for tap in range(sensor_bank(s, k), sensor_bank(s, k + 1)):
            restate(s.factor[model], s.diagonal[model], s.prior, s.taps, tap, carry_over(ratio))
            for i in range(s.measurements):
                weights(s, model, i)[tap] *= carry_over(ratio)
