"""What a LAS file's coordinate system says its numbers are: degrees, or lengths in some unit."""

import math
import re
from typing import Any

import numpy as np

from pointmend.io.geographic import wkt_is_geographic
from pointmend.io.notes import note
from pointmend.io.units import MICROMETRES, NAMES, factor

_WKT, _GEO_KEYS = 2112, 34735
_MODEL_KEY, _GEOGRAPHIC_KEY, _PROJECTED_KEY, _UNIT_KEY, _HEIGHT_UNIT_KEY = 1024, 2048, 3072, 3076, 4099
_UNIT_CODES = {9001: "m", 9002: "ft", 9003: "ft", 1025: "mm", 1033: "cm"}  # the US survey foot is 2 ppm longer
_UTM_CODES = (range(32601, 32661), range(32701, 32761), range(25828, 25839), range(26901, 26924))
_WKT_UNIT = re.compile(r'\b(?:LENGTH)?UNIT\s*[\[(]\s*"([^"]{0,99})"\s*,\s*(\d+\.?\d*(?:E[-+]?\d+)?)')
_WKT_HEIGHTS = re.compile(r"\bVERT(?:_|ICAL)?CR?S\s*[\[(]")


def _last_unit(wkt: str) -> str | None:
    """The unit of a system's axes, which follows those of its datum and its projection's parameters."""
    if not (found := _WKT_UNIT.findall(wkt)):
        return None
    name, metres = found[-1]
    if re.search("FOOT|FEET", name):  # some writers give it a length of 1
        return "ft"
    return next((unit for unit in MICROMETRES if math.isclose(factor(unit, "m"), float(metres), rel_tol=1e-4)), None)


def _keys_are_geographic(keys: dict[int, int]) -> bool:
    if _PROJECTED_KEY in keys and keys[_PROJECTED_KEY] not in (0, 32767):  # undefined, and defined by the user
        return False
    return keys[_MODEL_KEY] == 2 if _MODEL_KEY in keys else _GEOGRAPHIC_KEY in keys and _PROJECTED_KEY not in keys


def system_metadata(records: dict[int, bytes]) -> dict[str, Any]:
    """`geographic` or `units`, from the `LASF_Projection` records by their ids: WKT, or else GeoTIFF keys."""
    if wkt := records.get(_WKT, b"").decode("ascii", "ignore").strip("\0 '").upper():
        geographic = wkt_is_geographic(wkt)
        plan, *heights = _WKT_HEIGHTS.split(wkt.partition("TARGETCRS")[0], maxsplit=1)
        unit, height_unit = _last_unit(plan), _last_unit("".join(heights))
    else:
        directory = records.get(_GEO_KEYS, b"")
        rows = np.frombuffer(directory, "<u2", len(directory) // 8 * 4).reshape(-1, 4)[1:]  # key, place, count, value
        keys = dict(rows[:, ::3].tolist())
        geographic = _keys_are_geographic(keys)
        unit, height_unit = (_UNIT_CODES.get(keys.get(key, 0)) for key in (_UNIT_KEY, _HEIGHT_UNIT_KEY))
        if _UNIT_KEY not in keys and any(keys.get(_PROJECTED_KEY) in codes for codes in _UTM_CODES):
            unit = "m"
    if geographic:
        return {"geographic": True}
    if unit and height_unit and height_unit != unit:
        note(f"its x and y are in {NAMES[unit]} and its z in {NAMES[height_unit]}, so shapes and volumes are distorted")
        return {}
    return {"units": unit} if unit else {}
