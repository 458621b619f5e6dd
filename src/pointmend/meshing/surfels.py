"""Measured points as surfels: small discs on the surface, with the noise averaged out and the edges kept."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pointmend.geometry.axes import principal_axes
from pointmend.geometry.lattice import Lattice
from pointmend.meshing.topology import sum_by
from pointmend.ops.arrays import farthest_points, nearest_neighbors
from pointmend.ops.cpu.jit import WIDTH, Floats1, Floats2, Ints2, kernel

if TYPE_CHECKING:
    from pointmend.ops.cpu.lanes import load, maximum, store

NEIGHBORS = 20
MOST_ROUNDS = 12  # of smoothing
RESOLVED = 10.0  # a neighbourhood's radius is at least this many times the points' error
KEPT_NORMAL = 1.1  # how much better a neighbour's must fit to replace a point's own
WIDEST = 0.08  # in working coordinates: the largest disc, however sparse the scan
FEWEST_POOLED, MOST_POOLED = 200, 10_000
MOST_PROBED = 1 << 20
FLAT_VARIANCE = 0.07  # a neighbourhood shows a surface if its least variance is below this share of its middle one
SPARSEST = 6.0  # in cells: the radius of a neighbourhood beyond which it is no surface at that resolution


class Surfels(NamedTuple):
    points: np.ndarray  # (S, 3)
    normals: np.ndarray  # (S, 3), of either sign
    radii: np.ndarray  # (S,): discs of this size close the sampling's gaps, and overhang rims and edges little
    nearest: np.ndarray  # (S, K): the rows of each one's neighbours, itself included
    spacing: np.ndarray  # (S,): about the distance to a neighbour
    quality: np.ndarray  # (S,) from 0 to 1: whether enough neighbours share its plane to fix that

    @classmethod
    def of(cls, points: np.ndarray, normals: np.ndarray | None, noise: float) -> "Surfels":
        """From (N, 3) points, their rough normals if there are any, and the size of the scan's errors.

        Points that lie closer together than their errors allow to resolve are pooled.
        """
        usual = np.median(nearest_neighbors(points[:: len(points) // 256 + 1], points, NEIGHBORS)[1][:, -1])
        count = max(int(len(points) * (usual / max(RESOLVED * noise, 1e-12)) ** 2), FEWEST_POOLED)
        if count < 0.7 * len(points) <= MOST_POOLED:
            pools = nearest_neighbors(points, points[farthest_points(points, count)], 1)[0][:, 0]
            sizes = np.bincount(pools)
            points, normals = sum_by(pools, points, len(sizes))[sizes > 0] / sizes[sizes > 0, None], None
        nearest, gaps = nearest_neighbors(points, points, NEIGHBORS)
        if normals is None:
            normals = principal_axes(points, nearest[:, :12])[1][:, 2]
        reach = np.minimum(gaps[:, -1], 1.5 * np.median(gaps[:, -1])).clip(min=1e-9)
        spacing = gaps[:, 1:6].mean(axis=1)
        spacing = np.minimum(spacing, min(1.5 * np.median(spacing), WIDEST))
        for _ in range(3):
            normals = _best_planes(points, normals, nearest, 1.5 * noise + 0.03 * reach)
        # Each round averages over one neighbourhood, so the rounds add up as a diffusion does.
        roughness = noise / np.median(reach)
        tolerances = 2 * noise + 0.07 * reach, 0.04 + roughness, min(0.2 + 4 * roughness, 1.0)
        for _ in range(int(min(2 + 40 * roughness, MOST_ROUNDS))):
            points, normals, support = _smoothed(points, normals, nearest, *tolerances)
        radii = np.maximum(0.7 * spacing, 0.62 * _surrounded(points, normals, nearest, reach) * reach)
        return cls(points, normals, radii, nearest, spacing, np.clip(5 * support - 0.75, 0, 1))


def resolution(points: np.ndarray) -> tuple[float, float]:
    """The side of the smallest cell in which (N, 3) points show a surface, and their noise, both in their own units.

    The cloud is thinned until the usual neighbourhood is flat, so that noise leads to larger cells. Its rows must be
    in random order.
    """
    sample = points[:MOST_PROBED]
    while len(sample) > 500:
        nearest, gaps = nearest_neighbors(sample[:2000], sample, 24)
        variances = principal_axes(sample, nearest)[0]
        if np.mean(variances[:, 2] < FLAT_VARIANCE * variances[:, 1]) > 0.4:
            return 0.6 * float(np.median(gaps[:, -1])), float(np.sqrt(np.quantile(variances[:, 2], 0.4)))
        sample = sample[: len(sample) // 2]
    return np.inf, np.inf


def cell_means(lattice: Lattice, points: np.ndarray) -> np.ndarray:
    """(S, 3): the mean of the (N, 3) points in each cell, without cells that hold only a few strays."""
    cells = np.ravel_multi_index(tuple(lattice.frame.enter(points).astype(np.int32).T), lattice.shape, mode="clip")
    cells, counts = np.unique(cells, return_inverse=True, return_counts=True)[1:]
    means = sum_by(cells, points, len(counts)) / counts[:, None]
    nearest, gaps = nearest_neighbors(means, means, 6)
    gaps = gaps[:, -1] / lattice.cell
    astray = (gaps > 2 * np.median(gaps[nearest], axis=1)) & (counts <= max(2, 0.15 * np.median(counts)))
    return means[(gaps < SPARSEST) & ~astray]


@kernel(fastmath=True)
def _best_planes(points: Floats2, normals: Floats2, nearest: Ints2, heights: Floats1) -> Floats2:
    """Each point's normal, or a neighbour's that clearly leaves more of the others within its (S,) `heights`.

    A fitted normal is a blend where the neighbourhood reaches around an edge or through a wall. This takes a side.
    """
    count = nearest.shape[1]
    chosen, around = normals.copy(), np.zeros((7, count + WIDTH), np.float32)  # offsets, normals, and their scores
    for i in range(len(points)):
        for slot in range(count):
            j = nearest[i, slot]
            for axis in range(3):
                around[axis, slot] = (points[j, axis] - points[i, axis]) / heights[i]
                around[3 + axis, slot] = normals[j, axis]
        for first in range(0, count, WIDTH):
            x, y, z = load(around, (3, first)), load(around, (4, first)), load(around, (5, first))
            scores = 0 * x
            for slot in range(count):
                height = x * around[0, slot] + y * around[1, slot] + z * around[2, slot]
                cosine = x * around[3, slot] + y * around[4, slot] + z * around[5, slot]
                power = maximum(cosine * cosine, 0.01)  # or it would underflow, which is slow
                for _ in range(3):
                    power = power * power
                scores = scores + (0.3 + power) / (1 + height * height)
            store(around, (6, first), scores)
        best, row = 0.0, i
        for slot in range(count):
            score = around[6, slot] * (KEPT_NORMAL if nearest[i, slot] == i else 1.0)
            if score > best:
                best, row = score, nearest[i, slot]
        for axis in range(3):
            chosen[i, axis] = normals[row, axis]
    return chosen


@kernel(fastmath=True)
def _smoothed(
    points: Floats2, normals: Floats2, nearest: Ints2, heights: Floats1, angle: float, mix: float
) -> tuple[Floats2, Floats2, Floats1]:
    """One round of bilateral filtering: neighbours count less beyond these (S,) `heights` and 1 - cosine = `angle`.

    A neighbour's height is taken along the mean of both normals. That is zero on any sphere, so nothing shrinks.
    `mix` is the share by which a normal turns to its neighbours' mean. Returns the points, the normals, and the share
    of each one's neighbours that counted.
    """
    moved, turned, support = np.empty_like(points), np.empty_like(normals), np.empty(len(points))
    for i in range(len(points)):
        nx, ny, nz = normals[i]
        total = rise = spread = sx = sy = sz = dx = dy = dz = tx = ty = tz = 0.0
        for j in nearest[i]:
            x, y, z = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1], points[j, 2] - points[i, 2]
            cosine = nx * normals[j, 0] + ny * normals[j, 1] + nz * normals[j, 2]
            sign = 1.0 if cosine > 0 else -1.0
            mx, my, mz = sign * normals[j, 0], sign * normals[j, 1], sign * normals[j, 2]
            height = (x * (nx + mx) + y * (ny + my) + z * (nz + mz)) / 2
            weight = 1 / (1 + ((1 - abs(cosine)) / angle) ** 2 + (height / heights[i]) ** 4)
            total, rise, spread = total + weight, rise + weight * height, spread + weight * (x * x + y * y + z * z)
            sx, sy, sz = sx + weight * mx, sy + weight * my, sz + weight * mz
            dx, dy, dz = dx + weight * x, dy + weight * y, dz + weight * z
            tx, ty, tz = tx + weight * height * x, ty + weight * height * y, tz + weight * height * z
        rise, support[i] = rise / total, total / nearest.shape[1]
        # The normal tilts against the slope of the heights, and towards its neighbours' as far as noise calls for it.
        slope = 1.5 / (spread + 1e-30)
        x = nx + mix * (sx / total - nx) - slope * (tx - rise * dx)
        y = ny + mix * (sy / total - ny) - slope * (ty - rise * dy)
        z = nz + mix * (sz / total - nz) - slope * (tz - rise * dz)
        length = np.sqrt(x * x + y * y + z * z)
        turned[i, 0], turned[i, 1], turned[i, 2] = x / length, y / length, z / length
        for axis in range(3):
            moved[i, axis] = points[i, axis] + rise * normals[i, axis]
    return moved, turned, support


@kernel(fastmath=True)
def _surrounded(points: Floats2, normals: Floats2, nearest: Ints2, reach: Floats1) -> Floats1:
    """(S,) from 1 for a surfel with neighbours all round in its plane, to 0 for one on a rim, an edge or a strut."""
    inner = np.empty(len(points))
    for i in range(len(points)):
        nx, ny, nz = normals[i]
        ux, uy, uz = (0.0, nz, -ny) if abs(nx) < 0.7 else (ny, -nx, 0.0)
        scale = 1 / (reach[i] * np.sqrt(ux * ux + uy * uy + uz * uz))
        count = su = sv = uu = uv = vv = 0.0
        for j in nearest[i]:
            x, y, z = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1], points[j, 2] - points[i, 2]
            if abs(x * nx + y * ny + z * nz) < 0.2 * reach[i]:
                u = (x * ux + y * uy + z * uz) * scale
                v = (x * (ny * uz - nz * uy) + y * (nz * ux - nx * uz) + z * (nx * uy - ny * ux)) * scale
                count, su, sv, uu, uv, vv = count + 1, su + u, sv + v, uu + u * u, uv + u * v, vv + v * v
        aside = np.sqrt(su * su + sv * sv) / count  # 0.42 for half a disc
        unequal = np.sqrt((uu - vv) ** 2 / 4 + uv * uv)
        narrowest = ((uu + vv) / 2 - unequal) / count  # the least variance: 0.25 for a disc
        inner[i] = min(max(1.7 - 4.2 * aside, 0.0), 1.0) * min(max(12 * narrowest - 0.5, 0.0), 1.0)
    return inner
