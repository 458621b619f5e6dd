"""Triangles that cover a file's polygons, the concave ones too."""

from collections.abc import Iterator

import numpy as np

from pointmend.io.polygons import check_faces, fan_triangles

_CORNERS_AT_ONCE = 1 << 16
_FLAT = 1e-9  # of a polygon's area: a triangle that faces back by less is the rounding of a straight corner
_OTHER_DIAGONAL = np.array([[1, 2, 3], [1, 3, 0]])


def polygon_triangles(sizes: np.ndarray, corners: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(F, 3) vertices for polygons whose corners are listed one after another. Points and lines give none."""
    corners = corners.astype(np.int64)
    return corners.reshape(-1, 3) if (sizes == 3).all() else corners[triangle_slots(sizes, corners, positions)]


def triangle_slots(sizes: np.ndarray, corners: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(F, 3) places in `corners`. A polygon of n corners gives n - 2 triangles, in its turn and with its winding.

    They are the fan about its first corner, unless that folds over.
    """
    check_faces(corners, len(positions))
    sizes = sizes.astype(np.int64)
    slots, counts = fan_triangles(sizes, np.arange(len(corners))), np.maximum(sizes - 2, 0)
    first_corner, first_triangle = np.cumsum(sizes) - sizes, np.cumsum(counts) - counts
    for size, polygons in _of_equal_size(sizes):
        outlines = positions[corners[first_corner[polygons, None] + np.arange(size)]]
        outlines = outlines - outlines[:, :1]
        fans = np.cross(outlines[:, 1:-1], outlines[:, 2:])
        normals = fans.sum(axis=1)
        facing = np.einsum("ptk,pk->pt", fans, normals)
        folded = (facing.min(axis=1) < -_FLAT * facing.sum(axis=1)) & np.isfinite(facing).all(axis=1)
        if folded.any():
            local = _OTHER_DIAGONAL if size == 4 else _clip_ears(outlines[folded], normals[folded])
            rows = first_triangle[polygons[folded], None] + np.arange(size - 2)
            slots[rows] = first_corner[polygons[folded], None, None] + local
    return slots


def _of_equal_size(sizes: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The polygons of over three corners, in batches of one size."""
    for size in np.unique(sizes[sizes > 3]).tolist():
        polygons, step = np.flatnonzero(sizes == size), _CORNERS_AT_ONCE // size + 1
        for start in range(0, len(polygons), step):
            yield size, polygons[start : start + step]


def _clip_ears(outlines: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(P, n - 2, 3) corners for (P, n, 3) outlines, each as seen from where its (P, 3) normal points."""
    from manifold3d import triangulate

    normals = normals / np.abs(normals).max(axis=1, keepdims=True)
    across = np.cross(np.eye(3)[np.abs(normals).argmin(axis=1)], normals)
    flat = outlines @ np.stack([across, np.cross(normals, across)], axis=2)
    flat /= np.abs(flat).max(axis=(1, 2), keepdims=True)
    return np.stack([triangulate([outline], allow_convex=False) for outline in flat])
