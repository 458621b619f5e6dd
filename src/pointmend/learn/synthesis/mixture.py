"""Pairs with every kind of damage, in the frame that a user has: the one found from the input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pointmend import degrade
from pointmend.cloud import Mesh, PointCloud
from pointmend.degrade.sensors import UP
from pointmend.geometry.frame import input_frame
from pointmend.geometry.hints import Box, Hints, View
from pointmend.geometry.surface import has_faces, unit
from pointmend.geometry.walls import wall_evidence
from pointmend.learn.datasets.shape import EVEN_POINTS, Shape
from pointmend.learn.synthesis import corruptions, procedural
from pointmend.learn.synthesis.labels import patch_labels, surface_labels
from pointmend.learn.synthesis.pair import Pair
from pointmend.learn.synthesis.tabletop import Tabletop
from pointmend.model.conventions import SCAN_POINTS, TRAINING_VIEWS, marked
from pointmend.ops.arrays import farthest_points

VEHICLES = {"car", "truck", "vehicle"}
OCCLUDERS = {"person", "sign"}
DENSE_POINTS = 8192  # of a scan, as in restoring
REAL = "real"  # the category of scanned things
# Shares of the objects that lie on a side, or upside down.
TOPPLED = {"tabletop": 0.3, "capture": 0.3, "view": 0.15, "overhead": 0.3, "face": 0.1}
UPSIDE_DOWN, ON_A_SIDE = np.diag([1.0, -1, 1]), [np.eye(3)[[1, 2, 0]], np.eye(3)[[2, 0, 1]]]
TOPPLINGS, TOPPLING_ODDS = np.array([UPSIDE_DOWN, *ON_A_SIDE]), np.array([0.5, 1, 1])
# Which of three factors stretches x, y and z, and how often. That cans, cups and wheels are round tells how deep they
# are behind what a view shows, so most samples keep their circles.
STRETCHED_ALIKE = {(0, 0, 0): 0.5, (0, 1, 0): 0.35, (0, 1, 2): 0.15}
ALL_ROUND = ("whole", "holes", "base", "face")
FACES = 0.48  # share of the missing bases that are just the bottom face
OVERHEAD = 0.15  # share of the views without a table that look straight down
# Further shares that are drawn from the plain solids. Such scans could as well be of a skin or a table.
PLAIN = {"face": 0.6, "overhead": 0.6, "view": 0.08, "whole": 0.3}
# Multiples of `MixtureConfig.hints`. Restoring finds a depth camera's place by itself, unless the scan was resampled.
SENSOR_GIVEN = {"tabletop": 1.4}
# A level cut without its ground is taken for a flat base, so a cut that took more than that comes with it, and so does
# a view from above, which shows no height. For other kinds, the ground is known most often together with the sensor.
GROUND_GIVEN = {"base": 1.8, "face": 0.7, "overhead": 1.6, "views": 0.8, "capture": 1.5}
GROUND_WITH_SENSOR = {"tabletop": 0.9}
STICKS = 0.2  # share of the whole scans. Without them, any long thin thing would pass for a piece of a longer one


@dataclass(frozen=True)
class MixtureConfig:
    """Sizes, and the relative frequency of each kind of damage. Noise and outliers come on top of any of them."""

    input_points: int = 512
    target_points: int = 1280
    crop: float = 0.25
    deform: float = 0.2
    view: float = 0.26
    views: float = 0.03  # two to five views together
    occlusion: float = 0.07  # needs meshes in the categories of VEHICLES and OCCLUDERS
    whole: float = 0.19
    holes: float = 0.3  # share of the crops that are small holes
    base: float = 0.25  # share of the crops that take the base
    tabletop: float = 0.55  # share of `view` and `views` that a depth camera takes of a table, and a mask cuts out
    stretch: float = 0.2  # log of the largest random scaling of each axis
    balance: float = 0.4  # shapes are drawn in proportion to their category's size to the power of minus this
    procedural: float = 0.35  # share of the samples that come from procedural solids, if there are any
    real: float = 0.35  # the same for the category REAL
    box: float = 0.08  # share of the samples that come with the object's box
    hints: float = 0.55  # the same for the sensor and the ground, where a user could know them
    patches: int = 40  # per sample, for the patch network


@dataclass(frozen=True)
class Posed:
    """A shape that is stretched, mirrored and perhaps toppled, and again in its unit sphere with y up."""

    shape: Shape
    pose: np.ndarray  # (3, 3): multiplies the shape's points
    mesh: Mesh  # empty if the shape came as a cloud
    surface: PointCloud  # random points
    target: np.ndarray  # (M, 3), evenly spread

    @property
    def floor(self) -> float:
        return float(min(self.surface.positions[:, 1].min(), self.target[:, 1].min()))


class Mixture:
    """Damages shapes afresh for every pair.

    The labels of a pair: `unit`, the frame's unit of length in the object's unit sphere; those of `Hints.arrays`;
    `marks` and `foreign` per input point; those of `patch_labels`; and
    for shapes that have distances, those of `surface_labels`.
    """

    def __init__(self, shapes: Sequence[Shape], categories: Sequence[str], config: MixtureConfig) -> None:
        self.shapes, self.config = shapes, config
        self.categories = np.array(categories)
        _, group, sizes = np.unique(categories, return_inverse=True, return_counts=True)
        made, real = np.isin(self.categories, procedural.CATEGORIES), self.categories == REAL
        weights = np.where(made | real, 1, sizes[group] ** -float(config.balance))
        rest = 1 - config.procedural * made.any() - config.real * real.any()
        for rows, share in ((made, config.procedural), (real, config.real), (~(made | real), rest)):
            weights[rows] *= max(share, 1e-9) / max(weights[rows].sum(), 1e-30)
        self.cumulative = np.cumsum(weights / weights.sum())
        self.plain = np.flatnonzero(self.categories == procedural.PLAIN)
        self.sticks = np.flatnonzero(self.categories == procedural.STICKS)
        self.vehicles, self.occluders = (
            [i for i, name in enumerate(categories) if name in names and len(shapes[i].faces)]
            for names in (VEHICLES, OCCLUDERS)
        )
        self.kinds = {
            "crop": config.crop * (1 - config.holes - config.base),
            "holes": config.crop * config.holes,
            "base": config.crop * config.base * (1 - FACES),
            "face": config.crop * config.base * FACES,
            "deform": config.deform,
            "view": config.view * (1 - config.tabletop) * (1 - OVERHEAD),
            "overhead": config.view * (1 - config.tabletop) * OVERHEAD,
            "tabletop": config.view * config.tabletop,
            "views": config.views * (1 - config.tabletop),
            "capture": config.views * config.tabletop,
            "occlusion": config.occlusion * bool(self.vehicles and self.occluders),
            "whole": config.whole,
        }

    def __len__(self) -> int:
        return len(self.shapes)

    def pair(self, index: int, rng: np.random.Generator) -> Pair:
        weights = np.array(list(self.kinds.values())).clip(min=0)
        kind = str(rng.choice(list(self.kinds), p=weights / weights.sum()))
        if kind == "occlusion":
            index = rng.choice(self.vehicles)
        elif len(self.sticks) and kind == "whole" and rng.random() < STICKS:
            index = rng.choice(self.sticks)
        elif len(self.plain) and rng.random() < PLAIN.get(kind, 0):
            index = rng.choice(self.plain)
        else:
            index = self.balanced(index, rng)
        if self.categories[index] in (procedural.HOLLOWS, procedural.SHEETS):
            # No view shows a hollow, and nothing tells how far a sheet went on.
            kind = "whole" if rng.random() < 0.6 else "holes"
        posed = self.posed(self.shapes[index], rng.random() < TOPPLED.get(kind, 0), rng)
        scan, known = self._corrupted(kind, posed, rng)
        if len(scan) - scan.attributes["foreign"].sum() < corruptions.FEWEST_SCANNED:  # a sheet seen from its edge, say
            kind, known, scan = "crop", Hints(), corruptions.cropped(posed.surface, rng)
        dense = rng.random() < (0.6 if kind in (*ALL_ROUND, "views", "capture") else 0.3)
        count = DENSE_POINTS if dense else int(rng.integers(2000, 4100))
        if rng.random() < 0.2:
            count = int(corruptions.log_uniform(rng, 20 if kind == "view" and rng.random() < 0.3 else 200, 3000))
        scan = degrade.subsample(scan, count, rng)
        if kind == "deform" or (kind != "crop" and rng.random() < 0.15 * self.config.deform):
            scan = degrade.deform(scan, degrade.GaborField.draw_for_training(rng))
            known = replace(known, distorted=True)
        hints = replace(self._given(kind, known, posed, rng), sheet=self.categories[index] == procedural.SHEETS)
        return self._labelled(scan, known.sensor, hints, posed, kind in ALL_ROUND, rng)

    def balanced(self, index: int, rng: np.random.Generator) -> int:
        """A shape drawn by its category's weight; or the given one, if all count alike."""
        if not self.config.balance:
            return index
        return min(int(np.searchsorted(self.cumulative, rng.random())), len(self) - 1)

    def posed(self, shape: Shape, toppled: bool, rng: np.random.Generator) -> Posed:
        alike = rng.choice(list(STRETCHED_ALIKE), p=list(STRETCHED_ALIKE.values()))
        stretch = np.exp(rng.uniform(-1, 1, 3) * self.config.stretch)[alike]
        pose = np.diag(stretch * [rng.choice([-1, 1]), 1, rng.choice([-1, 1])])
        target = np.resize(shape.points[: self.config.target_points], (self.config.target_points, 3))
        if toppled:
            pose = pose @ _toppling(target @ pose, rng)
        target = target @ pose
        pose = pose / (radius := np.sqrt(np.einsum("ni,ni->n", target, target).max()))
        # The even points come first, and those after them are random, as a scan's are.
        rows = slice(EVEN_POINTS if len(shape.points) >= 3 * EVEN_POINTS else 0, None)
        surface = corruptions.traced(shape.points[rows] @ pose, shape.normals[rows] @ np.linalg.inv(pose).T)
        return Posed(shape, pose, Mesh(shape.vertices @ pose, faces=shape.faces), surface, target / radius)

    def _corrupted(self, kind: str, posed: Posed, rng: np.random.Generator) -> tuple[PointCloud, Hints]:
        """What is left of the surface, with its sensor if there is just one, and what else that saw."""
        mesh, surface = posed.mesh, posed.surface
        if kind == "occlusion" and has_faces(mesh):
            sensor = corruptions.random_sensor(rng, low=True)
            return corruptions.occluded(mesh, lambda: self._occluder(rng), sensor, rng), Hints(sensor)
        if kind == "tabletop" and has_faces(mesh):
            table = Tabletop.draw(mesh, posed.floor, rng)
            return table.scan(rng), Hints(
                table.sensor, surroundings=table.surroundings() if rng.random() < 0.5 else None
            )
        if kind == "capture" and has_faces(mesh):
            tables = [Tabletop.draw(mesh, posed.floor, rng) for _ in range(rng.integers(2, TRAINING_VIEWS + 1))]
            scans = [table.scan(rng) for table in tables]
            seen = zip(tables, scans, strict=True)
            views = tuple(View(table.sensor, scan.positions, table.surroundings()) for table, scan in seen)
            return corruptions.joined(scans), Hints(views=views)
        if kind in ("view", "tabletop", "overhead"):
            sensor = corruptions.overhead_sensor(rng) if kind == "overhead" else corruptions.random_sensor(rng)
            return corruptions.viewed(mesh, surface, sensor, rng), Hints(sensor)
        if kind in ("views", "capture"):
            return corruptions.fused(mesh, surface, rng), Hints()
        if kind != "whole":
            cuts = {"holes": corruptions.holed, "base": corruptions.baseless, "face": corruptions.faceless}
            surface = cuts.get(kind, corruptions.cropped)(surface, rng)
        return degrade.thin_unevenly(surface, rng.uniform(2, 8), rng) if rng.random() < 0.1 else surface, Hints()

    def _occluder(self, rng: np.random.Generator) -> Mesh:
        shape, angle = self.shapes[rng.choice(self.occluders)], rng.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(angle), 0, np.sin(angle)], [0, 1, 0], [-np.sin(angle), 0, np.cos(angle)]])
        return Mesh(shape.vertices @ turn, faces=shape.faces)

    def _given(self, kind: str, known: Hints, posed: Posed, rng: np.random.Generator) -> Hints:
        """The hints that a user passes on: some of them, slightly wrong."""
        share = self.config.hints
        sensor = known.sensor if rng.random() < share * SENSOR_GIVEN.get(kind, 1) else None
        factor = 0.35 if known.sensor is None else 0.3 if sensor is None else GROUND_WITH_SENSOR.get(kind, 1.2)
        factor = GROUND_GIVEN.get(kind, factor)
        ground = None
        if rng.random() < share * factor and (known.sensor is None or known.sensor[1] > posed.floor):
            gap = rng.uniform(0.1, 0.8) if rng.random() < 0.02 else 0  # it lies on something else
            ground = np.append(unit(UP + rng.normal(0, 0.005, 3)), gap - posed.floor + rng.normal(0, 0.004))
        box = _box_around(posed.target, rng) if rng.random() < self.config.box else None
        surroundings = None if sensor is None else known.surroundings
        views = known.views if known.views and rng.random() < 1.5 * share else ()
        return Hints(sensor, ground, box, surroundings, known.distorted and rng.random() < 1.3 * share, views=views)

    def _labelled(
        self,
        scan: PointCloud,
        sensor: np.ndarray | None,
        hints: Hints,
        posed: Posed,
        all_round: bool,
        rng: np.random.Generator,
    ) -> Pair:
        """Add noise and outliers, and bring the scan to the network's size and frame."""
        size, count = self.config.input_points, len(scan)
        # A real camera's errors are shared by neighbouring pixels, and it seldom has much noise on top of them.
        raw = scan if scan.attributes["error"].any() and rng.random() < 0.6 else corruptions.noisy(scan, sensor, rng)
        if rng.random() < 0.3:
            raw = degrade.add_outliers(raw, rng.uniform(0.002, 0.06), rng, rng.uniform(0, 0.25))
        labels = patch_labels(raw, scan, self.config.patches, rng) if self.config.patches else {}

        # In use, the patch network has already taken out most of the noise and nearly all outliers.
        rows = np.concatenate([np.arange(count), count + np.flatnonzero(rng.random(len(raw) - count) < 0.01)])
        points = raw.positions[rows]
        points[:count] += rng.uniform(0.3, 0.8) * (scan.positions - points[:count])
        with_surface = posed.shape.distances is not None
        order = farthest_points(points.astype(np.float32), min(len(rows), max(size, SCAN_POINTS * with_surface)))
        even, rows = points[order], rows[np.resize(order, size)]
        points = np.resize(even, (size, 3))
        foreign = raw.attributes["foreign"][rows] | (rows >= count)

        frame = input_frame(even[:size])
        # A thin wall that is scanned all round never comes without its evidence, or it would pass for a solid's skin.
        walls = wall_evidence((posed.surface if all_round else raw).positions, even=even)
        labels |= hints.arrays(frame, even, TRAINING_VIEWS) | {
            "marks": marked(walls, hints.sheet, size),
            "unit": np.array(frame.scale),
            "foreign": foreign,
        }
        if with_surface:
            labels |= surface_labels(posed.shape, posed.pose, frame, even)
        return Pair(frame.enter(points), frame.enter(posed.target), labels=labels)


def _toppling(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One of `TOPPLINGS` for an object of (N, 3) points. It seldom comes to rest on a narrow side."""
    heights = np.ptp(points @ TOPPLINGS[:, :, 1].T, axis=0)
    odds = TOPPLING_ODDS / np.maximum(heights, 0.01 * heights.max()) ** 2
    return rng.choice(TOPPLINGS, p=odds / odds.sum())


def _box_around(target: np.ndarray, rng: np.random.Generator) -> Box:
    """A slightly wrong box, along the object's own axes or any others."""
    axes = np.eye(3) if rng.random() < 0.7 else np.linalg.qr(rng.normal(size=(3, 3)))[0]
    along = target @ axes.T
    low, high = (bound + rng.normal(0, 0.01, 3) for bound in (along.min(axis=0), along.max(axis=0)))
    return Box((low + high) / 2 @ axes, np.maximum(high - low, 0.01)[:, None] / 2 * axes)
