"""Finding the cloud among named arrays, as in HDF5 and NPZ. There is no standard, so names and shapes must tell."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.arrays import MOST_COLUMNS, matrix_to_cloud, point_axes, records_to_cloud
from pointmend.io.fields import Fields, plain_name, position_names, to_cloud
from pointmend.io.limits import check_size

_CLOUD_NAMES = ("points", "xyz", "positions", "pos", "coords", "coordinates", "vertices", "pointcloud", "cloud", "data")
_ATTRIBUTE_NAMES = {"normals": "normal", "colors": "color", "colours": "color", "colour": "color", "rgb": "color"}
_FACE_NAMES = ("faces", "triangles")


class Stored(NamedTuple):
    """An array in a file, which is described before it is loaded."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


Group = dict[str, Stored]


def _candidates(group: Group) -> list[tuple[int, Group, str]]:
    """The clouds in a group as (rank, group, name); the name is empty for separate x, y and z."""
    found = [(0, group, "")] if position_names(group) else []
    for name, data in group.items():
        plain = plain_name(name)
        if position_names(data.dtype.names or ()):
            found.append((0, group, name))
        elif not data.dtype.names and len(data.shape) > 1 and any(3 <= side <= MOST_COLUMNS for side in data.shape):
            if plain in _CLOUD_NAMES:
                found.append((1 if plain != "data" else 2, group, name))
            elif _ATTRIBUTE_NAMES.get(plain, plain) not in ("normal", "color"):
                likely = data.dtype.kind == "f" and 3 in data.shape and max(data.shape) > 4  # not a camera's matrix
                found.append((3 if likely else 4, group, name))
    return found


def _read_cloud(group: Group, name: str) -> PointCloud:
    main = group[name or position_names(group)[0]]
    is_matrix = bool(name) and not main.dtype.names
    points, values_last = point_axes(main.shape) if is_matrix else (main.shape, True)
    points, count = tuple(side for side in points if side != 1), math.prod(points)
    others = {other: data for other, data in group.items() if other != name and not data.dtype.names}
    faces = next((others.pop(key) for key in _FACE_NAMES if key in others and _are_faces(others[key])), None)
    siblings = {
        other: data for other, data in others.items() if set(points or [1]) <= set(data.shape) or count in data.shape
    }
    check_size(count, math.ceil(sum(data.bytes for data in [main, *siblings.values()]) / max(count, 1)))
    if not count:
        raise PointmendError("holds no points")
    if main.dtype.names:
        return records_to_cloud(main.load())
    fields: Fields = {}
    for other, data in siblings.items():
        usual = _ATTRIBUTE_NAMES.get(plain_name(other), other)
        if (values := _by_point(data.load().squeeze(), points, values_last)) is not None:
            fields[other if usual in group else usual] = values
    cloud = matrix_to_cloud(main.load(), fields) if is_matrix else to_cloud(fields)
    if faces is not None:
        check_size(faces.shape[0] // 2)  # a mesh has two faces a vertex
        cloud.faces = faces.load().astype(np.int64)
    return cloud


def _are_faces(data: Stored) -> bool:
    return data.shape[1:] == (3,) and data.dtype.kind in "iu"


def _by_point(values: np.ndarray, points: tuple[int, ...], values_last: bool) -> np.ndarray | None:
    """Values as (N,) or (N, ...), if they are laid out like the (N,) or (H, W) points."""
    count = math.prod(points)
    if values.size == count:
        return values.reshape(count)
    values = values if values_last else np.moveaxis(values, 0, -1)
    return values.reshape(count, *values.shape[len(points) :]) if values.shape[: len(points)] == points else None


def read_cloud(groups: list[Group]) -> PointCloud:
    """The one cloud in a file, with the arrays beside it that have a row per point."""
    candidates = [found for group in groups for found in _candidates(group)]
    if not candidates:
        raise PointmendError("holds no points: it has no (N, 3) array of numbers, and none named x, y and z")
    best_rank = min(rank for rank, _, _ in candidates)
    best = [(group, name) for rank, group, name in candidates if rank == best_rank]
    if len(best) > 1:
        names = ", ".join(group[name or position_names(group)[0]].name for group, name in best[:5])
        raise PointmendError(f"holds {len(best)} clouds ({names[:200]}): save the one you want on its own")
    return _read_cloud(*best[0])
