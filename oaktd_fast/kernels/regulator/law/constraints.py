"""The plan's constraints, by Hildreth's method for a quadratic program.

Each constraint's Lagrange multiplier is raised in turn, until the plan just meets it. The actuators' bounds are hard.
A measurement's limits are soft, so where they cannot be met the plan passes them as little as it can.
Hildreth, Naval Research Logistics Quarterly 4(1), 1957.
"""

from oaktd_fast.kernels.regulator.identification.regressors import curve
from oaktd_fast.kernels.regulator.law.policies import AHEAD, HORIZON
from oaktd_fast.kernels.regulator.law.reference import margin_of
from oaktd_fast.kernels.regulator.signals import FAR, FURTHEST
from oaktd_fast.kernels.regulator.vectors import GROUP, SOUND, blend, bounded, dot, fill, partial_dot
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum, tail

SWEEPS, LIMIT_SWEEPS = 3, 5
STRETCH = 4.0  # a plan is taken to go at most so many times as far as its first move and its error
CLEARANCE = 0.05  # spans: nearer to a limit than this, the plan is always checked
ROOM_SHARE = 0.7
SOFTNESS = 0.001  # a squared breach of a limit costs as much as a departure that gives it, over this
MOST_MULTIPLIER = 1e6
TINY = 1e-12

PART = Part(
    moves=setting("int", value=lambda plan: AHEAD * plan.actuators),  # step by step, and within that by actuator
    sway_width=setting("int", value=lambda plan: plan.moves + GROUP),
    outcome_width=setting("int", value=lambda plan: plan.answers + GROUP),
    multiplier=state("wide", "moves", limits=SOUND),  # the next step starts from these
    limit_multiplier=state("wide", "measurements", HORIZON, limits=SOUND),
    pressed=state("flag"),  # whether the last plan met a constraint
    path=scratch("wide", "moves"),  # how far each actuator will have moved
    forecast=scratch("wide", "measurements", HORIZON),  # and each measurement
    # The answers of each actuator and measurement to a departure, from the longest ago to the latest, and then zeros.
    sway=scratch("short", "actuators", "sway_width"),
    outcome=scratch("short", "measurements", "outcome_width"),
    departure=scratch("short", "outcome_width"),
    least=scratch("wide", "moves"),
    most=scratch("wide", "moves"),
    down=scratch("wide", "measurements"),  # how far the measurement may fall, and rise
    up=scratch("wide", "measurements"),
)


@kernel
def sway_at(s: State, step: int, j: int) -> Row:
    """The answer at this step to each departure from now on."""
    return tail(s.sway[j], (AHEAD - 1 - step) * s.actuators)


@kernel
def outcome_at(s: State, step: int, i: int) -> Row:
    return tail(s.outcome[i], (HORIZON - 1 - step) * s.actuators)


@kernel
def find_bounds(s: State) -> None:
    """The plan may use only part of the room to a limit, in case the model is wrong."""
    for j in range(s.actuators):
        level, rate = s.level[j], s.pace * (s.rate[j] / (s.high[j] - s.low[j]))
        now = curve(s, j, level)
        down, up = curve(s, j, maximum(level - rate, 0.0)) - now, curve(s, j, minimum(level + rate, 1.0)) - now
        bottom, top = curve(s, j, s.floor[j]) - now, curve(s, j, s.roof[j]) - now
        for step in range(AHEAD):
            s.least[step * s.actuators + j] = bounded(bottom, down * (step + 1), up * (step + 1))
            s.most[step * s.actuators + j] = bounded(top, down * (step + 1), up * (step + 1))
    for i in range(s.measurements if s.limited else 0):
        down = clip((s.lowest[i] + margin_of(s, i) - s.believed[i]) / s.span[i], FURTHEST)
        up = clip((s.highest[i] - margin_of(s, i) - s.believed[i]) / s.span[i], FURTHEST)
        s.down[i] = -FAR if s.ignored[i] else minimum(down, 0.0) * ROOM_SHARE + maximum(down, 0.0)
        s.up[i] = FAR if s.ignored[i] else maximum(up, 0.0) * ROOM_SHARE + minimum(up, 0.0)


@kernel
def may_press(s: State) -> int:
    """After the first move: the steps for which the plan must be checked, or 0 if no constraint is near."""
    near_end, near_limit = s.pressed != 0 or s.previewing != 0, False
    for j in range(s.actuators):
        near_end |= STRETCH * magnitude(s.path[j]) >= minimum(-s.least[j], s.most[j])
    for i in range(s.measurements if s.limited else 0):
        travel = magnitude(s.error[i]) + magnitude(s.drift[i])
        for j in range(s.actuators):
            travel += magnitude(s.reach[j][i] * s.input_gain[j] * s.path[j])
        if s.previewing:
            travel += magnitude(s.preview[i][HORIZON - 1])
        near_limit |= CLEARANCE + STRETCH * travel > minimum(-s.down[i], s.up[i]) or s.pressed != 0
    return HORIZON if near_limit else AHEAD if near_end else 0


@kernel
def release_constraints(s: State) -> None:
    if s.pressed:
        fill(s.multiplier, 0.0, s.moves)
        for i in range(s.measurements):
            fill(s.limit_multiplier[i], 0.0, HORIZON)
    s.pressed = 0


@kernel
def passes_any(s: State, steps: int) -> bool:
    passes = False
    for move in range(s.moves):
        passes |= s.path[move] < s.least[move] or s.path[move] > s.most[move]
    for i in range(s.measurements if s.limited and steps == HORIZON else 0):
        for step in range(HORIZON):
            passes |= s.forecast[i][step] < s.down[i] or s.forecast[i][step] > s.up[i]
    return passes


@kernel
def depart(s: State, answer: Row, step: int, by: float) -> None:
    if by != 0.0:
        blend(s.departure, 1.0, by, answer, (step + 1) * s.actuators)


@kernel
def update_multiplier(
    s: State, answer: Row, step: int, old: float, room_down: float, room_up: float, soft: float
) -> float:
    """For the constraint room_down <= answer . departure <= room_up. Return the new multiplier."""
    length = (step + 1) * s.actuators
    now = dot(s.departure, answer, length)
    if old == 0.0 and room_down <= now and now <= room_up:
        return 0.0
    give = dot(answer, answer, length)
    free = now - old * give
    multiplier = bounded((bounded(free, room_down, room_up) - free) / (give + soft), -MOST_MULTIPLIER, MOST_MULTIPLIER)
    depart(s, answer, step, multiplier - old)
    return multiplier


@kernel
def warm_start(s: State, limits: int) -> None:
    """From the last plan's multipliers, a step on."""
    fill(s.departure, 0.0, s.answers)
    for step in range(AHEAD):
        for j in range(s.actuators):
            move = step * s.actuators + j
            s.multiplier[move] = s.multiplier[move + s.actuators] if step < AHEAD - 1 else 0.0
            depart(s, sway_at(s, step, j), step, s.multiplier[move])
    for i in range(limits):
        for step in range(HORIZON):
            s.limit_multiplier[i][step] = s.limit_multiplier[i][step + 1] if step < HORIZON - 1 else 0.0
            depart(s, outcome_at(s, step, i), step, s.limit_multiplier[i][step])


@kernel
def constrain(s: State, steps: int) -> None:
    """Put the first moves of the constrained plan in `path`."""
    if not passes_any(s, steps):
        release_constraints(s)
        return
    s.pressed = 1
    limits = s.measurements if s.limited and steps == HORIZON else 0
    warm_start(s, limits)
    for _ in range(LIMIT_SWEEPS if limits else SWEEPS):
        for i in range(limits):
            soft = SOFTNESS * partial_dot(s.outcome[i], s.outcome[i], 0, s.answers) + TINY
            for step in range(HORIZON):
                old, free = s.limit_multiplier[i][step], s.forecast[i][step]
                answer = outcome_at(s, step, i)
                s.limit_multiplier[i][step] = update_multiplier(
                    s, answer, step, old, s.down[i] - free, s.up[i] - free, soft
                )
        for j in range(s.actuators):
            for step in range(AHEAD):
                move = step * s.actuators + j
                down, up = s.least[move] - s.path[move], s.most[move] - s.path[move]
                s.multiplier[move] = update_multiplier(s, sway_at(s, step, j), step, s.multiplier[move], down, up, TINY)
    for j in range(s.actuators):
        s.path[j] += dot(s.departure, sway_at(s, 0, j), s.actuators)
        if s.multiplier[j] != 0.0:
            s.path[j] = s.least[j] if s.multiplier[j] > 0.0 else s.most[j]
