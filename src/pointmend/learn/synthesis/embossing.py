"""Samples for the displacer: places around one feature, in its frame, each with where it should move to.

Their labels are the feature's `anchors`, and the target's `normals`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pointmend.errors import PointmendError
from pointmend.geometry.axes import principal_axes
from pointmend.geometry.guidance import ANCHORS, PLANE_POINTS, Feature, guide_pieces
from pointmend.geometry.surface import unit
from pointmend.learn.synthesis.generators.sheets import Sheet
from pointmend.learn.synthesis.pair import Pair, PairSource
from pointmend.ops.arrays import nearest_neighbors

PLACES = 192
SHOWN = 1.9  # in a feature's unit: places are drawn this far around its feet
ATTEMPTS = 20
STEP = 1e-3  # of finite differences on a sheet


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    """Log-uniform."""
    return float(low * (high / low) ** rng.random())


class Outline(NamedTuple):
    """A plateau among a sheet's places: the union of K rectangles with rounded corners."""

    centres: np.ndarray  # (K, 2)
    angles: np.ndarray  # (K,)
    halves: np.ndarray  # (K, 2), the length first
    rounding: float

    @classmethod
    def pad(cls, narrow: float, rng: np.random.Generator) -> "Outline":
        """A boss, a slot or a pad; or two that make an L, a T or a cross."""
        count = 2 if rng.random() < 0.15 else 1
        lengths = narrow * np.array([_between(rng, 1, 5) if rng.random() < 0.5 else 1 for _ in range(count)])
        centres = rng.uniform(-0.7, 0.7, (count, 2)) * lengths[:, None] * np.arange(count)[:, None]
        rounding = narrow * min(rng.uniform(0.1, 1.3), 1)
        return cls(centres, rng.uniform(0, np.pi, count), np.column_stack([lengths, [narrow] * count]), rounding)

    @classmethod
    def bead(cls, narrow: float, length: float, rng: np.random.Generator) -> "Outline":
        """A stroke that runs straight, turns corners, or closes to a ring."""
        count = int(rng.integers(1, 9))
        turns = np.full(count, 2 * np.pi / max(count, 4)) if rng.random() < 0.3 else rng.normal(0, 0.6, count)
        angles = np.cumsum(turns)
        steps = length / count * np.column_stack([np.cos(angles), np.sin(angles)])
        centres = np.cumsum(steps, axis=0) - steps / 2
        halves = np.tile([length / count / 2 + narrow, narrow], (count, 1))
        return cls(centres - centres.mean(axis=0), angles, halves, narrow)

    @property
    def axes(self) -> np.ndarray:
        cosines, sines = np.cos(self.angles), np.sin(self.angles)
        return np.stack([cosines, sines, -sines, cosines], axis=1).reshape(-1, 2, 2)

    def distances(self, places: np.ndarray) -> np.ndarray:
        """(N,) for (N, 2) places; 0 or less on the plateau."""
        local = np.abs((places - self.centres[:, None]) @ self.axes.transpose(0, 2, 1))
        beyond = np.maximum(local - (self.halves - self.rounding)[:, None], 0)
        return np.hypot(beyond[..., 0], beyond[..., 1]).min(axis=0) - self.rounding

    def sample(self, count: int, rng: np.random.Generator, margin: float = 0.0) -> np.ndarray:
        """(count, 2) places in the rectangles, with their corners and a margin."""
        which = rng.integers(len(self.angles), size=count)
        local = rng.uniform(-1, 1, (count, 2)) * (self.halves[which] + margin)
        return self.centres[which] + np.einsum("ni,nij->nj", local, self.axes[which])


@dataclass(frozen=True)
class EmbossedSheets:
    """A `PairSource` that makes every sample anew: a curved sheet in any pose, scanned with a guide to one feature."""

    count: int

    def __len__(self) -> int:
        return self.count

    def pair(self, index: int, rng: np.random.Generator) -> Pair:
        while (pair := _embossed(rng)) is None:
            continue
        return pair


def _embossed(rng: np.random.Generator) -> Pair | None:
    """Lengths are in the feature's depth. None if the draw is no embossment, as when its plateau cuts the sheet."""
    kind = rng.random()
    narrow = _between(rng, 0.45, 2.8) if kind < 0.55 else _between(rng, 0.3, 40) if kind < 0.75 else 0.0
    if narrow:
        outline = Outline.pad(narrow, rng)
    else:
        narrow = _between(rng, 0.02, 2)
        outline = Outline.bead(narrow, max(narrow, 0.7) * _between(rng, 1, 25), rng)
    flank = 0.92 * np.sqrt(max(narrow, 0.8)) * rng.lognormal(0, 0.07)
    outline = outline._replace(rounding=min(outline.rounding, max(2 * flank, narrow * (rng.random() < 0.3))))
    extent = float(np.abs(outline.centres).max() + outline.halves.max() + flank)

    curvature = _between(rng, 0.02, 0.7) / extent * (rng.random() < 0.9)
    bend, waves = rng.normal(0, 0.4 * curvature, (2, 2)), rng.normal(0, 0.7 / extent, (3, 2))
    heights = rng.uniform(0, 0.4 * curvature * extent**2, 3) * (rng.random() < 0.7)
    sheet = Sheet(np.full(2, extent), (bend + bend.T) / 2, waves, heights, rng.uniform(0, 2 * np.pi, 3))
    slope = rng.normal(0, 0.25 / extent, 2) * (rng.random() < 0.25)

    # A guide is the plateau or a simplified cue for it: with sharp corners, and flat over a curved sheet.
    covered = outline.sample(int(_between(rng, 12, 300)) if rng.random() < 0.15 else 1200, rng)
    if kind >= 0.75 or rng.random() < 0.35:
        covered = covered[outline.distances(covered) <= 0]
    if len(covered) < 4:
        return None
    guide, plane = sheet.at(covered, 1 + covered @ slope), None
    if kind < 0.75 and rng.random() < 0.75:
        # It is the plateau's best plane, or one that touches the plateau's middle.
        normal = principal_axes(guide)[1][2]
        height = (guide if rng.random() < 0.3 else sheet.at(outline.centres, 1 + outline.centres @ slope)) @ normal
        misses = guide @ normal - height.mean()
        if np.abs(misses).max() > 0.7:
            return None
        if np.abs(misses).max() > 0.3 or rng.random() < 0.25:
            plane = np.append(normal, height.mean())
        guide = guide - misses[:, None] * normal

    def target(places: np.ndarray) -> np.ndarray:
        rise, depths = np.clip(1 - outline.distances(places) / flank, 0, 1), 1 + places @ slope
        base = sheet.at(places)
        normals = sheet.at(places, 1.0) - base
        if plane is not None:
            depths = (plane[3] - base @ plane[:3]) / (normals @ plane[:3])
        return base + (depths.clip(0, 3) * rise * rise * (3 - 2 * rise))[:, None] * normals

    scanned = outline.sample(int(_between(rng, 120, 1000)), rng, 1.5 * flank + 1)
    if rng.random() < 0.15:  # a hole
        scanned = scanned[np.linalg.norm(scanned - scanned[0], axis=1) > rng.uniform(0.3, 1.2) * flank]
    if len(scanned) < 4 * PLANE_POINTS:
        return None
    pose = Rotation.from_quat(rng.normal(size=4)).as_matrix() * rng.choice([-1, 1])
    scan, guide = (
        cloud @ pose + rng.normal(0, _between(rng, 0.003, 0.04) * (rng.random() < 0.25), cloud.shape)
        for cloud in (sheet.at(scanned), guide)
    )
    feature = Feature.of(guide, scan, ANCHORS)

    margins = (0.6 * flank, 1.1 * flank, SHOWN * feature.frame.scale)
    places = np.concatenate([outline.sample(PLACES // 3, rng, margin) for margin in margins])
    moved, *beside = np.split(target(np.concatenate(places + STEP * np.eye(3, 2, -1)[:, None])) @ pose, 3)
    normals = unit(np.cross(*(points - moved for points in beside)))
    return _pair(feature, sheet.at(places) @ pose, moved, normals)


@dataclass(frozen=True)
class EmbossedTriples:
    """One feature of each source, guide and target. A place belongs where the target lies over it."""

    triples: PairSource

    def __len__(self) -> int:
        return len(self.triples)

    def pair(self, index: int, rng: np.random.Generator) -> Pair:
        for attempt in range(ATTEMPTS):  # a triple may ask for nothing
            triple = self.triples.pair((index + attempt) % len(self), rng)
            assert triple.guide is not None
            clouds = triple.degraded, triple.guide, triple.target
            scan, guide, target = (rng.permutation(np.unique(cloud, axis=0)).astype(np.float64) for cloud in clouds)
            if not (pieces := guide_pieces(guide, scan)):
                continue
            sizes = np.array([len(piece) for piece in pieces])
            feature = Feature.of(piece := pieces[rng.choice(len(pieces), p=sizes / sizes.sum())], scan, ANCHORS)
            places = scan[feature.within(scan, SHOWN)]
            if len(places) and len(pieces) > 1:  # those that are nearer to another piece are on its flanks
                own, nearest = (nearest_neighbors(places, cue, 1)[1][:, 0] for cue in (piece, np.concatenate(pieces)))
                places = places[own <= nearest]
            if len(places):
                places = np.resize(places, (PLACES, 3))
                return _pair(feature, places, *_over(feature, places, target))
        raise PointmendError("the guides lie on their sources or far beside them, so they ask for no change")


def _over(feature: Feature, places: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of the (Q, 3) places, the target's point that is nearest to the way up to the guide, and its normal."""
    ways = feature.anchors[nearest_neighbors(feature.frame.enter(places), feature.anchors[:, :3], 1)[0][:, 0], 3:6]
    stops = places[:, None] + feature.frame.scale * ways[:, None] * np.linspace(-0.1, 1.2, 14)[:, None]
    rows, gaps = (found.reshape(len(places), -1) for found in nearest_neighbors(stops.reshape(-1, 3), target, 1))
    moved = target[rows[np.arange(len(places)), gaps.argmin(axis=1)]]
    return moved, principal_axes(target, nearest_neighbors(moved, target, 8)[0])[1][:, 2]


def _pair(feature: Feature, places: np.ndarray, moved: np.ndarray, normals: np.ndarray) -> Pair:
    anchors = np.resize(feature.anchors, (ANCHORS, feature.anchors.shape[1]))
    anchors[len(feature.anchors) :, -1] = 0
    return Pair(feature.frame.enter(places), feature.frame.enter(moved), None, {"anchors": anchors, "normals": normals})
