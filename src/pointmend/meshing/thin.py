"""Parts that are thinner than a cell. Marching cubes would miss them, so they are swollen first and drawn back after.

Distances are at a lattice's nodes, in its cells, and negative inside.
"""

import numpy as np
from scipy import ndimage

from pointmend.geometry.lattice import Lattice, least_around
from pointmend.geometry.surface import unit
from pointmend.meshing.measures import neighbor_means, vertex_normals

# In cells.
LIFT = 0.65  # with this much to either side, a sheet holds a node of every line through it
VALLEY = 0.55  # the nearest such node is no farther from it
THINNEST = 0.15  # what a sheet keeps to each side
SPREAD = 5  # the width over which the lift is averaged. A wider one leaves a wire too little, and it breaks
SLIGHT = 0.02  # a smaller lift is not undone

INNER = (slice(1, -1),) * 3  # a lattice's nodes that have six neighbours, and those neighbours
BESIDE = [(*INNER[:axis], side, *INNER[axis + 1 :]) for axis in range(3) for side in (slice(-2), slice(2, None))]


def lift_of(distances: np.ndarray) -> np.ndarray:
    """Up to LIFT around the nodes that are near a surface and yet have no node well inside beside them.

    The gentle slope of an unsure field has such nodes too. It gains by the lift, since such a field falls short. But
    they come and go as it crosses the lattice's layers, so the lift is spread out, or it would leave terraces.
    """
    shallow = np.clip(4 * least_around(distances) + 1.5, 0, 1) * (distances < VALLEY)
    # Doubled, since a sheet's three layers fill only a part of the window, and must keep the whole lift.
    return np.minimum(-2 * ndimage.uniform_filter(least_around(-shallow), SPREAD), 1) * np.float32(LIFT)


def despeckle(distances: np.ndarray) -> None:
    """Fill the pinholes and cut the spikes that are one node wide: no scan resolves them, and they make handles."""
    for _ in range(2):
        inside = (distances < 0).view(np.int8)
        around = sum(inside[side] for side in BESIDE)
        odd = (around <= 1) & (inside[INNER] > 0) | (around >= 4) & (inside[INNER] == 0)
        nodes = np.unravel_index(np.flatnonzero(odd), odd.shape)
        mean, sign = sum(distances[side][nodes] for side in BESIDE) / 6, -np.sign(distances[INNER][nodes] + 1e-9)
        distances[INNER][nodes] = sign * np.maximum(sign * mean, 0.05)


def unswelling(
    lattice: Lattice, distances: np.ndarray, vertices: np.ndarray, faces: np.ndarray, lift: np.ndarray
) -> np.ndarray:
    """(V, 3) moves that undo the vertices' (V,) lift, as far as each stays on its own side of its wall."""
    moves, rows = np.zeros_like(vertices), np.flatnonzero(lift > SLIGHT)
    if not len(rows):
        return moves
    normals = vertex_normals(vertices, faces)
    inwards = -lattice.cell * unit(normals + neighbor_means(normals, faces))[rows]
    steps = np.array([0.3, 0.7, 1.0, 1.3, 1.7])
    depths = np.stack([-lattice.at(distances, vertices[rows] + step * inwards) for step in steps])
    # The other side is where the ray leaves the solid, found by linear interpolation between two steps.
    shares = np.clip(depths[:-1] / np.maximum(depths[:-1] - depths[1:], 1e-9), 0, 1)
    thickness = steps[0] + np.diff(steps) @ (shares * np.minimum.accumulate(depths[:-1] > 0))
    moves[rows] = inwards * np.clip(thickness / 2 - THINNEST, 0, lift[rows])[:, None]
    return moves
