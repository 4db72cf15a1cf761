"""The experiment: a square wave of random lengths on each actuator, and the search for the plant's time scale.

It starts at a pace of 1. If a stage passes with no answer to the probe, the next is CLIMB times slower and stronger,
so all the earlier stages together cost a third of the last. Once there is an answer, the model says what pace suits.
"""

import math

from oaktd_fast.kernels.regulator.identification.history import actuator_bank
from oaktd_fast.kernels.regulator.identification.instruments import answer_score
from oaktd_fast.kernels.regulator.identification.models import WHOLE, lasting_variance, strength, weights
from oaktd_fast.kernels.regulator.law.design import buffer_lag, is_buffer
from oaktd_fast.kernels.regulator.law.response import main_measurement
from oaktd_fast.kernels.regulator.sensing.pacing import SIGMAS, SLOWEST_PACE
from oaktd_fast.kernels.regulator.sensing.screening import reading_band
from oaktd_fast.kernels.regulator.signals import ANY, FAR, apart
from oaktd_fast.kernels.regulator.vectors import bounded, dot, fill
from oaktd_fast.kernels.rng import uniform
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, state
from oaktd_fast.machine.simd import magnitude, maximum, minimum

SMALLEST, USUAL = 0.002, 0.04  # amplitudes, as shares of the range
LARGEST_GUIDED, LARGEST_NEAR, LARGEST_FAR = 0.08, 0.25, 0.5  # behind a baseline; alone, near the setpoint and far
RELAY_BOOST = 3.0  # a plant that bears a relay bears a larger probe, and needs one
FAR_ERROR = 0.3  # spans
GROWTH_GUIDED, GROWTH_ALONE, RETREAT = 1.05, 1.15, 0.9  # of the amplitude, in a step
RAISE_NEAR, RAISE_FAR = 1.25, 4.0  # of its ceiling, after a stage with no answer
STRAY_SHARE, STRAY_RATE = 0.5, 0.05  # of the starter's stray, that the probe may be; of that mean
AUDIBLE = 6.0  # standard deviations of the noise: a larger answer is not needed
LISTEN = 4  # steps at the start, to hear the noise
FIRST_HOLD, HOLD_GROWTH, LONGEST_FLIP, SHORTEST_SHARE = 6.0, 0.1, 200, 0.15  # of the steps between two flips
CLIMB, SLOWEST_STAGE = 4, 4096
STAGE, FIRST_STAGE, GUIDED_STAGE, LEAST_STAGE = 100, 150, 250, 80  # steps
PATIENCE, LONGEST_STAGE = 6, 5000  # stages for which a faint answer is waited on; steps, if only some actuators answer
PROMISING = 50.0  # Wald's statistic
HINTED, FAINT, CLEAR = 1.0, 2.0, 4.0  # the score of an answer to the probe
SHORT_LAG, BEST_LAG, LONG_LAG = 5.5, 10.0, 22.0  # steps in which the loop removes an error, at a pace that suits
METERED_LAG, BUFFER_LAG = 16.0, 60.0  # the best lag where feedforward counts; a long one, in a loop slow by choice
SHORT_WAIT, LONG_WAIT = 3.0, 10.0  # steps until an answer shows: so few allow a quicker pace, and so many bar this one
SHARP, LONG_DELAY = 0.4, 9.0  # steps: a response that rises a tenth in the first, after more than the second
PROMPT = 4.0  # steps: where the answer shows sooner, no slower pace is needed
LATE_SHARE = 0.5  # of the evidence, that may lie in the slowest taps
CANCELLED = 0.35
TESTED_ONSETS = 2.0  # for which the probe must have stayed on one side, to show an inverse response
SURE_SIGN = 2.0  # standard errors of the lasting gain, before a first take-over with no baseline
SIGN_STEPS, SIGN_STRAY = 500.0, 0.25  # steps of probing, or spans of drift, by which waiting is the greater harm
SIGN_EVIDENCE = 400.0  # Wald's statistic, that does instead
STILL_BAND, STILL_TICKS = 0.005, 3000  # spans beyond the noise; and longer than any dead time

PART = Part(
    probed=state("int", limits=(0, 10_000)),  # steps at this pace
    amplitude=state("wide", start=SMALLEST, limits=(0, LARGEST_FAR)),
    ceiling=state("wide", start=lambda plan: USUAL * (RELAY_BOOST if plan.least_on else 1), limits=(0, LARGEST_FAR)),
    starter_stray=state("wide", limits=(0, 2)),  # the mean distance of its level from the habit
    side=state("wide", "actuators", start=1, limits=(-1, 1)),
    until_flip=state("int", "actuators", limits=(0, LONGEST_FLIP + 1)),
    probe=state("wide", "actuators", limits=(-1, 1)),
    probe_move=state("wide", "actuators", limits=(-2, 2)),
    idle=state("wide", "measurements", limits=ANY),  # the reading as this stage began, or the search
    searching=state("flag"),  # the probe has grown large, since the goal was far and nothing answered
    dormant=state("flag"),  # it has not moved from there
    still_at=state("wide", "measurements", limits=ANY),
    still=state("int", limits=(0, STILL_TICKS + SLOWEST_PACE)),  # ticks of pushing hard with nothing moving
)


@kernel
def nears_limit(s: State) -> bool:
    """Whether a measurement would reach a limit by drifting as far again, twice over."""
    near = False
    for i in range(s.measurements if s.limited else 0):
        ahead = s.believed[i] + 2.0 * s.drift[i] * s.span[i]
        if magnitude(s.drift[i]) > SIGMAS * math.sqrt(s.noise):
            near |= ahead > s.highest[i] if s.drift[i] > 0.0 else ahead < s.lowest[i]
    return near


@kernel
def is_far(s: State) -> bool:
    far = False
    for i in range(s.measurements):
        far |= magnitude(s.error[i]) > FAR_ERROR
    return far


@kernel
def has_woken(s: State) -> bool:
    """Whether the plant has just moved for the first time. It may be quick, and have been off or in a dead band."""
    woken = False
    for i in range(s.measurements if s.dormant else 0):
        woken |= magnitude(apart(s, i, s.believed[i], s.idle[i])) > 2.0 * reading_band(s, i) + STILL_BAND
    s.dormant &= not woken
    return woken


@kernel
def has_crossed(s: State) -> bool:
    """Whether a probe that grew large, since the goal was far, has now taken a measurement past it."""
    crossed = False
    for i in range(s.measurements if s.searching else 0):
        way = apart(s, i, s.goal[i], s.idle[i])
        crossed |= magnitude(way) > FAR_ERROR and way * apart(s, i, s.accepted[i], s.goal[i]) > 0.0
    return crossed


@kernel
def scores(s: State) -> tuple[float, float]:
    """Those of the actuators whose answers are the least clear and the most."""
    least, most = answer_score(s, 0), answer_score(s, 0)
    for j in range(1, s.actuators):
        least = minimum(least, answer_score(s, j))
        most = maximum(most, answer_score(s, j))
    return least, most


@kernel
def beside_starter(s: State) -> float:
    """The amplitude that is heard beside the starter's own moves, and does little harm beside them."""
    stray = 0.0
    for j in range(s.actuators):
        stray = maximum(stray, magnitude(s.level[j] - s.probe[j] - s.habit[j]))
    s.starter_stray += STRAY_RATE * (stray - s.starter_stray)
    return minimum(STRAY_SHARE * s.starter_stray, LARGEST_NEAR)


@kernel
def size_probe(s: State, guided: bool, starting: bool) -> None:
    growth = RETREAT if nears_limit(s) else GROWTH_GUIDED if guided else GROWTH_ALONE
    grown = maximum(s.amplitude, SMALLEST) * growth
    s.amplitude = minimum(grown, s.ceiling)
    least, _ = scores(s)
    if least > FAINT and not (s.searching and is_far(s)):
        answer = 1e-12
        for j in range(s.actuators):
            for i in range(s.measurements):
                answer += strength(s, weights(s, WHOLE, i), j) * s.input_gain[j] * s.input_gain[j] / s.actuators
        s.amplitude = minimum(s.amplitude, AUDIBLE * math.sqrt(s.noise / answer))
    if starting:
        s.amplitude = maximum(s.amplitude, minimum(beside_starter(s), grown))


@kernel
def stop_probe(s: State) -> None:
    fill(s.probe_move, 0.0, s.actuators)
    fill(s.probe, 0.0, s.actuators)


@kernel
def longest_wave(s: State) -> float:
    """Steps between two flips."""
    return minimum(FIRST_HOLD + HOLD_GROWTH * s.probed, LONGEST_FLIP)


@kernel
def is_sign_untested(s: State) -> bool:
    """Whether the model turns round later than the probe has shown, as one with a spurious slow mode does."""
    untested = False
    for j in range(s.actuators if s.loops == 1 and not s.confirmed else 0):
        i = main_measurement(s, j)
        untested |= s.inverse[j][i] != 0 and s.direction[j] == 0.0 and longest_wave(s) < TESTED_ONSETS * s.onset[j][i]
    return untested


@kernel
def is_sign_sure(s: State) -> bool:
    """Whether each actuator's lasting gain stands clear of its doubt, with the sign that the policy and the draft have.

    A quick probe is well predicted by a model that has only the start of an inverse response, or half a wave for a
    dead time. Neither knows the lasting gain. With several measurements the probe is sized for the loudest, and may
    never show the others' so clearly.
    """
    stray, ample = apart(s, 0, s.believed[0], s.idle[0]) / SIGN_STRAY, s.wald / SIGN_EVIDENCE
    sure, needed = True, SURE_SIGN * (1.0 - s.probed / SIGN_STEPS - stray * stray - ample * ample)
    for j in range(s.actuators if s.measurements == 1 and not s.confirmed else 0):
        sign = s.signs[j] * s.input_gain[j]
        error = math.sqrt(lasting_variance(s, actuator_bank(s, j), actuator_bank(s, j + 1)))
        lasting = math.copysign(1.0, sign) * dot(weights(s, WHOLE, 0), s.gain_vector, s.taps)
        sure &= s.direction[j] != 0.0 or (lasting > needed * error and sign * s.reach[j][0] > 0.0)
    return sure


@kernel
def next_probe(s: State, guided: bool, starting: bool) -> None:
    """The waves lengthen through a stage, so they meet those of the next. `starting` is whether the starter drives."""
    for i in range(0 if s.probed or s.searching else s.measurements):
        s.idle[i] = s.believed[i]
    s.probed = min(s.probed + 1, 10_000)
    size_probe(s, guided, starting)
    for j in range(s.actuators):
        if s.until_flip[j] <= 1:
            s.side[j] = -s.side[j]
            s.until_flip[j] = int(longest_wave(s) * math.pow(SHORTEST_SHARE, uniform(s)) + 0.5)
        else:
            s.until_flip[j] -= 1
        probe = s.amplitude * s.side[j] if s.probed > LISTEN else 0.0
        s.probe_move[j] = probe - s.probe[j]
        s.probe[j] = probe


@kernel
def stage_is_over(s: State, guided: bool) -> bool:
    """Whether it is time to give up on this pace."""
    _, most = scores(s)
    stage = GUIDED_STAGE if guided else STAGE if s.pace > 1 else FIRST_STAGE
    if (
        s.direction[0] != 0.0 or s.confirmed
    ) and s.wald > PROMISING:  # the approach to the setpoint has shown much already
        most = maximum(most, FAINT)
    return s.probed > (
        stage if most < FAINT and s.repacings == 0 else PATIENCE * stage if most < CLEAR else LONGEST_STAGE
    )


@kernel
def is_cancelled(s: State) -> bool:
    """Whether the baseline undoes much of the probe within a step. Then the step is slow for this loop already."""
    return s.probe_power > 0.0 and s.probe_kept < (1.0 - CANCELLED) * s.probe_power


@kernel
def raise_ceiling(s: State, guided: bool) -> None:
    """A probe does little harm beside an error that is already large, and the plant may need much to move at all."""
    if is_far(s) and not guided and s.direction[0] == 0.0:
        for i in range(0 if s.searching else s.measurements):
            s.idle[i] = s.believed[i]
            s.dormant = 1
        s.searching = 1
        s.ceiling = minimum(RAISE_FAR * s.ceiling, LARGEST_FAR)
    else:
        s.ceiling = maximum(s.ceiling, minimum(RAISE_NEAR * s.ceiling, LARGEST_GUIDED if guided else LARGEST_NEAR))


@kernel
def least_pace(s: State) -> int:
    """A step is no shorter than a slow sensor's reports, or than a relay's quickest cycle."""
    return min(max(s.cadence, s.least_on + s.least_off), SLOWEST_PACE)


@kernel
def fitting_pace(s: State, may_quicken: bool) -> int:
    """By the model last designed for, and its slowest loop. It is the present pace, if that will do."""
    lag, wait, shows, hurried = s.lag[s.nearest], 0.0, 0.0, False
    faint = s.late_evidence > LATE_SHARE * s.wald and not s.confirmed  # the answer comes after the sharp taps end
    for j in range(s.actuators):
        i = main_measurement(s, j)
        shows = maximum(shows, s.visible[j][i])
        wait = maximum(wait, s.visible[j][i] - s.dead_time[j][i])
        late = s.visible[j][i] > maximum(LONG_WAIT, 2.0 * s.onset[j][i]) and not s.settles[j][i]
        faint |= late and not s.confirmed
        sharp = s.onset[j][i] - s.dead_time[j][i] < SHARP and s.effort == 0.0
        faint |= (sharp or s.loops > 1) and s.dead_time[j][i] > LONG_DELAY  # the slower taps would blur it
        hurried |= s.gathering[j][i] != 0 and s.visible[j][i] < 2.0 * SHORT_WAIT
        for other in range(s.measurements if s.limited and s.measurements > 1 else 0):
            hurried |= s.settles[j][other] != 0 and (s.lowest[other] > -FAR or s.highest[other] < FAR) and other != i
    if s.effort > 0.0:  # a loop that is slow by choice needs no slower model
        lag = minimum(lag, 2.0 * s.onset[0][main_measurement(s, 0)] + SHORT_LAG)
    longest = 2.0 * LONG_LAG if s.floating else LONG_LAG
    if is_buffer(s, main_measurement(s, 0)):  # no pace is too slow for it, and learning again would spoil its job
        lag = maximum(buffer_lag(s, 0, main_measurement(s, 0)), BEST_LAG)
        longest = BUFFER_LAG
        hurried |= s.proven != 0
    hurried |= shows < PROMPT and not s.floating  # a slow mode in such a model is most likely spurious
    factor = 1.0
    if (lag > longest or faint) and not hurried:
        factor = bounded(maximum(lag, 0.5 * wait) / BEST_LAG, 2.0, float(CLIMB))
    elif lag < SHORT_LAG and wait < SHORT_WAIT and may_quicken:
        factor = bounded(lag / (METERED_LAG if s.sensors else BEST_LAG), 1.0 / CLIMB, 0.5)
    return max(min(int(factor * s.pace + 0.5), SLOWEST_PACE), least_pace(s))


@kernel
def is_dead(s: State) -> bool:
    """Whether nothing has moved for a long time, though the goal is far and an actuator can do no more."""
    pushing, moved = s.amplitude >= LARGEST_FAR, False
    for j in range(s.actuators):
        pushing |= s.pushing[j] != 0
    for i in range(s.measurements):
        moved |= magnitude(apart(s, i, s.believed[i], s.still_at[i])) > 2.0 * reading_band(s, i) + STILL_BAND
    if moved or not pushing or not is_far(s):
        s.still = 0
        for i in range(s.measurements):
            s.still_at[i] = s.believed[i]
    else:
        s.still = min(s.still, STILL_TICKS) + s.pace
    return s.still > STILL_TICKS


@kernel
def begin_stage(s: State) -> None:
    s.probed = 0
    stop_probe(s)
    for j in range(s.actuators):
        s.until_flip[j] = 0


@kernel
def begin_experiment(s: State) -> None:
    s.amplitude = SMALLEST
    s.searching = 0
    s.ceiling = USUAL * (RELAY_BOOST if s.least_on else 1.0)
    s.still = 0
