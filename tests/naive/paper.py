"""The paper's rule, and its baselines, on raw readings and rewards."""

import numpy as np

from naive import dictionary, fast, features, policy, slow
from naive.learner import Learner


class PaperRule(fast.Textbook, Learner):
    unit = 1.0

    def __init__(self, sensors, actions, settings, rng=0):
        super().__init__(sensors, actions, settings, rng)
        self.w, self.bias, self.correction, self.follow_on = np.zeros(sensors), 0.0, np.zeros(self.fixed), 0.0

    def phi(self, x, stream=None):
        if not self.has_centers:
            return features.without_centers(self.c, x)
        k = features.kernel(x, self.centers, self.c.sigma)
        if self.c.features == "attention":
            return k * features.attention(x, self.centers, self.w)
        return features.without_attention(self.c, k, self.bias, stream)

    def is_novel(self, x):
        c, sigma = self.c, self.c.sigma_d or self.c.sigma
        if c.dictionary == "ald":
            return dictionary.ald_residual(x, self.centers, 1 / sigma) > c.nu
        return dictionary.mnc_novelty(x, self.centers, sigma) > c.mu1

    def offer(self, x):
        """A new centre's weights start at 0."""
        if admitted := self.has_centers and len(self.centers) < self.c.capacity and self.is_novel(x):
            self.grow(x, "theta", "trace", "theta_bar", "correction")
        return admitted

    def w_gradient(self, x, theta):
        a, k = features.attention(x, self.centers, self.w), features.kernel(x, self.centers, self.c.sigma)
        return slow.jacobian_gradient(x, self.centers, a, k, theta)

    def slow_update(self, x, next_x, phi, next_phi, action, best, r, g, rho):
        c, here, there = self.c, self.theta_bar[action], self.theta_bar[best]
        step = c.alpha * c.alpha_decay**self.steps * rho * fast.td_error(r, g, here @ phi, there @ next_phi)
        if c.features == "attention":
            self.w = self.w + step * (self.w_gradient(x, here) - g * self.w_gradient(next_x, there))
        elif c.features == "relu":
            self.bias += step * (slow.bias_gradient(phi, here) - g * slow.bias_gradient(next_phi, there))
        self.theta_bar += step * slow.residual_step(self.heads, action, best, phi, next_phi, g)
        shrink = slow.projection(c.projection, self.w, self.bias, self.theta_bar)
        self.w, self.bias, self.theta_bar = shrink * self.w, shrink * self.bias, shrink * self.theta_bar

    def learn(self, old, new, next_phi, action, r, g, rho):
        c, phi = self.c, self.phi(old.obs, self.stream)
        best = policy.greedy(self.theta @ next_phi, new.allowed)
        delta = fast.td_error(r, g, self.theta[action] @ phi, self.theta[best] @ next_phi)
        if len(self.centers):
            self.slow_update(old.obs, new.obs, phi, next_phi, action, best, r, g, rho)
        self.textbook_trace(phi, self.one_hot(action), fast.trace_decay(c.gamma, c.lam, 1, old.policy, action), rho)
        self.textbook_step(c.beta * c.beta_decay**self.steps, delta, g, phi, next_phi, action, rho)
        if self.imitating:
            margin = 0.01 * c.margin
            self.theta += fast.imitation_step(self.theta, phi, action, margin)
        self.steps += 1
        return delta

    def arrive(self, new, action=None, reward=0.0, terminated=False, rho=1.0):
        """Offer s' unless it is terminal, learn if an action led to it, and be ε-greedy there."""
        delta, next_phi = None, self.phi(new.obs, self.stream)
        if not terminated and self.offer(new.obs):
            next_phi = self.phi(new.obs, self.stream)
        if action is None:
            self.trace[:] = self.follow_on = 0
        else:
            delta = self.learn(self.last, new, next_phi, action, reward, 0 if terminated else self.c.gamma, rho)
        q, epsilon = self.theta @ self.phi(new.obs, self.stream), self.c.epsilon * self.c.epsilon_decay**self.steps
        new.policy, self.last = policy.with_uniform(policy.certain(q, new.allowed), new.allowed, epsilon), new
        return delta

    def choose(self):
        return policy.draw(self.last.policy, self.stream.uniform())

    def readings_of(self, positions):
        return positions

    def features(self, obs):
        return self.phi(np.array(obs, float))

    def q_values(self, obs):
        return self.theta @ self.features(obs)
