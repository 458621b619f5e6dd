"""Reading binary glTF: every mesh of the scene where its nodes place it.

trimesh skips triangle fans, and rounds linear colours to 8 bits, which merges the dark shades.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.colors import to_bytes, to_linear, to_srgb
from pointmend.io.fields import Fields, stack_scans, to_cloud
from pointmend.io.gltf.asset import OWN_ATTRIBUTES, POINTS, TRIANGLE_FAN, TRIANGLE_STRIP, TRIANGLES, Asset
from pointmend.io.limits import check_size
from pointmend.io.notes import note
from pointmend.io.polygons import check_faces, fan_triangles, strip_triangles
from pointmend.io.textures import REPEAT, corner_colors, vertex_means

Json = dict[str, Any]


def _local_transform(node: Json) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], np.float64).reshape(4, 4).T
    transform = np.diag(np.array([*node.get("scale", (1, 1, 1)), 1], np.float64))
    if "rotation" in node:
        from scipy.spatial.transform import Rotation

        transform[:3, :3] = Rotation.from_quat(node["rotation"]).as_matrix() @ transform[:3, :3]
    transform[:3, 3] = node.get("translation", 0)
    return transform


def _primitives(description: Json) -> Iterator[tuple[Json, np.ndarray]]:
    """The default scene's points and surfaces, each with its (4, 4) transform. Lines are left out."""
    scene = description.get("scenes", [{}])[description.get("scene", 0)]
    waiting, seen = [(index, np.eye(4)) for index in reversed(scene.get("nodes", ()))], set()
    while waiting:
        index, outer = waiting.pop()
        if index in seen:
            raise PointmendError("is damaged: its nodes do not form a tree")
        seen.add(index)
        node = description["nodes"][index]
        transform = outer @ _local_transform(node)
        waiting += [(child, transform) for child in reversed(node.get("children", ()))]
        for primitive in description["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
            if primitive.get("mode", TRIANGLES) in (POINTS, TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN):
                yield primitive, transform


def _triangles(asset: Asset, primitive: Json, count: int) -> np.ndarray:
    mode = primitive.get("mode", TRIANGLES)
    if mode == POINTS:
        return np.empty((0, 3), np.int64)
    corners = asset.array(primitive["indices"])[:, 0].astype(np.int64) if "indices" in primitive else np.arange(count)
    check_faces(corners, count)
    if mode == TRIANGLES:
        return corners.reshape(-1, 3)
    return (fan_triangles if mode == TRIANGLE_FAN else strip_triangles)(np.array([len(corners)]), corners)


def _base_color(asset: Asset, primitive: Json) -> tuple[np.ndarray, Json | None]:
    """The linear (3,) colour of a primitive's material, and its texture."""
    material = asset.description["materials"][primitive["material"]] if "material" in primitive else {}
    if older := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        return np.array(older.get("diffuseFactor", (1, 1, 1))[:3], np.float64), older.get("diffuseTexture")
    usual = material.get("pbrMetallicRoughness", {})
    return np.array(usual.get("baseColorFactor", (1, 1, 1))[:3], np.float64), usual.get("baseColorTexture")


def _texture_colors(asset: Asset, primitive: Json, reference: Json, triangles: np.ndarray) -> np.ndarray | None:
    """The linear (N, 3) colours that a texture gives the vertices."""
    texture = asset.description["textures"][reference["index"]]
    source = texture.get("source", texture.get("extensions", {}).get("EXT_texture_webp", {}).get("source"))
    change = reference.get("extensions", {}).get("KHR_texture_transform", {})
    coordinates = primitive["attributes"].get(f"TEXCOORD_{change.get('texCoord', reference.get('texCoord', 0))}")
    if source is None or coordinates is None:
        note("a texture is compressed for GPUs or has no coordinates, so its colours are missing")
        return None
    if (image := asset.image(source)) is None:
        return None
    cos, sin = np.cos(change.get("rotation", 0)), np.sin(change.get("rotation", 0))
    uv = asset.array(coordinates) * change.get("scale", 1) @ [[cos, -sin], [sin, cos]] + change.get("offset", 0)
    sampler = asset.description["samplers"][texture["sampler"]] if "sampler" in texture else {}
    faces = triangles if len(triangles) else np.arange(len(uv))[:, None]
    colors = corner_colors(image, uv[faces], (sampler.get("wrapS", REPEAT), sampler.get("wrapT", REPEAT)))
    return to_linear(vertex_means(faces, colors, len(uv)))


def _vertices(asset: Asset, primitive: Json, transform: np.ndarray) -> tuple[Fields, np.ndarray, bool]:
    """A primitive's fields and triangles in the scene's frame, and whether it has colours that may vary."""
    given, linear = primitive["attributes"], transform[:3, :3]
    fields = {"positions": asset.array(given["POSITION"]) @ linear.T + transform[:3, 3]}
    count = len(fields["positions"])
    triangles = _triangles(asset, primitive, count)
    color, texture = _base_color(asset, primitive)
    sampled = _texture_colors(asset, primitive, texture, triangles) if texture else None
    if sampled is not None:
        color = color * sampled
    if "COLOR_0" in given:
        own = asset.array(given["COLOR_0"])
        own = own if own.dtype.kind == "f" else own / np.iinfo(own.dtype).max
        color = color * own[:, :3]
        fields["alpha"] = to_bytes(own[:, 3] if own.shape[1] == 4 else np.ones(count))
    fields["color"] = np.broadcast_to(to_bytes(to_srgb(color)), (count, 3))
    if "NORMAL" in given:
        normals = asset.array(given["NORMAL"]) @ np.linalg.pinv(linear)
        fields["normal"] = np.nan_to_num(normals / np.linalg.norm(normals, axis=1, keepdims=True)).astype(np.float32)
    fields.update((name, asset.array(given[key])[:, 0]) for name, key in OWN_ATTRIBUTES.items() if key in given)
    if any(len(values) != count for values in fields.values()):
        raise PointmendError("is damaged: the attributes of a mesh differ in length")
    mirrored = np.linalg.det(linear) < 0
    return fields, triangles[:, ::-1] if mirrored else triangles, sampled is not None or "COLOR_0" in given


def _flatten(asset: Asset) -> PointCloud:
    placed, accessors = list(_primitives(asset.description)), asset.description.get("accessors", [])
    if not placed:
        raise PointmendError("holds no points")
    check_size(sum(accessors[primitive["attributes"]["POSITION"]]["count"] for primitive, _ in placed))
    parts, triangles, colored = zip(*(_vertices(asset, *primitive) for primitive in placed), strict=True)
    starts = np.cumsum([0, *(len(part["positions"]) for part in parts)])
    faces = np.concatenate([start + own for start, own in zip(starts, triangles, strict=False)])
    fields = stack_scans(list(parts), {"alpha": 255, "confidence": 1})
    if not any(colored):
        del fields["color"]
    positions = fields.pop("positions")
    return to_cloud(fields, positions, faces=faces)


def read(path: Path) -> PointCloud:
    """Read the default scene. A vertex's colour is the product of its own, its texel and its material's, in sRGB."""
    try:
        return _flatten(Asset(path))
    except PointmendError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise PointmendError(f"is damaged: {type(error).__name__}: {str(error)[:150]}") from None
