"""Reading STL, binary and ASCII. It repeats a vertex for every triangle, so equal corners are merged."""

import re
from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.limits import MOST_POINTS, check_complete, check_size
from pointmend.io.rows import read_columns

TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_HEADER_BYTES = 84
_VERTEX = re.compile(r"^[ \t]*vertex[ \t]+(\S.*\n)", re.IGNORECASE | re.MULTILINE)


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
