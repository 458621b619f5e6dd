"""Writing binary glTF. trimesh would store linear colours in 8 bits, which merges the dark shades."""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.colors import color_of, eight_bit, to_linear
from pointmend.io.columns import unit_normals
from pointmend.io.gltf.asset import COMPONENTS, OWN_ATTRIBUTES, POINTS, TRIANGLES, WIDTHS
from pointmend.io.precision import float32_error

_MOST_ERROR = 1e-6  # of the size; beyond it the mesh is stored about its centre
_VERTEX_BUFFER, _INDEX_BUFFER = 34962, 34963


def _vertex_arrays(cloud: PointCloud, centre: np.ndarray) -> dict[str, np.ndarray]:
    """(N, K) float32 by glTF's names. Even `origin` is one, as every value must start at a multiple of four bytes."""
    arrays = {"POSITION": cloud.positions - centre}
    if (normals := unit_normals(cloud)) is not None:
        arrays["NORMAL"] = normals
    if (color := color_of(cloud)) is not None:
        arrays["COLOR_0"] = to_linear(eight_bit(color) / 255)
    for name, key in OWN_ATTRIBUTES.items():
        values = cloud.attributes.get(name)
        if values is not None and values.ndim == 1 and values.dtype.kind in "iuf":
            arrays[key] = np.nan_to_num(values)[:, None]
    return {key: values.astype("<f4", order="C") for key, values in arrays.items()}


def _describe(arrays: list[np.ndarray]) -> dict[str, Any]:
    """A view and an accessor for each (N, K) array, when they are stored end to end. The first holds the positions."""
    components = {np.dtype(dtype): code for code, dtype in COMPONENTS.items()}
    types = {width: name for name, width in WIDTHS.items()}
    views: list[dict[str, Any]] = []
    accessors: list[dict[str, Any]] = []
    at = 0
    for index, values in enumerate(arrays):
        target = _VERTEX_BUFFER if values.dtype.kind == "f" else _INDEX_BUFFER
        views.append({"buffer": 0, "byteOffset": at, "byteLength": values.nbytes, "target": target})
        kind = {"componentType": components[values.dtype], "type": types[values.shape[1]]}
        accessors.append({"bufferView": index, "count": len(values), **kind})
        at += values.nbytes
    accessors[0] |= {"min": arrays[0].min(axis=0).tolist(), "max": arrays[0].max(axis=0).tolist()}
    return {"buffers": [{"byteLength": at}], "bufferViews": views, "accessors": accessors}


def write(cloud: PointCloud, path: Path) -> None:
    """Write one mesh, or points. Vertices are float32, so a far-off object is placed by its node's translation."""
    centre = np.zeros(3)
    if float32_error(cloud.positions) > _MOST_ERROR:
        centre = (cloud.positions.min(axis=0) + cloud.positions.max(axis=0)) / 2
    vertices = _vertex_arrays(cloud, centre)
    if not np.isfinite(vertices["POSITION"]).all():
        raise PointmendError("GLB cannot hold coordinates that are NaN, infinite or beyond float32")
    arrays = list(vertices.values())
    primitive = {"attributes": {key: index for index, key in enumerate(vertices)}, "mode": POINTS}
    if cloud.faces is not None and len(cloud.faces):
        primitive |= {"indices": len(arrays), "mode": TRIANGLES}
        arrays.append(cloud.faces.astype("<u4", order="C").reshape(-1, 1))
    description = {
        "asset": {"version": "2.0", "generator": "pointmend"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, "translation": centre.tolist()} if centre.any() else {"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        **_describe(arrays),
    }
    text = json.dumps(description, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    size = sum(values.nbytes for values in arrays)
    with path.open("wb") as file:
        file.write(struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + size, len(text), b"JSON") + text)
        file.write(struct.pack("<I4s", size, b"BIN\0"))
        file.writelines(values.data for values in arrays)
