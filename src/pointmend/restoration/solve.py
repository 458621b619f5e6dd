"""One signed distance field from all the evidence.

Far from the scan the field is the model's, as far as the hints allow. The points' disagreement with it spreads as far
as the model is in doubt, and within a cell or two of them they count by their accuracy. A dense scan goes through the
same solve again on finer lattices, each time with the last result in the model's place.

Distances are at a lattice's nodes, in its cells, and negative inside.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from pointmend.geometry.lattice import Lattice, doubled, least_around
from pointmend.geometry.strays import outside_hull
from pointmend.geometry.volume import disc_distances
from pointmend.meshing.implicit import screened_diffusion, surfel_distances, voted_sides
from pointmend.meshing.measures import dots
from pointmend.meshing.surfels import Surfels, cell_means, resolution
from pointmend.meshing.thin import VALLEY, despeckle, lift_of
from pointmend.meshing.tunnels import plug_tunnels
from pointmend.restoration.contact import close_floors, cut_at_box, cut_at_ground, reach_planes, stand
from pointmend.restoration.evidence import Evidence

# In cells.
BAND = 2.4  # around a surfel, in which it has a say. A narrower one carves tunnels under the model's bulges
MISSED = 2.5  # a surfel that lies farther from the model's surface is on a part that the model lacks
SETTLED = 0.7  # the field agrees with the surfels where their distances differ by no more
MODEL_ERROR = 0.25  # on measured surface: points with errors of this size count as much as the model
RIPPLE = 0.8  # the width over which the model is smoothed for a scan whose errors are larger
BACKED = 0.4  # a surfel has solid behind it if a node beside it is this deep inside

REACH = 3.0  # a correction spreads over this many times the model's expected error
DOUBLED = 10.0  # two views may put one surface this many times the scan's errors apart
POINT_WEIGHT = 16.0  # of the points in a cell, against the correction's smoothness
SWEEPS = 12
MOST_NODES = 32_000_000


class Solved(NamedTuple):
    lattice: Lattice
    distances: np.ndarray
    lift: np.ndarray  # at the nodes: how far thin parts are swollen, so that the lattice can hold them
    surfels: Surfels  # of the finest lattice
    sides: np.ndarray  # (S,): see `surfel_distances`
    error: float  # of those surfels, in cells


def solve(evidence: Evidence) -> Solved:
    field, surfels, error, dense = evidence.field, evidence.surfels, evidence.error, evidence.dense
    lattice, distances = field.lattice, field.distances / np.float32(field.lattice.cell)
    if error > MODEL_ERROR * lattice.cell:  # the model has followed some of the scan's ripples
        distances = ndimage.gaussian_filter(distances, RIPPLE, truncate=2.5)
    for hull in evidence.solids:
        _fill(lattice, distances, hull)
    reach_planes(lattice, distances, evidence)
    stand(lattice, distances, evidence)
    close_floors(lattice, distances, evidence.hints)
    reach = REACH * field.doubt / field.coarse.cell + 0.5
    distances, sides = _fused(lattice, distances, reach, surfels, error / lattice.cell, evidence)

    side, noise = (np.inf, 0.0) if dense is None else resolution(dense)
    while dense is not None and lattice.cell > 1.1 * side and 8 * distances.size <= MOST_NODES:
        reach, lattice = np.full(lattice.shape, 2, np.float32), lattice.finer()
        means = cell_means(lattice, dense)
        error = noise * np.sqrt(len(means) / len(dense))
        surfels = Surfels.of(means, None, error)
        distances, sides = _fused(lattice, doubled(2 * distances), reach, surfels, error / lattice.cell, evidence)

    swollen = distances - lift_of(distances)
    cut_at_box(lattice, swollen, evidence.hints)
    distances, lift = swollen, np.maximum(distances - swollen, 0)  # what the box cut off must not be drawn back too
    cut_at_ground(lattice, distances, evidence.hints)
    despeckle(distances)
    plug_tunnels(distances, lattice.nearest_to(surfels.points))
    return Solved(lattice, distances, lift, surfels, sides, error / lattice.cell)


def _fill(lattice: Lattice, distances: np.ndarray, hull: ConvexHull) -> None:
    """Unite a convex solid with the field, in place."""
    corners, around = lattice.frame.enter(hull.points), np.zeros(lattice.shape, bool)
    low, high = (np.rint(ends).astype(int).clip(min=0) for ends in (corners.min(axis=0) - 2, corners.max(axis=0) + 3))
    around[tuple(map(slice, low, high))] = True
    distances[around] = np.minimum(distances[around], outside_hull(hull, lattice.places(around)) / lattice.cell)


def _fused(
    lattice: Lattice, distances: np.ndarray, reach: np.ndarray, surfels: Surfels, error: float, evidence: Evidence
) -> tuple[np.ndarray, np.ndarray]:
    """The distances after the measurements, whose `error` is in cells; and the surfels' sides.

    `reach` is on the lattice of every second node, and in its cells: how far a correction spreads.
    """
    misses = lattice.at(distances, surfels.points)
    distances = distances + _spread(lattice, surfels.points[misses < MISSED], -misses[misses < MISSED], reach)
    if evidence.space is not None:
        near = distances < 2
        clearance = evidence.space.clearance(lattice.places(near)) / lattice.cell - error
        distances[near] = np.maximum(distances[near], np.minimum(clearance, 2))
    sides = _fit_band(lattice, distances, surfels, 1 / (1 + (error / MODEL_ERROR) ** 2))

    # What was measured stays. With no solid behind it, it is a sheet or a strut: a valley that just reaches zero.
    bare = lattice.at(least_around(distances), surfels.points) > min(3 * error - BACKED, 1)
    outside = lattice.at(distances, surfels.points) > 0.5
    bare &= outside | (bare[surfels.nearest[:, :10]].mean(axis=1) > 0.5)  # alone, it is a solid's corner
    if evidence.space is not None:  # a little before another view's return, it is that surface measured again
        ahead = evidence.space.clearance(surfels.points) / lattice.cell
        bare &= (ahead < 2 * error) | (ahead > DOUBLED * error)
    if (box := evidence.hints.box) is not None:  # which must not cut the swollen sheet in two
        surfels = surfels._replace(points=box.nearest_inside(surfels.points, VALLEY * lattice.cell))
    gaps = _to_discs(lattice, surfels, bare)
    np.minimum(distances, gaps, out=distances, where=gaps < BAND)
    return distances, np.where(bare, 0, sides)


def _spread(lattice: Lattice, points: np.ndarray, values: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """At the lattice's nodes, a smooth function that takes the (N,) values at the points and fades over `reach`."""
    nodes = np.rint(lattice.frame.enter(points) / 2).astype(int)
    nodes = np.ravel_multi_index(tuple(nodes.T), reach.shape, mode="clip")
    counts, sums = (np.bincount(nodes, each, reach.size).reshape(reach.shape) for each in (None, values))
    shares = POINT_WEIGHT / (counts + 1)
    weights, sums = (counts * shares + 1 / reach**2).astype(np.float32), (sums * shares).astype(np.float32)
    return doubled(screened_diffusion(weights, sums, SWEEPS))


def _fit_band(lattice: Lattice, distances: np.ndarray, surfels: Surfels, weight: float) -> np.ndarray:
    """Blend the surfels' own distances in around them, in place. Returns their sides, which the field so far tells."""
    points, normals = surfels.points, surfels.normals
    front, back = (lattice.at(distances, points + sign * lattice.cell * normals) for sign in (1, -1))
    lower, higher = np.minimum(front, back), np.maximum(front, back)
    # Inside a thin wall the model's field is shallow, so a little depth counts for more than as much height.
    sides = np.sign(front - back) * np.clip(np.minimum(-9 * lower, 3 * higher), 0, 1)
    sides = voted_sides(sides, points, normals, surfels.nearest)
    sides = np.sign(sides) * np.clip(4 * np.abs(sides) - 1, 0, 1)

    gaps = _to_discs(lattice, surfels, slice(None))
    band = gaps < BAND
    # Over a cell from the surface, a node at which the field already tells about that distance has nothing to learn.
    near, told = gaps[band], np.abs(distances[band])
    band[band] = (np.minimum(near, told) < 1) | (np.abs(told - near) > SETTLED)
    places, gaps = lattice.places(band), gaps[band]
    own, sure, nearest = surfel_distances(places, surfels, sides * surfels.quality)
    own, sure = own / lattice.cell, np.clip(2 * sure - 0.5, 0, 1)
    # A surfel vouches for solid only straight behind it, but for empty space also beside that.
    sure *= np.where(own > 0.3, 1, np.clip(1.8 - 1.6 * np.sqrt(np.maximum(gaps**2 - own**2, 0)), 0, 1))
    # With empty space on both its sides it lies on a sheet, from which distances have no sign.
    on_sheet = np.clip(3 * lower[surfels.nearest[:, :10]].mean(axis=1) + 0.5, 0, 1)[nearest]
    on_sheet *= np.abs(dots(places - points.take(nearest, 0), normals.take(nearest, 0))) / lattice.cell > gaps - 0.4
    change = sure * (own - distances[band]) + (1 - sure) * on_sheet * (gaps - distances[band])
    distances[band] += weight * np.clip(BAND - gaps, 0, 1) * change
    return sides


def _to_discs(lattice: Lattice, surfels: Surfels, rows: np.ndarray | slice) -> np.ndarray:
    """Each node's distance from the nearest of those surfels, up to BAND."""
    gaps = np.full(lattice.shape, BAND, np.float32)
    points, normals = lattice.frame.enter(surfels.points[rows]), surfels.normals[rows] @ lattice.frame.axes.T
    disc_distances(gaps, np.ones(3), points, normals, np.minimum(surfels.radii[rows] / lattice.cell, 5), BAND)
    return gaps
