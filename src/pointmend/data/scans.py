"""Pairs in the kind of frame that a given model expects: from a user's own scans, or from shapes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.data import damage
from pointmend.data.benchmarks.base import Sampling
from pointmend.data.benchmarks.sampling import MIRRORS, choose, fill, resize
from pointmend.data.cache import Entry
from pointmend.data.labels import LEAST_GAP, surface_labels
from pointmend.data.mixture import Mixture
from pointmend.data.pair import Pair
from pointmend.data.shape import Shape
from pointmend.geometry.frame import Frame, input_frame
from pointmend.geometry.hints import Hints
from pointmend.geometry.surface import unit
from pointmend.layers.hints import SCAN_POINTS
from pointmend.ops.arrays import farthest_points, nearest_neighbors

FOREIGN = 0.15  # in the object's unit sphere, a point this far from the surface is taken to be on something else
DISTORTED = 0.01  # mean offset from the surface, after smoothing noise away, from which a scan counts as distorted
SMOOTHING = 8  # neighbours


@dataclass(frozen=True)
class Framing:
    """How a model takes its input; see `ModelCard`."""

    frame: Literal["input", "unit-sphere", "unit-box"]
    sampling: Sampling
    input_points: int
    target_points: int

    def pair(
        self, scan: np.ndarray, whole: np.ndarray, guide: np.ndarray | None, rng: np.random.Generator
    ) -> tuple[Pair, Frame]:
        """Bring clouds that are given in the unit sphere of `whole` to the model's sizes and frame."""
        scan = choose(rng.permutation(scan)[: 4 * self.input_points], self.input_points, self.sampling, rng)
        if self.frame == "input":
            frame = input_frame(scan.astype(np.float64))
        elif self.frame == "unit-box":
            low, high = whole.min(axis=0), whole.max(axis=0)
            frame = Frame((low + high) / 2, float(np.linalg.norm(high - low)))
        else:
            frame = Frame(np.zeros(3), 1.0)
        if guide is not None:
            guide = resize(frame.enter(rng.permutation(guide)), self.input_points, self.sampling, rng)
        degraded = fill(frame.enter(scan), self.input_points, self.sampling, rng)
        target = frame.enter(np.resize(whole, (self.target_points, 3)))
        return Pair(degraded, target, guide, {"unit": np.array(frame.scale)}), frame


@dataclass(frozen=True)
class Scans:
    """One of each object's damaged clouds, with its guide if the objects have guides."""

    entries: Sequence[Entry]
    framing: Framing
    guided: bool

    def __len__(self) -> int:
        return len(self.entries)

    def pair(self, index: int, rng: np.random.Generator) -> Pair:
        return self.framing.pair(*self.clouds(index, rng), rng)[0]

    def clouds(self, index: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """One of an object's scans, the complete cloud and the scan's guide."""
        arrays = self.entries[index].arrays()
        clouds = np.split(arrays["clouds"], arrays["ends"][:-1])
        count = len(clouds) // (2 if self.guided else 1)
        view = rng.integers(count)
        return clouds[view], arrays["points"], clouds[count + view] if self.guided else None


@dataclass(frozen=True)
class LabelledScans:
    """A user's pairs with the labels of `Mixture`, as far as they follow from the two clouds.

    A share of the pairs is made by `mixture` from the complete clouds instead, so that heads which tell kinds of damage
    apart go on seeing every kind. The patch labels of a user's pair are placeholders: freeze the patch network.
    """

    scans: Scans
    mixture: Mixture
    rehearsal: float

    def __len__(self) -> int:
        return len(self.scans)

    @cached_property
    def placeholders(self) -> dict[str, np.ndarray]:
        return self.mixture.pair(0, np.random.default_rng(0)).labels

    def pair(self, index: int, rng: np.random.Generator) -> Pair:
        if rng.random() < self.rehearsal:
            return self.mixture.pair(index, rng)
        shape, (scan, whole, guide) = self.scans.entries[index].shape(), self.scans.clouds(index, rng)
        pair, frame = self.scans.framing.pair(scan, whole, guide, rng)
        labels = derive_labels(frame.leave(pair.degraded), frame.leave(pair.target), shape.points, shape.normals)
        labels["shift"] = labels["shift"] @ frame.axes.T / frame.scale
        labels |= Hints().arrays(frame, scan)
        if shape.distances is not None:
            labels |= surface_labels(shape, np.eye(3), frame, scan[farthest_points(scan, min(len(scan), SCAN_POINTS))])
        return replace(pair, labels=self.placeholders | labels | pair.labels)


def derive_labels(
    scan: np.ndarray, target: np.ndarray, surface: np.ndarray, normals: np.ndarray
) -> dict[str, np.ndarray]:
    """`foreign`, `shift`, `distorted` and `unseen` of a scan, judged by the nearest points of the true surface."""
    nearest, distances = (found[:, 0] for found in nearest_neighbors(scan, surface, 1))
    foreign = distances > max(FOREIGN, np.median(distances))
    across = unit(normals[nearest])
    offsets = across * np.einsum("ni,ni->n", surface[nearest] - scan, across)[:, None] * ~foreign[:, None]
    neighbors, gaps = nearest_neighbors(scan, scan, SMOOTHING)
    shift = offsets[neighbors].mean(axis=1) * ~foreign[:, None]
    distorted = np.linalg.norm(shift[~foreign], axis=1).mean() > DISTORTED
    covered = nearest_neighbors(target, surface[nearest[~foreign]], 1)[1][:, 0]
    return {
        "foreign": foreign,
        "shift": shift * distorted,
        "distorted": np.array(distorted),
        "unseen": covered > max(LEAST_GAP, float(np.median(gaps[:, SMOOTHING // 2]))),
    }


@dataclass(frozen=True)
class UprightDamage:
    """Crops and single views of upright shapes, for weights that expect the complete object's frame."""

    shapes: Sequence[Shape]
    framing: Framing

    def __len__(self) -> int:
        return len(self.shapes)

    def pair(self, index: int, rng: np.random.Generator) -> Pair:
        shape, mirror = self.shapes[index], rng.choice(MIRRORS)
        scan = surface = damage.traced(shape.points, shape.normals)
        if viewed := rng.random() < 0.5:
            scan = damage.viewed(PointCloud(shape.vertices, faces=shape.faces), surface, damage.random_sensor(rng), rng)
        if not viewed or len(scan) < damage.FEWEST_POINTS:
            scan = damage.cropped(surface, rng)
        return self.framing.pair(scan.positions * mirror, shape.points * mirror, None, rng)[0]
