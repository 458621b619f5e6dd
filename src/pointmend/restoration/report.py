"""What a restoration did, in numbers that a user can check."""

from dataclasses import dataclass

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.ops.arrays import farthest_points, nearest_neighbors
from pointmend.restoration.clean import Support
from pointmend.restoration.predict import Guess
from pointmend.restoration.scan import Scan

FAR = 0.12  # in working coordinates
POOR_FIT = 0.2
LONGEST_TAIL = 7.0
PIECE_SAMPLES = 512
MOST_PIECES = 8
REACH_SAMPLES = 16384
MANY_DROPPED = 0.35


@dataclass(frozen=True)
class Report:
    """Counts of points, and distances in the scan's own units."""

    read: int
    non_finite: int
    dropped: int
    corrected: int
    added: int
    written: int
    size: float  # the diagonal of the result's bounding box
    mean_move: float  # of the corrected points
    largest_move: float
    mean_reach: float  # from the new points to the scan
    largest_reach: float
    unexplained: float  # the share of the scan that the network's own surface does not pass through
    warnings: tuple[str, ...]


def make_report(
    scan: Scan, support: Support, guess: Guess, dropped: int, moves: np.ndarray, new: np.ndarray, result: PointCloud
) -> Report:
    """`moves` are the corrected points' and `new` the new points, in working coordinates."""
    scale, reach = scan.frame.scale, np.zeros(1)
    if len(new):
        reach = nearest_neighbors(new[:: len(new) // REACH_SAMPLES + 1], scan.support, 1)[1]
    unexplained = float(np.mean(nearest_neighbors(support.corrected[support.kept], guess.points, 1)[1] > FAR))

    warnings = []
    if flaw := _flaw(support.corrected[~support.stray], unexplained):
        warnings.append(
            f"the result explains the scan badly: {flaw}; pointmend expects one object, not a room or a street"
        )
    if (share := dropped / len(scan.cloud)) > MANY_DROPPED:
        warnings.append(f"{share:.0%} of the points were dropped as not part of the object; --keep-measured keeps them")
    return Report(
        read=len(scan.cloud) + scan.non_finite,
        non_finite=scan.non_finite,
        dropped=dropped,
        corrected=len(moves),
        added=len(new),
        written=len(result),
        size=float(np.linalg.norm([np.ptp(column) for column in result.positions.T])),
        mean_move=scale * float(moves.mean()) if len(moves) else 0.0,
        largest_move=scale * float(moves.max(initial=0)),
        mean_reach=scale * float(reach.mean()),
        largest_reach=scale * float(reach.max()),
        unexplained=unexplained,
        warnings=tuple(warnings),
    )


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
