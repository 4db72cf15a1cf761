"""What to aim for: the goal now, and how it will change over the steps to come.

With no `ahead`, a setpoint that has moved alike in the last two steps is taken to go on so. With it, the goal jumps
early to a setpoint that the actuator could only just reach in time at the end of its range.
"""

import math

from oaktd_fast.kernels.regulator.identification.relevance import is_load_stepping
from oaktd_fast.kernels.regulator.law.policies import HORIZON
from oaktd_fast.kernels.regulator.sensing.pacing import noise_band
from oaktd_fast.kernels.regulator.signals import ANY, FAR, FORESIGHT, apart, share
from oaktd_fast.kernels.regulator.vectors import SOUND, bounded
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, scratch, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum

LARGEST_ERROR = 30.0  # spans
CALMING = 0.02  # the share that the calm policy gains in a step at rest
FIRST_BACK_OFF, MOST_BACK_OFF, BACK_OFF_MEMORY = 0.03, 0.25, 0.9998  # spans; and the share of it that a step keeps
RESERVE = 0.85  # of what the actuator can do, that an early start counts on

PART = Part(
    goal=state("wide", "measurements", limits=ANY),  # the setpoint, within the limits
    goal_change=state("wide", "measurements", limits=SOUND),  # in the last step
    ramp=state("wide", "measurements", limits=SOUND),  # its slope, in spans in a step
    error=state("wide", "measurements", limits=SOUND),  # how far the measurement is above it, in spans
    early=state("wide", limits=SOUND),  # the change to come that it has already begun
    calm=state("wide", limits=(0, 1)),  # the calm policy's share
    back_off=state(
        "wide", "measurements", start=lambda plan: FIRST_BACK_OFF * (plan.tracked == 0), limits=(0, MOST_BACK_OFF)
    ),  # the furthest that it has lately overrun
    preview=scratch("wide", "measurements", HORIZON),  # from the goal, at each step to come
    previewing=scratch("flag"),
)


@kernel
def margin_of(s: State, i: int) -> float:
    """How far inside its limits a measurement is kept, for its noise, in its own units."""
    return minimum((noise_band(s) + s.back_off[i]) * s.span[i], 0.25 * s.highest[i] - 0.25 * s.lowest[i])


@kernel
def within_limits(s: State, i: int, value: float) -> float:
    if not s.limited:
        return clip(value, FAR)
    return bounded(value, s.lowest[i] + margin_of(s, i), s.highest[i] - margin_of(s, i))


@kernel
def goal_of(s: State, i: int) -> float:
    """With no setpoint at all, it keeps to the middle of its limits, where there is the most room either way."""
    if s.tracked[i]:
        return within_limits(s, i, s.setpoint[i])
    if s.floating and s.lowest[i] > -FAR and s.highest[i] < FAR:
        return 0.5 * s.lowest[i] + 0.5 * s.highest[i]
    return within_limits(s, i, s.believed[i])


@kernel
def learn_back_off(s: State) -> None:
    """After each step in charge. A measurement with no setpoint keeps as much room as the plan has been overrun by."""
    for i in range(s.measurements if s.limited else 0):
        if not s.tracked[i]:
            overrun = magnitude(apart(s, i, s.believed[i], within_limits(s, i, s.believed[i])))
            s.back_off[i] = bounded(overrun, BACK_OFF_MEMORY * s.back_off[i], MOST_BACK_OFF)


@kernel
def set_goals(s: State, afresh: bool) -> None:
    band, resting = noise_band(s), True
    for i in range(s.measurements):
        goal = goal_of(s, i)
        moved = s.tracked[i] != 0 and goal == s.setpoint[i] and not afresh
        change, before = apart(s, i, goal, s.goal[i]) if moved else 0.0, s.goal_change[i]
        s.ramp[i] = clip(change, magnitude(before)) if change * before > 0.0 else 0.0  # the minmod limiter
        s.goal_change[i] = change
        if change != 0.0 or afresh:
            s.early = 0.0
        s.goal[i] = goal
        s.error[i] = clip(apart(s, i, s.believed[i], goal), LARGEST_ERROR)
        resting &= magnitude(s.error[i]) <= band and change == 0.0
    resting &= not is_load_stepping(s)
    s.calm = minimum(s.calm + CALMING, 1.0) if resting else 0.0


@kernel
def meet_in_time(s: State) -> None:
    """For one loop. A change that needs more output is met on time; one that needs less is not begun early."""
    rest, sign = share(s, 0, s.start[0]), math.copysign(1.0, s.reach[0][0] * s.input_gain[0])
    early, gain = 0.0, magnitude(s.input_gain[0]) * s.local_gain[0] * math.copysign(1.0, s.reach[0][0])
    for step in range(FORESIGHT):
        change = apart(s, 0, within_limits(s, 0, s.coming[0][step]), s.goal[0])
        end = 1.0 if change * sign > 0.0 else 0.0
        possible = maximum(gain * s.trace[0][step], 0.0) * magnitude(end - s.habit[0])
        way = magnitude(change) - math.copysign(1.0, change) * s.error[0]
        if end == rest:
            if step < HORIZON:
                s.preview[0][step] = clip(change, possible)
        elif magnitude(change) > magnitude(early):
            late = step > 2.0 * s.onset[0][0] and way > RESERVE * possible
            if late or (change * s.early > 0.0 and magnitude(change) <= magnitude(s.early) + noise_band(s)):
                early = change
    s.early = early if s.ramp[0] == 0.0 and s.proven else 0.0
    if s.early != 0.0:
        for step in range(HORIZON):
            s.preview[0][step] = early


@kernel
def look_at_goals(s: State, announced: bool) -> None:
    """Fill `preview`. A step's measurement is a mean, so it belongs to the middle of the step."""
    s.previewing = 0
    for i in range(s.measurements):
        s.previewing |= s.tracked[i] != 0 and (announced or s.ramp[i] != 0.0)
    for i in range(s.measurements if s.previewing else 0):
        for step in range(HORIZON):
            wanted = s.goal[i] + s.ramp[i] * s.span[i] * (step + 0.5 + 0.5 / s.pace)
            wanted = within_limits(s, i, s.coming[i][step] if announced else wanted)
            s.preview[i][step] = clip(apart(s, i, wanted, s.goal[i]), LARGEST_ERROR) if s.tracked[i] else 0.0
    if announced and s.previewing and s.causes == 2:
        meet_in_time(s)
    for i in range(s.measurements if s.previewing else 0):
        if magnitude(s.preview[i][HORIZON >> 1]) > noise_band(s):
            s.calm = 0.0
