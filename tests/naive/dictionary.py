"""Which states become centres."""

import numpy as np

from naive.features import distances2, kernel


def mnc_novelty(x, centers, sigma):
    """min_i (2 - 2k(s, c_i)), which MNC compares with μ₁"""
    return (2 - 2 * kernel(x, centers, sigma)).min(initial=np.inf)


def ald_residual(x, centers, metric):
    """k(s, s) - k_D(s)ᵀ K⁻¹ k_D(s), which ALD compares with nu"""
    n = len(centers)
    gram = np.array([kernel(c, centers, 1.0, metric) for c in centers]).reshape(n, n)
    k = kernel(x, centers, 1.0, metric)
    return 1 - k @ np.linalg.solve(gram + 1e-10 * np.eye(n), k)


def nearest2(x, centers, relevance):
    """The squared distance to the nearest centre."""
    return distances2(x, centers, relevance).min(initial=np.inf)


def spacing2(j, centers, relevance):
    """The squared distance from centre j to its nearest neighbour."""
    return min(nearest2(centers[j], np.delete(centers, j, axis=0), relevance), 1e30)


def with_column(rows):
    """`rows`, with a weight of 0 for one more centre."""
    return np.concatenate([rows, np.zeros((*rows.shape[:-1], 1))], axis=-1)
