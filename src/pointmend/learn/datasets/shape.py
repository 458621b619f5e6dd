"""A complete object, prepared for making pairs, and its signed distances, which the surface stage learns."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.axes import principal_axes
from pointmend.geometry.frame import unit_sphere_frame
from pointmend.geometry.surface import has_faces
from pointmend.geometry.visibility import visible_surface
from pointmend.geometry.volume import disc_distances, enclosed, mean_spacing
from pointmend.geometry.walls import wall_evidence
from pointmend.ops.arrays import farthest_points, nearest_neighbors

SURFACE_POINTS = 12288
EVEN_POINTS = 2048
FEWEST_IN_CLOUD = 512
NORMAL_POINTS = 12  # neighbours whose plane gives a cloud's normal

GRID_NODES = 64  # of the signed distances, along each axis
TRUNCATION = 0.127  # in the shape's unit sphere; distances are clipped to this
DISTANCE_STEP = TRUNCATION / 127  # of the stored int8 values
FINEST_CELL = 0.016  # finer cells on a thin side would only cost time
LEAST_WALLED = 0.5  # a cloud with more `wall_evidence` is all thin wall
LEAST_HOLLOW = 0.08  # of the points. A mesh has fewer in the crevices that only its cameras saw into


@dataclass(frozen=True)
class Shape:
    """An object in its unit sphere.

    Attributes:
        points: (N, 3) on the visible surface. The first `EVEN_POINTS` are in farthest-point order, so that any start of
            them is spread evenly; the others are in random order.
        normals: (N, 3) of unit length and either sign.
        vertices: (V, 3) of the mesh; empty if the object came as a cloud.
        faces: (F, 3) of the mesh.
        distances: Those of `signed_distances`; they are made only for networks with a surface stage.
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
        surface, faces = visible_surface(source, count, rng), source.faces
    elif len(source) < FEWEST_IN_CLOUD:
        raise PointmendError(f"a complete cloud needs at least {FEWEST_IN_CLOUD} points, and this has {len(source)}")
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


def distance_grid(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The (3,) first node and (3,) cell sizes of the grid that holds the shape's signed distances."""
    even = np.ascontiguousarray(shape.points[:EVEN_POINTS].T, np.float64)
    low, high = even.min(axis=1), even.max(axis=1)
    cell = np.maximum((high - low + 2 * TRUNCATION) / (GRID_NODES - 1), FINEST_CELL)
    return (low + high - cell * (GRID_NODES - 1)) / 2, cell


def signed_distances(shape: Shape) -> np.ndarray:
    """A truncated signed distance field: (GRID_NODES,) * 3 int8 in units of DISTANCE_STEP, negative inside.

    It is made from the visible points as surfels, since open meshes are seldom watertight or consistently wound. A
    sheet has no inside, so it is positive on both sides. Points that the others enclose are the wall of a hollow.
    """
    first, cell = distance_grid(shape)
    points, normals = shape.points - first, shape.normals.astype(np.float64)
    radii, distances = np.full(len(points), 0.8 * mean_spacing(points)), np.full((GRID_NODES,) * 3, TRUNCATION)
    # Every point matters near the surface; farther away a few evenly spread ones are as good.
    disc_distances(distances, cell, points, normals, radii, 0.03)
    even = slice(EVEN_POINTS // 2)
    disc_distances(distances, cell, points[even], normals[even], radii, TRUNCATION)
    inside = enclosed(distances.shape, cell, points, normals)
    buried = ndimage.minimum_filter(inside, 3)[tuple(np.rint(points / cell).astype(int).T)]
    if not len(shape.faces) and wall_evidence(points).mean() > LEAST_WALLED:
        inside[:] = False  # both layers lie in the same cells, which cannot tell the inner one
    elif buried.mean() > LEAST_HOLLOW:
        inside &= ~enclosed(distances.shape, cell, points[buried], normals[buried])
    return np.rint(np.where(inside, -distances, distances) / DISTANCE_STEP).astype(np.int8)
