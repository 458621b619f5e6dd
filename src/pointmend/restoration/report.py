"""What a restoration did, in numbers that a user can check."""

from dataclasses import dataclass

import numpy as np

from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.clean import Support
from pointmend.restoration.predict import Guess

POOR_FIT = 0.1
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


def unexplained_share(support: Support, guess: Guess) -> float:
    """How much of the scan is far from the guess, or spread too unevenly to be one object's surface."""
    gaps = nearest_neighbors(support.corrected, guess.points, 1)[1][:, 0]
    return float(np.mean(gaps > 0.08))


def warnings_for(unexplained: float, dropped: float) -> tuple[str, ...]:
    found = []
    if unexplained > POOR_FIT:
        found.append(
            f"the result explains the scan badly ({unexplained:.0%} of the scan is far from the predicted surface);"
            " pointmend expects one object, not a room or a street"
        )
    if dropped > MANY_DROPPED:
        found.append(f"{dropped:.0%} of the points were dropped as not part of the object; --keep-measured keeps them")
    return tuple(found)
