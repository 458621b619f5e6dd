"""The complete object's box, and the frames that the papers' benchmarks derive from the complete object."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pointmend.errors import PointmendError
from pointmend.geometry.frame import Frame, unit_sphere_frame

RADIUS_PER_DIAGONAL = 0.49  # the median over the training shapes

# Rotations whose rows are the model's x, y (up) and z in the scan's coordinates.
UPRIGHT = {
    "y": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "z": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "x": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
}


def upright_axes(up: str) -> np.ndarray:
    name = up.strip().lower().removeprefix("+")
    if name.removeprefix("-") not in UPRIGHT:
        raise PointmendError(f"the up axis is one of x, y, z, -x, -y and -z, not '{up}'")
    return np.array(UPRIGHT[name[-1]], float) * ([[1], [-1], [-1]] if name.startswith("-") else 1)


def check_box(numbers: Sequence[float]) -> np.ndarray:
    values = np.asarray(numbers, float).ravel()
    if len(values) not in (3, 6, 7) or not np.isfinite(values).all():
        raise PointmendError("a box is 3 sizes; or a centre and 3 sizes; or those and a turn about the up axis")
    if (values[:6][-3:] <= 0).any():
        raise PointmendError("a box's sizes must be positive: give its centre and then its sizes, not two corners")
    return values


@dataclass(frozen=True)
class Box:
    centre: np.ndarray
    half_edges: np.ndarray  # (3, 3), as rows
    turn: np.ndarray  # (3, 3): its rows are the scan's axes, turned with the box

    @classmethod
    def of(cls, numbers: np.ndarray, upright: np.ndarray, working: Frame, guessed_centre: np.ndarray | None) -> "Box":
        """A user's box in working coordinates. One that has only sizes takes the guessed centre."""
        angle = np.radians(numbers[6]) if len(numbers) == 7 else 0.0
        cosine, sine = np.cos(angle), np.sin(angle)
        turn = upright.T @ np.array([[cosine, 0, -sine], [0, 1, 0], [sine, 0, cosine]]) @ upright
        centre = working.enter(numbers[:3]) if guessed_centre is None else guessed_centre
        return cls(centre, numbers[:6][-3:, None] / (2 * working.scale) * turn, turn)

    @property
    def diagonal(self) -> float:
        return 2 * float(np.linalg.norm(self.half_edges))


def frame_from_box(kind: str, box: Box, upright: np.ndarray) -> Frame:
    scale = box.diagonal * (RADIUS_PER_DIAGONAL if kind == "unit-sphere" else 1)
    return Frame(box.centre, scale, upright @ box.turn)


def frame_from_whole(kind: str, whole: np.ndarray, upright: np.ndarray) -> Frame:
    if kind == "unit-sphere":
        sphere = unit_sphere_frame(whole)
        return Frame(sphere.centre, sphere.scale, upright)
    low, high = whole.min(axis=0), whole.max(axis=0)
    return Frame((low + high) / 2, float(np.linalg.norm(high - low)), upright)
