"""The surface of a mesh: its normals, and points on it."""

from collections.abc import Sequence
from typing import TypeGuard

import numpy as np

from pointmend.cloud import Mesh, PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.triples import normal
from pointmend.ops.cpu.jit import Floats2, Ints2, kernel

BLENDED = ("color", "intensity")


def unit(vectors: np.ndarray) -> np.ndarray:
    """(..., D) vectors scaled to length 1; zero vectors stay zero."""
    return vectors / np.maximum(np.sqrt(np.einsum("...i,...i->...", vectors, vectors)), 1e-300)[..., None]


def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The (F, 3) normals of (F, 3) faces on (V, 3) vertices, each with twice its area as the length."""
    if len(faces) and not -len(vertices) <= faces.min() <= faces.max() < len(vertices):
        raise PointmendError("a face names a vertex that does not exist")
    return _face_normals(vertices, faces)


@kernel
def _face_normals(vertices: Floats2, faces: Ints2) -> Floats2:
    normals = np.empty((len(faces), 3))
    for face in range(len(faces)):
        x, y, z = normal(vertices, faces[face, 0], faces[face, 1], faces[face, 2])
        normals[face, 0], normals[face, 1], normals[face, 2] = x, y, z
    return normals


def has_faces(cloud: PointCloud) -> TypeGuard[Mesh]:
    return cloud.faces is not None and len(cloud.faces) > 0


def used_vertices(positions: np.ndarray, faces: np.ndarray | None) -> np.ndarray:
    """The (N, 3) positions without those that no face uses, as cropping leaves them. All, if there are no faces."""
    if faces is None or not len(faces):
        return positions
    return positions.compress(np.bincount(np.ravel(faces), minlength=len(positions)) > 0, axis=0)


def sample_surface(mesh: Mesh, count: int, rng: np.random.Generator) -> PointCloud:
    """Points spread uniformly over the triangles, with their `normal` and the attributes of the corners."""
    normals = face_normals(mesh.positions, mesh.faces)
    areas = np.linalg.norm(normals, axis=1)
    if not areas.sum() > 0:
        raise PointmendError("the mesh has no area")
    picked = rng.choice(len(areas), count, p=areas / areas.sum())
    corners, weights = mesh.faces[picked], rng.dirichlet(np.ones(3), count)

    def blend(values: np.ndarray) -> np.ndarray:
        return values[corners[:, 0]] + np.einsum("nk,nk...->n...", weights, values[corners] - values[corners[:, :1]])

    samples = mesh[corners[np.arange(count), weights.argmax(axis=1)]]
    samples.positions = blend(mesh.positions)
    for name in samples.attributes.keys() & BLENDED:
        values = mesh.attributes[name]
        mixed = blend(values.astype(np.float64))
        samples.attributes[name] = (mixed if values.dtype.kind == "f" else mixed.round()).astype(values.dtype)
    samples.attributes["normal"] = unit(normals[picked]).astype(np.float32)
    return samples


def union(parts: Sequence[Mesh]) -> Mesh:
    """One mesh of all the parts, in their order and without attributes. Where they overlap, nothing is cut away."""
    starts = np.cumsum([0, *map(len, parts[:-1])])
    faces = np.vstack([part.faces + start for part, start in zip(parts, starts, strict=True)])
    return Mesh(np.vstack([part.positions for part in parts]), faces=faces)


def as_points(cloud: PointCloud, count: int, rng: np.random.Generator) -> PointCloud:
    """`count` points on a mesh's surface; a cloud without faces as it is."""
    return sample_surface(cloud, count, rng) if has_faces(cloud) else cloud
