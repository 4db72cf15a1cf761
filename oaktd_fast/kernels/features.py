"""From a position to its features: a Gaussian kernel at each centre, times the attention paid to it."""

import math

from oaktd_fast.kernels.rows import scale
from oaktd_fast.kernels.scaling import QUERY_SLOT
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import POSITIVE, Part, scratch, setting, state
from oaktd_fast.machine.simd import (
    LANES,
    LOG2_E,
    NARROW,
    exp2,
    greatest,
    greatest_narrow,
    least,
    least_narrow,
    load,
    load_narrow,
    magnitude,
    maximum,
    minimum,
    splat_narrow,
    store,
    tail,
    total,
)

PART = Part(
    span=setting("int", value=lambda plan: plan.fixed + plan.capacity),
    sharpness=setting("wide"),
    # The kernel can be wide, since the softmax tells states apart.
    width=setting("wide", value=lambda plan: plan.config.width or 6.0, saved=True),
    phi=state("real", "slots", "span", kept=QUERY_SLOT),
    attention=state("real", "slots", "capacity", kept=QUERY_SLOT),
    attention_total=state("wide", "slots", start=1, limits=POSITIVE, kept=QUERY_SLOT),
    # For each sensor, in the precision of the centres: its weight, the weighted position, and w in base 2.
    metric=scratch("short", "sensors"),
    point=scratch("short", "sensors"),
    slope=scratch("short", "sensors"),
)


@kernel
def measure(s: State, slot: int) -> float:
    """One pass over the centres: squared distances go to `phi`, and scores in base 2 to `attention`.

    Return the top score, and leave the least squared distance in `nearest`.
    """
    for k in range(s.sensors):
        s.metric[k] = s.relevance[k]
        s.point[k] = s.relevance[k] * s.position[slot][k]
    scores, phi = s.attention[slot], tail(s.phi[slot], s.fixed)
    nearest, top = splat_narrow(phi, math.inf), splat_narrow(phi, -math.inf)
    for i in range(0, s.n, LANES):
        distance2 = load(s.vacant, i)
        score = 0.0 - distance2
        for k in range(s.sensors):
            d = s.point[k] - s.metric[k] * load(s.centers[k], i)
            score += s.slope[k] * magnitude(d)
            distance2 += d * d
        store(phi, i, distance2)
        store(scores, i, score)
        nearest, top = minimum(nearest, least_narrow(distance2)), maximum(top, greatest_narrow(score))
    s.nearest = least(nearest)
    return greatest(top)


@kernel
def attend(s: State, slot: int, sigma: float, top: float) -> None:
    """a = softmax(scores) and phi = k a, over what `measure` left. `attention` holds a * attention_total."""
    a, phi, falloff = s.attention[slot], tail(s.phi[slot], s.fixed), -0.5 * LOG2_E / (sigma * sigma)
    sums = splat_narrow(a, 0.0)
    for i in range(0, (s.n + LANES - 1) & -LANES, NARROW):
        weight = exp2(load_narrow(a, i) - top)
        store(a, i, weight)
        store(phi, i, weight * exp2(falloff * load_narrow(phi, i)))
        sums += weight
    s.attention_total[slot] = maximum(total(sums), 1.0)
    scale(phi, 1.0 / s.attention_total[slot], s.n)


@kernel
def attentive_features(s: State, slot: int) -> None:
    """Both the kernel and attention are measured in spacings, so they sharpen as the dictionary refines."""
    for k in range(s.sensors):
        s.slope[k] = LOG2_E * (-s.sharpness / s.radius)
    attend(s, slot, s.width * s.radius, measure(s, slot))
