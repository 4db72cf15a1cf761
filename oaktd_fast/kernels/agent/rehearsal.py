"""Learning again from the memory: short runs of transitions, each taken backwards.

Going backwards, a lambda-return is one number carried from each transition to the one before. So
rehearsal needs no traces, and those of the live episode stay as they are.
"""

from numba import uint64

from oaktd_fast.kernels.agent.averaging import PERIOD, mix_in
from oaktd_fast.kernels.agent.baseline import rebased
from oaktd_fast.kernels.agent.live import add_features, weighted_sum
from oaktd_fast.kernels.agent.memory import FOLLOWS, row_of
from oaktd_fast.kernels.agent.rewards import rescaled
from oaktd_fast.kernels.agent.scaling import QUERY_SLOT
from oaktd_fast.kernels.rng import mix
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, constant, state
from oaktd_fast.machine.simd import NARROW, clip, load_narrow, minimum, store

RUN = 8  # transitions
CUT = 0.4  # of a return's error, after an action that is no longer the greedy one
ENOUGH = 20.0  # updates a real step; more are each made smaller, or they would wear away the hope that drives exploring
ADDITIVE_BOOST = 0.5  # the additive features get this much more of each step, since they carry furthest

PART = Part(
    rehearsal_rate=constant(0.14, limits=(0, 1)),  # the share of an error that one update removes, at first
    rehearsal_advantage=constant(0.07, limits=(0, 1)),  # as `advantage`
    rehearsal_warmth=constant(4.0),  # by which share it raises the temperature, fading with radius_time
    rehearsed=state("long"),  # updates so far
    cursor=state("long"),  # the number of the transition last rehearsed
    run_left=state("int", limits=(0, RUN)),
    carrying=state("flag"),  # `carried` is the return from where the next transition to be rehearsed ended
    carried=state("wide", limits=(-1e30, 1e30)),
)


@PART.on(rescaled)
@kernel
def drop_return(s: State, factor: float) -> None:
    s.carrying = 0


@PART.on(rebased)
@kernel
def drop_run(s: State) -> None:
    if s.memory:
        s.run_left = 0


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
    """As `advantage_update`, on the state in the query slot alone. Carry its return back.

    The advantages follow the policy that took the action. By today's, the actions never tried would gain.
    """
    phi, action = s.phi[QUERY_SLOT], s.past_actions[row]
    # Until a reward has differed or an episode has ended, that hope is all there is.
    counted = minimum(s.rehearsed + 1.0, (ENOUGH if s.episodic or s.swing > 0.0 else 0.25 * ENOUGH) * s.steps)
    rate = s.rehearsal_rate * s.beta_time / (s.beta_time + minimum(counted, s.maturity)) * counted / (s.rehearsed + 1.0)
    step = rate * error / (weighted_sum(s, phi, QUERY_SLOT, 0) + 1e-6)
    for head in range(s.heads):
        gain, theta = (
            step * (1.0 + s.rehearsal_advantage * ((head == action) - s.past_policies[row][head])),
            s.theta[head],
        )
        add_features(s, theta, QUERY_SLOT, gain)
        for i in range(0, s.fixed if s.capacity else 0, NARROW):
            store(theta, i, load_narrow(theta, i) + ADDITIVE_BOOST * gain * load_narrow(phi, i))
    kept = s.lam if action == best else s.lam * (1.0 - CUT)
    s.carried, s.carrying = clip(s.q[best] + kept * error, 1e30), s.past_flags[row] & FOLLOWS != 0
    s.rehearsed += 1
    if s.rehearsed % PERIOD == 0:
        mix_in(s, minimum(PERIOD / (1.0 + s.averaging * minimum(s.rehearsed, s.maturity)), 1.0))
