"""What one sensor sees of a shape. Shapes have y up, and a sensor is its (3,) position."""

import numpy as np

from pointmend.cloud import Mesh, PointCloud
from pointmend.geometry.raycast import Camera, first_hits
from pointmend.geometry.surface import face_normals, has_faces, union, unit

UP = np.array([0.0, 1.0, 0.0])
FIRST_RAYS = 400  # find the share of the image that the shape fills
LEAST_FILL = 0.05


def depth_scan(shape: PointCloud, sensor: np.ndarray, count: int, rng: np.random.Generator) -> PointCloud:
    """What a depth camera outside the shape sees: about `count` points of a mesh, or a cloud's unhidden points.

    Points on a mesh come with their `normal` and the index of their `face`.
    """
    camera = Camera.facing(sensor, shape.positions.mean(axis=0), unit(rng.normal(size=3)))
    if not has_faces(shape):
        return shape[_unhidden(camera.enter(shape.positions))]
    return _scan(shape, camera, count, 1.0, rng)


def lidar_scan(mesh: Mesh, sensor: np.ndarray, count: int, gap: float, rng: np.random.Generator) -> PointCloud:
    """About `count` points in level scan lines, which lie `gap` times farther apart than the points along them."""
    return _scan(mesh, Camera.facing(sensor, mesh.positions.mean(axis=0), UP), count, gap, rng)


def occlude(mesh: Mesh, occluder: Mesh, side: np.ndarray, height: float, gap: float) -> Mesh:
    """One mesh of both, with the occluder scaled to `height` and standing `gap` away on the given side of the mesh.

    The mesh's own faces come first.
    """
    low, high = mesh.positions.min(axis=0), mesh.positions.max(axis=0)
    side = unit(side * (1 - UP))
    to_edge = np.min((high - low)[::2] / 2 / np.maximum(np.abs(side[::2]), 1e-9))
    foot = ((low + high) / 2 + (to_edge + gap) * side) * (1 - UP) + low * UP
    own_low, own_high = occluder.positions.min(axis=0), occluder.positions.max(axis=0)
    own_foot = (own_low + own_high) / 2 * (1 - UP) + own_low * UP
    placed = foot + (occluder.positions - own_foot) * height / (own_high - own_low).max()
    return union([mesh, Mesh(placed, faces=occluder.faces)])


def _scan(mesh: Mesh, camera: Camera, count: int, gap: float, rng: np.random.Generator) -> PointCloud:
    sensor, local = camera.position, camera.enter(mesh.positions)
    image = local[:, :2].T / np.maximum(local[:, 2], 0.1 * local[:, 2].max())
    low, size = image.min(axis=1), np.maximum(np.ptp(image, axis=1), 1e-3)

    def cast(rays: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        step = np.sqrt(size.prod() / rays / gap) * np.array([1, gap])
        x, y = (low[i] + (np.arange(np.ceil(size[i] / step[i])) + rng.random()) * step[i] for i in range(2))
        directions = camera.rays(x, y).reshape(-1, 3)
        return directions, *first_hits(mesh.positions, mesh.faces, sensor, directions)

    fill = max(float(np.mean(cast(FIRST_RAYS)[2] >= 0)), LEAST_FILL)
    directions, depths, faces = cast(count / fill)
    hit = np.flatnonzero(faces >= 0)
    normals = unit(face_normals(mesh.positions, mesh.faces[faces[hit]]))
    return PointCloud(sensor + depths[hit, None] * directions[hit], {"normal": normals, "face": faces[hit]})


def _unhidden(local: np.ndarray) -> np.ndarray:
    """Which (N, 3) points, in a camera's coordinates, are not behind others in a coarse z-buffer."""
    depth = np.maximum(local[:, 2], 1e-9)
    image = local[:, :2] / depth[:, None]
    image -= image.min(axis=0)
    extent = np.maximum(image.max(axis=0), 1e-9)
    pixel = max(np.sqrt(extent.prod() * 12 / len(local)), extent.max() / 512)  # enough points in each to hide the back
    column, row = (image / pixel).astype(np.int64).T
    cells = row * (column.max() + 1) + column
    nearest = np.full(cells.max() + 1, np.inf)
    np.minimum.at(nearest, cells, depth)
    return depth < nearest[cells] * (1 + 1.5 * pixel)
