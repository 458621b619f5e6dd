"""The body of a PLY file: rows of scalars and lists, in binary or as text."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pointmend.errors import PointmendError
from pointmend.io.fields import narrow
from pointmend.io.limits import check_complete
from pointmend.io.polygons import run_positions
from pointmend.io.rows import batches, read_columns, with_decimal_points


class Property(NamedTuple):
    """A scalar, or a list when it has a `size_type`."""

    dtype: np.dtype
    size_type: np.dtype | None = None


class Lists(NamedTuple):
    """One list per row, stored end to end."""

    sizes: np.ndarray
    values: np.ndarray


@dataclass
class Element:
    """A table that the header declares."""

    name: str
    count: int
    properties: dict[str, Property] = field(default_factory=dict)

    @property
    def things(self) -> str:
        return "points" if self.name == "vertex" else f"{self.name[:30]!r} rows"


Table = dict[str, np.ndarray | Lists]


def _gather(body: bytes, offsets: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The values that start at any byte offsets."""
    if not len(offsets):
        return np.empty(0, dtype)
    return np.ndarray(len(body) - dtype.itemsize + 1, dtype, body, strides=(1,))[offsets]


def _walk(body: bytes, start: int, element: Element, rows: int) -> tuple[np.ndarray, int]:
    """The (rows, lists) sizes of the lists in the first rows, and where those rows end."""
    steps, gap = [], 0
    for dtype, size_type in element.properties.values():
        if size_type is None:
            gap += dtype.itemsize
        else:
            code = size_type.str[0].replace("|", "<") + "BH I   Q"[size_type.itemsize - 1]
            steps.append((gap, struct.Struct(code).unpack_from, size_type.itemsize, dtype.itemsize))
            gap = 0
    sizes, at = [], start
    for row in range(rows):
        for before, unpack, size_bytes, item_bytes in steps:
            if at + before + size_bytes > len(body):
                check_complete(row, element.count, element.things)
            (size,) = unpack(body, at + before)
            sizes.append(size)
            at += before + size_bytes + size * item_bytes
        at += gap
        if at > len(body):
            check_complete(row, element.count, element.things)
    return np.array(sizes, np.int64).reshape(rows, len(steps)), at


def _read_even(body: bytes, start: int, element: Element) -> tuple[Table, int] | None:
    """Read rows as one block if every row's lists are as long as the first row's."""
    first_sizes, first_end = _walk(body, start, element, 1)
    stride = first_end - start
    if not first_sizes.size:
        check_complete((len(body) - start) // stride, element.count, element.things)
    if start + stride * element.count > len(body):
        return None
    table: Table = {}
    at, expected = start, iter(first_sizes[0].tolist())
    for name, (dtype, size_type) in element.properties.items():
        if size_type is None:
            table[name] = np.ndarray(element.count, dtype, body, at, (stride,))
            at += dtype.itemsize
            continue
        size, sizes = next(expected), np.ndarray(element.count, size_type, body, at, (stride,))
        if (sizes != size).any():
            return None
        at += size_type.itemsize
        table[name] = Lists(sizes, np.ndarray((element.count, size), dtype, body, at, (stride, dtype.itemsize)).ravel())
        at += size * dtype.itemsize
    return table, start + stride * element.count


def read_binary(body: bytes, start: int, element: Element) -> tuple[Table, int]:
    """The element that begins at byte `start`, and where it ends."""
    if even := _read_even(body, start, element):
        return even
    all_sizes, end = _walk(body, start, element, element.count)
    list_sizes = iter(all_sizes.T)
    sizes_of = {name: next(list_sizes) for name, kind in element.properties.items() if kind.size_type is not None}
    widths = {
        name: dtype.itemsize if size_type is None else size_type.itemsize + sizes_of[name] * dtype.itemsize
        for name, (dtype, size_type) in element.properties.items()
    }
    row_bytes = np.asarray(sum(widths.values()))
    at = start + np.cumsum(row_bytes) - row_bytes
    table: Table = {}
    for name, (dtype, size_type) in element.properties.items():
        if size_type is None:
            table[name] = _gather(body, at, dtype)
        else:
            sizes = sizes_of[name]
            offsets = np.repeat(at + size_type.itemsize, sizes) + run_positions(sizes) * dtype.itemsize
            table[name] = Lists(sizes, _gather(body, offsets, dtype))
        at = at + widths[name]
    return table, end


def _parse_lists(batch: list[str], element: Element) -> Table:
    """Rows of text with lists in them, all advanced one property at a time."""
    rows = [line.split() for line in with_decimal_points(batch)]
    fault = PointmendError(f"has {element.things} that do not match the properties in its header")
    try:
        numbers = np.array([word for row in rows for word in row], np.float64)
    except ValueError:
        raise fault from None
    ends = np.cumsum([len(row) for row in rows])
    at = np.concatenate([[0], ends[:-1]])
    table: Table = {}
    for name, kind in element.properties.items():
        if (at >= ends).any():
            raise fault
        table[name] = first = numbers[at]
        at = at + 1
        if kind.size_type is not None:
            if not ((first >= 0) & (first <= ends - at)).all():
                raise fault
            sizes = first.astype(np.int64)
            table[name] = Lists(sizes, numbers[np.repeat(at, sizes) + run_positions(sizes)])
            at = at + sizes
    return table


def read_text(lines: Iterable[str], element: Element) -> Table:
    """The next element of an ASCII body. Coordinates stay float64 whatever the header says."""
    table: Table = {}
    if all(kind.size_type is None for kind in element.properties.values()) and element.name == "vertex":
        columns = read_columns(lines, element.count, [kind.dtype for kind in element.properties.values()])
        table.update(zip(element.properties, columns, strict=True))
    else:
        parts = [_parse_lists(batch, element) for batch in batches(lines, element.count, element.things)]
        for name, kind in element.properties.items():
            pieces = [part[name] for part in parts]
            scalar = kind.size_type is None
            table[name] = np.concatenate(pieces) if scalar else Lists(*map(np.concatenate, zip(*pieces, strict=True)))
    for name, values in table.items():
        if not isinstance(values, Lists) and name.lower() not in ("x", "y", "z"):
            table[name] = narrow(values, element.properties[name].dtype)
    return table
