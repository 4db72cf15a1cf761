"""The paper's rule, to the letter: raw step sizes, a dictionary that only grows, and w itself."""

import math

from oaktd_fast.kernels.agent.ald import passes_test
from oaktd_fast.kernels.agent.attention import attention_gradient, descend, project, slow_value
from oaktd_fast.kernels.agent.averaging import average_weights
from oaktd_fast.kernels.agent.baseline_features import ATTENTION, RELU, baseline_features, bias_gradient
from oaktd_fast.kernels.agent.dictionary import place
from oaktd_fast.kernels.agent.episode import TERMINATED, settle
from oaktd_fast.kernels.agent.features import attend, measure
from oaktd_fast.kernels.agent.imitation import imitate
from oaktd_fast.kernels.agent.policy import greedy, soften, track_error
from oaktd_fast.kernels.agent.requests import DIVERGED
from oaktd_fast.kernels.agent.td import evaluate, interrupted, recall
from oaktd_fast.kernels.agent.textbook import follow_trace, lay_trace
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, setting, state
from oaktd_fast.machine.simd import LOG2_E, magnitude

PART = Part(
    sigma=setting("wide"),
    sigma_d=setting("wide", value=lambda plan: plan.config.sigma_d or plan.config.sigma),
    alpha_decay=setting("wide"),
    beta_decay=setting("wide"),
    epsilon_decay=setting("wide"),
    w=state("wide", "sensors"),
)


@kernel
def decayed(s: State, decay: float) -> float:
    """The exponent is a float, since Numba takes long to compile a power with an integer one."""
    return math.pow(decay, float(s.steps))


@kernel
def locate_raw(s: State, slot: int, reading: Row) -> None:
    """Scale a reading by the declared bounds, if there are any."""
    for k in range(s.sensors):
        s.position[slot][k] = (reading[k] - s.middle[k]) * s.inverse_span[k]


@kernel
def paper_features(s: State, slot: int) -> None:
    if s.features == ATTENTION:
        for k in range(s.sensors):
            s.slope[k] = LOG2_E * s.w[k]
        attend(s, slot, s.sigma, measure(s, slot))
    else:
        baseline_features(s, slot, s.sigma)


@kernel
def paper_slow_update(s: State, head: int, next_head: int, reward: float, g: float) -> None:
    """The residual gradient in theta_bar, and in w or the ReLU's bias; then their joint projection."""
    value, _ = slow_value(s, head, s.slot)
    next_value, _ = slow_value(s, next_head, 1 - s.slot)
    error, alpha = s.rho * (reward + g * next_value - value), s.alpha * decayed(s, s.alpha_decay)
    if s.features == RELU:
        s.bias += alpha * bias_gradient(s, head, next_head, g, error)
    if s.features == ATTENTION and s.n > 1:  # one centre has no gradient
        attention_gradient(s, head, next_head, value, next_value, g)
        for k in range(s.sensors):
            s.w[k] += alpha * error * s.gradient[k]
    descend(s, head, s.slot, alpha * error)
    descend(s, next_head, 1 - s.slot, -g * alpha * error)
    squares = s.bias * s.bias
    for k in range(s.sensors):
        squares += s.w[k] * s.w[k]
    factor = project(s, squares)
    s.bias *= factor
    for k in range(s.sensors):
        s.w[k] *= factor


@kernel
def paper_learn(s: State, action: int, reward: float, g: float) -> int:
    """Both timescales' updates for the step between the two slots. Leave the TD error in `result`."""
    evaluate(s, s.theta, 1 - s.slot)
    best = 0 if s.lookahead else greedy(s)
    s.result = error = reward + (g * s.q[best] - recall(s, action)[0])
    if not s.learning:
        interrupted(s)
        return 0
    if not magnitude(error) < s.divergence:
        return DIVERGED
    lay_trace(s, action)
    follow_trace(s, action, error, g, s.beta * decayed(s, s.beta_decay))
    if s.n:
        paper_slow_update(s, action, best, reward, g)
    if s.imitating:
        imitate(s, s.slot, action)
    track_error(s, error)
    s.steps += 1
    average_weights(s)
    return 0


@kernel
def paper_observe(s: State, reading: Row, action: int, reward: float, flags: int) -> int:
    """The dictionary grows before the update, which therefore needs both states' features anew."""
    slot, terminated = 1 - s.slot, flags & TERMINATED
    locate_raw(s, slot, reading)
    paper_features(s, slot)
    if s.learning and not terminated and passes_test(s, slot, s.sigma_d) and s.n < s.capacity:
        place(s, s.n, slot, 0)
        paper_features(s, slot)
    if action < 0:
        interrupted(s)
    else:
        paper_features(s, s.slot)
        status = paper_learn(s, action, reward, 0.0 if terminated else s.gamma)
        if status < 0:
            return status
    paper_features(s, slot)
    evaluate(s, s.theta, slot)
    if not s.lookahead:
        soften(s, slot, greedy(s), s.epsilon * decayed(s, s.epsilon_decay))
    settle(s, reading, False, flags)
    return 0
