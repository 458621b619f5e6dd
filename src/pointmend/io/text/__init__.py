"""Reading text tables: XYZ, TXT, CSV, PTS, ASC and their kin, with or without a header."""

import re
from dataclasses import replace
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import TextIO

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io import colmap
from pointmend.io.arrays import MOST_COLUMNS, Columns, is_whole, matrix_to_cloud, name_columns
from pointmend.io.fields import Fields, narrow, plain_name, position_names, to_cloud, unused_name
from pointmend.io.limits import MOST_POINTS, check_complete, check_size
from pointmend.io.notes import check_decoded, doubt
from pointmend.io.rows import LINES_AT_ONCE
from pointmend.io.text.layout import COMMENT, Layout, NumberStyle, find_layout, is_missing
from pointmend.io.text.parser import NotANumberError, RowParser

_HEAD_LINES = 1000
_HEAD_BYTES = 1 << 18
_MOST_NAMED_COLUMNS = 10_000
_DEGREES = (
    ("lon", "long", "lng", "longitude"),
    ("lat", "latitude"),
    ("z", "h", "height", "alt", "altitude", "elevation"),
)
_MANY_ROWS = 10  # so many do not rise by chance
_SETTLE = "add a header or give --columns"
_DEFUSED_START = re.compile(r"(^|[;,])'(?='*[ \"]*[=+\-@])")


def _finish_column(values: np.ndarray, kind: str, style: NumberStyle) -> np.ndarray | None:
    """A column in its natural type, or None if every cell is empty."""
    if kind == "i":
        return narrow(values, np.dtype(np.int32 if np.abs(values).max() < 2**31 else np.int64))
    if kind != "t":
        return values
    values = np.strings.strip(values)
    if (values == "").all():
        return None
    numbers = (np.nan if is_missing(cell) else style.parse(cell) for cell in values)
    parsed = np.fromiter(takewhile(lambda number: number is not None, numbers), np.float64)
    if len(parsed) == len(values):
        return parsed
    for row in np.flatnonzero(np.strings.find(values, "'") >= 0):
        values[row] = _DEFUSED_START.sub(r"\1", values[row])
    return values


def _numbers_rows(columns: list[np.ndarray]) -> bool:
    """Whether the first of these columns holds point numbers, with the coordinates after it.

    Numbers may have gaps and be in any order, but they differ. An x that is whole, beside a y and a z that are not,
    comes from a grid and so repeats.
    """
    if len(columns) < 4 or len(columns[0]) < 3 or not is_whole(first := columns[0]):
        return False
    # Where even the first column is written as 12.0, a decimal point tells nothing.
    fractions = [other.dtype.kind == "f" and (first.dtype.kind == "i" or not is_whole(other)) for other in columns[1:4]]
    rising = bool((np.diff(first) > 0).all())
    if all(fractions[:2]) and (rising or len(np.unique(first)) == len(first)):
        if not (fractions[2] and rising):
            doubt(f"its first column is taken for point numbers; if it is x, {_SETTLE} x,y,z,...")
        return True
    if all(fractions[:2]) or (rising and len(first) >= _MANY_ROWS):
        doubt(f"its first column is taken for x; if it holds point numbers, {_SETTLE} id,x,y,z,...")
    return False


def _name_fields(names: list[str], columns: list[np.ndarray]) -> Fields:
    """Name the columns; without names for them, x, y and z are the first three that hold numbers."""
    names = [_DEFUSED_START.sub(r"\1", name) for name in names]
    if not position_names(names):
        numeric = [at for at, column in enumerate(columns) if column.dtype.kind in "if"]
        if _numbers_rows([columns[at] for at in numeric]):
            index = numeric.pop(0)
            names[index] = names[index] or "index"
        if len(numeric) < 3 or {"x", "y", "z"} & set(map(plain_name, names)):
            raise PointmendError(f"has no x, y and z among its columns ({', '.join(names[:12])[:200]})")
        for at, axis in zip(numeric, "xyz", strict=False):
            names[at] = axis
    last_axis = max(names.index(axis) for axis in position_names(names))
    if not any(names[last_axis + 1 :]):
        names[last_axis + 1 :] = name_columns(columns[last_axis + 1 :], first_number=last_axis + 2)
    fields: Fields = {}
    for number, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        fields[unused_name(name or f"column_{number}", fields)] = column
    return fields


def _name_degrees(names: list[str]) -> bool:
    """Whether the coordinates are a longitude and a latitude. If a height is named too, the three become x, y and z."""
    plain = [plain_name(name) for name in names]
    found = [next((at for at, name in enumerate(plain) if name in words), None) for words in _DEGREES]
    if position_names(names) or None in found[:2]:
        return False
    if None not in found:
        for at, axis in zip(found, "xyz", strict=True):
            names[at or 0] = axis
    return True


def _read_sideways(lines: list[str], layout: Layout) -> PointCloud:
    """A few long lines: one holds every x, the next every y..."""
    try:
        lines = [line.replace(layout.style.decimal, ".") for line in lines]
        table = np.loadtxt(lines, delimiter=layout.delimiter, comments=None, ndmin=2)
    except ValueError:
        raise PointmendError("has a few long lines, but they are not equally long rows of numbers") from None
    return matrix_to_cloud(table)


def _read_table(path: Path, layout: Layout) -> PointCloud:
    parser, count = RowParser(layout), 0
    pieces: list[list[np.ndarray]] = [[] for _ in layout.kinds]
    with _open(path) as file:
        lines = islice(file, layout.first_row, None)
        while batch := list(islice(lines, LINES_AT_ONCE)):
            check_decoded("".join(line for line in batch if not line.isascii() and not COMMENT.match(line)))
            for parts, column in zip(pieces, parser.parse(batch), strict=True):
                parts.append(column)
            count += len(pieces[0][-1])
            check_size(count, 8 * len(pieces))
    check_complete(count, parser.claimed or 0)
    if not count:
        raise PointmendError("holds no points")
    names, columns = [], []
    for name, kind in zip(layout.names or [""] * len(pieces), layout.kinds, strict=True):
        if (finished := _finish_column(np.concatenate(pieces.pop(0)), kind, layout.style)) is not None:
            names.append(name)
            columns.append(finished)
    geographic = {"geographic": True} if _name_degrees(names) else {}
    return to_cloud(_name_fields(names, columns), metadata=geographic)


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def read(path: Path, given: Columns | None = None) -> PointCloud:
    """Read a table with a point in each row."""
    with _open(path) as file:
        head = file.readlines(_HEAD_BYTES)
        head += islice(file, MOST_COLUMNS + 1)
        if colmap.is_text(path, head):
            return colmap.read_text(chain(head, file), head)
    check_decoded(
        "".join(line for line in head[-2:-1] if not COMMENT.match(line))
    )  # in case it is why no numbers are found
    layout = find_layout(head[:_HEAD_LINES])
    if given and given.names and not position_names(layout.names or ()):
        if given.width != len(layout.kinds.rstrip("t")) and given.width != len(layout.kinds):
            raise PointmendError(f"has {len(layout.kinds)} values in a row, but --columns names {given.width}")
        layout = replace(layout, names=given.names + [""] * (len(layout.kinds) - given.width))
    body = head[layout.first_row :]
    if layout.names is None and len(layout.kinds) > MOST_COLUMNS >= len(body) and "t" not in layout.kinds:
        return _read_sideways(body, layout)
    if len(layout.kinds) > _MOST_NAMED_COLUMNS:
        raise PointmendError(f"has {len(layout.kinds):,} columns; the limit is {_MOST_NAMED_COLUMNS:,}")
    check_size(layout.claimed or 0)
    if path.stat().st_size > 6 * MOST_POINTS:
        _check_line_count(path, layout)
    try:
        return _read_table(path, layout)
    except NotANumberError:
        if not layout.names or not (axes := position_names(layout.names)):
            raise
    # A named column may mix numbers and words, as survey codes do. Only the coordinates must be numbers.
    kinds = "".join("f" if name in axes else "t" for name in layout.names)
    return _read_table(path, replace(layout, kinds=kinds))


def _check_line_count(path: Path, layout: Layout) -> None:
    """Refuse too many rows without parsing them; some leeway is left for lines that are not points."""
    lines = -layout.first_row
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            characters = np.frombuffer(block, np.uint8)
            ends = np.flatnonzero(characters == ord("\n"))
            lines += int((np.diff(ends, prepend=-6) > 5).sum())
            if lines > MOST_POINTS + _HEAD_LINES:
                raise PointmendError(f"has more rows than the limit of {MOST_POINTS:,} points")
