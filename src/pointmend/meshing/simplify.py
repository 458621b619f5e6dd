"""Fewer triangles for a closed mesh, by edge collapses in the order of their quadric error (Garland and Heckbert).

manifold3d's own takes a tolerance and not a count. At 500 faces it is four times slower, and a third farther off.
"""

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.surface import face_normals, unit
from pointmend.geometry.triples import normal
from pointmend.meshing.base import Ground
from pointmend.meshing.edits import collapse_edges
from pointmend.meshing.measures import Extent, dots, lengths, vertex_normals
from pointmend.meshing.solid import checked_faces
from pointmend.meshing.topology import edges_once, is_watertight, renumber, used
from pointmend.ops.cpu.jit import Floats1, Floats2, Ints2, kernel

CHEAPEST = 0.25  # the share of the edges that one round may collapse
ANCHOR = 1e-4  # the pull towards an edge's middle, which decides where the planes around it do not
SHORT = 1e-5  # the weight of an edge's length, which keeps the triangles of a flat side in shape


def simplify(mesh: PointCloud, faces: int) -> PointCloud:
    """A closed mesh with about that many faces, or as few as its pieces and handles allow.

    Each vertex has the attributes of the nearest one that it replaces, and a flat base stays exactly flat.
    A mesh that has no more faces is returned itself.
    """
    triangles = checked_faces(mesh)
    if len(triangles) <= faces:
        return mesh
    if not is_watertight(triangles):
        raise PointmendError("only a closed mesh can be simplified")
    rows = np.flatnonzero(kept := used(triangles, len(mesh)))
    extent = Extent.of(mesh.positions[rows])
    points, triangles = extent.enter(mesh.positions[rows]), renumber(triangles, kept)
    quadrics, base = _quadrics(points, triangles), _base(points, triangles)
    share, careful = CHEAPEST, True
    while (most := (len(triangles) - faces) // 2) > 0:
        edges = edges_once(triangles)
        places, costs = _placements(points, quadrics, edges)
        count = max(min(int(share * len(edges)), int(4 * most * share / CHEAPEST)), 1)
        order = np.argpartition(costs, count - 1)[:count]
        order = order[np.argsort(costs[order])]
        edges, places = edges.take(order, axis=0), places.take(order, axis=0)
        if base is not None:
            heights = base.heights(places)
            grounded = (base.heights(points) == 0)[edges].any(axis=1) | (heights < 0)
            places -= np.outer(heights * grounded, base.up)
        first, second = (lengths(points.take(ends, axis=0) - places) for ends in edges.T)
        edges = np.where((first < second)[:, None], edges[:, ::-1], edges)
        points, triangles, done = collapse_edges(points, triangles, edges, places, most, careful)
        gone, stays = edges.compress(done, axis=0).T
        quadrics[stays] = quadrics.take(stays, axis=0) + quadrics.take(gone, axis=0)
        kept = used(triangles, len(points))
        points, quadrics, rows = (values.compress(kept, axis=0) for values in (points, quadrics, rows))
        triangles = renumber(triangles, kept)
        if done.sum() > 0.05 * min(count, most):
            continue
        if share < 1:  # the cheap edges are those that cannot go
            share = min(2 * share, 1)
        elif not done.any():
            if not careful or len(triangles) < 1.05 * faces:
                break
            careful = False
    result = mesh[rows]
    result.positions, result.faces = extent.leave(points), triangles
    if (normals := result.attributes.get("normal")) is not None and normals.shape[1:] == (3,):
        result.attributes["normal"] = vertex_normals(points, triangles).astype(normals.dtype)
    return result


def _base(points: np.ndarray, faces: np.ndarray) -> Ground | None:
    """The plane of the largest flat side, if the mesh can stand on it."""
    faces = faces[:: len(faces) // 50_000 + 1]
    normals = face_normals(points, faces)
    planes = np.column_stack([unit(normals), -dots(unit(normals), points[faces[:, 0]])])
    keys = (planes * 997).round().astype(np.int16).view(np.int64)[:, 0]
    groups, areas = np.unique(keys, return_inverse=True)[1], lengths(normals)
    side = groups == np.bincount(groups, areas).argmax()
    up = -unit(normals[side].sum(axis=0))
    base = Ground(up, -float(np.median(points[faces[side]] @ up)))
    return base if side.sum() > 1 and up.any() and base.heights(points).min() >= 0 else None


@kernel
def _quadrics(points: Floats2, faces: Ints2) -> Floats2:
    """(N, 10): the upper triangle of each vertex's sum of plane × plane, weighted by area."""
    quadrics = np.zeros((len(points), 10))
    for face in range(len(faces)):
        a = faces[face, 0]
        x, y, z = normal(points, a, faces[face, 1], faces[face, 2])
        plane = x, y, z, -(x * points[a, 0] + y * points[a, 1] + z * points[a, 2])
        area, entry = np.sqrt(x * x + y * y + z * z) + 1e-300, 0
        for i in range(4):
            for j in range(i, 4):
                for corner in range(3):
                    quadrics[faces[face, corner], entry] += plane[i] * plane[j] / area
                entry += 1
    return quadrics


@kernel
def _placements(points: Floats2, quadrics: Floats2, edges: Ints2) -> tuple[Floats2, Floats1]:
    """Where (E, 3) each edge would best collapse to, and the error (E,) there."""
    places, costs, q = np.empty((len(edges), 3)), np.empty(len(edges)), np.empty(10)
    for edge in range(len(edges)):
        a, b, squared = edges[edge, 0], edges[edge, 1], 0.0
        for i in range(10):
            q[i] = quadrics[a, i] + quadrics[b, i]
        for i in range(3):
            places[edge, i] = (points[a, i] + points[b, i]) / 2
            squared += (points[a, i] - points[b, i]) ** 2
        x, y, z = places[edge, 0], places[edge, 1], places[edge, 2]
        area = q[0] + q[4] + q[7] + 1e-60
        u = q[0] * x + q[1] * y + q[2] * z + q[3]
        v = q[1] * x + q[4] * y + q[5] * z + q[6]
        w = q[2] * x + q[5] * y + q[7] * z + q[8]
        xx, yy, zz = q[0] + ANCHOR * area, q[4] + ANCHOR * area, q[7] + ANCHOR * area
        # Cramer's rule, from the cofactors.
        c0, c1, c2 = yy * zz - q[5] ** 2, q[2] * q[5] - q[1] * zz, q[1] * q[5] - q[2] * yy
        c3, c4, c5 = xx * zz - q[2] ** 2, q[1] * q[2] - xx * q[5], xx * yy - q[1] ** 2
        scale = -1 / (xx * c0 + q[1] * c1 + q[2] * c2)
        dx, dy = scale * (c0 * u + c1 * v + c2 * w), scale * (c1 * u + c3 * v + c4 * w)
        dz = scale * (c2 * u + c4 * v + c5 * w)
        cost = x * (u + q[3]) + y * (v + q[6]) + z * (w + q[8]) + q[9]
        if dx * dx + dy * dy + dz * dz < 2 * squared:  # planes that nearly coincide can meet far away
            places[edge, 0], places[edge, 1], places[edge, 2] = x + dx, y + dy, z + dz
            cost += dx * u + dy * v + dz * w
        costs[edge] = cost + SHORT * area * squared
    return places, costs
