"""Leica's PTX: one or more scans, each a header with its pose and then a line for every direction of its grid."""

import re
from collections.abc import Iterator
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.fields import Fields, join_scans, to_cloud
from pointmend.io.limits import check_complete, check_size, header_count
from pointmend.io.rows import read_columns

# A direction without a return is "0 0 0 0.5", which some programs write without a colour.
_NO_RETURN = re.compile(r"\s*(?:[-+]?0(?:[.,]0*)?(?:[eE][-+]?0+)?(?:\s+|$)){3}")
_NAMES = {
    3: (),
    4: ("intensity",),
    6: ("red", "green", "blue"),
    7: ("intensity", "red", "green", "blue"),
    10: ("intensity", "red", "green", "blue", "nx", "ny", "nz"),
}


def _read_pose(lines: Iterator[str]) -> np.ndarray:
    """The (4, 4) transform of row vectors. The four lines above it repeat the scanner's place and axes."""
    try:
        rows = [line.replace(",", ".").split() for line in islice(lines, 8)]
        return np.array(rows[4:], np.float64).reshape(4, 4)
    except ValueError:
        raise PointmendError("is truncated or damaged: a scan's header has no 4 by 4 transform") from None


def _read_scan(lines: Iterator[str], count: int, pose: np.ndarray) -> Fields:
    empty = 0
    while _NO_RETURN.match(first := next(lines, "")) and empty < count - 1:
        empty += 1
    check_complete(count if first else empty, count)
    if (width := len(first.split())) not in _NAMES:
        raise PointmendError(f"has {width} values in a row, not x, y, z, intensity and perhaps a colour")
    blank = "0 " * width + "\n"
    rows = chain(repeat(blank, empty), (blank if _NO_RETURN.match(line) else line for line in chain([first], lines)))
    columns = read_columns(rows, count, [np.dtype(np.float64)] * width)
    local = np.stack(columns[:3], axis=1)
    positions = np.where(local.any(axis=1, keepdims=True), local @ pose[:3, :3] + pose[3, :3], np.nan)
    fields = dict(zip(("x", "y", "z", *_NAMES[width]), [*positions.T, *columns[3:]], strict=True))
    if "nx" in fields:
        fields.update(zip(("nx", "ny", "nz"), pose[:3, :3].T @ columns[-3:], strict=True))
    return fields


def read(path: Path) -> PointCloud:
    """Read all scans into their common frame. Directions without a return count as not finite."""
    scans, total = [], 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = filter(str.strip, file)
        for line in lines:
            count = header_count(line.strip(), "a scan's width") * header_count(next(lines, "").strip(), "its height")
            check_size(total := total + count)
            pose = _read_pose(lines)
            if count:
                scans.append(_read_scan(lines, count, pose))
                sensor = tuple(pose[3, :3].tolist())
    if not scans:
        raise PointmendError("holds no points")
    return to_cloud(join_scans(scans), metadata={"sensor": sensor} if len(scans) == 1 else {})
