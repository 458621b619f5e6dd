"""The displacement that a guide asks of a scan, in the scan's working coordinates."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pointmend.cloud import Mesh, PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.closest import closest_on
from pointmend.geometry.gaps import across_holes
from pointmend.geometry.guidance import Feature, displacement, guide_pieces
from pointmend.geometry.surface import BLENDED, face_normals, has_faces, sample_surface, unit
from pointmend.meshing.edits import split_edges
from pointmend.meshing.measures import lengths
from pointmend.meshing.topology import edge_keys, first_equal, pair_up
from pointmend.model.interface import Model
from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.scan import FARTHEST, Scan, as_cloud, chunks, spatial_hash

SURFACE_POINTS, GUIDE_POINTS = 65536, 16384
LONELY = 2.0  # a point is an outlier if its neighbours are this many times as far as theirs are
# In working coordinates.
DEEPEST = 1.0  # most of a guide lies nearer than this to its scan
SPARSEST = 0.25  # and has four more points within this
# In a feature's unit.
STEP = 0.02  # of finite differences
FLANK = 1.6  # triangles that come this near to its feet have to show it
COARSE, FINE = 1.5, 0.25  # if one of those has a longer side than the first, all are split down to the second


@dataclass(frozen=True)
class Forming:
    """A guide's features over a scan.

    Attributes:
        surface: (S, 3) points of the scan and across its holes, in random order and without outliers.
        density: How many of the scan's points each of those stands for.
        patches: (M, 3) points across the holes, as dense as the scan.
    """

    model: Model
    scan: Scan
    features: list[Feature]
    surface: np.ndarray
    density: float
    patches: np.ndarray

    @classmethod
    def of(cls, model: Model, scan: Scan, guide: PointCloud) -> "Forming":
        rng, points = np.random.default_rng(0), _some(scan.cloud.positions, scan, SURFACE_POINTS)
        density = max(len(scan.cloud) / SURFACE_POINTS, 1)
        nearest, gaps = nearest_neighbors(points, points, 9)
        points = points[gaps[:, -1] <= LONELY * np.median(gaps[nearest, -1], axis=1)]
        patches = across_holes(points, density, rng)
        surface = rng.permutation(np.concatenate([points, patches[: round(len(patches) / density)]]))
        cue = _some(_points_on(guide, rng), scan, GUIDE_POINTS)
        if not len(cue) or np.median(nearest_neighbors(cue[:512], surface, 1)[1]) > DEEPEST:
            raise PointmendError("the guide lies far from the scan; both must be in the same coordinates and units")
        if np.median(nearest_neighbors(cue[:512], cue, 5)[1][:, -1]) > SPARSEST:
            raise PointmendError("the guide's points are too far apart to show its shape; give more, or a mesh")
        features = [Feature.of(piece, surface) for piece in guide_pieces(cue, surface)]
        return cls(model, scan, features, surface, density, patches)

    @cached_property
    def surface_moves(self) -> np.ndarray:
        return self.moves(self.surface)

    def moves(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) for (N, 3) points."""
        return np.concatenate(
            [points[:0], *map(partial(displacement, self.features, self.model.displace), chunks(points))]
        )

    def turned(self, points: np.ndarray, moves: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """The (N, 3) normals after the points' moves, each lengthened by the stretch of the surface there."""
        step = STEP * min((feature.frame.scale for feature in self.features), default=1.0)
        first = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
        tangents = first, np.cross(unit(normals), first)
        first, second = (along + (self.moves(points + step * along) - moves) / step for along in tangents)
        return np.cross(first, second)

    def refined(self, mesh: Mesh) -> Mesh:
        """The same surface, with the triangles split that are too large to show a feature. New vertices come last."""
        features, longest = self.features, COARSE
        while features:
            triangles = self.scan.frame.enter(mesh.positions)[mesh.faces]
            sides = lengths(triangles - np.roll(triangles, -1, axis=1))
            bounds = np.vstack([sides.max(axis=1), triangles.min(axis=1).T, triangles.max(axis=1).T])
            found = [(feature, _too_large(feature, triangles, bounds, longest)) for feature in features]
            marked = np.zeros(mesh.faces.shape, bool)
            for feature, rows in found:
                marked[rows] |= sides[rows] > longest * feature.frame.scale
            features, longest = [feature for feature, rows in found if len(rows)], FINE
            mesh = _split(mesh, marked.ravel()) if features else mesh
        return mesh


def _points_on(guide: PointCloud, rng: np.random.Generator) -> np.ndarray:
    finite = np.isfinite((guide := as_cloud(guide)).positions).all(axis=1)
    if not finite.any():
        raise PointmendError("the guide has no finite points")
    if has_faces(guide) and finite.all() and face_normals(guide.positions, guide.faces).any():
        return sample_surface(guide, GUIDE_POINTS, rng).positions
    return guide.positions[finite]


def _some(positions: np.ndarray, scan: Scan, most: int) -> np.ndarray:
    """Distinct points near the scan, in working coordinates and in an order that follows from their places."""
    keys = []
    for points in map(scan.frame.enter, chunks(positions)):
        keys.append(np.where(np.abs(points).max(axis=1) < FARTHEST, spatial_hash(64 * points), np.inf))
    distinct, rows = np.unique(np.concatenate(keys), return_index=True)
    return scan.frame.enter(positions[rows[np.isfinite(distinct)][:most]])


def _too_large(feature: Feature, triangles: np.ndarray, bounds: np.ndarray, longest: float) -> np.ndarray:
    """The rows of the (F, 3, 3) triangles that have to show the feature and have a longer side than this.

    `bounds` is (7, F): their longest sides, and the low and the high corners of their boxes.
    """
    feet, scale = feature.frame.leave(feature.anchors[:, :3]), feature.frame.scale
    low, high, reach = feet.min(axis=0)[:, None], feet.max(axis=0)[:, None], FLANK * scale
    boxed = ((bounds[1:4] < high + reach) & (bounds[4:] > low - reach)).all(axis=0)
    if not len(rows := np.flatnonzero(boxed & (bounds[0] > longest * scale))):
        return rows
    gaps = nearest_neighbors(triangles[rows, 0], feet, 1)[1][:, 0]
    near, unsure = gaps < reach, np.flatnonzero((gaps >= reach) & (gaps < reach + bounds[0, rows]))
    for part in np.array_split(unsure, len(unsure) // 1024 + 1):
        near[part] = closest_on(triangles[rows[part], None], feet[None, :64])[1].min(axis=1) < reach
    return rows[near]


def _split(mesh: Mesh, marked: np.ndarray) -> Mesh:
    """Both sides of a seam are split alike, though they share no vertices."""
    keys = edge_keys(first_equal(mesh.positions)[mesh.faces])
    positions, faces, ends = split_edges(
        mesh.positions, mesh.faces, pair_up(mesh.faces)[0], np.isin(keys, keys[marked])
    )
    positions[len(mesh) :] = mesh.positions[ends].mean(axis=1)  # to the last bit from either end
    attributes = {}
    for name, values in mesh.attributes.items():
        added = values[ends[:, 0]]
        if name in (*BLENDED, "normal"):
            means = values[ends].mean(axis=1)
            added = (means if values.dtype.kind == "f" else means.round()).astype(values.dtype)
        attributes[name] = np.concatenate([values, added])
    return replace(mesh, positions=positions, faces=faces, attributes=attributes)
