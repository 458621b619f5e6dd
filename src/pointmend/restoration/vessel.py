"""Recognising a whole bowl or shade that is a single sheet.

To the networks, which see evenly spread points, it looks just like one view of a ball or a cone, and they close it.
Its rim tells the two apart: a view thins out towards its outline, while a vessel ends at full density in a true circle.
"""

import numpy as np

from pointmend.geometry.axes import principal_axes
from pointmend.meshing.fit import Discs
from pointmend.meshing.measures import lengths
from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.field import Field

FEWEST_ON_RIM = 24
# In the rim's radius.
TRUE = 0.03  # how far the rim may stray from a circle
SHALLOWEST = 0.2
WIDEST_WAIST = 0.93  # at half the depth. An upright wall may as well be a can that lacks its base


def closes_a_vessel(field: Field, discs: Discs, even: np.ndarray) -> bool:
    """Whether the scan flares out to a circular rim, which is its only edge, and the field adds a lid or a collar.

    `even` is (E, 3): the scan in farthest-point order.
    """
    even = even[: len(discs.points) // 4]  # random points have false rims, and a part of them is much more even
    if len(even) < 4 * FEWEST_ON_RIM:
        return False
    sparse = Discs.of(even, discs.normals[nearest_neighbors(even, discs.points, 1)[0][:, 0]])
    rim = even[sparse.on_rim]
    if len(rim) < FEWEST_ON_RIM:
        return False
    axes, centre = principal_axes(rim)[1], rim.mean(axis=0)
    flat = (rim - centre) @ axes[:2].T
    # Kåsa's fit: x² + y² is linear in x and y on a circle.
    fitted = np.linalg.lstsq(np.column_stack([2 * flat, np.ones(len(flat))]), np.square(flat).sum(axis=1))[0]
    radius = np.sqrt(fitted[2] + fitted[:2] @ fitted[:2])
    if np.linalg.norm(fitted[:2]) > 0.25 * radius:  # only an arc
        return False
    centre = centre + fitted[:2] @ axes[:2]
    inwards = axes[2] * np.sign((even.mean(axis=0) - centre) @ axes[2])

    def profile(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's distance from the axis, and its depth below the rim."""
        return lengths((points - centre) @ axes[:2].T) / radius, (points - centre) @ inwards / radius

    (rim_widths, rim_depths), (widths, depths) = profile(rim), profile(even)
    if np.quantile(np.hypot(rim_widths - 1, rim_depths), 0.95) > TRUE + np.median(sparse.radii) / radius:
        return False
    deepest = depths.max()
    flares = widths.max() < 1 + 2 * TRUE and widths[depths >= deepest / 2].max() < WIDEST_WAIST
    dense_to_the_rim = np.mean(profile(discs.points)[1] < 0.15 * deepest) > 0.75 * np.mean(depths < 0.15 * deepest)
    mouth = centre + np.outer(radius * np.linspace(-1, deepest / 2, 100), inwards)
    lid = field.distance_at(mouth).min() < field.lattice.cell
    collar = np.mean(field.distance_at(rim - 2 * TRUE * radius * inwards) < field.lattice.cell) > 0.1
    return bool(deepest > SHALLOWEST and depths.min() > -3 * TRUE and flares and dense_to_the_rim and (lid or collar))
