"""How many ticks one step of the plan covers. A plant that is sampled finely gets several, and so sees further."""

import math

from oaktd_fast.kernels.planner.model import predict, probe_at
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, constant, state
from oaktd_fast.machine.simd import maximum, minimum

MAX_PACE = 8
SLACK = 0.2  # ticks, by which the pace may pass its bound before it falls
LEAST_BENDING = 0.005
SLOWEST_RATE, FASTEST_RATE = 2e-4, 0.01  # at which the median moves

PART = Part(
    # Bounds on one step of the plan, for Euler's method to hold: on its bending, and on its length in ranges.
    max_bending=constant(0.35),
    max_move=constant(0.016),
    # The median share by which the state's change changes in a tick. For a linear plant, |eigenvalue| times the period.
    bending=state("wide", start=0.2, limits=(LEAST_BENDING / 2, 1)),
    pace=state("int", start=1, limits=(1, MAX_PACE)),
    phase=state("int", limits=(0, MAX_PACE)),  # ticks gone of the plan's first step
)


@kernel
def find_pace(s: State) -> None:
    probe_at(s, s.here)
    for k in range(s.sensors):
        s.probe[k][1] = s.predicted[k]
    predict(s, 1.0)
    moved, turned, usual = 1e-30, 0.0, 1e-30
    for k in range(s.sensors):
        turn = s.outcome[k][1] - s.outcome[k][0]
        moved += s.outcome[k][0] * s.outcome[k][0]
        turned += turn * turn
        usual += s.change_power[k]
    rate = minimum(maximum(2.0 / (s.steps + 1), SLOWEST_RATE), FASTEST_RATE)
    bending = s.bending * (1.0 + (rate if turned > s.bending * s.bending * moved else -rate))
    s.bending = minimum(maximum(bending, LEAST_BENDING), 1.0)
    bound = minimum(s.max_bending / s.bending, s.max_move * math.sqrt(s.sensors / usual))
    if bound > s.pace + 1.0 and s.pace < MAX_PACE:
        s.pace += 1
    elif bound < s.pace - SLACK and s.pace > 1:
        s.pace -= 1


@kernel
def ticks_in(s: State, t: int) -> int:
    """Of step t of the plan."""
    return s.pace if t else max(s.pace - s.phase, 1)


@kernel
def discount_over(s: State, ticks: int) -> float:
    discount = 1.0
    for _ in range(ticks):
        discount *= s.gamma
    return discount
