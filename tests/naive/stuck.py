"""Error codes: a measurement that leaps to a value and repeats it."""


class Habit:
    """How one sensor usually moves."""

    def __init__(self):
        self.motion = self.stride = self.recurrence = 0.0
        self.repeats = 0

    def is_leap(self, change, excess, span):
        measures = self.motion > 0.02 or 4 * self.stride < self.motion * span
        sudden = change * self.motion > 8 * self.stride or excess > span
        return sudden and (measures or excess > 100 * span > 0)

    def follow(self, change, excess, span):
        if self.repeats and not change:
            self.repeats += 1
            self.recurrence = min(self.recurrence + (self.repeats <= 256) / 1024, 2)
            return
        recovered = self.repeats and excess <= 0
        self.repeats = int(self.is_leap(change, excess, span) and not recovered)
        self.motion += ((min(change, span) > 0) - self.motion) / 1024
        self.stride += (min(change, span) - self.stride) / 1024
        self.recurrence = max(self.recurrence - 1 / 65536, 0)

    def has_failed(self):
        return 1 < self.repeats < 16384 and self.recurrence < 1
