"""Writing STL. It has no vertex list, so a reader joins the triangles wherever their corners are equal."""

from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.notes import note
from pointmend.io.precision import float32_error
from pointmend.io.stl import TRIANGLE, distinct_rows
from pointmend.io.text_writer import write_rows

_MOST_ERROR = 1e-4  # of the size: a hundredth of a millimetre on a print of ten centimetres
_NUDGE = 8 * 2.0**-23  # of the largest coordinate: a few steps of float32, as some readers join what is nearly equal
_FACET = "facet normal {} {} {}\nouter loop\nvertex {} {} {}\nvertex {} {} {}\nvertex {} {} {}\nendloop\nendfacet\n"


def _is_closed(faces: np.ndarray, vertices: int) -> bool:
    """Whether every edge is used as often in one direction as in the other."""
    starts, ends = faces.astype(np.int64).ravel(), np.roll(faces, 1, axis=1).astype(np.int64).ravel()
    return np.array_equal(np.sort(starts * vertices + ends), np.sort(ends * vertices + starts))


def _kept_apart(vertices: np.ndarray, step: float) -> np.ndarray:
    """(N, 3) vertices, with those that coincide moved a few `step`s apart, so that no reader pinches the surface."""
    vertices, rng = vertices.copy(), np.random.default_rng(0)
    while len(first := distinct_rows(vertices)[0]) < len(vertices):
        later = np.delete(np.arange(len(vertices)), first)
        vertices[later] += step * rng.integers(-1, 2, (len(later), 3))
    return vertices


def _corners(positions: np.ndarray, faces: np.ndarray, dtype: type) -> np.ndarray:
    """The (F, 3, 3) corners, which are equal just where the mesh is joined."""
    if not _is_closed(faces, len(positions)):  # its repeated vertices may be seams, which are meant to be joined
        first, which = distinct_rows(positions)
        positions, faces = positions[first], which[faces]
    used, faces = np.unique(faces, return_inverse=True)
    vertices: np.ndarray = positions[used].astype(dtype)
    reach = np.abs(vertices).max() if dtype is np.float32 else np.ptp(vertices, axis=0).max()
    step = max(_NUDGE * float(reach), 8 * float(np.spacing(np.abs(vertices).max())))
    return _kept_apart(vertices, step)[faces.reshape(-1, 3)]


def write(cloud: PointCloud, path: Path) -> None:
    """Write binary STL, or ASCII where binary's float32 would damage the mesh."""
    if cloud.faces is None or not len(cloud.faces):
        raise PointmendError("STL holds only triangles, and this cloud has none: restore it as a mesh, or use .ply")
    if not np.isfinite(cloud.positions).all():
        raise PointmendError("STL cannot hold coordinates that are NaN or infinite")
    error = float32_error(cloud.positions)
    binary = error <= _MOST_ERROR
    corners = _corners(cloud.positions, cloud.faces, np.float32 if binary else np.float64)
    edges = np.subtract(corners[:, 1:], corners[:, :1], dtype=np.float64)
    normals = np.cross(edges[:, 0], edges[:, 1])
    normals = np.nan_to_num(normals / np.linalg.norm(normals, axis=1, keepdims=True)).astype(np.float32)
    with path.open("wb") as file:
        if binary:
            triangles = np.zeros(len(corners), TRIANGLE)
            triangles["normal"], triangles["corners"] = normals, corners
            file.write(b"pointmend".ljust(80, b"\0") + len(triangles).to_bytes(4, "little"))
            file.write(triangles.data)
            return
        note(
            f"written as ASCII STL, as float32 would move vertices by {error:.2%} of the size this far from the origin;"
            " most programs round STL to float32 all the same, so prefer .ply, .obj or .glb"
        )
        file.write(b"solid pointmend\n")
        write_rows(file, _FACET, [*normals.T, *corners.reshape(-1, 9).T])
        file.write(b"endsolid pointmend\n")
