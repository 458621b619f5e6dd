"""Which side of a dense scan is the inside, from a coarse solid that is only roughly right. Lengths are in cells."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pointmend.geometry.volume import disc_distances
from pointmend.meshing.measures import dots
from pointmend.meshing.surfels import Surfels
from pointmend.meshing.topology import components
from pointmend.ops.cpu.jit import compiled

WALL = 0.65  # nodes this near to a surface cut every path along the lattice through it
THICKEST = 2.9  # a probe that gets this far without leaving the wall is in solid matter
REACH = 4.5  # the coarse surface may be wrong by this much without changing the order of the rooms
SPECK = 30  # nodes


class Sides(NamedTuple):
    inside: np.ndarray  # bool, for each node
    changed: np.ndarray  # bool, for each node: the coarse solid had it wrong
    signs: np.ndarray  # (S,): 1 if a surfel's normal points outwards, -1 if inwards, and 0 if its sides are alike
    thin: np.ndarray  # (S,) bool: both sides are outside


def at_nodes(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The values of the nodes nearest to (N, 3) places."""
    return values.ravel()[np.ravel_multi_index(tuple((places + 0.5).astype(np.int32).T), values.shape, mode="clip")]


def distances_to(discs: Surfels, shape: tuple[int, ...], reach: float) -> np.ndarray:
    """Each node's distance from the nearest disc, if that is within `reach`; and otherwise more."""
    distances = np.full(shape, 2 * reach, np.float32)
    disc_distances(distances, np.ones(3), discs.points, discs.normals, discs.radii, reach)
    return distances


def find_sides(
    vertices: np.ndarray, faces: np.ndarray, discs: Surfels, neighbors: np.ndarray, shape: tuple[int, ...]
) -> Sides:
    """The scan and the coarse surface divide space into rooms, each inside or outside as the coarse solid says.

    But measured surface has different things on its two sides. So a room that mostly borders, through the scan, on
    larger rooms of its own kind changes sides: it is a pocket that the coarse solid filled, or a part that it missed.
    """
    turns = np.zeros(shape, np.int8)
    _mark_crossings(turns, vertices + np.array([1.3e-6, 0.7e-6, 0]), faces)  # off the lattice's lines
    inside, free = turns.cumsum(axis=2, dtype=np.int8) > 0, distances_to(discs, shape, WALL) >= WALL
    rooms, inner = ndimage.label(free & inside)
    others = ndimage.label(free & ~inside)[0]
    np.add(others, inner, out=rooms, where=others > 0)
    del others
    sizes = np.bincount(rooms[rooms != rooms[0, 0, 0]], minlength=rooms[0, 0, 0] + 1)
    sizes[rooms[0, 0, 0]], sizes[0] = rooms.size, 0
    outer = np.arange(len(sizes)) > inner

    front, back = beside = np.zeros((2, len(discs.points)), np.int64)
    for side, sign in zip(beside, (1, -1), strict=True):
        # The last room before the next wall: those before it are slivers between the scan and the coarse surface.
        stopped = np.zeros(len(side), bool)
        for reach in np.arange(1, REACH + 0.2, 0.6):
            room = at_nodes(rooms, discs.points + sign * reach * discs.normals)
            stopped |= np.where(side > 0, room == 0, reach > THICKEST)
            np.copyto(side, room, where=~stopped & (sizes[room] >= SPECK))
    alike = (outer[front] == outer[back]) & (front > 0) & (back > 0) & (front != back)
    smaller = np.where(sizes[front] < sizes[back], front, back)[alike]
    wrong = np.bincount(smaller, minlength=len(sizes)) > 0.5 * np.bincount(beside.ravel(), minlength=len(sizes))
    outer ^= wrong

    signs = outer[front].astype(np.float64) - outer[back]
    thin = outer[front] & outer[back]
    # Probes go astray at edges and in creases, where the neighbours know better.
    thin = thin[neighbors].mean(axis=1) > 0.3
    linked = thin[:, None] & thin[neighbors]
    sheets = components(len(thin), np.nonzero(linked)[0], neighbors[linked])
    thin &= np.bincount(sheets)[sheets] > neighbors.shape[1]
    signs[thin] = 0
    for _ in range(2):
        outward, votes = signs[:, None] * discs.normals, np.zeros_like(discs.normals)
        for column in neighbors.T:
            votes += outward.take(column, axis=0)
        support = dots(votes, discs.normals) / neighbors.shape[1]
        signs = np.where((np.abs(support) > np.where(signs == 0, 0.15, 0.4)) & ~thin, np.sign(support), signs)
    changed = wrong[rooms]
    return Sides(inside ^ changed, changed, signs, thin)


@compiled(fastmath=True)
def follow_nearest(
    inside: np.ndarray, squares: np.ndarray, points: np.ndarray, normals: np.ndarray, one_sided: bool
) -> None:
    """Put each node that lies over or under its nearest surfel on that side. `squares` are the least distances²."""
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        for i in range(max(int(x - REACH) + 1, 0), min(int(x + REACH) + 1, inside.shape[0])):
            for j in range(max(int(y - REACH) + 1, 0), min(int(y + REACH) + 1, inside.shape[1])):
                for k in range(max(int(z - REACH) + 1, 0), min(int(z + REACH) + 1, inside.shape[2])):
                    square = (i - x) ** 2 + (j - y) ** 2 + (k - z) ** 2
                    if square < squares[i, j, k]:
                        height = (i - x) * normals[row, 0] + (j - y) * normals[row, 1] + (k - z) * normals[row, 2]
                        if not one_sided or height * height > 0.4 * square:
                            squares[i, j, k], inside[i, j, k] = square, one_sided and height < 0


@compiled
def _mark_crossings(turns: np.ndarray, vertices: np.ndarray, faces: np.ndarray) -> None:
    """Add 1 at the node after each line along the last axis enters the mesh, and -1 after it leaves."""
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, bx, cx = vertices[a, 0], vertices[b, 0], vertices[c, 0]
        ay, by, cy = vertices[a, 1], vertices[b, 1], vertices[c, 1]
        for i in range(int(min(ax, bx, cx)) + 1, int(max(ax, bx, cx)) + 1):
            for j in range(int(min(ay, by, cy)) + 1, int(max(ay, by, cy)) + 1):
                u = (bx - i) * (cy - j) - (by - j) * (cx - i)
                v = (cx - i) * (ay - j) - (cy - j) * (ax - i)
                w = (ax - i) * (by - j) - (ay - j) * (bx - i)
                if min(u, v, w) > 0 or max(u, v, w) < 0:
                    depth = (u * vertices[a, 2] + v * vertices[b, 2] + w * vertices[c, 2]) / (u + v + w)
                    turns[i, j, int(depth) + 1] += 1 if u < 0 else -1
