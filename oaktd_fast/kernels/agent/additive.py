"""Features that see one sensor each. They belong to no centre, and come first in the feature vector."""

import numpy as np

from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, constant, setting
from oaktd_fast.machine.simd import SIXTEEN, load_sixteen, magnitude, maximum, store

KNOTS = SIXTEEN  # features for each sensor: 15 hats and a line
NO_HAT = 1e9  # as a knot, it is out of every position's reach
FEW_SENSORS = 12  # past this the features shrink, or together they would drown the centres

PART = Part(
    fixed=setting("int", value=lambda plan: KNOTS * plan.sensors if plan.config.additive else 0),
    additive=setting("wide", value=lambda plan: plan.config.additive * min(1, FEW_SENSORS / plan.sensors), saved=True),
    knots=setting("real", KNOTS, value=(*np.linspace(-0.5, 0.5, KNOTS - 1), NO_HAT)),
    line_lane=setting("real", KNOTS, value=(0.0,) * (KNOTS - 1) + (1.0,)),
    hat_slope=constant(6.6, limits=(1e-6, 1e9)),  # 1 over a hat's half-width, in ranges
    line=constant(4.0),  # the slope of the straight line, in heights of a hat
)


@kernel
def additive_features(s: State, slot: int) -> None:
    """For each sensor alone, overlapping hats across its range, and then a straight line."""
    phi = s.phi[slot]
    for k in range(s.sensors if s.fixed else 0):
        x = s.position[slot][k]
        height = s.additive * s.relevance[k] if s.inverse_span[k] > 0.0 else 0.0
        slope, line = height * s.hat_slope, height * s.line * x
        hats = maximum(height - slope * magnitude(x - load_sixteen(s.knots, 0)), 0.0)
        # As one vector: a number stored into it would stall the loads that follow.
        store(phi, KNOTS * k, hats + line * load_sixteen(s.line_lane, 0))
