"""Telling a scan of one object from a scan of a scene."""

import numpy as np

from pointmend.ops.arrays import farthest_points, nearest_neighbors

POOR_FIT = 0.2
LONGEST_TAIL = 7.0
PIECE_SAMPLES = 512
MOST_PIECES = 8
SCENE_ADVICE = "`restore` expects one object, and `pointmend scene` takes a table or a street"


def scene_warning(points: np.ndarray, unexplained: float) -> str | None:
    """For the (N, 3) support in working coordinates, and the share of it that the prediction does not pass near."""
    if flaw := _flaw(points, unexplained):
        return f"the result explains the scan badly: {flaw}; {SCENE_ADVICE}"
    return None


def _flaw(points: np.ndarray, unexplained: float) -> str:
    """Why one object's surface does not account for the scan, if it does not.

    A network passes through almost any points that it is given, so the fit alone does not tell a street from an object.
    """
    if unexplained > POOR_FIT:
        return f"{unexplained:.0%} of the scan is far from the predicted surface"
    middle, edge = np.quantile(np.linalg.norm(points, axis=1), [0.5, 0.99])
    if edge > LONGEST_TAIL * middle:
        return f"the scan trails off to {edge / max(middle, 1e-3):.0f} times the radius that holds half of it"
    if len(points) >= 4 * PIECE_SAMPLES and (pieces := _pieces(points)) > MOST_PIECES:
        return f"the scan falls into {pieces} separate pieces"
    return ""


def _pieces(points: np.ndarray) -> int:
    """How many groups of three or more there are among evenly spread points, with wide gaps between them."""
    even = points[farthest_points(points, PIECE_SAMPLES)]
    nearest, gaps = nearest_neighbors(even, even, 8)
    linked = np.where(gaps < 3 * np.median(gaps[:, 1]), nearest, nearest[:, :1])
    groups, before = np.arange(len(even)), np.empty(0, np.int64)
    while not np.array_equal(groups, before):
        before, groups = groups, groups[linked].min(axis=1)
        np.minimum.at(groups, linked, groups[:, None].copy())
        groups = groups[groups]
    return int((np.bincount(groups) >= 3).sum())
