"""HDF5, through h5py."""

import posixpath
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError, import_extra
from pointmend.io.arrays.named import Group, Stored, read_cloud


def _groups(file: Any, dataset_type: type) -> list[Group]:
    """The data sets of each group, by name. Links to other files are not followed."""
    groups: dict[str, Group] = {}

    def visit(name: str, item: Any) -> None:
        if isinstance(item, dataset_type) and item.shape and (item.dtype.names or item.dtype.kind in "biuf"):  # type: ignore[attr-defined]
            groups.setdefault(posixpath.dirname(name), {})[posixpath.basename(name)] = _stored(item)

    file.visititems(visit)
    return list(groups.values())


def _stored(data: Any) -> Stored:
    return Stored(data.name, data.shape, data.dtype, partial(_load, data))


def _load(data: Any) -> np.ndarray:
    if data.external or data.is_virtual:
        raise PointmendError(f"keeps {data.name!r} in other files, which are not opened")
    if not data.id.get_storage_size():
        raise PointmendError(f"declares {data.name!r}, but holds no values for it")
    return np.asarray(data[()])


def read(path: Path) -> PointCloud:
    """Read the one cloud in a file, with the data sets beside it that have a row per point."""
    h5py = import_extra("h5py", "h5", "reading HDF5")
    try:
        with h5py.File(path, "r", locking=False) as file:
            return read_cloud(_groups(file, h5py.Dataset))
    except (PointmendError, PermissionError):
        raise
    except (OSError, RuntimeError, KeyError, TypeError, ValueError) as error:
        raise PointmendError(f"is truncated, damaged or not HDF5: {str(error)[:150]}") from None
