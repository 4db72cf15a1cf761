"""From raw readings to changes and an operating point, with error codes and spikes left out."""

import math

from oaktd_fast.kernels.regulator.history import MEASURED_TAPS, SENSOR_TAPS, push, sensor_bank
from oaktd_fast.kernels.regulator.signals import ANY
from oaktd_fast.kernels.regulator.vectors import SOUND
from oaktd_fast.machine.kernel import State, hook, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum

REACH = 2.5  # of each coordinate of the operating point
PAUSE = 40  # ticks without learning after a fault, while the history still holds it
COAST = 3  # ticks for which the model's prediction stands in for a bad reading; after that the output is held
MATURE = 2000  # ticks of learning after which a sensor's range counts as known
FAR = 1e30

PART = Part(
    coordinates=setting("int", value=lambda plan: plan.measurements + plan.actuators + plan.sensors),
    primed=state("flag"),  # whether there is a last tick to compare with
    anchored=state("flag"),  # whether the origins are set
    glitches=state("long"),  # readings that were not believed
    believed=state("wide", "measurements", limits=ANY),
    raw=state("wide", "measurements", limits=ANY),
    origin=state("wide", "measurements", limits=ANY),
    grain=state("wide", limits=(0, 1)),  # the smallest change yet: a coarse sensor's step
    drift=state("wide", "measurements", limits=SOUND),  # from the recent mean
    motion=state("wide", limits=(0, FAR)),  # the mean square of the drift
    doubt=state("wide", limits=(0, 4)),  # at 3, a jump is believed
    blind=state("int", limits=(0, COAST + 1)),  # ticks since the measurements were last believed
    pause=state("int", limits=(0, PAUSE)),
    sensed=state("wide", "sensor_slots", limits=ANY),  # the last good reading of each further sensor
    sensor_raw=state("wide", "sensor_slots", limits=ANY),
    sensor_origin=state("wide", "sensor_slots", limits=ANY),
    sensor_scale=state("wide", "sensor_slots", limits=(0, 2 * FAR)),
    sensor_extent=state("wide", "sensor_slots", limits=(0, 2 * FAR)),  # the furthest that it has been from its origin
    sensor_age=state("int", "sensor_slots", limits=(0, MATURE)),
    sensor_doubt=state("wide", "sensor_slots", limits=(0, 4)),
    point=state("wide", "coordinates", limits=(-REACH, REACH)),  # measurements, actuators, sensors
    change=scratch("wide", "measurements"),
    expected=scratch("wide", "measurements"),  # the change that the model predicted
)


@hook
def rescaled(s: State, k: int, ratio: float) -> None:
    """Sensor k has outgrown its scale, and its coordinate shrinks by `ratio`."""


@kernel
def carry_over(ratio: float) -> float:
    """The factor on a rescaled sensor's weights. What was learnt over a far smaller range is void."""
    return 1.0 / ratio if ratio > 0.15 else 0.0


@kernel
def prime(s: State) -> None:
    """Take the present readings as those of a plant at rest."""
    for i in range(s.measurements):
        s.believed[i] = s.measured[i]
        s.raw[i] = s.measured[i]
        s.change[i] = 0.0
        s.drift[i] = 0.0
        if not s.anchored:
            s.origin[i] = s.setpoint[i]
    for k in range(s.sensors):
        if not s.anchored:
            s.sensor_origin[k] = s.readings[k]
        if not s.anchored or not is_wild(s, k):
            s.sensed[k] = s.readings[k]
    s.anchored = 1
    s.primed = 1
    s.blind = 0
    s.doubt = 0.0


@kernel
def screen(s: State, tolerance: float) -> None:
    """Find each measurement's change. A jump that the model cannot explain is not believed until it lasts."""
    weight = -1.0
    for i in range(s.measurements):
        s.change[i] = (s.measured[i] - s.believed[i]) / s.span[i]
        if magnitude(s.change[i] - s.expected[i]) <= tolerance + 3.0 * magnitude(s.expected[i]):
            s.believed[i] = s.measured[i]
        else:
            # An error code repeats exactly, and usually lies far from where the loop works.
            far = minimum(magnitude(s.change[i]), magnitude(s.measured[i] - s.setpoint[i]) / s.span[i]) > 1.0
            if s.measured[i] == s.raw[i]:
                weight = maximum(weight, 0.0 if far else 0.03)
            else:
                weight = maximum(weight, 0.03 if far else 0.75)
            s.change[i] = s.expected[i] if s.blind < COAST else 0.0
            s.believed[i] += s.change[i] * s.span[i]
        s.raw[i] = s.measured[i]
    if weight >= 0.0:
        s.glitches += 1
        s.pause = PAUSE
        s.doubt += weight
        s.blind = min(s.blind + 1, COAST + 1)
    if weight < 0.0 or s.doubt >= 3.0:
        s.doubt = 0.0
        s.blind = 0
        for i in range(s.measurements):
            s.believed[i] = s.measured[i]


@kernel
def track_motion(s: State) -> None:
    square = 0.0
    for i in range(s.measurements):
        size = magnitude(s.change[i])
        if s.learning and not s.pause and size > 0.0 and (size < s.grain or s.grain == 0.0):
            s.grain = minimum(size, 0.02)
        s.drift[i] = 0.98 * (s.drift[i] + s.change[i])
        square += s.drift[i] * s.drift[i]
    s.motion += 0.05 * (square / s.measurements - s.motion)


@kernel
def remember_measurements(s: State) -> None:
    """The operating point lies part of the way to the setpoint, since the plant is about to cross that stretch."""
    for i in range(s.measurements):
        push(s, s.history, i * MEASURED_TAPS, MEASURED_TAPS, s.change[i])
        ahead = 0.65 * s.believed[i] + 0.35 * minimum(maximum(s.setpoint[i], s.lowest[i]), s.highest[i])
        s.point[i] = clip(3.0 * (ahead - s.origin[i]) / s.span[i], REACH)


@kernel
def offset_of(s: State, k: int, reading: float) -> float:
    return clip(reading - s.sensor_origin[k], FAR)


@kernel
def is_wild(s: State, k: int) -> bool:
    youth = 1.0 - s.sensor_age[k] / MATURE
    bound = (3.0 + 27.0 * youth * youth) * s.sensor_extent[k]
    return bound > 0.0 and magnitude(offset_of(s, k, s.readings[k])) > bound


@kernel
def believes_sensor(s: State, k: int) -> bool:
    """A reading far outside the known range is believed once it varies, as an error code does not."""
    varied = s.readings[k] != s.sensor_raw[k]
    s.sensor_raw[k] = s.readings[k]
    if not is_wild(s, k):
        s.sensor_doubt[k] = 0.0
        return True
    near = magnitude(offset_of(s, k, s.readings[k])) < 30.0 * s.sensor_extent[k]
    s.sensor_doubt[k] = minimum(s.sensor_doubt[k] + (1.0 if varied else 0.002 if near else 0.0), 3.0)
    return s.sensor_doubt[k] >= 3.0


@kernel
def fit_scale(s: State, k: int) -> None:
    size = magnitude(offset_of(s, k, s.readings[k]))
    s.sensor_extent[k] = maximum(s.sensor_extent[k], size)
    if size > 2.0 * s.sensor_scale[k]:
        ratio = s.sensor_scale[k] / (1.3 * size)
        s.sensor_scale[k] = 1.3 * size
        s.sensor_age[k] = 0
        for tap in range(sensor_bank(s, k), sensor_bank(s, k + 1)):
            s.history[tap] *= ratio
        rescaled(s, k, ratio)


@kernel
def sensor_coordinate(s: State, k: int) -> float:
    return clip(offset_of(s, k, s.sensed[k]) / s.sensor_scale[k], REACH) if s.sensor_scale[k] > 0.0 else 0.0


@kernel
def remember_sensors(s: State) -> None:
    for k in range(s.sensors):
        good = believes_sensor(s, k)
        if good and s.learning:
            fit_scale(s, k)
        before = sensor_coordinate(s, k)
        if good:
            s.sensed[k] = s.readings[k]
        else:
            s.glitches += 1
            s.pause = PAUSE
        now = sensor_coordinate(s, k)
        push(s, s.history, sensor_bank(s, k), SENSOR_TAPS, now - before)
        s.point[s.measurements + s.actuators + k] = now


@kernel
def noise_band(s: State) -> float:
    """How far a measurement strays by noise and coarseness alone."""
    return 3.0 * math.sqrt(s.noise) + s.grain
