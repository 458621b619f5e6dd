"""Sorting a repaired mesh's pieces into bodies, islands and crumbs, and its boundary loops into holes.

Throughout, `points` are (N, 3) and `faces` are (F, 3) indices into them.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from pointmend.geometry.mesh_distance import distances_to_surface
from pointmend.geometry.raycast import look_along
from pointmend.geometry.surface import face_normals, unit
from pointmend.meshing.crossing import crossing_pairs
from pointmend.meshing.measures import area_vector, cone_volumes, dots, lengths
from pointmend.meshing.topology import boundary_loops, components, loop_vertices, pair_up, pieces, sum_by

CRUMB_AREA = 0.002  # share of the area below which a floating piece is a crumb
SCRAP = 0.03  # the same for a sheet, which encloses nothing
SHEET = 0.7  # a piece is a sheet if it casts a shadow of this share of its area
FEWEST_ISLAND_FACES = 3
FEWEST_PART_FACES = 4
TOUCHING = 4e-3  # in working coordinates


@dataclass(eq=False)
class Hole:
    """An opening, in working coordinates."""

    rim: np.ndarray  # (n,) vertices, anticlockwise from outside
    piece: int
    centre: np.ndarray
    facing: np.ndarray  # the area vector of a patch
    radius: float  # root mean square distance of the rim from the centre
    islands: list[np.ndarray] = field(default_factory=list)  # their rims
    partner: int = -1  # the piece of a second hole, whose rims are among the islands
    tube: bool = False  # the only island is the other end of a limb

    @classmethod
    def of(cls, points: np.ndarray, rim: np.ndarray, piece: int) -> "Hole":
        outline = points[rim]
        centre = outline.mean(axis=0)
        return cls(rim, piece, centre, area_vector(outline), float(np.sqrt(outline.var(axis=0).sum())))

    @property
    def rims(self) -> list[np.ndarray]:
        return [self.rim, *self.islands]


def openings(points: np.ndarray, faces: np.ndarray) -> tuple[list[Hole], np.ndarray]:
    """Every boundary loop as a hole of its own, and the piece (F,) of each face."""
    twins = pair_up(faces)[0]
    labels, loops = pieces(twins), boundary_loops(faces, twins)
    if loops:  # parts that touch only in corners can share a rim
        firsts = np.repeat([loop[0] for loop in loops], [len(loop) for loop in loops])
        labels = components(labels.max() + 1, labels[firsts // 3], labels[np.concatenate(loops) // 3])[labels]
    return [Hole.of(points, loop_vertices(faces, loop), labels[loop[0] // 3]) for loop in loops], labels


def find_holes(
    points: np.ndarray, faces: np.ndarray, counts: Counter[str], settled: bool = False
) -> tuple[np.ndarray, np.ndarray, list[Hole]]:
    """The faces, without crumbs and looking outwards; the piece of each; and the holes with their islands.

    If the pieces are `settled` by an earlier call, none is turned, and only crumbs with holes are dropped.
    """
    holes, labels = openings(points, faces)
    normals, sizes = face_normals(points, faces) / 2, np.bincount(labels)
    areas = np.bincount(labels, lengths(normals))
    sheets = lengths(sum_by(labels, normals, len(areas))) >= SHEET * areas
    shores = {hole.piece: hole for hole in sorted(holes, key=lambda hole: hole.radius) if sheets[hole.piece]}
    hosts = _hosts(points, holes, [shore for shore in shores.values() if sizes[shore.piece] >= FEWEST_ISLAND_FACES])
    islands = np.isin(np.arange(len(areas)), list(hosts))

    crumbs = ~islands & (areas < np.where(sheets, SCRAP, CRUMB_AREA) * areas.sum()) & (areas < areas.max())
    parts = crumbs & ~sheets
    if settled:
        crumbs &= np.isin(np.arange(len(areas)), [hole.piece for hole in holes]) & sheets | (sizes < FEWEST_PART_FACES)
    else:
        crumbs[_attached(points, faces, labels, parts & (sizes >= FEWEST_PART_FACES), ~crumbs)] = False
    crumbs[[piece for piece, host in hosts.items() if crumbs[host.piece]]] = True

    inverted = _inside_out(points, faces, labels, holes, ~crumbs & ~islands & (not settled), areas)
    for piece, host in hosts.items():
        inverted[piece] = inverted[host.piece] ^ (host.facing @ shores[piece].facing > 0)
    for hole in holes:
        if inverted[hole.piece]:
            hole.rim, hole.facing = hole.rim[::-1], -hole.facing
    for piece, host in hosts.items():
        host.islands.append(shores[piece].rim)
    joined = {shores[piece] for piece in hosts}
    kept = ~crumbs[labels]
    counts["crumbs"] += int(crumbs.sum())
    counts["flipped_faces"] += int(sizes[inverted & ~crumbs].sum())
    faces = np.where(inverted[labels, None], faces[:, ::-1], faces)
    return faces[kept], labels[kept], [hole for hole in holes if hole not in joined and not crumbs[hole.piece]]


def _attached(
    points: np.ndarray, faces: np.ndarray, labels: np.ndarray, parts: np.ndarray, held: np.ndarray
) -> np.ndarray:
    """Which of the small `parts` do not float: like a button, each touches a piece that is `held`, or such a part."""
    attached = np.zeros_like(parts)
    for _ in range(3):
        loose, around = np.flatnonzero((parts & ~attached)[labels]), faces[held[labels]]
        if not len(loose) or not len(around):
            break
        # A tree of all the faces would cost more than the rest of the search.
        corners, reach = points[faces[loose, 0]], lengths(points[around[:, :2]] - points[around[:, 2:]]).max(axis=1)
        gaps = KDTree(corners).query(points[around[:, 2]], distance_upper_bound=reach.max() + TOUCHING)[0]
        touching = np.zeros(len(loose), bool)
        if len(near := around[gaps <= reach + TOUCHING]):
            touching = distances_to_surface(corners, points, near) < TOUCHING
        touching[crossing_pairs(points, around, faces[loose])[:, 1]] = True
        held = np.bincount(labels[loose], touching, len(parts)) > 0
        attached |= held
    return attached


def _hosts(points: np.ndarray, holes: list[Hole], shores: list[Hole]) -> dict[int, Hole]:
    """For each sheet, given by its outer rim, the smallest hole of another piece that surrounds it, if any does."""
    hosts: dict[int, Hole] = {}
    if not shores:
        return hosts
    tree, outer = KDTree([shore.centre for shore in shores]), set(shores)
    for hole in sorted(holes, key=lambda hole: -hole.radius):
        if hole in outer:
            continue
        for row in tree.query_ball_point(hole.centre, 2 * hole.radius):
            shore, axes = shores[row], look_along(hole.facing if hole.facing.any() else np.ones(3))
            if shore.piece == hole.piece or shore.radius >= hole.radius:
                continue
            around = (points[hole.rim] - shore.centre) @ (axes[0] + 1j * axes[1])
            turns = np.angle(np.roll(around, 1) * around.conj()).sum() / (2 * np.pi)
            near = abs((shore.centre - hole.centre) @ axes[2]) < hole.radius
            if abs(turns) > 0.5 and near and abs(unit(shore.facing) @ axes[2]) > 0.3:
                hosts[shore.piece] = hole
    return hosts


def _inside_out(
    points: np.ndarray, faces: np.ndarray, labels: np.ndarray, holes: list[Hole], bodies: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """Which pieces look inwards, by their signed volume with a cone over each hole. A cavity rightly does."""
    volumes = np.bincount(labels, cone_volumes(points, faces))
    for hole in holes:
        volumes[hole.piece] += hole.centre @ hole.facing / 3
    largest = np.argmax(areas * bodies)
    inverted = bodies & (volumes < 0)
    for piece in np.flatnonzero(bodies & (inverted != inverted[largest])):
        others = (bodies & (np.abs(volumes) > abs(volumes[piece])))[labels]
        if abs(_winding_number(points[faces[others]] - points[faces[np.argmax(labels == piece), 0]])) > 0.5:
            inverted[piece] = inverted[largest]
    return inverted


def _winding_number(triangles: np.ndarray) -> float:
    """How often the (F, 3, 3) triangles wrap the origin, from their solid angles (van Oosterom and Strackee)."""
    a, b, c = unit(triangles).transpose(1, 0, 2)
    return float(np.arctan2(dots(a, np.cross(b, c)), 1 + dots(a, b) + dots(b, c) + dots(c, a)).sum() / (2 * np.pi))
