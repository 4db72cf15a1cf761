"""A linear model of each sensor's change, and how the restore point's copy of it fares."""

import copy
from types import SimpleNamespace

import numpy as np


def follow(usual, size):
    return usual + (np.minimum(size, np.minimum(3 * usual + 1e-5, 8)) - usual) / 64


class Model:
    def __init__(self, sensors, actions):
        self.sensors = m = sensors if sensors <= 32 else 0
        rows = {name: np.zeros(m) for name in ("change", "residual", "point", "scatter")}
        self.live = SimpleNamespace(slopes=np.zeros((m, m)), steps=np.zeros((m, actions)), **rows)
        self.low, self.unit, self.failed = np.zeros(m), np.full(m, np.inf), False
        self.kept, self.misfit, self.lead, self.suspected = copy.deepcopy(self.live), np.zeros(m), 0.0, False

    def framed(self, obs):
        return np.clip((obs[: self.sensors] - self.low) / self.unit - 0.5, -8, 8) * np.isfinite(self.unit)

    @property
    def predicted(self):
        return self.kept.residual < self.kept.change / 2

    def check(self, obs, action, after, most_jitter):
        live, kept, x = self.live, self.kept, self.framed(obs)
        change = self.framed(after) - x
        residual, kept_residual = (change - model.slopes @ x - model.steps[:, action] for model in (live, kept))
        familiar = (abs(x - kept.point) <= 3 * kept.scatter + 1e-5).all()
        counts = self.predicted & (familiar or self.suspected)
        tolerance = 3 * kept.residual + 0.1 * np.minimum(most_jitter[: self.sensors] / 32 / self.unit, 8)
        self.misfit += np.where(counts, ((abs(kept_residual) > tolerance) - self.misfit) / 16, -self.misfit / 64)
        self.failed |= (counts & (abs(kept_residual) > tolerance)).any()
        better = abs(residual) > np.maximum(3 * abs(kept_residual), tolerance)
        worse = abs(kept_residual) > np.maximum(3 * abs(residual), tolerance)
        self.lead += (better[counts].sum() - worse[counts].sum() - self.lead) / 16
        live.scatter, live.point = follow(live.scatter, abs(x - live.point)), live.point + (x - live.point) / 16
        live.change, live.residual = follow(live.change, abs(change)), follow(live.residual, abs(residual))
        error = np.clip(residual, -3 * live.residual, 3 * live.residual)
        live.steps[:, action] += 0.05 * error
        live.slopes += 0.05 * np.outer(error, x) / (0.01 + x @ x)

    def close_window(self, jumps, most_jitter):
        self.failed = False
        self.suspected |= (self.predicted & (jumps > 3 * most_jitter / 32)[: self.sensors]).any()

    def keep(self, low, high):
        live = self.live
        for k in range(self.sensors):
            if high[k] > low[k] and not 0.5 < (high[k] - low[k]) / self.unit[k] < 2:
                self.low[k], self.unit[k], live.change[k] = low[k], high[k] - low[k], 0.1
                live.slopes[k] = live.slopes[:, k] = live.steps[k] = 0
                live.residual = np.maximum(live.residual, live.change)
        self.kept, self.misfit, self.lead, self.suspected = copy.deepcopy(live), 0 * self.misfit, 0.0, False

    def revert(self):
        self.live, self.lead = copy.deepcopy(self.kept), 0.0
