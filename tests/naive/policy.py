"""From action values to an action. `allowed` is the mask."""

import numpy as np


def greedy(q, allowed):
    return int(np.where(allowed, q, -np.inf).argmax())


def certain(q, allowed):
    """All the chance on the greedy action."""
    return 1.0 * (np.arange(len(q)) == greedy(q, allowed))


def softmax(q, allowed, temperature):
    """π(a) ∝ exp(q_a / T)"""
    weights = allowed * np.exp(np.clip((q - q[greedy(q, allowed)]) / (temperature + 1e-30), -80, 0))
    return weights / weights.sum()


def with_uniform(policy, allowed, epsilon):
    """(1 - ε) π + ε / |A|"""
    return (1 - epsilon) * policy + epsilon * allowed / allowed.sum()


def draw(policy, u):
    return min(int(np.searchsorted(policy.cumsum(), u)), len(policy) - 1)


def hold_time(u):
    """How many more steps an action is held for: P(over n) = 1 / (n + 1)², up to 50."""
    return int(min(u**-0.5 - 1, 50))
