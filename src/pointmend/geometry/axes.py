"""Principal and dominant axes of small groups of points. These run for every training sample, hence the kernels."""

from typing import TYPE_CHECKING

import numpy as np

from pointmend.geometry.triples import difference
from pointmend.ops.cpu.jit import WIDTH, Floats1, Floats2, Floats3, Ints2, Out, kernel

if TYPE_CHECKING:
    from pointmend.ops.cpu.lanes import bits, load, root, store, where

SWEEPS = 8


def principal_axes(points: np.ndarray, groups: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The variances (..., 3) and axes (..., 3, 3; as rows) of (..., k, 3) points, longest first: the normal is last.

    Given (G, k) `groups` of rows of (N, 3) points, the answer is for each of those.
    """
    if groups is None:
        groups = np.arange(points.size // 3).reshape(points.shape[:-1])
    variances, axes = _principal_axes(points.reshape(-1, 3), groups.reshape(-1, groups.shape[-1]))
    return variances.reshape(*groups.shape[:-1], 3), axes.reshape(*groups.shape[:-1], 3, 3)


def _diagonalise(matrices: np.ndarray, axes: np.ndarray) -> None:
    """Jacobi rotations, which leave (3, 3, WIDTH) covariances diagonal and their eigenvectors in `axes`."""
    for row in range(3):
        for column in range(3):
            store(axes, (row, column, 0), row == column)
    size = load(matrices, (0, 0, 0)) + load(matrices, (1, 1, 0)) + load(matrices, (2, 2, 0))
    for _ in range(SWEEPS):
        turned = 0
        for p, q, r in ((0, 1, 2), (0, 2, 1), (1, 2, 0)):
            off, first, second = load(matrices, (p, q, 0)), load(matrices, (p, p, 0)), load(matrices, (q, q, 0))
            gap, turns = second - first, 1e-24 * size * size < off * off
            if not bits(turns):
                continue
            turned, reach = 1, root(gap * gap + 4 * off * off)
            tangent = where(turns, 2 * off / where(gap < 0, gap - reach, gap + reach), 0)
            cosine = 1 / root(1 + tangent * tangent)
            sine, a, b = tangent * cosine, load(matrices, (r, p, 0)), load(matrices, (r, q, 0))
            store(matrices, (p, p, 0), first - tangent * off)
            store(matrices, (q, q, 0), second + tangent * off)
            for one, other, value in ((p, q, 0 * off), (r, p, cosine * a - sine * b), (r, q, sine * a + cosine * b)):
                store(matrices, (one, other, 0), value)
                store(matrices, (other, one, 0), value)
            for i in range(3):
                a, b = load(axes, (p, i, 0)), load(axes, (q, i, 0))
                store(axes, (p, i, 0), cosine * a - sine * b)
                store(axes, (q, i, 0), sine * a + cosine * b)
        if not turned:
            break


@kernel
def _principal_axes(points: Floats2, groups: Ints2) -> tuple[Floats2, Floats3]:
    count, size = groups.shape
    variances, axes = np.empty((count, 3)), np.empty((count, 3, 3))
    matrices, found = np.zeros((3, 3, WIDTH)), np.empty((3, 3, WIDTH))
    for first in range(0, count, WIDTH):
        for lane in range(min(WIDTH, count - first)):
            sx = sy = sz = xx = xy = xz = yy = yz = zz = 0.0
            for i in range(size):
                x, y, z = difference(points, groups[first + lane, i], groups[first + lane, 0])
                sx, sy, sz = sx + x, sy + y, sz + z
                xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
            sums, products = (sx, sy, sz), ((xx, xy, xz), (xy, yy, yz), (xz, yz, zz))
            for a in range(3):
                for b in range(3):
                    matrices[a, b, lane] = (products[a][b] - sums[a] * sums[b] / size) / size
        _diagonalise(matrices, found)
        for lane in range(min(WIDTH, count - first)):
            for a in range(3):
                rank, own = 0, matrices[a, a, lane]
                for b in range(3):
                    rank += (matrices[b, b, lane] > own) | ((matrices[b, b, lane] == own) & (b < a))
                variances[first + lane, rank] = max(own, 0.0)
                for b in range(3):
                    axes[first + lane, rank, b] = found[a, b, lane]
    return variances, axes


@kernel(fastmath=True)
def align(axes: Out[Floats2], votes: Floats2, weights: Floats1, rounds: int) -> float:
    """Turn `axes` in place towards the (3, N) unit `votes`, and return the sum of weight * cosine^8 that they reach.

    Each step turns two axes in their plane by the mean angle of the votes near them, taken modulo 90 degrees.
    """
    for _ in range(rounds):
        for p, q in ((0, 1), (0, 2), (1, 2)):
            cosines = sines = 0.0
            for i in range(len(weights)):
                u = votes[0, i] * axes[p, 0] + votes[1, i] * axes[p, 1] + votes[2, i] * axes[p, 2]
                v = votes[0, i] * axes[q, 0] + votes[1, i] * axes[q, 1] + votes[2, i] * axes[q, 2]
                cosine, sine = u * u - v * v, 2 * u * v  # of twice the angle
                nearness = weights[i] * (u**8 + v**8) ** 2
                cosines += nearness * (cosine * cosine - sine * sine)
                sines += nearness * 2 * cosine * sine
            angle = np.arctan2(sines, cosines + 1e-9) / 4
            for i in range(3):
                a, b = axes[p, i], axes[q, i]
                axes[p, i], axes[q, i] = np.cos(angle) * a + np.sin(angle) * b, np.cos(angle) * b - np.sin(angle) * a
    score = 0.0
    for p in range(3):
        for i in range(len(weights)):
            score += weights[i] * (votes[0, i] * axes[p, 0] + votes[1, i] * axes[p, 1] + votes[2, i] * axes[p, 2]) ** 8
    return score
