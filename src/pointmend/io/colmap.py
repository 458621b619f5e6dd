"""COLMAP's sparse points, `points3D.txt` and `points3D.bin`. The track that ends each row is skipped."""

import re
import struct
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.fields import narrow, to_cloud
from pointmend.io.limits import check_complete, check_size
from pointmend.io.rows import LINES_AT_ONCE

_NAMES = ("point3d_id", "x", "y", "z", "red", "green", "blue", "error")
_POINT = np.dtype(list(zip(_NAMES, ["<u8", "<f8", "<f8", "<f8", "u1", "u1", "u1", "<f8"], strict=True)))
_COUNT = struct.Struct("<Q")
_OBSERVATION_BYTES = 8  # an image's id and a keypoint's index
_TEXT_ROW = re.compile(r"\d+( \S+){3}( \d{1,3}){3} \S+( \d+ \d+)*")


def is_binary(path: Path) -> bool:
    """Whether a file starts as COLMAP's does: with a count that fits it, which no two float32 coordinates spell."""
    with path.open("rb") as file:
        start = file.read(2 * _COUNT.size + _POINT.itemsize)
    count = int.from_bytes(start[: _COUNT.size], "little")
    if path.stem.lower() == "points3d":
        return count < 2**32
    track = int.from_bytes(start[-_COUNT.size :], "little")
    return 0 < count <= path.stat().st_size // (_POINT.itemsize + _COUNT.size) and track < 2**20


def read_binary(path: Path) -> PointCloud:
    """Read a count, and then each point with its track's length and its track."""
    body = path.read_bytes()
    count, at = int.from_bytes(body[: _COUNT.size], "little"), _COUNT.size
    check_size(count)
    if not count:
        raise PointmendError("holds no points")
    packed = bytearray()
    while len(packed) < count * _POINT.itemsize and (end := at + _POINT.itemsize) + _COUNT.size <= len(body):
        packed += body[at:end]
        at = end + _COUNT.size + _OBSERVATION_BYTES * _COUNT.unpack_from(body, end)[0]
    check_complete(len(packed) // _POINT.itemsize, count)
    if at != len(body):
        raise PointmendError("is truncated, or not COLMAP's points3D.bin: its tracks do not end where the file does")
    points = np.frombuffer(packed, _POINT)
    return to_cloud({name: points[name] for name in _NAMES})


def is_text(path: Path, head: list[str]) -> bool:
    """Whether a file that starts with these lines is COLMAP's: by its header, or by its rows if it has none."""
    if any(re.match(r"\s*#\s*POINT3D_ID, X, Y, Z, R, G, B, ERROR", line) for line in head[:30]):
        return True
    rows = [" ".join(line.split()) for line in head[:100] if line.strip() and not line.startswith("#")]
    ragged = len({row.count(" ") for row in rows}) > 1
    return bool(rows) and (ragged or path.stem.lower() == "points3d") and all(map(_TEXT_ROW.fullmatch, rows))


def read_text(lines: Iterable[str], head: list[str]) -> PointCloud:
    """Read the first eight values of each row, and check their number against the comment that gives it."""
    rows = (line for line in lines if line.strip() and not line.lstrip().startswith("#"))
    tables = []
    while batch := list(islice(rows, LINES_AT_ONCE)):
        try:
            tables.append(np.loadtxt(batch, usecols=range(len(_NAMES)), ndmin=2))
        except ValueError:
            raise PointmendError(
                "is truncated or damaged: a row lacks COLMAP's id, x, y, z, colour and error"
            ) from None
        check_size(sum(map(len, tables)))
    if not tables:
        raise PointmendError("holds no points")
    table = np.concatenate(tables)
    if claim := re.search(r"# Number of points: (\d{1,19})", "".join(head[:30])):
        check_complete(len(table), int(claim[1]))
    return to_cloud({name: narrow(column, _POINT[name]) for name, column in zip(_NAMES, table.T, strict=True)})
