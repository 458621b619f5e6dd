"""Reading LAS and LAZ, through laspy.

The file's structure is checked first: laspy allocates what a file claims, and lazrs aborts if that fails.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import laspy
import lazrs
import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError, import_extra
from pointmend.io.fields import Fields, to_cloud, unused_name
from pointmend.io.las.system import system_metadata
from pointmend.io.limits import check_complete, check_size

EXACT_SUFFIX = "_exact"
"""Marks extra bytes that hold an attribute which the standard dimension of the same name cannot."""
CHANNELS = ("red", "green", "blue")
_BYTES_AT_ONCE = 1 << 24
_SYSTEM_OWNERS = ("LASF_Projection", "liblas")
_STALE_OWNERS = ("laszip encoded", "copc", "LAStools")
_STALE_RECORDS = (("LASF_Spec", 4), ("LASF_Spec", 65535))
_POINTWISE, _CHUNKED, _LAYERED = 1, 2, 3
_ITEM_BYTES = {6: 20, 7: 8, 8: 6, 9: 29, 10: 30, 11: 6, 12: 8, 13: 29}
_ITEM_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}  # extra bytes have a layer each


class VariableLengthRecord(NamedTuple):
    """A variable-length record. Those of `LASF_Projection` hold the coordinate system."""

    user_id: str
    record_id: int
    description: str
    data: bytes


@dataclass(frozen=True)
class LasSource:
    """What a LAS file said about its points, kept as `metadata["las"]` to be written back."""

    version: str
    point_format: int
    scales: tuple[float, ...]
    offsets: tuple[float, ...]
    global_encoding: int
    file_source_id: int
    records: tuple[VariableLengthRecord, ...]
    extended_records: tuple[VariableLengthRecord, ...]
    color_step: int
    lost_system: bool = False

    def scaled(self, scale: float) -> "LasSource":
        """The same for coordinates that were multiplied by `scale`, to which no coordinate system applies."""
        records, extended = (
            tuple(record for record in own if record.user_id not in _SYSTEM_OWNERS)
            for own in (self.records, self.extended_records)
        )
        scales, offsets = (tuple(scale * value for value in own) for own in (self.scales, self.offsets))
        lost = self.lost_system or (records, extended) != (self.records, self.extended_records)
        return replace(
            self, scales=scales, offsets=offsets, records=records, extended_records=extended, lost_system=lost
        )


@contextmanager
def _library_errors() -> Iterator[None]:
    try:
        yield
    except (PointmendError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the decompressor is not an Exception
        raise PointmendError(f"is truncated or damaged: {str(error)[:150] or type(error).__name__}") from None


def _records(records: Any) -> tuple[VariableLengthRecord, ...]:
    return tuple(
        VariableLengthRecord(vlr.user_id, vlr.record_id, _ascii(vlr.description), bytes(vlr.record_data_bytes()))
        for vlr in records or ()
        if vlr.user_id not in _STALE_OWNERS and (vlr.user_id, vlr.record_id) not in _STALE_RECORDS
    )


def _ascii(text: str | bytes) -> str:
    return (text if isinstance(text, bytes) else text.encode()).decode("ascii", "ignore")


def _take_color(fields: Fields) -> int:
    """Join the channels, as 8 bits if that loses nothing, and return what the file multiplies 8-bit values by."""
    if not all(channel in fields for channel in CHANNELS):
        return 257
    color = np.stack([fields.pop(channel) for channel in CHANNELS], axis=1)
    stretched = (color % 257 == 0).all()
    fields[unused_name("color", fields)] = (color // 257).astype(np.uint8) if stretched else color
    return 1 if color.max() <= 255 and not stretched else 257


def _read_fields(reader: laspy.LasReader) -> Fields:
    header = reader.header
    pieces: dict[str, list[np.ndarray]] = {name: [] for name in header.point_format.dimension_names}
    for points in reader.chunk_iterator(_BYTES_AT_ONCE // header.point_format.size):
        for name, parts in pieces.items():
            parts.append(np.array(points[name]))
    return {name: np.concatenate(pieces.pop(name)) for name in list(pieces)}


def _unpack(file: BinaryIO, offset: int, code: str, what: str) -> tuple[Any, ...]:
    size = struct.calcsize(code)
    if not 0 <= offset <= file.seek(0, 2) - size:
        raise PointmendError(f"is truncated: it ends before its {what}")
    file.seek(offset)
    return struct.unpack(code, file.read(size))


def _check_header(file: BinaryIO, size: int) -> None:
    """Compare the counts and lengths in a header with the file's size."""
    if file.read(4) != b"LASF":
        raise PointmendError("is not a LAS or LAZ file: it does not start with 'LASF'")
    major, minor = _unpack(file, 24, "<BB", "header")
    if major != 1 or minor > 5:
        raise PointmendError(f"is of LAS version {major}.{minor}; 1.0 to 1.5 can be read")
    points_at, records = _unpack(file, 96, "<II", "header")
    if points_at > size or 54 * records > points_at:
        raise PointmendError("is truncated or damaged: its header describes more records than it holds")
    if minor >= 4:
        at, extended_records = _unpack(file, 235, "<QI", "header")
        for _ in range(extended_records):
            at += 60 + _unpack(file, at + 20, "<Q", "extended records")[0]
            if at > size:
                raise PointmendError("is truncated: it ends within its extended records")


def _check_layers(file: BinaryIO, at: int, table: list[tuple[int, int]], items: list[tuple[int, int]]) -> int:
    """The points in the chunks of LAS 1.4. Each holds a raw point, a count, its layers' sizes and the layers."""
    point_bytes = sum(size for _, size in items)
    layers = sum(_ITEM_LAYERS.get(kind, size) for kind, size in items)
    points = 0
    for most_points, chunk_bytes in table:
        if chunk_bytes:
            count, *sizes = _unpack(file, at + point_bytes, f"<{1 + layers}I", "compressed points")
            if point_bytes + 4 * (1 + layers) + sum(sizes) != chunk_bytes or count > most_points:
                raise PointmendError("is damaged: a compressed chunk does not match the table of chunks")
            at, points = at + chunk_bytes, points + count
    return points


def _laz_backend(file: BinaryIO, header: laspy.LasHeader, size: int) -> laspy.LazBackend:
    """The decompressor for this file, once its chunks are known to be plausible."""
    description = header.vlrs[header.vlrs.index("LasZipVlr")].record_data
    compressor, item_count = struct.unpack_from("<H30xH", description)
    items = list(struct.iter_unpack("<HH2x", description[34 : 34 + 6 * item_count]))
    if (
        sum(size for _, size in items) != header.point_format.size
        or any(_ITEM_BYTES.get(kind, size) != size or (kind >= 10) != (compressor == _LAYERED) for kind, size in items)
        or compressor not in (_POINTWISE, _CHUNKED, _LAYERED)
    ):
        raise PointmendError("is damaged: its compression record does not match its points")
    if compressor == _POINTWISE:
        import_extra("laszip", "laszip", "compression by LASzip 1.2")
        return laspy.LazBackend.Laszip
    start = header.offset_to_point_data
    (table_at,) = _unpack(file, start, "<q", "points")
    if table_at == -1:
        (table_at,) = _unpack(file, size - 8, "<q", "table of chunks")
    (chunks,) = _unpack(file, table_at + 4, "<I", "table of chunks")
    if chunks * header.point_format.size > size:
        raise PointmendError(f"is damaged: it claims {chunks:,} compressed chunks")
    file.seek(start)
    table = lazrs.read_chunk_table(file, lazrs.LazVlr(description))
    check_complete(size, sum(chunk_bytes for _, chunk_bytes in table), "compressed bytes")
    layered = compressor == _LAYERED
    points = _check_layers(file, start + 8, table, items) if layered else sum(count for count, _ in table)
    check_complete(points, header.point_count)
    return laspy.LazBackend.Lazrs


def read(path: Path) -> PointCloud:
    """Read every dimension, extra bytes included."""
    size = path.stat().st_size
    with path.open("rb") as file, _library_errors():
        _check_header(file, size)
        file.seek(0)
        header = laspy.LasHeader.read_from(file, read_evlrs=True)
        check_size(header.point_count, header.point_format.size)
        if not header.point_count:
            raise PointmendError("holds no points")
        backend = _laz_backend(file, header, size) if header.are_points_compressed else None
        if backend is None:
            end = header.start_of_first_evlr if header.number_of_evlrs else size
            check_complete(max(end - header.offset_to_point_data, 0) // header.point_format.size, header.point_count)
        if not (np.isfinite([header.scales, header.offsets]).all() and header.scales.all()):
            raise PointmendError("has a damaged header: a scale is zero, or a scale or offset is not finite")
        file.seek(0)
        fields = _read_fields(laspy.LasReader(file, closefd=False, laz_backend=backend))
        records, extended_records = _records(header.vlrs), _records(header.evlrs)
    positions = np.empty((header.point_count, 3))
    for axis, name in enumerate("XYZ"):
        positions[:, axis] = fields.pop(name) * header.scales[axis] + header.offsets[axis]
    color_step = _take_color(fields)
    for name in list(fields):
        if name + EXACT_SUFFIX in fields:
            fields[name] = fields.pop(name + EXACT_SUFFIX)
    source = LasSource(
        str(header.version),
        header.point_format.id,
        tuple(header.scales.tolist()),
        tuple(header.offsets.tolist()),
        header.global_encoding.value,
        header.file_source_id,
        records,
        extended_records,
        color_step,
    )
    system = {own.record_id: own.data for own in records + extended_records if own.user_id == "LASF_Projection"}
    return to_cloud(fields, positions, metadata={"las": source, **system_metadata(system)})
