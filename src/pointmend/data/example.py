"""Examples made of a few solids: a damaged scan of a car, and a depth camera's frame of a laid table."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pointmend import degrade
from pointmend.cloud import PointCloud
from pointmend.geometry.frame import Frame
from pointmend.geometry.raycast import first_hits, look_along
from pointmend.synthesis.solids import revolve, superquadric

# Side views, as (length, height) corners of convex outlines, in metres.
BODY = [(-2.1, 0.3), (2.1, 0.3), (2.15, 0.6), (2.0, 0.82), (0.9, 0.95), (-2.0, 0.95), (-2.15, 0.6)]
CABIN = [(-1.65, 0.95), (0.95, 0.95), (0.25, 1.48), (-1.15, 1.48)]
WHEEL_RADIUS = 0.35


class ExampleFrame(NamedTuple):
    depth: np.ndarray  # (H, W) uint16, in millimetres
    masks: np.ndarray  # (H, W) uint8: the example objects' numbers from 1, and 0 elsewhere
    intrinsics: tuple[float, float, float, float]
    camera: Frame  # its coordinates, among the table's


def _prism(outline: np.ndarray, low: float, high: float) -> PointCloud:
    """A convex outline in x and y, pulled along z."""
    count = len(outline)
    vertices = np.vstack([np.column_stack([outline, np.full(count, z)]) for z in (low, high)])
    a, b, fan = np.arange(count), (np.arange(count) + 1) % count, np.arange(1, count - 1)
    cap = np.column_stack([0 * fan, fan, fan + 1])
    sides = [np.column_stack([a, b, b + count]), np.column_stack([a, b + count, a + count])]
    return PointCloud(vertices, faces=np.vstack([*sides, cap[:, ::-1], cap + count]))


def example_car() -> PointCloud:
    """The mesh of a plain car, in metres with y up."""
    angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    wheel = WHEEL_RADIUS * np.column_stack([np.cos(angles), 1 + np.sin(angles)])
    parts = [_prism(np.array(BODY), -0.85, 0.85), _prism(np.array(CABIN), -0.72, 0.72)]
    parts += [_prism(wheel + np.array([x, 0]), z - 0.12, z + 0.12) for x in (-1.3, 1.35) for z in (-0.8, 0.8)]
    starts = np.cumsum([0, *map(len, parts[:-1])])
    faces = np.vstack([part.faces + start for part, start in zip(parts, starts, strict=True)])
    return PointCloud(np.vstack([part.positions for part in parts]), faces=faces)


def example_scan(seed: int = 0) -> PointCloud:
    """One noisy view of the car, with a hole and stray points."""
    rng = np.random.default_rng(seed)
    scan = degrade.depth_scan(example_car(), np.array([2.5, 2.0, 6.0]), 6000, rng)
    scan = degrade.add_noise(degrade.crop(scan, np.array([-0.4, 1.0, 0.9]), 0.15), 0.012, rng)
    return PointCloud(degrade.add_outliers(scan, 0.01, rng).positions)


def example_objects() -> list[PointCloud]:
    """A carton, a bottle behind it, a can, and a flat box with a ball on it: in metres, on a table at y = 0."""

    def placed(mesh: PointCloud, x: float, y: float, z: float, degrees: float = 0) -> PointCloud:
        turn = Rotation.from_euler("y", degrees, degrees=True)
        return PointCloud(turn.apply(mesh.positions) + np.array([x, y, z]), faces=mesh.faces)

    def block(width: float, height: float, depth: float) -> PointCloud:
        return _prism(np.array([(-0.5, 0), (0.5, 0), (0.5, 1), (-0.5, 1)]) * [width, height], -depth / 2, depth / 2)

    bottle = [(0, 0), (0.036, 0), (0.036, 0.14), (0.03, 0.17), (0.014, 0.2), (0.014, 0.24), (0, 0.24)]
    return [
        placed(block(0.15, 0.13, 0.06), -0.13, 0, 0.06, 15),
        placed(revolve(bottle), -0.15, 0, -0.07),
        placed(revolve([(0, 0), (0.04, 0), (0.04, 0.11), (0, 0.11)]), 0.04, 0, 0.11),
        placed(block(0.16, 0.045, 0.13), 0.17, 0, -0.04, -25),
        placed(superquadric([0.038] * 3), 0.17, 0.083, -0.04),
    ]


def example_frame(width: int = 640, seed: int = 0) -> ExampleFrame:
    """What a depth camera sees of the example objects, their table and the floor."""
    height, focal = width * 3 // 4, width * 0.95
    sensor = np.array([0.0, 0.5, 0.7])
    axes = look_along(np.array([0, 0.05, 0]) - sensor, np.array([0.0, -1, 0]))
    row, column = np.divmod(np.arange(height * width), width)
    rays = np.column_stack([column - width / 2, row - height / 2, np.full(len(row), focal)]) / focal @ axes
    table, floor = ((level - sensor[1]) / rays[:, 1] for level in (0, -0.7))
    on_table = (np.abs(sensor + table[:, None] * rays) < [0.5, 1, 0.35]).all(axis=1)
    depths = [np.where(on_table, table, floor)]
    for mesh in example_objects():
        assert mesh.faces is not None
        depths.append(first_hits(mesh.positions, mesh.faces, sensor, rays)[0])
    depth = np.min(depths, axis=0)
    depth += 0.001 * depth**2 * np.random.default_rng(seed).normal(size=len(depth))  # as in triangulation
    millimetres = np.where(depth < 4, np.rint(1000 * depth), 0).astype(np.uint16).reshape(height, width)
    masks = np.argmin(depths, axis=0).astype(np.uint8).reshape(height, width)
    return ExampleFrame(millimetres, masks, (focal, focal, width / 2, height / 2), Frame(sensor, 1.0, axes))
