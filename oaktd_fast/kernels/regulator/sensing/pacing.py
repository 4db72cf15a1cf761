"""From ticks to the model's steps: a step lasts `pace` ticks, and sees the means of the signals over them.

Averaging is the filter against aliasing, and divides the noise's variance by the pace.
"""

import math

from oaktd_fast.kernels.regulator.sensing.screening import GAP_SLACK
from oaktd_fast.kernels.regulator.signals import ANY, FAR, SIZE, apart, share
from oaktd_fast.kernels.regulator.vectors import SOUND, bounded
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, state
from oaktd_fast.machine.simd import clip

SLOWEST_PACE = 1 << 14  # ticks
PAUSE = 40  # steps without learning after a fault, while the history still holds it
DRIFT_MEMORY, MOTION_RATE = 0.98, 0.05
LARGEST_CHANGE = 1e3  # spans
DITHERED = 1.2  # a sensor's mean change, in its steps
SIGMAS = 3.0  # standard deviations in the band of noise

PART = Part(
    pace=state("int", start=1, limits=(1, SLOWEST_PACE)),
    phase=state("int", limits=(0, 2 * SLOWEST_PACE)),  # ticks of this step so far
    primed=state("flag"),  # whether there is a last step to compare with
    anchored=state("flag"),  # whether there has ever been a reading
    origin=state("wide", "measurements", limits=ANY),  # the first setpoint
    believed=state("wide", "measurements", limits=ANY),  # over the last step; the prediction, for a doubted sensor
    expected=state("wide", "measurements", limits=SOUND),  # the change that the model predicted for it
    change_sum=state("wide", "measurements", limits=SOUND),
    level_sum=state("wide", "actuators", limits=SOUND),
    spoilt=state("int", "measurements", limits=(0, 8 * SLOWEST_PACE)),  # doubted ticks in this step
    drift=state("wide", "measurements", limits=SOUND),  # from the recent mean
    motion=state("wide", limits=SIZE),  # the mean square of the drift
    pause=state("int", limits=(0, PAUSE)),
    change=scratch("wide", "measurements"),  # since the step before, in spans
    had=scratch("wide", "actuators"),  # the actuators' values during the last tick
    mean_level=scratch("wide", "actuators"),  # during the last step, from 0 to 1
)


@kernel
def note_values(s: State, values: Row) -> None:
    for j in range(s.actuators):
        s.had[j] = bounded(values[j], s.low[j], s.high[j])


@kernel
def begin_step(s: State) -> None:
    s.phase = 0
    for i in range(s.measurements):
        s.change_sum[i] = 0.0
        s.spoilt[i] = 0
    for j in range(s.actuators):
        s.level_sum[j] = 0.0


@kernel
def prime(s: State) -> None:
    """Take the present readings as those of a plant at rest."""
    for i in range(s.measurements):
        s.believed[i] = s.accepted[i]
        s.change[i] = 0.0
        s.expected[i] = 0.0
        s.drift[i] = 0.0
        if not s.anchored:
            s.origin[i] = s.setpoint[i]
    for j in range(s.actuators):
        s.mean_level[j] = share(s, j, s.had[j])
    s.motion = 0.0
    s.pause = 0
    s.anchored = 1
    s.primed = 1
    begin_step(s)


@kernel
def keeps_sensors_time(s: State) -> bool:
    """Whether each step is to end with a report of a slow sensor, and see that report alone."""
    return s.cadence > 1 and s.pace == s.cadence


@kernel
def is_held(s: State, i: int) -> bool:
    """Whether reading i has stayed the same through more than two reports, and two steps."""
    return s.held[i] > 2 * max(s.cadence, s.pace)


@kernel
def gather(s: State, shortfall: Row) -> bool:
    """Add a tick to the step. Return whether that completes it.

    `shortfall` is what the output stage held back on purpose, and the model counts as put out.
    """
    s.phase += 1
    for i in range(s.measurements):
        s.change_sum[i] += apart(s, i, s.accepted[i], s.believed[i])
        if s.doubted[i] or s.shifted[i]:
            s.spoilt[i] = min(s.spoilt[i] + (s.pace if s.shifted[i] else 1), 8 * SLOWEST_PACE)
    for j in range(s.actuators):
        s.level_sum[j] += share(s, j, s.had[j]) + shortfall[j]
    if keeps_sensors_time(s):
        return (s.held[0] == 0 and 2 * s.phase >= s.pace) or s.phase > (1.0 + GAP_SLACK) * s.pace
    return s.phase >= s.pace


@kernel
def close_levels(s: State) -> None:
    for j in range(s.actuators):
        s.mean_level[j] = bounded(s.level_sum[j] / s.phase, 0.0, 1.0)


@kernel
def close_changes(s: State) -> None:
    """After the prediction, which stands in where half of the step's readings were not believed."""
    s.pause = max(s.pause - 1, 0)
    square = 0.0
    for i in range(s.measurements):
        if 2 * s.spoilt[i] >= s.phase:
            s.pause = PAUSE
            s.change[i] = s.expected[i]
        elif keeps_sensors_time(s):
            s.change[i] = clip(apart(s, i, s.accepted[i], s.believed[i]), LARGEST_CHANGE)
        else:
            s.change[i] = clip(s.change_sum[i] / s.phase, LARGEST_CHANGE)
        s.believed[i] = clip(s.believed[i] + s.change[i] * s.span[i], FAR)
        if not s.doubted[i] and (s.pace == 1 or s.pause == PAUSE):
            s.believed[i] = clip(s.accepted[i], FAR)
        elif s.wraps:  # the same turn as the reading
            s.believed[i] = s.accepted[i] + apart(s, i, s.believed[i], s.accepted[i]) * s.span[i]
        s.drift[i] = DRIFT_MEMORY * (s.drift[i] + s.change[i])
        square += s.drift[i] * s.drift[i]
    s.motion += MOTION_RATE * (square / s.measurements - s.motion)
    begin_step(s)


@kernel
def sensor_noise(s: State, i: int) -> float:
    """About the standard deviation of a step's measurement, by the readings alone. Motion adds to it.

    A mean smooths a coarse sensor's steps only where noise dithers them.
    """
    return s.jitter[i] / math.sqrt(s.pace) + (0.0 if s.jitter[i] > DITHERED * s.grain else 0.5 * s.grain)


@kernel
def noise_band(s: State) -> float:
    """How far a step's measurement strays by noise and coarseness alone, in spans."""
    return SIGMAS * math.sqrt(s.noise) + s.grain
