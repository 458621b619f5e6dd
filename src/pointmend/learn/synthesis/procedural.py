"""The procedural shapes that training adds to its data, each made from its number."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pointmend.cloud import Mesh, PointCloud
from pointmend.geometry.primitives import grid_mesh, revolve, rippled, superquadric
from pointmend.geometry.surface import sample_surface, union
from pointmend.learn.datasets.folder import shape_arrays
from pointmend.learn.datasets.shape import SURFACE_POINTS
from pointmend.learn.synthesis import plain, slender, solids
from pointmend.learn.synthesis.corruptions import log_uniform
from pointmend.learn.synthesis.embossing import Outline

VERSION = 4  # raise it when the shapes change, so that prepared ones are made again
SOLIDS, HOLLOWS, SHEETS, PLAIN, STICKS = CATEGORIES = (
    "procedural",
    "procedural hollow",
    "procedural sheet",
    "procedural plain",
    "procedural stick",
)


def group(rng: Generator) -> Mesh:
    """A solid with one or two smaller ones beside it, on the same floor."""
    parts: list[Mesh] = []
    for size in [1, *(log_uniform(rng, 0.06, 0.8) for _ in range(rng.integers(1, 3)))]:
        kind = (plain.brick, plain.drum, plain.lump, solids.toy, solids.bottle, _ball)[rng.integers(6)]
        points = (mesh := kind(rng)).positions
        points = points - (points.min(axis=0) + points.max(axis=0)) / 2
        points *= size / np.linalg.norm(points, axis=1).max()
        angle, at = rng.uniform(0, 2 * np.pi), np.array([0, -points[:, 1].min(), 0])
        if parts:
            side = np.array([np.cos(angle), 0, np.sin(angle)])
            at += side * ((union(parts).positions @ side).max() - (points @ side).min() + rng.uniform(0.1, 0.9))
        parts.append(Mesh(points + at, faces=mesh.faces))
    return union(parts)


def _ball(rng: Generator) -> Mesh:
    return superquadric(np.minimum(1, rng.uniform(0.6, 2, 3)))


def _panel(rng: Generator) -> Mesh:
    """Flat, folded or wavy, and mostly embossed or corrugated: a model that knows only smooth ones bridges a relief."""
    steps, width = np.linspace(0, 1, 56), rng.uniform(0.3, 1)
    x, z = np.meshgrid(steps, steps * width)
    heights = max(0, rng.uniform(-2.5, 1.5)) * (x - rng.choice(steps[14:42])).clip(min=0)
    if rng.random() < 0.15:
        heights += rng.uniform(0.01, 0.04) * np.sin(rng.uniform(15, 45) * x)
    for _ in range(rng.integers(6)):
        narrow, depth = log_uniform(rng, 0.01, 0.12), rng.choice([-1, 1]) * log_uniform(rng, 0.015, 0.1)
        outline = Outline.pad(narrow, rng) if rng.random() < 0.6 else Outline.bead(0.01, rng.uniform(0.3, 1), rng)
        gaps = outline.distances(np.column_stack([x.ravel(), z.ravel()]) - rng.uniform(0.15, 0.85, 2) * [1, width])
        heights += depth * np.clip(1 - gaps / rng.uniform(0.02, 0.07), 0, 1).reshape(x.shape)
    panel = grid_mesh(np.stack([x, heights, z], axis=-1), closed=False)
    return rippled(panel, np.full(3, max(0, rng.uniform(-0.05, 0.1))), rng.uniform(2, 7), rng)


def sheet(rng: Generator) -> Mesh:
    """A single layer: a panel, a bowl, a pipe, a lampshade, or a piece of a solid's skin."""
    steps, kind = np.linspace(0, 1, 12), rng.integers(-1, 5)
    if kind <= 0:
        return _panel(rng)
    if kind == 1:
        angles, foot = steps * rng.uniform(0.7, 1.9), max(0, rng.uniform(-0.5, 0.5))
        rows = np.column_stack([foot + (1 - foot) * np.sin(angles), rng.uniform(0.5, 1.2) * (1 - np.cos(angles))])
        return revolve([(0, 0), *rows])
    if kind == 2:
        radii = 1 - max(0, rng.uniform(-0.5, 1)) * steps ** rng.uniform(0.6, 1.6)
        return revolve(np.column_stack([radii, steps * log_uniform(rng, 0.6, 6)]), 1, rng.choice([1, 1, 0.1]))
    mesh = (plain.brick, plain.drum, plain.heap, plain.lump, solids.box, solids.bottle)[rng.integers(6)](rng)
    heights = mesh.positions[mesh.faces].mean(axis=1) @ (rng.normal(size=3) if kind == 3 else np.array([0, 1, 0]))
    cut = max(np.quantile(heights, rng.uniform(0.2, 0.6)), heights.min() + 1e-6)
    return Mesh(mesh.positions, faces=mesh.faces[heights >= cut])


# One turn of the cycle in which solids are made.
KINDS: tuple[Callable[[Generator], Mesh], ...] = (
    *(solids.box, solids.toy, solids.bottle, solids.can, solids.furniture, solids.statue, solids.mug, solids.bowl),
    *(solids.carton, solids.block, solids.vehicle, solids.animal, solids.pot, solids.chair, solids.box, solids.toy),
    *(solids.bottle, solids.shell, plain.brick, plain.drum, plain.heap, plain.lump, plain.tub, plain.trunk, group),
    *(plain.brick, plain.drum, plain.heap, plain.lump, plain.tub, plain.brick, plain.rock),
    *(slender.slatted, slender.utensil, slender.ring, slender.stemmed, plain.rock),
)
PLAIN_KINDS = (plain.brick, plain.drum, plain.heap, plain.lump, plain.tub, plain.trunk, plain.rock)


@dataclass(frozen=True)
class ProceduralShape:
    """A `RawObject` that is made from its number."""

    number: int
    series: str = SOLIDS

    @property
    def name(self) -> str:
        return f"{self.series}/{self.number}"

    @property
    def category(self) -> str:
        return PLAIN if self.series == SOLIDS and KINDS[self.number % len(KINDS)] in PLAIN_KINDS else self.series

    def mesh(self) -> Mesh:
        rng = np.random.default_rng(self.number)
        if self.series == HOLLOWS:
            return union(plain.hollow(rng))
        if self.series == STICKS:
            return plain.stick(rng)
        return sheet(rng) if self.series == SHEETS else KINDS[self.number % len(KINDS)](rng)

    def digest(self, version: int = VERSION) -> str:
        return hashlib.sha256(f"{self.name} {version}".encode()).hexdigest()

    def prepare(self, rng: Generator) -> dict[str, np.ndarray]:
        source: PointCloud = self.mesh()
        if self.series == HOLLOWS:  # as a cloud, since only what is visible counts of a mesh
            source = sample_surface(self.mesh(), SURFACE_POINTS, rng)
        return shape_arrays(source, self.name, rng)


def procedural_shapes(count: int) -> list[ProceduralShape]:
    """That many solids, a hollow one for every twenty, a sheet for every twelve and a stick for every 24."""
    counts = {SOLIDS: count, HOLLOWS: count // 20, SHEETS: count // 12, STICKS: count // 24}
    return [ProceduralShape(number, series) for series, size in counts.items() for number in range(size)]
