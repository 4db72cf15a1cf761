"""Agent's default rule, from one transition to the next action."""

import math
from typing import Any

from oaktd_fast.kernels import rng
from oaktd_fast.kernels.agent import (
    additive,
    attention,
    averaging,
    baseline,
    consistency,
    departures,
    dictionary,
    episode,
    features,
    glitches,
    habits,
    imitation,
    live,
    memory,
    narrowing,
    order,
    policy,
    recovery,
    rehearsal,
    requests,
    restore_point,
    rewards,
    scaling,
    schedule,
    td,
)
from oaktd_fast.kernels.agent import requests as R
from oaktd_fast.kernels.agent.additive import additive_features
from oaktd_fast.kernels.agent.attention import slow_update
from oaktd_fast.kernels.agent.averaging import average_weights
from oaktd_fast.kernels.agent.baseline import track_baseline, track_level
from oaktd_fast.kernels.agent.consistency import CHECK_PERIOD, check_consistency
from oaktd_fast.kernels.agent.dictionary import admit, is_novel, upkeep
from oaktd_fast.kernels.agent.episode import TERMINATED, arrive, commit, settle, transition
from oaktd_fast.kernels.agent.features import attentive_features
from oaktd_fast.kernels.agent.imitation import exploit, imitate
from oaktd_fast.kernels.agent.live import weighted_sum
from oaktd_fast.kernels.agent.memory import FOLLOWS, IMITATED, recall_mask, remember, row_of
from oaktd_fast.kernels.agent.order import sort_centers
from oaktd_fast.kernels.agent.policy import explore, greedy, insist, soften, track_error
from oaktd_fast.kernels.agent.recovery import screen
from oaktd_fast.kernels.agent.rehearsal import next_row, rehearsal_update
from oaktd_fast.kernels.agent.rewards import track_reward
from oaktd_fast.kernels.agent.scaling import QUERY_SLOT, locate, overshoot
from oaktd_fast.kernels.agent.schedule import is_turn, reschedule
from oaktd_fast.kernels.agent.td import MAX_ERROR, evaluate, fast_update, interrupted, lay_traces
from oaktd_fast.machine import boundary
from oaktd_fast.machine.kernel import Row, State, kernel, provided
from oaktd_fast.machine.parts import Part, Rule, constant
from oaktd_fast.machine.simd import clip

PART = Part(slow_period=constant(4.0, limits=(1, 64)))  # updates between two slow ones
_INPUTS = boundary, requests, episode, rng, schedule, glitches, habits, scaling, rewards, baseline
_FEATURES = dictionary, additive, features, live, order
_LEARNERS = td, averaging, attention, imitation, policy, memory, rehearsal
_RECOVERY = consistency, restore_point, narrowing, departures, recovery
RULE = Rule("default", [*(module.PART for module in (*_INPUTS, *_FEATURES, *_LEARNERS, *_RECOVERY)), PART])


@provided
def encode(s: State, slot: int) -> None:
    """Fill in the features of the position in `slot`, and find its nearest centre."""


@provided
def offer(s: State, slot: int) -> Any:
    """Offer the encoded position in `slot` to the dictionary. Return whether it must be encoded again."""


@PART.on(encode)
@kernel
def encode_position(s: State, slot: int) -> None:
    additive_features(s, slot)
    attentive_features(s, slot)


@PART.on(offer)
@kernel
def offer_position(s: State, slot: int) -> bool:
    """A replacement costs enough. The state keeps its features then, which still give about the same values."""
    if is_novel(s):
        grows = s.n < s.capacity
        return admit(s, slot, s.n) and grows
    sort_centers(s, slot)
    return False


@kernel
def take_reward(s: State, reward: float, discount: float, terminated: bool) -> bool:
    """Take a reward into the scale and the baseline, unless it is a glitch. Return whether it was taken.

    The baseline must move first. One that knew of no ending yet would make the first a vast loss,
    and the actions before it would never be tried again.
    """
    if track_reward(s, reward, terminated):
        return False
    reward = clip(reward, s.reward_peak) / s.reward_unit
    if track_level(s, reward, terminated):
        return False
    track_baseline(s, reward, discount)
    return True


@kernel
def learn(s: State, action: int, best: int, reward: float, discount: float, error: float) -> None:
    """Both timescales' updates. `reward` is in reward units, and measured from the baseline."""
    fast_update(s, error)
    if s.n and is_turn(s, int(s.slow_period)):
        slow_update(s, action, best, reward, discount, 1.0)
    if s.imitating:
        imitate(s, s.slot, action)
        s.imitated_at = s.steps + 1
        reschedule(s)
    s.steps += 1
    average_weights(s)
    upkeep(s)


@PART.on(arrive)
@kernel
def observe(s: State, reading: Row, action: int, reward: float, flags: int) -> int:
    """Make `reading` the last state. If `action` is not -1, learn from the step that led here.

    Leave its TD error in `result`. Each long chain of dependent numbers stands next to work that does not wait for it.
    """
    slot, terminated = 1 - s.slot, flags & TERMINATED != 0
    discount, value = 0.0 if terminated else s.gamma, 0.0
    wild = s.learning != 0 and screen(s, reading, action >= 0)
    locate(s, slot, reading)
    # The value of a terminal state is known, however wild its reading.
    sound = s.learning != 0 and action >= 0 and not s.wild and (terminated or not wild)
    learns = sound and take_reward(s, reward, discount, terminated)
    if learns:
        if s.imitating:
            insist(s, action)
        if s.memory:
            remember(s, reading, action, reward, terminated)
        value = lay_traces(s, action)
    else:
        interrupted(s)
        if action >= 0:
            value = weighted_sum(s, s.theta[action], s.slot, 0)
    encode(s, slot)
    evaluate(s, s.theta, slot)
    best = greedy(s)
    soften(s, slot, best, s.exploration_rate)
    # The baseline is taken out before the values meet it, since it can dwarf them.
    drift, change = (discount - 1.0) * s.baseline, discount * s.q[best] - value
    s.result = reward + (drift + change) * s.reward_unit
    if learns:
        reward = clip(reward, s.reward_peak) / s.reward_unit + drift
        error = clip(reward + change, MAX_ERROR)
        track_error(s, error)
        learn(s, action, best, reward, discount, error)
        # The count has just moved, so this is seldom the step of a slow update.
        if s.related and not wild and is_turn(s, CHECK_PERIOD):
            check_consistency(s, reading, action)
        if terminated:
            s.suspected = 1
    if s.learning and not wild and not terminated and offer(s, slot):
        encode(s, slot)
    settle(s, reading, wild, flags)
    return 0


@kernel
def choose(s: State) -> int:
    """Pick the action for the last state, and await its outcome."""
    if s.exploring:
        return commit(s, explore(s))
    evaluate(s, s.theta_mean, s.slot)
    s.hold = 0
    return commit(s, exploit(s))


@kernel
def begin(s: State, reading: Row) -> int:
    """Begin an episode, and return its first action."""
    s.hold = 0
    arrive(s, reading, -1, 0.0, 0)
    return choose(s)


@kernel
def advance(s: State, reading: Row, action: int, reward: float, flags: int) -> int:
    """Learn from the outcome of the pending action. Return the next, or 0 if `flags` end the episode."""
    transition(s, s.action_reading, action, reward, reading, flags)
    if s.chained:
        return choose(s)
    s.action = -1
    return 0


@kernel
def revisit(s: State, reading: Row) -> int:
    """The greedy action by the latest weights, with the state's features and values left as a query leaves them."""
    locate(s, QUERY_SLOT, reading)
    encode(s, QUERY_SLOT)
    evaluate(s, s.theta, QUERY_SLOT)
    return greedy(s)


@kernel
def rehearse_row(s: State, row: int) -> None:
    """Learn from one remembered transition."""
    flags, action = s.past_flags[row], s.past_actions[row]
    discount = 0.0 if flags & TERMINATED else s.gamma
    if not s.carrying:
        recall_mask(s, row)
        best = revisit(s, s.past_readings[row])
        s.carried = s.q[best]
    s.masked = 0
    if flags & FOLLOWS and s.cursor + s.memory > s.remembered:
        recall_mask(s, row_of(s, s.cursor + s.memory - 1))
    best = revisit(s, s.past_origins[row])
    reward = clip(s.past_rewards[row], s.reward_peak) / s.reward_unit + (discount - 1.0) * s.baseline
    rehearsal_update(s, row, best, clip(reward + discount * s.carried - s.q[action], MAX_ERROR))
    if flags & IMITATED:
        imitate(s, QUERY_SLOT, action)


@kernel
def rehearse(s: State, updates: int) -> int:
    """Learn from the memory, and return the number of updates made. The live episode goes on as it was."""
    if s.memory == 0 or s.remembered == 0 or not s.learning:
        return 0
    for _ in range(updates):
        rehearse_row(s, next_row(s))
    return updates


@kernel
def query(s: State, reading: Row) -> int:
    """The greedy action by the averaged weights, with each action's value left in `q`. It learns nothing."""
    locate(s, QUERY_SLOT, reading)
    encode(s, QUERY_SLOT)
    evaluate(s, s.theta_mean, QUERY_SLOT)
    return greedy(s)


@kernel
def novelty(s: State, reading: Row) -> float:
    """After a query: how far the reading is from the nearest centre, in spacings."""
    return (math.sqrt(s.nearest) + overshoot(s, reading)) / s.radius


@PART.on(boundary.serve)
@kernel
def serve_agent(s: State, request: int) -> int:
    operation, given = request & R.OPERATION, request >> R.ACTION_SHIFT
    s.masked = request & R.MASKED
    if operation == R.REPLAY:
        return R.replay(s, request)
    if operation == R.REHEARSE:
        return rehearse(s, given)
    status = R.check(s, request)
    if status < 0 or operation == R.CHECK:
        return status
    if operation == R.STEP or operation == R.END:
        return advance(s, s.reading, given if request & R.APPLIED else s.action, s.reward, request)
    if operation == R.START:
        return begin(s, s.reading)
    if operation == R.UPDATE:
        return transition(s, s.origin, given, s.reward, s.reading, request)
    best = query(s, s.reading)
    if request & R.LATEST:
        evaluate(s, s.theta, QUERY_SLOT)
        best = greedy(s)
    s.result = novelty(s, s.reading) if operation == R.NOVELTY else R.action_value(s, best)
    if operation == R.POLICY:
        soften(s, QUERY_SLOT, best, s.exploration_rate)
    return best
