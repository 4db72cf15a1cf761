"""What the models see of each step: the signals' changes enter the history, and their levels the operating point.

An actuator's moves enter through a learnt curve, as a valve's opening gives its flow: a Hammerstein model.
"""

from oaktd_fast.kernels.regulator.identification.history import (
    ACTUATOR_TAPS,
    MEASURED_TAPS,
    SENSOR_TAPS,
    actuator_bank,
    push,
    sensor_bank,
)
from oaktd_fast.kernels.regulator.sensing.further import REACH, sensor_coordinate
from oaktd_fast.kernels.regulator.signals import apart
from oaktd_fast.kernels.regulator.vectors import blend, bounded, fill
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import clip

POINTS_IN_A_SPAN = 3.0
LEAD = 0.35  # the operating point lies so far towards the setpoint, since the plant is about to cross that stretch
MOST_GAIN = 1e6
LEVEL_RATE, HABIT_RATE = 0.2, 0.02  # at which the operating point, and the habit, follow an actuator

PART = Part(
    coordinates=setting("int", value=lambda plan: plan.measurements + plan.actuators + plan.sensors),
    point=state("wide", "coordinates", limits=(-REACH, REACH)),  # measurements, actuators, sensors
    level=state("wide", "actuators", limits=(0, 1)),  # during the last step
    habit=state("wide", "actuators", limits=(0, 1)),  # the recent mean of the level
    # The factor on each actuator's moves. It is set by scaling.py, and changes sign for one that is found reversed.
    input_gain=state("wide", "actuators", start=1, limits=(-MOST_GAIN, MOST_GAIN)),
    moved=scratch("wide"),  # the sum of the last moves' squares
)


@kernel
def curve(s: State, j: int, level: float) -> float:
    """What the plant feels of a level. The slope is 1 in the middle, and `bend` tilts it."""
    return (level - 0.5) / (1.0 - s.bend[j] * (level - 0.5))


@kernel
def uncurve(s: State, j: int, felt: float) -> float:
    return 0.5 + felt / (1.0 + s.bend[j] * felt)


@kernel
def rest(s: State, known: bool) -> None:
    """Empty the history. Unless the actuators are `known` to have long been where they are, they have just moved."""
    fill(s.history, 0.0, s.taps)
    fill(s.shadow, 0.0, s.taps)
    fill(s.made_up, 0.0, s.measurements)
    for j in range(s.actuators):
        if known:
            s.habit[j] = s.mean_level[j]
        s.level[j] = s.habit[j]
        s.point[s.measurements + j] = 2.0 * s.mean_level[j] - 1.0


@kernel
def remember_moves(s: State) -> None:
    """Complete the history with the levels that the actuators had during the last step."""
    s.moved = 0.0
    for j in range(s.actuators):
        level = s.mean_level[j]
        now, before = curve(s, j, level), curve(s, j, s.level[j])
        blend(s.history, 1.0, s.input_gain[j] * (now - before), s.inlet[j], s.taps)
        if s.learning:
            push(s, s.shadow, actuator_bank(s, j), ACTUATOR_TAPS, s.input_gain[j] * (now * now - before * before))
        s.moved += (level - s.level[j]) * (level - s.level[j])
        s.level[j] = level
        s.habit[j] += HABIT_RATE * (level - s.habit[j])
        s.point[s.measurements + j] += LEVEL_RATE * (2.0 * level - 1.0 - s.point[s.measurements + j])


@kernel
def remember_readings(s: State) -> None:
    """Advance the history by a step. An angle's plant is the same all the way round."""
    for i in range(s.measurements):
        push(s, s.history, i * MEASURED_TAPS, MEASURED_TAPS, s.change[i])
        aim = bounded(s.setpoint[i], s.lowest[i], s.highest[i]) if s.tracked[i] else s.believed[i]
        ahead = apart(s, i, s.believed[i], s.origin[i]) + LEAD * apart(s, i, aim, s.believed[i])
        s.point[i] = 0.0 if s.wraps and s.turn[i] > 0.0 else clip(POINTS_IN_A_SPAN * ahead, REACH)
    for k in range(s.sensors):
        push(s, s.history, sensor_bank(s, k), SENSOR_TAPS, 0.0 if s.muted[k] else s.sensor_change[k])
        s.point[s.measurements + s.actuators + k] = 0.0 if s.muted[k] else sensor_coordinate(s, k)
    for j in range(s.actuators):
        push(s, s.history, actuator_bank(s, j), ACTUATOR_TAPS, 0.0)


@kernel
def scale_input(s: State, j: int, by: float) -> None:
    """Multiply actuator j's moves, for as long as the history reaches."""
    s.input_gain[j] *= by
    for tap in range(actuator_bank(s, j), actuator_bank(s, j + 1)):
        s.history[tap] *= by
        s.shadow[tap] *= by
