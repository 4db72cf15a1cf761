"""Which blocks of a state's features may be other than 0, so that loops can skip the rest.

A block is one narrow vector, which on a microcontroller is one feature. Skipping changes no result.
A loop that stores reads its block's place once. In C the list may be bytes, which any store could change.
"""

from oaktd_fast.kernels.agent.scaling import QUERY_SLOT
from oaktd_fast.machine.boundary import restored
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, derived
from oaktd_fast.machine.simd import NARROW, any_above, load_narrow, splat_narrow, store, total

KEEPS_ATTENTION = True  # which only learning reads, so a frozen export leaves it out

PART = Part(
    live=derived("int", "slots", "span", limits=(0, "span")),  # where each such block starts in `phi`
    live_count=derived("int", "slots"),
    first_center=derived("int", "slots"),  # where in the list the centres' blocks begin, after the fixed features'
)


@kernel
def list_all(s: State, slot: int) -> None:
    count = 0
    for i in range(0, s.fixed + s.n, NARROW):
        s.live[slot][count] = i
        count += 1
    s.first_center[slot], s.live_count[slot] = s.fixed // NARROW, count


@PART.on(restored)
@kernel
def list_saved(s: State) -> None:
    for slot in range(QUERY_SLOT):
        list_all(s, slot)


@kernel
def list_centers(s: State, slot: int, row: Row, cut: float) -> None:
    """List the blocks of centres in which `row` is anywhere above `cut`."""
    live, count = s.live[slot], s.first_center[slot]
    for i in range(0, s.n, NARROW):
        live[count] = s.fixed + i
        count += any_above(load_narrow(row, i), cut)
    s.live_count[slot] = count


@kernel
def list_live(s: State, slot: int, cut: float) -> None:
    """Clear the centres' features. List each block that has a fixed feature, or a score above `cut`."""
    live, phi, count = s.live[slot], s.phi[slot], 0
    for b in range(s.first_center[slot], s.live_count[slot]):
        at = live[b]
        store(phi, at, splat_narrow(phi, 0.0))
        if KEEPS_ATTENTION:
            store(s.attention[slot], at - s.fixed, splat_narrow(phi, 0.0))
    for i in range(0, s.fixed, NARROW):
        live[count] = i
        count += NARROW > 1 or phi[i] != 0.0  # a whole vector of them is seldom 0
    s.first_center[slot] = count
    list_centers(s, slot, s.scores, cut)


@kernel
def weighted_sum(s: State, weights: Row, slot: int, first: int) -> float:
    """weights . phi, over the listed blocks from `first` on."""
    live, phi, sums = s.live[slot], s.phi[slot], splat_narrow(weights, 0.0)
    for b in range(first, s.live_count[slot]):
        sums += load_narrow(weights, live[b]) * load_narrow(phi, live[b])
    return total(sums)


@kernel
def estimate(s: State, weights: Row, slot: int, known: int) -> float:
    """The centres' share of weights . phi, which a new centre inherits; 0 if none is `known`."""
    return weighted_sum(s, weights, slot, s.first_center[slot]) if known else 0.0


@kernel
def add_features(s: State, row: Row, slot: int, gain: float) -> None:
    """row += gain phi."""
    live, phi = s.live[slot], s.phi[slot]
    for b in range(s.live_count[slot]):
        i = live[b]
        store(row, i, load_narrow(row, i) + gain * load_narrow(phi, i))
