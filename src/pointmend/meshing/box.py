"""The oriented box of least volume around points."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import ConvexHull

from pointmend.geometry.raycast import look_along
from pointmend.geometry.surface import face_normals
from pointmend.meshing.measures import Extent, direction, lengths
from pointmend.meshing.topology import first_equal

STARTS = 24  # the hull's largest facets, on each of which the box is stood
POLISHED = 3
MOST_SEARCHED = 8000  # points. The box that is found is then sized to hold them all
MOST_CORNERS = 600  # of the hull, during the search


def oriented_box(points: np.ndarray, up: Sequence[float] | np.ndarray | None = None) -> dict[str, list]:
    """The `centre`, the right-handed `axes` (as rows) and the `size` along them of a tight box around (N, 3) points.

    With `up`, that is the last axis and the box is the smallest such. Without, the longest side comes first, and the
    box is the best of a local search from the convex hull's large facets.
    """
    extent = Extent.of(points)
    points = extent.enter(points)
    if up is not None:
        axes = _standing(points, direction(up))
    else:
        few = points[:: len(points) // MOST_SEARCHED + 1]
        hull = ConvexHull(np.resize(few, (max(len(few), 4), 3)), qhull_options="QJ")
        corners = hull.points[hull.vertices]
        if len(corners) > MOST_CORNERS:
            probes = np.random.default_rng(0).normal(size=(MOST_CORNERS, 3))
            corners = corners[np.unique([np.argmax(corners @ probe) for probe in probes])]
        normals = hull.equations[:, :3]
        areas = np.bincount(first_equal(normals.round(2)), lengths(face_normals(hull.points, hull.simplices)))

        def bulk(axes: np.ndarray) -> float:
            return float(np.prod(np.ptp(corners @ axes.T, axis=0) + 1e-9))  # a flat box is judged by its area

        boxes = sorted((_standing(corners, normals[row]) for row in np.argsort(-areas)[:STARTS]), key=bulk)[:POLISHED]
        for _ in range(2):
            boxes = [min((_standing(corners, axis) for axis in axes), key=bulk) for axes in boxes]
        axes = min(boxes, key=bulk)
        axes = axes[np.argsort(-np.ptp(corners @ axes.T, axis=0))]
    axes[1] = np.cross(axes[2], axes[0])
    along = points @ axes.T
    low, high = along.min(axis=0), along.max(axis=0)
    centre, size = extent.leave((low + high) / 2 @ axes), (high - low) * extent.size
    return {"centre": centre.tolist(), "axes": axes.tolist(), "size": size.tolist()}


def _standing(points: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The axes of the smallest box along `up`, the longer side first. A side of its base touches the outline's."""
    plane = look_along(up)[:2]
    flat = np.resize(points @ plane.T, (max(len(points), 3), 2))
    outline = flat[ConvexHull(flat, qhull_options="QJ").vertices] @ np.array([1, 1j])
    sides = np.roll(outline, 1) - outline
    turns = np.exp(1j * np.angle(sides[np.argsort(-np.abs(sides))[:256]]))
    turned = outline * turns.conj()[:, None]
    long, wide = np.ptp(turned.real, axis=1), np.ptp(turned.imag, axis=1)
    best = np.argmin((long + 1e-9) * (wide + 1e-9))
    turn = turns[best] * (1 if long[best] >= wide[best] else 1j)
    first = turn.real * plane[0] + turn.imag * plane[1]
    return np.stack([first, np.cross(up, first), up])
