"""Scores of a cloud against its truth, in float64."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pointmend.ops.arrays import nearest_neighbors

# In the truth's radius. The threshold is under the gap, so that the scan's own points never match hidden surface.
HIDDEN_GAP = 0.05  # surface farther than this from the scan was not measured
HIDDEN_THRESHOLD = 0.04  # of the F-score on that surface
LEAST_HIDDEN = 0.005  # with no larger share of the truth hidden, there is nothing to score


def nearest_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The Euclidean distance from each of the (N, 3) points to the nearest of the (M, 3) others."""
    return nearest_neighbors(np.asarray(points, np.float64), np.asarray(others, np.float64), 1)[1][:, 0]


@dataclass(frozen=True)
class Distances:
    """How far each predicted point is from the truth, and each true point from the prediction."""

    to_truth: np.ndarray  # (N,)
    to_prediction: np.ndarray  # (M,)

    @classmethod
    def between(cls, prediction: np.ndarray, truth: np.ndarray) -> "Distances":
        return cls(nearest_distances(prediction, truth), nearest_distances(truth, prediction))

    def chamfer_l1(self, floor: float = 0.0) -> float:
        """The mean of the two mean distances. A squared distance under `floor` counts as `floor`."""
        return float(sum(np.maximum(side, floor**0.5).mean() for side in (self.to_truth, self.to_prediction)) / 2)

    def chamfer_l2(self) -> float:
        """The sum of the two mean squared distances, not halved."""
        return float(np.square(self.to_truth).mean() + np.square(self.to_prediction).mean())

    def precision(self, threshold: float) -> float:
        return float(np.mean(self.to_truth < threshold)) if len(self.to_truth) else 0.0

    def recall(self, threshold: float) -> float:
        return float(np.mean(self.to_prediction < threshold))

    def f_score(self, threshold: float) -> float:
        precision, recall = self.precision(threshold), self.recall(threshold)
        return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


class HiddenScore(NamedTuple):
    """How well a prediction fills in what its scan lacks. The scores are None if next to nothing is hidden."""

    share: float  # of the truth that is hidden
    precision: float | None = None
    recall: float | None = None
    f_score: float | None = None


def hidden_score(
    distances: Distances, prediction_to_scan: np.ndarray, truth_to_scan: np.ndarray, radius: float
) -> HiddenScore:
    """The F-score of the points that lie away from the scan, so that repeating the scan earns nothing.

    Args:
        distances: Between all N predicted and all M true points.
        prediction_to_scan: (N,) distances.
        truth_to_scan: (M,) distances.
        radius: The truth's, from its mean to its farthest point.
    """
    new, hidden = prediction_to_scan > HIDDEN_GAP * radius, truth_to_scan > HIDDEN_GAP * radius
    share = float(hidden.mean())
    if share <= LEAST_HIDDEN:
        return HiddenScore(share)
    away, threshold = Distances(distances.to_truth[new], distances.to_prediction[hidden]), HIDDEN_THRESHOLD * radius
    return HiddenScore(share, away.precision(threshold), away.recall(threshold), away.f_score(threshold))
