"""An example object made of a few solids, and a damaged scan of it; and a panel with a guide."""

import numpy as np

from pointmend import degrade
from pointmend.cloud import Mesh, PointCloud
from pointmend.geometry.primitives import placed, prism
from pointmend.geometry.surface import face_normals, union

# Side views, as (length, height) corners of convex outlines, in metres.
BODY = [(-2.1, 0.3), (2.1, 0.3), (2.15, 0.6), (2.0, 0.82), (0.9, 0.95), (-2.0, 0.95), (-2.15, 0.6)]
CABIN = [(-1.65, 0.95), (0.95, 0.95), (0.25, 1.48), (-1.15, 1.48)]
WHEEL_RADIUS = 0.35


def example_car() -> Mesh:
    """The mesh of a plain car, in metres with y up."""
    angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    wheel = WHEEL_RADIUS * np.column_stack([np.cos(angles), 1 + np.sin(angles)])
    parts = [prism(BODY[::-1], 0.85, 0), prism(CABIN[::-1], 0.72, 0)]  # clockwise outlines face outwards
    parts += [placed(prism(wheel[::-1], 0.12, 0), (x, 0, z)) for x in (-1.3, 1.35) for z in (-0.8, 0.8)]
    car = union(parts)
    return Mesh(car.positions, faces=car.faces[face_normals(car.positions, car.faces).any(axis=1)])  # no empty bevels


def example_scan(seed: int = 0) -> PointCloud:
    """One noisy view of the car, with a hole and stray points."""
    rng = np.random.default_rng(seed)
    scan = degrade.depth_scan(example_car(), np.array([2.5, 2.0, 6.0]), 6000, rng)
    scan = degrade.add_noise(degrade.crop(scan, np.array([-0.4, 1.0, 0.9]), 0.15), 0.012, rng)
    return PointCloud(degrade.add_outliers(scan, 0.01, rng).positions)


def _patch(x: np.ndarray, z: np.ndarray, lift: float) -> Mesh:
    """The mesh over (R, C) places, at a height over the example panel."""
    rows, columns = x.shape
    corners = np.arange(x.size).reshape(rows, columns)[:-1, :-1].reshape(-1, 1, 1)
    faces = (corners + np.array([[0, 1, columns], [1, columns + 1, columns]])).reshape(-1, 3)
    y = lift - x**2 / 1200 + z**2 / 2500 + 3 * np.sin(x / 60 + z / 80)
    return Mesh(np.stack([x, y, z], axis=-1).reshape(-1, 3), faces=faces)


def example_panel() -> tuple[Mesh, Mesh]:
    """A curved sheet in millimetres with y up, and a guide to a raised pad, a sunken slot and a raised ring."""
    u, v = np.meshgrid(np.linspace(-1, 1, 151), np.linspace(-1, 1, 101), indexing="ij")
    panel, (u, v) = _patch(150 * u, 100 * v, 0), (u[::3, ::10], v[::3, ::10])
    radii, angles = 36 + 3 * v, np.pi * u
    ring = _patch(70 + radii * np.cos(angles), radii * np.sin(angles) - 25, 7)
    return panel, union([_patch(36 * u - 70, 24 * v - 30, 12), _patch(95 * u, 7 * v + 58, -8), ring])
