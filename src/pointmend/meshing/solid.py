"""Whether a mesh is a solid, and what it lacks if not."""

from typing import NamedTuple

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.surface import has_faces
from pointmend.meshing.measures import volume
from pointmend.meshing.topology import components, first_equal, half_edges, is_watertight, pair_up, proper, used


class Diagnosis(NamedTuple):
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
    """Whether every edge is used once in each direction, and the (F, 3) faces on (N, 3) points look outwards."""
    return is_watertight(faces) and volume(points, faces) > 0


def diagnose(mesh: PointCloud) -> Diagnosis:
    """What a slicer would find. Equal vertices count as one, unless the mesh is closed as it stands."""
    points, faces = mesh.positions, checked_faces(mesh)
    if not is_watertight(faces):
        faces = first_equal(points)[faces]
        faces = faces[proper(faces)]
    start, end = half_edges(faces)
    count = len(np.unique(components(len(points), start, end)[used(faces, len(points))]))
    if is_closed(points, faces):
        return Diagnosis(True, 0, count, volume(points, faces))
    # The independent cycles of the boundary, which can be counted however the faces are turned.
    opened = pair_up(faces)[1] == 1
    cycles = opened.sum() - len(points) + components(len(points), start[opened], end[opened]).max() + 1
    return Diagnosis(False, int(cycles), count, None)
