"""Longitude and latitude are angles, and geometry that takes them for lengths is nonsense."""

import re

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError

_ADVICE = "reproject it first to a system in metres, such as its UTM zone"
_SAMPLE = 1 << 16
_THINNEST = 2e-3  # width over height; in degrees and metres that is a site 200 times wider than it is high
_WIDEST = 0.1  # degrees


def wkt_is_geographic(text: str) -> bool:
    """Whether a coordinate system in WKT 1 or 2 is in angles. A projected one holds its geographic base inside."""
    first = re.search(r"\b(PROJ(?:ECTED)?|GEOG(?:RAPHIC)?|GEOD(?:ETIC)?|GEOC)CR?S\s*[\[(]", text.upper())
    if first is None:
        return False
    return first[1].startswith("GEOG") or (first[1].startswith("GEOD") and "[ELLIPSOIDAL" in text.upper())


def check_lengths(cloud: PointCloud) -> list[str]:
    """Refuse a cloud whose file declares degrees, and return a warning if its numbers only look like them."""
    points = cloud.positions[:: len(cloud) // _SAMPLE + 1]
    points = points[np.isfinite(points).all(axis=1) & points.any(axis=1)]  # zeros are failed returns
    if not len(points):
        return []
    low, middle, high = np.quantile(points, [0.05, 0.5, 0.95], axis=0)
    latitude, longitude = np.sort(np.abs(middle[:2]))
    if latitude > 90 or longitude > 360:  # whatever the file declares
        return []
    if cloud.metadata.get("geographic"):
        raise PointmendError(f"its coordinates are geographic (longitude and latitude in degrees); {_ADVICE}")
    width, height = (high - low)[:2].max(), (high - low)[2]
    if 0 < width < min(_THINNEST * height, _WIDEST, longitude / 100):
        return [f"x and y look geographic (longitude and latitude in degrees); if they are, {_ADVICE}"]
    return []
