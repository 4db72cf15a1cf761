"""ValueAgent's adaptive rule: the default rule's scales and dictionary, with a textbook update of state values."""

from oaktd_fast.kernels.agent.attention import slow_update
from oaktd_fast.kernels.agent.averaging import average_weights
from oaktd_fast.kernels.agent.dictionary import upkeep
from oaktd_fast.kernels.agent.episode import TERMINATED, settle
from oaktd_fast.kernels.agent.policy import track_error
from oaktd_fast.kernels.agent.recovery import screen
from oaktd_fast.kernels.agent.requests import DIVERGED
from oaktd_fast.kernels.agent.rewards import track_reward
from oaktd_fast.kernels.agent.scaling import locate
from oaktd_fast.kernels.agent.schedule import fast_rate, slow_turn
from oaktd_fast.kernels.agent.td import MAX_ERROR, evaluate, interrupted, recall
from oaktd_fast.kernels.agent.textbook import follow_trace, lay_trace, step_size_norm
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.simd import clip, magnitude
from oaktd_fast.rules.default import encode, offer
from oaktd_fast.rules.paper import locate_raw


@kernel
def learn_value(s: State, reward: float, terminated: bool, wild: bool) -> int:
    """Learn from the step between the two slots. Leave its TD error in `result`."""
    if s.learning and not s.raw and not wild and track_reward(s, reward, terminated):
        wild = True
    evaluate(s, s.theta, 1 - s.slot)
    discount = 0.0 if terminated else s.gamma
    change = discount * s.q[0] - recall(s, 0)[0]
    s.result = error = reward + change * s.reward_unit
    if wild or not s.learning:
        interrupted(s)
        return 0
    if not s.raw:
        reward = clip(reward, s.reward_peak) / s.reward_unit
        error = clip(reward + change, MAX_ERROR)
    if not magnitude(error) < s.divergence:
        return DIVERGED
    lay_trace(s, 0)
    follow_trace(s, 0, error, discount, fast_rate(s) / step_size_norm(s, 0))
    if s.n and slow_turn(s):
        slow_update(s, 0, 0, reward, discount, s.rho)
    track_error(s, error)
    s.steps += 1
    average_weights(s)
    upkeep(s)
    return 0


@kernel
def observe_value(s: State, reading: Row, action: int, reward: float, flags: int) -> int:
    slot, terminated, wild = 1 - s.slot, flags & TERMINATED != 0, False
    if s.raw:
        locate_raw(s, slot, reading)
    else:
        wild = s.learning != 0 and screen(s, reading, action >= 0)
        locate(s, slot, reading)
    encode(s, slot)
    if action < 0:
        interrupted(s)
    else:
        # The value of a terminal state is known, however wild its reading.
        status = learn_value(s, reward, terminated, s.wild != 0 or (wild and not terminated))
        if status < 0:
            return status
    if s.learning and not wild and not terminated and offer(s, slot):
        encode(s, slot)
    settle(s, reading, wild, flags)
    return 0
