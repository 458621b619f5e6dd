"""Signed distances on a grid, from points with normals on a surface that need not be watertight."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from pointmend.geometry.raycast import look_along
from pointmend.ops.arrays import nearest_neighbors
from pointmend.ops.cpu.jit import WIDTH, Bytes3, Floats1, Floats2, Floats3, Out, Reals3, kernel

if TYPE_CHECKING:
    from pointmend.ops.cpu.lanes import load, maximum, minimum, root, store

# The 26 directions to a cube's neighbours, as 13 lines.
LINES = np.array([step for step in itertools.product((-1.0, 0.0, 1.0), repeat=3) if step > (0, 0, 0)])
COVERING = 1.9  # in mean spacings: discs of this radius around random points leave 1e-5 of a surface uncovered


def mean_spacing(points: np.ndarray) -> float:
    """The side of the square of surface that each of the (N, 3) points stands for."""
    probes = points[:: len(points) // 256 + 1]
    return float(np.median(nearest_neighbors(probes, points, 9)[1][:, -1]) * np.sqrt(np.pi / 8))


@kernel(fastmath=True)
def disc_distances(
    distances: Out[Reals3], cell: Floats1, points: Floats2, normals: Floats2, radii: Floats1, reach: float
) -> None:
    """Lower the (X, Y, Z) distances to that of the nearest disc, or surfel, at least within `reach` of one.

    Node (i, j, k) lies at (i, j, k) * cell, and Z is at least WIDTH. The discs have (N, 3) centres and unit normals,
    and (N,) radii.
    """
    steps = np.empty(WIDTH, distances.dtype)
    for lane in range(WIDTH):
        steps[lane] = lane
    for row in range(len(points)):
        px, py, pz = points[row, 0], points[row, 1], points[row, 2]
        nx, ny, nz = normals[row, 0], normals[row, 1], normals[row, 2]
        span = reach + radii[row]
        first, stop = _within(pz, span, cell[2], distances.shape[2])
        for start in range(first, stop, WIDTH):
            k = min(start, distances.shape[2] - WIDTH)
            z = (load(steps, 0) + k) * cell[2] - pz
            for i in range(*_within(px, span, cell[0], distances.shape[0])):
                for j in range(*_within(py, span, cell[1], distances.shape[1])):
                    x, y = i * cell[0] - px, j * cell[1] - py
                    height, square = z * nz + (x * nx + y * ny), z * z + (x * x + y * y)
                    beside = maximum(root(maximum(square - height * height, 0)) - radii[row], 0)
                    gap, old = root(height * height + beside * beside), load(distances, (i, j, k))
                    store(distances, (i, j, k), minimum(gap, old))


def _within(centre: float, span: float, cell: float, count: int) -> tuple[int, int]:
    """The first of `count` nodes that lies within `span` of `centre`, and the one after the last."""
    return max(int(np.ceil((centre - span) / cell)), 0), min(int((centre + span) / cell) + 1, count)


def enclosed(
    shape: tuple[int, ...], cell: np.ndarray, points: np.ndarray, normals: np.ndarray, spacing: float | None = None
) -> np.ndarray:
    """Which nodes of a grid are inside: hidden along every axis, and seen along at most one other of the 26 directions.

    The axes count double so that pipes and mugs stay hollow. Other directions need a second, against pinholes.
    The grid has (3,) cell sizes, and the surface is (N, 3) points and normals, measured from its first node.
    `spacing` is that of its sparsest part, if they differ.
    """
    radius, seen = COVERING * (spacing or mean_spacing(points)), np.zeros(shape, np.uint8)
    pixel = max(0.6 * radius, float(cell.max()) / 2)
    corners = np.array(list(itertools.product((0, 1), repeat=3))) * np.array(shape) * cell
    for line in LINES:
        axes = look_along(line) / pixel
        low, high = (corners @ axes.T).min(axis=0), (corners @ axes.T).max(axis=0)
        depths = np.full((2, *(high - low + 2).astype(int)[:2]), np.inf)
        _render(depths, points @ axes.T - low, normals @ axes.T * pixel, max(radius / pixel, 0.75))
        _count_sightings(seen, depths, (axes * cell).T, -low, 2 if np.abs(line).sum() == 1 else 1)
    return seen < 2


@kernel
def _render(depths: Out[Floats3], points: Floats2, normals: Floats2, radius: float) -> None:
    """Orthographic depth images (2, H, W) of discs, in pixels: from the front and, negated, from the back."""
    for row in range(len(points)):
        px, py, pz = points[row]
        nx, ny, nz = normals[row]
        if abs(nz) < 1e-3:
            continue
        for i in range(max(int(px - radius), 0), min(int(px + radius) + 1, depths.shape[1])):
            for j in range(max(int(py - radius), 0), min(int(py + radius) + 1, depths.shape[2])):
                x, y = i + 0.5 - px, j + 0.5 - py
                z = -(x * nx + y * ny) / nz
                if x * x + y * y + z * z <= radius * radius:
                    depths[0, i, j] = min(depths[0, i, j], pz + z)
                    depths[1, i, j] = min(depths[1, i, j], -pz - z)


@kernel
def _count_sightings(seen: Out[Bytes3], depths: Floats3, steps: Floats2, start: Floats1, weight: int) -> None:
    """Add `weight` to each (X, Y, Z) node for each of the two depth images that it lies in front of."""
    for i in range(seen.shape[0]):
        for j in range(seen.shape[1]):
            x = start[0] + i * steps[0, 0] + j * steps[1, 0]
            y = start[1] + i * steps[0, 1] + j * steps[1, 1]
            z = start[2] + i * steps[0, 2] + j * steps[1, 2]
            for k in range(seen.shape[2]):
                row, column, depth = int(x + k * steps[2, 0]), int(y + k * steps[2, 1]), z + k * steps[2, 2]
                seen[i, j, k] += weight * (int(depth < depths[0, row, column]) + int(-depth < depths[1, row, column]))
