"""The material libraries of OBJ files, as far as they colour a surface."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointmend.io.notes import note
from pointmend.io.textures import CLAMP, REPEAT, corner_colors, file_beside, open_texture, vertex_means

_OPTION = re.compile(r"-(\w+)((?:\s+(?:on|off|[-+]?\d*\.?\d+)(?=\s))+)\s+")


@dataclass
class Material:
    color: tuple[float, ...] = (1.0, 1.0, 1.0)  # Kd
    texture: str = ""  # what follows map_Kd: options, then a file's name


def _read_library(path: Path) -> dict[str, Material]:
    materials, current = {}, Material()
    for line in path.read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines():
        keyword, *words = line.split() or [""]
        if keyword == "newmtl":
            materials[" ".join(words)] = current = Material()
        elif keyword.lower() == "map_kd":
            current.texture = line.strip()[len(keyword) :].strip()
        elif keyword.lower() == "kd" and len(words) >= 3:
            with suppress(ValueError):  # it may be a spectrum
                current.color = tuple(map(float, words[:3]))
    return materials


def _sample(mesh: Path, folder: Path, statement: str, uv: np.ndarray) -> np.ndarray | None:
    """The (F, 3, 3) colours of a `map_Kd` statement in `folder` at the (F, 3, 2) texture coordinates."""
    options = {}
    while option := _OPTION.match(statement):
        options[option[1]], statement = option[2].split(), statement[option.end() :]
    name = statement.strip('"')
    if (image := open_texture(file_beside(mesh, str(folder / name)), name)) is None:
        return None
    scale, offset = (
        [float(word) for word in [*options.get(key, ()), usual, usual] if word not in ("on", "off")][:2]
        for key, usual in (("s", "1"), ("o", "0"))
    )
    wrap = CLAMP if options.get("clamp") == ["on"] else REPEAT
    return corner_colors(image, (uv * scale + offset) * (1, -1) + (0, 1), (wrap, wrap))  # OBJ's v points up


def vertex_colors(
    mesh: Path, libraries: list[str], parts: dict[str, np.ndarray], faces: np.ndarray, uv: np.ndarray, count: int
) -> np.ndarray | None:
    """The (count, 3) colours in 0 to 1 of a mesh, if any of its materials has a texture.

    Args:
        mesh: The OBJ file.
        libraries: What follows each `mtllib`.
        parts: The rows of `faces` that have each material.
        faces: (F, 3) triangles.
        uv: (F, 3, 2) texture coordinates, NaN where a face has none.
        count: The number of vertices.
    """
    materials: dict[str, tuple[Path, Material]] = {}
    for statement in libraries:
        for name in [statement] if file_beside(mesh, statement) else statement.split():  # one with spaces, or several
            if path := file_beside(mesh, name):
                materials |= {key: (path.parent, material) for key, material in _read_library(path).items()}
            else:
                note(f"its materials {statement[:80]!r} are not in its folder, so any texture's colours are missing")
    if list(parts) == [""] and len(materials) == 1:  # some scanners name their one material nowhere
        parts = dict.fromkeys(materials, parts[""])
    colors, textured = np.ones((len(faces), 3, 3), np.float32), False
    for name in parts.keys() & materials:
        (folder, material), rows = materials[name], parts[name]
        colors[rows] = material.color
        rows = rows[np.isfinite(uv[rows]).all(axis=(1, 2))]
        if material.texture and (sampled := _sample(mesh, folder, material.texture, uv[rows])) is not None:
            colors[rows], textured = sampled, True  # not times Kd, which exporters leave at a grey or black default
    return vertex_means(faces, colors, count) if textured else None
