"""Exact distances from points to the surface of a mesh, through a tree of boxes around its triangles."""

import numpy as np

from pointmend.geometry.triples import Vector, between, cross, dot
from pointmend.ops.cpu.jit import Floats1, Floats2, Floats3, Ints1, Ints2, kernel
from pointmend.ops.cpu.tree import CHILD, START, STOP, build, empty_tree

LEAF_TRIANGLES = 4


def distances_to_surface(points: np.ndarray, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The distance from each of the (N, 3) points to the nearest place on any triangle."""
    centre = vertices[faces[0, 0]].astype(np.float64)
    triangles = (vertices - centre)[faces]
    order, boxes, nodes = box_tree(triangles)
    return _search(points - centre, triangles[order], boxes, nodes)


@kernel
def box_tree(triangles: Floats3) -> tuple[Ints1, Floats2, Ints2]:
    """The `order`, `boxes` and `nodes` of the `Tree` of (F, 3, 3) triangles' centres, with boxes that hold them all."""
    centres, order = np.empty((len(triangles), 3)), np.empty(len(triangles), np.int64)
    for row in range(len(triangles)):
        for axis in range(3):
            centres[row, axis] = (triangles[row, 0, axis] + triangles[row, 1, axis] + triangles[row, 2, axis]) / 3
    tree = empty_tree(len(centres), LEAF_TRIANGLES, centres.dtype)
    count, boxes = build(tree, centres, LEAF_TRIANGLES), tree.boxes
    nodes = np.empty((count, 3), np.int64)
    for node in range(count - 1, -1, -1):
        child = tree.nodes[node, CHILD]
        for axis in range(3):
            nodes[node, axis] = tree.nodes[node, axis]
            if child:
                boxes[node, axis] = min(boxes[child, axis], boxes[child + 1, axis])
                boxes[node, 3 + axis] = max(boxes[child, 3 + axis], boxes[child + 1, 3 + axis])
        for at in range(nodes[node, START], 0 if child else nodes[node, STOP]):
            order[at] = row = tree.order[at]
            for axis in range(3):
                a, b, c = triangles[row, 0, axis], triangles[row, 1, axis], triangles[row, 2, axis]
                boxes[node, axis] = min(boxes[node, axis], a, b, c)
                boxes[node, 3 + axis] = max(boxes[node, 3 + axis], a, b, c)
    return order, boxes[:count], nodes


def _to_edge(p: Vector, a: Vector, b: Vector) -> float:
    edge, offset = between(a, b), between(a, p)
    t = min(max(dot(offset, edge) / max(dot(edge, edge), 1e-300), 0.0), 1.0)
    rest = between((t * edge[0], t * edge[1], t * edge[2]), offset)
    return dot(rest, rest)


def _to_triangle(p: Vector, a: Vector, b: Vector, c: Vector) -> float:
    """The squared distance: to the plane if the point lies over the triangle, and otherwise to an edge."""
    ab, bc, ca = between(a, b), between(b, c), between(c, a)
    normal = cross(ab, bc)
    if (
        dot(normal, normal) > 1e-20 * dot(ab, ab) * dot(bc, bc)
        and dot(cross(ab, between(a, p)), normal) > 0
        and dot(cross(bc, between(b, p)), normal) > 0
        and dot(cross(ca, between(c, p)), normal) > 0
    ):
        return dot(between(a, p), normal) ** 2 / dot(normal, normal)
    return min(_to_edge(p, a, b), _to_edge(p, b, c), _to_edge(p, c, a))


def _to_box(p: Vector, boxes: np.ndarray, node: int) -> float:
    x = max(boxes[node, 0] - p[0], p[0] - boxes[node, 3], 0.0)
    y = max(boxes[node, 1] - p[1], p[1] - boxes[node, 4], 0.0)
    z = max(boxes[node, 2] - p[2], p[2] - boxes[node, 5], 0.0)
    return x * x + y * y + z * z


@kernel
def _search(points: Floats2, triangles: Floats3, boxes: Floats2, nodes: Ints2) -> Floats1:
    distances, stack, gaps = np.empty(len(points)), np.empty(len(nodes), np.int64), np.empty(len(nodes))
    for row in range(len(points)):
        p = (points[row, 0], points[row, 1], points[row, 2])
        best, waiting = np.inf, 1
        stack[0], gaps[0] = 0, 0.0
        while waiting:
            waiting -= 1
            node = stack[waiting]
            if gaps[waiting] >= best:
                continue
            child = nodes[node, CHILD]
            if child:
                left, right = _to_box(p, boxes, child), _to_box(p, boxes, child + 1)
                stack[waiting], gaps[waiting] = child + (left <= right), max(left, right)
                stack[waiting + 1], gaps[waiting + 1] = child + (not left <= right), min(left, right)
                waiting += 2
                continue
            for at in range(nodes[node, START], nodes[node, STOP]):
                a = (triangles[at, 0, 0], triangles[at, 0, 1], triangles[at, 0, 2])
                b = (triangles[at, 1, 0], triangles[at, 1, 1], triangles[at, 1, 2])
                c = (triangles[at, 2, 0], triangles[at, 2, 1], triangles[at, 2, 2])
                best = min(best, _to_triangle(p, a, b, c))
        distances[row] = np.sqrt(best)
    return distances
