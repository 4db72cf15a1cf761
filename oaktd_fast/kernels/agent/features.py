"""From a position to its features: a Gaussian kernel at each centre, times the attention paid to it."""

import math

from oaktd_fast.kernels.agent.live import KEEPS_ATTENTION, list_live
from oaktd_fast.kernels.agent.scaling import QUERY_SLOT
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import POSITIVE, Part, scratch, setting, state
from oaktd_fast.machine.simd import (
    LANES,
    LOG2_E,
    exceeds,
    exp2,
    greatest,
    greatest_narrow,
    least,
    load,
    load_narrow,
    magnitude,
    maximum,
    minimum,
    splat_narrow,
    store,
    total,
)

BOUNDLESS = 1e29  # the reach of a plain softmax; in C, a vacant place must score lower still

PART = Part(
    span=setting("int", value=lambda plan: plan.fixed + plan.capacity),
    sharpness=setting("wide"),
    # The kernel can be wide, since the softmax tells states apart.
    width=setting("wide", value=lambda plan: plan.config.width or 6.0, saved=True),
    # Attention ends where it has halved this many times. It stays with the weights, which are learnt under it.
    attention_reach=state("wide", start=7, limits=(1, 10 * BOUNDLESS)),
    phi=state("real", "slots", "span", kept=QUERY_SLOT),
    attention=state("real", "slots", "capacity", kept=QUERY_SLOT),
    attention_total=state("wide", "slots", start=1, limits=POSITIVE, kept=QUERY_SLOT),
    scores=scratch("real", "capacity"),  # in base 2
    # For each sensor, in the precision of the centres: the position, its weight, and w in base 2.
    point=scratch("short", "sensors"),
    metric=scratch("short", "sensors"),
    slope=scratch("short", "sensors"),
)


@kernel
def score_centers(s: State) -> float:
    """The one pass over all centres: scores = w . |point - centre|. Return the top score."""
    top = splat_narrow(s.scores, -math.inf)
    for i in range(0, s.n, LANES):
        score = 0.0 - load(s.vacant, i)
        for k in range(s.sensors):
            score += s.slope[k] * magnitude(s.point[k] - load(s.centers[k], i))
        store(s.scores, i, score)
        top = maximum(top, greatest_narrow(score))
    return greatest(top)


@kernel
def measure(s: State, slot: int) -> float:
    """Find the centres within reach, and leave their squared distances in `phi`, and the least in `nearest`.

    Return the top score.
    """
    for k in range(s.sensors):
        s.point[k], s.metric[k] = s.position[slot][k], s.relevance[k]
    top = score_centers(s)
    cut, nearest = top - s.attention_reach, splat_narrow(s.scores, math.inf)
    list_live(s, slot, cut)
    live, phi = s.live[slot], s.phi[slot]
    for b in range(s.first_center[slot], s.live_count[slot]):
        i = live[b] - s.fixed
        distance2 = load_narrow(s.vacant, i)
        for k in range(s.sensors):
            d = s.metric[k] * (s.point[k] - load_narrow(s.centers[k], i))
            distance2 += d * d
        store(phi, s.fixed + i, distance2)
        # A centre that merely shares a block does not count, so that the width of vectors does not matter.
        nearest = minimum(nearest, distance2 + BOUNDLESS * exceeds(cut, load_narrow(s.scores, i)))
    s.nearest = least(nearest)
    return top


@kernel
def attend(s: State, slot: int, sigma: float, top: float) -> None:
    """a = softmax(scores), with its tail taken off, and phi = k a. `attention` holds a * attention_total."""
    falloff, sums = -0.5 * LOG2_E / (sigma * sigma), splat_narrow(s.scores, 0.0)
    live, phi = s.live[slot], s.phi[slot]
    floor = exp2(sums - s.attention_reach)
    for b in range(s.first_center[slot], s.live_count[slot]):
        i = live[b]
        weight = maximum(exp2(load_narrow(s.scores, i - s.fixed) - top) - floor, 0.0)
        if KEEPS_ATTENTION:
            store(s.attention[slot], i - s.fixed, weight)
        store(phi, i, weight * exp2(falloff * load_narrow(phi, i)))
        sums += weight
    s.attention_total[slot] = maximum(total(sums), 0.5)  # the top centre alone gives more
    share = 1.0 / s.attention_total[slot]
    for b in range(s.first_center[slot], s.live_count[slot]):
        i = live[b]
        store(phi, i, share * load_narrow(phi, i))


@kernel
def attentive_features(s: State, slot: int) -> None:
    """Both the kernel and attention are measured in spacings, so they sharpen as the dictionary refines."""
    slope = -LOG2_E * s.sharpness / s.radius
    for k in range(s.sensors):
        s.slope[k] = slope * s.relevance[k]
    attend(s, slot, s.width * s.radius, measure(s, slot))
