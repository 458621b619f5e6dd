"""Exact neighbour search. Queries that lie close together walk the tree as one packet, one in each SIMD lane."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pointmend.ops.cpu.jit import WIDTH, Ints3, Out, Reals3, kernel
from pointmend.ops.cpu.tree import (
    CHILD,
    LOWEST,
    NO_INDEX,
    START,
    STOP,
    Tree,
    build,
    empty_tree,
    outside,
    squared_length,
)

if TYPE_CHECKING:
    from pointmend.ops.cpu.lanes import bits, load, maximum, minimum, smallest, store, where

LEAF_SIZE = 32
BRUTE_FORCE_POINTS = 64  # Up to here the tree is one leaf, and queries are taken as they come.
QUERY_BLOCK = 65536  # Queries are put in order a block at a time, which bounds the memory.


class _Packet(NamedTuple):
    """The state of one walk."""

    queries: np.ndarray  # (3, WIDTH)
    squares: np.ndarray  # (k, WIDTH) squared distances of the best points so far, nearest first
    indices: np.ndarray  # (k, WIDTH)
    stack: np.ndarray  # nodes still to visit
    candidates: np.ndarray  # the points of a leaf that some lane may want


def _precedes(square: Any, index: Any, other_square: Any, other_index: Any) -> Any:
    return (square < other_square) | ((square == other_square) & (index < other_index))


def _to_box(x: Any, y: Any, z: Any, box: np.ndarray) -> Any:
    return squared_length(outside(x, box[0], box[3]), outside(y, box[1], box[4]), outside(z, box[2], box[5]))


def _to_point(x: Any, y: Any, z: Any, coordinates: np.ndarray, at: int) -> Any:
    return squared_length(x - coordinates[0, at], y - coordinates[1, at], z - coordinates[2, at])


def _insert(squares: np.ndarray, indices: np.ndarray, square: Any, index: int) -> None:
    """Sort a point into each lane's list. Stopping early would cost more, in branches that cannot be predicted."""
    last = len(squares) - 1
    old_square, old_index = load(squares, (last, 0)), load(indices, (last, 0))
    moves = _precedes(square, index, old_square, old_index)
    for slot in range(last, 0, -1):
        next_square, next_index = load(squares, (slot - 1, 0)), load(indices, (slot - 1, 0))
        passes = _precedes(square, index, next_square, next_index)
        store(squares, (slot, 0), minimum(maximum(square, next_square), old_square))
        store(indices, (slot, 0), where(passes, next_index, where(moves, index, old_index)))
        old_square, old_index, moves = next_square, next_index, passes
    store(squares, (0, 0), minimum(square, old_square))
    store(indices, (0, 0), where(moves, index, old_index))


def _walk(tree: Tree, packet: _Packet) -> None:
    coordinates, order, boxes, nodes = tree
    queries, squares, indices, stack, candidates = packet
    x, y, z = load(queries, (0, 0)), load(queries, (1, 0)), load(queries, (2, 0))
    last = len(squares) - 1
    for slot in range(last + 1):
        store(squares, (slot, 0), np.inf)
        store(indices, (slot, 0), NO_INDEX)
    worst_square, worst_index = load(squares, (last, 0)), load(indices, (last, 0))
    stack[0], depth = 0, 1
    while depth:
        depth -= 1
        node = stack[depth]
        # A node's lowest index settles ties, which keeps a cloud of duplicates from being searched in full.
        wanted = _precedes(_to_box(x, y, z, boxes[node]), nodes[node, LOWEST], worst_square, worst_index)
        if not bits(wanted):
            continue
        child = nodes[node, CHILD]
        if child:
            left = smallest(where(wanted, _to_box(x, y, z, boxes[child]), np.inf))
            right = smallest(where(wanted, _to_box(x, y, z, boxes[child + 1]), np.inf))
            right_first = _precedes(right, nodes[child + 1, LOWEST], left, nodes[child, LOWEST])
            stack[depth], stack[depth + 1] = child + 1 - right_first, child + right_first
            depth += 2
            continue
        found = np.uint64(0)
        for at in range(np.uint64(nodes[node, START]), np.uint64(nodes[node, STOP])):
            square = _to_point(x, y, z, coordinates, at)
            if last == 0:  # Only the minimum waits for the point before.
                tied = where(worst_square < square, worst_index, minimum(worst_index, order[at]))
                worst_square, worst_index = minimum(square, worst_square), where(square < worst_square, order[at], tied)
            else:
                candidates[found] = at
                found += np.uint64(bits(_precedes(square, order[at], worst_square, worst_index)) != 0)
        for row in range(found):
            _insert(squares, indices, _to_point(x, y, z, coordinates, candidates[row]), order[candidates[row]])
        if found:
            worst_square, worst_index = load(squares, (last, 0)), load(indices, (last, 0))
    store(squares, (last, 0), worst_square)
    store(indices, (last, 0), worst_index)


@kernel
def _search(query: Reals3, points: Reals3, same: bool, indices: Out[Ints3], squares: Out[Reals3]) -> None:
    count, k, dtype = points.shape[1], indices.shape[2], points.dtype
    leaf_size = BRUTE_FORCE_POINTS if count <= BRUTE_FORCE_POINTS else LEAF_SIZE // 2 if same else LEAF_SIZE
    tree = empty_tree(count, leaf_size, dtype)
    groups = tree if same else empty_tree(min(query.shape[1], max(QUERY_BLOCK, count)), leaf_size, dtype)
    packet = _Packet(
        np.empty((3, WIDTH), dtype),
        np.empty((k, WIDTH), dtype),
        np.empty((k, WIDTH), np.int32),
        np.empty(len(tree.nodes), np.int32),
        np.empty(count, np.uint32),
    )
    block = len(groups.order) - WIDTH
    for cloud in range(len(points)):
        tree_is_leaf = build(tree, points[cloud], leaf_size) == 1
        for first in range(0, query.shape[1], block):
            size = min(block, query.shape[1] - first)
            if not same:  # The queries get a tree too, only for its order.
                build(groups, query[cloud][first : first + size], size if tree_is_leaf else leaf_size)
            for start in range(0, size, WIDTH):
                for lane in range(WIDTH):
                    for axis in range(3):
                        packet.queries[axis, lane] = groups.coordinates[axis, min(start + lane, size - 1)]
                _walk(tree, packet)
                for lane in range(min(WIDTH, size - start)):
                    row = first + groups.order[start + lane]
                    for slot in range(indices.shape[2]):
                        indices[cloud, row, slot] = packet.indices[slot, lane]
                    for slot in range(squares.shape[2]):
                        squares[cloud, row, slot] = packet.squares[slot, lane]


def _sort_everything(query: np.ndarray, points: np.ndarray, indices: np.ndarray, squares: np.ndarray) -> None:
    for cloud, row in np.ndindex(*query.shape[:2]):
        with np.errstate(over="ignore"):
            to_all = squared_length(*(points[cloud] - query[cloud, row]).T)
        indices[cloud, row] = nearest = np.argsort(to_all, kind="stable")[: indices.shape[2]]
        squares[cloud, row] = to_all[nearest[: squares.shape[2]]]


def search(query: np.ndarray, points: np.ndarray, indices: np.ndarray, squares: np.ndarray) -> None:
    """Fill `indices` (B, Q, k) and the squared distances `squares` (B, Q, k), or (B, Q, 0) to do without them.

    The clouds (B, Q, 3) and (B, N, 3) are finite and of one type, and 1 <= k <= N.
    """
    size, k = points.shape[1], indices.shape[2]
    if k > 128 and k * k > 32 * size:  # Keeping a list sorted costs k² for each query.
        return _sort_everything(query, points, indices, squares)
    _search(query, points, query.__array_interface__ == points.__array_interface__, indices, squares)
