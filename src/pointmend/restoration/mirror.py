"""Detail for the missing part, from mirror images of the scan that agree with the network's guess.

The network finds the rough shape of what is missing. Most objects have a plane of symmetry, and where a mirror image of
the scan falls on the guess, it is the sharper of the two.
"""

from dataclasses import dataclass

import numpy as np

from pointmend.geometry.frame import input_frame
from pointmend.ops.arrays import farthest_points, nearest_neighbors

PROBES = 192
OFFSETS = np.linspace(-1, 1, 13)
SEARCH = 0.15  # of the object's radius, to either side of the guess's middle
PULL = 0.1  # towards the middle, since the flat faces of a box mirror onto themselves at any offset
ROUNDS = 4
OVERLAP = 0.025  # of the radius: an image this near to the scan lies on it
SLACK = 0.05  # of the radius: how far an image may lie from the guess, beyond the guess's own error
ON_GUESS = 0.6  # what an image on the guess is worth, where one on the scan is worth 1
LEAST_FIT = 0.88
MOST_ERROR = 0.12  # of the radius: a vaguer guess would accept any image
MOST_POINTS = 8192


@dataclass(frozen=True)
class Images:
    points: np.ndarray
    normals: np.ndarray
    error: np.ndarray


@dataclass(frozen=True)
class _Evidence:
    """What a mirror image is held against."""

    seen: np.ndarray
    near: float  # the distance within which a point lies on the scan
    guess: np.ndarray
    slack: np.ndarray  # the same for each point of the guess

    def match(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each image: how well it lies on the scan and on the guess, in 0 to 1, and its nearest point in each."""
        (own, own_gap), (guessed, gap) = (nearest_neighbors(images, cloud, 1) for cloud in (self.seen, self.guess))
        on_scan = np.exp(-0.5 * np.minimum(own_gap[:, 0] / self.near, 9) ** 2)
        on_guess = np.exp(-0.5 * np.minimum(gap[:, 0] / self.slack[guessed[:, 0]], 9) ** 2)
        return on_scan, on_guess, own[:, 0], guessed[:, 0]


def mirror_images(
    seen: np.ndarray, normals: np.ndarray, spacing: float, guess: np.ndarray, error: np.ndarray, radius: float
) -> Images:
    """The images of the `seen` points that fall on `guess`, the surface that the scan lacks."""
    even = seen[farthest_points(seen, min(512, len(seen)))]
    probes, whole = even[:PROBES], np.concatenate([even, guess])
    evidence = _Evidence(seen, max(OVERLAP * radius, spacing), guess, SLACK * radius + 0.3 * error)
    planes = [_best_plane(probes, axis, whole, radius, evidence) for axis in input_frame(even).axes]

    points, errors = seen, np.zeros(len(seen))
    for fit, overlap, normal, offset in sorted(planes, key=lambda plane: -plane[0] - plane[1]):
        if fit < LEAST_FIT or len(points) > len(seen) + MOST_POINTS:
            continue
        images = _reflect(points, normal, offset)
        _, on_guess, _, guessed = evidence.match(images)
        expected = error[guessed] * (1 - 0.7 * overlap)
        fresh = (on_guess > 0.3) & (expected < MOST_ERROR * radius)
        fresh &= nearest_neighbors(images, points, 1)[1][:, 0] > 1.5 * evidence.near
        points = np.concatenate([points, images[fresh]])
        normals = np.concatenate([normals, _reflect(normals[fresh], normal, 0.0)])
        errors = np.concatenate([errors, np.maximum(errors[fresh], expected[fresh])])
    return Images(points[len(seen) :], normals[len(seen) :], errors[len(seen) :])


def _reflect(points: np.ndarray, normal: np.ndarray, offset: float) -> np.ndarray:
    return points - 2 * (points @ normal - offset)[:, None] * normal


def _best_plane(
    probes: np.ndarray, normal: np.ndarray, whole: np.ndarray, radius: float, evidence: _Evidence
) -> tuple[float, float, np.ndarray, float]:
    """The plane near the given normal that mirrors the probes best: its fit and overlap, its normal and its offset."""
    middle = np.quantile(whole @ normal, [0.04, 0.96]).mean()
    offsets = middle + SEARCH * radius * OFFSETS
    on_scan, on_guess, _, _ = evidence.match(np.concatenate([_reflect(probes, normal, t) for t in offsets]))
    worth = np.maximum(on_scan, ON_GUESS * on_guess).reshape(len(offsets), -1).mean(axis=1)
    offset = float(offsets[np.argmax(worth - PULL * OFFSETS**2)])
    for _ in range(ROUNDS):
        on_scan, on_guess, own, guessed = evidence.match(_reflect(probes, normal, offset))
        starts = np.concatenate([probes, probes])
        ends = np.concatenate([evidence.seen[own], evidence.guess[guessed]])
        weights = np.concatenate([on_scan, 0.1 * on_guess * (1 - on_scan)])[:, None] + 1e-9
        # A mirror's normal runs along the lines between partners, and across the spread of their midpoints.
        centre = (weights * (starts + ends)).sum(axis=0) / (2 * weights.sum())
        across, along = starts + ends - 2 * centre, starts - ends
        normal = np.linalg.eigh((weights * along).T @ along - (weights * across).T @ across)[1][:, -1]
        offset = float(centre @ normal)
    on_scan, on_guess, _, _ = evidence.match(_reflect(probes, normal, offset))
    return float(np.minimum(1.3 * np.maximum(on_scan, on_guess), 1).mean()), float(on_scan.mean()), normal, offset
