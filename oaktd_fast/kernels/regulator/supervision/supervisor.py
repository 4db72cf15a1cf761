"""The state machine: `supervise` after each step, and `transition` in each tick.

The mode is the driver, unless the operator, a fault or a check comes before it. docs/supervisor.md has the table of
transitions.
"""

from oaktd_fast.kernels.regulator.sensing.screening import is_past_limit, reading_band
from oaktd_fast.kernels.regulator.supervision.bearings import (
    away_from_limit,
    bears_on,
    concerns,
    is_sure_of,
    knows_safe_side,
    main_actuator,
)
from oaktd_fast.kernels.regulator.supervision.comparison import (
    inherit_error,
    unexcused_cost,
)
from oaktd_fast.kernels.regulator.supervision.drivers import judge_driver
from oaktd_fast.kernels.regulator.supervision.faults import look_for_faults
from oaktd_fast.kernels.regulator.supervision.override import find_excess
from oaktd_fast.kernels.regulator.supervision.probing import (
    STILL_TICKS,
)
from oaktd_fast.kernels.regulator.supervision.states import (
    CANNOT_LEARN,
    CHECKING,
    CONTROL,
    FALLBACK,
    LIMIT,
    LIMIT_MARGIN,
    MANUAL,
    NO_ALARM,
    NO_RESPONSE,
    OSCILLATION,
    SENSOR,
    SILENCE_HOLDS,
    SILENCE_STEPS,
    STANDBY,
    is_watching,
)
from oaktd_fast.machine.kernel import State, kernel


@kernel
def supervise(s: State, guided: bool) -> None:
    """After each step."""
    cost = unexcused_cost(s)
    if look_for_faults(s, guided) or s.manual or not s.primed:
        inherit_error(s)
    else:
        judge_driver(s, guided, cost)


@kernel
def has_gone_silent(s: State, i: int) -> bool:
    """With a model, a check decides, since a sensor that reports only on a change may have nothing to say."""
    if s.known:
        return s.unanswered[i] != 0 and s.silence > s.longest_hold[i]
    return s.silence > SILENCE_HOLDS * s.longest_hold[i] + SILENCE_STEPS * s.pace


@kernel
def find_alarm(s: State) -> None:
    """Also find which measurements are blind, and which past a limit."""
    s.alarm = CANNOT_LEARN if s.cannot_learn else NO_ALARM
    for i in range(s.measurements):
        margin = 0.0 if s.past_limit[i] else (2.0 * reading_band(s, i) + LIMIT_MARGIN) * s.span[i]
        s.past_limit[i] = not s.doubted[i] and is_past_limit(s, i, s.accepted[i], margin)
        if s.past_limit[i]:
            s.alarm = LIMIT
    if s.oscillated:
        s.alarm = OSCILLATION
    for i in range(s.measurements):
        lost = s.failed[i] != 0 or has_gone_silent(s, i)
        s.blind[i] = lost or s.unanswered[i] != 0
        s.ignored[i] = lost or (s.unanswered[i] != 0 and knows_safe_side(s, main_actuator(s, i)))
        if lost or s.frozen[i]:
            s.alarm = SENSOR
        elif s.unanswered[i] and s.alarm != SENSOR:
            s.alarm = NO_RESPONSE


@kernel
def find_override(s: State, j: int, guided: bool) -> bool:
    """Return whether actuator j must have a safe output, and leave that in `override`."""
    s.override[j] = s.fallback[j]
    overridden = s.suspended > 0.0 and (knows_safe_side(s, j) if s.oscillated else s.still > STILL_TICKS)
    overridden &= not guided
    for i in range(s.measurements):
        if s.blind[i] and concerns(s, j, i):
            overridden |= s.ignored[i] != 0 or s.broken[i] != 0 or knows_safe_side(s, j)
    for i in range(s.measurements if s.limited and not overridden else 0):
        if s.past_limit[i] and away_from_limit(s, i) != 0.0:
            if s.safe_side[j] != 0.0 and bears_on(s, j, i):
                overridden = True
                if is_sure_of(s, j):
                    s.override[j] = s.high[j] if s.safe_side[j] > 0.0 else s.low[j]
            elif s.influence[j][i] == 0.0 and s.has_fallback:
                overridden = True
    return overridden


@kernel
def transition(s: State, guided: bool) -> None:
    """In every tick: set the alarm, the overrides and the mode."""
    s.apprenticeship = max(s.apprenticeship - 1, 0)
    find_alarm(s)
    find_excess(s, guided)
    falling_back = False
    for j in range(s.actuators):
        s.overridden[j] = s.alarm != NO_ALARM and not is_watching(s, guided) and find_override(s, j, guided)
        falling_back |= s.overridden[j] != 0
    if s.manual:
        s.mode = MANUAL
    elif falling_back:
        s.mode = FALLBACK
    elif s.checking:
        s.mode = CHECKING
    elif guided and (s.authority == 0.0 or s.suspended > 0.0):
        s.mode = STANDBY
    else:
        s.mode = s.driver
    s.in_charge = s.mode == CONTROL or s.mode == CHECKING
