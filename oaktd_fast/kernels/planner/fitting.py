"""Identification: the rows that each step adds to the model's regression, and how old rows fade."""

import math

from oaktd_fast.kernels.agent.rewards import rescaled
from oaktd_fast.kernels.agent.scaling import widened
from oaktd_fast.kernels.planner.model import expand, probe_at
from oaktd_fast.kernels.planner.squares import clear_sample, rotate_in, scale_columns, solve
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import NOT_NEGATIVE, POSITIVE, Part, constant, state
from oaktd_fast.machine.simd import SIXTEEN, magnitude, maximum, minimum

HEAVIEST = 1e4  # a new row's weight, at which all rows are scaled back
FASTEST_FORGETTING = 0.01  # a step
NUDGE = 0.02  # of a range, over which the slope of the next state is taken
OUTLIER = 100.0  # mean squared changes, at which a change is clipped
LEAST_POWER = 1e-5  # that the ridge takes a term of the reward to have, so that a still sensor gets no weight
RECENT_RATE, USUAL_RATE = 1.0 / 64.0, 1.0 / 2048.0

PART = Part(
    ridge=constant(1e-6),
    progress_ridge=constant(1e-2),  # for the weights a and b, which monomials can often stand in for
    distance_ridge=constant(3e-3),
    smoothing=constant(3.3e-05),  # the weight of the row that pulls the next state's slopes towards 0
    recency=constant(2.0),  # a row's weight grows as steps to this power
    longest_memory=constant(10_000.0, limits=(1, 1e9)),  # steps
    small_move=constant(0.1, limits=POSITIVE),  # the squared size, in usual changes, at which a row's weight halves
    change_ratio=constant(5.0),  # of the recent error to the usual, from which the plant has changed
    row_weight=state("wide", start=1, limits=(1, 2 * HEAVIEST)),
    term_power=state("short", "regressors", limits=NOT_NEGATIVE),  # each one's sum of squares since its ridge row
    shrinkage=state("short", SIXTEEN, start=1, limits=(0, 1)),  # of each output, which R has yet to follow
    shrunk=state("flag"),
    recent_error=state("wide", limits=NOT_NEGATIVE),
    usual_error=state("wide", limits=NOT_NEGATIVE),
)


@PART.on(widened)
@kernel
def note_wider_range(s: State, k: int, factor: float, shift: float) -> None:
    s.shrinkage[k] *= minimum(factor, 1.0)
    s.shrunk = 1


@PART.on(rescaled)
@kernel
def note_reward_unit(s: State, factor: float) -> None:
    note_wider_range(s, s.sensors, factor, 0.0)


@kernel
def follow_units(s: State) -> None:
    """Restate the regression in today's units, in which a new row weighs 1. It stands for the same model."""
    probe_at(s, s.shrinkage)
    s.probe[s.sensors][0] = 1.0  # an action, where `shrinkage` has the reward
    expand(s)
    clear_sample(s)
    lighter = 1.0 / math.sqrt(s.row_weight)
    for term in range(s.regressors):
        factor = lighter * (s.monomials[term][0] if term < s.terms else s.shrinkage[(term - s.terms) % s.sensors])
        s.sample[term] = factor
        s.term_power[term] *= factor * factor
    for o in range(s.sensors + 1):
        s.sample[s.targets + o] = lighter * s.shrinkage[o]
        s.shrinkage[o] = 1.0
    scale_columns(s)
    s.row_weight, s.shrunk = 1.0, 0


@kernel
def weigh_step(s: State, surprise: float) -> float:
    """The weight of the step to `measured`, whose reward missed the prediction by `surprise` spreads.

    Small moves count most, since precision matters near rest. So a jolt has little influence.
    """
    size, miss, rate = 0.0, 0.0, maximum(1.0 / (s.steps + 1), 1.0 / s.longest_memory)
    for k in range(s.sensors):
        change, error = s.measured[k] - s.here[k], s.measured[k] - s.predicted[k]
        power = change * change
        clipped = s.steps > s.warm_up and s.change_power[k] > 0.0
        counted = minimum(power, OUTLIER * s.change_power[k]) if clipped else power
        s.change_power[k] += rate * (counted - s.change_power[k])
        inverse = 1.0 / (s.change_power[k] + 1e-20) / s.sensors
        size += power * inverse
        miss += error * error * inverse
    weight = 1.0 / (1.0 + size / s.small_move + surprise * surprise)
    weighted = minimum(weight * miss, 1.0)
    s.recent_error += maximum(RECENT_RATE, rate) * (weighted - s.recent_error)
    s.usual_error += maximum(USUAL_RATE, s.recency / (s.steps + s.recency)) * (weighted - s.usual_error)
    return weight


@kernel
def forget(s: State) -> None:
    """Old rows fade as new ones weigh more. They fade fast while the errors say that the plant has changed."""
    rate = maximum(s.recency / (s.steps + 1), 1.0 / s.longest_memory)
    changed = s.recent_error > s.change_ratio * s.usual_error
    s.row_weight *= 1.0 + (FASTEST_FORGETTING if changed else minimum(rate, FASTEST_FORGETTING))


@kernel
def add_step(s: State, scale: float, reward: float) -> None:
    """The row of the model's equation, for the z in lane 0."""
    clear_sample(s)
    for term in range(s.terms):
        s.sample[term] = scale * s.monomials[term][0]
    for k in range(s.sensors):
        after = magnitude(s.measured[k] - s.zero_state[k])
        s.sample[s.terms + k] = scale * (after - magnitude(s.here[k] - s.zero_state[k]))
        s.sample[s.terms + s.sensors + k] = scale * after
        s.sample[s.targets + k] = scale * (s.measured[k] - s.here[k])
    s.sample[s.targets + s.sensors] = scale * reward
    for term in range(s.regressors):
        s.term_power[term] += s.sample[term] * s.sample[term]
    rotate_in(s, 0)


@kernel
def add_smoothing(s: State, scale: float, k: int) -> None:
    """The row dx'/dx_k = 0, from lanes 1 and 2.

    What the data leave open, such as leaving cos² + sin² = 1, would otherwise breed unstable modes.
    """
    light = scale * s.smoothing * s.sensors * math.sqrt(s.sensors)
    clear_sample(s)
    for term in range(s.terms):
        s.sample[term] = light * (s.monomials[term][1] - s.monomials[term][2]) * (0.5 / NUDGE)
    s.sample[s.targets + k] = -light
    rotate_in(s, 0)


@kernel
def add_ridge(s: State, term: int) -> None:
    """The row that says this weight is 0, weighed by its regressor's own size."""
    power = s.ridge * s.term_power[term]
    if term >= s.terms:
        ridge = s.progress_ridge if term < s.terms + s.sensors else s.distance_ridge
        power = ridge * (s.term_power[term] + LEAST_POWER * s.row_weight * s.regressors)
    clear_sample(s)
    s.sample[term], s.term_power[term] = math.sqrt(power), 0.0
    rotate_in(s, term)


@kernel
def fit(s: State, reward: float, surprise: float) -> None:
    """Learn the step from `here` to `measured`. The two priors take one sensor and one regressor a step."""
    weight = weigh_step(s, surprise)
    forget(s)
    if s.shrunk or s.row_weight > HEAVIEST:
        follow_units(s)
    k, scale = int(s.steps % s.sensors), math.sqrt(s.row_weight * weight)
    probe_at(s, s.here)
    s.probe[k][1] += NUDGE
    s.probe[k][2] -= NUDGE
    expand(s)
    add_step(s, scale, reward)
    add_smoothing(s, scale, k)
    add_ridge(s, int(s.steps % s.regressors))
    solve(s)


@kernel
def keep_units(s: State) -> None:
    """Follow a range that has widened in a step that was not fitted."""
    if s.learning and s.shrunk:
        follow_units(s)
        solve(s)
