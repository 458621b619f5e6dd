"""From the predicted field to a closed surface that passes through the scan and obeys the hints."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from pointmend.errors import PointmendError
from pointmend.geometry.hints import Hints
from pointmend.geometry.lattice import Lattice, doubled
from pointmend.geometry.space import SeenSpace
from pointmend.geometry.surface import face_normals, unit
from pointmend.meshing.extract import extract, without_crumbs
from pointmend.meshing.fit import Discs, fit, with_discs
from pointmend.meshing.measures import dots, lengths, neighbor_means, vertex_normals
from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.cavity import without_cavity
from pointmend.restoration.field import Field
from pointmend.restoration.solve import Solution
from pointmend.restoration.vessel import closes_a_vessel
from pointmend.restoration.webbing import without_webbing

# In cells of the lattice. A sheet must be a cell thick for marching cubes to find it, so the surface is extracted
# outside the true one and then drawn back, until a thin part has THINNEST left to each side.
OFFSET = 0.65
THINNEST = 0.15
TOUCHING = 0.5  # a surface this near to a plane is snapped onto it, and one farther off is stretched to it
MEASURED = 1.6  # surface within this many disc radii of a point counts as measured

# In the object's radius.
SURE = 0.05  # the prior's expected error, up to which the field is not smoothed
DEEPEST = 0.03  # a valley is deepened by no more than this
FADE = 0.1  # over this distance from the scan, those corrections fade in
FARTHEST_REACH = 0.25  # invented surface that ends higher above the ground does not stand on it


@dataclass(frozen=True)
class Surface:
    """A closed mesh in working coordinates."""

    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)
    invented: np.ndarray  # (V,) bool: no measured point is near
    confidence: np.ndarray  # (V,): the chance that the true surface is within 5% of the object's radius

    @property
    def areas(self) -> np.ndarray:
        """(F,)"""
        return lengths(face_normals(self.vertices, self.faces)) / 2


def surface_of(solution: Solution) -> Surface:
    field, discs, hints, tuning = solution.field, solution.discs, solution.hints, solution.tuning
    lattice, cell = field.lattice, field.lattice.cell
    space = None if hints.sensor is None else SeenSpace.of(hints.sensor, discs.points, hints.surroundings)
    if space is None and not _planes(hints) and closes_a_vessel(field, discs, solution.guess.passes[0].even):
        distances = np.full(lattice.shape, 2 * cell, np.float32)  # nothing but the measured sheet, which comes below
    else:
        level = tuning.level if hints.surroundings is None else tuning.scene_level
        distances = fit(lattice, _calibrated(field, discs, level), discs)
        if space is None:  # or else the sensor tells what is empty
            distances = without_webbing(field, distances, OFFSET * cell, discs, solution.guess, not _planes(hints))
        distances = without_cavity(field, distances, OFFSET * cell, discs)
    if hints.ground is not None:
        farthest = np.inf if hints.surroundings is None else FARTHEST_REACH * field.radius
        distances = _standing(lattice, with_discs(lattice, distances, discs), discs, hints.ground, farthest)
    if space is not None:
        inside = distances < 2 * cell
        distances[inside] = np.maximum(distances[inside], np.minimum(space.clearance(lattice.places(inside)), 2 * cell))
    distances = with_discs(lattice, distances, discs)
    for plane in (planes := _planes(hints)):
        distances = np.maximum(distances, -lattice.heights(plane))

    vertices, faces = extract(lattice, distances - np.float32(OFFSET * cell))
    if not len(faces):
        raise PointmendError("nothing of the object is left above the ground and inside the box")
    nearest, gaps = nearest_neighbors(vertices, discs.points, 3)
    gaps = np.sqrt(np.maximum(gaps**2 - (OFFSET * cell) ** 2, 0))
    reach = np.maximum(MEASURED * discs.radii[nearest[:, 0]], cell)
    kept, faces = without_crumbs(vertices, faces, gaps[:, 0] < reach)
    vertices, nearest, gaps, reach = vertices[kept], nearest[kept], gaps[kept], reach[kept]

    # Draw the surface back: by the offset where it is invented, and onto the points where it is measured.
    normals = vertex_normals(vertices, faces)
    normals = unit(normals + neighbor_means(normals, faces))
    weights = 1 / (gaps**2 + (0.3 * cell) ** 2)
    above = np.average(dots(vertices[:, None] - discs.points[nearest], normals[:, None]), axis=1, weights=weights)
    measured = np.clip(2 - 2 * gaps[:, 0] / reach, 0, 1)
    moves = OFFSET * cell + measured * (above - OFFSET * cell).clip(-0.6 * cell, 0.6 * cell)
    moves = (moves + neighbor_means(moves[:, None], faces)[:, 0]) / 2
    vertices = vertices - normals * np.minimum(moves, _room(field, distances, vertices, normals))[:, None]

    invented = gaps[:, 0] > reach
    confidence = np.where(invented, expit(tuning.sharpness * field.coarse.at(field.near, vertices)), 1)
    freedom = np.clip((gaps[:, 0] - reach) / (0.15 * field.radius), 0, 1)
    for number, plane in enumerate(planes):
        is_ground = hints.ground is not None and number == 0
        vertices = _reaching(
            vertices, freedom, plane, FARTHEST_REACH * field.radius if is_ground else np.inf, space, cell
        )
    for plane in planes:
        heights = vertices @ plane[:3] + plane[3]
        gap = heights.min() if 0 < heights.min() <= TOUCHING * cell else 0
        vertices -= np.outer(np.where(heights < gap + 0.5 * THINNEST * cell, heights, 0), plane[:3])
    return Surface(vertices, faces, invented, confidence)


def _calibrated(field: Field, discs: Discs, level: float) -> np.ndarray:
    """The distances, corrected away from the scan: an unsure field is rough, shrinks, and loses its thin parts."""
    coarse = field.distances[::2, ::2, ::2]
    doubt = np.clip(field.doubt / field.radius / SURE - 1, 0, 1)
    smooth = coarse + (ndimage.gaussian_filter(coarse, 1.0, truncate=2) - coarse) * doubt
    # A valley that nearly reaches zero, where surface is likely, is a sheet or a strut whose place is unsure.
    likely = np.clip(2 * ndimage.maximum_filter(field.near, 3) + 2, 0, 1)
    shortfall = ndimage.minimum_filter(smooth, 5).clip(0, DEEPEST * field.radius)
    change = smooth - coarse - level * field.radius - ndimage.uniform_filter(likely * shortfall, 3)

    unmeasured = ~field.coarse.nearest_to(discs.points)
    gaps = (ndimage.distance_transform_edt(unmeasured) - 1) * field.coarse.cell
    return field.distances + doubled((change * np.clip(gaps / (FADE * field.radius), 0, 1)).astype(np.float32))


def _planes(hints: Hints) -> list[np.ndarray]:
    """The ground and then the box's sides, each positive towards the object."""
    return [*([] if hints.ground is None else [hints.ground]), *([] if hints.box is None else hints.box.planes)]


def _standing(lattice: Lattice, distances: np.ndarray, discs: Discs, ground: np.ndarray, farthest: float) -> np.ndarray:
    """The field, with each part that is cut off above the ground extruded down to it, as legs and wheels often are."""
    cell, up = lattice.cell, ground[:3]
    heights = discs.points @ up + ground[3]
    low = float(np.quantile(heights, 0.002))
    closed_below = np.mean(np.abs(discs.normals[heights < low + 1.5 * cell] @ up) > 0.9) > 0.6
    if not cell < low < farthest or closed_below:
        return distances
    levels, cut = lattice.heights(ground), low + cell
    below = (levels < cut) & (levels > -2 * cell)
    parts = ndimage.label(below & (distances < OFFSET * cell), np.ones((3, 3, 3)))[0]
    hanging = (parts > 0) & ~np.isin(parts, parts[levels < cell])
    places = lattice.places(below)
    above = places + np.outer(cut - levels[below], up)
    near = lattice.at(ndimage.binary_dilation(hanging, np.ones((3, 3, 3))).astype(np.float32), above) > 0
    distances[below] = np.minimum(distances[below], np.where(near, lattice.at(distances, above), np.inf))
    return distances


def _room(field: Field, distances: np.ndarray, vertices: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(V,) how far each vertex can move inwards and stay on its side of a thin part."""
    cell = field.lattice.cell
    steps = cell * np.array([0.25, 0.6, 1.0, 1.4, 1.9, 2.6])
    depths = np.stack([OFFSET * cell - field.lattice.at(distances, vertices - step * normals) for step in steps])
    # The other side is where the ray leaves the solid, found by linear interpolation between two steps.
    shares = np.clip(depths[:-1] / np.maximum(depths[:-1] - depths[1:], 1e-9 * cell), 0, 1)
    thickness = steps[0] + np.diff(steps) @ (shares * np.minimum.accumulate(depths[:-1] > 0))
    return np.maximum(thickness / 2 - THINNEST * cell, 0)


def _reaching(
    vertices: np.ndarray, freedom: np.ndarray, plane: np.ndarray, farthest: float, space: SeenSpace | None, cell: float
) -> np.ndarray:
    """The vertices, with invented surface stretched until it meets the plane, unless that was seen to be empty.

    `freedom` is (V,): 0 for a measured vertex, which stays, to 1 for one far from the scan.
    """
    heights = vertices @ plane[:3] + plane[3]
    low, high = heights.min(), heights.max()
    pull = freedom * np.clip(1 - 2 * (heights - low) / (high - low), 0, 1)
    if not TOUCHING * cell < low < farthest or pull.max() < 0.3:
        return vertices
    stretch = np.quantile(heights[pull > 0.3] / pull[pull > 0.3], 0.02)
    moved = vertices - np.outer(pull * stretch, plane[:3])
    if stretch > 2 * farthest or (space is not None and np.mean(space.clearance(moved[pull > 0.3]) > 2 * cell) > 0.05):
        return vertices
    return moved
