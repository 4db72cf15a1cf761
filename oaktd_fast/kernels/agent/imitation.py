"""Learning to prefer the actions of another controller."""

from oaktd_fast.kernels.agent.live import add_features, weighted_sum
from oaktd_fast.kernels.agent.policy import greedy, insist
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, constant, state
from oaktd_fast.machine.simd import magnitude, maximum, minimum

PART = Part(
    margin=constant(5.0),  # in mean TD errors, or in mean rewards if those are smaller
    imitating=state("flag"),
    copied=state("flag"),  # the policy has been learnt from another controller, at least in part
)


@kernel
def imitate(s: State, slot: int, action: int) -> None:
    """Raise the action that was taken in the state in `slot` above its best rival, by a margin."""
    rival, shortfall, s.copied = action, 0.0, 1
    # Imitating adds to the TD errors, so a margin that followed them alone could grow without end.
    unit = maximum(minimum(s.mean_error, magnitude(s.mean_reward)), 0.01)
    needed = weighted_sum(s, s.theta[action], slot, 0) - s.margin * unit
    for head in range(s.heads):
        excess = weighted_sum(s, s.theta[head], slot, 0) - needed
        if head != action and excess > shortfall:
            rival, shortfall = head, excess
    step = 0.5 * minimum(shortfall, 1e12) / (weighted_sum(s, s.phi[slot], slot, 0) + 1e-6)  # each goes half way
    add_features(s, s.theta[action], slot, step)
    add_features(s, s.theta[rival], slot, -step)


@kernel
def exploit(s: State) -> int:
    """The greedy action. Its outcome may not undo a copied policy, whose other actions were never tried."""
    best = greedy(s)
    return insist(s, best) if s.copied else best
