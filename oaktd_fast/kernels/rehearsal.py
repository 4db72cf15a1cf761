"""Learning again from the memory: short runs of transitions, each taken backwards.

Going backwards, a lambda-return is one number carried from each transition to the one before. So
rehearsal needs no traces, and those of the live episode stay as they are.
"""

from numba import uint64

from oaktd_fast.kernels.averaging import PERIOD, mix_in
from oaktd_fast.kernels.memory import FOLLOWS, row_of
from oaktd_fast.kernels.rewards import rescaled
from oaktd_fast.kernels.rng import mix
from oaktd_fast.kernels.rows import blend, dot
from oaktd_fast.kernels.scaling import QUERY_SLOT
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, constant, state
from oaktd_fast.machine.simd import minimum

RUN = 16  # transitions

PART = Part(
    rehearsal_rate=constant(0.07, limits=(0, 1)),  # the share of an error that one update removes
    rehearsal_advantage=constant(0.12, limits=(0, 1)),  # as `advantage`
    rehearsed=state("long"),  # updates so far
    cursor=state("long"),  # the number of the transition last rehearsed
    run_left=state("int", limits=(0, RUN)),
    carrying=state("flag"),  # `carried` is the return from where the next transition to be rehearsed ended
    carried=state("wide"),
)


@PART.on(rescaled)
@kernel
def drop_return(s: State, factor: float) -> None:
    s.carrying = 0


@kernel
def next_row(s: State) -> int:
    """Step back along the run, or start another. Runs overhang both ends, so every transition is as likely."""
    oldest = s.remembered - s.memory if s.remembered > s.memory else 0
    if s.run_left == 0 or not oldest < s.cursor <= s.remembered:
        # The draw follows from the agent's random state, but leaves it alone.
        draw = mix(uint64(s.rng) + mix(uint64(s.rehearsed))) >> uint64(33)
        s.cursor = oldest + 1 + int(draw) % (s.remembered - oldest + RUN - 1)
        s.run_left, s.carrying = RUN, 0
        if s.cursor > s.remembered:
            s.run_left, s.cursor = RUN - (s.cursor - s.remembered), s.remembered
    s.cursor -= 1
    s.run_left -= 1
    return row_of(s, s.cursor)


@kernel
def rehearsal_update(s: State, row: int, best: int, error: float) -> None:
    """As `advantage_update`, on the state in the query slot alone. Carry its return back."""
    phi, policy, action, length = s.phi[QUERY_SLOT], s.policy[QUERY_SLOT], s.past_actions[row], s.fixed + s.n
    step = s.rehearsal_rate * error / (dot(phi, phi, length) + 1e-6)
    for head in range(s.heads):
        blend(s.theta[head], 1.0, step * (1.0 + s.rehearsal_advantage * ((head == action) - policy[head])), phi, length)
    s.carried, s.carrying = s.q[best] + s.lam * error, s.past_flags[row] & FOLLOWS
    s.rehearsed += 1
    if s.rehearsed % PERIOD == 0:
        mix_in(s, minimum(PERIOD / (1.0 + s.averaging * minimum(s.rehearsed, 3e6)), 1.0))
