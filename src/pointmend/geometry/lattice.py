"""Values on a regular grid of cubic cells, which may lie at any angle."""

from dataclasses import dataclass
from math import prod

import numpy as np

from pointmend.geometry.frame import Frame
from pointmend.ops.cpu.jit import Floats1, Floats2, Out, Reals3, kernel


@dataclass(frozen=True)
class Lattice:
    """Node (i, j, k) lies at those coordinates of `frame`, whose scale is the side of a cell."""

    frame: Frame
    shape: tuple[int, int, int]

    @property
    def cell(self) -> float:
        return self.frame.scale

    def finer(self) -> "Lattice":
        """The lattice with a node between every two of this one's."""
        x, y, z = (2 * count - 1 for count in self.shape)
        return Lattice(Frame(self.frame.centre, self.cell / 2, self.frame.axes), (x, y, z))

    def places(self, chosen: np.ndarray) -> np.ndarray:
        """(N, 3): where the nodes of a mask lie."""
        return self.frame.leave(np.array(np.unravel_index(np.flatnonzero(chosen), self.shape), float).T)

    def nearest_to(self, points: np.ndarray) -> np.ndarray:
        """A mask of the nodes that are nearest to the (N, 3) points."""
        chosen = np.zeros(self.shape, bool)
        chosen[tuple(self.frame.enter(points).round().astype(int).clip(0, np.array(self.shape) - 1).T)] = True
        return chosen

    def heights(self, plane: np.ndarray) -> np.ndarray:
        """Each node's signed distance from a plane, given as a unit normal and an offset."""
        a, b, c, d = (self.frame.enter_planes(plane) * self.cell).astype(np.float32)
        i, j, k = (np.arange(count, dtype=np.float32) for count in self.shape)
        return (a * i[:, None] + b * j + d)[..., None] + c * k

    def at(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(N,) trilinear interpolation of the nodes' values. Beyond the lattice, that of the nearest place in it."""
        return _interpolate(values, self.frame.enter(points))


def doubled(values: np.ndarray) -> np.ndarray:
    """(X, Y, Z) values on `Lattice.finer`, by cubic (Catmull-Rom) interpolation along each axis in turn."""
    for axis in (2, 1, 0):
        rows = values.reshape(-1, values.shape[axis], prod(values.shape[axis + 1 :]))
        values = np.empty((*values.shape[:axis], 2 * rows.shape[1] - 1, *values.shape[axis + 1 :]), values.dtype)
        _double(rows, values.reshape(len(rows), -1, rows.shape[2]))
    return values


@kernel(fastmath=True)
def _double(rows: Reals3, found: Out[Reals3]) -> None:
    count, half = rows.shape[1], np.float32(0.5)
    for i in range(len(rows)):
        for j in range(count):
            for k in range(rows.shape[2]):
                found[i, 2 * j, k] = rows[i, j, k]
        for j in range(count - 1):
            a, b = (j - 1, j + 2) if 0 < j < count - 2 else (j, j + 1)  # linear at the ends
            for k in range(rows.shape[2]):
                inner, outer = half * (rows[i, j, k] + rows[i, j + 1, k]), half * (rows[i, a, k] + rows[i, b, k])
                found[i, 2 * j + 1, k] = inner + np.float32(0.125) * (inner - outer)


def least_around(values: np.ndarray) -> np.ndarray:
    """The least of the (X, Y, Z) values at each node and its 26 neighbours; much faster than SciPy's filter."""
    _least_around(values, least := np.empty(values.shape, values.dtype))
    return least


@kernel
def _least_around(values: Reals3, least: Out[Reals3]) -> None:
    x, y, z = values.shape
    plane, row = np.empty((y, z), values.dtype), np.empty(z + 2, values.dtype)
    for i in range(x):
        a, b = max(i - 1, 0), min(i + 1, x - 1)
        for j in range(y):
            for k in range(z):
                plane[j, k] = min(values[a, j, k], values[i, j, k], values[b, j, k])
        for j in range(y):
            a, b = max(j - 1, 0), min(j + 1, y - 1)
            for k in range(z):
                row[k + 1] = min(plane[a, k], plane[j, k], plane[b, k])
            row[0], row[z + 1] = row[1], row[z]
            for k in range(z):
                least[i, j, k] = min(row[k], row[k + 1], row[k + 2])


@kernel(fastmath=True)
def _interpolate(values: Reals3, places: Floats2) -> Floats1:
    found = np.empty(len(places))
    for row in range(len(places)):
        x = min(max(places[row, 0], 0.0), values.shape[0] - 1.000001)
        y = min(max(places[row, 1], 0.0), values.shape[1] - 1.000001)
        z = min(max(places[row, 2], 0.0), values.shape[2] - 1.000001)
        i, j, k = int(x), int(y), int(z)
        total = 0.0
        for a in range(2):
            for b in range(2):
                low, high = values[i + a, j + b, k], values[i + a, j + b, k + 1]
                total += abs(1 - a - (x - i)) * abs(1 - b - (y - j)) * (low + (z - k) * (high - low))
        found[row] = total
    return found
