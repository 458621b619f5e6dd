"""The index operators on single NumPy clouds, without torch."""

import numpy as np

from pointmend.ops import cpu


def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """Indices (count,) of a farthest point sample of `points` (N, 3)."""
    found = min(count, len(points))
    return cpu.farthest_points(points[None], found)[0][np.arange(count) % max(found, 1)]


def nearest_neighbors(query: np.ndarray, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices (Q, k) of each query's nearest `points`, nearest first, and their Euclidean distances (Q, k)."""
    found = min(k, len(points))
    index = cpu.nearest_neighbors(query[None], points[None], found)[0][:, np.arange(k).clip(max=found - 1)]
    return index, np.linalg.norm(points[index] - query[:, None], axis=-1)
