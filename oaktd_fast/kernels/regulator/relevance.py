"""The slow timescale: which coordinates of the operating point change the plant, and so deserve attention.

Each has a slope, by which it would shift all of the whole plant's weights. A slope earns its
coordinate attention only as far as it improves predictions that were made before the outcome.
"""

import math

from oaktd_fast.kernels.regulator.history import sensor_bank
from oaktd_fast.kernels.regulator.readings import FAR, REACH, rescaled
from oaktd_fast.kernels.regulator.vectors import blend, dot, fill
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, constant, scratch, setting, state
from oaktd_fast.machine.simd import maximum, minimum

PART = Part(
    slope_rows=setting("int", value=lambda plan: plan.coordinates * plan.measurements),
    even_attention=constant(0.0),  # above 0, every coordinate has this weight, and none is learnt
    slope=state("short", "slope_rows", "width"),
    benefit=state("wide", "coordinates"),  # by how much each slope has lowered the weighted squared error
    usual_power=state("wide", limits=(0, FAR)),  # the actuators' squared effect, weighted likewise
    mean=state("wide", "coordinates", limits=(-REACH, REACH)),
    spread=state("wide", "coordinates", limits=(0, 4 * REACH**2)),  # a variance
    relevance=state("wide", "coordinates", limits=(0, 10)),  # the plant's relative change over a standard deviation
    metric=state("wide", "coordinates", limits=(0, 1e6)),  # the weight of each squared difference in a distance
    standard=scratch("wide", "coordinates"),
    shift=scratch("wide", "coordinates"),
)


@kernel
def track_spread(s: State) -> None:
    rate = maximum(1.0 / s.steps, 0.001)
    for k in range(s.coordinates):
        offset = s.point[k] - s.mean[k]
        s.mean[k] += rate * offset
        s.spread[k] += rate * (offset * offset - s.spread[k])


@kernel
def learn_slopes(s: State) -> None:
    """A Newton step for all the slopes at once, along the `direction` of the whole plant's own update."""
    rate, norm = maximum(2.0 / s.steps, 0.001), s.weighing + s.leverage
    for k in range(s.coordinates):
        s.standard[k] = (s.point[k] - s.mean[k]) / math.sqrt(s.spread[k] + 0.02)
        norm += 2.0 * s.leverage * s.standard[k] * s.standard[k]
        s.benefit[k] *= 1.0 - rate
    s.usual_power += rate * (s.power / s.weighing - s.usual_power)
    for i in range(s.measurements):
        error = s.residual[i]
        for k in range(s.coordinates):
            s.shift[k] = s.standard[k] * dot(s.slope[k * s.measurements + i], s.regressor, s.taps)
            error -= s.shift[k]
        for k in range(s.coordinates):
            s.benefit[k] += rate * s.shift[k] * (2.0 * error + s.shift[k]) / s.weighing
            blend(s.slope[k * s.measurements + i], 0.999, 2.0 * s.standard[k] * error / norm, s.direction, s.taps)


@kernel
def gain_variance(s: State, k: int) -> float:
    """The variance of the log gain that coordinate k causes, for the actuator where it is most."""
    most = 0.0
    for j in range(s.actuators):
        curvature = s.sure_omega[j][2 + 2 * k]
        slope = s.sure_omega[j][1 + 2 * k] + 2.0 * curvature * s.mean[k]
        most = maximum(most, (slope * slope + 4.0 * curvature * curvature * s.spread[k]) * s.spread[k])
    return most


@kernel
def rank(s: State) -> None:
    """The leading coordinate takes a fifth of its own variance from each, since centres are few."""
    most = 0.0
    for k in range(s.coordinates):
        s.shift[k] = minimum(maximum(2.0 * s.benefit[k] / (s.usual_power + 0.1), gain_variance(s, k)), 99.0)
        most = maximum(most, s.shift[k])
    for k in range(s.coordinates):
        variance = s.even_attention if s.even_attention > 0.0 else maximum(s.shift[k] - 0.2 * most, 0.0)
        s.relevance[k] = math.sqrt(variance)
        s.metric[k] = variance / (s.spread[k] + 1e-3)


@kernel
def learn_relevance(s: State) -> None:
    track_spread(s)
    if s.steps > 100:
        learn_slopes(s)
    if s.steps & 3 == 2:
        rank(s)


@PART.on(rescaled)
@kernel
def release_slopes(s: State, k: int, ratio: float) -> None:
    own = s.measurements + s.actuators + k
    s.benefit[own] = 0.0
    s.relevance[own] = 0.0
    s.metric[own] = 0.0
    s.mean[own] *= ratio
    s.spread[own] *= ratio * ratio
    for i in range(s.measurements):
        fill(s.slope[own * s.measurements + i], 0.0, s.taps)
    for row in range(s.slope_rows):
        for tap in range(sensor_bank(s, k), sensor_bank(s, k + 1)):
            s.slope[row][tap] = 0.0
