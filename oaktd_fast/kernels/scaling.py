"""The scales of sensors and rewards, found from the data and guarded against glitches."""

from oaktd_fast.kernels.rows import Row, State, scale_rows
from oaktd_fast.layout import GTD2, TDC
from oaktd_fast.machine.jit import kernel
from oaktd_fast.machine.simd import LANES, load, magnitude, maximum, minimum, store

HUGE = 1e300  # readings are clipped here, so that a range cannot overflow
TINY = 1e-300  # a range narrower than this is none
REACH = 1.5  # positions are clipped one range beyond each end
EXTREME = 100.0  # ranges outside, beyond which a reading must persist for long to be believed
WILD_REWARD = 1e4  # times the largest so far
REWARD_LEAP = 16.0  # a reward is clipped to this many times the largest so far, and then is the largest
TERMINAL_LEAP = 1024.0  # likewise, for one that ends an episode
STUCK = 1e4  # ranges outside, beyond which a reading that never changes is taken for a failed sensor
UNIT_SLACK = 1024.0  # rewards may grow this much before the weights are rescaled


@kernel
def confirm(s: State, k: int, excess: float, span: float) -> float:
    """Count a wild reading on channel k. Once they persist, return the least excess; else 0."""
    stuck = s.strikes[k] > 0.0 and excess == s.suspect[k] and excess > STUCK * span > 0.0
    s.suspect[k] = minimum(s.suspect[k], excess) if s.strikes[k] > 0.0 else excess
    s.strikes[k] += 1 / 64 if stuck and s.steps > 1000 else 1.0
    needed = minimum(2.0 + s.steps // 200, 8.0)
    if s.suspect[k] > EXTREME * span:
        needed = minimum(2.0 + s.steps // 10, 1000.0) if span > 0.0 else 2.0
    if s.strikes[k] < needed:
        return 0.0
    s.strikes[k] = 0.0
    return s.suspect[k]


@kernel
def forgive(s: State, k: int, span: float) -> None:
    """Let an ordinary reading wear down the evidence on channel k."""
    if s.strikes[k] > 0.0 and span > 0.0:
        s.strikes[k] = maximum(s.strikes[k] - (0.25 if s.suspect[k] > EXTREME * span else 1 / 256), 0.0)


@kernel
def widen(s: State, k: int, x: float) -> None:
    """Stretch sensor k's range to hold x, and keep every centre at the reading where it was."""
    before = s.high[k] - s.low[k]
    s.low[k] = minimum(s.low[k], x)
    s.high[k] = maximum(s.high[k], x)
    span = s.high[k] - s.low[k]
    if span > TINY:
        middle = s.low[k] + 0.5 * span
        factor, shift = before / span, (s.middle[k] - middle) / span
        for i in range(0, s.n, LANES):
            store(s.centers[k], i, factor * load(s.centers[k], i) + shift)
        s.position[s.slot][k] = factor * s.position[s.slot][k] + shift
        s.middle[k] = middle
        s.inverse_span[k] = 1.0 / span
        s.factored = 0


@kernel
def track_ranges(s: State, reading: Row) -> int:
    """Take a reading into the ranges. Return 1 if it looks like a glitch, and otherwise 0."""
    wild = 0
    for k in range(s.sensors):
        x = minimum(maximum(reading[k], -HUGE), HUGE)
        low, high = s.low[k], s.high[k]
        excess, span = maximum(low - x, x - high), high - low
        if s.readings_seen < 3:
            # A range starts at the median of three readings, since any one may be a glitch.
            if s.readings_seen == 1:
                s.low[k], s.high[k] = minimum(low, x), maximum(high, x)
            else:
                x = minimum(maximum(x, low), high) if s.readings_seen else x
                s.low[k] = s.high[k] = s.middle[k] = x
            continue
        if excess <= span:
            forgive(s, k, span)
        else:
            believed = confirm(s, k, excess, span)
            if span > 0.0 and excess > 2.0 * believed + span:
                wild = 1
            if believed < excess:
                x = high + believed if x > high else low - believed
        if x < low or x > high:
            widen(s, k, x)
    s.readings_seen += s.readings_seen < 3
    return wild


@kernel
def locate(s: State, slot: int, reading: Row) -> None:
    """Turn a reading into a position, on which the range seen so far runs from -0.5 to 0.5."""
    for k in range(s.sensors):
        x = (minimum(maximum(reading[k], -HUGE), HUGE) - s.middle[k]) * s.inverse_span[k]
        s.position[slot][k] = x if s.raw else minimum(maximum(x, -REACH), REACH)


@kernel
def overshoot(s: State, reading: Row) -> float:
    """How many ranges of the reading `locate` cuts off; a constant sensor that moves counts 1e6."""
    most = 0.0
    for k in range(s.sensors):
        offset = magnitude(minimum(maximum(reading[k], -HUGE), HUGE) - s.middle[k])
        if offset > 0.0:
            most = maximum(most, offset * s.inverse_span[k] - REACH if s.inverse_span[k] > 0.0 else 1e6)
    return minimum(most, 1e6)


@kernel
def change_unit(s: State, unit: float) -> None:
    factor, length = s.reward_unit / unit, s.fixed + s.n
    scale_rows(s.theta, factor, s.heads, length)
    scale_rows(s.theta_mean, factor, s.heads, length)
    scale_rows(s.theta_bar, factor, s.heads, s.n)
    if s.update == TDC or s.update == GTD2:
        for i in range(length):
            s.correction[i] *= factor
    s.mean_error *= factor
    s.mean_reward *= factor
    s.baseline *= factor
    s.gradient_power = 0.0
    s.reward_unit = unit


@kernel
def track_reward(s: State, reward: float, terminated: int) -> int:
    """Take a reward into the scale. Return 1 if it looks like a glitch, and otherwise 0."""
    size, peak, k = minimum(magnitude(reward), HUGE), s.reward_peak, s.sensors
    if size > TINY and s.rewards_seen < 2:
        s.rewards_seen += 1
        # If the first reward dwarfs the second, it stays in the weights as one of ordinary size.
        if s.rewards_seen == 1 or size * TERMINAL_LEAP < peak:
            s.reward_unit = s.reward_peak = peak = size
    if size <= WILD_REWARD * peak or size <= TINY:
        forgive(s, k, peak)
        believed = minimum(size, (TERMINAL_LEAP if terminated else REWARD_LEAP) * peak)
        if terminated:
            s.terminal_strikes *= 0.97
    else:
        believed = confirm(s, k, size, peak)
        # A huge reward that comes only as episodes end is the task's own.
        s.terminal_strikes = s.terminal_strikes + 1.0 if terminated else -3.0
        if s.terminal_strikes > 1.5:
            believed = size
    if believed > peak and believed > TINY:
        s.reward_peak = believed
        if believed > UNIT_SLACK * s.reward_unit:
            change_unit(s, believed)
    return 1 if size > maximum(WILD_REWARD * s.reward_peak, TINY) else 0


@kernel
def track_baseline(s: State, reward: float, discount: float) -> None:
    """Measure values from the constant that fits them best, if that is a gain.

    Where rewards are mostly gains, values that rose from 0 would make whatever is most familiar
    look best. Where they are costs, 0 is hopeful, which helps exploring, and so it stays.
    """
    share = 1.0 / (1.0 + minimum(s.steps, s.baseline_time))
    s.mean_reward += share * (reward - s.mean_reward)
    s.mean_stop += share * (1.0 - discount - s.mean_stop)
    s.baseline = maximum(s.mean_reward, 0.0) / maximum(s.mean_stop, 1e-3)
