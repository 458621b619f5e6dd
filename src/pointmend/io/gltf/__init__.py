"""Reading binary glTF: every mesh of the scene in its default pose.

trimesh skips triangle fans, and rounds linear colours to 8 bits, which merges the dark shades.
"""

from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.colors import to_bytes, to_linear, to_srgb
from pointmend.io.fields import Fields, stack_scans, to_cloud
from pointmend.io.gltf.asset import OWN_ATTRIBUTES, OWN_UNITS, POINTS, TRIANGLE_FAN, TRIANGLES, Asset, Json
from pointmend.io.gltf.pose import Part, parts
from pointmend.io.limits import check_size
from pointmend.io.notes import note
from pointmend.io.polygons import check_faces, fan_triangles, strip_triangles
from pointmend.io.textures import REPEAT, corner_colors, vertex_means
from pointmend.io.units import MICROMETRES, factor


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


def _texture_colors(part: Part, reference: Json, triangles: np.ndarray) -> np.ndarray | None:
    """The linear (N, 3) colours that a texture gives the vertices."""
    asset = part.asset
    texture = asset.description["textures"][reference["index"]]
    source = texture.get("source", texture.get("extensions", {}).get("EXT_texture_webp", {}).get("source"))
    change = reference.get("extensions", {}).get("KHR_texture_transform", {})
    coordinates = f"TEXCOORD_{change.get('texCoord', reference.get('texCoord', 0))}"
    if source is None or not part.has(coordinates):
        note("a texture is compressed for GPUs or has no coordinates, so its colours are missing")
        return None
    if (image := asset.image(source)) is None:
        return None
    cos, sin = np.cos(change.get("rotation", 0)), np.sin(change.get("rotation", 0))
    uv = part.attribute(coordinates) * change.get("scale", 1) @ [[cos, -sin], [sin, cos]] + change.get("offset", 0)
    sampler = asset.description["samplers"][texture["sampler"]] if "sampler" in texture else {}
    faces = triangles if len(triangles) else np.arange(len(uv))[:, None]
    colors = corner_colors(image, uv[faces], (sampler.get("wrapS", REPEAT), sampler.get("wrapT", REPEAT)))
    return to_linear(vertex_means(faces, colors, len(uv)))


def _normals(normals: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """Unit normals after (1, 3, 3) or (N, 3, 3) maps, by their cofactors: the inverse transpose but for a factor."""
    cofactors = np.cross(linear[:, [1, 2, 0]], linear[:, [2, 0, 1]])
    normals = _mapped(normals, np.where(np.linalg.det(linear)[:, None, None] < 0, -cofactors, cofactors))
    return np.nan_to_num(normals / np.linalg.norm(normals, axis=1, keepdims=True)).astype(np.float32)


def _mapped(vectors: np.ndarray, linear: np.ndarray) -> np.ndarray:
    return vectors @ linear[0].T if len(linear) == 1 else np.einsum("nij,nj->ni", linear, vectors)


def _vertices(part: Part) -> tuple[Fields, np.ndarray, bool]:
    """A primitive's fields and triangles in the scene's frame, and whether it has colours that may vary."""
    transforms = part.transforms()
    linear = transforms[..., :3]
    fields = {"positions": _mapped(part.attribute("POSITION"), linear) + transforms[..., 3]}
    count = len(fields["positions"])
    triangles = _triangles(part.asset, part.primitive, count)
    color, texture = _base_color(part.asset, part.primitive)
    sampled = _texture_colors(part, texture, triangles) if texture else None
    if sampled is not None:
        color = color * sampled
    if part.has("COLOR_0"):
        own = part.attribute("COLOR_0")
        own = own if own.dtype.kind == "f" else own / np.iinfo(own.dtype).max
        color = color * own[:, :3]
        fields["alpha"] = to_bytes(own[:, 3] if own.shape[1] == 4 else np.ones(count))
    fields["color"] = np.broadcast_to(to_bytes(to_srgb(color)), (count, 3))
    if part.has("NORMAL"):
        fields["normal"] = _normals(part.attribute("NORMAL"), linear)
    fields.update((name, part.attribute(key)[:, 0]) for name, key in OWN_ATTRIBUTES.items() if part.has(key))
    if any(len(values) != count for values in fields.values()):
        raise PointmendError("is damaged: the attributes of a mesh differ in length")
    mirrored = np.sign(np.linalg.det(linear)).sum() < 0
    return fields, triangles[:, ::-1] if mirrored else triangles, sampled is not None or part.has("COLOR_0")


def _take_unit(nodes: list[Json]) -> str:
    """Metres; or the unit from which we scaled every node to metres. That is undone, to give the same numbers back."""
    for unit in MICROMETRES:
        scale = factor(unit, "m")
        ours = {"scale": [scale] * 3, "extras": {OWN_UNITS: unit}, "children": None, "matrix": None}
        if nodes and all(node.get(key) == value for node in nodes for key, value in ours.items()):
            for node in nodes:
                node.update(scale=[1, 1, 1], translation=[value / scale for value in node.get("translation", [0] * 3)])
            return unit
    return "m"


def _flatten(asset: Asset) -> PointCloud:
    unit = _take_unit(asset.description.get("nodes", []))
    placed, accessors = list(parts(asset)), asset.description.get("accessors", [])
    if not placed:
        raise PointmendError("holds no points")
    check_size(sum(accessors[part.primitive["attributes"]["POSITION"]]["count"] for part in placed))
    tables, triangles, colored = zip(*map(_vertices, placed), strict=True)
    starts = np.cumsum([0, *(len(table["positions"]) for table in tables)])
    faces = np.concatenate([start + own for start, own in zip(starts, triangles, strict=False)])
    fields = stack_scans(list(tables), {"alpha": 255, "confidence": 1})
    if not any(colored):
        del fields["color"]
    positions = fields.pop("positions")
    return to_cloud(fields, positions, faces=faces, metadata={"units": unit})


def read(path: Path) -> PointCloud:
    """Read the default scene. A vertex's colour is the product of its own, its texel and its material's, in sRGB."""
    try:
        return _flatten(Asset(path))
    except PointmendError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise PointmendError(f"is damaged: {type(error).__name__}: {str(error)[:150]}") from None
