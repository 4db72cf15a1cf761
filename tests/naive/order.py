"""The order of the centres in memory, which tends to that of a k-d tree."""

import math

import numpy as np


def axis_at(depth, relevance):
    """The widest side of a box whose widest side has been halved `depth` times."""
    sides = relevance.copy()
    for _ in range(depth):
        sides[sides.argmax()] /= 2
    return sides.argmax()


def misplaced_pair(centers, relevance, turn):
    """In this turn's run, the two centres that lie furthest in each other's half, if any do."""
    if len(centers) <= 8:
        return None
    levels = math.ceil(math.log2(len(centers) / 8))
    lap, depth = divmod(turn, levels)
    run = np.split(np.arange(8 << levels), 2**depth)[lap % 2**depth]
    left, right = (half[half < len(centers)] for half in np.split(run, 2))
    if not len(right):
        return None
    x = centers[:, axis_at(depth, relevance)]
    i, j = left[x[left].argmax()], right[x[right].argmin()]
    return [i, j] if x[i] > x[j] else None
