"""The constant that values are measured from. Rewards are in the weights' unit."""

import numpy as np


class Baseline:
    """`rescale(factor)` multiplies all that the learner has in that unit, and `forget()` empties its memory."""

    IN_REWARD_UNITS = ("value", "mean", "best", "low", "high", "last", "swing", "least_swing")

    def __init__(self, window, rescale, forget):
        self.window, self.rescale, self.forget = window, rescale, forget
        self.value = self.mean = self.stop = self.best = self.low = self.high = self.last = 0.0
        self.swing = self.least_swing = self.error_per_swing = 0.0
        self.episodic, self.since, self.ranged, self.strays, self.rebases = False, 0, 0, 0, 0

    def fit(self, r, g, steps):
        """E[r] / E[1 - g] if that is a gain. Else 0, but in an endless task at most a hopeful reward for ever."""
        share = 1 / (1 + min(steps - self.since, self.window))
        self.mean += share * (r - self.mean)
        self.stop += share * (1 - g - self.stop)
        offset = self.swing and not self.episodic and self.best < -(self.high - self.low) / 16
        hope = self.mean + 3 * max(self.best - self.mean, 0) if offset else np.inf
        self.value = min(max(self.mean, 0), hope) / max(self.stop, 1e-3)

    def skips(self, r, terminated, steps, mean_error):
        """Follow an endless task's rewards. Return whether `r` is far outside their range, and not yet believed."""
        self.episodic |= terminated
        if self.episodic:
            return False
        span = self.high - self.low
        if self.ranged >= 1024 and span and not self.low - span <= r <= self.high + span:
            self.last, self.strays = r, self.strays + 1
            if self.strays < 128:
                return True
            self.restart(r, steps)
        self.admit_strays()
        self.follow_swing(r, abs(r - self.last) if steps else 0)
        if self.ranged % 1024 == 1023 and self.swing:
            self.review(r, steps, mean_error)
        self.low, self.high = (min(self.low, r), max(self.high, r)) if self.ranged else (r, r)
        self.best, self.ranged = max(self.best, r) if steps else r, self.ranged + 1
        return False

    def admit_strays(self):
        if self.strays:
            room = 16 * (self.high - self.low)
            r = np.clip(self.last, self.low - room, self.high + room)
            self.low, self.high, self.strays = min(self.low, r), max(self.high, r), 0

    def restart(self, r, steps):
        self.low = self.high = self.best = self.last = r
        self.since, self.ranged, self.strays, self.rebases = steps, 0, 0, self.rebases + 1
        self.forget()

    def follow_swing(self, r, change):
        """The swing steps towards each change in the reward, and so finds their median."""
        if change and not self.swing:
            if (mean := self.mean) < -16 * change:
                self.rescale(0)
                self.mean = self.best = self.low = self.high = mean
            self.swing = change
        if change:
            self.swing *= 1.02 if change > self.swing else 1 / 1.02
            self.best += (self.mean - self.best) / self.window
        self.last = r

    def review(self, r, steps, mean_error):
        """If the swing has fallen fourfold and the TD errors have not, the values shrink as it has."""
        swing = self.swing
        if swing < self.least_swing / 4 and mean_error / swing > 2 * self.error_per_swing:
            factor = swing / self.least_swing
            self.rescale(factor)
            self.swing, mean_error = swing, factor * mean_error
            self.restart(r, steps)
        self.least_swing = min(1.02 * self.least_swing, swing) or swing
        self.error_per_swing = mean_error / swing
