"""A depth camera's frame of an object among its neighbours, and the scan that an imperfect mask cuts from it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from pointmend.cloud import Mesh, PointCloud
from pointmend.degrade.sensors import UP
from pointmend.geometry.raycast import Camera, first_hits
from pointmend.geometry.strays import detached
from pointmend.geometry.surface import face_normals, unit
from pointmend.learn.synthesis import solids
from pointmend.learn.synthesis.corruptions import log_uniform, traced

RAYS = 6500  # of a typical image, in whose pixels the faults' sizes are given
IMAGE_MARGIN = 0.12  # of the image around the object, in its unit sphere
SURROUNDING_RAYS = 44  # rays along a side of the wider, coarser image of the surroundings
OFF_SURFACE = 0.07  # a point that the camera puts this far from its place is no longer on the object
FAULTY = 0.85  # share of the cameras that have a real one's faults, whose sizes follow those of real scans
STEREO = 0.2  # share of the faulty cameras that smooth the depth across outlines
GRAZING = 0.58  # the largest cosine below which a camera loses the surface
WARPS = ((12, 0.012, 0.055), (3, 0.005, 0.026))  # each ripple's smoothness, and its least and largest root mean square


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
        turn, rise = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(8, 70 if rng.random() < 0.8 else 90))
        level = np.array([np.cos(turn), 0, np.sin(turn)])
        distance = log_uniform(rng, 3, 20)
        neighbor = None
        if rng.random() < 0.4:
            other = (solids.box, solids.toy, solids.bottle, solids.can)[rng.integers(4)](rng)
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
        zoom = rng.uniform(0.8, 1.2) if rng.random() < 0.75 else rng.uniform(1.2, 1.9)
        grid = self._rays(image.min(axis=1) - margin, image.max(axis=1) + margin, zoom**2 * RAYS)
        rays = grid.reshape(-1, 3)
        (hit, faces), behind = self._hits(self.mesh, rays), self._background(rays)
        own, true = (hit <= behind).reshape(grid.shape[:2]), np.minimum(hit, behind).reshape(grid.shape[:2])
        normals = np.tile(UP, (*own.shape, 1))
        normals[own] = unit(face_normals(self.mesh.positions, self.mesh.faces[faces[own.ravel()]]))
        faulty, depths, mask = rng.random() < FAULTY, true, own
        if faulty and rng.random() < STEREO:
            depths, mask = _smeared(true, own, zoom, rng), _as_masked(own, rng)
        elif faulty:
            depths = _as_measured(true, own, rng)
            mask = _as_masked(own, rng) & _returned(np.abs(np.einsum("hwi,hwi->hw", normals, grid)), own, rng)
        mask = mask & (mask.sum() >= 16)

        foreign = (~own | (np.abs(depths - true) > OFF_SURFACE))[mask]
        depths = _warped(depths, zoom, rng) if faulty else depths
        points, normals = self.sensor + depths[mask, None] * grid[mask], np.where(foreign[:, None], UP, normals[mask])
        kept = np.ones(len(points), bool)
        if faulty and len(points) > 16:
            kept = ~detached(points)
        if rng.random() < 0.3 and foreign.any() and not foreign.all():  # a more careful mask
            reach = rng.uniform(0, 0.3)
            low, high = points[~foreign].min(axis=0) - reach, points[~foreign].max(axis=0) + reach
            kept &= ((points > low) & (points < high)).all(axis=1)
        cloud = traced(points, normals, (depths - true)[mask] * np.einsum("ni,ni->n", normals, grid[mask]))
        cloud.attributes["foreign"] = foreign
        return cloud[kept]


def _waves(shape: tuple[int, ...], smoothness: float, rng: np.random.Generator) -> np.ndarray:
    """An (H, W) image of smooth noise, with a root mean square of 1. `smoothness` is in pixels."""
    noise = ndimage.gaussian_filter(rng.normal(size=shape), smoothness, truncate=2, mode="wrap")
    return noise / np.sqrt(np.square(noise).mean())


def _as_measured(depths: np.ndarray, own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An (H, W) depth image with rounded detail, and flying pixels at its edges."""
    blur = log_uniform(rng, 0.5, 3.5)
    # Normalised convolution, so that the background does not leak into the object.
    rounded = ndimage.gaussian_filter(depths * own, blur) / (ndimage.gaussian_filter(own * 1.0, blur) + 1e-12)
    depths = np.where(own & (np.abs(rounded - depths) < OFF_SURFACE), rounded, depths)
    if rng.random() < 0.5:
        depths = depths + (ndimage.uniform_filter(depths, 3) - depths) * rng.random(depths.shape) ** rng.uniform(1, 6)
    return depths


def _smeared(depths: np.ndarray, own: np.ndarray, zoom: float, rng: np.random.Generator) -> np.ndarray:
    """An (H, W) depth image as a filtered stereo camera's, in which the outline slopes off to the background.

    A network that never saw this takes the slope for the object's side, and makes the object too deep.
    """
    edge = depths[tuple(ndimage.distance_transform_edt(~own, return_distances=False, return_indices=True))]
    step = rng.uniform(0.3, 1.2)  # the filter smooths no more of a larger one
    return ndimage.gaussian_filter(np.clip(depths, edge - step, edge + step), zoom * rng.uniform(1, 2.8))


def _warped(depths: np.ndarray, zoom: float, rng: np.random.Generator) -> np.ndarray:
    """An (H, W) depth image with broad and fine ripples, and perhaps steps of disparity."""
    for smoothness, least, largest in WARPS:
        depths = depths + rng.uniform(least, largest) * _waves(depths.shape, zoom * smoothness, rng)
    step = rng.uniform(0.005, 0.045)
    return np.round(depths / step) * step if rng.random() < 0.35 else depths


def _returned(facing: np.ndarray, own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Which (H, W) pixels have a depth, given the cosines at which they meet the surface.

    A real camera loses grazing surface and patches. A network that never saw this takes the end of a scan for the
    object's outline, and makes the object too small.
    """
    least = rng.uniform(0, GRAZING) + rng.uniform(0.03, 0.18) * _waves(own.shape, 4, rng)
    lost = facing < np.minimum(least, np.median(facing[own]) if own.any() else 0)
    if rng.random() < 0.3:  # shiny or dark
        lost |= _waves(own.shape, rng.uniform(4, 12), rng) > rng.uniform(0.6, 2)
    return ~(own & lost)


def _as_masked(own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The object's (H, W) mask, shifted and smoothed, and more often too narrow than too wide."""
    shifted = np.roll(own, np.rint(rng.normal(0, rng.choice([0.6, 1.8]), 2)).astype(int), axis=(0, 1))
    mask = ndimage.gaussian_filter(shifted * 1.0, rng.uniform(0.5, 1.3)) > rng.uniform(0.3, 0.65)
    narrowed = ndimage.distance_transform_edt(mask) > rng.uniform(-7, 2.8)
    return mask & narrowed if (mask & narrowed).sum() > 0.6 * mask.sum() else mask
