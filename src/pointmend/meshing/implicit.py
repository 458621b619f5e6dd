"""The kernels of the solve: orienting surfels, distances to them, and spreading a correction over a lattice."""

import numpy as np

from pointmend.meshing.surfels import Surfels
from pointmend.ops.arrays import nearest_neighbors
from pointmend.ops.cpu.jit import Floats1, Floats2, Ints2, Singles2, Singles3, kernel

NEAREST = 12
MOST_FACES = 4
SAME_FACE = 0.75  # the least cosine between normals on one side of an edge
STEEPEST = 0.15  # the sine of the slope to a parallel neighbour in the same layer
VOTES = 3
AT_ONCE = 1 << 13  # places, or more if a tree of the surfels would cost more than their search
OVERRELAXATION = 1.6


def surfel_distances(places: np.ndarray, surfels: Surfels, sides: np.ndarray) -> tuple[np.ndarray, ...]:
    """For (Q, 3) places near the surfels: their signed distances, from 0 to 1 how sure those are, and the nearest rows.

    This is implicit moving least squares (Kolluri), done apart for the faces of an edge or a wall. `sides` is (S,):
    1 where a normal surely points outwards, -1 where inwards, and 0 where that is unknown.
    """
    found, rows = np.empty((2, len(places)), np.float32), np.empty(len(places), np.int32)
    singles, step = surfels.points.astype(np.float32), max(AT_ONCE, min(2 * len(surfels.points), 1 << 17))
    for start in range(0, len(places), step):
        part = slice(start, start + step)
        nearest, gaps = nearest_neighbors(places[part].astype(np.float32), singles, NEAREST)
        found[:, part] = _among_faces(places[part], nearest, gaps, surfels.points, surfels.normals, sides)
        rows[part] = nearest[:, 0]
    return found[0], found[1], rows


@kernel(fastmath=True)
def _among_faces(
    places: Floats2,
    nearest: Ints2,
    gaps: Singles2,
    points: Floats2,
    normals: Floats2,
    sides: Floats1,
) -> Floats2:
    found, trust = np.zeros((2, len(places))), np.empty(MOST_FACES)
    sums = np.empty((MOST_FACES, 8))  # each face's weight, height, offset and normal
    for row in range(len(places)):
        everything, sure, count, surest = 1e-30, 0.0, 0, 0.0
        x, y, z, farthest = places[row, 0], places[row, 1], places[row, 2], gaps[row, -1] + 1e-30
        for slot in range(nearest.shape[1]):
            j = np.uint64(nearest[row, slot])
            weight, side = (1.02 - (gaps[row, slot] * (1 / farthest)) ** 2) ** 3, abs(sides[j])
            everything, weight, sign = everything + weight, weight * side, np.copysign(1.0, sides[j])
            nx, ny, nz = sign * normals[j, 0], sign * normals[j, 1], sign * normals[j, 2]
            face = 0
            while (
                face < count
                and nx * sums[face, 5] + ny * sums[face, 6] + nz * sums[face, 7] < SAME_FACE * sums[face, 0]
            ):
                face += 1
            sure += weight
            if weight > 0 and face < MOST_FACES:
                if face == count:  # a surfel that fits no face starts the next
                    for column in range(8):
                        sums[face, column] = 0.0
                    count, trust[face] = count + 1, 0.0
                dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
                terms = 1.0, -(dx * nx + dy * ny + dz * nz), dx, dy, dz, nx, ny, nz
                for column in range(8):
                    sums[face, column] += weight * terms[column]
                trust[face], surest = max(trust[face], side), max(surest, side)
        for face in range(count):
            for column in range(1, 8):
                sums[face, column] /= sums[face, 0]
        # The solid is the union of what lies behind each face, as far as the faces that this lies behind allow.
        least = np.inf if count else 0.0
        for face in range(count):
            height = sums[face, 1]
            for other in range(count):
                ahead = 0.0
                for axis in range(3):
                    ahead += (sums[face, 2 + axis] - sums[other, 2 + axis]) * sums[other, 5 + axis]
                if ahead < 0.1 * gaps[row, -1]:
                    height += trust[other] ** 2 * max(sums[other, 1] - height, 0.0)
            least = min(least, height + (surest - trust[face]) * gaps[row, -1])
        found[0, row], found[1, row] = least, sure / everything
    return found


@kernel(fastmath=True)
def voted_sides(sides: Floats1, points: Floats2, normals: Floats2, nearest: Ints2) -> Floats1:
    """The surfels' (S,) sides, from -1 to 1, after their (S, K) neighbours have had their say.

    Mirrored in the plane between the two, a normal matches its neighbour's, also around an edge (Xie et al.). But
    parallel neighbours in another layer are on the wall's other side, and face the other way.
    """
    agreement = np.empty(nearest.shape, np.float32)
    for i in range(len(points)):
        for slot, j in enumerate(nearest[i]):
            cosine = own = other = square = 0.0
            for axis in range(3):
                way = points[j, axis] - points[i, axis]
                cosine, square = cosine + normals[i, axis] * normals[j, axis], square + way * way
                own, other = own + way * normals[i, axis], other + way * normals[j, axis]
            layered = abs(cosine) > 0.9 and (own + np.sign(cosine) * other) ** 2 > 4 * STEEPEST**2 * square
            agreement[i, slot] = (-cosine if layered else cosine - 2 * own * other / (square + 1e-30)) ** 3
    voted = sides.copy()
    for _ in range(VOTES):
        before, voted = voted, np.empty_like(sides)
        for i in range(len(points)):
            total, weight = sides[i], 1.0
            for slot, j in enumerate(nearest[i]):
                total, weight = total + agreement[i, slot] * before[j], weight + abs(agreement[i, slot])
            voted[i] = total / weight
    return voted


def screened_diffusion(weights: np.ndarray, sums: np.ndarray, sweeps: int) -> np.ndarray:
    """The smooth (X, Y, Z) values u that minimise |grad u|² + weights * (u - sums / weights)², by Gauss-Seidel."""
    steps = 1 + (OVERRELAXATION - 1) / (1 + weights)
    return _swept(1 - steps, steps / (6 + weights), sums, sweeps)[1:-1, 1:-1, 1:-1]


@kernel(fastmath=True)
def _swept(keeps: Singles3, gains: Singles3, sums: Singles3, sweeps: int) -> Singles3:
    x, y, z = sums.shape
    u = np.zeros((x + 2, y + 2, z + 2), np.float32)
    for sweep in range(sweeps):
        for a in range(x):
            i = a if sweep % 2 else x - 1 - a  # to and fro, so that no side is favoured
            for b in range(y):
                j = b if sweep % 2 else y - 1 - b
                for c in range(z):
                    k = c if sweep % 2 else z - 1 - c
                    around = u[i, j + 1, k + 1] + u[i + 2, j + 1, k + 1] + u[i + 1, j, k + 1] + u[i + 1, j + 2, k + 1]
                    around += u[i + 1, j + 1, k] + u[i + 1, j + 1, k + 2] + sums[i, j, k]
                    u[i + 1, j + 1, k + 1] = keeps[i, j, k] * u[i + 1, j + 1, k + 1] + gains[i, j, k] * around
    return u
