"""A user's hints in working coordinates, checked against the scan and completed from it."""

from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.frame import Frame
from pointmend.geometry.hints import Box, Hints, View
from pointmend.geometry.space import RangeImage
from pointmend.geometry.strays import outside_hull, pieces
from pointmend.geometry.viewpoint import find_viewpoint
from pointmend.meshing.ground import find_ground
from pointmend.ops.arrays import even_rows
from pointmend.restoration.correct import Support
from pointmend.restoration.options import Options
from pointmend.restoration.scan import FARTHEST, Scan, failures, rounded

# In working coordinates.
BESIDE_BOX = 0.25  # half the scan must lie this near to the box
SLACK = 0.005  # a scan without noise may stand out of its box by this much
HIDDEN = 0.15  # a point this far behind others cannot have been seen

MOST_EXCESS = 0.1  # of a box's size along the axis on which the scan stands out of it
MOST_HIDDEN = 0.3  # of the points
MOST_PIXELS = 2_100_000  # a cloud with more points is no depth camera's frame
SENSOR_PROBES = 256


def hints_of(scan: Scan, support: Support, options: Options) -> Hints:
    """The hints but the box."""
    frame = scan.frame
    points, sensor, ground, surroundings = support.denoised[~support.stray], None, None, None
    views = tuple(_entered(frame, view) for view in options.views)
    if len(views) == 1:
        sensor, surroundings, views = views[0].sensor, views[0].surroundings, ()
    elif options.sensor is not None and not views:
        sensor = _working(frame, options.sensor)
        if not options.in_scene and (flaw := _against_sensor(points, sensor)):
            if not options.sensor_from_file:
                raise PointmendError(f"the sensor contradicts the scan: {flaw}; correct --sensor, or leave it out")
            sensor = None
    if sensor is None and not views:
        sensor = _found_sensor(scan, points)
    if isinstance(options.ground, str):
        ground = find_ground(PointCloud(points))
    elif options.ground is not None:
        ground = frame.enter_planes(options.ground)
        ground[3] = rounded(ground[3])
        if np.mean(points @ ground[:3] + ground[3] > -0.01) < 0.5:
            raise PointmendError("most of the scan lies below the ground; the object is where Ax + By + Cz + D >= 0")
    return Hints(sensor, ground, None, surroundings, options.straighten, options.sheet, views, options.in_scene)


def sensor_used(frame: Frame, hints: Hints, options: Options) -> list[float] | None:
    """In the user's coordinates: the one that was given, or else found."""
    if hints.sensor is None:
        return None
    if options.sensor is not None and np.array_equal(_working(frame, options.sensor), hints.sensor):
        return options.sensor.tolist()
    return frame.leave(hints.sensor).tolist()


def _working(frame: Frame, sensor: np.ndarray) -> np.ndarray:
    return rounded(frame.enter(sensor).clip(-1e9, 1e9))


def _found_sensor(scan: Scan, surface: np.ndarray) -> np.ndarray | None:
    """The (3,) place of the depth camera that took the scan, if one did. `surface` is (S, 3): its clean support."""
    if len(scan.cloud) > MOST_PIXELS:
        return None
    points = scan.frame.enter(scan.cloud.positions[~failures(scan.cloud.positions)])
    points = rounded(points[np.abs(points).max(axis=1) < FARTHEST])
    sensor = find_viewpoint(points, scan.support[even_rows(scan.support, SENSOR_PROBES)])
    return None if sensor is None or _against_sensor(surface, sensor) else rounded(sensor)


def _entered(frame: Frame, view: View) -> View:
    sensor, own = _working(frame, view.sensor), rounded(frame.enter(view.own))
    return View(sensor, own, None if view.surroundings is None else rounded(frame.enter(view.surroundings)))


def _against_sensor(points: np.ndarray, sensor: np.ndarray) -> str:
    """Why the (N, 3) points of one object cannot all have been seen from there, if they cannot."""
    hull = ConvexHull(points[:: len(points) // 500 + 1], qhull_options="QJ")
    if outside_hull(hull, sensor[None])[0] < SLACK:
        return "it lies inside the object"
    hidden = float(np.mean(RangeImage.of(View(sensor, points)).narrowed().behind(points) > HIDDEN))
    return f"{hidden:.0%} of the points lie behind others, as seen from there" if hidden > MOST_HIDDEN else ""


def held_in(box: Box, support: Support, lenient: bool) -> tuple[Box, Support]:
    """The box, widened to hold all surface that is connected to its inside; and the support without the rest.

    A box that cuts off much is refused, unless it is `lenient`, as a detector's must be.
    """
    rows = np.flatnonzero(support.kept)
    along = (support.denoised[rows] - box.centre) @ box.axes.T
    beyond, noise = (np.abs(along) - box.half_sizes).max(axis=1), 2 * support.noise + SLACK
    if np.mean(beyond <= BESIDE_BOX) < 0.5:
        raise PointmendError("most of the scan lies outside the box, which is in the scan's own coordinates")
    [labels] = pieces(support.denoised[rows])
    own = np.isin(labels, labels[beyond <= max(noise, np.quantile(beyond, 0.25))])
    # The outermost few may be outliers that lie near the surface.
    low, high = np.quantile(along[own], [0.001, 0.999], axis=0)
    excess = np.maximum(np.array([-low, high]) - box.half_sizes, 0)
    shares = (excess.sum(axis=0) - 2 * noise) / (2 * box.half_sizes)
    if shares.max() > MOST_EXCESS and not lenient:
        raise PointmendError(
            f"the box contradicts the scan, which stands out of its {('first', 'second', 'third')[shares.argmax()]}"
            f" size by {shares.max():.0%}; check the order of the sizes in --box"
        )
    below, above = np.maximum(excess - noise, 0)
    centre = rounded(box.centre + (above - below) / 2 @ box.axes)
    foreign = support.foreign.copy()
    foreign[rows[~own]] = True
    return Box(centre, box.axes * (box.half_sizes + (above + below) / 2)[:, None]), replace(support, foreign=foreign)


def holding(centre: np.ndarray, half_sizes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The centre nearest to `centre` of an axis-aligned box that holds the (N, 3) points, or else lies inside them."""
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    slack = np.abs(half_sizes - (high - low) / 2)
    return centre.clip((low + high) / 2 - slack, (low + high) / 2 + slack)
