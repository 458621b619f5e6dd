"""Raw LiDAR sweeps: float32 x, y, z and intensity as in KITTI, with a ring number too as in nuScenes."""

from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.fields import to_cloud
from pointmend.io.limits import check_size

_FIELDS = ("x", "y", "z", "intensity", "ring")
_SAMPLE = 20_000


def _has_rings(sample: np.ndarray) -> bool:
    rings = sample[4::5]
    return bool(len(rings) >= 20 and rings.any() and np.isin(rings, np.arange(256)).all() and (sample % 1).any())


def read(path: Path) -> PointCloud:
    """Read a file with no header, after checking that its values look like a sweep."""
    size = path.stat().st_size
    sample = np.fromfile(path, "<f4", min(_SAMPLE, size // 4))
    width = 5 if size % 20 == 0 and _has_rings(sample) else 4
    if size % (4 * width):
        raise PointmendError(f"is truncated or not a KITTI sweep: {size:,} bytes are not rows of four float32 values")
    check_size(size // (4 * width))
    sizes = np.abs(sample[np.isfinite(sample) & (sample != 0)])
    if np.count_nonzero((sizes > 1e8) | (sizes < 1e-20)) > 0.05 * len(sizes):
        raise PointmendError("is not a KITTI sweep: its bytes are not float32 coordinates")
    if width == 4 and np.mean(sample[3::4] < 0) > 0.05:
        raise PointmendError("is not a KITTI sweep of x, y, z and intensity: its fourth values are often negative")
    return to_cloud(dict(zip(_FIELDS, np.fromfile(path, "<f4").reshape(-1, width).T, strict=False)))
