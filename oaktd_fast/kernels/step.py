"""One transition, as the list of the functions that make it up."""

from oaktd_fast.kernels.attention import slow_update
from oaktd_fast.kernels.dictionary import offer, upkeep
from oaktd_fast.kernels.features import encode
from oaktd_fast.kernels.policy import explore, greedy, soften
from oaktd_fast.kernels.rows import Row, State, copy, scale_rows
from oaktd_fast.kernels.scaling import locate, track_baseline, track_ranges, track_reward
from oaktd_fast.kernels.schedule import slow_turn
from oaktd_fast.kernels.td import (
    advantage_update,
    average_weights,
    evaluate,
    imitate,
    recall,
    textbook_update,
    track_error,
)
from oaktd_fast.layout import DIVERGED, TERMINATED, TRUNCATED
from oaktd_fast.machine.jit import general_only, kernel
from oaktd_fast.machine.simd import magnitude, maximum, minimum

MAX_ERROR = 1e12  # in reward units; with bounded errors the weights cannot overflow


@kernel
def clear_traces(s: State) -> None:
    scale_rows(s.trace, 0.0, s.heads, s.fixed + s.n)
    s.follow_on = 0.0


@general_only
def paper_offer(s: State, slot: int) -> None:
    """The paper grows its dictionary before it updates, and so needs both states' features anew."""
    if offer(s, slot):
        encode(s, slot)


@kernel
def learn(s: State, action: int, reward: float, terminated: int, wild: int) -> int:
    """Learn from the step between the two slots. Leave its TD error in `result`."""
    if s.learning and not s.raw and track_reward(s, reward, terminated):
        s.glitches += 1
        wild = 1
    evaluate(s, s.theta, 1 - s.slot)
    best = 0 if s.lookahead else greedy(s, s.heads)
    discount = 0.0 if terminated else s.gamma
    value, visits, norm2 = recall(s, action)
    change = discount * (s.q[best] + s.baseline) - (value + s.baseline)
    s.result = reward + change * s.reward_unit
    if not s.raw:
        reward = minimum(maximum(reward, -s.reward_peak), s.reward_peak) / s.reward_unit
    error = reward + change
    if not s.raw:
        error = minimum(maximum(error, -MAX_ERROR), MAX_ERROR)
    if wild or not s.learning:
        clear_traces(s)
        return 0
    if s.textbook:
        if not magnitude(error) < s.divergence:
            return DIVERGED
        textbook_update(s, action, error, discount)
    else:
        advantage_update(s, action, error, visits, norm2)
    if s.n and (s.paper or slow_turn(s)):
        slow_update(s, action, best, reward + (discount - 1.0) * s.baseline, discount, s.rho if s.textbook else 1.0)
    if s.imitating:
        imitate(s, action)
    track_error(s, error)
    if not s.textbook:
        track_baseline(s, reward, discount)
    s.steps += 1
    average_weights(s)
    if not s.paper:
        upkeep(s)
    return 0


@kernel
def arrive(s: State, reading: Row, action: int, reward: float, flags: int) -> int:
    """Make `reading` the last state. If `action` is not -1, learn from the step that led here."""
    slot, terminated, wild = 1 - s.slot, flags & TERMINATED, 0
    if s.learning and not s.raw:
        wild = track_ranges(s, reading)
    admit = s.learning and not wild and not terminated
    locate(s, slot, reading)
    encode(s, slot)
    if s.paper and admit:
        paper_offer(s, slot)
    if action < 0:
        clear_traces(s)
        evaluate(s, s.theta, slot)
    else:
        if s.paper:
            encode(s, s.slot)
        # The value of a terminal state is known, however wild its reading.
        status = learn(s, action, reward, terminated, s.wild | (0 if terminated else wild))
        if status < 0:
            return status
    if s.paper:
        encode(s, slot)
        evaluate(s, s.theta, slot)
    elif admit and offer(s, slot):
        encode(s, slot)
    if not s.lookahead:
        soften(s, slot)
    copy(s.last_reading, reading, s.sensors)
    s.slot, s.wild, s.chained = slot, wild, not flags & (TERMINATED | TRUNCATED)
    s.glitches += wild
    if not s.chained:
        clear_traces(s)
    return 0


@kernel
def transition(s: State, origin: Row, action: int, reward: float, reading: Row, flags: int) -> int:
    """Learn from one step. Traces carry over if it begins where the last one ended."""
    continues = s.chained
    for k in range(s.sensors):
        if origin[k] != s.last_reading[k]:
            continues = 0
    if not continues:
        masked, s.masked = s.masked, 0  # the mask is for the state that follows
        arrive(s, origin, -1, 0.0, 0)
        s.masked = masked
    return arrive(s, reading, action, reward, flags)


@kernel
def choose(s: State) -> int:
    """Pick the action for the last state, and await its outcome."""
    if s.exploring:
        s.action = explore(s)
    else:
        if not s.lookahead:
            evaluate(s, s.theta_mean, s.slot)
        s.action, s.hold = greedy(s, s.actions), 0
    copy(s.action_reading, s.last_reading, s.sensors)
    return s.action
