"""An image's pixels as they are stored, which is how depths, colours and masks are registered to each other."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageFile

from pointmend.errors import PointmendError
from pointmend.io.limits import MOST_POINTS
from pointmend.io.textures import rgb_pixels

IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".bmp", ".jpg", ".jpeg", ".webp")
_SIDEWAYS = (5, 6, 7, 8)
_TURN_BACK = {  # by EXIF orientation, from the picture as it is shown to the one that is stored
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def check_pixels(height: int, width: int) -> None:
    if height * width > MOST_POINTS:
        raise PointmendError(f"has {width:,}×{height:,} pixels, more than the limit of {MOST_POINTS:,}")


def read_image(path: Path, color: bool = False) -> np.ndarray:
    """The stored numbers, or with `color` the (H, W, 3) uint8 colours that they stand for."""
    with _decoding():
        if (values := _deep_tiff(path)) is not None:
            return values
        with _opened(path) as image:
            if color:
                return rgb_pixels(_unturned(image))
            if image.format == "JPEG":
                raise PointmendError("is a JPEG picture, whose 8-bit lossy values are neither depths nor labels")
            if image.format == "PPM" and image.mode in ("L", "I"):
                return _pgm_values(image)
            return np.asarray(_unturned(image))


def is_sideways(path: Path) -> bool:
    """Whether an image that `read_image` reads has an orientation tag with which viewers swap its width and height."""
    with _decoding():
        if _is_tiff(path):
            with tifffile.TiffFile(path) as file:
                return file.pages.first.tags.valueof(ExifTags.Base.Orientation) in _SIDEWAYS
        with _opened(path) as image:
            return image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS


@contextmanager
def _decoding() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except Image.DecompressionBombError:
            raise PointmendError(f"has more pixels than the limit of {MOST_POINTS:,}") from None
        except Exception as error:  # each decoder fails in ways of its own
            if isinstance(error, PointmendError | MemoryError) or getattr(error, "filename", None):
                raise
            raise PointmendError("is truncated, damaged or not an image") from None


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    with path.open("rb") as file, Image.open(file, formats=["PNG", "TIFF", "PPM", "BMP", "JPEG", "WEBP"]) as image:
        check_pixels(image.height, image.width)
        yield image


def _unturned(image: Image.Image) -> Image.Image:
    """Pillow applies the orientation of a TIFF as it loads, and of no other format."""
    tag = image.getexif().get(ExifTags.Base.Orientation) if image.format == "TIFF" else None
    return image.transpose(_TURN_BACK[tag]) if tag in _TURN_BACK else image


def _pgm_values(image: ImageFile.ImageFile) -> np.ndarray:
    """Pillow stretches a PGM from its maximum to the full range, unless it is told that they are the same."""
    raw, dtype = ("L", np.uint8) if image.mode == "L" else ("I;16B", np.uint16)
    [tile] = image.tile
    if tile.codec_name == "ppm_plain":
        image.tile = [tile._replace(args=(image.mode, np.iinfo(dtype).max))]
    else:
        image.tile = [tile._replace(codec_name="raw", args=raw)]
    return np.asarray(image).astype(dtype)


def _is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) in (b"II", b"MM")


def _deep_tiff(path: Path) -> np.ndarray | None:
    """The values of a TIFF with one channel of floats or of integers beyond uint16, unless they are left to Pillow.

    Pillow has no float16 or float64, and swaps the bytes of compressed big-endian files other than uint16. tifffile
    lacks LZW and the predictor for floats.
    """
    if not _is_tiff(path):
        return None
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        if page.bitspersample not in (16, 32, 64) or page.ndim != 2 or page.dtype == np.uint16:
            return None
        check_pixels(*page.shape)
        if page.compression in tifffile.TIFF.DECOMPRESSORS and page.predictor != tifffile.PREDICTOR.FLOATINGPOINT:
            return page.asarray()
        if file.byteorder == ">" or page.dtype in (np.float16, np.float64):
            raise PointmendError(f"holds {page.dtype} in a compression that cannot be read; save it uncompressed")
    return None
