"""A smooth displacement field as a sum of plane waves, and the samples of a scan from which a network finds one."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from pointmend.geometry.axes import principal_axes
from pointmend.geometry.frame import Frame, unit_sphere_frame
from pointmend.geometry.surface import unit
from pointmend.geometry.visibility import spread_directions
from pointmend.ops.arrays import even_rows, farthest_points, nearest_neighbors

WAVES = 320
SAMPLES = 512
PLANE_POINTS = (10, 28)  # neighbours for a sample's normal, and for how flat its surroundings are
PLANE_DENSITY = 4096  # the most points among which those are sought, so that they span about the same in any scan
POINTS_AT_ONCE = 8192


@cache
def wave_vectors() -> np.ndarray:
    """(WAVES, 3) in radians per radius: from half a cycle to three and a half, and most of them near two."""
    shares = (np.arange(WAVES) * 2**0.5) % 1
    cycles = np.interp(shares, [0, 0.06, 0.25, 0.75, 0.95, 1], [0.4, 1, 1.6, 2.4, 3, 3.6])
    return 2 * np.pi * cycles[:, None] * spread_directions(2 * WAVES)[:WAVES]


@dataclass(frozen=True)
class Waves:
    frame: Frame
    amplitudes: np.ndarray  # (2 * WAVES, 3) in the frame: of the cosines, and then of the sines

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The displacement of (N, 3) points."""
        vectors, amplitudes = wave_vectors().T.astype(np.float32), self.amplitudes.astype(np.float32)
        moves = []
        for part in np.array_split(points, len(points) // POINTS_AT_ONCE + 1):
            phases = self.frame.enter(part).astype(np.float32) @ vectors
            moves.append(np.cos(phases) @ amplitudes[:WAVES] + np.sin(phases) @ amplitudes[WAVES:])
        return np.concatenate(moves) @ (self.frame.axes * self.frame.scale)

    def turned(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """The (N, 3) unit normals at (N, 3) points after the displacement, to first order."""
        step, moves = 1e-3 * self.frame.scale, self(points)
        slopes = [((self(points + step * axis) - moves) * normals).sum(axis=1) / step for axis in np.eye(3)]
        return unit(normals - np.column_stack(slopes))


def surface_samples(points: np.ndarray, start: float = 0.0) -> tuple[Frame, np.ndarray, np.ndarray]:
    """For (N, 3) points: their unit sphere along their principal axes, and SAMPLES even ones in it.

    Those come as (SAMPLES,) rows, which repeat for a short scan, and as (SAMPLES, 10) numbers: a place, a normal of
    either sign, and for each of two neighbourhoods how far it is from flat and from round. Each `start`, from 0
    to 1, gives other samples.
    """
    sphere = unit_sphere_frame(points)
    frame = Frame(sphere.centre, sphere.scale, principal_axes(points)[1])
    taken = (even_rows(points, PLANE_DENSITY) + int(start * len(points))) % len(points)
    points = frame.enter(points[taken])
    rows = np.resize(farthest_points(points.astype(np.float32), min(SAMPLES, len(points))), SAMPLES)
    around = points[nearest_neighbors(points[rows], points, max(PLANE_POINTS))[0]]
    (fine, axes), (wide, _) = (principal_axes(around[:, :count]) for count in PLANE_POINTS)
    shapes = [np.sqrt((own[:, 1:] + 1e-12) / (own[:, :2] + 1e-12)) for own in (fine.clip(min=0), wide.clip(min=0))]
    return frame, taken[rows], np.column_stack([points[rows], axes[:, 2], *shapes])
