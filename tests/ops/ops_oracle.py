"""Brute force in float64, written from the definitions, and clouds that are hard for a search."""

import numpy as np


def squared_distances(a, b):
    return ((np.asarray(a, np.float64)[:, None] - np.asarray(b, np.float64)[None]) ** 2).sum(-1)


def nearest(query, points, k):
    return np.argsort(squared_distances(query, points), axis=1, kind="stable")[:, :k]


def farthest(points, count):
    squares, picks = squared_distances(points, points), [0]
    gaps = np.full(len(points), np.inf)
    while len(picks) < count:
        gaps = np.minimum(gaps, squares[picks[-1]])
        gaps[picks] = -1
        picks.append(int(gaps.argmax()))
    return np.array(picks)


def cloud(kind, size, seed=0):
    """Small integers, whose distances are exact in float32 too: every tie is a true tie."""
    rng = np.random.default_rng(seed)
    points = rng.integers(-500, 500, (size, 3)).astype(np.float64)
    return {
        "volume": points,
        "plane": points * [1, 1, 0],
        "line": points * [0, 1, 0],
        "lattice": points % 5,
        "duplicates": points[rng.integers(0, max(1, size // 10), size)],
        "identical": points * 0 + 3,
        "clusters": points % 8 + 1000 * (points > 400),
    }[kind]


KINDS = ["volume", "plane", "line", "lattice", "duplicates", "identical", "clusters"]
