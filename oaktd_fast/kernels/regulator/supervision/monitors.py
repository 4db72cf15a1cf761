"""Signs that a loop may be broken. A sign raises no alarm: it leads to a check.

    promise   the model, run open loop since the error last fell, has moved far, or up to a limit
    hidden    the reading has fallen far short of the model, which would be at a limit by now
    frozen    the reading has not changed for far longer than its noise allows
    runaway   it pushes hard towards a limit, and has only lost ground for a few reaction times
    stall     an actuator is at its end, and the error has not fallen for many reaction times
    swinging  the error has made several large and regular half cycles that do not die away

A large load shows these too, and a periodic one the last.
"""

import math

from oaktd_fast.kernels.regulator.identification.history import MEASURED_TAPS, forgotten, push
from oaktd_fast.kernels.regulator.law.policies import theta_of
from oaktd_fast.kernels.regulator.sensing.pacing import DITHERED, is_held, noise_band
from oaktd_fast.kernels.regulator.sensing.screening import LONGEST_HOLD
from oaktd_fast.kernels.regulator.signals import ANY, FURTHEST, SIZE, apart
from oaktd_fast.kernels.regulator.supervision.bearings import (
    away_from_limit,
    knows_safe_side,
    main_actuator,
    reaction_steps,
)
from oaktd_fast.kernels.regulator.vectors import SOUND, bounded, fill, partial_dot
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum, tail

# The signs. The second only stops learning, and loop_break.py gives the last.
SOUND_LOOP, UNSURE, PROMISED, DANGER, FROZEN, STALLED, SWINGING, LOOP_BREAK = range(8)
PROGRESS = 2.0  # bands of noise by which an error must fall
PROMISE, PROMISE_REACHES = 0.25, 0.5  # spans; and of the actuators' reach, where that is more
SETBACKS = 3.0  # times the way lost, which a promise may add where there is no safe side
UNSURE_SHARE = 0.5  # of the least promise, from which nothing is learnt
RUNAWAY_REACTIONS = 3.0
BREAKAWAY_REACTIONS = 3.0  # for which a plant that friction may hold is left to the driver, if there is no safe side
HIDDEN_REACTIONS, LEAST_HIDDEN = 8.0, 0.06  # over which the run fades; spans, from which it counts
LEAST_JITTER = 1e-5  # spans
LEAST_PROMISE = 0.02  # spans beyond the noise, for a measurement that is at its limit already
FROZEN_HOLDS, FROZEN_TICKS = 4, 20  # times its longest hold, and ticks besides, for which a noisy sensor may repeat
NOISY = 4.0  # a sensor whose usual change is so many of its steps never repeats for long
STALL_REACTIONS, STALL_STEPS, MOST_PASSES = 6.0, 20.0, 4  # the wait doubles with each check that is passed
RUNAWAY_PUSH, RUNAWAY = 0.2, 0.1  # of the range, towards a limit; spans lost all the same
SWINGS = 8  # half cycles
LARGE_SWING, SWING_BANDS, LARGE_STROKE = 0.05, 2.0, 0.4  # of the span and in bands of noise; or of the range
WILD_SWING, IRREGULAR_SWING = 0.2, 0.5  # spans: so large a half cycle counts for this much, however irregular
SUSTAINED, IRREGULAR = 0.85, 0.3  # a half cycle's peak over that of the like one before; the change in its length
SLOWEST_SWING = 8.0  # reaction times in a half cycle

PART = Part(
    deviation=state("short", "width", limits=SOUND),  # the open-loop run's history, less the real one
    promised=state("wide", "measurements", limits=SOUND),  # how far that run has moved
    promised_at_change=state("wide", "measurements", limits=SOUND),  # when the reading last changed
    hidden_history=state("short", "width", limits=SOUND),  # as `deviation`, for the run that only fades
    hidden=state("wide", "measurements", limits=SOUND),  # how far that run lies above the reading
    anchor=state("wide", "measurements", limits=ANY),  # the measurement when the run began
    setback=state("wide", "measurements", limits=SOUND),  # the furthest that it has gone the wrong way since
    heading=state("wide", "measurements", limits=(-1, 1)),  # the way to the goal
    stalled=state("int", "measurements", limits=(0, LONGEST_HOLD)),  # steps since the run began
    suspected=state("int", "measurements", limits=(0, LONGEST_HOLD)),  # steps for which a promise has stood broken
    passes=state("int", "measurements", limits=(0, MOST_PASSES)),  # of checks, since the goal was last met
    grace=state("wide", "measurements", limits=SIZE),  # steps after a check in which no sign counts
    swing_side=state("wide", "measurements", limits=(-1, 1)),
    swings=state("wide", "measurements", limits=(0, SWINGS)),
    swing_peak=state("wide", "measurements", 3, limits=SOUND),  # of this half cycle and the two before
    swing_length=state("wide", "measurements", 3, limits=SIZE),
    stroke=state("wide", "measurements", 2, limits=(0, 1)),  # the main actuator's lowest and highest level in this one
    tolerated=state("wide", "measurements", limits=SOUND),  # the peak of swings that a load was shown to cause
)


@kernel
def anchor_at_plant(s: State, i: int) -> None:
    """Start the open-loop run afresh."""
    if s.stalled[i]:
        fill(tail(s.deviation, i * MEASURED_TAPS), 0.0, MEASURED_TAPS)
    s.promised[i] = 0.0
    s.promised_at_change[i] = 0.0
    s.anchor[i] = s.believed[i]
    s.setback[i] = 0.0
    s.heading[i] = math.copysign(1.0, -s.error[i])
    s.stalled[i] = 0
    s.suspected[i] = 0


@kernel
def run_open_loop(s: State, i: int) -> None:
    own = partial_dot(theta_of(s, s.nearest, i), s.deviation, i * MEASURED_TAPS, (i + 1) * MEASURED_TAPS)
    departure = bounded(own - s.innovation[i], -FURTHEST, FURTHEST) if s.known else 0.0
    push(s, s.deviation, i * MEASURED_TAPS, MEASURED_TAPS, departure)
    s.promised[i] = clip(s.promised[i] + s.change[i] + departure, FURTHEST)
    s.stalled[i] = min(s.stalled[i] + 1, LONGEST_HOLD)


@kernel
def may_be_hidden(s: State, i: int) -> bool:
    """After each step: whether the plant would be at its limit, had it answered as the model expects.

    This run only fades while the error falls, since a probe that slips off as the goal falls looks like progress.
    """
    first, reactions = i * MEASURED_TAPS, reaction_steps(s, i)
    own = partial_dot(theta_of(s, s.nearest, i), s.hidden_history, first, first + MEASURED_TAPS)
    keep = 1.0 if s.stalled[i] > reactions else 1.0 - 1.0 / (HIDDEN_REACTIONS * reactions)
    departure = bounded(keep * own - s.innovation[i], -FURTHEST, FURTHEST) if s.known else 0.0
    push(s, s.hidden_history, first, MEASURED_TAPS, departure)
    s.hidden[i] = clip(keep * s.hidden[i] + departure, FURTHEST)
    way, j = -away_from_limit(s, i), main_actuator(s, i)
    room = (s.highest[i] - s.believed[i] if way > 0.0 else s.believed[i] - s.lowest[i]) / s.span[i]
    coming = way * (s.hidden[i] + reactions * (s.change[i] + departure))
    large = way * s.hidden[i] > LEAST_HIDDEN + PROGRESS * noise_band(s)
    return large and coming > room and s.safe_side[j] * (s.level[j] - s.habit[j]) < 0.0


@kernel
def forget_hidden(s: State, i: int) -> None:
    fill(tail(s.hidden_history, i * MEASURED_TAPS), 0.0, MEASURED_TAPS)
    s.hidden[i] = 0.0


@PART.on(forgotten)
@kernel
def forget_runs(s: State) -> None:
    for i in range(s.measurements):
        forget_hidden(s, i)


@kernel
def overlong_hold(s: State, i: int) -> float:
    return FROZEN_HOLDS * float(s.longest_hold[i]) + FROZEN_TICKS


@kernel
def frozen_sign(s: State, i: int, band: float) -> int:
    """Friction and a coarse sensor also hold a reading for a while, so a small promise only stops learning."""
    if not is_held(s, i):
        return SOUND_LOOP
    overlong = overlong_hold(s, i)
    if s.held[i] > overlong and s.stalled[i] * float(s.pace) > overlong and is_noisy(s, i):
        return FROZEN
    return UNSURE if magnitude(s.promised[i] - s.promised_at_change[i]) > PROGRESS * band else SOUND_LOOP


@kernel
def is_noisy(s: State, i: int) -> bool:
    """Or absent, which tells as much. A simulation with no noise at all may come to rest."""
    return s.silence > 0 or (
        s.jitter[i] > (NOISY if s.known and not knows_safe_side(s, main_actuator(s, i)) else DITHERED) * s.grain
        and s.jitter[i] > LEAST_JITTER
    )


@kernel
def promise_sign(s: State, i: int, band: float, before: float) -> int:
    """`before` is the promise of a step ago."""
    heading = math.copysign(1.0, -s.error[i])
    promise = heading * s.promised[i]
    allowed = maximum(PROMISE, PROMISE_REACHES * s.mobility[i]) + PROGRESS * band
    if not knows_safe_side(s, main_actuator(s, i)):  # there is no hurry, and a slow loop promises much under a load
        allowed = FURTHEST if s.floating else allowed - SETBACKS * s.setback[i]
    elif s.limited:
        room = (s.highest[i] - s.anchor[i] if heading > 0.0 else s.anchor[i] - s.lowest[i]) / s.span[i]
        least = LEAST_PROMISE + PROGRESS * band
        coming = maximum(promise - heading * before, 0.0) * reaction_steps(s, i)
        falls_short = promise - heading * apart(s, i, s.believed[i], s.anchor[i]) > least
        if falls_short and promise > least and promise + coming > room:
            return DANGER
        if falls_short and promise > UNSURE_SHARE * least and promise <= allowed:
            return UNSURE
        if s.setback[i] < -2.0 * PROGRESS * band and promise <= allowed:
            return UNSURE
    return PROMISED if promise > allowed else SOUND_LOOP


@kernel
def is_endangered(s: State, i: int) -> bool:
    """After each step of a check: whether the plant may be reaching its limit unseen."""
    before, hidden = s.promised[i], s.limited != 0 and s.tracked[i] != 0 and may_be_hidden(s, i)
    run_open_loop(s, i)
    return hidden or promise_sign(s, i, noise_band(s), before) == DANGER


@kernel
def watch_response(s: State, i: int) -> int:
    """After each step. Return the gravest sign on measurement i."""
    band, changed, before = noise_band(s), s.held[i] < s.pace, s.promised[i]
    hidden = s.limited != 0 and s.tracked[i] != 0 and may_be_hidden(s, i)
    delivered = s.heading[i] * apart(s, i, s.believed[i], s.anchor[i])
    s.setback[i] = minimum(s.setback[i], delivered)
    met = s.heading[i] * s.error[i] >= -band
    if changed and (met or delivered - s.setback[i] > PROGRESS * band):
        if magnitude(s.error[i]) <= band:
            s.passes[i] = 0
        s.grace[i] = 0.0
        anchor_at_plant(s, i)
        return DANGER if hidden else SOUND_LOOP
    run_open_loop(s, i)
    if changed:
        s.promised_at_change[i] = s.promised[i]
    frozen, promise = frozen_sign(s, i, band), promise_sign(s, i, band, before)
    s.grace[i] = maximum(s.grace[i] - 1.0, 0.0)
    if s.grace[i] > 0.0:
        return UNSURE
    if hidden:
        return DANGER
    s.suspected[i] = min(s.suspected[i] + 1, LONGEST_HOLD) if promise > UNSURE else 0
    if promise > UNSURE and is_held(s, i) and not knows_safe_side(s, main_actuator(s, i)):
        promise = promise if s.suspected[i] > BREAKAWAY_REACTIONS * reaction_steps(s, i) else UNSURE
    if promise > UNSURE or frozen > UNSURE:
        return promise if promise > UNSURE else frozen
    wait = (STALL_REACTIONS * maximum(reaction_steps(s, i), s.lag[s.nearest]) + STALL_STEPS) * (1 << s.passes[i])
    j = main_actuator(s, i)
    hard = s.safe_side[j] * (s.level[j] - s.habit[j]) < (-RUNAWAY_PUSH if s.known else 0.0) or (
        s.pushing[j] != 0 and s.safe_side[j] * (s.level[j] - 0.5) < 0.0
    )
    runaway = hard and s.setback[i] < -RUNAWAY
    if runaway and s.stalled[i] > RUNAWAY_REACTIONS * reaction_steps(s, i) * (1 << s.passes[i]):
        return PROMISED
    if s.stalled[i] > wait and s.pushing[j] and magnitude(s.error[i]) > PROGRESS * band:
        return STALLED
    return max(frozen, promise)


@kernel
def clear_swings(s: State, i: int) -> None:
    s.swings[i] = 0.0


@kernel
def end_half_cycle(s: State, i: int, band: float) -> None:
    peak, length = s.swing_peak[i], s.swing_length[i]
    large = peak[0] > LARGE_SWING * maximum(s.mobility[i], 1.0) or s.stroke[i][1] - s.stroke[i][0] > LARGE_STROKE
    large &= peak[0] > maximum(SWING_BANDS * band, s.tolerated[i])
    regular = magnitude(length[0] - length[2]) <= IRREGULAR * length[0] + 1.0
    regular &= length[0] <= SLOWEST_SWING * maximum(reaction_steps(s, i), s.lag[s.nearest])
    if large and regular and peak[0] > SUSTAINED * peak[2]:
        s.swings[i] += 1.0
    elif peak[0] > maximum(WILD_SWING * maximum(s.mobility[i], 1.0), s.tolerated[i]):
        s.swings[i] += IRREGULAR_SWING
    else:
        s.swings[i] *= 0.5
    s.swings[i] = minimum(s.swings[i], float(SWINGS))
    for k in range(2, 0, -1):
        peak[k] = peak[k - 1]
        length[k] = length[k - 1]
    peak[0] = 0.0
    length[0] = 0.0
    s.stroke[i][0] = 1.0
    s.stroke[i][1] = 0.0


@kernel
def watch_swings(s: State, i: int) -> bool:
    """After each step. Hägglund, Control Engineering Practice 3(11), 1995, has the like for a PID."""
    band, error, level = noise_band(s), s.error[i], s.level[main_actuator(s, i)]
    if magnitude(error) > band and error * s.swing_side[i] <= 0.0:
        s.swing_side[i] = math.copysign(1.0, error)
        end_half_cycle(s, i, band)
    if s.goal_change[i] != 0.0:
        s.swings[i] = 0.0
    s.swing_peak[i][0] = maximum(s.swing_peak[i][0], magnitude(error))
    s.swing_length[i][0] = minimum(s.swing_length[i][0] + 1.0, FURTHEST)
    s.stroke[i][0] = minimum(s.stroke[i][0], level)
    s.stroke[i][1] = maximum(s.stroke[i][1], level)
    return s.swings[i] == SWINGS


@kernel
def acquit(s: State, i: int) -> None:
    """The loop has passed a check.

    A probe that is still slipping can pass one by chance. So after the first, the open-loop run goes on, and if the
    error does not fall it leads to another.
    """
    if s.passes[i] or s.safe_side[main_actuator(s, i)] == 0.0:
        anchor_at_plant(s, i)
        forget_hidden(s, i)
    s.grace[i] = reaction_steps(s, i)
    s.stalled[i] = min(s.stalled[i], 1)
    s.passes[i] = min(s.passes[i] + 1, MOST_PASSES)
