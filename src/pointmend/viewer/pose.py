"""Which way is up."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

UP_SAMPLE = 5_000
RESTS, SINKS = 0.03, 0.15  # shares of the height: how near its floor a cloud ends, and how far a result may overshoot


def upright(up: np.ndarray) -> np.ndarray:
    """The (3, 3) rotation, as rows, that turns a unit vector into +z."""
    right = np.eye(3)[1 if abs(up[0]) > 0.9 else 0]
    right = right - (right @ up) * up
    right /= np.linalg.norm(right)
    return np.stack([right, np.cross(up, right), up])


def guess_up(clouds: Sequence[np.ndarray], sensor: np.ndarray | None = None) -> str:
    """The up axis that is customary for (N, 3) clouds that lie at this place, seen from a sensor there if known."""
    boxes = np.array([_body(cloud) for cloud in clouds if len(cloud)]).reshape(-1, 2, 3)
    if not len(boxes):
        return "z"
    low, high = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
    x, y, z = centre = (low + high) / 2
    along_z = low[2] * high[2] > 0 and abs(z) > np.hypot(x, y)
    camera_up = "-y" if z > 0 else "y"  # OpenCV's cameras look along +z, and OpenGL's along -z
    if sensor is not None and not sensor.any():
        return camera_up if along_z else "z"  # the sensor's own frame: a camera's, or else a LiDAR's

    resting = (np.abs(boxes[:, 0]) < RESTS * (high - low)).any(axis=0) & (low > -SINKS * (high - low))
    if resting[1] != resting[2]:
        return "y" if resting[1] else "z"
    in_depth_range = 0.3 < abs(z) < 8 or 300 < abs(z) < 8000  # metres or millimetres
    if sensor is None and along_z and in_depth_range and within_sensor_range(centre, np.max(high - low)):
        return camera_up
    if sensor is not None and (sensor[1] < low[1]) != (sensor[2] < low[2]):
        return "z" if sensor[1] < low[1] else "y"  # things are seldom scanned from underneath
    return "y" if np.abs([low, high]).max() < 1.2 else "z"  # normalised shapes, as in ShapeNet, have y up


def within_sensor_range(offset: np.ndarray, radius: float) -> bool:
    return bool(np.linalg.norm(offset) < 50 * radius)


def _body(positions: np.ndarray) -> np.ndarray:
    """The (2, 3) bounds of a cloud without its isolated points and the tail of its noise."""
    if len(positions) > UP_SAMPLE:
        positions = np.random.default_rng(0).choice(positions, UP_SAMPLE, replace=False)
    positions = np.unique(positions, axis=0)
    if len(positions) > 50:
        spacing = KDTree(positions).query(positions, [8])[0][:, 0]
        positions = positions[spacing <= 3 * np.median(spacing)]
    return np.quantile(positions, [0.001, 0.999], axis=0)
