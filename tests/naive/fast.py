"""The fast timescale. θ and the trace z have a row for each action, and `taken` is 1 for the action taken."""

import numpy as np


def td_error(r, g, value, next_value):
    """δ = r + g V(s') - V(s)"""
    return r + g * next_value - value


def trace_decay(gamma, lam, cut, policy, action):
    """gamma λ, less a share `cut` after the least likely action. Watkins's Q(λ) cuts it all."""
    return gamma * lam * (1 - cut * (1 - policy[action] / policy.max()))


def split_trace(z, decay, phi, taken, policy, advantage, visit_cap):
    """z_b ← decay z_b + (shared + advantage (1[b = a] - π(b))) φ / ‖φ‖²

    All actions have the shared part, which shrinks by what is left of this state's earlier visits.
    """
    shared = max(1 - visit_cap * decay * (taken @ z @ phi), 0)
    return decay * z + np.outer(shared + advantage * (taken - policy), phi) / (phi @ phi + 1e-6)


def accumulating_trace(z, decay, phi, taken, rho, emphasis=1.0):
    """z ← rho (decay z + M φ)"""
    return rho * (decay * z + emphasis * np.outer(taken, phi))


def emphasis(lam, follow_on):
    """M = λ + (1 - λ) F"""
    return lam + (1 - lam) * follow_on


def gradient_correction(g, lam, h, z, next_phi):
    """g (1 - λ) (hᵀz) φ', which TDC and GTD2 take off the step"""
    return g * (1 - lam) * (h @ z) * next_phi


def expected_step(rho, h, phi):
    """rho (hᵀφ) φ, the estimate of δ z that h is fitted to"""
    return rho * (h @ phi) * phi


def imitation_step(theta, phi, action, margin):
    """The change in θ that raises `action` over its best rival, towards a lead of `margin`."""
    q, step = theta @ phi, np.zeros_like(theta)
    shortfall = np.where(np.arange(len(q)) == action, 0, q - q[action] + margin)
    size = 0.5 * shortfall.max() / (phi @ phi + 1e-6)
    step[action] += size * phi
    step[shortfall.argmax()] -= size * phi
    return step


class Textbook:
    """TD(λ), emphatic TD, TDC and GTD2, for a learner with `theta`, `trace`, `correction` (h) and `follow_on`."""

    def textbook_trace(self, phi, taken, decay, rho):
        c, m = self.c, 1.0
        if c.update == "etd":
            m = emphasis(c.lam, 1 + self.follow_on)
            self.follow_on = rho * c.gamma * (1 + self.follow_on)
        self.trace = accumulating_trace(self.trace, decay, phi, taken, rho, m)

    def textbook_step(self, beta, delta, g, phi, next_phi, action, rho):
        c, z, h = self.c, self.trace[action], self.correction
        if c.update in ("td", "etd"):
            self.theta += beta * delta * self.trace
            return
        ahead = delta * z if c.update == "tdc" else expected_step(rho, h, phi)
        self.theta += beta * (ahead - gradient_correction(g, c.lam, h, z, next_phi))
        self.correction = h + c.correction_rate * beta * (delta * z - expected_step(rho, h, phi))
