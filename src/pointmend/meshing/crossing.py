"""Where triangles and segments pass through a mesh."""

import numpy as np

from pointmend.geometry.mesh_distance import box_tree
from pointmend.meshing.edits import difference, dot, normal
from pointmend.ops.cpu.jit import compiled

GRAZE = 1e-9  # in working coordinates: an end that is this near to a plane only touches it


def crossing_pairs(points: np.ndarray, faces: np.ndarray, few: np.ndarray) -> np.ndarray:
    """Rows (K, 2) of `faces` and of `few` that pass through each other. Shared corners and edges do not count."""
    if not len(few) or not len(faces):
        return np.empty((0, 2), np.int64)
    return _cross(points, faces, few, *box_tree(points[few]), False)[0]


def free_shares(points: np.ndarray, faces: np.ndarray, vertices: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The share (V,) of each of the (V, 3) steps that those vertices can take before they meet a face; at most 1."""
    tips = len(points) + np.arange(len(vertices))
    both = np.concatenate([points, points[vertices] + steps])
    pairs, along = _cross(both, np.stack([vertices, tips, tips], axis=1), faces, *box_tree(points[faces]), True)
    shares = np.ones(len(vertices))
    np.minimum.at(shares, pairs[:, 0], along)
    return shares


@compiled
def _pierce(points: np.ndarray, p: int, q: int, a: int, b: int, c: int) -> float:
    """How far along the segment pq it passes through the triangle abc; -1 if it does not."""
    facing = normal(points, a, b, c)
    start, end = dot(difference(points, p, a), facing), dot(difference(points, q, a), facing)
    if start * end >= 0 or min(start * start, end * end) <= GRAZE**2 * dot(facing, facing):
        return -1.0
    if p in (a, b, c) or q in (a, b, c):
        return -1.0
    way = difference(points, q, p)
    u, v, w = dot(way, normal(points, p, a, b)), dot(way, normal(points, p, b, c)), dot(way, normal(points, p, c, a))
    return start / (start - end) if min(u, v, w) >= 0 or max(u, v, w) <= 0 else -1.0


@compiled
def _cross(
    points: np.ndarray,
    faces: np.ndarray,
    others: np.ndarray,
    leaves: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    first_edge_only: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that cross, and how far along the piercing edge."""
    found, nodes, box = [(0, 0, 0.0)][:0], np.empty(64, np.int64), np.empty((2, 3))
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for i in range(3):
            box[0, i] = min(points[a, i], points[b, i], points[c, i])
            box[1, i] = max(points[a, i], points[b, i], points[c, i])
        nodes[0], waiting = 1, 1
        while waiting:
            waiting -= 1
            node, apart = nodes[waiting], False
            for i in range(3):
                apart |= lows[node, i] > box[1, i] or highs[node, i] < box[0, i]
            if apart:
                continue
            if node < len(leaves):
                nodes[waiting], nodes[waiting + 1] = 2 * node, 2 * node + 1
                waiting += 2
                continue
            for slot in range(leaves.shape[1]):
                other = leaves[node - len(leaves), slot]
                d, e, f = others[other, 0], others[other, 1], others[other, 2]
                along = _pierce(points, a, b, d, e, f)
                if not first_edge_only:
                    along = max(along, _pierce(points, b, c, d, e, f), _pierce(points, c, a, d, e, f))
                    along = max(along, _pierce(points, d, e, a, b, c), _pierce(points, e, f, a, b, c))
                    along = max(along, _pierce(points, f, d, a, b, c))
                if along >= 0:
                    found.append((face, other, along))
    pairs, shares = np.empty((len(found), 2), np.int64), np.empty(len(found))
    for row in range(len(found)):
        pairs[row, 0], pairs[row, 1], shares[row] = found[row]
    return pairs, shares
