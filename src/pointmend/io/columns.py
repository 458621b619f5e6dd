"""From a cloud to the columns that a writer stores."""

import re
from collections.abc import Mapping, Sequence
from typing import BinaryIO

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.io.colors import as_color, eight_bit
from pointmend.io.fields import EXACT_COLOR, Fields, unused_name
from pointmend.io.notes import note
from pointmend.io.precision import is_float32

TRIPLES = {"color": ("red", "green", "blue"), "normal": ("nx", "ny", "nz")}
_ROWS_AT_ONCE = 1 << 16


def position_columns(cloud: PointCloud) -> Fields:
    """x, y and z as float32, which every reader understands, if that changes no bit; otherwise as float64."""
    positions = cloud.positions.astype(np.float32) if is_float32(cloud.positions) else cloud.positions
    return dict(zip("xyz", positions.T, strict=True))


def numeric_attributes(cloud: PointCloud) -> Fields:
    """The attributes that a binary format can hold, each as (N,) or (N, K) of an ordinary type."""
    attributes = {}
    for name, values in cloud.attributes.items():
        if values.dtype.kind not in "biuf" or not values.size:
            note(f"attribute {name!r} is left out: only text formats hold what is not a number")
            continue
        if values.dtype.kind == "b":
            values = values.astype(np.uint8)
        elif values.dtype.kind == "f" and values.dtype.itemsize not in (4, 8):
            values = values.astype(np.float32 if values.dtype.itemsize < 4 else np.float64)
        attributes[name] = values.reshape(len(values), -1) if values.ndim > 2 else values
    return attributes


def with_byte_colors(attributes: Fields) -> Fields:
    """The attributes with 8-bit colours, the only kind that other programs show from PLY and PCD.

    16-bit colours are kept beside them as `color_exact`, which `read` prefers.
    """
    color = attributes.get("color")
    if color is None or color.shape[1:] != (3,) or (usual := as_color(color)) is None:
        return attributes
    exact = {EXACT_COLOR: usual} if usual.dtype == np.uint16 and EXACT_COLOR not in attributes else {}
    return attributes | {"color": eight_bit(usual), **exact}


def unit_normals(cloud: PointCloud) -> np.ndarray | None:
    """The (N, 3) float32 normals for a mesh format, if every vertex has one."""
    normals = cloud.attributes.get("normal")
    if normals is None or normals.shape[1:] != (3,) or normals.dtype.kind not in "iuf":
        return None
    with np.errstate(all="ignore"):  # a zero normal is none
        normals = (normals / np.linalg.norm(normals, axis=1, keepdims=True)).astype(np.float32)
    return normals if np.isfinite(normals).all() else None


def add_columns(columns: Fields, name: str, values: np.ndarray, triples: Mapping[str, Sequence[str]]) -> None:
    """Add an attribute as one column per component, named by `triples` or else `name[0]`, `name[1]`..."""
    if values.ndim == 1:
        columns[unused_name(name, columns)] = values
        return
    values = values.reshape(len(values), -1)
    named = name in triples and values.shape[1] == 3
    for index, column in enumerate(values.T):
        columns[unused_name(triples[name][index] if named else f"{name}[{index}]", columns)] = column


def header_word(name: str) -> str:
    """A name as one word of printable ASCII, for headers that are split at spaces."""
    return re.sub(r"[^!-~]", "_", name) or "field"


def write_records(file: BinaryIO, columns: Fields) -> None:
    """Write columns as packed little-endian rows."""
    record = np.dtype([("", values.dtype.newbyteorder("<"), values.shape[1:]) for values in columns.values()])
    count = len(next(iter(columns.values())))
    for start in range(0, count, _ROWS_AT_ONCE):
        rows = np.empty(min(_ROWS_AT_ONCE, count - start), record)
        for name, values in zip(record.names or (), columns.values(), strict=True):
            rows[name] = values[start : start + _ROWS_AT_ONCE]
        file.write(rows.data)
