"""The value beyond the horizon: V(x) = theta . phi(x), on OAKTD's attentive kernel features.

The dictionary, the features and both timescales are Agent's, with one head. Rewards count from their mean, so V is
0 where nothing is known. While exploring, the plan sees less worth at the centres that have had many visits.
"""

from oaktd_fast.kernels.agent.attention import slow_update
from oaktd_fast.kernels.agent.dictionary import admit, is_novel, placed
from oaktd_fast.kernels.agent.features import attentive_features
from oaktd_fast.kernels.agent.live import add_features, weighted_sum
from oaktd_fast.kernels.agent.scaling import QUERY_SLOT, widened
from oaktd_fast.kernels.agent.schedule import fast_rate, slow_turn
from oaktd_fast.kernels.agent.td import fade_traces, follow_traces, recall
from oaktd_fast.kernels.planner.costs import WEAK_LEAD, lure
from oaktd_fast.kernels.planner.endings import daring
from oaktd_fast.kernels.planner.readings import STATES
from oaktd_fast.machine.kernel import Row, State, kernel, provided
from oaktd_fast.machine.parts import POSITIVE, Part, constant, scratch, setting, state
from oaktd_fast.machine.simd import LANES, clip, load, load_narrow, maximum, minimum, store

MAX_VALUE = 1e8  # in reward units
MOST_DISTRUST = 0.7

PART = Part(
    seen_loss=constant(2.0),  # the most that V sees of a bad ending, in spreads of the reward for each step
    fine_radius=constant(0.12, limits=POSITIVE),  # up to which the value is trusted whole; least from 1.5 times it
    visit_rate=constant(0.07, limits=(0, 1)),
    actions=setting("int", value=1),  # heads of the value
    fixed=setting("int", value=0),  # features that belong to no centre
    slots=setting("int", value=QUERY_SLOT + 1),
    slot=state("int", limits=(0, 1)),  # of the last state
    position=state("wide", "slots", "sensors", kept=QUERY_SLOT, limits=STATES),
    freshness=state("real", "capacity", limits=(0, 1)),  # of each centre, 1 / sqrt(1 + 2 visit_rate visits)
    worth=scratch("real", "capacity"),  # the weights that the plan sees
)


@provided
def find_features(s: State, slot: int) -> None:
    """Fill in the features of the position in `slot`, and find its nearest centre."""


PART.on(find_features)(attentive_features)


@PART.on(placed)
@kernel
def start_fresh(s: State, j: int, slot: int, known: int) -> None:
    s.freshness[j] = 1.0


@PART.on(widened)
@kernel
def shrink_position(s: State, k: int, factor: float, shift: float) -> None:
    s.position[s.slot][k] *= factor


@kernel
def encode(s: State, slot: int, x: Row) -> None:
    for k in range(s.sensors):
        s.position[slot][k] = x[k]
    find_features(s, slot)


@kernel
def value_in_lane(s: State, weights: Row, lane: int) -> float:
    """weights . phi, at the state that `probe` has in this lane."""
    for k in range(s.sensors):
        s.position[QUERY_SLOT][k] = s.probe[k][lane]
    find_features(s, QUERY_SLOT)
    return weighted_sum(s, weights, QUERY_SLOT, 0)


@kernel
def learn_value(s: State, reward: float, terminated: bool) -> None:
    """TD(lambda) on the step between the two slots, and the slow timescale on every second one."""
    discount, excess = 0.0 if terminated else s.gamma, reward - s.reward_mean
    if terminated:
        # It also forgoes all later rewards. A large loss is left to the hazard, which has no noise.
        horizon = 1.0 / (1.0 - s.gamma)
        excess = maximum(reward - s.reward_mean * horizon, -s.seen_loss * s.reward_spread * horizon)
    value, visits, norm2 = recall(s, 0)
    error = clip(excess + discount * weighted_sum(s, s.theta[0], 1 - s.slot, 0) - value, MAX_VALUE)
    decay = s.gamma * s.lam
    fade_traces(s, decay)
    add_features(s, s.trace[0], s.slot, maximum(1.0 - decay * visits, 0.0) / ((norm2 + 1e-6) * s.trace_scale))
    follow_traces(s, fast_rate(s) * error * s.trace_scale)
    if s.n and slow_turn(s):
        slow_update(s, 0, 0, excess, discount, 1.0)


@kernel
def visit(s: State, slot: int) -> None:
    """Offer the state last encoded to the dictionary, and count it at the centres that attend to it."""
    if is_novel(s) and admit(s, slot, s.n):
        find_features(s, slot)
    for b in range(s.live_count[slot]):
        i = s.live[slot][b]
        fresh = load_narrow(s.freshness, i)
        store(s.freshness, i, fresh - s.visit_rate * fresh * fresh * fresh * load_narrow(s.phi[slot], i))


@kernel
def trust(s: State) -> float:
    """How much of the value the plan uses. A coarse dictionary gives a rough one, which rewards may well beat."""
    roughness = minimum(maximum((s.radius - s.fine_radius) / s.fine_radius * 2.0, 0.0), 1.0)
    return daring(s) * (1.0 - MOST_DISTRUST * roughness * minimum(s.dependence / WEAK_LEAD, 1.0))


@kernel
def appraise(s: State) -> None:
    """The lure is 0 at a new centre and far from all, and falls with visits."""
    bonus, share = lure(s) if s.exploring else 0.0, trust(s)
    for i in range(0, s.n, LANES):
        store(s.worth, i, share * load(s.theta[0], i) + bonus * (load(s.freshness, i) - 1.0))
