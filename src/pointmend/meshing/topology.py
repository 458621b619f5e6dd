"""How triangles hang together. Half-edge 3f + i runs from corner i of face f to its next corner.

Faces are (F, 3) vertex numbers, and arrays over half-edges, such as `twins`, are (3F,).
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def half_edges(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (3F,) vertices at which the half-edges start, and those at which they end."""
    return faces.ravel(), faces.take([1, 2, 0], axis=1).ravel()


def edge_keys(faces: np.ndarray) -> np.ndarray:
    """A number (3F,) for each half-edge, which is the same for all that join the same two vertices."""
    start, end = half_edges(faces)
    return np.minimum(start, end).astype(np.int64) << 32 | np.maximum(start, end)


def pair_up(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each half-edge's twin, or -1 unless its edge has exactly two faces; and the number of faces on its edge."""
    keys = edge_keys(faces)
    order = np.argsort(keys)
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    counts = np.diff(firsts, append=len(keys))
    twins, sharing = np.full(len(keys), -1), np.empty(len(keys), np.int32)
    sharing[order] = np.repeat(counts, counts)
    one, other = order[firsts[counts == 2]], order[firsts[counts == 2] + 1]
    twins[one], twins[other] = other, one
    return twins, sharing


def edges_once(faces: np.ndarray) -> np.ndarray:
    """The (E, 2) edges of an oriented mesh, from their lower vertex. Those of its boundary may be left out."""
    start, end = half_edges(faces)
    rising = np.flatnonzero(start < end)
    return np.stack([start.take(rising), end.take(rising)], axis=1)


def components(count: int, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A label (count,) for each connected component of the graph that links `one` to `other`."""
    links = coo_array((np.ones(len(one), bool), (one, other)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def pieces(twins: np.ndarray) -> np.ndarray:
    """A label (F,) that is shared by faces which are joined through edges."""
    joined = np.flatnonzero(twins > np.arange(len(twins)))
    return components(len(twins) // 3, joined // 3, twins[joined] // 3)


def first_equal(rows: np.ndarray) -> np.ndarray:
    """For each of the (N, K) rows, the index of the first one that equals it."""
    order = np.lexsort(rows.T)
    ordered, fresh = rows.take(order, axis=0), np.ones(len(rows), bool)
    fresh[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    first = np.empty(len(rows), np.int64)
    first[order] = order[fresh][np.cumsum(fresh) - 1]
    return first


def proper(faces: np.ndarray) -> np.ndarray:
    """Which faces have three different corners."""
    return (faces != faces.take([1, 2, 0], axis=1)).all(axis=1)


def used(faces: np.ndarray, count: int) -> np.ndarray:
    """Which of `count` vertices are corners of the faces."""
    found = np.zeros(count, bool)
    found[faces.ravel()] = True
    return found


def renumber(faces: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The faces, as indices into the vertices that the mask keeps."""
    return (np.cumsum(kept) - 1).take(faces)


def sum_by(labels: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The (count, K) sums of the (N, K) values that share a label."""
    return np.stack([np.bincount(labels, column, count) for column in values.T], axis=1)


def is_watertight(faces: np.ndarray) -> bool:
    """Whether every edge is used once in each direction."""
    start, end = half_edges(faces)
    keys = edge_keys(faces)
    up, down = np.sort(keys[start < end]), np.sort(keys[start > end])
    return bool(2 * len(up) == len(keys) > 0 and np.array_equal(up, down) and np.diff(up).all())


def fan(arriving: int, twins: np.ndarray) -> list[int]:
    """The half-edges that leave a boundary vertex, face by face, from the open one that arrives to the next gap."""
    leaving = []
    while arriving >= 0:
        leaving.append(arriving - arriving % 3 + (arriving + 1) % 3)
        arriving = int(twins[leaving[-1]])
    return leaving


def boundary_loops(faces: np.ndarray, twins: np.ndarray, opened: np.ndarray | None = None) -> list[np.ndarray]:
    """The open half-edges of an oriented mesh, as loops in the order in which a patch passes their end vertices.

    Where several fans of faces meet in one vertex, a loop crosses the gap from one fan to the next. Two holes that
    touch are then two loops, and the vertex is manifold once they are filled.
    """
    opened = np.flatnonzero(twins < 0) if opened is None else opened
    arriving: dict[int, list[int]] = {}
    for edge, vertex in zip(opened.tolist(), faces[opened // 3, (opened + 1) % 3].tolist(), strict=True):
        arriving.setdefault(vertex, []).append(edge)
    before = {}
    for edge, vertex in zip(opened.tolist(), faces[opened // 3, opened % 3].tolist(), strict=True):
        edges = arriving[vertex]
        own = 0 if len(edges) == 1 else [fan(each, twins)[-1] for each in edges].index(edge)
        before[edge] = edges[own - 1]
    loops = []
    for edge in opened.tolist():
        loop = []
        while edge in before:
            loop.append(edge)
            edge = before.pop(edge)
        if loop:
            loops.append(np.array(loop))
    return loops


def loop_vertices(faces: np.ndarray, loop: np.ndarray) -> np.ndarray:
    """The rim of a boundary loop: its vertices, anticlockwise as seen from outside the solid."""
    return faces[loop // 3, (loop + 1) % 3]
