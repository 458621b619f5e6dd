"""Tables of numbers whose columns have no names."""

import math
import re
from typing import NamedTuple

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.fields import Fields, position_names, to_cloud, unused_name
from pointmend.io.limits import check_size

MOST_COLUMNS = 16
"""A table with more unnamed columns than this has its points in the columns."""
_ROWS_TO_JUDGE = 10_000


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


def points_axis_first(shape: tuple[int, ...]) -> bool:
    """Whether an array of this shape has its values along the last axis; refuses shapes that are not one cloud."""
    sides = [side for side in shape if side != 1]
    if not math.prod(shape):
        raise PointmendError("holds no points")
    if len(sides) == 1 and 3 <= shape[-1] <= MOST_COLUMNS:
        return True
    if len(sides) == 2 and 3 <= sides[1] <= MOST_COLUMNS and not (sides[0] == 3 and sides[1] not in (3, 4, 6)):
        check_size(sides[0])
        return True
    if len(sides) == 2 and 3 <= sides[0] <= MOST_COLUMNS:
        check_size(sides[1])
        return False
    hint = ": save each cloud on its own, or reshape an image of points" if len(sides) > 2 else ""
    raise PointmendError(f"holds an array of shape {shape}, not one cloud of shape (N, 3) or (3, N){hint}")


def matrix_to_cloud(array: np.ndarray, fields: Fields | None = None) -> PointCloud:
    """A cloud from (N, 3), (3, N) or (N, 3 + extras) numbers; axes of length one are ignored."""
    if array.dtype.kind not in "iuf":
        raise PointmendError(f"holds values of type {array.dtype}, not real numbers")
    rows_are_points = points_axis_first(array.shape)
    table = np.atleast_2d(array.squeeze())
    table = table if rows_are_points else table.T
    positions = np.array(table[:, :3], np.float64, order="C")
    return to_cloud(name_columns(list(table.T[3:])) | (fields or {}), positions)
