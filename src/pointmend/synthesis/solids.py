"""Procedural meshes of everyday solids, with y up.

Open mesh collections are mostly thin and intricate, while the things that people scan are mostly boxes, cans, bottles
and toys. Parts may overlap, since only the surface that is visible from outside becomes a target.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from pointmend.cloud import Mesh
from pointmend.datasets.folder import shape_arrays
from pointmend.geometry.raycast import look_along
from pointmend.geometry.surface import union, unit

VERSION = 1  # raise it when the shapes change, so that prepared ones are made again
CATEGORY, SHELLS = "procedural", "procedural shell"
SECTORS = 28


def _grid_mesh(rings: np.ndarray) -> Mesh:
    """Triangles between (R, S, 3) rings, each of which is a closed loop."""
    index = np.arange(rings.shape[0] * rings.shape[1]).reshape(rings.shape[:2])
    beside = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], index[1:], beside[1:], beside[:-1]], axis=-1).reshape(-1, 4)
    return Mesh(rings.reshape(-1, 3), faces=np.vstack([quads[:, :3], quads[:, [0, 2, 3]]]))


def _signed_power(values: np.ndarray, power: float) -> np.ndarray:
    return np.sign(values) * np.abs(values) ** power


def revolve(profile: np.ndarray | Sequence, depth: float = 1.0, roundness: float = 1.0) -> Mesh:
    """(radius, height) rows swept along a superellipse: a circle at roundness 1, and a square towards 0."""
    angles = (np.arange(SECTORS) + 0.5) * 2 * np.pi / SECTORS
    x, z = (_signed_power(wave(angles), roundness) for wave in (np.cos, np.sin))
    radius, height = np.asarray(profile, float).T[..., None]
    return _grid_mesh(np.stack([radius * x, height + 0 * x, radius * depth * z], axis=-1))


def superquadric(half: np.ndarray | Sequence[float], upright: float = 1.0, around: float = 1.0) -> Mesh:
    """An ellipsoid of (3,) half sizes. Exponents towards 0 sharpen it into a cylinder (`upright`) or a box (both)."""
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, 14)
    radii = np.abs(np.cos(latitudes)).round(9) ** upright
    profile = np.column_stack([half[0] * radii, half[1] * _signed_power(np.sin(latitudes), upright)])
    return revolve(profile, half[2] / half[0], around)


def _placed(part: Mesh, at: np.ndarray | Sequence[float], turn: np.ndarray | None = None) -> Mesh:
    return Mesh((part.positions if turn is None else part.positions @ turn) + at, faces=part.faces)


def _limb(start: np.ndarray, end: np.ndarray, radius: float, upright: float = 0.7, around: float = 1.0) -> Mesh:
    half = np.linalg.norm(end - start) / 2 + radius * upright
    axes = look_along(end - start)[[0, 2, 1]]
    return _placed(superquadric([radius, half, radius], upright, around), (start + end) / 2, axes)


def box(rng: Generator) -> Mesh:
    """A packet, a brick or a tin, with sharp or rounded edges."""
    half = rng.permutation([1, rng.uniform(0.4, 1), rng.uniform(0.14, 0.75)])
    edge = rng.uniform(0.02, 0.15)
    return superquadric(half, edge, edge if rng.random() < 0.75 else rng.uniform(0.2, 0.6))


def carton(rng: Generator) -> Mesh:
    """A box that narrows to a ridge."""
    height, roof = rng.uniform(2.5, 5), rng.uniform(0.3, 1.1)
    profile = [(0, 0), (1, 0), (1, height), (1, height + roof), (0, height + roof)]
    mesh = revolve(profile, rng.uniform(0.65, 1.3), 0.05)
    mesh.positions[mesh.positions[:, 1] > height, 2] *= rng.uniform(0.03, 0.4)
    return mesh


def can(rng: Generator) -> Mesh:
    height, bottom, dip = np.exp(rng.uniform(-0.4, 1.6)), min(1, rng.uniform(0.75, 1.6)), rng.uniform(0, 0.1)
    return revolve([(0, dip), (0.9 * bottom, dip), (bottom, 0), (1, height), (0.9, height - dip), (0, height - dip)])


def bottle(rng: Generator) -> Mesh:
    """Round or flat, with a waist, a shoulder, a neck and a cap."""
    body, shoulder, neck = rng.uniform(1.5, 4.5), rng.uniform(0.3, 2), rng.uniform(0.2, 0.7)
    top, steps = body + shoulder + rng.uniform(0.3, 1.3), np.linspace(0, 1, 6)
    wall = 1 + rng.uniform(-0.12, 0.12) * np.sin(np.pi * steps * rng.uniform(1, 2)) + rng.uniform(-0.15, 0.05) * steps
    narrowing = neck + (wall[-1] - neck) * (1 + np.cos(np.pi * steps ** rng.uniform(0.8, 2))) / 2
    cap = neck * rng.uniform(0.6, 1.2)
    profile = [(0, 0), (0.88, 0), *zip(wall, 0.12 + (body - 0.12) * steps, strict=True)]
    profile += [*zip(narrowing[1:], body + shoulder * steps[1:], strict=True), (cap, top), (0, top)]
    flat = rng.random() < 0.6
    return revolve(profile, rng.uniform(0.45, 0.8) if flat else 1, rng.uniform(0.4, 1) if flat else 1)


def _vessel(rng: Generator, height: float, foot: float) -> Mesh:
    steps, wall = np.linspace(0, 1, 7), rng.uniform(0.025, 0.1)
    radii = foot + (1 - foot) * np.sin(steps * np.pi / 2) ** rng.uniform(0.7, 1.3)
    outside = np.column_stack([radii, height * steps ** rng.uniform(1, 1.6)])
    inside = np.column_stack([radii - wall, np.maximum(outside[:, 1], wall)])[::-1]
    return revolve([(0, 0), *outside, *inside, (0, wall)])


def bowl(rng: Generator) -> Mesh:
    return _vessel(rng, rng.uniform(0.2, 1.1), rng.uniform(0.3, 0.65))


def mug(rng: Generator) -> Mesh:
    height, foot = rng.uniform(1.5, 3), rng.uniform(0.7, 1.05)
    angles, reach = np.linspace(-np.pi / 2, np.pi / 2, 6), rng.uniform(0.5, 0.9)
    arc = np.column_stack([0.95 + reach * np.cos(angles), height * (0.55 + 0.3 * np.sin(angles)), 0 * angles])
    thickness = rng.uniform(0.07, 0.14)
    handle = [_limb(arc[i], arc[i + 1], thickness) for i in range(5)] if rng.random() < 0.75 else []
    return union([_vessel(rng, height, foot), *handle])


def toy(rng: Generator) -> Mesh:
    """A body with lumps and stubby limbs, most of them in mirrored pairs, and often with a flat underside."""
    half, blunt = rng.uniform(0.5, 1, 3), rng.uniform(0.3, 1.1)
    parts, anchors = [superquadric(half, blunt, rng.uniform(blunt, 1.1))], [(np.zeros(3), half)]
    for _ in range(rng.integers(1, 5)):
        centre, size = anchors[rng.integers(len(anchors))]
        paired, direction = rng.random() < 0.45, rng.normal(size=3)
        direction[2] *= paired
        at = centre + size * direction / np.linalg.norm(direction) * rng.uniform(0.7, 1.15)
        if rng.random() < 0.55:
            anchors.append((at, size.mean() * rng.uniform(0.4, 0.9, 3)))
            turn = Rotation.from_rotvec([0, 0, rng.uniform(0, np.pi)]).as_matrix()
            part = _placed(superquadric(anchors[-1][1], rng.uniform(blunt, 1.1)), at, turn)
        else:
            part = _limb((centre + at) / 2, at + (at - centre) * rng.uniform(0.3, 1), rng.uniform(0.12, 0.33))
        parts += [part, _placed(part, [0, 0, 0], np.diag([1, 1, -1]))][: 1 + paired]
    mesh = union(parts)
    if rng.random() < 0.6:
        heights = mesh.positions[:, 1]
        np.maximum(heights, heights.min() + rng.uniform(0.05, 0.3) * np.ptp(heights), out=heights)
    return mesh


def statue(rng: Generator) -> Mesh:
    """A bust or a figure on a plinth."""
    plinth, torso, head = rng.uniform(0.1, 0.5), rng.uniform([0.5, 0.7, 0.35], [0.9, 1.6, 0.6]), rng.uniform(0.3, 0.65)
    width, neck = rng.uniform(0.55, 1), plinth + 1.65 * torso[1]
    parts = [
        superquadric([width, plinth, width * rng.uniform(0.7, 1)], 0.08, rng.choice([0.08, 1])),
        _placed(superquadric(torso, rng.uniform(0.5, 1)), [0, plinth + 0.75 * torso[1], 0]),
        _placed(superquadric(head * rng.uniform(0.8, 1.2, 3)), [0, neck + 0.6 * head, rng.normal(0, 0.1)]),
    ]
    for side in (-1, 1)[: rng.integers(3)]:
        shoulder = np.array([0.8 * side * torso[0], neck - 0.3, 0])
        parts.append(_limb(shoulder, shoulder + rng.normal([0.2 * side, -0.7, 0.2], 0.3), rng.uniform(0.13, 0.24)))
    return union(parts)


def furniture(rng: Generator) -> Mesh:
    """A table, a stool, a chair or a chest, on four legs."""
    depth, height, leg = rng.uniform(0.4, 1), rng.uniform(0.6, 2.2), rng.uniform(0.04, 0.12)
    slab = rng.uniform(0.03, 0.12) if rng.random() < 0.75 else height * rng.uniform(0.2, 0.4)
    has_back = rng.random() < 0.45
    round_top = not has_back and rng.random() < 0.25
    top = superquadric([1, slab, 1 if round_top else depth], 0.05, 1 if round_top else 0.05)
    corner = np.array([0.6, 0, 0.6]) if round_top else np.array([1 - leg, 0, depth - leg]) * rng.uniform(0.8, 1)
    parts, splay, around = [_placed(top, [0, height - slab, 0])], max(1, rng.uniform(0.8, 1.2)), rng.choice([0.1, 1])
    for signs in ([1, 0, 1], [1, 0, -1], [-1, 0, 1], [-1, 0, -1]):
        parts.append(_limb(corner * signs * splay, corner * signs + [0, height - slab, 0], leg, 0.05, around))
    if has_back:
        tall = rng.uniform(0.4, 1.1)
        parts.append(_placed(superquadric([1, tall, leg], 0.1, 0.1), [0, height + tall - slab, leg - depth]))
    return union(parts)


def shell(rng: Generator) -> Mesh:
    """A thin bowl, cup, pipe or lampshade, or a rod. Whole, they look like parts of solids, and must be left alone."""
    steps, kind = (
        np.linspace(0, 1, 9),
        rng.choice(["bowl", "cup", "pipe", "shade", "rod"], p=[0.3, 0.1, 0.2, 0.25, 0.15]),
    )
    if kind == "rod":
        length, tip = rng.uniform(15, 60), rng.uniform(0, 6)
        return revolve([(0, 0), (1, 0), (1, length), (rng.uniform(0, 0.5), length + tip), (0, length + tip)])
    if kind == "bowl":
        angles, foot = steps * rng.uniform(1, 1.65), max(0, rng.uniform(-0.5, 0.5))
        profile = np.column_stack([foot + (1 - foot) * np.sin(angles), rng.uniform(0.5, 1.1) * (1 - np.cos(angles))])
    elif kind == "pipe":
        profile = np.column_stack([np.ones(9), steps * np.exp(rng.uniform(0, 2.8))])
    else:
        narrow, bulge = rng.uniform(0.25, 0.85), rng.choice([1, rng.uniform(0.6, 1.6)])
        profile = np.column_stack([narrow + (1 - narrow) * steps**bulge, steps * rng.uniform(0.7, 2.4)])
    if kind in ("bowl", "cup") and profile[0, 0] > 0:
        profile = np.vstack([[0, 0], profile])
    if rng.random() < 0.55:  # a second wall, inside the first
        along = unit(np.gradient(profile, axis=0))
        inner = profile + rng.uniform(0.015, 0.15 if kind == "pipe" else 0.08) * along[:, ::-1] * [-1, 1]
        profile = np.vstack([profile, np.maximum(inner, [0, -np.inf])[::-1], profile[:1]])
    return revolve(profile * [1, -1 if kind == "shade" else 1], roundness=1 if rng.random() < 0.85 else 0.2)


# One turn of the cycle in which solids are made.
KINDS: tuple[Callable[[Generator], Mesh], ...] = (
    *(box, toy, bottle, can, box, toy, furniture, bottle, statue, box),
    *(toy, mug, can, bowl, box, toy, bottle, carton, furniture, toy),
)


@dataclass(frozen=True)
class ProceduralSolid:
    """A `RawObject` that is made from its number."""

    number: int
    category: str = CATEGORY

    @property
    def name(self) -> str:
        return f"{self.category}/{self.number}"

    def mesh(self) -> Mesh:
        kind = shell if self.category == SHELLS else KINDS[self.number % len(KINDS)]
        return kind(np.random.default_rng(self.number))

    def digest(self) -> str:
        return hashlib.sha256(f"{self.name} {VERSION}".encode()).hexdigest()

    def prepare(self, rng: Generator) -> dict[str, np.ndarray]:
        return shape_arrays(self.mesh(), self.name, rng)


def procedural_shapes(count: int) -> list[ProceduralSolid]:
    """That many solids, and a shell for every six."""
    return [*map(ProceduralSolid, range(count)), *(ProceduralSolid(number, SHELLS) for number in range(count // 6))]
