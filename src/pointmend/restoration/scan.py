"""A user's cloud, checked and brought to a size and a scale that the later steps can work at.

Nothing here may depend on row order, units or position. So points are picked by where they lie, never by row number
or by a random generator.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.frame import Frame
from pointmend.geometry.surface import has_faces
from pointmend.geometry.visibility import visible_surface
from pointmend.io import MOST_POINTS

FEWEST_POINTS = 50
MOST_SUPPORT = 8192
MESH_POINTS = 16384
CELL = 2e-3  # of the typical radius; the support has at most one point in a cell
FARTHEST = 12.0  # typical radii; points beyond cannot belong to the object
CHUNK = 1 << 18

# Directions with irrational slopes, along which no two points of a grid coincide.
_SKEW = np.sqrt([[59, 31, 11], [17, 53, 29], [37, 7, 67]]) * [[1, 1, 1], [-1, 1, -1], [1, -1, -1]] / 10
_PRIMES = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


@dataclass(frozen=True)
class Scan:
    """Attributes:
    cloud: The finite points, in the user's coordinates and order.
    frame: Working coordinates, in which nine points in ten lie within 1 of the origin.
    support: (S, 3) in working coordinates: the points that the networks look at.
    """

    cloud: PointCloud
    frame: Frame
    support: np.ndarray
    non_finite: int

    @classmethod
    def of(cls, source: Any) -> "Scan":
        cloud, non_finite = _usable(source)
        centre = np.array([np.median(column) for column in cloud.positions.T])
        radii = np.concatenate([np.linalg.norm(part - centre, axis=1) for part in chunks(cloud.positions)])
        away = radii[radii > 0]  # sensors write their failures as one repeated point
        if not len(away):
            raise PointmendError(f"all {len(cloud):,} points are identical")
        frame = Frame(centre, float(np.quantile(away, 0.9)))
        if not np.isfinite(frame.scale):
            raise PointmendError("the coordinates are too large to compute with")
        support = _support(cloud.positions, frame, radii <= FARTHEST * frame.scale)
        if len(support) < FEWEST_POINTS * 0.9:
            raise PointmendError(f"only {len(support)} distinct points; restoring needs at least {FEWEST_POINTS}")
        return cls(cloud, frame, support, non_finite)


def chunks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + CHUNK] for start in range(0, len(rows), CHUNK)]


def scramble(points: np.ndarray) -> np.ndarray:
    """A number in 0 to 1 for each point in working coordinates, which looks random and depends on its cell alone."""
    cells = np.floor(points.clip(-1e6, 1e6) @ (_SKEW.T / CELL) + 0.382).astype(np.int64).view(np.uint64)
    mixed = cells @ _PRIMES
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * _PRIMES[0]
    return (mixed >> np.uint64(11)) / 2.0**53


def _usable(source: Any) -> tuple[PointCloud, int]:
    """The finite points of a cloud, a mesh or an array, and how many were not finite."""
    if not isinstance(source, PointCloud):
        source = source.detach().cpu() if hasattr(source, "detach") else source
        turned = getattr(source, "ndim", 0) == 2 and source.shape[0] == 3 and source.shape[1] > 3
        source = PointCloud(source.T if turned else source)
    if len(source) > MOST_POINTS:
        raise PointmendError(f"{len(source):,} points, and the limit is {MOST_POINTS:,}")
    finite = np.isfinite(source.positions).all(axis=1)
    if has_faces(source) and finite.all():
        sampled = visible_surface(
            source, max(MESH_POINTS, min(len(source), 64 * MESH_POINTS)), np.random.default_rng(0)
        )
        return sampled, 0
    cloud = source if finite.all() else source[finite]
    if len(cloud) < FEWEST_POINTS:
        raise PointmendError(f"only {len(cloud)} finite points; restoring needs at least {FEWEST_POINTS}")
    return cloud, len(source) - len(cloud) + int(source.metadata.get("non_finite", 0))


def _support(positions: np.ndarray, frame: Frame, near: np.ndarray) -> np.ndarray:
    """Up to `MOST_SUPPORT` points, as if picked at random."""
    luck = np.concatenate([scramble(frame.enter(part)) for part in chunks(positions)])
    lucky = np.unique(luck[near])[:MOST_SUPPORT]
    rows = np.flatnonzero(near & (luck <= lucky[-1]))
    points = frame.enter(positions[rows])
    along = points @ _SKEW[0]
    by_cell = np.lexsort((along, luck[rows]))
    firsts = by_cell[np.diff(luck[rows][by_cell], prepend=-1) > 0]
    points = points[firsts[np.argsort(along[firsts])]]
    # Scans on a grid are full of equal distances, which rounding would settle. A slight ripple settles them for good.
    return points + 1e-4 * np.sin(points @ (300 * _SKEW.T) + 1)
