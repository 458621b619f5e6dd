"""Fans and strips to triangles, and checks on faces."""

import numpy as np
from numpy.typing import ArrayLike

from pointmend.errors import PointmendError


def run_positions(lengths: np.ndarray) -> np.ndarray:
    """0, 1, ... within each of consecutive runs: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def fan_triangles(sizes: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Triangles of fans whose corners are listed one after another. Points and lines give none."""
    corners = corners.astype(np.int64)
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    sizes = sizes.astype(np.int64)
    triangles = np.maximum(sizes - 2, 0)
    first = np.repeat(np.cumsum(sizes) - sizes, triangles)
    second = first + run_positions(triangles) + 1
    return corners[np.stack([first, second, second + 1], axis=1)]


def strip_triangles(sizes: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Triangles of strips; a corner of -1 starts a new strip."""
    corners = np.insert(corners.astype(np.int64), np.cumsum(sizes), -1)
    places = np.arange(len(corners))
    flipped = (places - np.maximum.accumulate(np.where(corners < 0, places, -1)))[:-2] % 2 == 0
    triangles = np.stack([corners[:-2], corners[1:-1], corners[2:]], axis=1)
    triangles[flipped] = triangles[flipped][:, [1, 0, 2]]
    return triangles[(triangles >= 0).all(axis=1)]


def check_faces(faces: np.ndarray, vertices: int) -> None:
    """Refuse faces that point outside the vertex list."""
    if faces.size and not 0 <= faces.min() <= faces.max() < vertices:
        raise PointmendError(f"has a face that uses a vertex outside its {vertices:,} vertices")


def as_triangles(faces: ArrayLike, vertices: int) -> np.ndarray:
    """A caller's faces as (F, 3) int64, checked before they are written."""
    faces = np.asarray(faces)
    if faces.size and (faces.shape[1:] != (3,) or faces.dtype.kind not in "iu"):
        raise PointmendError(f"faces must be (F, 3) whole numbers, not {faces.shape} of {faces.dtype}")
    check_faces(faces, vertices)
    return faces.astype(np.int64, copy=False).reshape(-1, 3)
