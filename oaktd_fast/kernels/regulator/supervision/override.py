"""Override control: a PI on each limit, which takes an actuator from the driver when a reading is about to pass it.

    excess = how far (reading + LOOKAHEAD reaction times of its slope) lies past the limit
    move in a tick = -RETREAT excess / (influence x reaction time)

It rests on the bearings alone, so it holds when the model is wrong, and while there is none.
Shinskey, Process Control Systems (1996), chapter 9.
"""

from oaktd_fast.kernels.regulator.signals import ANY, FAR, FURTHEST
from oaktd_fast.kernels.regulator.supervision.bearings import bears_on, main_actuator
from oaktd_fast.kernels.regulator.supervision.states import CONTROL
from oaktd_fast.kernels.regulator.vectors import bounded
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, scratch, state
from oaktd_fast.machine.simd import clip

LOOKAHEAD, SMOOTHING = 2.0, 0.25  # reaction times
RETREAT = 0.4

PART = Part(
    smoothed=state("wide", "measurements", 2, limits=ANY),  # the reading, and that a reaction time ago
    excess=scratch("wide", "measurements"),  # in spans; negative past a lower limit
)


@kernel
def find_excess(s: State, guided: bool) -> None:
    """In every tick. A baseline is left alone until the limit has been passed, unless it has just been handed back."""
    ours = not guided or s.driver == CONTROL or s.checking != 0 or s.recovering > 0.0
    for i in range(s.measurements if s.limited else 0):
        reading, smoothed, reaction = clip(s.accepted[i], FAR), s.smoothed[i], s.reaction[main_actuator(s, i)][i]
        if reaction == 0.0 or s.shifted[i] or not s.started:
            smoothed[0] = reading
            smoothed[1] = reading
        smoothed[0] += (reading - smoothed[0]) / (1.0 + SMOOTHING * reaction)
        smoothed[1] += (smoothed[0] - smoothed[1]) / (1.0 + reaction)
        ahead = smoothed[0] + LOOKAHEAD * (smoothed[0] - smoothed[1])
        heeded = (ours or s.past_limit[i] != 0) and reaction > 0.0 and not s.doubted[i] and not s.ignored[i]
        excess = (ahead - bounded(ahead, s.lowest[i], s.highest[i])) / s.span[i]
        s.excess[i] = clip(excess, FURTHEST) if heeded else 0.0


@kernel
def barred_way(s: State, j: int) -> float:
    """The sign of a move that would take a reading past a limit, or further past it, or 0."""
    way = 0.0
    for i in range(s.measurements if s.limited else 0):
        if (s.past_limit[i] or s.excess[i] != 0.0) and bears_on(s, j, i):
            above = s.accepted[i] > s.highest[i] if s.past_limit[i] else s.excess[i] > 0.0
            way += 1.0 if above == (s.influence[j][i] > 0.0) else -1.0
    return way


@kernel
def overriding_level(s: State, j: int, level: float, last: float) -> float:
    """The driver's level, unless that does too little to keep a limit."""
    way, move = barred_way(s, j), 0.0
    for i in range(s.measurements if way != 0.0 else 0):
        if bears_on(s, j, i):
            move -= RETREAT * s.excess[i] / (s.influence[j][i] * (1.0 + s.reaction[j][i]) * s.actuators)
    own = bounded(last + move, 0.0, 1.0) if way * move < 0.0 else last
    return own if way * (level - own) > 0.0 else level
