"""An actuator that is stuck, or a sensor that is frozen, must not teach the model that the plant has no gain."""

import math

from oaktd_fast.kernels.regulator.readings import FAR, PAUSE
from oaktd_fast.kernels.regulator.vectors import SOUND, bounded
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, state
from oaktd_fast.machine.simd import magnitude

STUCK, CERTAIN = 8.0, 12.0  # log odds
RESPITE = 1000  # ticks

PART = Part(
    deadness=state("wide", limits=(0, CERTAIN)),  # the log odds that the moves have no effect
    stuck_ticks=state("int", limits=(0, RESPITE)),
    stuck_power=state("wide", limits=(0, FAR)),
    stuck_agreement=state("wide", limits=SOUND),
    respite=state("int", limits=(0, RESPITE)),  # from this test, while a weakened plant is learnt
)


@kernel
def watch_for_sticking(s: State) -> None:
    """Pause learning while the measurements show under a quarter of the effect that the moves should have."""
    if not s.proven or s.uncertainty > 0.0 or s.steps < 500:
        return
    odds = (0.25 * s.power - s.agreement) / (2.0 * s.noise + 0.1 * s.power)
    s.deadness = bounded(s.deadness + bounded(odds, -4.0, 2.0), 0.0, CERTAIN)
    if s.respite:
        s.respite -= 1
    elif s.deadness > STUCK:
        s.pause = PAUSE
        s.stuck_ticks = min(s.stuck_ticks + 1, RESPITE)
        s.stuck_power += s.power
        s.stuck_agreement += s.agreement
        chance = 3.0 * math.sqrt(s.stuck_power * s.noise)
        if s.stuck_ticks > 50 and magnitude(s.stuck_agreement) > 0.1 * s.stuck_power + chance:
            s.respite = RESPITE  # the plant does answer, only not as it did
    elif not s.pause:
        s.stuck_ticks = 0
        s.stuck_power = 0.0
        s.stuck_agreement = 0.0
