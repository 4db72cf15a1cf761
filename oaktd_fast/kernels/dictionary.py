"""The dictionary: which states become centres, and which centres give way to them."""

import math

from oaktd_fast.kernels.ald import independence
from oaktd_fast.kernels.rows import State, dot
from oaktd_fast.kernels.schedule import fade
from oaktd_fast.layout import ATTENTION, GTD2, TDC
from oaktd_fast.machine.jit import kernel
from oaktd_fast.machine.simd import LANES, least, load, magnitude, maximum, minimum, splat, tail

FAR = 1e30  # the spacing of a centre with no neighbour
REFRESH_PERIOD = 4  # steps between refreshes of one centre's spacing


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
        spacing = least(load(s.spacing, i) + load(s.vacant, i))
        if spacing < smallest:
            smallest, j = spacing, i
    while s.spacing[j] > smallest and j < s.n - 1:
        j += 1
    return j


@kernel
def is_novel(s: State, slot: int) -> bool:
    """MNC is a threshold on the distance to the nearest centre, which `encode` has found."""
    if s.ald:
        return independence(s, slot) > s.nu
    return s.nearest > s.radius * s.radius


@kernel
def place(s: State, j: int, slot: int) -> None:
    """Make the position in `slot` centre j. With attention it inherits the estimates there."""
    phi, column = tail(s.phi[slot], s.fixed), s.fixed + j
    known = s.n if s.features == ATTENTION and not s.paper else 0
    for head in range(s.heads):
        s.theta[head][column] = dot(tail(s.theta[head], s.fixed), phi, known)
        s.theta_mean[head][column] = dot(tail(s.theta_mean[head], s.fixed), phi, known)
        s.theta_bar[head][j] = dot(s.theta_bar[head], phi, known)
        s.slow_norm += magnitude(s.theta_bar[head][j])
        s.trace[head][column] = 0.0
    if s.update == TDC or s.update == GTD2:
        s.correction[column] = 0.0
    for k in range(s.sensors):
        s.centers[k][j] = s.position[slot][k]
    s.n += j == s.n
    if s.factored > j:
        s.factored = j
    refresh_spacing(s, j)


@kernel
def offer(s: State, slot: int) -> bool:
    """Offer the encoded position in `slot` to the dictionary. Return whether it became a centre."""
    if s.capacity == 0 or not is_novel(s, slot):
        return False
    j = s.n
    if j == s.capacity:
        if s.paper:
            return False
        # A full dictionary that still meets novel states is too fine for its capacity.
        s.radius *= 1.0 + s.radius_growth
        j = most_redundant(s)
        refresh_spacing(s, j)
        if s.spacing[j] > s.redundancy * s.nearest:
            return False
    place(s, j, slot)
    return True


@kernel
def upkeep(s: State) -> None:
    """Let the radius sink towards its floor, and keep spacings true as ranges and relevance move."""
    floor = s.min_radius * (1.0 + s.radius_boost * fade(s, s.radius_time))
    s.radius = maximum(s.radius * (1.0 - s.radius_relax), floor)
    if s.n and s.steps % REFRESH_PERIOD == 0:
        refresh_spacing(s, s.steps // REFRESH_PERIOD % s.n)
