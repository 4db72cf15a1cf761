"""Recovery from faulty sensors. A window is kept whole, as a list of what each sensor showed."""

import copy
from types import SimpleNamespace

import numpy as np

from naive.consistency import Model

FAMILIAR, NEAR, FAR, LEAP, ERRATIC = range(5)


class Window:
    def __init__(self, ranges):
        self.low, self.high, sensors = ranges.low, ranges.high, len(ranges.low)
        self.readings, self.changes = [[] for _ in range(sensors)], [[0.0] for _ in range(sensors)]
        self.length, self.leapt = 0, False

    def note(self, k, reading, change):
        self.readings[k].append(reading)
        self.changes[k].append(change)

    def summary(self):
        """For each sensor: the extremes, the largest change, and the sum of the others."""
        low = np.array([min([end, *row]) for end, row in zip(self.high, self.readings, strict=True)])
        high = np.array([max([end, *row]) for end, row in zip(self.low, self.readings, strict=True)])
        travel, jump = (np.array([fold(row) for row in self.changes]) for fold in (sum, max))
        return SimpleNamespace(low=low, high=high, jump=jump, jitter=travel - jump, leapt=self.leapt)


class Stay:
    """One sensor's latest windows, while together they cover under a quarter of its range."""

    def __init__(self):
        self.windows, self.entry = [], 0.0

    def new_range(self, low, high, jump, span):
        self.windows.append((low, high, min(jump / (high - low), 1) if high > low else 0))
        lows, highs, roughness = np.transpose(self.windows)
        part = highs.max() - lows.min()
        if part >= span / 4 or jump > self.entry:
            self.windows, self.entry = [], jump
        elif len(roughness) >= (64 if roughness.mean() < 0.6 else 1024) and self.entry > part > 0:
            self.entry = 0.0
            return lows.min(), highs.max()
        return None


class Recovery:
    """`agent` gives `knowledge()`, and takes it back in `revert`."""

    def __init__(self, agent, sensors, actions):
        self.model, self.verdict, self.disputed, self.noisy = Model(sensors, actions), None, 0, 0
        self.agent, self.window, self.stays = agent, None, [Stay() for _ in range(sensors)]
        self.most_jitter, self.rests = np.zeros(sensors), np.zeros(sensors)
        self.reviews = self.departure = self.settled = self.lingered = self.recoveries = self.narrowings = 0
        self.spells, self.error, self.resting = np.zeros(2), 0.0, np.zeros(sensors)
        self.kept = SimpleNamespace(at=0, guarded=False, low=np.zeros(sensors), high=np.zeros(sensors))
        self.kept.most_jitter, self.kept.rests = np.zeros(sensors), np.zeros(sensors)

    def judge(self, seen):
        kept, ranges = self.kept, self.agent.ranges
        span, excess = kept.high - kept.low, np.maximum(kept.low - seen.low, seen.high - kept.high)
        known = (span > 0) & (kept.at >= 1024)
        toggles = (seen.jump >= span) & (excess <= 0)
        rough = (seen.jitter > np.maximum(3 * kept.most_jitter, 2 * span)) & ~toggles & kept.guarded
        self.noisy = self.noisy + 1 if (known & rough & (seen.jitter > 6 * (seen.high - seen.low))).any() else 0
        rough &= (self.departure == ERRATIC) | ((excess > span) & (kept.at >= 8192))
        at_stop = (seen.low == kept.low) | (seen.high == kept.high)
        overdue = (self.resting > 4 * kept.rests) & (((kept.most_jitter < 4 * span) & ~at_stop) | (kept.rests == 0))
        frozen = (seen.jitter <= 0) & (kept.most_jitter > 0) & ((excess > span) | (overdue & kept.guarded))
        furthest = np.maximum(kept.low - ranges.low, ranges.high - kept.high)
        near, far = (known & (excess > limit) for limit in (0.3 * span, np.maximum(span, furthest / 4)))
        if (known & (rough | frozen)).any() or self.noisy >= 2:
            return ERRATIC
        return LEAP if near.any() and seen.leapt else FAR if far.any() else NEAR if near.any() else FAMILIAR

    def is_blurred(self, times=4):
        kept, ranges = self.kept, self.agent.ranges
        span = kept.high - kept.low
        return (
            (kept.most_jitter > 0) & (kept.most_jitter < 4 * span) & (ranges.high - ranges.low > times * span)
        ).any()

    def renew(self):
        agent, self.departure, self.verdict = self.agent, FAMILIAR, None
        self.model.keep(agent.ranges.low, agent.ranges.high)
        habits = {"most_jitter": self.most_jitter, "rests": self.rests, "error": self.error}
        self.kept = SimpleNamespace(at=agent.steps, guarded=self.reviews >= 32, low=agent.ranges.low, **habits)
        self.kept.high, self.kept.knowledge = agent.ranges.high, agent.knowledge()
        self.kept = copy.deepcopy(self.kept)

    def recover(self):
        self.spells[int(self.implausible)] += 1
        kept = copy.deepcopy(self.kept)
        self.agent.ranges.low, self.agent.ranges.high = kept.low, kept.high
        self.agent.revert(kept.knowledge, kept.error)
        self.most_jitter, self.rests, self.error = kept.most_jitter, kept.rests, kept.error
        self.model.revert()
        self.departure, self.verdict, self.recoveries = FAMILIAR, None, self.recoveries + 1
        self.reviews = self.reviews if kept.guarded else 1

    @property
    def implausible(self):
        return self.departure == ERRATIC or (bool(self.verdict) and not self.is_blurred())

    def conclude(self):
        erratic, implausible, blurred, kept = self.departure == ERRATIC, self.implausible, self.is_blurred(), self.kept
        abrupt = erratic or (self.departure == LEAP and (blurred or implausible))
        recurs = self.spells[int(implausible)] > 2.5
        patience = max(3 * kept.at, 2**20 * (erratic and not recurs))
        patience = 2**18 if self.verdict == "refuted" and not blurred else patience
        taught = self.agent.imitated_at > kept.at and not abrupt
        ended = self.settled >= (1 if abrupt or self.verdict == "upheld" else 32)
        if taught or self.agent.steps - kept.at > patience or (self.lingered >= 256 and not blurred):
            self.renew()
        elif recurs and not implausible and self.settled:
            self.renew()
            self.spells[0] = 0
        elif ended and (blurred or (implausible and not recurs)):
            self.recover()
        elif self.settled >= 32:
            harmless = implausible * kept.error / 1.5 <= self.error <= 1.5 * kept.error
            (self.renew if harmless or (kept.at < 8192 and not implausible) else self.recover)()

    def try_model(self, misfit):
        self.disputed = self.disputed + (misfit > 0.5) if misfit > 0.2 else 0
        if self.model.lead > 0.5 if self.verdict else self.departure == ERRATIC:
            self.verdict = "upheld"
        elif not self.verdict and self.disputed >= (1 if self.departure == LEAP else 32):
            self.verdict, self.model.suspected = "refuted", True

    def meet_glitch(self):
        strays = max(doubt.strikes for doubt in self.agent.ranges.doubts) > 1
        if strays and self.verdict == "refuted" and self.departure < FAR:
            self.renew()

    def review(self):
        agent = self.agent
        seen = (self.window or Window(agent.ranges)).summary()
        found, misfit = self.judge(seen), self.model.misfit.max(initial=0)
        self.departure = max(self.departure, found)
        self.try_model(misfit)
        self.lingered = self.lingered + (found < FAR) if self.departure in (NEAR, FAR) and not self.verdict else 0
        fits = misfit <= 0.2 or self.verdict == "upheld" or self.is_blurred(8 if self.model.failed else 4)
        back = found < (FAR if self.departure >= LEAP else NEAR) and fits
        self.settled = self.settled + 1 if back else 0
        self.error += (self.settled > 0) * (agent.mean_error * agent.unit - self.error) / 16
        self.spells *= 1 - 1 / 32768
        if self.window:
            self.most_jitter = np.maximum(self.most_jitter, seen.jitter)
            self.resting = (self.resting + 1) * (seen.jitter <= 0)
            self.rests = np.maximum(self.rests, self.resting)
            for k, stay in enumerate(self.stays):
                span = agent.ranges.high[k] - agent.ranges.low[k]
                if ends := stay.new_range(seen.low[k], seen.high[k], seen.jump[k], span):
                    agent.narrow(k, *ends)
                    self.most_jitter[k], self.narrowings = 0, self.narrowings + 1
        self.reviews += 1
        due = agent.steps - self.kept.at >= np.clip(agent.steps / 8, 256, 4096)
        if agent.c.recovery == "relearn":
            pass  # so no habits are ever kept, and nothing departs from them
        elif self.departure or self.verdict:
            self.conclude()
        elif (due and misfit <= 0.2 and not self.noisy) or (self.reviews >= 32 and not self.kept.guarded):
            self.renew()
        self.model.close_window(seen.jump, self.kept.most_jitter)
        self.window = Window(agent.ranges)
