"""The next move: that of the policies in attention, with the least costly departure that keeps the plan in range."""

import math

from oaktd_fast.kernels.regulator.history import amplify
from oaktd_fast.kernels.regulator.moves import curve, uncurve
from oaktd_fast.kernels.regulator.readings import noise_band
from oaktd_fast.kernels.regulator.values import AHEAD, plan_row, state_dot
from oaktd_fast.kernels.regulator.vectors import GROUP, SOUND, assign, blend, bounded, dot, fill, partial_dot
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import clip, maximum, minimum, tail

SWEEPS = 3
APPROACH = 0.5  # of the way to a limit: the furthest that is aimed for in one tick

PART = Part(
    moves=setting("int", value=lambda plan: AHEAD * plan.actuators),  # tick by tick, and within that by actuator
    sway_width=setting("int", value=lambda plan: plan.moves + GROUP),
    calm=state("wide", limits=(0, 1)),  # the calm policy's share
    pressure=state("wide", "moves", limits=SOUND),  # the multiplier of each bound; the next tick starts from them
    goal=scratch("wide", "measurements"),  # the setpoint, within the limits
    error=scratch("wide"),  # the squared distance from it
    situation=scratch("short", "states"),
    wary_gain=scratch("wide", "actuators"),
    path=scratch("wide", "moves"),
    # Each actuator's answer to a departure, from the longest ago to the latest, and then zeros.
    sway=scratch("short", "actuators", "sway_width"),
    departure=scratch("short", "sway_width"),
    give=scratch("wide", "moves"),  # how far a bound's multiplier moves the plan there
    least=scratch("wide", "moves"),
    most=scratch("wide", "moves"),
    pressed=scratch("flag"),  # whether the plan passed a bound
    proposal=scratch("wide", "actuators"),  # a level
)


@kernel
def aim(s: State) -> None:
    """Put the errors in `situation`. Near a limit it aims short, so that an overshoot would still be inside."""
    band = noise_band(s)
    s.error = 0.0
    for i in range(s.measurements):
        now, span = s.believed[i], s.span[i]
        margin = minimum(band * span, 0.25 * s.highest[i] - 0.25 * s.lowest[i])
        lowest, highest = s.lowest[i] + margin, s.highest[i] - margin
        s.goal[i] = bounded(s.setpoint[i], lowest, highest)
        error = clip((now - s.goal[i]) / span, 3.0)
        s.error += error * error
        error = maximum(clip(error, 0.05 * s.freedom), -APPROACH * maximum(highest - now, 0.0) / span)
        s.situation[s.width + i] = minimum(error, APPROACH * maximum(now - lowest, 0.0) / span)
    quiet = s.proven and s.error <= s.measurements * band * band
    s.calm = minimum(s.calm + 0.02, 1.0) if quiet else 0.0


@kernel
def sway_at(s: State, tick: int, j: int) -> Row:
    """The answer at this tick to each departure from now on."""
    return tail(s.sway[j], (AHEAD - 1 - tick) * s.actuators)


@kernel
def add_policy(s: State, policy: int, weight: float) -> None:
    for j in range(s.actuators):
        scale = weight / s.wary_gain[j]
        for tick in range(AHEAD):
            row, move = plan_row(s, policy, tick, j), tick * s.actuators + j
            s.path[move] += scale * state_dot(s, s.course[row], s.situation)
            for other in range(s.actuators):
                sway_at(s, tick, j)[other] += scale * s.leeway[row][other]


@kernel
def foresee(s: State) -> None:
    """The moves that the policies would make. Where the gain is uncertain, it is taken to be high."""
    wariness = 1.0
    if s.sensors or s.uncertainty > 0.0:
        age = s.tenure * (s.tenure / 90_000.0)
        wariness = math.exp(0.3 * math.sqrt(s.uncertainty) + (0.15 / (1.0 + age * age) if s.sensors else 0.0))
    for j in range(s.actuators):
        s.wary_gain[j] = s.local_gain[j] * wariness
    assign(s.situation, s.history, s.taps)
    amplify(s, s.situation, s.wary_gain)
    fill(s.path, 0.0, s.moves)
    for j in range(s.actuators):
        fill(s.sway[j], 0.0, s.moves)
    calm = s.calm if s.calm_centre == s.nearest else 0.0
    if calm > 0.0:
        add_policy(s, s.capacity, calm)
    for c in range(s.n if calm < 1.0 else 0):
        if s.attention[c] > 0.0:
            add_policy(s, c, s.attention[c] * (1.0 - calm))


@kernel
def find_bounds(s: State) -> bool:
    """Return whether the plan passes any."""
    passes = False
    for j in range(s.actuators):
        now, rate = curve(s, j, s.level[j]), s.rate[j] / (s.high[j] - s.low[j])
        down = curve(s, j, maximum(s.level[j] - rate, 0.0)) - now
        up = curve(s, j, minimum(s.level[j] + rate, 1.0)) - now
        room = 2.0 * s.ceiling * s.freedom
        bottom = curve(s, j, bounded(s.home[j] - room, 0.0, s.level[j])) - now
        top = curve(s, j, bounded(s.home[j] + room, s.level[j], 1.0)) - now
        for tick in range(AHEAD):
            move = tick * s.actuators + j
            s.least[move] = maximum(bottom, down * (tick + 1))
            s.most[move] = minimum(top, up * (tick + 1))
            passes |= s.path[move] < s.least[move] or s.path[move] > s.most[move]
    return passes


@kernel
def departed(s: State, tick: int, j: int) -> float:
    """Where the plan, with its departures, has actuator j at this tick."""
    return s.path[tick * s.actuators + j] + dot(s.departure, sway_at(s, tick, j), (tick + 1) * s.actuators)


@kernel
def press(s: State, tick: int, j: int, by: float) -> None:
    if by != 0.0:
        blend(s.departure, 1.0, by, sway_at(s, tick, j), (tick + 1) * s.actuators)


@kernel
def respect_bounds(s: State) -> None:
    """Hildreth's method: raise each bound's multiplier in turn, until the plan just meets that bound."""
    fill(s.departure, 0.0, s.moves)
    for tick in range(AHEAD):
        for j in range(s.actuators):
            move = tick * s.actuators + j
            s.pressure[move] = s.pressure[move + s.actuators] if tick < AHEAD - 1 else 0.0
            press(s, tick, j, s.pressure[move])
            sway = sway_at(s, tick, j)
            s.give[move] = (s.give[move - s.actuators] if tick else 1e-12) + partial_dot(sway, sway, 0, s.actuators)
    for _ in range(SWEEPS):
        for j in range(s.actuators):
            for tick in range(AHEAD):
                move = tick * s.actuators + j
                give = s.give[move]
                free = departed(s, tick, j) - s.pressure[move] * give
                pressure = clip((bounded(free, s.least[move], s.most[move]) - free) / give, 1e6)
                press(s, tick, j, pressure - s.pressure[move])
                s.pressure[move] = pressure


@kernel
def look_ahead(s: State) -> None:
    """Leave the best level of each actuator in `proposal`."""
    foresee(s)
    s.pressed = find_bounds(s)
    if s.pressed:
        respect_bounds(s)
    else:
        fill(s.pressure, 0.0, s.moves)
    for j in range(s.actuators):
        move = departed(s, 0, j) if s.pressed else s.path[j]
        if s.pressure[j] != 0.0:
            move = s.least[j] if s.pressure[j] > 0.0 else s.most[j]
        s.proposal[j] = uncurve(s, j, curve(s, j, s.level[j]) + minimum(s.most[j], maximum(s.least[j], move)))
