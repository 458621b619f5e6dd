"""Objects given as boxes: a JSON list, or KITTI's labels with their calibration."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pointmend.errors import PointmendError
from pointmend.geometry.frame import Frame
from pointmend.geometry.hints import Box
from pointmend.restoration.options import Options, box_in
from pointmend.scene.files import is_path, naming, parse_json, read_text
from pointmend.scene.masks import Segment, as_id, check_count

BOX_MARGIN = 0.02  # of a box's half sizes: labels are tight, and returns are noisy
FORM = '[{"id": 1, "box": [X, Y, Z, DX, DY, DZ, DEGREES]}, ...]'

Named = list[tuple[int | str, Any]]


def from_boxes(boxes: Any, calibration: Any, points: np.ndarray, up: str | None) -> tuple[list[Segment], str | None]:
    """A segment for each box with the (N, 3) points in it, and the up axis, which KITTI's labels fix."""
    text = None
    if is_path(boxes):
        with naming(boxes):
            text = read_text(Path(boxes))
    is_kitti = text is not None and Path(boxes).suffix.lower() != ".json" and text.lstrip()[:1] not in ("[", "{")
    if calibration is not None and not is_kitti:
        raise PointmendError("a calibration is for KITTI's labels; other boxes are in the frame's own coordinates")
    to_sweep = None if calibration is None else _kitti_calibration(Path(calibration))
    with naming(boxes):
        if is_kitti:
            assert text is not None
            if to_sweep is None:
                raise PointmendError("is not JSON, and KITTI's labels need their --calibration file")
            if up not in (None, "z"):
                raise PointmendError(f"KITTI's sweeps have z up, not {up}")
            named, up = _kitti_labels(text, to_sweep), "z"
        else:
            named = _listed(boxes if text is None else parse_json(text))
        check_count(len(named))
        if repeated := [name for name, count in Counter(name for name, _ in named).items() if count > 1]:
            raise PointmendError(f"several boxes have the id {repeated[0]!r}")
        checked = [(name, _checked(name, values, up)) for name, values in named]
    return [Segment(name, _inside(points, placed(values, up)), values) for name, values in checked], up


def placed(values: np.ndarray, up: str | None) -> Box:
    """The box of 6 or 7 numbers, in the frame's coordinates."""
    return box_in(Frame(np.zeros(3), 1.0), values, up or "y", None)


def _inside(points: np.ndarray, box: Box) -> np.ndarray:
    rows = np.flatnonzero(np.abs(points[:, 0] - box.centre[0]) < 2 * box.half_sizes.max())
    return rows[(np.abs((points[rows] - box.centre) @ box.axes.T) <= (1 + BOX_MARGIN) * box.half_sizes).all(axis=1)]


def _checked(name: int | str, given: Any, up: str | None) -> np.ndarray:
    try:
        values = Options.checked(box=given).box
    except PointmendError as error:
        raise PointmendError(f"box {name!r}: {error}") from None
    if values is None or len(values) == 3:
        raise PointmendError(f"box {name!r} needs its centre and its sizes, as in {FORM}")
    if up is None and values[6:].any():
        raise PointmendError("turned boxes need the frame's up axis, as in --up z")
    return values


def _listed(boxes: Any) -> Named:
    if isinstance(boxes, Mapping):
        boxes = [boxes] if "box" in boxes else boxes.get("boxes", [{"id": k, "box": v} for k, v in boxes.items()])
    if not isinstance(boxes, list | tuple) and getattr(boxes, "ndim", 0) != 2:
        raise PointmendError(f"the boxes must be a list, as in {FORM}")
    entries = [entry if isinstance(entry, Mapping) else {"box": entry} for entry in boxes]
    return [(as_id(entry.get("id", number)), entry.get("box")) for number, entry in enumerate(entries, 1)]


def _words(line: str) -> list[str]:
    return re.findall(r"[^\s,;:\"]+", line)


def _floats(words: list[str]) -> np.ndarray | None:
    try:
        values = np.array(words, float)
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


def _kitti_calibration(path: Path) -> np.ndarray:
    """The (4, 4) transform from the rectified camera's coordinates to the LiDAR's."""
    with naming(path):
        rows = {words[0].lower(): words[1:] for words in map(_words, read_text(path).splitlines()) if words}
        transform = np.eye(4)
        for names, width in ((("R0_rect", "R_rect"), 3), (("Tr_velo_to_cam", "Tr_velo_cam"), 4)):
            values = _floats(next((rows[name.lower()] for name in names if name.lower() in rows), []))
            if values is None or len(values) != 3 * width:
                raise PointmendError(f"is not a KITTI calibration: it needs a line {names[0]} with {3 * width} numbers")
            step = np.eye(4)
            step[:3, :width] = values.reshape(3, width)
            transform = transform @ step
        if not np.allclose(transform[:3, :3] @ transform[:3, :3].T, np.eye(3), atol=0.02):
            raise PointmendError("its R0_rect and Tr_velo_to_cam are not rotations")
    return np.linalg.inv(transform)


def _kitti_labels(text: str, to_sweep: np.ndarray) -> Named:
    """A line has the type, 7 values about the image, then height, width, length, x, y, z, rotation_y, and a score.

    The location is the middle of the box's bottom, in camera coordinates with y down. Ids count the labels from 1.
    """
    named: Named = []
    count = 0
    for number, words in enumerate(map(_words, text.splitlines()), 1):
        values = _floats(words[1:])
        is_title = not count and sum(_floats([word]) is not None for word in words) < 7
        if not words or is_title or words[0].startswith("#"):
            continue
        if values is None or len(values) not in (14, 15):
            raise PointmendError(f"line {number} is not a KITTI label, which is a type and 14 or 15 numbers")
        count += 1
        if words[0].lower() != "dontcare":
            height, width, length, x, y, z, turn = values[7:14]
            centre = to_sweep[:3] @ [x, y - height / 2, z, 1]
            ahead = to_sweep[:3, :3] @ [np.cos(turn), 0, -np.sin(turn)]
            named.append((count, [*centre, length, width, height, np.degrees(np.arctan2(ahead[1], ahead[0]))]))
    return named
