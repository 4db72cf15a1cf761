"""The dictionary of operating points, and the softmax attention over it. Distance is how much the plant differs."""

import math

from oaktd_fast.kernels.regulator.gains import MAX_LOG_GAIN, log_gain
from oaktd_fast.kernels.regulator.models import WHOLE, weights
from oaktd_fast.kernels.regulator.readings import FAR, REACH, rescaled
from oaktd_fast.kernels.regulator.squares import loosen
from oaktd_fast.kernels.regulator.vectors import assign
from oaktd_fast.machine.kernel import Row, State, hook, kernel
from oaktd_fast.machine.parts import Part, constant, scratch, state
from oaktd_fast.machine.simd import maximum, minimum

FIRST_CENTRE = 250  # ticks of learning, before which the whole plant's model is too raw to seed others
CUTOFF = 1.75  # in squared spacings beyond the nearest: a centre further off gets no attention

PART = Part(
    spacing=constant(0.4, limits=(1e-3, 1e6)),
    n=state("int", start=1, limits=(1, "capacity")),
    centers=state("wide", "capacity", "coordinates", limits=(-REACH, REACH)),
    visits=state("wide", "capacity", limits=(0, 1e4)),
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
def placed(s: State, centre: int, neighbour: int) -> None:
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
def seed_centre(s: State, c: int) -> None:
    """Start from the whole plant's model, with the confidence of 15 ticks."""
    for i in range(s.measurements):
        assign(weights(s, c + 1, i), weights(s, WHOLE, i), s.taps)
    assign(s.factor[c + 1], s.factor[WHOLE], s.packed)
    assign(s.diagonal[c + 1], s.diagonal[WHOLE], s.taps)
    loosen(s.diagonal[c + 1], maximum(minimum(s.steps, 2000.0) / 15.0, 1.0), s.prior, s.taps)
    for j in range(s.actuators):
        s.center_gain[c][j] = log_gain(s, j, s.centers[c])
    s.visits[c] = 0.0
    s.advantage[c] = 0.0


@kernel
def spare_centre(s: State) -> int:
    """The less used of the closest pair, if attention has brought them much closer than the novelty is; or -1."""
    closest, spare = FAR, -1
    for a in range(s.n):
        for b in range(a):
            apart = separation(s, s.centers[a], s.centers[b])
            if apart < closest:
                closest = apart
                spare = a if s.visits[a] < s.visits[b] else b
    return spare if closest <= 0.3 * s.distance[s.nearest] else -1


@kernel
def admit(s: State) -> bool:
    """Place a centre at the operating point, if that is novel. Return whether one was placed."""
    if s.n == 1:
        for k in range(s.coordinates):
            s.centers[0][k] = s.mean[k]
    if s.distance[s.nearest] <= 1.0 or s.steps <= FIRST_CENTRE:
        return False
    c = s.n if s.n < s.capacity else spare_centre(s)
    if c < 0:
        return False
    if s.n == 1:
        seed_centre(s, 0)
    s.n = max(s.n, c + 1)
    for k in range(s.coordinates):
        s.centers[c][k] = s.point[k]
    seed_centre(s, c)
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
                there, age = log_gain(s, j, s.centers[c]), s.visits[c] * s.visits[c] / 225.0
                if s.learning:
                    s.center_gain[c][j] += (there - s.center_gain[c][j]) / (1.0 + age * age)
                level += s.attention[c] * s.center_gain[c][j]
                rest -= s.attention[c] * there
        s.local_gain[j] = math.exp(level + s.conviction[j] * rest) if s.n > 1 else s.gain[j]


@PART.on(rescaled)
@kernel
def shrink_centres(s: State, k: int, ratio: float) -> None:
    for c in range(s.n):
        s.centers[c][s.measurements + s.actuators + k] *= ratio
