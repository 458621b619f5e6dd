"""Removing what the field adds to a scan where nothing is missing.

The networks see an object coarsely. They fill cavities, web struts together and thicken plates, even where all of that
surface was measured. True additions start at a rim, where the scan ends; these do not, and are carved away. So is a
large lid on a tray or a bin, which does start at a rim, if neither network is convinced of it.
"""

import numpy as np
from scipy import ndimage

from pointmend.geometry.surface import unit
from pointmend.geometry.volume import enclosed, mean_spacing
from pointmend.meshing.fit import Discs
from pointmend.meshing.measures import dots
from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.field import Field
from pointmend.restoration.predict import Guess

MOST_UNSEEN = 0.2  # a scan that lacks more of its object is nearly all rim, and is left alone
LEAST_SUPPORT = 0.33  # the share of a patch that must lie next to a rim, or where the prior misses surface
LARGE = 0.07  # a patch with this share of the surface may be a lid
LEAST_BELIEF = 0.43  # in it: the mean of the surface stage's confidence and the prior's chance that surface is missing
SEAM_ON_RIM = 0.6  # the share of a slab's seam with the measured surface that lies on a rim
THICKEST_SLAB = 0.1  # its back's mean distance from the scan, in the object's radius. A deeper one may be a tray
FEWEST_NODES = 20


def without_webbing(
    field: Field, distances: np.ndarray, level: float, discs: Discs, guess: Guess, lids: bool
) -> np.ndarray:
    """The distances, carved by space carving wherever their surface at `level` is neither measured nor closes a hole.

    `lids` says whether doubtful lids go too.
    """
    if guess.unseen is None or guess.unseen.mean() > MOST_UNSEEN:
        return distances
    lattice, cell, skin = field.lattice, field.lattice.cell, distances < level
    skin &= ~ndimage.binary_erosion(skin)
    webbing = _webbing(field, skin, discs, guess.points, guess.unseen, lids)
    if webbing.sum() < FEWEST_NODES:
        return distances

    # What can be seen from outside once the webbing is gone is empty. The rest of the surface still blocks the view.
    sound = lattice.places(skin & ~ndimage.maximum_filter(webbing, 7))
    slopes = [lattice.at(distances, sound + step) - lattice.at(distances, sound - step) for step in cell * np.eye(3)]
    walls = lattice.frame.enter(np.vstack([discs.points, sound]))
    normals = np.vstack([discs.normals, unit(np.stack(slopes, axis=1))]) @ lattice.frame.axes.T
    spacing = max(mean_spacing(discs.points) / cell, 0.7)
    empty = ~enclosed(lattice.shape, np.ones(3), walls, normals, spacing) & (distances < 1.5 * cell)

    # Empty nodes take their distance to the scan. Those beside a patch keep theirs, so that a thin one survives.
    places, patches = lattice.places(empty), sound[nearest_neighbors(sound, discs.points, 1)[1][:, 0] > 2 * cell]
    nearest, gaps = (column[:, 0] for column in nearest_neighbors(places, discs.points, 1))
    heights = np.abs(dots(places - discs.points[nearest], discs.normals[nearest]))
    clear = np.maximum(heights, gaps - discs.radii[nearest])
    if len(patches):
        to_patch = nearest_neighbors(places, patches, 1)[1][:, 0]
        clear = np.where(to_patch < gaps, to_patch - 1.5 * cell, clear)
    distances[empty] = np.where(clear > 0, np.maximum(distances[empty], clear), distances[empty])
    return distances


def _webbing(
    field: Field, skin: np.ndarray, discs: Discs, prior: np.ndarray, unseen: np.ndarray, lids: bool
) -> np.ndarray:
    """The nodes of `skin` in unmeasured patches that nothing calls for. `unseen` is (M,), for the (M, 3) `prior`."""
    places, invented = field.lattice.places(skin), skin.copy()
    nearest, gaps = nearest_neighbors(places, discs.points, 2)
    invented[skin] = far = gaps[:, 0] > np.maximum(discs.radii[nearest[:, 0]], 1.3 * field.lattice.cell)
    if far.sum() < FEWEST_NODES:
        return invented
    patches = ndimage.label(invented, np.ones((3, 3, 3)))[0][invented] - 1
    sizes = np.bincount(patches)
    missing = unseen[nearest_neighbors(places[far], prior, 3)[0]].mean(axis=1)
    on_rim, confidence = discs.on_rim[nearest[far]].any(axis=1), field.confidence_at(places[far])
    unwanted = np.bincount(patches, on_rim | (missing > 0.3)) <= LEAST_SUPPORT * sizes
    if lids:
        belief = (confidence + missing) / 2
        unwanted |= (sizes > LARGE * len(places)) & (np.bincount(patches, belief) < LEAST_BELIEF * sizes)

    # The back of a slab starts at a rim too. But most of it is nearest to the front, where the prior misses nothing.
    seam = ndimage.maximum_filter(skin & ~invented, 3)[invented]
    unwanted &= ~(
        (np.bincount(patches, seam & on_rim) > SEAM_ON_RIM * np.bincount(patches, seam))
        & (np.bincount(patches, gaps[far, 0]) < THICKEST_SLAB * field.radius * sizes)
        & (np.bincount(patches, confidence) > 0.5 * sizes)
    )
    invented[invented] = unwanted[patches]
    return invented
