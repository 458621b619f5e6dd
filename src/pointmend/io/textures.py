"""From a mesh's texture to colours at its vertices."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from pointmend.errors import PointmendError
from pointmend.io.colors import eight_bit
from pointmend.io.notes import note

REPEAT, CLAMP, MIRROR = 10497, 33071, 33648  # OpenGL's numbers, which glTF uses
_INSET = 1e-3


def file_beside(mesh: Path, name: str) -> Path | None:
    """The file that a mesh names, if it is in the mesh's folder or below: a mesh may come from a stranger."""
    try:
        path = (mesh.parent / name.replace("\\", "/")).resolve()
        return path if path.is_relative_to(mesh.parent.resolve()) and path.is_file() else None
    except (OSError, ValueError, RuntimeError):  # a name that no file can have, or a loop of links
        return None


def rgb_pixels(image: Image.Image) -> np.ndarray:
    """(H, W, 3) uint8. Pillow's own conversion cuts grey of more than 8 bits off at 255."""
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        return eight_bit(np.asarray(image))[..., None].repeat(3, axis=2)
    if image.mode in ("I", "F"):
        raise PointmendError("holds signed or 32-bit numbers, which are not colours; save it with 8 or 16 bits")
    return np.asarray(image.convert("RGB"))


def open_texture(source: Path | BinaryIO | None, name: str) -> np.ndarray | None:
    """An image as (H, W, 3) uint8, or None after a note that says why not."""
    if source is None:
        note(f"its texture {name[:80]!r} is not in its folder, so those colours are missing")
        return None
    try:
        with Image.open(source, formats=["PNG", "JPEG", "WEBP", "BMP", "TIFF", "TGA"]) as image:
            pixels = rgb_pixels(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        note(f"its texture {name[:80]!r} cannot be decoded, so those colours are missing")
        return None
    note("its texture is sampled into vertex colours; the texture itself is not carried over")
    return pixels


def corner_colors(image: np.ndarray, uv: np.ndarray, wrap: tuple[int, int] = (REPEAT, REPEAT)) -> np.ndarray:
    """The (F, K, 3) texels in 0 to 1 at faces' (F, K, 2) texture coordinates, which start at the image's top left."""
    # Look just inside each face: a corner at 1 would wrap to 0, and one on a chart's border might fall outside it.
    uv = np.nan_to_num(uv + _INSET * (uv.mean(axis=1, keepdims=True) - uv), posinf=0, neginf=0)
    texels = []
    for along, side, mode in zip(np.moveaxis(uv, -1, 0), image.shape[1::-1], wrap, strict=True):
        inside = along if mode == CLAMP else 1 - np.abs(along % 2 - 1) if mode == MIRROR else along % 1
        texels.append((inside * side).clip(0, side - 1).astype(np.intp))
    return image[texels[1], texels[0]] / 255


def vertex_means(faces: np.ndarray, colors: np.ndarray, count: int) -> np.ndarray:
    """The (count, 3) means of the (F, K, 3) colours at the corners of (F, K) faces; white for an unused vertex."""
    uses = np.bincount(faces.ravel(), minlength=count)[:, None]
    sums = [np.bincount(faces.ravel(), channel, count) for channel in colors.reshape(-1, 3).T]
    return np.where(uses > 0, np.stack(sums, axis=1) / np.maximum(uses, 1), 1.0)
