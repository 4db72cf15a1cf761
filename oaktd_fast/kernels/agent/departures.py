"""How a window of readings departs from each sensor's own habits at the restore point."""

from oaktd_fast.kernels.agent.habits import jitter
from oaktd_fast.kernels.agent.narrowing import INFANCY
from oaktd_fast.kernels.agent.scaling import FORMING, OVERREACH
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, state
from oaktd_fast.machine.simd import maximum

FAMILIAR, NEAR, FAR, LEAP, ERRATIC = range(5)

RETREAT = 0.25  # of the furthest that a spell has reached, within which its readings are on their way back
ROUGHNESS = 3.0  # times the most jitter so far, from which a window has departed,
LEAST_JITTER = 2.0  # if that is also this many ranges
NOISE_JITTER = 4.0  # ranges. White noise has more, and most signals less
DOUBLING_BACK = 6.0  # times a window's own extent. White noise has more jitter, and a quick signal less
NOISY_RUN = 2  # windows in a row with that much, which a wandering signal hardly has by chance
OVERDUE = 4  # times the longest rest so far, from which a sensor is frozen

PART = Part(
    guarded=state("flag"),  # the restore point was made after youth, so it has the habits of jitter
    departure=state("int", limits=(FAMILIAR, ERRATIC)),  # the worst since the restore point
    noisy=state("int", limits=(0, NOISY_RUN)),  # rough windows in a row that doubled back
)


@kernel
def is_rough(s: State, k: int, span: float, excess: float) -> bool:
    toggles = s.jump[k] >= span and excess <= 0.0  # as a switch does
    usual = maximum(ROUGHNESS * s.kept_most_jitter[k], LEAST_JITTER * span)
    return s.guarded != 0 and jitter(s, k) > usual and not toggles


@kernel
def is_frozen(s: State, k: int, span: float, excess: float) -> bool:
    """A coarse probe may rest about as long as it has before, and a switch, or a plant at its stop, for any time."""
    habit, at_stop = s.kept_most_jitter[k], s.lowest[k] == s.kept_low[k] or s.highest[k] == s.kept_high[k]
    may_rest = s.kept_rests[k] > 0 and (at_stop or habit >= NOISE_JITTER * span)
    overdue = s.guarded != 0 and s.resting[k] > OVERDUE * s.kept_rests[k] and not may_rest
    return jitter(s, k) <= 0.0 < habit and (excess > span or overdue)


@kernel
def judge(s: State) -> int:
    """How far the window departs from the habits at the restore point. A sensor that never moved has none."""
    near = far = erratic = noisy = False
    for k in range(s.sensors):
        low, high = s.kept_low[k], s.kept_high[k]
        span, excess = high - low, maximum(low - s.lowest[k], s.highest[k] - high)
        if s.kept_at >= FORMING and span > 0.0:
            if is_rough(s, k, span, excess):  # which a sound signal may become, most of all for a young agent
                noisy |= jitter(s, k) > DOUBLING_BACK * (s.highest[k] - s.lowest[k])
                erratic |= s.departure == ERRATIC or (excess > span and s.kept_at >= INFANCY)
            erratic |= is_frozen(s, k, span, excess)
            near |= excess > OVERREACH * span
            far |= excess > maximum(span, RETREAT * maximum(low - s.low[k], s.high[k] - high))
    s.noisy = min(s.noisy + 1, NOISY_RUN) if noisy else 0
    return ERRATIC if erratic or s.noisy == NOISY_RUN else LEAP if near and s.leapt else int(near) + int(far)


@kernel
def is_blurred(s: State, part: float) -> bool:
    """Whether a sensor that carried a signal, and not just noise, has its old range in under this `part` of the new."""
    blurred = False
    for k in range(s.sensors):
        span = s.kept_high[k] - s.kept_low[k]
        blurred |= 0.0 < s.kept_most_jitter[k] < NOISE_JITTER * span and span < part * (s.high[k] - s.low[k])
    return blurred
