"""The fast timescale: values, and Q(lambda) on a state's value and its actions' advantages."""

from oaktd_fast.kernels.agent.dictionary import placed
from oaktd_fast.kernels.agent.live import add_features, estimate
from oaktd_fast.kernels.agent.order import swapped
from oaktd_fast.kernels.agent.rewards import rescaled
from oaktd_fast.kernels.agent.rows import scale, swap
from oaktd_fast.kernels.agent.schedule import fast_rate, short_horizon
from oaktd_fast.machine.kernel import Matrix, State, hook, kernel
from oaktd_fast.machine.parts import Part, constant, scratch, setting, state
from oaktd_fast.machine.simd import LANES, load, load_narrow, maximum, splat_narrow, store, total

MAX_ERROR = 1e12  # in reward units; with bounded errors the weights cannot overflow
LEAST_SCALE = 1e-4

PART = Part(
    heads=setting("int", value=lambda plan: plan.actions),  # rows of weights
    lam=setting("wide"),
    # The step on advantages, as a share of that on the value. A short horizon raises it up to sevenfold.
    advantage=constant(0.032, scale=lambda plan: 1.5 * short_horizon(plan) - 0.5),
    visit_cap=constant(0.78, limits=(0, 1)),  # how much of a state's remaining trace is taken off its new one
    # The share of the trace that is cut after the least likely action; Watkins has 1.
    trace_cut=constant(0.2, scale=short_horizon, limits=(0, 1)),
    theta=state("real", "heads", "span"),
    trace=state("real", "heads", "span"),
    trace_scale=state("wide", start=1, limits=(LEAST_SCALE / 2, 1)),  # the traces are `trace` times this
    q=scratch("wide", "actions"),
)


@hook
def interrupted(s: State) -> None:
    """The next transition does not follow from the last, so nothing may carry over to it."""


@PART.on(interrupted)
@kernel
def clear_traces(s: State) -> None:
    for head in range(s.heads):
        scale(s.trace[head], 0.0, s.fixed + s.n)


@PART.on(placed)
@kernel
def inherit_values(s: State, j: int, slot: int, known: int) -> None:
    for head in range(s.heads):
        s.theta[head][s.fixed + j] = estimate(s, s.theta[head], slot, known)
        s.trace[head][s.fixed + j] = 0.0


@PART.on(swapped)
@kernel
def swap_values(s: State, i: int, j: int) -> None:
    for head in range(s.heads):
        swap(s.theta[head], s.fixed + i, s.fixed + j)
        swap(s.trace[head], s.fixed + i, s.fixed + j)


@PART.on(rescaled)
@kernel
def rescale_values(s: State, factor: float) -> None:
    for head in range(s.heads):
        scale(s.theta[head], factor, s.fixed + s.n)


@kernel
def evaluate(s: State, weights: Matrix, slot: int) -> None:
    """q = weights . phi, for every head. Three share a pass, since a loop's unforeseen end costs more than its sums."""
    live, phi, last = s.live[slot], s.phi[slot], s.heads - 1
    for head in range(0, s.heads, 3):
        first, second, third = weights[head], weights[min(head + 1, last)], weights[min(head + 2, last)]
        firsts = seconds = thirds = splat_narrow(phi, 0.0)
        for b in range(s.live_count[slot]):
            i = live[b]
            here = load_narrow(phi, i)
            firsts += here * load_narrow(first, i)
            seconds += here * load_narrow(second, i)
            thirds += here * load_narrow(third, i)
        s.q[min(head + 2, last)] = total(thirds)
        s.q[min(head + 1, last)] = total(seconds)
        s.q[head] = total(firsts)


@kernel
def trace_decay(s: State, action: int) -> float:
    """gamma lambda, and less after an action that the policy seldom takes."""
    policy, likeliest = s.policy[s.slot], 0.0
    for head in range(s.heads):
        likeliest = maximum(likeliest, policy[head])
    surprise = 1.0 - policy[action] / likeliest if s.heads > 1 and likeliest > 0.0 else 0.0
    return s.gamma * s.lam * (1.0 - s.trace_cut * surprise)


@kernel
def recall(s: State, action: int) -> tuple[float, float, float]:
    """The products of the last state's features with the action's weights, its trace, and themselves."""
    live, phi, theta, trace = s.live[s.slot], s.phi[s.slot], s.theta[action], s.trace[action]
    values = visits = squares = splat_narrow(phi, 0.0)
    for b in range(s.live_count[s.slot]):
        i = live[b]
        here = load_narrow(phi, i)
        values += here * load_narrow(theta, i)
        visits += here * load_narrow(trace, i)
        squares += here * here
    return total(values), s.trace_scale * total(visits), total(squares)


@kernel
def fade_traces(s: State, decay: float) -> None:
    """One number takes the decay for all traces, until it is small."""
    s.trace_scale *= decay
    if s.trace_scale < LEAST_SCALE:
        for head in range(s.heads):
            scale(s.trace[head], s.trace_scale, s.fixed + s.n)
        s.trace_scale = 1.0


@kernel
def follow_traces(s: State, step: float) -> None:
    for head in range(s.heads):
        theta, trace = s.theta[head], s.trace[head]
        for i in range(0, s.fixed + s.n, LANES):
            store(theta, i, load(theta, i) + step * load(trace, i))


@kernel
def lay_traces(s: State, action: int) -> float:
    """The traces of Q(lambda), split in two: a state's value, and its actions' advantages. Return the action's value.

    All actions share the first part. The second follows 1[b = action] - policy(b), which averages
    to 0, so that an error in the state's value does not leak into the choice between actions.
    """
    decay = trace_decay(s, action)
    value, visits, norm2 = recall(s, action)
    fade_traces(s, decay)
    inverse, policy = 1.0 / ((norm2 + 1e-6) * s.trace_scale), s.policy[s.slot]
    shared = maximum(1.0 - s.visit_cap * decay * visits, 0.0)
    for head in range(s.heads):
        add_features(s, s.trace[head], s.slot, inverse * (shared + s.advantage * ((head == action) - policy[head])))
    return value


@kernel
def fast_update(s: State, error: float) -> None:
    """theta += beta delta z."""
    follow_traces(s, fast_rate(s) * s.trace_scale * error)
