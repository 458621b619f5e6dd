"""Several kinds of damage in a row, on a cloud or mesh in its own coordinates."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pointmend.cloud import Mesh, PointCloud
from pointmend.degrade.deformation import GaborField, deform
from pointmend.degrade.points import add_noise, add_outliers, crop, random_direction, thin_unevenly
from pointmend.degrade.sensors import UP, depth_scan, lidar_scan, occlude
from pointmend.errors import PointmendError
from pointmend.geometry.frame import Frame, unit_sphere_frame, up_direction
from pointmend.geometry.lengths import Length
from pointmend.geometry.raycast import first_hits
from pointmend.geometry.surface import as_points, has_faces, unit
from pointmend.geometry.visibility import visible_surface

DEFAULT_POINTS = 8192
MOST_MESH_SAMPLES = 5_000_000
SENSOR_DISTANCE = 2.5  # in radii
LIDAR_GAP = 4.0
LOOSE_BOX = 1.3


@dataclass(frozen=True)
class Damage:
    """What to do to an object, in the order in which it is done.

    Attributes:
        scan: Keep what one depth camera or LiDAR sees.
        occlude: Something stands between the sensor and the object. This implies a scan.
        deform: The strength of a Gabor field, in radii; the paper evaluates with 0.4.
        crop: The share of the points to remove around a random viewpoint.
        uneven: How many times sparser one end becomes than the other.
        points: The most points of the result, outliers included. A mesh gives 8,192 by default.
        noise: The standard deviation of Gaussian noise on each coordinate.
        outliers: Stray points to add, as a share of the others.
    """

    scan: Literal["depth", "lidar"] | None = None
    occlude: bool = False
    deform: float = 0.0
    crop: float = 0.0
    uneven: float = 1.0
    points: int | None = None
    noise: Length = Length(0.0)  # noqa: RUF009
    outliers: float = 0.0

    def __post_init__(self) -> None:
        for holds, rule in (
            (0 <= self.crop < 1, "crop is a share under 1, such as 0.25 or 25%"),
            (0 <= self.outliers <= 1, "outliers is a share of at most 1, such as 0.03 or 3%"),
            (0 <= self.deform <= 10, "deform is a strength from 0 to 10"),
            (1 <= self.uneven <= 1000, "uneven is a factor from 1 to 1000"),
            (self.points is None or self.points > 0, "points is at least 1"),
        ):
            if not holds:
                raise PointmendError(rule)


def extent_of(shape: PointCloud) -> Frame:
    """The unit sphere of a cloud, or of a mesh's surface. Its scale is what "the radius" means."""
    if not np.ptp(shape.positions, axis=0).any():
        raise PointmendError("all the points are identical")
    return unit_sphere_frame(as_points(shape, DEFAULT_POINTS, np.random.default_rng(0)).positions)


def apply_damage(
    shape: PointCloud, damage: Damage, rng: np.random.Generator, up: str = "y", occluder: Mesh | None = None
) -> PointCloud:
    """The damaged cloud. Points keep their order and attributes, and those that nothing moves keep every bit.

    `up` is the shape's up axis: x, y or z. An occluder has y up.
    """
    # Rolling the columns brings the up axis to y. Unlike a rotation matrix it keeps every bit, even the sign of a zero.
    columns = np.roll([0, 1, 2], 1 - up_direction(up).argmax())
    shape = replace(shape, positions=shape.positions[:, columns])
    frame = extent_of(shape)
    count = damage.points or (DEFAULT_POINTS if has_faces(shape) else None)

    cloud = _measured(shape, damage, frame, rng, occluder)
    if damage.deform:
        bent = deform(PointCloud(frame.enter(cloud.positions)), GaborField.draw(rng, damage.deform))
        cloud = replace(cloud, positions=frame.leave(bent.positions))
    if damage.crop:
        cloud = crop(cloud, frame.leave(random_direction(rng)), damage.crop)
    if damage.uneven > 1:
        cloud = thin_unevenly(cloud, damage.uneven, rng)
    outliers = damage.outliers
    if count and (kept := max(round(count / (1 + outliers)), 1)) <= len(cloud):
        cloud, outliers = cloud[np.sort(rng.choice(len(cloud), kept, replace=False))], (count - kept) / kept
    if damage.noise.value:
        cloud = add_noise(cloud, damage.noise.given(frame.scale), rng)
    if outliers:
        cloud = add_outliers(cloud, outliers, rng)
    return replace(cloud, positions=cloud.positions[:, np.argsort(columns)])


def _measured(
    shape: PointCloud, damage: Damage, frame: Frame, rng: np.random.Generator, occluder: Mesh | None
) -> PointCloud:
    """The points that a sensor sees or, without one, those of the whole outer surface."""
    if damage.scan == "lidar" and not has_faces(shape):
        raise PointmendError("a LiDAR scan needs a mesh; a depth scan also works on a cloud")
    # Enough of a mesh's points that the later steps leave as many as were asked for.
    thinning = math.log(damage.uneven) / (1 - 1 / damage.uneven) if damage.uneven > 1 else 1.0
    count = (
        math.ceil((damage.points or DEFAULT_POINTS) * 1.5 * thinning / (1 - damage.crop) * (1 + damage.occlude)) + 64
    )
    if has_faces(shape) and count > MOST_MESH_SAMPLES:
        raise PointmendError(f"that needs {count:,} points on the mesh, and the limit is {MOST_MESH_SAMPLES:,}")
    if not (damage.scan or damage.occlude):
        return _without_normals(visible_surface(shape, count, rng)) if has_faces(shape) else shape[:]

    angle, height = rng.uniform(0, 2 * np.pi), rng.uniform(0.05, 0.25 if damage.occlude else 0.8)
    side = unit(np.array([np.cos(angle), height, np.sin(angle)]))
    sensor = frame.leave(SENSOR_DISTANCE * side)
    if damage.scan == "lidar" and has_faces(shape):
        scan = lidar_scan(shape, sensor, count, LIDAR_GAP, rng)
    else:
        scan = depth_scan(shape, sensor, count, rng)
    if has_faces(shape):
        corners = shape.faces[scan.attributes["face"]]
        nearest = np.square(shape.positions[corners] - scan.positions[:, None]).sum(axis=2).argmin(axis=1)
        scan = _without_normals(replace(shape[corners[np.arange(len(scan)), nearest]], positions=scan.positions))
    if damage.occlude and len(scan):
        scan = _behind(scan, shape, occluder or standing_figure(), sensor, frame)
    if not len(scan):
        raise PointmendError("the sensor sees nothing of the object; try another seed")
    return scan


def _without_normals(cloud: PointCloud) -> PointCloud:
    """A scanner does not give the true normals that sampling a mesh does."""
    return replace(cloud, attributes={name: values for name, values in cloud.attributes.items() if name != "normal"})


def _behind(scan: PointCloud, shape: PointCloud, occluder: Mesh, sensor: np.ndarray, frame: Frame) -> PointCloud:
    """The scan with an occluder in the way. Rays that it stops end on it, and stay if that is in a loose box."""
    low, high = shape.positions.min(axis=0), shape.positions.max(axis=0)
    box = Mesh(np.array([low, high]), faces=np.empty((0, 3), np.int64))
    size = float(np.clip(1.1 * (high - low) @ UP, 0.9 * frame.scale, 1.4 * frame.scale))
    scene = occlude(box, occluder, sensor - frame.centre, size, 0.12 * frame.scale)
    rays = scan.positions - sensor
    depths = first_hits(scene.positions, scene.faces, sensor, rays)[0]
    stopped = depths < 1
    positions = scan.positions.copy()
    positions[stopped] = sensor + depths[stopped, None] * rays[stopped]
    reach = LOOSE_BOX * (high - low) / 2 + 0.05 * frame.scale
    return replace(scan, positions=positions)[(np.abs(positions - (low + high) / 2) <= reach).all(axis=1)]


def standing_figure() -> Mesh:
    """A blocky person of height 1, y up."""
    blocks = [  # centre x, bottom, top, half width, half depth
        (-0.06, 0.0, 0.47, 0.045, 0.05),
        (0.06, 0.0, 0.47, 0.045, 0.05),
        (0.0, 0.47, 0.84, 0.12, 0.08),
        (-0.155, 0.42, 0.82, 0.03, 0.04),
        (0.155, 0.42, 0.82, 0.03, 0.04),
        (0.0, 0.84, 1.0, 0.055, 0.06),
    ]
    vertices = [
        corner
        for x, bottom, top, wide, deep in blocks
        for corner in itertools.product((x - wide, x + wide), (bottom, top), (-deep, deep))
    ]
    sides = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
    triangles = np.concatenate([sides[:, [0, 1, 2]], sides[:, [0, 2, 3]]])
    return Mesh(np.array(vertices), faces=np.concatenate([triangles + 8 * i for i in range(len(blocks))]))
