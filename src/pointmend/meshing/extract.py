"""From signed distances on a lattice to a closed mesh."""

import numpy as np
from skimage.measure import marching_cubes

from pointmend.geometry.lattice import Lattice, least_around
from pointmend.meshing.topology import is_watertight

OFF_ZERO = 0.03  # in cells: a value nearer to zero would make vertices that rounding merges


def extract(lattice: Lattice, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (V, 3) vertices and (F, 3) outward faces of the zero level, closed where it meets the lattice's sides.

    The distances are in cells.
    """
    cells = np.copysign(np.maximum(np.abs(distances), OFF_ZERO), distances)
    for axis in range(3):
        sides = np.moveaxis(cells, axis, 0)[:: cells.shape[axis] - 1]
        np.maximum(sides, 0.5, out=sides)
    if cells.min() > 0:
        return np.zeros((0, 3)), np.zeros((0, 3), np.int64)
    while True:
        vertices, faces = marching_cubes(cells, 0.0, mask=(least_around(cells) < 0) & (least_around(-cells) < 0))[:2]
        faces = faces.astype(np.int64)
        if is_watertight(faces) or not _fill_saddles(cells):
            break
    mirrored = np.linalg.det(lattice.frame.axes) < 0
    return lattice.frame.leave(vertices.astype(np.float64)), np.ascontiguousarray(faces[:, ::-1] if mirrored else faces)


def _fill_saddles(cells: np.ndarray) -> bool:
    """Put a third corner inside in each square that has two opposite ones there, and say whether there were any.

    Marching cubes can lay triangles into such a square from both of its sides, which four faces then share.
    """
    found = False
    for axis in range(3):
        view = np.moveaxis(cells, axis, 0)
        a, b, c, d = (corner < 0 for corner in (view[:, :-1, :-1], view[:, :-1, 1:], view[:, 1:, 1:], view[:, 1:, :-1]))
        saddles = (a == c) & (b == d) & (a != b)
        view[:, :-1, :-1][saddles & b], view[:, :-1, 1:][saddles & a] = -4 * OFF_ZERO, -4 * OFF_ZERO
        found |= bool(saddles.any())
    return found
