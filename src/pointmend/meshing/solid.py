"""Whether a mesh is a solid, and whether it stays one in a file that keeps only float32 corners."""

from typing import NamedTuple

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.surface import has_faces, unit
from pointmend.meshing.measures import neighbor_means, volume
from pointmend.meshing.topology import components, first_equal, half_edges, is_watertight, pair_up, proper, used

COARSEST_FLOAT32 = 1e-5  # of the size: an object so far from the origin that float32 is coarser cannot be helped


class Survey(NamedTuple):
    closed: bool
    holes: int
    pieces: int
    volume: float | None  # only of a closed mesh


def checked_faces(mesh: PointCloud) -> np.ndarray:
    """The mesh's (F, 3) faces as int64."""
    if not has_faces(mesh):
        raise PointmendError("this needs a mesh, and the cloud has no faces")
    faces = np.asarray(mesh.faces)
    if faces.shape[1:] != (3,) or faces.dtype.kind not in "iu" or faces.min() < 0 or faces.max() >= len(mesh):
        raise PointmendError(f"faces must be an (F, 3) array of vertex numbers from 0 to {len(mesh) - 1:,}")
    return np.ascontiguousarray(faces, np.int64)


def is_closed(points: np.ndarray, faces: np.ndarray) -> bool:
    """Whether every edge is used once in each direction, and the faces look outwards."""
    return is_watertight(faces) and volume(points, faces) > 0


def survey(mesh: PointCloud) -> Survey:
    """What a slicer would find. Equal vertices count as one, unless the mesh is closed as it stands."""
    points, faces = mesh.positions, checked_faces(mesh)
    if not is_watertight(faces):
        faces = first_equal(points)[faces]
        faces = faces[proper(faces)]
    start, end = half_edges(faces)
    count = len(np.unique(components(len(points), start, end)[used(faces, len(points))]))
    if is_closed(points, faces):
        return Survey(True, 0, count, volume(points, faces))
    # The independent cycles of the boundary, which can be counted however the faces are turned.
    opened = pair_up(faces)[1] == 1
    cycles = opened.sum() - len(points) + components(len(points), start[opened], end[opened]).max() + 1
    return Survey(False, int(cycles), count, None)


def keep_apart(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The vertices of a closed mesh, moved by a few float32 steps where merging equal ones would open it.

    Of vertices that coincide, the first stays where it is. If none has to move, `points` itself is returned.
    """
    rows = np.flatnonzero(used(faces, len(points)))
    with np.errstate(over="ignore", invalid="ignore"):
        step = float(np.spacing(np.float32(np.abs(points[rows]).max())))
    if not step < COARSEST_FLOAT32 * np.ptp(points[rows], axis=0).max():
        return points
    rng = np.random.default_rng(0)
    for attempt in range(1, 9):
        merged = np.arange(len(points))
        merged[rows] = rows[first_equal(points[rows].astype(np.float32))]
        later = np.flatnonzero(merged != np.arange(len(points)))
        if not len(later) or is_watertight(merged[faces]):
            break
        # Towards its own neighbours, a vertex leaves the part that it touches. The jitter parts those that share them.
        away = unit(neighbor_means(points, faces)[later] - points[later]) + rng.uniform(-0.4, 0.4, (len(later), 3))
        points = points.copy()
        points[later] += 2 * attempt * step * away
    return points
