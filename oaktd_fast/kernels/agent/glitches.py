"""Evidence that readings far outside their range are real. There is a channel for each sensor, then the reward."""

from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import NOT_NEGATIVE, ByPrecision, Part, setting, state
from oaktd_fast.machine.simd import maximum, minimum

# Between these, a range and its inverse are both normal numbers.
HUGE = ByPrecision(1e300, single=1e36)  # readings are clipped here
TINY = ByPrecision(1e-300, single=1e-36)  # a range narrower than this is none
EXTREME = 100.0  # ranges outside, beyond which a reading must persist for long to be believed

PART = Part(
    channels=setting("int", value=lambda plan: plan.sensors + 1),
    glitches=state("long"),
    strikes=state("wide", "channels", limits=NOT_NEGATIVE),
    suspect=state("wide", "channels", limits=NOT_NEGATIVE),  # the least excess among the strikes
    straying=state("flag", "channels"),  # the last reading was wild
)


@kernel
def confirm(s: State, k: int, excess: float, span: float, patience: float) -> float:
    """Count a wild reading on channel k. Once they persist, return the least excess; else 0.

    An extreme one needs up to `patience` sightings.
    """
    s.suspect[k] = minimum(s.suspect[k], excess) if s.strikes[k] > 0.0 else excess
    # Evidence is slow to fade, so that a mode that recurs adds up. Lone extreme spikes must not.
    s.strikes[k] += 1.0 / 64.0 if s.suspect[k] > EXTREME * span > 0.0 and not s.straying[k] else 1.0
    s.straying[k] = 1
    needed = minimum(2 + s.steps // 200, 8.0)
    if s.suspect[k] > EXTREME * span:
        needed = minimum(2 + s.steps // 10, patience) if span > 0.0 else 2.0
    if s.strikes[k] < needed:
        return 0.0
    s.strikes[k], s.straying[k] = 0.0, 0
    return s.suspect[k]


@kernel
def forgive(s: State, k: int, span: float) -> None:
    """Let an ordinary reading wear down the evidence on channel k."""
    if s.strikes[k] > 0.0 and span > 0.0:
        s.strikes[k], s.straying[k] = maximum(s.strikes[k] - 1.0 / 256.0, 0.0), 0
