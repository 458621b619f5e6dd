"""Where a glTF scene puts its vertices: by its nodes, its default morph weights and its skins, without animation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pointmend.errors import PointmendError
from pointmend.io.gltf.asset import POINTS, TRIANGLE_FAN, TRIANGLE_STRIP, TRIANGLES, Asset, Json


@dataclass(frozen=True)
class Part:
    """A primitive as one node shows it."""

    asset: Asset
    primitive: Json
    weights: Sequence[float]  # of its morph targets
    transform: np.ndarray  # (4, 4)
    joints: np.ndarray | None  # (J, 4, 4), if it has a skin

    def has(self, name: str) -> bool:
        return name in self.primitive["attributes"]

    def attribute(self, name: str) -> np.ndarray:
        """(N, K) values, with the morph targets added."""
        values = self.asset.array(self.primitive["attributes"][name])
        for weight, target in zip(self.weights, self.primitive.get("targets", ()), strict=False):
            if weight and name in target:
                values = values + np.float64(weight) * self.asset.array(target[name])
        return values

    def transforms(self) -> np.ndarray:
        """To the scene's frame: (1, 3, 4), or (N, 3, 4) for a skin, whose joints take the place of its node."""
        if self.joints is None or not self.has("JOINTS_0"):
            return self.transform[None, :3]
        count = len(self.attribute("JOINTS_0"))
        blend, total = np.zeros((count, 3, 4)), np.zeros((count, 1, 1))
        for name in self.primitive["attributes"]:
            if name.startswith("JOINTS_"):
                shares = self.attribute(name.replace("JOINTS", "WEIGHTS")).T[..., None, None]
                for joint, share in zip(self.attribute(name).T, shares, strict=True):
                    blend += share * self.joints[np.where(share.ravel() > 0, joint, 0), :3]
                    total += share
        return np.where(total > 0, blend / total, self.transform[:3])


def _local_transform(node: Json) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], np.float64).reshape(4, 4).T
    transform = np.diag(np.array([*node.get("scale", (1, 1, 1)), 1], np.float64))
    if "rotation" in node:
        from scipy.spatial.transform import Rotation

        transform[:3, :3] = Rotation.from_quat(node["rotation"]).as_matrix() @ transform[:3, :3]
    transform[:3, 3] = node.get("translation", 0)
    return transform


def _node_transforms(description: Json) -> dict[int, np.ndarray]:
    """The (4, 4) transform of each node of the default scene, depth first."""
    scene = description.get("scenes", [{}])[description.get("scene", 0)]
    waiting, transforms = [(index, np.eye(4)) for index in reversed(scene.get("nodes", ()))], {}
    while waiting:
        index, outer = waiting.pop()
        if index in transforms:
            raise PointmendError("is damaged: its nodes do not form a tree")
        node = description["nodes"][index]
        transforms[index] = outer @ _local_transform(node)
        waiting += [(child, transforms[index]) for child in reversed(node.get("children", ()))]
    return transforms


def _joint_transforms(asset: Asset, skin: Json, nodes: dict[int, np.ndarray]) -> np.ndarray:
    if not set(skin["joints"]) <= set(nodes):
        raise PointmendError("is damaged: a skin has joints that are not in its scene")
    joints = np.stack([nodes[index] for index in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return joints
    return joints @ asset.array(skin["inverseBindMatrices"])[: len(joints)].reshape(joints.shape).swapaxes(1, 2)


def parts(asset: Asset) -> Iterator[Part]:
    """The default scene's points and surfaces. Lines are left out."""
    description, nodes = asset.description, _node_transforms(asset.description)
    for index, transform in nodes.items():
        if "mesh" not in (node := description["nodes"][index]):
            continue
        mesh = description["meshes"][node["mesh"]]
        joints = _joint_transforms(asset, description["skins"][node["skin"]], nodes) if "skin" in node else None
        for primitive in mesh["primitives"]:
            if primitive.get("mode", TRIANGLES) in (POINTS, TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN):
                yield Part(asset, primitive, node.get("weights", mesh.get("weights", ())), transform, joints)
