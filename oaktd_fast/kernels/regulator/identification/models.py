"""ARX models of each measurement's next change, by recursive least squares (RLS): the whole plant's, and each centre's.

    dy[k + 1] = theta . history[k] + innovation[k + 1]

`history` holds the changes of the measurements, the further sensors and the actuators. Working in changes gives
integral action. The whole plant's model guides attention and seeds new centres.
Ljung, System Identification: Theory for the User (1999), chapters 4 and 11.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.kernels.regulator.identification import squares
from oaktd_fast.kernels.regulator.identification.history import (
    ACTUATOR_POLES,
    ACTUATOR_TAPS,
    MEASURED_POLES,
    MEASURED_TAPS,
    SENSOR_POLES,
    actuator_bank,
    amplify,
    by_bank,
    forgotten,
    push,
    sensor_bank,
)
from oaktd_fast.kernels.regulator.identification.squares import (
    bierman_update,
    inflate,
    project,
    reset_covariance,
    restate,
    wald_statistic,
)
from oaktd_fast.kernels.regulator.sensing.further import carry_over, rescaled
from oaktd_fast.kernels.regulator.sensing.pacing import sensor_noise
from oaktd_fast.kernels.regulator.signals import FAR, SIZE
from oaktd_fast.kernels.regulator.vectors import SOUND, assign, blend, bounded, dot, fill, partial_dot
from oaktd_fast.kernels.rng import uniform
from oaktd_fast.machine.kernel import Row, State, hook, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import clip, maximum, minimum

WHOLE = 0  # the whole plant's model; that of centre c is c + 1
MADE_UP_NOISE = 2e-4  # added to the measurements while learning, so that a noiseless plant still gives one best model
MADE_UP_SHARE = 0.3  # of the sensor's own noise, which that is at most
LEAST_NOISE = 1e-12  # as a variance
LEAST_SHARE = 0.2  # of the attention, for a centre to learn
FIRST_NOISE = 1e-6  # at least this is assumed at first, since a coarse sensor looks perfect until it moves
SURPRISE = 4.0  # when the errors' variance grows by more than this, the plant has changed
LARGEST_PREDICTION = 10.0  # spans in a step
OUTLIER = 9.0  # times the variance: a larger squared error counts as this, and smaller motion is rest
GRAIN_VARIANCE = 0.04  # of a coarse sensor's errors, at least, in squared steps
FIRST_STEPS, SETTLING_STEPS = 10, 30  # until large errors are discounted, and until the noise is known
NOISE_RATE, RECENT_RATE, USUAL_RATE = 0.01, 0.2, 0.003  # of the three estimates of the noise
RECENT_SHARE, MISS_SHARE = 0.2, 0.1  # of recent errors and of this one, in the variance that a step is given
GAIN_VARIANCE, UNCERTAIN_SHARE = 0.003, 1.5  # likewise, of the actuators' squared effect
FORGETTING, YOUNG_FORGETTING, YOUNG_STEPS = 0.0005, 0.2, 20.0  # a step forgets the first + the second / (age + third)
ADVANTAGE_MEMORY, ADVANTAGE_STEP, LEAST_ADVANTAGE, MOST_ADVANTAGE = 0.998, 4.0, -20.0, 200.0
MOST_VISITS = 1e4
SLOW_TAPS = 5
LUCK = 0.02  # a few steps can fit by luck, so the evidence is at most this times their number squared
MOST_EVIDENCE = 1e9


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
    steps=state("long"),  # steps learnt from
    noise=state("wide", start=FIRST_NOISE, limits=(LEAST_NOISE / 2, FAR)),  # the variance of the errors of prediction
    recent_noise=state("wide", limits=SIZE),  # over the last few steps
    usual_noise=state("wide", start=FIRST_NOISE, limits=(LEAST_NOISE / 2, FAR)),
    made_up=state("wide", "measurements", limits=SOUND),
    evidence=state("wide", "actuators", limits=SIZE),  # that the model knows what each actuator does
    wald=state("wide", limits=SIZE),  # the least of it
    late_evidence=state("wide", limits=SIZE),  # the part of it that lies in the slowest taps
    regressor=scratch("short", "width"),  # of the whole plant's model
    local=scratch("short", "width"),  # of the centres' models
    image=scratch("short", "width"),
    gain_vector=scratch("short", "width"),
    target=scratch("wide", "measurements"),
    residual=scratch("wide", "measurements"),  # of the whole plant's model
    effect=scratch("wide", "actuators", "measurements"),  # the part of its prediction that each actuator causes
    power=scratch("wide"),  # the squared size of all those effects together
    miss=scratch("wide"),  # the mean squared error of the models in use
    leverage=scratch("wide"),  # the variance of the whole plant's prediction
    weighing=scratch("wide"),  # the variance that this step is taken to have
)


@hook
def shaken(s: State, by: float) -> None:
    """The plant has changed, so every covariance is to grow by this factor."""


@kernel
def weights(s: State, model: int, i: int) -> Row:
    return s.theta[model * s.measurements + i]


@kernel
def model_at(s: State, center: int) -> int:
    """Until there is a second centre, the whole plant's model serves."""
    return center + 1 if s.n > 1 else WHOLE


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
        s.expected[i] = bounded(predict(s, i), -LARGEST_PREDICTION, LARGEST_PREDICTION)


@kernel
def pose(s: State) -> None:
    """After `expect`: set up this step's regression, with the made-up noise in it."""
    assign(s.regressor, s.history, s.taps)
    amplify(s, s.regressor, s.gain)
    for k in range(s.measurements * MEASURED_TAPS):
        s.regressor[k] += s.shadow[k]
        s.local[k] += s.shadow[k]
    for i in range(s.measurements):
        size = minimum(MADE_UP_NOISE, MADE_UP_SHARE * sensor_noise(s, i)) if s.jitter[i] > 0.0 else MADE_UP_NOISE
        noise = (2.0 * uniform(s) - 1.0) * (math.sqrt(3.0) * size)
        s.target[i] = s.change[i] + noise - s.made_up[i]
        push(s, s.shadow, i * MEASURED_TAPS, MEASURED_TAPS, noise - s.made_up[i])
        s.made_up[i] = noise


@kernel
def appraise(s: State) -> None:
    """Find the models' errors, and how much of the prediction is the actuators' doing."""
    s.power = 0.0
    s.miss = 0.0
    for i in range(s.measurements):
        theta, caused = weights(s, WHOLE, i), 0.0
        for j in range(s.actuators):
            s.effect[j][i] = partial_dot(theta, s.regressor, actuator_bank(s, j), actuator_bank(s, j + 1))
            caused += s.effect[j][i]
        s.residual[i] = s.target[i] - dot(theta, s.regressor, s.taps)
        error = s.target[i] - predict(s, i)
        s.power += caused * caused
        s.miss += error * error / s.measurements


@kernel
def is_moving(s: State) -> bool:
    """At rest the readings hold no news, so there is nothing to learn and no reason to forget."""
    return s.motion > OUTLIER * s.noise + s.grain * s.grain


@kernel
def track_noise(s: State) -> None:
    """Follow the errors' variance, and choose this step's: large errors count for less, as a load may cause them."""
    miss = s.miss * s.noise / (s.noise + s.leverage) if s.steps > 3 else s.miss
    s.recent_noise += RECENT_RATE * (miss - s.recent_noise)
    usual = minimum(miss, OUTLIER * s.noise) if s.steps >= FIRST_STEPS else miss
    s.noise += maximum(NOISE_RATE, 2.0 / (s.steps + 1)) * (usual - s.noise)
    age = s.steps / SETTLING_STEPS
    first = minimum(FIRST_NOISE, OUTLIER * sensor_noise(s, 0) * sensor_noise(s, 0)) if s.grain > 0.0 else FIRST_NOISE
    least = maximum(LEAST_NOISE + first / (1.0 + age * age), GRAIN_VARIANCE * s.grain * s.grain)
    s.noise = maximum(s.noise, least)
    s.weighing = s.noise + RECENT_SHARE * s.recent_noise + MISS_SHARE * miss
    s.weighing += (GAIN_VARIANCE + UNCERTAIN_SHARE * s.uncertainty) * s.power


@kernel
def watch_for_change(s: State) -> None:
    s.usual_noise += (USUAL_RATE if s.steps >= SETTLING_STEPS else 1.0) * (s.noise - s.usual_noise)
    excess = s.noise / (SURPRISE * s.usual_noise)
    if excess > 1.0:
        s.usual_noise *= excess
        shaken(s, excess * excess)


@PART.on(shaken)
@kernel
def inflate_models(s: State, by: float) -> None:
    for model in range(s.n + 1):
        inflate(s.diagonal[model], by, s.prior, s.taps)


@kernel
def forgetting(s: State) -> float:
    return FORGETTING + YOUNG_FORGETTING / (s.steps + YOUNG_STEPS) if is_moving(s) else 0.0


@kernel
def learn_whole(s: State) -> None:
    """Leaves the gain vector, before scaling, in `gain_vector`."""
    s.steps += 1
    s.leverage = project(s.factor[WHOLE], s.diagonal[WHOLE], s.regressor, s.image, s.taps)
    track_noise(s)
    bierman_update(s.factor[WHOLE], s.diagonal[WHOLE], s.image, s.gain_vector, s.taps, s.weighing)
    for i in range(s.measurements):
        blend(weights(s, WHOLE, i), 1.0, s.residual[i] / (s.weighing + s.leverage), s.gain_vector, s.taps)
    inflate(s.diagonal[WHOLE], 1.0 + forgetting(s), s.prior, s.taps)


@kernel
def learn_center(s: State, c: int) -> None:
    model, noise = c + 1, s.weighing / s.attention[c]
    s.visits[c] = minimum(s.visits[c] + s.attention[c], MOST_VISITS)
    leverage = project(s.factor[model], s.diagonal[model], s.local, s.image, s.taps)
    bierman_update(s.factor[model], s.diagonal[model], s.image, s.gain_vector, s.taps, noise)
    s.advantage[c] *= ADVANTAGE_MEMORY
    for i in range(s.measurements):
        theta = weights(s, model, i)
        error = s.target[i] - dot(theta, s.local, s.taps)
        better = clip((s.residual[i] * s.residual[i] - error * error) / s.weighing, ADVANTAGE_STEP)
        s.advantage[c] = bounded(s.advantage[c] + s.attention[c] * better, LEAST_ADVANTAGE, MOST_ADVANTAGE)
        blend(theta, 1.0, error / (noise + leverage), s.gain_vector, s.taps)
    inflate(s.diagonal[model], 1.0 + 2.0 * s.attention[c] * forgetting(s), s.prior, s.taps)


@kernel
def centers_learn(s: State) -> bool:
    """With no further sensors the operating point moves slowly, and every fourth step is enough for them."""
    return s.n > 1 and (s.sensors > 0 or s.steps & 3 == 0)


@kernel
def learn_centers(s: State, busy: bool) -> None:
    """Only the two nearest learn, and in a busy step only one, which bounds the work."""
    if centers_learn(s):
        learn_center(s, s.nearest)
        if s.sensors and s.attention[s.second] > LEAST_SHARE and not busy:
            learn_center(s, s.second)


@kernel
def weigh_evidence(s: State) -> None:
    """Wald's statistic for each actuator's weights, less what chance would give.

    It stays low if an actuator only ever moved in answer to the measurements, or in step with another.
    """
    s.late_evidence = 0.0
    for j in range(s.actuators):
        s.evidence[j] = -0.5 * ACTUATOR_TAPS * s.measurements
    for i in range(s.measurements):
        assign(s.image, weights(s, WHOLE, i), s.taps)
        for j in range(s.actuators - 1, -1, -1):
            first = actuator_bank(s, j)
            slow, stop = first + ACTUATOR_TAPS - SLOW_TAPS, first + ACTUATOR_TAPS
            late = wald_statistic(s.factor[WHOLE], s.diagonal[WHOLE], s.image, slow, stop)
            s.evidence[j] += late + wald_statistic(s.factor[WHOLE], s.diagonal[WHOLE], s.image, first, slow)
            s.late_evidence += late / s.actuators
    s.late_evidence = bounded(s.late_evidence, 0.0, MOST_EVIDENCE)
    s.wald = FAR
    most = minimum(LUCK * s.steps * s.steps, MOST_EVIDENCE)
    for j in range(s.actuators):
        s.evidence[j] = bounded(s.evidence[j], 0.0, most)
        s.wald = minimum(s.wald, s.evidence[j])


@kernel
def lasting_variance(s: State, first: int, stop: int) -> float:
    """Of the lasting effect g.theta of a bank, in the whole plant's model. It leaves g in `gain_vector`."""
    fill(s.gain_vector, 0.0, s.taps)
    for tap in range(first, stop):
        s.gain_vector[tap] = s.coupling[tap] / (1.0 - s.pole[tap])  # the tap's gain at rest
    return project(s.factor[WHOLE], s.diagonal[WHOLE], s.gain_vector, s.image, s.taps)


@kernel
def strength(s: State, theta: Row, j: int) -> float:
    """The squared size of one measurement's response to a unit move of actuator j."""
    return partial_dot(theta, theta, actuator_bank(s, j), actuator_bank(s, j + 1))


@PART.on(forgotten)
@kernel
def forget_models(s: State) -> None:
    for model in range(s.models):
        reset_covariance(s.factor[model], s.diagonal[model], s.prior, s.taps)
        for i in range(s.measurements):
            fill(weights(s, model, i), 0.0, s.taps)
    fill(s.evidence, 0.0, s.actuators)
    s.wald = 0.0
    s.late_evidence = 0.0
    s.steps = 0
    s.noise = FIRST_NOISE
    s.usual_noise = FIRST_NOISE
    s.recent_noise = 0.0


@PART.on(rescaled)
@kernel
def rescale_models(s: State, k: int, ratio: float) -> None:
    for model in range(s.n + 1):
        for tap in range(sensor_bank(s, k), sensor_bank(s, k + 1)):
            restate(s.factor[model], s.diagonal[model], s.prior, s.taps, tap, carry_over(ratio))
            for i in range(s.measurements):
                weights(s, model, i)[tap] *= carry_over(ratio)
