"""A closed mesh that resolves what a dense scan resolves, and keeps to a coarse one where nothing was measured."""

from typing import NamedTuple

import numpy as np

from pointmend.errors import PointmendError
from pointmend.geometry.frame import Frame
from pointmend.geometry.lattice import Lattice
from pointmend.geometry.surface import face_normals, unit
from pointmend.meshing.box import oriented_box
from pointmend.meshing.edits import split_edges
from pointmend.meshing.extract import extract, without_crumbs
from pointmend.meshing.measures import dots, edge_lengths, lengths, neighbor_means
from pointmend.meshing.sides import REACH, WALL, Sides, at_nodes, distances_to, find_sides, follow_nearest
from pointmend.meshing.surfels import Surfels, joined, resolution, slabs, surfels
from pointmend.meshing.topology import components, edges_once, half_edges, is_watertight, pair_up, used
from pointmend.ops.arrays import nearest_neighbors
from pointmend.ops.cpu.jit import compiled

MOST_NODES = 24_000_000
LARGEST_AREA = 400_000  # in squared cells, which gives about 1.2 million faces
MARGIN = 0.03  # of the size: how far outside the coarse surface's box points still count
FINER = 0.8  # unless cells are below this share of the coarse mesh's edges, there is nothing to gain

# In cells.
BAND = 2.0  # how far from a surfel its plane counts
SEAM = 8.0  # over this distance from the scan, the coarse surface is bent to meet it
THINNEST = 0.3  # what a sheet keeps to each side


class Detailed(NamedTuple):
    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3), closed and looking outwards
    invented: np.ndarray  # (V,) bool: no measured point is near


def add_detail(
    vertices: np.ndarray,
    faces: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray | None = None,
    ground: np.ndarray | None = None,
) -> Detailed | None:
    """The implicit moving least squares surface (Kolluri) of a scan, in a narrow band; None if that is no finer.

    Args:
        vertices: (V, 3) of a coarse closed mesh that roughly fits the scan. It tells inside from outside.
        faces: (F, 3), looking outwards.
        points: (N, 3) measured points. Strays among them are ignored.
        normals: (N, 3), of either sign. They are used if they agree with the points.
        ground: A unit normal and an offset. The result is flat where it touches this plane, and never below it.
    """
    if not is_watertight(faces):
        raise PointmendError("detail can be added only to a closed mesh")
    side, noise = resolution(points - vertices[0])
    if not 0 < side < FINER * np.median(edge_lengths(vertices, edges_once(faces))):
        return None
    lattice = _lattice(vertices, faces, side)
    places = lattice.frame.enter(points)
    within = ((places > 2) & (places < np.array(lattice.shape) - 3)).all(axis=1)
    if within.sum() < len(points) / 2:
        return None
    if normals is not None:
        normals = normals[within] @ lattice.frame.axes.T.astype(np.float32)
    places = places[within]
    discs, neighbors = surfels(places, normals, lattice.shape, noise / lattice.cell)
    del places, normals
    if len(neighbors) < 100:
        return None

    coarse = lattice.frame.enter(vertices)
    sides = find_sides(coarse, faces, discs, neighbors, lattice.shape)
    discs = discs._replace(normals=discs.normals * np.where(sides.signs < 0, -1, 1)[:, None])
    if np.mean(sides.thin | (sides.signs != 0)) < 0.3:  # the coarse surface is not this scan's
        return None
    sheets, halves = slabs(discs, sides.thin)
    solid = discs.pick(sides.signs != 0)
    discs = joined(sheets, solid)
    guessed, on_sheet = _unmeasured(coarse, faces, discs, len(halves), sides)
    # Marching cubes needs a sheet to be over a cell thick. Afterwards it is pressed back.
    spread = sheets.normals * np.maximum(halves - WALL, 0)[:, None]
    layers = sheets._replace(points=sheets.points + spread), sheets._replace(points=sheets.points - spread)
    thin = joined(layers[0], layers[1].pick(halves > WALL), guessed.pick(on_sheet))
    field = _field(sides.inside, joined(solid, guessed.pick(~on_sheet)), thin)
    del sides, neighbors, solid, thin, layers

    fine, faces = extract(Lattice(Frame(np.zeros(3), 1.0), lattice.shape), field)
    del field
    if not len(faces):
        return None
    nearest, gaps = (column[:, 0] for column in nearest_neighbors(fine, discs.points, 1))
    measured = gaps < discs.radii[nearest] + 1.2
    kept, faces = without_crumbs(fine, faces, measured)
    fine, nearest, measured = fine[kept], nearest[kept], measured[kept]
    if len(rows := np.flatnonzero(measured & (nearest < len(halves)))):
        moves, own = np.zeros_like(fine), sheets.pick(nearest[rows])
        heights = dots(fine[rows] - own.points, own.normals).clip(-WALL, WALL)
        moves[rows] = own.normals * (heights * (1 - halves[nearest[rows]].clip(THINNEST, WALL) / WALL))[:, None]
        fine -= (moves + neighbor_means(moves, faces)) / 2
        around = faces[used(rows, len(fine))[faces].any(axis=1)]
        for step in (0.6, -0.63) * 3:  # Taubin's smoothing, against the steps between discs
            fine[rows] += step * (neighbor_means(fine, around)[rows] - fine[rows])
    fine = lattice.frame.leave(fine)
    if ground is not None:
        heights = fine @ ground[:3] + ground[3]
        fine -= np.outer(np.where(heights < 0.2 * lattice.cell, heights, 0), ground[:3])
    return Detailed(fine, faces, ~measured)


def _lattice(vertices: np.ndarray, faces: np.ndarray, side: float) -> Lattice:
    """A lattice along the mesh's own box, with cells of about that side if time and memory allow."""
    box = {name: np.array(value) for name, value in oriented_box(vertices).items()}
    size, area = float(lengths(box["size"])), lengths(face_normals(vertices, faces)).sum() / 2
    extent = box["size"] + 2 * MARGIN * size
    side = max(side, np.sqrt(area / LARGEST_AREA), np.cbrt(extent.prod() / MOST_NODES))
    side = size * 2 ** (np.round(6 * np.log2(side / size)) / 6)  # in steps, so that the order of points has no say
    x, y, z = (int(count) + 8 for count in extent / side)
    corner = box["centre"] - side * (np.array([x, y, z]) - 0.9) / 2 @ box["axes"]
    return Lattice(Frame(corner, side, box["axes"]), (x, y, z))


def _unmeasured(
    points: np.ndarray, faces: np.ndarray, discs: Surfels, thin: int, sides: Sides
) -> tuple[Surfels, np.ndarray]:
    """Surfels on the coarse surface where the scan has none, bent to meet it; and which of them lie on a sheet.

    The first `thin` of the scan's discs lie on sheets themselves.
    """
    for _ in range(8):
        nearest, gaps = (column[:, 0] for column in nearest_neighbors(points[faces].mean(axis=1), discs.points, 1))
        spans = edge_lengths(points, np.stack(half_edges(faces), axis=1)).reshape(-1, 3)
        open_ = gaps + 0.3 * spans.max(axis=1) * (spans.max(axis=1) > 1.8) > discs.radii[nearest] + 0.7
        faces, long = faces[open_], spans[open_].ravel() > 1.8
        if not long.any():
            break
        points, faces, _ = split_edges(points, faces, pair_up(faces)[0], long)
    places, normals = points[faces].mean(axis=1), face_normals(points, faces)
    weights, normals = lengths(normals) / 2, unit(normals)
    guessed = Surfels(places, normals, np.full(len(places), 0.7), weights, np.zeros(len(places), bool))
    if not len(places):
        return guessed, np.zeros(0, bool)
    kept = ~(at_nodes(sides.changed, places - normals) | at_nodes(sides.changed, places + normals))
    links, spans = nearest_neighbors(places, places, 12)
    hollow = ~np.any([at_nodes(sides.inside, places - depth * normals) for depth in (0.9, 1.4)], axis=0)
    sheets = (hollow * weights)[links].sum(axis=1) > 0.5 * weights[links].sum(axis=1)
    kept &= sheets | ~hollow  # the rest are slivers that have turned over
    nearest, gaps = nearest_neighbors(places, discs.points, 6)
    ways, theirs = discs.points[nearest] - places[:, None], discs.normals[nearest]
    # What fills a hole lies beside the scan's rim. What hovers over measured surface is the coarse one's error.
    over = (np.abs(dots(ways, theirs)) > 0.6 * gaps) & ~discs.on_rim[nearest]
    kept &= (over.mean(axis=1) < 0.6) | (gaps[:, 0] > SEAM)
    # So is a scrap that stays near the scan, on the edge of a sheet or in a slot.
    linked = (spans < 2) & kept[:, None] & kept[links]
    scraps = components(len(places), np.nonzero(linked)[0], links[linked])
    doubt = np.bincount(scraps, (over | (nearest < thin)).mean(axis=1)) / np.bincount(scraps)
    kept &= ((np.bincount(scraps, gaps[:, 0] > REACH) > 0) | (doubt < 0.15))[scraps]
    # Each neighbour's plane tells how far off the coarse surface is, if the two face the same way.
    trust = np.clip(dots(theirs, normals[:, None]), 0, 1) ** 4 * (nearest >= thin)
    offsets = dots(ways, unit(theirs + normals[:, None])).clip(-1.5, 1.5)
    fade = np.clip(1 - (gaps[:, 0] / SEAM) ** 2, 0, 1) ** 2
    places += normals * (fade * (trust * offsets).sum(axis=1) / (trust.sum(axis=1) + 0.5))[:, None]
    return guessed.pick(kept), sheets[kept]


def _field(inside: np.ndarray, oriented: Surfels, thin: Surfels) -> np.ndarray:
    """Signed distances near the surfels, and only the side elsewhere. Those that are `thin` are thickened."""
    squares = np.full(inside.shape, REACH**2, np.float32)
    follow_nearest(inside, squares, oriented.points, oriented.normals, True)
    follow_nearest(inside, squares, thin.points, thin.normals, False)
    del squares
    field = np.where(inside, np.float32(-BAND), np.float32(BAND))
    weights = np.full(inside.shape, 2e-3, np.float32)
    field *= weights
    _add_planes(field, weights, oriented.points, oriented.normals, oriented.radii, oriented.weights)
    field /= weights
    del weights
    if len(thin.points):
        np.minimum(field, distances_to(thin, inside.shape, BAND) - np.float32(WALL), out=field)
    return field


@compiled(fastmath=True)
def _add_planes(
    sums: np.ndarray,
    totals: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    radii: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Add each surfel's weight to `totals`, and the weighted height above its plane to `sums`, at the nodes near it."""
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        reach = max(BAND, radii[row] + 1.1)
        for i in range(max(int(x - reach) + 1, 0), min(int(x + reach) + 1, sums.shape[0])):
            for j in range(max(int(y - reach) + 1, 0), min(int(y + reach) + 1, sums.shape[1])):
                for k in range(max(int(z - reach) + 1, 0), min(int(z + reach) + 1, sums.shape[2])):
                    weight = weights[row] * max(1 - ((i - x) ** 2 + (j - y) ** 2 + (k - z) ** 2) / reach**2, 0.0) ** 4
                    height = (i - x) * normals[row, 0] + (j - y) * normals[row, 1] + (k - z) * normals[row, 2]
                    totals[i, j, k] += weight
                    sums[i, j, k] += weight * height
