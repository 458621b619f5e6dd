"""Pairs with every kind of damage, in the frame that a user has: the one found from the input."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pointmend import degrade
from pointmend.cloud import PointCloud
from pointmend.data import damage
from pointmend.data.pair import Pair
from pointmend.data.shape import EVEN_POINTS, Shape
from pointmend.geometry.frame import Frame, describe_box, input_frame
from pointmend.geometry.patches import cut_patches
from pointmend.geometry.surface import has_faces, unit
from pointmend.ops.arrays import farthest_points, nearest_neighbors

VEHICLES = {"car", "truck", "vehicle"}
OCCLUDERS = {"person", "sign"}
LEAST_GAP = 0.04  # in the object's unit sphere: surface nearer than this to the input does not count as unseen


@dataclass(frozen=True)
class MixtureConfig:
    """Sizes, and the relative frequency of each kind of damage. Noise and outliers come on top of any of them."""

    input_points: int = 512
    target_points: int = 1280
    crop: float = 0.25
    deform: float = 0.2
    view: float = 0.26
    views: float = 0.03  # two or three views together
    occlusion: float = 0.07  # needs meshes in the categories of VEHICLES and OCCLUDERS
    whole: float = 0.19
    stretch: float = 0.2  # log of the largest random scaling of each axis
    balance: float = 0.4  # shapes are drawn in proportion to their category's size to the power of minus this
    box: float = 0.08  # share of the samples that come with the object's box
    patches: int = 40  # per sample, for the patch network


class Mixture:
    """Damages shapes afresh for every pair.

    The labels of a pair: `unit`, the frame's unit of length in the object's unit sphere; `box`, see `describe_box`;
    `shift` and `foreign` per input point; `unseen` per target point; `distorted`; and for each patch its `patch_points`
    and `patch_sizes`, with the true `patch_move`, `patch_normal` and `patch_stray`.
    """

    def __init__(self, shapes: Sequence[Shape], categories: Sequence[str], config: MixtureConfig) -> None:
        self.shapes, self.config = shapes, config
        _, group, sizes = np.unique(categories, return_inverse=True, return_counts=True)
        odds = sizes[group] ** -float(config.balance)
        self.odds = np.cumsum(odds / odds.sum())
        self.vehicles, self.occluders = (
            [i for i, name in enumerate(categories) if name in names and len(shapes[i].faces)]
            for names in (VEHICLES, OCCLUDERS)
        )
        self.kinds = {kind: getattr(config, kind) for kind in ("crop", "deform", "view", "views", "occlusion", "whole")}
        if not (self.vehicles and self.occluders):
            del self.kinds["occlusion"]

    def __len__(self) -> int:
        return len(self.shapes)

    def pair(self, index: int, rng: np.random.Generator) -> Pair:
        weights = np.array(list(self.kinds.values()))
        kind = str(rng.choice(list(self.kinds), p=weights / weights.sum()))
        if kind == "occlusion":
            index = rng.choice(self.vehicles)
        elif self.config.balance:
            index = min(int(np.searchsorted(self.odds, rng.random())), len(self) - 1)
        mesh, surface, target = self._posed(self.shapes[index], rng)
        scan, sensor = self._damaged(kind, mesh, surface, rng)
        if len(scan) - scan.attributes["foreign"].sum() < damage.FEWEST_POINTS:  # a sheet seen from its edge, say
            kind, sensor, scan = "crop", None, damage.cropped(surface, rng)
        count = 4096 if kind == "whole" and rng.random() < 0.4 else 2048
        if rng.random() < 0.25:
            count = int(damage.log_uniform(rng, 200, 6000))
        scan = degrade.subsample(scan, count, rng)
        if kind == "deform" or (kind != "crop" and rng.random() < 0.03):
            scan = degrade.deform(scan, degrade.GaborField.draw_for_training(rng))
        pair = self._labelled(scan, sensor, target, rng)
        pair.labels["unseen"] &= kind != "whole"
        return pair

    def _posed(self, shape: Shape, rng: np.random.Generator) -> tuple[PointCloud, PointCloud, np.ndarray]:
        """The stretched and mirrored mesh, random points on its surface, and the target."""
        stretch = np.exp(rng.uniform(-1, 1, 3) * self.config.stretch) * [rng.choice([-1, 1]), 1, rng.choice([-1, 1])]
        target = np.resize(shape.points[: self.config.target_points], (self.config.target_points, 3)) * stretch
        stretch = stretch / (radius := np.sqrt(np.einsum("ni,ni->n", target, target).max()))
        rows = slice(EVEN_POINTS if len(shape.points) >= 3 * EVEN_POINTS else 0, EVEN_POINTS + 8192)
        surface = damage.traced(shape.points[rows] @ np.diag(stretch), shape.normals[rows] @ np.diag(1 / stretch))
        return PointCloud(shape.vertices * stretch, faces=shape.faces), surface, target / radius

    def _damaged(
        self, kind: str, mesh: PointCloud, surface: PointCloud, rng: np.random.Generator
    ) -> tuple[PointCloud, np.ndarray | None]:
        """What is left of the surface, and the sensor if there is just one."""
        if kind == "occlusion" and has_faces(mesh):
            sensor = damage.random_sensor(rng, low=True)
            return damage.occluded(mesh, lambda: self._occluder(rng), sensor, rng), sensor
        if kind == "view":
            sensor = damage.random_sensor(rng)
            return damage.viewed(mesh, surface, sensor, rng), sensor
        if kind == "views":
            sensors = [damage.random_sensor(rng) for _ in range(rng.integers(2, 4))]
            return damage.joined([damage.viewed(mesh, surface, sensor, rng) for sensor in sensors]), None
        if kind != "whole":
            surface = damage.cropped(surface, rng)
        return degrade.thin_unevenly(surface, rng.uniform(2, 8), rng) if rng.random() < 0.1 else surface, None

    def _occluder(self, rng: np.random.Generator) -> PointCloud:
        shape, angle = self.shapes[rng.choice(self.occluders)], rng.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(angle), 0, np.sin(angle)], [0, 1, 0], [-np.sin(angle), 0, np.cos(angle)]])
        return PointCloud(shape.vertices @ turn, faces=shape.faces)

    def _labelled(
        self, scan: PointCloud, sensor: np.ndarray | None, target: np.ndarray, rng: np.random.Generator
    ) -> Pair:
        """Add noise and outliers, and bring the scan to the network's size and frame."""
        size = self.config.input_points
        raw = damage.noisy(scan, sensor, rng)
        if rng.random() < 0.3:
            raw = degrade.add_outliers(raw, rng.uniform(0.002, 0.06), rng, rng.uniform(0, 0.25))
        labels = patch_labels(raw, scan, self.config.patches, rng) if self.config.patches else {}

        # In use, the patch network has already taken out most of the noise and nearly all outliers.
        count = min(len(scan), 3 * size)
        rows = np.concatenate([np.arange(count), len(scan) + np.flatnonzero(rng.random(len(raw) - len(scan)) < 0.03)])
        points = raw.positions[rows]
        points[:count] += rng.uniform(0.3, 0.8) * (scan.positions[:count] - points[:count])
        picks = farthest_points(points, size)
        points, rows = points[picks], rows[picks]
        clean, normals = raw.attributes["clean"][rows], unit(raw.attributes["normal"][rows])
        foreign = raw.attributes["foreign"][rows] | (rows >= len(scan))
        distortion = clean - scan.positions[np.minimum(rows, len(scan) - 1)]
        shift = normals * np.einsum("ni,ni->n", distortion, normals)[:, None] * ~foreign[:, None]

        own = clean[~foreign]
        spacing = nearest_neighbors(points[:32], points[:count], 2)[1][:, 1].clip(max=0.15).mean()
        spacing *= np.clip(3 * size / count, 1.35, 3)  # a sparse scan's own gaps are wide and uneven
        frame = input_frame(points[: min(count, size)])
        labels |= {
            "unit": np.array(frame.scale),
            "box": self._box(frame, target, rng),
            "shift": shift @ frame.axes.T / frame.scale,
            "foreign": foreign,
            "unseen": nearest_neighbors(target, own, 1)[1][:, 0] > max(LEAST_GAP, spacing),
            "distorted": np.array(np.abs(shift).max() > 1e-4),
        }
        return Pair(frame.enter(points), frame.enter(target), labels=labels)

    def _box(self, frame: Frame, target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Mostly zeros; otherwise a slightly wrong box, along the object's own axes or any others."""
        if rng.random() >= self.config.box:
            return np.zeros(13)
        axes = np.eye(3) if rng.random() < 0.5 else np.linalg.qr(rng.normal(size=(3, 3)))[0]
        along = target @ axes.T
        low, high = (bound + rng.normal(0, 0.01, 3) for bound in (along.min(axis=0), along.max(axis=0)))
        return describe_box(frame, (low + high) / 2 @ axes, (high - low)[:, None] / 2 * axes)


def patch_labels(raw: PointCloud, scan: PointCloud, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Patches of `raw`, which is `scan` with noise and with outliers appended, and what undoes both."""
    rows = rng.integers(len(raw), size=count)
    patches = cut_patches(raw.positions, rows)
    own = raw.positions[rows]
    outlier = rows >= len(scan)
    # An outlier that fell on the surface is as good as a noisy point.
    rows[outlier] = nearest_neighbors(own[outlier], scan.positions, 1)[0][:, 0] if outlier.any() else 0
    move = scan.positions[rows] - own
    normals = unit(scan.attributes["normal"][rows])
    return {
        "patch_points": patches.points,
        "patch_sizes": patches.sizes,
        "patch_move": np.einsum("pij,pj->pi", patches.axes, move) / patches.radii[:, None],
        "patch_normal": np.einsum("pij,pj->pi", patches.axes, normals),
        "patch_stray": outlier & (np.linalg.norm(move, axis=1) > LEAST_GAP),
    }
