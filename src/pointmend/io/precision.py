"""What float32 does to coordinates."""

import numpy as np

_SAMPLE = 1 << 16


def float32_error(positions: np.ndarray) -> float:
    """The most that rounding to float32 changes a coordinate of (N, 3) points, as a share of the object's size.

    The size leaves out the outer twentieth at either end of each axis, so that a stray point does not set it.
    """
    with np.errstate(all="ignore"):
        error = max(float(np.abs(column.astype(np.float32) - column).max()) for column in positions.T)
        low, high = np.quantile(positions[:: len(positions) // _SAMPLE + 1], [0.05, 0.95], axis=0)
        return float(error / np.linalg.norm(high - low)) if error else 0.0
