"""The solve's terms for planes: the object reaches its ground and its box, stands there, and goes no farther.

Distances are at a lattice's nodes and in its cells, and are changed in place.
"""

import numpy as np
from scipy import ndimage

from pointmend.geometry.hints import Hints
from pointmend.geometry.lattice import Lattice
from pointmend.geometry.planes import Outline
from pointmend.geometry.planes import heights as heights_of
from pointmend.meshing.extract import OFF_ZERO
from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.evidence import Evidence

# In cells.
FOOT = 1.5  # the depth of a rounded end: beyond it, the solid's section gives the outline of its contact with a plane
SHORT = 4.0  # a way to a plane that is no longer than this is closed even through space that seemed empty
FLOOR = 3.0  # the thickness of a cup's floor that was not seen

# In a surfel's spacings.
SHIELD = 1.2  # how far around it the object ends
OPENING = 3.0  # the radius of the least hole among them through which it goes on

ROUNDING = 0.3  # an end is taken to be rounded by this share of the way that it stops short, and by at most FOOT
TILT = 0.15  # the tangent of the angle by which a standing object can be tipped and still fall back
LOWER = 0.2  # of an object's height: the part from which its base and its floor are inferred
STRAY = 0.002  # the share of the surfels that may lie nearer to a plane than the object does
FEWEST_RETURNS = 5
MOST_SEEN = 0.05  # the share of a longer one that may have been seen to be empty


def reach_planes(lattice: Lattice, distances: np.ndarray, evidence: Evidence) -> None:
    """Sweep the solid to the box's sides and to the ground. An unsure model stops short of them, in a rounded end."""
    box, ground = evidence.hints.box, evidence.hints.ground
    for plane in [*([] if box is None else box.planes), *([] if ground is None else [ground])]:
        if (inside := distances < 0).any():
            heights = lattice.heights(plane) / np.float32(lattice.cell)
            # The model may lack a thin foot that was measured, and the body above it must not be swept for that.
            measured = np.quantile(heights_of(evidence.surfels.points, plane), STRAY) / lattice.cell
            short = max(float(min(heights[inside].min(), measured)), 0)
            level = short + min(ROUNDING * short, FOOT)
            gap = (heights < level) & (heights > -2)
            distances[gap] = _swept(lattice, distances, gap, plane, level, evidence)


def stand(lattice: Lattice, distances: np.ndarray, evidence: Evidence) -> None:
    """Widen a base on which the solid would tip over. What is in a scene stands still, and an unsure model tapers it.

    A lone object may have been held or propped up, as a bicycle is.
    """
    if (ground := evidence.hints.ground) is None or not evidence.hints.in_scene or not (distances < 0).any():
        return
    places = lattice.places(distances < 0)
    above, centre = heights_of(places, ground) / lattice.cell, places.mean(axis=0)
    levels = np.linspace(FOOT, LOWER * above.max(), 6)
    if above.min() > FOOT - 1 or levels[-1] < FOOT:
        return
    sections = (places[np.abs(above - level) <= 0.5] for level in levels)
    margins = [-Outline.of(own, ground[:3]).beyond(centre[None])[0] if len(own) else -np.inf for own in sections]
    wanted = min(TILT * heights_of(centre, ground), 0.9 * max(margins))
    if margins[0] < wanted and wanted > 0:  # with no margin at any level, it leans on something
        level = next(level for level, margin in zip(levels, margins, strict=True) if margin >= wanted)
        heights = lattice.heights(ground) / np.float32(lattice.cell)
        gap = (heights < level) & (heights > -2)
        distances[gap] = _swept(lattice, distances, gap, ground, level, evidence)


def close_floors(lattice: Lattice, distances: np.ndarray, hints: Hints) -> None:
    """A wall that stands on the ground all round a space is a cup's, unless the ground was seen in there.

    The lattice's last axis points up.
    """
    returns = [own for own in (hints.surroundings, *(view.surroundings for view in hints.views)) if own is not None]
    if hints.ground is None or not returns or not (layers := np.flatnonzero((distances < 0).any(axis=(0, 1)))).size:
        return
    above = np.arange(lattice.shape[2], dtype=np.float32) + np.float32(lattice.frame.enter_planes(hints.ground)[3])
    plan = (distances[..., above < LOWER * above[layers[-1]]] < 0).any(axis=2)
    holes, count = ndimage.label(ndimage.binary_fill_holes(plan) & ~plan)
    if not count or above[layers[0]] > FOOT:
        return
    x, y, z = lattice.frame.enter(np.concatenate(returns)).T
    under = ndimage.map_coordinates(holes, [x, y], order=0) * (np.abs(z + above[0]) < 3 * FLOOR)
    for label in range(1, count + 1):
        # Returns from a floor that is thinner than the sensor's noise were taken for the ground's.
        seen = z[under == label] + above[0]
        if (thickness := FLOOR if len(seen) < FEWEST_RETURNS else float(np.median(seen))) > FOOT:
            inner = ndimage.binary_dilation(holes == label, iterations=4) & ndimage.binary_fill_holes(plan)
            distances[inner] = np.minimum(distances[inner], above - thickness)


def _swept(
    lattice: Lattice, distances: np.ndarray, gap: np.ndarray, plane: np.ndarray, level: float, evidence: Evidence
) -> np.ndarray:
    """The distances at the nodes of `gap`, with the solid's section at the height `level` carried on to the plane."""

    def raised(points: np.ndarray) -> np.ndarray:
        return points + np.outer(level * lattice.cell - points @ plane[:3] - plane[3], plane[:3])

    places, surfels = lattice.places(gap), evidence.surfels
    section, own = lattice.at(distances, raised(places)), distances[gap]
    # Measured surface that faces the plane is where the object ends.
    facing = heights_of(surfels.points, plane) < (level + 1) * lattice.cell
    facing &= np.abs(surfels.normals @ plane[:3]) > 0.6
    if facing.any() and len(rows := np.flatnonzero(section < np.minimum(own, 2))):
        nearest, gaps = nearest_neighbors(raised(places[rows]), raised(surfels.points[facing]), 1)
        clear = np.zeros(gap.shape, np.float32)
        clear.flat[np.flatnonzero(gap)[rows]] = gaps[:, 0] / surfels.spacing[facing][nearest[:, 0]]
        # Only a wide opening counts, or the solid would drip through the gaps between random points.
        openings = ndimage.label(clear > SHIELD)[0][gap]
        wide = np.bincount(openings, (clear[gap] > OPENING) & (section < 0)) > 0
        section[~wide[openings]] = np.inf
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
