"""Making a predicted signed distance field pass through measured points."""

from typing import NamedTuple

import numpy as np

from pointmend.geometry.lattice import Lattice, doubled
from pointmend.geometry.volume import disc_distances
from pointmend.meshing.measures import lengths
from pointmend.ops.arrays import nearest_neighbors
from pointmend.ops.cpu.jit import compiled

DAMPING = 0.1  # the weight of "no correction" against the points', so that a correction fades away from them
MISSED = 2.5  # in cells: fitting to points farther outside would swell into a slab, so they are left to `with_discs`
RIM_NEIGHBORS = 24
RIM_OFFSET = 0.27  # of a neighbourhood's radius. The centroid of half a disc lies at 0.42
FLAT = 0.12  # the same for the neighbours' mean height above a disc's plane
WIDE = 0.6  # and for the span of a disc with neighbours all round


class Discs(NamedTuple):
    """Measured surface as surfels."""

    points: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3), of either sign
    radii: np.ndarray  # (N,): about the distance to a neighbour
    spans: np.ndarray  # (N,): how far each may be drawn. Inside a flat part that is enough to close sampling gaps
    on_rim: np.ndarray  # (N,) bool: its neighbours lie to one side

    @classmethod
    def of(cls, points: np.ndarray, normals: np.ndarray, widest: float = 0.08) -> "Discs":
        nearest, gaps = nearest_neighbors(points, points, min(RIM_NEIGHBORS, len(points)))
        radii, reach = gaps[:, 1:6].mean(axis=1), gaps[:, -1]
        radii = np.minimum(radii, min(1.5 * np.median(radii), widest))
        offsets = points[nearest] - points[:, None]
        heights = np.einsum("nki,ni->nk", offsets, normals)
        aside = lengths(offsets.mean(axis=1) - heights.mean(axis=1)[:, None] * normals) / np.maximum(reach, 1e-12)
        inner = np.clip(1.5 - aside / RIM_OFFSET * 1.25, 0, 1) * (np.abs(heights).mean(axis=1) < FLAT * reach)
        spans = np.maximum(0.7 * radii, WIDE * inner * np.minimum(reach, 1.5 * np.median(reach)))
        return cls(points, normals, radii, spans, aside > RIM_OFFSET)


def fit(lattice: Lattice, distances: np.ndarray, discs: Discs) -> np.ndarray:
    """The field less its locally weighted mean at the points (Shepard's method), first widely and then closely."""
    points = discs.points[lattice.at(distances, discs.points) < MISSED * lattice.cell]
    places = lattice.frame.enter(points)
    spacing = float(np.median(discs.radii)) / lattice.cell
    for step, reach in ((4, 2.0), (2, float(np.clip(spacing, 1.4, 3)))):
        sums = np.zeros((2, *distances[::step, ::step, ::step].shape), np.float32)
        _splat(sums, places / step, lattice.at(distances, points), reach)
        # Each point counts for the surface that it stands for, so that dense and sparse scans fade alike.
        correction = doubled(sums[1] / (sums[0] + DAMPING * min((step * reach / spacing) ** 2 / 4, 8)))
        distances = distances - (doubled(correction) if step == 4 else correction)
    return distances


def with_discs(lattice: Lattice, distances: np.ndarray, discs: Discs) -> np.ndarray:
    """The field, with a valley along the measured surface that it leaves outside, so sheets and struts survive."""
    outside = lattice.at(distances, discs.points) > 0.1 * lattice.cell
    points, normals = lattice.frame.enter(discs.points[outside]), discs.normals[outside] @ lattice.frame.axes.T
    cells = distances / np.float32(lattice.cell)
    disc_distances(cells, np.ones(3), points, normals, np.minimum(discs.spans[outside] / lattice.cell, 5), 1.7)
    return cells * np.float32(lattice.cell)


@compiled(fastmath=True)
def _splat(sums: np.ndarray, places: np.ndarray, values: np.ndarray, reach: float) -> None:
    """Add each point's weight to `sums[0]`, and its weighted value to `sums[1]`, at the nodes within `reach`."""
    for row in range(len(places)):
        x, y, z = places[row]
        for i in range(max(int(x - reach) + 1, 0), min(int(x + reach) + 1, sums.shape[1])):
            for j in range(max(int(y - reach) + 1, 0), min(int(y + reach) + 1, sums.shape[2])):
                for k in range(max(int(z - reach) + 1, 0), min(int(z + reach) + 1, sums.shape[3])):
                    weight = max(1 - ((i - x) ** 2 + (j - y) ** 2 + (k - z) ** 2) / reach**2, 0.0) ** 2
                    sums[0, i, j, k] += weight
                    sums[1, i, j, k] += weight * values[row]
