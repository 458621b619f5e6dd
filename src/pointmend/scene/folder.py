"""The folder that a restored frame is written to: a file for each object, `scene.glb` and `objects.json`."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pointmend import io
from pointmend.atomic import atomic_path
from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.gltf.writer import write_nodes

SCENE, LISTING = "scene.glb", "objects.json"
LISTED = ("points", "volume", "units", "box", "ground", "invented", "error")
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
        if points and suffix in (".stl", ".3mf"):
            raise PointmendError(f"{suffix[1:].upper()} holds only triangles; for --points use a --format such as ply")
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
            with atomic_path(self.path / SCENE) as draft:
                write_nodes(written, draft)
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
