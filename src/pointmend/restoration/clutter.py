"""Telling a scan of one object from a scan of a scene."""

import numpy as np

from pointmend.geometry.axes import principal_axes
from pointmend.geometry.planes import Outline, heights, largest_plane, local_planes
from pointmend.ops.arrays import farthest_points, nearest_neighbors

POOR_FIT = 0.2
LONGEST_TAIL = 7.0
PIECE_SAMPLES = 512
MOST_PIECES = 8
PLANE_SAMPLES = 1500
DOMINANT = 0.33  # of the points
THING_POINTS = 14
SHADOWED = 0.4  # the least share of the things' points that have none of the plane's beneath them
LOWEST = 0.1  # of the plane's width: what is lower is its relief
TALLEST = 0.6  # of the plane's width: what rises higher, as a lamp does from its base, is not a thing on a table
SCENE_ADVICE = "`restore` expects one object, and `pointmend scene` takes a table or a street"


def scene_warning(points: np.ndarray, unexplained: float) -> str | None:
    """For the (N, 3) support in working coordinates, and the share of it that the prediction does not pass near."""
    if flaw := _flaw(points, unexplained):
        return f"the result explains the scan badly: {flaw}; {SCENE_ADVICE}"
    if len(points) >= PLANE_SAMPLES // 2 and _is_laid_table(points):
        return f"the scan looks like a scene, with things standing on a large plane; {SCENE_ADVICE}"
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
    return int((np.bincount(_groups(nearest, gaps < 3 * np.median(gaps[:, 1]))) >= 3).sum())


def _groups(nearest: np.ndarray, links: np.ndarray) -> np.ndarray:
    """(N,) labels of the connected components, from each point's (N, K) neighbours and which of them it is linked to."""
    linked = np.where(links, nearest, nearest[:, :1])
    groups, before = np.arange(len(nearest)), np.empty(0, np.int64)
    while not np.array_equal(groups, before):
        before, groups = groups, groups[linked].min(axis=1)
        np.minimum.at(groups, linked, groups[:, None].copy())
        groups = groups[groups]
    return groups


def _is_laid_table(points: np.ndarray) -> bool:
    """Whether a dominant plane has bulky things on it, well inside its outline, and was not seen beneath them.

    A table's legs and a chair's back are thin and at the rim, and the top or seat goes on beneath them.
    """
    points = points[:: len(points) // PLANE_SAMPLES + 1]
    normals, rough = local_planes(points)
    tolerance = float(np.clip(3 * np.median(rough), 0.008, 0.03))
    plane, on = largest_plane(points, normals, tolerance)
    if on.mean() < DOMINANT:
        return False
    outline, above = Outline.of(points[on], plane[:3]), heights(points, plane)
    width, plan = np.sqrt(outline.area), points - np.outer(above, plane[:3])
    inside = -outline.beyond(points) / width
    raised = (np.abs(above) > 2 * tolerance) & (inside > 0)
    above = above * np.sign(np.sum(np.sign(above[raised]))) / width
    raised &= above > 0
    if raised.sum() < 2 * THING_POINTS or np.quantile(above[raised], 0.98) > TALLEST:
        return False
    spacing = np.median(nearest_neighbors(plan[on][::4], plan[on], 5)[1][:, -1])
    if np.mean(nearest_neighbors(plan[raised], plan[on], 1)[1] > spacing) < SHADOWED:
        return False

    nearest, gaps = nearest_neighbors(points[raised], points[raised], 8)
    groups, depths = _groups(nearest, gaps < 2 * np.median(gaps[:, 4])), []
    for group in np.flatnonzero(np.bincount(groups) >= THING_POINTS):
        rows = np.flatnonzero(raised)[groups == group]
        long, wide, thick = np.sqrt(principal_axes(points[rows])[0])
        if above[rows].max() > LOWEST and wide > 0.3 * long and thick > 0.15 * long:
            depths.append(float(np.median(inside[rows])))
    if sum(depth > 0.14 for depth in depths) > 1:
        return True
    # One thing may be a part of the object, unless it is in the middle of a plane that is most of the scan.
    return bool(max(depths, default=0) > 0.27 and on.mean() > 0.4 and np.mean(inside < -0.03) < 0.3)
