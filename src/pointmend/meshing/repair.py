"""Local repairs that turn triangles, as scanners and editors leave them, into an oriented mesh with simple holes.

Throughout, `points` are (N, 3) and `faces` are (F, 3) indices into them.
"""

from collections import Counter

import numpy as np
from scipy.spatial import KDTree

from pointmend.meshing.topology import (
    boundary_loops,
    components,
    edge_keys,
    fan,
    first_equal,
    half_edges,
    loop_vertices,
    pair_up,
    pieces,
    proper,
    used,
)

CRACK = 1e-6  # in working coordinates: boundary vertices this near to each other are one


def repair(points: np.ndarray, faces: np.ndarray, counts: Counter[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertices, then copies of some; the faces that stay, in their order; and a mask (N,) of welded vertices."""
    merged = _weld(points, faces)
    welded = merged != np.arange(len(points))
    counts["welded_vertices"] += int(welded.sum())
    faces = _keep(merged[faces], proper(merged[faces]), counts, "degenerate_faces")
    faces = _keep(faces, first_equal(np.sort(faces, axis=1)) == np.arange(len(faces)), counts, "duplicate_faces")
    twins, sharing = pair_up(faces)
    if (sharing > 2).any():
        faces, copied = _part_bodies(faces, twins, sharing, len(points))
        points = np.concatenate([points, points[copied]])
        counts["parted_vertices"] += len(copied)
        twins, sharing = pair_up(faces)
    if (sharing > 2).any():
        faces = _keep(faces, _two_per_edge(faces, twins, sharing), counts, "non_manifold_faces")
        twins = pair_up(faces)[0]
    faces = _orient(faces, twins, counts)
    return points, unpinch(faces, counts), welded


def _keep(faces: np.ndarray, kept: np.ndarray, counts: Counter[str], cause: str) -> np.ndarray:
    counts[cause] += int((~kept).sum())
    return faces[kept]


def _weld(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The vertex that stands for each. Only boundary vertices merge, so that closed parts which touch stay apart."""
    merged = np.arange(len(points))
    for exact in (True, False):
        current = merged[faces]
        start, end = half_edges(current)
        loose = pair_up(current)[1] != 2
        rows = np.flatnonzero(used(np.stack([start[loose], end[loose]]), len(points)))
        if not len(rows):
            break
        into = np.arange(len(points))
        if exact:  # first, because a soup has too many boundary vertices for a neighbour search
            into[rows] = rows[first_equal(points[rows])]
        else:
            gaps, nearest = KDTree(points[rows]).query(points[rows], 6, distance_upper_bound=CRACK)
            groups = components(len(rows), np.nonzero(gaps < np.inf)[0], nearest[gaps < np.inf])
            into[rows] = rows[first_equal(groups[:, None])]
        merged = into[merged]
    return merged


def _part_bodies(
    faces: np.ndarray, twins: np.ndarray, sharing: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give each body that only touches others along edges its own vertices there. Returns faces and what was copied."""
    sheets, crowded = pieces(twins).astype(np.int64), np.flatnonzero(sharing > 2)
    owners, start = sheets[crowded // 3], faces.ravel()[crowded]
    groups = first_equal(np.stack([owners, edge_keys(faces)[crowded]], axis=1))
    apart = np.bincount(owners, np.bincount(groups)[groups] != 2, sheets.max() + 1) == 0
    apart[np.bincount(sheets).argmax()] = False
    keys = sheets[:, None] * count + faces
    copies = np.unique((owners * count + start)[apart[owners]])
    copies = np.union1d(copies, (owners * count + half_edges(faces)[1][crowded])[apart[owners]])
    return np.where(np.isin(keys, copies), count + np.searchsorted(copies, keys), faces), copies % count


def _two_per_edge(faces: np.ndarray, twins: np.ndarray, sharing: np.ndarray) -> np.ndarray:
    """Which faces stay if each edge keeps two: those of the largest sheets, which fins and inner walls are not."""
    sheets = pieces(twins)
    crowded = np.flatnonzero(sharing > 2)
    start, end = (ends[crowded] for ends in half_edges(faces))
    edge = first_equal(np.sort(np.stack([start, end], axis=1), axis=1))
    owners = crowded // 3
    loose_sides = (sharing.reshape(-1, 3)[owners] == 1).sum(axis=1)
    order = np.lexsort((sheets[owners], loose_sides, -np.bincount(sheets)[sheets[owners]], edge))
    rank = np.arange(len(order)) - np.searchsorted(edge[order], edge[order])
    kept = np.ones(len(faces), bool)
    kept[owners[order[rank >= 2]]] = False
    return kept


def _orient(faces: np.ndarray, twins: np.ndarray, counts: Counter[str]) -> np.ndarray:
    """Each piece turned the way that most of its faces are."""
    joined = np.flatnonzero(twins > np.arange(len(twins)))
    clash = faces.ravel()[joined] == faces.ravel()[twins[joined]]
    if not clash.any():
        return faces
    # In the double cover, node f is a face as it is and node F + f the same face flipped.
    count, one, other = len(faces), joined // 3, twins[joined] // 3
    links = np.concatenate([one, one + count]), np.concatenate([other + count * clash, other + count * ~clash])
    as_is, flipped = components(2 * count, *links).reshape(2, count)
    votes = np.bincount(as_is, minlength=2 * count)
    flip = (votes[flipped] > votes[as_is]) | ((votes[flipped] == votes[as_is]) & (flipped < as_is))
    counts["flipped_faces"] += int(flip.sum())
    # A piece like a Möbius strip has no right side. It is cut open where its faces disagree.
    kept = np.ones(count, bool)
    kept[other[clash & (as_is == flipped)[one]]] = False
    return _keep(np.where(flip[:, None], faces[:, ::-1], faces), kept, counts, "non_manifold_faces")


def unpinch(faces: np.ndarray, counts: Counter[str]) -> np.ndarray:
    """Without the faces that hang into a hole by a corner, so that no rim passes a vertex twice."""
    twins, kept = pair_up(faces)[0], np.ones(len(faces), bool)
    opened = np.flatnonzero(twins < 0)
    while len(opened):
        loops = boundary_loops(faces, twins, opened)
        edges = np.concatenate(loops)
        vertices = loop_vertices(faces, edges)
        visits = vertices * len(loops) + np.repeat(np.arange(len(loops)), [len(loop) for loop in loops])
        distinct, repeats = np.unique(visits, return_counts=True)
        pinched = np.isin(vertices, distinct[repeats > 1] // len(loops)) | (np.bincount(vertices)[vertices] > 2)
        if not pinched.any():
            break
        fans: dict[int, list[list[int]]] = {}
        for edge, vertex in zip(edges[pinched].tolist(), vertices[pinched].tolist(), strict=True):
            fans.setdefault(vertex, []).append(fan(edge, twins))
        dropped = np.unique(np.concatenate([min(each, key=len) for each in fans.values()]) // 3)
        kept[dropped] = False
        bared = twins.reshape(-1, 3)[dropped].ravel()
        bared = bared[bared >= 0]
        twins[bared] = -1
        opened = np.union1d(opened, bared)
        opened = opened[kept[opened // 3]]
    return _keep(faces, kept, counts, "dangling_faces")
