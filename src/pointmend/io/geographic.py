"""Longitude and latitude are angles, and geometry that takes them for lengths is nonsense."""

import re

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.notes import doubt
from pointmend.io.units import unit_of

_ADVICE = "reproject it first to a system in metres, such as its UTM zone"
_DECLARED = f"its coordinates are geographic (longitude and latitude in degrees); {_ADVICE}"
_UNDECLARED = (
    f"x and y look geographic (longitude and latitude in degrees); if they are, {_ADVICE};"
    " if they are lengths, give their unit with --units"
)
_SAMPLE = 1024
_THINNEST = 2e-3  # width over height; in degrees and metres that is a site 200 times wider than it is high
_NARROWEST, _WIDEST = 1e-9, 0.1  # degrees; a narrower cloud is a line with rounding errors
_USUAL_CODES = (4326, 4979, 4258, 4269)  # WGS 84 in two and three dimensions, ETRS89 and NAD83


def wkt_is_geographic(text: str) -> bool:
    """Whether a coordinate system in WKT 1 or 2 is in angles. A projected one holds its geographic base inside."""
    if code := re.fullmatch(r"\s*EPSG:+(\d{4})(\+\d+)?\s*", text.upper()):  # which some write in place of WKT
        return int(code[1]) in _USUAL_CODES
    first = re.search(r"\b(PROJ(?:ECTED)?|GEOG(?:RAPHIC)?|GEOD(?:ETIC)?|GEOC)CR?S\s*[\[(]", text.upper())
    if first is None:
        return False
    return first[1].startswith("GEOG") or (first[1].startswith("GEOD") and "[ELLIPSOIDAL" in text.upper())


def _could_be_degrees(cloud: PointCloud) -> np.ndarray | None:
    """The (3, 3) low end, middle and high end of each axis, unless x and y are too large to be angles."""
    points = cloud.positions[:: len(cloud) // _SAMPLE + 1]
    points = points[np.isfinite(points).all(axis=1) & points.any(axis=1)]  # zeros are failed returns
    if not len(points):
        return None
    spread = np.sort(points, axis=0)[[len(points) // 20, len(points) // 2, -1 - len(points) // 20]]
    latitude, longitude = np.sort(np.abs(spread[1, :2]))
    return spread if latitude <= 90 and longitude <= 360 else None


def _is_needle(spread: np.ndarray) -> bool:
    """Whether a cloud stands along z far from the origin, and is too thin to have a solid."""
    low, middle, high = spread
    width, height = (high - low)[:2].max(), (high - low)[2]
    return _NARROWEST < width < min(_THINNEST * height, _WIDEST, np.abs(middle[:2]).max() / 100)


def check_lengths(cloud: PointCloud) -> None:
    """Refuse a cloud of no known unit that can only be in degrees, or one that declares them and is not projected."""
    if (spread := _could_be_degrees(cloud)) is None:
        return
    if cloud.metadata.get("geographic"):
        raise PointmendError(_DECLARED)
    if unit_of(cloud) is None and _is_needle(spread):
        raise PointmendError(_UNDECLARED)


def doubt_degrees(cloud: PointCloud, vouched: bool) -> None:
    """Doubt a cloud that declares degrees, or that looks like them although no user has `vouched` for its unit."""
    if (spread := _could_be_degrees(cloud)) is None:
        return
    if cloud.metadata.get("geographic"):
        doubt(_DECLARED)
    elif not vouched and _is_needle(spread):
        cloud.metadata.pop("units", None)  # converters put degrees into formats that are meant for metres
        doubt(_UNDECLARED)
