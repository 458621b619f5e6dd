"""The unit of a cloud's coordinates, which is `metadata["units"]` if it is known."""

from dataclasses import replace
from typing import Any

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError

MICROMETRES = {"m": 1_000_000, "cm": 10_000, "mm": 1000, "um": 1, "in": 25_400, "ft": 304_800}
NAMES = {"m": "metres", "cm": "centimetres", "mm": "millimetres", "um": "micrometres", "in": "inches", "ft": "feet"}


def check_unit(unit: Any) -> str | None:
    """The unit's symbol, or None for one that is unknown."""
    if unit is None:
        return None
    if not isinstance(unit, str) or unit.strip().lower() not in MICROMETRES:
        raise PointmendError(f"a unit is one of {', '.join(MICROMETRES)}, not {unit!r}")
    return unit.strip().lower()


def unit_of(cloud: PointCloud) -> str | None:
    """What the cloud's numbers mean, if that is known. A caller's own `metadata["units"]` may hold anything."""
    unit = cloud.metadata.get("units")
    return unit if isinstance(unit, str) and unit in MICROMETRES else None


def factor(unit: str, to_unit: str) -> float:
    """What a length in one unit is multiplied by to be in another."""
    return MICROMETRES[unit] / MICROMETRES[to_unit]


def labelled(cloud: PointCloud, units: str | None, to_units: str | None = None) -> PointCloud:
    """The same numbers, meaning `units` if those are given. Refuses a cloud that cannot be converted to `to_units`."""
    if units is not None:
        cloud = replace(cloud, metadata=cloud.metadata | {"units": check_unit(units)})
    if unit_of(cloud) is None and to_units is not None:
        raise PointmendError(f"the scan's unit is not known, so it cannot be converted to {to_units}; give --units too")
    return cloud


def unit_suffix(unit: str | None, power: str = "") -> str:
    """What follows a printed number, as " mm³"; nothing if the unit is unknown."""
    return f" {unit}{power}" if unit else ""
