"""The constant that values are measured from, and how it follows rewards that change their offset or shrink.

Where no episode terminates, neither the rewards' offset nor their scale bears on the best policy.
Everything here is in reward units.
"""

from oaktd_fast.kernels.agent.rewards import REWARD_LEAP, rescaled
from oaktd_fast.kernels.agent.scaling import widened
from oaktd_fast.machine.kernel import State, hook, kernel
from oaktd_fast.machine.parts import Part, constant, state
from oaktd_fast.machine.simd import magnitude, maximum, minimum

WINDOW = 1024  # rewards between two reviews of their scale
LEAP = 4.0  # the factor by which their changes must have shrunk
HOPE = 3.0  # the most that the baseline assumes: the mean reward, and this many times the best one's lead over it
PROBATION = WINDOW // 8  # rewards in a row, far outside their range, that show a new offset
SWING_STEP = 1.02

_REWARDS, _SIZES = (-1e12, 1e12), (0, 1e13)
PART = Part(
    baseline_time=constant(5_000.0, limits=(1, 1e9)),  # the window of the mean reward, in updates
    mean_reward=state("wide", limits=_REWARDS),
    mean_stop=state("wide"),
    baseline=state("wide", limits=(-1e16, 1e16)),
    episodic=state("flag"),  # an episode has terminated
    best_reward=state("wide", limits=_REWARDS),  # of late
    rebased_at=state("long"),  # the step at which the rewards last changed their offset or scale
    ranged=state("long"),  # rewards that the range has taken in
    reward_low=state("wide", limits=_REWARDS),
    reward_high=state("wide", limits=_REWARDS),
    strays=state("int", limits=(0, PROBATION)),  # rewards in a row that were far outside it
    last_reward=state("wide", limits=_REWARDS),
    swing=state("wide", limits=_SIZES),  # the median change from one reward to the next; 0 until there is one
    least_swing=state("wide", limits=_SIZES),  # at recent reviews
    error_per_swing=state("wide", limits=(0, 1e30)),  # at the last review
)


@hook
def rebased(s: State) -> None:
    """Rewards have changed their offset or scale, and cannot be compared with earlier ones."""


@PART.on(rescaled)
@kernel
def rescale_levels(s: State, factor: float) -> None:
    s.mean_reward *= factor
    s.baseline *= factor
    s.best_reward *= factor
    s.reward_low *= factor
    s.reward_high *= factor
    s.last_reward *= factor
    s.swing *= factor
    s.least_swing *= factor


@kernel
def stretch_to_strays(s: State) -> None:
    """The strays were no new offset. Make room for the next, though not at once for one that is absurd."""
    room = REWARD_LEAP * (s.reward_high - s.reward_low)
    s.reward_low = maximum(minimum(s.reward_low, s.last_reward), s.reward_low - room)
    s.reward_high = minimum(maximum(s.reward_high, s.last_reward), s.reward_high + room)
    s.strays = 0


@PART.on(widened)
@kernel
def excuse_strays(s: State, k: int, factor: float, shift: float) -> None:
    """Strays that began on new ground may be that ground's own rewards."""
    if 0 < s.strays <= 2:
        stretch_to_strays(s)


@kernel
def rebase(s: State, reward: float) -> None:
    """Start the rewards' statistics again. Values are measured from their mean, so the policy stays."""
    s.reward_low = s.reward_high = s.best_reward = s.last_reward = reward
    s.rebased_at, s.ranged, s.strays = s.steps, 0, 0
    rebased(s)


@kernel
def is_stray(s: State, reward: float) -> bool:
    """Whether to skip a reward far outside the range, until it is known whether all have moved."""
    span = s.reward_high - s.reward_low
    if s.ranged < WINDOW or not maximum(s.reward_low - reward, reward - s.reward_high) > span > 0.0:
        if s.strays:
            stretch_to_strays(s)
        return False
    s.last_reward = reward
    s.strays += 1
    if s.strays >= PROBATION:
        rebase(s, reward)
    return s.strays > 0


@kernel
def track_swing(s: State, reward: float) -> None:
    change = magnitude(reward - s.last_reward) if s.steps else 0.0
    s.last_reward = reward
    if change == 0.0:
        return
    if s.swing == 0.0:
        # Constant rewards had no spread to be judged by. What was learnt from a large offset must go.
        if -s.mean_reward > REWARD_LEAP * change:
            mean = s.mean_reward
            rescaled(s, 0.0)
            s.mean_reward = s.best_reward = s.reward_low = s.reward_high = mean
            s.last_reward = reward
        s.swing = change
    s.swing *= SWING_STEP if change > s.swing else 1.0 / SWING_STEP
    s.best_reward += (s.mean_reward - s.best_reward) / s.baseline_time


@kernel
def review_scale(s: State, reward: float) -> None:
    """Shrink the values if rewards have shrunk. A policy that has merely improved has smaller TD errors too."""
    swing = s.swing
    if LEAP * swing < s.least_swing and s.mean_error > 0.5 * LEAP * s.error_per_swing * swing:
        rescaled(s, swing / s.least_swing)
        s.swing = swing
        rebase(s, reward)
    s.least_swing = minimum(s.least_swing * SWING_STEP, swing) if s.least_swing > 0.0 else swing
    s.error_per_swing = minimum(s.mean_error / swing, 1e30)


@kernel
def track_level(s: State, reward: float, terminated: bool) -> bool:
    """Follow the rewards of an endless task. Return whether this one is to be skipped."""
    if terminated:
        s.episodic = 1
    if s.episodic:
        return False
    if is_stray(s, reward):
        s.glitches += 1
        return True
    track_swing(s, reward)
    if s.ranged % WINDOW == WINDOW - 1 and s.swing > 0.0:
        review_scale(s, reward)
    s.reward_low = minimum(s.reward_low, reward) if s.ranged else reward
    s.reward_high = maximum(s.reward_high, reward) if s.ranged else reward
    s.best_reward = maximum(s.best_reward, reward) if s.steps else reward
    s.ranged += 1
    return False


@kernel
def track_baseline(s: State, reward: float, discount: float) -> None:
    """Measure values from the constant that fits them best, if that is a gain.

    Where rewards are mostly gains, values that rose from 0 would make whatever is most familiar
    look best. Where they are costs, 0 is hopeful, which helps exploring, and so it stays unless it
    is far beyond anything that an endless task has paid.
    """
    share = 1.0 / (1.0 + minimum(maximum(s.steps - s.rebased_at, 0.0), s.baseline_time))
    s.mean_reward += share * (reward - s.mean_reward)
    s.mean_stop += share * (1.0 - discount - s.mean_stop)
    level = maximum(s.mean_reward, 0.0)
    if s.swing > 0.0 and not s.episodic and -REWARD_LEAP * s.best_reward > s.reward_high - s.reward_low:
        level = minimum(level, s.mean_reward + HOPE * maximum(s.best_reward - s.mean_reward, 0.0))
    s.baseline = level / maximum(s.mean_stop, 1e-3)
