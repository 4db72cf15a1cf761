"""A range comes back even where there is no restore point to go to, as when a sensor was faulty from the start.

A sensor that jumped into a small part of its range, and has long stayed in that part, gets it as its range.
One that a good policy led there does not, since the rest of its range is real.
"""

from oaktd_fast.kernels.agent.baseline import rebase
from oaktd_fast.kernels.agent.glitches import TINY
from oaktd_fast.kernels.agent.habits import WINDOW
from oaktd_fast.kernels.agent.rewards import rescaled
from oaktd_fast.kernels.agent.scaling import change_range
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import NOT_NEGATIVE, Part, state
from oaktd_fast.machine.simd import maximum, minimum

SMALL_PART = 0.25  # of the range
STAY = 64  # windows
NOISE = 0.6  # a roughness. White noise has about 0.8, whatever its tails
NOISY_STAY = 1024  # for a sensor that shows only noise there, and may just be waiting for its next signal
INFANCY = 4 * STAY * WINDOW  # steps, within which the values are worth less than what the fault has put into them

PART = Part(
    stayed=state("int", "sensors", limits=(0, NOISY_STAY)),  # windows in the part
    stay_low=state("wide", "sensors"),
    stay_high=state("wide", "sensors"),
    stay_roughness=state("wide", "sensors", limits=NOT_NEGATIVE),  # the mean of a window's jump over its extent
    entry=state("wide", "sensors", limits=NOT_NEGATIVE),  # the largest jump in the window before the stay
)


@kernel
def narrow(s: State, k: int, low: float, high: float) -> None:
    """Centres beyond the new range pile up at its edge, and so give way to new ones."""
    change_range(s, k, low, high)
    s.relevance[k], s.most_jitter[k], s.entry[k] = 1.0, 0.0, 0.0
    s.radius = s.min_radius
    for i in range(s.n):
        s.spacing[i] = 0.0  # which has each measured again before it gives way
    if s.steps < INFANCY:
        rescaled(s, 0.0)
        s.rewards_seen, s.reward_unit, s.reward_peak = 0, 1.0, 0.0
        rebase(s, 0.0)


@kernel
def narrow_ranges(s: State) -> None:
    for k in range(s.sensors):
        low, high = s.lowest[k], s.highest[k]
        if s.stayed[k]:
            low, high = minimum(low, s.stay_low[k]), maximum(high, s.stay_high[k])
        if high - low >= SMALL_PART * (s.high[k] - s.low[k]) or s.jump[k] > s.entry[k]:
            s.stayed[k], s.stay_roughness[k], s.entry[k] = 0, 0.0, s.jump[k]
            continue
        s.stay_low[k], s.stay_high[k] = low, high
        s.stayed[k] += s.stayed[k] < NOISY_STAY
        extent = s.highest[k] - s.lowest[k]
        roughness = minimum(s.jump[k], extent) / extent if extent > TINY else 0.0
        s.stay_roughness[k] += (roughness - s.stay_roughness[k]) / s.stayed[k]
        needed = STAY if s.stay_roughness[k] < NOISE else NOISY_STAY
        if s.stayed[k] >= needed and s.entry[k] > high - low > TINY:
            narrow(s, k, low, high)
