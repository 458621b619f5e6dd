"""Colours between bit depths, and between sRGB, which clouds hold, and glTF's linear light."""

import numpy as np

from pointmend.cloud import PointCloud


def as_color(values: np.ndarray) -> np.ndarray | None:
    """Channels as uint8, or as uint16 where they need it; None if they cannot be colours."""
    if values.dtype.itemsize == 1:
        return values.view(np.uint8)
    if not values.size or not values.min() >= 0 or values.max() > 65535:
        return None
    if values.dtype.kind == "f":
        values = np.rint(values * 255 if values.max() <= 1 else values)
    return values.astype(np.uint8 if values.max() <= 255 else np.uint16, copy=False)


def color_of(cloud: PointCloud) -> np.ndarray | None:
    """A cloud's colours as (N, 3) uint8 or uint16, if it has any."""
    color = cloud.attributes.get("color")
    return None if color is None or color.shape[1:] != (3,) or color.dtype.kind not in "iuf" else as_color(color)


def eight_bit(color: np.ndarray) -> np.ndarray:
    """uint8 or uint16 channels as uint8. The high byte undoes both usual widenings, times 256 and times 257."""
    return color if color.dtype == np.uint8 else (color >> 8).astype(np.uint8)


def splat_color(harmonics: np.ndarray) -> np.ndarray:
    """Gaussian splats' (N, 3) uint8 colours from `f_dc`, their coefficients of the constant spherical harmonic."""
    return to_bytes(0.5 + harmonics / (2 * np.sqrt(np.pi)))


def to_linear(srgb: np.ndarray) -> np.ndarray:
    """Channels in 0 to 1, decoded as in IEC 61966-2-1."""
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    """The inverse of `to_linear`."""
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


def to_bytes(shares: np.ndarray) -> np.ndarray:
    """Channels in 0 to 1 as uint8."""
    return np.rint(255 * np.nan_to_num(shares).clip(0, 1)).astype(np.uint8)
