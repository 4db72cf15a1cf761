"""A loop break alarm, as on a panel controller, for the time before there are bearings. It sets its own break time.

    effort = sum over ticks of |level - fallback|, while the driver pushes hard and the reading gains no ground
    the loop seems broken when effort > BREAK_EFFORTS x the usual effort, which the first gain sets

The check is to go to the fallback. A sound plant then falls back more steeply than it has, whatever its load, and a
probe that has slipped off only less. A retry repeats the effort that a gain has taken.
"""

import math

from oaktd_fast.kernels.regulator.sensing.pacing import noise_band
from oaktd_fast.kernels.regulator.sensing.screening import reading_band
from oaktd_fast.kernels.regulator.signals import ANY, FURTHEST, apart, share
from oaktd_fast.kernels.regulator.supervision.bearings import away_from_limit, knows_safe_side, main_actuator
from oaktd_fast.kernels.regulator.supervision.monitors import PROGRESS, RUNAWAY, RUNAWAY_PUSH, is_noisy, overlong_hold
from oaktd_fast.kernels.regulator.vectors import SOUND, bounded
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum

SPENT, STUCK = 1, 2  # the effort is spent; a noisy reading has stopped changing
GROUND = 0.02  # spans beyond the noise, that count as a gain
BREAK_EFFORTS = 3.0
USUAL_RATE = 0.2  # at which a costlier gain raises the usual effort: slowly, since drift wins ground too
STEEPER = 2.0  # times its fall before the check, which an answer must exceed
BREAK_WAIT = 3.0  # times as long as it had stalled, for which a check waits on the answer
RETRY_PAUSE = 12.0  # times a retry's length
LONGEST_STALL = 1e7  # ticks

PART = Part(
    broken=state("int", "measurements", limits=(0, STUCK)),  # why it is in such a check, or has failed one
    foothold=state("wide", "measurements", limits=ANY),  # the measurement furthest from the goal since the last gain
    foothold_way=state("wide", "measurements", limits=(-1, 1)),  # to the goal, at that gain
    foothold_level=state("wide", "measurements", limits=(0, 1)),  # likewise
    stall_ticks=state("wide", "measurements", limits=(0, LONGEST_STALL)),  # of pushing hard since
    stall_effort=state("wide", "measurements", limits=(0, LONGEST_STALL)),  # in those
    stall_fall=state("wide", "measurements", limits=SOUND),  # likewise, in spans
    steeper_fall=state("wide", "measurements", limits=SOUND),  # since the check began, beyond STEEPER times that slope
    usual_effort=state("wide", "measurements", limits=(0, LONGEST_STALL)),  # 0 until the plant has answered
)


@kernel
def push_of(s: State, j: int, level: float) -> float:
    return magnitude(level - share(s, j, s.fallback[j]))


@kernel
def take_foothold(s: State, i: int) -> None:
    s.foothold[i] = s.believed[i]
    s.foothold_way[i] = math.copysign(1.0, -s.error[i])
    s.foothold_level[i] = s.level[main_actuator(s, i)]
    s.stall_ticks[i] = 0.0
    s.stall_effort[i] = 0.0
    s.stall_fall[i] = 0.0
    s.steeper_fall[i] = 0.0


@kernel
def ground_gained(s: State, i: int) -> float:
    """After each step."""
    ground = s.foothold_way[i] * apart(s, i, s.believed[i], s.foothold[i])
    if ground < 0.0:
        s.foothold[i] = s.believed[i]
    return ground


@kernel
def early_band(s: State, i: int) -> float:
    """Quick motion widens the one band, and a young model's misses the other."""
    return minimum(reading_band(s, i), noise_band(s))


@kernel
def may_cut(s: State, i: int, j: int) -> bool:
    """With no safe side, the fallback is still the safer if the driver has left it to bring a reading near a limit."""
    if s.loops > 1 and (s.direction[j] == 0.0 or s.paired[j] != i):
        return False
    leaving = push_of(s, j, s.level[j]) >= push_of(s, j, s.foothold_level[i])
    return knows_safe_side(s, j) or (leaving and s.foothold_way[i] * away_from_limit(s, i) < 0.0)


@kernel
def seems_broken(s: State, i: int) -> bool:
    """After each step."""
    j, band, ground = main_actuator(s, i), early_band(s, i), ground_gained(s, i)
    to_go, frozen = -s.foothold_way[i] * s.error[i], s.held[i] > overlong_hold(s, i)
    if ground > GROUND + PROGRESS * band or to_go <= (band if s.held[i] < s.pace else 0.0):
        if ground > GROUND and s.stall_effort[i] > s.usual_effort[i]:
            rate = USUAL_RATE if s.usual_effort[i] > 0.0 else 1.0
            s.usual_effort[i] += rate * (s.stall_effort[i] - s.usual_effort[i])
        take_foothold(s, i)
    push = push_of(s, j, s.level[j])
    hard = s.pushing[j] != 0 or push > push_of(s, j, s.foothold_level[i]) + s.amplitude + RUNAWAY_PUSH
    if (hard and to_go > RUNAWAY) or (frozen and to_go > band) or s.usual_effort[i] == 0.0:
        s.stall_ticks[i] = minimum(s.stall_ticks[i] + s.pace, LONGEST_STALL)
        s.stall_effort[i] = minimum(s.stall_effort[i] + push * s.pace, LONGEST_STALL)
        s.stall_fall[i] = clip(s.stall_fall[i] - s.foothold_way[i] * s.change[i], FURTHEST)
    spent = s.usual_effort[i] > 0.0 and s.stall_effort[i] > BREAK_EFFORTS * s.usual_effort[i]
    stuck = frozen and not s.silence and is_noisy(s, i)
    s.broken[i] = 0 if not may_cut(s, i, j) else SPENT if spent else STUCK if stuck else 0
    return s.broken[i] != 0


@kernel
def has_answered(s: State, i: int) -> bool:
    """After each step of a check or of the alarm. Once it has been retried, only a gain will do."""
    allowed = STEEPER * maximum(s.stall_fall[i], 0.0) * s.pace / (s.stall_ticks[i] + 1.0)
    fall = s.steeper_fall[i] - s.foothold_way[i] * s.change[i] - allowed
    s.steeper_fall[i] = bounded(fall, 0.0, FURTHEST) if s.retries <= 1 else 0.0
    thawed = s.broken[i] == STUCK and s.held[i] < s.pace
    return maximum(ground_gained(s, i), s.steeper_fall[i]) > GROUND + PROGRESS * early_band(s, i) or thawed


@kernel
def break_level(s: State, i: int) -> float:
    """The fallback, for a check; and for a retry, the end that is furthest from it."""
    j = main_actuator(s, i)
    safe = share(s, j, s.fallback[j])
    return safe if not s.unanswered[i] else 0.0 if safe > 0.5 else 1.0


@kernel
def break_ticks(s: State, i: int) -> float:
    """How long either lasts."""
    j = main_actuator(s, i)
    travel = (s.high[j] - s.low[j]) / s.rate[j]
    if s.unanswered[i]:
        return maximum(s.usual_effort[i] / push_of(s, j, break_level(s, i)), maximum(travel, float(s.pace)))
    return BREAK_WAIT * maximum(s.stall_ticks[i], minimum(float(s.held[i]), overlong_hold(s, i))) + travel


@kernel
def pass_break(s: State, i: int) -> None:
    """A loop that was sound after all is given twice as long."""
    if s.broken[i] == SPENT and not s.unanswered[i]:
        s.usual_effort[i] = minimum(2.0 * s.usual_effort[i], LONGEST_STALL)
    take_foothold(s, i)
