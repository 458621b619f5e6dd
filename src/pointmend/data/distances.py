"""The surface stage's target: a prepared shape's signed distances, on a small grid around it."""

import numpy as np

from pointmend.data.shape import EVEN_POINTS, Shape
from pointmend.geometry.volume import disc_distances, enclosed, mean_spacing

NODES = 64  # along each axis
REACH = 0.127  # in the shape's unit sphere; distances are clipped to this
STEP = REACH / 127  # of the stored int8 values
FINEST = 0.016  # finer cells on a thin side would only cost time


def grid_of(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The grid's first node and its cell's sizes."""
    even = np.ascontiguousarray(shape.points[:EVEN_POINTS].T, np.float64)
    low, high = even.min(axis=1), even.max(axis=1)
    cell = np.maximum((high - low + 2 * REACH) / (NODES - 1), FINEST)
    return (low + high - cell * (NODES - 1)) / 2, cell


def signed_distances(shape: Shape) -> np.ndarray:
    """(NODES,) * 3 int8 in units of STEP, negative inside. A sheet has no inside, so it is positive on both sides."""
    first, cell = grid_of(shape)
    points, normals = shape.points - first, shape.normals.astype(np.float64)
    spacing, distances = mean_spacing(points), np.full((NODES,) * 3, REACH)
    # Every point matters near the surface; farther away a few evenly spread ones are as good.
    disc_distances(distances, cell, points, normals, np.full(len(points), 0.8 * spacing), 0.03)
    even = slice(EVEN_POINTS // 2)
    disc_distances(distances, cell, points[even], normals[even], np.full(len(points), 0.8 * spacing), REACH)
    inside = enclosed(distances.shape, cell, points, normals)
    return np.rint(np.where(inside, -distances, distances) / STEP).astype(np.int8)
