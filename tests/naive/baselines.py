"""What changes in the default rule for other features, for ALD, and for state values."""

import numpy as np

from naive import dictionary, fast, features, schedule, slow
from naive.default import DefaultRule


class Baseline(fast.Textbook, DefaultRule):
    PER_CENTER = (*DefaultRule.PER_CENTER, "correction")
    FLOOR = 0
    IN_REWARD_UNITS = (*DefaultRule.IN_REWARD_UNITS, "correction")

    def __init__(self, sensors, actions, settings, rng=0):
        super().__init__(sensors, actions, settings, rng)
        self.of_states, self.raw = actions is None, self.c.features == "linear"
        self.c.slow_period = 2 if self.of_states else self.c.slow_period
        self.correction, self.bias, self.follow_on, self.step_norm = np.zeros(self.fixed), 0.0, 0.0, 0.0
        self.factor_metric, self.factored = np.zeros(sensors), 0

    # Linear features take readings and rewards as they are.

    def scale_sensors(self, obs, follows):
        return not self.raw and super().scale_sensors(obs, follows)

    def scale_rewards(self, reward, terminated):
        return not self.raw and super().scale_rewards(reward, terminated)

    def locate(self, obs):
        return obs if self.raw else super().locate(obs)

    def scaled(self, reward):
        return reward if self.raw else super().scaled(reward)

    # Other features

    def encode(self, state, stream=None):
        if self.has_centers:
            return super().encode(state, stream)
        state.phi = features.without_centers(self.c, state.x)
        return state

    def local_features(self, state, stream):
        c = self.c
        if c.features == "attention":
            return super().local_features(state, stream)
        sigma = (c.width or (2 if c.features == "dropout" else 1)) * self.radius
        k = features.kernel(state.x, self.centers, sigma, self.relevance)
        return features.without_attention(c, k, self.bias, stream)

    def shape_features(self, old, new, here, there, delta, g, rate):
        if self.c.features == "attention":
            super().shape_features(old, new, here, there, delta, g, rate)
        elif self.c.features == "relu":
            gradient = delta * (slow.bias_gradient(old.local, here) - g * slow.bias_gradient(new.local, there))
            self.bias = np.clip(self.bias + rate * self.over_rms(gradient), 0, 0.5)

    def sort(self, state):
        """Centres stay where they were put."""

    def replaced(self, state):
        self.encode(state, self.stream)

    def inherited(self, state):
        return super().inherited(state) if self.c.features == "attention" else (0, 0, 0)

    # ALD. Its factor starts again when the centres or their metric move, and gains one row an offer.

    def is_novel(self, state):
        if self.c.dictionary == "mnc" or not self.has_centers:
            return self.has_centers and super().is_novel(state)
        if (np.abs(self.factor_metric * self.radius - self.relevance) > 0.1 * self.relevance).any():
            self.factored = 0
        if self.factored == 0:
            self.factor_metric = self.relevance / self.radius
        self.factored = min(self.factored + 1, len(self.centers))
        whole = self.factored == len(self.centers)
        return whole and dictionary.ald_residual(state.x, self.centers, self.factor_metric) > self.c.nu

    def change_ranges(self, low, high):
        super().change_ranges(low, high)
        self.factored = 0

    def revert(self, knowledge, error):
        super().revert(knowledge, error)
        self.factored, self.correction = 0, np.zeros(self.mean.shape[1])

    def place(self, j, state, inherited):
        super().place(j, state, inherited)
        self.factored, self.correction[self.fixed + j] = min(self.factored, j), 0

    # State values have the textbook updates, with β over a fading peak of the features' size, and no baseline.

    def fast_update(self, old, new, action, delta, g, rho):
        if not self.of_states:
            return super().fast_update(old, new, action, delta, g, rho)
        self.textbook_trace(old.phi, self.one_hot(action), self.decay(old, action), rho)
        self.step_norm = max(0.999 * self.step_norm, self.trace[action] @ old.phi, old.phi @ old.phi)
        beta = schedule.beta(self.c, self.steps) / (self.step_norm + 1e-30)
        self.textbook_step(beta, delta, g, old.phi, new.phi, action, rho)

    def relate(self, old, new, action, terminated):
        if not self.of_states:
            super().relate(old, new, action, terminated)

    def clear_traces(self):
        self.trace[:] = self.follow_on = 0

    def fit_baseline(self, r, g, terminated):
        return not self.of_states and super().fit_baseline(r, g, terminated)
