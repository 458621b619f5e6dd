"""Restoring every object in a frame."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.frame import check_up
from pointmend.geometry.planes import heights
from pointmend.geometry.surface import as_points
from pointmend.io.arrays import matrix_to_cloud
from pointmend.io.conversion import converted
from pointmend.io.geographic import check_lengths
from pointmend.io.notes import collected
from pointmend.io.organized import grid_metadata
from pointmend.io.units import check_unit, labelled
from pointmend.ops.arrays import nearest_neighbors
from pointmend.ops.threads import map_on_cores
from pointmend.restoration.clutter import SCENE_ADVICE
from pointmend.restoration.infer import shipped
from pointmend.restoration.options import Options
from pointmend.restoration.restorer import Restorer
from pointmend.restoration.scan import FEWEST_IN_BOX, as_cloud
from pointmend.scene.apart import keep_apart
from pointmend.scene.boxes import from_boxes
from pointmend.scene.depth import is_depth_shape
from pointmend.scene.files import as_array, is_path
from pointmend.scene.masks import Segment, from_attribute, from_masks
from pointmend.scene.scans import ObjectScan, cut_out
from pointmend.scene.survey import Survey
from pointmend.weights.files import DEFAULT_MODEL


def restore_scene(
    frame: PointCloud | ArrayLike,
    masks: Any = None,
    *,
    labels: str | None = None,
    boxes: Any = None,
    calibration: str | os.PathLike[str] | None = None,
    sensor: Sequence[float] | str | None = None,
    ground: Sequence[float] | str | None = None,
    up: str | None = None,
    faces: int | None = None,
    points: int | None = None,
    units: str | None = None,
    to_units: str | None = None,
    model: str | os.PathLike[str] | Restorer = DEFAULT_MODEL,
) -> list[PointCloud]:
    """Restore the objects in a sensor's frame as closed meshes, in the frame's coordinates.

    Without `masks`, `labels` or `boxes`, the objects are the separate things that stand on the supporting plane.

    Args:
        frame: A cloud, as from `read_depth` or `read`, or an (H, W, 3) or (N, 3) array of points.
        masks: An (H, W) label image whose background is 0 or 255, a label for each point, or binary masks as a
            (K, H, W) array, a list or a dictionary by id. Or the path of such an image, or of a folder of masks.
        labels: The name of the attribute that holds each point's label.
        boxes: A list of `{"id": ..., "box": ...}` or of boxes alone, each with its centre as for `restore`. Or the
            path of such JSON, or of KITTI labels.
        calibration: The calibration file of KITTI labels.
        sensor: Where the one sensor was. By default, what the frame says.
        ground: The supporting plane (a, b, c, d), with the objects where ax + by + cz + d >= 0. By default it is found.
        up: The frame's up axis, such as `z`. Turned boxes need it, and it tells the ground from walls.
        faces: Simplify each mesh to about this many faces.
        points: Give this many points on each object's surface, in place of its mesh.
        units: What the frame's numbers mean, such as "mm". By default, what the frame says.
        to_units: Convert the objects and their reports to this unit. Boxes, sensor and ground stay in the frame's.
        model: A shipped model's name, a weights file, a training run or a loaded `Restorer`.

    Returns:
        A cloud for each object, with `metadata["id"]`. Its `metadata["report"]` is that of `restore`, with the `id` and
        the number of measured `points`. An object that failed has only its measured points, no faces, and a report
        with `id`, `points`, `warnings` and `error`.
    """
    if sum(given is not None for given in (masks, labels, boxes)) > 1:
        raise PointmendError("give the objects in one way: as masks, labels or boxes")
    if calibration is not None and boxes is None:
        raise PointmendError("a calibration goes with KITTI's labels, which are given as the boxes")
    to_units = check_unit(to_units)
    cloud = labelled(_as_frame(frame), units, to_units)
    check_lengths(cloud)
    sensor = cloud.metadata.get("sensor") if sensor is None else sensor
    up = None if up is None else check_up(up)
    options = Options.checked(mesh=True, faces=faces, sensor=sensor, ground=ground, up="y" if up is None else up)
    plane = None if isinstance(options.ground, str) else options.ground
    if plane is not None and options.sensor is not None and boxes is None and heights(options.sensor, plane) < 0:
        raise PointmendError("the sensor is below the ground; it and the objects are where Ax + By + Cz + D >= 0")
    count = Options.checked(points=points).points

    segments: list[Segment] | None = None
    if masks is not None:
        segments = from_masks(masks, cloud)
    elif labels is not None:
        segments = from_attribute(labels, cloud)
    elif boxes is not None:
        segments, up = from_boxes(boxes, calibration, cloud.positions, up)
        options = replace(options, up=up or options.up)
    cloud, segments = _returns(cloud, segments, options.sensor)
    survey = Survey.of(cloud.positions, options.sensor, cloud.metadata.get("grid"), cloud.metadata.get("pixels"))
    scans = cut_out(survey, segments, plane, up)

    if not isinstance(model, Restorer):
        model = Restorer(*shipped()) if model == DEFAULT_MODEL else Restorer.load(model)
    model._check_guide(False)
    objects = list(map_on_cores(partial(_restore_one, model, cloud, options), scans))
    solid = [number for number, mesh in enumerate(objects) if mesh.faces is not None]
    meshes = [objects[number] for number in solid]
    if boxes is None:  # a box says where its object is, even if that is where another is too
        meshes = keep_apart(meshes, [cloud.positions[scans[number].rows] for number in solid])
    for number, mesh in zip(solid, meshes, strict=True):
        objects[number] = mesh if count is None else _sampled(mesh, count)
    return [converted(own, to_units) for own in objects]


def _as_frame(frame: Any) -> PointCloud:
    if is_path(frame):
        raise PointmendError("the frame is a cloud or an array; read a file with `read_depth` or `read` first")
    if not isinstance(frame, PointCloud):
        array = as_array(frame)
        if is_depth_shape(array.shape):
            raise PointmendError("a depth image needs its intrinsics: pass it through `read_depth` first")
        with np.errstate(all="ignore"), collected():
            frame = matrix_to_cloud(array)
        if array.ndim == 3 and "grid" not in frame.metadata and len(frame) == array.shape[0] * array.shape[1]:
            frame.metadata |= grid_metadata(*array.shape[:2])
    return as_cloud(frame)


def _returns(
    cloud: PointCloud, segments: list[Segment] | None, sensor: np.ndarray | None
) -> tuple[PointCloud, list[Segment] | None]:
    """The frame and its segments without the rows that are not finite, or at the origin or the sensor: failed rays."""
    valid = np.isfinite(cloud.positions).all(axis=1) & cloud.positions.any(axis=1)
    if sensor is not None and sensor.any():
        valid &= (cloud.positions != sensor).any(axis=1)
    if valid.sum() < FEWEST_IN_BOX:
        raise PointmendError(f"the frame has only {valid.sum()} valid points")
    if valid.all():
        return cloud, segments
    renumbered = np.cumsum(valid) - 1
    return cloud[valid], segments and [replace(s, rows=renumbered[s.rows[valid[s.rows]]]) for s in segments]


def _restore_one(restorer: Restorer, frame: PointCloud, options: Options, scan: ObjectScan) -> PointCloud:
    result = frame[scan.rows]
    for name in ("grid", "pixels", "non_finite", "warnings"):  # these describe the frame
        result.metadata.pop(name, None)
    report: dict[str, Any] = {"warnings": (), "error": scan.error}
    if scan.error is None:
        try:
            own = replace(options, box=scan.box, ground=scan.ground, surroundings=scan.surroundings, in_scene=True)
            result = restorer._restore(result, own)
            report = result.metadata["report"]
        except PointmendError as error:
            report["error"] = str(error)
    # Advice after a semicolon names the options of `restore`.
    notes = [text.replace(SCENE_ADVICE, "it may be several objects").split("; --")[0] for text in report["warnings"]]
    report = {"id": scan.id, "points": len(scan.rows), **report, "warnings": (*scan.warnings, *notes)}
    result.metadata |= {"id": scan.id, "report": report}
    return result


def _sampled(mesh: PointCloud, count: int) -> PointCloud:
    """Points on the surface, with the attributes of the nearest vertex."""
    positions = as_points(PointCloud(mesh.positions, faces=mesh.faces), count, np.random.default_rng(0)).positions
    result = mesh[nearest_neighbors(positions, mesh.positions, 1)[0][:, 0]]
    result.positions = positions
    result.metadata["report"] |= {"faces": 0, "written": count}
    return result
