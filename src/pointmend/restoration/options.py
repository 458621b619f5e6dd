"""A caller's options, checked before any work, and the frames that a box gives."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.frame import Frame, unit_sphere_frame, upright_axes
from pointmend.geometry.hints import Box, View
from pointmend.io import MOST_POINTS
from pointmend.io.units import check_unit
from pointmend.model.interface import Model

RADIUS_PER_DIAGONAL = 0.49  # the median over the training shapes
FEWEST_FACES = 4


@dataclass(frozen=True)
class Options:
    """The keywords of `Restorer.__call__`, in the user's coordinates."""

    points: int | None = None
    keep_measured: bool = False
    min_confidence: float = 0.0
    box: np.ndarray | None = None  # 3, 6 or 7 numbers
    up: str = "y"
    guide: PointCloud | np.ndarray | None = None
    mesh: bool = False
    faces: int | None = None
    sensor: np.ndarray | None = None  # (3,)
    ground: np.ndarray | Literal["auto"] | None = None  # (4,), with a unit normal
    straighten: bool = False
    sheet: bool = False
    occluded: bool = False
    units: str | None = None
    to_units: str | None = None
    sensor_from_file: bool = False  # so it is ignored, and not refused, if it contradicts the scan
    in_scene: bool = False  # the object was cut from a sensor's frame, and its box comes from a detector
    views: tuple[View, ...] = ()  # if there is one, `sensor` is its own

    @classmethod
    def checked(cls, **given: Any) -> "Options":
        """Refuse options that no cloud could satisfy."""
        checks: dict[str, Callable[[Any], Any]] = {"box": _box, "sensor": _sensor, "ground": _ground}
        checks |= {"points": lambda n: _count(n, "points", 1), "faces": lambda n: _count(n, "faces", FEWEST_FACES)}
        checks |= {"units": check_unit, "to_units": check_unit, "views": _views}
        values = {name: checks[name](v) if name in checks and v is not None else v for name, v in given.items()}
        options = cls(**values)
        if options.views and options.sensor is not None:
            raise PointmendError("each view has its own sensor, so give either the views or the sensor")
        if len(options.views) == 1:
            options = replace(options, sensor=options.views[0].sensor)
        upright_axes(options.up)
        if not isinstance(options.min_confidence, numbers.Real) or not 0 <= options.min_confidence <= 1:
            raise PointmendError(f"the least confidence must be from 0 to 1, not {options.min_confidence!r}")
        if options.mesh and options.points is not None:
            raise PointmendError("a mesh has no set number of points; its size is set by the number of faces")
        if options.mesh and options.min_confidence > 0:
            raise PointmendError("a closed mesh cannot leave out surface below a confidence; ask for points instead")
        if options.faces is not None and not options.mesh:
            raise PointmendError("a number of faces is for a mesh; ask for one with --mesh or mesh=True")
        if options.straighten and options.keep_measured:
            raise PointmendError("straightening moves the measured points, so they cannot also be kept as they are")
        return options

    def check_guide(self, model: Model) -> None:
        if self.guide is not None and not model.capabilities.guided:
            raise PointmendError(
                "this model was not trained for guided restoration, so it cannot use a guide; name no model"
            )
        if self.guide is None and model.capabilities.guided:
            raise PointmendError("this model was trained for guided restoration and needs a guide")

    def check_forming(self) -> None:
        """Refuse what concerns only a new solid, where a guide moves the scan's own points or vertices."""
        named = [name for name in ("box", "ground", "sensor", "faces") if getattr(self, name) is not None]
        if named := named + [name for name in ("views", "occluded") if getattr(self, name)]:
            raise PointmendError(
                f"'{named[0]}' does not apply where a guide forms the scan; restore the result with it"
            )
        if self.mesh and self.keep_measured:
            raise PointmendError("a guide moves a mesh's vertices, so they cannot also be kept as they are")


def _count(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value % 1 != 0:
        raise PointmendError(f"the number of {name} must be a whole number, not {value!r}")
    count = int(float(value))
    if not least <= count <= MOST_POINTS:
        raise PointmendError(f"the number of {name} must be from {least} to {MOST_POINTS:,}, not {count:,}")
    return count


def parse_numbers(given: Any, name: str) -> np.ndarray:
    """Finite numbers from a sequence, or from text as people type it."""
    words = given.lower().translate(str.maketrans(",;x×[]()", " " * 8)).split() if isinstance(given, str) else given
    try:
        values = np.asarray(words, float).ravel()
    except (TypeError, ValueError):
        raise PointmendError(f"the {name} takes numbers separated by commas, not {given!r}") from None
    if not np.isfinite(values).all():
        raise PointmendError(f"the {name} takes finite numbers, not {given!r}")
    return values


def _box(given: Any) -> np.ndarray:
    values = parse_numbers(given, "box")
    if len(values) not in (3, 6, 7):
        raise PointmendError("a box is 3 sizes; or a centre and 3 sizes; or those and a turn about the up axis")
    if (values[:6][-3:] <= 0).any():
        raise PointmendError("a box's sizes must be positive: give its centre and then its sizes, not two corners")
    return values


def _sensor(given: Any) -> np.ndarray:
    if len(values := parse_numbers(given, "sensor")) != 3:
        raise PointmendError(f"the sensor is a position X,Y,Z, not {len(values)} numbers")
    return values


def _views(given: Any) -> tuple[View, ...]:
    def returns(points: Any) -> np.ndarray:
        positions = (points if isinstance(points, PointCloud) else PointCloud(points)).positions
        return positions[np.isfinite(positions).all(axis=1)]

    if not isinstance(given, list | tuple) or not all(isinstance(view, View) for view in given):
        raise PointmendError("the views are a list of `View(sensor, own, surroundings)`")
    views = tuple(
        View(_sensor(view.sensor), returns(view.own), None if view.surroundings is None else returns(view.surroundings))
        for view in given
    )
    if not all(len(view.own) for view in views):
        raise PointmendError("each view needs some of the object's points")
    return views


def _ground(given: Any) -> np.ndarray | Literal["auto"]:
    if isinstance(given, str) and given.strip().lower() == "auto":
        return "auto"
    values = parse_numbers(given, "ground")
    if len(values) != 4 or not values[:3].any():
        raise PointmendError("the ground is 'auto' or a plane A,B,C,D, with the object where Ax + By + Cz + D >= 0")
    return values / np.linalg.norm(values[:3])


def box_in(working: Frame, values: np.ndarray, up: str, guessed_centre: np.ndarray | None) -> Box:
    """A user's box in working coordinates. One that has only sizes takes the guessed centre."""
    angle, upright = np.radians(values[6]) if len(values) == 7 else 0.0, upright_axes(up)
    cosine, sine = np.cos(angle), np.sin(angle)
    turn = upright.T @ np.array([[cosine, 0, -sine], [0, 1, 0], [sine, 0, cosine]]) @ upright
    centre = working.enter(values[:3]) if guessed_centre is None else guessed_centre
    return Box(centre, values[:6][-3:, None] / (2 * working.scale) * turn)


def frame_from_box(kind: str, box: Box, up: str) -> Frame:
    """The frame that a paper's benchmark derives from the complete object: see `ModelCard.frame`."""
    diagonal = 2 * float(np.linalg.norm(box.half_edges))
    return Frame(
        box.centre, diagonal * (RADIUS_PER_DIAGONAL if kind == "unit-sphere" else 1), upright_axes(up) @ box.axes
    )


def frame_from_whole(kind: str, whole: np.ndarray, up: str) -> Frame:
    """The same from (N, 3) points on the complete object."""
    if kind == "unit-sphere":
        sphere = unit_sphere_frame(whole)
        return Frame(sphere.centre, sphere.scale, upright_axes(up))
    low, high = whole.min(axis=0), whole.max(axis=0)
    return Frame((low + high) / 2, float(np.linalg.norm(high - low)), upright_axes(up))
