"""NumPy's NPY: a plain matrix, or records with named fields. Pickles are never loaded."""

import math
import tokenize
import warnings
from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.fields import to_cloud
from pointmend.io.limits import check_complete, check_size
from pointmend.io.matrix import matrix_to_cloud, points_axis_first


def records_to_cloud(records: np.ndarray) -> PointCloud:
    """A cloud from a structured array with x, y and z among its fields."""
    records = records.reshape(-1)
    return to_cloud({name: records[name] for name in records.dtype.names or () if records[name].dtype.kind in "biuf"})


def check_array(shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse an array by its description, before it is read."""
    if dtype.names:
        check_size(math.prod(shape), dtype.itemsize)
    else:
        points_axis_first(shape)


def read(path: Path) -> PointCloud:
    """Read one array."""
    with path.open("rb") as file:
        try:
            old = np.lib.format.read_magic(file) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            with warnings.catch_warnings(action="ignore"):
                shape, fortran_order, dtype = read_header(file)
        except (ValueError, TypeError, SyntaxError, tokenize.TokenError):
            raise PointmendError("is not an NPY file, or its header is damaged") from None
        if dtype.hasobject:
            raise PointmendError("holds pickled Python objects, which are unsafe to load: save an array of numbers")
        if min(shape, default=1) <= 0 or not dtype.itemsize or dtype.shape:
            raise PointmendError("holds no points")
        check_array(shape, dtype)
        check_complete((path.stat().st_size - file.tell()) // dtype.itemsize, math.prod(shape), "values")
        array = np.fromfile(file, dtype, math.prod(shape)).reshape(shape, order="F" if fortran_order else "C")
    return records_to_cloud(array) if dtype.names else matrix_to_cloud(array)


def write(cloud: PointCloud, path: Path) -> None:
    """Write the positions alone, as (N, 3) float64."""
    with path.open("wb") as file:
        np.save(file, np.ascontiguousarray(cloud.positions))
