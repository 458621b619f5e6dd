"""The meshes that procedural solids are put together from."""

import itertools
from collections.abc import Sequence

import numpy as np

from pointmend.cloud import Mesh
from pointmend.geometry.raycast import look_along

SECTORS = 28


def grid_mesh(rings: np.ndarray, closed: bool = True) -> Mesh:
    """Triangles between (R, S, 3) rings, each of which is a loop if they are `closed`."""
    index = np.arange(rings.shape[0] * rings.shape[1]).reshape(rings.shape[:2])
    beside = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], index[1:], beside[1:], beside[:-1]], axis=-1)[:, : None if closed else -1]
    quads = quads.reshape(-1, 4)
    return Mesh(rings.reshape(-1, 3), faces=np.vstack([quads[:, :3], quads[:, [0, 2, 3]]]))


def signed_power(values: np.ndarray, power: float) -> np.ndarray:
    return np.sign(values) * np.abs(values) ** power


def revolve(profile: np.ndarray | Sequence, depth: float = 1.0, roundness: float = 1.0, sectors: int = SECTORS) -> Mesh:
    """(radius, height) rows swept along a superellipse: a circle at roundness 1, and a square towards 0."""
    angles = (np.arange(sectors) + 0.5) * 2 * np.pi / sectors
    x, z = (signed_power(wave(angles), roundness) for wave in (np.cos, np.sin))
    radius, height = np.asarray(profile, float).T[..., None]
    return grid_mesh(np.stack([radius * x, height + 0 * x, radius * depth * z], axis=-1))


def superquadric(half: np.ndarray | Sequence[float], upright: float = 1.0, around: float = 1.0) -> Mesh:
    """An ellipsoid of (3,) half sizes. Exponents towards 0 sharpen it into a cylinder (`upright`) or a box (both)."""
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, 14)
    radii = np.abs(np.cos(latitudes)).round(9) ** upright
    profile = np.column_stack([half[0] * radii, half[1] * signed_power(np.sin(latitudes), upright)])
    return revolve(profile, half[2] / half[0], around)


def prism(outline: np.ndarray | Sequence, half: float | np.ndarray, bevel: float) -> Mesh:
    """An (N, 2) outline in x and y, pulled to `half` on either side in z, which may be one for each corner.

    The caps fan out from the corners' mean, which must see the whole outline. `bevel` is the share that edges lose.
    """
    corners = np.asarray(outline, float)
    centre, reach = corners.mean(axis=0), np.broadcast_to(half, len(corners))
    front = [
        np.column_stack([corners, reach * (1 - bevel)]),
        np.column_stack([corners + bevel * (centre - corners), reach]),
        np.tile([*centre, reach.mean()], (len(corners), 1)),
    ]
    return grid_mesh(np.stack([ring * [1, 1, -1] for ring in front[::-1]] + front))


def placed(part: Mesh, at: np.ndarray | Sequence[float], turn: np.ndarray | None = None) -> Mesh:
    return Mesh((part.positions if turn is None else part.positions @ turn) + at, faces=part.faces)


def rippled(part: Mesh, heights: np.ndarray, frequency: float, rng: np.random.Generator) -> Mesh:
    """The part with its vertices moved by smooth random waves, of about these (3,) heights along each axis."""
    waves = np.sin(part.positions @ rng.normal(0, frequency, (3, 6)) + rng.uniform(0, 2 * np.pi, 6))
    return Mesh(part.positions + waves @ rng.normal(0, 0.5, (6, 3)) * heights, faces=part.faces)


def limb(start: np.ndarray, end: np.ndarray, radius: float, upright: float = 0.7, around: float = 1.0) -> Mesh:
    """A superquadric that reaches from one (3,) point to another."""
    half = np.linalg.norm(end - start) / 2 + radius * upright
    axes = look_along(end - start)[[0, 2, 1]]
    return placed(superquadric([radius, half, radius], upright, around), (start + end) / 2, axes)


def mirrored(parts: Sequence[Mesh]) -> list[Mesh]:
    """The parts, and their images on the other side of z = 0."""
    return [*parts, *(placed(part, [0, 0, 0], np.diag([1, 1, -1])) for part in parts)]


def tube(path: np.ndarray, radius: float) -> list[Mesh]:
    """Limbs along (N, 2) points in x and y."""
    points = np.column_stack([path, np.zeros(len(path))])
    return [limb(start, end, radius) for start, end in itertools.pairwise(points)]
