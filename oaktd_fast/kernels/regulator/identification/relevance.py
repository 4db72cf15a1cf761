"""The slow timescale: which coordinates of the operating point change the plant, and so deserve attention.

Each has a slope, by which it would shift all of the whole plant's weights. A slope earns its
coordinate attention only as far as it improves predictions that were made before the outcome.
One more slope belongs to a constant, and shows how much of that is merely quicker learning.
"""

import math

from oaktd_fast.kernels.regulator.identification.history import forgotten, sensor_bank
from oaktd_fast.kernels.regulator.identification.models import WHOLE, weights
from oaktd_fast.kernels.regulator.identification.squares import variance_of
from oaktd_fast.kernels.regulator.sensing.further import REACH, carry_over, rescaled
from oaktd_fast.kernels.regulator.signals import SIZE
from oaktd_fast.kernels.regulator.vectors import SOUND, blend, bounded, dot, fill
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import magnitude, maximum, minimum

PRESUMED = 0.3  # the variance that a sensor is taken to cause, once it is known to meter a load
METERS_A_LOAD = 15.0  # Wald's statistic of its weights, from which that is presumed
METERED_STEP = 0.1  # of its scale: a larger change of a metered load is a step
SLOW_RATE, SLOPE_MEMORY = 0.001, 0.999
LEAST_SPREAD, METRIC_SPREAD = 0.02, 1e-3  # variances added to a coordinate's own, for a slope and for a distance
FIRST_SLOPE, RIPE, OLD = 100, 300.0, 2000.0  # steps: slopes are learnt, they begin to count, and luck has faded
LEAST_POWER, MOST_VARIANCE, MOST_METRIC = 0.1, 99.0, 1e6
LEADERS_SHARE = 0.2

PART = Part(
    slopes=setting("int", value=lambda plan: plan.coordinates + 1),
    slope_rows=setting("int", value=lambda plan: plan.slopes * plan.measurements),
    slope=state("short", "slope_rows", "width", limits=SOUND),
    benefit=state("wide", "slopes", limits=SOUND),  # by how much each slope has lowered the weighted squared error
    usual_power=state("wide", limits=SIZE),  # the actuators' squared effect, weighted likewise
    mean=state("wide", "coordinates", limits=(-REACH, REACH)),
    spread=state("wide", "coordinates", limits=(0, 4 * REACH**2)),  # a variance
    relevance=state("wide", "coordinates", limits=(0, 10)),  # the plant's relative change over a standard deviation
    metric=state("wide", "coordinates", limits=(0, MOST_METRIC)),  # the weight of each squared difference in a distance
    presumption=state("wide", "coordinates", limits=(0, PRESUMED)),
    standard=scratch("wide", "slopes"),
    shift=scratch("wide", "slopes"),
)


@kernel
def track_spread(s: State) -> None:
    rate = maximum(1.0 / s.steps, SLOW_RATE)
    for k in range(s.coordinates):
        offset = s.point[k] - s.mean[k]
        s.mean[k] += rate * offset
        s.spread[k] += rate * (offset * offset - s.spread[k])


@kernel
def learn_slopes(s: State) -> None:
    """A Newton step for all the slopes at once, along the `gain_vector` of the whole plant's own update."""
    rate, norm = maximum(2.0 / s.steps, SLOW_RATE), s.weighing + s.leverage
    for k in range(s.slopes):
        s.standard[k] = 1.0
        if k < s.coordinates:
            s.standard[k] = (s.point[k] - s.mean[k]) / math.sqrt(s.spread[k] + LEAST_SPREAD)
        norm += 2.0 * s.leverage * s.standard[k] * s.standard[k]
        s.benefit[k] *= 1.0 - rate
    s.usual_power += rate * (s.power / s.weighing - s.usual_power)
    for i in range(s.measurements):
        error = s.residual[i]
        for k in range(s.slopes):
            s.shift[k] = s.standard[k] * dot(s.slope[k * s.measurements + i], s.regressor, s.taps)
            error -= s.shift[k]
        for k in range(s.slopes):
            s.benefit[k] += rate * s.shift[k] * (2.0 * error + s.shift[k]) / s.weighing
            step = 2.0 * s.standard[k] * error / norm
            blend(s.slope[k * s.measurements + i], SLOPE_MEMORY, step, s.gain_vector, s.taps)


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
def presume(s: State, k: int) -> None:
    """A load that upsets the plant often changes it too, and the upset shows far sooner. So it gets centres early."""
    statistic = 0.0
    for tap in range(sensor_bank(s, k), sensor_bank(s, k + 1)):
        variance = variance_of(s.factor[WHOLE], s.diagonal[WHOLE], s.taps, tap) * s.measurements
        for i in range(s.measurements):
            weight = weights(s, WHOLE, i)[tap]
            statistic += weight * weight / variance
    s.presumption[s.measurements + s.actuators + k] = PRESUMED * bounded(statistic / METERS_A_LOAD - 1.0, 0.0, 1.0)


@kernel
def is_load_stepping(s: State) -> bool:
    stepping = False
    for k in range(s.sensors):
        stepping |= s.presumption[s.causes + k] > 0.0 and magnitude(s.sensor_change[k]) >= METERED_STEP
    return stepping


@kernel
def rank(s: State) -> None:
    """The leading coordinate takes a fifth of its own variance from each, since centres are few."""
    luck = 0.5 * maximum(s.benefit[s.coordinates], 0.0) + 1.0 / math.sqrt(minimum(s.steps, OLD))
    ripeness, most, presumed = bounded(s.steps / RIPE - 1.0, 0.0, 1.0), 0.0, 0.0
    for k in range(s.coordinates):
        by_slope = 2.0 * (s.benefit[k] - luck) / (s.usual_power + LEAST_POWER)
        s.shift[k] = ripeness * minimum(maximum(by_slope, gain_variance(s, k)), MOST_VARIANCE)
        most = maximum(most, s.shift[k])
        presumed = maximum(presumed, s.presumption[k])
    for k in range(s.coordinates):
        s.relevance[k] = math.sqrt(maximum(s.shift[k] - LEADERS_SHARE * most, 0.0))
        variance = maximum(maximum(s.shift[k], s.presumption[k]) - LEADERS_SHARE * maximum(most, presumed), 0.0)
        s.metric[k] = variance / (s.spread[k] + METRIC_SPREAD)


@kernel
def learn_relevance(s: State) -> None:
    track_spread(s)
    if s.steps > FIRST_SLOPE:
        learn_slopes(s)
    if s.steps & 3 == 3 and s.sensors:
        presume(s, int((s.steps >> 2) % s.sensors))
    if s.steps & 3 == 2:
        rank(s)


@PART.on(forgotten)
@kernel
def forget_slopes(s: State) -> None:
    for row in range(s.slope_rows):
        fill(s.slope[row], 0.0, s.taps)
    fill(s.benefit, 0.0, s.slopes)
    s.usual_power = 0.0
    for k in range(s.coordinates):
        s.mean[k] = 0.0
        s.spread[k] = 0.0
        s.relevance[k] = 0.0
        s.metric[k] = 0.0
        s.presumption[k] = 0.0


@PART.on(rescaled)
@kernel
def rescale_slopes(s: State, k: int, ratio: float) -> None:
    own, by = s.measurements + s.actuators + k, carry_over(ratio)
    s.metric[own] = minimum(s.metric[own] * by * by, MOST_METRIC)
    s.mean[own] *= ratio
    s.spread[own] *= ratio * ratio
    for row in range(s.slope_rows):
        for tap in range(sensor_bank(s, k), sensor_bank(s, k + 1)):
            s.slope[row][tap] *= by
    if by == 0.0:
        s.benefit[own] = 0.0
        s.relevance[own] = 0.0
        s.presumption[own] = 0.0
        for i in range(s.measurements):
            fill(s.slope[own * s.measurements + i], 0.0, s.taps)
