"""The little that the supervisor holds true of the plant: which way each actuator acts, how far, and how soon.

It is taken from a model only when that has foreseen the answer to a probe, and follows the model until the plant has
confirmed it under control. From then on a model moves it by small steps and never changes its signs, so one that
goes wrong cannot take the safe side or the timeouts with it.
"""

import math
from typing import Any

import numpy as np

from oaktd_fast.kernels.regulator.law.response import main_measurement
from oaktd_fast.kernels.regulator.signals import ANY, FAR
from oaktd_fast.kernels.regulator.vectors import SOUND, bounded
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, setting, state
from oaktd_fast.machine.simd import magnitude, maximum, minimum

PRESUMED_REACH = 0.06  # spans, where only the direction is known
STRIDE = 1.1  # the most by which one model changes a size or a time
MINOR = 0.2  # of the strongest actuator's influence on a measurement: a weaker one has no bearing on its limit
AGREEMENTS = 8
ONSET_LAGS = 1.5
LONGEST_REACTION = 1e7  # ticks


def _presumed(plan: Any) -> Any:
    return PRESUMED_REACH * plan.direction[:, None] * np.eye(plan.measurements)[plan.paired]


def _safe_side(plan: Any) -> Any:
    """As `find_fallback` would have it before anything is learnt."""
    away = (plan.lowest > -FAR).astype(int) - (plan.highest < FAR)
    return plan.direction * away[plan.paired]


def _fallback(plan: Any) -> Any:
    side = _safe_side(plan) * (not plan.has_fallback)
    return np.where(side > 0, plan.high, np.where(side < 0, plan.low, plan.safe))


PART = Part(
    direction=setting("wide", "actuators"),  # 0 if it is not given
    paired=setting("int", "actuators"),  # the measurement that a direction refers to
    has_fallback=setting("flag"),
    safe=setting("wide", "actuators"),  # the fallback that was given, or else `start`
    known=state("flag"),  # whether the rest comes from a model at the present pace
    confirmed=state("flag"),
    signs=state("wide", "actuators", limits=(-1, 1)),  # of each actuator's main effect, in the last model
    agreements=state("int", limits=(0, AGREEMENTS)),  # models in a row that had those
    influence=state("wide", "actuators", "measurements", start=_presumed, limits=SOUND),  # as `reach`; 0 if unknown
    reaction=state("wide", "actuators", "measurements", limits=(0, LONGEST_REACTION)),  # as `onset`, in ticks
    partner=state("int", "actuators", start=lambda plan: plan.paired, limits=(0, lambda plan: plan.measurements - 1)),
    mobility=state("wide", "measurements", limits=(0, 1e12)),  # the largest influence, once it has been measured
    safe_side=state("wide", "actuators", start=_safe_side, limits=(-1, 1)),  # away from every limit with one end, or 0
    fallback=state("wide", "actuators", start=_fallback, limits=ANY),
)


@kernel
def strongest_on(s: State, i: int) -> float:
    most = 0.0
    for j in range(s.actuators):
        most = maximum(most, magnitude(s.influence[j][i]))
    return most


@kernel
def concerns(s: State, j: int, i: int) -> bool:
    """Whether actuator j is unsafe without measurement i: one is the other's main. Where nothing is known, it is."""
    size, most = magnitude(s.influence[j][i]), 0.0
    for other in range(s.measurements):
        most = maximum(most, magnitude(s.influence[j][other]))
    return size >= most or size >= strongest_on(s, i)


@kernel
def bears_on(s: State, j: int, i: int) -> bool:
    return magnitude(s.influence[j][i]) > MINOR * strongest_on(s, i)


@kernel
def away_from_limit(s: State, i: int) -> float:
    """1 if measurement i has only a lower limit, -1 if only an upper one, and otherwise 0."""
    return (1.0 if s.lowest[i] > -FAR else 0.0) - (1.0 if s.highest[i] < FAR else 0.0)


@kernel
def is_sure_of(s: State, j: int) -> bool:
    """A sign that rests on a first model alone may be wrong. It may lead a check, but never the fallback."""
    return s.confirmed != 0 or s.direction[j] != 0.0 or s.baseline_sign != 0.0


@kernel
def find_fallback(s: State) -> None:
    for j in range(s.actuators):
        up, down = False, False
        for i in range(s.measurements if s.limited else 0):
            side = away_from_limit(s, i) * s.influence[j][i] if bears_on(s, j, i) else 0.0
            up |= side > 0.0
            down |= side < 0.0
        s.safe_side[j] = 0.0 if up == down else 1.0 if up else -1.0
        s.fallback[j] = s.safe[j]
        if s.safe_side[j] != 0.0 and not s.has_fallback and is_sure_of(s, j):
            s.fallback[j] = s.high[j] if up else s.low[j]


@kernel
def knows_safe_side(s: State, j: int) -> bool:
    return s.has_fallback != 0 or s.safe_side[j] != 0.0


@kernel
def settle_bearings(s: State) -> None:
    for i in range(s.measurements):
        s.mobility[i] = strongest_on(s, i)
    find_fallback(s)


@kernel
def reaction_of(s: State, j: int, i: int) -> float:
    """By the model last designed for, in ticks. A response that gathers speed has a late onset, and a quick loop."""
    return maximum(minimum(s.onset[j][i], ONSET_LAGS * s.lag[s.nearest]), 1.0) * s.pace


@kernel
def take_bearings(s: State) -> None:
    """From the model last designed for."""
    s.known = 1
    for j in range(s.actuators):
        if s.direction[j] == 0.0:
            s.partner[j] = main_measurement(s, j)
        for i in range(s.measurements):
            s.influence[j][i] = bounded(s.input_gain[j] * s.local_gain[j] * s.reach[j][i], -1e6, 1e6)
            s.reaction[j][i] = reaction_of(s, j, i)
        if s.direction[j] * s.influence[j][s.partner[j]] < 0.0:
            s.influence[j][s.partner[j]] *= -1.0
    settle_bearings(s)


@kernel
def count_agreement(s: State) -> None:
    """A young model's slow modes come and go, and the sign of its long run with them."""
    agrees = True
    for j in range(s.actuators if s.loops == 1 else 0):
        sign = math.copysign(1.0, s.input_gain[j] * s.reach[j][main_measurement(s, j)])
        agrees &= sign == s.signs[j]
        s.signs[j] = sign
    s.agreements = min(s.agreements + 1, AGREEMENTS) if agrees else 0


@kernel
def follow_model(s: State) -> None:
    for j in range(s.actuators):
        for i in range(s.measurements):
            size, time = magnitude(s.influence[j][i]), s.reaction[j][i]
            size = bounded(s.local_gain[j] * magnitude(s.input_gain[j] * s.reach[j][i]), size / STRIDE, size * STRIDE)
            s.influence[j][i] = math.copysign(bounded(size, 0.0, 1e6), s.influence[j][i])
            s.reaction[j][i] = bounded(reaction_of(s, j, i), time / STRIDE, time * STRIDE)
    settle_bearings(s)


@kernel
def reverse_bearings(s: State, j: int) -> None:
    for i in range(s.measurements):
        s.influence[j][i] = -s.influence[j][i]
    s.signs[j] = -s.signs[j]
    find_fallback(s)


@kernel
def lose_bearings(s: State) -> None:
    s.confirmed = 0
    s.known = 0
    for j in range(s.actuators):
        s.partner[j] = s.paired[j]
        for i in range(s.measurements):
            s.influence[j][i] = PRESUMED_REACH * s.direction[j] if i == s.paired[j] else 0.0
            s.reaction[j][i] = 0.0
            s.mobility[i] = 0.0
    find_fallback(s)


@kernel
def main_actuator(s: State, i: int) -> int:
    """The one with the most influence on measurement i, favouring those in use."""
    main, most = 0, -1.0
    for j in range(s.actuators):
        in_use = 1.0 if not s.split or s.level[j] > 0.0 else MINOR
        if in_use * magnitude(s.influence[j][i]) > most:
            main = j
            most = in_use * magnitude(s.influence[j][i])
    return main


@kernel
def reaction_steps(s: State, i: int) -> float:
    return maximum(s.reaction[main_actuator(s, i)][i] / s.pace, 1.0)
