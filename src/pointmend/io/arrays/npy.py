"""NumPy's NPY, a plain matrix or records with named fields, and NPZ, an archive of them. Pickles are never loaded."""

import math
import tokenize
import warnings
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.arrays import matrix_to_cloud, point_axes, records_to_cloud
from pointmend.io.arrays.named import Group, Stored, read_cloud
from pointmend.io.limits import check_complete, check_size

_PICKLED = "holds pickled Python objects, which are unsafe to load: save an array of numbers"


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """An array's shape, whether it is in Fortran order, and its type."""
    try:
        old = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):
            return read_header(file)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError):
        raise PointmendError("is not an NPY file, or its header is damaged") from None


def _read_array(path: Path) -> PointCloud:
    with path.open("rb") as file:
        shape, fortran_order, dtype = _read_header(file)
        if dtype.hasobject:
            raise PointmendError(_PICKLED)
        if min(shape, default=1) <= 0 or not dtype.itemsize or dtype.shape:
            raise PointmendError("holds no points")
        if dtype.names:
            check_size(math.prod(shape), dtype.itemsize)
        else:
            point_axes(shape)  # refuses a wrong shape before it is read
        check_complete((path.stat().st_size - file.tell()) // dtype.itemsize, math.prod(shape), "values")
        array = np.fromfile(file, dtype, math.prod(shape)).reshape(shape, order="F" if fortran_order else "C")
    return records_to_cloud(array) if dtype.names else matrix_to_cloud(array)


def _load_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as file:
        shape, _, dtype = _read_header(file)
        check_complete((member.file_size - file.tell()) // dtype.itemsize, math.prod(shape), "values")
        file.seek(0)
        return np.asarray(np.lib.format.read_array(file, allow_pickle=False))


def _read_archive(archive: zipfile.ZipFile) -> PointCloud:
    group: Group = {}
    pickled = False
    for member in archive.infolist():
        if (name := member.filename.removesuffix(".npy")) != member.filename:
            with archive.open(member) as file:
                shape, _, dtype = _read_header(file)
            pickled |= dtype.hasobject
            if shape and not dtype.hasobject and (dtype.names or dtype.kind in "biuf"):
                group[name] = Stored(name, shape, dtype, partial(_load_member, archive, member))
    if pickled and not group:
        raise PointmendError(_PICKLED)
    return read_cloud([group])


def read(path: Path) -> PointCloud:
    """Read one array, or an archive's one cloud with the arrays that have a row per point."""
    if path.suffix.lower() == ".npy":
        return _read_array(path)
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_archive(archive)
    except PointmendError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise PointmendError(f"is truncated, damaged or not NPZ: {str(error)[:150]}") from None


def write(cloud: PointCloud, path: Path) -> None:
    """Write the positions alone, as (N, 3) float64."""
    with path.open("wb") as file:
        np.save(file, np.ascontiguousarray(cloud.positions))
