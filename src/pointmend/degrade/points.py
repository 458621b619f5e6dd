"""Damage that removes, adds or jitters points."""

from dataclasses import replace

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.geometry.surface import unit


def random_direction(rng: np.random.Generator) -> np.ndarray:
    return unit(rng.normal(size=3))


def crop(cloud: PointCloud, viewpoint: np.ndarray, share: float) -> PointCloud:
    """Remove the share of the points that is nearest to a (3,) viewpoint. The rest keep their order."""
    offsets = cloud.positions - viewpoint
    removed = min(round(share * len(cloud)), len(cloud) - 1)
    return cloud[np.sort(np.argpartition(np.einsum("ni,ni->n", offsets, offsets), removed)[removed:])]


def subsample(cloud: PointCloud, count: int, rng: np.random.Generator) -> PointCloud:
    """At most `count` of the points, in random order."""
    return cloud[rng.choice(len(cloud), min(count, len(cloud)), replace=False)]


def thin_unevenly(cloud: PointCloud, contrast: float, rng: np.random.Generator) -> PointCloud:
    """Thin along a random direction, leaving one end `contrast` times sparser than the other."""
    along = cloud.positions @ random_direction(rng)
    along = (along - along.min()) / max(np.ptp(along), 1e-300)
    return cloud[rng.random(len(cloud)) < contrast**-along]


def add_noise(
    cloud: PointCloud, sigma: float, rng: np.random.Generator, sensor: np.ndarray | None = None
) -> PointCloud:
    """Gaussian noise on each coordinate or, given a sensor's (3,) position, along its lines of sight."""
    if sensor is None:
        noise = rng.normal(size=(len(cloud), 3))
    else:
        noise = rng.normal(size=(len(cloud), 1)) * unit(cloud.positions - sensor)
    return replace(cloud, positions=cloud.positions + sigma * noise)


def add_outliers(cloud: PointCloud, share: float, rng: np.random.Generator, margin: float = 0.1) -> PointCloud:
    """Append stray points, uniform in the bounding box widened by `margin` times its diagonal.

    They take the attributes of points picked at random.
    """
    count = round(share * len(cloud))
    low, high = cloud.positions.min(axis=0), cloud.positions.max(axis=0)
    room = margin * np.linalg.norm(high - low)
    result = cloud[np.concatenate([np.arange(len(cloud)), rng.integers(len(cloud), size=count)])]
    result.positions[len(cloud) :] = rng.uniform(low - room, high + room, (count, 3))
    return result
