"""The index operators in plain torch, for any device. They define the result that the kernels must give.

Clouds are float32 or float64, and counts are within N.
"""

import torch
from torch import Tensor

PAIRS_PER_CHUNK = 1 << 23


def finite(points: Tensor) -> Tensor:
    """Move coordinates that are not finite to the end of the type's range, so that no distance is NaN."""
    return points.nan_to_num(nan=torch.finfo(points.dtype).max)


def _squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """(B, Na, Nb), from differences: the matrix product form loses the small distances that decide the result."""
    x, y, z = (a[:, :, None, axis] - b[:, None, :, axis] for axis in range(3))
    return x * x + y * y + z * z


def farthest_points(points: Tensor, count: int) -> Tensor:
    """Indices (B, count) into `points` (B, N, 3)."""
    points = finite(points)
    picks = points.new_zeros((len(points), count), dtype=torch.int64)
    gaps = torch.full_like(points[..., 0], torch.inf)
    for step in range(1, count):
        last = picks[:, step - 1, None]
        to_last = _squared_distances(points.gather(1, last[..., None].expand(-1, 1, 3)), points)[:, 0]
        gaps = torch.minimum(gaps, to_last).scatter_(1, last, -1.0)
        picks[:, step] = gaps.argmax(1)
    return picks


def _smallest(squares: Tensor, k: int) -> Tensor:
    """Where the k smallest of each row are, with ties to the lower index, which `topk` alone does not promise."""
    if k == 1:
        return squares.argmin(-1, keepdim=True)
    if squares.dtype == torch.float64:
        return squares.argsort(dim=-1, stable=True)[..., :k]
    # Floats that are not negative sort as their bits do, which leaves room for the index in one integer key.
    keys = squares.view(torch.int32).long() << 32 | torch.arange(squares.shape[-1], device=squares.device)
    return keys.topk(k, largest=False).indices


def nearest_neighbors(query: Tensor, points: Tensor, k: int) -> Tensor:
    """Indices (B, Q, k) into `points` (B, N, 3) for `query` (B, Q, 3), a chunk of queries at a time."""
    query, points = finite(query), finite(points)
    indices = query.new_empty((*query.shape[:2], k), dtype=torch.int64)
    rows = max(1, PAIRS_PER_CHUNK // max(1, points.shape[0] * points.shape[1]))
    for start in range(0, query.shape[1], rows):
        indices[:, start : start + rows] = _smallest(_squared_distances(query[:, start : start + rows], points), k)
    return indices
