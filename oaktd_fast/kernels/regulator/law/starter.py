"""A cautious PI, for when there is neither a baseline nor a policy, but each actuator's direction is known.

    level = home + STARTER_GAIN / influence * (error + integral of error / integral time)

The integral time is a few reaction times or, while that is unknown, grows with the time spent so far, which in the end
suits any dead time. Each overshoot halves the gain, and a lasting error restores it.
It trails a ramp by TRAIL, so as to overshoot less at its end.
"""

import math

from oaktd_fast.kernels.regulator.sensing.screening import reading_band
from oaktd_fast.kernels.regulator.signals import SIZE, apart, share
from oaktd_fast.kernels.regulator.vectors import bounded
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, state
from oaktd_fast.machine.simd import magnitude, maximum, minimum

STARTER_GAIN = 0.3
AGE_SHARE, MOST_BOLDNESS = 0.7, 3.0
INTEGRAL_REACTIONS, FIRST_INTEGRAL_TIME = 4.0, 100.0  # the second is in ticks
TRAIL = 0.15  # integral times
OVERSHOOT, LEAST_BOLDNESS = 0.05, 1e-3  # spans beyond the noise

PART = Part(
    home=state(
        "wide", "actuators", start=lambda plan: (plan.start - plan.low) / (plan.high - plan.low), limits=(-1, 2)
    ),
    boldness=state("wide", "actuators", start=1, limits=(LEAST_BOLDNESS, MOST_BOLDNESS)),
    error_side=state("wide", "actuators", limits=(-1, 1)),
    peak_push=state("wide", "actuators", limits=(0, 1)),  # of the proportional term, since the error changed sides
    starter_age=state("wide", limits=SIZE),  # ticks
)


@kernel
def can_start(s: State, j: int) -> bool:
    """Loops that interact may be unstable under PIs, unless the user has paired them."""
    return s.influence[j][s.partner[j]] != 0.0 and (s.direction[j] != 0.0 or (s.loops == 1 and s.confirmed != 0))


@kernel
def embolden(s: State) -> None:
    """By the model last designed for. The less of its onset is dead time, the more gain a plant bears."""
    for j in range(s.actuators):
        ratio = (s.onset[j][s.partner[j]] + 1.0) / (s.dead_time[j][s.partner[j]] + 1.0)
        s.boldness[j] = bounded(ratio * ratio, 1.0, MOST_BOLDNESS)


@kernel
def starter_error(s: State, j: int) -> float:
    i = s.partner[j]
    return 0.0 if s.doubted[i] else apart(s, i, s.goal[i], s.accepted[i])


@kernel
def proportional(s: State, j: int) -> float:
    return STARTER_GAIN * s.boldness[j] * starter_error(s, j) / s.influence[j][s.partner[j]] if can_start(s, j) else 0.0


@kernel
def start_from(s: State, j: int, level: float) -> None:
    """So that it takes over with no bump."""
    s.home[j] = bounded(level - proportional(s, j), -1.0, 2.0)
    s.error_side[j] = 0.0


@kernel
def start_afresh(s: State, j: int) -> None:
    """As at the first tick, since its time so far says nothing of the plant."""
    s.home[j] = share(s, j, s.fallback[j])
    s.boldness[j] = 1.0
    s.starter_age = 0.0


@kernel
def adapt_boldness(s: State, j: int, push: float, time: float) -> None:
    """A swing is not its own doing if it pushed less than the probe, or if the goal stepped."""
    i, error = s.partner[j], starter_error(s, j)
    if s.goal_change[i] != s.ramp[i]:
        s.error_side[j] = 0.0
    s.peak_push[j] = bounded(magnitude(push), s.peak_push[j], 1.0)
    if magnitude(error) <= OVERSHOOT + reading_band(s, i):
        return
    if error * s.error_side[j] <= 0.0:
        overshot = s.error_side[j] != 0.0 and s.peak_push[j] > s.amplitude
        s.boldness[j] = maximum((0.5 if overshot else 1.0) * s.boldness[j], LEAST_BOLDNESS)
        s.error_side[j] = math.copysign(1.0, error)
        s.peak_push[j] = 0.0
    elif s.boldness[j] < 1.0 and magnitude(push) < s.amplitude:
        s.boldness[j] *= 1.0 + 1.0 / time


@kernel
def starter_level(s: State, j: int) -> float:
    """Once a tick."""
    i, error, push = s.partner[j], starter_error(s, j), proportional(s, j)
    s.starter_age = minimum(s.starter_age + 1.0 / s.actuators, 1e7)
    time = INTEGRAL_REACTIONS * s.reaction[j][i]
    if time == 0.0:
        time = FIRST_INTEGRAL_TIME + AGE_SHARE * s.starter_age
    adapt_boldness(s, j, push, time)
    level = s.home[j] + push
    if (push > 0.0 and level < 1.0) or (push < 0.0 and level > 0.0):
        trail = bounded(TRAIL * time * s.ramp[i] / (s.pace * error), 0.0, 1.0)  # the share of the error that is meant
        s.home[j] = bounded(s.home[j] + (1.0 - trail) * push / time, -1.0, 2.0)
    return bounded(level, 0.0, 1.0)
