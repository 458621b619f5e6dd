"""New points between the points of a sparse surface."""

from dataclasses import dataclass

import numpy as np

from pointmend.geometry.axes import principal_axes
from pointmend.geometry.surface import unit
from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.scan import chunks

NEIGHBORS = 8
WIDEST = np.radians(135)  # a wider gap between neighbours is the surface's border
STEEPEST = 0.45  # sine of the angle by which a neighbour may leave the tangent plane
REACH = 0.7  # how far towards its neighbours a point's children go
SEQUENCE = np.array([0.6180339887, 0.7548776662, 0.5698402910])  # steps that spread evenly modulo 1


@dataclass(frozen=True)
class Fans:
    """For each point, triangles to its neighbours. New points stay on them, so edges and thin parts do not swell."""

    points: np.ndarray  # (P, 3)
    normals: np.ndarray  # (P, 3)
    spokes: np.ndarray  # (P, k, 2, 3): each triangle's two edges from the point
    shares: np.ndarray  # (P, k): the triangles' cumulative share of the fan
    areas: np.ndarray  # (P,): the surface that each point stands for

    @classmethod
    def of(cls, points: np.ndarray, normals: np.ndarray | None = None, around: np.ndarray | None = None) -> "Fans":
        """Fans on the points, which may also reach to the points `around` them."""
        everything = points if around is None else np.concatenate([points, around])
        nearest, lengths = nearest_neighbors(points, everything, NEIGHBORS + 1)
        edges, lengths = everything[nearest[:, 1:]] - points[:, None], lengths[:, 1:]
        if normals is None:
            normals = principal_axes(everything[nearest])[1][:, 2]
        across = unit(np.cross(normals, edges[:, -1] + 1e-9))
        plane = np.stack([np.cross(across, normals), across, normals], axis=2)
        x, y, height = (edges @ plane).transpose(2, 0, 1)
        usual = np.median(lengths[:, -1])
        flat = (np.abs(height) <= STEEPEST * lengths) & (lengths < 3 * usual)

        # Sort the flat neighbours by angle, and join each to the next.
        angles = np.where(flat, np.arctan2(y + 1e-3 * x, x - 1e-3 * y), np.inf)
        order = angles.argsort(axis=1)
        slots, counts = np.arange(NEIGHBORS), np.maximum(flat.sum(axis=1, keepdims=True), 1)
        rows = np.arange(len(points))[:, None]
        first, second = order[rows, slots % counts], order[rows, (slots + 1) % counts]
        angles[~flat] = 0
        wedges = (angles[rows, second] - angles[rows, first]) % (2 * np.pi)
        second = np.where(wedges < WIDEST, second, first)
        spokes = np.stack([edges[rows, first], edges[rows, second]], axis=2)
        sizes = lengths[rows, first] * lengths[rows, second] * (np.sin(wedges) * (wedges < WIDEST) + 0.02)
        shares = np.cumsum(sizes * (slots < counts) + 1e-30, axis=1)
        areas = np.pi * np.minimum(lengths[:, -3:].mean(axis=1), 3 * usual) ** 2 / (NEIGHBORS - 1)
        return cls(points, normals, spokes, shares / shares[:, -1:], areas * np.where(flat.any(axis=1), 1, 0.05))

    def children(self, counts: np.ndarray, luck: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The given number of new points for each point, and each one's parent."""
        parents = np.repeat(np.arange(len(counts)), counts)
        ranks = np.arange(len(parents)) - np.repeat(np.cumsum(counts) - counts, counts)
        parts = [np.empty((0, 3))]
        for parent, rank in zip(chunks(parents), chunks(ranks), strict=True):
            turn, out, side = ((rank + 977 * luck[parent])[:, None] * SEQUENCE % 1).T
            triangle = (turn[:, None] > self.shares[parent]).sum(axis=1)
            weights = REACH * np.sqrt(0.05 + 0.95 * out)[:, None] * np.stack([side, 1 - side], axis=1)
            parts.append(self.points[parent] + np.einsum("ne,nei->ni", weights, self.spokes[parent, triangle]))
        return np.concatenate(parts), parents


def apportion(weights: np.ndarray, total: int, luck: np.ndarray) -> np.ndarray:
    """Whole numbers that add up to `total`, in proportion to the weights. `luck`, in 0 to 1, rounds each."""
    counts = np.zeros(len(weights), np.int64)
    if total <= 0:
        return counts
    weights = weights + 1e-12
    low, high = 0.0, (total + len(weights)) / weights.sum()
    for _ in range(48):
        middle = (low + high) / 2
        low, high = (middle, high) if np.floor(weights * middle + luck).sum() <= total else (low, middle)
    exact = weights * low + luck
    counts += np.floor(exact).astype(np.int64)
    counts[np.argsort(counts - exact)[: total - counts.sum()]] += 1
    return counts
