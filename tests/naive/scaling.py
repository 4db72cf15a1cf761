"""The scales of sensors and rewards, and when a wild value is believed."""

import numpy as np


def sightings_needed(excess, span, steps, patience):
    """How often a reading must fall `excess` outside a range before it is believed."""
    if excess > 100 * span:
        return min(2 + steps // 10, patience) if span else 2
    return min(2 + steps // 200, 8)


class Doubt:
    """The evidence that one channel's wild readings are real."""

    def __init__(self):
        self.strikes, self.least, self.straying = 0.0, 0.0, False

    def confirm(self, excess, span, steps, patience=1000):
        """The excess that is now believed, or 0."""
        self.least = min(self.least, excess) if self.strikes else excess
        self.strikes += 1 / 64 if self.least > 100 * span > 0 and not self.straying else 1
        self.straying = True
        if self.strikes < sightings_needed(self.least, span, steps, patience):
            return 0.0
        self.strikes, self.straying = 0.0, False
        return self.least

    def forgive(self, span):
        if span:
            self.strikes, self.straying = max(self.strikes - 1 / 256, 0.0), False


class Ranges:
    """What each sensor has shown. On a position, that range runs from -0.5 to 0.5."""

    def __init__(self, sensors):
        self.low, self.high, self.first = np.zeros(sensors), np.zeros(sensors), []
        self.doubts = [Doubt() for _ in range(sensors)]

    def positions(self, readings):
        span = np.where(self.high > self.low, self.high - self.low, np.inf)
        return (readings - (self.low + self.high) / 2) / span

    def readings(self, positions):
        return (self.low + self.high) / 2 + positions * (self.high - self.low)

    def judge(self, obs, last, follows, steps, recovery):
        """The new ends of the ranges, and whether `obs` is a glitch. What is believed goes into the window."""
        if len(self.first) < 3:  # a range starts at a median of three
            self.first.append(obs)
            self.low = self.high = np.median(self.first, axis=0) if len(self.first) == 3 else obs
            return self.low, self.high, False
        wild, lows, highs, window = False, self.low.copy(), self.high.copy(), recovery.window
        for k, (x, low, high) in enumerate(zip(obs, self.low, self.high, strict=True)):
            excess, span = max(low - x, x - high, 0), high - low
            if steps >= 1024 and excess > 0.3 * span > 0 and low <= last[k] <= high:  # a lone spike
                wild = True
                continue
            if excess <= span:
                self.doubts[k].forgive(span)
            reach = excess if excess <= span else self.doubts[k].confirm(excess, span, steps, 64)
            if reach:
                believed = x if reach == excess else np.clip(x, low - reach, high + reach)
                lows[k], highs[k] = min(low, believed), max(high, believed)
                window.leapt |= reach > 0.3 * span and recovery.most_jitter[k] > 0
                window.note(k, believed, reach * (reach > span))
            if span > 0 and excess > 2 * reach + span:
                wild = True
            else:
                window.note(k, x, follows * abs(x - last[k]))
        return lows, highs, wild


class RewardScale:
    """`peak` is the largest reward believed, and weights are in units of `unit`."""

    def __init__(self):
        self.unit, self.peak, self.seen, self.terminal_strikes, self.doubt = 1.0, 0.0, 0, 0.0, Doubt()

    def judge(self, reward, terminated, steps):
        """Take `reward` into the peak. Return whether it is a glitch."""
        size = abs(reward)
        if size and self.seen < 2:
            self.seen += 1
            if self.seen == 1 or size * 1024 < self.peak:
                self.unit = self.peak = size
        if size <= 1e4 * self.peak:
            self.doubt.forgive(self.peak)
            believed = min(size, self.peak * (1024 if terminated else 16))
            self.terminal_strikes *= 0.97 if terminated else 1
        else:
            believed = self.doubt.confirm(size, self.peak, steps)
            self.terminal_strikes = self.terminal_strikes + 1 if terminated else -3
            believed = size if self.terminal_strikes > 1.5 else believed
        self.peak = max(self.peak, believed)
        return size > 1e4 * self.peak

    def outgrown(self):
        return self.peak > 1024 * self.unit

    def scaled(self, reward):
        return np.clip(reward, -self.peak, self.peak) / self.unit
