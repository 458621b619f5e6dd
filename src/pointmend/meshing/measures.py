"""Sizes, normals and volumes of meshes and of their rims."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from pointmend.errors import PointmendError
from pointmend.geometry.surface import face_normals, unit
from pointmend.meshing.topology import half_edges


class Extent(NamedTuple):
    """A ball around an object, whatever its pose. In working coordinates it has its centre at 0 and a diameter of 1."""

    centre: np.ndarray
    size: float

    @classmethod
    def of(cls, points: np.ndarray) -> "Extent":
        if not len(points):
            raise PointmendError("there are no points")
        if not np.isfinite(points).all():
            raise PointmendError("some positions are not finite")
        centre = points[0] + (points - points[0]).mean(axis=0)
        size = 2 * float(lengths(points - centre).max())
        if not size > 0:
            raise PointmendError("all points are in one place")
        return cls(centre, size)

    def enter(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.size

    def leave(self, points: np.ndarray) -> np.ndarray:
        return points * self.size + self.centre


def dots(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The dot products of two (..., D) arrays of vectors."""
    return np.einsum("...i,...i->...", one, other)


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Of (..., D) vectors."""
    return np.sqrt(dots(vectors, vectors))


def edge_lengths(points: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Of (E, 2) edges between (N, 3) points."""
    return lengths(points.take(edges[:, 0], axis=0) - points.take(edges[:, 1], axis=0))


def vertex_normals(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Unit normals (N, 3), with faces weighted by their areas."""
    rows = np.arange(len(faces)).repeat(3)
    return unit(_sums(faces.ravel(), rows, face_normals(points, faces), len(points)))


def neighbor_means(values: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The mean of the (N, K) values over the ring of neighbours of each inner vertex."""
    sums = _sums(*half_edges(faces), values, len(values))
    return sums / np.maximum(np.bincount(faces.ravel(), minlength=len(values)), 1)[:, None]


def _sums(labels: np.ndarray, rows: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    return coo_array((np.ones(len(rows)), (labels, rows)), shape=(count, len(values))) @ values


def cone_volumes(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The signed volume (F,) between each face and the origin."""
    return dots(points.take(faces[:, 0], axis=0), face_normals(points, faces)) / 6


def volume(points: np.ndarray, faces: np.ndarray) -> float:
    """What watertight (F, 3) faces on (N, 3) points enclose; negative if they face inwards."""
    return float(cone_volumes(points - points[faces[0, 0]], faces).sum())


def areas_and_volume(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, float]:
    """The (F,) areas of watertight faces, and their `volume`."""
    normals, corners = face_normals(points, faces), points.take(faces[:, 0], axis=0)
    return lengths(normals) / 2, float(dots(corners - corners[0], normals).sum() / 6)


def face_means(values: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F,): the mean of the (V,) values at each face's corners."""
    return values.astype(float).take(faces) @ np.ones(3) / 3


def area_vector(outline: np.ndarray) -> np.ndarray:
    """The normal of a closed (n, 3) polygon, as long as the largest shadow that it casts (Newell's method)."""
    centred = outline - outline[0]
    moments = centred[:-1].T @ centred[1:]
    return (moments - moments.T)[[1, 2, 0], [2, 0, 1]] / 2
