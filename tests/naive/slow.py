"""The slow timescale: the residual gradient of the squared TD error of V̄ = θ̄ᵀφ."""

import math

import numpy as np


def residual_step(heads, action, best, phi, next_phi, g):
    """φ - g φ', on the rows of the action taken and of the best next one"""
    step = np.zeros((heads, len(phi)))
    step[action] += phi
    step[best] -= g * next_phi
    return step


def jacobian_gradient(x, centers, a, k, theta):
    """∇_w V̄ as the paper writes it, with ∂a_i/∂w = a_i Σ_j (1[i = j] - a_j) ψ_j: O(n² + nm)"""
    return (theta * k) @ (np.diag(a) - np.outer(a, a)) @ np.abs(x - centers)


def bias_gradient(phi, theta):
    """∂V̄/∂b = -Σ θ̄_i, over the centres that the ReLU lets through"""
    return -theta @ (phi > 0)


def projection(radius, *parameters):
    """Γ: the factor that puts the parameters, jointly, in a ball"""
    norm = math.sqrt(sum(np.sum(np.square(part)) for part in parameters))
    return radius / norm if norm > radius else 1.0


def running_power(power, gradient, steps):
    """The mean square of the gradient, over about 1,000 steps."""
    share = max(0.001, 1 / (steps + 1)) if power else 1
    return power + share * (np.mean(gradient**2) - power)


def next_relevance(u, move, tilt, pull, floor):
    """A bounded step in log u that favours rises, a pull towards 1, a floor, and then a mean of 1."""
    u = np.maximum(u * (1 + np.clip(move + tilt * np.abs(move), -0.05, 0.05)) + pull * (1 - u), floor)
    return u / u.mean()
