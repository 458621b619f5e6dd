"""`.bin`: rows of floats with no header, as in the LiDAR sweeps of KITTI (4 a point) and nuScenes (5)."""

from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io import colmap
from pointmend.io.arrays import MOST_COLUMNS, Columns, name_columns
from pointmend.io.fields import to_cloud
from pointmend.io.limits import check_size

_SWEEP = ["x", "y", "z", "intensity", "ring"]
_SAMPLE = 60_000
_FEWEST_ROWS = 20  # below this, columns cannot be compared
_SETTLE = "give the layout with --columns, as x,y,z or x,y,z,r,g,b or x,y,z:float64"


def _has_rings(sample: np.ndarray) -> bool:
    rings = sample[4::5]
    whole = len(rings) >= _FEWEST_ROWS and rings.any() and np.isin(rings, np.arange(256)).all()
    return bool(whole and (sample % 1).any())


def _contrast(ranks: np.ndarray, width: int) -> float:
    """How unlike the columns are at this width, from 0 to 1: the share of the variance that lies between them."""
    table = ranks[: len(ranks) // width * width].reshape(-1, width)
    spread = (table - ranks.mean()) ** 2  # columns around one centre may still differ in how far they reach
    return max(float(part.mean(axis=0).var() / max(part.var(), 1e-30)) for part in (table, spread))


def _other_width(sample: np.ndarray, values: int, width: int) -> int | None:
    """A row width that fits the values clearly better than `width`. A wrong width mixes the columns up."""
    ranks = np.searchsorted(np.sort(sample), sample) / len(sample)
    own = _contrast(ranks, width)
    for other in range(3, MOST_COLUMNS + 1):
        rows = len(sample) // other
        if values % other or rows < _FEWEST_ROWS:
            continue
        if other % width:
            better = _contrast(ranks, other) > own + 0.05 + 3 / rows
        else:  # Beams that fire in turn make z alternate too, but they leave x and y alike from row to row.
            better = max(_contrast(ranks[axis::width], other // width) for axis in (0, 1)) > 0.5 + 3 / rows
        if better:
            return other
    return None


def _sweep_width(path: Path, size: int) -> int:
    """4 or 5, if the file's first values look like a sweep of that many a point."""
    sample = np.fromfile(path, "<f4", min(_SAMPLE, size // 4))
    width = 5 if size % 20 == 0 and _has_rings(sample) else 4
    if size % (4 * width):
        raise PointmendError(
            f"is truncated or not a KITTI sweep: {size:,} bytes are not rows of four float32 values; {_SETTLE}"
        )
    check_size(size // (4 * width))
    sizes = np.abs(sample[np.isfinite(sample) & (sample != 0)])
    if np.count_nonzero((sizes > 1e8) | (sizes < 1e-20)) > 0.05 * len(sizes):
        raise PointmendError(f"is not a KITTI sweep: its bytes are not float32 coordinates; {_SETTLE}")
    doubt = "does not look like a KITTI sweep of x, y, z and intensity, and its row width is not known"
    if other := _other_width(sample, size // 4, width):
        raise PointmendError(f"{doubt}: it may have {other} values a point; {_SETTLE}")
    if width == 4 and np.mean(sample[3::4] < 0) > 0.05:
        raise PointmendError(f"{doubt}: its fourth values are often negative; {_SETTLE}")
    if width == 4 and len(sample) >= 4 * _FEWEST_ROWS and size % 12 == 0 and _are_alike(sample):
        raise PointmendError(f"{doubt}: its fourth values are like its coordinates; {_SETTLE}")
    return width


def _are_alike(sample: np.ndarray) -> bool:
    """Whether the columns of four cannot be told apart, as when a cube's x, y and z are dealt out among them."""
    ranks = np.searchsorted(np.sort(sample), sample) / len(sample)
    return _contrast(ranks, 4) < 0.002 + 12 / len(sample)


def read(path: Path, given: Columns | None = None) -> PointCloud:
    """Read rows of the given layout. Without one, the file must be COLMAP's or look like a sweep."""
    size = path.stat().st_size
    if colmap.is_binary(path):
        return colmap.read_binary(path)
    if given is None:
        width = _sweep_width(path, size)
        given = Columns(width, _SWEEP[:width], "float32")
    dtype = np.dtype(given.dtype).newbyteorder("<")
    count, rest = divmod(size, given.width * dtype.itemsize)
    if rest:
        raise PointmendError(f"is truncated, or its {size:,} bytes are not rows of {given.width} {given.dtype} values")
    check_size(count, given.width * dtype.itemsize)
    columns = list(np.fromfile(path, dtype).reshape(count, given.width).T)
    if given.names:
        return to_cloud(dict(zip(given.names, columns, strict=True)))
    return to_cloud(dict(zip("xyz", columns, strict=False)) | name_columns(columns[3:]))
