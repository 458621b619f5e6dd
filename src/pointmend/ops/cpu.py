"""CPU kernels on batches of NumPy clouds."""

import numpy as np
from numba import njit


@njit(nogil=True, cache=True)
def _sample(points, out):
    for b in range(len(points)):
        x, y, z = points[b, :, 0].copy(), points[b, :, 1].copy(), points[b, :, 2].copy()
        gap = np.full(len(x), np.inf, points.dtype)
        pick = 0
        for step in range(out.shape[1]):
            out[b, step] = pick
            gap[pick] = -1
            px, py, pz = x[pick], y[pick], z[pick]
            for j in range(len(x)):
                d = (x[j] - px) * (x[j] - px) + (y[j] - py) * (y[j] - py) + (z[j] - pz) * (z[j] - pz)
                gap[j] = d if d < gap[j] else gap[j]
            best = -1.0
            for j in range(len(x)):
                if gap[j] > best:
                    best, pick = gap[j], j


def farthest_points(points, count):
    out = np.empty((len(points), count), np.int64)
    _sample(np.ascontiguousarray(points), out)
    return out


def nearest_neighbors(query, points, k):
    from scipy.spatial import cKDTree

    out = np.empty((*query.shape[:2], k), np.int64)
    for b in range(len(points)):
        q, p = (np.nan_to_num(c, nan=1e18, posinf=1e18, neginf=-1e18) for c in (query[b], points[b]))
        out[b] = cKDTree(p, balanced_tree=False).query(q, k)[1].reshape(-1, k)
    return np.minimum(out, points.shape[1] - 1, out=out)
