"""The dictionary: which states become centres, and which centres give way to them."""

import math

from oaktd_fast.kernels.agent.order import swapped
from oaktd_fast.kernels.agent.rows import swap
from oaktd_fast.kernels.agent.scaling import REACH, widened
from oaktd_fast.kernels.agent.schedule import PERIOD, fade, follow_schedules
from oaktd_fast.machine.boundary import restored
from oaktd_fast.machine.kernel import State, hook, kernel
from oaktd_fast.machine.parts import POSITIVE, Part, constant, derived, scratch, setting, state, within
from oaktd_fast.machine.simd import LANES, clip, least, load, maximum, minimum, splat

FAR = 1e30  # the spacing of a centre with no neighbour
REFRESH_PERIOD, REFRESH_PHASE = 16, 6  # of the steps that measure one centre's spacing again
RADII = (lambda plan: 1e-6 if plan.dtype == "float32" else 1e-150, 1e15)  # what a file may hold

PART = Part(
    capacity=setting("int"),
    min_radius=setting("wide", value=lambda plan: plan.config.radius),
    # The dictionary starts coarse, by this share of the least radius, and refines with radius_time.
    radius_boost=constant(0.304),
    radius_time=constant(5_000.0, limits=POSITIVE),
    radius_growth=constant(0.000588, limits=(0, 1)),  # each time that a full dictionary meets a novel state
    radius_relax=constant(1.52e-05, limits=(0, 1)),  # each update
    redundancy=constant(0.727),  # a centre gives way if its squared spacing is under this share of the newcomer's
    n=state("int", limits=(0, "capacity")),
    radius=state("wide", start=lambda plan: plan.min_radius * (1 + plan.radius_boost), limits=RADII),
    centers=state("real", "sensors", "capacity", limits=within(1e12, 1e120)),  # as positions
    spacing=state("real", "capacity"),  # each centre's squared distance to its neighbour
    vacant=derived("real", "capacity", start=math.inf),  # 0 for a centre
    nearest=scratch("wide"),  # the squared distance from the state last encoded to a centre
)


@hook
def placed(s: State, j: int, slot: int, known: int) -> None:
    """The position in `slot` becomes centre j. It inherits what the first `known` centres estimate there."""


@PART.on(restored)
@kernel
def mark_centers(s: State) -> None:
    for i in range(s.n):
        s.vacant[i] = 0.0


@PART.on(widened)
@kernel
def shift_centers(s: State, k: int, factor: float, shift: float) -> None:
    for i in range(s.n):
        s.centers[k][i] = clip(factor * s.centers[k][i] + shift, REACH)


@PART.on(swapped)
@kernel
def swap_centers(s: State, i: int, j: int) -> None:
    swap(s.spacing, i, j)
    for k in range(s.sensors):
        swap(s.centers[k], i, j)


@kernel
def refresh_spacing(s: State, j: int) -> None:
    """Find centre j's squared distance to its nearest neighbour, in O(nm)."""
    nearest = splat(s.vacant, FAR)
    s.vacant[j] = math.inf
    for i in range(0, s.n, LANES):
        distance2 = load(s.vacant, i)
        for k in range(s.sensors):
            d = s.relevance[k] * (s.centers[k][j] - load(s.centers[k], i))
            distance2 += d * d
        nearest = minimum(nearest, distance2)
    s.vacant[j] = 0.0
    s.spacing[j] = least(nearest)


@kernel
def most_redundant(s: State) -> int:
    """The first of the centres with the smallest spacing."""
    smallest, j = math.inf, 0
    for i in range(0, s.n, LANES):
        spacings = load(s.spacing, i) + load(s.vacant, i)
        spacing = least(spacings)
        if spacing < smallest:
            smallest, j = spacing, i
    while j < s.n - 1 and s.spacing[j] > smallest:
        j += 1
    return j


@kernel
def is_novel(s: State) -> bool:
    """MNC is a threshold on the distance to the nearest centre, which `encode` has found."""
    return s.nearest > s.radius * s.radius


@kernel
def place(s: State, j: int, slot: int, known: int) -> None:
    """Make the position in `slot` centre j."""
    placed(s, j, slot, known)
    for k in range(s.sensors):
        s.centers[k][j] = s.position[slot][k]
    s.n += j == s.n
    s.vacant[j], s.spacing[j] = 0.0, minimum(s.nearest, FAR)


@kernel
def admit(s: State, slot: int, known: int) -> bool:
    """Find a place for the novel position in `slot`, if one is free or redundant. Return whether one was."""
    j = s.n
    if j >= s.capacity:
        # A full dictionary that still meets novel states is too fine for its capacity.
        s.radius *= 1.0 + s.radius_growth
        j = most_redundant(s)
        refresh_spacing(s, j)
        if s.spacing[j] > s.redundancy * s.nearest:
            return False
    place(s, j, slot, known)
    return True


@kernel
def upkeep(s: State) -> None:
    """After each update: follow the schedules, let the radius sink towards its floor, and keep spacings true."""
    if s.steps % PERIOD == 0:
        follow_schedules(s)
        lowest = s.min_radius * (1.0 + s.radius_boost * fade(s, s.radius_time))
        # As a difference, since float32 would round 1 - radius_relax coarsely.
        s.radius = maximum(s.radius - s.radius * minimum(PERIOD * s.radius_relax, 1.0), lowest)
    if s.n and s.steps % REFRESH_PERIOD == REFRESH_PHASE and not is_novel(s):  # a novel state brings work enough
        refresh_spacing(s, s.steps // REFRESH_PERIOD % s.n)
