"""A GLB file's default morph weights and skins place its vertices."""

import json
import struct

import numpy as np
import pytest

from pointmend import PointmendError

CORNERS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], "f4")
UP = np.tile(np.float32([0, 0, 1]), (3, 1))
QUARTER_ABOUT_X = [0.5**0.5, 0, 0, 0.5**0.5]


def glb(nodes, roots, attributes=None, targets=(), mesh=None, skin=None):
    """One triangle. Each array in the description becomes an accessor."""
    data, views, accessors = bytearray(), [], []

    def store(values):
        views.append({"buffer": 0, "byteOffset": len(data), "byteLength": values.nbytes})
        kind = {"componentType": {"f": 5126, "B": 5121}[values.dtype.char], "count": len(values)}
        kind |= {"type": {3: "VEC3", 4: "VEC4", 16: "MAT4"}[values.shape[1]], "normalized": values.max().item() == 255}
        accessors.append({"bufferView": len(views) - 1, **kind})
        data.extend(values.tobytes())
        return len(accessors) - 1

    primitive = {"attributes": {"POSITION": CORNERS, "NORMAL": UP, **(attributes or {})}, "targets": targets}
    scene = {"scenes": [{"nodes": roots}], "nodes": nodes, "meshes": [{"primitives": [primitive], **(mesh or {})}]}
    scene = json.loads(json.dumps(scene | {"skins": [skin]}, default=store))
    text = json.dumps(scene | {"buffers": [{"byteLength": len(data)}], "bufferViews": views, "accessors": accessors})
    text = text.encode() + b" " * (-len(text) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(data), len(text), b"JSON")
    return header + text + struct.pack("<I4s", len(data), b"BIN\0") + data


@pytest.mark.parametrize(
    ("mesh", "node", "grown", "raised"),
    [({}, {}, 0, 0), ({"weights": [0.5, 2]}, {}, 0.5, 2), ({"weights": [0.5, 2]}, {"weights": [1, 0]}, 1, 0)],
)
def test_morph_weights_are_the_nodes_or_else_the_meshes(mesh, node, grown, raised, read_bytes):
    targets = [{"POSITION": CORNERS}, {"POSITION": UP, "NORMAL": UP[:, ::-1].copy()}]
    cloud = read_bytes("a.glb", glb([{"mesh": 0, "scale": [3, 3, 3], **node}], [0], targets=targets, mesh=mesh))
    np.testing.assert_allclose(cloud.positions, 3 * ((1 + grown) * CORNERS + raised * UP))
    np.testing.assert_allclose(cloud.attributes["normal"][0], np.array([raised, 0, 1]) / np.hypot(raised, 1), atol=1e-6)


def skinned(roots=(0, 1), **root):
    """The first corner follows the root, the last a joint that is bent, and the middle one both."""
    nodes = [
        {"mesh": 0, "skin": 0, "translation": [100, 0, 0]},
        {"translation": [0, 0, 10], "children": [2], **root},
        {"translation": [0, 0.5, 0], "rotation": QUARTER_ABOUT_X},
    ]
    unbind = np.float32([np.eye(4), np.eye(4)])
    unbind[1, 3, 1] = -0.5  # column by column
    attributes = {
        "JOINTS_0": np.uint8([[0, 0, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0]]),
        "WEIGHTS_0": np.uint8([[255, 0, 0, 0], [51, 0, 0, 0], [0, 255, 0, 0]]),
        "JOINTS_1": np.uint8([[0, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]),
        "WEIGHTS_1": np.float32([[0, 0, 0, 0], [0.8, 0, 0, 0], [0, 0, 0, 0]]),
    }
    return glb(nodes, roots, attributes, skin={"joints": [1, 2], "inverseBindMatrices": unbind.reshape(2, 16)})


@pytest.mark.parametrize("mirror", [1, -1])
def test_joints_place_a_skin_and_its_own_node_does_not(mirror, read_bytes):
    cloud = read_bytes("a.glb", skinned(scale=[mirror, 1, 1]))
    np.testing.assert_allclose(cloud.positions, [[0, 0, 10], [mirror, 0.4, 9.6], [0, 0.5, 10.5]], atol=1e-6)
    np.testing.assert_allclose(cloud.attributes["normal"][[0, 2]], [[0, 0, 1], [0, -1, 0]], atol=1e-6)
    assert cloud.faces.tolist() == [[0, 1, 2][::mirror]]


def test_joints_outside_the_scene_are_refused(read_bytes):
    with pytest.raises(PointmendError, match="a skin has joints that are not in its scene"):
        read_bytes("a.glb", skinned(roots=[0]))
