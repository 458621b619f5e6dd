"""Points that do not belong with the rest: far strays, and what a loose mask takes from the background."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pointmend.ops.arrays import nearest_neighbors

STRAY_NEIGHBORS = 8
LINK = 2.0  # neighbours within this many typical neighbourhood radii are of one piece
SMALL = 0.04  # a piece with less than this share of the points may be a stray
GAP = 0.25  # and is one if it lies this many of the scan's radii from every larger piece


def pieces(points: np.ndarray) -> np.ndarray:
    """(N,) labels of the connected pieces of a cloud, by single linkage among nearest neighbours."""
    nearest, gaps = nearest_neighbors(points, points, STRAY_NEIGHBORS + 1)
    rows, columns = np.nonzero(gaps <= LINK * np.median(gaps[:, -1]))
    links = coo_array((np.ones(len(rows), bool), (rows, nearest[rows, columns])), shape=(len(points),) * 2)
    return connected_components(links, directed=False)[1]


def detached(points: np.ndarray) -> np.ndarray:
    """Which of the (N, 3) points lie in small pieces, away from the large ones."""
    labels = pieces(points)
    small = np.bincount(labels)[labels] < SMALL * len(points)
    if not small.any() or small.mean() > 0.5:  # a sparse scan may be all small pieces
        return np.zeros(len(points), bool)
    body = points[~small]
    radius = np.linalg.norm(body - body.mean(axis=0), axis=1).max()
    small[small] = nearest_neighbors(points[small], body, 1)[1][:, 0] > GAP * radius
    return small
