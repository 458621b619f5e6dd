"""Distances to a reference cloud or mesh."""

import numpy as np
from scipy.spatial import KDTree

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.surface import as_points
from pointmend.viewer.layer import merge_duplicates
from pointmend.viewer.sample import Sample

MESH_POINTS = 500_000
TOLERANCE = 0.05
ROWS_AT_ONCE = 1_000_000


class Reference:
    def __init__(self, name: str, cloud: PointCloud) -> None:
        targets = as_points(cloud, MESH_POINTS, np.random.default_rng(0)).positions
        targets = targets[np.isfinite(targets).all(axis=1)]
        if not len(targets):
            raise PointmendError(f"{name}: the reference has no finite points")
        self.tree = KDTree(merge_duplicates(targets)[0], leafsize=32, balanced_tree=False)

    def measure(self, sample: Sample) -> tuple[np.ndarray, float]:
        """The (N,) distances of what is drawn, and the largest in the whole source, which thinning may have missed."""
        distances = self.tree.query(sample.positions, eps=TOLERANCE)[0]
        largest = distances.max(initial=0.0)
        for start in range(0, len(sample.source) if sample.reduced else 0, ROWS_AT_ONCE):
            points = sample.source.positions[start : start + ROWS_AT_ONCE]
            points = points[np.isfinite(points).all(axis=1)]
            # A careless search is quick and can only overstate, so it clears most points.
            doubtful = points[self.tree.query(points, eps=100)[0] > largest]
            largest = self.tree.query(doubtful, eps=TOLERANCE)[0].max(initial=largest)
        return distances, float(largest)
