"""Organised clouds: those with a point for each pixel of an image."""

from typing import Any

import numpy as np

_SAMPLE = 2000
_FEWEST_PIXELS = 30
_MOST_MISFIT = 0.01  # of the image's side, which leaves room for a lens's distortion
_STEP = 0.1  # of the distance to the points


def grid_metadata(height: int, width: int) -> dict[str, Any]:
    """`grid` and `pixels` for points that are stored row by row; nothing for a single row or column."""
    if min(height, width) < 2:
        return {}
    return {"grid": (height, width), "pixels": np.arange(height * width, dtype=np.int32)}


def _misfit(points: np.ndarray, pixels: np.ndarray, centre: np.ndarray) -> float:
    """How far from their (N, 2) pixels the best pinhole camera at `centre` puts (N, 3) points: the median."""
    rays = points - centre
    rays = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    rays = np.linalg.svd(rays, full_matrices=False)[0]  # whitened, which conditions the direct linear transform
    blank = np.zeros_like(rays)
    equations = np.block([[rays, blank, -pixels[:, :1] * rays], [blank, rays, -pixels[:, 1:] * rays]])
    projected = rays @ np.linalg.svd(equations, full_matrices=False)[2][-1].reshape(3, 3).T
    return float(np.median(np.linalg.norm(projected[:, :2] / projected[:, 2:] - pixels, axis=1)))


def is_seen_from(positions: np.ndarray, grid: tuple[int, int], centre: np.ndarray) -> bool:
    """Whether the (H * W, 3) points are the image of a pinhole camera at `centre`, and not of one elsewhere.

    A flat wall is such an image from anywhere, so a step in any direction must fit clearly worse.
    """
    rows = np.flatnonzero((np.abs(positions) < 1e30).all(axis=1) & positions.any(axis=1))  # zeros are failed returns
    rows = np.random.default_rng(0).choice(rows, min(len(rows), _SAMPLE), replace=False)
    rows = rows[(positions[rows] != centre).any(axis=1)]
    if len(rows) < _FEWEST_PIXELS or not (np.abs(centre) < 1e30).all():
        return False
    points, pixels = positions[rows], np.stack(np.unravel_index(rows, grid), axis=1)
    pixels = (pixels - pixels.mean(axis=0)) / max(grid)
    steps = _STEP * np.median(np.linalg.norm(points - centre, axis=1)) * np.concatenate([np.eye(3), -np.eye(3)])
    try:
        here, *nearby = (_misfit(points, pixels, place) for place in (centre, *(centre + steps)))
    except np.linalg.LinAlgError:  # a step landed on a point
        return False
    return here < _MOST_MISFIT and 2 * here + 1e-6 < min(nearby)
