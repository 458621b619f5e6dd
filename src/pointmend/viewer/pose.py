"""Which way is up, and where to look from."""

import numpy as np

from pointmend.errors import PointmendError

THREE_QUARTER_TURN = 35.0


def upright(up: str) -> np.ndarray:
    """The rotation, as rows, that turns the named axis (such as `y` or `-z`) into +z."""
    name = up.strip().lower().removeprefix("+")
    if name not in ("x", "y", "z", "-x", "-y", "-z"):
        raise PointmendError(f"the up axis must be x, y, z, -x, -y or -z, not '{up}'")
    axis = "xyz".index(name[-1])
    top = np.eye(3)[axis] * (-1 if name.startswith("-") else 1)
    right = np.eye(3)[1 if axis == 0 else 0]
    return np.stack([right, np.cross(top, right), top])


def guess_up(positions: np.ndarray) -> str:
    """The up axis that is customary for a cloud at this place."""
    if not len(positions):
        return "z"
    low, high = positions.min(axis=0), positions.max(axis=0)
    x, y, z = center = (low + high) / 2
    standing = np.abs(low) < 0.02 * (high - low)
    if standing[1] != standing[2]:
        return "y" if standing[1] else "z"  # it rests on that axis's zero plane
    ahead = low[2] * high[2] > 0 and abs(z) > np.hypot(x, y) and _within_sensor_range(center, np.max(high - low))
    if ahead and (0.3 < abs(z) < 8 or 300 < abs(z) < 8000):
        return "-y" if z > 0 else "y"  # in front of a depth camera, which looks along z, in metres or millimetres
    return "y" if np.abs([low, high]).max() < 1.2 else "z"  # normalised shapes, as in ShapeNet, have y up


def guess_azimuth(clouds: list[np.ndarray], origin: np.ndarray) -> float:
    """A three-quarter view of upright clouds in the unit ball, given where their files' origin lies.

    It shows the long side: the one that faces the sensor, if the origin could be one, or else the one where the last
    cloud has more than the first.
    """
    plan = np.concatenate(clouds)[:, :2]
    plan = plan[np.linalg.norm(plan, axis=1) <= 1]
    across = np.linalg.eigh(plan.T @ plan - np.outer(plan.sum(0), plan.sum(0)) / max(len(plan), 1))[1][:, 0]
    broadside = np.degrees(np.arctan2(across[0], -across[1]))
    candidates = broadside + np.array([0, 0, 180, 180]) + THREE_QUARTER_TURN * np.array([1, -1, 1, -1])
    if np.linalg.norm(origin[:2]) > 0.5 and _within_sensor_range(origin, 1):
        wanted = origin
    else:
        wanted = clouds[-1].mean(0) - clouds[0].mean(0) + 1e-3 * view_axes(THREE_QUARTER_TURN, 0)[2]
    return float(max(candidates, key=lambda azimuth: view_axes(azimuth, 0)[2] @ wanted))


def guess_elevation(positions: np.ndarray) -> float:
    """Objects are seen from a little above, and flat things such as terrain from higher up."""
    return 42.0 if np.ptp(positions[:, 2]) < 0.3 else 22.0


def view_axes(azimuth: float, elevation: float) -> np.ndarray:
    """Rows: right, up and towards the viewer. Azimuth 0 looks along +y, and elevation 90 looks down; in degrees."""
    a, e = np.radians([azimuth, elevation])
    right = np.array([np.cos(a), np.sin(a), 0])
    back = np.array([np.sin(a) * np.cos(e), -np.cos(a) * np.cos(e), np.sin(e)])
    return np.stack([right, np.cross(back, right), back])


def _within_sensor_range(offset: np.ndarray, radius: float) -> bool:
    return bool(np.linalg.norm(offset) < 50 * radius)
