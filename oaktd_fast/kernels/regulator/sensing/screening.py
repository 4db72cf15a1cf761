"""The one screen for bad readings. Each measurement is judged by itself, in every tick.

fresh     it differs from the last reading, and lies within reach of the last one believed or of the prediction
stale     it repeats a reading that was believed, or there is none
doubted   it jumped. It is believed once it has gone on varying, which an error code does not
failed    it has been doubted for more than COAST readings, or is doubted and lies past a limit
"""

from oaktd_fast.kernels.regulator.signals import ANY, FURTHEST, apart
from oaktd_fast.kernels.regulator.vectors import bounded
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, state
from oaktd_fast.machine.simd import magnitude, maximum, minimum

COAST = 3  # readings for which the prediction stands in for a doubted one
JUMP, FIRST_JUMP = 0.1, 0.5  # spans: a larger surprise is doubted, once the plant is known and before
JITTERS = 6.0  # times the usual change between readings, which a jump must also exceed
EXPECTED_SLACK = 3.0  # times the predicted change, likewise
JITTER_RATE = 0.02
# A doubted reading is believed when its credence reaches 1. Each time that it varies, it gains:
NEAR_CREDENCE, FAR_CREDENCE = 0.25, 0.01  # within a span of the last reading or of the setpoint; further off
COARSEST, LARGEST_JITTER = 0.1, 0.02  # spans: a sensor's step is no larger, if its reading had rested, and if not
LEAST_CADENCE = 3  # ticks
REGULAR = 4  # like gaps in a row between changes, which show that a sensor reports at its own rate
GAP_SLACK = 0.25  # the share by which such gaps may differ
LONGEST_HOLD = 10**9  # ticks

PART = Part(
    glitches=state("long"),  # ticks with a reading that was not believed
    raw=state("wide", "measurements", limits=ANY),  # the last reading
    accepted=state("wide", "measurements", limits=ANY),  # the last one believed
    doubted=state("int", "measurements", limits=(0, LONGEST_HOLD)),  # for so many ticks
    credence=state("wide", "measurements", limits=(0, 2)),
    failed=state("flag", "measurements"),
    held=state("int", "measurements", limits=(0, LONGEST_HOLD)),  # ticks since the reading changed
    longest_hold=state("int", "measurements", limits=(0, LONGEST_HOLD)),
    silence=state("int", limits=(0, LONGEST_HOLD)),  # ticks since there was a reading
    jitter=state("wide", "measurements", limits=(0, FURTHEST)),  # the mean size of a change between readings
    grain=state("wide", limits=(0, 1)),  # the smallest change yet: a coarse sensor's step
    gap=state("int", limits=(0, LONGEST_HOLD)),  # ticks between the last two changes of the first measurement
    like_gaps=state("int", limits=(0, REGULAR)),
    cadence=state("int", start=1, limits=(1, LONGEST_HOLD)),  # ticks between its reports
    shifted=scratch("flag", "measurements"),  # a jump was believed in this tick
)


@kernel
def is_past_limit(s: State, i: int, reading: float, margin: float) -> bool:
    return s.limited != 0 and (reading > s.highest[i] + margin or reading < s.lowest[i] - margin)


@kernel
def is_absurd(s: State, i: int) -> bool:
    """Whether a doubted reading lies past a limit, or over a span from anything that this sensor has shown."""
    far = s.jitter[i] > 0.0 and magnitude(apart(s, i, s.raw[i], s.accepted[i])) > maximum(s.mobility[i], 1.0)
    return far or is_past_limit(s, i, s.raw[i], 0.0)


@kernel
def reading_band(s: State, i: int) -> float:
    """How far a single reading strays by noise and coarseness, in spans."""
    return 0.5 * JITTERS * s.jitter[i] + s.grain


@kernel
def note_gap(s: State, gap: int, jump: float) -> None:
    """A coarse sensor on a ramp also changes at like gaps, but by one step at a time."""
    if gap < LEAST_CADENCE or magnitude(float(gap - s.gap)) > GAP_SLACK * gap:
        s.like_gaps = 0
    elif jump > 1.5 * s.grain:
        s.like_gaps = min(s.like_gaps + 1, REGULAR)
    s.gap = gap
    if gap < (1.0 - GAP_SLACK) * s.cadence:
        s.cadence = 1
    elif s.like_gaps == REGULAR and s.cadence == 1:
        s.cadence = gap


@kernel
def accept(s: State, i: int, jump: float) -> None:
    """Believe a fresh reading. If it follows a believed one, it tells of the sensor's noise, step and rate."""
    if not s.doubted[i] and s.primed:
        s.longest_hold[i] = max(s.longest_hold[i], s.held[i])
        if i == 0:
            note_gap(s, s.held[i] + 1, jump)
        s.jitter[i] += (JITTER_RATE if s.jitter[i] > 0.0 else 1.0) * (jump - s.jitter[i])
        if s.learning and jump > 0.0 and (jump < s.grain or s.grain == 0.0):
            s.grain = minimum(jump, COARSEST if s.held[i] > 1 else LARGEST_JITTER)
    s.accepted[i] = s.measured[i]
    s.doubted[i] = 0
    s.credence[i] = 0.0


@kernel
def weigh_reading(s: State, i: int, reach: float) -> None:
    """Believe or doubt a reading that has changed. `reach` is what the actuators can do quickly, or 0 if unknown."""
    reading, scale = s.measured[i], maximum(reach, 1.0)
    jump = magnitude(apart(s, i, reading, s.accepted[i]))
    surprise = minimum(jump, magnitude(apart(s, i, reading, s.believed[i]) - s.expected[i]))
    usual = JITTERS * s.jitter[i] + s.grain + EXPECTED_SLACK * magnitude(s.expected[i])
    if surprise <= usual + (JUMP if reach > 0.0 else FIRST_JUMP) * scale:
        accept(s, i, jump)
        return
    aim = bounded(s.setpoint[i], s.lowest[i], s.highest[i])
    near = minimum(jump, magnitude(apart(s, i, reading, aim))) <= scale
    if not s.primed:  # after a gap the plant may be anywhere near
        s.credence[i] = 1.0 if near else 0.0
    else:
        s.credence[i] += NEAR_CREDENCE if near or s.jitter[i] == 0.0 else FAR_CREDENCE
    s.doubted[i] = max(s.doubted[i], 1)
    if s.credence[i] >= 1.0:
        s.shifted[i] = 1
        accept(s, i, jump)


@kernel
def screen(s: State, i: int, reach: float) -> None:
    """Judge measurement i. In a tick with no reading, `measured` repeats the last."""
    s.shifted[i] = 0
    if s.doubted[i]:
        s.doubted[i] = min(s.doubted[i] + 1, LONGEST_HOLD)
    if s.measured[i] != s.raw[i] or not s.anchored:
        weigh_reading(s, i, reach)
        s.raw[i] = s.measured[i]
        s.held[i] = 0
    else:
        s.held[i] = min(s.held[i] + 1, LONGEST_HOLD)
    s.failed[i] = s.doubted[i] > COAST * s.cadence or (s.doubted[i] > 0 and is_past_limit(s, i, s.raw[i], 0.0))


@kernel
def screen_all(s: State, skipped: bool, reach: Row) -> None:
    s.silence = min(s.silence + 1, LONGEST_HOLD) if skipped else 0
    glitch = 0
    for i in range(s.measurements):
        if not s.anchored:
            s.accepted[i] = bounded(s.setpoint[i], s.lowest[i], s.highest[i])
            s.believed[i] = s.accepted[i]
        if skipped:
            s.measured[i] = s.raw[i]
        screen(s, i, reach[i])
        if s.doubted[i] or (s.shifted[i] and s.primed):
            glitch = 1
    s.glitches += glitch
