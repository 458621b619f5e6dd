"""STL, binary and ASCII. It repeats a vertex for every triangle, so equal corners are merged."""

import re
from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.limits import MOST_POINTS, check_complete, check_size
from pointmend.io.notes import note
from pointmend.io.precision import float32_error
from pointmend.io.rows import read_columns
from pointmend.io.text.writer import write_rows
from pointmend.io.units import NAMES, unit_of

TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_HEADER_BYTES = 84
_VERTEX = re.compile(r"^[ \t]*vertex[ \t]+(\S.*\n)", re.IGNORECASE | re.MULTILINE)
_MOST_ERROR = 1e-4  # of the size: a hundredth of a millimetre on a print of ten centimetres
_NUDGE = 8 * 2.0**-23  # of the largest coordinate: a few steps of float32, as some readers join what is nearly equal
_FACET = "facet normal {} {} {}\nouter loop\nvertex {} {} {}\nvertex {} {} {}\nvertex {} {} {}\nendloop\nendfacet\n"


def _ascii_corners(path: Path) -> np.ndarray:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if not re.search("end ?solid", text[-1000:], re.IGNORECASE):
        raise PointmendError("is truncated: it does not end with 'endsolid'")
    lines = _VERTEX.findall(text)
    if len(lines) % 3:
        raise PointmendError(f"is damaged: {len(lines):,} vertices do not make whole triangles")
    return np.stack(read_columns(iter(lines), len(lines), [np.dtype(np.float64)] * 3), axis=1)


def distinct_rows(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct one of (N, 3) points, and which of those each row equals."""
    points = np.ascontiguousarray(points + 0.0)  # -0.0 and 0.0 are one vertex
    return np.unique(points.view(f"V{3 * points.itemsize}")[:, 0], return_index=True, return_inverse=True)[1:]


def _merge_corners(corners: np.ndarray) -> PointCloud:
    first, which = distinct_rows(corners)
    check_size(len(first))
    order = np.argsort(first)
    return PointCloud(corners[first[order]], faces=np.argsort(order)[which].reshape(-1, 3))


def read(path: Path) -> PointCloud:
    """Read the distinct vertices in the order of their first use."""
    with path.open("rb") as file:
        start = file.read(1000)
    claimed = int.from_bytes(start[80:_HEADER_BYTES], "little")
    found = (path.stat().st_size - _HEADER_BYTES) // TRIANGLE.itemsize
    # Binary files may begin with "solid" too, but text holds no NUL.
    if claimed != found and b"\0" not in start and b"solid" in start[:100].lower():
        return _merge_corners(_ascii_corners(path))
    if found < 0:
        raise PointmendError("is truncated or not an STL file: it is shorter than a header")
    check_complete(found, claimed, "triangles")
    if (claimed or found) > MOST_POINTS:
        raise PointmendError(f"has more triangles than the limit of {MOST_POINTS:,}")
    triangles = np.fromfile(path, TRIANGLE, claimed or found, offset=_HEADER_BYTES)  # streaming writers leave 0
    return _merge_corners(triangles["corners"].reshape(-1, 3))


def is_closed(faces: np.ndarray, vertices: int) -> bool:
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


def solid_faces(cloud: PointCloud, name: str) -> np.ndarray:
    """The (F, 3) faces for the format of this name, which holds only finite triangles."""
    if cloud.faces is None or not len(cloud.faces):
        raise PointmendError(f"{name} holds only triangles, and this cloud has none: restore it as a mesh, or use .ply")
    if not np.isfinite(cloud.positions).all():
        raise PointmendError(f"{name} cannot hold coordinates that are NaN or infinite")
    return cloud.faces


def joined(positions: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A closed mesh as it is. Another's repeated vertices may be seams, and are joined."""
    if is_closed(faces, len(positions)):
        return positions, faces
    first, which = distinct_rows(positions)
    return positions[first], which[faces]


def _corners(positions: np.ndarray, faces: np.ndarray, dtype: type) -> np.ndarray:
    """The (F, 3, 3) corners, which are equal just where the mesh is joined."""
    positions, faces = joined(positions, faces)
    used, faces = np.unique(faces, return_inverse=True)
    vertices: np.ndarray = positions[used].astype(dtype)
    reach = np.abs(vertices).max() if dtype is np.float32 else np.ptp(vertices, axis=0).max()
    step = max(_NUDGE * float(reach), 8 * float(np.spacing(np.abs(vertices).max())))
    return _kept_apart(vertices, step)[faces.reshape(-1, 3)]


def write(cloud: PointCloud, path: Path) -> None:
    """Write binary STL, or ASCII where binary's float32 would damage the mesh."""
    faces = solid_faces(cloud, "STL")
    if (unit := unit_of(cloud)) is not None and unit != "mm":
        note(
            f"the mesh is in {NAMES[unit]}, but STL states no unit and slicers assume millimetres;"
            " to print it, use --to-units mm, or write .3mf"
        )
    error = float32_error(cloud.positions)
    binary = error <= _MOST_ERROR
    corners = _corners(cloud.positions, faces, np.float32 if binary else np.float64)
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
