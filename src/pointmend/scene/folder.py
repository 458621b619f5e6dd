"""The folder that a restored frame is written to: a file for each object, `scene.glb` and `objects.json`."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pointmend import io
from pointmend.atomic import atomic_path
from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.colors import color_of, eight_bit, to_linear
from pointmend.io.precision import float32_error

SCENE, LISTING = "scene.glb", "objects.json"
LISTED = ("points", "volume", "box", "ground", "invented", "error")
LONGEST_NAME = 60


@dataclass(frozen=True)
class Folder:
    path: Path
    suffix: str
    inputs: Sequence[Path]  # which are never overwritten

    @classmethod
    def checked(cls, path: Path, kind: str, points: bool, inputs: Sequence[Path]) -> "Folder":
        """Refuse what could not be written, before any work is spent on it."""
        suffix = "." + kind.strip().lower().removeprefix(".")
        if suffix not in io.WRITE_SUFFIXES:
            raise PointmendError(f"the format is one of {', '.join(s[1:] for s in io.WRITE_SUFFIXES)}, not {kind!r}")
        if points and suffix == ".stl":
            raise PointmendError("STL holds only triangles; for --points use another --format, such as ply")
        if path.suffix.lower() in io.WRITE_SUFFIXES and not path.is_dir():
            raise PointmendError(f"{path}: the output is a folder, with a file for each object; --format is their type")
        io.check_writable(path / SCENE)
        folder = cls(path, suffix, inputs)
        folder.protect([path / SCENE, path / LISTING])
        return folder

    def protect(self, targets: Sequence[Path]) -> None:
        for target in filter(os.path.exists, targets):
            if target.is_dir():
                raise PointmendError(f"{target}: cannot be written: it is a folder")
            if any(source.exists() and target.samefile(source) for source in self.inputs):
                raise PointmendError(f"{target}: is an input and would be overwritten; choose another output")

    def write(self, objects: list[PointCloud]) -> list[dict[str, Any]]:
        """Write everything, the listing last, and return that."""
        names = _names([cloud.metadata["id"] for cloud in objects])
        self.protect([self.path / (name + self.suffix) for name in names])
        listing, written = [], {}
        for name, cloud in zip(names, objects, strict=True):
            report = cloud.metadata["report"]
            row, notes = {"id": report["id"]}, list(report["warnings"])
            if "error" not in report:
                row["file"], written[name] = name + self.suffix, cloud
                holds_faces = self.suffix in (".ply", *io.MESH_SUFFIXES)
                notes += io.save(cloud if holds_faces else cloud[:], self.path / row["file"])
            listing.append(row | {key: report[key] for key in LISTED if key in report} | {"warnings": notes})
        if written:
            _write_scene(written, self.path / SCENE)
        with atomic_path(self.path / LISTING) as draft:
            draft.write_text(json.dumps(listing, indent=1) + "\n", encoding="utf-8")
        return listing


def _names(ids: list[int | str]) -> list[str]:
    """File names that stay in the folder whatever the ids hold, and that differ even if letter case is ignored."""
    names: dict[str, str] = {}
    for label in ids:
        name = stem = "object_" + re.sub(r"[^A-Za-z0-9_-]+", "_", str(label))[:LONGEST_NAME]
        number = 1
        while name.lower() in names:
            number += 1
            name = f"{stem}-{number}"
        names[name.lower()] = name
    return list(names.values())


def _write_scene(objects: dict[str, PointCloud], path: Path) -> None:
    """A node for each object. Vertices are float32, so a far-off object is placed by its node's translation."""
    import trimesh

    scene = trimesh.Scene()
    for name, cloud in objects.items():
        place, colors = np.eye(4), color_of(cloud)
        if float32_error(cloud.positions) > 1e-5:
            place[:3, 3] = cloud.positions.mean(axis=0)
        if colors is not None:
            colors = np.rint(255 * to_linear(eight_bit(colors) / 255)).astype(np.uint8)
        points = cloud.positions - place[:3, 3]
        geometry = (
            trimesh.PointCloud(points, colors)
            if cloud.faces is None
            else trimesh.Trimesh(points, cloud.faces, vertex_colors=colors, process=False)
        )
        scene.add_geometry(geometry, node_name=name, geom_name=name, transform=place)
    with atomic_path(path) as draft:
        draft.write_bytes(trimesh.exchange.gltf.export_glb(scene))
