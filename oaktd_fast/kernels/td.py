"""The fast timescale: values, TD updates and the averaged weights."""

from typing import Any

from oaktd_fast.kernels.rows import State, blend, dot
from oaktd_fast.kernels.schedule import fast_rate
from oaktd_fast.layout import ETD, GTD2, TDC
from oaktd_fast.machine.jit import general_only, kernel
from oaktd_fast.machine.simd import LANES, load, magnitude, maximum, minimum, splat, store, total

MAX_FOLLOW_ON = 1e12


@kernel
def evaluate(s: State, weights: Any, slot: int) -> None:
    """q = weights . phi, for every head."""
    for head in range(s.heads):
        s.q[head] = dot(weights[head], s.phi[slot], s.fixed + s.n)


@kernel
def trace_decay(s: State, action: int) -> float:
    """gamma lambda, and less after an action that the policy seldom takes."""
    policy, likeliest = s.policy[s.slot], 0.0
    for head in range(s.heads):
        likeliest = maximum(likeliest, policy[head])
    surprise = 1.0 - policy[action] / likeliest if s.heads > 1 else 0.0
    return s.gamma * s.lam * (1.0 - s.trace_cut * surprise)


@kernel
def recall(s: State, action: int) -> tuple[float, float, float]:
    """The products of the last state's features with the action's weights, its trace, and themselves."""
    phi = s.phi[s.slot]
    values = visits = squares = splat(phi, 0.0)
    for i in range(0, s.fixed + s.n, LANES):
        here = load(phi, i)
        values += here * load(s.theta[action], i)
        visits += here * load(s.trace[action], i)
        squares += here * here
    return total(values), total(visits), total(squares)


@kernel
def advantage_update(s: State, action: int, error: float, visits: float, norm2: float) -> None:
    """Q(lambda) with the step split in two: a state's value, and its actions' advantages.

    All actions share the first part. The second follows 1[b = action] - policy(b), which averages
    to 0, so that an error in the state's value does not leak into the choice between actions.
    """
    phi, length = s.phi[s.slot], s.fixed + s.n
    decay, inverse = trace_decay(s, action), 1.0 / (norm2 + 1e-6)
    shared = maximum(1.0 - s.visit_cap * decay * visits, 0.0)
    step = fast_rate(s) * error
    for head in range(s.heads):
        gain = inverse * (shared + s.advantage * ((head == action) - s.policy[s.slot][head]))
        theta, trace = s.theta[head], s.trace[head]
        for i in range(0, length, LANES):
            z = decay * load(trace, i) + gain * load(phi, i)
            store(trace, i, z)
            store(theta, i, load(theta, i) + step * z)


@general_only
def textbook_update(s: State, action: int, error: float, discount: float) -> None:
    """Semi-gradient TD(lambda), emphatic TD, TDC or GTD2, with the importance ratio rho."""
    phi, length, rho = s.phi[s.slot], s.fixed + s.n, s.rho
    emphasis = 1.0
    if s.update == ETD:
        emphasis = s.lam + (1.0 - s.lam) * (1.0 + s.follow_on)
        s.follow_on = minimum(rho * s.gamma * (1.0 + s.follow_on), MAX_FOLLOW_ON)
    decay = rho * trace_decay(s, action)
    for head in range(s.heads):
        blend(s.trace[head], decay, rho * emphasis * (head == action), phi, length)
    step, trace = fast_rate(s), s.trace[action]
    if not s.paper:
        # A slowly fading peak, since a step that depended on the state would move the fixed point.
        size = maximum(dot(trace, phi, length), dot(phi, phi, length))
        s.step_norm = maximum(0.999 * s.step_norm, size)
        step /= s.step_norm + 1e-30
    if s.update != GTD2:
        for head in range(s.heads):
            blend(s.theta[head], 1.0, step * error, s.trace[head], length)
    if s.update == TDC or s.update == GTD2:
        expected = rho * dot(s.correction, phi, length)
        ahead = discount * (1.0 - s.lam) * dot(s.correction, trace, length)
        blend(s.theta[0], 1.0, -step * ahead, s.phi[1 - s.slot], length)
        if s.update == GTD2:
            blend(s.theta[0], 1.0, step * expected, phi, length)
        blend(s.correction, 1.0, s.correction_rate * step * error, trace, length)
        blend(s.correction, 1.0, -s.correction_rate * step * expected, phi, length)


@kernel
def imitate(s: State, action: int) -> None:
    """Raise the action that was taken in the last state above its best rival, by a margin."""
    phi, length = s.phi[s.slot], s.fixed + s.n
    rival, shortfall = action, 0.0
    # Imitating adds to the TD errors, so a margin that followed them alone could grow without end.
    unit = maximum(minimum(s.mean_error, magnitude(s.mean_reward)), 0.01)
    needed = dot(s.theta[action], phi, length) - s.margin * unit
    for head in range(s.heads):
        excess = dot(s.theta[head], phi, length) - needed
        if head != action and excess > shortfall:
            rival, shortfall = head, excess
    step = s.imitation_rate * minimum(shortfall, 1e12) / (dot(phi, phi, length) + 1e-6)
    blend(s.theta[action], 1.0, step, phi, length)
    blend(s.theta[rival], 1.0, -step, phi, length)


@kernel
def track_error(s: State, error: float) -> None:
    s.mean_error += maximum(s.error_rate, 1.0 / (s.steps + 1)) * (magnitude(error) - s.mean_error)


@kernel
def average_weights(s: State) -> None:
    """Keep the running mean of theta that queries use. Once its window is long, steps can be skipped."""
    window = 1.0 + minimum(s.averaging * s.steps, s.averaging_limit)
    period = 16 if window >= 128.0 else 1
    if s.steps & (period - 1) == 0:
        for head in range(s.heads):
            blend(s.theta_mean[head], 1.0 - period / window, period / window, s.theta[head], s.fixed + s.n)
