"""Binary glTF, through trimesh: every mesh of the scene where its nodes place it."""

import json
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import trimesh

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.fields import Fields, to_cloud
from pointmend.io.limits import check_complete, check_size
from pointmend.io.polygons import check_faces

# For these trimesh would give zeros, or leave copies out, and raise nothing.
_UNREADABLE = {
    "KHR_draco_mesh_compression",
    "EXT_meshopt_compression",
    "KHR_meshopt_compression",
    "EXT_mesh_gpu_instancing",
}


def _check_description(file: BinaryIO, size: int) -> None:
    start = file.read(20)
    if len(start) < 20 or not start.startswith(b"glTF"):
        raise PointmendError("is not a GLB file: it does not start with a 'glTF' header")
    total, length = struct.unpack_from("<II", start, 8)
    check_complete(size, max(total, length), "bytes")
    description = json.loads(file.read(length))
    if extensions := _UNREADABLE.intersection(description.get("extensionsUsed", ())):
        raise PointmendError(f"uses {min(extensions)}, which cannot be read: export it without")
    if any("uri" in buffer and not buffer["uri"].startswith("data:") for buffer in description.get("buffers", ())):
        raise PointmendError("keeps its geometry in other files, which are not opened")
    accessors = description.get("accessors", [])
    check_complete(size, max((accessor["count"] for accessor in accessors), default=0), "values")
    points = 0
    for node in description.get("nodes", ()):
        for primitive in description["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
            accessor = accessors[primitive["attributes"]["POSITION"]]
            if "bufferView" not in accessor or "sparse" in accessor or accessor.get("normalized"):
                raise PointmendError("has sparse or quantised positions, which cannot be read: export it without")
            points += accessor["count"]
    check_size(points)


def _placed(geometry: Any, transform: np.ndarray) -> Fields:
    """The positions, colours and normals that the file gives one mesh, in the scene's frame."""
    linear = transform[:3, :3]
    fields = {"positions": np.asarray(geometry.vertices, np.float64) @ linear.T + transform[:3, 3]}
    colors = geometry.visual.vertex_colors if geometry.visual.kind == "vertex" else ()
    if len(colors) == len(geometry.vertices):
        fields["color"], fields["alpha"] = np.asarray(colors)[:, :3], np.asarray(colors)[:, 3]
    if "vertex_normals" in geometry._cache:  # the public property makes up normals where the file has none
        normals = np.asarray(geometry.vertex_normals) @ np.linalg.pinv(linear)
        fields["normal"] = np.nan_to_num(normals / np.linalg.norm(normals, axis=1, keepdims=True)).astype(np.float32)
    return fields


def _flatten(scene: Any) -> PointCloud:
    parts, faces, count = [], [np.empty((0, 3), np.int64)], 0
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        geometry = scene.geometry[name]
        if isinstance(geometry, trimesh.Trimesh | trimesh.PointCloud) and len(geometry.vertices):
            parts.append(_placed(geometry, transform))
            triangles = np.asarray(getattr(geometry, "faces", ()), np.int64).reshape(-1, 3)
            check_faces(triangles, len(geometry.vertices))
            faces.append(count + (triangles[:, ::-1] if np.linalg.det(transform) < 0 else triangles))
            count += len(geometry.vertices)
    if not parts:
        raise PointmendError("holds no points")
    examples = {name: values for part in parts for name, values in part.items()}
    fields = {}
    for name, example in examples.items():
        blanks = (np.zeros((len(part["positions"]), *example.shape[1:]), example.dtype) for part in parts)
        fields[name] = np.concatenate([part.get(name, blank) for part, blank in zip(parts, blanks, strict=True)])
    positions = fields.pop("positions")
    return to_cloud(fields, positions, faces=np.concatenate(faces))


def read(path: Path) -> PointCloud:
    """Read the default scene. Materials and textures are not opened."""
    with path.open("rb") as file:
        try:
            _check_description(file, path.stat().st_size)
            file.seek(0)
            return _flatten(trimesh.load(file, file_type="glb", force="scene", process=False, skip_materials=True))
        except (PointmendError, MemoryError):
            raise
        except Exception as error:  # trimesh raises whatever a wrong value in the description leads to
            raise PointmendError(f"is damaged: {type(error).__name__}: {str(error)[:150]}") from None
