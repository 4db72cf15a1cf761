"""Keeping near centres side by side in memory, so that a state's attention falls on few blocks.

The order aimed at is a k-d tree's: every run of 16, 32, 64... centres is halved along one sensor.
"""

from oaktd_fast.kernels.agent.live import list_centers
from oaktd_fast.kernels.agent.rows import swap
from oaktd_fast.machine.kernel import State, hook, kernel
from oaktd_fast.machine.parts import Part, scratch

LEAF = 8  # the order within this many centres does not matter
SORT_PERIOD = 16  # steps between tries at one swap

PART = Part(extent=scratch("wide", "sensors"))


@hook
def swapped(s: State, i: int, j: int) -> None:
    """Centres i and j change places, with all that was learnt about them."""


@kernel
def axis_at(s: State, depth: int) -> int:
    """The sensor along which runs are widest, once they have been halved `depth` times."""
    for k in range(s.sensors):
        s.extent[k] = s.relevance[k]
    axis = 0
    for _ in range(depth + 1):
        axis = 0
        for k in range(s.sensors):
            if s.extent[k] > s.extent[axis]:
                axis = k
        s.extent[axis] *= 0.5
    return axis


@kernel
def sort_centers(s: State, slot: int) -> None:
    """Now and then take the next run, and swap the two centres that lie furthest in each other's half.

    The features in `slot` follow them.
    """
    if s.steps % SORT_PERIOD or s.n <= LEAF:
        return
    levels = 1
    while LEAF << levels < s.n:
        levels += 1
    turn = s.steps // SORT_PERIOD & 0xFFFFFF
    depth = turn % levels
    half = LEAF << (levels - 1 - depth)
    start = (turn // levels & ((1 << depth) - 1)) * 2 * half
    row, left, right = s.centers[axis_at(s, depth)], start, start + half
    if right >= s.n:
        return
    for i in range(start, start + half):
        if row[i] > row[left]:
            left = i
    for i in range(start + half, min(start + 2 * half, s.n)):
        if row[i] < row[right]:
            right = i
    if row[left] <= row[right]:
        return
    swapped(s, left, right)
    swap(s.phi[slot], s.fixed + left, s.fixed + right)
    swap(s.attention[slot], left, right)
    list_centers(s, slot, s.attention[slot], 0.0)
