"""A user's cloud, checked and brought to a size and a scale that the later steps can work at.

Nothing here may depend on row order, units or position. So points are picked by a hash of where they lie, never by row
number or by a random generator, and what the later steps see is rounded to a fine grid.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.axes import principal_axes
from pointmend.geometry.frame import Frame
from pointmend.geometry.surface import has_faces
from pointmend.geometry.visibility import visible_surface
from pointmend.io import MOST_POINTS
from pointmend.io.columns import unit_normals
from pointmend.ops.arrays import nearest_neighbors

FEWEST_POINTS = 50
FEWEST_IN_BOX = 20
MOST_SUPPORT = 8192
SMALL_PART = 32  # points of the support, fewer of which do not show a part's shape
MESH_POINTS = 16384
CELL = 2e-3  # of the typical radius; the support has at most one point in a cell
GRID = 2**14  # steps in the typical radius, to which the support and the hints are rounded
FARTHEST = 12.0  # typical radii; points beyond cannot belong to the object
REPEATED = 0.02  # one point that makes up this share of the rows is how a sensor writes its failures
AREA_NEIGHBORS = 10
FLAT = 0.06  # a neighbourhood lies on a surface if its least variance is below this share of its middle one
UNEVEN = 9.0  # surface is undersampled where a point stands for this many times the median area
CHUNK = 1 << 18

# Directions with irrational slopes, along which no two points of a grid coincide.
_SKEW = np.sqrt([[59, 31, 11], [17, 53, 29], [37, 7, 67]]) * [[1, 1, 1], [-1, 1, -1], [1, -1, -1]] / 10
_PRIMES = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


@dataclass(frozen=True)
class Scan:
    """A cloud with the small sample of it that the networks look at.

    Attributes:
        cloud: The finite points, in the user's coordinates and order.
        frame: Working coordinates, in which nine tenths of the surface lie within 1 of the origin.
        support: (S, 3) in working coordinates, about evenly spread.
        normals: (S, 3) the scan's own at the support, if it has any.
        probes: (P,) rows of `cloud`, as if picked at random.
        areas: (P,) the surface that each probe stands for, on any scale.
        on_surface: (P,) whether it clearly lies on one, as outliers and most points of a noisy scan do not.
        non_finite: How many points were left out of `cloud`.
    """

    cloud: PointCloud
    frame: Frame
    support: np.ndarray
    normals: np.ndarray | None
    probes: np.ndarray
    areas: np.ndarray
    on_surface: np.ndarray
    non_finite: int

    @classmethod
    def of(cls, source: Any, fewest: int = FEWEST_POINTS) -> "Scan":
        cloud, non_finite = _usable(source, fewest)
        valid = ~failures(cloud.positions)
        positions = cloud.positions if valid.all() else cloud.positions[valid]
        frame = _frame_around(positions)
        keys = _keys(positions, frame)
        probes = _lowest(positions, frame, keys, int(np.clip(len(positions) // 8, 2048, 32768)))
        probed = rounded(frame.enter(positions[probes]).clip(-1e6, 1e6))
        areas, on_surface = _areas(probed)
        count = MOST_SUPPORT
        if (weights := _evening_weights(areas, on_surface)) is not None:
            # A close-up has most of the points and little of the surface. Sample by area, and take the size from that.
            nearest = [nearest_neighbors(frame.enter(part).clip(-1e6, 1e6), probed, 1)[0] for part in chunks(positions)]
            odds = weights[np.concatenate(nearest)[:, 0]]
            count = int(np.clip(odds.sum(), fewest, MOST_SUPPORT))  # the whole scan at the sparse part's density
            frame = _frame_around(positions[_lowest(positions, frame, keys / odds, count)])
            keys = _keys(positions, frame) / odds
        far = np.concatenate([np.linalg.norm(frame.enter(part), axis=1) > FARTHEST for part in chunks(positions)])
        rows = _lowest(positions, frame, keys := np.where(far, np.inf, keys), count)
        rows = np.flatnonzero(valid)[np.concatenate([rows, _overlooked(positions, frame, keys, rows)])]
        support, normals = rounded(frame.enter(cloud.positions[rows])), unit_normals(cloud[rows])
        normals = None if has_faces(as_cloud(source)) else normals  # a mesh's follow its winding, which is no evidence
        if len(support) < fewest * 0.9:
            raise PointmendError(f"only {len(support)} distinct points; restoring needs at least {fewest}")
        return cls(cloud, frame, support, normals, np.flatnonzero(valid)[probes], areas, on_surface, non_finite)


def chunks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + CHUNK] for start in range(0, len(rows), CHUNK)]


def rounded(values: np.ndarray) -> np.ndarray:
    """Working coordinates without the last bits, in which the same scan in other units would differ."""
    return np.round(values * GRID) / GRID + 0.0


def spatial_hash(points: np.ndarray) -> np.ndarray:
    """A number in 0 to 1 for each of (N, 3) points in working coordinates. It looks random, and follows the cell."""
    cells = np.floor(points.clip(-1e6, 1e6) @ (_SKEW.T / CELL) + 0.382).astype(np.int64).view(np.uint64)
    mixed = cells @ _PRIMES + _PRIMES[1]
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * _PRIMES[0]
    return (mixed >> np.uint64(11)) / 2.0**53


def as_cloud(source: Any) -> PointCloud:
    """A cloud or mesh as it is, or the cloud of an (N, 3) or (3, N) array or tensor."""
    if not isinstance(source, PointCloud):
        source = source.detach().cpu() if hasattr(source, "detach") else source
        turned = getattr(source, "ndim", 0) == 2 and source.shape[0] == 3 and source.shape[1] > 3
        source = PointCloud(source.T if turned else source)
    if len(source) > MOST_POINTS:
        raise PointmendError(f"{len(source):,} points, and the limit is {MOST_POINTS:,}")
    return source


def _usable(source: Any, fewest: int) -> tuple[PointCloud, int]:
    """The finite points of a cloud, or samples of a mesh; and how many points were not finite."""
    source = as_cloud(source)
    finite = np.isfinite(source.positions).all(axis=1)
    if has_faces(source) and finite.all():
        count = max(MESH_POINTS, min(len(source), 64 * MESH_POINTS))
        return visible_surface(source, count, np.random.default_rng(0)), 0
    cloud = source if finite.all() else source[finite]
    if len(cloud) < fewest:
        raise PointmendError(f"only {len(cloud)} finite points; restoring needs at least {fewest}")
    return cloud, len(source) - len(cloud) + int(source.metadata.get("non_finite", 0))


def failures(positions: np.ndarray) -> np.ndarray:
    """(N,): the rows of the commonest point, such as 0,0,0, if it is far commoner than any other."""
    points, counts = np.unique(positions[:: len(positions) // 2048 + 1], axis=0, return_counts=True)
    if len(points) == 1 or counts.max() < 4 * np.sort(counts)[-2]:
        return np.zeros(len(positions), bool)
    same = (positions == points[counts.argmax()]).all(axis=1)
    return same & (same.mean() > REPEATED)


def _frame_around(positions: np.ndarray) -> Frame:
    centre = np.array([np.median(column) for column in positions.T])
    radii = np.concatenate([np.linalg.norm(part - centre, axis=1) for part in chunks(positions)])
    if not radii.any():
        raise PointmendError(f"all {len(positions):,} points are identical")
    radii = radii[radii > 0]
    frame = Frame(centre, float(np.quantile(radii[radii <= 1e3 * np.median(radii)], 0.9)))
    if not np.isfinite(frame.scale):
        raise PointmendError("the coordinates are too large to compute with")
    return frame


def _keys(positions: np.ndarray, frame: Frame) -> np.ndarray:
    return np.concatenate([spatial_hash(frame.enter(part)) for part in chunks(positions)])


def _lowest(positions: np.ndarray, frame: Frame, keys: np.ndarray, count: int) -> np.ndarray:
    """A row for each of the `count` lowest finite keys, in an order that follows from where the points lie."""
    rows = np.flatnonzero(keys <= np.unique(keys[np.isfinite(keys)])[:count][-1])
    along = frame.enter(positions[rows]).clip(-1e6, 1e6) @ _SKEW[0]
    by_key = np.lexsort((along, keys[rows]))
    firsts = by_key[np.diff(keys[rows][by_key], prepend=-1) > 0]
    return rows[firsts[np.argsort(along[firsts])]]


def _overlooked(positions: np.ndarray, frame: Frame, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """More rows, on separate parts that the whole scan shows well, but of which the sample `rows` has too few."""
    if len(positions) < 1.2 * len(rows) or len(rows) < MOST_SUPPORT:
        return rows[:0]
    sample = rounded(frame.enter(positions[rows]))
    reach = nearest_neighbors(sample, sample, SMALL_PART)[1][:, -1]
    usual, body = np.median(reach), sample[reach < 1.5 * np.median(reach)]
    gaps = [nearest_neighbors(frame.enter(part).clip(-1e6, 1e6), body, 1)[1][:, 0] for part in chunks(positions)]
    apart = np.setdiff1d(np.flatnonzero((np.concatenate(gaps) > 2 * usual) & np.isfinite(keys)), rows)
    if len(apart) > 8:  # outliers are apart too, but not as dense as the scan
        places = frame.enter(positions[apart])
        apart = apart[nearest_neighbors(places, places, 8)[1][:, -1] < usual * np.sqrt(len(rows) / len(positions))]
    return apart[_lowest(positions[apart], frame, keys[apart], 8 * SMALL_PART)] if len(apart) > 8 else rows[:0]


def _areas(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N,) the area that each point stands for, and whether it is on a surface. Outliers are sparse but not flat."""
    nearest, gaps = nearest_neighbors(points, points, AREA_NEIGHBORS)
    variances = principal_axes(points, nearest)[0]
    flat = (variances[:, 2] < FLAT * variances[:, 1]) & (variances[:, 1] > 0.15 * variances[:, 0])
    on_surface = (flat[nearest].mean(axis=1) > 0.5) & (gaps[:, -1] < 2 * np.median(gaps[nearest, -1], axis=1))
    return gaps[:, -1] ** 2, on_surface


def _evening_weights(areas: np.ndarray, on_surface: np.ndarray) -> np.ndarray | None:
    """(P,) odds in 0 to 1 of sampling near each probe, if most of the surface is much sparser than most points."""
    typical = np.median(areas)
    sparse = on_surface & (areas > UNEVEN * typical)
    if (
        sparse.sum() < 3 * AREA_NEIGHBORS
        or areas[sparse].sum() < 0.7 * areas[on_surface | (areas <= UNEVEN * typical)].sum()
    ):
        return None
    widest = np.median(areas[sparse])
    return (areas / widest).clip(typical / widest, 1)
