"""The part of a mesh that can be seen from outside."""

import numpy as np

from pointmend.cloud import Mesh, PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.raycast import first_hits
from pointmend.geometry.surface import sample_surface

VIEWS = 24
DISTANCE = 3.0  # of the cameras, in radii
LEAST_VISIBLE = 0.02


def spread_directions(count: int) -> np.ndarray:
    """(count, 3) unit vectors spread evenly from +z to -z: a Fibonacci sphere."""
    index = np.arange(count) + 0.5
    height, angle = 1 - 2 * index / count, np.pi * (1 + np.sqrt(5)) * index
    radius = np.sqrt(1 - height**2)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), height], axis=1)


def seen_from(mesh: Mesh, points: np.ndarray, sensor: np.ndarray) -> np.ndarray:
    """Whether each of the (N, 3) points, which lie on the mesh, is in sight of the (3,) sensor."""
    return first_hits(mesh.positions, mesh.faces, sensor, points - sensor)[0] > 1 - 1e-4


def visible_surface(mesh: Mesh, count: int, rng: np.random.Generator) -> PointCloud:
    """`count` points spread uniformly over the surface that cameras around the mesh see. Inner faces get none."""
    centre = (mesh.positions.min(axis=0) + mesh.positions.max(axis=0)) / 2
    sensors = centre + DISTANCE * np.linalg.norm(mesh.positions - centre, axis=1).max() * spread_directions(VIEWS)
    sensors = sensors[np.arange(VIEWS) * 11 % VIEWS]  # far-apart views first, which leaves few points for the rest

    def sample(size: int) -> tuple[PointCloud, np.ndarray]:
        samples = sample_surface(mesh, size, rng)
        hidden = np.arange(size)
        for sensor in sensors:
            if len(hidden):
                hidden = hidden[~seen_from(mesh, samples.positions[hidden], sensor)]
        return samples, np.delete(np.arange(size), hidden)

    share = len(sample(400)[1]) / 400
    while share >= LEAST_VISIBLE:
        samples, visible = sample(int(count / share * 1.1) + 16)
        if len(visible) >= count:
            return samples[visible[:count]]
        share = len(visible) / len(samples)
    raise PointmendError(f"under {LEAST_VISIBLE:.0%} of the mesh's area is visible from outside")
