"""Where triangles pass through a mesh, and moving vertices so that none do."""

from typing import TYPE_CHECKING

import numpy as np

from pointmend.geometry.mesh_distance import box_tree
from pointmend.geometry.surface import face_normals
from pointmend.geometry.triples import Vector, between, cross, dot, row
from pointmend.meshing.measures import dots
from pointmend.meshing.topology import used
from pointmend.ops.cpu.jit import WIDTH, Floats2, Ints1, Ints2, kernel
from pointmend.ops.cpu.tree import CHILD, START, STOP

if TYPE_CHECKING:
    from pointmend.ops.cpu.lanes import bits, first_lane, load

GRAZE = 1e-9  # in working coordinates: an end that is this near to a plane only touches it
FOLDED = 0.01  # a face with no more of its area left, as seen along its old normal, has folded


def crossing_pairs(points: np.ndarray, faces: np.ndarray, few: np.ndarray, graze: float = GRAZE) -> np.ndarray:
    """Rows (K, 2) of `faces` and of `few` that pass through each other. Shared corners and edges do not count."""
    if not len(few) or not len(faces):
        return np.empty((0, 2), np.int64)
    order, boxes, nodes = box_tree(points.take(few, axis=0))
    face, other = _cross(points, faces, few[order], boxes.T, nodes, graze).reshape(-1, 2).T
    return np.column_stack([face, order[other]])


def moved_safely(points: np.ndarray, faces: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The (V, 3) points after as much of their moves as folds no face over and takes none through another."""
    shares = moves.any(axis=1).astype(float)
    moved, near = points + moves, faces[sum(shares[corner] for corner in faces.T) > 0]
    before = face_normals(points, near)
    changed = unchecked = np.ones(len(near), bool)
    while unchecked.any():
        # Folds are cheap to find, so they go first.
        old = before[changed]
        folded = dots(face_normals(moved, near[changed]), old) <= FOLDED * dots(old, old)
        blamed = used(near[changed][folded], len(points)) & (shares > 0)
        if not blamed.any():
            pairs, few = crossing_pairs(moved, faces, near[unchecked]), near[unchecked]
            blamed = used(np.vstack([faces[pairs[:, 0]], few[pairs[:, 1]]]), len(points)) & (shares > 0)
            unchecked = np.zeros_like(unchecked)
        shares[blamed] = np.where(shares[blamed] > 0.5, 0.5, 0)
        moved[blamed] = points[blamed] + shares[blamed, None] * moves[blamed]
        changed = blamed[near[:, 0]] | blamed[near[:, 1]] | blamed[near[:, 2]]
        unchecked = unchecked | changed
    return moved


def _free(corner: int, a: int, b: int, c: int) -> bool:
    return (corner != a) & (corner != b) & (corner != c)


def _pierces(p: Vector, q: Vector, a: Vector, b: Vector, c: Vector, facing: Vector, graze: float) -> bool:
    """Whether the edge pq passes through the triangle abc, whose normal is `facing`."""
    before, after = dot(between(a, p), facing), dot(between(a, q), facing)
    if not (before * after < 0 and min(before * before, after * after) > graze**2 * dot(facing, facing)):
        return False
    way, a, b, c = between(p, q), between(p, a), between(p, b), between(p, c)
    u, v, w = dot(way, cross(a, b)), dot(way, cross(b, c)), dot(way, cross(c, a))
    return min(u, v, w) >= 0 or max(u, v, w) <= 0


def _enters(ours: tuple, free: tuple[bool, bool, bool], theirs: tuple, graze: float) -> bool:
    """Whether an edge between `free` corners of one triangle passes through the other."""
    (p, q, r), (a, b, c) = ours, theirs
    facing = cross(between(a, b), between(a, c))
    return (
        (free[0] & free[1] and _pierces(p, q, a, b, c, facing, graze))
        or (free[1] & free[2] and _pierces(q, r, a, b, c, facing, graze))
        or (free[2] & free[0] and _pierces(r, p, a, b, c, facing, graze))
    )


@kernel
def _cross(points: Floats2, faces: Ints2, others: Ints2, boxes: Floats2, nodes: Ints2, graze: float) -> Ints1:
    """Consecutive faces mostly lie close together, so they walk the tree as one packet, one in each SIMD lane."""
    pairs, count, stack = np.empty(64, np.int64), 0, np.empty(len(nodes), np.int64)
    own, bounds = np.empty((6, WIDTH)), np.empty((6, len(others)))
    for other in range(len(others)):
        _fit_box(points, others, other, bounds, other)
    for first in range(0, len(faces), WIDTH):
        for lane in range(WIDTH):
            _fit_box(points, faces, min(first + lane, len(faces) - 1), own, lane)
        real = (1 << min(WIDTH, len(faces) - first)) - 1
        stack[0], waiting = 0, 1
        while waiting:
            waiting -= 1
            node = stack[waiting]
            child = nodes[node, CHILD]
            for side in range(2 if child else 0):
                stack[waiting] = child + side
                waiting += _overlaps(own, boxes, child + side) != 0
            for other in range(nodes[node, START], 0 if child else nodes[node, STOP]):
                d, e, f, lanes = others[other, 0], others[other, 1], others[other, 2], _overlaps(own, bounds, other)
                while lanes & real:
                    face, lanes = first + first_lane(lanes), lanes & (lanes - 1)
                    a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
                    our_free = _free(a, d, e, f), _free(b, d, e, f), _free(c, d, e, f)
                    if our_free[0] + our_free[1] + our_free[2] < 2:
                        continue
                    ours = row(points, a), row(points, b), row(points, c)
                    theirs = row(points, d), row(points, e), row(points, f)
                    their_free = _free(d, a, b, c), _free(e, a, b, c), _free(f, a, b, c)
                    if _enters(ours, our_free, theirs, graze) or _enters(theirs, their_free, ours, graze):
                        if count == len(pairs):
                            pairs = _enlarged(pairs)
                        pairs[count], pairs[count + 1], count = face, other, count + 2
    return pairs[:count]


def _fit_box(points: np.ndarray, faces: np.ndarray, face: int, boxes: np.ndarray, column: int) -> None:
    for axis in range(3):
        a, b, c = points[faces[face, 0], axis], points[faces[face, 1], axis], points[faces[face, 2], axis]
        boxes[axis, column], boxes[3 + axis, column] = min(a, b, c), max(a, b, c)


def _overlaps(packet: np.ndarray, boxes: np.ndarray, column: int) -> int:
    """A bit for each of the (6, WIDTH) boxes that touches one of the (6, N) others."""
    apart = 0
    for axis in range(3):
        low, high = load(packet, (axis, 0)), load(packet, (3 + axis, 0))
        apart |= bits((boxes[3 + axis, column] < low) | (high < boxes[axis, column]))
    return apart ^ ((1 << WIDTH) - 1)


def _enlarged(values: np.ndarray) -> np.ndarray:
    larger = np.empty(2 * len(values), np.int64)
    for i in range(len(values)):
        larger[i] = values[i]
    return larger
