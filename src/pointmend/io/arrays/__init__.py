"""Arrays of numbers whose columns have no names, and the formats that hold them."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.fields import Fields, position_names, to_cloud, unused_name
from pointmend.io.limits import check_size
from pointmend.io.notes import doubt
from pointmend.io.organized import grid_metadata, is_seen_from

MOST_COLUMNS = 16
"""A table with more unnamed columns than this has its points in the columns."""
_ROWS_TO_JUDGE = 10_000
_SHORTEST_SIDE = 4  # of an image; a batch of (3, N) clouds has a shorter one
_LONGEST_IMAGE = 4  # a camera's image is at most this many times as wide as high
_USUAL_CLOUD = 256  # the clouds of a batch have at least this many points


class Columns(NamedTuple):
    """What a user says of a file that does not name its values. Without `names`, only their number is known."""

    width: int
    names: list[str]
    dtype: str

    @classmethod
    def parse(cls, text: object) -> "Columns":
        """From 'x,y,z,intensity', '6' or 'x,y,z:float64'."""
        listed, _, dtype = str(text).partition(":")
        words, dtype = re.findall(r"[^\s,;]+", listed), dtype.strip().lower() or "float32"
        counted = re.fullmatch(r"\s*[0-9]{1,4}\s*", listed) and int(listed) >= 3
        if dtype not in ("float32", "float64") or not (counted or position_names(words)):
            raise PointmendError(
                "--columns takes names that include x, y and z, or their number, and perhaps a type, as in"
                f" x,y,z,intensity or 6:float64; not {str(text)[:60]!r}"
            )
        if counted:
            return cls(int(listed), [], dtype)
        names: list[str] = []
        for word in words:
            names.append(unused_name(word, names))
        return cls(len(names), names, dtype)


def is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind in "iu" or bool((values == np.rint(values)).all())


def _are_normals(triple: np.ndarray) -> bool:
    lengths = np.linalg.norm(triple, axis=1)
    lengths = lengths[lengths > 0]
    return len(lengths) > 0 and bool(np.mean(np.abs(lengths - 1) < 0.02) > 0.95)


def _are_colors(columns: list[np.ndarray]) -> bool:
    """Whole numbers of 8 or 16 bits, or 8-bit values divided by 255. Every row counts, as colours are rounded."""
    top = max(column.max() for column in columns)
    if not all(column.min() >= 0 for column in columns) or not 0 < top <= 65535:
        return False
    scale, tolerance = (255.0, 0.02) if top <= 1 else (1.0, 0)
    return all(np.abs(column * scale - np.rint(column * scale)).max() <= tolerance for column in columns)


def name_columns(extras: list[np.ndarray], first_number: int = 4) -> Fields:
    """Name the columns after x, y and z by what they hold: normals, colours, alpha, intensity or `column_N`."""
    numeric = [column.dtype.kind in "iuf" for column in extras]
    names = [""] * len(extras)

    def free_triples() -> list[int]:
        last = min(len(extras), MOST_COLUMNS) - 2
        return [at for at in range(last) if all(numeric[at : at + 3]) and not any(names[at : at + 3])]

    for at in free_triples():
        sample = [column[:: len(column) // _ROWS_TO_JUDGE + 1] for column in extras[at : at + 3]]
        if _are_normals(np.stack(sample, axis=1).astype(np.float64)):
            names[at : at + 3] = "nx", "ny", "nz"
            break
    colors = [at for at in free_triples() if _are_colors(extras[at : at + 3])]
    if colors:
        at = colors[0]
        if at + 1 in colors and (extras[at + 3] == 255).all() and not (extras[at] == 255).all():
            names[at + 3] = "alpha"
        elif at + 1 in colors and max(extras[at + 3].max(), 255) <= max(extras[at].max(), 255):
            at += 1  # intensity comes before the colour, as in PTS
        names[at : at + 3] = "red", "green", "blue"
    if names and not names[0] and numeric[0] and (len(names) == 1 or names[1]):
        names[0] = "intensity"
    return {names[at] or f"column_{at + first_number}": column for at, column in enumerate(extras)}


def point_axes(shape: tuple[int, ...]) -> tuple[tuple[int, ...], bool]:
    """An array's (N,) or (H, W) points, and whether their values lie along its last axis and not its first."""
    sides = [side for side in shape if side != 1]
    if not math.prod(shape):
        raise PointmendError("holds no points")
    if len(sides) == 1 and 3 <= shape[-1] <= MOST_COLUMNS:
        return (1,), True
    if len(sides) in (2, 3):
        last = 3 <= sides[-1] <= MOST_COLUMNS and not (sides[0] == 3 and sides[-1] not in (3, 4, 6))
        if last or 3 <= sides[0] <= MOST_COLUMNS:
            points = tuple(sides[:-1] if last else sides[1:])
            check_size(math.prod(points))
            if min(points) >= _SHORTEST_SIDE or len(points) == 1:
                return points, last
    raise _not_one_cloud(shape)


def _not_one_cloud(shape: tuple[int, ...]) -> PointmendError:
    batch = sum(side != 1 for side in shape) > 2
    hint = ": save each cloud on its own, or reshape it to (N, 3) if it is one" if batch else ""
    return PointmendError(f"holds an array of shape {shape}, not one cloud of shape (N, 3), (3, N) or (H, W, 3){hint}")


def _is_smooth(image: np.ndarray) -> bool:
    """Whether neighbours in both directions of (H, W, 3) points lie much nearer than points picked at random."""
    rows, columns = np.nonzero(np.isfinite(image).all(axis=2) & image.any(axis=2))  # zeros are failed returns
    if not len(rows):
        return False
    picks = np.random.default_rng(0).integers(len(rows), size=_ROWS_TO_JUDGE // 10)
    rows, columns = rows[picks], columns[picks]
    points, others = image[rows, columns], (image[rows - 1, columns], image[rows, columns - 1])
    steps = [
        np.linalg.norm(other - points, axis=1)[np.isfinite(other).all(axis=1) & other.any(axis=1)] for other in others
    ]
    apart = np.median(np.linalg.norm(np.diff(points, axis=0), axis=1))
    return all(len(lengths) and np.median(lengths) < 0.5 * apart for lengths in steps)


def _image_metadata(positions: np.ndarray, grid: tuple[int, int], shape: tuple[int, ...]) -> dict[str, Any]:
    """What an (H, W, 3) array tells of its camera. A batch of H clouds has the same shape, and is refused."""
    smooth, squarish = _is_smooth(positions.reshape(*grid, 3)), max(grid) <= _LONGEST_IMAGE * min(grid)
    if not smooth and not (squarish and grid[1] < _USUAL_CLOUD):
        raise _not_one_cloud(shape)
    if not (smooth and squarish):
        doubt(
            f"its array of shape {shape} is taken for one image of points; if it is a batch, save each cloud on its own"
        )
    if not smooth:
        return {}
    sensor = {"sensor": (0.0, 0.0, 0.0)} if is_seen_from(positions, grid, np.zeros(3)) else {}
    return grid_metadata(*grid) | sensor


def matrix_to_cloud(array: np.ndarray, fields: Fields | None = None) -> PointCloud:
    """A cloud from (N, K), (K, N), (H, W, K) or (K, H, W) numbers, for K from 3; axes of length one are ignored."""
    if array.dtype.kind not in "iuf":
        raise PointmendError(f"holds values of type {array.dtype}, not real numbers")
    points, values_last = point_axes(array.shape)
    table = array.reshape(math.prod(points), -1) if values_last else array.reshape(-1, math.prod(points)).T
    positions = np.array(table[:, :3], np.float64, order="C")
    first, second = positions[:_ROWS_TO_JUDGE, :2].T
    if (
        table.shape[1] > 3
        and len(first) > 9
        and is_whole(first)
        and (np.diff(first) > 0).all()
        and not is_whole(second)
    ):
        doubt("its first column is taken for x; if it holds point numbers, save the array without them")
    metadata = _image_metadata(positions, (points[0], points[1]), array.shape) if len(points) == 2 else {}
    return to_cloud(name_columns(list(table.T[3:])) | (fields or {}), positions, metadata=metadata)


def records_to_cloud(records: np.ndarray) -> PointCloud:
    """A cloud from a structured array with x, y and z among its fields."""
    records = records.reshape(-1)
    return to_cloud({name: records[name] for name in records.dtype.names or () if records[name].dtype.kind in "biuf"})
