"""Procedural meshes of everyday things that are slender or flat, with y up. A model tends to lose or to swell them."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from pointmend.cloud import Mesh
from pointmend.geometry.frame import upright_axes
from pointmend.geometry.primitives import limb, mirrored, placed, revolve, signed_power, superquadric
from pointmend.geometry.surface import union
from pointmend.learn.synthesis.corruptions import log_uniform


def _lying_or_standing(mesh: Mesh, rng: Generator) -> Mesh:
    return mesh if rng.random() < 0.6 else placed(mesh, [0, 0, 0], upright_axes("z"))


def slatted(rng: Generator) -> Mesh:
    """A bench, a rack or a grille: bars along a curve, between two frames. Their gaps must not pass for noise."""
    count = int(log_uniform(rng, 6, 26))
    steps = np.linspace(0, 1, count)
    slopes = rng.uniform(0, 1.7) / (1 + np.exp((rng.uniform(0.3, 0.7) - steps) * rng.uniform(6, 40)))
    path = np.cumsum(np.column_stack([np.cos(slopes), np.sin(slopes), 0 * slopes]), axis=0) / count
    length, legs = rng.uniform(0.3, 1), rng.uniform(0.05, 0.5)
    half, edge = [rng.uniform(0.2, 0.45) / count, log_uniform(rng, 0.006, 0.025), length], rng.choice([0.1, 0.6])
    bar = superquadric(np.roll(half, 2), 0.1, edge)
    turns = Rotation.from_rotvec(np.outer(-slopes, [0, 0, 1])).as_matrix()
    parts = [placed(bar, at, np.roll(turn, 2, axis=0)) for at, turn in zip(path, turns, strict=True)]
    back, knee, front = path[[-1, count // 2, 0]] + [0, -0.02, length * rng.uniform(0.7, 1)]
    beams = [(front, knee), (knee, back), *((top, top * [1, 0, 1] - [0, legs, 0]) for top in (front, knee))]
    thickness = rng.uniform(0.012, 0.03)
    return union(parts + mirrored([limb(*ends, thickness, 0.1, edge) for ends in beams]))


def utensil(rng: Generator) -> Mesh:
    """A bat, a spatula, a pan's lid or a tag: a flat head, often with a handle."""
    thickness, width = log_uniform(rng, 0.025, 0.2), rng.uniform(0.4, 1)
    parts = [superquadric([1, thickness, width], rng.uniform(0.1, 0.6), rng.choice([1, rng.uniform(0.1, 1)]))]
    if rng.random() < 0.75:
        reach, grip = log_uniform(rng, 0.5, 2.5), rng.uniform(0.08, 0.22)
        handle = superquadric([reach, rng.uniform(min(thickness, grip), grip), grip], rng.uniform(0.2, 1), 0.3)
        parts.append(placed(handle, [0.8 + reach, 0, 0]))
    return _lying_or_standing(union(parts), rng)


def ring(rng: Generator) -> Mesh:
    """A band, a tyre or a roll of tape, sometimes with a boss on it."""
    wall, half, edge = log_uniform(rng, 0.03, 0.35), log_uniform(rng, 0.06, 0.5), rng.uniform(0.1, 1)
    angles = np.linspace(0, 2 * np.pi, 17)
    section = np.column_stack([np.cos(angles), np.sin(angles)]).round(9)
    parts = [revolve(signed_power(section, edge) * [wall, half] + [1, 0], sectors=48)]
    if rng.random() < 0.3:
        parts.append(placed(superquadric(rng.uniform(0.15, 0.45, 3), edge, edge), [1.1, 0, 0]))
    return _lying_or_standing(union(parts), rng)


def stemmed(rng: Generator) -> Mesh:
    """A goblet, a candlestick, a lamp or a round table: a foot, a turned stem, and a solid or an open head."""
    steps, foot, length = np.linspace(0, 1, 12), rng.uniform(0.05, 0.3), log_uniform(rng, 0.6, 5)
    stem = log_uniform(rng, 0.08, 0.4) * (1 + rng.uniform(0, 0.5) * np.sin(rng.uniform(3, 16) * steps))
    top, wide, tall = length + 2 * foot, log_uniform(rng, 0.4, 2), log_uniform(rng, 0.15, 2.2)
    radii = stem[-1] + (wide - stem[-1]) * np.sin(steps[1:] * rng.uniform(1.2, 2.3)) ** rng.uniform(0.3, 1)
    head = np.column_stack([radii, top + tall * steps[1:]])
    profile = [(0, 0), (1, 0), (1, foot), *zip(stem, 2 * foot + length * steps, strict=True), *head]
    if tall > 0.5 and rng.random() < 0.55:
        profile += [*(head[:0:-1] - [rng.uniform(0.03, 0.1), 0])]
    return revolve([*profile, (0, profile[-1][1])])
