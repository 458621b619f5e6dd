"""Opening what comes with a frame: images, arrays and small texts."""

import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pointmend.errors import PointmendError
from pointmend.io.limits import MOST_POINTS
from pointmend.io.notes import printable

IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".bmp", ".jpg", ".jpeg", ".webp")
MOST_TEXT = 32 << 20  # bytes


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


@contextmanager
def naming(source: Any) -> Iterator[None]:
    """Begin the block's errors with the file's name, if the source is a file."""
    name = f"{source}: " if is_path(source) else ""
    try:
        yield
    except PointmendError as error:
        raise PointmendError(printable(f"{name}{error}")) from None
    except FileNotFoundError:
        raise PointmendError(printable(f"{name}no such file")) from None
    except OSError as error:
        raise PointmendError(printable(f"{name}cannot be read: {error.strerror or error}")) from None


def read_text(path: Path) -> str:
    if path.stat().st_size > MOST_TEXT:
        raise PointmendError(f"is larger than the limit of {MOST_TEXT >> 20} MB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise PointmendError("is not UTF-8 text") from None


def parse_json(text: str) -> Any:
    """The document, with its keys in lower case."""
    try:
        return json.loads(text, object_hook=lambda fields: {key.strip().lower(): v for key, v in fields.items()})
    except (ValueError, RecursionError) as error:
        raise PointmendError(f"is not valid JSON: {error}") from None


def as_array(source: Any, mode: str | None = None) -> np.ndarray:
    """The numbers of an array, a tensor, an NPY file or an image, which Pillow first converts to `mode` if given."""
    if is_path(source):
        path = Path(source)
        source = _mapped(path) if path.suffix.lower() == ".npy" else _decoded(path, mode)
    try:
        array = np.asarray(source.detach().cpu() if hasattr(source, "detach") else source)
    except (TypeError, ValueError):
        raise PointmendError("expected an array of numbers, but its parts differ in size") from None
    if array.dtype.kind not in "biuf":
        raise PointmendError(f"expected an array of numbers, not of {array.dtype}")
    return array


def check_pixels(height: int, width: int) -> None:
    if height * width > MOST_POINTS:
        raise PointmendError(f"has {width:,}×{height:,} pixels, more than the limit of {MOST_POINTS:,}")


def _mapped(path: Path) -> np.ndarray:
    """Mapped and not read, so that an array of the wrong size is refused at once."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, SyntaxError):
        raise PointmendError("is not an NPY file of numbers, or is truncated") from None


def _decoded(path: Path, mode: str | None) -> np.ndarray:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            with Image.open(file, formats=["PNG", "TIFF", "PPM", "BMP", "JPEG", "WEBP"]) as image:
                check_pixels(image.height, image.width)
                if image.format == "JPEG" and mode is None:
                    raise PointmendError("is a JPEG picture, whose 8-bit lossy values are neither depths nor labels")
                return np.asarray(image.convert(mode) if mode else image)
        except PointmendError:
            raise
        except Image.DecompressionBombError:
            raise PointmendError(f"has more pixels than the limit of {MOST_POINTS:,}") from None
        except (OSError, ValueError, SyntaxError):
            raise PointmendError("is truncated, damaged or not an image") from None
