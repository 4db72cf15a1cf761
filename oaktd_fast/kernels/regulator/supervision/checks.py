"""Brief experiments that tell a broken loop from a sound one under a load.

A check of the response moves one actuator to and fro, starting towards the safe side. With f the effect that the model
predicts, and e what the measurement did beyond the rest of the prediction, both through the same band-pass filter,

    gain = sum(f e) / sum(f²)        its standard error = sqrt(noise / sum(f²))

A sound loop has a gain of about 1, a broken one 0 and a reversed one -1. A load is too smooth to pass the filter.
A check of an oscillation holds the actuator still: an oscillation that then dies was the controller's own.
"""

import math

from oaktd_fast.kernels.regulator.identification.history import actuator_bank
from oaktd_fast.kernels.regulator.law.policies import foreseen_effect
from oaktd_fast.kernels.regulator.sensing.pacing import SIGMAS, is_held, noise_band
from oaktd_fast.kernels.regulator.signals import FURTHEST, SIGNED, SIZE, share
from oaktd_fast.kernels.regulator.supervision.bearings import knows_safe_side, main_actuator, reaction_steps
from oaktd_fast.kernels.regulator.supervision.loop_break import break_level, break_ticks, has_answered
from oaktd_fast.kernels.regulator.supervision.monitors import (
    DANGER,
    LOOP_BREAK,
    PROGRESS,
    PROMISED,
    RUNAWAY_PUSH,
    SWINGING,
)
from oaktd_fast.kernels.regulator.vectors import SOUND, bounded, fill
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum

# The verdicts.
PENDING, VOID, ANSWERS, CHANGED, DIFFERS, REVERSED, REFUTED, SILENT, UNCLEAR, OWN_SWINGS, LOAD_SWINGS = range(11)
CHECK_BANDS, LEAST_ANSWER = 6.0, 0.01  # of noise, and spans: the answer that a check aims for
BOLDER, MOST_ANSWER = 0.3, 0.15  # that grows by this share with each retry, up to so many spans
LEAST_STROKE, MOST_STROKE = 0.05, 0.5  # of the range
WINDOW, SHORTEST_WINDOW, MOST_STRETCH = 1.5, 3.0, 4.0  # reaction times and steps between moves; more for a weak plant
HOLD_REACTIONS, LONGEST_WINDOW = 5.0, 1e4
ROUND, ROUNDS = 3, 3  # windows in a round, and rounds in a check
SOUND_GAIN, HIGHEST_GAIN, WEAK_GAIN = 0.4, 2.5, 0.1
SURE = 5.0  # standard errors
FURTHEST_WAY = 0.15  # spans
HINTS, HINT_MEMORY = 9.0, 0.8
CLOSE_FIT = 0.6  # the squared correlation that ends a check at its first move, or shows a reversal
TIGHT_FIT = 0.93  # likewise in danger, since a probe that slips off falls much as the first move would have it
ROUGH_FIT = 0.3  # likewise, that passes one with no model
LOUDER = 9.0  # times the power of its motion before the check, for a plant that answers otherwise than the model
LIVELY = 0.25  # of the power that the model foresaw
SMOOTHING = 0.1  # windows: the filter's lag against a model's quickest weights, which smooth control leaves unsure
STIR_RATE = 0.05
TINY = 1e-20
NUDGE, NUDGE_STEPS = 0.1, 10.0  # the stroke and the window, where nothing is known of the plant

PART = Part(
    checking=state("flag"),
    checked=state("int", limits=(0, lambda plan: plan.measurements - 1)),
    tested=state("int", limits=(0, lambda plan: plan.actuators - 1)),
    sign=state("int", limits=(0, LOOP_BREAK)),  # that led to it
    nudging=state("flag"),  # it only gives a doubted sensor, which may be coarse and have mended, a reason to vary
    was_frozen=state("flag"),  # whether the reading had long been the same
    check_levels=state("wide", 2, limits=(0, 1)),  # in even and in odd windows
    window=state("int", start=1, limits=(1, int(LONGEST_WINDOW))),  # steps
    check_age=state("int", limits=(0, int(LONGEST_WINDOW) * ROUND * ROUNDS)),
    hint=state("wide", limits=(-HINTS, HINTS)),  # the sum of the last checks' gains, in standard errors
    check_setback=state("wide", limits=SOUND),  # how far it had gone the wrong way before
    check_way=state("wide", limits=SOUND),  # that the measurement has gone
    check_means=state("wide", 4, limits=SOUND),  # of f and of e: the slow ones, and then the quick
    check_sums=state("wide", 4, limits=SIGNED),  # f², f e, e² and the motion's power; or the way gone
    trend=state("wide", "measurements", 2, limits=SOUND),  # a quick and a slow mean of the change
    stir=state("wide", "measurements", limits=SIZE),  # the mean square of their difference, between checks
)


@kernel
def check_level(s: State) -> float:
    return s.check_levels[(s.check_age // s.window) & 1]


@kernel
def is_unchanged(s: State) -> bool:
    """Whether the reading has stayed the same since the check began."""
    return s.held[s.checked] >= s.check_age * s.pace


@kernel
def trend_rate(s: State, i: int) -> float:
    return 1.0 / (1.0 + 0.5 * reaction_steps(s, i))


@kernel
def follow_trend(s: State, i: int) -> float:
    """A band-pass filter about the frequency of a check. Return the square of what it passes."""
    rate = trend_rate(s, i)
    s.trend[i][0] += rate * (s.change[i] - s.trend[i][0])
    s.trend[i][1] += 0.5 * rate * (s.trend[i][0] - s.trend[i][1])
    return (s.trend[i][0] - s.trend[i][1]) * (s.trend[i][0] - s.trend[i][1])


@kernel
def listen(s: State, i: int) -> None:
    """After each step between the checks of a broken loop."""
    rate = maximum(STIR_RATE, 0.5 / reaction_steps(s, i))
    s.stir[i] += rate * (follow_trend(s, i) - s.stir[i])


@kernel
def plan_moves(s: State, i: int, j: int, sign: int) -> float:
    """Set `check_levels`. Return the steps in a window."""
    level, influence = s.level[j], magnitude(s.influence[j][i])
    stroke, window = NUDGE, NUDGE_STEPS * (1 << s.retries)
    if s.reaction[j][i] > 0.0:
        answer = (CHECK_BANDS * noise_band(s) + LEAST_ANSWER) * (1.0 + BOLDER * s.retries if s.blind[i] else 1.0)
        needed = minimum(answer, maximum(MOST_ANSWER, PROGRESS * noise_band(s))) / (influence + 1e-9)
        stroke = bounded(needed, LEAST_STROKE, MOST_STROKE)
        window = maximum(WINDOW * reaction_steps(s, i), SHORTEST_WINDOW) * bounded(needed / stroke, 1.0, MOST_STRETCH)
    safe = share(s, j, s.fallback[j]) if knows_safe_side(s, j) else 0.5
    way = math.copysign(1.0, (safe if magnitude(safe - level) >= stroke else 0.5) - level)
    lopsided = knows_safe_side(s, j) or level < stroke or level > 1.0 - stroke
    first = stroke if lopsided else 0.5 * stroke
    if (sign == PROMISED or sign == DANGER) and knows_safe_side(s, j):  # undo the push that got no answer
        if not s.has_fallback:
            safe = maximum(s.safe_side[j], 0.0)
        back = (safe if s.safe_side[j] != 0.0 else s.habit[j]) - level
        if magnitude(back) > stroke:
            way = math.copysign(1.0, back)
        elif s.safe_side[j] != 0.0:
            way = s.safe_side[j]
        first = maximum(first, way * back + 0.5 * stroke)
    s.check_levels[0] = bounded(level + way * first, 0.0, 1.0)
    s.check_levels[1] = bounded(s.check_levels[0] - way * stroke, 0.0, 1.0)
    return maximum(window, stroke * ((s.high[j] - s.low[j]) / s.rate[j]) / s.pace)


@kernel
def begin_check(s: State, i: int, sign: int) -> None:
    j = main_actuator(s, i)
    s.checking = 1
    s.checked = i
    s.tested = j
    s.check_age = 0
    s.check_way = 0.0
    s.check_setback = -s.setback[i]
    s.sign = sign
    s.nudging = s.doubted[i] > 0
    s.was_frozen = is_held(s, i) and not s.blind[i]
    window = maximum(s.swing_length[i][1] + s.swing_length[i][2], HOLD_REACTIONS * reaction_steps(s, i))
    if s.sign == SWINGING:
        s.check_levels[0] = s.habit[j]
        s.check_levels[1] = s.habit[j]
    elif s.sign == LOOP_BREAK:
        s.check_levels[0] = break_level(s, i)
        s.check_levels[1] = s.check_levels[0]
        window = break_ticks(s, i) / s.pace
    else:
        window = plan_moves(s, i, j, sign)
    s.window = int(bounded(window + 0.5, 1.0, LONGEST_WINDOW))
    clear_sums(s)
    fill(s.check_means, 0.0, 4)


@kernel
def judge_hold(s: State) -> int:
    """After a cycle's wait, it measures how far the next cycle goes and comes back."""
    i, sums = s.checked, s.check_sums
    if s.check_age > s.window:
        sums[0] = clip(sums[0] + s.change[i], FURTHEST)
        sums[1] = minimum(sums[1], sums[0])
        sums[2] = maximum(sums[2], sums[0])
    if s.check_age < 2 * s.window:
        return PENDING
    return OWN_SWINGS if sums[2] - sums[1] - magnitude(sums[0]) < 0.5 * s.swing_peak[i][1] else LOAD_SWINGS


@kernel
def gather_answer(s: State) -> None:
    i, j, sums = s.checked, s.tested, s.check_sums
    foreseen = clip(foreseen_effect(s, i, actuator_bank(s, j), actuator_bank(s, j + 1)), FURTHEST)
    found = foreseen + s.innovation[i]
    rate = 1.0 if s.check_age == 1 else maximum(2.0 / (s.window + 2.0), 1.0 / s.check_age)
    s.check_means[0] += rate * (foreseen - s.check_means[0])
    s.check_means[1] += rate * (found - s.check_means[1])
    rate = 1.0 / (1.0 + SMOOTHING * s.window)
    s.check_means[2] += rate * (foreseen - s.check_means[0] - s.check_means[2])
    s.check_means[3] += rate * (found - s.check_means[1] - s.check_means[3])
    foreseen, found = s.check_means[2], s.check_means[3]
    sums[0] += foreseen * foreseen
    sums[1] += foreseen * found
    sums[2] += found * found
    sums[3] += follow_trend(s, i)


@kernel
def gather_rough_answer(s: State) -> None:
    """With no model, the bearings foresee a steady slope that begins half a reaction time after each move."""
    i, sums, reactions, rate = s.checked, s.check_sums, reaction_steps(s, s.checked), trend_rate(s, s.checked)
    window = (s.check_age - 1 - min(int(0.5 * reactions), s.window) + 2 * s.window) // s.window
    slope = s.influence[s.tested][i] * (s.check_levels[window & 1] - s.check_levels[1]) / reactions
    s.check_means[0] += rate * (clip(slope, FURTHEST) - s.check_means[0])
    s.check_means[1] += 0.5 * rate * (s.check_means[0] - s.check_means[1])
    sums[3] += follow_trend(s, i)
    foreseen, found = s.check_means[0] - s.check_means[1], s.trend[i][0] - s.trend[i][1]
    sums[0] += foreseen * foreseen
    sums[1] += foreseen * found
    sums[2] += found * found


@kernel
def note_hint(s: State, sureness: float) -> None:
    """Faint answers add up over the checks of a loop that seems broken."""
    s.hint = bounded(HINT_MEMORY * (s.hint + SURE * sureness), -HINTS, HINTS) if s.blind[s.checked] else 0.0


@kernel
def clear_sums(s: State) -> None:
    fill(s.check_sums, 0.0, 4)


@kernel
def is_louder(s: State, steps: int) -> bool:
    flicker = trend_rate(s, s.checked) * noise_band(s) / SIGMAS
    return s.check_sums[3] > LOUDER * steps * (s.stir[s.checked] + flicker * flicker)


@kernel
def judge_answer(s: State) -> int:
    """A round that decides nothing is dropped, with whatever upset it. Only a later one may find a weak answer."""
    sums, age = s.check_sums, (s.check_age - 1) % (ROUND * s.window) + 1
    windows, rounds = age // s.window, (s.check_age - 1) // (ROUND * s.window)
    gain = sums[1] / (sums[0] + TINY)
    error = SURE * math.sqrt(maximum(s.noise, (sums[2] - gain * sums[1]) / age) / (sums[0] + TINY))
    clear, close = maximum(SOUND_GAIN, error), gain * sums[1] > CLOSE_FIT * sums[2] and magnitude(gain) < HIGHEST_GAIN
    fewest = 2 if s.sign == DANGER and gain * sums[1] < TIGHT_FIT * sums[2] else 1
    if gain > clear and windows >= (fewest if close else ROUND):
        return ANSWERS
    if windows < (1 if is_unchanged(s) else ROUND) or age % s.window:
        return PENDING
    if gain < -clear and close:
        return REVERSED
    hinted = gain > error or s.hint + SURE * gain / error > HINTS
    if gain > WEAK_GAIN and hinted and (rounds > 0 or s.blind[s.checked]):
        return CHANGED
    lively = sums[2] > LIVELY * sums[0] + LOUDER * age * s.noise
    if lively and not knows_safe_side(s, s.tested):  # an alarm would only stop it learning what has changed
        return CHANGED
    silent = 1.0 - gain > maximum(1.0 - SOUND_GAIN, error) and gain < maximum(WEAK_GAIN, 0.4 * error)
    if not silent and (windows < ROUND or (rounds + 1 < ROUNDS and not s.blind[s.checked])):
        if windows == ROUND:
            clear_sums(s)
        return PENDING
    note_hint(s, gain / error)
    if is_louder(s, age):
        return DIFFERS
    return SILENT if silent else UNCLEAR


@kernel
def judge_rough_answer(s: State) -> int:
    sums = s.check_sums
    if s.check_age < (1 if is_unchanged(s) else ROUND) * s.window:
        return PENDING
    if sums[1] > WEAK_GAIN * sums[0] and sums[1] * sums[1] > ROUGH_FIT * sums[0] * sums[2]:
        return ANSWERS
    return DIFFERS if is_louder(s, s.check_age) else UNCLEAR


@kernel
def judge_break(s: State) -> int:
    if has_answered(s, s.checked):
        return ANSWERS
    return PENDING if s.check_age < s.window else SILENT if is_unchanged(s) else UNCLEAR


@kernel
def refutes_bearings(s: State) -> bool:
    """Whether a push away from the user's own level of rest, on an unconfirmed sign, has sent the plant the other way.

    A load that coincides with the first probes can teach the wrong sign, and so the wrong safe side.
    """
    j = s.tested
    push, rest = s.level[j] - s.habit[j], share(s, j, s.safe[j])
    outwards = magnitude(push) > RUNAWAY_PUSH and magnitude(s.level[j] - rest) > magnitude(s.habit[j] - rest)
    way = math.copysign(1.0, push * s.influence[j][s.checked]) * s.check_way
    return outwards and way < -FURTHEST_WAY and s.known != 0 and not s.confirmed and s.direction[j] == 0.0


@kernel
def continue_check(s: State) -> int:
    """After each step of a check. Return its verdict."""
    s.check_age += 1
    if s.sign == SWINGING:
        return judge_hold(s)
    if s.nudging or s.doubted[s.checked]:
        return VOID if s.check_age >= s.window or not s.nudging or not s.doubted[s.checked] else PENDING
    if s.sign == LOOP_BREAK:
        return judge_break(s)
    s.check_way = clip(s.check_way + s.change[s.checked], FURTHEST)
    if s.learning and not s.was_frozen and not s.blind[s.checked] and refutes_bearings(s):
        return REFUTED
    if s.was_frozen and magnitude(s.check_way) > PROGRESS * noise_band(s):  # it was only held, by friction perhaps
        return ANSWERS
    if not s.known:
        gather_rough_answer(s)
        return judge_rough_answer(s)
    gather_answer(s)
    if magnitude(s.check_way) > FURTHEST_WAY and s.check_sums[1] > 0.0 and not knows_safe_side(s, s.tested):
        return ANSWERS  # an integrating plant must not be left open loop any longer
    return judge_answer(s)
