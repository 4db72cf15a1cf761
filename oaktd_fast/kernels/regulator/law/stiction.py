"""A sticky valve ignores small moves and then jumps, so a law with integral action hunts and wears it out.

Hunting shows as small excursions from the band of noise, again and again, at a steady setpoint. The law then gets a
dead band on its smoothed error. If the excursions go on as often, a load causes them, and the dead band is dropped.
"""

from oaktd_fast.kernels.regulator.identification.history import forgotten
from oaktd_fast.kernels.regulator.sensing.pacing import noise_band
from oaktd_fast.kernels.regulator.vectors import SOUND
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, state
from oaktd_fast.machine.simd import magnitude, maximum

HUNTING, RESTLESS, HUNT_MEMORY = 10.0, 60.0, 0.999  # recent excursions: for a dead band, and too many for one to help
SMALL = 3.0  # bands of noise: a larger excursion is a load's or a setpoint's
OUT, BACK, DEAD_BAND = 0.6, 0.3, 1.1  # bands of noise, for the smoothed error: an excursion begins, and it ends
ERROR_RATE = 0.25

PART = Part(
    smooth_error=state("wide", limits=SOUND),
    excursion=state("wide", limits=SOUND),  # the peak of the present one, or 0
    excursions=state("wide", limits=(0, 1 / (1 - HUNT_MEMORY))),
    sticky=state("flag"),
)


@kernel
def is_in_dead_band(s: State) -> bool:
    """After each step in charge of one loop. Only a plant that comes to rest can be left alone."""
    band, size = noise_band(s), magnitude(s.error[0])
    s.smooth_error += ERROR_RATE * (s.error[0] - s.smooth_error)
    s.excursions *= HUNT_MEMORY
    if magnitude(s.smooth_error) > OUT * band:
        s.excursion = maximum(s.excursion, size)
    elif s.excursion > 0.0 and magnitude(s.smooth_error) < BACK * band:
        s.excursions += 1.0 if s.excursion < SMALL * band and s.proven and s.learning else 0.0
        s.excursion = 0.0
    s.sticky = (s.sticky != 0 or s.excursions > HUNTING) and s.excursions < RESTLESS and s.settles[0][0] != 0
    return s.sticky != 0 and size < SMALL * band and magnitude(s.smooth_error) < DEAD_BAND * band and not s.previewing


@PART.on(forgotten)
@kernel
def forget_stiction(s: State) -> None:
    s.excursions = 0.0
    s.sticky = 0
