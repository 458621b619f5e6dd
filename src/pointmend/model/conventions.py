"""The sizes and lengths on which the networks, their training samples and restoring agree."""

import numpy as np

MARKS = 2  # for each point of a scan: see `marked`
ECHO_MARKS = 2  # that a point is an echo, and how far it is trusted
SCAN_POINTS = 2048  # the most that the surface stage reads
TRAINING_VIEWS = 3  # the most that a training sample has
PADDING = 100.0  # where padding lies, so that no search finds it
COVERAGE = 0.8  # the share of true volumes that a range should hold

# In the object's radius.
SKIN = 0.015  # the surface stage's zero lies this far outside the true surface, which gives sheets an inside
NEAR = 0.05  # confidence is the probability that a point lies this near to the true surface


def padded(scan: np.ndarray) -> np.ndarray:
    """An (N, 3) scan at the surface stage's size."""
    return np.vstack([scan, np.full((SCAN_POINTS - len(scan), 3), PADDING)])


def marked(walls: np.ndarray, sheet: bool, count: int) -> np.ndarray:
    """(M, MARKS) for a scan's points: their (N,) `wall_evidence`, and whether the user says that it is a sheet.

    The rows repeat, as a short scan's do, until there are enough for an input of `count` points and the surface stage.
    """
    marks = np.column_stack([np.maximum(walls, sheet), np.full(len(walls), sheet)])
    return np.resize(marks, (max(count, SCAN_POINTS), MARKS))
