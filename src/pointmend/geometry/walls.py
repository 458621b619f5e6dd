"""The evidence that a scan's surface is a thin wall, and not the skin of a solid."""

import numpy as np

from pointmend.geometry.axes import principal_axes
from pointmend.ops.arrays import farthest_points, nearest_neighbors

PROBES = 256
NEIGHBORS = 32
# Half the gap between two fitted layers, over the scatter about them. Noise and sharp edges give about 2.
UNCLEAR, CLEAR = 2.5, 5.0
FALSE_ALARMS = 0.02  # the mean evidence that edges and chance give a solid
FINEST = 0.002  # of a neighbourhood's radius: a smaller scatter is rounding


def wall_evidence(points: np.ndarray, normals: np.ndarray | None = None, even: np.ndarray | None = None) -> np.ndarray:
    """From 0 to 1 for each of the (N, 3) points: whether those around it show both sides of a wall.

    They do if they lie in two layers, or if their own (N, 3) normals face both ways. The networks need telling, since
    their samples are too sparse to resolve a thin wall. Given `even`, (E, 3) places in farthest-point order, the
    answer is for those.
    """
    probes = points[farthest_points(points, min(PROBES, len(points)))] if even is None else even[:PROBES]
    nearest, gaps = nearest_neighbors(probes, points, NEIGHBORS)
    offsets = (points[nearest] - probes[:, None]) / np.maximum(gaps[:, -1:, None], 1e-9)
    axes = principal_axes(offsets)[1]
    evidence = np.clip((_separation(offsets @ axes.swapaxes(1, 2)) - UNCLEAR) / (CLEAR - UNCLEAR), 0, 1)
    if normals is not None:
        facing = np.einsum("pki,pi->pk", normals[nearest], axes[:, 2])
        fewer = np.minimum((facing > 0.7).mean(axis=1), (facing < -0.7).mean(axis=1))
        evidence = np.maximum(evidence, np.clip(5 * fewer - 0.5, 0, 1))
    evidence *= evidence.mean() > FALSE_ALARMS
    return evidence[nearest_neighbors(points if even is None else even, probes, 1)[0][:, 0]]


def _separation(patches: np.ndarray) -> np.ndarray:
    """(P,): how well two parallel quadrics fit each of the (P, k, 3) patches, whose last axis is the normal."""
    x, y, heights = np.moveaxis(patches, -1, 0)
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    fit = np.linalg.inv(terms.mT @ terms + 1e-6 * np.eye(6)) @ terms.mT

    def unexplained(values: np.ndarray) -> np.ndarray:
        return values - (terms @ (fit @ values[..., None]))[..., 0]

    rest = middle = unexplained(heights)
    for _ in range(3):  # by turns, each point's layer and the gap between the layers
        layers = np.sign(middle)
        steps = unexplained(layers)
        half = (rest * steps).sum(axis=1, keepdims=True) / (np.square(steps).sum(axis=1, keepdims=True) + 1e-9)
        scatter = rest - half * steps
        middle = scatter + half * layers
    # A few points off one layer are outliers, or lie around an edge.
    balanced = np.abs(layers.mean(axis=1)) < 0.65
    return balanced * half[:, 0] / (np.sqrt(np.square(scatter).mean(axis=1)) + FINEST)
