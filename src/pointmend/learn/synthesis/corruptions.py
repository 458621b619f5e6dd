"""The corruptions of real scans, with random settings, for one shape in its unit sphere. `degrade` carries them out.

Every cloud here carries three attributes: `normal`, the surface's at each point; `error`, how far the sensor put the
point off the surface; and `foreign`, which marks points on something else than the object.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pointmend import degrade
from pointmend.cloud import Mesh, PointCloud
from pointmend.degrade.points import random_direction
from pointmend.geometry.axes import principal_axes
from pointmend.geometry.surface import has_faces, unit
from pointmend.ops.arrays import farthest_points, nearest_neighbors

FEWEST_SCANNED = 48  # points on the object; a view with fewer is of no use
UNEVEN = 0.2  # share of the missing faces whose rim is not level


def traced(points: np.ndarray, normals: np.ndarray, error: np.ndarray | float = 0.0) -> PointCloud:
    """(N, 3) points as a cloud that carries their true normals through every corruption."""
    errors, foreign = np.zeros(len(points)) + error, np.zeros(len(points), bool)
    return PointCloud(points, {"normal": normals, "error": errors, "foreign": foreign})


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def cropped(surface: PointCloud, rng: np.random.Generator) -> PointCloud:
    """A part cut away: around a corner as in the papers' tests, or around any viewpoint."""
    if rng.random() < 0.4:
        return degrade.crop(surface, rng.choice([-1.0, 1.0], 3), rng.uniform(0.2, 0.8))
    return degrade.crop(surface, random_direction(rng) * log_uniform(rng, 0.9, 2.6), rng.uniform(0.1, 0.6))


def holed(surface: PointCloud, rng: np.random.Generator) -> PointCloud:
    """With one to four round holes."""
    for _ in range(rng.integers(1, 5)):
        surface = degrade.crop(surface, surface.positions[rng.integers(len(surface))], log_uniform(rng, 0.01, 0.13))
    return surface


def baseless(surface: PointCloud, rng: np.random.Generator) -> PointCloud:
    """Without its lowest part, as a scan of something that stood on a table is, and sometimes with holes too."""
    heights = surface.positions[:, 1]
    cut = min(heights.min() + log_uniform(rng, 0.02, 0.25) * np.ptp(heights), np.quantile(heights, 0.6))
    return holed(surface[heights >= cut], rng) if rng.random() < 0.15 else surface[heights >= cut]


def faceless(surface: PointCloud, rng: np.random.Generator) -> PointCloud:
    """Without just the face that it stood on, and sometimes without its top as well, like a tree's trunk.

    Some rims are uneven, as one is that was cut out by hand or from rough ground.
    """
    heights = surface.positions[:, 1] - surface.positions[:, 1].min()
    margin = log_uniform(rng, 0.001, 0.015) * heights.max()
    rim = np.full(len(heights), margin)
    if rng.random() < UNEVEN:
        waves = np.sin(surface.positions[:, ::2] @ rng.normal(0, log_uniform(rng, 1, 8), (2, 4)) + rng.uniform(0, 7, 4))
        rim += log_uniform(rng, 0.02, 0.2) * min(heights.max(), 0.7) * (waves.mean(axis=1) + 0.5).clip(min=0)
    kept = (heights > rim) & ((heights < heights.max() - margin) | (rng.random() < 0.75))
    return surface[kept] if kept.mean() > 0.25 else surface  # a board would lose nearly everything


def overhead_sensor(rng: np.random.Generator) -> np.ndarray:
    return unit(rng.normal([0, 1, 0], rng.choice([0.04, 0.2]))) * log_uniform(rng, 2.5, 10)


def random_sensor(rng: np.random.Generator, low: bool = False) -> np.ndarray:
    """A place for a sensor: anywhere, or a little above the horizon as people mostly hold one."""
    direction = random_direction(rng)
    if low or rng.random() < 0.4:
        angle = rng.uniform(0, 2 * np.pi)
        direction = unit(np.array([np.cos(angle), rng.uniform(-0.05, 0.25 if low else 1.0), np.sin(angle)]))
    return direction * log_uniform(rng, 1.4 if low else 1.7, 4.0 if low else 8.0)


def viewed(mesh: Mesh, surface: PointCloud, sensor: np.ndarray, rng: np.random.Generator) -> PointCloud:
    """One view, by a depth camera or a LiDAR, which may lose grazing surfaces and patches."""
    if not has_faces(mesh):
        return degrade.depth_scan(surface, sensor, len(surface), rng)
    if rng.random() < 0.15:
        scan = degrade.lidar_scan(mesh, sensor, int(log_uniform(rng, 150, 3000)), rng.uniform(1.5, 5), rng)
    else:
        scan = degrade.depth_scan(mesh, sensor, int(log_uniform(rng, 1500, 3000)), rng)
    cloud = traced(scan.positions, scan.attributes["normal"])
    if rng.random() < 0.25 and len(cloud) > FEWEST_SCANNED:
        facing = np.abs(np.einsum("ni,ni->n", cloud.attributes["normal"], unit(cloud.positions - sensor)))
        cloud = cloud[facing >= min(rng.uniform(0.1, 0.35), np.median(facing))]
        for _ in range(rng.integers(3)):
            cloud = degrade.crop(cloud, cloud.positions[rng.integers(len(cloud))], rng.uniform(0.02, 0.15))
    return cloud


def fused(mesh: Mesh, surface: PointCloud, rng: np.random.Generator) -> PointCloud:
    """Several views together. Mostly they are taken by hand from above the floor, and do not quite line up."""
    by_hand, start, arc = rng.random() < 0.75, rng.uniform(0, 2 * np.pi), rng.uniform(0.3, 2) * np.pi
    views, misfit = [], rng.uniform(0, 0.012) * by_hand
    for angle in start + arc * np.linspace(0, 1, rng.integers(2, 6)):
        walked = unit(np.array([np.cos(angle), rng.uniform(0.2, 1.3), np.sin(angle)])) * rng.uniform(2, 5)
        view = viewed(mesh, surface, walked if by_hand else random_sensor(rng), rng)
        views.append(traced(view.positions + rng.normal(0, misfit, 3), view.attributes["normal"], misfit))
    scan = joined(views)
    return _legless(scan, rng) if by_hand and len(scan) > FEWEST_SCANNED and rng.random() < 0.5 else scan


def joined(views: Sequence[PointCloud]) -> PointCloud:
    attributes = {name: np.concatenate([view.attributes[name] for view in views]) for name in views[0].attributes}
    return PointCloud(np.concatenate([view.positions for view in views]), attributes)


def _legless(scan: PointCloud, rng: np.random.Generator) -> PointCloud:
    """Without the thin parts below some height: fusing depth frames loses the legs of furniture."""
    points = scan.positions
    probes = points[farthest_points(points.astype(np.float32), min(len(points), 400))]
    variances = principal_axes(probes[nearest_neighbors(probes, probes, 8)[0]])[0]
    thin = (variances[:, 1] < rng.uniform(0.1, 0.3) * variances[:, 0])[nearest_neighbors(points, probes, 1)[0][:, 0]]
    lost = thin & (points[:, 1] < points[:, 1].min() + rng.uniform(0.1, 0.6) * np.ptp(points[:, 1]))
    return scan[~lost] if lost.mean() < 0.5 else scan


def occluded(mesh: Mesh, pick_occluder: Callable[[], Mesh], sensor: np.ndarray, rng: np.random.Generator) -> PointCloud:
    """A view past something that stands close by, cut out of the scene by a loose box."""
    low, high = mesh.positions.min(axis=0), mesh.positions.max(axis=0)
    side = unit(sensor) + 0.5 * rng.normal(size=3)
    height = (high[1] - low[1]) * rng.uniform(0.7, 1.5) if rng.random() < 0.5 else rng.uniform(0.5, 1.3)
    scene = degrade.occlude(mesh, pick_occluder(), side, height, rng.uniform(0.02, 0.25))
    scan = degrade.depth_scan(scene, sensor, 2600, rng)
    cloud = traced(scan.positions, scan.attributes["normal"])
    cloud.attributes["foreign"] = scan.attributes["face"] >= len(mesh.faces)
    reach = (high - low) / 2 * rng.uniform(1.1, 1.4) + (rng.uniform(0, 0.4) if rng.random() < 0.5 else 0)
    return cloud[(np.abs(cloud.positions - (low + high) / 2) <= reach).all(axis=1)]


def noisy(cloud: PointCloud, sensor: np.ndarray | None, rng: np.random.Generator) -> PointCloud:
    """Noise from none to heavy, for a sensor often along its lines of sight."""
    if rng.random() < (0.45 if sensor is None else 0.15):
        return cloud
    sigma = (
        log_uniform(rng, 0.001, 0.012) if rng.random() < 0.6 else rng.uniform(0.008, 0.028 if sensor is None else 0.016)
    )
    return degrade.add_noise(cloud, sigma, rng, sensor if rng.random() < 0.4 else None)
