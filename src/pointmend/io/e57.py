"""E57, through libE57Format's own buffers: pye57's `read_scan` drops normals and refuses 16-bit colours."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError, import_extra
from pointmend.io.colors import as_color
from pointmend.io.fields import Fields, join_scans, to_cloud, unused_name
from pointmend.io.geographic import wkt_is_geographic
from pointmend.io.limits import check_complete, check_size

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_NORMAL = ("normalX", "normalY", "normalZ")
_COLOR = ("colorRed", "colorGreen", "colorBlue")
_ROWS_AT_ONCE = 1 << 18
_SURVEY_SHIFT = 1e4  # metres


def _field_types(library: Any, points: Any) -> dict[str, np.dtype]:
    """The smallest type that holds each numeric field."""
    prototype = library.StructureNode(points.prototype())
    types: dict[str, np.dtype] = {}
    for index in range(prototype.childCount()):
        name = prototype.get(index).elementName()
        node = prototype[name]
        if isinstance(node, library.IntegerNode):
            limits = [np.iinfo(code) for code in ("u1", "i1", "u2", "i2", "i4", "u4", "i8")]
            types[name] = next(
                kind.dtype for kind in limits if kind.min <= node.minimum() and node.maximum() <= kind.max
            )
        elif isinstance(node, library.FloatNode | library.ScaledIntegerNode):
            single = isinstance(node, library.FloatNode) and node.precision() == library.E57_SINGLE
            types[name] = np.dtype(np.float32 if single else np.float64)
    return types


def _read_fields(library: Any, image: Any, points: Any) -> Fields:
    types, count = _field_types(library, points), points.childCount()
    check_size(count, sum(dtype.itemsize for dtype in types.values()))
    batches = {name: np.empty(min(count, _ROWS_AT_ONCE), "q" if types[name].kind in "iu" else "d") for name in types}
    buffers = library.VectorSourceDestBuffer()
    for name, batch in batches.items():
        buffers.append(library.SourceDestBuffer(image, name, batch, len(batch), True, True))
    pieces: dict[str, list[np.ndarray]] = {name: [] for name in types}
    reader, found = points.reader(buffers), 0
    try:
        while filled := reader.read():
            found += filled
            for name, batch in batches.items():
                pieces[name].append(batch[:filled].astype(types[name]))
    finally:
        reader.close()
    check_complete(found, count)
    fields: Fields = {}
    for name in types:
        fields[unused_name(name.rpartition(":")[2], fields)] = np.concatenate(pieces.pop(name))
    return fields


def _take_positions(fields: Fields) -> np.ndarray:
    """Cartesian coordinates, NaN where the scanner marked a return as invalid."""
    if all(name in fields for name in _CARTESIAN):
        positions = np.stack([fields.pop(name) for name in _CARTESIAN], axis=1, dtype=np.float64)
        invalid = fields.pop("cartesianInvalidState", None)
    elif all(name in fields for name in _SPHERICAL):
        distance, azimuth, elevation = (fields.pop(name).astype(np.float64) for name in _SPHERICAL)
        level = distance * np.cos(elevation)
        positions = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), distance * np.sin(elevation)], axis=1)
        invalid = fields.pop("sphericalInvalidState", None)
    else:
        raise PointmendError("has a scan with neither Cartesian nor spherical coordinates")
    if invalid is not None:
        positions[invalid != 0] = np.nan
    return positions


def _pose_part(scan: Any, part: str, components: str) -> np.ndarray | None:
    if not (scan.isDefined("pose") and scan["pose"].isDefined(part)):
        return None
    return np.array([scan["pose"][part][component].value() for component in components], np.float64)


def _scale_colors(scan: Any, fields: Fields) -> None:
    """Stretch a scan's colours from its `colorLimits` to 16 bits, so that scans of different depths can be joined."""
    if not all(name in fields for name in _COLOR):
        return
    color = np.nan_to_num(np.stack([fields[name] for name in _COLOR], axis=1))
    paths = [f"colorLimits/{name}{end}" for end in ("Minimum", "Maximum") for name in _COLOR]
    low, high = np.reshape([_number(scan[path]) if scan.isDefined(path) else np.nan for path in paths], (2, 3))
    # Writers declare limits that they do not keep to, or 16 bits for 8-bit values. Then the values must tell.
    if (low < high).all() and (color <= high).all() and not (high.min() >= 65535 and color.max() <= 255):
        steps = 255 if high.max() <= 255 else 65535
        color = np.rint(((color - low) / (high - low)).clip(0, 1) * steps).astype(np.uint16) * np.uint16(65535 // steps)
    elif (usual := as_color(color)) is not None:
        color = usual * np.uint16(257 if usual.dtype == np.uint8 else 1)
    fields.update(zip(_COLOR, color.T, strict=True))


def _number(node: Any) -> float:
    return float(node.scaledValue() if hasattr(node, "scaledValue") else node.value())


def _read_scan(library: Any, image: Any, scan: Any) -> Fields:
    """One scan's fields, with its pose applied to the coordinates and normals."""
    fields = _read_fields(library, image, scan["points"])
    positions = _take_positions(fields)
    _scale_colors(scan, fields)
    quaternion = _pose_part(scan, "rotation", "xyzw")
    if quaternion is not None and quaternion[:3].any():
        from scipy.spatial.transform import Rotation

        rotation = Rotation.from_quat(quaternion).as_matrix()
        positions = positions @ rotation.T
        if all(name in fields for name in _NORMAL):
            normals = np.stack([fields[name] for name in _NORMAL])
            fields.update(zip(_NORMAL, (rotation @ normals).astype(np.result_type(normals, np.float32)), strict=True))
    if (translation := _pose_part(scan, "translation", "xyz")) is not None:
        positions += translation
    return dict(zip("xyz", positions.T, strict=True)) | fields


def _sensor(scan: Any, fields: Fields) -> tuple[float, ...] | None:
    """Where the scanner stood: the origin of a posed scan.

    Exporters give a merged cloud the identity for a pose, or a shift that keeps survey coordinates small. So a pose
    without a turn counts only if the scan has a scanner's rows and columns, or if the shift is too short for that.
    """
    translation, quaternion = _pose_part(scan, "translation", "xyz"), _pose_part(scan, "rotation", "xyzw")
    if translation is None:
        return None
    turned = quaternion is not None and quaternion[:3].any()
    shifted = 0 < np.linalg.norm(translation) < _SURVEY_SHIFT
    return tuple(translation.tolist()) if turned or shifted or "rowIndex" in fields else None


def read(path: Path) -> PointCloud:
    """Read all scans into the file's common frame."""
    library = import_extra("pye57", "e57", "reading E57").libe57
    with path.open("rb") as file:
        header = file.read(24)
    if not header.startswith(b"ASTM-E57"):
        raise PointmendError("is not an E57 file: it does not start with 'ASTM-E57'")
    check_complete(path.stat().st_size, int.from_bytes(header[16:], "little"), "bytes")
    try:
        image = library.ImageFile(os.fsencode(path), "r")
        try:
            root = image.root()
            scans = [root["data3D"][index] for index in range(len(root["data3D"]))] if root.isDefined("data3D") else []
            scans = [scan for scan in scans if scan["points"].childCount()]
            check_size(sum(scan["points"].childCount() for scan in scans))
            tables = [_read_scan(library, image, scan) for scan in scans]
            sensor = _sensor(scans[0], tables[0]) if len(scans) == 1 else None
            system = root["coordinateMetadata"].value() if root.isDefined("coordinateMetadata") else ""
        finally:
            image.close()
    except PointmendError:
        raise
    except (library.E57Exception, AttributeError, TypeError, ValueError) as error:
        raise PointmendError(f"is damaged: {str(error).strip().partition(chr(10))[0][:150]}") from None
    if not tables:
        raise PointmendError("holds no points")
    fields = join_scans(tables)
    if all(name in fields and not (fields[name] % 257).any() for name in _COLOR):
        fields.update((name, (fields[name] // 257).astype(np.uint8)) for name in _COLOR)
    metadata = {"sensor": sensor} | ({"geographic": True} if wkt_is_geographic(system) else {"units": "m"})
    return to_cloud(fields, metadata={key: value for key, value in metadata.items() if value})
