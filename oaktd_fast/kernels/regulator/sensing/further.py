"""The further sensors, in units that are found as they go. Each is sampled at the end of a step."""

from oaktd_fast.kernels.regulator.sensing.pacing import PAUSE
from oaktd_fast.kernels.regulator.signals import ANY, FAR
from oaktd_fast.machine.kernel import State, hook, kernel
from oaktd_fast.machine.parts import Part, scratch, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum

REACH = 2.5  # of each coordinate of the operating point
MATURE = 2000  # steps of learning after which a sensor's range counts as known
WILD_MATURE, WILD_YOUNG = 3.0, 30.0  # times the known range: a reading further out is doubted
BELIEVED = 3.0  # times that a doubted reading must vary
STEADY_CREDENCE = 0.002  # what one gains in a step without varying, if it is within WILD_YOUNG
OUTGROWN, HEADROOM = 2.0, 1.3  # a reading this many scales out sets a new scale, with this much room
LEAST_CARRIED = 0.15  # what was learnt over a smaller share of the new range is void

PART = Part(
    sensed=state("wide", "sensor_slots", limits=ANY),  # the last good reading of each further sensor
    sensor_raw=state("wide", "sensor_slots", limits=ANY),
    sensor_origin=state("wide", "sensor_slots", limits=ANY),
    sensor_scale=state("wide", "sensor_slots", limits=(0, 2 * FAR)),
    sensor_extent=state("wide", "sensor_slots", limits=(0, 2 * FAR)),  # the furthest that it has been from its origin
    sensor_age=state("int", "sensor_slots", limits=(0, MATURE)),
    sensor_doubt=state("wide", "sensor_slots", limits=(0, 4)),
    sensor_change=scratch("wide", "sensor_slots"),  # of its coordinate
)


@hook
def rescaled(s: State, k: int, ratio: float) -> None:
    """Sensor k has outgrown its scale, and its coordinate shrinks by `ratio`."""


@kernel
def carry_over(ratio: float) -> float:
    """The factor on a rescaled sensor's weights."""
    return 1.0 / ratio if ratio > LEAST_CARRIED else 0.0


@kernel
def offset_of(s: State, k: int, reading: float) -> float:
    return clip(reading - s.sensor_origin[k], FAR)


@kernel
def is_wild(s: State, k: int) -> bool:
    youth = 1.0 - s.sensor_age[k] / MATURE
    bound = (WILD_MATURE + (WILD_YOUNG - WILD_MATURE) * youth * youth) * s.sensor_extent[k]
    return bound > 0.0 and magnitude(offset_of(s, k, s.readings[k])) > bound


@kernel
def prime_sensors(s: State) -> None:
    for k in range(s.sensors):
        if not s.anchored:
            s.sensor_origin[k] = s.readings[k]
        if not s.anchored or not is_wild(s, k):
            s.sensed[k] = s.readings[k]


@kernel
def believes_sensor(s: State, k: int) -> bool:
    """A reading far outside the known range is believed once it varies, as an error code does not."""
    varied = s.readings[k] != s.sensor_raw[k]
    s.sensor_raw[k] = s.readings[k]
    if not is_wild(s, k):
        s.sensor_doubt[k] = 0.0
        return True
    near = magnitude(offset_of(s, k, s.readings[k])) < WILD_YOUNG * s.sensor_extent[k]
    s.sensor_doubt[k] = minimum(s.sensor_doubt[k] + (1.0 if varied else STEADY_CREDENCE if near else 0.0), BELIEVED)
    return s.sensor_doubt[k] >= BELIEVED


@kernel
def fit_scale(s: State, k: int) -> None:
    size = magnitude(offset_of(s, k, s.readings[k]))
    s.sensor_extent[k] = maximum(s.sensor_extent[k], size)
    if size > OUTGROWN * s.sensor_scale[k]:
        ratio = s.sensor_scale[k] / (HEADROOM * size)
        s.sensor_scale[k] = HEADROOM * size
        s.sensor_age[k] = 0
        rescaled(s, k, ratio)


@kernel
def sensor_coordinate(s: State, k: int) -> float:
    return clip(offset_of(s, k, s.sensed[k]) / s.sensor_scale[k], REACH) if s.sensor_scale[k] > 0.0 else 0.0


@kernel
def sample_sensors(s: State) -> None:
    for k in range(s.sensors):
        good = believes_sensor(s, k)
        if good and s.learning:
            fit_scale(s, k)
            s.sensor_age[k] = min(s.sensor_age[k] + 1, MATURE)
        before = sensor_coordinate(s, k)
        if good:
            s.sensed[k] = s.readings[k]
        else:
            s.glitches += 1
            s.pause = PAUSE
        s.sensor_change[k] = sensor_coordinate(s, k) - before
