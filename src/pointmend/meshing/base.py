"""A flat base: patches are carried down through the ground, and the solid is then cut off there and capped.

Throughout, `points` are (N, 3) and `faces` are (F, 3) indices into them.
"""

from typing import NamedTuple

import manifold3d
import numpy as np
from scipy.ndimage import gaussian_filter1d

from pointmend.geometry.raycast import look_along
from pointmend.geometry.surface import face_normals, unit
from pointmend.meshing.edits import split_edges
from pointmend.meshing.holes import Hole, openings
from pointmend.meshing.measures import lengths
from pointmend.meshing.patch import Patch, over_rims
from pointmend.meshing.topology import half_edges, pair_up

ON_PLANE = 2e-6  # in working coordinates; several times the rounding of a float32 file
UNDERSIDE_HEIGHT = 0.04  # an opening whose rim comes this near to the mesh's lowest point can be its underside
HIGHEST_HOVER = 0.6  # an object this far above the ground does not stand on it


class Ground(NamedTuple):
    """A plane in working coordinates."""

    up: np.ndarray
    offset: float

    def heights(self, points: np.ndarray) -> np.ndarray:
        heights = points @ self.up + self.offset
        return np.where(np.abs(heights) < ON_PLANE, 0.0, heights)

    def bears(self, hole: Hole, points: np.ndarray, lowest: float) -> bool:
        """Whether the hole is a level opening at the bottom of a mesh whose lowest point has that height."""
        heights = self.heights(points[hole.rim])
        level = abs(unit(hole.facing) @ self.up) > 0.8
        return bool(level and heights.min() < min(max(lowest, 0) + UNDERSIDE_HEIGHT, HIGHEST_HOVER))


def press(patch: Patch, sag: np.ndarray, ground: Ground, holes: dict[int, Hole]) -> None:
    """Load the patches of these holes until they rest on the ground, the more broadly the nearer they are to it."""
    inner, owners = patch.points[patch.inner], patch.hole[patch.inner]
    for number, hole in holes.items():
        rows = np.flatnonzero((owners == number) & (sag > 0))
        if len(rows):
            gap = max(float(ground.heights(hole.centre)), 0.0)
            share = np.clip(1 - gap / hole.radius, 0.75, 0.94)
            load = np.quantile((ground.heights(inner[rows]) + 1e-3 * hole.radius) / sag[rows], share)
            inner[rows] -= max(load, 0) * sag[rows, None] * ground.up


def skirt(points: np.ndarray, rim: np.ndarray, ground: Ground, smooth: bool) -> tuple[np.ndarray, np.ndarray]:
    """A wall from a rim straight down through the ground: its new vertices, which follow `points`, and its faces.

    A ragged rim doubles back on itself when seen from above, so the wall may `smooth` it on the way down.
    """
    top = points[rim]
    side = lengths(top - np.roll(top, 1, axis=0)).mean()
    drops = np.maximum(ground.heights(top), 0) + side / 4
    count = int(np.clip(np.ceil(drops.mean() / side), 1, max(1, 50_000 // len(rim))))
    shift = smooth * (gaussian_filter1d(top, 1.5, axis=0, mode="wrap") - top)
    shift -= np.outer(shift @ ground.up, ground.up)
    shift *= np.minimum(1, drops / count / np.maximum(2 * lengths(shift), 1e-30))[:, None]
    rings = top + shift - np.arange(1, count + 1)[:, None, None] / count * np.outer(drops, ground.up)
    rows = np.concatenate([rim, len(points) + np.arange(count * len(rim))]).reshape(count + 1, -1)
    after = np.roll(rows, -1, axis=1)
    faces = np.stack([rows[:-1], after[:-1], after[1:], rows[:-1], after[1:], rows[1:]], axis=-1)
    return rings.reshape(-1, 3), faces.reshape(-1, 3)


def cut(points: np.ndarray, faces: np.ndarray, measured: int, ground: Ground) -> tuple[np.ndarray, np.ndarray]:
    """A mesh that is closed above the ground, without what is below it and with a cap in its place.

    Faces that the plane misses keep their corners and their order, which manifold3d's own cut does not promise.
    The first `measured` vertices do not move.
    """
    heights, (start, end) = ground.heights(points), half_edges(faces)
    through = heights[start] * heights[end] < 0
    # A new vertex that almost lies on the plane is put on it, rather than leave slivers.
    near = start[through & (np.abs(heights[start]) < 0.05 * np.abs(heights[end])) & (start >= measured)]
    points = points.copy()
    points[near] -= np.outer(heights[near], ground.up)
    heights[near] = 0
    points, faces, edges = split_edges(points, faces, pair_up(faces)[0], heights[start] * heights[end] < 0, heights)
    corners = np.concatenate([heights, np.zeros(len(edges))])[faces]
    kept = corners.max(axis=1) > 0
    soles = np.flatnonzero(~corners.any(axis=1) & (faces.max(axis=1) < measured))
    kept[soles] = face_normals(points, faces[soles]) @ ground.up <= 0
    faces = faces[kept]
    holes = openings(points, faces)[0] if len(faces) else []
    if not holes:
        return points, faces
    cap = _cap(points, holes, ground)
    cap.remesh(1)
    return np.concatenate([points, cap.points[cap.inner]]), np.concatenate([faces, cap.faces_in(len(points))])


def _cap(points: np.ndarray, holes: list[Hole], ground: Ground) -> Patch:
    """The region of the plane within the rims. One that runs the other way, as inside a pipe, is left out of it."""
    across = look_along(ground.up)[0]
    axes = np.stack([across, np.cross(across, ground.up)], axis=1)  # as seen from below
    rims = [hole.rim for hole in holes]
    outlines, corners = [points[rim] @ axes for rim in rims], points[np.concatenate(rims)]
    faces = manifold3d.triangulate(outlines, allow_convex=False)
    if (face_normals(corners, faces) @ ground.up).max(initial=0) > 1e-9:
        # Bodies that overlap have outlines that cross, so each gets a cap of its own.
        piece = np.array([hole.piece for hole in holes])
        owners, parts = piece.repeat([len(rim) for rim in rims]), []
        for own in np.unique(piece):
            part = manifold3d.triangulate([outlines[row] for row in np.flatnonzero(piece == own)], allow_convex=False)
            parts.append(np.flatnonzero(owners == own)[part])
        faces = np.concatenate(parts)
    return over_rims(points, rims, np.zeros(len(rims), np.int64), faces)
