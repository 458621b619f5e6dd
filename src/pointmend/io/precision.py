"""What float32 does to coordinates."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud

_SAMPLE = 1 << 16
_UNSEEN = 1e-6  # of the object's size
_HARMLESS = 1e-5  # of the object's size: below the noise of any scanner
_HARMLESS_AGAIN = 1e-3  # for a source in float32, which has borne the same rounding


def is_float32(positions: np.ndarray) -> bool:
    """Whether float32 holds these values exactly."""
    with np.errstate(all="ignore"):
        single = positions.astype(np.float32)
    return bool(((single == positions) | np.isnan(single)).all())


def rounded_for(path: Path, result: PointCloud, source: PointCloud, exact: bool = False) -> PointCloud:
    """A result as it should be written to `path`: in float32 for PLY and PCD, if that loses nothing that matters.

    Many programs read only float32 from these. With `exact`, the source's own points must not change by a bit.
    """
    if path.suffix.lower() not in (".ply", ".pcd") or result.faces is not None or not len(result):
        return result
    allowed = _HARMLESS_AGAIN if is_float32(source.positions) else 0 if exact else _HARMLESS
    if float32_error(result.positions) <= allowed:
        return replace(result, positions=result.positions.astype(np.float32))
    return result


def storage_centre(positions: np.ndarray) -> np.ndarray:
    """The (3,) point about which to store (N, 3) points: the origin, unless they are too far from it for float32."""
    if float32_error(positions) > _UNSEEN:
        return (positions.min(axis=0) + positions.max(axis=0)) / 2
    return np.zeros(3)


def float32_error(positions: np.ndarray) -> float:
    """The most that rounding to float32 changes a coordinate of (N, 3) points, as a share of the object's size.

    The size leaves out the outer twentieth at either end of each axis, so that a stray point does not set it.
    """
    with np.errstate(all="ignore"):
        error = max(float(np.abs(column.astype(np.float32) - column).max()) for column in positions.T)
        low, high = np.quantile(positions[:: len(positions) // _SAMPLE + 1], [0.05, 0.95], axis=0)
        return float(error / np.linalg.norm(high - low)) if error else 0.0
