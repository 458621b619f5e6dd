"""Tunnels that are a cell or two wide and that the scan does not show. They are left where a guess meets a measurement.

Distances are at a lattice's nodes, in its cells, and negative inside.
"""

from itertools import product

import numpy as np

from pointmend.meshing.thin import BESIDE, INNER
from pointmend.meshing.topology import components

PLUG = -0.05  # the distance that a filled node gets
CLEAR = 0.25  # a node that is this far outside, beside a measured point, is known to be empty

STEPS = np.array(list(product((-1, 0, 1), repeat=3)))  # (27, 3) from a node to those around it
# Each step spans the node itself, or an edge, a square or a cube of the lattice. (27, 27): which nodes are its corners.
CORNERS = ((STEPS[:, None] == 0) | (STEPS[:, None] == STEPS)).all(axis=-1).astype(np.float32)
SIGNS = (-1.0) ** np.count_nonzero(STEPS, axis=1)


def plug_tunnels(distances: np.ndarray, measured: np.ndarray) -> None:
    """Fill, in place, each narrow gap that raises the Euler characteristic. `measured` marks the scan's nodes.

    Other gaps are creases, and stay sharp.
    """
    strides = np.array([distances.shape[1] * distances.shape[2], distances.shape[2], 1])
    for diagonals in (False, True):  # the narrowest first, before they join creases
        inside = distances < 0
        gaps = ~_dilated(~_dilated(inside, diagonals), diagonals) & ~inside
        if not len(nodes := np.flatnonzero(gaps)):
            continue
        around = nodes[:, None] + STEPS @ strides
        added, solid = gaps.take(around), inside.take(around)
        rows, columns = np.nonzero(added)
        labels = components(len(nodes), rows, np.searchsorted(nodes, around[rows, columns]))
        # Marching cubes may join diagonal nodes of either sign, so the solid's gain and the void's loss both count.
        gain = np.maximum(*(np.bincount(labels, each) for each in (_euler(added, solid), -_euler(added, ~solid))))
        shown = (distances.take(nodes) > CLEAR) & measured.take(around).any(axis=1)
        distances.put(nodes[((gain > 0.5) & (np.bincount(labels, shown) == 0))[labels]], PLUG)


def _dilated(mask: np.ndarray, diagonals: bool) -> np.ndarray:
    """The mask and its 6 or 26 neighbours, much faster than by SciPy. The lattice's sides keep their values."""
    grown = mask.copy()
    for before, after in zip(BESIDE[::2], BESIDE[1::2], strict=True):
        source = grown if diagonals else mask
        grown[INNER] |= source[before] | source[after]
    return grown


def _euler(added: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N,) each added node's share of what they all add to the others' Euler characteristic. Masks are (N, 27)."""
    complete = (added | others) @ CORNERS == CORNERS.sum(axis=0)
    return (complete / (added @ CORNERS)) @ SIGNS
