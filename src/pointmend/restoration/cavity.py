"""Filling a hollow that the field only guesses.

Some training shapes are shells with an opening, such as cars without a floor. Where the field wavers between that and
a solid, it leaves a cavity with thick walls, which neither has. Its own confidence tells such a wall from a bin's.
"""

import numpy as np
from scipy import ndimage

from pointmend.geometry.lattice import doubled
from pointmend.geometry.volume import LINES
from pointmend.meshing.fit import Discs
from pointmend.ops.cpu.jit import compiled
from pointmend.restoration.field import Field

DIRECTIONS = np.concatenate([LINES, -LINES]).astype(int)
MOST_OPEN = 5  # a cavity is seen along no more of the 26 directions
LEAST_WALL = 0.25  # its share of the whole surface. Smaller doubtful ones are mostly true recesses
DOUBTFUL = 0.5  # the wall's mean confidence, below which it goes


def without_cavity(field: Field, distances: np.ndarray, level: float, discs: Discs) -> np.ndarray:
    """The distances, with the largest cavity of their surface at `level` filled if its wall is large and doubtful."""
    cell = field.lattice.cell
    solid = (distances < level) | field.lattice.nearest_to(discs.points)
    solid = ndimage.maximum_filter(solid, 3)[::2, ::2, ::2]  # so that the coarse nodes cannot miss a sheet
    labels, count = ndimage.label(~solid & (_sightings(solid, DIRECTIONS) <= MOST_OPEN))
    if not count:
        return distances
    cavity, cube = labels == np.bincount(labels.ravel())[1:].argmax() + 1, np.ones((3, 3, 3))
    # The filling reaches into the walls, but not to their outside.
    filling = cavity | (ndimage.binary_dilation(cavity, cube, 2) & ndimage.binary_erosion(solid | cavity, cube))
    depths = doubled(np.where(filling, -2, 2).astype(np.float32))  # in cells
    filled = np.where(depths < 1.9, np.minimum(distances, level + np.float32(cell) * depths), distances)

    skin = np.abs(distances - level) < cell / 2
    wall = skin & (filled < level - cell)
    if wall.sum() <= LEAST_WALL * skin.sum():
        return distances
    return filled if field.confidence_at(field.lattice.places(wall)).mean() < DOUBTFUL else distances


@compiled
def _sightings(solid: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Along how many of the (D, 3) steps each node of the (X, Y, Z) mask can be reached from outside."""
    x, y, z = solid.shape
    counts, seen = np.zeros(solid.shape, np.uint8), np.ones((x + 2, y + 2, z + 2), np.bool_)
    for a, b, c in directions:
        for i in range(x) if a >= 0 else range(x - 1, -1, -1):
            for j in range(y) if b >= 0 else range(y - 1, -1, -1):
                for k in range(z) if c >= 0 else range(z - 1, -1, -1):
                    seen[i + 1, j + 1, k + 1] = seen[i + 1 - a, j + 1 - b, k + 1 - c] and not solid[i, j, k]
                    counts[i, j, k] += seen[i + 1, j + 1, k + 1]
    return counts
