"""Checks of a LAS or LAZ file's structure. laspy allocates what a file claims, and lazrs aborts if that fails."""

import struct
from typing import Any, BinaryIO

import laspy
import lazrs

from pointmend.errors import PointmendError, import_extra
from pointmend.io.limits import check_complete

_POINTWISE, _CHUNKED, _LAYERED = 1, 2, 3
_ITEM_BYTES = {6: 20, 7: 8, 8: 6, 9: 29, 10: 30, 11: 6, 12: 8, 13: 29}
_ITEM_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}  # extra bytes have a layer each


def _unpack(file: BinaryIO, offset: int, code: str, what: str) -> tuple[Any, ...]:
    size = struct.calcsize(code)
    if not 0 <= offset <= file.seek(0, 2) - size:
        raise PointmendError(f"is truncated: it ends before its {what}")
    file.seek(offset)
    return struct.unpack(code, file.read(size))


def check_header(file: BinaryIO, size: int) -> None:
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


def laz_backend(file: BinaryIO, header: laspy.LasHeader, size: int) -> laspy.LazBackend:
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
