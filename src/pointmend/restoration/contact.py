"""The solve's terms for planes: the object reaches its ground and its box, and goes no farther.

Distances are at a lattice's nodes and in its cells, and are changed in place.
"""

import numpy as np

from pointmend.geometry.hints import Hints
from pointmend.geometry.lattice import Lattice, least_around
from pointmend.meshing.extract import OFF_ZERO
from pointmend.restoration.evidence import Evidence

# In cells.
FOOT = 1.5  # the solid's section this far from its nearest point gives the outline of its contact with a plane
SHORT = 4.0  # a way to a plane that is no longer than this is closed even through space that seemed empty

MOST_SEEN = 0.05  # the share of a longer one that may have been seen to be empty


def reach_planes(lattice: Lattice, distances: np.ndarray, evidence: Evidence) -> None:
    """Sweep the solid to the box's sides and to the ground. An unsure model stops short of them, in a rounded end."""
    box, ground = evidence.hints.box, evidence.hints.ground
    for plane in [*([] if box is None else box.planes), *([] if ground is None else [ground])]:
        if (inside := distances < 0).any():
            heights = lattice.heights(plane) / np.float32(lattice.cell)
            level = max(float(heights[inside].min()), 0) + FOOT
            gap = (heights < level) & (heights > -2)
            distances[gap] = _swept(lattice, distances, gap, plane, level, evidence)


def _swept(
    lattice: Lattice, distances: np.ndarray, gap: np.ndarray, plane: np.ndarray, level: float, evidence: Evidence
) -> np.ndarray:
    """The distances at the nodes of `gap`, with the solid's section at the height `level` carried on to the plane."""

    def raised(points: np.ndarray) -> np.ndarray:
        return points + np.outer(level * lattice.cell - points @ plane[:3] - plane[3], plane[:3])

    places, (points, normals) = lattice.places(gap), evidence.surfels[:2]
    section, own = lattice.at(distances, raised(places)), distances[gap]
    # Measured surface that faces the plane is where the object ends.
    facing = (points @ plane[:3] + plane[3] < level * lattice.cell) & (np.abs(normals @ plane[:3]) > 0.6)
    shielded = least_around(-lattice.nearest_to(raised(points[facing])).astype(np.float32))
    section[lattice.at(shielded, raised(places)) < -0.5] = np.inf
    added = places[(section < 0) & (own > 1)]
    if evidence.space is None or level < SHORT or not len(added):
        return np.minimum(own, section)
    hovers = np.mean(evidence.space.clearance(added) > 2 * lattice.cell) > MOST_SEEN  # it lies on something else
    return own if hovers else np.minimum(own, section)


def cut_at_box(lattice: Lattice, distances: np.ndarray, hints: Hints) -> None:
    for plane in [] if hints.box is None else hints.box.planes:
        np.maximum(distances, OFF_ZERO - lattice.heights(plane) / np.float32(lattice.cell), out=distances)


def cut_at_ground(lattice: Lattice, distances: np.ndarray, hints: Hints) -> None:
    """The lattice has a layer of nodes in the ground. What comes within a cell of that stands on it."""
    if hints.ground is not None and (layer := round(-lattice.frame.enter_planes(hints.ground)[3])) >= 0:
        distances[..., layer] = distances[..., layer : layer + 2].min(axis=-1)
        distances[..., :layer] = 1
