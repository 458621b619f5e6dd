"""One LiDAR view of a car behind an occluder, after PQDT's ShapeNetCar-Occ. Meshes have y up."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.data.benchmarks.base import DIFFICULTIES, INPUT_POINTS
from pointmend.geometry.raycast import first_hits
from pointmend.geometry.surface import unit
from pointmend.geometry.visibility import spread_directions
from pointmend.ops.arrays import farthest_points

RAYS = 150_000
SENSOR_SQUARED_RADIUS = 0.7
STAND_OFF = 0.06
OCCLUDER_HEIGHTS = (0.9, 1.5)  # times the car's
WIDEST_OCCLUDER = 0.3
ATTEMPTS = 200


class Level(NamedTuple):
    box_factor: float
    noise: float
    extra_hits: int  # the fewest rays that hit the occluder and would have missed the car


LEVELS = dict(zip(DIFFICULTIES, [Level(1.1, 0.003, 10), Level(1.2, 0.004, 20), Level(1.3, 0.005, 30)], strict=True))


def in_unit_box(mesh: PointCloud) -> PointCloud:
    """The mesh with its bounding box centred and a diagonal of 1, as ShapeNet's are. Unused vertices do not count."""
    assert mesh.faces is not None
    used, faces = np.unique(mesh.faces, return_inverse=True)
    vertices = mesh.positions[used]
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    return PointCloud((vertices - (low + high) / 2) / np.linalg.norm(high - low), faces=faces.reshape(-1, 3))


def occluded_view(
    car: PointCloud, occluders: Sequence[PointCloud], level: Level, rng: np.random.Generator
) -> np.ndarray | None:
    """2,048 noisy points of a car and of what stands before it, or None if no attempt gives enough.

    All the meshes are in their unit boxes.
    """
    half = car.positions.max(axis=0)
    for _ in range(ATTEMPTS):
        x = rng.uniform(-1, 1)
        anchor = np.array([x, 0, rng.choice([-1, 1]) * np.sqrt(1 - x * x)])
        depth = _depths(car, anchor, -anchor[None])[0]
        if not np.isfinite(depth):
            continue
        occluder = _placed(occluders[int(rng.integers(len(occluders)))], anchor * (1 - depth + STAND_OFF), half[1], rng)
        x = rng.uniform(-0.7, 0.7)
        sensor = np.array([x, rng.uniform(0.05, 0.12), rng.choice([-1, 1]) * np.sqrt(SENSOR_SQUARED_RADIUS - x * x)])

        # Rays that pass the sphere around both meshes can hit nothing.
        reach = max(0.5, np.linalg.norm(occluder.positions, axis=1).max()) / np.linalg.norm(sensor)
        rays = _rays()[_rays() @ -unit(sensor) > (np.sqrt(1 - reach**2) if reach < 1 else -1)]
        rays = rays[rays @ anchor < 0]
        if len(rays) < INPUT_POINTS:
            continue
        on_car, on_occluder = _depths(car, sensor, rays), _depths(occluder, sensor, rays)
        if np.count_nonzero(np.isfinite(on_occluder) & ~np.isfinite(on_car)) < level.extra_hits:
            continue
        depths = np.minimum(on_car, on_occluder)
        points = sensor + depths[np.isfinite(depths), None] * rays[np.isfinite(depths)]
        points = points[(np.abs(points) <= level.box_factor * half).all(axis=1)]
        if len(points) >= INPUT_POINTS:
            return points[farthest_points(points, INPUT_POINTS)] + rng.normal(0, level.noise, (INPUT_POINTS, 3))
    return None


@cache
def _rays() -> np.ndarray:
    return spread_directions(RAYS)


def _depths(mesh: PointCloud, sensor: np.ndarray, rays: np.ndarray) -> np.ndarray:
    assert mesh.faces is not None
    return first_hits(mesh.positions, mesh.faces, sensor, rays)[0]


def _placed(occluder: PointCloud, place: np.ndarray, half_height: float, rng: np.random.Generator) -> PointCloud:
    """The occluder, sized against the car, turned at random and standing on the car's ground at the given place."""
    half, angle = np.maximum(occluder.positions.max(axis=0), 1e-9), rng.uniform(0, 2 * np.pi)
    scale = min(rng.uniform(*OCCLUDER_HEIGHTS) * half_height / half[1], WIDEST_OCCLUDER / 2 / half[::2].max())
    turn = np.array([[np.cos(angle), 0, np.sin(angle)], [0, 1, 0], [-np.sin(angle), 0, np.cos(angle)]])
    centre = np.array([place[0], scale * half[1] - half_height, place[2]])
    return PointCloud(scale * occluder.positions @ turn + centre, faces=occluder.faces)
