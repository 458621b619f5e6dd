"""A complete object, prepared for making pairs."""

from dataclasses import dataclass

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.axes import principal_axes
from pointmend.geometry.frame import unit_sphere_frame
from pointmend.geometry.surface import has_faces
from pointmend.geometry.visibility import visible_surface
from pointmend.ops.arrays import farthest_points, nearest_neighbors

SURFACE_POINTS = 12288
EVEN_POINTS = 2048
FEWEST_POINTS = 512
NORMAL_POINTS = 12


@dataclass(frozen=True)
class Shape:
    """An object in its unit sphere.

    Attributes:
        points: (N, 3) on the visible surface. The first `EVEN_POINTS` are in farthest-point order, so that any start of
            them is spread evenly; the others are in random order.
        normals: (N, 3) of unit length and either sign.
        vertices: (V, 3) of the mesh; empty if the object came as a cloud.
        faces: (F, 3) of the mesh.
        distances: See `data.distances`; they are made only for networks with a surface stage.
    """

    points: np.ndarray
    normals: np.ndarray
    vertices: np.ndarray
    faces: np.ndarray
    category: str = ""
    distances: np.ndarray | None = None


def prepare_shape(source: PointCloud, category: str, rng: np.random.Generator, count: int = SURFACE_POINTS) -> Shape:
    """Prepare a mesh or a complete cloud, with up to `count` points."""
    if has_faces(source):
        assert source.faces is not None
        surface, faces = visible_surface(source, count, rng), source.faces
    elif len(source) < FEWEST_POINTS:
        raise PointmendError(f"a complete cloud needs at least {FEWEST_POINTS} points, and this has {len(source)}")
    else:
        surface, faces = source[rng.permutation(len(source))[:count]], np.empty((0, 3), np.int64)
    frame = unit_sphere_frame(surface.positions)
    if not frame.scale > 1e-12 * np.abs(frame.centre).max():
        raise PointmendError("all the points are identical")
    points = frame.enter(surface.positions)
    if len(faces):
        normals, vertices = surface.attributes["normal"], frame.enter(source.positions)
    else:
        normals = principal_axes(points[nearest_neighbors(points, points, NORMAL_POINTS)[0]])[1][:, 2]
        vertices = np.empty((0, 3))
    even = farthest_points(points, min(EVEN_POINTS, len(points)))
    order = np.concatenate([even, np.delete(np.arange(len(points)), even)])[: len(points)]
    return Shape(
        points[order].astype(np.float32),
        normals[order].astype(np.float32),
        vertices.astype(np.float32),
        faces.astype(np.int32),
        category,
    )
