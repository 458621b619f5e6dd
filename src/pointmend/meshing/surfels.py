"""A dense scan as one denoised disc in each cell that it passes through. Lengths are in cells unless said otherwise."""

from typing import NamedTuple

import numpy as np

from pointmend.geometry.axes import principal_axes
from pointmend.geometry.surface import unit
from pointmend.meshing.measures import dots, lengths
from pointmend.meshing.topology import sum_by
from pointmend.ops.arrays import nearest_neighbors

MOST_PROBED = 1 << 20
PROBE_NEIGHBORS = 24
FLAT_VARIANCE = 0.07  # a neighbourhood shows a surface if its least variance is below this share of its middle one
SURFEL_NEIGHBORS = 12
SLAB_NEIGHBORS = 36
SPARSEST = 5.0  # the radius of a neighbourhood beyond which it is no surface at this resolution
SURFELS_AT_ONCE = 1 << 15


class Surfels(NamedTuple):
    points: np.ndarray  # (S, 3)
    normals: np.ndarray  # (S, 3)
    radii: np.ndarray  # (S,): discs of this size cover the surface, and overhang its edges little
    weights: np.ndarray  # (S,)
    on_rim: np.ndarray  # (S,) bool: the scan ends here

    def pick(self, rows: np.ndarray) -> "Surfels":
        return Surfels(*(values[rows] for values in self))


def joined(*parts: Surfels) -> Surfels:
    return Surfels(*map(np.concatenate, zip(*parts, strict=True)))


def resolution(points: np.ndarray) -> tuple[float, float]:
    """The side of the smallest cell in which (N, 3) points show a surface, and their noise, both in their own units.

    The cloud is thinned until the usual neighbourhood is flat, so that noise leads to larger cells.
    """
    sample = points[np.random.default_rng(0).choice(len(points), min(len(points), MOST_PROBED), replace=False)]
    while len(sample) > 20 * PROBE_NEIGHBORS:
        nearest, gaps = nearest_neighbors(sample[:2000], sample, PROBE_NEIGHBORS)
        variances = principal_axes(sample[nearest])[0]
        if np.mean(variances[:, 2] < FLAT_VARIANCE * variances[:, 1]) > 0.4:
            return 0.6 * float(np.median(gaps[:, -1])), float(np.sqrt(np.quantile(variances[:, 2], 0.4)))
        sample = sample[: len(sample) // 2]
    return np.inf, np.inf


def surfels(
    places: np.ndarray, normals: np.ndarray | None, shape: tuple[int, ...], noise: float
) -> tuple[Surfels, np.ndarray]:
    """The discs of (N, 3) places on a lattice, without strays; and the rows (S, K) of each one's neighbours.

    Normals come from the neighbours, with any sign. Given ones replace them if the two agree on the whole.
    """
    cells = np.ravel_multi_index(tuple(places.astype(np.int32).T), shape)
    cells, counts = np.unique(cells, return_inverse=True, return_counts=True)[1:]
    points = sum_by(cells, places, len(counts)) / counts[:, None]
    weights = np.minimum(counts / np.median(counts), 1.5)
    nearest, gaps = nearest_neighbors(points, points, SURFEL_NEIGHBORS)
    facing, offsets, variances = _planes(points, points, weights, nearest)
    heights = dots(offsets, facing)
    points += facing * heights.clip(-3 * noise, 3 * noise)[:, None]

    strut = (variances[:, 1] < 0.1 * variances[:, 0]) & (gaps[:, -1] < 2 * SPARSEST)
    astray = (np.abs(heights) > 0.6) | (gaps[:, 3] > np.maximum(2 * np.median(gaps[nearest, 3], axis=1), 1.8))
    kept = ((gaps[:, -1] < SPARSEST) | strut) & ~(astray & (counts <= max(2, 0.15 * np.median(counts))))
    kept &= kept[nearest].mean(axis=1) > 0.5
    flatness = np.clip(1.5 - 6 * variances[:, 2] / (variances[:, 1] + 1e-12), 0, 1) * ~strut
    aside = lengths(offsets - heights[:, None] * facing)
    radii = np.maximum(flatness * (0.75 * gaps[:, -1] - aside), 0.5 * gaps[:, 2]).clip(0.4, 3)
    if normals is not None:
        given = sum_by(cells, np.nan_to_num(normals, posinf=0, neginf=0), len(counts)) / counts[:, None]
        # Normals cancel in a cell that holds both sides of a sheet.
        sound, agreement = lengths(given) > 0.7 * np.median(lengths(given)), np.abs(dots(unit(given), facing))
        if np.median(agreement) > 0.97:
            facing[sound] = unit(given[sound])
    renumbered = np.cumsum(kept) - 1
    nearest = np.where(kept[nearest], renumbered[nearest], renumbered[:, None])[kept]
    return Surfels(points, facing, radii, weights, aside > 0.25 * gaps[:, -1]).pick(kept), nearest


def slabs(discs: Surfels, thin: np.ndarray) -> tuple[Surfels, np.ndarray]:
    """The `thin` (S,) surfels moved to the middle of their sheet, whose two sides blur; and half its thickness."""
    own = discs.pick(thin)
    if not thin.any():
        return own, np.zeros(0)
    nearest, gaps = nearest_neighbors(own.points, discs.points, SLAB_NEIGHBORS)
    facing, offsets, variances = _planes(own.points, discs.points, discs.weights, nearest)
    heights, flat = dots(offsets, facing), variances[:, 1] > np.maximum(1.5 * variances[:, 2], 0.15 * variances[:, 0])
    radii = (0.6 * gaps[:, -1] - 1.2 * lengths(offsets - heights[:, None] * facing)).clip(0.5, 2.5)
    own = own._replace(
        points=own.points + facing * (flat * heights)[:, None], normals=facing, radii=np.where(flat, radii, 0.6)
    )
    return own, flat * np.sqrt(variances[:, 2])


def _planes(centres: np.ndarray, points: np.ndarray, weights: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """(3, C, 3): the normal of each centre's (C, K) neighbours, the way to their mean, and their variances."""
    facing, offsets, variances = planes = np.empty((3, len(centres), 3))
    for start in range(0, len(centres), SURFELS_AT_ONCE):
        rows = slice(start, start + SURFELS_AT_ONCE)
        around, shares = points[nearest[rows]] - centres[rows, None], weights[nearest[rows]]
        shares /= shares.mean(axis=1, keepdims=True)
        offsets[rows] = np.einsum("nk,nki->ni", shares, around) / nearest.shape[1]
        variances[rows], axes = principal_axes((around - offsets[rows, None]) * np.sqrt(shares)[..., None])
        facing[rows] = axes[:, 2]
    return planes
