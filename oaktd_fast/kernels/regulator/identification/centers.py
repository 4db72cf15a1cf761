"""The dictionary of operating points, and the softmax attention over it. Distance is how much the plant differs.

This is gain scheduling by a network of local models: attention[c] is proportional to exp(-2 distance[c]²).
Murray-Smith and Johansen, Multiple Model Approaches to Modelling and Control (1997).
"""

import math

from oaktd_fast.kernels.regulator.identification.gains import MAX_LOG_GAIN, log_gain
from oaktd_fast.kernels.regulator.identification.history import forgotten
from oaktd_fast.kernels.regulator.identification.models import MOST_VISITS, WHOLE, weights
from oaktd_fast.kernels.regulator.identification.squares import inflate
from oaktd_fast.kernels.regulator.sensing.further import REACH, rescaled
from oaktd_fast.kernels.regulator.signals import FAR
from oaktd_fast.kernels.regulator.vectors import assign, fill
from oaktd_fast.machine.kernel import Row, State, hook, kernel
from oaktd_fast.machine.parts import Part, constant, scratch, state
from oaktd_fast.machine.simd import maximum, minimum

FIRST_CENTER = 250  # steps of learning, before which the whole plant's model is too raw to seed others
CUTOFF = 1.75  # in squared spacings beyond the nearest: a centre further off gets no attention
SEED_STEPS, OLD_STEPS = 15.0, 2000.0  # a new centre is as sure as after the first; the whole model, at most the second
CROWDED = 0.3  # a centre is moved if its squared distance from another is under this share of the novelty

PART = Part(
    spacing=constant(0.4, limits=(1e-3, 1e6)),
    n=state("int", start=1, limits=(1, "capacity")),
    centers=state("wide", "capacity", "coordinates", limits=(-REACH, REACH)),
    visits=state("wide", "capacity", limits=(0, MOST_VISITS)),
    advantage=state("wide", "capacity", limits=(-20, 200)),  # in weighted squared error, over the whole plant's model
    # The log gain at each centre. It follows the estimate only until the centre has data of its own.
    center_gain=state("wide", "capacity", "actuators", limits=(-MAX_LOG_GAIN, MAX_LOG_GAIN)),
    attention=state("wide", "capacity", start=lambda plan: [1] + [0] * (plan.capacity - 1), limits=(0, 1)),
    nearest=state("int", limits=(0, lambda plan: plan.capacity - 1)),
    second=state("int", limits=(0, lambda plan: plan.capacity - 1)),
    local_gain=state("wide", "actuators", start=1, limits=(1e-4, 1e4)),  # by which the centres' models scale moves
    distance=scratch("wide", "capacity"),  # squared, in spacings
)


@hook
def placed(s: State, center: int, neighbour: int) -> None:
    """A centre is new, or has moved. `neighbour` was the nearest to its place."""


@kernel
def separation(s: State, a: Row, b: Row) -> float:
    square = 0.0
    for k in range(s.coordinates):
        square += s.metric[k] * (a[k] - b[k]) * (a[k] - b[k])
    return square / (s.spacing * s.spacing)


@kernel
def measure_distances(s: State) -> None:
    nearest, second = 0, 0
    for c in range(s.n):
        s.distance[c] = separation(s, s.point, s.centers[c])
        if s.distance[c] < s.distance[nearest]:
            second = nearest
            nearest = c
        elif second == nearest or s.distance[c] < s.distance[second]:
            second = c
    s.nearest = nearest
    s.second = second


@kernel
def seed_center(s: State, c: int) -> None:
    """Start from the whole plant's model, with little confidence."""
    for i in range(s.measurements):
        assign(weights(s, c + 1, i), weights(s, WHOLE, i), s.taps)
    assign(s.factor[c + 1], s.factor[WHOLE], s.packed)
    assign(s.diagonal[c + 1], s.diagonal[WHOLE], s.taps)
    inflate(s.diagonal[c + 1], maximum(minimum(s.steps, OLD_STEPS) / SEED_STEPS, 1.0), s.prior, s.taps)
    for j in range(s.actuators):
        s.center_gain[c][j] = log_gain(s, j, s.centers[c])
    s.visits[c] = 0.0
    s.advantage[c] = 0.0


@kernel
def spare_center(s: State) -> int:
    """The less used of the closest pair, if attention has brought them much closer than the novelty is; or -1."""
    closest, spare = FAR, -1
    for a in range(s.n):
        for b in range(a):
            apart = separation(s, s.centers[a], s.centers[b])
            if apart < closest:
                closest = apart
                spare = a if s.visits[a] < s.visits[b] else b
    return spare if closest <= CROWDED * s.distance[s.nearest] else -1


@kernel
def admit(s: State) -> bool:
    """Place a centre at the operating point, if that is novel. Return whether one was placed."""
    if s.n == 1:
        for k in range(s.coordinates):
            s.centers[0][k] = s.mean[k]
    if s.distance[s.nearest] <= 1.0 or s.steps <= FIRST_CENTER:
        return False
    c = s.n if s.n < s.capacity else spare_center(s)
    if c < 0:
        return False
    if s.n == 1:
        seed_center(s, 0)
    s.n = max(s.n, c + 1)
    for k in range(s.coordinates):
        s.centers[c][k] = s.point[k]
    seed_center(s, c)
    placed(s, c, s.nearest)
    return True


@kernel
def attend(s: State) -> None:
    whole = 0.0
    for c in range(s.n):
        beyond = s.distance[c] - s.distance[s.nearest]
        s.attention[c] = math.exp(-2.0 * beyond) if beyond < CUTOFF else 0.0
        whole += s.attention[c]
    for c in range(s.n):
        s.attention[c] /= whole


@kernel
def find_local_gains(s: State) -> None:
    """The centres' own gains, corrected for the way from them to the operating point."""
    for j in range(s.actuators):
        level, rest = 0.0, log_gain(s, j, s.point)
        for c in range(s.n if s.n > 1 else 0):
            if s.attention[c] > 0.0:
                there, age = log_gain(s, j, s.centers[c]), s.visits[c] * s.visits[c] / (SEED_STEPS * SEED_STEPS)
                if s.learning:
                    s.center_gain[c][j] += (there - s.center_gain[c][j]) / (1.0 + age * age)
                level += s.attention[c] * s.center_gain[c][j]
                rest -= s.attention[c] * there
        s.local_gain[j] = math.exp(level + s.conviction[j] * rest) if s.n > 1 else s.gain[j]


@PART.on(forgotten)
@kernel
def forget_centers(s: State) -> None:
    for c in range(s.capacity):
        fill(s.centers[c], 0.0, s.coordinates)
        fill(s.center_gain[c], 0.0, s.actuators)
        s.visits[c] = 0.0
        s.advantage[c] = 0.0
        s.attention[c] = 0.0 if c else 1.0
    fill(s.local_gain, 1.0, s.actuators)
    s.n = 1
    s.nearest = 0
    s.second = 0


@PART.on(rescaled)
@kernel
def shrink_centers(s: State, k: int, ratio: float) -> None:
    for c in range(s.n):
        s.centers[c][s.measurements + s.actuators + k] *= ratio
