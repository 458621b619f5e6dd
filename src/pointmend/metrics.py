"""Scores of a cloud against its truth, in float64."""

from dataclasses import dataclass

import numpy as np

from pointmend.ops.arrays import nearest_neighbors


def nearest_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The Euclidean distance from each of the (N, 3) points to the nearest of the others."""
    return nearest_neighbors(np.asarray(points, np.float64), np.asarray(others, np.float64), 1)[1][:, 0]


@dataclass(frozen=True)
class Distances:
    """How far each predicted point is from the truth, and each true point from the prediction."""

    to_truth: np.ndarray
    to_prediction: np.ndarray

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
        return float(np.mean(self.to_truth < threshold))

    def recall(self, threshold: float) -> float:
        return float(np.mean(self.to_prediction < threshold))

    def f_score(self, threshold: float) -> float:
        precision, recall = self.precision(threshold), self.recall(threshold)
        return 2 * precision * recall / (precision + recall) if precision + recall else 0.0
