"""The index operators on single NumPy clouds, without torch. They follow the same rules as the ones on tensors."""

import numpy as np

from pointmend.ops import cpu
from pointmend.ops.checks import check_shape, distinct_count


def _batches(**clouds: np.ndarray) -> list[np.ndarray]:
    """Each cloud as a batch of one: in float32 if all of them are, and otherwise in float64."""
    arrays = [np.asarray(cloud) for cloud in clouds.values()]
    for name, array in zip(clouds, arrays, strict=True):
        check_shape(name, array.shape, batched=False)
    dtype = np.float32 if all(array.dtype == np.float32 for array in arrays) else np.float64
    return [array.astype(dtype, copy=False)[None] for array in arrays]


def even_rows(points: np.ndarray, most: int) -> np.ndarray:
    """Indices of up to `most` rows of `points`, at even steps from the first."""
    return np.linspace(0, len(points), min(most, len(points)), endpoint=False).astype(int)


def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """Indices (count,) of a farthest point sample of `points` (N, 3)."""
    (batch,) = _batches(points=points)
    found = distinct_count("count", count, len(points))
    picks = cpu.farthest_points(batch, found)[0]
    return picks if found == count else np.resize(picks, count)


def nearest_neighbors(query: np.ndarray, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices (Q, k) of the `points` (N, 3) nearest to each `query` (Q, 3), and their Euclidean distances (Q, k)."""
    queries, batch = _batches(query=query, points=points)
    found = distinct_count("k", k, len(points))
    indices, distances = cpu.neighbors_and_distances(queries, batch, found)
    columns = slice(None) if found == k else np.arange(k).clip(max=found - 1)
    return indices[0][:, columns], distances[0][:, columns]
