"""Vectors as tuples of three numbers, for kernels. `points` are (N, 3), and the integers are rows of them."""

import numpy as np

Vector = tuple[float, float, float]


def row(points: np.ndarray, at: int) -> Vector:
    return points[at, 0], points[at, 1], points[at, 2]


def between(a: Vector, b: Vector) -> Vector:
    return b[0] - a[0], b[1] - a[1], b[2] - a[2]


def difference(points: np.ndarray, to: int, start: int) -> Vector:
    return points[to, 0] - points[start, 0], points[to, 1] - points[start, 1], points[to, 2] - points[start, 2]


def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def normal(points: np.ndarray, a: int, b: int, c: int) -> Vector:
    """A triangle's normal, with twice its area as the length."""
    return cross(difference(points, b, a), difference(points, c, a))
