"""The step response of the model being designed for, and the few numbers that sum it up.

onset      steps until it has gone a tenth of the way that it goes in HALF: the dead time plus a tenth of the lag
dead_time  where the tangent through a tenth and a fifth of that way meets 0
reach      how far it has gone in twice the onset, in spans for the actuator's whole range
visible    steps until a probe's answer stands out from the noise
"""

import math

from oaktd_fast.kernels.regulator.identification.history import (
    ACTUATOR_TAPS,
    MEASURED_TAPS,
    SENSOR_TAPS,
    actuator_bank,
    push,
    sensor_bank,
)
from oaktd_fast.kernels.regulator.sensing.pacing import sensor_noise
from oaktd_fast.kernels.regulator.signals import FORESIGHT
from oaktd_fast.kernels.regulator.vectors import SOUND, blend, bounded, dot, fill
from oaktd_fast.machine.kernel import Matrix, Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import magnitude, maximum, minimum

HALF = FORESIGHT // 2
LATE_SHARE = 0.25  # of the way that it goes later still, which counts where the dead time is longer than HALF
ONSET_SHARE = 0.1
SEEN = 3.0  # standard deviations of the noise, to either side, that the answer to a probe must reach
SETTLED_STEP, SETTLED_SHARE = 12, 0.7
GATHERING = 2.5  # times as far in twice the time
RUNAWAY = 1e3  # spans in a step: a simulation of an unstable model stops growing here

PART = Part(
    states=setting("int", value=lambda plan: plan.width + plan.measurements),  # the history, and then the errors
    trial=state("short", "states", limits=SOUND),  # of a simulation that takes several ticks
    trace=state("short", "measurements", "foresight", limits=SOUND),  # for the actuator last simulated
    onset=state("wide", "actuators", "measurements", limits=(0, FORESIGHT)),
    dead_time=state("wide", "actuators", "measurements", limits=(0, FORESIGHT)),
    reach=state("wide", "actuators", "measurements", limits=SOUND),
    visible=state("wide", "actuators", "measurements", limits=(0, FORESIGHT)),
    settles=state("flag", "actuators", "measurements"),  # whether it has all but done so by SETTLED_STEP
    gathering=state("flag", "actuators", "measurements"),  # whether it goes ever faster
    inverse=state("flag", "actuators", "measurements"),  # whether it goes the other way first
    climb=state("wide", "actuators", "measurements", limits=SOUND),  # its slope, until it levels off or HALF
    carried=scratch("wide", "measurements"),
)


@kernel
def advance(s: State, row: Row, theta: Matrix) -> None:
    """Simulate a step, from a state that holds its move."""
    for i in range(s.measurements):
        s.carried[i] = bounded(dot(theta[i], row, s.taps), -RUNAWAY, RUNAWAY)
    for i in range(s.measurements):
        push(s, row, i * MEASURED_TAPS, MEASURED_TAPS, s.carried[i])
        row[s.width + i] += s.carried[i]
    for k in range(s.sensors):
        push(s, row, sensor_bank(s, k), SENSOR_TAPS, 0.0)
    for j in range(s.actuators):
        push(s, row, actuator_bank(s, j), ACTUATOR_TAPS, 0.0)


@kernel
def crossing(trace: Row, sign: float, height: float) -> float:
    """Steps until sign * trace first reaches a height. Entry k is k + 1 steps after the move."""
    before = 0.0
    for k in range(FORESIGHT):
        now = sign * trace[k]
        if now > height:
            return k + (height - before) / (now - before)
        before = now
    return float(FORESIGHT)


@kernel
def sum_up(s: State, j: int, i: int) -> None:
    trace, total, way = s.trace[i], 0.0, 0.0
    for k in range(FORESIGHT):
        total += trace[k]
    sign = math.copysign(1.0, total)
    for k in range(FORESIGHT):
        way = maximum(way, sign * trace[k] * (1.0 if k < HALF else LATE_SHARE))
    onset = crossing(trace, sign, ONSET_SHARE * way)
    s.onset[j][i] = onset
    s.dead_time[j][i] = bounded(2.0 * onset - crossing(trace, sign, 2.0 * ONSET_SHARE * way), 0.0, onset)
    s.reach[j][i] = sign * maximum(sign * trace[int(minimum(2.0 * onset, FORESIGHT - 1.0))], ONSET_SHARE * way)
    s.climb[j][i] = way / bounded(onset / ONSET_SHARE, 1.0 / ONSET_SHARE, float(HALF))
    seen = SEEN / s.ceiling * minimum(math.sqrt(s.noise), sensor_noise(s, i)) / magnitude(s.input_gain[j])
    s.inverse[j][i] = crossing(trace, -sign, minimum(ONSET_SHARE * way, seen)) < onset
    s.settles[j][i] = sign * trace[SETTLED_STEP] > SETTLED_SHARE * way
    s.visible[j][i] = minimum(crossing(trace, 1.0, seen), crossing(trace, -1.0, seen))
    gathering = True
    for k in range(3):
        gathering &= sign * trace[(FORESIGHT >> k) - 1] > GATHERING * magnitude(trace[(HALF >> k) - 1])
    s.gathering[j][i] = gathering


@kernel
def trace_step(s: State, index: int) -> None:
    """Step index % FORESIGHT of the response to actuator index // FORESIGHT."""
    j, step = index // FORESIGHT, index % FORESIGHT
    if step == 0:
        fill(s.trial, 0.0, s.states)
        blend(s.trial, 1.0, 1.0, s.inlet[j], s.taps)
    advance(s, s.trial, s.draft_theta)
    for i in range(s.measurements):
        s.trace[i][step] = s.trial[s.width + i]
        if step == FORESIGHT - 1:
            sum_up(s, j, i)


@kernel
def main_measurement(s: State, j: int) -> int:
    """The one, among those whose errors count, on which actuator j has the most effect."""
    main, most = 0, -1.0
    for i in range(s.measurements):
        size = s.weight[i] * s.reach[j][i] * s.reach[j][i]
        if s.weight[i] > 0.0 and size > most:
            main = i
            most = size
    return main
