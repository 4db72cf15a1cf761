"""Learning to prefer the actions of another controller."""

from oaktd_fast.kernels.rows import blend, dot
from oaktd_fast.kernels.schedule import short_horizon
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, constant, state
from oaktd_fast.machine.simd import magnitude, maximum, minimum

PART = Part(
    margin=constant(1.0, scale=short_horizon),  # in mean TD errors, or in mean rewards if those are smaller
    imitation_rate=constant(0.5, limits=(0, 1)),
    imitating=state("flag"),
)


@kernel
def imitate(s: State, slot: int, action: int) -> None:
    """Raise the action that was taken in the state in `slot` above its best rival, by a margin."""
    phi, length = s.phi[slot], s.fixed + s.n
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
