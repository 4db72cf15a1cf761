"""The textbook fast updates: semi-gradient TD(lambda), emphatic TD, TDC and GTD2, with the importance ratio rho."""

import typing

from oaktd_fast.config import Update
from oaktd_fast.kernels.agent.dictionary import placed
from oaktd_fast.kernels.agent.restore_point import reverted
from oaktd_fast.kernels.agent.rewards import rescaled
from oaktd_fast.kernels.agent.rows import blend, dot, scale
from oaktd_fast.kernels.agent.td import interrupted, trace_decay
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import NOT_NEGATIVE, Part, scratch, setting, state
from oaktd_fast.machine.simd import maximum, minimum

TD, TDC, GTD2, ETD = range(4)  # in the order of Config's choices
MAX_FOLLOW_ON = 1e12

PART = Part(
    update=setting("int", value=lambda plan: typing.get_args(Update).index(plan.config.update)),
    corrected=setting("int", value=lambda plan: plan.span if plan.update in (TDC, GTD2) else 0),
    correction_rate=setting("wide"),
    divergence=setting("wide", value=lambda plan: 1e100 if plan.dtype == "float64" else 1e15),  # a TD error
    correction=state("real", "corrected"),
    follow_on=state("wide"),
    step_norm=state("wide", limits=NOT_NEGATIVE),
    rho=scratch("wide", start=1),
)


@PART.on(interrupted)
@kernel
def clear_follow_on(s: State) -> None:
    s.follow_on = 0.0


@PART.on(placed)
@kernel
def clear_correction(s: State, j: int, slot: int, known: int) -> None:
    if s.corrected:
        s.correction[s.fixed + j] = 0.0


@PART.on(rescaled)
@kernel
def rescale_correction(s: State, factor: float) -> None:
    if s.corrected:
        scale(s.correction, factor, s.fixed + s.n)


@PART.on(reverted)
@kernel
def drop_correction(s: State) -> None:
    scale(s.correction, 0.0, s.corrected)


@kernel
def lay_trace(s: State, action: int) -> None:
    emphasis = 1.0
    if s.update == ETD:
        emphasis = s.lam + (1.0 - s.lam) * (1.0 + s.follow_on)
        s.follow_on = minimum(s.rho * s.gamma * (1.0 + s.follow_on), MAX_FOLLOW_ON)
    decay = s.rho * trace_decay(s, action)
    for head in range(s.heads):
        blend(s.trace[head], decay, s.rho * emphasis * (head == action), s.phi[s.slot], s.fixed + s.n)


@kernel
def step_size_norm(s: State, action: int) -> float:
    """A slowly fading peak, since a step that depended on the state would move the fixed point."""
    phi, length = s.phi[s.slot], s.fixed + s.n
    s.step_norm = maximum(0.999 * s.step_norm, maximum(dot(s.trace[action], phi, length), dot(phi, phi, length)))
    return s.step_norm + 1e-30


@kernel
def follow_trace(s: State, action: int, error: float, discount: float, step: float) -> None:
    phi, trace, length = s.phi[s.slot], s.trace[action], s.fixed + s.n
    if s.update != GTD2:
        for head in range(s.heads):
            blend(s.theta[head], 1.0, step * error, s.trace[head], length)
    if s.corrected:
        expected = s.rho * dot(s.correction, phi, length)
        ahead = discount * (1.0 - s.lam) * dot(s.correction, trace, length)
        blend(s.theta[0], 1.0, -step * ahead, s.phi[1 - s.slot], length)
        if s.update == GTD2:
            blend(s.theta[0], 1.0, step * expected, phi, length)
        blend(s.correction, 1.0, s.correction_rate * step * error, trace, length)
        blend(s.correction, 1.0, -s.correction_rate * step * expected, phi, length)
