"""The running mean of the fast weights, which queries answer from."""

from oaktd_fast.kernels.agent.dictionary import placed
from oaktd_fast.kernels.agent.live import estimate
from oaktd_fast.kernels.agent.order import swapped
from oaktd_fast.kernels.agent.rewards import rescaled
from oaktd_fast.kernels.agent.rows import blend, scale, swap
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, setting, state
from oaktd_fast.machine.simd import minimum

PERIOD = 16  # updates between two turns of a long mean
LONG_WINDOW = 128.0

PART = Part(
    averaging=setting("wide"),
    theta_mean=state("real", "heads", "span"),
)


@PART.on(placed)
@kernel
def inherit_means(s: State, j: int, slot: int, known: int) -> None:
    for head in range(s.heads):
        s.theta_mean[head][s.fixed + j] = estimate(s, s.theta_mean[head], slot, known)


@PART.on(swapped)
@kernel
def swap_means(s: State, i: int, j: int) -> None:
    for head in range(s.heads):
        swap(s.theta_mean[head], s.fixed + i, s.fixed + j)


@PART.on(rescaled)
@kernel
def rescale_means(s: State, factor: float) -> None:
    for head in range(s.heads):
        scale(s.theta_mean[head], factor, s.fixed + s.n)


@kernel
def mix_in(s: State, share: float) -> None:
    for head in range(s.heads):
        blend(s.theta_mean[head], 1.0 - share, share, s.theta[head], s.fixed + s.n)


@kernel
def average_weights(s: State) -> None:
    """Bring the mean up to date. Once its window is long, steps can be skipped."""
    window = 1.0 + s.averaging * minimum(s.steps, s.maturity)
    if window < LONG_WINDOW or s.steps % PERIOD == 0:
        mix_in(s, (1.0 if window < LONG_WINDOW else PERIOD) / window)
