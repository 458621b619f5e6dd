"""HDF5. It has no standard layout, so the cloud is found by the names and shapes of the data sets."""

import math
import posixpath
from pathlib import Path
from typing import Any

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError, import_extra
from pointmend.io.fields import Fields, plain_name, position_names, to_cloud
from pointmend.io.limits import check_size
from pointmend.io.matrix import MOST_COLUMNS, matrix_to_cloud, points_axis_first
from pointmend.io.npy import records_to_cloud

_CLOUD_NAMES = ("points", "xyz", "positions", "pos", "coords", "coordinates", "vertices", "pointcloud", "cloud", "data")
_ATTRIBUTE_NAMES = {"normals": "normal", "colors": "color", "colours": "color", "colour": "color", "rgb": "color"}

Group = dict[str, Any]


def _groups(file: Any, dataset_type: type) -> list[Group]:
    """The data sets of each group, by name. Links to other files are not followed."""
    groups: dict[str, Group] = {}

    def visit(name: str, item: Any) -> None:
        if isinstance(item, dataset_type) and item.shape and (item.dtype.names or item.dtype.kind in "biuf"):  # type: ignore[attr-defined]
            groups.setdefault(posixpath.dirname(name), {})[posixpath.basename(name)] = item

    file.visititems(visit)
    return list(groups.values())


def _candidates(group: Group) -> list[tuple[int, Group, str]]:
    """The clouds in a group as (rank, group, name); the name is empty for separate x, y and z."""
    found = [(0, group, "")] if position_names(group) else []
    for name, data in group.items():
        plain = plain_name(name)
        if position_names(data.dtype.names or ()):
            found.append((0, group, name))
        elif not data.dtype.names and data.ndim > 1 and any(3 <= side <= MOST_COLUMNS for side in data.shape):
            if plain in _CLOUD_NAMES:
                found.append((1 if plain != "data" else 2, group, name))
            elif _ATTRIBUTE_NAMES.get(plain, plain) not in ("normal", "color"):
                found.append((3 if data.dtype.kind == "f" and 3 in data.shape else 4, group, name))
    return found


def _load(data: Any) -> np.ndarray:
    if data.external or data.is_virtual:
        raise PointmendError(f"keeps {data.name!r} in other files, which are not opened")
    if not data.id.get_storage_size():
        raise PointmendError(f"declares {data.name!r}, but holds no values for it")
    return np.asarray(data[()])


def _read_cloud(group: Group, name: str) -> PointCloud:
    main = group[name or position_names(group)[0]]
    is_matrix = bool(name) and not main.dtype.names
    rows_are_points = not is_matrix or points_axis_first(main.shape)
    sides = [side for side in main.shape if side != 1]
    count = math.prod(main.shape) // (sides[-1 if rows_are_points else 0] if is_matrix else 1)
    siblings = {
        other: data
        for other, data in group.items()
        if other != name and not data.dtype.names and (count in data.shape or data.shape == main.shape)
    }
    check_size(count, math.ceil(sum(data.nbytes for data in [main, *siblings.values()]) / max(count, 1)))
    if not count:
        raise PointmendError("holds no points")
    if main.dtype.names:
        return records_to_cloud(_load(main))
    fields: Fields = {}
    for other, data in siblings.items():
        values = np.atleast_1d(_load(data).squeeze())
        values = values.reshape(count) if values.size == count else values if rows_are_points else values.T
        usual = _ATTRIBUTE_NAMES.get(plain_name(other), other)
        if len(values) == count:
            fields[other if usual in group else usual] = values
    return matrix_to_cloud(_load(main), fields) if is_matrix else to_cloud(fields)


def read(path: Path) -> PointCloud:
    """Read the one cloud in a file, with the data sets beside it that have a row per point."""
    h5py = import_extra("h5py", "h5", "reading HDF5")
    try:
        with h5py.File(path, "r", locking=False) as file:
            candidates = [found for group in _groups(file, h5py.Dataset) for found in _candidates(group)]
            if not candidates:
                raise PointmendError("holds no points: it has no (N, 3) data set, and none named x, y and z")
            best_rank = min(rank for rank, _, _ in candidates)
            best = [(group, name) for rank, group, name in candidates if rank == best_rank]
            if len(best) > 1:
                names = ", ".join(group[name or position_names(group)[0]].name for group, name in best[:5])
                raise PointmendError(f"holds {len(best)} clouds ({names[:200]}): save the one you want on its own")
            return _read_cloud(*best[0])
    except (PointmendError, PermissionError):
        raise
    except (OSError, RuntimeError, KeyError, TypeError, ValueError) as error:
        raise PointmendError(f"is truncated, damaged or not HDF5: {str(error)[:150]}") from None
