"""φ(s), for a position x and centres c_i, one to a row."""

import math

import numpy as np

from naive.rng import WORD, mix


def distances2(x, centers, metric=1.0):
    """‖s - c_i‖², with each sensor stretched by `metric`."""
    return (((x - centers) * metric) ** 2).sum(axis=1)


def kernel(x, centers, sigma, metric=1.0):
    """k(s, c_i) = exp(-‖s - c_i‖² / 2 sigma²)"""
    return np.exp(-distances2(x, centers, metric) / (2 * sigma**2))


def attention(x, centers, w, floor=0.0):
    """a = softmax(e), where e_i = wᵀψ_i and ψ_i = |s - c_i|, once `floor` times the top weight is taken off each"""
    e = np.abs(x - centers) @ w
    weights = np.maximum(np.exp(e - e.max(initial=-np.inf)) - floor, 0)
    return weights / weights.sum()


def attentive_value(x, centers, w, theta, sigma):
    """V(s) = Σ_i θ_i k(s, c_i) a_i(s)"""
    return theta @ (kernel(x, centers, sigma) * attention(x, centers, w))


def selective(k, mu2):
    """k where 2 - 2k < μ₂, else 0"""
    return np.where(2 - 2 * k < mu2, k, 0)


def relu(k, b):
    """max(0, k - b)"""
    return np.maximum(k - b, 0)


def dropout(k, eta, stream):
    """k m while learning, where m is 0 with probability η; (1 - η) k with no random stream."""
    return k * (np.array([stream.uniform() >= eta for _ in k]) if stream else 1 - eta)


def hats(x, heights, slope, line):
    """For each sensor alone: 15 overlapping hats across its range, and a straight line."""
    bumps = np.maximum(1 - slope * np.abs(x[:, None] - np.linspace(-0.5, 0.5, 15)), 0)
    return (heights[:, None] * np.column_stack([bumps, line * x])).ravel()


def tiles(x, tilings, across, size):
    """One tile from each tiling, hashed into `size` weights."""
    phi = np.zeros(size)
    for tiling in range(tilings):
        key = mix(tiling + 1)
        for k, value in enumerate(x):
            offset = (tiling * (2 * k + 1) % tilings + 0.5) / tilings
            key = mix((key + math.floor((value + 0.5) * across + offset)) % WORD)
        phi[key % size] += 1
    return phi


def without_centers(c, x):
    """The two methods that have no dictionary."""
    return x if c.features == "linear" else tiles(x, c.tilings, c.tiles, c.tile_weights)


def without_attention(c, k, b, stream):
    """The paper's baselines, from the kernel values k."""
    if c.features == "selective":
        return selective(k, c.mu2)
    if c.features == "dropout":
        return dropout(k, c.dropout, stream)
    return relu(k, b) if c.features == "relu" else k
