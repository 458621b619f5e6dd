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
from pointmend.restoration.field import Field
from pointmend.weights.card import Tuning

# In cells of the lattice. A sheet must be a cell thick for marching cubes to find it, so the surface is extracted
# outside the true one and then drawn back, until a thin part has THINNEST left to each side.
SURE, UNSURE, BLUR = 0.025, 0.12, 1.0
OFFSET = 0.65
THINNEST = 0.15
MEASURED = 1.6  # surface within this many disc radii of a point counts as measured
FARTHEST_REACH = 0.25  # in the object's radius: invented surface that ends higher above the ground does not stand on it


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


VALLEY, LIKELY, MIRROR, IMG, CARVE, WIN, UNI, LIFT = 0.0, 0.0, 0, 0.0, 0, 5, 0.0, 0.0


def surface_of(solution) -> Surface:
    field, discs, hints, tuning, guess = solution.field, solution.discs, solution.hints, solution.tuning, solution.guess
    images = None
    if MIRROR and hints.sensor is None and guess.unseen is not None and guess.incomplete > 0.9 and (missing := guess.unseen > 0.3).sum() > 30:
        from pointmend.restoration.mirror import mirror_images
        radius = float(np.linalg.norm(guess.points - guess.points.mean(axis=0), axis=1).max())
        errors = np.concatenate([run.error for run in guess.passes])
        found = mirror_images(discs.points, discs.normals, 0.6 * float(np.median(discs.radii)), guess.points[missing], errors[missing], radius)
        if len(found.points) > 30:
            images = Discs.of(found.points, found.normals)
    lattice, cell = field.lattice, field.lattice.cell
    space = None if hints.sensor is None else SeenSpace.of(hints.sensor, discs.points, hints.surroundings)
    distances = _calibrated(field, tuning.level)
    both = discs if images is None else Discs(*map(np.concatenate, zip(discs, images)))
    distances = fit(lattice, distances, both)
    if hints.ground is not None:
        farthest = np.inf if hints.surroundings is None else FARTHEST_REACH * field.radius
        distances = _standing(lattice, with_discs(lattice, distances, discs), discs, hints.ground, farthest)
    if space is not None:
        inside = distances < 2 * cell
        distances[inside] = np.maximum(distances[inside], np.minimum(space.clearance(lattice.places(inside)), 2 * cell))
    distances = with_discs(lattice, distances, both)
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
    above = (weights * dots(vertices[:, None] - discs.points[nearest], normals[:, None])).sum(axis=1) / weights.sum(
        axis=1
    )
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
        vertices -= np.outer(np.where(heights < 0.5 * THINNEST * cell, heights, 0), plane[:3])
    return Surface(vertices, faces, invented, confidence)


def _calibrated(field: Field, level: float) -> np.ndarray:
    """The distances, smoothed and swollen where the prior is in doubt. An unsure field is rough, and shrinks."""
    doubt, coarse = np.clip(field.doubt / field.radius, SURE, UNSURE) - SURE, field.distances[::2, ::2, ::2]
    smoothing = (ndimage.gaussian_filter(coarse, BLUR, truncate=2) - coarse) * np.minimum(doubt / SURE, 1)
    change = smoothing - level * field.radius * doubt - UNI * field.radius
    if VALLEY:
        floor = ndimage.minimum_filter(coarse + smoothing, int(WIN))
        likely = np.clip((ndimage.maximum_filter(field.near, 3) - LIKELY) / 0.5, 0, 1)
        change -= ndimage.uniform_filter(likely * np.clip(floor + LIFT * field.lattice.cell, 0, VALLEY * field.radius), 3)
    return field.distances + doubled(change.astype(np.float32))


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
    if not 0.5 * cell < low < farthest or pull.max() < 0.3:
        return vertices
    stretch = np.quantile(heights[pull > 0.3] / pull[pull > 0.3], 0.02)
    moved = vertices - np.outer(pull * stretch, plane[:3])
    if stretch > 2 * farthest or (space is not None and np.mean(space.clearance(moved[pull > 0.3]) > 2 * cell) > 0.05):
        return vertices
    return moved
