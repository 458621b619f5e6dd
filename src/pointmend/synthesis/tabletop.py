"""A depth camera's frame of an object among its neighbours, and the scan that an imperfect mask cuts from it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from pointmend.cloud import Mesh, PointCloud
from pointmend.degrade.sensors import UP
from pointmend.geometry.raycast import Camera, first_hits
from pointmend.geometry.strays import detached
from pointmend.geometry.surface import face_normals, unit
from pointmend.synthesis import solids
from pointmend.synthesis.corruptions import log_uniform

MOST_RAYS = 9000
IMAGE_MARGIN = 0.12  # of the image around the object, in its unit sphere
SURROUNDING_RAYS = 44  # rays along a side of the wider, coarser image of the surroundings
OFF_SURFACE = 0.07  # a point that the camera puts this far from its place is no longer on the object


@dataclass(frozen=True)
class Tabletop:
    """An object in its unit sphere with y up, a table at the height `floor`, and a wall behind them."""

    mesh: Mesh
    neighbor: Mesh | None
    floor: float
    sensor: np.ndarray  # (3,)
    wall: float  # its depth from the sensor

    @classmethod
    def draw(cls, mesh: Mesh, floor: float, rng: np.random.Generator) -> "Tabletop":
        turn, rise = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(8, 70))
        level = np.array([np.cos(turn), 0, np.sin(turn)])
        distance = log_uniform(rng, 3, 20)
        neighbor = None
        if rng.random() < 0.35:
            other = solids.KINDS[rng.integers(4)](rng)
            corners = other.positions - other.positions.mean(axis=0)
            corners *= rng.uniform(0.6, 1.4) / np.linalg.norm(corners, axis=1).max()
            # On the table between the object and the sensor, and to one side.
            corners += level * ((mesh.positions @ level).max() - (corners @ level).min() + rng.uniform(0, 0.3))
            corners += np.cross(level, UP) * rng.uniform(-1.1, 1.1) + UP * (floor - corners[:, 1].min())
            neighbor, distance = Mesh(corners, faces=other.faces), max(distance, 6)
        sensor = distance * (level * np.cos(rise) + UP * np.sin(rise))
        return cls(mesh, neighbor, floor, sensor, distance + rng.uniform(1.2, 8))

    @property
    def camera(self) -> Camera:
        return Camera.facing(self.sensor, np.zeros(3), UP)

    def _background(self, rays: np.ndarray) -> np.ndarray:
        """The depth at which each of the (R, 3) rays meets anything but the object."""
        depths = np.minimum((self.floor - self.sensor[1]) / np.minimum(rays[:, 1], -1e-9), self.wall)
        return depths if self.neighbor is None else np.minimum(depths, self._hits(self.neighbor, rays)[0])

    def _hits(self, mesh: Mesh, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return first_hits(mesh.positions, mesh.faces, self.sensor, rays)

    def _rays(self, low: np.ndarray, high: np.ndarray, count: float) -> np.ndarray:
        """(H, W, 3) rays of depth 1, about `count` of them, across a window of the image plane."""
        step = np.sqrt(np.prod(high - low) / count)
        x, y = (np.arange(start, stop, step) for start, stop in zip(low, high, strict=True))
        return self.camera.rays(x, y)

    def surroundings(self) -> np.ndarray:
        """(M, 3): the returns around the object."""
        half = np.full(2, 1.7 / np.linalg.norm(self.sensor))
        rays = self._rays(-half, half, SURROUNDING_RAYS**2).reshape(-1, 3)
        depths = self._background(rays)
        return (self.sensor + depths[:, None] * rays)[depths < self._hits(self.mesh, rays)[0]]

    def scan(self, rng: np.random.Generator) -> PointCloud:
        """The masked points, with the attributes of `corruptions`. Far bleed is removed as it is in restoring."""
        local = self.camera.enter(self.mesh.positions)
        image, margin = local[:, :2].T / local[:, 2], IMAGE_MARGIN / np.linalg.norm(self.sensor)
        grid = self._rays(image.min(axis=1) - margin, image.max(axis=1) + margin, rng.uniform(0.45, 1) * MOST_RAYS)
        rays = grid.reshape(-1, 3)
        (hit, faces), behind = self._hits(self.mesh, rays), self._background(rays)
        own, true = (hit <= behind).reshape(grid.shape[:2]), np.minimum(hit, behind).reshape(grid.shape[:2])
        faulty = rng.random() < 0.7
        depths = _as_measured(true, own, rng) if faulty else true
        rows = np.flatnonzero(_as_masked(own, rng) if faulty else own)
        if len(rows) < 16:
            rows = rows[:0]

        points = self.sensor + depths.ravel()[rows, None] * rays[rows]
        foreign = ~own.ravel()[rows] | (np.abs(depths - true).ravel()[rows] > OFF_SURFACE)
        normals = np.where(foreign[:, None], UP, unit(face_normals(self.mesh.positions, self.mesh.faces[faces[rows]])))
        kept = np.abs(np.einsum("ni,ni->n", normals, rays[rows])) >= rng.uniform(-0.3, 0.3)  # grazing rays drop out
        if faulty and kept.sum() > 16:
            kept[kept] = ~detached(points[kept])
        if rng.random() < 0.5 and foreign.any() and not foreign.all():  # a more careful mask
            reach = rng.uniform(0, 0.3)
            low, high = points[~foreign].min(axis=0) - reach, points[~foreign].max(axis=0) + reach
            kept &= ((points > low) & (points < high)).all(axis=1)
        return PointCloud(points, {"clean": points, "normal": normals, "foreign": foreign})[kept]


def _as_measured(depths: np.ndarray, own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An (H, W) depth image with rounded detail, flying pixels at its edges, a smooth warp and steps of disparity."""
    blur = rng.uniform(0.3, 1.5)
    # Normalised convolution, so that the background does not leak into the object.
    rounded = ndimage.gaussian_filter(depths * own, blur) / (ndimage.gaussian_filter(own * 1.0, blur) + 1e-12)
    depths = np.where(own & (np.abs(rounded - depths) < OFF_SURFACE), rounded, depths)
    if rng.random() < 0.4:
        depths = depths + (ndimage.uniform_filter(depths, 3) - depths) * rng.random(depths.shape) ** rng.uniform(1, 6)
    for smoothness, size in ((10, rng.uniform(0, 0.02)), (2, rng.uniform(0, 0.008))):
        warp = ndimage.gaussian_filter(rng.normal(size=depths.shape), smoothness, truncate=2)
        depths = depths + size * warp / np.sqrt(np.square(warp).mean())
    step = rng.uniform(0.005, 0.03)
    return np.round(depths / step) * step if rng.random() < 0.3 else depths


def _as_masked(own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The object's (H, W) mask, shifted, smoothed and a little too wide or too narrow."""
    shifted = np.roll(own, np.rint(rng.normal(0, 0.9, 2)).astype(int), axis=(0, 1))
    return ndimage.gaussian_filter(shifted * 1.0, rng.uniform(0.5, 1.3)) > rng.uniform(0.3, 0.75)
