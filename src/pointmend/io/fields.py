"""From a file's named fields to a cloud: the many spellings of position, colour and normal become one."""

import re
from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from pointmend.cloud import PointCloud, has_meaning
from pointmend.errors import PointmendError
from pointmend.io.colors import as_color, eight_bit, splat_color
from pointmend.io.notes import check_decoded

Fields = dict[str, np.ndarray]
EXACT_COLOR = "color_exact"

_POSITIONS = [
    *([f"{stem}{axis}" for axis in "xyz"] for stem in ("", "pos", "position", "point", "coord", "cartesian", "p")),
    *([f"{axis}{stem}" for axis in "xyz"] for stem in ("pos", "coord", "coordinate", "m", "mm")),
    ["points0", "points1", "points2"],
    *(
        [east, north, up]
        for east, north in (("easting", "northing"), ("east", "north"), ("e", "n"), ("x", "y"))
        for up in ("z", "elevation", "elev", "height", "h", "altitude")
    ),
]
_NORMALS = [[f"{stem}{axis}" for axis in "xyz"] for stem in ("n", "normal", "norm")]
_COLORS = [
    *([f"{stem}{channel}" for channel in ("red", "green", "blue")] for stem in ("", "diffuse", "color")),
    ["r", "g", "b"],
    ["rf", "gf", "bf"],
]
_UNIT = re.compile(r"\s*(\([^()]*\)|\[[^][\d]*\])$")
_COMPONENT = re.compile(r"(.+)\[0\]")


def plain_name(name: str) -> str:
    """A name without its case, punctuation and unit: 'Normal_X (m)' gives 'normalx'."""
    return re.sub(r"[\W_]", "", _UNIT.sub("", name[:200]).lower())


def unused_name(name: str, taken: Container[str]) -> str:
    """`name`, or `name_2`, `name_3`... if it is taken."""
    result, number = name, 1
    while result in taken:
        number += 1
        result = f"{name}_{number}"
    return result


def _find(names: Iterable[str], spellings: list[list[str]]) -> list[str]:
    names = list(names)
    known = {plain_name(name): name for name in reversed(names)}
    for spelling in spellings:
        if all(word in known for word in spelling):
            return [word if word in names else known[word] for word in spelling]
    return []


def position_names(names: Iterable[str]) -> list[str]:
    """The three of `names` that hold x, y and z, or none."""
    return _find(names, _POSITIONS)


def _scalars(fields: Fields) -> list[str]:
    return [name for name, values in fields.items() if values.ndim == 1 and values.dtype.kind in "iuf"]


def native(values: np.ndarray) -> np.ndarray:
    """A writable copy in this machine's byte order, which keeps no file buffer alive."""
    return values.astype(values.dtype.newbyteorder("=") if not values.dtype.isnative else values.dtype, order="C")


def narrow(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Parsed numbers in the type that a header declares, unless they do not fit an integer type."""
    narrowed = values.astype(dtype)
    return narrowed if dtype.kind == "f" or np.array_equal(narrowed, values) else values


def stack_scans(scans: list[Fields], blanks: dict[str, int] | None = None) -> Fields:
    """Tables one below the other, which are emptied. Where one lacks a field, it is as in `blanks`, or zero."""
    counts = [len(next(iter(scan.values()))) for scan in scans]
    examples = {name: (values.shape[1:], values.dtype) for scan in scans for name, values in scan.items()}
    fields = {}
    for name, (shape, dtype) in examples.items():
        blank = np.full(shape, (blanks or {}).get(name, 0), dtype)
        parts = zip(scans, counts, strict=True)
        fields[name] = np.concatenate([scan.pop(name, np.broadcast_to(blank, (rows, *shape))) for scan, rows in parts])
    return fields


def join_scans(scans: list[Fields]) -> Fields:
    """All scans in one table, with each point's scan as `scan_index` if there are several."""
    if len(scans) == 1:
        return scans[0]
    index = np.repeat(np.arange(len(scans), dtype=np.int32), [len(scan["x"]) for scan in scans])
    fields = stack_scans(scans)
    return fields | {unused_name("scan_index", fields): index}


def _join_components(fields: Fields) -> None:
    """Make `name[0]`, `name[1]`... one field again."""
    for first in list(fields):
        if (match := _COMPONENT.fullmatch(first)) and match[1] not in fields:
            parts: list[str] = []
            while (part := f"{match[1]}[{len(parts)}]") in fields and fields[part].shape == fields[first].shape:
                parts.append(part)
            if len({fields[part].dtype.kind in "iuf" for part in parts}) == 1:
                fields[match[1]] = np.stack([fields.pop(part) for part in parts], axis=1)


def _name_scalars(fields: Fields) -> None:
    """Give `intensity`, `origin` and `confidence` their usual names, and move aside what only shares a name."""
    for name in ("intensity", "origin", "confidence"):
        if name not in fields and (found := _find(_scalars(fields), [[name], [f"scalar{name}"]])):
            fields[name] = fields.pop(found[0])
        if name in fields and not has_meaning(name, fields[name]):
            fields[unused_name(f"source_{name}", fields)] = fields.pop(name)
    if "origin" in fields:
        fields["origin"] = fields["origin"].astype(np.uint8)


def _take_triple(fields: Fields, name: str, spellings: list[list[str]]) -> tuple[np.ndarray | None, list[str]]:
    """The (N, 3) numbers that stand for `name`, and the fields they come from."""
    if name in fields and fields[name].shape[1:] == (3,) and fields[name].dtype.kind in "iuf":
        return fields[name], [name]
    parts = _find(_scalars(fields), spellings)
    return (np.stack([fields[part] for part in parts], axis=1) if parts else None), parts


def to_cloud(
    fields: Fields,
    positions: np.ndarray | None = None,
    *,
    faces: np.ndarray | None = None,
    metadata: dict[str, Any] | None = None,
) -> PointCloud:
    """Build a cloud from named fields, which hold the coordinates too unless `positions` is given."""
    fields = dict(fields)
    check_decoded("".join(fields))
    if positions is None:
        axes = position_names(_scalars(fields))
        if not axes:
            raise PointmendError(f"has no x, y and z among its fields ({', '.join(list(fields)[:12])[:200]})")
        positions = np.empty((len(fields[axes[0]]), 3))
        for axis, name in enumerate(axes):
            positions[:, axis] = fields.pop(name)
    _join_components(fields)

    attributes: Fields = {}
    for name, spellings in (("color", _COLORS), ("normal", _NORMALS)):
        values, parts = _take_triple(fields, name, spellings)
        if values is not None and name == "color":
            values = as_color(values)
        elif values is not None and values.dtype.kind != "f":
            values = values.astype(np.float32)
        if values is not None:
            attributes[name] = native(values)
            for part in parts:
                del fields[part]
        if name in fields:
            fields[unused_name(f"source_{name}", fields)] = fields.pop(name)
    exact = fields.get(EXACT_COLOR)
    # Another program may have changed the 8-bit colours since; then they are the ones that count.
    if exact is not None and exact.dtype == np.uint16 and np.array_equal(eight_bit(exact), attributes.get("color", ())):
        attributes["color"] = native(fields.pop(EXACT_COLOR))
    if "color" not in attributes and (harmonics := _find(_scalars(fields), [["fdc0", "fdc1", "fdc2"]])):
        attributes["color"] = splat_color(np.stack([fields[name] for name in harmonics], axis=1))
    _name_scalars(fields)
    attributes.update((name, native(values)) for name, values in fields.items())
    return PointCloud(positions, attributes, faces=faces, metadata=metadata or {})
