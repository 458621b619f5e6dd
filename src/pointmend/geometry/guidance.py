"""A guide as features over a surface, and the displacement that forms them.

Each connected piece of the guide is one feature, with a frame of its own. So neither the pose nor the size of the
whole surface has a say in it, and a small boss on a large panel is formed like any other.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pointmend.geometry.axes import principal_axes
from pointmend.geometry.frame import Frame
from pointmend.geometry.strays import linked
from pointmend.ops.arrays import farthest_points, nearest_neighbors

# Numbers of points.
ANCHORS, MOST_ANCHORS = 256, 1024
LINKED, UNDER, PLANE_POINTS = 4096, 1024, 16
# In a feature's unit.
REACH = 2.5  # nothing moves that is farther than this from the surface under the guide
FINEST_GAP, FINE_GAP, WIDEST_GAP = 0.03, 0.12, 0.7  # between anchors
ROUGH = 4.0  # a guide lies on the surface if it is within this many times the surface's own scatter
SHALLOWEST = 1e-4  # or within this share of the surface's size

Displace = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From a feature's anchors and (Q, 3) places in its frame to (Q, 4): each one's move, and its share of a full move."""


@dataclass(frozen=True)
class Feature:
    """What one piece of a guide asks for.

    Attributes:
        frame: Its unit is about the width of the feature's flanks.
        anchors: (A, 10) in that frame, for an even sample of the piece: the foot on the surface, the offset from there
            to the guide, the surface's normal of either sign, and the gap to other anchors. Padding has a gap of 0.
    """

    frame: Frame
    anchors: np.ndarray

    @classmethod
    def of(cls, piece: np.ndarray, surface: np.ndarray, most: int = MOST_ANCHORS) -> "Feature":
        """For the (G, 3) points of a piece, and (S, 3) points of the surface in random order."""
        even = piece[farthest_points(piece, min(len(piece), ANCHORS))]
        heights = nearest_neighbors(even, surface, 1)[1][:, 0]
        scale = _unit(even, heights)
        if len(piece) > ANCHORS < most and np.median(_gaps(even)) > FINE_GAP * scale:
            even = piece[farthest_points(piece, min(len(piece), most))]
        # A plane through few points of a dense scan would follow its noise.
        near = nearest_neighbors(surface, even[:ANCHORS], 1)[1][:, 0] < heights.max() + scale
        under = surface[near][:UNDER] if near.sum() >= 4 * PLANE_POINTS else surface
        offsets, normals, _ = _offsets(even, under)
        feet, gaps = even - offsets, _gaps(even)
        scale = max(_unit(even, np.linalg.norm(offsets, axis=1)), float(np.median(gaps)) / WIDEST_GAP, 1e-3 * scale)
        frame = Frame(feet.mean(axis=0), scale)
        gaps = (gaps / scale).clip(FINEST_GAP, 2 * WIDEST_GAP)
        return cls(frame, np.column_stack([frame.enter(feet), offsets / scale, normals, gaps]))

    @property
    def depth(self) -> float:
        return self.frame.scale * float(np.linalg.norm(self.anchors[:, 3:6], axis=1).max())

    def within(self, points: np.ndarray, reach: float = REACH) -> np.ndarray:
        """The rows of the (N, 3) points that are within `reach` of its feet."""
        feet, points = self.anchors[:, :3], self.frame.enter(points)
        rows = np.flatnonzero(((points > feet.min(axis=0) - reach) & (points < feet.max(axis=0) + reach)).all(axis=1))
        return rows[nearest_neighbors(points[rows], feet, 1)[1][:, 0] < reach] if len(rows) else rows


def guide_pieces(guide: np.ndarray, surface: np.ndarray) -> list[np.ndarray]:
    """The connected pieces of a (G, 3) guide, as far as it stands off the (S, 3) points of a surface."""
    offsets, _, scatter = _offsets(guide, surface)
    heights = np.minimum(np.linalg.norm(offsets, axis=1), nearest_neighbors(guide, surface, 1)[1][:, 0])
    off = heights > np.maximum(ROUGH * scatter, SHALLOWEST * np.linalg.norm(np.ptp(surface, axis=0)))
    if not off.any():
        return []
    guide, heights = guide[off], heights[off]
    rows = farthest_points(guide, min(len(guide), LINKED))
    nearest, gaps = nearest_neighbors(guide[rows], guide[rows], 13)
    labels = linked(nearest, gaps <= np.maximum(3 * gaps[:, 2], heights[rows])[:, None])
    labels = labels[nearest_neighbors(guide, guide[rows], 1)[0][:, 0]]
    return [guide[labels == label] for label in range(labels.max() + 1)]


def displacement(features: Sequence[Feature], displace: Displace, points: np.ndarray) -> np.ndarray:
    """The (N, 3) moves of (N, 3) points. They follow from a point's place alone, and are exactly 0 beyond the flanks.

    Where features meet, each counts by the odds of its share, so one's flank leaves the other's plateau alone.
    """
    moves, odds = np.zeros(points.shape), np.ones(len(points))
    for feature in features:
        if len(rows := feature.within(points)):
            own = displace(feature.anchors, feature.frame.enter(points[rows])).astype(np.float64)
            rest = 1.001 - own[:, 3]
            moves[rows] += own[:, :3] * (feature.frame.scale / rest)[:, None]
            odds[rows] += 1.001 / rest - 1
    return moves * (1.001 / odds)[:, None]


def _offsets(points: np.ndarray, surface: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For (N, 3) points, the nearest patch's plane: their offsets from it, its normal and the scatter about it."""
    nearest = nearest_neighbors(points, surface, PLANE_POINTS)[0]
    variances, axes = principal_axes(surface, nearest)
    normals = axes[:, 2]
    heights = np.einsum("ni,ni->n", points - surface[nearest].mean(axis=1), normals)
    return heights[:, None] * normals, normals, np.sqrt(variances[:, 2])


def _gaps(points: np.ndarray) -> np.ndarray:
    return nearest_neighbors(points, points, 5)[1][:, -1]


def _unit(piece: np.ndarray, heights: np.ndarray) -> float:
    """The geometric mean of a piece's depth and its half width, and at least its depth."""
    depth = float(np.sqrt(np.square(heights).mean()))
    return float(np.sqrt(depth * max(depth, np.sqrt(3 * principal_axes(piece)[0][1]))))
