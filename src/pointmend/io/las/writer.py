"""Writing LAS and LAZ, through laspy. A coordinate is a 32-bit integer times a scale, plus an offset, for each axis."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import laspy
import numpy as np
from laspy.vlrs.vlrlist import VLRList

from pointmend.cloud import Origin, PointCloud, is_restored
from pointmend.errors import PointmendError
from pointmend.io.columns import add_columns, numeric_attributes
from pointmend.io.fields import Fields, unused_name
from pointmend.io.las import CHANNELS, EXACT_SUFFIX, LasSource
from pointmend.io.notes import note

_MOST_STEPS = 2**31 - 2
_MOST_HALVINGS = 10
_SAMPLE = 4096
_WITH_COLOR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}
_WAVEFORM_BITS = 0b110
_NAME_BYTES = 32
_MOST_EXTRAS = 341  # their descriptions share one record of 65,535 bytes
_ROWS_AT_ONCE = 1 << 19


class Grid(NamedTuple):
    """The values `steps * scale + offset`."""

    scale: float
    offset: float

    def steps(self, values: np.ndarray) -> np.ndarray:
        return np.rint((values - self.offset) / self.scale)

    def errors(self, values: np.ndarray) -> np.ndarray:
        return np.abs(self.steps(values) * self.scale + self.offset - values)

    def reaches(self, ends: np.ndarray) -> bool:
        steps = self.steps(ends)
        return bool(steps.min() >= -(2**31) and steps.max() < 2**31)


def _refined(source: Grid, values: np.ndarray, ends: np.ndarray) -> Grid | None:
    """The source's grid, subdivided if new points lie off it. Halving a scale changes no bit of the old points."""
    on_grid = np.count_nonzero(source.errors(values) == 0)
    if on_grid < min(2, len(values)):
        return None
    halvings = 0 if on_grid == len(values) else _MOST_HALVINGS
    grids = [Grid(source.scale / 2**halving, source.offset) for halving in range(halvings, -1, -1)]
    grids.append(Grid(source.scale, source.offset + float(source.steps(ends).mean().round()) * source.scale))
    return next((grid for grid in grids if grid.reaches(ends)), None)


def _fresh(values: np.ndarray, ends: np.ndarray) -> Grid:
    """The finest binary grid that spans the values, or a decimal one if that fits them as well."""
    middle, reach = float(ends[0] / 2 + ends[1] / 2), float(ends[1] / 2 - ends[0] / 2)
    if reach == 0:
        return Grid(0.001, middle)
    scale = 2.0 ** max(math.ceil(math.log2(reach) - math.log2(_MOST_STEPS)), -1074)
    binary = Grid(scale, middle - math.remainder(middle, scale))
    sample, slack = values[:: len(values) // _SAMPLE + 1], 2 * np.spacing(np.abs(ends).max())
    for places in range(3, 16):
        for offset in (0.0, float(round(middle))):
            decimal = Grid(10.0**-places, offset)
            if decimal.reaches(ends) and decimal.errors(sample).max() <= slack:
                return min(decimal, binary, key=lambda grid: grid.errors(values).max())
    return binary


def choose_grid(values: np.ndarray, source: Grid | None) -> Grid:
    """The grid that loses least of these finite values, preferring the one that they were read from."""
    ends = np.array([values.min(), values.max()])
    return (source and _refined(source, values, ends)) or _fresh(values, ends)


def _new_header(attributes: Fields, source: LasSource | None) -> laspy.LasHeader:
    """A header of the source's version and point format, with its records; LAS 1.4 for other clouds."""
    if source:
        point_format, version = source.point_format, min(source.version, "1.4")
    else:
        point_format, version = (1 if "scan_angle_rank" in attributes else 8 if "nir" in attributes else 6), "1.4"
    if "color" in attributes:
        point_format = _WITH_COLOR.get(point_format, point_format)
    version = max(version, "1.4" if point_format >= 6 else "1.3" if point_format >= 4 else "1.2")
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.generating_software = "pointmend"
    header.global_encoding.wkt = point_format >= 6
    if source:
        header.global_encoding.value = source.global_encoding & ~_WAVEFORM_BITS
        header.file_source_id = source.file_source_id
        header.vlrs.extend(laspy.VLR(*record) for record in source.records)
    return header


def _fits(values: np.ndarray, dimension: Any) -> bool:
    if values.ndim != 1:
        return False
    if dimension.kind == laspy.DimensionKind.FloatingPoint:
        return True
    whole = values.dtype.kind != "f" or bool((values == np.rint(values)).all())
    return whole and dimension.min <= values.min() and values.max() <= dimension.max


def _stretched(values: np.ndarray) -> np.ndarray:
    """Any intensities spread over 16 bits, for programs that read only the standard dimension."""
    values = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
    low, high = min(values.min(), 0), max(values.max(), 1)
    return np.rint((values - low) / (high - low) * 65535).astype(np.uint16)


def _split_attributes(attributes: Fields, header: laspy.LasHeader, color_step: int) -> tuple[Fields, Fields]:
    """The columns for standard dimensions, and those for extra bytes."""
    dimensions = {dimension.name: dimension for dimension in header.point_format.dimensions}
    reserved = {*dimensions, *header.point_format.dtype().names, "x", "y", "z"}
    standard: Fields = {}
    others: Fields = {}
    for name, values in attributes.items():
        if name == "color" and values.shape[1:] == (3,) and values.dtype in (np.uint8, np.uint16):
            wide = values * np.uint16(color_step if values.dtype == np.uint8 else 1)
            standard.update(zip(CHANNELS, wide.T, strict=True))
        elif name in dimensions and name not in ("X", "Y", "Z", *CHANNELS) and values.ndim == 1:
            dtype = np.dtype(dimensions[name].dtype or np.uint8)
            if fits := _fits(values, dimensions[name]):
                standard[name] = values.astype(dtype, copy=False)
            elif name == "intensity":
                standard[name] = _stretched(values)
            if not fits or values.dtype != dtype:
                others[name + EXACT_SUFFIX] = values
        else:
            name = re.sub(r"[:\x00-\x1f]", "_", name)  # NumPy allows no colon in a buffer's field names
            short = name.encode()[: _NAME_BYTES - 7].decode(errors="ignore")  # leaves room to number it
            name = name if values.ndim == 1 and len(name.encode()) <= _NAME_BYTES else short
            add_columns(others, name or "field", values, {"normal": ("NormalX", "NormalY", "NormalZ")})
    extras: Fields = {}
    for name, values in others.items():
        taken = {*reserved, *extras, *laspy.point.dims.OLD_LASPY_NAMES}
        fitting = name not in taken and len(name.encode()) <= _NAME_BYTES
        extras[name if fitting else unused_name(name.encode()[:26].decode(errors="ignore"), taken)] = values
    return standard, extras


@contextmanager
def _output(path: Path, compress: bool) -> Iterator[BinaryIO]:
    """The file to write to. The compressor gets memory, as it would hide a full disk behind an error of its own."""
    with path.open("wb") as file:
        yield (buffer := io.BytesIO()) if compress else file
        if compress:
            file.write(buffer.getbuffer())


def write(cloud: PointCloud, path: Path) -> None:
    """Write attributes to the standard dimensions of their names, and the rest to extra bytes."""
    if not np.isfinite(cloud.positions).all():
        raise PointmendError("LAS cannot hold coordinates that are NaN or infinite")
    source: LasSource | None = cloud.metadata.get("las")
    if source and source.lost_system:
        note("the scan's coordinate system is left out, as it does not hold in another unit")
    attributes = numeric_attributes(cloud)
    header = _new_header(attributes, source)
    standard, extras = _split_attributes(attributes, header, source.color_step if source else 257)
    if len(extras) > _MOST_EXTRAS:
        raise PointmendError(f"LAS holds at most {_MOST_EXTRAS} extra values per point, not {len(extras):,}")
    for name in ("return_number", "number_of_returns"):
        standard.setdefault(name, np.ones(len(cloud), np.uint8))
    if is_restored(attributes):
        standard.setdefault("synthetic", (attributes["origin"] == Origin.GENERATED).astype(np.uint8))
    header.add_extra_dims([laspy.ExtraBytesParams(name, values.dtype.str[1:]) for name, values in extras.items()])
    for descriptions in header.vlrs.get("ExtraBytesVlr"):
        for description in descriptions.extra_bytes_structs:
            description.options = 0  # laspy would record the first value of a batch as the minimum and maximum
    old_grids = map(Grid, source.scales, source.offsets) if source else [None] * 3
    grids = [choose_grid(values, old) for values, old in zip(cloud.positions.T, old_grids, strict=True)]
    header.scales, header.offsets = np.array(grids).T.copy()

    compress = path.suffix.lower() == ".laz"
    with (
        _output(path, compress) as file,
        laspy.LasWriter(file, header, compress, laspy.LazBackend.Lazrs, False) as writer,
    ):
        for start in range(0, len(cloud), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            points = laspy.PackedPointRecord.zeros(len(cloud.positions[rows]), header.point_format)
            for name, grid, values in zip("XYZ", grids, cloud.positions[rows].T, strict=True):
                points[name] = grid.steps(values).astype(np.int32)
            for name, values in (standard | extras).items():
                points[name] = values[rows]
            writer.write_points(points)
        if source and source.extended_records:
            writer.write_evlrs(VLRList(laspy.VLR(*record) for record in source.extended_records))
