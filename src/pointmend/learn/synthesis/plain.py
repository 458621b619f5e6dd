"""Procedural meshes of the plain solids whose volume people measure, with y up and their base at y = 0."""

import numpy as np
from numpy.random import Generator
from scipy.spatial import ConvexHull

from pointmend.cloud import Mesh
from pointmend.geometry.primitives import grid_mesh, placed, revolve, rippled, superquadric
from pointmend.geometry.surface import union
from pointmend.learn.synthesis.corruptions import log_uniform

SMOOTH = 48  # sectors


def _swept(profile: np.ndarray | list, depth: float) -> Mesh:
    """(half width, height) rows swept around a rectangle with sharp corners."""
    corners = np.array([[1, 0, depth], [-1, 0, depth], [-1, 0, -depth], [1, 0, -depth]])
    return grid_mesh(np.array([half * corners + [0, height, 0] for half, height in profile]))


def brick(rng: Generator) -> Mesh:
    """A box with sharp edges, from a cube to a board or a beam."""
    x, y, z = np.exp(rng.uniform(-1, 0, 3) * rng.choice([0.9, 2.2], p=[0.7, 0.3]))
    return _swept([(0, 0), (x, 0), (x, y), (0, y)], z / x)


def drum(rng: Generator) -> Mesh:
    """A cylinder with sharp edges, from a disc to a pole. Some taper."""
    height = log_uniform(rng, 1.2, 6) if rng.random() < 0.7 else log_uniform(rng, 0.3, 14)
    top = 1 if rng.random() < 0.75 else rng.uniform(0.4, 1.2)
    return revolve([(0, 0), (1, 0), (top, height), (0, height)], sectors=SMOOTH)


def trunk(rng: Generator) -> Mesh:
    """A log that is sawn off at both ends: tapered, perhaps with a flared foot, and uneven."""
    steps, height = np.linspace(0, 1, 12), log_uniform(rng, 1.5, 12)
    radii = 1 - rng.uniform(0, 0.25) * steps + max(0, rng.uniform(-0.5, 0.4)) * np.exp(-6 * steps)
    mesh = revolve([(0, 0), *zip(radii, height * steps, strict=True), (0, height)], sectors=SMOOTH)
    return rippled(mesh, np.array([1, 0, 1]) * max(0, rng.uniform(-0.05, 0.12)), rng.uniform(0.5, 2), rng)


def stick(rng: Generator) -> Mesh:
    """A pencil, a bolt, a peg or a bar: long and thin, with ends that are flat, pointed or thicker."""
    length, tips = log_uniform(rng, 14, 110), rng.uniform(0.5, 7, 2)
    low, high = (rng.choice([0.02, rng.uniform(0.3, 0.9), 1, rng.uniform(1, 1.8)]) for _ in range(2))
    profile = [(0, 0), (low, 0), (1, tips[0]), (1, length - tips[1]), (high, length), (0, length)]
    return revolve(profile, sectors=int(rng.choice([4, 6, 24, 24])))


def heap(rng: Generator) -> Mesh:
    """One to three piles that run into each other, with pointed, rounded or flattened tops."""
    count = rng.integers(1, 4)
    radii, centres = rng.uniform(0.6, 1, count), rng.uniform(-0.35, 0.35, (count, 2))
    peaks, blunt = radii * rng.uniform(0.7, 1.2, count) * log_uniform(rng, 0.25, 1.1), rng.uniform(0, 0.6) ** 2
    angles = np.arange(SMOOTH) * 2 * np.pi / SMOOTH
    outwards = np.column_stack([np.cos(angles), np.sin(angles)])
    along = outwards @ centres.T
    reach = (along + np.sqrt(along**2 + radii**2 - np.square(centres).sum(axis=1))).max(axis=1)
    places = np.linspace(0, 1, 14)[:, None, None] * reach[:, None] * outwards
    out = np.linalg.norm(places[..., None, :] - centres, axis=-1) / radii
    heights = (peaks * (1 - np.hypot(out, blunt) / np.hypot(1, blunt))).max(axis=-1).clip(min=0)
    heights = np.minimum(heights, heights.max() * rng.uniform(0.6, 2.5))
    rings = np.stack([places[..., 0], heights, places[..., 1]], axis=-1)
    mesh = grid_mesh(np.concatenate([rings, np.zeros_like(rings[:1])]))
    rough = rippled(mesh, np.full(3, max(0, rng.uniform(-0.03, 0.04))), rng.uniform(2, 7), rng)
    rough.positions[:, 1] = rough.positions[:, 1].clip(min=0) * (mesh.positions[:, 1] > 1e-9)
    return rough


def lump(rng: Generator) -> Mesh:
    """A dome, a stone or a loaf, often with smaller lumps on it, and nearly always with a flat underside."""
    half = rng.uniform(0.6, 1, 3) if rng.random() < 0.8 else np.ones(3)
    parts = [superquadric(half, *np.minimum(1, rng.uniform(0.6, 2, 2)))]
    for _ in range(rng.integers(3)):
        direction = rng.normal([0, 1, 0], 0.55)
        at = half * direction / np.linalg.norm(direction) * rng.uniform(0.7, 1.25)
        parts.append(placed(superquadric(np.full(3, rng.uniform(0.25, 0.6))), at))
    mesh = rippled(union(parts), np.full(3, max(0, rng.uniform(-0.1, 0.08))), rng.uniform(1.5, 4), rng)
    floor = half[1] * (rng.uniform(-0.8, 0.15) if rng.random() < 0.85 else -1.2)
    sunk = mesh.positions[:, 1] < floor
    # What lay below the floor is drawn in, or it would stand out as a brim where the lump is cut above its widest.
    mesh.positions[sunk] *= np.sqrt(max(1 - (floor / half[1]) ** 2, 0)) if floor > 0 else 1
    mesh.positions[sunk, 1] = floor
    return placed(mesh, [0, -mesh.positions[:, 1].min(), 0])


def rock(rng: Generator) -> Mesh:
    """A faceted stone, a tent or a pyramid on a flat underside. Knowing only closed ones, a model would mirror it."""
    count, lowest = int(log_uniform(rng, 5, 60)), rng.uniform(-0.7, 0.3)
    angles = 2 * np.pi * (np.arange(count) * 0.618 + rng.uniform(0, 0.1, count))
    heights = rng.permutation(np.linspace(lowest, 1, count, endpoint=False))
    foot = 2 * np.pi * (np.arange(sides := rng.integers(4, 14)) + rng.uniform(0, 0.6, sides)) / sides
    angles, heights = (
        np.append(angles, foot),
        np.append(heights.clip(max=rng.uniform(0.6, 1.5)), np.full(sides, lowest)),
    )
    radii = (1 - np.abs(heights) ** rng.uniform(1.2, 2.5)) ** rng.uniform(0.5, 1) * rng.uniform(0.85, 1, len(heights))
    corners = np.column_stack([radii * np.cos(angles), heights - lowest, radii * np.sin(angles)])
    corners *= [1, log_uniform(rng, 0.45, 1.3), rng.uniform(0.6, 1)]
    return Mesh(corners, faces=ConvexHull(corners).simplices)


def tub(rng: Generator) -> Mesh:
    """A cup, a crate or a pipe with straight walls, thin or thick."""
    height, wall, foot = log_uniform(rng, 0.8, 3.5), log_uniform(rng, 0.02, 0.3), min(1, rng.uniform(0.7, 1.5))
    profile = [(0, 0), (foot, 0), (1, height), (1 - wall, height), (foot - wall, wall), (0, wall)]
    if rng.random() < 0.2:
        height *= rng.uniform(0.5, 3)
        profile = [(1, 0), (1, height), (1 - wall, height), (1 - wall, 0), (1, 0)]
    return revolve(profile, sectors=SMOOTH) if rng.random() < 0.75 else _swept(profile, rng.uniform(0.6, 1))


def hollow(rng: Generator) -> tuple[Mesh, Mesh]:
    """The outer and the inner wall of a ball, a tank or a box that is closed all round, thick or very thin."""
    half = np.ones(3) if rng.random() < 0.4 else rng.uniform(0.5, 1, 3)
    upright, around = np.array([(1, 1), (1, 1), (0.03, 1), (0.03, 0.03), rng.uniform(0.2, 1, 2)])[rng.integers(5)]
    wall = rng.uniform(0.085, 0.3) if rng.random() < 0.6 else log_uniform(rng, 0.012, 0.03)
    inner = half - min(np.linalg.norm(half) * wall, 0.7 * half.min())
    off_centre = rng.uniform(-0.3, 0.3, 3) * (half - inner) * (rng.random() < 0.3)
    return superquadric(half, upright, around), placed(superquadric(inner, upright, around), off_centre)
